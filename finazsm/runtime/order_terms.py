"""A program's formulas, ready to give an order's size and levels at a close."""

from collections.abc import Sequence
from math import floor
from typing import Any

from finazsm.language.model import Program
from finazsm.language.orders import HIGHEST_LEVEL, EntryType, ExitOrder, ExitType, level, whole_lots
from finazsm.language.primitives import STATE
from finazsm.language.tree import Node, market_lines, walk
from finazsm.runtime import decisions
from finazsm.runtime.decisions import Formula
from finazsm.trading.contract import TIE, Sizing, Terms

#: What a `Formula` takes: the values of the order lines, and the trade's state.
Values = tuple[Sequence[Any], Sequence[Any]]
NO_VALUES: Values = (), ()
Pair = tuple[int, int]  # something of a stop and of a target, with 0 for none


class OrderTerms:
    def __init__(self, program: Program, terms: Terms) -> None:
        self.lines, formulas = decisions.order_lines(program), program.formulas
        unsettled = decisions.with_state(program)
        self.unsettled = sum(
            unsettled
        )  # the weights in a signal that only say where their conditions may hold
        self._conditions = self._formula(decisions.weighted_sum(unsettled) if unsettled else None)
        self.priority, self.size = self._formula(formulas.priority), self._formula(formulas.size)
        self._stop, self._target = map(self._formula, program.rules[4:])
        prices = formulas.stop_price, formulas.target_price
        self._stop_price, self._target_price = map(self._formula, prices)
        self._entries = {
            side: (EntryType.STOP if stop else EntryType.LIMIT, decisions.formula(tree, self.lines))
            for side, stop, limit in (
                (1, formulas.long_stop, formulas.long_limit),
                (-1, formulas.short_stop, formulas.short_limit),
            )
            if (tree := stop or limit)
        }
        #: The names of the trade's state that some formula reads.
        self.state = _state_in(program.roots) if program.reads_state else set()
        self.has_prices = any(prices)
        #: Whether those levels can change from one close to the next with no fill between.
        self.prices_move = bool(
            market_lines(prices) or _state_in(prices) - {"position", "held", "entry_price"}
        )
        self.trail = program.trail and program.trail.as_integer_ratio()
        self._share = program.share and program.share.as_integer_ratio()
        self._lots, self.lot, self._per_lot = terms.quantity, float(program.lot), float(1 / program.lot)
        self.by_equity = program.sizing is Sizing.EQUITY_SHARE

    def _formula(self, tree: Node | None) -> Formula | None:
        return tree and decisions.formula(tree, self.lines)

    def settled(self, signal: int, values: Values) -> int:
        """The signal of the conditions that do hold."""
        assert self._conditions
        return signal & ~self.unsettled | int(self._conditions(*values))

    def lots(self, values: Values, equity: int = 0, close: int = 1) -> int:
        """A position's size, unless it is a share of cash. The last two count only `by_equity`."""
        if self._share:
            return self.budget(equity) // close
        if not self.size:
            return self._lots
        size = self.size(*values)
        return whole_lots(max(size, 0) * max(equity, 0) / close if self.by_equity else size * self._per_lot)

    def budget(self, funds: int) -> int:
        assert self._share
        return max(0, funds * self._share[0] // self._share[1])

    def entry(self, side: int, values: Values) -> tuple[EntryType, int]:
        kind, formula = self._entries[side]
        return kind, level(formula(*values), (kind is EntryType.STOP) == (side > 0))

    def distances(self, values: Values) -> Pair:
        """Those of `stop` and `target`."""
        stop, target = self._stop, self._target
        return _ticks(stop(*values)) if stop else 0, _ticks(target(*values)) if target else 0

    def exits(self, side: int, values: Values, fixed: Pair, trailed: int) -> tuple[ExitOrder, ...]:
        """`fixed` has the levels from `distances`, and `trailed` is the price that a trailing stop follows.

        A level at or below 0 is left out.
        """
        stop, target = fixed
        if self.trail:  # rounded away from that price
            stop = trailed + side * (-trailed * self.trail[0] // self.trail[1])
        elif self._stop_price:
            stop = level(self._stop_price(*values), side < 0)
        if self._target_price:
            target = level(self._target_price(*values), side > 0)
        exits = (ExitOrder(ExitType.STOP, stop),) if stop > 0 else ()
        return (*exits, ExitOrder(ExitType.TARGET, target)) if target > 0 else exits


def fixed_levels(origin: int, side: int, distances: Pair) -> Pair:
    stop, target = distances
    return stop and origin - side * stop, target and origin + side * target


def by_priority(priorities: Sequence[float]) -> list[int]:
    """Their places, the highest first. Neighbours within the tie keep the order of their places."""
    ranked, group, groups = sorted(range(len(priorities)), key=priorities.__getitem__, reverse=True), 0, {}
    for higher, place in zip(ranked[:1] + ranked, ranked, strict=False):
        groups[place] = group = group + (priorities[higher] - priorities[place] > TIE)
    return sorted(ranked, key=lambda place: (groups[place], place))


def _ticks(distance: float) -> int:
    return floor(min(max(distance + TIE, 1), HIGHEST_LEVEL))


def _state_in(trees: Sequence[Node | None]) -> set[str]:
    return {node.op for node in walk(trees)}.intersection(STATE)
