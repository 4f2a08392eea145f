"""From a file's cells to valid rows in time order, for each of its symbols."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from finazsm.errors import BadInput
from finazsm.market.bars import Floats, Ints
from finazsm.reading import advice, other_columns
from finazsm.reading.cells import Cells, Routine, as_text, check_symbols
from finazsm.reading.columns import PRICES
from finazsm.reading.dates import NO_TIME, iso
from finazsm.reading.numbers import read_numbers
from finazsm.reading.options import ReadOptions
from finazsm.reading.ticks import plain
from finazsm.reading.times import read_times

NOT_AVAILABLE = -1  # as a volume
#: Adjusted prices carry float noise, which can lift a close over an equal high. Ticks never see it.
NOISE = 1 + 1e-14
LEAN_TIME = re.compile(r"\d{8} \d\d:\d\d")  # with no header: QuantConnect's files, whose equities are scaled


@dataclass
class Rows:
    """One symbol's rows of one file."""

    name: str
    place: Callable[[int], str]
    index: Ints  # each row's number among the file's cells
    stamps: Ints
    values: dict[str, Floats]  # the four prices and the volume
    notes: list[str]
    dropped: int = 0
    often_scaled: bool = False  # whether files of its form hold fixed-point prices
    others: dict[str, Floats] = field(default_factory=dict)  # the columns that a strategy names
    spare: Sequence[str] = ()  # the headings that it could name

    def where(self, row: int) -> str:
        return f"{self.name} {self.place(int(self.index[row]))}"

    def take(self, rows: Ints | NDArray[np.bool_] | slice) -> "Rows":
        values = {role: np.ascontiguousarray(column[rows]) for role, column in self.values.items()}
        others = {name: column[rows] for name, column in self.others.items()}
        return replace(
            self,
            index=self.index[rows],
            stamps=self.stamps[rows],
            values=values,
            notes=[*self.notes],
            others=others,
        )

    def without(
        self,
        invalid: NDArray[np.bool_],
        why: Callable[[int], str],
        remedy: Callable[[], str],
        options: ReadOptions,
    ) -> "Rows":
        """Drop the invalid rows if the user asked for that, and otherwise refuse the first."""
        if not (count := int(np.count_nonzero(invalid))):
            return self
        row = int(invalid.argmax())
        fault = f"{self.where(row)}: {why(row)}."
        if count == len(invalid):
            cure = remedy()
            cure = "Check --columns, --date-format and --decimal-mark." if cure == advice.DROP else cure
            raise BadInput(f"{fault} No row is valid. {cure}")
        if not options.drop_invalid:
            many = f" {count:,} of {len(invalid):,} rows are invalid." if count > 1 else ""
            raise BadInput(f"{fault}{many} {remedy()}")
        kept = self.take(~invalid)
        kept.dropped += count
        kept.notes.append(f"Dropped {count:,} invalid row(s). The first is {fault}")
        return kept


def rows_by_symbol(cells: Cells, options: ReadOptions) -> dict[str | None, Rows]:
    """The key is None where the file names no symbol. Symbols not asked for go unchecked."""
    found, others = _priced_rows(cells, options), other_columns.read(cells, options.decimal_mark)
    return {
        symbol: replace(rows, others=other_columns.of_rows(others, rows.index, cells), spare=cells.spare)
        for symbol, rows in found.items()
    }


def _priced_rows(cells: Cells, options: ReadOptions) -> dict[str | None, Rows]:
    if not len(cells.columns["time"]):
        raise BadInput(f"{cells.name} holds no bars. Export it again.")
    groups, nameless = _groups(cells)
    roles = [role for role in (*PRICES, "volume", "tickvolume") if role in cells.columns]
    values = read_numbers(cells, roles, options.decimal_mark)
    stamps, time_notes = read_times(cells, options)
    notes = [*cells.notes, *time_notes]
    ticks = values.pop("tickvolume", None)
    if ticks is not None and not np.nan_to_num(values.get("volume", 0)).any():
        values["volume"] = ticks
        cells.columns["volume"] = cells.columns["tickvolume"]
        notes.append("The volume is the tick volume, since no other is filled in.")
    if "volume" not in values:
        values["volume"] = np.full(len(stamps), np.nan)
        notes.append(Routine("There is no volume."))
    volume = values["volume"]
    if (unavailable := volume == NOT_AVAILABLE).any():
        notes.append(Routine("A volume of -1 is read as none."))
    volume += 0.0  # the hash is of bytes, so there must be one zero and one NaN
    volume[unavailable | np.isnan(volume)] = np.nan
    rows = Rows(cells.name, cells.place, np.arange(len(stamps)), stamps, values, notes)
    rows.often_scaled = cells.order_assumed and bool(LEAN_TIME.fullmatch(cells.text("time", 0)))
    if cells.symbol is not None:
        rows = _traded(rows, cells)
    if len(groups) <= 1:
        rows = _ordered(_valid(rows, cells, options), cells, options)
        if cells.order_assumed:
            rows.notes.append(advice.on_usual_order(rows.values, cells))
        return {next(iter(groups), cells.symbol): rows}
    return {
        symbol: _ordered(
            _valid(rows.take(np.union1d(index, nameless) if len(nameless) else index), cells, options),
            cells,
            options,
        )
        if options.symbol in (None, symbol)
        else rows.take(slice(0))
        for symbol, index in groups.items()
    }


