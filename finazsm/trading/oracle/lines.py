"""An expression's value at each bar, as a stream that begins at its first defined bar."""

import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction
from itertools import chain, islice, pairwise, repeat, tee
from typing import Any

Tree = tuple[Any, ...]  # op, arguments, constant
Columns = Mapping[str, Sequence[Any]]  # open, high, low, close and volume
Stream = Iterator[Any]

MARGIN = Decimal("0.000001")
DIGITS = Context(prec=50, Emin=MIN_EMIN, Emax=MAX_EMAX)
SUMS = Context(prec=300, Emin=MIN_EMIN, Emax=MAX_EMAX)  # wide enough that a window's sums lose nothing


def constant(tree: Tree, params: Mapping[str, float]) -> Fraction:
    op, arguments, value = tree
    if op in ("literal", "param"):
        return Fraction(str(params[value]) if op == "param" else value)
    values = [constant(argument, params) for argument in arguments]
    a, b = values[0], values[-1]
    if op == "/":
        return a / b if abs(b) > Fraction(MARGIN) else Fraction(0)
    return {"+": a + b, "-": a - b, "*": a * b, "neg": -a, "abs": abs(a), "min": min(a, b), "max": max(a, b)}[
        op
    ]


class Lines:
    """One asset's streams. Build them all, then drop this object, which would keep every value alive."""

    def __init__(
        self, columns: Columns, params: Mapping[str, float], decimals: int, digits: Context = DIGITS
    ) -> None:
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
        digits, count = self.digits, len(self.columns["close"])
        if op in self.columns:
            return 0, map(Decimal, self.columns[op]) if op == "volume" else iter(self.columns[op])
        if op in ("number", "money") and value:
            number = constant(value, self.params) * (10**self.decimals if op == "money" else 1)
            return 0, repeat(digits.divide(number.numerator, number.denominator), count)
        first, inputs = self.together(arguments) if arguments else (0, [_true_ranges(self.columns)])
        if op == "crossed":
            return first + 1, (now and not before for before, now in pairwise(inputs[0]))
        if value is None:
            return first, self._pointwise(op, inputs)
        period, x = int(constant(value, self.params)), inputs[0]
        match op:
            case "shift":
                return first + period, islice(x, max(count - first - period, 0))
            case "rsi":
                return first + period, _rsi(x, period, digits)
            case "sma":
                line: Stream = map(digits.divide, _sums(x, period), repeat(period))
            case "stddev":
                line = _deviations(x, period, digits)
            case "highest" | "lowest":
                line = _extremes(x, period, operator.ge if op == "highest" else operator.le)
            case "ema":
                line = _smoothed(x, period, digits.divide(2, period + 1), digits)
            case "rma" | "atr":
                line = _smoothed(x, period, digits.divide(1, period), digits)
        return first + period - 1, line

    def above(self, a: Stream, b: Stream) -> Stream:
        return map(MARGIN.__lt__, map(self.digits.subtract, a, b))

    def _pointwise(self, op: str, inputs: list[Stream]) -> Stream:
        digits = self.digits
        functions: dict[str, Callable[..., Any]] = {
            "+": digits.add,
            "-": digits.subtract,
            "*": digits.multiply,
            "/": lambda a, b: digits.divide(a, b) if digits.abs(b) > MARGIN else 0,
            "neg": digits.minus,
            "abs": digits.abs,
            "min": min,
            "max": max,
            "and": operator.and_,
            "or": operator.or_,
            "not": operator.not_,
        }
        return self.above(*inputs) if op == ">" else map(functions[op], *inputs)


def _sums(x: Stream, period: int) -> Stream:
    window: deque[Any] = deque()
    total = Decimal(0)
    for value in x:
        window.append(value)
        total = SUMS.add(total, value)
        if len(window) == period:
            yield total
            total = SUMS.subtract(total, window.popleft())


def _smoothed(x: Stream, period: int, alpha: Decimal, digits: Context) -> Stream:
    """An exponential average, seeded with the mean of its first `period` values."""
    add, subtract, multiply = digits.add, digits.subtract, digits.multiply
    if (seed := next(_sums(x, period), None)) is not None:
        yield (level := digits.divide(seed, period))
        for value in x:
            yield (level := add(level, multiply(alpha, subtract(value, level))))


def _rsi(x: Stream, period: int, digits: Context) -> Stream:
    alpha = digits.divide(1, period)
    rises, falls = tee(digits.subtract(now, before) for before, now in pairwise(x))
    ups = _smoothed(map(max, rises, repeat(0)), period, alpha, digits)
    downs = _smoothed(map(max, map(digits.minus, falls), repeat(0)), period, alpha, digits)
    for up, down in zip(ups, downs, strict=True):
        yield digits.divide(digits.multiply(100, up), digits.add(up, down)) if up or down else 50


def _deviations(x: Stream, period: int, digits: Context) -> Stream:
    values, again = tee(x)
    squared = (SUMS.multiply(value, value) for value in again)
    for total, squares in zip(_sums(values, period), _sums(squared, period), strict=True):
        spread = SUMS.subtract(SUMS.multiply(period, squares), SUMS.multiply(total, total))
        yield digits.divide(digits.sqrt(max(spread, Decimal(0))), period)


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
        yield max(high - low, abs(high - before), abs(low - before))


def signals(lines: Lines, rules: Sequence[Tree | None]) -> Stream:
    """For each bar, None while any rule is undefined; then the rules' values, None for one left out."""
    first, streams = lines.together(rule for rule in rules if rule)
    given = iter(streams)
    rows = zip(*(next(given) if rule else repeat(None) for rule in rules), strict=False)
    return chain(repeat(None, min(first, len(lines.columns["close"]))), rows)


def distance(ticks: Any) -> int:
    """How far from the deciding close a stop or target stands."""
    return max(1, int(SUMS.add(ticks, MARGIN)))
