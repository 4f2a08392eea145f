"""From fills to trades. A trade runs from flat to flat, and its legs are its fills in one form for all.

A flip is two legs, the parts of an order filled at one time are one, and a trade left open ends in a
virtual leg at the mark. So the units of every trade add up to zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from finazsm.explain.book import Book, spans
from finazsm.explain.money import DUST, Digits, apart, share
from finazsm.market.bars import Floats, Ints

END = np.iinfo(np.int64).max  # the time of a virtual leg
SPARE_PLACES = 2  # for the shares of a fee
FLAT = 1e-11  # of the largest order: what sums of fractional sizes leave over


@dataclass(frozen=True, eq=False)
class Legs:
    """Sorted by symbol and time. `units`, `rate` and the money (`cost`, `fee`, `adjustment`) are exact."""

    symbol: Ints
    time: Ints
    stated: Ints  # the time as the table has it, before any change of zone
    key: Ints  # orders the legs of both sides by symbol and time
    trade: Ints
    units: np.ndarray
    rate: np.ndarray  # the money for one of `units`, in the leg's first fill
    cost: np.ndarray
    fee: np.ndarray
    adjustment: np.ndarray
    size: Floats  # `units` as the table has them
    price: Floats
    loose: np.ndarray  # for each trade: see `_offsets`
    steps: tuple[float, float]  # the last decimal place that the table uses, of prices and of fees

    @cached_property
    def first(self) -> Ints:
        """Each trade's first leg."""
        return np.flatnonzero(np.diff(self.trade, prepend=-1))

    @cached_property
    def last(self) -> Ints:
        return np.flatnonzero(np.diff(self.trade, append=-1))

    @cached_property
    def direction(self) -> Ints:
        return np.where(self.loose, 0, np.sign(self.size[self.first])).astype(np.int64)

    @property
    def profit(self) -> int:
        return -sum(int(own.sum()) for own in (self.cost, self.fee, self.adjustment))


def _running(values: np.ndarray, symbol: Ints) -> np.ndarray:
    total = values.copy()
    for _, rows in spans(symbol):
        total[rows] = values[rows].cumsum()
    return total


def _positions(units: np.ndarray, symbol: Ints) -> np.ndarray:
    """After each fill, with what is only dust of a position taken for none."""
    held = _running(units, symbol)
    for _, rows in spans(symbol):
        own = held[rows]
        if dust := int(np.abs(units[rows]).max() * FLAT):
            flat = np.maximum.accumulate(np.where(np.abs(own) <= dust, np.arange(len(own)), -1))
            held[rows] = own - np.where(flat >= 0, own[flat], 0)
    return held


def _offsets(books: Sequence[Book], keys: Sequence[Ints], width: int) -> list[Ints]:
    """For each fill, the number of the loose stretch that it is in, or 0.

    After a fill that only one side has, both may go on making the same fills from different positions.
    Their trades then have nothing in common, so the whole stretch is one loose trade, matched by fill.
    """
    moments, where = np.unique(np.concatenate(keys), return_inverse=True)
    places, symbol = np.split(where, [len(keys[0])]), moments // width
    x, y = (np.bincount(at, book.units, len(moments)) for at, book in zip(places, books, strict=True))
    dust = DUST * np.maximum(np.abs(x), np.abs(y))
    held = [np.where(np.abs(own := _running(net, symbol)) > dust, own, 0) for net in (x, y)]
    after = apart(held[0], held[1], DUST)
    before = np.append(False, after[:-1] & (np.diff(symbol) == 0))
    stretch = np.cumsum(after & ~before) * (after | before)
    echo = before & (x != 0) & ~apart(x, y, DUST)
    unlike = np.sign(held[0]) != np.sign(held[1])
    loose = stretch[1:][echo[1:] & echo[:-1] & (unlike[1:] | unlike[:-1])]
    return [np.where(np.isin(stretch, loose), stretch, 0)[at] for at in places]


