"""What a function returns, as a book: an engine's own result, or a table."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from finazsm.errors import BadInput
from finazsm.explain.book import Book
from finazsm.explain.sources.engines import Result, result_of
from finazsm.explain.sources.frames import cells_of
from finazsm.explain.sources.options import TableOptions
from finazsm.explain.sources.reconcile import DUST
from finazsm.explain.sources.tables import book_of
from finazsm.explain.wording import number
from finazsm.reading.options import ReadOptions


def book_from(
    returned: Any,
    name: str,
    options: TableOptions | None = None,
    timed: bool = False,
    last_close: float | None = None,
    reading: ReadOptions | None = None,
) -> Book:
    """In `timed` work, where parity checks the fills, the engine is not asked for its own profit, and a
    trade's fee is shared between its fills. `last_close` is that of the bars that the engine was given."""
    options = options or TableOptions()
    result = result_of(returned, last_close)
    cells = cells_of(returned if result is None else result.table, name)
    if not cells.columns:
        return Book.empty(name)
    own = options if result is None else TableOptions(exchange_rates=options.exchange_rates)
    book = book_of(
        cells, reading or ReadOptions(), own, trusted=timed or result is not None, spread_fees=timed
    )
    book = replace(book, zone=None)
    if result is not None and not timed and (state := result.state()):
        book = replace(book, state=state, may_omit_open=False)
    if result is None or timed or not len(book):
        return book
    end = int(book.time.max())
    marks = {symbol: (end, price) for symbol, price in result.marks().items()}
    book = _inverted(replace(book, marks=marks or book.marks), result)
    if options.lacks("profit") or (profit := result.profit()) is None:
        return book
    return _reconciled(book, result, profit)


def _marks(book: Book) -> np.ndarray:
    """For each fill, the last price of its symbol."""
    return np.array([book.marks.get(symbol, (0, 0.0))[1] for symbol in book.symbols])[book.symbol]


def _inverted(book: Book, result: Result) -> Book:
    """An inverse contract gains 1/entry − 1/exit in the asset, where any other gains exit − entry.

    Nautilus takes the plain average of a position's purchases for its entry, so that is done here too.
    """
    if not result.inverse:
        return book

    def excess(units: float, entry: float, price: float) -> float:
        return units * ((price - entry) - (1 / entry - 1 / price))

    cost = np.zeros(len(book))
    for symbol in result.inverse:
        rows, held, entry = np.flatnonzero(book.symbol == book.symbols.index(symbol)), 0.0, 1.0
        for row, units, price in zip(rows, book.units[rows], book.price[rows], strict=True):
            closed = math.copysign(min(abs(held), abs(units)), held) if held * units < 0 else 0.0
            cost[row] = excess(closed, entry, price)
            kept, added = held - closed, units + closed
            held, entry = kept + added, (kept * entry + added * price) / (kept + added) if added else entry
        cost[rows[-1]] += excess(held, entry, book.marks[symbol][1])
    note = f"{book.name} trades inverse contracts, so its profit is in the asset, as its engine has it."
    return replace(book, adjustment=cost, converted=True, notes=(*book.notes, note))


def _reconciled(book: Book, result: Result, profit: float) -> Book:
    gains = book.units * (_marks(book) - book.price)
    if book.adjustment is not None:
        gains = gains - book.adjustment
    ours = float(gains.sum() - book.fee.sum())
    scale = np.abs(book.units * book.price).sum()
    if abs(ours - profit) <= DUST * scale / (10**6 if result.inverse else 1) + result.rounding * len(book):
        return replace(book, reconciled=True)
    raise BadInput(
        f"{book.name}: its engine's profit is {number(round(profit, 8))}, but its fills and fees give "
        f"{number(round(ours, 8))}. Dividends, splits, interest or deposits would explain that. To go by the "
        "fills alone, pass --table-columns profit=-."
    )
