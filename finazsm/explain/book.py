"""One side of a comparison: its fills in the data's currency, whatever table they came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise

import numpy as np

from finazsm.errors import BadInput
from finazsm.explain.engine_state import EngineState
from finazsm.explain.symbols import common_names, in_parameters, listed, matched, spellings
from finazsm.market.bars import Bars, Floats, Ints
from finazsm.trading.lots import scaled

Market = Mapping[str, Bars]


@dataclass(frozen=True, eq=False)
class Book:
    """Fills of one time and symbol stand in the order in which they happened."""

    name: str
    time: Ints  # nanoseconds since 1970, or the numbers of bars if `numbered`
    units: Floats  # a sale is negative; contracts are times their point value
    price: Floats
    fee: Floats
    symbol: Ints  # indexes `symbols`
    symbols: tuple[str, ...] = ("",)
    numbered: bool = False
    states_fees: bool = True  # if not, they are unknown, and `fee` is all 0
    #: For each fill, a cost that makes the profit the source's own, but is no fee: it comes of another
    #: currency if `converted`, and else of prices that the source has rounded.
    adjustment: Floats | None = None
    converted: bool = False
    reconciled: bool = False  # whether the source states a profit, which ours was found to equal
    zone: str | None = None  # the zone that its times were read in, if they state none
    #: The time and price at which the table itself values an open position, by symbol.
    marks: Mapping[str, tuple[int, float]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    may_omit_open: bool = False  # whether it is a table of trades, which may list only the closed ones
    state: EngineState | None = None  # where it is an engine's own result

    @classmethod
    def empty(cls, name: str) -> "Book":
        whole, real = np.empty(0, np.int64), np.empty(0)
        return cls(name, whole, real, real, real, whole)

    @property
    def costs(self) -> Floats:
        """What each fill takes from the profit, apart from its price."""
        return self.fee if self.adjustment is None else self.fee + self.adjustment

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: np.ndarray | slice) -> "Book":
        columns = ("time", "units", "price", "fee", "symbol", *["adjustment"] * (self.adjustment is not None))
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    @property
    def traded(self) -> list[str]:
        return [self.symbols[index] for index in np.flatnonzero(np.bincount(self.symbol))]

    def renamed(self, names: Mapping[str, str], symbols: Sequence[str]) -> "Book":
        """With each traded symbol called by its entry in `names`, and indexed in `symbols`."""
        places = {symbol: index for index, symbol in enumerate(symbols)}
        index = np.array([places.get(names.get(old, old), 0) for old in self.symbols], np.int64)
        marks = {names[old]: mark for old, mark in self.marks.items() if old in names}
        return replace(self, symbol=index[self.symbol], symbols=tuple(symbols), marks=marks)


class Portfolio(dict[str, Bars]):
    """A market whose assets ran together, so that their bars are numbered over all their stamps."""

    def __init__(self, bars: Bars) -> None:
        super().__init__(zip(bars.symbols, bars.assets, strict=True))
        self.bars = bars


def market_of(bars: Bars) -> Market:
    """One asset's bars, under no name, or a portfolio's by symbol."""
    return Portfolio(bars) if bars.symbols else {"": bars}


def times_of(market: Market, series: Bars | None = None) -> Ints:
    """The stamps that the bar numbers of one of its series, by default the first, stand for."""
    if isinstance(market, Portfolio):
        return market.bars.times
    return (next(iter(market.values())) if series is None else series).timestamp


def faults(fills: Mapping[str, np.ndarray], market: Market) -> dict[str, np.ndarray]:
    """The rows of an adapter's fills that break each rule of a fill's form."""
    bar, symbol, count = fills["bar"], fills.get("symbol", fills["bar"] * 0), len(times_of(market))
    absent = np.zeros(len(bar), bool)
    if isinstance(market, Portfolio) and not market.bars.shares_dates:
        for place, numbers in enumerate(market.bars.bar_numbers):
            absent[symbol == place] = ~np.isin(bar[symbol == place], numbers)
    return {
        f"bars are numbered from 0 to {count - 1}": (bar < 0) | (bar >= count),
        f"symbols are numbered from 0 to {len(market) - 1}": (symbol < 0) | (symbol >= len(market)),
        "an asset trades only in its own bars, which are numbered over the stamps of all assets": absent,
        "a side is 1 or -1": np.abs(fills["side"]) != 1,
        "a quantity is above 0, and the side has the sign": fills["quantity"] <= 0,
    }


def from_ticks(name: str, fills: Mapping[str, np.ndarray], market: Market, lot: Fraction | int = 1) -> Book:
    """An adapter's fills: in lots and ticks, and with a `symbol` that indexes the market."""
    decimals, symbol = next(iter(market.values())).decimals, fills.get("symbol", fills["bar"] * 0)
    units, price = fills["side"] * scaled(fills["quantity"], 0, lot), scaled(fills["price"], decimals)
    return Book(
        name, fills["bar"], units, price, scaled(fills["fee"], decimals, lot), symbol, tuple(market), True
    )


