"""What a strategy does with each bar: three ways to arrive at its target."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from finazsm.market.bars import Floats, Ints
from finazsm.trading.contract import RULES, TIE, Strategy

#: From an engine's bar to the target at its close, or None to hold the last one.
Decider = Callable[[Any], int | None]
#: From an engine's bar and its close to the strategy's two `LINES`, NaN while undefined.
Reader = Callable[[Any, float], tuple[float, float]]

LINES = {
    "P01": ("fast", "slow"),
    "P02": ("fast", "slow"),
    "P04": ("rsi", "rsi"),
    "P06": ("lower", "middle"),
    "P11": ("upper", "lower"),
}


def whole(amount: Any) -> int:
    """A price, quantity or sum of money. Its float can be a last bit off, which `int` would truncate."""
    return round(amount.as_double())


def _margins(strategy: Strategy) -> Callable[[Any, Any, Any], tuple[Any, Any]]:
    """By how much the rule's conditions to enter and to leave hold, for numbers or for arrays."""
    match strategy.id:
        case "P01" | "P02":
            return lambda close, fast, slow: (fast - slow, slow - fast)
        case "P04":
            lower, upper = strategy.params["lower"], strategy.params["upper"]
            return lambda close, rsi, _: (lower - rsi, rsi - upper)
        case "P06":
            return lambda close, lower, middle: (lower - close, close - middle)
    return lambda close, upper, lower: (close - upper, lower - close)


def reading(strategy: Strategy, read: Reader) -> Decider:
    margins, leave_target = _margins(strategy), RULES[strategy.id].leave_target

    def decide(bar: Any) -> int | None:
        close = whole(bar.close)
        first, second = read(bar, close)
        enter, leave = margins(close, first, second)
        return 1 if enter > TIE else leave_target if leave > TIE else None

    return decide


def fed(strategy: Strategy, features: Mapping[str, Floats]) -> Decider:
    """Decide from precomputed lines, one row for each bar that arrives."""
    rows = zip(*(features[name].data for name in LINES[strategy.id]), strict=True)
    return reading(strategy, lambda bar, close: next(rows))


def targets(strategy: Strategy, features: Mapping[str, Floats], close: Ints) -> Ints:
    """The target at every close."""
    enter, leave = _margins(strategy)(close, *(features[name] for name in LINES[strategy.id]))
    chosen = np.where(enter > TIE, 1, np.where(leave > TIE, RULES[strategy.id].leave_target, 0))
    latest = np.where((enter > TIE) | (leave > TIE), np.arange(len(close)), 0)
    return chosen[np.maximum.accumulate(latest)]


def replaying(targets: Ints) -> Decider:
    rows = iter(targets.data)
    return lambda bar: next(rows)
