"""What a process can read about itself and its machine. What cannot be read is None, never 0."""

import hashlib
import os
import platform
import re
from pathlib import Path

CPU = Path("/sys/devices/system/cpu")


def read(path: Path | str) -> str | None:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return None


def field(text: str | None, pattern: str) -> int | None:
    match = re.search(pattern, text or "", re.MULTILINE)
    return int(match[1]) if match else None


def runqueue_wait_ns(process: int | str = "self") -> int | None:
    """How long the main thread has been ready to run but kept off a CPU."""
    counts = read(f"/proc/{process}/schedstat")
    return field(counts, r"^\d+ (\d+) [1-9]")  # all zeros: the kernel keeps no count


def io_bytes(counter: str) -> int | None:
    """What this process has read (rchar) or written (wchar), through any file or pipe."""
    return field(read("/proc/self/io"), rf"^{counter}: (\d+)")


def growth(before: int | None, after: int | None) -> int | None:
    return None if before is None or after is None else after - before


def rss_peak_bytes() -> int | None:
    """VmHWM, because getrusage's peak is inherited from the parent."""
    kibibytes = field(read("/proc/self/status"), r"^VmHWM:\s+(\d+) kB")
    return None if kibibytes is None else kibibytes * 1024


def fingerprint() -> str:
    """The last part tells two machines of one model apart without publishing their names."""
    system = os.uname()
    model = re.search(r"^(?:model name|CPU part)\s*: (.*)", read("/proc/cpuinfo") or "", re.MULTILINE)
    parts = (
        system.machine,
        system.sysname,
        f"py{platform.python_version()}",
        model[1] if model else "unknown CPU",
        f"{len(os.sched_getaffinity(0))} of {os.cpu_count()} cores",
        hashlib.sha256(system.nodename.encode()).hexdigest()[:8],
    )
    return "|".join(parts)


def conditions() -> dict[str, str | None]:
    """The settings, of this process and of the machine, that bear on speed."""
    cpus = sorted(os.sched_getaffinity(0))
    governors = {read(CPU / f"cpu{cpu}/cpufreq/scaling_governor") for cpu in cpus}
    switch = {"0": "off", "1": "on"}
    no_turbo = read(CPU / "intel_pstate/no_turbo")
    allocator = sorted(
        f"{name}={Path(value).name}"
        for name, value in os.environ.items()
        if name.startswith("MALLOC_") or name in ("LD_PRELOAD", "GLIBC_TUNABLES", "PYTHONMALLOC")
    )
    return {
        "kernel": os.uname().release,
        "cpus": ",".join(map(str, cpus)),
        "threads": os.environ.get("RAYON_NUM_THREADS"),
        "allocator": " ".join(allocator) or "default",
        "governor": ",".join(sorted(name for name in governors if name)) or None,
        "turbo": switch.get(str(1 - int(no_turbo)) if no_turbo else read(CPU / "cpufreq/boost") or ""),
        "smt": switch.get(read(CPU / "smt/active") or ""),
    }
