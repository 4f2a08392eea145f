"""Delimited text: find the table in the first lines, then let pyarrow read it.

Only a file that pyarrow refuses, for a ragged row or a word among its numbers, goes through the csv
module, which is slower but can say what is on each line.
"""

import codecs
import csv
import io
import lzma
import re
import statistics
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from finazsm.errors import BadInput
from finazsm.reading import cells as limits
from finazsm.reading import columns
from finazsm.reading.cells import Cells, check_size
from finazsm.reading.options import ReadOptions

TEXT_FORMATS = (".csv", ".tsv", ".txt", ".tab")
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSIONS = (*CODECS, ".xz", ".zip")
SEPARATORS = "\t;|, "  # a comma may be a decimal mark and a space part of a time, so they come last
MAX_BYTES = 32 * 2**30
HEAD_CHARACTERS, HEAD_LINES = 1 << 20, 200
SHORTEST_ROW = 10  # bytes: five cells and their separators
NUMBERS = (*columns.PRICES, "volume", "tickvolume")
NUMERIC = re.compile(r"[^\w]*(?:[A-Z]{1,3}\W+)?\d[\d.,'’\s]*(?:e[-+]?\d+)?\W*[A-Z]{0,3}\W*", re.IGNORECASE)
WORD = re.compile(r"\w")  # a line with none is empty, or a rule


@dataclass(frozen=True)
class Layout:
    separator: str
    skip: int  # lines above the first bar
    headings: list[str]
    sample: list[list[str]]  # the first rows of data
    headed: bool


def _open(path: Path) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix == ".xz":
        return lzma.open(path)
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.namelist() if not re.search(r"(^|/)(\.|__MACOSX|$)", m)]
            if len(members) != 1:
                raise BadInput(f"{path.name} holds {len(members)} files. Unpack it, and give the folder.")
            return archive.open(members[0])
    return pa.input_stream(path.absolute(), compression=CODECS.get(suffix))


def _lines(path: Path, options: ReadOptions) -> IO[str]:
    encoding = codecs.lookup(options.encoding or "utf-8").name
    return io.TextIOWrapper(_open(path), encoding="utf-8-sig" if encoding == "utf-8" else encoding)


