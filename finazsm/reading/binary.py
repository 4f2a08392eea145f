"""Parquet and Arrow files, and the fixed-point numbers of NautilusTrader's catalog."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.feather

from finazsm.errors import BadInput
from finazsm.reading import wide
from finazsm.reading.cells import Cells, as_text, check_size, is_text
from finazsm.reading.columns import PRICES
from finazsm.reading.options import ReadOptions

PARQUET = (".parquet", ".pq")
BINARY_FORMATS = (*PARQUET, ".feather", ".arrow", ".arrows", ".ipc")
#: The decimals of Nautilus's integers, by their bytes: FIXED_PRECISION in its model.h.
NAUTILUS_DECIMALS = {8: 9, 16: 16}


def open_binary(path: Path, name: str) -> pyarrow.dataset.Dataset:
    with path.open("rb") as stream:
        start = stream.read(4)
    if start == b"FEA1":
        dataset = pyarrow.dataset.dataset(pyarrow.feather.read_table(path))
    elif start == b"\xff\xff\xff\xff":  # a stream, which has no footer to seek by
        dataset = pyarrow.dataset.dataset(pa.ipc.open_stream(pa.OSFile(str(path))).read_all())
    else:
        kind = "parquet" if path.suffix.lower() in PARQUET else "ipc"
        dataset = pyarrow.dataset.dataset(path.absolute(), format=kind)
    check_size(dataset.count_rows(), name)
    return dataset


def binary_cells(dataset: pyarrow.dataset.Dataset, indices: Iterable[int], name: str) -> Cells:
    """These columns, each under its number."""
    stored = {str(index): dataset.schema.names[index] for index in indices}
    table = dataset.to_table(columns=list(set(stored.values())))
    found = {index: table[heading] for index, heading in stored.items()}
    for index, column in found.items():
        if pa.types.is_dictionary(column.type):
            found[index] = column.cast(column.type.value_type)
    return Cells(name, found, lambda row: f"row {row + 1}", [])


def read_binary(path: Path, name: str, options: ReadOptions, names: Sequence[str]) -> list[Cells]:
    dataset = open_binary(path, name)
    head = dataset.head(1)
    if not head.num_rows:
        raise BadInput(f"{name} holds no bars. Export it again.")
    for column in head.schema:
        if column.name.startswith("__index_level_") and pa.types.is_temporal(column.type):
            head = head.rename_columns({column.name: "datetime (the index)"})
    first = [
        as_text(c)[0].as_py() if is_text(c) or pa.types.is_primitive(c.type) else "" for c in head.columns
    ]
    roles = wide.assign(head.column_names, [], first, options, name)
    others = wide.find_others(names, roles, head.column_names, [], name)
    cells = binary_cells(dataset, wide.indices(roles) | wide.indices(others), name)
    metadata = dataset.schema.metadata or {}
    for index, column in cells.columns.items():
        heading = head.column_names[int(index)]
        precision = metadata.get(b"size_precision" if heading == "volume" else b"price_precision", b"")
        if b"bar_type" in metadata and precision.isdigit() and heading in (*PRICES, "volume"):
            cells.columns[index] = _nautilus(column, int(precision), signed=heading != "volume")
        elif pa.types.is_nested(column.type) or pa.types.is_fixed_size_binary(column.type):
            raise BadInput(
                f"{name}: the column {heading!r} is of type {column.type}, which is not supported. "
                "Store it as numbers or as text."
            )
    return wide.by_symbol(cells, roles, others, head.column_names, first, options.columns)


def _nautilus(column: pa.ChunkedArray, precision: int, signed: bool) -> pa.ChunkedArray:
    """Little-endian integers as the decimals that they stand for. Older catalogs hold plain int64."""
    fixed = pa.types.is_fixed_size_binary(column.type) or pa.types.is_integer(column.type)
    if not fixed or (decimals := NAUTILUS_DECIMALS.get(column.type.byte_width)) is None:
        return column
    raw = column.combine_chunks()
    if column.type.byte_width == 8:
        raw = raw.view(pa.int64() if signed else pa.uint64()).cast(pa.decimal128(38, 0))
    return pa.chunked_array([pc.round(raw.view(pa.decimal128(38, decimals)), precision)])
