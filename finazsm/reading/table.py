"""A file of any format as cells, with whatever goes wrong on the way as BadInput."""

import csv
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError

from finazsm.errors import BadInput, NeedsFlag, out_of_memory
from finazsm.reading import layouts
from finazsm.reading.binary import BINARY_FORMATS, binary_cells, open_binary, read_binary
from finazsm.reading.cells import Cells, NoTable
from finazsm.reading.options import ReadOptions
from finazsm.reading.sources import COMPRESSIONS, SPREADSHEETS, Source, format_of, sources
from finazsm.reading.text import read_columns, read_text

__all__ = ["NoTable", "read_bars", "read_table", "refusing"]

UNSUPPORTED = {
    "HDF5": ".h5 .hdf .hdf5",
    "a pickle": ".pkl .pickle",
    "a database": ".db .sqlite .sqlite3 .duckdb",
    "an archive": ".7z .rar .tar .tgz",
    "a document": ".numbers .pdf .htm .html .xml",
    "JSON Lines": ".jsonl .ndjson",
    "a trading platform's own format": ".dbn .hst .hcc .bi5 .scid .ncd",
    "a binary format": ".npy .npz .orc .avro .rds .rdata .mat .dta",
}
DAMAGE = (
    *(OSError, EOFError, csv.Error, json.JSONDecodeError, RecursionError, pa.ArrowException),
    *(CalamineError, lzma.LZMAError, zipfile.BadZipFile, zlib.error),
)


@contextmanager
def refusing(path: Path, name: str, options: ReadOptions) -> Iterator[None]:
    remedy = "Save the table as CSV or Parquet."
    for kind, extensions in UNSUPPORTED.items():
        if format_of(path) in extensions.split():
            unpack = "Unpack it, and give the folder." if kind == "an archive" else remedy
            raise BadInput(f"{name} is {kind}, which is not supported. {unpack}")
    if path.suffix.lower() in COMPRESSIONS and format_of(path) in (*BINARY_FORMATS, *SPREADSHEETS):
        raise BadInput(f"{name}: a compressed {format_of(path)} file is not supported. Unpack it.")
    try:
        yield
    except UnicodeError as error:
        why = error.reason if isinstance(error, UnicodeDecodeError) else error
        raise NeedsFlag(
            f"{name} is not {options.encoding or 'UTF-8'} text ({why}). Pass --encoding, such as "
            "utf-16 or cp1252. If it is no text at all, give it the extension of its format."
        ) from None
    except NotImplementedError as error:
        raise BadInput(f"{name} uses what is not supported: {str(error)[:300]}. {remedy}") from None
    except DAMAGE as error:
        if out_of_memory(error):
            raise
        raise BadInput(
            f"{name} cannot be read: {str(error).strip()[:300]}. Check that it is whole, and in the format "
            "that its extension says."
        ) from None


def _each(found: list[Source], read: Callable[[Source], list[Cells]]) -> Iterator[tuple[Source, list[Cells]]]:
    """A workbook's other sheets are passed over, if any has the table."""
    refusals = []
    for source in found:
        try:
            yield source, read(source)
        except NoTable as error:
            refusals.append(error)
    if len(refusals) == len(found):
        raise refusals[0] if refusals else NoTable("The workbook has no sheet of cells. Export it again.")


def read_bars(path: Path, name: str, options: ReadOptions, others: Sequence[str] = ()) -> list[Cells]:
    """Columns by role, and `others` by heading, for each symbol that has its own columns or its own sheet.

    Call it within `refusing`.
    """
    if path.suffix.lower() in BINARY_FORMATS:
        return read_binary(path, name, options, others)
    tables = list(_each(sources(path, name, options), lambda source: read_text(source, options, others)))
    if len(tables) == 1:
        return tables[0][1]
    return [
        replace(cells, symbol=cells.symbol or source.sheet) for source, found in tables for cells in found
    ]


def read_table(path: Path, options: ReadOptions, is_header: Callable[[list[str]], bool]) -> Cells:
    """Every column by its heading, below the first row that `is_header` accepts, in the first such sheet."""

    def named(cells: Cells, headings: list[str]) -> Cells:
        found = {}
        for index, heading in enumerate(map(str.strip, headings)):
            unique = heading if heading and heading not in found else f"{heading} (column {index + 1})"
            found[unique.strip()] = cells.columns[str(index)]
        return replace(cells, columns=found)

    def read(source: Source) -> list[Cells]:
        layout = layouts.below_header(source.head(), source.name, is_header)
        return [named(read_columns(source, layout), layout.headings)]

    with refusing(path, path.name, options):
        if path.suffix.lower() not in BINARY_FORMATS:
            return next(_each(sources(path, path.name, options), read))[1][0]
        dataset = open_binary(path, path.name)
        if not is_header(headings := dataset.schema.names):
            raise NoTable(f"{path.name}: its columns are {', '.join(headings)[:300]}.")
        return named(binary_cells(dataset, range(len(headings)), path.name), headings)
