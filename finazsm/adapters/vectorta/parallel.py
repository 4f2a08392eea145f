"""Several sma grids on one budget of cores: on rayon's threads, or on a pool of processes.

Sweep j runs on the closes plus j ticks, so that no sweep repeats another. Each hands back every
SWEEP_STRIDE-th value: whole grids would make the comparison one of pipes.
"""

import os
from collections.abc import Sequence
from multiprocessing import get_context
from typing import Any

import numpy as np
import vector_ta

from finazsm.adapters.protocol import Adapter
from finazsm.market.bars import Bars, Floats
from finazsm.trading.contract import SWEEP_STRIDE


def one_sweep(close: Floats, periods: Sequence[int], shift: int) -> Floats:
    grid = vector_ta.sma_batch(close + shift, (periods[0], periods[-1], 1))["values"]
    return grid[:, periods[-1] - 1 :: SWEEP_STRIDE].copy()


def _start(ready: Any) -> None:
    one_sweep(np.arange(64.0), (2, 3), 0)
    ready.wait()


class Threads(Adapter):
    distributions = ("vector-ta",)
    settings = ("Runs one sweep at a time, on as many rayon threads as cores.",)

    def convert(self, bars: Bars) -> Floats:
        return bars.close.astype(np.float64)

    def start_pool(self) -> None:
        one_sweep(np.arange(64.0), (2, 3), 0)  # rayon starts its threads on first use

    def sweeps(self, data: Floats, periods: Sequence[int], count: int) -> Sequence[Floats]:
        return [one_sweep(data, periods, shift) for shift in range(count)]


class Processes(Threads):
    settings = ("Runs a sweep in each of as many spawned processes as cores, with one rayon thread each.",)

    def start_pool(self) -> None:
        context, budget = get_context("spawn"), os.environ.get("RAYON_NUM_THREADS", str(self.cores))
        ready = context.Barrier(self.cores + 1)
        os.environ["RAYON_NUM_THREADS"] = "1"  # for the workers, which read it as they start
        self.pool = context.Pool(self.cores, _start, (ready,))
        ready.wait()
        os.environ["RAYON_NUM_THREADS"] = budget

    def stop_pool(self) -> None:
        self.pool.close()
        self.pool.join()

    def sweeps(self, data: Floats, periods: Sequence[int], count: int) -> Sequence[Floats]:
        return self.pool.starmap(one_sweep, [(data, periods, shift) for shift in range(count)], chunksize=1)
