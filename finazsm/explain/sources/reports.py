"""Reports that hold several tables, one below another: HTML pages, sheets and brokers' statements."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from finazsm.explain.sources.headings import recognise, unique
from finazsm.explain.sources.layouts import LAYOUTS, Layout
from finazsm.explain.sources.options import TableOptions
from finazsm.reading.cells import Cells

MOST_COLUMNS = 200


@dataclass
class _Section:
    layout: Layout
    headings: list[str]
    rows: dict[int, list[str]] = field(default_factory=dict)  # by their number in the report


def html_rows(path: Path, encoding: str | None) -> Iterator[list[str]]:
    """The cells that a browser shows. One that spans columns is followed by empty ones."""
    from lxml import html

    page = html.parse(str(path.absolute()), html.HTMLParser(encoding=encoding, no_network=True)).getroot()
    for row in () if page is None else page.iter("tr"):
        cells = []
        for cell in row.iterchildren("td", "th"):
            if "hidden" not in cell.classes:
                span = re.match(r"\d{1,2}", cell.get("colspan", ""))
                cells += [" ".join(cell.text_content().split())] + [""] * (int(span[0]) - 1 if span else 0)
        yield cells


def _is_header(row: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    return "Header" in row[:2] or (len(filled) >= 3 and not re.search(r"\d", "".join(filled)))


def _repeats(row: list[str], headings: list[str]) -> bool:
    """MetaTrader 4 lists open trades under the header of closed ones, less the time of closing."""
    return len(row) == len(headings) and all(map(str.startswith, headings, row))


def _sections(rows: Iterable[list[str]], options: TableOptions) -> list[_Section]:
    """A section runs from a header that fits a layout to the next title or header."""
    found: list[_Section] = []
    inside = False
    for number, row in enumerate(rows, 1):
        row = [cell.strip() for cell in row[:MOST_COLUMNS]]
        if _is_header(row):
            if header := recognise(row, options):
                found.append(_Section(header.layout, unique(row)))
            inside = bool(header or (found and _repeats(row, found[-1].headings)))
        elif sum(map(bool, row)) == 1 and not re.search(r"\d", "".join(row)):
            inside = False
        elif inside and any(row):
            found[-1].rows[number] = row
    return found


def cells_in(rows: Iterable[list[str]], name: str, options: TableOptions, any_layout: bool) -> Cells | None:
    """All sections of the first layout that the report has, as one table."""
    found = [own for own in _sections(rows, options) if any_layout or own.layout.in_report]
    if not found:
        return None
    best = min(found, key=lambda own: (not own.rows, LAYOUTS.index(own.layout))).layout
    sections = [own for own in found if own.layout is best]
    numbers = [number for own in sections for number in own.rows]
    columns = {}
    for heading in dict.fromkeys(heading for own in sections for heading in own.headings):
        cells = []
        for own in sections:
            at = own.headings.index(heading) if heading in own.headings else MOST_COLUMNS
            cells += [row[at] if at < len(row) else "" for row in own.rows.values()]
        columns[heading] = pa.chunked_array([cells], pa.string())
    return Cells(name, columns, lambda row: f"row {numbers[row]}", [])
