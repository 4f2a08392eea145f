"""A time column, or a date column and a clock column, as nanoseconds since 1970 in UTC."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from finazsm.errors import BadInput, NeedsFlag
from finazsm.market.bars import Ints
from finazsm.reading import dates
from finazsm.reading.cells import Cells, Routine, as_text, is_text
from finazsm.reading.dates import DAY_NS, NO_TIME, SECOND_NS
from finazsm.reading.options import ReadOptions
from finazsm.reading.zones import to_utc

UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
#: Dates from 1973 to 2261 take these values in each unit. No two ranges meet, so size tells the unit.
EPOCH_FROM, EPOCH_TO = 10**17, 9_200 * 10**15
EXCEL_1970 = 25_569
GROUPED = "\\d{1,3}(?:[,. \u00a0\u202f']\\d{3}){3,}"
ZONE = r"(?:Z|UTC|GMT|(?:UTC|GMT)? ?[-+]\d\d?(?::?\d\d)?|[A-Z]{1,4}T|MSK|MES?Z|[A-Za-z]+/[A-Za-z_/]+)"
STAMP = (
    r"^(?P<date>.*?)(?:(?:[\s,;_T]+|\sat\s)"
    r"(?P<clock>(?:\d{1,2}:\d\d|\d{1,2}[- ]?[AaPp][Mm]|\d{6}|\d\d\.\d\d\.\d\d$).*))?$"
)


def read_times(cells: Cells, options: ReadOptions) -> tuple[Ints, list[str]]:
    """The stamps, with NO_TIME where a cell names none, and notes."""
    column, pattern = cells.columns["time"], options.date_format
    if pa.types.is_temporal(column.type) and "clock" not in cells.columns:
        return _from_arrow(column, cells, options)
    if "clock" in cells.columns:
        date = _digits(column)
        if ":" in date[0].as_py():
            date = pc.replace_substring_regex(date, r"[ T]\d\d?:[\d:.]+$", "")
        return _from_parts(date, _clocks(cells.columns["clock"]), cells, options)
    if is_text(column) and re.fullmatch(
        GROUPED, cells.text("time", 0)
    ):  # an epoch that a spreadsheet grouped
        grouped = pc.match_substring_regex(column, f"^ *{GROUPED} *$")
        column = pc.if_else(grouped, pc.replace_substring_regex(column, r"\D", ""), column)
    if pattern in (*UNITS, "excel") or (pattern is None and _is_epoch(column)):
        return _from_numbers(column, cells, options)
    if pattern is None and is_text(column):
        for zone in (None, "UTC"):  # ISO 8601 throughout, with an offset in no row or in all
            with suppress(pa.ArrowInvalid):
                column[:1].cast(pa.timestamp("ns", zone))  # a failing cast is slow, so fail early
                return _from_arrow(column.cast(pa.timestamp("ns", zone)), cells, options)
    text = _digits(column)
    if pattern and re.search("%[HIzsXc]", pattern):
        stamps = _by_pattern(text.to_pandas(), pattern)
        return (stamps, []) if "%z" in pattern else to_utc(stamps, cells, options)
    return _from_parts(*_split(text), cells, options)


def _ints(column: pa.ChunkedArray) -> Ints:
    return column.cast(pa.int64()).fill_null(NO_TIME).to_numpy()


def _digits(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As text, where a whole number stored as a float has no exponent."""
    if pa.types.is_floating(column.type):
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())
    return as_text(column)


def _from_arrow(column: pa.ChunkedArray, cells: Cells, options: ReadOptions) -> tuple[Ints, list[str]]:
    zone = getattr(column.type, "tz", None)
    try:
        stamps = _ints(column.cast(pa.timestamp("ns", zone)))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise BadInput(
            f"{cells.name}: its times, of type {column.type}, are not all dates from 1678 to 2261. "
            "Fix them, or name another column with --columns time=HEADING."
        ) from None
    return (stamps, []) if zone else to_utc(stamps, cells, options)


