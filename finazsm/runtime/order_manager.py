"""Turns each close's signal into orders, for any engine that calls a strategy bar by bar.

The manager keeps the trade's state, and chooses sides, sizes and levels. An engine's `Driver` places and
cancels the orders, and reports the fills. Whether an order is triggered, and at what price, is left to the
engine. Units are lots, and prices are ticks. A driver runs:

    at each open, if it `holds_orders`:    if manager.waiting: manager.send()
    for each fill:                         manager.filled(position, units, price)
    after all of a time's closes:          if closes: manager.decide(closes)

`closes` has a position and its signal for each asset that has a bar there, if `signal in position.acts_on`.
The conditions keep a bar on which nothing happens free of calls, since all this is inside the clock.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from finazsm.language.model import Program
from finazsm.language.orders import EntryOrder, ExitOrder, MarketOrder
from finazsm.runtime import decisions, shared_code
from finazsm.runtime.decisions import EVERY_SIGNAL, RESIZE
from finazsm.runtime.order_terms import NO_VALUES, OrderTerms, Pair, Values, by_priority, fixed_levels
from finazsm.trading.contract import Execution, Sizing, Terms

Exits = tuple[ExitOrder, ...]  # the stop first
Entries = tuple[EntryOrder, ...]  # the buy first


@dataclass(slots=True, eq=False)
class Position:
    """What is held of one asset. Only the manager writes to it."""

    number: int  # the asset's, in the order of the symbols
    asset: Any  # whatever the driver keeps for this asset
    acts_on: frozenset[int]  # at a close with any other signal, there is nothing to do
    units: int = 0  # negative for a short
    side: int = 0
    exits: Exits = ()  # those resting, or sent with a market order that has yet to fill
    entries: Entries = ()
    awaits_fill: bool = False  # of a market order
    ordered: int | None = 0  # the units that it is to leave, as in a `Decision`
    exited: bool = False  # an exit order filled in this bar
    entry_price: int = 0
    best_price: int = 0
    bars_held: int = 0
    trailed: int = 0  # the price that a trailing stop follows
    fixed: Pair = (0, 0)  # the levels that `stop` and `target` gave
    distances: dict[int, Pair] = field(default_factory=dict)  # theirs from an entry order's fill, by its side


class Driver(Protocol):
    """What the manager needs of an engine. When a resting order fills, the driver cancels the other."""

    def price(self, position: Position, field: str) -> int:
        """The asset's latest "open", "high", "low" or "close"."""

    def order_lines(self, position: Position) -> Sequence[Any]:
        """The value at this close of each of `decisions.order_lines`."""

    def place(self, position: Position, order: MarketOrder) -> None:
        """Nothing rests at this point. The order's exits are for the whole position that it leaves."""

    def set_exits(self, position: Position, exits: Exits) -> None:
        """From the asset's next bar on, these rest in place of the earlier ones."""

    def set_entries(self, position: Position, entries: Entries) -> None:
        """As `set_exits`. Only a strategy with entry orders calls it."""


#: A position, the units that a market order is to leave it with, and its exits. The units are None for a
#: share of cash, which is sized when it is sent. A plain tuple is quick to make.
Decision = tuple[Position, int | None, Exits]


def sized_at_open(program: Program, terms: Terms) -> bool:
    """Whether a size depends on the next open, so that a driver that can see opens should hold orders."""
    return program.sizing is Sizing.CASH_SHARE and terms.execution is Execution.NEXT_OPEN


