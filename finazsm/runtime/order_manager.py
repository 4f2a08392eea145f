"""Turns each close's signal into orders, for any engine that calls a strategy bar by bar.

The manager chooses sides, sizes and levels. An engine's `Driver` places, moves and cancels the orders, and
reports the fills. Whether an order is triggered, and at what price, is left to the engine. A driver runs:

    at each open, if it `holds_orders`:    if manager.decided: manager.send()
    for each fill:                         manager.filled(position, units, price)
    at each close, for each asset:         if signal in position.acts_on: manager.at_close(position, signal)
    after the last asset's close:          if manager.decided: manager.after_closes()

The three conditions keep a bar on which nothing happens free of calls, since all this is inside the clock.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import floor
from typing import Any, NamedTuple, Protocol

import numpy as np

from finazsm.language.model import Program
from finazsm.language.orders import SIGNALS, WEIGHTS, ExitOrder, ExitType, MarketOrder, next_side
from finazsm.market.bars import Floats
from finazsm.runtime.arrays import Signals
from finazsm.trading.contract import TIE, Execution, Sizing, Terms

FARTHEST = 2**62  # ticks from the close: past any price, and within 64 bits
EVERY_SIGNAL = frozenset(SIGNALS)
#: For each side, the signals that change it, and what each changes it to.
CHANGES = {
    side: {signal: after for signal in SIGNALS if (after := next_side(signal, side)) != side}
    for side in (-1, 0, 1)
}
ACTS_ON = {side: frozenset(changes) for side, changes in CHANGES.items()}


@dataclass(slots=True, eq=False)
class Position:
    """What is held of one asset. Only the manager writes to it."""

    asset: Any  # whatever the driver keeps for this asset
    units: int = 0  # negative for a short
    side: int = 0
    exits: tuple[ExitOrder, ...] = ()  # those resting, or sent with a market order that has yet to fill
    acts_on: frozenset[int] = ACTS_ON[0]  # at a close with any other signal, there is nothing to do
    best_price: int = 0  # which a trailing stop follows
    awaits_fill: bool = False  # of a market order
    exited: bool = False  # an exit order filled in this bar


class Driver(Protocol):
    """What the manager needs of an engine."""

    def price(self, position: Position, field: str) -> int:
        """The asset's latest "open", "high", "low" or "close"."""

    def order_lines(self, position: Position) -> Sequence[Any]:
        """The value at this close of each of the program's `rules[4:]`, or None where it has none."""

    def place(self, position: Position, order: MarketOrder) -> None: ...

    def move(self, position: Position, order: ExitOrder) -> None:
        """Put this in the place of the position's resting order of that type. There may be none yet."""

    def cancel_exits(self, position: Position) -> None: ...


class Closes(NamedTuple):
    """One asset's signals and order lines, for a driver that has them all beforehand."""

    signals: bytes
    lines: tuple[Floats | None, ...]  # the program's `rules[4:]`

    @classmethod
    def of(cls, signals: Signals, bars: int) -> "Closes":
        summed = np.zeros(bars, np.uint8)
        for name, weight in WEIGHTS.items():
            if (holds := getattr(signals, name)) is not None:
                summed += holds * np.uint8(weight)
        return cls(summed.tobytes(), signals[4:])

    def order_lines(self, bar: int) -> list[Any]:
        return [None if line is None else line.item(bar) for line in self.lines]


#: A position, the side that it is to hold, the deciding close and its exits. A plain tuple is quick to make.
Decision = tuple[Position, int, int, tuple[ExitOrder, ...]]


def sized_at_open(program: Program, terms: Terms) -> bool:
    """Whether a size depends on the next open, so that a driver that can see opens should hold orders."""
    return program.sizing is Sizing.CASH_SHARE and terms.execution is Execution.NEXT_OPEN


