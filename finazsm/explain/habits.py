"""What all of a side's trades say about how it works. A reason must fit that, and not one fill alone."""

from functools import cached_property

import numpy as np

from finazsm.explain.book import Book
from finazsm.explain.clock import Series
from finazsm.explain.evidence import MOST, Seen
from finazsm.explain.legs import Legs
from finazsm.explain.levels import Levels
from finazsm.explain.sizing import Sizing
from finazsm.market.bars import Ints

FEWEST_EXITS = 3  # that show a habit, where others are at levels and might hit that price by chance


class Habits:
    def __init__(self, book: Book, legs: Legs, series: Series) -> None:
        self.book, self.legs, self.series = book, legs, series

    @cached_property
    def every_leg(self) -> Seen:
        return Seen(self.legs, np.arange(len(self.legs.key)), self.series)

    @cached_property
    def levels(self) -> Levels:
        return Levels(self.legs, self.series)

    @cached_property
    def sizing(self) -> Sizing:
        return Sizing(self.book, self.legs, self.series)

    @cached_property
    def exits_on_entry_bars(self) -> bool:
        own = self.every_leg
        return bool((own.reduces & (own.bar == own.entry_bar) & ~own.at("close")).any())

    def fills_at(self, price: str) -> tuple[bool, bool]:
        """Whether its entries, and its exits at the market, are at that price of their bar as a rule."""
        own = self.every_leg
        there = own.at(price)
        shown = there if price == "open" else there & ~own.at("open")  # an open explains a fill first
        entries = bool((shown & own.enters).any() and there[own.enters].mean() >= MOST)
        market = own.reduces & (there | ~own.at_level)
        enough = FEWEST_EXITS if (own.reduces & ~market).any() and not entries else 1
        return entries, bool((shown & market).sum() >= enough and (entries or there[market].mean() >= MOST))


class Observed(Seen):
    """Some legs of a side whose habits are known."""

    def __init__(self, habits: Habits, index: Ints) -> None:
        super().__init__(habits.legs, index, habits.series)
        self.habits = habits

    def usually_at(self, price: str) -> np.ndarray:
        """Whether each is at that price of its bar, as such fills of this side are."""
        return self.at(price) & np.where(self.reduces, *self.habits.fills_at(price)[::-1])

    @cached_property
    def triggered(self) -> np.ndarray:
        """An exit by a stop or a target, within its bar or at an open beyond the level."""
        return self.exits & self.habits.levels.ended[self.trade]
