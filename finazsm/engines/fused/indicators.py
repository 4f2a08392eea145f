"""Lowers the columns of the bars, and the operators that look back at earlier bars."""

from collections.abc import Callable
from typing import Any

from finazsm.engines.fused.ir_builder import Number, Split
from finazsm.engines.fused.layout import BEHIND
from finazsm.engines.fused.stages import Row, Stages
from finazsm.language.primitives import PRICES
from finazsm.language.tree import Node

#: A change this small beside the parts that it is made of is rounding, which an rsi must not take for a move.
ROUNDING = 2.0**-46


def _price(lines: Stages, node: Node) -> Split:
    lines.prices[price := Split(lines.read(lines.source(node.op)))] = node.op
    return price


def _volume(lines: Stages, node: Node) -> Split:
    return lines.ir.tidy(Split(rest=lines.read(lines.source("volume"))))


def _shift(lines: Stages, node: Node, x: Split) -> Split:
    return lines.reading(x, (row._replace(shifts=(*row.shifts, node)) for row in lines.rows(*x[:2])))


def _crossed(lines: Stages, node: Node, x: int) -> int:
    x = lines.stored_condition(x) if lines.ir.reach[x] >= BEHIND - 2 else x
    return lines.ir.put("and_", x, lines.ir.put("invert", lines.ir.put("before", x)))


def _true_range(lines: Stages, node: Node) -> Split:
    """Before the first bar a row holds zeros, which no close is: that bar's range is its own."""
    high, low, close = (lines.read(lines.source(name)) for name in ("high", "low", "close"))
    ir, before = lines.ir, lines.ir.put("before", close)
    before = ir.put("pick", ir.put("gt", before, ir.literal(0.0)), before, low)
    return Split(lines.through_row(ir.put("sub", ir.put("max", high, before), ir.put("min", low, before))))


def _moves(lines: Stages, x: Split) -> int:
    if x in lines.prices:
        return lines.read(lines.source(lines.prices[x], changes=True))
    return lines.ir.plain(x.map(lambda part: lines.ir.sub(part, lines.earlier(part))))


def _average(lines: Stages, kind: str, of_moves: bool, x: int, node: Node, begin: Number) -> Row:
    return lines.stage(
        ("averages", "smooth", kind, of_moves, next(lines.unfetched, None)),
        tuple(lines.rows(x)),
        (Number("period", node), begin),
    )


def _smoothed(lines: Stages, node: Node, x: Split) -> Split:
    gap = lines.read(_average(lines, node.op, True, _moves(lines, x), node, Number("first", node.args[0])))
    return Split(x.whole, lines.ir.add(x.rest, gap))


def _rsi(lines: Stages, node: Node, x: Split) -> Split:
    ir, moves, zero = lines.ir, _moves(lines, x), lines.ir.literal(0.0)
    if x.rest is not None:
        size = ir.put("abs", x.rest)
        noise = ir.put("mul", ir.add(size, lines.earlier(size)), ir.literal(ROUNDING))
        moves = ir.put("pick", ir.put("gt", ir.put("abs", moves), noise), moves, zero)
    ways = lines.rows(*(ir.put("max", way, zero) for way in (moves, ir.put("neg", moves))))
    begin = Number("first", node.args[0], 1)
    averages = tuple(_average(lines, "rma", False, lines.read(row), node, begin) for row in ways)
    numbers = Number("period", node), Number("first", node)
    return Split(rest=lines.read(lines.stage(("averages", "strength"), averages, numbers)))


def _window(lines: Stages, node: Node, x: Split) -> tuple[tuple[Row, ...], tuple[Number, ...], Node]:
    """A stage's `reads`, `numbers` and `window`, for looking back over `x`."""
    return tuple(lines.rows(*x[:2])), (Number("period", node), Number("first", node)), node


def _moment(lines: Stages, node: Node, x: Split) -> Split:
    whole, rest = x.whole is not None, x.rest is not None
    if not (whole or rest):
        return x
    recipe = ("mean_dev", whole + rest) if node.op == "mean_dev" else ("moment", node.op, whole, rest)
    found = lines.read(lines.stage(("windows", *recipe), *_window(lines, node, x)))
    return Split(x.whole if node.op in ("sma", "wma") else None, found)


def _extreme(lines: Stages, node: Node, x: Split) -> Split:
    if not x.parts:
        return x
    row = lines.stage(("windows", "extreme", node.op, x.parts), *_window(lines, node, x), x.parts)
    return lines.reading(x, (row, row._replace(part=1)))


#: From the stages so far, a node and its lowered arguments, to the lowered node.
OPERATORS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(PRICES, _price),
    **dict.fromkeys(("ema", "rma"), _smoothed),
    **dict.fromkeys(("sma", "wma", "stddev", "mean_dev"), _moment),
    **dict.fromkeys(("highest", "lowest"), _extreme),
    "volume": _volume,
    "true_range": _true_range,
    "shift": _shift,
    "crossed": _crossed,
    "rsi": _rsi,
}
