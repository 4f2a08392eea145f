"""A program's trees on whole NumPy arrays, with a library's own functions as the indicators."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from finazsm.language.model import Program
from finazsm.language.primitives import WINDOWS
from finazsm.language.tree import Node, first_bar, walk
from finazsm.market.bars import Bars, Floats
from finazsm.trading.contract import TIE

KEPT_CELLS = 1 << 26  # bars x lines that a sweep keeps
PRICES = ("open", "high", "low", "close")
Bools = NDArray[np.bool_]


class Library:
    """The contract's indicators, from two functions. Override those that a library has whole.

    `rolling(x, period, how)` takes the mean, population std, max or min of each full window.
    `ewm(x, span)` is an exponential average that starts from the first number in `x`.

    Each method gets writable arrays with no NaN, long enough for one value, and answers with one as
    long. What stands before its first defined value is never used. Prices may be negative.
    """

    def __init__(
        self, rolling: Callable[[Floats, int, str], Floats], ewm: Callable[[Floats, int], Floats]
    ) -> None:
        self.rolling, self.ewm = rolling, ewm

    def sma(self, x: Floats, period: int) -> Floats:
        return self.rolling(x, period, "mean")

    def derived_sma(self, x: Floats, period: int) -> Floats:
        """The sma of anything but a bar's price, so that `x` may hold fractions."""
        return self.sma(x, period)

    def stddev(self, x: Floats, period: int) -> Floats:
        return self.rolling(x, period, "std")

    def highest(self, x: Floats, period: int) -> Floats:
        return self.rolling(x, period, "max")

    def lowest(self, x: Floats, period: int) -> Floats:
        return self.rolling(x, period, "min")

    def ema(self, x: Floats, period: int) -> Floats:
        return self._seeded(x, period, period)

    def rma(self, x: Floats, period: int) -> Floats:
        return self._seeded(x, period, 2 * period - 1)  # the span at which alpha is 1 / period

    def rsi(self, x: Floats, period: int) -> Floats:
        change = np.diff(x)
        gains = np.maximum(change, 0)
        up = self.rma(gains, period)
        moved = up + self.rma(np.subtract(gains, change, out=change), period)
        rsi = np.full(len(x), 50.0)
        np.divide(100 * up, moved, out=rsi[1:], where=moved != 0)
        return rsi

    def true_range(self, high: Floats, low: Floats, close: Floats) -> Floats:
        before = np.concatenate((low[:1], close[:-1]))
        return np.maximum(high, before) - np.minimum(low, before)

    def atr(self, high: Floats, low: Floats, close: Floats, period: int) -> Floats:
        return self.rma(self.true_range(high, low, close), period)

    def _seeded(self, x: Floats, period: int, span: int) -> Floats:
        """The seed stands in for the first values during the call, which saves a copy of them all."""
        head = x[:period].copy()
        x[:period] = np.nan
        x[period - 1] = head.mean()
        average = self.ewm(x, span)
        x[:period] = head
        return average


class Line(NamedTuple):
    """The numbers `values + offset`. With the level of prices kept apart, rounding errors stay small."""

    values: Any  # None for a constant
    offset: float = 0.0


