"""How a side sizes its entries and what it can pay for, as far as its fills and its engine show it."""

from functools import cached_property

import numpy as np

from finazsm.explain.book import Book
from finazsm.explain.clock import Series
from finazsm.explain.evidence import Seen
from finazsm.explain.legs import END, Legs
from finazsm.explain.money import DUST, apart
from finazsm.market.bars import Floats

FEWEST = 5  # entries that must follow a rule


class Sizing:
    """For a side that trades one symbol. With several, nothing here holds."""

    def __init__(self, book: Book, legs: Legs, series: Series) -> None:
        self.book, self.legs = book, legs
        self.entries = Seen(self.legs, self.legs.first, series)
        self.sizes = np.abs(self.entries.size)
        self.single = len(self.book.symbols) == 1
        self.varies = len(self.sizes) > 0 and bool(apart(self.sizes, self.sizes[0], DUST).any())
        self.whole = not (self.legs.size % 1).any()

    def _paid_before(self, time: np.ndarray) -> tuple[Floats, Floats]:
        """The cash that its fills before each time took, and the units that they left it with."""
        book = self.book
        at = np.searchsorted(book.time, time)
        return np.append(0, np.cumsum(book.units * book.price + book.costs))[at], np.append(
            0, book.units.cumsum()
        )[at]

    def _is_share_of_equity_at(self, price: Floats) -> bool:
        """Whether each entry is worth, at that price, one share of the equity then, to within a unit."""
        paid, held = self._paid_before(self.entries.time)
        gained, known = held * price - paid, np.isfinite(price)
        if known.sum() < FEWEST:
            return False
        price, gained, sizes = price[known], gained[known], self.sizes[known]
        worth = (sizes + 0.5 * self.whole) * price
        terms = np.column_stack([np.ones(len(worth)), gained])
        missed = np.abs(worth - terms @ np.linalg.lstsq(terms, worth)[0])
        return bool(
            (
                missed <= 0.8 * self.whole * price + 2e-4 * worth * (held[known] != 0).any() + 1e-6 * worth
            ).all()
        )

    @cached_property
    def basis(self) -> str | None:
        """Either "close" or "fill", if that price explains its sizes and the other does not."""
        if not (self.single and self.varies):
            return None
        close, fill = map(self._is_share_of_equity_at, (self.entries.of_bar("close", 1), self.entries.price))
        return None if close == fill else "close" if close else "fill"

    def buying_power(self, time: np.ndarray, price: Floats) -> Floats:
        """What a new position may cost at each time, once any old one is closed. NaN if unknown."""
        state = self.book.state
        if not (self.single and state and state.cash is not None):
            return np.full(len(time), np.nan)
        paid, held = self._paid_before(time)
        return (state.cash - paid + held * price) * state.leverage

    def refused(self, other: Seen, their: "Sizing") -> np.ndarray:
        """For entries of the other side, whether this side's engine refused that order for lack of cash."""
        state, series = self.book.state, other.series[0]
        if state and state.refused is not None and self.single and series is not None:
            made = np.searchsorted(series.timestamp, np.array(state.refused, np.int64) + 1_000, "right") - 1
            return other.enters & (
                np.isin(other.bar, made + 1) | (np.isin(other.bar, made) & other.at("close"))
            )
        return other.enters & (self.wanted_cost(other, their) > self.buying_power(other.time, other.price))

    def wanted_cost(self, other: Seen, their: "Sizing") -> Floats:
        """Of its own usual size, at the other side's entries. NaN for a side whose sizes follow its cash."""
        if self.varies:
            _, own, theirs = np.intersect1d(self.entries.time, their.entries.time, return_indices=True)
            if not len(own) or apart(self.sizes[own], their.sizes[theirs], DUST).any():
                return np.full(len(other.time), np.nan)
        size = np.abs(other.size) if self.varies or not len(self.sizes) else self.sizes[0]
        turnover = np.abs(self.book.units * self.book.price).sum()
        rate = self.book.fee.sum() / turnover if turnover else 0
        return np.where(other.time == END, np.nan, size * np.abs(other.price) * (1 + rate))

    def cut(self, own: Seen, other: Seen, their: "Sizing") -> np.ndarray:
        """For entries of both sides, whether this one's is smaller because it took all its cash."""
        power = self.buying_power(own.time, own.price)
        spent = power - np.abs(own.size * own.price) <= np.abs(own.price) * self.whole + 0.01 * power
        smaller = (
            own.enters & (np.abs(own.size) < np.abs(other.size)) & (np.abs(other.size * other.price) > power)
        )
        # Where both sides always invest all that they have, nothing was cut.
        same_rule = not their.varies or (own.enters & ~spent & ~apart(own.size, other.size, DUST)).sum() > 1
        return smaller & spent & same_rule