def legs_of(books: Sequence[Book], stated: Sequence[Ints], marks: Sequence[Floats]) -> tuple[list[Legs], int]:
    """Both sides' legs, and the decimal places of their money. `marks` has each side's price by symbol."""
    times, rank = np.unique(np.concatenate([book.time for book in books]), return_inverse=True)
    width = len(times) + 1
    keys = [
        book.symbol * width + own for book, own in zip(books, np.split(rank, [len(books[0])]), strict=True)
    ]
    units, prices, fees = ([Digits.of(getattr(b, name)) for b in books] for name in ("units", "price", "fee"))
    mark = [Digits.of(own) for own in marks]
    adjustments = [Digits.of(np.zeros(0) if b.adjustment is None else b.adjustment) for b in books]
    unit_places = max(digits.most for digits in units)
    price_places = max(digits.most for digits in (*prices, *mark))
    places = max(unit_places + price_places, *(d.most for d in (*fees, *adjustments))) + SPARE_PLACES
    dearest = max(1.0, *(np.abs(x).max(initial=0) for x in (*marks, *(book.price for book in books))))
    most = sum(
        (1 + np.abs(book.units).sum()) * dearest + np.abs(book.fee).sum() + np.abs(book.costs).sum()
        for book in books
    )
    wide = bool(most * 10.0**places > 2**59)  # money needs Python's integers, and perhaps units do too
    held_most = max(np.abs(_running(book.units, book.symbol)).max(initial=0) for book in books)
    many = bool(held_most * 10.0**unit_places > 2**59)

    def one(side: int, stretch: Ints) -> Legs:
        book = books[side]
        held = _positions(units[side].at(unit_places, many), book.symbol)
        opens = np.diff(book.symbol, prepend=-1) != 0
        before = np.where(opens, 0, np.roll(held, 1))
        flips = (np.sign(before) * np.sign(held) < 0) & (stretch == 0)
        opens |= (before == 0) & ((stretch == 0) | (stretch != np.roll(stretch, 1)))

        fill = np.repeat(np.arange(len(book)), 1 + flips)
        second = np.flatnonzero(np.diff(fill, prepend=-1) == 0)
        size, opens = (held - before)[fill], opens[fill]

        def shared(amounts: Digits) -> np.ndarray:
            """Between the two legs of a flip, by their units."""
            own = amounts.at(places, wide)[fill]
            own[second] = share(own[second], held[flips], size[second])
            own[second - 1] -= own[second]
            return own

        fee = shared(fees[side])
        adjustment = np.zeros_like(fee) if book.adjustment is None else shared(adjustments[side])
        size[second - 1], size[second], opens[second] = -before[flips], held[flips], True
        rate = prices[side].at(places - unit_places, wide)[fill]

        turns = np.diff(keys[side][fill], prepend=-1) | np.diff(book.units[fill] > 0, prepend=False)
        starts = np.flatnonzero(opens | (turns != 0))
        size, cost, fee, adjustment = (
            np.add.reduceat(x, starts) for x in (size, size * rate, fee, adjustment)
        )
        fill, rate, trade = fill[starts], rate[starts], opens[starts].cumsum() - 1

        first = np.flatnonzero(opens[starts])
        left, loose = np.add.reduceat(size, first), np.add.reduceat(stretch[fill], first) > 0
        unended = np.flatnonzero((left != 0) | loose)
        at, symbol = np.append(first[1:], len(fill))[unended], book.symbol[fill[first[unended]]]
        marked = mark[side].at(places - unit_places, wide)[symbol]
        size, cost = np.insert(size, at, -left[unended]), np.insert(cost, at, -left[unended] * marked)
        rate = np.insert(rate, at, marked)
        real = size.astype(float)
        price = np.divide(cost.astype(float), real, out=rate.astype(float), where=real != 0)
        return Legs(
            np.insert(book.symbol[fill], at, symbol),
            np.insert(book.time[fill], at, END),
            np.insert(stated[side][fill], at, END),
            np.insert(keys[side][fill], at, symbol * width + width - 1),
            np.insert(trade, at, unended),
            size,
            rate,
            cost,
            np.insert(fee, at, 0),
            np.insert(adjustment, at, 0),
            real / 10.0**unit_places,
            price / 10.0 ** (places - unit_places),
            loose,
            (10.0 ** -prices[side].most, 10.0 ** -fees[side].most),
        )

    return [one(side, stretch) for side, stretch in enumerate(_offsets(books, keys, width))], places
