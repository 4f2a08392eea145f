"""Cases under the names that the report gives them, and the ways in which it groups them."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

from finazsm.judge.outcome import Outcome
from finazsm.judge.samples import ROLES, Row
from finazsm.judge.stats import Interval
from finazsm.plan.model import Case, Plan
from finazsm.report.results import Results
from finazsm.trading.contract import RULES, Execution

HARNESS = "finazsm"
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def distinct(values: Iterable[Key | None]) -> list[Key]:
    return [value for value in dict.fromkeys(values) if value is not None]


@dataclass(frozen=True, eq=False)
class Entry:
    number: int  # its place in running order
    outcome: Outcome
    facets: dict[str, str]  # what tells its workload from another, in words
    names: dict[str, str]  # by role: the adapter, and which version if it ran in several
    host: str  # empty when the campaign has only one
    harness: str  # likewise

    @property
    def case(self) -> Case:
        return self.outcome.case

    @property
    def published(self) -> bool:
        return self.outcome.speedup.published

    @property
    def withheld(self) -> bool:
        """B00 never has a ratio, so only a failed gate counts against it."""
        return not (self.outcome.gates_passed if self.case.scenario == "B00" else self.published)

    @property
    def ratio(self) -> Interval:
        """Only for a published case."""
        return self.outcome.paired("wall_ns")

    @property
    def timed_bars(self) -> int:
        return self.case.bars - self.case.split

    @property
    def noise(self) -> str:
        marks = {True: "contaminated", None: "quiet unknown", False: ""}
        return "" if self.case.scenario == "B00" else marks[self.outcome.speedup.contaminated]

    def workload(self, *without: str) -> str:
        return ", ".join(text for name, text in self.facets.items() if text and name not in without)


def software(row: Row) -> tuple[str | None, str | None]:
    """A sample's version of the harness, and those of everything else."""
    if not row["versions"]:
        return None, None
    versions = json.loads(row["versions"])
    return versions.pop(HARNESS, None), ", ".join(f"{name} {number}" for name, number in versions.items())


def samples(results: Results) -> Iterator[Row]:
    return (row for outcome in results.outcomes for row in outcome.rows)


def engine_versions(results: Results) -> dict[str, list[str]]:
    by_adapter = grouped(samples(results), lambda row: row["adapter"])
    return {name: distinct(software(row)[1] for row in by_adapter[name]) for name in sorted(by_adapter)}


def harness_versions(results: Results) -> list[str]:
    return distinct(software(row)[0] for row in samples(results))


def which(word: str, found: Iterable[str | None], known: list[str]) -> str:
    """Like "host 2", or nothing when there is only one to be."""
    places = " and ".join(str(known.index(value) + 1) for value in distinct(found))
    return f"{word} {places or 'unknown'}" if len(known) > 1 else ""


def data_label(symbol: str, synthetic: bool) -> str:
    return f"{symbol} (synthetic)" if synthetic else symbol


def _work(case: Case) -> str:
    if case.indicator:
        periods = f"{case.period} to {case.periods[-1]}" if case.grid else case.period
        return f"{case.indicator}({periods})" + (f" in {case.sweeps} sweeps" if case.sweeps else "")
    usual = RULES[case.rule.id].defaults if case.has_oracle else {}
    params = ", ".join(f"{name}={value}" for name, value in case.params.items())
    text = f"{case.strategy}({params})" if params and case.params != usual else f"{case.strategy}"
    return f"{text} walk-forward" if case.walk_forward else text


def facets(plan: Plan, case: Case) -> dict[str, str]:
    part = plan.slices[case.slice]
    first = part.start + case.split
    return {
        "work": _work(case),
        "search": f"K = {case.candidates:,}" if case.candidates else "",
        "data": data_label(case.dataset, part.synthetic),
        "timeframe": case.timeframe or "",
        "bars": f"{case.bars - case.split:,} bars" + (f" after the first {first:,}" if first else ""),
        "mode": case.cache_mode,
        "control": case.control or "",
        "execution": "" if case.execution == Execution.NEXT_OPEN else case.execution,
        "cores": f"{case.cores} cores" if case.cores > 1 else "",
        "allocator": "" if case.allocator == "default" else f"{case.allocator} allocator",
    }


def entries(results: Results) -> list[Entry]:
    """In reading order, which is not the shuffled order of running."""
    hosts, engines = results.distinct("host_fingerprint"), engine_versions(results)
    harnesses, found = harness_versions(results), []
    for number, outcome in enumerate(results.outcomes):
        names = {}
        for role in ROLES:
            adapter = getattr(outcome.case, role)
            ran = (software(row)[1] for row in outcome.rows if row["role"] == role)
            version = which("version", ran, engines.get(adapter, []))
            names[role] = f"{adapter} ({version})" if version else adapter
        host = which("host", (row["host_fingerprint"] for row in outcome.rows), hosts)
        harness = which("harness", (software(row)[0] for row in outcome.rows), harnesses)
        found.append(Entry(number, outcome, facets(results.plan, outcome.case), names, host, harness))
    return sorted(found, key=_reading_order)


def _reading_order(entry: Entry) -> tuple[object, ...]:
    case = entry.case
    what = case.scenario, case.control or "", case.strategy or case.indicator or ""
    return *what, case.bars, case.candidates, entry.workload(), case.subject, case.id


@dataclass(frozen=True)
class Point:
    """One engine on one workload and host: every sample of it, from either side of any case."""

    engine: str
    sides: list[tuple[Entry, str]]

    @property
    def entry(self) -> Entry:
        return self.sides[0][0]

    def column(self, name: str = "wall_ns") -> list[int]:
        return [value for entry, role in self.sides for value in entry.outcome.column(role, name)]

    def median(self, name: str = "wall_ns") -> float | None:
        return median(values) if (values := self.column(name)) else None

    @property
    def time(self) -> float:
        return median(self.column())


def points(found: list[Entry]) -> list[Point]:
    """Published cases alone. Times are pooled nowhere else, and here never across hosts."""
    sides = [(entry, role) for role in ROLES for entry in found if entry.published]
    groups = grouped(sides, lambda side: (side[0].names[side[1]], side[0].host, side[0].workload()))
    return [Point(engine, pooled) for (engine, _, _), pooled in groups.items()]


def curves(found: list[Entry], *varying: str) -> dict[str, list[Point]]:
    """By title, the points of one engine on one host that differ only in the given facets."""

    def title(point: Point) -> str:
        return on_host(f"{point.engine} on {point.entry.workload(*varying)}", point.entry)

    return grouped(points(found), title)


def on_host(text: str, entry: Entry) -> str:
    return f"{text}, on {entry.host}" if entry.host else text
