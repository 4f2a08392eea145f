"""Cases under the names that the report gives them, and the ways in which it groups them."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median
from typing import TypeVar

from finazsm.engines import registry
from finazsm.engines.builtin import BUILTINS
from finazsm.judge.heats import Heats
from finazsm.judge.outcome import Outcome
from finazsm.judge.samples import Sample
from finazsm.judge.stats import Interval, survives
from finazsm.plan import wording
from finazsm.plan.flat import file_digest
from finazsm.plan.model import ROLES, Case, Plan
from finazsm.plan.scenarios import SCENARIOS, Scenario
from finazsm.plan.work import OnStrategy, Search
from finazsm.report.results import Results
from finazsm.words import is_close

HARNESS = "finazsm"
EVERYWHERE = (HARNESS, "numpy", "pyarrow")  # what every sample loads
BUSY, UNWATCHED, BY_CHANCE = "busy machine", "machine's load unknown", "may be chance"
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
class Measured:
    """A measured case, as the report shows it."""

    number: int  # its place in running order
    outcome: Outcome
    facets: dict[str, str]  # what tells its workload from another, in words
    identities: dict[str, registry.Identity]  # by role. Each of several versions is a form of its engine
    host: str  # empty when the campaign has only one
    harness: str  # likewise
    tries: int  # the campaign's published ratios: each is a chance of a false verdict
    heats: Heats | None = None  # those that were its rounds, if any were

    @property
    def case(self) -> Case:
        return self.outcome.case

    @cached_property
    def names(self) -> dict[str, str]:
        return {role: identity.title for role, identity in self.identities.items()}

    @property
    def published(self) -> bool:
        return self.outcome.speedup.published

    @property
    def withheld(self) -> bool:
        """A check of parity never has a ratio, so only a failed gate counts against it."""
        return not (self.published if self.case.timed else self.outcome.gates_passed)

    @cached_property
    def ratio(self) -> Interval:
        """Only for a published case."""
        return self.outcome.ratio

    @cached_property
    def finding(self) -> str | None:
        """Its verdict in words; None without an interval. A small difference must pass `survives`."""
        if (verdict := self.ratio.verdict) == "unresolved":
            return "no clear difference"
        if verdict and is_close(self.ratio.median):
            return verdict if survives(self.outcome.ratios, self.tries) else BY_CHANCE
        return verdict

    @property
    def steady(self) -> bool:
        return self.published and self.outcome.speedup.steady_state

    def release(self, role: str) -> str:
        """The version of a side's engine, as its samples found it."""
        builtin = BUILTINS.get(getattr(self.case, role).partition("@")[0])
        own = (row.versions for row in self.outcome.rows if row.role == role and row.versions)
        versions = json.loads(next(own, "{}"))
        if builtin is None:
            return ", ".join(f"{name} {one}" for name, one in versions.items() if name not in EVERYWHERE)
        if builtin.own:
            return ""
        return str(versions.get(builtin.package.split()[0], ""))

    @property
    def timed_bars(self) -> int:
        """Of all its assets together."""
        return (self.case.bars - wording.earlier_bars(self.case)) * (self.case.assets or 1)

    @property
    def candidates(self) -> int:
        return len(self.case.work.candidates) if isinstance(self.case.work, Search) else 0

    @property
    def scenario(self) -> Scenario:
        return SCENARIOS[self.case.scenario]

    @property
    def noise(self) -> str:
        marks = {True: BUSY, None: UNWATCHED, False: ""}
        return marks[self.outcome.speedup.contaminated] if self.case.timed else ""

    def against(self, other: "Measured") -> "Measured":
        """Its subject against another's, which ran in the same heats."""
        assert self.heats
        outcome = self.heats.pair((self.case.subject, "subject"), (other.case.subject, "subject"))
        return replace(
            self, outcome=outcome, identities=self.identities | {"reference": other.identities["subject"]}
        )

    def inverted(self) -> "Measured":
        """Its reference against its subject, in its heats."""
        assert self.heats
        outcome = self.heats.pair((self.case.reference, "reference"), (self.case.subject, "subject"))
        return replace(
            self,
            outcome=outcome,
            identities=dict(zip(ROLES, reversed(self.identities.values()), strict=True)),
        )

    def about(self, *without: str) -> str:
        return wording.about(self.facets, *without)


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
    """Like "host 2", or nothing if only one is `known`."""
    places = " and ".join(str(known.index(value) + 1) for value in distinct(found))
    return f"{word} {places or 'unknown'}" if len(known) > 1 else ""


