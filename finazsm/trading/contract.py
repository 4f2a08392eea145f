"""The vocabulary of the trading rules: indicators, and the terms of execution."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from importlib import import_module
from typing import Any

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

    @property
    def capital_policy(self) -> str:
        return f"{self.quantity} units, {self.fee_bps} bp, unlimited cash"


@dataclass(frozen=True)
class Rule:
    """One row of the strategy table: +1 on its first condition, `leave_target` on its second."""

    defaults: Mapping[str, float]
    leave_target: int
    needs: str = ""
    holds: Callable[[Mapping[str, float]], bool] = lambda p: True


RULES = {
    "P01": Rule({"fast": 12, "slow": 26}, -1, "fast < slow", lambda p: p["fast"] < p["slow"]),
    "P02": Rule({"fast": 10, "slow": 30}, 0, "fast < slow", lambda p: p["fast"] < p["slow"]),
    "P04": Rule(
        {"period": 14, "lower": 30, "upper": 70},
        0,
        "0 < lower < upper < 100",
        lambda p: 0 < p["lower"] < p["upper"] < 100,
    ),
    "P06": Rule({"period": 20, "k": 2}, 0, "k > 0", lambda p: p["k"] > 0),
    "P11": Rule({"entry": 20, "exit": 10}, 0),
}
PERIODS = frozenset({"fast", "slow", "period", "entry", "exit"})


def __getattr__(name: str) -> Any:
    if name != "Strategy":
        raise AttributeError(name)
    return import_module("finazsm.strategy.model").Strategy


@dataclass(frozen=True)
class Formula:
    period: int  # the default
    lines: tuple[str, ...] = ("value",)


INDICATORS = {
    "sma": Formula(20),
    "ema": Formula(20),
    "rma": Formula(14),
    "rsi": Formula(14),
    "stddev": Formula(20),
    "atr": Formula(14),
    "bollinger": Formula(20, ("upper", "middle", "lower")),
    "donchian": Formula(20, ("upper", "lower")),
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
        return INDICATORS[self.name].lines
