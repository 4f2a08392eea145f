"""Timing one call, by the wall and by the CPU."""

import resource
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter_ns, process_time_ns, thread_time_ns
from typing import TypeVar

from finazsm.engines.protocol import STAGES, Adapter
from finazsm.engines.registry import program_of
from finazsm.measure import host
from finazsm.measure.stops import Stops

T = TypeVar("T")
APART_NS = 20_000  # the process's clock and the thread's are read one after the other


@dataclass(frozen=True)
class Times:
    wall_ns: int
    cpu_ns: int  # of every thread, of the children that ended, and of a program's processes
    asleep_ns: int  # neither running nor waiting for a core
    elsewhere_ns: int  # asleep, or in other threads and processes
    runqueue_wait_ns: int | None
    read_bytes: int | None
    stages: dict[str, int]

    def columns(self) -> dict[str, int | None]:
        """As the table of samples names them."""
        own = ("wall_ns", "cpu_ns", "elsewhere_ns", "runqueue_wait_ns")
        return {name: getattr(self, name) for name in own} | {f"{s}_ns": self.stages.get(s) for s in STAGES}


class Elapsed:
    """Adds up the time spent in its `with` blocks, and the part of it spent waiting for a core."""

    ns = waited_ns = 0

    def __enter__(self) -> None:
        self._queued, self._start = host.runqueue_wait_ns(), perf_counter_ns()

    def __exit__(self, *_: object) -> None:
        self.ns += perf_counter_ns() - self._start
        self.waited_ns += host.growth(self._queued, host.runqueue_wait_ns()) or 0


def took(call: Callable[[], object]) -> int:
    start = perf_counter_ns()
    call()
    return perf_counter_ns() - start


def _counters() -> tuple[int, int, int]:
    """CPU time outside this thread; the part of that in ended children; and how often it has slept."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    ended = round((children.ru_utime + children.ru_stime) * 1e9)
    return (
        process_time_ns() - thread_time_ns() + ended,
        ended,
        resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw,
    )


def timed(adapter: Adapter, call: Callable[[], T], stops: Stops | None = None) -> tuple[T, Times]:
    """With `stops`, the time for which the process was stopped is left out."""
    meter = program.meter() if (program := program_of(adapter)) else None
    queued, read, before = host.runqueue_wait_ns(), host.io_bytes("rchar"), _counters()
    now, stopped = (stops.running_ns, stops.count) if stops else (perf_counter_ns, 0)
    adapter.reset_laps()
    cpu, start = process_time_ns(), now()
    result = call()
    wall_ns, cpu_ns = now() - start, process_time_ns() - cpu
    stopped = stops.count - stopped if stops else 0
    others, children, sleeps = (after - earlier for after, earlier in zip(_counters(), before, strict=True))
    read, queued = host.growth(read, host.io_bytes("rchar")), host.growth(queued, host.runqueue_wait_ns())
    cpu_ns += children
    if meter:
        used = meter.used()
        cpu_ns, others, sleeps = cpu_ns + used.cpu_ns, others + used.workers_ns, used.sleeps
        if queued is not None:  # where the two share a core, each one's waiting for the other is no loss
            queued = used.queued_ns + max(queued - used.busiest_ns, 0) if sleeps else queued + used.queued_ns
    if queued is not None:  # it is read outside the clock, so it may hold a wait that the run never had
        queued = min(queued, max(wall_ns - (cpu_ns - others), 0))
    # A thread that never slept lost its time only to the host, which is not the engine's doing.
    waited = (
        max(0, wall_ns - (cpu_ns - others) - (queued or 0)) if sleeps > stopped else 0
    )  # a stop counts as one
    asleep = 0 if queued is None else max(0, waited - others)
    stages = {} if stopped else adapter.laps  # their clock runs on through a stop
    return result, Times(wall_ns, cpu_ns, asleep, max(waited, others - APART_NS, 0), queued, read, stages)


def mean(runs: Sequence[Times], one_core: bool) -> dict[str, int | None]:
    """The columns of a sample of repeats. Every run counts, so a cost that few runs pay shows in full.

    Two sides that share a core are each timed by their CPU, plus any time that they sleep.
    """
    rows = [
        run.columns() | {"repeat_ns": run.cpu_ns + run.asleep_ns if one_core else run.wall_ns} for run in runs
    ]
    known = {name: [value for row in rows if (value := row[name]) is not None] for name in rows[0]}
    return {name: sum(own) // len(own) if len(own) == len(rows) else None for name, own in known.items()}
