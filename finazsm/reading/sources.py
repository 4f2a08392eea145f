"""Delimited text, from a file that holds it or from one that can be written as it: a sheet, or JSON."""

import codecs
import csv
import io
import json
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from finazsm.errors import BadInput
from finazsm.reading import aliases
from finazsm.reading import cells as limits
from finazsm.reading.cells import NoTable, check_size
from finazsm.reading.options import ReadOptions

TEXT_FORMATS = (".csv", ".tsv", ".txt", ".tab")
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSIONS = (*CODECS, ".xz", ".zip")
MAX_BYTES = 32 * 2**30
MAX_LOADED = 2**30  # JSON and spreadsheets, which take many times their size in memory
HEAD_CHARACTERS, HEAD_LINES = 1 << 20, 200
SHORTEST_ROW = 10  # bytes: five cells and their separators


@dataclass(frozen=True)
class Source:
    name: str
    open: Callable[[], IO[bytes]]
    encoding: str = "utf-8"
    place: Callable[[int], str] = "line {}".format
    sheet: str | None = None

    def lines(self) -> IO[str]:
        encoding = codecs.lookup(self.encoding).name
        return io.TextIOWrapper(self.open(), encoding="utf-8-sig" if encoding == "utf-8" else encoding)

    def head(self) -> list[str]:
        with self.lines() as stream:
            head = stream.read(HEAD_CHARACTERS)
        if "\0" in head:
            raise UnicodeError("it holds NUL characters")
        lines = head.split("\n")
        whole = len(lines) - (len(head) == HEAD_CHARACTERS and len(lines) > 1)
        return lines[: min(whole, HEAD_LINES)]


def format_of(path: Path) -> str:
    """The extension, or the one before it if the file is compressed."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def sources(path: Path, name: str, options: ReadOptions) -> list[Source]:
    """One, unless the file is a workbook."""
    if format_of(path) in SPREADSHEETS:
        return _sheets(path, name)
    _check_size(path, name)
    source = Source(name, lambda: _open(path), options.encoding or "utf-8")
    return [_json(source) if format_of(path) == ".json" else source]


def _open(path: Path) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix == ".xz":
        return lzma.open(path)
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.namelist() if not re.search(r"(^|/)(\.|__MACOSX|$)", m)]
            if len(members) != 1:
                raise BadInput(f"{path.name} holds {len(members)} files. Unpack it, and give the folder.")
            if archive.getinfo(members[0]).flag_bits & 1:
                raise BadInput(f"{path.name} has a password, which is not supported. Unpack it.")
            return archive.open(members[0])
    return pa.input_stream(path.absolute(), compression=CODECS.get(suffix))


def _check_size(path: Path, name: str) -> None:
    """Refuse before parsing. Most files are too small to need their lines counted."""
    size, most = path.stat().st_size, MAX_LOADED if format_of(path) == ".json" else MAX_BYTES
    if size <= most and (path.suffix.lower() in COMPRESSIONS or size > limits.MAX_BARS * SHORTEST_ROW):
        size = lines = 0
        with _open(path) as stream:
            while size <= most and (block := stream.read(1 << 22)):
                size, lines = size + len(block), lines + block.count(b"\n")
                check_size(lines - HEAD_LINES, name)
    if size > most:
        raise BadInput(f"{name} holds more than {most >> 30} GiB of text, the limit. Use a part of it.")


def _written(rows: Iterable[Iterable[Any]]) -> Callable[[], IO[bytes]]:
    """A line for each row, so that a line's number is the row's."""
    text = io.StringIO()
    csv.writer(text).writerows(("" if c is None else " ".join(str(c).split()) for c in row) for row in rows)
    data = text.getvalue().encode(errors="replace")
    return lambda: io.BytesIO(data)


def _sheets(path: Path, name: str) -> list[Source]:
    if path.stat().st_size > MAX_LOADED:
        raise BadInput(f"{name} is larger than {MAX_LOADED >> 30} GiB, the limit. Save it as CSV.")
    book = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="calamine")
    return [
        Source(
            name if len(book) == 1 else f"{name} sheet {sheet!r}",
            _written(frame.fillna("#N/A").to_numpy()),
            place="row {}".format,
            sheet=sheet,
        )
        for sheet, frame in book.items()
    ]


def _object(name: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of two rows under one time, a dict would silently keep the last."""
    found = dict(pairs)
    if len(found) < len(pairs) and _is_keyed_by_time(found):
        ((twice, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise BadInput(f"{name}: duplicate time {twice[:60]}. Remove the wrong row.")
    return found


def _is_keyed_by_time(found: Any) -> bool:
    keyed = isinstance(found, dict) and set(map(type, found.values())) == {dict}
    return keyed and all(key[:1].isdigit() for key in found)


def _keyed_rows(keyed: dict[str, dict[str, Any]], beside: Iterable[Any]) -> list[dict[str, Any]]:
    """Each key becomes its row's index. A time of day takes the zone that an object beside them states."""
    settings = (item for member in beside if isinstance(member, dict) for item in member.items())
    zone = next((f" {value}" for name, value in settings if aliases.key(name) == "timezone"), "")
    local = re.compile(r".*[ T]\d\d?:[\d:.]+")
    return [{"index": key + zone * bool(local.fullmatch(key))} | row for key, row in keyed.items()]


def _json(source: Source) -> Source:
    """An array of rows, or an object of rows by time; alone, or as the one such member of an object."""
    with source.lines() as stream:
        found = json.load(stream, parse_float=str, object_pairs_hook=partial(_object, source.name))
    members = list(found.values()) if isinstance(found, dict) and not _is_keyed_by_time(found) else [found]
    tables = [rows for rows in members if isinstance(rows, list) and set(map(type, rows)) in ({list}, {dict})]
    if not tables:
        beside = [member for member in members if not _is_keyed_by_time(member)]
        tables = [_keyed_rows(member, beside) for member in members if _is_keyed_by_time(member)]
    if len(tables) != 1:
        raise NoTable(
            f"{source.name}: JSON of this shape is not supported. Give one array of rows, each an array "
            "or an object; or one object of rows by their times; or save it as CSV."
        )
    rows, header = tables[0], found.get("columns") if isinstance(found, dict) else None
    if isinstance(rows[0], dict):
        header = list({key: None for row in rows for key in row})
        rows = [[row.get(key) for key in header] for row in rows]
    above = [header] if isinstance(header, list) else []
    return Source(source.name, _written(above + rows), place=lambda line: f"row {line - len(above)}")
