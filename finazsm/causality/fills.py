"""One run's fills, in a form in which two runs on different bars can be compared."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from finazsm.explain.book import Book, market_of, on_common_ground
from finazsm.explain.clock import LATENCY
from finazsm.explain.symbols import in_parameters
from finazsm.market.bars import Bars

DUST = 1e-9  # relative: floats that differ by less are equal
USUAL_SHARE = 0.3  # an offset from the open that so many of a side's fills have is its slippage


class Fill(NamedTuple):
    bar: int
    asset: int
    side: int
    price: float  # in the data's currency
    quantity: float

    def equals(self, other: "Fill", sized: bool = True) -> bool:
        amounts = zip(self[3 : 4 + sized], other[3 : 4 + sized], strict=True)
        return self[:3] == other[:3] and all(math.isclose(a, b, rel_tol=DUST) for a, b in amounts)


def fills_of(book: Book, bars: Bars) -> list[Fill]:
    """Those of a run on these bars."""
    market = market_of(bars)
    book, places = on_common_ground(book, book, market)[0], {symbol: at for at, symbol in enumerate(market)}
    assets = [
        places.get(in_parameters(symbol), 0) if symbol not in places else places[symbol]
        for symbol in book.symbols
    ]
    rows = np.maximum(bars.times.searchsorted(book.time + LATENCY, "right") - 1, 0)
    columns = (column.tolist() for column in (rows, book.symbol, book.units, book.price))
    return [
        Fill(row, assets[symbol], 1 if units > 0 else -1, price, abs(units))
        for row, symbol, units, price in zip(*columns, strict=True)
    ]


def merged(fills: Iterable[Fill]) -> list[Fill]:
    """In order, with the parts of one fill added up: a table of trades splits an entry by its exits."""
    total: dict[tuple[int, int, int, float], float] = defaultdict(float)
    for fill in fills:
        total[fill.bar, fill.asset, fill.side, float(f"{fill.price:.12g}")] += fill.quantity
    return [Fill(*key, quantity) for key, quantity in sorted(total.items())]


def unmatched(fills: Sequence[Fill], others: Sequence[Fill], sized: bool = True) -> list[Fill]:
    """Those that `others` does not have."""
    alike: dict[tuple[int, ...], list[Fill]] = defaultdict(list)
    for other in others:
        alike[other[:3]].append(other)
    return [fill for fill in fills if not any(fill.equals(other, sized) for other in alike[fill[:3]])]


def open_since(fills: Iterable[Fill]) -> dict[int, int]:
    """For each asset that is held after these fills, the bar in which it was last flat or changed sides."""
    held: dict[int, float] = defaultdict(float)
    since = {}
    for fill in fills:
        before, after = held[fill.asset], held[fill.asset] + fill.side * fill.quantity
        held[fill.asset] = after = 0 if abs(after) < DUST * fill.quantity else after
        if before * after <= 0:
            since[fill.asset] = fill.bar
    return {asset: bar for asset, bar in since.items() if held[asset]}


def priced_at(column: str, fills: Sequence[Fill], bars: Bars) -> set[Fill]:
    """The fills at their bar's open or close, exactly or with the slippage that is usual among them."""
    offsets = {}
    for fill in fills:
        asset = bars.assets[fill.asset]
        row = min(int(asset.timestamp.searchsorted(bars.times[fill.bar])), len(asset) - 1)
        price = getattr(asset, column)[row] / 10**bars.decimals
        offsets[fill] = (
            (fill.side, "×", round(fill.price / price, 9)),
            (fill.side, "+", round(fill.price - price, 9)),
        )
    counts = Counter(offset for both in offsets.values() for offset in both)
    usual = max(3, USUAL_SHARE * len(fills) / 2)
    return {
        fill for fill, both in offsets.items() if both[0][2] == 1 or max(counts[one] for one in both) >= usual
    }
