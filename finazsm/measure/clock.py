"""Timing one call, by the wall and by the CPU."""

import resource
from collections.abc import Callable, Sequence
from time import perf_counter_ns, process_time_ns, thread_time_ns
from typing import Any, TypeVar

from finazsm.engines.protocol import STAGES, Adapter
from finazsm.measure import host

T = TypeVar("T")
APART_NS = 20_000  # the process's clock and the thread's are read one after the other
Times = dict[str, Any]  # a sample's columns of time, and `read_bytes`


def took(call: Callable[[], Any]) -> int:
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


def timed(adapter: Adapter, call: Callable[[], T]) -> tuple[T, Times]:
    queued, read, before = host.runqueue_wait_ns(), host.io_bytes("rchar"), _counters()
    adapter.reset_laps()
    cpu, start = process_time_ns(), perf_counter_ns()
    result = call()
    wall_ns, cpu_ns = perf_counter_ns() - start, process_time_ns() - cpu
    others, children, sleeps = (after - earlier for after, earlier in zip(_counters(), before, strict=True))
    read, queued = host.growth(read, host.io_bytes("rchar")), host.growth(queued, host.runqueue_wait_ns())
    # A thread that never slept lost its time only to the host, which is not the engine's doing.
    waited = max(0, wall_ns - (cpu_ns + children - others) - (queued or 0)) if sleeps else 0
    return result, {
        "wall_ns": wall_ns,
        "cpu_ns": cpu_ns + children,
        "elsewhere_ns": max(waited, others - APART_NS, 0),
        "runqueue_wait_ns": queued,
        "read_bytes": read,
        **{f"{stage}_ns": adapter.laps.get(stage) for stage in STAGES},
    }


def mean(runs: Sequence[Times]) -> Times:
    columns = {name: [run[name] for run in runs] for name in runs[0]}
    return {name: None if None in values else sum(values) // len(values) for name, values in columns.items()}


def typical(a: Sequence[int], b: Sequence[int]) -> tuple[int, int]:
    """Two sides' mean times, without the fifth of their pairs of repeats that lean most to either side.

    A burst of the host's lands on one repeat of one side, and would move a plain mean by per cents.
    """
    pairs, cut = sorted(zip(a, b, strict=True), key=lambda pair: pair[0] / max(pair[1], 1)), len(a) // 5
    kept = pairs[cut : len(pairs) - cut]
    return sum(one for one, _ in kept) // len(kept), sum(other for _, other in kept) // len(kept)
