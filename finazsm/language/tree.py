"""Expressions as trees of primitives, which is all that an engine sees of a strategy's rules.

A file's own tree is a template, the same for all parameters: the `value` of a number or a period is a
constant tree of `literal`, `param` and arithmetic, and a constant in the data's currency has the op
`money`. Binding it to parameters and a tick size makes each of those a number, and `money` `number`.
"""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

from finazsm.language.primitives import PRIMITIVES, STARTS_WITH_DATA, STATE, UnknownOperator, row_for

NUMBERS = ("number", "money")
ON_OTHER_BARS = ("on", "of")


class Node(NamedTuple):
    """Equal trees are equal and hash alike, so a dict of nodes computes what they share once."""

    op: str
    args: tuple["Node", ...] = ()
    value: Any = None


class Clock(NamedTuple):
    field: str  # one of CLOCK_FIELDS
    zone: str


class Period(NamedTuple):
    name: str | int  # "week", "month", "quarter", "year", or so many minutes, counted from each midnight
    zone: str


class Inner(NamedTuple):
    """A tree that is evaluated on other bars than the node that holds it."""

    where: Any  # a Period or a symbol
    tree: Node


class Line:
    """What a `previous` looks back at. Its tree may hold that very node, so it is compared by a key."""

    tree: Node

    def __init__(self, key: str, name: str) -> None:
        self.key, self.name = key, name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Line) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"Line({self.key!r}, {self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """It has its key before its tree is restored, which may need its hash."""
        return Line, (self.key, self.name), vars(self)

    @cached_property
    def params(self) -> list[str]:
        """Those that a template's values depend on."""
        constants = [node.value for node in walk([self.tree], inside=True) if isinstance(node.value, Node)]
        return [node.value for node in walk(constants) if node.op == "param"]


class Rules(NamedTuple):
    """The four conditions and the two distances. One that the file leaves out is None."""

    long: Node | None = None
    short: Node | None = None
    exit_long: Node | None = None
    exit_short: Node | None = None
    stop: Node | None = None
    target: Node | None = None


class Formulas(NamedTuple):
    """The file's other expressions, by their keys. A level of 0 is no level."""

    stop_price: Node | None = None
    target_price: Node | None = None
    long_stop: Node | None = None
    long_limit: Node | None = None
    short_stop: Node | None = None
    short_limit: Node | None = None
    size: Node | None = None  # `units` or `equity_share`, where that is not a constant
    resize: Node | None = None
    priority: Node | None = None


NO_FORMULAS = Formulas()
NO_STARTS: Mapping[Node, int] = MappingProxyType({})


def walk(roots: Iterable[Node | None], inside: bool = False) -> list[Node]:
    """Every distinct node, each after its arguments, with those of the lines that `previous` looks back at.

    The trees of `on` and `of` stand on other bars, and are left out unless `inside`.
    """
    found: dict[Node, None] = {}
    seen: set[int] = set()  # by identity, because hashing a node means hashing all of it
    waiting = [root for root in roots if root]

    def visit(node: Node) -> None:
        if id(node) not in seen:
            seen.add(id(node))
            for argument in node.args:
                visit(argument)
            found[node] = None
            if node.op == "previous" or (inside and node.op in ON_OTHER_BARS):
                waiting.append(node.value.tree)

    for root in waiting:
        visit(root)
    return list(found)


def circle(previous: Node) -> list[Node]:
    """The nodes that both depend on this `previous` and feed it, each after its arguments; perhaps none."""
    nodes = walk([previous.value.tree, *previous.args])
    users: dict[Node, list[Node]] = {}
    for node in nodes:
        for used in (*node.args, node.value.tree) if node.op == "previous" else node.args:
            users.setdefault(used, []).append(node)
    reached: set[Node] = set()
    waiting = [previous]
    for node in waiting:
        fresh = set(users.get(node, ())) - reached
        reached |= fresh
        waiting += fresh
    return [node for node in nodes if node in reached]


def reads_state(node: Node) -> bool:
    return any(part.op in STATE for part in walk([node]))


def market_lines(roots: Iterable[Node | None]) -> list[Node]:
    """The largest subtrees that do not read the trade's state, but for bare numbers."""
    tops = [root for root in roots if root]
    deciding: dict[Node, None] = {}
    for node in walk(tops):
        if node.op in STATE or any(argument in deciding for argument in node.args):
            deciding[node] = None
    parts = dict.fromkeys([*(argument for node in deciding for argument in node.args), *tops])
    return [node for node in parts if node not in deciding and node.op not in NUMBERS]


def first_bar(node: Node, starts: Mapping[Node, int] = NO_STARTS) -> int:
    """The first bar at which a bound node is defined. `starts` has those that depend on the data, or 0."""
    return _first_bar(node, starts, {})


def _first_bar(node: Node, starts: Mapping[Node, int], known: dict[int, int]) -> int:
    primitive = row_for(node.op, PRIMITIVES)
    if not node.args:
        return starts.get(node, 0) if node.op in STARTS_WITH_DATA else 0
    if id(node) not in known:
        latest = max([_first_bar(argument, starts, known) for argument in node.args])
        known[id(node)] = latest + primitive.lag + (node.value if primitive.period else 0)
    return known[id(node)]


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
    return bind_all([node], params, decimals)[0]


def bind_all(roots: Iterable[Node | None], params: Mapping[str, float], decimals: int) -> list[Any]:
    """The bound trees, which share what the templates share."""
    done: dict[int, Node] = {}
    lines: dict[Line, Line] = {}
    waiting: list[Line] = []

    def bound(node: Node) -> Node:
        op, args, value = node
        if value is None and not args:
            return node
        if id(node) in done:
            return done[id(node)]
        args = tuple([bound(argument) for argument in args])
        if isinstance(value, Node):
            value = bound_value(node, params, decimals)
        elif op in ON_OTHER_BARS:
            value = Inner(value.where, bound(value.tree))
        elif op == "previous":
            if value not in lines:
                settings = [params[name] for name in value.params]
                lines[value] = Line(f"{value.key} {settings} {decimals}", value.name)
                waiting.append(value)
            value = lines[value]
        if value == 1 and op in _OF_ONE_BAR:
            made = args[0] if _OF_ONE_BAR[op] else Node("*", (Node("number", (), 0.0), args[0]))
        else:
            made = Node("number" if op == "money" else op, args, value)
        done[id(node)] = made
        return made

    trees = [root and bound(root) for root in roots]
    for line in waiting:
        lines[line].tree = bound(line.tree)
    return trees


#: Over one bar, each of these is its input times this. Many libraries refuse a period of 1.
_OF_ONE_BAR = {"stddev": 0, "mean_dev": 0} | dict.fromkeys(
    ("sma", "ema", "rma", "wma", "highest", "lowest"), 1
)
