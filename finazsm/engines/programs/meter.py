"""What a separate program used during a run, so that it is timed as an engine inside the sample would be.

The sample's thread and the program's busiest thread hand the work to each other, so together they count as
the run's one thread. The program's other threads and processes count as an engine's workers do.
"""

import os
from dataclasses import dataclass
from typing import NamedTuple

from finazsm.engines.programs.connection import Connection
from finazsm.engines.programs.family import UNBORN

MOST_YIELDS = 3


class Used(NamedTuple):
    cpu_ns: int  # of all its threads and processes
    workers_ns: int  # the part of that outside its busiest thread
    queued_ns: int  # for which that thread waited for a core
    sleeps: int  # how often it waited for anything but a request

    @property
    def busiest_ns(self) -> int:
        return self.cpu_ns - self.workers_ns


@dataclass
class Meter:
    """It starts when it is made."""

    program: Connection

    def __post_init__(self) -> None:
        for _ in range(MOST_YIELDS):  # its last answer may have woken the sample before it went back to wait
            self._cpu_ns, self._threads = self.program.family.counters()
            if not any(one.running for one in self._threads.values()):
                break
            os.sched_yield()
        self._exchanges = self.program.exchanges

    def used(self) -> Used:
        total_ns, threads = self.program.family.counters()
        pairs = [(now, self._threads.get(thread, UNBORN)) for thread, now in threads.items()]
        now, before = max(pairs, key=lambda pair: pair[0].cpu_ns - pair[1].cpu_ns, default=(UNBORN, UNBORN))
        busiest_ns = now.cpu_ns - before.cpu_ns
        cpu_ns = max(total_ns - self._cpu_ns, busiest_ns)
        # A request wakes a thread that waits for it. Of one that was not yet waiting, nothing is sure.
        requests = self.program.exchanges - self._exchanges
        sleeps = max(now.wakings - before.wakings - requests, 0) + before.running
        workers_ns = cpu_ns - busiest_ns if len(pairs) > 1 or sleeps else 0
        return Used(cpu_ns, workers_ns, now.queued_ns - before.queued_ns, sleeps)
