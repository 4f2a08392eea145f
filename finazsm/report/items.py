"""Cases under the names that the report gives them, and the ways in which it groups them."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

from finazsm.judge.outcome import Outcome
from finazsm.judge.samples import Sample
from finazsm.judge.stats import Interval
from finazsm.plan.flat import file_digest
from finazsm.plan.model import ROLES, Case, Plan
from finazsm.plan.scenarios import SCENARIOS, Scenario
from finazsm.plan.work import Backtest, OnStrategy, Search
from finazsm.report.results import Results
from finazsm.trading.contract import Execution

HARNESS = "finazsm"
T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)


def grouped(things: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    groups: dict[Key, list[T]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return groups


def distinct(values: Iterable[Key | None]) -> list[Key]:
    return [value for value in dict.fromkeys(values) if value is not None]


@dataclass(frozen=True, eq=False)
class Item:
    """A measured case, as the report shows it."""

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
        """A check of parity never has a ratio, so only a failed gate counts against it."""
        return not (self.published if self.case.timed else self.outcome.gates_passed)

    @property
    def ratio(self) -> Interval:
        """Only for a published case."""
        return self.outcome.ratio

    @property
    def timed_bars(self) -> int:
        """Of all its assets together."""
        return (self.case.bars - _split(self.case)) * (self.case.assets or 1)

    @property
    def candidates(self) -> int:
        return _candidates(self.case)

    @property
    def scenario(self) -> Scenario:
        return SCENARIOS[self.case.scenario]

    @property
    def noise(self) -> str:
        marks = {True: "contaminated", None: "quiet unknown", False: ""}
        return marks[self.outcome.speedup.contaminated] if self.case.timed else ""

    def about(self, *without: str) -> str:
        return ", ".join(text for name, text in self.facets.items() if text and name not in without)


def software(row: Sample) -> tuple[str | None, str | None]:
    """A sample's version of the harness, and those of everything else."""
    if not row.versions:
        return None, None
    versions = json.loads(row.versions)
    return versions.pop(HARNESS, None), ", ".join(f"{name} {number}" for name, number in versions.items())


def samples(results: Results) -> Iterator[Sample]:
    return (row for outcome in results.outcomes for row in outcome.rows)


def engine_versions(results: Results) -> dict[str, list[str]]:
    by_adapter = grouped(samples(results), lambda row: row.adapter)
    return {name: distinct(software(row)[1] for row in by_adapter[name]) for name in sorted(by_adapter)}


def harness_versions(results: Results) -> list[str]:
    return distinct(software(row)[0] for row in samples(results))


def which(word: str, found: Iterable[str | None], known: list[str]) -> str:
    """Like "host 2", or nothing when there is only one to be."""
    places = " and ".join(str(known.index(value) + 1) for value in distinct(found))
    return f"{word} {places or 'unknown'}" if len(known) > 1 else ""


def data_label(symbol: str, synthetic: bool) -> str:
    return f"{symbol} (synthetic)" if synthetic else symbol


def _split(case: Case) -> int:
    return case.work.split if isinstance(case.work, Backtest) else 0


def _candidates(case: Case) -> int:
    return len(case.work.candidates) if isinstance(case.work, Search) else 0


def _work(plan: Plan, case: Case) -> str:
    """A strategy file is told from others of its name by the start of its digest."""
    file = isinstance(case.work, OnStrategy) and file_digest(case.work.strategy)
    return f"{case.work.label} [{file[:6]}]" if file and case.work.name in plan.namesakes else case.work.label


def facets(plan: Plan, case: Case) -> dict[str, str]:
    part = plan.slices[case.slice]
    execution = case.work.terms.execution
    first = part.start + _split(case)
    return {
        "work": _work(plan, case),
        "search": f"K = {_candidates(case):,}" if _candidates(case) else "",
        "data": data_label(case.dataset, part.synthetic),
        "timeframe": case.timeframe or "",
        "bars": f"{case.bars - _split(case):,} bars" + (f" after the first {first:,}" if first else ""),
        "mode": case.cache_mode,
        "arm": case.arm or "",
        "execution": "" if execution == Execution.NEXT_OPEN else execution,
        "cores": f"{case.cores} cores" if case.cores > 1 else "",
        "allocator": "" if case.allocator == "default" else f"{case.allocator} allocator",
    }


def items(results: Results) -> list[Item]:
    """In reading order, which is not the shuffled order of running."""
    hosts, engines = results.distinct("host_fingerprint"), engine_versions(results)
    harnesses, found = harness_versions(results), []
    for number, outcome in enumerate(results.outcomes):
        names = {}
        for role in ROLES:
            adapter = getattr(outcome.case, role)
            ran = (software(row)[1] for row in outcome.rows if row.role == role)
            version = which("version", ran, engines.get(adapter, []))
            names[role] = f"{adapter} ({version})" if version else adapter
        host = which("host", (row.host_fingerprint for row in outcome.rows), hosts)
        harness = which("harness", (software(row)[0] for row in outcome.rows), harnesses)
        found.append(Item(number, outcome, facets(results.plan, outcome.case), names, host, harness))
    return sorted(found, key=_reading_order)


def _reading_order(item: Item) -> tuple[object, ...]:
    case = item.case
    what = case.scenario, case.arm or "", case.work.name
    return *what, case.bars, case.assets or 0, item.candidates, item.about(), case.subject, case.id


@dataclass(frozen=True)
class Point:
    """One engine on one workload and host: every sample of it, from either side of any case."""

    engine: str
    sides: list[tuple[Item, str]]

    @property
    def item(self) -> Item:
        return self.sides[0][0]

    def column(self, name: str = "wall_ns") -> list[float]:
        return [value for item, role in self.sides for value in item.outcome.column(role, name)]

    def median(self, name: str = "wall_ns") -> float | None:
        return median(values) if (values := self.column(name)) else None

    @property
    def time(self) -> float:
        return median(self.column())


def points(found: list[Item]) -> list[Point]:
    """Published cases alone. Times are pooled nowhere else, and here never across hosts."""
    sides = [(item, role) for role in ROLES for item in found if item.published]
    groups = grouped(sides, lambda side: (side[0].names[side[1]], side[0].host, side[0].about()))
    return [Point(engine, pooled) for (engine, _, _), pooled in groups.items()]


def curves(found: list[Item], *varying: str) -> dict[str, list[Point]]:
    """By title, the points of one engine on one host that differ only in the given facets."""

    def title(point: Point) -> str:
        return on_host(f"{point.engine} on {point.item.about(*varying)}", point.item)

    return grouped(points(found), title)


def on_host(text: str, item: Item) -> str:
    return f"{text}, on {item.host}" if item.host else text
