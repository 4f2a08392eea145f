"""A user's files, read as series of bars. docs/reference/data.md is the manual."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from finazsm.errors import BadInput
from finazsm.market.bars import Bars, forward_filled
from finazsm.reading import advice, other_columns
from finazsm.reading.cells import NoTable, Routine, check_size, check_symbols
from finazsm.reading.columns import PRICES
from finazsm.reading.dates import DAY_NS, iso
from finazsm.reading.folders import data_files, is_part, sometimes_data
from finazsm.reading.options import OPTIONS_FILE, ReadOptions, options_for
from finazsm.reading.rows import Rows, rows_by_symbol
from finazsm.reading.table import read_bars, refusing
from finazsm.reading.ticks import fewest_decimals, scale_notes, to_ticks

DEFAULTS = ReadOptions()
SPLIT_FROM = 1.45  # just under three for two
LONGEST_HOLIDAY = 11 * DAY_NS  # the lunar new year, with its weekends


@dataclass(frozen=True)
class Series:
    symbol: str
    bars: Bars
    files: tuple[Path, ...]  # every file that determined it, options files included
    notes: tuple[str, ...]  # what the user should act on, or would not expect
    dropped: int  # rows, at the user's request
    rounded: int  # prices
    routine: tuple[str, ...] = ()  # the rest of how it was read: columns, zone, order, gaps
    lacking: Mapping[str, str] = field(default_factory=dict)  # why each column asked for in vain is not there

    def keeping(self, columns: Sequence[str]) -> Bars:
        """Its bars with just those other columns, which it was read with."""
        for name in columns:
            if name in self.lacking:
                raise BadInput(self.lacking[name])
        return self.bars.keeping(columns)


@dataclass(frozen=True)
class _Part:
    """One symbol's rows of one file, and what they were read with."""

    rows: Rows
    files: tuple[Path, ...]
    options: ReadOptions
    joins: bool  # whether something other than a shared file name says that it belongs with others


def read_series(path: Path, options: ReadOptions = DEFAULTS, others: Sequence[str] = ()) -> Series:
    """The one symbol in a file or a folder, or the one that the options choose.

    Of its other columns, only those that `others` names are read.
    """
    found = _parts(path, options, others)
    if len(found) > 1:
        raise BadInput(
            f"{path} holds {len(found)} symbols: {_listed(list(found))}. Choose one with --symbol."
        )
    return _series(*found.popitem(), others)


def read_all(path: Path, options: ReadOptions = DEFAULTS, others: Sequence[str] = ()) -> list[Series]:
    """Every symbol in a file or a folder, sorted."""
    found = _parts(path, options, others)
    return [_series(symbol, found.pop(symbol), others) for symbol in sorted(found)]


def read_assets(path: Path, options: ReadOptions | None = None, others: Sequence[str] = ()) -> list[Series]:
    """Every symbol in a file or a folder, sorted, and all at one number of decimals."""
    found = dict(sorted(_parts(path, options or DEFAULTS, others).items()))
    every = [part for parts in found.values() for part in parts]
    asked = sorted({part.options.decimals for part in every if part.options.decimals is not None})
    if len(asked) > 1:
        raise BadInput(
            f"{path}: the assets of a portfolio share one tick size, but {OPTIONS_FILE} gives them "
            f"{asked[0]} and {asked[-1]} decimals. Give one number there, or pass --decimals."
        )
    priced = [([part.rows.values[role] for role in PRICES], part.options, part.rows.name) for part in every]
    decimals = asked[0] if asked else fewest_decimals(priced)
    return [_series(symbol, parts, others, decimals) for symbol, parts in found.items()]


def _listed(symbols: list[str]) -> str:
    return ", ".join(sorted(symbols)[:30]) + (", ..." if len(symbols) > 30 else "")


