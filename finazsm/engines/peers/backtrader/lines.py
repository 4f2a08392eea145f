"""A strategy's trees as backtrader's own indicators and line operations."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import backtrader as bt
import numpy as np

from finazsm.language.model import Program
from finazsm.language.primitives import PRICES, row_for
from finazsm.language.tree import Node, circle, first_bar, walk
from finazsm.market.bars import Bars, Floats
from finazsm.runtime import decisions, stream
from finazsm.runtime.arrays import Library
from finazsm.runtime.closes import Closes
from finazsm.runtime.market_arrays import MarketArrays
from finazsm.trading.contract import TIE


class _Value(NamedTuple):
    """`line + offset`, or a constant if there is no line. A price's offset is the first close."""

    line: Any
    offset: float = 0.0

    def less(self, offset: float) -> Any:
        """The value less `offset`, as a line or a number."""
        if self.line is None:
            return self.offset - offset
        return self.line if offset == self.offset else self.line + (self.offset - offset)


class _Shared(bt.Indicator):
    """A line from one of finazsm's evaluators, where backtrader has none that follows the trading rules."""

    lines = ("value",)
    params = (("first", 0), ("compute", None))

    def __init__(self) -> None:
        self.addminperiod(self.p.first + 1)

    def oncestart(self, start: int, end: int) -> None:
        """`once` works out every bar, this one too."""

    def once(self, start: int, end: int) -> None:
        values = array("d", self.p.compute())
        self.line.array[: len(values)] = values


class Lines:
    """Makes each distinct node of one asset once. A condition is a line of 0 and 1."""

    def __init__(
        self, data: Any, bars: int, arrays: Mapping[Node, Floats], circles: Mapping[Node, Sequence[Node]]
    ) -> None:
        self.data, self.bars, self.arrays, self.circles = data, bars, arrays, circles
        self.starts = stream.starts_of(arrays)
        self.made: dict[Node, _Value] = {}

    def value(self, node: Node) -> _Value:
        if node not in self.made:
            self.made[node] = (_streamed if node in self.circles else row_for(node.op, OPERATORS))(self, node)
        return self.made[node]

    def shared(self, node: Node, compute: Callable[[], Any]) -> _Value:
        first = first_bar(node, self.starts)
        return _Value(_Shared(self.data, first=first, compute=compute).line)  # type: ignore[call-arg]

    def varying(self, node: Node) -> _Value:
        """backtrader's indicators take only lines, so a constant becomes one."""
        line, offset = self.value(node)
        return _Value(self.data.close * 0.0 if line is None else line, offset)

    def whole(self, node: Node) -> Any:
        """A line with the offset added back."""
        return getattr(self.data, node.op) if node.op in PRICES else self.varying(node).less(0.0)

    def pair(self, node: Node) -> tuple[_Value, _Value]:
        """The two arguments, of which at least one is a line."""
        a, b = map(self.value, node.args)
        return self.varying(node.args[0]) if a.line is None and b.line is None else a, b


Operator = Callable[[Lines, Node], _Value]


def _price(lines: Lines, node: Node) -> _Value:
    origin = lines.data.close.array[0]
    return _Value(getattr(lines.data, node.op) - origin, origin)


def _on_whole(operation: Callable[..., Any]) -> Operator:
    """An operation that needs its arguments with their offsets."""
    return lambda lines, node: _Value(operation(*map(lines.whole, node.args)))


def _on_centred(operation: Callable[..., Any]) -> Operator:
    """An operation whose result moves by just as much as a constant added to its input."""

    def make(lines: Lines, node: Node) -> _Value:
        x = lines.varying(node.args[0])
        return _Value(operation(x.line, node.value), x.offset)

    return make


def _window(indicator: Any) -> Operator:
    return _on_centred(lambda line, period: indicator(line, period=period).line)


def _neg(lines: Lines, node: Node) -> _Value:
    x = lines.varying(node.args[0])
    return _Value(-x.line, -x.offset)


def _add(lines: Lines, node: Node) -> _Value:
    a, b = lines.pair(node)
    return _Value(
        b.line if a.line is None else a.line if b.line is None else a.line + b.line, a.offset + b.offset
    )


def _subtract(lines: Lines, node: Node) -> _Value:
    a, b = lines.pair(node)
    return _Value(
        -b.line if a.line is None else a.line if b.line is None else a.line - b.line, a.offset - b.offset
    )


def _multiply(lines: Lines, node: Node) -> _Value:
    a, b = lines.pair(node)
    if a.line is None or b.line is None:
        return _Value(b.line * a.offset if a.line is None else a.line * b.offset, a.offset * b.offset)
    return _Value(a.less(0.0) * b.less(0.0))


def _divide(lines: Lines, node: Node) -> _Value:
    a, b = lines.pair(node)
    if b.line is None and abs(b.offset) > TIE:
        return _Value(a.line / b.offset, a.offset / b.offset)
    above, below = map(lines.whole, node.args)
    return _Value(bt.DivByZero(above, below * (abs(below) > TIE)))


def _extreme(operation: Any, lines: Lines, node: Node) -> _Value:
    a, b = lines.pair(node)
    first, second = (b, a) if a.line is None else (a, b)  # it takes its clock from the first
    return _Value(operation(first.line, second.less(first.offset)), first.offset)


