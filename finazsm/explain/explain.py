"""Two books in, one explanation out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from finazsm.explain import details
from finazsm.explain.book import Book, Market, on_common_ground, spans
from finazsm.explain.causes import CAUSES, Found, Split, Tolerance
from finazsm.explain.clock import Series, fit, without_latency, zone_shifts
from finazsm.explain.legs import END, Legs, legs_of
from finazsm.explain.money import decimal
from finazsm.explain.reason_names import REASONS
from finazsm.explain.zone_flag import zone_flag
from finazsm.market.bars import Floats, Ints

ONLY_DUST = Tolerance()
MOST_DIGITS = 27  # so that the parts add up in a reader's `decimal` too, which keeps 28


@dataclass(frozen=True)
class Leg:
    time: int | None  # None for a position left open, whose price is the mark
    units: float
    price: float
    fees: float  # of its whole trade


@dataclass(frozen=True)
class Cause:
    cause: str
    reason: str | None
    side: str | None  # "a" or "b": the one that the reason is said of
    follows: bool  # whether it only comes of an earlier difference
    trades: int
    profit: Decimal
    # Where it first shows:
    time: int
    symbol: int
    legs: tuple[Leg | None, ...]
    detail: str = ""  # more of the reason, with {a} and {b} for the sides
    remedy: str | None = None  # likewise: the setting that mends it, where the engine is known


@dataclass(frozen=True, eq=False)
class Explanation:
    books: tuple[Book, Book]  # on common symbols and one time zone
    series: Series
    profit: tuple[Decimal, Decimal]
    gap: Decimal
    trades: tuple[int, int]
    agreeing: int  # trades
    causes: tuple[Cause, ...]  # first causes, then what follows; each in order of time
    notes: tuple[str, ...]
    zone_flag: str | None  # the flag that mends a difference of time zone

    @property
    def same(self) -> bool:
        return all(cause.reason == "tolerance" for cause in self.causes)

    @property
    def first_causes(self) -> list[Cause]:
        return [cause for cause in self.causes if not cause.follows and cause.reason != "tolerance"]

    @property
    def numbered(self) -> bool:
        return any(book.numbered and len(book) for book in self.books)


def explain(a: Book, b: Book, market: Market, tolerance: Tolerance = ONLY_DUST) -> Explanation:
    """`market` may be empty. With no dust allowed, times too are taken as they are."""
    a, b, series, notes = on_common_ground(a, b, market)
    numbered = any(book.numbered and len(book) for book in (a, b))
    books, stated = [a, b], [a.time, b.time]
    if tolerance.dust and not numbered:
        books = [replace(book, time=without_latency(book.time)) for book in books]
        for side, shift in enumerate(zone_shifts(books[0], books[1], series)):
            book = books[side]
            order = np.lexsort((book.time - shift, book.symbol))
            books[side], stated[side] = replace(book, time=book.time - shift).take(order), book.time[order]
    marks, valued_by_source = _marks(books, series)
    sides, places = legs_of(books, stated, marks)
    split = Split(books, sides, places, series, numbered, tolerance)
    found = split.differences()

    kinds = _kinds(found)
    amounts = [legs.profit for legs in sides] + [int(found.amount[own].sum()) for own in kinds]
    amounts, shown = _balanced(amounts, places)
    profit = [decimal(own, shown) for own in amounts]
    held = [legs.symbol[(legs.time == END) & (legs.size != 0)] for legs in sides]
    by_source = np.concatenate([own[at] for own, at in zip(valued_by_source, held, strict=True)])
    if by_source.any():
        notes.append("A position left open is valued at the last price that its source gives.")
    if not by_source.all():
        mark = (
            "the last close" if market else "the last price in either table. Pass --data for the last close"
        )
        notes.append(f"A position left open is valued at {mark}.")
    if a.states_fees != b.states_fees and len(a) and len(b):
        notes.append(
            f"The fees of {(b if a.states_fees else a).name} are unknown, so the two cannot agree. Give it a "
            "column `fee`, with 0 if it paid none."
        )
    notes += [
        f"Most fills of {book.name} lie outside their bars. Check --data, and --timezone."
        for book in books
        if market and len(book) and fit(book, series) < 0.5
    ]
    differing = np.zeros(len(split.heads), bool)
    differing[split.unit[found.row[found.reason != REASONS.index("tolerance")]]] = True
    causes = [_cause(found, own, gain, split, places) for own, gain in zip(kinds, profit[2:], strict=True)]
    notes += details.look_ahead_notes(found, split)
    return Explanation(
        (books[0], books[1]),
        series,
        (profit[0], profit[1]),
        decimal(amounts[1] - amounts[0], shown),
        (_count(sides[0]), _count(sides[1])),
        int(np.count_nonzero(~differing & (split.when[split.heads] != END))),
        tuple(sorted(causes, key=lambda c: (c.reason == "tolerance", c.follows, c.time))),
        tuple(notes),
        zone_flag(books, stated) if any(cause.reason == "time_zone" for cause in causes) else None,
    )


def _count(legs: Legs) -> int:
    """Each fill of a loose trade counts as one, as it does in a cause."""
    return int(np.count_nonzero(~legs.loose) + np.count_nonzero(legs.loose[legs.trade] & (legs.time != END)))


def _marks(books: Sequence[Book], series: Series) -> tuple[list[Floats], list[np.ndarray]]:
    """For each side and symbol, the price of an open position, and whether a source gave it.

    A side that gives none takes the other's, so that a position that they share is no difference. Failing
    that, it takes the last close, or with no bars the last price in either table.
    """
    ends = [{symbol: rows.stop - 1 for symbol, rows in spans(book.symbol)} for book in books]
    prices, given = np.zeros((2, len(series))), np.zeros((2, len(series)), bool)
    for symbol, (name, bars) in enumerate(zip(books[0].symbols, series, strict=True)):
        marks = [book.marks.get(name) for book in books]
        fills = [
            (int(book.time[end[symbol]]), float(book.price[end[symbol]])) if symbol in end else (-END, 0.0)
            for book, end in zip(books, ends, strict=True)
        ]
        usual = bars.close[-1] / 10**bars.decimals if bars else max(fills)[1]
        for side in (0, 1):
            other = marks[1 - side]
            mark = marks[side] or (other if other and other[0] >= fills[side][0] else None)
            prices[side, symbol], given[side, symbol] = (mark[1], True) if mark else (usual, False)
    return list(prices), list(given)


def _leg(legs: Legs, index: int, places: int) -> Leg | None:
    if index < 0:
        return None
    trade, time = legs.trade[index], int(legs.stated[index])
    own = slice(index, index + 1) if legs.loose[trade] else slice(legs.first[trade], legs.last[trade] + 1)
    fees = int(legs.fee[own].sum()) / 10**places
    return Leg(None if time == END else time, float(legs.size[index]), float(legs.price[index]), fees)


def _kinds(found: Found) -> list[Ints]:
    """The differences that make each row of the answer."""
    kind = ((found.cause * len(REASONS) + found.reason) * 3 + found.side + 1) * 2 + found.follows
    return [np.flatnonzero(kind == code) for code in np.flatnonzero(np.bincount(kind))]


def _balanced(amounts: list[int], places: int) -> tuple[list[int], int]:
    """Both profits and then the causes, such that they add up; and their decimal places.

    Dust is in no cause, so it comes off the profit that has more digits.
    """
    if (cut := min(len(str(sum(map(abs, amounts)))) - MOST_DIGITS, places)) > 0:
        amounts, places = [round(amount, -cut) // 10**cut for amount in amounts], places - cut
    a, b, *causes = amounts
    dust = b - a - sum(causes)
    digits = [len(decimal(own, places).as_tuple().digits) for own in (a, b)]
    off_b = dust > 0 if digits[0] == digits[1] else digits[1] > digits[0]
    return [a, b - dust, *causes] if off_b else [a + dust, b, *causes], places


def _cause(found: Found, own: Ints, profit: Decimal, split: Split, places: int) -> Cause:
    rows, one = found.row[own], own[0]
    earliest = rows[split.when[rows] == split.when[rows].min()]
    row = earliest[split.symbol[earliest].argmin()]
    reason, side = REASONS[found.reason[one]] or None, int(found.side[one])
    return Cause(
        CAUSES[found.cause[one]],
        reason,
        ("a", None, "b")[side + 1],
        bool(found.follows[one]),
        int(np.count_nonzero(np.bincount(split.unit[rows]))),
        profit,
        int(split.when[row]),
        int(split.symbol[row]),
        tuple(_leg(s, at[row], places) for s, at in zip(split.sides, split.rows.legs, strict=True)),
        details.detail(reason, side, rows, split),
        None if found.follows[one] else details.remedy(reason, side, split),
    )