class OrderManager:
    """One run's positions and cash. With `holds_orders`, the driver sends a close's orders at the next open.

    A driver that does not hold them where `sized_at_open` gets orders for an amount of cash.
    """

    def __init__(
        self, program: Program, terms: Terms, driver: Driver, assets: Iterable[Any], holds_orders: bool
    ) -> None:
        self.program, self.terms, self.driver, self.holds_orders = program, terms, driver, holds_orders
        self.positions = [Position(asset) for asset in assets]
        self.decided: list[Decision] = []
        self.cash = program.cash  # fees are left out
        self._funds = 0  # what the decided sizes are a share of
        self._has_exits, self._by_cash = program.has_exits, program.sizing is Sizing.CASH_SHARE
        self._trail = program.trail and program.trail.as_integer_ratio()
        self._share = program.share and program.share.as_integer_ratio()

    def filled(self, position: Position, units: int, price: int) -> None:
        """Take in a fill, in the order of execution. One that reverses a position counts as one."""
        self.cash -= units * price
        position.units += units
        position.side = (position.units > 0) - (position.units < 0)
        if position.awaits_fill:
            position.awaits_fill = False
            position.acts_on = EVERY_SIGNAL if self._trail and position.side else ACTS_ON[position.side]
        else:
            position.exited, position.exits, position.acts_on = True, (), EVERY_SIGNAL

    def at_close(self, position: Position, signal: int) -> None:
        if position.exited:  # nothing is decided in that bar
            position.exited, position.acts_on = False, ACTS_ON[0]
        elif (side := CHANGES[position.side].get(signal)) is not None:
            if position.exits:
                self.driver.cancel_exits(position)
                position.exits = ()
            close = self.driver.price(position, "close") if self._share or self._has_exits else 0
            exits = self._first_exits(position, side, close) if side and self._has_exits else ()
            self.decided.append((position, side, close, exits))
        elif self._trail and (side := position.side):
            price = self.driver.price(position, "high" if side > 0 else "low")
            if side * (price - position.best_price) > 0:
                self._move_stop(position, self._trailing_stop(position, side, price))

    def after_closes(self) -> None:
        """Funds are counted now, because by the next open a stop may have filled on a gap."""
        self._funds = self.cash
        if self._share and not self._by_cash:
            price = self.driver.price
            self._funds += sum(held.units * price(held, "close") for held in self.positions if held.units)
        if not self.holds_orders:
            self.send()

    def send(self) -> None:
        """Place the decided orders: those that go flat first, since they free cash for the others."""
        decided, self.decided = self.decided, []
        if len(decided) > 1:
            decided.sort(key=lambda decision: decision[1] != 0)
        for position, side, close, exits in decided:
            if self._share:
                order = self._share_order(position, side, close, exits)
            else:
                order = MarketOrder(side * self.terms.quantity - position.units, exits)
            if order.units or order.cash:
                position.awaits_fill, position.exits = True, order.exits
                self.driver.place(position, order)

    def _share_order(
        self, position: Position, side: int, price: int, exits: tuple[ExitOrder, ...]
    ) -> MarketOrder:
        assert self._share
        budget = max(0, self._funds * self._share[0] // self._share[1])
        if self._by_cash and self.holds_orders:
            price = self.driver.price(position, "open")
        elif side and sized_at_open(self.program, self.terms):
            return MarketOrder(0, exits, budget)
        size = side * (budget // price)
        if self._by_cash:  # counted ahead, as the engine may fill none of these until all are placed
            self._funds -= (size - position.units) * price
        return MarketOrder(size - position.units, exits if size else ())

    def _first_exits(self, position: Position, side: int, close: int) -> tuple[ExitOrder, ...]:
        """A new position's levels. One at or below 0 is left out, since no price reaches it."""
        stop, target = self.driver.order_lines(position)
        stop = self._trailing_stop(position, side, close) if self._trail else _level(close, -side, stop)
        target = _level(close, side, target)
        exits = (ExitOrder(ExitType.STOP, stop),) if stop > 0 else ()
        return (*exits, ExitOrder(ExitType.TARGET, target)) if target > 0 else exits

    def _trailing_stop(self, position: Position, side: int, best_price: int) -> int:
        """The level for a new best price, rounded away from it."""
        assert self._trail
        position.best_price = best_price
        return best_price + side * (-best_price * self._trail[0] // self._trail[1])

    def _move_stop(self, position: Position, level: int) -> None:
        if level > 0 and (stop := ExitOrder(ExitType.STOP, level)) not in position.exits:
            position.exits = (stop, *[order for order in position.exits if order.type is not stop.type])
            self.driver.move(position, stop)


def _level(close: int, direction: int, distance: float | None) -> int:
    return 0 if distance is None else close + direction * floor(min(max(distance + TIE, 1), FARTHEST))
