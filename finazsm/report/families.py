"""The times of a family of workloads, and the small table that shows them under an answer."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from finazsm.report.document import Table, small_table
from finazsm.report.engine_rows import EngineRow, by_engine
from finazsm.report.measured import Measured, Point, distinct, grouped, on_host, points
from finazsm.report.phrases import ABSENT


def best_attended(every: list[Point]) -> list[Point]:
    """Those of the workload that the most engines ran, and then of the largest. finazsm's own come last."""

    def attendance(same: list[Point]) -> tuple[int, ...]:
        engines, item = {point.identity.engine for point in same if not point.identity.own}, same[0].item
        return len(engines), len(same), item.timed_bars * (item.candidates or 1)

    workloads = grouped(every, lambda point: on_host(point.item.about(), point.item))
    return sorted(max(workloads.values(), key=attendance), key=lambda point: (point.identity.own, point.time))


@dataclass(frozen=True)
class Family:
    """Workloads on one host that differ only in some facets."""

    title: str
    curves: dict[str, list[Point]]  # by adapter's name; the fastest first, on a workload that they share

    @property
    def comparable(self) -> list[list[Point]]:
        """The curves of those that ran the same workloads as the longest. finazsm's own only if no other."""
        longest = max(
            self.curves.values(), key=lambda curve: (len(curve) > 1, not curve[0].identity.own, len(curve))
        )
        workloads, ours = {point.item.about() for point in longest}, longest[0].identity.own
        return [
            curve
            for curve in self.curves.values()
            if {point.item.about() for point in curve} == workloads and curve[0].identity.own == ours
        ]

    @property
    def slowest(self) -> list[Point]:
        return max(self.comparable, key=lambda curve: sum(point.time for point in curve))

    def table(self, heading: str, label: Callable[[Point], str], cell: Callable[[Point], str]) -> Table:
        """A row for each workload and a column for each engine, or the other way if that is narrower."""
        cells = {engine: {label(point): cell(point) for point in own} for engine, own in self.curves.items()}
        workloads = distinct(name for own in sorted(cells.values(), key=len, reverse=True) for name in own)
        if len(cells) <= len(workloads):
            lines = [[name, *(own.get(name, ABSENT) for own in cells.values())] for name in workloads]
            return small_table([heading, *cells], lines, self.title)
        rows = [
            EngineRow(self.curves[engine][0].identity, [own.get(name, ABSENT) for name in workloads])
            for engine, own in cells.items()
        ]
        return Table(["Engine", *workloads], by_engine(rows), self.title, small=True)


def _family(title: str, every: list[Point]) -> Family:
    times = {point.engine: point.time for point in best_attended(every)}
    ordered = sorted(every, key=lambda point: (point.identity.own, times.get(point.engine, inf)))
    engines = grouped(ordered, lambda point: point.identity.engine)
    return Family(title, grouped((point for own in engines.values() for point in own), lambda p: p.engine))


def families(found: list[Measured], *varying: str) -> list[Family]:
    """The one with the most points first."""
    groups = grouped(points(found), lambda point: on_host(point.item.about(*varying), point.item))
    return [_family(*pair) for pair in sorted(groups.items(), key=lambda pair: -len(pair[1]))]
