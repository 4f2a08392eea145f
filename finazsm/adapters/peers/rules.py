"""What the peers share: the strategies over any library's indicators, and the contract's fee."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from finazsm.market.bars import Bars, Floats
from finazsm.trading.contract import TIE, Execution, Strategy, Terms
from finazsm.trading.ledger import Fills, fees

AMPLE_CASH = 1e30  # for engines that refuse an order they cannot pay for
FEES = "The contract's fee is worked out afterwards, from the size and price in the engine's own records."
CENTRED = "Indicators read prices less the first close, which keeps rounding errors below the tie."
PADDED = "Under same_close the last bar is given twice, because an order is matched only when a bar follows."


def needs(strategy: Strategy) -> list[tuple[str, int]]:
    """The name and period of each line that it reads. The two channels end at the bar before."""
    p = strategy.params
    match strategy.id:
        case "P01" | "P02":
            return [("ema" if strategy.id == "P01" else "sma", p[name]) for name in ("fast", "slow")]
        case "P04":
            return [("rsi", p["period"])]
        case "P06":
            return [("sma", p["period"]), ("stddev", p["period"])]
    return [("highest", p["entry"]), ("lowest", p["exit"])]


def conditions(strategy: Strategy, close: Any, lines: Sequence[Any]) -> tuple[Any, Any]:
    """Whether to enter and whether to leave, from one bar's numbers or from whole arrays."""
    p = strategy.params
    match strategy.id:
        case "P01" | "P02":
            lead = lines[0] - lines[1]
            return lead > TIE, lead < -TIE
        case "P04":
            return lines[0] < p["lower"] - TIE, lines[0] > p["upper"] + TIE
        case "P06":
            dip = lines[0] - close
            return dip - p["k"] * lines[1] > TIE, dip < -TIE
    upper, lower = lines  # whole ticks, so there is no near tie; and NaN differs from itself
    return (close > upper) & (lower == lower), close < lower


def padded(bars: Bars, terms: Terms) -> Floats:
    """Rows of open, high, low, close and volume, as PADDED says."""
    extra = terms.execution is Execution.SAME_CLOSE
    table = np.empty((5, len(bars) + extra))
    for row, column in zip(table, (bars.open, bars.high, bars.low, bars.close, bars.volume), strict=True):
        row[: len(bars)], row[-1] = column, column[-1]
    return table


def charged(bar: Any, units: Any, price: Any, terms: Terms) -> Fills:
    """An engine's executions as fills. Size and price stay as they are, for the harness to check."""
    units, price = np.asarray(units), np.asarray(price)
    quantity = np.abs(units)
    fee = fees(quantity.astype(np.int64) * price.astype(np.int64), terms.fee_bps)
    return {"bar": np.asarray(bar), "side": np.sign(units), "quantity": quantity, "price": price, "fee": fee}


class ArrayLines:
    """The lines that `needs` names, from a library's rolling and exponential functions.

    `rolling(x, period, how)` takes the mean, population std, max or min of each full window.
    `ewm(x, span)` is an exponential average that starts from the first number in `x`.
    """

    def __init__(
        self,
        prices: Sequence[Floats],
        rolling: Callable[[Floats, int, str], Floats],
        ewm: Callable[[Floats, int], Floats],
    ) -> None:
        self.high, self.low, self.close = prices
        self.rolling, self.ewm = rolling, ewm

    def line(self, name: str, period: int) -> Floats:
        match name:
            case "ema":
                return self._seeded(self.close, period, period)
            case "sma" | "stddev":
                return self.rolling(self.close, period, "mean" if name == "sma" else "std")
            case "rsi":
                return self._rsi(period)
        edge, how = (self.high, "max") if name == "highest" else (self.low, "min")
        return np.concatenate(([np.nan], self.rolling(edge, period, how)[:-1]))

    def _seeded(self, x: Floats, period: int, span: int) -> Floats:
        """The seed stands in for the first values during the call, which saves a copy of them all."""
        head = x[:period].copy()
        x[:period] = np.nan
        if len(head) == period:
            x[period - 1] = head.mean()
        average = self.ewm(x, span)
        x[:period] = head
        return average

    def _rsi(self, period: int) -> Floats:
        change = np.diff(self.close)
        gains, span = np.maximum(change, 0), 2 * period - 1  # the span at which alpha is 1 / period
        up = self._seeded(gains, period, span)
        moved = up + self._seeded(np.subtract(gains, change, out=change), period, span)
        rsi = np.full(len(self.close), 50.0)
        rsi[0] = np.nan
        np.divide(100 * up, moved, out=rsi[1:], where=moved != 0)
        return rsi
