"""Candidates on their way through a series: the state that the compiled loop works on, and its results."""

import copy
from typing import Any

import numpy as np

from finazsm.engines.fused import NO_CONTINUE
from finazsm.engines.fused.binding import Binding, rates
from finazsm.engines.fused.layout import ASSET, BOOK, FILL, HOLDING, MOST, RUN
from finazsm.engines.fused.limits import check_overflow, overflow
from finazsm.engines.fused.memory import NUMBERS, OFFSET, Columns, Pages, function
from finazsm.market.bars import Ints
from finazsm.trading.contract import Terms
from finazsm.trading.ledger import Fills

CASH, COUNT, FEES = map(BOOK.index, ("cash", "fills", "fees"))
BAR, STOP, FILLS, PAUSE, OVERFLOW = map(RUN.index, ("bar", "stop", "fills", "pause", "overflow"))
UNITS, FILL_SIZE = map(RUN.index, ("units", "fill_size"))
TOP, PER_LOT, BOTTOM = map(RUN.index, ("fee_top", "fee_per_lot", "fee_bottom"))
#: Room for fills is mapped so many bytes at a time.
STRETCH = 1 << 17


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
            starts = self.binding.starts
            self._field("start")[:] = starts[0] if len(starts) == 1 else np.array(starts)[:, None]
            for earlier in waiting:
                self.advance(earlier)
        return True

    def _memory(self, start: Ints) -> Pages:
        memory = Pages(self.binding.size).touch(self.binding.size)
        memory.integers[: len(start)] = start
        return memory

    def copy(self) -> "Run":
        twin = copy.copy(self)
        if self._waiting is None:
            twin.state = self._memory(self.state.integers)
        return twin

    def _table(self, name: str, width: int) -> Ints:
        return self.state.integers[self.binding.parts[name]].reshape(-1, width)

    def _field(self, name: str) -> Ints:
        """Of the positions, by candidate and asset."""
        column = self._table("positions", self.binding.position_width)[:, HOLDING.index(name)]
        return column.reshape(-1, self.binding.assets)

    def _begin(self, columns: Columns) -> Any:
        """The loop's argument, for taking in these bars next."""
        binding, header = self.binding, self.state.integers.data
        assets = self._table("arenas", binding.schedule.arena_size // 8)[:, : len(ASSET)]
        assets[:] = self._after(assets[:, -1], columns.headers) if self.bar else columns.headers
        for field, offset in binding.pointers:
            header[field] = self.state.address + offset
        if binding.lowered.inputs:
            self._take_inputs(columns, header)
        header[BAR], header[STOP], header[UNITS] = self.bar, self.bar + columns.bars, self.terms.quantity
        header[FILLS] = header[PAUSE] = 0
        header[FILL_SIZE] = 8 * (len(FILL) - (not columns.symbols))
        header[TOP], header[PER_LOT], header[BOTTOM] = rates(self.terms.fee_bps, binding.fee_per_lot)
        self.bar += columns.bars
        return header

    def _after(self, earlier: Ints, headers: Ints) -> Ints:
        """The same, for assets that have had so many bars already."""
        moved, listed = headers.copy(), headers[:, NUMBERS] != 0
        moved[:, :NUMBERS] -= 8 * earlier[:, None]
        moved[:, NUMBERS] -= 8 * earlier * listed
        moved[:, OFFSET] += self.bar - earlier * ~listed
        moved[:, -1] += earlier
        return moved

    def _take_inputs(self, columns: Columns, header: Any) -> None:
        from finazsm.engines.fused.inputs import Inputs  # most strategies have none
        from finazsm.engines.fused.market import Market

        if self.bar:
            raise NotImplementedError(NO_CONTINUE)
        lowered = self.binding.lowered
        self._inputs = Inputs(Market(columns), self.binding.schedule, lowered.rank_gate)
        for name, value in self._inputs.fields().items():
            header[RUN.index(name)] = value
        if self._inputs.starts:
            self._field("start")[:] = self._inputs.numbers.latest(filter(None, lowered.definition.roots))

    def _go(self, header: Any) -> None:
        function(self.binding.blocks)(self.state.address, 0, 0, 0)
        check_overflow(header[OVERFLOW])

    def advance(self, columns: Columns) -> None:
        if self._started(columns):
            self._go(self._begin(columns))

    def fills(self, columns: Columns) -> Fills:
        """Advance a lone candidate, and keep its fills."""
        names = FILL if columns.symbols else FILL[:-1]
        if not self._started(columns):
            return {name: np.empty(0, np.int64) for name in names}
        header = self._begin(columns)
        # A block can fill twice at each bar. Few runs fill at one bar in four, and those take more pieces.
        spare = 8 * len(FILL) * 2 * (min(self.binding.schedule.block, columns.bars) + 1) * columns.assets
        usual = 8 * len(FILL) * ((int(columns.lengths.sum()) if columns.symbols else columns.bars) // 4)
        pieces: list[Ints] = []
        while header[BAR] < header[STOP] or not pieces:
            room = Pages(usual + spare, zeroed=False)
            header[FILLS] = room.address
            while header[BAR] < header[STOP] and header[FILLS] <= room.address + usual:
                header[PAUSE] = room.address + min(room.touch(STRETCH).touched, usual)
                self._go(header)
            pieces.append(room.integers[: (header[FILLS] - room.address) // 8])
        rows = (np.concatenate(pieces) if len(pieces) > 1 else pieces[0]).reshape(-1, len(names))
        if columns.symbols:
            rows = rows.take(np.argsort(rows[:, 0] * columns.assets + rows[:, -1], kind="stable"), axis=0)
        return dict(zip(names, rows.T, strict=False))  # strict would cost a short run a microsecond

    def summaries(self, last_close: Any) -> Ints:
        """Each candidate's fill count, fees and final equity."""
        books, closes = self._table("books", len(BOOK)), np.atleast_1d(last_close)
        units = self._field("units")
        gain, fees = books[:, CASH] - self.binding.books[:, CASH], books[:, FEES]
        if np.abs((units * closes.astype(float)).sum(axis=1) + gain - fees).max() >= MOST:
            raise overflow()
        return np.column_stack((books[:, COUNT], fees, (units * closes).sum(axis=1) + gain - fees))
