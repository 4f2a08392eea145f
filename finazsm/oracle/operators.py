"""The oracle's arithmetic on one asset's values: at one bar, and over a stream of them."""

import math
import operator
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import MAX_EMAX, MIN_EMIN, ROUND_FLOOR, Context, Decimal, localcontext
from fractions import Fraction
from itertools import chain, islice, pairwise, tee
from typing import Any

Tree = tuple[Any, ...]  # op, arguments, and a constant or a record
#: timestamp, open, high, low, close and volume; and each other column, after the word "column ".
Columns = Mapping[str, Sequence[Any]]
Stream = Iterator[Any]

ZERO = Decimal(0)
MARGIN = Decimal("0.000001")
DIGITS = Context(prec=50, Emin=MIN_EMIN, Emax=MAX_EMAX)
SUMS = Context(prec=300, Emin=MIN_EMIN, Emax=MAX_EMAX)  # wide enough that a window's sums lose nothing


def constant(tree: Tree, params: Mapping[str, float]) -> Fraction:
    op, arguments, value = tree
    if op in ("literal", "param"):
        return Fraction(str(params[value]) if op == "param" else value)
    given = [constant(argument, params) for argument in arguments]
    if op == "floor":
        return Fraction(math.floor(given[0] + Fraction(MARGIN)))
    if op in ("sqrt", "log"):
        with localcontext(DIGITS):
            return Fraction(POINTWISE[op](Decimal(given[0].numerator) / given[0].denominator))
    return Fraction(POINTWISE[op](*given))


#: From the arguments' values at one bar.
POINTWISE: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a / b if abs(b) > MARGIN else ZERO,
    "neg": operator.neg,
    "abs": abs,
    "min": min,
    "max": max,
    "sqrt": lambda x: x.sqrt() if x > ZERO else ZERO,
    "log": lambda x: x.ln() if x > MARGIN else ZERO,
    "floor": lambda x: (x + MARGIN).to_integral_value(ROUND_FLOOR),
    "if": lambda holds, a, b: a if holds else b,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
}
#: From the arguments' streams and the period, if there is one. The number says how much later than its
#: arguments the operator is first defined, beyond that period.
OVER_TIME: dict[str, tuple[Callable[..., Stream], int]] = {
    "sma": (lambda x, period: (total / period for total in _sums(x, period)), -1),
    "wma": (lambda x, period: _weighted(x, period), -1),
    "mean_dev": (lambda x, period: _mean_deviations(x, period), -1),
    "ema": (lambda x, period: _smoothed(x, period, 2, period + 1), -1),
    "rma": (lambda x, period: _smoothed(x, period, 1, period), -1),
    "rsi": (lambda x, period: _rsi(x, period), 0),
    "stddev": (lambda x, period: _deviations(x, period), -1),
    "highest": (lambda x, period: _extremes(x, period, operator.ge), -1),
    "lowest": (lambda x, period: _extremes(x, period, operator.le), -1),
    "shift": (lambda x, bars: _without_last(x, bars), 0),
    "crossed": (lambda holds: (now and not before for before, now in pairwise(holds)), 1),
}


def _without_last(x: Stream, count: int) -> Stream:
    values, ahead = tee(x)
    return map(operator.itemgetter(0), zip(values, islice(ahead, count, None), strict=False))


def _sums(x: Stream, period: int) -> Stream:
    window: deque[Any] = deque()
    total = ZERO
    for value in x:
        window.append(value)
        total = SUMS.add(total, value)
        if len(window) == period:
            yield total
            total = SUMS.subtract(total, window.popleft())


def _smoothed(x: Stream, period: int, weight: int, whole: int) -> Stream:
    """An exponential average with alpha = weight / whole, seeded with the mean of `period` values."""
    if (seed := next(_sums(x, period), None)) is not None:
        alpha, level = Decimal(weight) / whole, seed / period
        yield level
        for value in x:
            level += alpha * (value - level)
            yield level


def _rsi(x: Stream, period: int) -> Stream:
    rises, falls = tee(now - before for before, now in pairwise(x))
    ups = _smoothed((move if move > ZERO else ZERO for move in rises), period, 1, period)
    downs = _smoothed((-move if move < ZERO else ZERO for move in falls), period, 1, period)
    hundred = Decimal(100)
    return (
        hundred * up / (up + down) if up or down else hundred / 2 for up, down in zip(ups, downs, strict=True)
    )


def _deviations(x: Stream, period: int) -> Stream:
    values, again = tee(x)
    squared = (SUMS.multiply(value, value) for value in again)
    for total, squares in zip(_sums(values, period), _sums(squared, period), strict=True):
        spread = SUMS.subtract(SUMS.multiply(period, squares), SUMS.multiply(total, total))
        yield max(spread, ZERO).sqrt() / period


def _extremes(x: Stream, period: int, beats: Callable[[Any, Any], bool]) -> Stream:
    contenders: deque[tuple[int, Any]] = deque()  # each is the best from its own bar on
    for bar, value in enumerate(x):
        while contenders and beats(value, contenders[-1][1]):
            contenders.pop()
        contenders.append((bar, value))
        if contenders[0][0] <= bar - period:
            contenders.popleft()
        if bar >= period - 1:
            yield contenders[0][1]


def true_ranges(columns: Columns) -> Stream:
    earlier = chain(columns["low"][:1], columns["close"])  # so that the first is high - low
    for high, low, before in zip(columns["high"], columns["low"], earlier, strict=False):
        yield Decimal((high if high > before else before) - (low if low < before else before))


def _weighted(x: Stream, period: int) -> Stream:
    """Each new value lowers every older one's weight by 1, which takes away their plain sum."""
    window: deque[Any] = deque()
    total = weighted = ZERO
    for value in x:
        weighted = SUMS.fma(value, period, SUMS.subtract(weighted, total))
        total = SUMS.add(total, value)
        window.append(value)
        if len(window) > period:
            total = SUMS.subtract(total, window.popleft())
        if len(window) == period:
            yield weighted / (period * (period + 1) // 2)


def _mean_deviations(x: Stream, period: int) -> Stream:
    window: deque[Any] = deque(maxlen=period)
    for value in x:
        window.append(value)
        if len(window) == period:
            mean = sum(window) / period
            yield sum([abs(one - mean) for one in window]) / period


def previous(first: int, fallback: Stream, line: list[tuple[int, Stream]]) -> Stream:
    """From the bar `first`. `line` gets the line's first bar and values later, as they may need these."""
    start, values = line.pop()
    yield from islice(fallback, max(start + 1 - first, 0))
    for _, value in zip(fallback, islice(values, max(first - 1 - start, 0), None), strict=False):
        yield value
