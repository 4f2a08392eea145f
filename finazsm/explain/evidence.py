"""What the bars, and the rest of a side's trades, say about some of its legs."""

from functools import cached_property

import numpy as np

from finazsm.explain.book import spans
from finazsm.explain.clock import Series, bar_at
from finazsm.explain.legs import END, Legs
from finazsm.explain.money import DUST, apart
from finazsm.market.bars import Floats, Ints

MOST = 0.8  # the share of a side's fills that makes something its rule


class Seen:
    """Some legs of one side. What only bars can show is NaN without them, so no test of it holds."""

    def __init__(self, legs: Legs, index: Ints, series: Series) -> None:
        self.legs, self.index, self.series = legs, index, series
        self.time, self.price, self.key = legs.time[index], legs.price[index], legs.key[index]
        self.size, self.trade, self.symbol = legs.size[index], legs.trade[index], legs.symbol[index]
        self.entry = legs.first[self.trade]
        self.entry_price = legs.price[self.entry]
        self.direction = legs.direction[self.trade]
        self.virtual = self.time == END
        self.enters = self.entry == index
        self.exits = (legs.last[self.trade] == index) & ~self.virtual
        self.reduces = (self.size * self.direction < 0) & ~self.virtual  # an exit, or a part of one
        self._columns: dict[tuple[str, int], Floats] = {}

    @cached_property
    def _by_symbol(self) -> list[tuple[int, Ints]]:
        order = np.argsort(self.symbol, kind="stable")
        return [(symbol, order[rows]) for symbol, rows in spans(self.symbol[order])]

    def _bar(self, time: Ints) -> Floats:
        found = np.full(len(time), -1)
        for symbol, rows in self._by_symbol:
            if (bars := self.series[symbol]) is not None:
                found[rows] = bar_at(time[rows], bars)
        return np.where(found < 0, np.nan, found)

    @cached_property
    def bar(self) -> Floats:
        return self._bar(self.time)

    @cached_property
    def entry_bar(self) -> Floats:
        return self._bar(self.legs.time[self.entry])

    @cached_property
    def tick(self) -> Floats:
        return np.array([10.0**-bars.decimals if bars else np.nan for bars in self.series])[self.symbol]

    def of_bar(self, column: str, back: int = 0) -> Floats:
        """A price of each leg's bar, or of one before it."""
        if column == "midpoint":
            return (self.of_bar("high", back) + self.of_bar("low", back)) / 2
        if (column, back) not in self._columns:
            found = np.full(len(self.time), np.nan)
            for symbol, rows in self._by_symbol:
                if len(rows := rows[self.bar[rows] >= back]):
                    found[rows] = getattr(self.series[symbol], column)[self.bar[rows].astype(int) - back]
            self._columns[column, back] = found * self.tick
        return self._columns[column, back]

    def at(self, column: str, back: int = 0) -> np.ndarray:
        return np.abs(self.price - self.of_bar(column, back)) <= self.tick * 0.501

    def beyond(self, back: int = 0) -> np.ndarray:
        """Whether the price is outside a bar's range."""
        low, high = self.of_bar("low", back), self.of_bar("high", back)
        return (self.price < low - self.tick / 2) | (self.price > high + self.tick / 2)

    @cached_property
    def at_level(self) -> np.ndarray:
        """An exit within its bar, at neither the open nor the close, as only a resting order makes."""
        inside = (self.bar >= 0) & ~(self.at("open") | self.at("close") | self.beyond())
        return self.exits & inside & ~self._one_order(self.index)

    @cached_property
    def gain(self) -> Floats:
        """For each unit, since the trade's entry."""
        return self.direction * (self.price - self.entry_price)

    @cached_property
    def flips(self) -> np.ndarray:
        """Whether the leg opens a trade with the order that closed the last one."""
        return self.enters & self._one_order(self.index - 1)

    def _one_order(self, index: Ints) -> np.ndarray:
        """Whether each leg and the next are of one time, price and direction."""
        legs, after = self.legs, np.minimum(index + 1, len(self.legs.key) - 1)
        alike = (legs.key[index] == legs.key[after]) & ~apart(legs.price[index], legs.price[after], DUST)
        return (index >= 0) & (after > index) & alike & (legs.size[index] * legs.size[after] > 0)

    def ended(self, other: Legs) -> Ints:
        """The key at which the other side ends the last trade that it began before each leg, or -1."""
        return np.append(other.key[other.last], -1)[np.searchsorted(other.key[other.first], self.key) - 1]
