"""A file of trades as a book: a table, a report, a JSON result, or a zip or folder that holds one."""

import csv
import json
import shutil
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePosixPath

from finazsm.errors import BadInput
from finazsm.explain.book import Book
from finazsm.explain.sources import json_results, reports
from finazsm.explain.sources.frames import cells_of
from finazsm.explain.sources.headings import recognise, refusal
from finazsm.explain.sources.options import TableOptions
from finazsm.explain.sources.tables import book_of, check_rows
from finazsm.explain.symbols import listed
from finazsm.files import temporary_folder
from finazsm.reading.binary import BINARY_FORMATS, open_binary
from finazsm.reading.cells import Cells, NoTable
from finazsm.reading.options import ReadOptions
from finazsm.reading.sources import SPREADSHEETS, TEXT_FORMATS, Source, format_of, sources
from finazsm.reading.sources import _open as open_unpacked
from finazsm.reading.table import read_table, refusing

HTML = (".htm", ".html")
FORMATS = (*TEXT_FORMATS, *SPREADSHEETS, *BINARY_FORMATS, *HTML, ".json", ".zip")
MIB = 2**20
MAX_BYTES = 512 * MIB
#: Formats that take many times their size in memory.
MAX_LOADED = dict.fromkeys((*HTML, *SPREADSHEETS), 64 * MIB) | {".json": 256 * MIB}
MAX_MEMBERS = 50  # of a zip or a folder
ABOVE_HEADER = 50  # lines


def read_book(path: Path, options: ReadOptions, table_options: TableOptions) -> Book:
    if path.is_dir():
        files = [own for own in sorted(path.iterdir()) if own.is_file()]
        members = {own.name: partial(_read_file, own, str(own), options, table_options) for own in files}
        return _one_of(members, str(path), table_options.table)
    return _read_file(path, str(path), options, table_options)


def _one_of(members: Mapping[str, Callable[[], Book]], name: str, chosen: str | None) -> Book:
    """The one file in a zip or a folder that lists trades."""
    names = [own for own in members if format_of(Path(own)) in FORMATS and not Path(own).name.startswith(".")]
    if chosen in members or len(members) == 1:
        return members.get(chosen or "", next(iter(members.values())))()
    found: dict[str, Book | BadInput] = {}
    for own in names if len(names) <= MAX_MEMBERS else ():
        try:
            if len(book := members[own]()):
                found[own] = book
        except NoTable:
            pass
        except BadInput as error:
            found[own] = error
        if len(found) > 1:
            break
    if len(found) == 1:
        if isinstance(only := next(iter(found.values())), BadInput):
            raise only
        return only
    if not found and len(names) <= MAX_MEMBERS:
        among = (
            f" among {listed(names)}. To see why one is not read, pass --table {names[0]}" if names else ""
        )
        raise NoTable(f"{name} has no file of fills or trades{among or '. Export the list of trades'}.")
    raise BadInput(
        f"{name} has several files that may list trades: {listed([*found] or names)}. "
        "Choose one with --table NAME."
    )


def _read_zip(path: Path, name: str, options: ReadOptions, table_options: TableOptions) -> Book:
    def read(member: zipfile.ZipInfo) -> Book:
        own, copy = f"{name}/{member.filename}", Path(folder, "table" + "".join(suffixes(member)))
        if member.flag_bits & 1 or copy.suffix.lower() == ".zip":
            raise BadInput(f"{own} has a password, or is itself a zip. Unpack it, and give that file.")
        _check_bytes(member.file_size, copy, own)
        with archive.open(member) as packed, copy.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        return _read_file(copy, own, options, table_options)

    def suffixes(member: zipfile.ZipInfo) -> list[str]:
        return PurePosixPath(member.filename).suffixes[-2:]

    with zipfile.ZipFile(path) as archive, temporary_folder() as folder:
        members = {own.filename: partial(read, own) for own in archive.infolist() if not own.is_dir()}
        book = _one_of(members, name, table_options.table)
    return replace(book, name=name)


def _read_file(path: Path, name: str, options: ReadOptions, table_options: TableOptions) -> Book:
    if format_of(path) in HTML and path.suffix.lower() in HTML:
        _check_bytes(path.stat().st_size, path, name)
        rows = list(reports.html_rows(path, options.encoding))
        if (cells := reports.cells_in(rows, name, table_options, any_layout=True)) is None:
            raise refusal(name, rows[:200], table_options)
        return book_of(cells, options, table_options)
    if path.stat().st_size < 8 and not path.read_bytes().strip(b'"\r\n \xef\xbb\xbf'):
        # How pandas writes a report with no rows, which has no columns either.
        return replace(Book.empty(name), notes=(f"{name} is empty, so it counts as no trades.",))
    with refusing(path.with_name("archive.zip") if path.suffix.lower() == ".zip" else path, name, options):
        if path.suffix.lower() == ".zip":
            return _read_zip(path, name, options, table_options)
        cells = _special(path, name, options, table_options)
    cells = cells or _table(path, name, options, table_options)
    return book_of(cells, options, table_options) if cells.columns else Book.empty(name)


def _check_bytes(size: int, path: Path, name: str) -> None:
    if size > (most := MAX_LOADED.get(format_of(path), MAX_BYTES)):
        remedy = "Use a shorter period" + ", or save its trades as CSV" * (most < MAX_BYTES)
        raise BadInput(f"{name} holds more than {most // MIB} MiB, which is the limit. {remedy}.")


def _check_text(source: Source, path: Path, name: str) -> None:
    """Before anything is parsed, and as it is once unpacked."""
    size = lines = 0
    with source.open() as stream:
        while block := stream.read(4 * MIB):
            size, lines = size + len(block), lines + block.count(b"\n")
            _check_bytes(size, path, name)
            check_rows(0 if format_of(path) == ".json" else lines - ABOVE_HEADER, name)


def _special(path: Path, name: str, options: ReadOptions, table_options: TableOptions) -> Cells | None:
    """Check the limits, and read the file if it is a JSON result or a report with several tables."""
    _check_bytes(path.stat().st_size, path, name)
    if path.suffix.lower() in BINARY_FORMATS:
        check_rows(open_binary(path, name).count_rows(), name)
        return None
    if format_of(path) in SPREADSHEETS:
        for sheet in sources(path, name, options):
            if cells := reports.cells_in(csv.reader(sheet.lines()), name, table_options, any_layout=False):
                return cells
        return None
    source = Source(name, partial(open_unpacked, path), options.encoding or "utf-8")
    _check_text(source, path, name)
    with source.lines() as lines:
        if format_of(path) == ".json":
            rows = json_results.rows_in(json.load(lines), name, table_options.table)
            return None if rows is None else cells_of(rows, name)
        head = list(islice(lines, ABOVE_HEADER))
        # Interactive Brokers begins each row of a statement with its section's name, and Header or Data.
        for separator in ",;\t":
            if any(line.split(separator)[1:2] in (["Header"], ['"Header"']) for line in head):
                statement = csv.reader(chain(head, lines), delimiter=separator)
                return reports.cells_in(statement, name, table_options, any_layout=False)
    return None


def _table(path: Path, name: str, options: ReadOptions, table_options: TableOptions) -> Cells:
    seen: list[list[str]] = []

    def is_header(row: list[str]) -> bool:
        seen.append(row)
        return recognise(row, table_options) is not None

    try:
        return replace(read_table(path, options, is_header), name=name)
    except NoTable:
        raise refusal(name, seen, table_options) from None
