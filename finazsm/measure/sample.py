"""The sample process: one adapter, prepared and then timed. It reports, and its parent judges."""

import ctypes
import gc
import json
import os
import random
import socket
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from finazsm.engines import registry
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.effective_terms import applied
from finazsm.engines.protocol import Adapter, CacheMode
from finazsm.market.bars import Bars, load
from finazsm.measure import clock, failures, host, software, windows
from finazsm.measure.messages import Progress, Repeats, Reply, Request, Step
from finazsm.measure.stops import Stops
from finazsm.measure.timed import FirstRun, TimedWork
from finazsm.measure.usage import Usage, usage_of
from finazsm.measure.windows import Window
from finazsm.plan.model import candidates_hash
from finazsm.plan.work import OnStrategy, Output, Search
from finazsm.plan.work.shapes import Fingerprint, fingerprint, output_mode
from finazsm.runtime import shared_code

CANNOT_WRITE = 74  # the exit status for a fault of the disk, which is not the engine's
LENGTHS = 512  # among which the search for a disk cache draws, since a key may be no more than a length
SHARE_SAMPLE_S, SHARE_SAMPLE_BARS = 0.3, 3000
SETTLED_UP_TO_NS = 120_000_000  # a longer run hardly feels the growing of its heap
MOST_GAIN = 10  # repeats are sized as if settling had made them no more than so many times as fast
YOUR_TURN = b"t"
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # mallopt's parameters, from glibc's malloc.h
DISK_CACHE = (
    "keeps its answers on disk: it writes a file for bars that are new to it, and none for bars that it has "
    "seen. Turn that cache off while it is measured"
)


class Parent:
    """The process that paces the samples of a round, and the cores that each step runs on."""

    usage: Usage  # once the adapter is loaded

    def __init__(self, request: Request, folder: Path) -> None:
        self.request, self.folder, self.cpus = request, folder, os.sched_getaffinity(0)
        for descriptor in (request.from_parent, request.to_parent, request.other_side):
            if descriptor is not None:
                os.set_inheritable(descriptor, False)

    def tell(self, progress: Progress) -> None:
        os.write(self.request.to_parent, progress.to_json().encode())

    def wait(self, progress: Progress) -> Repeats:
        """Report a step, and sleep until told to go on."""
        self.tell(progress)
        return Repeats.from_json(os.read(self.request.from_parent, 4096))

    def pin(self, to_one_core: bool) -> None:
        core = self.request.core
        self.usage.pin({core} if (to_one_core or self.usage.one_thread) and core is not None else self.cpus)


def _in_whole_turns(own: list[Window], other_side: int, patience_s: float) -> Iterator[Window]:
    """Each window, once the other side has finished a repeat. If that side stops, the rest come at once.

    The sides tell each other directly: by way of the parent, the core would idle or run a third process.
    """
    left = iter(own)
    with socket.socket(fileno=other_side) as other, suppress(OSError):
        other.settimeout(patience_s)
        while other.recv(1) and (window := next(left, None)) is not None:
            yield window
            other.send(YOUR_TURN)
    yield from left


def _in_heat(
    own: list[Window], repeats: Repeats, parent: Parent, rehearse: Callable[[], None]
) -> Iterator[Window]:
    """Each turn's windows, once the parent says that it has come."""
    left = iter(own)
    for turn, count in enumerate(repeats.turns):
        if turn:
            parent.wait(Progress(Step.TURNED))
        if repeats.rehearses:
            rehearse()
        yield from islice(left, count)