def _parts(path: Path, flags: ReadOptions, others: Sequence[str]) -> dict[str, list[_Part]]:
    files = data_files(path)
    root = path if path.is_dir() else path.parent
    if flags.symbol in files.values():
        files = {file: symbol for file, symbol in files.items() if symbol == flags.symbol}
    check_symbols(len(set(files.values())), str(path))
    found: dict[str, list[_Part]] = defaultdict(list)
    seen: set[str] = set()
    certain: set[str] = set()  # the symbols of files that can only be data
    passed: list[BadInput] = []
    for file in sorted(files, key=sometimes_data):
        relative, extra = file.relative_to(root), file != path and sometimes_data(file)
        if extra and files[file] in certain:
            continue
        beside = (root / folder / OPTIONS_FILE for folder in reversed(relative.parents))
        sources = [source for source in beside if source.is_file()]
        options = options_for(file, sources, flags)
        try:
            tables = _read_file(file, relative.as_posix(), options, others)
        except BadInput as error:
            if not (extra and (certain or isinstance(error, NoTable))):
                raise
            passed.append(error)
            continue
        for stated, rows in tables:
            symbol = stated or (options.symbol if file == path else None) or files[file]
            seen.add(symbol)
            if not extra:
                certain.add(symbol)
            if rows and options.symbol in (None, symbol) and not (extra and symbol in certain):
                found[symbol].append(_Part(rows, (file, *sources), options, bool(stated) or is_part(file)))
        check_symbols(len(found), str(path))
        if not extra:
            certain.add(files[file])
    if passed and not seen:
        raise passed[0]
    if not found:
        raise BadInput(
            f"{path} does not hold the symbol asked for. Give --symbol one of {_listed(list(seen))}."
        )
    for parts in found.values():
        parts[0].rows.notes += [f"Passed over: {e}" for e in passed if not isinstance(e, NoTable)][:5]
    return found


def _read_file(
    file: Path, name: str, options: ReadOptions, others: Sequence[str]
) -> list[tuple[str | None, Rows | None]]:
    """Symbols that were not asked for go unchecked."""
    found: list[tuple[str | None, Rows | None]] = []
    with refusing(file, name, options):
        for cells in read_bars(file, name, options, others):
            asked = cells.symbol is None or options.symbol in (None, cells.symbol)
            found += rows_by_symbol(cells, options).items() if asked else [(cells.symbol, None)]
    return found


def _joined(symbol: str, parts: list[_Part]) -> list[Rows]:
    """Each file's rows, in time order and with no overlap."""
    first = parts[0]
    for part in parts[1:]:
        pair = f"{first.rows.name} and {part.rows.name}"
        if not (first.joins and part.joins):
            raise BadInput(f"{pair} would both be the symbol {symbol}. Rename or remove one.")
        if (part.options.price_scale, part.options.decimals) != (
            first.options.price_scale,
            first.options.decimals,
        ):
            raise BadInput(f"{pair} are one series. Give them the same price_scale and decimals.")
    pieces: list[Rows] = []
    for part in sorted(parts, key=lambda part: part.rows.stamps[0]):
        rows = part.rows
        if pieces and rows.stamps[0] <= pieces[-1].stamps[-1]:
            rows = _after(pieces[-1], rows, part.options)
        pieces.append(rows)
    return pieces


def _after(before: Rows, rows: Rows, options: ReadOptions) -> Rows:
    """A file may begin with the last bars of the one before it."""
    shared = np.isin(rows.stamps, before.stamps)
    if shared.all() or rows.stamps[~shared][0] <= before.stamps[-1]:
        raise BadInput(
            f"{rows.where(0)}: its times overlap those of {before.name}. Give one of them, or cut one."
        )
    again = np.isin(before.stamps, rows.stamps)
    same = all(np.array_equal(rows.values[role][shared], before.values[role][again]) for role in PRICES)
    why = f"duplicate time {iso(rows.stamps[0])}, as in {before.name}"
    remedy = advice.DROP if same else "Their prices differ. Remove the wrong rows from one file."
    return rows.without(shared, lambda _: why, lambda: remedy, options)