def _above(lines: Lines, node: Node) -> _Value:
    a, b = lines.pair(node)
    margin = TIE + (b.offset - a.offset)
    if a.line is None:
        return _Value(b.line < -margin)
    return _Value((a.line if b.line is None else a.line - b.line) > margin)


def _rsi(lines: Lines, node: Node) -> _Value:
    (x,) = node.args  # a price is whole ticks, whose differences are exact without an offset
    line = lines.whole(x) if x.op in PRICES else lines.varying(x).line
    return _Value(bt.indicators.RSI(line, period=node.value, safediv=True).line)


def _choose(lines: Lines, node: Node) -> _Value:
    condition, a, b = lines.whole(node.args[0]), lines.value(node.args[1]), lines.value(node.args[2])
    offset = next((x.offset for x in (a, b) if x.line is not None), 0.0)
    return _Value(bt.If(condition, a.less(offset), b.less(offset)), offset)


def _streamed(lines: Lines, node: Node) -> _Value:
    """That node, with the rest of its circle if it is on one. What they read is left to backtrader."""
    inside = lines.circles.get(node, [node])
    read = [x for one in inside for x in stream.inputs(one)]
    read += [one.value.tree for one in inside if one.op == "previous"]
    # A deviation ignores its input's offset, and is more exact without it.
    centred = node.op in ("stddev", "mean_dev") and node not in lines.circles
    known: dict[Node, Any] = {}
    for x in dict.fromkeys(read):
        if first_bar(x, lines.starts) >= lines.bars:  # so it is never read
            known[x] = lines.data.close
        elif x not in inside and x.op != "number":
            known[x] = lines.varying(x).line if centred else lines.whole(x)
    return lines.shared(
        node, lambda: stream.line(node, {x: own.array for x, own in known.items()}, lines.starts, lines.bars)
    )


NATIVE: dict[str, Operator] = {
    **dict.fromkeys(PRICES, _price),
    "volume": lambda lines, _: _Value(lines.data.volume),
    "number": lambda _, node: _Value(None, float(node.value)),
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "/": _divide,
    "neg": _neg,
    "abs": _on_whole(abs),
    "min": partial(_extreme, bt.Min),
    "max": partial(_extreme, bt.Max),
    "sma": _window(bt.indicators.SMA),
    "ema": _window(bt.indicators.EMA),
    "wma": _window(bt.indicators.WMA),
    "rma": _window(bt.indicators.SMMA),
    "highest": _window(bt.indicators.Highest),
    "lowest": _window(bt.indicators.Lowest),
    "rsi": _rsi,
    "shift": _on_centred(lambda line, bars: line(-bars)),
    "if": _choose,
    ">": _above,
    "and": _on_whole(lambda p, q: p * q),
    "or": _on_whole(lambda p, q: p + q > 0.0),
    "not": _on_whole(lambda p: 1.0 - p),
    "crossed": _on_whole(lambda p: p > p(-1)),
}
OPERATORS: dict[str, Operator] = {
    **dict.fromkeys(stream.OPERATORS, _streamed),
    **dict.fromkeys(stream.FROM_ARRAYS, lambda lines, node: lines.shared(node, lines.arrays[node].tolist)),
    **NATIVE,
}


class Signals(bt.Indicator):
    """One asset's signal, and the lines that its orders read.

    Under `runonce` the event loop steps only the strategy's own indicators, and not those inside them.
    So the lines in here cost nothing at each bar.
    """

    lines: Any = ("signal",)
    params = (("program", None), ("made", None), ("start", 0))

    def __init__(self) -> None:
        whole, screens = self.p.made.whole, decisions.screens(self.p.program).items()
        self.lines.signal = reduce(
            add, [whole(x) * weight if weight > 1 else whole(x) for weight, x in screens]
        )
        self.for_orders = [whole(node) for node in decisions.order_lines(self.p.program)]


def lines_of(program: Program, bars: Bars, feeds: Sequence[Any]) -> list[Lines]:
    nodes = stream.array_nodes(program)
    arrays = MarketArrays(bars, Library()).lines(nodes) if nodes else [{}] * len(feeds)
    circles = [circle(node) for node in walk(program.roots) if node.op == "previous"]
    circle_of = {node: members for members in circles for node in members}
    each = zip(feeds, bars.assets, arrays, strict=True)
    return [Lines(feed, len(own), given, circle_of) for feed, own, given in each]


def signals_of(program: Program, bars: Bars, feeds: Sequence[Any]) -> list[Signals | None]:
    """None for an asset whose bars end within the warm-up: an indicator would write past their end."""
    found: list[Any] = []
    for made in lines_of(program, bars, feeds):
        start = program.first_decision(made.starts)
        options = {"program": program, "made": made, "start": start}
        found.append(Signals(made.data, **options) if start < made.bars else None)  # type: ignore[call-arg]
    return found


def closes_from(bars: Bars, signals: Sequence[Signals | None]) -> list[Closes]:
    """Once Cerebro has worked them out."""
    found = []
    for number, (own, one) in enumerate(zip(bars.assets, signals, strict=True)):
        if one is None:
            found.append(Closes.of(bars, number, np.empty(0), len(own), []))
        else:
            values, lines = np.frombuffer(one.line.array, count=len(own)), [x.array for x in one.for_orders]
            found.append(Closes.of(bars, number, values, one.p.start, lines))
    return found
