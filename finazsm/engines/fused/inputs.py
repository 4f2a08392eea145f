"""Works out, before a run, the lines that need more than an asset's own prices in the present block.

Those are the calendar, the user's columns, `on`, `of` and `rank`. The last three hold a tree, which runs
over whole series first, with inputs of its own. Nothing here outlives the run.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from finazsm.engines.fused import kernel_cache
from finazsm.engines.fused.ir_builder import Number
from finazsm.engines.fused.layout import BEYOND, RANKS, RUN
from finazsm.engines.fused.limits import check_overflow
from finazsm.engines.fused.lowering import WholeLine
from finazsm.engines.fused.market import Market
from finazsm.engines.fused.memory import NUMBERS, OFFSET, Pages, address, call, mapped, queue_size
from finazsm.engines.fused.schedule import Schedule
from finazsm.language.tree import Node
from finazsm.market.bars import Floats, Ints


class Input(NamedTuple):
    operands: Sequence[Any]  # of its step, each one for all the assets or one for each
    first: Ints | None = None  # each asset's first bar with a value, unless that is 0
    kept: Any = None  # what the operands point into


class Inputs:
    """Those of one schedule, on some bars."""

    def __init__(self, market: Market, schedule: Schedule, rank_gate: WholeLine | None = None) -> None:
        self.market, self.schedule, self.columns = market, schedule, market.columns
        self._rank_gate = rank_gate
        self._inputs = {node: MAKERS[node.op](self, node) for node in schedule.lines.inputs}
        #: Each asset's first bar of those that do not start at 0.
        self.starts = {
            node: one.first.tolist() for node, one in self._inputs.items() if one.first is not None
        }
        self.numbers = schedule.numbers.given(self.starts)

    def fields(self, outputs: Sequence[Any] = ()) -> dict[str, int]:
        """Those of a run that lead to its steps, with every operand filled in."""

        def operand(number: Number) -> Any:
            if number.fact == "first":
                return self.numbers[number]
            return (outputs if number.fact == "output" else self._inputs[number.node].operands)[number.plus]

        self._table, fields = self.schedule.filled(self.columns.assets, operand)
        return fields

    def _run(self, line: WholeLine, market: Market, outputs: Sequence[Any], only: int | None = None) -> Ints:
        """Run a line on every asset, or on one, and give each asset's first bar of it."""
        schedule, columns = self.schedule.of(line), market.columns
        inputs = Inputs(market, schedule)
        first = np.zeros(columns.assets, np.int64) + inputs.numbers.first(line.root)
        if (first < columns.lengths).any():  # or its windows could fill the memory for nothing
            memory = Pages(schedule.arena_size + schedule.scratch_size)
            places = {"arenas": memory.address, "scratch": memory.address + schedule.arena_size}
            fields = schedule.fields | inputs.fields(outputs) | places | {"headers": columns.headers}
            assets = (0, columns.assets) if only is None else (only, only + 1)
            check_overflow(call(("steps", "asset_by_asset"), RUN, fields, *assets)[RUN.index("overflow")])
        return first

    def _line(self, node: Node) -> WholeLine:
        line = self.schedule.lines.inputs[node]
        assert line is not None
        return line

    def _room(self, node: Node, count: int) -> list[Floats]:
        """For each part of a line's values."""
        return [np.zeros(count + BEYOND) for part in self._line(node).result[:2] if part is not None]

    def _calendar(self, node: Node) -> Input:
        points, values = self.market.field(node.value)
        return Input([address(points), len(points), 0, address(values)], kept=(points, values))

    def _last_of(self, node: Node) -> Input:
        ends = self.market.ends(node.value)
        return Input([ends.within(ends.ends)])

    def _column(self, node: Node) -> Input:
        addresses, first = self.columns.others[node.value]
        return Input([addresses], first)

    def _on(self, node: Node) -> Input:
        """A period's value holds from its last bar. An asset's last period is never complete."""
        period, market = node.value.where, self.market
        ends, points = market.ends(period), market.condensed(period, "last_number")
        parts, complete = self._room(node, len(points)), np.diff(ends.bounds) - 1
        values = [ends.within(part) for part in parts]
        periods = self._run(self._line(node), market.longer(period, node.value.tree), values)
        first, ever = self.columns.lengths.copy(), periods < complete
        first[ever] = ends.ends[(ends.bounds[:-1] + periods)[ever]] - 1
        return Input([ends.within(points), complete, 0, *values], first, (points, parts))

    def _of(self, node: Node) -> Input:
        columns = self.columns
        asset = columns.symbols.index(node.value.where)
        points = columns.numbers(asset)
        parts = self._room(node, len(points))
        values = list(map(address, parts))
        index = self._run(self._line(node), self.market, values, asset)[asset]
        number = points[index] if index < len(points) else columns.bars
        first = (number - columns.headers[:, OFFSET]).clip(0, columns.lengths)
        for other in np.flatnonzero(columns.headers[:, NUMBERS]).tolist():
            first[other] = columns.numbers(other).searchsorted(number)
        return Input([address(points), len(points), 0, *values], first, parts)

    @cached_property
    def _stamps_to_rank(self) -> Ints:
        needed = np.full(self.columns.bars, self._rank_gate is None)
        needed[:1] = True  # so that the steps have a point to read
        if self._rank_gate:
            self._run(self._rank_gate, self.market, [address(needed)])
        return np.flatnonzero(needed)

    def _rank(self, node: Node) -> Input:
        """Only at the stamps where it matters, and only as far down as it matters."""
        points, assets, numbers = self._stamps_to_rank, self.columns.assets, self.schedule.numbers
        values, errors = mapped(assets * len(points)).view(np.float64), Pages(8 * assets * len(points), False)
        values[:] = np.nan
        rows = 8 * len(points) * np.arange(assets)
        held = [address(points), len(points), 0, address(values) + rows]
        first = self._run(self._line(node), self.market, [*held, errors.address + rows])
        limits = self.schedule.lines.thresholds[node]
        wanted = assets if limits is None else max(int(numbers.of(each.value, int)[0]) + 1 for each in limits)
        fields = {
            "assets": assets,
            "stamps": len(points),
            "values": values,
            "errors": errors.address,
            "wanted": min(max(wanted, 1), assets),
            "queue": np.empty(queue_size(assets)),
            "sort": kernel_cache.address(("ranking", "sort")),
        }
        call(("ranking", "ranks"), RANKS, fields)
        return Input(held, first, values)


MAKERS: dict[str, Callable[[Inputs, Node], Input]] = {
    "calendar": Inputs._calendar,
    "last_of": Inputs._last_of,
    "column": Inputs._column,
    "on": Inputs._on,
    "of": Inputs._of,
    "rank": Inputs._rank,
}
