"""What else the machine did while a round lasted. All of it is read from outside the sample."""

import os
import resource
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from finazsm.judge.quiet import PROBES
from finazsm.measure.host import field, read
from finazsm.plan.model import Thresholds

LOOK_S = 0.1  # how long each look at the machine lasts, while waiting for quiet


@dataclass(frozen=True)
class Counters:
    """Each only grows. One that cannot be read is None."""

    clock_ns: int
    ours_ns: int
    idle_ns: int | None
    steal_ns: int | None
    throttled_ns: int | None
    swapped_pages: int | None


class Probes:
    def __init__(self, cpus: Collection[int], root: Path = Path("/")) -> None:
        self.cpus, self.root = cpus, root
        self.cpu_groups, self.memory_groups = self._groups("cpu"), self._groups("memory")

    def _groups(self, controller: str) -> list[Path]:
        """This process's cgroup and its ancestors, in version 1 if the controller is there, else in 2."""
        mount, found = self.root / "sys/fs/cgroup", None
        for line in (read(self.root / "proc/self/cgroup") or "").splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                found = mount / controller, Path(path.lstrip("/"))
            elif not controllers and found is None:
                found = mount, Path(path.lstrip("/"))
        # A container may be told its path on the host, yet see only its own group, at the mount.
        return [found[0] / part for part in (found[1], *found[1].parents)] if found else []

    def cgroup_peak_bytes(self) -> int | None:
        """An upper bound: it covers the group's whole life, all its members and their page cache."""
        names = ("memory.peak", "memory.max_usage_in_bytes")
        peaks = (read(group / name) for group in self.memory_groups for name in names)
        return next((int(peak) for peak in peaks if peak), None)

    def _throttled_ns(self) -> int | None:
        """A readable group without the counter has no CPU controller, and so no quota."""
        stats = [text for group in self.cpu_groups if (text := read(group / "cpu.stat")) is not None]
        counters = ((r"^throttled_time (\d+)", 1), (r"^throttled_usec (\d+)", 1000))
        return sum((field(text, p) or 0) * unit for text in stats for p, unit in counters) if stats else None

    def read(self) -> Counters:
        names, tick_ns = {f"cpu{cpu}" for cpu in self.cpus}, 10**9 // os.sysconf("SC_CLK_TCK")
        lines = [line.split() for line in (read(self.root / "proc/stat") or "").splitlines()]
        # Columns: user, nice, system, idle, iowait, irq, softirq, steal. A sandbox may show only zeros.
        rows = [[int(x) for x in line[1:9]] for line in lines if line[0] in names and len(line) > 8]
        counted = len(rows) == len(names) and any(map(any, rows))
        vmstat = read(self.root / "proc/vmstat")
        swaps = [field(vmstat, rf"^{name} (\d+)") for name in ("pswpin", "pswpout")]
        swaps += [field(vmstat, rf"^{name} (\d+)") or 0 for name in ("zswpin", "zswpout")]  # only with zswap
        used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
        return Counters(
            clock_ns=time.monotonic_ns(),
            ours_ns=round(sum(u.ru_utime + u.ru_stime for u in used) * 1e9),
            idle_ns=sum(row[3] + row[4] for row in rows) * tick_ns if counted else None,
            steal_ns=sum(row[7] for row in rows) * tick_ns if counted else None,
            throttled_ns=self._throttled_ns(),
            swapped_pages=None if None in swaps else sum(count or 0 for count in swaps),
        )

    def since(self, before: Counters) -> dict[str, Any]:
        """The probe columns of a round that began at `before` and has been waited for."""
        after = self.read()
        grown = {
            name: None if value is None or vars(before)[name] is None else value - vars(before)[name]
            for name, value in vars(after).items()
        }
        elapsed, other = after.clock_ns - before.clock_ns, None
        if grown["idle_ns"] is not None:
            # From idle time, which the kernel measures; busy time it only samples at each tick.
            busy = elapsed * len(self.cpus) - grown["idle_ns"] - (grown["steal_ns"] or 0)
            other = max(0, busy - (after.ours_ns - before.ours_ns))
        probed = {name: grown[name] for name in ("steal_ns", "throttled_ns", "swapped_pages")}
        return {"process_ns": elapsed, "usable_cores": len(self.cpus), "other_cpu_ns": other, **probed}

    def wait_for_quiet(self, limits: Thresholds, most_s: float) -> None:
        deadline = time.monotonic() + most_s
        # With nothing else runnable, a longer look would only add to every case.
        if all(field(read(self.root / "proc/stat"), r"^procs_running (\d+)") == 1 for _ in range(3)):
            return
        while time.monotonic() < deadline:
            before = self.read()
            time.sleep(LOOK_S)
            seen = self.since(before)
            had = seen["process_ns"] * len(self.cpus)
            if not any((seen.get(probe.column) or 0) > probe.most(limits, had, 0) for probe in PROBES):
                return
