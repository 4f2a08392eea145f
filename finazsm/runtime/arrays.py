"""The array evaluator: trees on one asset's whole NumPy arrays, with a library's own indicators.

What a line holds before its first bar means nothing. An adapter calls it through market_arrays.py.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from finazsm.language.primitives import PRICES, PRIMITIVES, SERIES, STARTS_WITH_DATA, WINDOWS, row_for
from finazsm.language.tree import Node, circle, first_bar, walk
from finazsm.market.bars import Bars, Floats
from finazsm.runtime import array_periods, recursion
from finazsm.runtime.array_indicators import IGNORING_LEVEL, MOVING_WITH_INPUT
from finazsm.runtime.array_indicators import Library as Library
from finazsm.trading.contract import TIE

#: What the stage "indicators" computes, and a sweep keeps.
INDICATORS = frozenset({*WINDOWS, *STARTS_WITH_DATA, *array_periods.OF_STAMPS, "previous", "rank"})
Bools = NDArray[np.bool_]


class Centred(NamedTuple):
    """The numbers `values + offset`. With the level of prices kept apart, rounding errors stay small."""

    values: Any  # None for a constant
    offset: float = 0.0
    first: int = 0  # its first bar, for an operator of STARTS_WITH_DATA

    def times(self, factor: float) -> "Centred":
        return Centred(None if self.values is None else self.values * factor, self.offset * factor)


#: Values by node. A node that is listed with None has its value stored once it is worked out.
Features = dict[Node, Centred | None]


def worth_storing(roots: Iterable[Node | None]) -> list[Node]:
    """The indicators, and what is used twice. Other arithmetic is dropped, so that its memory is reused."""
    nodes = walk(roots := list(roots))
    uses = Counter([*roots, *[argument for node in nodes for argument in node.args]])
    return [node for node in nodes if node.op in INDICATORS or (uses[node] > 1 and node.op != "number")]


class Arrays:
    """One asset's bars."""

    def __init__(self, bars: Bars, library: Library) -> None:
        self.bars, self.library = bars, library
        self.prices = {name: self._centred(name) for name in ("high", "low", "close")}

    def line(self, node: Node, known: Features) -> Any:
        """A condition, or values in ticks that are NaN before their first bar. Treat it as read-only."""
        values = self.absolute(self.evaluate(node, known))
        if values.dtype != bool and not np.isnan(values[: (first := self.first_bar(node, known))]).all():
            return _padded(values[first:], len(values))
        return values

    def evaluate(self, node: Node, known: Features) -> Centred:
        found: Any = known.get(node, False)
        if found:
            return found
        x = row_for(node.op, OPERATORS)(self, node, known)
        if found is None or node.op in STARTS_WITH_DATA:
            known[node] = x
        return x

    def first_bar(self, node: Node, known: Features) -> int:
        """Of a node that has been evaluated with `known`."""
        return 0 if node.op in SERIES else first_bar(node, data_starts(known))

    def absolute(self, x: Centred) -> Floats:
        return self._values(x) + x.offset if x.offset else self._values(x)

    def _values(self, x: Centred) -> Floats:
        return np.zeros(len(self.bars)) if x.values is None else x.values

    def _operand(self, x: Centred) -> Any:
        return x.offset if x.values is None else self.absolute(x)

    def _centred(self, column: str) -> Centred:
        if column not in PRICES:
            return Centred(getattr(self.bars, column))
        first = self.bars.close[0] if len(self.bars) else 0
        return Centred(np.subtract(getattr(self.bars, column), first, dtype=np.float64), float(first))

    def _series(self, node: Node, known: Features) -> Centred:
        return self.prices.get(node.op) or self._centred(node.op)

    def _column(self, node: Node, known: Features) -> Centred:
        values = self.bars.columns[node.value]
        return Centred(values, first=int(np.count_nonzero(np.isnan(values))))

    def _of_stamps(self, node: Node, known: Features) -> Centred:
        return Centred(array_periods.line(node, array_periods.numbers(node, self.bars.timestamp)))

    def _on(self, node: Node, known: Features) -> Centred:
        period, tree = node.value
        ends = np.flatnonzero(self.evaluate(Node("last_of", (), period), known).values)
        if not len(ends):
            return self.undefined()
        longer = Arrays(array_periods.joined(self.bars, ends, tree), self.library)
        inner: Features = dict.fromkeys(worth_storing([tree]))
        x, first = longer.evaluate(tree, inner), longer.first_bar(tree, inner)
        if first >= len(ends):
            return self.undefined()
        values = np.repeat(longer._values(x)[: len(ends)], np.diff(ends, append=len(self.bars)))
        return Centred(_padded(values, len(self.bars)), x.offset, int(ends[first]))

    def undefined(self) -> Centred:
        return Centred(np.full(len(self.bars), np.nan), first=len(self.bars))

    def _rank(self, node: Node, known: Features) -> Centred:
        """Of an asset alone."""
        self.evaluate(node.args[0], known)  # which may decide its first bar
        return Centred(None, 1.0)

    def _previous(self, node: Node, known: Features) -> Centred:
        if not (nodes := circle(node)):
            line, first = (self.absolute(self.evaluate(one, known)) for one in (node.value.tree, *node.args))
            return Centred(recursion.delayed(line, self.first_bar(node.value.tree, known), first))
        inputs = {one: self._operand(self.evaluate(one, known)) for one in recursion.inputs(nodes)}
        given = recursion.Circle(nodes, inputs, partial(first_bar, starts=data_starts(known)), len(self.bars))
        solved = {one: Centred(values) for one, values in given.solve(self.library.compiled).items()}
        known.update(solved)
        return solved[node]

    def _chosen(self, node: Node, known: Features) -> Centred:
        holds, a, b = (self.evaluate(argument, known) for argument in node.args)
        if a.offset == b.offset:
            return Centred(np.where(holds.values, self._values(a), self._values(b)), a.offset)
        return Centred(np.where(holds.values, self._operand(a), self._operand(b)))

    def _true_range(self, node: Node, known: Features) -> Centred:
        if not len(self.bars):
            return self.undefined()
        return Centred(self.library.true_range(*[price.values for price in self.prices.values()]))

    def _pointwise(self, node: Node, known: Features) -> Centred:
        of = [self.evaluate(argument, known) for argument in node.args]
        shortcut = KEEPING_OFFSETS[node.op](*of) if node.op in KEEPING_OFFSETS else None
        return shortcut or Centred(POINTWISE[node.op](*map(self.absolute, of)))

    def _above(self, node: Node, known: Features) -> Centred:
        mirrored = Node("-", node.args[::-1])  # a crossover asks for the same difference twice
        if not known.get(mirrored) and node.args[0].op != "number":
            difference = Node("-", node.args)
            lead = known[difference] = self.evaluate(difference, known)
            return Centred(self._values(lead) > TIE - lead.offset)
        lag = self.evaluate(mirrored, known)
        return Centred(self._values(lag) < -TIE - lag.offset)

    def _shift(self, node: Node, known: Features) -> Centred:
        x, bars = self.evaluate(node.args[0], known), len(self.bars)
        return Centred(_padded(self._values(x)[: max(bars - node.value, 0)], bars), x.offset)

    def _indicator(self, node: Node, known: Features) -> Centred:
        """The library's method of that name, from the bar at which the input becomes defined."""
        (argument,), method, bars = node.args, node.op, len(self.bars)
        if method == "rma" and argument.op == "true_range" and node.value <= bars:  # a library may have it
            high, low, close = (price.values for price in self.prices.values())
            return Centred(self.library.atr(high, low, close, node.value))
        if method == "sma" and argument.op not in PRICES:
            method = "derived_sma"
        x, first = self.evaluate(argument, known), self.first_bar(argument, known)
        if first + node.value + PRIMITIVES[node.op].lag >= bars:
            return self.undefined()
        defined = self._values(x)[first:]
        values = getattr(self.library, method)(
            defined if defined.flags.carray else defined.copy(), node.value
        )
        return Centred(
            _padded(values, bars) if first else values, x.offset if node.op in MOVING_WITH_INPUT else 0.0
        )


