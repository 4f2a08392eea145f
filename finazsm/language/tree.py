"""Expressions as trees, which is all that an engine's adapter sees of a strategy's conditions.

| op | args | value | Is |
|---|---|---|---|
| open, high, low, close, volume | | | A series, with prices in ticks |
| number | | float | A constant; in ticks where it stands for a price |
| + - * / min max | a, b | | a / b is 0 where abs(b) <= TIE |
| neg, abs | a | | |
| sma, ema, rma, rsi, stddev, highest, lowest | a | period | It starts at a's first defined bar |
| atr | | period | |
| shift | a | bars, from 0 | |
| > | a, b | | a - b > TIE. The other comparisons are written with this one and `not` |
| and, or | p, q | | |
| not | p | | |
| crossed | p | | The `>` node p holds now, and did not at the bar before |

A file's own tree is a template, the same for all parameters: each `value` is a constant tree of
`literal`, `param` and arithmetic, and a constant in the data's currency has the op `money`.
"""

import operator
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from finazsm.trading.contract import TIE

SERIES = ("open", "high", "low", "close", "volume")
WINDOWED = ("sma", "ema", "rma", "rsi", "stddev", "highest", "lowest")
INDICATORS = (*WINDOWED, "atr")


class Node(NamedTuple):
    """Equal trees are equal and hash alike, so a dict of nodes computes what they share once."""

    op: str
    args: tuple["Node", ...] = ()
    value: Any = None


class Rules(NamedTuple):
    """The four conditions and the two distances. One that the file leaves out is None."""

    long: Node | None = None
    short: Node | None = None
    exit_long: Node | None = None
    exit_short: Node | None = None
    stop: Node | None = None
    target: Node | None = None


def walk(roots: Iterable[Node | None]) -> list[Node]:
    """Every distinct node, each after its arguments."""
    seen: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in seen:
            for argument in node.args:
                visit(argument)
            seen[node] = None

    for root in filter(None, roots):
        visit(root)
    return list(seen)


def first_bar(node: Node) -> int:
    """The first bar at which a bound node is defined."""
    first = max(map(first_bar, node.args), default=0)
    if node.op in ("rsi", "shift"):
        return first + node.value
    return first + (node.value - 1 if node.op in INDICATORS else node.op == "crossed")


_EXACTLY: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: Fraction(a) / b if abs(b) > exact(TIE) else 0,
    "neg": operator.neg,
    "abs": abs,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
    ">": operator.gt,  # only in `require`, where no rounding calls for a margin
}


def exact(number: float) -> int | Fraction:
    """The decimal that was typed: 0.1 is one tenth."""
    return number if isinstance(number, int) else Fraction(repr(number))


def constant(node: Node, params: Mapping[str, float]) -> Any:
    """A constant tree's exact value."""
    if node.op == "param":
        return exact(params[node.value])
    if node.op == "literal":
        return node.value
    if node.op == "number":
        return constant(node.value, params)
    return _EXACTLY[node.op](*[constant(argument, params) for argument in node.args])


def bound_value(node: Node, params: Mapping[str, float], decimals: int) -> float:
    """What a template node's `value` becomes: a whole period or shift, or a float."""
    value = constant(node.value, params)
    if node.op in ("number", "money"):
        return float(value * 10**decimals if node.op == "money" else value)
    return int(value)


def bind(node: Node, params: Mapping[str, float], decimals: int) -> Node:
    if node.value is None and not node.args:
        return node
    return Node(
        "number" if node.op == "money" else node.op,
        tuple([bind(argument, params, decimals) for argument in node.args]),
        None if node.value is None else bound_value(node, params, decimals),
    )
