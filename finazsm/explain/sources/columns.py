"""A table's columns by role, as numbers, sides, fees and times, by way of the reader of market data."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from finazsm.errors import BadInput
from finazsm.explain.money import Digits
from finazsm.explain.sources.currencies import fee_rates
from finazsm.explain.sources.headings import Header
from finazsm.explain.sources.options import TableOptions
from finazsm.market.bars import Floats, Ints
from finazsm.reading.cells import Cells, as_text, is_text
from finazsm.reading.dates import NO_TIME
from finazsm.reading.numbers import read_numbers
from finazsm.reading.options import ReadOptions
from finazsm.reading.times import read_times
from finazsm.reading.zones import AssumedZone

FEE = re.compile(r"(entry_|exit_)?fee(_rate| \d+)?|income")
NUMBER = re.compile(rf"size|(entry_|exit_)?price|profit|multiplier|value|{FEE.pattern}")
#: Nautilus's 2.00 USD and ['2.00 USD'], and Binance's 0.002BNB.
WITH_CURRENCY = r"^\[?'?(-?[\d_]+(?:\.\d+)?)(?: ([A-Z][A-Z0-9]+)|([A-Z]{3,}))'?\]?$|^\[\]$"
LARGEST = 1e18
BUYS = ("buy", "b", "long", "bot", "bought", "cover", "1", "+1", "entry long", "exit short")
SELLS = ("sell", "s", "short", "sld", "sold", "-1", "(1)", "1-", "entry short", "exit long")
SIDES = {word: way for words, way in ((BUYS, 1), (SELLS, -1)) for word in words} | {
    "buy to cover": 1,
    "sell short": -1,
}


class InvalidRows(BadInput):
    """The message names the first of `rows`."""

    def __init__(self, message: str, rows: np.ndarray) -> None:
        super().__init__(message)
        self.rows = rows


class Columns:
    """Its methods take the rows that must have a value, and refuse the first that has none."""

    def __init__(
        self, cells: Cells, header: Header, options: ReadOptions, table_options: TableOptions
    ) -> None:
        self.cells, self.header, self.layout = cells, header, header.layout
        self.options, self.table_options = options, table_options
        self.count = len(cells.columns["size"])
        self.all = np.ones(self.count, bool)
        self.notes: list[str] = []
        self.numbered = False  # whether its times are the numbers of bars
        self.zone: str | None = None  # the zone that its times were read in, if they state none
        self.currencies: dict[str, pa.ChunkedArray] = {}  # by role, where amounts are written with one
        self.values = self._amounts()
        for role in self.values:
            if role.endswith("price"):
                price = self.values[role] / (options.price_scale or 1)
                self.values[role] = price if options.decimals is None else price.round(options.decimals)
        fees = [own for role, own in self.values.items() if FEE.fullmatch(role)]
        self.states_fees = any(not np.isnan(own).all() for own in fees)
        #: Whether fees are taken for costs because most are negative, in a layout that may have either sign.
        self.costs_negated = bool(not self.layout.cost_sign and sum(np.nansum(np.sign(x)) for x in fees) < 0)

    def _amounts(self) -> dict[str, Floats]:
        cells, mark = self.cells, self.options.decimal_mark
        amounts = {role: column for role, column in cells.columns.items() if NUMBER.fullmatch(role)}
        if mark != "," and not cells.semicolons:
            with suppress(pa.ArrowInvalid):  # plain numbers, as engines write them, are much quicker to read
                texts = {r: pc.if_else(pc.equal(c, ""), None, c) for r, c in amounts.items() if _is_string(c)}
                for rows in (slice(100), slice(None)):  # a failing cast is slow, so fail early
                    plain = {role: column[rows].cast(pa.float64()) for role, column in texts.items()}
                amounts |= plain
        values: dict[str, Floats] = {}
        for role, column in list(amounts.items()):
            if parts := _split_currency(column):  # text to a spreadsheet, so with its own mark
                values |= read_numbers(replace(cells, columns={role: parts[0]}), [role], ".")
                self.currencies[role] = parts[1]
                del amounts[role]
        amounts = {role: _signed(column) for role, column in amounts.items()}
        return values | read_numbers(replace(cells, columns=amounts), list(amounts), mark)

    def refuse(self, wrong: np.ndarray, role: str, what: str, remedy: str = "Fix the row.") -> None:
        if wrong.any():
            row = int(wrong.argmax())
            text, name = self.cells.text(role, row), role.replace("_", " ")
            fault = f"the {name} {text!r} is not {what}" if text else f"the {name} is missing"
            raise InvalidRows(f"{self.cells.where(row)}: {fault}. {remedy}", wrong)

    def numbers(self, role: str, needed: np.ndarray) -> Floats:
        """In a column of fees, an empty cell is no fee."""
        values = self.values.get(role, np.zeros(self.count))
        if FEE.fullmatch(role):
            values = np.where(np.isnan(values), 0, values)
        self.refuse(needed & ~np.isfinite(values), role, "a number")
        self.refuse(needed & (np.abs(values) >= LARGEST), role, "below 10^18")
        return values

    def fees(self, role: str, needed: np.ndarray, price: Floats) -> Floats:
        """As costs, in the currency of the prices. The role `fee` is the sum of all further columns too."""
        roles = [own for own in self.values if own.partition(" ")[0] == role]
        fee = sum((self.numbers(own, needed) for own in roles), np.zeros(self.count))
        fee = np.where(needed, fee, 0) * (self.layout.cost_sign or (-1 if self.costs_negated else 1)) + 0.0
        column = self.currencies.get(role, self.cells.columns.get("fee_currency"))
        if column is None or not fee.any():
            return fee
        paid_in = _distinct(pc.if_else(fee != 0, as_text(column), ""))
        rates = self.table_options.exchange_rates
        return fee * fee_rates(self.cells.name, self.symbols, self.words("currency"), paid_in, price, rates)

    @cached_property
    def fee_rounding(self) -> Floats:
        """How far each row's fees may be from the amounts that were rounded to them."""
        roles = [role for role in self.values if FEE.fullmatch(role) and not role.endswith("rate")]
        halves = (self.half_step(role) * (np.nan_to_num(self.values[role]) != 0) for role in roles)
        return sum(halves, np.zeros(self.count))

    def half_step(self, role: str) -> Floats:
        """Half of the last decimal place that each row's symbol has in a column, and at most half a cent."""
        values = self.values[role]
        places = pd.Series(Digits.of(np.where(np.abs(values) < LARGEST, values, 0)).places)
        return 0.5 * 10.0 ** -np.maximum(places.groupby(self.symbols[1]).transform("max").to_numpy(), 2)

    def profits(self, needed: np.ndarray) -> Floats | None:
        """NaN where a row states none. A column of nothing but zeros states none at all."""
        if (profit := self.values.get("profit")) is None:
            return None
        remedy = "Fix the row, or go by the prices alone with --table-columns profit=-."
        self.refuse(needed & (np.abs(profit) >= LARGEST), "profit", "an amount of money", remedy)
        return profit if np.nan_to_num(profit).any() else None

    def words(self, role: str) -> tuple[list[str], Ints]:
        """The distinct texts of a column, in lower case and as the layout translates them, and each row's."""
        if role not in self.cells.columns:
            return [""], np.zeros(self.count, np.int64)
        texts, index = _distinct(as_text(self.cells.columns[role]))
        own = self.layout.words.get(role, {})
        # AmiBroker adds why a trade ended, as in Long (max loss). A spreadsheet may write 1 as 1.00.
        texts = [re.sub(r"(?<=[a-z]) \(.*\)$|(?<=^[01])[.,]0+$", "", text.casefold()) for text in texts]
        return [own.get(text, text) for text in texts], index

    @cached_property
    def symbols(self) -> tuple[list[str], Ints]:
        if "symbol" not in self.cells.columns:
            return self.words("symbol")
        text = as_text(self.cells.columns["symbol"])
        # An export puts an apostrophe before a name that a spreadsheet would take for a formula: '@ES.
        names, index = _distinct(pc.replace_substring_regex(text, "^'([-=+@])", r"\1"))
        names, same = _distinct(pa.chunked_array([[unicodedata.normalize("NFKC", name) for name in names]]))
        return names, same[index]

    def says(self, role: str, words: Sequence[str]) -> np.ndarray:
        if role not in self.cells.columns:
            return ~self.all
        column = self.cells.columns[role]
        if not role.endswith(("time", "bar")):
            texts, index = self.words(role)
            return np.array([text in words for text in texts])[index]
        if not is_text(column):
            return pc.is_null(column, nan_is_null=True).to_numpy() & ("" in words)
        return pc.is_in(pc.utf8_lower(as_text(column)), pa.array(words)).to_numpy()

    def units(self, needed: np.ndarray) -> Floats:
        size = self.numbers("size", needed)
        if "short" in self.cells.columns:
            return np.where(self.says("short", ("true", "1", "yes")), -1, 1) * np.abs(size)
        if "side" not in self.cells.columns:
            return size
        words, index = self.words("side")
        way = np.array([way_of(word) for word in words])[index]
        if not way.any() and (size < 0).any():  # such as a column of order types beside signed sizes
            return size
        remedy = (
            "Fix the row." if way.any() else "Name the column of sides with --table-columns side=HEADING."
        )
        self.refuse(needed & (way == 0), "side", "buy or sell, long or short, or 1 or -1", remedy)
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
            stamps, notes = read_times(cells, self.options)
            if any(isinstance(note, AssumedZone) for note in notes):
                self.zone = self.options.timezone or "UTC"
        found, start = [], 0
        for prefix, own_rows in needed.items():
            time = np.full(self.count, NO_TIME)
            time[own_rows], start = stamps[start : start + own_rows.sum()], start + own_rows.sum()
            self.refuse(own_rows & (time == NO_TIME), prefix + kind, "one that can be read")
            found.append(time)
        return found


