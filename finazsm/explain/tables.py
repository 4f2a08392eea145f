"""A table of fills or trades as a book."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from finazsm.errors import BadInput
from finazsm.explain.book import Book
from finazsm.explain.columns import LARGEST, Columns
from finazsm.explain.layouts import Shape, recognise, refusal
from finazsm.market.bars import Floats, Ints
from finazsm.reading.cells import Cells
from finazsm.reading.dates import NO_TIME
from finazsm.reading.options import ReadOptions
from finazsm.reading.zones import in_heading

Given = Mapping[str, Sequence[str]]
NO_EXIT = ("", "open", "nat", "nan", "none", "null", "-", "—")


def no_fills(name: str) -> Book:
    whole, real = np.empty(0, np.int64), np.empty(0)
    return Book(name, whole, real, real, real, whole)


def read_book(path: Path, options: ReadOptions, given: Given) -> Book:
    from finazsm.reading.table import NoTable, read_table  # a sample never needs it

    seen: list[list[str]] = []

    def is_header(row: list[str]) -> bool:
        seen.append(row)
        return recognise(row, given) is not None

    try:
        cells = read_table(path, options, is_header)
    except NoTable:
        if path.stat().st_size < 8 and not path.read_bytes().strip(b'"\r\n \xef\xbb\xbf'):
            # How pandas writes a report with no rows, which has no columns either.
            return replace(no_fills(str(path)), notes=(f"{path} is empty, so it counts as no trades.",))
        raise refusal(str(path), seen, given) from None
    return book_of(replace(cells, name=str(path)), options, given)


def book_of(cells: Cells, options: ReadOptions, given: Given, spread_fees: bool = False) -> Book:
    """`cells` has every column by its heading. One fee for a whole trade goes to its last fill, which
    keeps it exact, unless `spread_fees` shares it out by value."""
    if not (known := recognise(list(cells.columns), given)):
        raise refusal(cells.name, [list(cells.columns)], given)
    layout, roles = known
    for row, fault in sorted(cells.faults.items())[:1]:
        raise BadInput(f"{cells.where(row)}: {fault}. Fix the row.")
    columns = {role: cells.columns[heading] for role, heading in roles.items()}
    if not len(columns["size"]):
        return no_fills(cells.name)
    for role, column in columns.items():
        if pa.types.is_dictionary(column.type) or pa.types.is_null(column.type):
            columns[role] = column.cast(getattr(column.type, "value_type", pa.string()))
    zone = in_heading(roles.get("time") or roles.get("entry_time", ""))
    table = _Table(replace(cells, columns=columns, zone=zone), options, [])
    if layout.shape is Shape.FILLS:
        book = table.fills()
    else:
        book = table.fills_of(table.trades() if layout.shape is Shape.TRADES else table.halves(), spread_fees)
    states_fees = any(role.endswith("fee") and not np.isnan(own).all() for role, own in table.values.items())
    return replace(book, states_fees=states_fees, notes=tuple(table.notes))


@dataclass(frozen=True)
class _Trades:
    """Each pair is (entry, exit). An open trade's exit may hold the price at which the table values it."""

    rows: Ints
    units: Floats
    time: Sequence[Ints]
    price: Sequence[Floats]
    fee: Sequence[Floats]
    whole_fee: Floats
    closed: np.ndarray


