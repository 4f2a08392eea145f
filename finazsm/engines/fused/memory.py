"""The bars, the arenas and the fills, as the compiled code sees them.

The first touch of a page costs more than a short run's work on it. Linux maps many at once for half
the price. Huge pages would be cheaper still, but a virtual machine often has to fetch them first.
"""

import ctypes
import mmap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from finazsm.engines.fused import kernel_cache
from finazsm.engines.fused.layout import AGENDA_GROUP, ASSET, RANKED, RUN, SOURCES
from finazsm.engines.fused.limits import check_memory
from finazsm.market.bars import Bars, Ints

MADV_POPULATE_WRITE = 23  # since Linux 5.14
HEAP = 1 << 19  # up to so many bytes come from the heap, whose pages are mostly mapped already
LINE = 64  # bytes in a line of the CPU's cache
NUMBERS, OFFSET, STOP = map(ASSET.index, ("numbers", "offset", "stop"))

#: The compiled function at an address. A call lets other threads run.
function = cache(ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4))


def address(array: np.ndarray) -> int:
    return array.ctypes.data


def call(recipe: kernel_cache.Recipe, names: Sequence[str], fields: Mapping[str, Any], *more: int) -> Ints:
    """Call a compiled function on a record, in which arrays stand for their addresses. Gives the record."""
    given = (fields.get(name, 0) for name in names)
    record = np.array([address(x) if isinstance(x, np.ndarray) else x for x in given], np.int64)
    function(kernel_cache.address(recipe))(address(record), *more, *[0] * (3 - len(more)))
    return record


def queue_size(assets: int) -> int:
    """In integers: room to sort so many."""
    return (2 * assets + 1) * len(RANKED)


@dataclass
class Columns:
    """Where each asset's columns are, and how its bars are numbered."""

    headers: Ints  # a row of layout.ASSET for each
    others: dict[
        str, tuple[Ints, Ints]
    ]  # the user's columns: each asset's address, and its first value's index
    times: Ints  # all the assets' stamps
    symbols: tuple[str, ...]
    decimals: int
    kept: Any  # what the addresses point into

    @staticmethod
    def of(data: Bars) -> "Columns":
        """No price is copied."""
        assets, count = data.assets, len(data)
        if any(getattr(bars, name).shape != (len(bars),) for bars in assets for name in SOURCES):
            raise ValueError("every column of an asset needs one value for each of its bars")
        rows = [[*(address(getattr(bars, name)) for name in SOURCES), 0, 0, len(bars)] for bars in assets]
        headers = np.array(rows, np.int64)
        for header, numbers in zip(headers, () if data.shares_dates else data.bar_numbers, strict=False):
            if 0 < len(numbers) < count:
                has_gaps = numbers[-1] - numbers[0] >= len(numbers)
                header[NUMBERS if has_gaps else OFFSET] = address(numbers) if has_gaps else numbers[0]
        others = {}
        for name in set(data.columns).intersection(*(bars.columns for bars in assets)):
            columns = [bars.columns[name] for bars in assets]
            firsts = [np.count_nonzero(np.isnan(column)) for column in columns]
            others[name] = np.array(list(map(address, columns))), np.array(firsts)
        return Columns(headers, others, data.times, data.symbols, data.decimals, data)

    @property
    def assets(self) -> int:
        return len(self.headers)

    @property
    def bars(self) -> int:
        return len(self.times)

    @property
    def lengths(self) -> Ints:
        return self.headers[:, STOP]

    def numbers(self, asset: int) -> Ints:
        """Those of one of the data's assets."""
        return self.kept.bar_numbers[asset]


class State(NamedTuple):
    """What a run begins with. All that follows is zeros."""

    blank: Ints
    parts: dict[str, slice]  # in integers
    pointers: list[tuple[int, int]]  # the fields of RUN that point into the state, and how many bytes in


def state_of(fields: dict[str, int], books: Ints, scratch_size: int) -> State:
    assets = fields["assets"]
    sizes = {
        "books": books.size,
        "agenda": assets + AGENDA_GROUP,
        "positions": len(books) * assets * fields["position_size"] // 8,
        "queue": queue_size(assets) if fields["sort"] else 0,
        "scratch": scratch_size // 8,
        "arenas": assets * fields["arena_size"] // 8,
    }
    parts, end = {}, len(RUN)
    for name, size in sizes.items():
        start = end + -end % (LINE // 8)
        parts[name] = slice(start, end := start + size)
    blank = np.zeros(parts["agenda"].stop, np.int64)
    blank[: len(RUN)] = [fields.get(name, 0) for name in RUN]
    blank[parts["books"]] = books.ravel()
    blank[parts["agenda"]].view(np.float64)[:] = np.inf
    starts = {name: part.start for name, part in parts.items()} | {"books_end": parts["books"].stop}
    return State(blank, parts, [(RUN.index(name), 8 * start) for name, start in starts.items()])


class Pages:
    """Integers that begin on a cache line. Many of them take no memory until they are touched."""

    def __init__(self, size: int, zeroed: bool = True) -> None:
        check_memory(size if zeroed else 0)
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


def mapped(count: int) -> Ints:
    """Room for so many integers, with its pages mapped at once."""
    check_memory(8 * count)
    return Pages(8 * count, zeroed=False).touch(8 * count).integers
