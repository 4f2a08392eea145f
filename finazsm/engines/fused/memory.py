"""The bars, the arenas and the fills, as the compiled code sees them.

The first touch of a page costs more than a short run's work on it. Linux maps many at once for half
the price. Huge pages would be cheaper still, but a virtual machine often has to fetch them first.
"""

import ctypes
import mmap
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from finazsm.engines.fused.layout import AGENDA_GROUP, POSITION, RUN, SOURCES
from finazsm.market.bars import Bars, Ints

MADV_POPULATE_WRITE = 23  # since Linux 5.14
HEAP = 1 << 19  # up to so many bytes come from the heap, whose pages are mostly mapped already
LINE = 64  # bytes in a line of the CPU's cache


def address(array: np.ndarray) -> int:
    return array.ctypes.data


class Columns:
    """Where each asset's columns are. Nothing is copied."""

    def __init__(self, data: Bars) -> None:
        columns = [[getattr(bars, name) for name in SOURCES] for bars in data.assets]
        if any(column.shape != (len(data),) for asset in columns for column in asset):
            raise ValueError("every column of every asset needs one value for each bar")
        self._kept = columns
        self.addresses = np.array([[address(column) for column in asset] for asset in columns], np.int64)
        self.bars, self.assets, self.decimals = len(data), len(columns), data.decimals
        self.has_symbols = bool(data.symbols)


class State(NamedTuple):
    """What a run begins with. Its arenas follow, all zeros."""

    blank: Ints
    parts: dict[str, slice]  # in integers
    pointers: list[tuple[int, int]]  # the fields of RUN that point into the state, and how many bytes in


def state_of(fields: dict[str, int], books: Ints, assets: int) -> State:
    positions = len(RUN) + books.size
    agenda = positions + len(books) * assets * len(POSITION)
    arenas = agenda + assets + AGENDA_GROUP
    arenas += -arenas % (LINE // 8)
    blank = np.zeros(arenas, np.int64)
    blank[: len(RUN)] = [fields.get(name, 0) for name in RUN]
    blank[len(RUN) : positions] = books.ravel()
    blank[agenda:].view(np.float64)[:] = np.inf
    parts = {
        "books": slice(len(RUN), positions),
        "positions": slice(positions, agenda),
        "agenda": slice(agenda, arenas),
        "arenas": slice(arenas, None),
    }
    starts = {name: part.start for name, part in parts.items()} | {"books_end": positions}
    return State(blank, parts, [(RUN.index(name), 8 * start) for name, start in starts.items()])


class Pages:
    """Integers that begin on a cache line. Many of them take no memory until they are touched."""

    def __init__(self, size: int, zeroed: bool = True) -> None:
        self._map = mmap.mmap(-1, size, mmap.MAP_PRIVATE) if size > HEAP else None
        if self._map:
            room = np.frombuffer(self._map, np.int64)
        else:
            room = (np.zeros if zeroed else np.empty)((size + LINE) // 8, np.int64)
        start = ctypes.addressof(ctypes.c_char.from_buffer(room))  # quicker than `address`, if writable
        skipped = -start % LINE
        self.integers: Ints = room[skipped // 8 : (skipped + size) // 8]
        self.address, self.touched = start + skipped, 0

    def touch(self, size: int) -> "Pages":
        """Map so many more bytes now."""
        if self._map:
            with suppress(OSError, ValueError):  # they are then mapped as they are written
                self._map.madvise(MADV_POPULATE_WRITE, self.touched, size)
        self.touched += size
        return self
