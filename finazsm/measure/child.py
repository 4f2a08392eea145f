"""One sample process as its parent sees it: starting it, pacing it, and reading what it found."""

import errno
import math
import os
import select
import signal
import subprocess
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from finazsm.engines import environment
from finazsm.engines.programs.family import Family
from finazsm.measure import host, sample
from finazsm.measure.messages import Progress, Repeats, Reply, Request, Step
from finazsm.measure.process import THREAD_VARIABLES, adapter_process, over_memory
from finazsm.measure.stops import Stops
from finazsm.plan.model import Settings
from finazsm.plan.work import Output
from finazsm.words import duration, size

WATCH_S, DYING_S = 0.25, 5
TOO_SLOW = "hung, or needs more than the time limit"
OVER_MEMORY = "used more than {} of memory. Raise BENCH_MEM_LIMIT if that is right"
ALLOCATORS = {
    "default": {},
    "raised": {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(4 << 30)},
}
FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class SampleResult:
    """What came back from one sample process. If its engine failed, the reply's columns have `error`."""

    reply: Reply
    output: Output = field(default_factory=dict)


class Child:
    """A sample process, which goes no further than it is told to."""

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        folder: Path,
        pipes: tuple[int, int],
        settings: Settings,
        family: Family | None = None,  # if it runs a program: the sample, with that program's processes
    ):
        self.process, self.folder, self.settings, self.family = process, folder, settings, family
        self.to_child, self.from_child = pipes
        self.started_at_ns, self.left_s = time.time_ns(), settings.time_limit_s
        self.progress, self.stopped = Progress(""), ""
        self.watched_s = self.left_s  # what was left when its memory was last looked at
        self.paused_at_ns: int | None = None

    def go(self, repeats: Repeats | None = None) -> None:
        with suppress(BrokenPipeError):
            os.write(self.to_child, (repeats or Repeats()).to_json().encode())

    def reaches(self, step: Step, within_s: float = math.inf) -> bool | None:
        """Sleep until its next step, and say whether it is that one; or None if it is still on its way.

        Only this waiting uses up its time.
        """
        deadline, limit = time.monotonic() + self.left_s, self.settings.mem_limit_bytes
        until = time.monotonic() + within_s
        while not select.select([self.from_child], [], [], max(0, min(WATCH_S, until - time.monotonic())))[0]:
            if self.process.poll() is not None and not select.select([self.from_child], [], [], 0)[0]:
                return False  # its workers keep the pipe open
            self.left_s = deadline - time.monotonic()
            if self.left_s < 0:
                most = duration(self.settings.time_limit_s)
                self.stopped = f"{TOO_SLOW} of {most}"
            elif self.watched_s - self.left_s >= WATCH_S:
                self.watched_s = self.left_s
                if over_memory(self.process.pid, limit):
                    self.stopped = OVER_MEMORY.format(size(limit))
            if self.stopped:
                return False
            if time.monotonic() >= until:
                return None
        said, self.left_s = os.read(self.from_child, select.PIPE_BUF), deadline - time.monotonic()
        if not said:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(DYING_S)  # for its own exit status, and not that of our kill
            return False
        self.progress = Progress.from_json(said)
        return self.progress.step == step

    @property
    def is_asleep(self) -> bool:
        """Whether its main thread waits for something other than a core. The state follows its name."""
        if self.family:
            return not any(thread.running for thread in self.family.threads())
        return (host.read(f"/proc/{self.process.pid}/stat") or "").rpartition(") ")[2].startswith(("S", "D"))

    def pause(self) -> None:
        """Stop it, with all that it started."""
        if self.paused_at_ns is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGSTOP)
            self.paused_at_ns = time.perf_counter_ns()

    def resume(self) -> None:
        if self.paused_at_ns is not None:
            self.stops.add(time.perf_counter_ns() - self.paused_at_ns)
            self.paused_at_ns = None
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGCONT)

    @cached_property
    def stops(self) -> Stops:
        return Stops(self.folder)

    def result(self) -> SampleResult:
        """Once it has ended."""
        status, limit = self.process.returncode, self.settings.mem_limit_bytes
        if status == sample.CANNOT_WRITE:
            raise OSError(errno.ENOSPC, "a sample's output could not be written", str(self.folder.parent))
        if self.progress.step != Step.ENDED:
            killed = not self.stopped and -status in FROM_OUTSIDE
            return SampleResult(Reply({"error": self.stopped or self._crash(status), "killed": killed}))
        reply = Reply.from_json((self.folder / "reply.json").read_text())
        if (reply.columns.get("rss_peak_bytes") or 0) > limit:
            reply.columns["error"] = OVER_MEMORY.format(size(limit))
        return SampleResult(reply, dict(np.load(self.folder / "output.npz")))

    def _crash(self, status: int) -> str:
        how = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"
        with (self.folder / "printed").open("rb") as log:
            log.seek(max(os.fstat(log.fileno()).st_size - 1000, 0))
            last = log.read().decode(errors="replace").strip().splitlines()[-1:]
        return f"crashed with {how}" + "".join(f": {line[:200]}" for line in last)


@contextmanager
def started(
    request: Request, folder: Path, settings: Settings, cpus: Collection[int], allocator: str
) -> Iterator[Child]:
    """A process for the request, whose adapter may name an environment. It ends with the block."""
    folder.mkdir()
    (from_parent, to_child), (from_child, to_parent) = os.pipe(), os.pipe()
    with ExitStack() as stack:
        for pipe in (to_child, from_child):
            stack.callback(os.close, pipe)
        try:
            own = replace(
                request,
                adapter=environment.split(request.adapter)[0],
                core=max(cpus) if request.cores == 1 else None,
                from_parent=from_parent,
                to_parent=to_parent,
            )
            (folder / "request.json").write_text(own.to_json())
            command = environment.command(request.adapter, sample.__name__, str(folder))
            variables = (
                os.environ | dict.fromkeys(THREAD_VARIABLES, str(request.cores)) | ALLOCATORS[allocator]
            )
            variables["FINAZSM_SPAWNED_NS"] = str(time.monotonic_ns())
            log = stack.enter_context((folder / "printed").open("wb"))
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            kept = [fd for fd in (from_parent, to_parent, request.other_side) if fd is not None]
            process, family = stack.enter_context(
                adapter_process(request.adapter, command, cpus, kept, env=variables, **streams)
            )
        finally:
            os.close(from_parent)
            os.close(to_parent)
        yield Child(process, folder, (to_child, from_child), settings, family)