Features = dict[Node, Line]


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
        self.prices = {name: self._series(name) for name in PRICES[1:]}

    def indicators(self, program: Program, kept: Features | None = None) -> Features:
        """Every indicator in the rules. A sweep passes one dict as `kept`, so that each is computed once."""
        kept = {} if kept is None else kept
        features: Features = {}
        with np.errstate(all="ignore"):
            for node in walk(program.rules):
                if node.op in WINDOWS:
                    line = kept.pop(node, None) or self._line(node, features)
                    features[node] = kept[node] = line
        while len(kept) * len(self.bars) > KEPT_CELLS:
            del kept[next(iter(kept))]
        return features

    def signals(self, program: Program, features: Features) -> Signals:
        known, rules = dict(features), program.rules
        with np.errstate(all="ignore"):
            conditions = [node and self._holds(node, known) for node in rules[:4]]
            stop, target = (node and self._distance(self._line(node, known)) for node in rules[4:])
        for holds in conditions:
            if holds is not None:
                holds[: program.start] = False
        long, short, exit_long, exit_short = conditions
        entries = _unless(long, short, exit_long), _unless(short, long, exit_short)
        return Signals(*entries, exit_long, exit_short, stop, target)

    def _series(self, name: str) -> Line:
        if name == "volume":
            return Line(self.bars.volume)
        first = self.bars.close[0]
        return Line(np.subtract(getattr(self.bars, name), first, dtype=np.float64), float(first))

    def _holds(self, node: Node, known: Features) -> Any:
        if node.op == ">":
            mirrored = Node("-", node.args[::-1])  # a crossover asks for the same difference twice
            if mirrored not in known and node.args[0].op != "number":
                difference = Node("-", node.args)
                lead = known[difference] = self._line(difference, known)
                return self._values(lead) > TIE - lead.offset
            lag = self._line(mirrored, known)
            return self._values(lag) < -TIE - lag.offset
        p, *rest = (self._holds(argument, known) for argument in node.args)
        match node.op:
            case "and":
                return p & rest[0]
            case "or":
                return p | rest[0]
            case "not":
                return ~p
        return rising(p)

    def _distance(self, line: Line) -> Any:
        ticks = self._values(line) + (line.offset + TIE)
        return np.maximum(np.floor(ticks, out=ticks), 1, out=ticks)

    def _line(self, node: Node, known: Features) -> Line:
        """Arithmetic is not kept: doing it again costs less than fresh memory for every step."""
        return known.get(node) or self._compute(node, *[self._line(one, known) for one in node.args])

    def _compute(self, node: Node, *lines: Line) -> Line:
        if len(lines) == 2:
            return self._arithmetic(node.op, *lines)
        match node.op:
            case "number":
                return Line(None, node.value)
            case "atr":
                return Line(self._indicator(node, 0, *(line.values for line in self.prices.values())))
            case series if not lines:
                return self.prices.get(series) or self._series(series)
            case "neg":
                return _scaled(lines[0], -1.0)
            case "abs":
                return Line(np.abs(self._whole(lines[0])))
        values, offset, bars = self._values(lines[0]), lines[0].offset, len(self.bars)
        if node.op == "shift":
            return Line(_padded(values[: max(bars - node.value, 0)], bars), offset)
        values = self._indicator(node, first_bar(node.args[0]), values)
        return Line(values, 0.0 if node.op in ("rsi", "stddev") else offset)

    def _arithmetic(self, op: str, a: Line, b: Line) -> Line:
        match op:
            case "+" | "-":
                combine = np.add if op == "+" else np.subtract
                values = a.values if b.values is None else combine(_or_zero(a), b.values)
                return Line(values, combine(a.offset, b.offset))
            case "*" if a.values is None or b.values is None:
                return _scaled(b, a.offset) if a.values is None else _scaled(a, b.offset)
            case "*":
                return Line(self._whole(a) * self._whole(b))
            case "/":
                divisor = self._whole(b)
                return Line(np.where(np.abs(divisor) > TIE, self._whole(a) / divisor, 0.0))
        a, b = (b, a) if a.values is None else (a, b)
        other = _or_zero(b) + (b.offset - a.offset)
        return Line((np.minimum if op == "min" else np.maximum)(self._values(a), other), a.offset)

    def _indicator(self, node: Node, first: int, *inputs: Floats) -> Floats:
        """The library's, from the bar `first` at which the inputs become defined."""
        if first_bar(node) >= len(self.bars):
            return np.full(len(self.bars), np.nan)
        defined = (np.require(x[first:], requirements=("C", "W")) for x in inputs)
        derived = node.op == "sma" and node.args[0].op not in PRICES
        values = getattr(self.library, "derived_sma" if derived else node.op)(*defined, node.value)
        return _padded(values, len(self.bars)) if first else values

    def _values(self, line: Line) -> Floats:
        return np.zeros(len(self.bars)) if line.values is None else line.values

    def _whole(self, line: Line) -> Floats:
        return self._values(line) + line.offset if line.offset else self._values(line)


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


def _or_zero(line: Line) -> Any:
    return 0.0 if line.values is None else line.values


def _scaled(line: Line, factor: float) -> Line:
    return Line(None if line.values is None else line.values * factor, line.offset * factor)


def _padded(values: Floats, length: int) -> Floats:
    return np.concatenate((np.full(length - len(values), np.nan), values))
