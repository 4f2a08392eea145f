"""Candidates on their way through a series: the state that the compiled loop works on, and its results."""

import copy
import ctypes
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import numpy as np

from finazsm.engines.fused.binding import Binding, overflow, ratio
from finazsm.engines.fused.layout import BOOK, FILL, MOST, POSITION, RUN, SOURCES
from finazsm.engines.fused.memory import Columns, Pages
from finazsm.market.bars import Ints
from finazsm.trading.contract import Terms
from finazsm.trading.ledger import Fills

Function = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)  # a call lets other threads run
CASH, COUNT, FEES = map(BOOK.index, ("cash", "fills", "fees"))
BAR, STOP, FILLS, PAUSE, OVERFLOW = map(RUN.index, ("bar", "stop", "fills", "pause", "overflow"))
UNITS, FILL_SIZE, FEE_TOP, FEE_BOTTOM = map(RUN.index, ("units", "fill_size", "fee_top", "fee_bottom"))
#: Room for fills is mapped so many bytes at a time.
STRETCH = 1 << 17

_loop = cache(Function)


@lru_cache(64)
def _rate(fee_bps: int | Fraction) -> tuple[int, int]:
    return ratio("a fee's rate", Fraction(fee_bps, 10_000))


class Run:
    """Its state is one piece of memory, laid out by the binding, so that a short run allocates once.

    That memory grows with the longest window. So nothing is allocated until there are bars enough for a
    decision, and until then the bars wait.
    """

    state: Pages
    _waiting: tuple[Columns, ...] | None = ()  # None once it has started
    _waited = 0  # bars

    def __init__(self, binding: Binding, terms: Terms) -> None:
        self.binding, self.terms, self.bar = binding, terms, 0

    def _started(self, columns: Columns) -> bool:
        """Whether these bars are to be run. If not, they wait."""
        if (waiting := self._waiting) is not None:
            if self._waited + columns.bars <= self.binding.starts[0]:
                self._waiting, self._waited = (*waiting, columns), self._waited + columns.bars
                return False
            self.state, self._waiting = self._memory(self.binding.blank), None
            for earlier in waiting:
                self.advance(earlier)
        return True

    def _memory(self, start: Ints) -> Pages:
        size = self.binding.blank.nbytes + self.binding.assets * self.binding.arena_size
        memory = Pages(size).touch(size)
        memory.integers[: len(start)] = start
        return memory

    def copy(self) -> "Run":
        twin = copy.copy(self)
        if self._waiting is None:
            twin.state = self._memory(self.state.integers)
        return twin

    def _table(self, name: str, width: int) -> Ints:
        return self.state.integers[self.binding.parts[name]].reshape(-1, width)

    def _begin(self, columns: Columns) -> Any:
        """The loop's argument, for taking in these bars next."""
        binding, header = self.binding, self.state.integers.data
        sources = columns.addresses - 8 * self.bar if self.bar else columns.addresses
        self._table("arenas", binding.arena_size // 8)[:, : len(SOURCES)] = sources
        for field, offset in binding.pointers:
            header[field] = self.state.address + offset
        header[BAR], header[STOP], header[UNITS] = self.bar, self.bar + columns.bars, self.terms.quantity
        header[FILLS] = header[PAUSE] = 0
        header[FILL_SIZE] = 8 * (len(FILL) - (not columns.has_symbols))
        header[FEE_TOP], header[FEE_BOTTOM] = _rate(self.terms.fee_bps)
        self.bar += columns.bars
        return header

    def _go(self, header: Any) -> None:
        _loop(self.binding.lowered.blocks)(self.state.address, 0, 0, 0)
        if header[OVERFLOW]:
            raise overflow()

    def advance(self, columns: Columns) -> None:
        if self._started(columns):
            self._go(self._begin(columns))

    def fills(self, columns: Columns) -> Fills:
        """Advance a lone candidate, and keep its fills."""
        names = FILL if columns.has_symbols else FILL[:-1]
        if not self._started(columns):
            return {name: np.empty(0, np.int64) for name in names}
        header = self._begin(columns)
        # A block can fill twice at each bar. Few runs fill at one bar in four, and those take more pieces.
        spare = 8 * len(FILL) * 2 * (min(self.binding.block, columns.bars) + 1) * columns.assets
        usual = 8 * len(FILL) * (columns.bars * columns.assets // 4)
        pieces: list[Ints] = []
        while header[BAR] < header[STOP] or not pieces:
            room = Pages(usual + spare, zeroed=False)
            header[FILLS] = room.address
            while header[BAR] < header[STOP] and header[FILLS] <= room.address + usual:
                header[PAUSE] = room.address + min(room.touch(STRETCH).touched, usual)
                self._go(header)
            pieces.append(room.integers[: (header[FILLS] - room.address) // 8])
        rows = (np.concatenate(pieces) if len(pieces) > 1 else pieces[0]).reshape(-1, len(names))
        if columns.has_symbols:
            rows = rows.take(np.argsort(rows[:, 0] * columns.assets + rows[:, -1], kind="stable"), axis=0)
        return dict(zip(names, rows.T, strict=False))  # strict would cost a short run a microsecond

    def summaries(self, last_close: Any) -> Ints:
        """Each candidate's fill count, fees and final equity."""
        books, closes = self._table("books", len(BOOK)), np.atleast_1d(last_close)
        units = self._table("positions", len(POSITION))[:, POSITION.index("units")].reshape(len(books), -1)
        gain, fees = books[:, CASH] - self.binding.books[:, CASH], books[:, FEES]
        if np.abs((units * closes.astype(float)).sum(axis=1) + gain - fees).max() >= MOST:
            raise overflow()
        return np.column_stack((books[:, COUNT], fees, (units * closes).sum(axis=1) + gain - fees))
