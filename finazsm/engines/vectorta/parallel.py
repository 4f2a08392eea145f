"""Several grids of an indicator on one budget of cores: on rayon's threads, or on a pool of processes.

Sweep j runs on the prices plus j ticks, so that no sweep repeats another. Each hands back every
SWEEP_STRIDE-th value: whole grids would make the comparison one of pipes.
"""

import os
from collections.abc import Sequence
from multiprocessing import get_context
from typing import Any

import numpy as np

from finazsm.engines.protocol import HighLowClose, OnFloats
from finazsm.engines.vectorta.kernels import batch, inputs
from finazsm.market.bars import Floats
from finazsm.trading.contract import SWEEP_STRIDE, Indicator


def one_sweep(prices: Sequence[Floats], name: str, periods: Sequence[int], shift: int) -> Floats:
    grid = batch([column + shift for column in prices], Indicator(name, periods[0]), periods[-1])["values"]
    return grid[:, Indicator(name, periods[-1]).first :: SWEEP_STRIDE].copy()


def _start(ready: Any) -> None:
    one_sweep([np.arange(64.0)], "sma", (2, 3), 0)
    ready.wait()


class Threads(OnFloats):
    distributions = ("vector-ta",)
    settings = ("Runs one sweep at a time, on as many rayon threads as cores.",)

    def start_pool(self) -> None:
        one_sweep([np.arange(64.0)], "sma", (2, 3), 0)  # rayon starts its threads on first use

    def sweeps(
        self, data: HighLowClose, periods: Sequence[int], count: int, name: str = "sma"
    ) -> Sequence[Floats]:
        return [one_sweep(inputs(data, name), name, periods, shift) for shift in range(count)]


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

    def sweeps(
        self, data: HighLowClose, periods: Sequence[int], count: int, name: str = "sma"
    ) -> Sequence[Floats]:
        tasks = [(inputs(data, name), name, periods, shift) for shift in range(count)]
        return self.pool.starmap(one_sweep, tasks, chunksize=1)
