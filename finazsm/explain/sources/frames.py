"""A table in memory, of pandas, Polars, Arrow, NumPy or plain Python, as cells."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from finazsm.errors import BadInput, out_of_memory
from finazsm.reading.cells import Cells


def cells_of(table: Any, name: str) -> Cells:
    return Cells(name, _columns(table, name), lambda row: f"row {row + 1}", [])


def _columns(table: Any, name: str) -> dict[str, pa.ChunkedArray]:
    if hasattr(table, "collect"):  # a lazy frame
        table = table.collect()
    if not isinstance(table, pd.DataFrame) and hasattr(table, "__arrow_c_stream__"):
        try:
            arrow = table.to_arrow() if hasattr(table, "to_arrow") else pa.table(table)
            return dict(zip(arrow.column_names, arrow.columns, strict=True))
        except (AttributeError, pa.ArrowException) as error:  # one column, not a table
            if out_of_memory(error):
                raise
    is_rows = isinstance(table, list) and all(isinstance(row, Mapping) for row in table)
    is_records = isinstance(table, np.ndarray) and table.dtype.names
    if not (is_rows or is_records or isinstance(table, pd.DataFrame | Mapping)):
        raise BadInput(
            f"{name} returned {type(table).__name__}. Return a vectorbt Portfolio, backtesting.py's stats, "
            "Nautilus's engine, backtrader's Cerebro, the result of zipline or bt, or a table of fills or "
            "trades."
        )
    try:
        frame = pd.DataFrame(table)
    except ValueError as error:
        raise BadInput(f"{name} returned no table: {error}. Give each column a value for each row.") from None
    columns = {str(heading): _arrow(column) for heading, column in frame.items()}
    for level, heading in enumerate(frame.index.names if columns else ()):
        values = frame.index.get_level_values(level)
        if heading or isinstance(values, pd.DatetimeIndex):
            columns.setdefault(str(heading or "ts"), _arrow(values.to_series()))
    return columns


def _arrow(column: pd.Series) -> pa.ChunkedArray:
    if column.dtype == object and len(column) and isinstance(column.iloc[0], tuple):  # vectorbt's levels
        column = column.map(str)
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:  # an engine's own objects, or several kinds
        if out_of_memory(error):
            raise
        array = pa.array(column.map(str, na_action="ignore"), pa.string(), from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