def _series(symbol: str, parts: list[_Part], others: Sequence[str], decimals: int | None = None) -> Series:
    pieces, options = _joined(symbol, parts), parts[0].options
    name = pieces[0].name if len(pieces) == 1 else symbol
    check_size(sum(len(rows.stamps) for rows in pieces), name)

    def whole(arrays: list[np.ndarray]) -> np.ndarray:
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

    *prices, volume = (whole([rows.values[role] for rows in pieces]) for role in (*PRICES, "volume"))
    notes = [note for rows in pieces for note in rows.notes]
    notes += scale_notes(prices, options, name, pieces[0].often_scaled)
    ticks = to_ticks(prices, options, name, decimals)
    opening, high, low, close = ticks.columns
    lacking = {
        heading: other_columns.not_there(heading, rows.name, rows.spare)
        for rows in reversed(pieces)
        for heading in others
        if heading not in rows.others
    }
    columns = {
        heading: forward_filled(whole([rows.others[heading] for rows in pieces]))
        for heading in others
        if heading not in lacking
    }
    notes += [
        f"{name}: the column {heading!r} is empty for {symbol}, so a strategy that reads it decides nothing."
        for heading, column in columns.items()
        if np.isnan(column[-1])
    ]
    stamps = whole([rows.stamps for rows in pieces])
    bars = Bars(stamps, opening, high, low, close, volume, ticks.decimals, columns=columns)
    if (options.price_scale or 1) > 1:
        notes.append(Routine(f"Prices are divided by {options.price_scale:,}."))
    if ticks.rounded:
        outside = (np.maximum(opening, close) > high) | (np.minimum(opening, close) < low) | (high < low)
        if outside.any():  # float noise that validation let through, on either side of a tie
            raise BadInput(
                f"{name}: at {bars.decimals} decimals, the bar of {iso(bars.timestamp[outside.argmax()])} "
                "has a price outside its range. Fix the row, or pass another --decimals."
            )
        why = "to stay below 10^9 ticks" if options.decimals is None else "as asked"
        notes.append(f"Rounded {ticks.rounded:,} price(s) half-even to {bars.decimals} decimals, {why}.")
    notes = list(dict.fromkeys([*notes, *_gaps(bars), *_splits(bars)]))
    return Series(
        symbol,
        bars,
        files=tuple(dict.fromkeys(file for part in parts for file in part.files)),
        notes=tuple(note for note in notes if not isinstance(note, Routine)),
        dropped=sum(rows.dropped for rows in pieces),
        rounded=ticks.rounded,
        routine=tuple(str(note) for note in notes if isinstance(note, Routine)),
        lacking=lacking,
    )


def _gaps(bars: Bars) -> list[str]:
    steps = np.diff(bars.timestamp)
    if not len(steps):
        return []
    usual = int(np.quantile(steps[:10_000], 0.5, method="lower"))
    if not (count := np.count_nonzero(steps > usual * 3 // 2)):
        return []
    longest = steps.argmax()
    step, span = (str(pd.Timedelta(ns)).removeprefix("0 days ") for ns in (usual, steps[longest]))
    kind = Routine if steps[longest] <= max(LONGEST_HOLIDAY, 3 * usual) else str
    return [
        kind(
            f"{count:,} gap(s) longer than the usual step of {step}, nights and weekends included. "
            f"The longest is {span}, after {iso(bars.timestamp[longest])}."
        )
    ]


def _splits(bars: Bars) -> list[str]:
    """From close to close, since a split can fall inside a bar."""
    ratio = bars.close[1:] / bars.close[:-1]
    jumps = np.flatnonzero((ratio >= SPLIT_FROM) | (ratio <= 1 / SPLIT_FROM))
    if not len(jumps):
        return []
    row = jumps[np.abs(np.log(ratio[jumps])).argmax()]
    move = f"falls to 1/{1 / ratio[row]:.3g}" if ratio[row] < 1 else f"rises {ratio[row]:.3g}-fold"
    return [
        f"{len(jumps):,} jump(s) that could be a split, not adjusted. In the largest, at "
        f"{iso(bars.timestamp[row + 1])}, the close {move}."
    ]
