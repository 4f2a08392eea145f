"""Adapters whose cost is known, for `finazsm calibrate`."""

from time import thread_time_ns

import numpy as np

from finazsm.engines.protocol import Adapter
from finazsm.engines.vectorta.pipeline import Pipeline
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars
from finazsm.trading.contract import FILL_COLUMNS
from finazsm.trading.ledger import Fills

NO_FILLS: Fills = {name: np.empty(0, np.int64) for name in FILL_COLUMNS}  # converting lists is timed


class Idle(Adapter):
    """Does nothing, so its wall time is the harness's own."""

    def backtest(self, data: Bars, strategy: Strategy) -> Fills:
        return NO_FILLS


class Plus5(Pipeline):
    """The pipeline, kept busy for a further share of the CPU time that it took."""

    share = 0.05

    def backtest(self, data: Bars, strategy: Strategy) -> Fills:
        start = thread_time_ns()
        fills = super().backtest(data, strategy)
        until = start + (thread_time_ns() - start) * (1 + self.share)
        while thread_time_ns() < until:
            pass
        return fills


class Plus20(Plus5):
    share = 0.20
