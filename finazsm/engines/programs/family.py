"""A program's processes: finding them all, reading what they have used, and ending them."""

import os
import re
import signal
import threading
import time
from contextlib import suppress
from typing import NamedTuple

#: Every process of a family inherits this variable, by which one whose parent has ended is still known.
MARK = "FINAZSM_PROGRAM"
TICK_NS = 10**9 // os.sysconf("SC_CLK_TCK")
DYING_S, LOADING_S = 2, 1


def read(path: str) -> bytes:
    """A file of /proc, which is empty once its process is gone."""
    try:
        with open(f"/proc/{path}", "rb", buffering=0) as file:  # noqa: PTH123, it is read around every run
            return file.readall()
    except OSError:
        return b""


def listed(path: str) -> list[int]:
    try:
        return [int(name) for name in os.listdir(f"/proc/{path}") if name.isdigit()]  # noqa: PTH208
    except OSError:
        return []


def _number(text: bytes, label: bytes) -> int:
    found = re.search(rb"^" + label + rb":\s+(\d+)", text, re.MULTILINE)
    return int(found[1]) if found else 0


def _stat_fields(pid: int) -> dict[int, bytes]:
    """Those of /proc/PID/stat after the name, as proc_pid_stat(5) numbers them."""
    return dict(enumerate(read(f"{pid}/stat").rpartition(b") ")[2].split(), start=3))


def environment(pid: int) -> bytes:
    """A process's variables. While execve(2) loads a program they read empty or cut short, so wait for it."""
    deadline = time.monotonic() + LOADING_S
    while True:
        text, fields = read(f"{pid}/environ"), _stat_fields(pid)
        memory, code, start, end = (int(fields.get(number, 0)) for number in (23, 26, 50, 51))
        loading = memory and not code  # Linux notes where the code starts once the variables are in place
        if (not loading and len(text) >= end - start) or time.monotonic() > deadline:
            return text
        time.sleep(0.0002)


class Stat(NamedTuple):
    """Some fields of /proc/PID/stat."""

    state: bytes
    parent: int
    ended_children_ns: int  # the CPU time of those that it has waited for
    threads: int
    born: int  # which tells it from a later process with its id

    @classmethod
    def of(cls, pid: int) -> "Stat | None":
        if not (fields := _stat_fields(pid)):
            return None
        parent, user, system, threads, born = (int(fields[number]) for number in (4, 16, 17, 20, 22))
        return cls(fields[3], parent, (user + system) * TICK_NS, threads, born)


class Thread(NamedTuple):
    cpu_ns: int
    queued_ns: int  # ready to run, but kept off a core
    wakings: int  # how often it has slept and been woken
    running: bool  # or ready to

    @classmethod
    def of(cls, pid: int, thread: int) -> "Thread":
        status = read(f"{pid}/task/{thread}/status")
        cpu_ns, queued_ns = map(int, read(f"{pid}/task/{thread}/schedstat").split()[:2] or (0, 0))
        running = b"\nState:\tR" in status
        return cls(cpu_ns, queued_ns, _number(status, b"voluntary_ctxt_switches") - (not running), running)

    @classmethod
    def own(cls) -> "Thread":
        return cls.of(os.getpid(), threading.get_native_id())


UNBORN = Thread(0, 0, 0, running=True)  # the counters of one that does not exist yet


def _cpu_clock(pid: int) -> int:
    """What clock_getcpuclockid(3) gives on Linux. It counts every thread, even those that have ended."""
    return (~pid << 3) | 2


def peak_bytes(pid: int) -> int:
    """The most memory that a process has held."""
    return _number(read(f"{pid}/status"), b"VmHWM") * 1024


def new_mark() -> str:
    return os.urandom(8).hex()


class Family:
    """A process and all that descend from it. Make this before starting that one, and then `add` it."""

    def __init__(self, mark: str) -> None:
        self._marked = f"{MARK}={mark}\0".encode()
        self._seen = set(listed(""))
        self._last_ids = b"", b""
        self._born: dict[int, int] = {}  # by each member's id
        self._adopters, pid = {1}, os.getpid()  # an orphan goes to the first process, or to an ancestor
        while pid not in self._adopters and (stat := Stat.of(pid)):
            self._adopters.add(pid)
            pid = stat.parent

    def add(self, pid: int) -> None:
        if stat := Stat.of(pid):
            self._born[pid] = stat.born

    def _every_process(self) -> set[int]:
        """Listing them disturbs the CPU's caches, so it is spared while the machine starts none.

        An id is given out just before its process shows, so the last one must have stood for two listings.
        """
        last_id = read("sys/kernel/ns_last_pid")
        if last_id and self._last_ids == (last_id, last_id):
            return self._seen
        self._last_ids = self._last_ids[1], last_id
        return set(listed(""))

    def _is_orphan(self, stat: Stat) -> bool:
        """Or about to be one: a parent that is ending has given up its memory."""
        return stat.parent in self._adopters or not peak_bytes(stat.parent)

    def members(self) -> dict[int, Stat]:
        """Those that there are now. Only processes that are new since the last call are looked into."""
        now = self._every_process()
        stats = {pid: stat for pid in {*self._born, *(now - self._seen)} if (stat := Stat.of(pid))}
        found: dict[int, Stat] = {}
        for pid, stat in sorted(stats.items(), key=lambda one: (one[1].born, one[0])):
            if (
                self._born.get(pid) == stat.born
                or stat.parent in found
                or (self._is_orphan(stat) and self._marked in environment(pid))
            ):
                found[pid] = stat
        self._seen, self._born = now, {pid: stat.born for pid, stat in found.items()}
        return found

    def counters(self) -> tuple[int, dict[int, Thread]]:
        """Their CPU time, with that of the children they have waited for to the tick; and each thread."""
        cpu_ns, threads = 0, dict[int, Thread]()
        for pid, stat in self.members().items():
            threads |= {
                one: Thread.of(pid, one) for one in (listed(f"{pid}/task") if stat.threads > 1 else [pid])
            }
            with suppress(OSError):
                cpu_ns += time.clock_gettime_ns(_cpu_clock(pid)) + stat.ended_children_ns
        return cpu_ns, threads

    def threads(self) -> list[Thread]:
        return list(self.counters()[1].values())

    def peaks(self) -> list[int]:
        return list(map(peak_bytes, self.members()))

    def stored_bytes(self) -> int:
        """What they have written to disks, which leaves out pipes and files in memory."""
        return sum(_number(read(f"{pid}/io"), b"write_bytes") for pid in self.members())

    def pin(self, cpus: set[int]) -> None:
        for pid in self.members():
            for thread in listed(f"{pid}/task"):
                with suppress(OSError):
                    os.sched_setaffinity(thread, cpus)

    def kill(self) -> None:
        """Return once none is alive. One may start another just before it dies, so it goes in passes."""
        deadline, self._last_ids = time.monotonic() + DYING_S, (b"", b"")
        while alive := [pid for pid, stat in self.members().items() if stat.state not in b"ZX"]:
            for pid in alive:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            if time.monotonic() > deadline:
                return
            time.sleep(0.001)

    def reap(self) -> None:
        """Wait for the dead that this process has adopted, so that their CPU time counts as its own."""
        for pid in self.members():
            with suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
