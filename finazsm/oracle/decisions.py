"""A strategy's expressions at one close, from the values of its lines there and the trade's state."""

from collections.abc import Callable, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from itertools import product
from typing import Any, NamedTuple

from finazsm.oracle.evaluator import Evaluator, signals
from finazsm.oracle.operators import DIGITS, MARGIN, POINTWISE, SUMS, Columns, Stream, Tree

CONDITIONS = ("long", "short", "exit_long", "exit_short")
FARTHEST, MOST_LOTS = Decimal(2**62), Decimal(2**53)


class Task(NamedTuple):
    """A strategy as its file has it, and the terms."""

    trees: Mapping[str, Tree]  # the expressions that it has, by their keys; a size's formula is "size"
    params: Mapping[str, float]
    decimals: int
    symbols: Sequence[str]
    execution: str
    lots: int  # the fixed size
    lot: Fraction
    fee_bps: int | Fraction
    trail: Tree | None  # a constant
    share: Tree | None  # likewise
    max_positions: Tree | None  # likewise
    both_levels: str
    sizing: str
    cash: Fraction  # in the data's currency
    fee_per_unit: Fraction  # likewise
    fee_minimum: Fraction  # likewise


class State(NamedTuple):
    position: Decimal
    held: Decimal
    entry_price: Decimal
    best_price: Decimal
    bars_held: Decimal
    cash: Decimal
    equity: Decimal


Row = tuple[Any, ...]  # the lines' values at one close
Formula = Callable[[Row, Any], Any]  # of a row and a State


def state_in(tree: Tree) -> set[str]:
    return {tree[0]} if tree[0] in State._fields else set().union(*map(state_in, tree[1]))


class Reading:
    """Each asset's `rows`, and each expression as a formula. A row begins with the four conditions.

    One that is left out, or reads the state, is None there.
    """

    def __init__(
        self,
        assets: Sequence[Columns],
        task: Task,
        kind: type[Evaluator] = Evaluator,
        digits: Context = DIGITS,
    ) -> None:
        self.digits, self._greater = digits, kind.greater
        conditions = [task.trees.get(name) for name in CONDITIONS]
        self._lines = [None if tree and state_in(tree) else tree for tree in conditions]
        self.formulas = {name: self._formula(tree) for name, tree in task.trees.items()}
        if not any(self._lines):  # a row must have some line, which says how many there are
            self._lines.append(("close", (), None))
        evaluators = [kind(columns, task.params, task.decimals, digits) for columns in assets]
        portfolio = dict(zip(task.symbols, evaluators, strict=False))
        for evaluator in portfolio.values():
            evaluator.join(portfolio)
        self.rows: list[Stream] = [signals(evaluator, self._lines) for evaluator in evaluators]
        portfolio.clear()  # so that they go now, with their hold on every value

    def _formula(self, tree: Tree) -> Formula:
        op, arguments, _ = tree
        if op in State._fields:
            return lambda row, state: getattr(state, op)
        if not state_in(tree):
            if tree not in self._lines:
                self._lines.append(tree)
            place = self._lines.index(tree)
            return lambda row, state: row[place]
        function = self._greater if op == ">" else POINTWISE[op]
        parts = [self._formula(argument) for argument in arguments]
        return lambda row, state: function(*[part(row, state) for part in parts])


def _wanted(side: int, long: Any, short: Any, exit_long: Any, exit_short: Any) -> int:
    """The side to hold after this close."""
    if long and not short and not exit_long:
        return 1
    if short and not long and not exit_short:
        return -1
    return 0 if (side > 0 and exit_long) or (side < 0 and exit_short) else side


#: `_wanted` for every state of the four conditions, and then by the side held.
WANTED = {
    conditions: {side: _wanted(side, *conditions) for side in (-1, 0, 1)}
    for conditions in product((None, False, True), repeat=4)
}


def distance(ticks: Decimal) -> int:
    """How far from the deciding close a stop or target stands."""
    return int(SUMS.add(min(ticks, FARTHEST), MARGIN)) if ticks > 1 else 1


def level(ticks: Decimal, up: bool) -> int | None:
    if ticks <= 0:
        return None
    near = SUMS.add(min(ticks, FARTHEST), -MARGIN if up else MARGIN)
    return int(near.to_integral_value(ROUND_CEILING if up else ROUND_FLOOR)) or None


def whole_lots(lots: Decimal) -> int | None:
    """None where the size is nothing even before it is rounded."""
    return int(SUMS.add(min(lots, MOST_LOTS), MARGIN)) if lots > MARGIN else None
