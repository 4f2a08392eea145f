"""What both sides of a case compute: five kinds of work, each with its call, its output and the oracle's."""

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
]