def facets(plan: Plan, case: Case) -> wording.Facets:
    """A strategy file that could be taken for another strategy is told from it by its name and digest."""
    part, work = plan.slices[case.slice], case.work
    found = wording.facets(case, part.synthetic, part.start)
    if (
        isinstance(work, OnStrategy)
        and (file := file_digest(work.strategy))
        and work.strategy.title in plan.namesakes
    ):
        found["work"] += f" [{work.name} {file[:6]}]"
    return found


def measured_cases(results: Results) -> list[Measured]:
    """In reading order, which is not the shuffled order of running."""
    hosts, engines = results.distinct("host_fingerprint"), engine_versions(results)
    harnesses, found = harness_versions(results), []
    tries = sum(outcome.speedup.published for outcome in results.outcomes)
    heats = {row.case_id: one for one in results.heats for row in one.rows}
    for number, outcome in enumerate(results.outcomes):
        identities = {}
        for role in ROLES:
            adapter = getattr(outcome.case, role)
            ran = (software(row)[1] for row in outcome.rows if row.role == role)
            version = which("version", ran, engines.get(adapter, []))
            identity = registry.identity(adapter)
            identities[role] = replace(identity, form=", ".join(filter(None, (identity.form, version))))
        host = which("host", (row.host_fingerprint for row in outcome.rows), hosts)
        harness = which("harness", (software(row)[0] for row in outcome.rows), harnesses)
        words, met_in = facets(results.plan, outcome.case), heats.get(outcome.rows[0].case_id)
        found.append(Measured(number, outcome, words, identities, host, harness, tries, met_in))
    return sorted(found, key=_reading_order)


def _reading_order(item: Measured) -> tuple[object, ...]:
    case = item.case
    what = case.scenario, case.arm or "", case.work.name
    return (
        *what,
        case.bars,
        case.assets or 0,
        item.candidates,
        case.dataset,
        item.about(),
        case.subject,
        case.id,
    )


@dataclass(frozen=True)
class Point:
    """One engine on one workload and host: every sample of it, from either side of any case."""

    engine: str
    sides: list[tuple[Measured, str]]

    @property
    def item(self) -> Measured:
        return self.sides[0][0]

    @property
    def identity(self) -> registry.Identity:
        return self.item.identities[self.sides[0][1]]

    def column(self, name: str = "wall_ns") -> list[float]:
        """The reference of heats is a side of every pair in them, and counts once."""
        once = {(item.heats or item, role): item for item, role in self.sides}
        return [value for (_, role), item in once.items() for value in item.outcome.column(role, name)]

    def median(self, name: str = "wall_ns") -> float | None:
        return median(values) if (values := self.column(name)) else None

    @property
    def time(self) -> float:
        return median(self.column())


def points(found: list[Measured]) -> list[Point]:
    """Published cases alone. Times are pooled nowhere else, and here never across hosts."""
    sides = [(item, role) for role in ROLES for item in found if item.published]
    groups = grouped(sides, lambda side: (side[0].names[side[1]], side[0].host, side[0].about()))
    return [Point(engine, pooled) for (engine, _, _), pooled in groups.items()]


def on_host(text: str, item: Measured) -> str:
    return f"{text}, on {item.host}" if item.host else text