class _Table(Columns):
    def book(self, rows: Ints, time: Ints, units: Floats, price: Floats, fee: Floats) -> Book:
        symbols, symbol = self.words("symbol")
        return Book(self.cells.name, time, units, price, fee, symbol[rows], tuple(symbols), self.numbered)

    def fills(self) -> Book:
        real = self.numbers("size", self.all) != 0  # an order that never filled has no price
        if not real.any():
            return no_fills(self.cells.name)
        (time,), units = self.times({"": real}), self.units(real)
        if "side" not in self.cells.columns and real.sum() > 1 and (units >= 0).all():
            self.notes.append(
                f"{self.cells.name} has no sides and no negative size, so every fill is a purchase. "
                "If it has sides, name them with --table-columns side=HEADING."
            )
        rows = np.flatnonzero(real)
        if time[rows[0]] > time[rows[-1]] and (np.diff(time[rows]) <= 0).all():  # the newest first
            rows = rows[::-1]
        price, fee = self.numbers("price", real), self.numbers("fee", real)
        return self.book(rows, time[rows], units[rows], price[rows], fee[rows])

    def trades(self) -> _Trades:
        ended = ~self.says("exit_time" if "exit_time" in self.cells.columns else "exit_bar", NO_EXIT)
        closed = ended & ~self.says("status", ("open",))
        self.refuse(~ended & self.says("status", ("closed",)), "exit_time", "a time")
        time = self.times({"entry_": self.all, "exit_": ended})
        price = self.numbers("entry_price", self.all), self.numbers("exit_price", closed)
        fee = self.numbers("entry_fee", self.all), self.numbers("exit_fee", closed)
        by_leg = "entry_fee" in self.values or "exit_fee" in self.values
        whole = self.numbers("fee", self.all) * (not by_leg)
        return _Trades(np.arange(self.count), self.units(self.all), time, price, fee, whole, closed)

    def halves(self) -> _Trades:
        """Both rows of a trade repeat its size and its whole commission."""
        words, index = self.words("side")
        enters = np.array([word.casefold().startswith("entry") for word in words])[index]
        halves = np.array([word.casefold().startswith(("entry", "exit")) for word in words])[index]
        self.refuse(~halves, "side", "an entry or an exit, such as Entry long")
        ends = ~enters & ~self.says("time", NO_EXIT) & ~self.says("status", ("open",))
        units, number = self.units(self.all), self.words("trade")[1]
        for half in (enters, ~enters):
            self.refuse(
                half & (np.bincount(number, half)[number] > 1), "trade", "that of one entry and one exit"
            )
        self.refuse(np.bincount(number, enters)[number] == 0, "trade", "that of a trade with an entry")
        exits = np.full(number.max() + 1, -1)
        exits[number[ends]] = np.flatnonzero(ends)
        rows = np.flatnonzero(enters)
        pair, (time,) = (rows, exits[number[rows]]), self.times({"": enters | ends})
        price, fee = self.numbers("price", enters | ends), self.numbers("fee", enters | ends)
        closed, nothing = pair[1] >= 0, np.zeros(len(rows))
        times = time[rows], np.where(closed, time[pair[1]], NO_TIME)
        whole = np.where(closed, fee[pair[1]], fee[rows])
        return _Trades(
            rows, units[rows], times, [price[at] for at in pair], (nothing, nothing), whole, closed
        )

    def fills_of(self, trades: _Trades, spread_fees: bool) -> Book:
        (entered, left), (paid, got), closed = trades.time, trades.price, trades.closed
        backwards = np.zeros(self.count, bool)
        backwards[trades.rows] = closed & (left < entered)
        if backwards.any():
            raise BadInput(
                f"{self.cells.where(int(backwards.argmax()))}: the trade ends before it begins. Fix the row."
            )
        with np.errstate(all="ignore"):
            part = np.where(closed, np.nan_to_num(paid / (paid + got)) if spread_fees else 0, 1)
        fees = trades.fee[0] + trades.whole_fee * part, trades.fee[1] + trades.whole_fee * (1 - part)
        trade = np.append(np.arange(len(closed)), np.flatnonzero(closed))
        time, units, price, fee = (
            np.append(entry, leave[closed])
            for entry, leave in (trades.time, (trades.units, -trades.units), trades.price, fees)
        )
        # At one time, older trades end first, and one that ends at once does so before the next begins.
        order = np.lexsort((trade, np.where(closed, left, -(NO_TIME + 1))[trade], entered[trade], time))
        book = self.book(trades.rows[trade[order]], time[order], units[order], price[order], fee[order])
        valued = np.flatnonzero(~closed & (left != NO_TIME) & (np.abs(got) < LARGEST))
        symbol = self.words("symbol")[1][trades.rows] if len(valued) else valued
        return replace(book, marks={book.symbols[symbol[i]]: (int(left[i]), float(got[i])) for i in valued})
