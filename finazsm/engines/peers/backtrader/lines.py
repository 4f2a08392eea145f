"""A strategy's trees as backtrader's own indicators and line operations."""

from array import array
from collections.abc import Callable
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import backtrader as bt

from finazsm.language.orders import WEIGHTS
from finazsm.language.primitives import PRICES, row_for
from finazsm.language.tree import Node, first_bar
from finazsm.runtime import stream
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


class _Streamed(bt.Indicator):
    """The streaming evaluator's operator, where backtrader has none that follows the trading rules."""

    lines = ("value",)
    params = (("node", None),)

    def __init__(self) -> None:
        self.first = max(map(first_bar, stream.inputs(self.p.node)))
        self.addminperiod(first_bar(self.p.node) - self.first + 1)

    def oncestart(self, start: int, end: int) -> None:
        """`once` works out every bar, this one too."""

    def once(self, start: int, end: int) -> None:
        step, bars = stream.step_of(self.p.node), slice(self.first, end)
        self.line.array[bars] = array("d", map(step, *(data.array[bars] for data in self.datas)))


class _Lines:
    """Makes each distinct node of one asset once. A condition is a line of 0 and 1."""

    def __init__(self, data: Any) -> None:
        self.data = data
        self.made: dict[Node, _Value] = {}

    def value(self, node: Node) -> _Value:
        if node not in self.made:
            self.made[node] = row_for(node.op, OPERATORS)(self, node)
        return self.made[node]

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


Operator = Callable[[_Lines, Node], _Value]


def _price(lines: _Lines, node: Node) -> _Value:
    origin = lines.data.close.array[0]
    return _Value(getattr(lines.data, node.op) - origin, origin)


def _on_whole(operation: Callable[..., Any]) -> Operator:
    """An operation that needs its arguments with their offsets."""
    return lambda lines, node: _Value(operation(*map(lines.whole, node.args)))


def _on_centred(operation: Callable[..., Any]) -> Operator:
    """An operation whose result moves by just as much as a constant added to its input."""

    def make(lines: _Lines, node: Node) -> _Value:
        x = lines.varying(node.args[0])
        return _Value(operation(x.line, node.value), x.offset)

    return make


def _window(indicator: Any) -> Operator:
    return _on_centred(lambda line, period: indicator(line, period=period).line)


def _neg(lines: _Lines, node: Node) -> _Value:
    x = lines.varying(node.args[0])
    return _Value(-x.line, -x.offset)


def _add(lines: _Lines, node: Node) -> _Value:
    a, b = lines.pair(node)
    return _Value(
        b.line if a.line is None else a.line if b.line is None else a.line + b.line, a.offset + b.offset
    )


def _subtract(lines: _Lines, node: Node) -> _Value:
    a, b = lines.pair(node)
    return _Value(
        -b.line if a.line is None else a.line if b.line is None else a.line - b.line, a.offset - b.offset
    )


def _multiply(lines: _Lines, node: Node) -> _Value:
    a, b = lines.pair(node)
    if a.line is None or b.line is None:
        return _Value(b.line * a.offset if a.line is None else a.line * b.offset, a.offset * b.offset)
    return _Value(a.less(0.0) * b.less(0.0))


def _divide(lines: _Lines, node: Node) -> _Value:
    a, b = lines.pair(node)
    if b.line is None and abs(b.offset) > TIE:
        return _Value(a.line / b.offset, a.offset / b.offset)
    above, below = map(lines.whole, node.args)
    return _Value(bt.DivByZero(above, below * (abs(below) > TIE)))


def _extreme(operation: Any, lines: _Lines, node: Node) -> _Value:
    a, b = lines.pair(node)
    first, second = (b, a) if a.line is None else (a, b)  # it takes its clock from the first
    return _Value(operation(first.line, second.less(first.offset)), first.offset)


def _above(lines: _Lines, node: Node) -> _Value:
    a, b = lines.pair(node)
    margin = TIE + (b.offset - a.offset)
    if a.line is None:
        return _Value(b.line < -margin)
    return _Value((a.line if b.line is None else a.line - b.line) > margin)


def _rsi(lines: _Lines, node: Node) -> _Value:
    (x,) = node.args  # a price is whole ticks, whose differences are exact without an offset
    line = lines.whole(x) if x.op in PRICES else lines.varying(x).line
    return _Value(bt.indicators.RSI(line, period=node.value, safediv=True).line)


def _streamed(lines: _Lines, node: Node) -> _Value:
    # A deviation ignores its input's offset, and is more exact without it.
    inputs = [lines.varying(x).line if node.op == "stddev" else lines.whole(x) for x in stream.inputs(node)]
    return _Value(_Streamed(*inputs, node=node).line)  # type: ignore[call-arg]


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
    "rma": _window(bt.indicators.SMMA),
    "highest": _window(bt.indicators.Highest),
    "lowest": _window(bt.indicators.Lowest),
    "rsi": _rsi,
    "shift": _on_centred(lambda line, bars: line(-bars)),
    ">": _above,
    "and": _on_whole(lambda p, q: p * q),
    "or": _on_whole(lambda p, q: p + q > 0.0),
    "not": _on_whole(lambda p: 1.0 - p),
    "crossed": _on_whole(lambda p: p > p(-1)),
}
OPERATORS = dict.fromkeys(stream.OPERATORS, _streamed) | NATIVE


class Signals(bt.Indicator):
    """One asset's signal, and the lines that its orders read.

    Under `runonce` the event loop steps only the strategy's own indicators, and not those inside them.
    So the lines in here cost nothing at each bar, and `order_lines` reads them by position.
    """

    lines: Any = ("signal",)
    params = (("program", None),)

    def __init__(self) -> None:
        rules, lines = self.p.program.rules, _Lines(self.data)
        parts = [
            lines.whole(rule) * weight if weight > 1 else lines.whole(rule)
            for name, weight in WEIGHTS.items()
            if (rule := getattr(rules, name)) is not None
        ]
        self.lines.signal = reduce(add, parts)
        self.for_orders = [node and lines.whole(node) for node in rules[4:]]
        self.line.updateminperiod(self.p.program.start + 1)

    def order_lines(self) -> list[Any]:
        return [None if line is None else line.array[len(self) - 1] for line in self.for_orders]
