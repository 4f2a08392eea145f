"""What an engine returns in Python, as a book. Nothing here imports an engine."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from finazsm.errors import BadInput
from finazsm.explain.book import Book
from finazsm.explain.tables import Given, book_of, no_fills
from finazsm.reading.cells import Cells
from finazsm.reading.options import ReadOptions

TRANSACTION = ("date", "amount", "price", "sid", "symbol", "value")


def book_from(result: Any, name: str, given: Given | None = None, spread_fees: bool = False) -> Book:
    columns = _columns(_table(result), name)
    if not columns:
        return no_fills(name)
    cells = Cells(name, columns, lambda row: f"row {row + 1}", [])
    return book_of(cells, ReadOptions(), given or {}, spread_fees)


def _table(result: Any) -> Any:
    if isinstance(result, pd.Series) and "_trades" in result.index:
        return _backtesting(result)
    if type(result).__module__.startswith("vectorbt"):  # a Portfolio, or its orders or trades
        return getattr(getattr(result, "orders", result), "records_readable", result)
    if hasattr(result, "trader"):  # Nautilus's BacktestEngine
        return result.trader.generate_fills_report()
    if hasattr(result, "get_analysis"):  # backtrader's Transactions analyzer
        result = result.get_analysis()
    if isinstance(result, Mapping) and any(hasattr(key, "year") or key == "date" for key in result):
        rows = [(time, row) for time, own in result.items() if isinstance(own, list) for row in own]
        if rows and all(isinstance(row, list) for _, row in rows):
            return pd.DataFrame([[time, *row] for time, row in rows if time != "date"], columns=TRANSACTION)
    return result


def _backtesting(stats: pd.Series) -> pd.DataFrame:
    """Its table has only the closed trades. The broker has those left open, and knows what they paid."""
    strategy, columns = (
        stats["_strategy"],
        ["Size", "EntryTime", "EntryPrice", "Commission", "ExitTime", "ExitPrice"],
    )
    closed = stats["_trades"].filter([*columns, "EntryBar", "ExitBar"])
    left = [
        (
            one.size,
            one.entry_time,
            one.entry_price,
            strategy._broker._commission(one.size, one.entry_price),
            one.entry_bar,
        )
        for one in strategy.trades
    ]
    if not left:
        return closed
    still = pd.DataFrame(left, columns=[*columns[:4], "EntryBar"])
    return pd.concat([closed, still]) if len(closed) else still.reindex(columns=closed.columns)


def _columns(table: Any, name: str) -> dict[str, pa.ChunkedArray]:
    if hasattr(table, "collect"):  # a lazy frame
        table = table.collect()
    if not isinstance(table, pd.DataFrame) and hasattr(table, "__arrow_c_stream__"):
        try:
            arrow = table.to_arrow() if hasattr(table, "to_arrow") else pa.table(table)
            return dict(zip(arrow.column_names, arrow.columns, strict=True))
        except (AttributeError, pa.ArrowException):  # one column, not a table
            pass
    is_rows = isinstance(table, list) and all(isinstance(row, Mapping) for row in table)
    is_records = isinstance(table, np.ndarray) and table.dtype.names
    if not (is_rows or is_records or isinstance(table, pd.DataFrame | Mapping)):
        raise BadInput(
            f"{name} returned {type(table).__name__}. Return a vectorbt Portfolio, backtesting.py's stats, "
            "Nautilus's engine, backtrader's Transactions analyzer, or a table of fills or trades."
        )
    try:
        frame = pd.DataFrame(table)
    except ValueError as error:
        raise BadInput(f"{name} returned no table: {error}. Give each column a value for each row.") from None
    columns = {str(heading): _arrow(column) for heading, column in frame.items()}
    if columns and (frame.index.name or isinstance(frame.index, pd.DatetimeIndex)):
        columns.setdefault(str(frame.index.name or "ts"), _arrow(frame.index.to_series()))
    return columns


def _arrow(column: pd.Series) -> pa.ChunkedArray:
    if column.dtype == object and len(column) and isinstance(column.iloc[0], tuple):  # vectorbt's levels
        column = column.map(str)
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # an engine's own objects, or several kinds
        array = pa.array(column.map(str, na_action="ignore"), pa.string(), from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
