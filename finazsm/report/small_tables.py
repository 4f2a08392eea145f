"""The small tables under an answer: times over a family of workloads, and each engine's range of ratios."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from finazsm.report.document import Table, small_table
from finazsm.report.measured import Measured, Point, distinct, grouped, on_host, points
from finazsm.report.phrases import ABSENT, bare, judged, rivals


@dataclass(frozen=True)
class Family:
    """Workloads on one host that differ only in some facets."""

    title: str
    curves: dict[str, list[Point]]  # by engine, the fastest first

    @property
    def slowest(self) -> list[Point]:
        """Of the engines that ran the most of them."""
        return max(reversed(self.curves.values()), key=len)

    def table(self, heading: str, label: Callable[[Point], str], cell: Callable[[Point], str]) -> Table:
        """A row for each workload and a column for each engine, or the other way if that is narrower."""
        cells = {(label(point), engine): cell(point) for engine, own in self.curves.items() for point in own}
        rows, columns = distinct(name for name, _ in cells), list(self.curves)
        if len(columns) > len(rows):
            heading, rows, columns = "Engine", columns, rows
            cells = {(engine, name): text for (name, engine), text in cells.items()}
        lines = [[row, *(cells.get((row, column), ABSENT) for column in columns)] for row in rows]
        return small_table([heading, *columns], lines, self.title)


def families(found: list[Measured], *varying: str) -> list[Family]:
    """The one with the most points first."""
    groups = grouped(points(found), lambda point: on_host(point.item.about(*varying), point.item))
    made = []
    for title, group in sorted(groups.items(), key=lambda pair: -len(pair[1])):
        curves = grouped(group, lambda point: point.engine)
        made.append(Family(title, dict(sorted(curves.items(), key=lambda pair: pair[1][0].time))))
    return made


def tally(found: list[Measured]) -> str:
    findings = Counter(item.finding or "no verdict" for item in found)
    return ", ".join(f"{finding} in {number}" for finding, number in findings.most_common())


def spans(found: list[Measured]) -> list[Table]:
    """For each reference: every subject's least and greatest ratio over its cases, and its verdicts."""
    tables = []
    for reference, group in grouped(rivals(found), lambda item: item.names["reference"]).items():
        ordered = sorted(group, key=lambda item: item.ratio.median)
        rows = [
            [
                name,
                judged(own[0]) if len(own) == 1 else f"{bare(own[0].ratio)} to {bare(own[-1].ratio)}",
                tally(own),
            ]
            for name, own in grouped(ordered, lambda item: item.names["subject"]).items()
        ]
        headings = ["Engine", f"Against {reference}", "In its cases"]
        tables.append(small_table(headings, rows, "Over all workloads, from the least ratio to the greatest"))
    return tables
