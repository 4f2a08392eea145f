"""What a strategy earned, in a record small enough to store: a report is rendered without the bars."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from finazsm.language.model import Strategy
from finazsm.market.bars import Bars, Floats, Ints
from finazsm.trading import ledger
from finazsm.trading.lots import exactly, scaled

STRETCHES = 200  # of the curve. Each keeps its last, highest and lowest point, and its deepest drawdown


@dataclass(frozen=True)
class Performance:
    """Money is in the data's currency."""

    fills: int
    profit: str  # net of fees, with an open position at the last close; exact
    fees: str
    cash: float  # at the start; 0 for a strategy that trades fixed units with unlimited cash
    bars: list[int]  # the numbers of those whose closes are kept
    times: list[int]  # theirs, in nanoseconds since 1970
    equity: list[float]  # the cash at the start plus the profit so far
    drawdown: list[float]  # how far the equity is below its highest so far: a share of that, if there is cash


def _cash(strategy: Strategy) -> float:
    return float(strategy.definition.cash or 0) if strategy.definition else 0.0


def equity_curve(fills: Mapping[str, Ints], bars: Bars, strategy: Strategy) -> Floats:
    """At each close, in the data's currency."""

    def by_bar(amounts: Floats, own: Any = slice(None)) -> Floats:
        return np.bincount(fills["bar"][own], amounts[own], len(bars)).cumsum()

    units = fills["side"] * fills["quantity"].astype(float)
    ticks = -by_bar(units * fills["price"] + fills["fee"])
    for place, asset in enumerate(bars.assets):
        marks = np.append(0, asset.close)[asset.timestamp.searchsorted(bars.times, "right")]
        ticks = ticks + by_bar(units, fills["symbol"] == place if bars.symbols else slice(None)) * marks
    return _cash(strategy) + scaled(ticks, bars.decimals, strategy.lot)


def performance(fills: Mapping[str, Ints], bars: Bars, strategy: Strategy) -> Performance:
    equity, cash = equity_curve(fills, bars, strategy), _cash(strategy)
    highest = np.maximum.accumulate(np.maximum(equity, cash))
    drawdown = (highest - equity) / (highest if cash else 1)
    kept = {0}
    for rows in np.array_split(np.arange(len(bars)), min(STRETCHES, len(bars))):
        extremes = equity[rows].argmin(), equity[rows].argmax(), drawdown[rows].argmax()
        kept.update(rows[np.array([*extremes, -1])].tolist())
    count, *ticks = ledger.summarise(fills, bars.last_close)
    fees, profit = (exactly(amount, bars.decimals, strategy.lot) for amount in ticks)
    at = np.array(sorted(kept))
    curves = (column[at].tolist() for column in (bars.times, equity, drawdown))
    return Performance(count, profit, fees, cash, at.tolist(), *curves)
