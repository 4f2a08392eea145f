"""Splits a program into what the market alone settles, and what needs the trade's state too.

An engine works out the first part, by whatever means it has: a signal for each close, and some lines. The
order manager works out the second from those lines, at a close whose signal leaves it something to do.
"""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

from finazsm.language.model import Program
from finazsm.language.orders import WEIGHTS, next_side
from finazsm.language.primitives import STATE, row_for
from finazsm.language.tree import Node, market_lines, reads_state
from finazsm.runtime.pointwise import CODE, defined

LONG, SHORT, EXIT_LONG, EXIT_SHORT = WEIGHTS.values()
RESIZE = 16  # its weight in a signal
#: Two weights that an engine may add where a bar's high, or its low, does not pass that of the bar before.
#: A trailing stop cannot move there, which spares a call.
NO_HIGHER, NO_LOWER = 32, 64
OF_CONDITIONS = range(NO_HIGHER)  # the signals without those two
EVERY_SIGNAL = frozenset(range(2 * NO_LOWER))
SIDES = (0, 1, -1)  # in the order in which a side indexes a sequence
ALWAYS = Node(">", (Node("number", (), 1.0), Node("number", (), 0.0)))

#: From the values of the `order_lines` and of the `STATE` at a close, to a tree's value there.
Formula = Callable[[Sequence[Any], Sequence[Any]], Any]


def conditions(program: Program) -> dict[int, Node]:
    """Those that the program has, by their weights in a signal."""
    trees = zip((*WEIGHTS.values(), RESIZE), (*program.rules[:4], program.formulas.resize), strict=True)
    return {weight: tree for weight, tree in trees if tree}


def _bound(condition: Node, upper: bool) -> Node | None:
    """A condition on the market alone that follows from this one, or if not `upper` from which this follows.

    None is always true for an upper bound, and always false for a lower one.
    """
    if not reads_state(condition):
        return condition
    if condition.op == ">":
        return None
    if condition.op == "not":
        return (opposite := _bound(condition.args[0], not upper)) and Node("not", (opposite,))
    a, b = (_bound(part, upper) for part in condition.args)
    if a and b:
        return Node(condition.op, (a, b))
    return a or b if (condition.op == "and") == upper else None


def screens(program: Program) -> dict[int, Node]:
    """Where each condition may hold, whatever the state. A signal is the sum of the weights that do."""
    return {weight: _bound(tree, True) or ALWAYS for weight, tree in conditions(program).items()}


def with_state(program: Program) -> dict[int, Node]:
    """The conditions that their screens do not settle."""
    return {weight: tree for weight, tree in conditions(program).items() if reads_state(tree)}


def order_lines(program: Program) -> list[Node]:
    """The lines that the order manager reads."""
    values = (*program.rules[4:], *program.formulas._replace(resize=None))
    return list(market_lines([*with_state(program).values(), *filter(None, values)]))


def weighted_sum(weighted: dict[int, Node]) -> Node:
    terms = [Node("*", (Node("number", (), weight), tree)) for weight, tree in weighted.items()]
    return reduce(lambda total, term: Node("+", (total, term)), terms)


def formula(tree: Node, lines: Sequence[Node]) -> Formula:
    names = {node: f"lines[{place}]" for place, node in enumerate(lines)}
    names |= {Node(name): f"state[{place}]" for place, name in enumerate(STATE)}
    numbers: dict[str, Any] = {}
    statements = ["def formula(lines, state):"]

    def name_of(node: Node) -> str:
        if node.op == "number":
            numbers[name := f"number{len(numbers)}"] = node.value
            return name
        if node not in names:
            code = row_for(node.op, CODE).format(*map(name_of, node.args))
            names[node] = f"v{len(names)}"
            statements.append(f"{names[node]} = {code}")
        return names[node]

    statements.append(f"return {name_of(tree)}")
    return defined("formula", "\n    ".join(statements), numbers)


class Choice(NamedTuple):
    """What the four rules ask of a position at a close."""

    side: int  # to hold after a market order; none goes out for the side that it holds
    entry_sides: tuple[int, ...] = ()  # of the entry orders that go out instead


def _choice(signal: int, side: int, has_entries: bool, has_exits: bool) -> Choice:
    if not has_entries:
        return Choice(next_side(signal, side))
    if side and signal & (EXIT_LONG if side > 0 else EXIT_SHORT):
        return Choice(0)
    if side and has_exits:
        return Choice(side)
    wanted = {1: signal & LONG and not signal & EXIT_LONG, -1: signal & SHORT and not signal & EXIT_SHORT}
    return Choice(side, tuple(other for other, holds in wanted.items() if holds and other != side))


@cache
def choices(has_entries: bool, has_exits: bool) -> list[list[Choice]]:
    """By the side held, and then by the signal."""
    return [[_choice(signal, side, has_entries, has_exits) for signal in OF_CONDITIONS] * 4 for side in SIDES]


@cache
def acting_signals(has_entries: bool, has_exits: bool, unsettled: int) -> tuple[frozenset[int], ...]:
    """By the side held, the signals that may lead to an order. The `unsettled` weights may drop out."""
    found = []
    for side in SIDES:
        chosen = zip(OF_CONDITIONS, choices(has_entries, has_exits)[side], strict=False)
        acting = [signal for signal, one in chosen if one != (side, ()) or (side and signal & RESIZE)]
        spare = {signal & (unsettled | NO_HIGHER | NO_LOWER) for signal in EVERY_SIGNAL}
        found.append(frozenset({signal | weights for signal in acting for weights in spare}))
    return tuple(found)


@cache
def trailing_signals(acting: tuple[frozenset[int], ...]) -> tuple[frozenset[int], ...]:
    """Those, and the signals at which a trailing stop may move."""
    may_move = [
        [signal for signal in EVERY_SIGNAL if not signal & weight] for weight in (NO_HIGHER, NO_LOWER)
    ]
    return acting[0], acting[1].union(may_move[0]), acting[-1].union(may_move[1])
