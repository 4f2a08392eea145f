"""The stages that fill rows, and the IR that reads those rows."""

from collections.abc import Iterable
from itertools import count
from typing import Any, NamedTuple

from finazsm.engines.fused.ir_builder import IrBuilder, Number, Split
from finazsm.engines.fused.kernel_cache import Recipe
from finazsm.engines.fused.layout import BEHIND
from finazsm.language.tree import Node


class Row(NamedTuple):
    """One of the rows that a stage writes, as it was some bars before."""

    stage: int
    part: int = 0
    shifts: tuple[Node, ...] = ()


class Stage(NamedTuple):
    """It becomes one step for each distinct set of operands that the candidates give it."""

    recipe: Recipe
    reads: tuple[Row, ...] = ()
    numbers: tuple[Number, ...] = ()
    window: Node | None = None  # the indicator whose period it looks back over
    parts: int = 1  # rows written


class Stages:
    """Equal stages are added once. `fetched` are the columns that idle steps may read ahead in."""

    stages: dict[int, Stage]  # after `finish`: those that are needed, by number, in the order to run them

    def __init__(self, fetched: Iterable[str]) -> None:
        self.ir, self.fetched = IrBuilder(), tuple(dict.fromkeys(fetched))
        self.unfetched = iter(self.fetched)
        self.prices: dict[Split, str] = {}  # the lines that are simply a column of prices
        self._stages: dict[int, Stage] = {}
        self._numbered: dict[Stage, int] = {}
        self._numbers = count()
        self._rows: dict[int, Row] = {}  # by the place in the IR of what they hold

    def finish(self, *rows: Row | None) -> None:
        """Keep the stages behind these rows. A crossing of two averages never reads the close itself."""
        needed: set[int] = set()
        waiting = [row.stage for row in rows if row]
        for place in waiting:
            if place not in needed:
                needed.add(place)
                waiting += (row.stage for row in self._stages[place].reads)
        self.stages = {place: stage for place, stage in self._stages.items() if place in needed}

    def stage(self, *details: Any) -> Row:
        if (stage := Stage(*details)) not in self._numbered:
            self._numbered[stage] = next(self._numbers)
            self._stages[self._numbered[stage]] = stage
        return Row(self._numbered[stage])

    def source(self, name: str, changes: bool = False) -> Row:
        return self.stage(("steps", "source", name, changes))

    def rows(self, *places: int | None) -> list[Row]:
        """Rows that hold what is at those places in the IR, leaving out None. New ones share a stage."""
        given = [place for place in places if place is not None]
        if new := [place for place in dict.fromkeys(given) if place not in self._rows]:
            code = self.ir.excerpt(new)
            divides = any(op == "truediv" for op, *_ in code.instructions)  # so it leaves the memory idle
            fetches = next(self.unfetched, None) if divides else None
            recipe = ("pointwise", "values", code.instructions, code.results, fetches)
            first = self.stage(recipe, code.rows, code.numbers, None, len(new))
            self._rows |= {place: first._replace(part=part) for part, place in enumerate(new)}
        return [self._rows[place] for place in given]

    def read(self, row: Row) -> int:
        self._rows[place := self.ir.put("row", row)] = row
        return place

    def reading(self, x: Split, rows: Iterable[Row]) -> Split:
        """With the parts that `x` has, each read from the next of the rows."""
        given = iter(rows)
        return x.map(lambda _: self.read(next(given)))

    def through_row(self, place: int | None) -> int | None:
        return None if place is None else self.read(*self.rows(place))

    def stored_condition(self, x: int) -> int:
        ir = self.ir
        return ir.put("above", self.through_row(ir.put("pick", x, ir.literal(1.0), ir.literal(0.0))))

    def earlier(self, place: int | None) -> int | None:
        """At the bar before. A row keeps only a few values for that, so a long chain goes through another."""
        if place is not None and self.ir.reach[place] >= BEHIND - 2:
            place = self.through_row(place)
        return None if place is None else self.ir.put("before", place)
