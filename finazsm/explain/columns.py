"""A table's columns by role, as numbers, sides and times, by way of the reader of market data."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from finazsm.errors import BadInput
from finazsm.market.bars import Floats, Ints
from finazsm.reading.cells import Cells, as_text, is_text
from finazsm.reading.dates import NO_TIME
from finazsm.reading.numbers import read_numbers
from finazsm.reading.options import ReadOptions
from finazsm.reading.times import read_times

NUMBERS = ("size", "price", "fee", "entry_price", "exit_price", "entry_fee", "exit_fee")
LARGEST = 1e18
BUYS = ("buy", "b", "long", "bot", "bought", "cover", "1", "+1", "entry long", "exit short")
SELLS = ("sell", "s", "short", "sld", "sold", "-1", "(1)", "1-", "entry short", "exit long")
SIDES = {word: way for words, way in ((BUYS, 1), (SELLS, -1)) for word in words} | {
    "buy to cover": 1,
    "sell short": -1,
}


@dataclass
class Columns:
    """Its methods take the rows that must have a value, and refuse the first that has none."""

    cells: Cells
    options: ReadOptions
    notes: list[str]
    numbered: bool = False

    def __post_init__(self) -> None:
        columns = self.cells.columns
        self.count = len(columns["size"])
        self.all = np.ones(self.count, bool)
        amounts, mark = (
            {role: columns[role] for role in NUMBERS if role in columns},
            self.options.decimal_mark,
        )
        if mark != "," and not self.cells.semicolons:
            with suppress(pa.ArrowInvalid):  # plain numbers, as engines write them, are much quicker to read
                texts = {role: column for role, column in amounts.items() if is_text(column)}
                for rows in (slice(100), slice(None)):  # a failing cast is slow, so fail early
                    plain = {role: column[rows].cast(pa.float64()) for role, column in texts.items()}
                amounts |= plain
        self.values: dict[str, Floats] = {}
        for role, column in list(amounts.items()):
            if (bare := _without_currency(column)) is not None:  # text to a spreadsheet, so with its own mark
                self.values |= read_numbers(replace(self.cells, columns={role: bare}), [role], ".")
                del amounts[role]
        amounts = {role: _signed(column) for role, column in amounts.items()}
        self.values |= read_numbers(replace(self.cells, columns=amounts), list(amounts), mark)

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
        self.refuse(needed & ~np.isfinite(values), role, "a number")
        self.refuse(needed & (np.abs(values) >= LARGEST), role, "below 10^18")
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
        way = np.array([_way(word) for word in words])[index]
        if not way.any() and (size < 0).any():  # such as a column of order types beside signed sizes
            return size
        self.refuse(needed & (way == 0), "side", "buy or sell, long or short, or 1 or -1")
        return way * np.abs(size)

    def times(self, needed: Mapping[str, np.ndarray]) -> list[Ints]:
        """The columns with these prefixes, read as one so that any of their dates settles the order."""
        columns, rows = self.cells.columns, np.concatenate([np.flatnonzero(own) for own in needed.values()])
        kind = "time" if all(f"{prefix}time" in columns for prefix in needed) else "bar"
        parts = [columns[prefix + kind] for prefix in needed if prefix + kind in columns]
        if len(parts) < len(needed):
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


def _way(word: str) -> int:
    word = " ".join(word.casefold().replace("−", "-").replace("_", " ").split()).removeprefix("orderside.")
    return SIDES.get(re.sub(r"(?<=1)[.,]0+", "", word), 0)


def _without_currency(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The numbers in Nautilus's commissions, such as 2.00 USD or ['2.00 USD'], if that is their form."""
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), " + ")
    money = r"^\[?'?(-?[\d_]+(?:\.\d+)?) [A-Z][A-Z0-9]+'?\]?$|^\[\]$"
    if not is_text(column) or not pc.any(pc.match_substring_regex(as_text(column[:100]), money)).as_py():
        return None
    return pc.replace_substring(pc.replace_substring_regex(as_text(column), money, r"\1"), "_", "")


def _signed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """With a minus where accountants write (1) or 1-."""
    negative = r"^ *(?:\((.+)\)|(.*\d)-) *$"
    return pc.replace_substring_regex(column, negative, r"-\1\2") if is_text(column) else column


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
