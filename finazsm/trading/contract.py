"""The vocabulary of the trading rules: indicators, and the terms of execution."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction

FORMULA_VERSION = "1"
TIE = 1e-6  # "a above b" means a - b > TIE
TOLERANCE = 1e-9  # of an indicator, as a share of its scale
MAX_PERIOD = 1_000_000
MAX_QUANTITY = 10**9
SWEEP_STRIDE = 1_000  # an indicator sweep reports one bar in so many
FILL_COLUMNS = ("bar", "side", "quantity", "price", "fee")
SUMMARY_COLUMNS = ("fills", "fees", "equity")


class Execution(StrEnum):
    NEXT_OPEN = "next_open"
    SAME_CLOSE = "same_close"


class Sizing(StrEnum):
    UNITS = "units"
    CASH_SHARE = "cash_share"
    EQUITY_SHARE = "equity_share"


class BothLevels(StrEnum):
    """Which fills in a bar that reaches both the stop and the target."""

    STOP_FIRST = "stop_first"
    HIGH_FIRST = "high_first"


@dataclass(frozen=True)
class Terms:
    """How a target becomes a fill."""

    execution: Execution = Execution.NEXT_OPEN
    quantity: int = 100  # unless the strategy sizes by a share
    fee_bps: int | Fraction = 1  # with slippage


@dataclass(frozen=True)
class Formula:
    """An indicator that engines can be compared on by itself."""

    period: int  # the default
    lines: Mapping[str, str]  # each in the strategy language


INDICATORS = {
    "sma": Formula(20, {"value": "sma(close, period)"}),
    "ema": Formula(20, {"value": "ema(close, period)"}),
    "rma": Formula(14, {"value": "rma(close, period)"}),
    "rsi": Formula(14, {"value": "rsi(close, period)"}),
    "stddev": Formula(20, {"value": "stddev(close, period)"}),
    "atr": Formula(14, {"value": "atr(period)"}),
    "bollinger": Formula(
        20,
        {
            "upper": "sma(close, period) + k * stddev(close, period)",
            "middle": "sma(close, period)",
            "lower": "sma(close, period) - k * stddev(close, period)",
        },
    ),
    "donchian": Formula(20, {"upper": "highest(high, period)", "lower": "lowest(low, period)"}),
}


@dataclass(frozen=True)
class Indicator:
    name: str
    period: int
    k: float = 2.0  # bollinger only

    @property
    def first(self) -> int:
        """The first bar at which it is defined."""
        return self.period if self.name == "rsi" else self.period - 1

    @property
    def lines(self) -> tuple[str, ...]:
        return tuple(INDICATORS[self.name].lines)
