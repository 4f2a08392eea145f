"""A book as named arrays, which is how a sample hands back fills that no oracle holds to whole ticks."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from finazsm.explain.book import Book, Market, from_ticks

COLUMNS = ("time", "units", "price", "fee", "symbol")
ABOUT = ("symbols", "numbered", "states_fees")


def as_arrays(book: Book) -> dict[str, np.ndarray]:
    about = json.dumps({name: getattr(book, name) for name in ABOUT})
    return {name: getattr(book, name) for name in COLUMNS} | {
        "about": np.frombuffer(about.encode(), np.uint8)
    }


def as_book(name: str, fills: Mapping[str, np.ndarray], market: Market) -> Book:
    """From those arrays, or from an adapter's fills in ticks."""
    if "about" not in fills:
        return from_ticks(name, fills, market)
    about = json.loads(fills["about"].tobytes())
    columns: dict[str, Any] = {column: fills[column] for column in COLUMNS}
    return Book(name, **columns, **about | {"symbols": tuple(about["symbols"])})
