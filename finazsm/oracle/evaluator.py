"""The oracle's own evaluator: a tree's value at each bar, as a stream from its first defined bar."""

import math
import operator
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from decimal import Context, Decimal, localcontext
from itertools import chain, islice, pairwise, repeat, starmap, tee
from typing import Any

from finazsm.oracle import across, periods
from finazsm.oracle.operators import (
    DIGITS,
    MARGIN,
    OVER_TIME,
    POINTWISE,
    Columns,
    Stream,
    Tree,
    constant,
    previous,
    true_ranges,
)

SERIES = ("open", "high", "low", "close", "volume")


class Evaluator:
    """One asset's streams. Build them all, then drop this object, which would keep every value alive.

    Their arithmetic is done as they are read, so read them through `with_digits`.
    """

    def __init__(
        self, columns: Columns, params: Mapping[str, float], decimals: int, digits: Context = DIGITS
    ):
        self.columns, self.params, self.decimals, self.digits = columns, params, decimals, digits
        self.count = len(columns["close"])
        self.portfolio: Mapping[str, Evaluator] = {}  # every asset's, by symbol, where there are several
        self.built: dict[Tree, tuple[int, Stream]] = {}
        self._longer: dict[Any, tuple[Evaluator, list[int]]] = {}  # by period
        self._unbuilt: list[tuple[Evaluator, Tree, list[Any]]] = []  # the lines that a `previous` waits for

    def join(self, portfolio: Mapping[str, "Evaluator"]) -> None:
        self.portfolio, self._unbuilt = portfolio, next(iter(portfolio.values()))._unbuilt

    def stream(self, tree: Tree) -> tuple[int, Stream]:
        """The first defined bar, and the values from there on."""
        found = self._shared(tree)
        while self._unbuilt:
            evaluator, line, wanted = self._unbuilt.pop()
            wanted.append(evaluator._shared(line))
        return found

    def together(self, trees: Iterable[Tree]) -> tuple[int, list[Stream]]:
        """Several streams, from the first bar at which all are defined."""
        return _abreast([self.stream(tree) for tree in trees])

    def _shared(self, tree: Tree) -> tuple[int, Stream]:
        first, values = self.built.get(tree) or self._build(tree)
        kept, given = tee(values)
        self.built[tree] = first, kept
        return first, given

    def _build(self, tree: Tree) -> tuple[int, Stream]:
        op, arguments, value = tree
        if op in SERIES:
            return 0, map(Decimal, self.columns[op])
        if op == "true_range":
            return 0, true_ranges(self.columns)
        if op in ("number", "money"):
            number = constant(value, self.params) * (10**self.decimals if op == "money" else 1)
            return 0, repeat(self.digits.divide(number.numerator, number.denominator), self.count)
        if op in FROM_DATA:
            return FROM_DATA[op](self, tree)
        if op not in (*POINTWISE, *OVER_TIME, ">", "previous"):
            raise NotImplementedError(f"The oracle has no operator {op!r}.")
        first, inputs = _abreast([self._shared(argument) for argument in arguments])
        if op == "previous":
            self._unbuilt.append((self, value.tree, []))
            return first, previous(first, inputs[0], self._unbuilt[-1][2])
        if op not in OVER_TIME:
            return first, self.above(*inputs) if op == ">" else map(POINTWISE[op], *inputs)
        (function, lag), period = OVER_TIME[op], [int(constant(value, self.params))] if value else []
        return first + sum(period) + lag, function(*inputs, *period)

    @staticmethod
    def greater(a: Decimal, b: Decimal) -> bool:
        return a - b > MARGIN

    def above(self, a: Stream, b: Stream) -> Stream:
        """`greater` at each bar."""
        return map(operator.gt, map(operator.sub, a, b), repeat(MARGIN))

    def _calendar(self, tree: Tree) -> tuple[int, Stream]:
        return 0, map(Decimal, map(periods.clock(*tree[2]), self.columns["timestamp"]))

    def _edge(self, tree: Tree) -> tuple[int, Stream]:
        changes = starmap(operator.ne, pairwise(map(periods.period_key(*tree[2]), self.columns["timestamp"])))
        flags = chain([False], changes) if tree[0] == "first_of" else chain(changes, [False])
        return 0, map(Decimal, islice(flags, self.count))

    def _column(self, tree: Tree) -> tuple[int, Stream]:
        column = self.columns[f"column {tree[2]}"]
        first = next((bar for bar, value in enumerate(column) if not math.isnan(value)), self.count)
        return first, map(Decimal, column[first:])

    def _on(self, tree: Tree) -> tuple[int, Stream]:
        period, inner = tree[2]
        if period not in self._longer:
            columns, ends = periods.resampled(self.columns, period)
            self._longer[period] = type(self)(columns, self.params, self.decimals, self.digits), ends
        longer, ends = self._longer[period]
        first, values = longer.stream(inner)
        edges = [*ends[first:], self.count]
        return edges[0], chain.from_iterable(map(repeat, values, map(operator.sub, edges[1:], edges)))

    def _of(self, tree: Tree) -> tuple[int, Stream]:
        symbol, inner = tree[2]
        other, stamps = self.portfolio[symbol], self.columns["timestamp"]
        start, values = other._shared(inner)
        theirs = other.columns["timestamp"][start:]
        first = bisect_left(stamps, theirs[0]) if len(theirs) else self.count
        return first, across.latest(stamps[first:], theirs, values)

    def _rank(self, tree: Tree) -> tuple[int, Stream]:
        """It is built for every asset at once."""
        everyone = list(self.portfolio.values()) or [self]
        lines = [one._shared(tree[1][0]) for one in everyone]
        for one, own in zip(everyone, across.ranks([one.columns for one in everyone], lines), strict=True):
            one.built[tree] = own
        return self.built[tree]


FROM_DATA = {
    "calendar": Evaluator._calendar,
    "first_of": Evaluator._edge,
    "last_of": Evaluator._edge,
    "column": Evaluator._column,
    "on": Evaluator._on,
    "of": Evaluator._of,
    "rank": Evaluator._rank,
}


def _abreast(streams: Sequence[tuple[int, Stream]]) -> tuple[int, list[Stream]]:
    first = max(own for own, _ in streams)
    return first, [islice(values, first - own, None) if own < first else values for own, values in streams]


def with_digits(rows: Stream, digits: Context = DIGITS) -> Stream:
    """Read `rows` with that precision, a batch at a time, so that it never reaches the caller's own code."""

    def batch() -> list[Any]:
        with localcontext(digits):
            return list(islice(rows, 256))

    return chain.from_iterable(iter(batch, []))


def signals(evaluator: Evaluator, lines: Sequence[Tree | None]) -> Stream:
    """For each bar, None while any line is undefined; then the lines' values, None for one left out."""
    first, streams = evaluator.together(line for line in lines if line)
    given = iter(streams)
    rows = zip(*(next(given) if line else repeat(None) for line in lines), strict=False)
    return chain(repeat(None, min(first, evaluator.count)), with_digits(rows, evaluator.digits))
