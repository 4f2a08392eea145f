"""Delimited text: find the table in the first lines, then let pyarrow read it.

Only a file that pyarrow refuses, for a ragged row or a word among its numbers, goes through the csv
module, which is slower but can say what is on each line.
"""

import csv
import re
import statistics
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from finazsm.errors import BadInput
from finazsm.reading import columns, layouts, wide
from finazsm.reading.cells import Cells, check_size, is_text
from finazsm.reading.layouts import Layout, numbers_in
from finazsm.reading.options import ReadOptions
from finazsm.reading.sources import Source

NUMBERS = (*columns.PRICES, "volume", "tickvolume")
WORD = re.compile(r"\w")  # a line with none is empty, or a rule


def read_text(source: Source, options: ReadOptions, names: Sequence[str]) -> list[Cells]:
    """A table of bars: its columns by role, for each symbol that has its own."""
    layout = layouts.of_bars(source.head(), source.name)
    width = len(layout.headings)
    first = (max(layout.sample[:20], key=lambda row: sum(map(bool, row[:width]))) + [""] * width)[:width]
    if assumed := not layout.headed and not options.columns:
        options = replace(options, columns=columns.usual_order(first))
    roles = wide.assign(layout.headings, list(layout.beside), first, options, source.name)
    wanted, one = wide.indices(roles), next(iter(roles.values()))
    numbers = {index for own in roles.values() for role, index in own.items() if role in NUMBERS}
    shown = layout.mark_shown(wanted)
    mark = _plain_mark(numbers, layout, options.decimal_mark, shown)
    others = wide.find_others(names, roles, layout.headings, list(layout.beside), source.name)
    every = wanted | wide.indices(others)
    table = _regular(source, layout, every, numbers if mark else (), mark or ".")
    if table is not None and (not mark or table[str(one["open"])].null_count):
        # A time that is empty or has no digit marks a row that may be no bar at all, such as ",,,,".
        dated = pc.match_substring_regex(table[str(one["time"])], r'^[^"#]*\d[^"]*$')
        table = table if pc.all(dated).as_py() else None
    cells = _irregular(source, layout, every, max(wanted)) if table is None else _cells(source, layout, table)
    cells = replace(
        cells, order_assumed=assumed, mark_shown=shown, mark_of_all=layout.mark_shown(()) if names else None
    )
    return wide.by_symbol(cells, roles, others, layout.headings, first, options.columns)


def read_columns(source: Source, layout: Layout) -> Cells:
    """Any table: every column as text, under its number."""
    every = range(len(layout.headings))
    table = _regular(source, layout, every, (), ".")
    if table is not None and table.num_rows:  # it may hold comments, repeated headers, empty rows, a footer
        blank = pc.equal(table.columns[-1], "")
        for column in table.columns[2:-1]:
            blank = pc.and_(blank, pc.equal(column, ""))
        again = pc.equal(table.columns[1], layout.headings[1])
        if not pc.any(pc.or_(pc.or_(blank, again), pc.starts_with(table.columns[0], "#"))).as_py():
            return _cells(source, layout, table)
    return _irregular(source, layout, every, 0)


def _plain_mark(numbers: set[int], layout: Layout, given: str | None, shown: str | None) -> str | None:
    """The decimal mark of numbers that pyarrow can parse itself, if the sample leaves no doubt of it."""
    sample = [row[i] for row in layout.sample for i in numbers if i < len(row)]
    for mark in given or ".,":
        plain = re.compile(rf"(-?\d+([{mark}]\d*)?([eE][-+]?\d+)?)?")
        not_thousands = re.compile(rf"[{mark}](\d\d?|\d{{4,}})$|(^0|\d{{4}})[{mark}]")
        certain = given or (mark == "." and layout.separator != ";" and shown != ",")
        if all(map(plain.fullmatch, sample)) and (certain or any(map(not_thousands.search, sample))):
            return mark
    return None


