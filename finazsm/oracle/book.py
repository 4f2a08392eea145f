"""One asset's position and orders, and which of those a bar reaches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from finazsm.oracle.operators import Columns, Stream


class MarketOrder(NamedTuple):
    side: int  # to hold afterwards; 0 for flat
    lots: int | None  # likewise. None: a share of the cash at the fill
    close: int = 0  # the deciding one, if it opens a position
    stop: int | None = None  # that position's levels
    target: int | None = None


class EntryOrder(NamedTuple):
    side: int
    lots: int  # to hold afterwards
    level: int
    above: bool  # whether a rise reaches it, as it does a buy stop and a sell limit
    stop: int | None  # the position's distances from the fill
    target: int | None


@dataclass(slots=True, eq=False)
class Book:
    asset: int
    columns: Columns
    rows: Stream
    at: int = -1  # its latest bar, among its own
    row: Any = None  # its lines there
    lots: int = 0  # negative for a short
    side: int = 0
    entry_price: int = 0
    best_price: int = 0
    opened_after: int = 0  # its last bar to close before the position's first fill, or with it
    stop: int | None = None
    target: int | None = None
    trailed: int = 0  # the price that a trailing stop follows
    closed_in: int = -1  # the last bar in which a level closed the position
    order: MarketOrder | None = None  # waiting for its next bar
    entries: Sequence[EntryOrder] = ()  # likewise; the purchase first

    def price(self, name: str) -> int:
        return self.columns[name][self.at]

    @property
    def takes_a_place(self) -> bool:
        return bool(self.order.side if self.order else self.side or self.entries)

    def entry_reached(self, high_first: bool) -> tuple[EntryOrder, int, bool] | None:
        """The entry that fills in this bar, its price, and whether the bar reaches both."""
        opening, high, low = self.price("open"), self.price("high"), self.price("low")
        reached = [one for one in self.entries if (high >= one.level if one.above else low <= one.level)]
        if not reached:
            return None
        prices = {one: max(opening, one.level) if one.above else min(opening, one.level) for one in reached}
        if high_first:
            reached.sort(key=lambda one: 0 if prices[one] == opening else 1 if one.above else 2)
        return reached[0], prices[reached[0]], len(reached) > 1

    def take_in_bar(self) -> bool:
        """Update the position's best price, and say whether the bar reaches one of its levels."""
        high, low, stop, target = (
            self.columns["high"][self.at],
            self.columns["low"][self.at],
            self.stop,
            self.target,
        )
        if self.side > 0:
            if high > self.best_price:
                self.best_price = high
            return (stop is not None and low <= stop) or (target is not None and high >= target)
        if low < self.best_price:
            self.best_price = low
        return (stop is not None and high >= stop) or (target is not None and low <= target)

    def exit(self, high_first: bool) -> tuple[int, bool]:
        """In a bar that reaches a level: the price of the fill, and whether it reaches both.

        A short position mirrors a long one, so every price is multiplied by the side.
        """
        side = self.side
        opening, ends = side * self.price("open"), (side * self.price("low"), side * self.price("high"))
        stop = -math.inf if self.stop is None else side * self.stop
        target = math.inf if self.target is None else side * self.target
        stopped = min(ends) <= stop
        if (both := stopped and max(ends) >= target) and high_first:
            stopped = opening <= stop or (opening < target and side < 0)
        return side * int(min(opening, stop) if stopped else max(opening, target)), both
