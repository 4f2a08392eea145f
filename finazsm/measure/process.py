"""Starting a sample process, holding it to its limits, and making sure that it ends."""

import ctypes
import errno
import fcntl
import json
import os
import signal
import subprocess
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from finazsm.adapters import environment
from finazsm.errors import BadInput
from finazsm.judge.samples import Sample
from finazsm.measure import sample
from finazsm.measure.probes import Probes
from finazsm.plan.model import Case, Settings
from finazsm.plan.work import Output
from finazsm.words import duration, size

WATCH_S = 0.25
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
def _tethered(command: list[str], cpus: Collection[int], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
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
        process = subprocess.Popen(command, start_new_session=True, pass_fds=[reader], **options)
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


def _resident_bytes(pid: int) -> int:
    total = 0
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            total += process.memory_info().rss
    return total


def _over_memory(settings: Settings) -> str:
    return (
        f"used more than {size(settings.mem_limit_bytes)} of memory. Raise BENCH_MEM_LIMIT if that is right"
    )


def _watch(process: subprocess.Popen[bytes], settings: Settings) -> str | None:
    """Sleep until the process ends. If it passes a limit first, say which."""
    deadline = time.monotonic() + settings.time_limit_s
    waiter = threading.Thread(target=process.wait)  # conda-forge's Python has no os.pidfd_open
    waiter.start()
    while True:
        waiter.join(WATCH_S)
        if not waiter.is_alive():
            return None
        if time.monotonic() > deadline:
            return f"hung, or needs more than the time limit of {duration(settings.time_limit_s)}"
        if _resident_bytes(process.pid) > settings.mem_limit_bytes:
            return _over_memory(settings)


def run_sample(
    adapter: str, request: dict[str, Any], case: Case, settings: Settings, probes: Probes, folder: Path
) -> tuple[Sample, Output]:
    """One fresh process. The row has `error` if the engine failed, and `killed` if a stranger ended it."""
    folder.mkdir()
    (folder / "request.json").write_text(json.dumps(request | {"adapter": environment.split(adapter)[0]}))
    command = environment.command(adapter, sample.__name__, str(folder))
    variables = os.environ | dict.fromkeys(THREAD_VARIABLES, str(case.cores)) | ALLOCATORS[case.allocator]
    with (folder / "printed").open("wb") as log:
        started_at_ns, before = time.time_ns(), probes.read()
        variables["FINAZSM_SPAWNED_NS"] = str(time.monotonic_ns())
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        with _tethered(command, probes.cpus, env=variables, **streams) as process:
            stopped = _watch(process, settings)
        row = probes.since(before) | {
            "started_at_ns": started_at_ns,
            "cgroup_peak_bytes": probes.cgroup_peak_bytes(),
        }
    if process.returncode == sample.CANNOT_WRITE:
        raise OSError(errno.ENOSPC, "a sample's output could not be written", str(folder.parent))
    if stopped or process.returncode or not (folder / "found.json").exists():
        killed = not stopped and -process.returncode in FROM_OUTSIDE
        return row | {"error": stopped or _crash(process.returncode, folder), "killed": killed}, {}
    found = json.loads((folder / "found.json").read_text())
    start, stop = found.pop("printed", (0, 0))
    row |= found
    if stop > start:
        said = _excerpt(folder, start).strip().splitlines() or [""]
        row["error"] = f"printed while it ran ({said[0][:120]!r}). Printing takes time, so remove it"
    elif (row.get("rss_peak_bytes") or 0) > settings.mem_limit_bytes:
        row["error"] = _over_memory(settings)
    return row, dict(np.load(folder / "output.npz"))


def _excerpt(folder: Path, start: int) -> str:
    with (folder / "printed").open("rb") as log:
        log.seek(max(start, 0))
        return log.read(1000).decode(errors="replace")


def _crash(status: int, folder: Path) -> str:
    how = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"
    last = _excerpt(folder, (folder / "printed").stat().st_size - 1000).strip().splitlines()[-1:]
    return f"crashed with {how}" + "".join(f": {line[:200]}" for line in last)
