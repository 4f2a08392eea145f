"""The sample process: one adapter, prepared and then timed. It reports, and its parent judges."""

import gc
import json
import os
import secrets
import socket
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from finazsm.engines import registry
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.effective_terms import applied
from finazsm.engines.protocol import Adapter, CacheMode
from finazsm.measure import clock, failures, host, software, variants
from finazsm.measure.timed import Runner, Timed
from finazsm.plan.flat import Shelf
from finazsm.plan.model import candidates_hash
from finazsm.plan.work import OnIndicator, OnStrategy, Output
from finazsm.plan.work.shapes import output_digest, output_mode

CANNOT_WRITE = 74  # the exit status for a fault of the disk, which is not the engine's
COUNTERS_BYTES = 200  # reading /proc/self/io is itself counted there
READY, RAN, ENDED, BATON = b"r", b"d", b"e", b"b"
PATIENCE_S = 2  # for the baton. The parent deals with a side that hangs
DISK_CACHE = (
    "keeps its answers on disk: it writes a file for bars that are new to it, and none for bars that it has "
    "seen. Turn that cache off while it is measured"
)


class Line:
    """The two pipes on which the parent paces the samples of a round."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.hear, self.tell = request["pipes"]
        self.core, self.in_turns = request["core"], request["in_turns"]
        self.cpus = os.sched_getaffinity(0)
        for pipe in request["pipes"]:
            os.set_inheritable(pipe, False)

    def wait(self, step: bytes) -> None:
        os.write(self.tell, step)
        os.read(self.hear, 1)

    def ready(self) -> None:
        """Both sides start on one core. Alone, a side is then let go, so that its own workers have room."""
        if self.core is not None:
            os.sched_setaffinity(0, {self.core})
        self.wait(READY)
        if not self.in_turns:
            os.sched_setaffinity(0, self.cpus)
        self.printed_from = _printed()

    def ran(self) -> int:
        """Nothing else of this sample's may run beside the other side. Returns the bytes that it printed."""
        printed = _printed() - self.printed_from
        self.wait(RAN)
        os.sched_setaffinity(0, self.cpus)
        return printed


def _relayed(offsets: list[int], baton: int | None) -> Iterator[int]:
    """Each offset, once the other side has finished a repeat. If that side stops, the rest come at once.

    The sides tell each other directly: by way of the parent, the core would idle or run a third process.
    """
    left = iter(offsets)
    if baton is not None:
        with socket.socket(fileno=baton) as other, suppress(OSError):
            other.settimeout(PATIENCE_S)
            while other.recv(1) and (offset := next(left, None)) is not None:
                yield offset
                other.send(BATON)
    yield from left


