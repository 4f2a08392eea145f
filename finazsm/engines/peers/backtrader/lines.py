"""A strategy's trees as backtrader's own indicators and line operations."""

from functools import reduce
from math import sqrt
from operator import add
from typing import Any, NamedTuple

import backtrader as bt

from finazsm.engines.peers.order_manager import WEIGHTS
from finazsm.language.tree import Node
from finazsm.trading.contract import TIE

PRICES = ("open", "high", "low", "close")
#: Those whose result moves by just as much as a constant added to their input.
FOLLOWERS = {
    "sma": bt.indicators.SMA,
    "ema": bt.indicators.EMA,
    "rma": bt.indicators.SMMA,
    "highest": bt.indicators.Highest,
    "lowest": bt.indicators.Lowest,
}


class _Deviation(bt.indicators.PeriodN):
    """From exact sums. The stock one subtracts rounded squares, and so breaks ties with the band."""

    lines = ("stddev",)
    params = (("scale", 1),)  # a power of two that makes whole numbers of the input

    def once(self, start: int, end: int) -> None:
        period, scale, out = self.p.period, float(self.p.scale), self.line.array
        whole = [int(x * scale) for x in self.data.array[start - period + 1 : end]]
        total, squares = sum(whole[: period - 1]), sum(x * x for x in whole[: period - 1])
        scale *= period
        for i, new, old in zip(range(start, end), whole[period - 1 :], whole, strict=False):
            total, squares = total + new, squares + new * new
            out[i] = sqrt(period * squares - total * total) / scale
            total, squares = total - old, squares - old * old


class _TrueRange(bt.Indicator):
    """The stock one has no value for the first bar, so its ATR starts later, from another seed."""

    lines = ("range",)

    def once(self, start: int, end: int) -> None:
        out, high, low, close = (x.array for x in (self.line, self.data.high, self.data.low, self.data.close))
        for i in range(start, end):
            before = close[i - 1] if i else low[0]
            out[i] = max(high[i], before) - min(low[i], before)


class _Value(NamedTuple):
    """`line + offset`, or a constant if there is no line. A price's offset is the first close."""

    line: Any
    offset: float = 0.0

    def less(self, offset: float) -> Any:
        """The value less `offset`, as a line or a number."""
        if self.line is None:
            return self.offset - offset
        return self.line if offset == self.offset else self.line + (self.offset - offset)


class _Translator:
    """Makes each distinct node once. A condition is a line of 0 and 1."""

    def __init__(self, data: Any) -> None:
        self.data = data
        self.made: dict[Node, _Value] = {}

    def line(self, node: Node) -> Any:
        return self._varying(node).less(0.0)

    def _varying(self, node: Node) -> _Value:
        """Its indicators take only lines, so a constant becomes one."""
        line, offset = self._value(node)
        return _Value(self.data.close * 0.0 if line is None else line, offset)

    def _value(self, node: Node) -> _Value:
        if node not in self.made:
            self.made[node] = self._pair(node) if len(node.args) == 2 else self._single(node)
        return self.made[node]

    def _single(self, node: Node) -> _Value:
        op = node.op
        if op == "number":
            return _Value(None, float(node.value))
        if op == "volume":
            return _Value(self.data.volume)
        if op in PRICES:
            origin = self.data.close.array[0]
            return _Value(getattr(self.data, op) - origin, origin)
        if op == "atr":
            return _Value(bt.indicators.SMMA(_TrueRange(self.data), period=node.value).line)
        plain = op == "rsi" and node.args[0].op in PRICES  # whole ticks, whose differences are exact
        x = _Value(getattr(self.data, node.args[0].op)) if plain else self._varying(node.args[0])
        match op:
            case "neg":
                return _Value(-x.line, -x.offset)
            case "abs":
                return _Value(abs(x.less(0.0)))
            case "not":
                return _Value(1.0 - x.less(0.0))
            case "crossed":
                return _Value(x.line > x.line(-1))
            case "shift":
                return _Value(x.line(-node.value), x.offset)
            case "rsi":
                return _Value(bt.indicators.RSI(x.line, period=node.value, safediv=True).line)
            case "stddev":
                scale = 1 if node.args[0].op in PRICES else 2**64
                return _Value(_Deviation(x.line, period=node.value, scale=scale).line)
        return _Value(FOLLOWERS[op](x.line, period=node.value).line, x.offset)

    def _pair(self, node: Node) -> _Value:
        a, b = map(self._value, node.args)
        if a.line is None and b.line is None:
            a = self._varying(node.args[0])
        match node.op:
            case "+":
                line = b.line if a.line is None else a.line if b.line is None else a.line + b.line
                return _Value(line, a.offset + b.offset)
            case "-":
                line = -b.line if a.line is None else a.line if b.line is None else a.line - b.line
                return _Value(line, a.offset - b.offset)
            case "*" if a.line is None or b.line is None:
                return _Value(b.line * a.offset if a.line is None else a.line * b.offset, a.offset * b.offset)
            case "*" | "and":
                return _Value(a.less(0.0) * b.less(0.0))
            case "or":
                return _Value(a.less(0.0) + b.less(0.0) > 0.0)
            case "/" if b.line is None and abs(b.offset) > TIE:
                return _Value(a.line / b.offset, a.offset / b.offset)
            case "/":
                above, below = map(self.line, node.args)
                return _Value(bt.DivByZero(above, below * (abs(below) > TIE)))
            case "min" | "max":
                extreme = bt.Min if node.op == "min" else bt.Max
                first, second = (b, a) if a.line is None else (a, b)  # it takes its clock from the first
                return _Value(extreme(first.line, second.less(first.offset)), first.offset)
        margin = TIE + (b.offset - a.offset)
        if a.line is None:
            return _Value(b.line < -margin)
        return _Value((a.line if b.line is None else a.line - b.line) > margin)


class Signals(bt.Indicator):
    """One asset's signal, and the distances to its levels.

    Under `runonce` the event loop steps only the strategy's own indicators, and not those inside them.
    So the lines in here cost nothing at each bar, and `distances` reads them by position.
    """

    lines: Any = ("signal",)
    params = (("program", None),)

    def __init__(self) -> None:
        rules, translator = self.p.program.rules, _Translator(self.data)
        parts = [
            translator.line(rule) * weight if weight > 1 else translator.line(rule)
            for name, weight in WEIGHTS.items()
            if (rule := getattr(rules, name)) is not None
        ]
        self.lines.signal = reduce(add, parts)
        self.exits = [node and translator.line(node) for node in (rules.stop, rules.target)]
        self.line.updateminperiod(self.p.program.start + 1)

    def distances(self) -> tuple[Any, Any]:
        stop, target = (None if line is None else line.array[len(self) - 1] for line in self.exits)
        return stop, target
