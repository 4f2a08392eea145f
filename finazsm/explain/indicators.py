"""Where two engines' indicators first part, and which known formula each follows."""

import re
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd

from finazsm.explain.engine_state import Parting
from finazsm.market.bars import Bars, Floats

CLOSE_ENOUGH = 1e-7  # relative
ALIKE = 0.6  # the correlation from which two lines are taken for one indicator
Average = Callable[[pd.Series, int], pd.Series]


def _seeded(values: pd.Series, period: int, weight: float) -> pd.Series:
    """An exponential average that begins at the mean of its first values."""
    means = values.rolling(period).mean()
    first = means.first_valid_index()
    return values.where(values.index > first, means).ewm(alpha=weight, adjust=False).mean()


AVERAGES: dict[str, Average] = {
    "a simple mean": lambda x, p: x.rolling(p).mean(),
    "an EMA seeded with a mean": lambda x, p: _seeded(x, p, 2 / (p + 1)),
    "an EMA seeded with the first value": lambda x, p: x.ewm(span=p, adjust=False).mean(),
    "an EMA with pandas's adjust=True": lambda x, p: x.ewm(span=p).mean(),
    "Wilder's average": lambda x, p: _seeded(x, p, 1 / p),
    "Wilder's average seeded with the first value": lambda x, p: x.ewm(alpha=1 / p, adjust=False).mean(),
    "Wilder's average with pandas's adjust=True": lambda x, p: x.ewm(alpha=1 / p).mean(),
}
CENTRED = "a centred mean"


def _formulas(bars: Bars, period: int) -> Iterator[tuple[str, pd.Series]]:
    high, low, close = (pd.Series(column / 10**bars.decimals) for column in (bars.high, bars.low, bars.close))
    move, before = close.diff(), close.shift()
    true_range = np.maximum(high, before) - np.minimum(low, before)
    yield f"{CENTRED} of {period} closes", close.rolling(period, center=True).mean()
    yield f"the deviation of {period} closes as a population", close.rolling(period).std(ddof=0)
    yield f"the deviation of {period} closes as a sample", close.rolling(period).std()
    for name, average in AVERAGES.items():
        up, down = average(move.clip(lower=0), period), average(-move.clip(upper=0), period)
        wilders = "" if name.startswith("Wilder's") else ", which is not Wilder's"
        yield f"{name} of {period} closes", average(close, period)
        yield f"an RSI of {period} bars on {name}{wilders}", 100 * up / (up + down)
        for ranges in (true_range, true_range.fillna(high - low)):
            yield f"an ATR of {period} bars on {name}{wilders}", average(ranges, period)


def _parts_at(one: Floats, other: Floats) -> int | None:
    """The first bar at which both have a value, and they differ."""
    differs = np.abs(one - other) > CLOSE_ENOUGH * np.maximum(np.abs(one), 1e-3)
    return int(differs.argmax()) if differs.any() else None


def _same(one: Floats, other: Floats) -> bool:
    return bool(np.isfinite(one + other).any()) and _parts_at(one, other) is None


def _formula(name: str, line: Floats, bars: Bars, hints: set[int]) -> str | None:
    first = int(np.isfinite(line).argmax())
    periods = [
        *map(int, re.findall(r"\d+", name)),
        first,
        first + 1,
        2 * first,
        2 * first + 1,
        *sorted(hints),
    ]
    for period in dict.fromkeys(period for period in periods if 2 <= period < len(bars) // 2):
        for words, values in _formulas(bars, period):
            if _same(line, values.to_numpy()):
                return words
    return None


def _likeness(one: Floats, other: Floats) -> float:
    """Higher for lines that move together and lie nearer each other."""
    both = np.isfinite(one + other)
    one, other = one[both], other[both]
    if len(one) < 3 or not (one.std() and other.std()) or np.corrcoef(one, other)[0, 1] < ALIKE:
        return 0
    return 1 / (1e-12 + np.abs(one - other).mean() / (one.std() + other.std()))


def _lead(one: Floats, other: Floats) -> bool:
    """Whether one line is the other, some bars earlier."""
    return any(_same(one[: -bars - 1], other[bars:-1]) for bars in range(1, min(len(one) // 2, 100)))


def first_parting(a: Mapping[str, Floats], b: Mapping[str, Floats], bars: Bars) -> Parting | None:
    """Among those that have no equal on the other side, each is paired with the one most like it."""
    whole = [{name: line for name, line in side.items() if len(line) == len(bars)} for side in (a, b)]
    left = [
        {name: line for name, line in own.items() if not any(_same(line, other) for other in theirs.values())}
        for own, theirs in (whole, whole[::-1])
    ]
    likeness = {(x, y): _likeness(left[0][x], left[1][y]) for x in left[0] for y in left[1]}
    pairs: list[tuple[str, str]] = []
    for x, y in sorted(filter(likeness.get, likeness), key=likeness.__getitem__, reverse=True):
        if all(x != own and y != other for own, other in pairs):
            pairs.append((x, y))
    if not pairs:
        return None
    bar, (x, y) = min((_parts_at(left[0][x], left[1][y]) or 0, (x, y)) for x, y in pairs)
    one, other = left[0][x], left[1][y]
    hints = {*map(int, re.findall(r"\d+", x + " " + y))}
    hints |= {int(np.isfinite(line).argmax()) + more for line in (one, other) for more in (0, 1)}
    formulas = _formula(x, one, bars, hints), _formula(y, other, bars, hints)
    ahead = [(formula or "").startswith(CENTRED) for formula in formulas]
    # A line that is a known formula leads only because the other was delayed.
    early = (
        ahead[0] or (_lead(one, other) and not formulas[0]),
        ahead[1] or (_lead(other, one) and not formulas[1]),
    )
    return Parting((x, y), bar, (float(one[bar]), float(other[bar])), formulas, early)
