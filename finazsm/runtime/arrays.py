"""The array evaluator: a program's trees on whole NumPy arrays, with a library's own indicators."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from finazsm.language.model import Program
from finazsm.language.primitives import PRICES, SERIES, WINDOWS, row_for
from finazsm.language.tree import Node, first_bar, walk
from finazsm.market.bars import Bars, Floats
from finazsm.runtime.array_indicators import IGNORING_LEVEL, MOVING_WITH_INPUT
from finazsm.runtime.array_indicators import Library as Library
from finazsm.trading.contract import TIE

KEPT_CELLS = 1 << 26  # bars x lines that a sweep keeps
Bools = NDArray[np.bool_]


class Centred(NamedTuple):
    """The numbers `values + offset`. With the level of prices kept apart, rounding errors stay small."""

    values: Any  # None for a constant
    offset: float = 0.0

    def times(self, factor: float) -> "Centred":
        return Centred(None if self.values is None else self.values * factor, self.offset * factor)


Features = dict[Node, Centred]


class Signals(NamedTuple):
    """What each close asks for, or None where the strategy has no such rule. Treat them as read-only.

    `long` holds only where neither `short` nor `exit_long` does, and `short` likewise. An entry goes
    before the other side's exit. All four are false before the program's start.
    """

    long: Bools | None
    short: Bools | None
    exit_long: Bools | None
    exit_short: Bools | None
    stop: Floats | None  # distances from the close, in whole ticks
    target: Floats | None


class Arrays:
    """One asset's bars. Make it in `convert`; `indicators` and `signals` are the stages of those names."""

    def __init__(self, bars: Bars, library: Library) -> None:
        self.bars, self.library = bars, library
        self.prices = {name: self._centred(name) for name in ("high", "low", "close")}

    def indicators(self, program: Program, kept: Features | None = None) -> Features:
        """Every indicator in the rules. A sweep passes one dict as `kept`, so that each is computed once."""
        kept = {} if kept is None else kept
        features: Features = {}
        with np.errstate(all="ignore"):
            for node in walk(program.rules):
                if node.op in WINDOWS:
                    earlier = kept.pop(node, None)  # put back last, since the oldest are dropped first
                    features[node] = kept[node] = earlier or self.evaluate(node, features)
        while len(kept) * len(self.bars) > KEPT_CELLS:
            del kept[next(iter(kept))]
        return features

    def signals(self, program: Program, features: Features) -> Signals:
        known, rules = dict(features), program.rules
        with np.errstate(all="ignore"):
            conditions = [node and self.evaluate(node, known).values for node in rules[:4]]
            stop, target = (node and self._distance(self.evaluate(node, known)) for node in rules[4:])
        for holds in conditions:
            if holds is not None:
                holds[: program.start] = False
        long, short, exit_long, exit_short = conditions
        entries = _unless(long, short, exit_long), _unless(short, long, exit_short)
        return Signals(*entries, exit_long, exit_short, stop, target)

    def evaluate(self, node: Node, known: Features) -> Centred:
        """Arithmetic is not added to `known`: doing it again costs less than fresh memory for every step."""
        return known.get(node) or row_for(node.op, OPERATORS)(self, node, known)

    def absolute(self, x: Centred) -> Floats:
        return self._values(x) + x.offset if x.offset else self._values(x)

    def _values(self, x: Centred) -> Floats:
        return np.zeros(len(self.bars)) if x.values is None else x.values

    def _distance(self, x: Centred) -> Any:
        ticks = self._values(x) + (x.offset + TIE)
        return np.maximum(np.floor(ticks, out=ticks), 1, out=ticks)

    def _centred(self, column: str) -> Centred:
        if column not in PRICES:
            return Centred(getattr(self.bars, column))
        first = self.bars.close[0]
        return Centred(np.subtract(getattr(self.bars, column), first, dtype=np.float64), float(first))

    def _series(self, node: Node, known: Features) -> Centred:
        return self.prices.get(node.op) or self._centred(node.op)

    def _true_range(self, node: Node, known: Features) -> Centred:
        return Centred(self.library.true_range(*[price.values for price in self.prices.values()]))

    def _pointwise(self, node: Node, known: Features) -> Centred:
        of = [self.evaluate(argument, known) for argument in node.args]
        shortcut = KEEPING_OFFSETS[node.op](*of) if node.op in KEEPING_OFFSETS else None
        return shortcut or Centred(POINTWISE[node.op](*map(self.absolute, of)))

    def _above(self, node: Node, known: Features) -> Centred:
        mirrored = Node("-", node.args[::-1])  # a crossover asks for the same difference twice
        if mirrored not in known and node.args[0].op != "number":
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
        if first_bar(node) >= bars:
            return Centred(np.full(bars, np.nan))
        if method == "rma" and argument.op == "true_range":  # which a library may have whole
            high, low, close = (price.values for price in self.prices.values())
            return Centred(self.library.atr(high, low, close, node.value))
        if method == "sma" and argument.op not in PRICES:
            method = "derived_sma"
        x, first = self.evaluate(argument, known), first_bar(argument)
        defined = np.require(self._values(x)[first:], requirements=("C", "W"))
        values = getattr(self.library, method)(defined, node.value)
        return Centred(
            _padded(values, bars) if first else values, x.offset if node.op in MOVING_WITH_INPUT else 0.0
        )


def rising(holds: Bools) -> Bools:
    """Where it holds, and did not at the bar before."""
    began = np.empty_like(holds)
    began[0] = holds[0]
    np.greater(holds[1:], holds[:-1], out=began[1:])
    return began


def _unless(holds: Any, *vetoes: Any) -> Any:
    for veto in vetoes:
        if holds is not None and veto is not None:
            holds = holds > veto
    return holds


def _padded(values: Floats, length: int) -> Floats:
    return np.concatenate((np.full(length - len(values), np.nan), values))


def _sum(combine: np.ufunc, a: Centred, b: Centred) -> Centred:
    values = a.values if b.values is None else combine(0.0 if a.values is None else a.values, b.values)
    return Centred(values, combine(a.offset, b.offset))


def _product(a: Centred, b: Centred) -> Centred | None:
    return b.times(a.offset) if a.values is None else a.times(b.offset) if b.values is None else None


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
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
}
#: Forms of some of those that never add the offsets in, and so round less. None falls back on the above.
KEEPING_OFFSETS: dict[str, Callable[..., Centred | None]] = {
    "+": partial(_sum, np.add),
    "-": partial(_sum, np.subtract),
    "*": _product,
    "neg": lambda x: x.times(-1.0),
    "min": partial(_extreme, np.minimum),
    "max": partial(_extreme, np.maximum),
}
OPERATORS: dict[str, Callable[[Arrays, Node, Features], Centred]] = {
    **dict.fromkeys(SERIES, Arrays._series),
    **dict.fromkeys(POINTWISE, Arrays._pointwise),
    **dict.fromkeys((*MOVING_WITH_INPUT, *IGNORING_LEVEL), Arrays._indicator),
    "true_range": Arrays._true_range,
    "number": lambda arrays, node, known: Centred(None, node.value),
    "shift": Arrays._shift,
    ">": Arrays._above,
    "crossed": lambda arrays, node, known: Centred(rising(arrays.evaluate(node.args[0], known).values)),
}