def _split(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _check_size(path: Path, name: str) -> None:
    """Refuse before parsing. Most files are too small to need their lines counted."""
    size = path.stat().st_size
    if size <= MAX_BYTES and (path.suffix.lower() in COMPRESSIONS or size > limits.MAX_BARS * SHORTEST_ROW):
        size = lines = 0
        with _open(path) as stream:
            while size <= MAX_BYTES and (block := stream.read(1 << 22)):
                size, lines = size + len(block), lines + block.count(b"\n")
                check_size(lines - HEAD_LINES, name)
    if size > MAX_BYTES:
        raise BadInput(f"{name} holds more than {MAX_BYTES >> 30} GiB of text, the limit. Use a part of it.")


def _numbers_in(row: list[str]) -> int:
    return sum(bool(NUMERIC.fullmatch(cell.strip())) for cell in row if len(cell) < 60)


def _layout(lines: list[str], name: str) -> Layout:
    split: dict[str, list[list[str]]] = {
        s: [next(_split([line], s), []) for line in lines] for s in SEPARATORS
    }
    bars = {s: sum(_numbers_in(row) >= 4 for row in rows) for s, rows in split.items()}
    headed = [s for s in SEPARATORS[:-1] if any(columns.is_header(row) for row in split[s][:50])]
    if headed:
        separator = max(headed, key=lambda s: bars[s])
    elif any(bars.values()):
        separator = next(s for s in SEPARATORS if 2 * bars[s] > max(bars.values()))
    else:
        separator = max(SEPARATORS[:-1], key=lambda s: sum(map(len, split[s])))
    rows = split[separator]
    filled = [i for i, row in enumerate(rows) if sum(bool(cell.strip()) for cell in row) > 1]
    start = next((i for i in filled if _numbers_in(rows[i]) >= 4 and not columns.is_header(rows[i])), None)
    above = [i for i in filled if start is None or i < start]
    header = next((i for i in reversed(above) if columns.is_header(rows[i])), None)
    if header is None:  # unknown headings: a full row of words
        full = [i for i in above if len(rows[i]) >= len(rows[start or filled[-1]]) - 1]
        header = next((i for i in reversed(full) if not any(c.strip()[:1].isdigit() for c in rows[i])), None)
    if header is not None:
        headings, skip = list(rows[header]), header + 1
        while skip < len(rows) and _continues_header(rows[skip]):
            if columns.matches("time", rows[skip][:1]) and not "".join(rows[skip][1:]).strip():
                headings[0] = rows[skip][0]
            skip += 1
    elif start is not None:  # a bad first row is still a row, not a title
        skip = next((i for i in range(start) if len(rows[i]) > 4 and re.match(r"\d", rows[i][0])), start)
        headings = [""] * len(rows[start])
    else:
        raise BadInput(f"{name}: found no bars in its first lines. Give a table of time and four prices.")
    sample = [rows[i] for i in filled if i >= skip]
    if not sample:
        raise BadInput(f"{name} holds no bars below its header. Export it again.")
    return Layout(separator, skip, headings, sample, header is not None)


def _continues_header(row: list[str]) -> bool:
    """Units, or what a data frame with two levels of columns adds: the tickers, then its index's name."""
    if len(row) == 1:  # otherwise, perhaps the first line of a quoted cell
        return not row[0].strip() or bool(columns.matches("time", row))
    return not re.search(r"\d", "".join(row)) or row[0].strip().casefold() in ("ticker", "symbols")


def _rows(path: Path, options: ReadOptions, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not an empty line, with the line on which it starts."""
    with _lines(path, options) as stream:
        reader = _split(islice(stream, layout.skip, None), layout.separator)
        line = layout.skip + 1
        for row in reader:
            if row:
                yield line, row
            line = layout.skip + reader.line_num + 1


def read_text(path: Path, name: str, options: ReadOptions) -> Cells:
    _check_size(path, name)
    with _lines(path, options) as stream:
        head = stream.read(HEAD_CHARACTERS)
    if "\0" in head:
        raise UnicodeError("it holds NUL characters")
    layout = _layout(head.split("\n")[:HEAD_LINES], name)
    width = len(layout.headings)
    first = (max(layout.sample[:20], key=lambda row: sum(map(bool, row[:width]))) + [""] * width)[:width]
    assumed = not layout.headed and not options.columns
    spec = columns.usual_order(first) if assumed else options.columns
    roles = columns.assign(layout.headings, first, spec, name)
    notes = [columns.describe(roles, layout.headings)]
    if assumed:
        notes.insert(
            0, "No header: every row fits the usual order of columns. Pass --columns if it is another."
        )

    def place(row: int) -> str:
        return f"line {next(islice(_rows(path, options, layout), row, None))[0]}"

    table = _read_regular(path, options, layout, roles)
    if table is None:
        return _read_irregular(path, name, options, layout, roles, notes, assumed)
    check_size(table.num_rows, name)
    found = {role: table[str(index)] for role, index in roles.items()}
    return Cells(name, found, place, notes, {}, assumed, layout.separator == ";")


def _plain_mark(sample: list[str], layout: Layout, options: ReadOptions) -> str | None:
    """The decimal mark of numbers that pyarrow can parse itself, if the sample leaves no doubt of it."""
    for mark in options.decimal_mark or ".,":
        plain = re.compile(rf"(-?\d+([{mark}]\d*)?([eE][-+]?\d+)?)?")
        not_thousands = re.compile(rf"[{mark}](\d\d?|\d{{4,}})$|(^0|\d{{4}})[{mark}]")
        certain = options.decimal_mark or (mark == "." and layout.separator != ";")
        if all(map(plain.fullmatch, sample)) and (certain or any(map(not_thousands.search, sample))):
            return mark
    return None


def _read_regular(path: Path, options: ReadOptions, layout: Layout, roles: columns.Roles) -> pa.Table | None:
    width = len(layout.headings)
    if layout.separator == " " or any(len(row) != width for row in layout.sample):
        return None
    numbers = {index for role, index in roles.items() if role in NUMBERS}
    mark = _plain_mark([row[i] for row in layout.sample for i in numbers], layout, options)
    plain = mark is not None
    types = {str(i): pa.float64() if plain and i in numbers else pa.string() for i in roles.values()}
    names = [str(index) for index in range(width)]
    try:
        with _open(path) as stream:
            table = pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    skip_rows=layout.skip, column_names=names, encoding=options.encoding or "utf8"
                ),
                pyarrow.csv.ParseOptions(delimiter=layout.separator),
                pyarrow.csv.ConvertOptions(
                    column_types=types, include_columns=list(types), decimal_point=mark or "."
                ),
            )
    except pa.ArrowInvalid:
        return None
    # A time that is empty or has no digit marks a row that may be no bar at all, such as ",,,,".
    times = table[str(roles["time"])]
    suspect = table[str(roles["open"])].null_count if plain else True
    odd = suspect and not pc.all(pc.match_substring_regex(times, r'^[^"#]*\d[^"]*$')).as_py()
    return None if odd else table


def _read_irregular(
    path: Path,
    name: str,
    options: ReadOptions,
    layout: Layout,
    roles: columns.Roles,
    notes: list[str],
    assumed: bool,
) -> Cells:
    width = len(layout.headings)
    # Empty cells may be left off a row's end, but a row shorter than most has lost one, somewhere.
    ends = [max(i for i, cell in enumerate(row) if cell.strip()) for row in layout.sample]
    needed = max(*roles.values(), min(statistics.median_high(ends), width - 1)) + 1
    chunks: dict[str, list[pa.Array]] = {role: [] for role in roles}
    lines: list[int] = []
    misshapen: dict[int, str] = {}
    skipped = footer = 0
    rows = _rows(path, options, layout)
    while batch := list(islice(rows, 1 << 12)):
        kept = []
        for line, row in batch:
            if not WORD.search("".join(row)):
                continue
            if row == layout.headings or (re.match(r"#(?!N/A)", row[0]) and _numbers_in(row) < 4):
                skipped += 1
                continue
            is_sentence = row[0].strip()[:1].isalpha() and " " in row[0] and not "".join(row[2:]).strip()
            footer = footer + 1 if is_sentence and not re.match(r"\w+,? \d", row[0]) else 0
            if footer or len(row) < needed or "".join(row[width:]).strip():
                misshapen[len(lines)] = f"the row has {len(row)} cell(s), where the table has {width} columns"
                row = [""] * width
            kept.append(row)
            lines.append(line)
        check_size(len(lines), name)
        for role, index in roles.items():
            chunks[role].append(pa.array([row[index] for row in kept], pa.string()))
    count = len(lines) - footer
    if skipped + footer:
        notes.append(f"{name}: passed over {skipped + footer} line(s) of comment, footer or repeated header.")
    found = {role: pa.chunked_array(parts, pa.string())[:count] for role, parts in chunks.items()}
    misshapen = {row: why for row, why in misshapen.items() if row < count}
    return Cells(
        name, found, lambda row: f"line {lines[row]}", notes, misshapen, assumed, layout.separator == ";"
    )
