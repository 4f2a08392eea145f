"""Expressions as trees of primitives, which is all that an engine sees of a strategy's rules.

A file's own tree is a template, the same for all parameters: each `value` is a constant tree of
`literal`, `param` and arithmetic, and a constant in the data's currency has the op `money`. Binding
it to parameters and a tick size turns each `value` into a number, and `money` into `number`.
"""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from finazsm.language.primitives import PRIMITIVES, UnknownOperator, row_for

NUMBERS = ("number", "money")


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
    primitive = row_for(node.op, PRIMITIVES)
    return max(map(first_bar, node.args), default=0) + primitive.lag + (node.value if primitive.period else 0)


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
    if not (exactly := row_for(node.op, PRIMITIVES).exactly):
        raise UnknownOperator(f"{node.op} has no value on constants.")
    return exactly(*[constant(argument, params) for argument in node.args])


def bound_value(node: Node, params: Mapping[str, float], decimals: int) -> float:
    """What a template node's `value` becomes: a whole period or shift, or a float."""
    value = constant(node.value, params)
    if node.op in NUMBERS:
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