def _traded(rows: Rows, cells: Cells) -> Rows:
    """Beside other symbols, a row with no price is a time at which only they traded."""
    empty = np.isnan([rows.values[role] for role in PRICES]).all(axis=0)
    empty[list(cells.faults)] = False
    if empty.all():
        raise BadInput(
            f"{cells.name} holds no prices for {cells.symbol}. Export it again without that symbol."
        )
    if empty.any():
        rows = rows.take(~empty)
        rows.notes.append(Routine(f"{np.count_nonzero(empty):,} row(s) hold no prices for {cells.symbol}."))
    return rows


def _groups(cells: Cells) -> tuple[dict[str, Ints], Ints]:
    """Each symbol's rows, and the rows that name none. Those could be of any, so are invalid rows of each."""
    none = np.empty(0, np.int64)
    if "symbol" not in cells.columns or cells.symbol is not None:
        return {}, none
    text = as_text(cells.columns["symbol"])
    spellings = pc.unique(text)
    check_symbols(len(spellings), cells.name)
    names = [unicodedata.normalize("NFKC", spelling) for spelling in spellings.to_pylist()]
    named = pa.array(["" if re.search(r"[\x00-\x1f\x7f-\x9f]", name) else name for name in names])
    symbols = pc.unique(named)
    codes = pc.index_in(named, symbols).to_numpy()[pc.index_in(text, spellings).to_numpy()]
    parts = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    groups = dict(zip(symbols.to_pylist(), parts, strict=True))
    nameless = groups.pop("", None)
    if nameless is None or len(groups) < 2:
        return groups, none
    for row in nameless.tolist():
        cells.faults.setdefault(row, "the symbol is missing, or holds a control character")
    return groups, nameless


def _valid(rows: Rows, cells: Cells, options: ReadOptions) -> Rows:
    opening, high, low, close, volume = (rows.values[role] for role in (*PRICES, "volume"))
    inside = (low <= opening) & (opening <= high) & (low <= close) & (close <= high)
    if not inside.all():
        bottom, top = np.minimum(opening, close), np.maximum(opening, close)
        inside = (low <= bottom * NOISE) & (top <= high * NOISE)
    good = (
        inside & (low > 0) & (high < np.inf) & (rows.stamps != NO_TIME) & ~((volume < 0) | (volume == np.inf))
    )
    if cells.faults:
        good &= ~np.isin(rows.index, list(cells.faults))
    if cells.order_assumed and (misfit := ~inside & np.isfinite(opening + high + low + close)).any():
        row = int(misfit.argmax())
        raise BadInput(
            f"{rows.where(row)}: the file has no header, and in the usual order of columns "
            f"{_fault(rows, cells, row)}. {advice.for_order(rows.values, rows.stamps, cells.columns)}"
        )
    return rows.without(
        ~good,
        lambda row: _fault(rows, cells, row),
        lambda: advice.for_invalid(~good, rows.stamps, rows.values, rows.index, cells, options),
        options,
    )


def _fault(rows: Rows, cells: Cells, row: int) -> str:
    cell = int(rows.index[row])
    value = {role: float(column[row]) for role, column in rows.values.items()}
    if cell in cells.faults:
        return cells.faults[cell]
    if rows.stamps[row] == NO_TIME:
        text = f"{cells.text('time', cell)} {cells.text('clock', cell)}".strip()
        if re.fullmatch(r"\d[.,]\d+e\+\d+", text, re.IGNORECASE):
            return f"the time {text!r} has lost digits, as in a spreadsheet"
        return (
            f"{text!r} is no date and time in a known form (--date-format gives one)"
            if text
            else "the time is missing"
        )
    for role in PRICES:
        if np.isnan(value[role]):
            return f"{role} is missing"
        if np.isinf(value[role]):
            return f"{role} {cells.text(role, cell)!r} is not a finite number"
        if value[role] <= 0:
            sign = "zero" if value[role] == 0 else f"negative ({plain(value[role])})"
            return f"{role} is {sign}, and prices must be above zero"
    for upper, lower in (
        ("high", "low"),
        ("high", "open"),
        ("high", "close"),
        ("open", "low"),
        ("close", "low"),
    ):
        if value[upper] * NOISE < value[lower]:
            return f"{upper} {plain(value[upper])} is below {lower} {plain(value[lower])}"
    return f"volume {cells.text('volume', cell)!r} is not a finite number of zero or more"


def _unique(rows: Rows, cells: Cells, options: ReadOptions) -> Rows:
    _, first, inverse = np.unique(rows.stamps, return_index=True, return_inverse=True)
    earlier = first[inverse]

    def why(row: int) -> str:
        return f"duplicate time {iso(rows.stamps[row])}, as on {rows.place(int(rows.index[earlier[row]]))}"

    def remedy() -> str:
        same = np.all([np.isclose(v, v[earlier], 0, 0, equal_nan=True) for v in rows.values.values()], axis=0)
        return advice.for_duplicates(rows.stamps[~same], len(same), cells, options)

    return rows.without(earlier != np.arange(len(earlier)), why, remedy, options)


def _ordered(rows: Rows, cells: Cells, options: ReadOptions) -> Rows:
    stamps = rows.stamps
    if (stamps[1:] > stamps[:-1]).all():
        return rows
    if not (stamps[1:] < stamps[:-1]).all():
        rows = _unique(rows, cells, options)
    rising = rows.stamps[1:] > rows.stamps[:-1]
    if rising.all():
        return rows
    if not rising.any():
        rows.notes.append(Routine("The rows are newest first, and were reversed."))
        return rows.take(slice(None, None, -1))
    row = int((rising != (2 * rising.sum() >= len(rising))).argmax()) + 1
    raise BadInput(
        f"{rows.where(row)}: {iso(rows.stamps[row])} is out of order after {iso(rows.stamps[row - 1])}. "
        "Sort the rows by time, or pass --date-format if the dates are misread."
    )
