"""Binds lowered lines to their candidates' numbers: the table of steps, and where each row lies.

Candidates that give a stage the same operands share one step.
"""

from collections.abc import Callable, Sequence
from itertools import chain, groupby, repeat
from typing import Any

import numpy as np

from finazsm.engines.fused import kernel_cache
from finazsm.engines.fused.ir_builder import Number
from finazsm.engines.fused.layout import BEHIND, BEYOND, HEADER, SIGNALS, WORD
from finazsm.engines.fused.lowering import Lines, WholeLine
from finazsm.engines.fused.memory import address
from finazsm.engines.fused.operands import Column, Numbers, abreast, each
from finazsm.engines.fused.stages import Row, Stage
from finazsm.market.bars import Floats

#: Bars in a block, where one arena serves each asset in turn.
WHOLE_LINE_BLOCK = 1024


def _rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


class Schedule:
    """It sees no bar. Operands that depend on the data are left open, for `filled`."""

    def __init__(self, lines: Lines, numbers: Numbers, usual_block: int, broker: Stage | None = None) -> None:
        self.lines, self.numbers, self._broker = lines, numbers, broker
        self._open = {"input", "output", *["first"] * lines.starts_late}
        self._kept, widest = dict.fromkeys(lines.stages, BEHIND), 0
        for stage in filter(None, (*lines.stages.values(), broker)):
            window = max(numbers.period(stage.window)) if stage.window else 0
            widest = max(widest, window)
            for row in stage.reads:
                if window or row.shifts:
                    behind = _rounded_up(max(numbers.shift(row)) + window + BEHIND, BEHIND)
                    self._kept[row.stage] = max(self._kept[row.stage], behind)
        # A block pays for moving and rereading what is kept, so it is never much shorter than that.
        self.block = max(usual_block, _rounded_up(max(self._kept.values()) // 2, WORD))
        #: For a window's passes, or for a list of turns.
        self.scratch_size = _rounded_up(16 * (self.block + widest + BEYOND) if widest else self.block, WORD)
        self.arena_size = 8 * len(HEADER)
        self._offsets: dict[int, Column] = {}
        self._strides: dict[int, int] = {}
        self._table: list[Any] = []
        self._slides: list[int] = []
        self._inner: dict[WholeLine, Schedule] = {}
        for circle, places in groupby(lines.stages, lines.circles.get):
            self._place_all(list(places), circle)
        self.steps_size = 8 * len(self._table)
        self.broker_operands = self._place_broker()
        self._gaps: list[tuple[int, Number]] = []
        if lines.inputs or broker is None:
            self._gaps = [(at, cell) for at, cell in enumerate(self._table) if isinstance(cell, Number)]
        for at, _ in self._gaps:
            self._table[at] = 0
        self.steps, self.slides = np.array(self._table, np.float64), np.array(self._slides, np.int64)
        #: What a run needs to know of it, by the names of layout.RUN.
        self.fields = {"block": self.block, "arena_size": self.arena_size, "steps": address(self.steps)}
        self.fields["steps_end"] = self.fields["steps"] + self.steps_size
        self.fields["slides"] = address(self.slides)
        self.fields["slides_end"] = self.fields["slides"] + self.slides.nbytes

    def of(self, line: WholeLine) -> "Schedule":
        """That of a line that is worked out beforehand."""
        if line not in self._inner:
            self._inner[line] = Schedule(line, self.numbers, WHOLE_LINE_BLOCK)
        return self._inner[line]

    def filled(self, assets: int, operand: Callable[[Number], Any]) -> tuple[Floats, dict[str, int]]:
        """A table of steps for each asset, and the fields of a run that lead to them."""
        table = np.empty((assets, len(self.steps)))
        table[:] = self.steps
        for at, number in self._gaps:
            table[:, at] = operand(number)
        start = address(table)
        return table, {"steps": start, "steps_end": start + self.steps_size, "steps_size": self.steps.nbytes}

    def offsets(self, row: Row | None) -> Column:
        if row is None:
            return [0]
        if not (row.part or row.shifts):
            return self._offsets[row.stage]
        part = row.part * self._strides[row.stage]
        return each(lambda at, bars: at + part - 8 * bars, self._offsets[row.stage], self.numbers.shift(row))

    def _operands(self, stage: Stage) -> list[Column]:
        numbers = (
            [number] if number.fact in self._open else self.numbers[number] for number in stage.numbers
        )
        return [*map(self.offsets, stage.reads), *numbers]

    def _place_all(self, places: Sequence[int], circle: int | None) -> None:
        """A circle's rows are read before the step that writes them is placed. It has one candidate."""
        if circle is not None:
            self._table += kernel_cache.address(("steps", "bar_by_bar")), 0
        start = len(self._table)
        reserved = self._reserve(circle, 1) if circle is not None and circle in places else None
        for place in places:
            self._place(place, reserved if place == circle else None)
        if circle is not None:
            self._table[start - 1] = len(self._table) - start

    def _reserve(self, place: int, steps: int) -> range:
        """Rows for so many steps of a stage, at the end of the arena."""
        stage, behind, first = self.lines.stages[place], self._kept[place], self.arena_size
        if stage.recipe[1] == "signals":
            stride = _rounded_up((self.block + WORD) // 8 * len(SIGNALS), WORD)
        else:
            first, stride = first + 8 * behind, 8 * (behind + self.block + BEYOND)
        rows = range(first, first + steps * stage.parts * stride, stride)
        if stage.recipe[1] != "signals":
            self._slides += chain.from_iterable(zip(rows, repeat(behind)))
        self._offsets[place], self._strides[place] = [first], stride
        self.arena_size += len(rows) * stride
        return rows

    def _place(self, place: int, reserved: range | None) -> None:
        stage = self.lines.stages[place]
        columns, parts = self._operands(stage), stage.parts
        head = kernel_cache.address(stage.recipe), parts + len(columns)
        if sum(map(len, columns)) == len(columns):
            self._table += chain(head, reserved or self._reserve(place, 1), *columns)
            return
        operands = list(zip(*abreast(*columns), strict=True))
        distinct = sorted(set(operands))  # neighbours then read the same rows, which stay in the cache
        rows = self._reserve(place, len(distinct))
        written = (rows[part::parts] for part in range(parts))
        table = zip(*map(repeat, head), *written, *zip(*distinct, strict=True), strict=False)
        self._table += chain.from_iterable(table)
        self._offsets[place] = list(map(dict(zip(distinct, rows[::parts], strict=True)).get, operands))

    def _place_broker(self) -> Column:
        """Each candidate's operands follow the steps. Gives where, in bytes."""
        if not (columns := self._operands(self._broker) if self._broker else []):
            return [0]
        self._table += chain.from_iterable(zip(*abreast(*columns), strict=True))
        return list(range(self.steps_size, 8 * len(self._table), 8 * len(columns)))
