"""A round's sample processes: starting and pacing them, holding them to their limits, and ending them."""

import ctypes
import errno
import fcntl
import json
import os
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from finazsm.engines import environment
from finazsm.errors import BadInput
from finazsm.measure import sample
from finazsm.measure.probes import Probes
from finazsm.plan.model import Case, Settings
from finazsm.plan.work import Output
from finazsm.words import duration, size

RELAY_FROM = 12  # repeats. A run so short suffers more from being cut in two than it gains by sharing moments
WATCH_S, DYING_S = 0.25, 5
OVER_MEMORY = "used more than {} of memory. Raise BENCH_MEM_LIMIT if that is right"
PR_SET_CHILD_SUBREAPER = 36
THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA", "RAYON")]
ALLOCATORS = {
    "default": {},
    "raised": {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(4 << 30)},
}
FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)


def usable_cpus(settings: Settings, cores: int = 1) -> list[int]:
    """BENCH_CPUSET, cut to its last BENCH_CPUS. CPU 0 goes last because it takes most interrupts."""
    allowed = sorted(os.sched_getaffinity(0))
    cpus = settings.cpuset or allowed
    if not set(cpus) <= set(allowed):
        raise BadInput(
            f"BENCH_CPUSET names the CPUs {cpus}, but only {allowed} are usable here. Choose among those."
        )
    if (needed := settings.cpus or cores) > len(cpus):
        raise BadInput(
            f"{needed} cores are asked for, but only {len(cpus)} are usable here. Lower BENCH_CPUS."
        )
    return cpus[-settings.cpus :] if settings.cpus else cpus


@contextmanager
def tethered(
    command: list[str], cpus: Collection[int], pipes: Sequence[int] = (), **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """A process group that cannot outlive this process, even if this one gets SIGKILL.

    The group holds the reading end of a pipe, set to signal SIGKILL to all of it on any input.
    The only input there ever is, is the end of file when the writing end closes here.
    Its orphans are adopted and waited for, or their CPU time would count as a neighbour's.
    """
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    reader, writer = os.pipe()
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)  # inherited, so that it holds from the child's first instruction
    try:
        process = subprocess.Popen(command, start_new_session=True, pass_fds=[reader, *pipes], **options)
    finally:
        os.sched_setaffinity(0, own)
    try:
        fcntl.fcntl(reader, fcntl.F_SETOWN, -process.pid)
        fcntl.fcntl(reader, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)
        yield process
    finally:
        os.close(writer)
        os.close(reader)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        with suppress(ChildProcessError):
            while True:
                os.waitpid(-process.pid, 0)


def _over_memory(pid: int, limit: int) -> bool:
    """Forked workers share pages. Counting each once takes a walk of them, so that waits until it matters."""
    with suppress(psutil.Error):
        family = [parent := psutil.Process(pid), *parent.children(recursive=True)]
        if sum(process.memory_info().rss for process in family) > limit:
            return len(family) == 1 or sum(process.memory_full_info().pss for process in family) > limit
    return False


@dataclass
class Taken:
    """What came back from one sample process."""

    columns: dict[str, Any]
    output: Output = field(default_factory=dict)
    both_levels: str = ""  # the rule that it applied
    setup_ns: int = 0
    repeat_ns: int = 0  # what each repeat cost, its preparation included
    cpu_times: list[int] = field(default_factory=list)  # of each timed repeat
    repeat_digests: list[str | None] = field(default_factory=list)
    backwards: str | None = None  # stands for its output on the prices played backwards
    files: dict[str, str] = field(default_factory=dict)


class Child:
    """One sample process, which goes no further than it is told to."""

    def __init__(
        self, process: subprocess.Popen[bytes], folder: Path, pipes: tuple[int, int], settings: Settings
    ):
        self.process, self.folder, self.settings, (self.tell, self.hear) = process, folder, settings, pipes
        self.started_at_ns, self.left_s = time.time_ns(), settings.time_limit_s
        self.step, self.stopped = b"", ""

    def go(self) -> None:
        with suppress(BrokenPipeError):
            os.write(self.tell, b"g")

    def reaches(self, step: bytes) -> bool:
        """Sleep until its next step, and say whether it is that one. Only this waiting uses up its time."""
        deadline, limit = time.monotonic() + self.left_s, self.settings.mem_limit_bytes
        while not select.select([self.hear], [], [], WATCH_S)[0]:
            if self.process.poll() is not None and not select.select([self.hear], [], [], 0)[0]:
                return False  # its workers keep the pipe open
            if time.monotonic() > deadline:
                self.stopped = (
                    f"hung, or needs more than the time limit of {duration(self.settings.time_limit_s)}"
                )
            elif _over_memory(self.process.pid, limit):
                self.stopped = OVER_MEMORY.format(size(limit))
            if self.stopped:
                return False
        self.step, self.left_s = os.read(self.hear, 1), deadline - time.monotonic()
        if not self.step:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(DYING_S)  # for its own exit status, and not that of our kill
        return self.step == step

    def taken(self, probed: dict[str, Any]) -> Taken:
        """Once it has ended. Its columns have `error` if the engine failed."""
        status, columns = self.process.returncode, probed | {"started_at_ns": self.started_at_ns}
        if status == sample.CANNOT_WRITE:
            raise OSError(errno.ENOSPC, "a sample's output could not be written", str(self.folder.parent))
        if self.step != sample.ENDED:
            killed = not self.stopped and -status in FROM_OUTSIDE
            return Taken(columns | {"error": self.stopped or _crash(status, self.folder), "killed": killed})
        found = json.loads((self.folder / "found.json").read_text())
        if (found.get("rss_peak_bytes") or 0) > (limit := self.settings.mem_limit_bytes):
            found["error"] = OVER_MEMORY.format(size(limit))
        apart = {one.name: found.pop(one.name) for one in fields(Taken) if one.name in found}
        return Taken(columns | found, dict(np.load(self.folder / "output.npz")), **apart)