def rising(holds: Bools) -> Bools:
    """Where it holds, and did not at the bar before."""
    began = np.empty_like(holds)
    began[:1] = holds[:1]
    np.greater(holds[1:], holds[:-1], out=began[1:])
    return began


def data_starts(known: Features) -> dict[Node, int]:
    """The first bars that depend on the data."""
    return {node: x.first for node, x in known.items() if x and node.op in STARTS_WITH_DATA}


def _padded(values: Floats, length: int) -> Floats:
    return np.concatenate((np.full(length - len(values), np.nan), values))


def _sum(combine: np.ufunc, a: Centred, b: Centred) -> Centred:
    values = a.values if b.values is None else combine(0.0 if a.values is None else a.values, b.values)
    return Centred(values, combine(a.offset, b.offset))


def _product(a: Centred, b: Centred) -> Centred | None:
    return b.times(a.offset) if a.values is None else a.times(b.offset) if b.values is None else None


def _quotient(a: Centred, b: Centred) -> Centred | None:
    if b.values is not None or abs(b.offset) <= TIE:
        return None
    return Centred(None if a.values is None else a.values / b.offset, a.offset / b.offset)


def _extreme(choose: np.ufunc, a: Centred, b: Centred) -> Centred | None:
    a, b = (b, a) if a.values is None else (a, b)
    other = (0.0 if b.values is None else b.values) + (b.offset - a.offset)
    return None if a.values is None else Centred(choose(a.values, other), a.offset)


#: The primitives whose value at a bar follows from their arguments' values at that bar.
POINTWISE: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda a, b: np.divide(a, b, out=np.zeros(len(b)), where=np.abs(b) > TIE),
    "neg": np.negative,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "sqrt": lambda x: np.sqrt(np.maximum(x, 0)),
    "log": lambda x: np.log(x, out=np.zeros(len(x)), where=x > TIE),
    "floor": lambda x: np.floor(x + TIE),
    "if": np.where,
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
}
#: Forms of some of those that never add the offsets in, and so round less. None falls back on the above.
KEEPING_OFFSETS: dict[str, Callable[..., Centred | None]] = {
    "+": partial(_sum, np.add),
    "-": partial(_sum, np.subtract),
    "*": _product,
    "/": _quotient,
    "neg": lambda x: x.times(-1.0),
    "min": partial(_extreme, np.minimum),
    "max": partial(_extreme, np.maximum),
}
OPERATORS: dict[str, Callable[[Arrays, Node, Features], Centred]] = {
    **dict.fromkeys(SERIES, Arrays._series),
    **dict.fromkeys(POINTWISE, Arrays._pointwise),
    **dict.fromkeys((*MOVING_WITH_INPUT, *IGNORING_LEVEL), Arrays._indicator),
    **dict.fromkeys(array_periods.OF_STAMPS, Arrays._of_stamps),
    "true_range": Arrays._true_range,
    "column": Arrays._column,
    "if": Arrays._chosen,
    "on": Arrays._on,
    "previous": Arrays._previous,
    "rank": Arrays._rank,
    "number": lambda arrays, node, known: Centred(None, node.value),
    "shift": Arrays._shift,
    ">": Arrays._above,
    "crossed": lambda arrays, node, known: Centred(rising(arrays.evaluate(node.args[0], known).values)),
}