def spans(symbol: Ints) -> list[tuple[int, slice]]:
    """The rows of each symbol in a sorted column."""
    edges = [*np.flatnonzero(np.diff(symbol, prepend=-1)).tolist(), len(symbol)]
    return [(int(symbol[start]), slice(start, stop)) for start, stop in pairwise(edges)]


def on_common_ground(a: Book, b: Book, market: Market) -> tuple[Book, Book, list[Bars | None], list[str]]:
    """Both books on one list of symbols and one kind of time, sorted; each symbol's bars; and notes."""
    traded, notes = (a.traded, b.traded), []
    if max(map(len, traded)) <= 1 and len(market) <= 1:  # each engine has its own name for the one asset
        named = sorted({name for side in traded for name in side if name and not name.isdigit()}, key=len)
        if len(named) == 2 and named[0].casefold() not in spellings(named[1]):
            notes.append(f"{named[0]} and {named[1]} are taken for the same asset.")
        names = [dict.fromkeys(side, next(iter(market), "")) for side in traded]
    else:
        for book, own in zip((a, b), traded, strict=True):
            if own == [""]:
                raise BadInput(
                    f"{book.name} names no symbols, but there are several. Give it a column `symbol`, or "
                    "choose one with --symbol."
                )
        names = [matched(own, market) for own in traded] if market else common_names(*traded)
    symbols = sorted({name for side in names for name in side.values()}) or [next(iter(market), "")]
    bars = [market.get(symbol, market.get(in_parameters(symbol))) for symbol in symbols]
    if market and (absent := [symbol for symbol, own in zip(symbols, bars, strict=True) if own is None]):
        raise BadInput(
            f"--data has no bars for {listed(absent)}; it has {listed(list(market))}. Give a folder with a "
            "file for each symbol, or choose one with --symbol."
        )
    a, b = (book.renamed(own, symbols) for book, own in zip((a, b), names, strict=True))
    a, b = (_timed(book.take(np.lexsort((book.time, book.symbol))), bars, market) for book in (a, b))
    if a.numbered != b.numbered and len(a) and len(b):
        raise BadInput(
            f"{(a if a.numbered else b).name} numbers its bars, and the other side has times. Pass --data, "
            "with the bars that it ran on."
        )
    return a, b, bars, notes


def _timed(book: Book, bars: Sequence[Bars | None], market: Market) -> Book:
    book = book.take(book.units != 0)
    if not book.numbered or bars[0] is None:
        return book
    time = book.time.copy()
    for symbol, rows in spans(book.symbol):
        stamps = times_of(market, bars[symbol])
        if (outside := (time[rows] < 0) | (time[rows] >= len(stamps))).any():
            raise BadInput(
                f"{book.name} has a fill in bar {time[rows][outside][0]}, but --data has bars 0 to "
                f"{len(stamps) - 1}. Pass the bars that it ran on."
            )
        time[rows] = stamps[time[rows]]
    return replace(book, time=time, numbered=False)