@contextmanager
def _started(
    adapter: str, request: dict[str, Any], case: Case, settings: Settings, cpus: Collection[int], folder: Path
) -> Iterator[Child]:
    folder.mkdir()
    (its_ear, tell), (hear, its_mouth) = os.pipe(), os.pipe()
    with ExitStack() as stack:
        for pipe in (tell, hear):
            stack.callback(os.close, pipe)
        try:
            own: dict[str, Any] = {"adapter": environment.split(adapter)[0], "pipes": [its_ear, its_mouth]}
            own |= {"core": max(cpus) if case.cores == 1 else None}
            (folder / "request.json").write_text(json.dumps(request | own))
            command = environment.command(adapter, sample.__name__, str(folder))
            # Otherwise the holes left by each repeat's bars decide how many pages the engine must fault in.
            allocator = ALLOCATORS["raised" if request["offsets"] else case.allocator]
            variables = os.environ | dict.fromkeys(THREAD_VARIABLES, str(case.cores)) | allocator
            variables["FINAZSM_SPAWNED_NS"] = str(time.monotonic_ns())
            log = stack.enter_context((folder / "printed").open("wb"))
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            kept = [fd for fd in (its_ear, its_mouth, request["baton"]) if fd is not None]
            process = stack.enter_context(tethered(command, cpus, kept, env=variables, **streams))
        finally:
            os.close(its_ear)
            os.close(its_mouth)
        yield Child(process, folder, (tell, hear), settings)


def _steps(
    children: dict[int, Child], start: Callable[[int], Child], order: list[int], at_once: int, in_turns: bool
) -> Iterator[tuple[int, bool]]:
    """Pace a round, whose samples start in that `order`. At each step: which took it, and if it went well."""
    for first in range(0, len(order), at_once):  # more at once would add each other's time to their start-up
        starting = order[first : first + at_once]
        children |= {place: start(place) for place in starting}
        yield from ((place, children[place].reaches(sample.READY)) for place in starting)
    everyone = range(len(order))
    runs = [everyone] if in_turns else [range(place, place + 1) for place in everyone]
    for group, step in (*((run, sample.RAN) for run in runs), (everyone, sample.ENDED)):
        for place in group:
            children[place].go()
        yield from ((place, children[place].reaches(step)) for place in group)


def run_round(
    runs: Sequence[tuple[str, Path]], request: dict[str, Any], case: Case, settings: Settings, probes: Probes
) -> dict[int, Taken]:
    """A fresh process for each adapter and folder, all prepared before any runs. If one fails, only it."""
    children: dict[int, Child] = {}
    order = list(range(len(runs)))
    if case.batch > 1:
        order.sort(key=lambda place: runs[place][0])  # the slow starters side by side
    before, relay = probes.read(), len(request["offsets"]) >= RELAY_FROM
    with ExitStack() as stack:
        ends = [stack.enter_context(end) for end in socket.socketpair()] if relay else []
        if ends:
            ends[1].send(sample.BATON)  # so the first side begins

        def start(place: int) -> Child:
            adapter, folder = runs[place]
            own = request | {"baton": ends[place].fileno() if ends else None}
            with ends[place] if ends else nullcontext():
                return stack.enter_context(_started(adapter, own, case, settings, probes.cpus, folder))

        steps = _steps(children, start, order, max(1, len(probes.cpus) // case.cores), request["in_turns"])
        failed = next((place for place, well in steps if not well), None)
    probed = probes.since(before) | {"cgroup_peak_bytes": probes.cgroup_peak_bytes()}
    return {place: children[place].taken(probed) for place in sorted(children) if failed in (None, place)}


def _crash(status: int, folder: Path) -> str:
    how = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"
    with (folder / "printed").open("rb") as log:
        log.seek(max(os.fstat(log.fileno()).st_size - 1000, 0))
        last = log.read().decode(errors="replace").strip().splitlines()[-1:]
    return f"crashed with {how}" + "".join(f": {line[:200]}" for line in last)
