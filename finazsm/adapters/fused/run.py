"""Candidates on their way through a series: the memory that the compiled loop works in, and its results."""

import copy
import ctypes
import mmap
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np

from finazsm.adapters.fused.binding import Binding, ratio
from finazsm.adapters.fused.layout import AGENDA_GROUP, BOOK, FILL, MOST, POSITION, RUN, SOURCES
from finazsm.errors import BadInput
from finazsm.market.bars import Ints
from finazsm.market.portfolio import Data, Portfolio, assets_of
from finazsm.trading.contract import BothLevels, Terms
from finazsm.trading.ledger import Fills

Function = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)  # a call lets other threads run
HUGE_PAGE = 2 << 20
CASH, FILLS, FEES = map(BOOK.index, ("cash", "fills", "fees"))


def _address(array: np.ndarray) -> int:
    return array.ctypes.data


def _zeros(count: int, huge: bool = False) -> Ints:
    """Integers that begin at a cache line. One huge page is cheaper to touch than a few dozen small ones."""
    if not huge:
        spare, unit = np.zeros(count + 8, np.int64), 64
    else:
        pages, unit = mmap.mmap(-1, 8 * count + 2 * HUGE_PAGE, mmap.MAP_PRIVATE), HUGE_PAGE
        with suppress(AttributeError, OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
        spare = np.frombuffer(pages, np.int64)
    return spare[-_address(spare) % unit // 8 :][:count]


def _overflow() -> BadInput:
    return BadInput(
        f"FUSED counts money in 64 bits, and here an order, the cash or the fees come near {MOST:.1e} ticks. "
        "Pass a smaller --decimals, or trade fewer units or less cash."
    )


class Run:
    def __init__(self, binding: Binding, assets: int, terms: Terms, both_levels: BothLevels) -> None:
        self.binding, self.terms, self.both_levels, self.bar = binding, terms, both_levels, 0
        size = assets * binding.arena_size
        self.arenas = _zeros(size // 8, size > HUGE_PAGE // 8).reshape(assets, -1)
        self.books = binding.books.copy()
        self.positions = np.zeros((len(self.books), assets, len(POSITION)), np.int64)
        if self.books[0, CASH] >= MOST:
            raise _overflow()

    def copy(self) -> "Run":
        twin = copy.copy(self)
        twin.arenas, twin.books, twin.positions = self.arenas.copy(), self.books.copy(), self.positions.copy()
        return twin

    def _header(self, data: Data, agenda: np.ndarray) -> Ints:
        binding, assets = self.binding, assets_of(data)
        self.arenas[:, : len(SOURCES)] = [
            [_address(getattr(bars, name)) - 8 * self.bar for name in SOURCES] for bars in assets
        ]
        fields = {
            "bar": self.bar,
            "stop": self.bar + len(data),
            "block": binding.block,
            "arenas": _address(self.arenas),
            "arena_size": binding.arena_size,
            "assets": len(assets),
            "broker": binding.shape.broker,
            "positions": _address(self.positions),
            "agenda": _address(agenda),
            "highs": binding.offsets(binding.shape.highs)[0],
            "lows": binding.offsets(binding.shape.lows)[0],
            "closes": binding.offsets(binding.shape.closes)[0],
            "units": self.terms.quantity,
            "high_first": self.both_levels is BothLevels.HIGH_FIRST,
        }
        fields["fee_top"], fields["fee_bottom"] = ratio("a fee's rate", Fraction(self.terms.fee_bps, 10_000))
        for name, table in (("steps", binding.steps), ("slides", binding.slides), ("books", self.books)):
            fields[name] = _address(table)
            fields[f"{name}_end"] = fields[name] + table.nbytes
        return np.array([fields.get(name, 0) for name in RUN], np.int64)

    def advance(self, data: Data, record: bool = False) -> Ints:
        """Take in the next bars. With `record`, it gives a lone candidate's fills, a row for each."""
        assets = len(self.arenas)
        if any(len(getattr(bars, name)) != len(data) for bars in assets_of(data) for name in SOURCES):
            raise ValueError("every column needs the same number of bars")
        agenda = np.full(assets + AGENDA_GROUP, np.inf)
        header, pieces = self._header(data, agenda), []
        bar, stop, fills, fills_end = map(RUN.index, ("bar", "stop", "fills", "fills_end"))
        cells = len(data) * assets
        while header[bar] < header[stop] or not pieces:
            room = _zeros(
                len(FILL) * (2 * (self.binding.block + 1) * assets + cells // 8) * record,
                record and cells > 2**17,
            )
            if record:
                header[fills] = began = _address(room)
                header[fills_end] = began + room.nbytes
            Function(self.binding.shape.blocks)(_address(header), 0, 0, 0)
            pieces.append(room[: (header[fills] - began) // 8] if record else room)
        if header[RUN.index("overflow")]:
            raise _overflow()
        self.bar += len(data)
        return (np.concatenate(pieces) if len(pieces) > 1 else pieces[0]).reshape(-1, len(FILL))

    def fills(self, data: Data) -> Fills:
        rows = self.advance(data, record=True)
        if not isinstance(data, Portfolio):
            return dict(zip(FILL[:-1], rows.T, strict=False))
        order = np.argsort(rows[:, 0] * len(self.arenas) + rows[:, -1], kind="stable")
        return dict(zip(FILL, rows.take(order, axis=0).T, strict=True))

    def summaries(self, last_close: Any) -> Ints:
        """Each candidate's fill count, fees and final equity."""
        units, closes = self.positions[:, :, POSITION.index("units")], np.atleast_1d(last_close)
        gain = self.books[:, CASH] - self.binding.books[:, CASH]
        estimate = (units * closes.astype(float)).sum(axis=1) + gain - self.books[:, FEES]
        if np.abs(estimate).max() >= MOST:
            raise _overflow()
        equity = (units * closes).sum(axis=1) + gain - self.books[:, FEES]
        return np.column_stack((self.books[:, FILLS], self.books[:, FEES], equity))
