"""A file's cells by role, before they mean anything."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from finazsm.errors import BadInput

MAX_BARS = 10**8
MAX_SYMBOLS = 50_000


class NoTable(BadInput):
    """The file, or the sheet, holds something else."""


class Routine(str):
    """A note on how a clean file was read, which asks nothing of the user."""


@dataclass(frozen=True)
class Cells:
    name: str
    columns: dict[str, pa.ChunkedArray]
    place: Callable[[int], str]  # "line 812" for a row; may read the file again, so only for messages
    notes: list[str]
    faults: dict[int, str] = field(default_factory=dict)  # rows already known to be invalid, and why
    order_assumed: bool = False
    semicolons: bool = False  # as where the comma is the decimal mark, so that 1.234 may be a thousand
    mark_shown: str | None = None  # the decimal mark of the file's other columns
    zone: str = ""  # as the heading of the times gives it
    symbol: str | None = None  # where each symbol has its own columns, or its own sheet
    spare: Sequence[str] = ()  # the headings of the columns that have no role
    others: dict[str, pa.ChunkedArray] = field(default_factory=dict)  # those that a strategy names
    mark_of_all: str | None = None  # the decimal mark that the whole file shows

    def where(self, row: int) -> str:
        return f"{self.name} {self.place(int(row))}"

    def text(self, role: str, row: int) -> str:
        """A cell as a message quotes it."""
        if role not in self.columns:
            return ""
        cell = self.columns[role].slice(int(row), 1)
        return (as_text(cell)[0].as_py() or "")[:60]


def is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")


def check_size(rows: int, name: str) -> None:
    if rows > MAX_BARS:
        raise BadInput(f"{name} holds more than {MAX_BARS:,} rows, which is the limit. Use a part of it.")


def check_symbols(count: int, name: str) -> None:
    if count > MAX_SYMBOLS:
        raise BadInput(
            f"{name} holds more than {MAX_SYMBOLS:,} symbols, which is the limit. Use a part of it or, if a "
            "column was mistaken for the symbol, pass --columns symbol=-."
        )
