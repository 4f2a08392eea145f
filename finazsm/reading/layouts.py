"""Where the table is in the first lines of a text: its separator, its header and its first rows."""

import csv
import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from finazsm.reading import columns
from finazsm.reading.cells import NoTable

SEPARATORS = "\t;|, "  # a comma may be a decimal mark and a space part of a time, so they come last
NUMERIC = re.compile(r"[^\w]*(?:[A-Z]{1,3}\W+)?\d[\d.,'’\s]*(?:e[-+]?\d+)?\W*[A-Z]{0,3}\W*", re.IGNORECASE)
SYMBOL_ROW = ("ticker", "symbols")


@dataclass(frozen=True)
class Layout:
    separator: str
    skip: int  # lines above the first row of data
    headings: list[str]
    sample: list[list[str]]  # the first rows of data
    quoted: bool  # whether those hold a quotation mark
    headed: bool = True
    beside: Sequence[list[str]] = ()  # the row above the header, and those that continue it

    def mark_shown(self, skipped: Iterable[int]) -> str | None:
        """The decimal mark of the other columns, where they agree on one, as in -0,25%."""
        others = set(range(len(self.headings))).difference(skipped)
        number = re.compile(r"[-+−]?(?:\d+([.,])(?:\d\d?|\d{4,})|0([.,])\d+)\s*[%KMB]?")
        found = (number.fullmatch(row[i].strip()) for row in self.sample for i in others if i < len(row))
        marks = {match[1] or match[2] for match in found if match}
        return marks.pop() if len(marks) == 1 else None


def split(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def numbers_in(row: list[str]) -> int:
    return sum(bool(NUMERIC.fullmatch(cell.strip())) for cell in row[:40] if len(cell) < 60)


def _words_in(row: list[str]) -> int:
    return len({cell for cell in row[:40] if any(map(str.isalpha, cell)) and not numbers_in([cell])})


def _splits(lines: list[str]) -> dict[str, list[list[str]]]:
    return {s: [next(split([line], s), []) for line in lines] for s in SEPARATORS}


def _filled(row: list[str]) -> bool:
    return sum(bool(cell.strip()) for cell in row) > 1


def below_header(lines: list[str], name: str, is_header: Callable[[list[str]], bool]) -> Layout:
    """Of any table whose header the caller can tell."""
    rows = _splits(lines)
    for line in range(min(len(lines), 50)):
        for separator in sorted(SEPARATORS[:-1], key=lambda s: -len(rows[s][line])):
            if len(headings := rows[separator][line]) > 1 and is_header(headings):
                sample = list(filter(_filled, rows[separator][line + 1 :]))
                return Layout(separator, line + 1, headings, sample, '"' in "".join(lines[line + 1 :]))
    raise NoTable(f"{name}: found no header in its first lines. It begins {lines[0][:200]!r}.")


def of_bars(lines: list[str], name: str) -> Layout:
    splits = _splits(lines)
    bars = {s: sum(numbers_in(row) >= 4 for row in rows) for s, rows in splits.items()}
    headed = [s for s in SEPARATORS[:-1] if any(columns.is_header(row) for row in splits[s][:50])]
    if headed:
        separator = max(headed, key=lambda s: bars[s])
    elif any(bars.values()):
        separator = next(s for s in SEPARATORS if 2 * bars[s] > max(bars.values()))
    else:
        separator = max(SEPARATORS[:-1], key=lambda s: sum(map(len, splits[s])))
    rows = splits[separator]
    filled = [i for i, row in enumerate(rows) if _filled(row)]
    usual = statistics.median_low([_words_in(rows[i]) for i in filled[-21:]] or [0])

    def wordy(row: list[str]) -> bool:  # headings, though some may be numbers or start with a digit
        return _words_in(row) >= usual + 3

    def symbols(i: int) -> bool:  # of which C, L and O look like headings, and 7203.T like a number
        cells = [cell.strip().casefold() for cell in rows[i]]
        labelled = cells[0] in ("", *SYMBOL_ROW) and "close" not in cells
        return i > 0 and labelled and columns.is_header(rows[i - 1])

    def bar(row: list[str]) -> bool:
        heading = row[0].strip().casefold() in SYMBOL_ROW or wordy(row) or columns.is_header(row)
        return not heading and numbers_in(row) >= 4

    start = next((i for i in filled if bar(rows[i])), None)
    above = [i for i in filled if start is None or i < start]
    header = next((i for i in reversed(above) if columns.is_header(rows[i]) and not symbols(i)), None)
    if header is None:  # unknown headings: a full row of words
        full = [i for i in reversed(above) if len(rows[i]) >= len(rows[start or filled[-1]]) - 1]
        header = next((i for i in full if wordy(rows[i]) or not _starts_a_number(rows[i])), None)
    beside = []
    if header is not None:
        headings, skip = list(rows[header]), header + 1
        while skip < len(rows) and (
            _continues_header(rows[skip]) or any(map(_index_name, rows[skip + 1 : skip + 2]))
        ):
            if columns.matches("time", rows[skip][:1]) and not columns.matches("time", headings):
                headings[0] = rows[skip][0]
            skip += 1
        beside = rows[header + 1 : skip] + rows[max(header - 1, 0) : header]
    elif start is not None:  # a bad first row is still a row, not a title
        skip = next((i for i in range(start) if len(rows[i]) > 4 and re.match(r"\d", rows[i][0])), start)
        headings = [""] * len(rows[start])
    else:
        raise NoTable(f"{name}: found no bars in its first lines. Give a table of time and four prices.")
    sample = [rows[i] for i in filled if i >= skip]
    if not sample:
        raise NoTable(f"{name} holds no bars below its header. Export it again.")
    return Layout(separator, skip, headings, sample, '"' in "".join(lines[skip:]), header is not None, beside)


def _starts_a_number(row: list[str]) -> bool:
    return any(cell.strip()[:1].isdigit() for cell in row)


def _index_name(row: list[str]) -> bool:
    """The last row of a data frame's header, as in "Date,,,,,"."""
    return len(row) > 4 and bool(columns.matches("time", row[:1])) and not "".join(row[1:]).strip()


def _continues_header(row: list[str]) -> bool:
    """Units, or what a data frame with two levels of columns adds: the tickers, then its index's name."""
    if len(row) == 1:  # otherwise, perhaps the first line of a quoted cell
        return not row[0].strip() or bool(columns.matches("time", row))
    return not re.search(r"\d", "".join(row)) or row[0].strip().casefold() in SYMBOL_ROW
