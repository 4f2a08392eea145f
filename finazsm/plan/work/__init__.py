"""What both sides of a case compute: five kinds of work, each with its call, its output and the oracle's."""

from finazsm.engines import capabilities
from finazsm.plan.work.indicators import IndicatorSweeps, IndicatorValues, OnIndicator
from finazsm.plan.work.shapes import Output
from finazsm.plan.work.trading import Backtest, OnStrategy, Search, Sweep, WalkForward

Work = Backtest | Sweep | WalkForward | IndicatorValues | IndicatorSweeps

__all__ = [
    "Backtest",
    "IndicatorSweeps",
    "IndicatorValues",
    "OnIndicator",
    "OnStrategy",
    "Output",
    "Search",
    "Sweep",
    "WalkForward",
    "Work",
    "features_of",
]


def features_of(work: Work, portfolio: bool, mode: str, own_dates: bool = False) -> frozenset[str]:
    if isinstance(work, OnIndicator):
        return frozenset({work.name})
    sweep = isinstance(work, Search)
    return capabilities.features(work.strategy, work.execution, portfolio, sweep, mode, own_dates)
