"""A table of fills or trades, in any layout, as a book."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from finazsm.errors import BadInput
from finazsm.explain.book import Book
from finazsm.explain.sources import questions
from finazsm.explain.sources.columns import Columns, InvalidRows
from finazsm.explain.sources.fills import book_of_fills
from finazsm.explain.sources.headings import Header, recognise, refusal, unique
from finazsm.explain.sources.layouts import GENERAL, Shape
from finazsm.explain.sources.options import TableOptions
from finazsm.explain.sources.profits import Profits
from finazsm.explain.sources.trades import book_of_trades
from finazsm.reading.cells import MAX_SYMBOLS, Cells, as_text, is_text
from finazsm.reading.options import ReadOptions
from finazsm.reading.zones import in_heading

MAX_ROWS = 2_000_000
DATED = re.compile(r"^\d{4}-\d\d-\d\d|\d[-/.]\d+[-/.]\d+[ T]+\d")
#: Interactive Brokers may list the same fills at several levels of detail. The first that it has is read.
DETAILS = ("execution", "trade", "order")


def check_rows(rows: int, name: str) -> None:
    if rows > MAX_ROWS:
        raise BadInput(f"{name} has more than {MAX_ROWS:,} rows, which is the limit. Use a shorter period.")


def book_of(
    cells: Cells,
    options: ReadOptions,
    table_options: TableOptions,
    trusted: bool = False,
    spread_fees: bool = False,
) -> Book:
    """`cells` has every column by its heading. In a `trusted` table a negative fee is a rebate, and
    unread columns are not asked about. For `spread_fees`, see `book_of_trades`."""
    cells = replace(
        cells, columns=dict(zip(unique(list(cells.columns)), cells.columns.values(), strict=True))
    )
    if not (header := recognise(list(cells.columns), table_options)):
        raise refusal(cells.name, [list(cells.columns)], table_options)
    check_rows(len(cells.columns[header.roles["size"]]), cells.name)
    if trusted:
        header = replace(header, layout=replace(header.layout, cost_sign=header.layout.cost_sign or 1))
    cells = replace(cells, columns={heading: _simple(column) for heading, column in cells.columns.items()})
    cells, dropped = _without(cells, _no_trades(cells, header)), 0
    while True:
        try:
            book = _read(cells, header, options, table_options, trusted, spread_fees)
        except InvalidRows as error:
            if not options.drop_invalid:
                raise
            cells, dropped = _without(cells, error.rows), dropped + int(error.rows.sum())
        else:
            note = f"{cells.name}: dropped {dropped:,} invalid row(s)."
            return replace(book, notes=(*book.notes, note)) if dropped else book


def _simple(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type) or pa.types.is_null(column.type):
        return column.cast(getattr(column.type, "value_type", pa.string()))
    return column


def _no_trades(cells: Cells, header: Header) -> np.ndarray:
    """The rows that the layout passes over, and those with no size, price or side, such as totals."""
    texts = {
        role: pc.utf8_lower(as_text(cells.columns[header.roles[role]]))
        for role in (*header.layout.skip, "detail")
        if role in header.roles
    }
    skipped = np.ones(len(cells.columns[header.roles["size"]]), bool)
    for role in ("size", "price", "entry_price", "side"):
        if role in header.roles and skipped.any():
            column = cells.columns[header.roles[role]]
            empty = pc.equal(as_text(column), "") if is_text(column) else pc.is_null(column, nan_is_null=True)
            skipped &= empty.to_numpy()
    if (detail := texts.pop("detail", None)) is not None:
        levels = set(pc.unique(detail).to_pylist())
        skipped |= pc.not_equal(
            detail, next((one for one in DETAILS if one in levels), DETAILS[0])
        ).to_numpy()
    for role, text in texts.items():
        skipped |= pc.match_substring_regex(text, f"^({header.layout.skip[role]})$").to_numpy()
    skipped[list(cells.faults)] = False
    return skipped


def _without(cells: Cells, rows: np.ndarray) -> Cells:
    if not rows.any():
        return cells
    kept = np.flatnonzero(~rows)
    return replace(
        cells,
        columns={heading: column.take(kept) for heading, column in cells.columns.items()},
        place=lambda row: cells.place(int(kept[row])),
        faults={int(np.searchsorted(kept, row)): why for row, why in cells.faults.items() if not rows[row]},
    )


def _read(
    cells: Cells,
    header: Header,
    options: ReadOptions,
    table_options: TableOptions,
    trusted: bool,
    spread_fees: bool,
) -> Book:
    columns = {role: cells.columns[heading] for role, heading in header.roles.items()}
    count = len(columns["size"])
    for row, fault in sorted(cells.faults.items())[:1]:
        faulty = np.isin(np.arange(count), list(cells.faults))
        raise InvalidRows(f"{cells.where(row)}: {fault}. Fix the row.", faulty)
    if not count:
        return Book.empty(cells.name)
    if "clock" in columns and DATED.search(as_text(columns["clock"][:1])[0].as_py()):
        columns["time"] = columns.pop("clock")  # it has whole timestamps, so the column of dates adds nothing
    zone = in_heading(header.roles.get("time") or header.roles.get("entry_time", ""))
    table = Columns(replace(cells, columns=columns, zone=zone), header, options, table_options)
    if len(table.symbols[0]) > MAX_SYMBOLS:
        raise BadInput(f"{cells.name} has more than {MAX_SYMBOLS:,} symbols, which is the limit. Use fewer.")
    if not trusted and (header.layout in GENERAL or "symbol" not in header.roles):
        unread = {h: column for h, column in cells.columns.items() if h not in header.roles.values()}
        unread = {h: column for h, column in unread.items() if not re.match(r"\(column 1\)|Unnamed: 0", h)}
        price = table.values.get("price", table.values.get("entry_price"))
        assert price is not None
        questions.ask(cells.name, header, unread, table.units(~table.all), price, table_options)
    profits = Profits(table)
    if header.layout.shape is Shape.FILLS:
        book = book_of_fills(table, profits)
    else:
        book = replace(book_of_trades(table, profits, spread_fees), may_omit_open=True)
    return replace(book, notes=tuple(table.notes))