def way_of(word: str) -> int:
    """1 for a word that means a purchase, -1 for a sale, and 0 for any other."""
    word = " ".join(word.casefold().replace("−", "-").replace("_", " ").split()).removeprefix("orderside.")
    return SIDES.get(re.sub(r"(?<=1)[.,]0+", "", word), 0)


def _is_string(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())


def _distinct(text: pa.ChunkedArray) -> tuple[list[str], Ints]:
    distinct = pc.unique(text)
    return distinct.to_pylist(), pc.index_in(text, distinct).to_numpy().astype(np.int64)


def _split_currency(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray] | None:
    """The numbers and the currencies of a column, if it has both."""
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), " + ")
    if (
        not is_text(column)
        or not pc.any(pc.match_substring_regex(as_text(column[:100]), WITH_CURRENCY)).as_py()
    ):
        return None
    text = as_text(column)
    amount, currency = (pc.replace_substring_regex(text, WITH_CURRENCY, part) for part in (r"\1", r"\2\3"))
    currency = pc.if_else(pc.match_substring_regex(text, WITH_CURRENCY), currency, "")
    return pc.replace_substring(amount, "_", ""), currency


def _signed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """With a minus where accountants write (1), $(1) or 1-."""
    negative = r"^ *(?:\p{Sc}?\((.+)\)|(.*\d)-) *$"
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
