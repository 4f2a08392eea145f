"""The oracle's own evaluator: a tree's value at each bar, as a stream from its first defined bar."""

import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction
from itertools import chain, islice, pairwise, repeat, tee
from typing import Any

Tree = tuple[Any, ...]  # op, arguments, constant
Columns = Mapping[str, Sequence[Any]]  # open, high, low, close and volume
Stream = Iterator[Any]

ZERO = Decimal(0)
MARGIN = Decimal("0.000001")
DIGITS = Context(prec=50, Emin=MIN_EMIN, Emax=MAX_EMAX)
SUMS = Context(prec=300, Emin=MIN_EMIN, Emax=MAX_EMAX)  # wide enough that a window's sums lose nothing


def constant(tree: Tree, params: Mapping[str, float]) -> Fraction:
    op, arguments, value = tree
    if op in ("literal", "param"):
        return Fraction(str(params[value]) if op == "param" else value)
    return Fraction(POINTWISE[op](*[constant(argument, params) for argument in arguments]))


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
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
}
#: From the arguments' streams and the period, if there is one. The number says how much later than its
#: arguments the operator is first defined, beyond that period.
OVER_TIME: dict[str, tuple[Callable[..., Stream], int]] = {
    "sma": (lambda x, period: (total / period for total in _sums(x, period)), -1),
    "ema": (lambda x, period: _smoothed(x, period, 2, period + 1), -1),
    "rma": (lambda x, period: _smoothed(x, period, 1, period), -1),
    "rsi": (lambda x, period: _rsi(x, period), 0),
    "stddev": (lambda x, period: _deviations(x, period), -1),
    "highest": (lambda x, period: _extremes(x, period, operator.ge), -1),
    "lowest": (lambda x, period: _extremes(x, period, operator.le), -1),
    "shift": (lambda x, bars: _without_last(x, bars), 0),
    "crossed": (lambda holds: (now and not before for before, now in pairwise(holds)), 1),
}


class Evaluator:
    """One asset's streams. Build them all, then drop this object, which would keep every value alive.

    Their arithmetic is done as they are read, so read them through `with_digits`.
    """

    def __init__(
        self, columns: Columns, params: Mapping[str, float], decimals: int, digits: Context = DIGITS
    ):
        self.columns, self.params, self.decimals, self.digits = columns, params, decimals, digits
        self.built: dict[Tree, tuple[int, Stream]] = {}

    def stream(self, tree: Tree) -> tuple[int, Stream]:
        """The first defined bar, and the values from there on."""
        first, values = self.built.get(tree) or self._build(*tree)
        kept, given = tee(values)
        self.built[tree] = first, kept
        return first, given

    def together(self, trees: Iterable[Tree]) -> tuple[int, list[Stream]]:
        """Several streams, from the first bar at which all are defined."""
        streams = [self.stream(tree) for tree in trees]
        first = max(own for own, _ in streams)
        return first, [islice(values, first - own, None) for own, values in streams]

    def _build(self, op: str, arguments: tuple[Tree, ...], value: Tree | None) -> tuple[int, Stream]:
        if op in self.columns:
            return 0, map(Decimal, self.columns[op])
        if op == "true_range":
            return 0, _true_ranges(self.columns)
        if op in ("number", "money") and value:
            number = constant(value, self.params) * (10**self.decimals if op == "money" else 1)
            return 0, repeat(
                self.digits.divide(number.numerator, number.denominator), len(self.columns["close"])
            )
        if op not in (*POINTWISE, *OVER_TIME, ">"):
            raise NotImplementedError(f"The oracle has no operator {op!r}.")
        first, inputs = self.together(arguments)
        if op not in OVER_TIME:
            return first, self.above(*inputs) if op == ">" else map(POINTWISE[op], *inputs)
        (function, lag), period = OVER_TIME[op], [int(constant(value, self.params))] if value else []
        return first + sum(period) + lag, function(*inputs, *period)

    def above(self, a: Stream, b: Stream) -> Stream:
        return map(operator.gt, map(operator.sub, a, b), repeat(MARGIN))


def with_digits(rows: Stream, digits: Context = DIGITS) -> Stream:
    """Read `rows` with that precision, a batch at a time, so that it never reaches the caller's own code."""
    while True:
        with localcontext(digits):
            batch = list(islice(rows, 256))
        if not batch:
            return
        yield from batch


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


def _true_ranges(columns: Columns) -> Stream:
    earlier = chain(columns["low"][:1], columns["close"])  # so that the first is high - low
    for high, low, before in zip(columns["high"], columns["low"], earlier, strict=False):
        yield (high if high > before else before) - (low if low < before else before)


def signals(evaluator: Evaluator, rules: Sequence[Tree | None]) -> Stream:
    """For each bar, None while any rule is undefined; then the rules' values, None for one left out."""
    first, streams = evaluator.together(rule for rule in rules if rule)
    given = iter(streams)
    rows = zip(*(next(given) if rule else repeat(None) for rule in rules), strict=False)
    return chain(
        repeat(None, min(first, len(evaluator.columns["close"]))), with_digits(rows, evaluator.digits)
    )


def distance(ticks: Any) -> int:
    """How far from the deciding close a stop or target stands."""
    return max(1, int(SUMS.add(ticks, MARGIN)))