def _regular(
    source: Source, layout: Layout, wanted: Collection[int], numbers: Collection[int], mark: str
) -> pa.Table | None:
    """A row for each line, or nothing: pyarrow lets an unclosed quote swallow the rest of a block."""
    width = len(layout.headings)
    if layout.separator == " " or any(len(row) != width for row in layout.sample):
        return None
    types = {str(i): pa.float64() if i in numbers else pa.string() for i in sorted(wanted)}
    convert = pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), decimal_point=mark)

    def read(width: int, convert: pyarrow.csv.ConvertOptions, **parse: str | bool) -> pa.Table:
        names = [str(index) for index in range(width)]
        start = pyarrow.csv.ReadOptions(skip_rows=layout.skip, column_names=names, encoding=source.encoding)
        with source.open() as stream:
            return pyarrow.csv.read_csv(stream, start, pyarrow.csv.ParseOptions(**parse), convert)

    with suppress(pa.ArrowInvalid):
        if not layout.quoted:  # with no quoting, no line can be swallowed, so none need be counted
            table = read(width, convert, delimiter=layout.separator, quote_char=False)
            if not any(pc.any(pc.starts_with(c, '"')).as_py() for c in table.columns if is_text(c)):
                return table
    with suppress(pa.ArrowInvalid):
        table = read(width, convert, delimiter=layout.separator)
        nothing = pyarrow.csv.ConvertOptions(include_columns=["none"], include_missing_columns=True)
        if read(1, nothing, delimiter="\x1f", quote_char=False).num_rows == table.num_rows:
            return table
    return None


def _cells(source: Source, layout: Layout, table: pa.Table) -> Cells:
    def place(row: int) -> str:
        return source.place(next(islice(_rows(source, layout), row, None))[0])

    check_size(table.num_rows, source.name)
    found = dict(zip(table.column_names, table.columns, strict=True))
    return Cells(source.name, found, place, [], semicolons=layout.separator == ";")


def _rows(source: Source, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not an empty line, with the line on which it starts."""
    width = len(layout.headings)

    def swallows(row: list[str]) -> bool:
        inside = [line.split(layout.separator) for cell in row for line in cell.split("\n")[1:]]
        return len(row) > width or any(
            numbers_in(cells) >= (1 if len(cells) >= width else 4) for cells in inside
        )

    with source.lines() as stream, suppress(csv.Error):  # its error is a cell that has grown too long
        reader = layouts.split(islice(stream, layout.skip, None), layout.separator)
        line = layout.skip + 1
        for row in reader:
            if (end := layout.skip + reader.line_num) > line and swallows(row):
                break
            if row:
                yield line, row
            line = end + 1
        else:
            return
    raise BadInput(
        f"{source.name} {source.place(line)}: a quotation mark is not closed, so the rows below it would "
        "be lost in one cell. Close it, or remove it."
    )


def _irregular(source: Source, layout: Layout, wanted: Collection[int], last_needed: int) -> Cells:
    name, width = source.name, len(layout.headings)
    # Empty cells may be left off a row's end, but a row shorter than most has lost one, somewhere.
    ends = [max(i for i, cell in enumerate(row) if cell.strip()) for row in layout.sample]
    needed = max(last_needed, min(statistics.median_high(ends or [0]), width - 1)) + 1
    chunks: dict[int, list[pa.Array]] = {index: [] for index in wanted}
    lines: list[int] = []
    misshapen: dict[int, str] = {}
    skipped = footer = 0
    rows = _rows(source, layout)
    while batch := list(islice(rows, 1 << 12)):
        kept = []
        for line, row in batch:
            if not WORD.search("".join(row)):
                continue
            if row == layout.headings or (
                re.match(r"#(?!N/A)", row[0]) and numbers_in(row) < min(4, width - 1)
            ):
                skipped += 1
                continue
            is_sentence = row[0].strip()[:1].isalpha() and " " in row[0] and not "".join(row[2:]).strip()
            footer = footer + 1 if is_sentence and not re.match(r"\w+,? \d", row[0]) else 0
            if footer or len(row) < needed or "".join(row[width:]).strip():
                misshapen[len(lines)] = f"the row has {len(row)} cell(s), where the table has {width} columns"
                row = []
            kept.append(row + [""] * (width - len(row)))
            lines.append(line)
        check_size(len(lines), name)
        for index, parts in chunks.items():
            parts.append(pa.array([row[index] for row in kept], pa.string()))
    count, passed = len(lines) - footer, skipped + footer
    return Cells(
        name,
        {str(index): pa.chunked_array(parts, pa.string())[:count] for index, parts in chunks.items()},
        lambda row: source.place(lines[row]),
        [f"{name}: passed over {passed} line(s) of comment, footer or repeated header."] * bool(passed),
        {row: why for row, why in misshapen.items() if row < count},
        semicolons=layout.separator == ";",
    )