def _is_epoch(column: pa.ChunkedArray) -> bool:
    """Whether most of the first cells are numbers, and no dates such as 20240131 or 202401310930."""
    sample = _digits(column[:100]).to_pylist()
    compact = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6}|\d{9})?"
    numbers = sum(bool(re.fullmatch(r"-?\d+([.,]\d*)?([eE]\+?\d+)?", cell)) for cell in sample)
    return numbers > 2 * sum(bool(re.fullmatch(compact, c)) for c in sample) and 2 * numbers > len(sample)


def _from_numbers(column: pa.ChunkedArray, cells: Cells, options: ReadOptions) -> tuple[Ints, list[str]]:
    unit, billionths = options.date_format, None
    try:
        whole = _ints(column)
    except pa.ArrowInvalid:  # not 1.6E+12, which is what is left of a time that a spreadsheet has rounded
        text = (
            as_text(column)
            if is_text(column)
            else pa.chunked_array([[f"{v or np.nan:.6f}" for v in column.to_pylist()]])
        )
        parts = pc.extract_regex(text, r"^(?P<whole>-?\d{1,18}|[1-8]\d{18})(?:[.,](?P<part>\d{0,9})\d*)?$")
        whole = _ints(pc.struct_field(parts, "whole"))
        billionths = _ints(pc.utf8_rpad(pc.struct_field(parts, "part"), 9, "0").fill_null("0"))
    known = whole != NO_TIME
    if unit == "excel":  # days, whose fraction is good to about a second
        known &= (whole > 0) & (whole < 130_000)
        seconds = (whole - EXCEL_1970) * 86_400 + (
            0 if billionths is None else np.rint(billionths * 864e-7).astype(np.int64)
        )
        return to_utc(np.where(known, seconds * SECOND_NS, NO_TIME), cells, options)
    stamps, units = np.full(len(whole), NO_TIME), []
    top = max(int(whole.max()), 0)
    # A series that reaches back before 1973 has one unit. Otherwise a vendor may have changed it midway.
    if unit is None and np.count_nonzero(known & (whole != 0) & (whole < EPOCH_FROM // SECOND_NS)) > 1:
        unit = next((u for u, ns in UNITS.items() if EPOCH_FROM <= top * ns < EPOCH_TO), "")
    for name, ns in UNITS.items():
        if unit in (None, name):
            fits = (whole >= (-EPOCH_TO if unit else EPOCH_FROM) // ns) & (whole < EPOCH_TO // ns)
            if fits.any():
                units.append(name)
                np.multiply(whole, ns, out=stamps, where=fits)
                if billionths is not None:
                    stamps[fits] += billionths[fits] * ns // SECOND_NS
    if not units and known.any():
        row = int(known.argmax())
        raise BadInput(
            f"{cells.where(row)}: the time {cells.text('time', row)!r} is a number of no clear unit. Pass "
            "--date-format with s, ms, us, ns, excel or a pattern such as %y%m%d, or name another column "
            "with --columns time=HEADING."
        )
    return stamps, [Routine(f"Times count {' and '.join(units)} since 1970, UTC.")]


def _clocks(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A clock stored as a number has lost its leading zeros: 93000 is 09:30:00, and 930 is 09:30."""
    text = _digits(column)
    numeric = pc.utf8_is_digit(text)
    if not pc.any(numeric).as_py():
        return text
    longest = pc.max(pc.utf8_length(text.filter(numeric))).as_py()
    if longest <= 2:  # hours
        return pc.if_else(numeric, pc.binary_join_element_wise(text, "00", ":"), text)
    return pc.if_else(numeric, pc.utf8_lpad(text, 4 if longest <= 4 else 6, "0"), text)


def _split(text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """Into date and clock: at a fixed position if the layout never varies, which is much quicker."""
    shape = re.escape(first := text[0].as_py() if len(text) else "")
    match = re.match(STAMP, first)
    shape = "^" + re.sub(r"\d", r"\\d", shape) + "$"
    if first.isascii() and match and match["clock"] and pc.all(pc.match_substring_regex(text, shape)).as_py():
        raw = text.cast(pa.binary())
        date, clock = (pc.binary_slice(raw, *match.span(part)) for part in ("date", "clock"))
        return date.cast(pa.string()), clock.cast(pa.string())
    if len(first) == 17:  # digits down to the millisecond
        text = pc.replace_substring_regex(text, r"^(\d{8})(\d{6})(\d{3})$", r"\1 \2.\3")
    text = pc.replace_substring_regex(text, r"^(\d{8})[ T]?(\d\d)(\d\d)(\d\d)?$", r"\1 \2:\3:\4")
    parts = pc.extract_regex(text, STAMP)
    return pc.struct_field(parts, "date").fill_null(""), pc.struct_field(parts, "clock").fill_null("")


def _distinct(text: pa.ChunkedArray) -> tuple[list[str], Ints]:
    values = pc.unique(text)
    return values.to_pylist(), pc.index_in(text, values).to_numpy()


def _by_pattern(texts: pd.Series, pattern: str) -> Ints:
    try:
        if "%" not in pattern:
            raise ValueError
        return dates.nanoseconds(texts, pattern)
    except (ValueError, re.error):
        raise BadInput(
            f"--date-format {pattern!r} is no pattern for these dates. Give one such as %d/%m/%Y."
        ) from None


def _days(text: pa.ChunkedArray, cells: Cells, pattern: str | None) -> tuple[Ints, list[str]]:
    values, index = _distinct(text)
    if pattern == "excel":
        serial = [re.fullmatch(r"\d{1,5}", value) for value in values]
        return np.array([(int(m[0]) - EXCEL_1970) * DAY_NS if m else NO_TIME for m in serial])[index], []
    if pattern:
        date_part = re.sub(r"[\sT]*%[HI].*", "", pattern)
        return _by_pattern(pd.Series(values, dtype=object), date_part)[index], []
    readings = dates.readings(values)
    steps = np.diff(readings["year"][readings["year"] != NO_TIME])
    if (steps > 0).any() and (steps < 0).any():  # rare, and nearly any 31/01/24 would fit it by chance
        del readings["year"]
    read = {order: np.count_nonzero(days != NO_TIME) for order, days in readings.items()}
    best, *rivals = (order for order in readings if read[order] == max(read.values()))
    for rival in rivals:
        if (differs := readings[best] != readings[rival]).any():
            date = values[differs.argmax()]
            raise NeedsFlag(
                f"{cells.where(differs[index].argmax())}: the date {date!r} could have the {best} or the "
                f"{rival} first, and no row settles it. Pass --date-format '{dates.pattern_for(date, best)}' "
                f"or --date-format '{dates.pattern_for(date, rival)}'."
            )
    days = readings[best]
    notes: list[str] = [] if rivals else [Routine(f"Dates have the {best} first.")]
    oldest = int(np.where(days == NO_TIME, 0, days).argmin())
    if NO_TIME < days[oldest] < -365 * DAY_NS and not re.search(r"\d{4}", values[oldest]):
        notes.append(
            f"Years have two digits, and {values[oldest]!r} is read as {dates.iso(days[oldest])[:10]}."
        )
    return days[index], notes


def _from_parts(
    date: pa.ChunkedArray, clock: pa.ChunkedArray, cells: Cells, options: ReadOptions
) -> tuple[Ints, list[str]]:
    days, notes = _days(date, cells, options.date_format)
    values, index = _distinct(clock)
    found = [re.search(rf"(?<=[\dMm])\s*({ZONE})$", value) for value in values]
    zones = [match[1] if match else "" for match in found]
    clocks = np.array(
        [dates.time_of_day(v[: m.start()] if m else v) for v, m in zip(values, found, strict=True)], np.int64
    )
    if "clock" in cells.columns and any(values):
        clocks[[not value for value in values]] = NO_TIME
    known = (days != NO_TIME) & (clocks != NO_TIME)[index]
    stamps = np.where(known, days + clocks[index], NO_TIME)
    rows_in = {zone: known & np.array([z == zone for z in zones])[index] for zone in dict.fromkeys(zones)}
    rows_in = {zone: rows for zone, rows in rows_in.items() if rows.any()}
    if "" in rows_in and len(rows_in) > 1 and not (options.timezone or cells.zone):
        raise BadInput(
            f"{cells.where(rows_in[''].argmax())}: the time has no zone, though others have. Pass "
            "--timezone, with a name such as America/New_York."
        )
    for zone, rows in rows_in.items():
        stamps, said = to_utc(stamps, cells, options, rows, zone)
        notes += said
    return stamps, notes