class OrderManager:
    """One run's positions and cash. With `holds_orders`, the driver sends market orders at the next open.

    It must where assets have their own dates, unless its engine keeps an order until the asset's next bar.
    One that does not where `sized_at_open` gets orders for an amount of cash.
    """

    def __init__(
        self, program: Program, terms: Terms, driver: Driver, assets: Iterable[Any], holds_orders: bool
    ) -> None:
        shared_code.note(shared_code.ORDERS)
        self.program, self.terms, self.driver, self.holds_orders = program, terms, driver, holds_orders
        self._formulas = formulas = OrderTerms(program, terms)
        self._has_exits, has_entries = program.has_exits, program.has_entries
        self._by_cash = program.sizing is Sizing.CASH_SHARE
        self._trails, self._unsettled = bool(program.trail), formulas.unsettled
        self._counts = not formulas.state.isdisjoint(("best_price", "bars_held"))
        self._follows = self._trails or self._counts
        # Where a change of side is only ever a fixed size, sent at once: the order for each change.
        sized = program.share or formulas.size or program.formulas.resize or program.max_positions is not None
        is_plain = not (sized or formulas.state or self._has_exits or has_entries or holds_orders)
        self._plain_orders = {n: MarketOrder(n * terms.quantity) for n in (-2, -1, 1, 2) if is_plain}
        # Whether an open position's exits can differ from those that its market order came with.
        self._exits_change = formulas.has_prices or (has_entries and self._has_exits)
        self._choices = decisions.choices(has_entries, self._has_exits)
        self._acting = acting = decisions.acting_signals(has_entries, self._has_exits, formulas.unsettled)
        always = acting[0], EVERY_SIGNAL, EVERY_SIGNAL
        self._acts_on = decisions.trailing_signals(acting) if self._trails else acting  # by side
        if self._counts or formulas.prices_move:
            self._acts_on = always
        self._after_fill = always if self._exits_change or self._trails else self._acts_on
        self.positions = [Position(number, asset, acting[0]) for number, asset in enumerate(assets)]
        self.waiting: list[Decision] = []
        self.cash = program.cash  # fees are left out
        self._from_exits = 0  # the part of it that stops and targets have brought in since the last close
        self._equity: int | None = None  # at this close, once it has been asked for
        self._applicants: list[tuple[Decision, Entries]] = []  # for the places of `max_positions`

    def filled(self, position: Position, units: int, price: int) -> None:
        """Take in a fill, in the order of execution. One that reverses a position counts as one."""
        self.cash -= units * price
        position.units = held = position.units + units
        if (side := (held > 0) - (held < 0)) != position.side:
            position.side, position.bars_held = side, 0
            position.entry_price = position.best_price = price
        position.acts_on = self._after_fill[side]
        if position.awaits_fill:
            position.awaits_fill = False
        elif position.entries:
            position.entries = ()
            if self._has_exits:
                position.trailed, position.fixed = price, fixed_levels(price, side, position.distances[side])
        else:
            position.exited, position.exits, position.acts_on = True, (), EVERY_SIGNAL
            self._from_exits -= units * price

    def decide(self, closes: Iterable[tuple[Position, int]]) -> None:
        """Every asset decides on the same cash and equity. They come in the order of their symbols."""
        self._equity = None
        for position, signal in closes:
            side = position.side
            position.acts_on = self._acts_on[side]
            if side and self._follows:  # take in a bar that the position has survived
                extreme = self.driver.price(position, "high" if side > 0 else "low")
                if self._counts:
                    position.bars_held += 1
                    if side * (extreme - position.best_price) > 0:
                        position.best_price = extreme
                if self._trails and side * (extreme - position.trailed) > 0:
                    position.trailed = extreme
                elif not (signal in self._acting[side] or self._exits_change or position.entries):
                    continue
            if position.exited:  # nothing is decided in that bar
                position.exited, self._from_exits = False, 0
                continue
            values = None
            if signal & self._unsettled:
                values = self._values(position)
                signal = self._formulas.settled(signal, values)
            after, entry_sides = self._choices[side][signal]
            if after == side:
                if not (entry_sides and self._enter(position, entry_sides)):
                    self._stay(position, values, signal & RESIZE)
            elif self._plain_orders:
                position.awaits_fill = True
                self.driver.place(position, self._plain_orders[after - side])
            else:
                self._change_side(position, after)
        if self._applicants:
            self._admit()
        if self.waiting and not self.holds_orders:
            self.send()

    def send(self, has_bar: Callable[[Position], bool] | None = None) -> None:
        """Place the waiting market orders: those that go flat first, since they free cash for the others.

        Where assets have their own dates, `has_bar` says which of them open now. The others' orders wait on.
        """
        ready, self.waiting = self.waiting, []
        if has_bar:
            self.waiting = [decision for decision in ready if not has_bar(decision[0])]
            ready = [decision for decision in ready if has_bar(decision[0])]
        if len(ready) > 1:
            ready.sort(key=lambda decision: (decision[1] != 0, decision[0].number))
        # Counted ahead, as an engine may fill none until all are placed, or have filled a stop on a gap.
        cash = self.cash - self._from_exits
        for position, units, exits in ready:
            if self._by_cash:
                order, cash = self._paid_in_cash(position, units is None, exits, cash)
            else:
                order = MarketOrder((units or 0) - position.units, exits)
            if order.units or order.cash:
                position.awaits_fill, position.ordered, position.exits = True, units, order.exits
                self.driver.place(position, order)

    def _paid_in_cash(
        self, position: Position, buys: bool, exits: Exits, cash: int
    ) -> tuple[MarketOrder, int]:
        """An order under `cash_share`, and the cash that it leaves."""
        if buys and not self.holds_orders and sized_at_open(self.program, self.terms):
            return MarketOrder(0, exits, self._formulas.budget(cash)), cash
        price = self.driver.price(position, "open" if self.holds_orders else "close")
        units = self._formulas.budget(cash) // price if buys else -position.units
        return MarketOrder(units, exits), cash - units * price

    def _values(self, position: Position, new_side: int = 0) -> Values:
        """What formulas read. With a `new_side`, the state is as if that had been opened at this close."""
        formulas = self._formulas
        lines = self.driver.order_lines(position) if formulas.lines else ()
        if not formulas.state:
            return lines, ()
        lot = formulas.lot
        money = self._marked() * lot if "equity" in formulas.state else 0, self.cash * lot
        if position.side and not new_side:
            prices = position.entry_price, position.best_price
            return lines, (position.side, abs(position.units) * lot, *prices, position.bars_held, *money)
        close = self.driver.price(position, "close")
        return lines, (new_side, 0, close, close, 0, *money)

    def _marked(self) -> int:
        """The equity."""
        if self._equity is None:
            price, self._equity = self.driver.price, self.cash
            self._equity += sum([held.units * price(held, "close") for held in self.positions if held.units])
        return self._equity

    def _lots(self, position: Position, values: Values) -> int:
        if self._formulas.by_equity:
            return self._formulas.lots(values, self._marked(), self.driver.price(position, "close"))
        return self._formulas.lots(values)

    def _change_side(self, position: Position, side: int) -> None:
        units: int | None = 0
        exits: Exits = ()
        if side:
            formulas, values = self._formulas, self._values(position, side)
            units = None if self._by_cash else side * self._lots(position, values)
            if self._has_exits and units != 0:
                position.trailed = close = self.driver.price(position, "close")
                position.fixed = fixed_levels(close, side, formulas.distances(values))
                exits = formulas.exits(side, values, position.fixed, close)
        if position.side or self.program.max_positions is None:
            self._order((position, units, exits))
        elif units != 0:
            self._applicants.append(((position, units, exits), ()))

    def _enter(self, position: Position, sides: Sequence[int]) -> bool:
        """Send entry orders to those sides, and say whether there were any."""
        entries: Entries = ()
        for side in sides:
            values = self._values(position, side)
            kind, level = self._formulas.entry(side, values)
            if level and (units := side * self._lots(position, values) - position.units):
                entries += (EntryOrder(kind, units, level),)
                if self._has_exits:
                    position.distances[side] = self._formulas.distances(values)
        if not entries:
            return False
        if position.side or self.program.max_positions is None:
            self._set_entries(position, entries)
        else:
            self._applicants.append(((position, 0, ()), entries))
        return True

    def _stay(self, position: Position, values: Values | None, resizes: int) -> None:
        """At a close that sends no entry order, and leaves the side as it is."""
        if position.entries:
            self._set_entries(position, ())
        if not (side := position.side):
            return
        formulas, exits = self._formulas, position.exits
        values = values or (self._values(position) if resizes or formulas.has_prices else NO_VALUES)
        if self._has_exits:
            exits = formulas.exits(side, values, position.fixed, position.trailed)
        if resizes and (units := side * self._lots(position, values)) != position.units:
            self._order((position, units, exits if units else ()))
        elif exits != position.exits:
            position.exits = exits
            self.driver.set_exits(position, exits)

    def _admit(self) -> None:
        """Give the free places to the flat assets of the highest priority, and drop the others' orders."""
        applicants, self._applicants = self._applicants, []
        after = {position: position.ordered for position in self.positions if position.awaits_fill}
        after |= {position: units for position, units, _ in self.waiting}
        applying = {decision[0] for decision, _ in applicants}
        others = (position for position in self.positions if position not in applying)
        taken = sum(after.get(one, one.units) != 0 or bool(one.entries) for one in others)
        free, priority = (self.program.max_positions or 0) - taken, self._formulas.priority
        if priority and 0 < free < len(applicants):
            priorities = [priority(*self._values(decision[0])) for decision, _ in applicants]
            applicants = [applicants[place] for place in by_priority(priorities)]
        for place, (decision, entries) in enumerate(applicants):
            if entries:
                self._set_entries(decision[0], entries if place < free else ())
            elif place < free:
                self._order(decision)

    def _order(self, decision: Decision) -> None:
        position = decision[0]
        if position.exits:
            position.exits = ()
            self.driver.set_exits(position, ())
        elif position.entries:
            self._set_entries(position, ())
        self.waiting.append(decision)

    def _set_entries(self, position: Position, entries: Entries) -> None:
        """They live for one bar, so the next close always acts. The same again are left resting."""
        if entries:
            position.acts_on = EVERY_SIGNAL
        if entries != position.entries:
            position.entries = entries
            self.driver.set_entries(position, entries)
