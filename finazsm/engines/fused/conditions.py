"""What can be said of a condition before all that it reads is known, so that most bars can be passed over."""

from collections.abc import Callable, Collection, Iterable, Mapping
from fractions import Fraction
from functools import reduce

from finazsm.language.definition import Definition
from finazsm.language.primitives import STATE, WINDOWS
from finazsm.language.tree import NUMBERS, Node, walk

#: A tree, or a bool for one that always or never holds.
Condition = Node | bool
SIDES = {"long": 1, "short": -1}


def number(value: int | Fraction) -> Node:
    return Node("number", (), Node("literal", (), value))


def negated(x: Condition) -> Condition:
    return not x if isinstance(x, bool) else x.args[0] if x.op == "not" else Node("not", (x,))


def _joined(op: str, deciding: bool) -> Callable[..., Condition]:
    def join(a: Condition, b: Condition) -> Condition:
        if isinstance(a, bool) or isinstance(b, bool):
            return deciding if a is deciding or b is deciding else b if isinstance(a, bool) else a
        return a if a == b else Node(op, (a, b))

    return lambda *conditions: reduce(join, (not deciding, *conditions))


all_of, any_of = _joined("and", False), _joined("or", True)


def reads(node: Node, ops: Collection[str]) -> bool:
    return any(part.op in ops for part in walk([node]))


def bounds(x: Condition, unknown: Collection[str]) -> tuple[Condition, Condition]:
    """Where it may hold and where it must, as conditions that have none of the `unknown` operators."""
    if isinstance(x, bool) or not reads(x, unknown):
        return x, x
    if x.op == "not":
        may, must = bounds(x.args[0], unknown)
        return negated(must), negated(may)
    if x.op not in ("and", "or"):
        return True, False
    join = all_of if x.op == "and" else any_of
    mays, musts = zip(*(bounds(argument, unknown) for argument in x.args), strict=True)
    return join(*mays), join(*musts)


def _given(node: Node, state: Mapping[str, Node]) -> Node:
    if not reads(node, state):
        return node
    return state.get(node.op) or node._replace(args=tuple(_given(each, state) for each in node.args))


def _moves(level: Node | None) -> bool:
    """Whether a level can change from one close of a trade to the next."""
    leaves = {node.op for node in walk([level]) if not node.args or node.op in ("previous", "rank")}
    return bool(leaves.difference(NUMBERS, ("position", "entry_price")))


def signals(definition: Definition) -> list[Condition]:
    """In the order of layout.SIGNALS: outside these bars, a close changes nothing for such a position.

    They are exact where the rules read no state.
    """
    formulas, zero, close = definition.formulas, number(0), Node("close")
    flat = {"position": zero, "held": zero, "bars_held": zero, "entry_price": close, "best_price": close}
    long, short, exit_long, exit_short = (rule or False for rule in definition.rules[:4])
    has_entries, has_exits = (
        any(formulas[2:6]),
        definition.trail or any((*definition.rules[4:], *formulas[:2])),
    )
    be_long = all_of(long, negated(any_of(not has_entries and short, exit_long)))
    be_short = all_of(short, negated(any_of(not has_entries and long, exit_short)))
    reverses, adjusts = (
        not (has_entries and has_exits),
        any(map(_moves, formulas[:2])) or formulas.resize or False,
    )
    cases = (
        (be_long, flat),
        (be_short, flat),
        (any_of(reverses and be_short, exit_long, adjusts), {"position": number(1)}),
        (any_of(reverses and be_long, exit_short, adjusts), {"position": number(-1)}),
    )
    return [x if isinstance(x, bool) else bounds(_given(x, state), STATE)[0] for x, state in cases]


def _looks_back_on_rank(roots: Iterable[Node | None]) -> bool:
    return any(
        reads(node.value.tree if node.op == "previous" else node, ("rank",))
        for node in walk(roots)
        if node.op in ("previous", "crossed") or node.op in WINDOWS
    )


def needs_ranks(definition: Definition) -> Condition:
    """Outside these bars, no rank changes what the strategy does."""
    rules, formulas, unknown = definition.rules, definition.formulas, (*STATE, "rank")

    def ranked(*roots: Node | None) -> list[Node]:
        return [root for root in roots if root and reads(root, ("rank",))]

    if _looks_back_on_rank(definition.roots) or ranked(*formulas[:2]):
        return True
    open_bounds = (bounds(rule, unknown) for rule in ranked(*rules[:4], formulas.resize))
    needs = [all_of(may, negated(must)) for may, must in open_bounds]
    if ranked(*rules[4:], *formulas[2:6], formulas.size, formulas.priority):  # read only for an order
        needs += (bounds(rule, unknown)[0] for rule in (rules.long, rules.short, formulas.resize) if rule)
    return any_of(*needs)


def thresholds(rank: Node, roots: Iterable[Node]) -> list[Node] | None:
    """The constants that a rank is compared with, or None if it is put to any other use."""
    nodes = walk(roots := list(roots))
    if rank in roots or any(node.op == "previous" and node.value.tree == rank for node in nodes):
        return None
    users = [node for node in nodes if rank in node.args]
    others = [argument for node in users for argument in node.args if argument.op == "number"]
    return others if len(others) == len(users) and all(node.op == ">" for node in users) else None
