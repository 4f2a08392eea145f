"""Candidates on their way through a series: the state that the compiled loop works on, and its results."""

import copy
import ctypes
from fractions import Fraction
from typing import Any

import numpy as np

from finazsm.adapters.fused.binding import Binding, ratio
from finazsm.adapters.fused.layout import AGENDA_GROUP, BOOK, FILL, MOST, POSITION, RUN, SOURCES
from finazsm.adapters.fused.memory import Columns, Pages, address
from finazsm.errors import BadInput
from finazsm.market.bars import Ints
from finazsm.trading.contract import Terms
from finazsm.trading.ledger import Fills

Function = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)  # a call lets other threads run
CASH, COUNT, FEES = map(BOOK.index, ("cash", "fills", "fees"))
BAR, STOP, FILLS, PAUSE, OVERFLOW = map(RUN.index, ("bar", "stop", "fills", "pause", "overflow"))
#: Room for fills is mapped so many bytes at a time.
STRETCH = 1 << 17


def _overflow() -> BadInput:
    return BadInput(
        f"FUSED counts money in 64 bits, and here an order, the cash or the fees come near {MOST:.1e} ticks. "
        "Pass a smaller --decimals, or trade fewer units or less cash."
    )


class Run:
    def __init__(self, binding: Binding, terms: Terms) -> None:
        self.binding, self.terms, self.bar = binding, terms, 0
        self.loop = Function(binding.shape.blocks)
        self.arenas, self.books = self._arenas(), binding.books.copy()
        self.positions = np.zeros((len(self.books), binding.assets, len(POSITION)), np.int64)
        self.agenda = np.full(binding.assets + AGENDA_GROUP, np.inf)
        if self.books[0, CASH] >= MOST:
            raise _overflow()

    def _arenas(self) -> Pages:
        size = self.binding.assets * self.binding.arena_size
        return Pages(size).touch(size)

    def copy(self) -> "Run":
        twin = copy.copy(self)
        twin.books, twin.positions, twin.agenda = self.books.copy(), self.positions.copy(), self.agenda.copy()
        twin.arenas = self._arenas()
        twin.arenas.integers[:] = self.arenas.integers
        return twin

    def _begin(self, columns: Columns) -> Any:
        """The loop's argument, for taking in these bars next."""
        binding = self.binding
        self.arenas.integers.reshape(binding.assets, -1)[:, : len(SOURCES)] = columns.addresses - 8 * self.bar
        fields = binding.fields | {
            "bar": self.bar,
            "stop": self.bar + columns.bars,
            "arenas": self.arenas.address,
            "positions": address(self.positions),
            "agenda": address(self.agenda),
            "units": self.terms.quantity,
            "fill_size": 8 * (len(FILL) - (not columns.has_symbols)),
        }
        fields["fee_top"], fields["fee_bottom"] = ratio("a fee's rate", Fraction(self.terms.fee_bps, 10_000))
        for name, table in (("steps", binding.steps), ("slides", binding.slides), ("books", self.books)):
            fields[name] = address(table)
            fields[f"{name}_end"] = fields[name] + table.nbytes
        self.bar += columns.bars
        return (ctypes.c_int64 * len(RUN))(*[fields.get(name, 0) for name in RUN])

    def _go(self, header: Any) -> None:
        self.loop(ctypes.addressof(header), 0, 0, 0)
        if header[OVERFLOW]:
            raise _overflow()

    def advance(self, columns: Columns) -> None:
        self._go(self._begin(columns))

    def fills(self, columns: Columns) -> Fills:
        """Advance a lone candidate, and keep its fills."""
        header, names = self._begin(columns), FILL if columns.has_symbols else FILL[:-1]
        # A block can fill twice at each bar. Few runs fill at one bar in four, and those take more pieces.
        spare = 8 * len(FILL) * 2 * (min(self.binding.block, columns.bars) + 1) * columns.assets
        usual = 8 * len(FILL) * (columns.bars * columns.assets // 4)
        pieces: list[Ints] = []
        while header[BAR] < header[STOP] or not pieces:
            room = Pages(usual + spare)
            header[FILLS] = room.address
            while header[BAR] < header[STOP] and header[FILLS] <= room.address + usual:
                header[PAUSE] = room.address + min(room.touch(STRETCH).touched, usual)
                self._go(header)
            pieces.append(room.integers[: (header[FILLS] - room.address) // 8])
        rows = (np.concatenate(pieces) if len(pieces) > 1 else pieces[0]).reshape(-1, len(names))
        if columns.has_symbols:
            rows = rows.take(np.argsort(rows[:, 0] * columns.assets + rows[:, -1], kind="stable"), axis=0)
        return dict(zip(names, rows.T, strict=True))

    def summaries(self, last_close: Any) -> Ints:
        """Each candidate's fill count, fees and final equity."""
        units, closes = self.positions[:, :, POSITION.index("units")], np.atleast_1d(last_close)
        gain, fees = self.books[:, CASH] - self.binding.books[:, CASH], self.books[:, FEES]
        if np.abs((units * closes.astype(float)).sum(axis=1) + gain - fees).max() >= MOST:
            raise _overflow()
        return np.column_stack((self.books[:, COUNT], fees, (units * closes).sum(axis=1) + gain - fees))
