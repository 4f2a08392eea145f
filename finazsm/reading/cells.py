"""A file's cells by role, before they mean anything; and how Parquet and Feather give them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset

from finazsm.errors import BadInput
from finazsm.reading import columns
from finazsm.reading.options import ReadOptions

MAX_BARS = 10**8
BINARY_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".feather": "ipc", ".arrow": "ipc", ".ipc": "ipc"}


@dataclass(frozen=True)
class Cells:
    name: str
    columns: dict[str, pa.ChunkedArray]
    place: Callable[[int], str]  # "line 812" for a row; may read the file again, so only for messages
    notes: list[str]
    faults: dict[int, str] = field(default_factory=dict)  # rows already known to be invalid, and why
    order_assumed: bool = False
    semicolons: bool = False  # as where the comma is the decimal mark, so that 1.234 may be a thousand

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


def read_binary(path: Path, name: str, options: ReadOptions) -> Cells:
    dataset = pyarrow.dataset.dataset(path.absolute(), format=BINARY_FORMATS[path.suffix.lower()])
    check_size(dataset.count_rows(), name)
    head = dataset.head(1)
    if not head.num_rows:
        raise BadInput(f"{name} holds no bars. Export it again.")
    for column in head.schema:
        if column.name.startswith("__index_level_") and pa.types.is_temporal(column.type):
            head = head.rename_columns({column.name: "datetime (the index)"})
    headings = head.column_names
    first = [
        as_text(c)[0].as_py() if is_text(c) or pa.types.is_primitive(c.type) else "" for c in head.columns
    ]
    roles = columns.assign(headings, first, options.columns, name)
    stored = {role: dataset.schema.names[index] for role, index in roles.items()}
    table = dataset.to_table(columns=list(set(stored.values())))
    cells = {role: table[heading] for role, heading in stored.items()}
    for role, column in cells.items():
        if pa.types.is_dictionary(column.type):
            cells[role] = column.cast(column.type.value_type)
    return Cells(name, cells, lambda row: f"row {row + 1}", [columns.describe(roles, headings)])
