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

    def exit_reached(self, high_first: bool) -> tuple[int, bool] | None:
        """The price of the exit that fills in this bar, and whether the bar reaches both levels.

        A short position mirrors a long one, so every price is multiplied by the side.
        """
        side, columns = self.side, self.columns
        high, low = columns["high"][self.at], columns["low"][self.at]
        worst, best = (low, high) if side > 0 else (-high, -low)
        stop = -math.inf if self.stop is None else side * self.stop
        target = math.inf if self.target is None else side * self.target
        stopped, reached = worst <= stop, best >= target
        if not (stopped or reached):
            return None
        opening, both = side * self.price("open"), stopped and reached
        if both and high_first:
            stopped = opening <= stop or (opening < target and side < 0)
        return side * int(min(opening, stop) if stopped else max(opening, target)), both
