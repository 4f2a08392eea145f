"""Adapters whose cost is known, for `finazsm calibrate`."""

from time import perf_counter_ns

from finazsm.adapters.protocol import Adapter
from finazsm.adapters.vectorta.pipeline import Pipeline
from finazsm.market.bars import Bars
from finazsm.trading.contract import FILL_COLUMNS, Strategy
from finazsm.trading.ledger import Fills

NO_FILLS: dict[str, list[int]] = {name: [] for name in FILL_COLUMNS}


class Idle(Adapter):
    """Does nothing, so its wall time is the harness's own."""

    def backtest(self, data: Bars, strategy: Strategy) -> dict[str, list[int]]:
        return NO_FILLS


class Plus5(Pipeline):
    """The pipeline, kept busy for a further share of the time that it took."""

    share = 0.05

    def backtest(self, data: Bars, strategy: Strategy) -> Fills:
        start = perf_counter_ns()
        fills = super().backtest(data, strategy)
        until = start + (perf_counter_ns() - start) * (1 + self.share)
        while perf_counter_ns() < until:
            pass
        return fills


class Plus20(Plus5):
    share = 0.20
