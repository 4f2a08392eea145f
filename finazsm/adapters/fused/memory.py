"""The bars, the arenas and the fills, as the compiled code sees them.

The first touch of a page costs more than a short run's work on it. Linux maps many at once for half
the price. Huge pages would be cheaper still, but a virtual machine often has to fetch them first.
"""

import mmap
from contextlib import suppress

import numpy as np

from finazsm.adapters.fused.layout import SOURCES
from finazsm.market.bars import Ints
from finazsm.market.portfolio import Data, Portfolio, assets_of

MADV_POPULATE_WRITE = 23  # since Linux 5.14


def address(array: np.ndarray) -> int:
    return array.ctypes.data


class Columns:
    """Where each asset's columns are. Nothing is copied."""

    def __init__(self, data: Data) -> None:
        columns = [[getattr(bars, name) for name in SOURCES] for bars in assets_of(data)]
        if any(column.shape != (len(data),) for asset in columns for column in asset):
            raise ValueError("every column of every asset needs one value for each bar")
        self._kept = columns
        self.addresses = np.array([[address(column) for column in asset] for asset in columns], np.int64)
        self.bars, self.assets, self.decimals = len(data), len(columns), data.decimals
        self.has_symbols = isinstance(data, Portfolio)


class Pages:
    """Zeros that take no memory until they are touched."""

    def __init__(self, size: int) -> None:
        self._map = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        self.integers: Ints = np.frombuffer(self._map, np.int64)
        self.address, self.touched = address(self.integers), 0

    def touch(self, size: int) -> "Pages":
        """Map so many more bytes now."""
        with suppress(OSError, ValueError):  # they are then mapped as they are written
            self._map.madvise(MADV_POPULATE_WRITE, self.touched, size)
        self.touched += size
        return self