def _keep_freed_memory() -> None:
    """Otherwise the holes that each repeat leaves in the heap decide how many pages the next faults in."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_MMAP_THRESHOLD, 32 << 20)  # the most that glibc takes
    mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def _repeat(
    timed: TimedWork, bars: Bars, repeats: Repeats, parent: Parent
) -> tuple[dict[str, Any], list[Fingerprint]]:
    """The mean times of runs on sliding windows, and a fingerprint of each one's output."""
    _keep_freed_memory()
    own, runs, fingerprints = windows.for_repeats(len(bars), repeats.trimmed or repeats.count), [], []
    paced, stops, other_side = iter(own), None, parent.request.other_side
    if repeats.turns:
        paced, stops = (
            _in_heat(own, repeats, parent, partial(timed.refill_caches, bars)),
            Stops(parent.folder),
        )
    elif other_side is not None and repeats.whole_turns:
        paced = _in_whole_turns(own, other_side, repeats.patience_s)
    for window in paced:
        output, times = clock.timed(*timed.on(window, bars), stops)
        runs.append(times)
        fingerprints.append(fingerprint(output))
    settled = runs[len(runs) // 10 :]  # the first ones still grow the heap
    columns = clock.mean(settled, repeats.one_core)
    return columns | {"repeats": repeats.count, "rss_peak_bytes": parent.usage.peak_bytes()}, fingerprints


def _settle(timed: TimedWork, bars: Bars) -> tuple[int, float]:
    """Two runs that grow the heap, which a few timed repeats would otherwise pay for.

    Returns the second's cost, and the share of its time spent elsewhere. No timed repeat has their windows.
    """
    _keep_freed_memory()
    runs = []
    for window in (Window(0, len(bars) - 1), Window(0, len(bars) - 2)):
        with (cost := clock.Elapsed()):
            runs.append(clock.timed(*timed.on(window, bars)))
    _, last = runs[-1]
    return cost.ns - cost.waited_ns, last.elsewhere_ns / max(last.wall_ns, 1)


def _keeps_answers(timed: TimedWork, bars: Bars, usage: Usage) -> bool:
    """Runs on new, seen, seen, new and new bars. A log that is flushed now and then never has that rhythm.

    The windows are drawn at random, since the file may be left from an earlier round.
    """
    enough = (timed.warmed.window or timed.warm_up(bars).window or Window(0, 0)).length
    longest, written, chance = min(enough + LENGTHS, len(bars) - 2), [], random.SystemRandom()
    with suppress(Exception):
        lengths = chance.sample(range(min(enough + 1, longest * 7 // 8), longest), 3)
        new = [Window(start := chance.randrange(1, len(bars) - n), start + n) for n in lengths]
        for window in (new[0], new[0], new[0], new[1], new[2]):
            before = usage.written_bytes()
            timed.rehearse(window, bars)
            written.append(usage.written_bytes() - before)
    return len(written) == 5 and min(written[0], *written[3:]) > 2 * max(0, *written[1:3])


def timed_work(request: Request, adapter: type[Adapter]) -> TimedWork:
    work, adapter.timezone = request.work(), request.timezone
    return TimedWork(partial(adapter, work.terms, request.cores), work, CacheMode(request.cache_mode))


def _described(timed: TimedWork, first: FirstRun, output: Output) -> tuple[dict[str, Any], str]:
    """The columns that say what ran, for the gates and the report; and its rule for both levels."""
    strategy = timed.work.strategy if isinstance(timed.work, OnStrategy) else None
    terms, remarks = (
        applied(first.adapter, strategy, isinstance(timed.work, Search)),
        first.adapter.remarks(strategy) if strategy else (),
    )
    return {
        "data_hash": first.bars.data_hash(),  # afterwards, so that an altered input shows
        "formula_version": str(first.adapter.formula_version),
        "candidates_hash": candidates_hash(timed.work),
        "execution_contract": terms.execution,
        "capital_policy": terms.capital_policy,
        "cache_mode": timed.mode.value,
        "output_mode": output_mode(output),
        "host_fingerprint": host.fingerprint(),
        "settings": json.dumps([failures.storable(one) for one in (*first.adapter.settings, *remarks)]),
        "shared_code": shared_code.used(),
        "conditions": json.dumps(host.conditions()),
    }, terms.both_levels


def _adapter_share(timed: TimedWork, first: FirstRun) -> float | None:
    """Outside any clock. A long run is sampled on its first bars, where those are enough to run on."""
    from finazsm.measure.adapter_share import adapter_share  # not sooner: it would add to the start-up

    enough = int(len(first.bars) * SHARE_SAMPLE_S * 1e9 / max(first.times.cpu_ns, 1))
    window = Window(0, min(max(enough, timed.warmed.needed_bars, SHARE_SAMPLE_BARS), len(first.bars)))
    return adapter_share(lambda: timed.on(window, first.bars)[1], SHARE_SAMPLE_S)


def _copied(output: Output) -> Output:
    """An engine may reuse its arrays."""
    return {name: column.copy() for name, column in output.items()}


def _measure(request: Request, adapter: type[Adapter], parent: Parent) -> tuple[Reply, Output]:
    usage = parent.usage = usage_of(adapter)
    columns: dict[str, Any] = usage.startup()
    timed, printed = timed_work(request, adapter), []

    def await_turn() -> None:
        parent.pin(True)
        parent.wait(Progress(Step.READY))

    def starting() -> None:
        if request.once:
            await_turn()
        else:
            parent.pin(False)  # so that the engine's own workers have room
        printed.append(usage.printed_bytes())

    if request.once:
        first = timed.first(Path(request.data), lambda: None, starting, Stops(parent.folder))
    else:
        first = timed.first(Path(request.data), await_turn, starting)
    times, output = first.times, first.output
    columns |= times.columns() | {
        "rss_peak_bytes": usage.peak_bytes(),
        "pool_startup_ns": first.pool_startup_ns,
        "warm_up_ns": timed.warm_up_ns,
    }
    columns |= {"prepare_ns": first.prepared.ns, "prepare_wait_ns": first.prepared.waited_ns}
    columns["printed_bytes"] = usage.printed_bytes() - printed[0]
    cost_ns, elsewhere = (
        times.cpu_ns + times.asleep_ns + (0 if request.once else timed.setup_ns),
        times.elsewhere_ns / max(times.wall_ns, 1),
    )
    if request.settles and cost_ns < SETTLED_UP_TO_NS and len(first.bars) > 2:
        output = _copied(output)
        settled_ns, still_elsewhere = _settle(timed, first.bars)
        cost_ns, elsewhere = max(settled_ns, cost_ns // MOST_GAIN), min(elsewhere, still_elsewhere)
    repeats = parent.wait(Progress(Step.RAN, cost_ns, elsewhere, timed.warmed.needed_bars))

    output = _copied(output)
    repeated: tuple[dict[str, Any], list[Fingerprint]] = {}, []
    if request.once:
        repeated = clock.mean([times], one_core=True) | {"repeats": 0}, []
    elif repeats.count:
        parent.pin(repeats.one_core)
        repeated = _repeat(timed, first.bars, repeats, parent)
        parent.wait(Progress(Step.REPEATED))
    usage.pin(parent.cpus)

    described, both_levels = _described(timed, first, output)
    files, columns["versions"] = software.files(adapter), software.named(adapter)
    if request.finds_share:
        columns["adapter_share"] = _adapter_share(timed, first)
    may_cache = usage.may_have_read_files(times.read_bytes) and request.adapter not in BUILTINS
    if may_cache and _keeps_answers(timed, first.bars, usage):
        columns["error"] = DISK_CACHE
    if ended_bytes := usage.end():
        for row in (row for row in (columns, repeated[0]) if row.get("rss_peak_bytes")):
            row["rss_peak_bytes"] += ended_bytes
    return Reply(columns | described, *repeated, both_levels, files), output


def _run(request: Request, parent: Parent) -> tuple[Reply, Output]:
    gc.disable()  # imports make no garbage, and looking for some is a sixth of a large engine's start-up
    adapter = registry.load(request.adapter)
    gc.enable()
    gc.collect()
    if request.windows is None:
        return _measure(request, adapter, parent)
    timed, bars = timed_work(request, adapter), load(Path(request.data))
    runs = (timed.on(Window(*window), bars)[1] for window in request.windows)
    return Reply({}, fingerprints=[fingerprint(run()) for run in runs]), {}


def main(folder: str) -> None:
    warnings.simplefilter("ignore")
    request = Request.from_json(Path(folder, "request.json").read_text())
    parent = Parent(request, Path(folder))
    try:
        reply, output = _run(request, parent)
    except BaseException as error:  # a Rust panic and sys.exit are no Exception
        reply, output = Reply({"error": failures.told(error, request.adapter)}), {}
    try:
        # Not np.save, which can lose the end of an array to a full disk without raising.
        np.savez(Path(folder, "output.npz"), allow_pickle=False, **output)
        Path(folder, "reply.json").write_text(reply.to_json())
    except OSError:
        os._exit(CANNOT_WRITE)
    parent.tell(Progress(Step.ENDED))
    os._exit(0)  # tearing down an engine's objects can take longer than running it