def _printed() -> int:
    """The size of the file that takes this process's standard output and error."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(ValueError, AttributeError):  # an engine may close or replace them
            stream.flush()
    return os.fstat(1).st_size


def _repeat(runner: Runner, first: Timed, offsets: Iterator[int]) -> dict[str, Any]:
    """The mean times of runs on raised bars, and what the parent needs to check each one."""
    runs, digests, work, began = [], [], runner.work, time.process_time_ns()
    for offset in offsets:
        bars = variants.raised(first.bars, offset)
        output, times = runner.again(bars)
        runs.append(times)
        if isinstance(work, OnIndicator):  # two engines' last bits differ, so their digests would
            digests.append(None if variants.follows(work, first.output, output, bars, offset) else "wrong")
        else:
            digests.append(output_digest(output))
    each_ns = (time.process_time_ns() - began) // len(runs)
    settled = runs[len(runs) // 10 :]  # the first ones still grow the heap
    apart = {"repeat_digests": digests, "repeat_ns": each_ns, "cpu_times": [run["cpu_ns"] for run in settled]}
    return clock.mean(settled) | apart


def _backwards(runner: Runner, first: Timed, builtin: bool) -> str | None:
    """What both sides must agree on for the prices played backwards. A built-in may refuse those: None."""
    with suppress(Exception):
        digest = output_digest(runner.again(variants.backwards(first.bars))[0])
        if isinstance(runner.work, OnIndicator):
            return "unchanged" if digest == output_digest(first.output) else "changed"
        return digest
    return None if builtin else "failed"


def _keeps_answers(runner: Runner, first: Timed) -> bool:
    """Runs on new, seen, seen, new and new bars. A log that is flushed now and then never has that rhythm."""
    new, written = [1 + secrets.randbelow(10**6) for _ in range(3)], []
    with suppress(Exception):
        for offset in (new[0], new[0], new[0], new[1], new[2]):
            printed, before = _printed(), host.io_bytes("wchar")
            runner.warm_up(first.bars, offset)
            printed = _printed() - printed
            written.append((host.growth(before, host.io_bytes("wchar")) or 0) - printed)
    return len(written) == 5 and min(written[0], *written[3:]) > 2 * max(0, *written[1:3])


def runner_of(request: dict[str, Any], adapter: type[Adapter]) -> Runner:
    work = Shelf(**request["shelf"]).work(request["work"])
    return Runner(partial(adapter, work.terms, request["cores"]), work, CacheMode(request["cache_mode"]))


def _run(request: dict[str, Any], line: Line) -> tuple[dict[str, Any], Output]:
    name = request["adapter"]
    gc.disable()  # imports make no garbage, and looking for some is a sixth of a large engine's start-up
    adapter = registry.load(name)
    gc.enable()
    gc.collect()
    startup_ns = time.monotonic_ns() - int(os.environ["FINAZSM_SPAWNED_NS"])
    runner = runner_of(request, adapter)
    work, mode = runner.work, runner.mode
    first = runner.first(Path(request["data"]), line.ready)
    found = first.times | {"rss_peak_bytes": host.rss_peak_bytes()}
    output = first.output
    if request["offsets"]:
        first.output = output = {
            key: column.copy() for key, column in output.items()
        }  # it may reuse its arrays
        found |= _repeat(runner, first, _relayed(request["offsets"], request["baton"]))
    found["printed_bytes"] = line.ran()

    strategy = work.strategy if isinstance(work, OnStrategy) else None
    terms = applied(first.adapter, strategy)
    remarks = first.adapter.remarks(strategy) if strategy else ()
    found |= {
        "startup_ns": startup_ns,
        "setup_ns": first.setup_ns,
        "data_hash": first.bars.data_hash(),  # afterwards, so that an altered input shows
        "formula_version": str(adapter.formula_version),
        "candidates_hash": candidates_hash(work),
        "execution_contract": terms.execution,
        "both_levels": terms.both_levels,
        "capital_policy": terms.capital_policy,
        "cache_mode": mode.value,
        "output_mode": output_mode(output),
        "host_fingerprint": host.fingerprint(),
        "files": software.files(),
        "versions": software.named(adapter),
        "settings": json.dumps([failures.storable(one) for one in (*first.adapter.settings, *remarks)]),
        "conditions": json.dumps(host.conditions()),
    }
    if request["backwards"]:
        found["backwards"] = _backwards(runner, first, name in BUILTINS)
    if (found.pop("read_bytes") or 0) > COUNTERS_BYTES and name not in BUILTINS:
        output = {key: column.copy() for key, column in output.items()}
        found["error"] = DISK_CACHE if _keeps_answers(runner, first) else None
    return found, output


def main(folder: str) -> None:
    warnings.simplefilter("ignore")
    request = json.loads(Path(folder, "request.json").read_text())
    line = Line(request)
    output: Output = {}
    try:
        found, output = _run(request, line)
    except BaseException as error:  # a Rust panic and sys.exit are no Exception
        found = {"error": failures.told(error, request["adapter"])}
    try:
        # Not np.save, which can lose the end of an array to a full disk without raising.
        np.savez(Path(folder, "output.npz"), allow_pickle=False, **output)
        Path(folder, "found.json").write_text(json.dumps(found))
    except OSError:
        os._exit(CANNOT_WRITE)
    os.write(line.tell, ENDED)
    os._exit(0)  # tearing down an engine's objects can take longer than running it
