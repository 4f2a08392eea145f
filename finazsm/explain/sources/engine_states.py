"""Reading each engine's cash, refused orders and indicators from its result."""

import math
from collections.abc import Iterator
from datetime import UTC
from typing import Any

import numpy as np
import pandas as pd

from finazsm.explain.engine_state import EngineState
from finazsm.market.bars import Floats


def of_backtesting(stats: pd.Series) -> EngineState:
    strategy = stats["_strategy"]
    indicators: dict[str, Floats] = {}
    attributes = {id(value): name for name, value in vars(strategy).items()}
    for indicator in strategy._indicators:
        name = attributes.get(id(indicator)) or str(indicator.name)
        lines = np.atleast_2d(np.asarray(indicator, float))
        indicators |= {name + f"[{at}]" * (len(lines) > 1): line for at, line in enumerate(lines)}
    cash = float(stats["_equity_curve"]["Equity"].iloc[0])
    return EngineState("backtesting.py", cash, strategy._broker._leverage, indicators=indicators)


def of_vectorbt(portfolio: Any) -> EngineState:
    """It records no indicators, and refused orders only in a log that is off by default."""
    cash = np.ravel(portfolio._init_cash).astype(float)  # "auto" is an enum, which stands for no limit
    limited = len(cash) == 1 and not isinstance(portfolio._init_cash, int) and math.isfinite(cash[0])
    return EngineState("vectorbt", float(cash[0]) if limited else None)


def _lines(owner: Any) -> Iterator[tuple[str, Floats]]:
    """Those of a backtrader strategy's indicators, and then of those that they are made of."""
    import backtrader as bt

    for indicator in owner._lineiterators[bt.LineIterator.IndType]:
        if isinstance(indicator, bt.Indicator):
            period = getattr(indicator.p, "period", None)
            name = type(indicator).__name__ + (f"({period})" if period else "")
            for at, line in enumerate(indicator.lines):
                alias = f".{indicator.lines._getlinealias(at)}" * (indicator.lines.size() > 1)
                yield name + alias, np.array(line.array, float)


def of_backtrader(cerebro: Any) -> EngineState:
    orders = [order for own in cerebro.runningstrats for order in (*own._orders, *own._orderspending)]
    made = (order.data.num2date(order.created.dt, UTC) for order in orders if order.status == order.Margin)
    indicators = dict(line for own in cerebro.runningstrats for line in _lines(own))
    refused = tuple(sorted({pd.Timestamp(time).value for time in made}))
    return EngineState("backtrader", cerebro.broker.startingcash, refused=refused, indicators=indicators)
