"""The one place that imports raptorbt, with its settings and its indicators."""

import os
from typing import Any

import numpy as np

from finazsm.engines.registry import Unavailable
from finazsm.market.bars import Floats
from finazsm.runtime.arrays import Library

os.environ["RAPTORBT_NO_VERSION_CHECK"] = "1"  # or importing it asks the network for its newest version

import raptorbt

if raptorbt.__version__.startswith("0."):  # it sized orders and filled targets by other rules
    raise Unavailable(f"raptorbt {raptorbt.__version__} is too old. Run: pip install 'raptorbt==1.2.*'")

#: It has no order for so many units, only for a fraction of this, which it never runs short of.
ALLOTTED = 2.0**100
CAPITAL = 2 * ALLOTTED  # it books hundredths in 128-bit integers, which this must fit
MOST_UNITS = 2**48  # past it, a float fraction no longer tells one size from the next


def configured(fill_timing: str) -> dict[str, Any]:
    return {
        "config": raptorbt.BacktestConfig(initial_capital=CAPITAL, fees=0.0, fill_timing=fill_timing),
        "instrument_config": raptorbt.InstrumentConfig(lot_size=1.0, alloted_capital=ALLOTTED),
    }


def fraction(units: int, price: Any) -> Any:
    """The size that it rounds down to `units` at that price."""
    return (units + 0.5) / ALLOTTED * price


class Indicators(Library):
    def sma(self, x: Floats, period: int) -> Floats:
        return raptorbt.sma(x, period)

    def stddev(self, x: Floats, period: int) -> Floats:
        upper, middle, _ = raptorbt.bollinger_bands(x, period, 1.0)
        return upper - middle

    def highest(self, x: Floats, period: int) -> Floats:
        return raptorbt.rolling_max(x, period)

    def lowest(self, x: Floats, period: int) -> Floats:
        return raptorbt.rolling_min(x, period)

    def ema(self, x: Floats, period: int) -> Floats:
        return raptorbt.ema(x, period)

    def rma(self, x: Floats, period: int) -> Floats:
        """The ema whose alpha is 1 / period, led by enough copies of the contract's seed."""
        span = 2 * period - 1
        return raptorbt.ema(np.concatenate((np.full(span, x[:period].mean()), x[period:])), span)[-len(x) :]

    def rsi(self, x: Floats, period: int) -> Floats:
        if period == 1:  # both averages are 0 at every flat bar
            return np.append(50.0, 50 + 50 * np.sign(np.diff(x)))
        rsi, moved = raptorbt.rsi(x, period), x != x[0]
        rsi[: moved.argmax() or len(x)] = 50  # until something moves it says 100
        return rsi

    def atr(self, high: Floats, low: Floats, close: Floats, period: int) -> Floats:
        if len(close) == period:  # where it gives no value
            return super().atr(high, low, close, period)
        return raptorbt.atr(high, low, close, period)
