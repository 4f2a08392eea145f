"""A table of fills or trades as a book. The reader of market data knows separators, dates and numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from finazsm.diff.book import Book
from finazsm.diff.layouts import Shape, recognise, refusal
from finazsm.errors import BadInput
from finazsm.market.bars import Floats, Ints
from finazsm.reading.cells import Cells, as_text, is_text
from finazsm.reading.dates import NO_TIME
from finazsm.reading.numbers import read_numbers
from finazsm.reading.options import ReadOptions
from finazsm.reading.times import read_times

Given = Mapping[str, Sequence[str]]
NUMBERS = ("size", "price", "fee", "entry_price", "exit_price", "entry_fee", "exit_fee")
LARGEST = 1e18
BUYS = ("buy", "b", "long", "bot", "bought", "cover", "1", "+1", "1.0", "entry long", "exit short")
SELLS = ("sell", "s", "short", "sld", "sold", "-1", "-1.0", "entry short", "exit long")
SIDES = {word: way for words, way in ((BUYS, 1), (SELLS, -1)) for word in words} | {
    "buy to cover": 1,
    "sell short": -1,
}
NO_EXIT = ("", "open", "nat", "nan", "none", "null", "-", "—")


def no_fills(name: str) -> Book:
    whole, real = np.empty(0, np.int64), np.empty(0)
    return Book(name, whole, real, real, real, whole)


def read_book(path: Path, options: ReadOptions, given: Given) -> Book:
    from finazsm.reading.table import NoTable, read_table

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
    table = _Table(replace(cells, columns=columns), options, [])
    if layout.shape is Shape.FILLS:
        book = table.fills()
    else:
        book = table.fills_of(table.trades() if layout.shape is Shape.TRADES else table.halves(), spread_fees)
    states_fees = any(role.endswith("fee") for role in roles)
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


@dataclass
class _Table:
    cells: Cells
    options: ReadOptions
    notes: list[str]
    numbered: bool = False

    def __post_init__(self) -> None:
        columns = self.cells.columns
        self.count = len(columns["size"])
        self.all = np.ones(self.count, bool)
        amounts = {role: _amount(columns[role]) for role in NUMBERS if role in columns}
        self.values = read_numbers(
            replace(self.cells, columns=amounts), list(amounts), self.options.decimal_mark
        )

    def refuse(self, wrong: np.ndarray, role: str, what: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            text, name = self.cells.text(role, row), role.replace("_", " ")
            fault = f"the {name} {text!r} is not {what}" if text else f"the {name} is missing"
            raise BadInput(f"{self.cells.where(row)}: {fault}. Fix the row.")

    def numbers(self, role: str, needed: np.ndarray) -> Floats:
        """A fee that is left out is none."""
        values = self.values.get(role, np.zeros(self.count))
        if role.endswith("fee"):
            values = np.where(np.isnan(values), 0, values)
        self.refuse(needed & ~(np.abs(values) < LARGEST), role, "a number below 10^18")
        return values

    def words(self, role: str) -> tuple[list[str], Ints]:
        """The distinct texts of a column, and each row's."""
        if role not in self.cells.columns:
            return [""], np.zeros(self.count, np.int64)
        text = as_text(self.cells.columns[role])
        distinct = pc.unique(text)
        return distinct.to_pylist(), pc.index_in(text, distinct).to_numpy().astype(np.int64)

    def says(self, role: str, words: Sequence[str]) -> np.ndarray:
        if role not in self.cells.columns:
            return ~self.all
        column = self.cells.columns[role]
        if not is_text(column):
            return pc.is_null(column, nan_is_null=True).to_numpy() & ("" in words)
        return pc.is_in(pc.utf8_lower(as_text(column)), pa.array(words)).to_numpy()

    def units(self, needed: np.ndarray) -> Floats:
        size = self.numbers("size", needed)
        if "side" not in self.cells.columns:
            return size
        words, index = self.words("side")
        plain = (
            word.casefold().replace("−", "-").replace("_", " ").removeprefix("orderside.") for word in words
        )
        way = np.array([SIDES.get(word.replace(",", ".").removesuffix(".00"), 0) for word in plain])[index]
        if not way.any() and (size < 0).any():  # such as a column of order types beside signed sizes
            return size
        self.refuse(needed & (way == 0), "side", "buy or sell, long or short, or 1 or -1")
        return way * np.abs(size)

    def times(self, needed: Mapping[str, np.ndarray]) -> list[Ints]:
        """The columns with these prefixes, read as one so that any of their dates settles the order."""
        columns, rows = self.cells.columns, np.concatenate([np.flatnonzero(own) for own in needed.values()])
        kind = "time" if all(f"{prefix}time" in columns for prefix in needed) else "bar"
        parts = [columns.get(prefix + kind) for prefix in needed]
        if any(part is None for part in parts):
            raise BadInput(
                f"{self.cells.name} has a time for one end of a trade and a bar for the other. Use one."
            )
        parts = [part.filter(own) for part, own in zip(parts, needed.values(), strict=True) if own.any()]
        parts = [as_text(part) for part in parts] if len({part.type for part in parts}) > 1 else parts
        column = pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)
        stamps = _bar_numbers(column)
        # An engine that was given no dates writes the numbers of bars as its times.
        self.numbered = kind == "bar" or (not self.options.date_format and _are_bars(stamps, columns, needed))
        if not self.numbered:
            own = {"time": column} | ({"clock": columns["clock"]} if "clock" in columns else {})
            cells = replace(
                self.cells, columns=own, place=lambda row: self.cells.place(int(rows[row])), faults={}
            )
            stamps = read_times(cells, self.options)[0]
        found, start = [], 0
        for prefix, own_rows in needed.items():
            time = np.full(self.count, NO_TIME)
            time[own_rows], start = stamps[start : start + own_rows.sum()], start + own_rows.sum()
            self.refuse(own_rows & (time == NO_TIME), prefix + kind, "one that can be read")
            found.append(time)
        return found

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


def _amount(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the currency and the list around Nautilus's commissions, as in ['2.00 USD']."""
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), " + ")
    if is_text(column) and pc.any(pc.match_substring_regex(column, r"[\[A-Z]")).as_py():
        bare = r"^\[?'?(-?[\d.,_]+) [A-Z][A-Z0-9]+'?\]?$|^\[\]$"
        return pc.replace_substring(pc.replace_substring_regex(as_text(column), bare, r"\1"), "_", "")
    return column


def _bar_numbers(column: pa.ChunkedArray) -> Ints:
    """NO_TIME where a cell is no whole number."""
    if pa.types.is_temporal(column.type) or ":" in str(column[0]):
        return np.full(len(column), NO_TIME)
    whole = pc.extract_regex(as_text(column), r"^(?P<n>-?\d{1,9})(?:[.,]0{1,2})?$")
    return pc.struct_field(whole, "n").cast(pa.int64()).fill_null(NO_TIME).to_numpy()


def _are_bars(
    numbers: Ints, columns: Mapping[str, pa.ChunkedArray], prefixes: Mapping[str, np.ndarray]
) -> bool:
    """Not dates such as 20240131, nor the days since 1900 that a spreadsheet may leave of them."""
    if numbers.min() < 0 or numbers.max() >= 10**7:
        return False
    prefix, rows = next(iter(prefixes.items()))
    if f"{prefix}bar" in columns:
        return np.array_equal(_bar_numbers(columns[f"{prefix}bar"].filter(rows)), numbers[: rows.sum()])
    return not 25_000 < numbers.min() <= numbers.max() < 60_000
