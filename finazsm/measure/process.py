"""Starting a process on chosen cores, holding it to a limit of memory, and ending all that it started."""

import ctypes
import os
import signal
import subprocess
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from finazsm.engines.programs.command import is_program
from finazsm.engines.programs.family import MARK, Family, new_mark
from finazsm.errors import BadInput
from finazsm.plan.model import Settings
from finazsm.process_groups import kill_on_close

PR_SET_CHILD_SUBREAPER = 36
THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA", "RAYON")]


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
def process_group(
    command: list[str], cpus: Collection[int], pipes: Sequence[int] = (), **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """A process group that cannot outlive this process, even if this one gets SIGKILL.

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
        kill_on_close(reader, process.pid)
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


@contextmanager
def adapter_process(
    adapter: str, command: list[str], cpus: Collection[int], pipes: Sequence[int] = (), **options: Any
) -> Iterator[tuple[subprocess.Popen[bytes], Family | None]]:
    """A process group in which an adapter runs. For a program, even processes that leave it end with it."""
    if not is_program(adapter):
        with process_group(command, cpus, pipes, **options) as process:
            yield process, None
        return
    family, options["env"] = Family(mark := new_mark()), options["env"] | {MARK: mark}
    try:
        with process_group(command, cpus, pipes, **options) as process:
            family.add(process.pid)
            try:
                yield process, family
            finally:
                family.kill()
    finally:
        family.reap()


def over_memory(pid: int, limit: int) -> bool:
    """Forked workers share pages. Counting each once takes a walk of them, so that waits until it matters."""
    with suppress(psutil.Error):
        family = [parent := psutil.Process(pid), *parent.children(recursive=True)]
        if sum(process.memory_info().rss for process in family) > limit:
            return len(family) == 1 or sum(process.memory_full_info().pss for process in family) > limit
    return False
