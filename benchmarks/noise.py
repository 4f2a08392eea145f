"""A noisy neighbour for the other benchmarks: it loads every core, on and off."""

import multiprocessing
import os
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate

Bursts = list[tuple[int, int]]


def spin(bursts: Bursts, parent: int) -> None:
    for start, stop in bursts:
        if os.getppid() != parent:  # it was killed
            return
        time.sleep(max(0, start - time.time_ns()) / 1e9)
        while time.time_ns() < stop:
            pass


@contextmanager
def neighbour(present: bool) -> Iterator[None]:
    """On and off for 1.5 to 2.5 s at a time, for two hours at most."""
    chance = random.Random(1729)
    edges = list(
        accumulate((int(chance.uniform(1.5, 2.5) * 1e9) for _ in range(3599)), initial=time.time_ns())
    )
    bursts = list(zip(edges[::2], edges[1::2], strict=True)) * present
    workers = [
        multiprocessing.get_context("fork").Process(target=spin, args=(bursts, os.getpid()), daemon=True)
        for _ in os.sched_getaffinity(0)
    ]
    for worker in workers:
        worker.start()
    try:
        yield
    finally:
        for worker in workers:
            worker.kill()
