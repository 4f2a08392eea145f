"""The frozen plan, and its form in plan.json."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field, fields, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, ClassVar

from finazsm.engines.protocol import CacheMode
from finazsm.language.model import Strategy
from finazsm.plan.flat import SharedInputs, file_digest, flat, hashed, name_of_expected
from finazsm.plan.schedule import ORDER_SEED, digest
from finazsm.plan.work import OnStrategy, Search, Work, features_of

FORMAT_VERSION = 1
#: How samples are taken and judged. finazsm/campaign/upgrade.py says what each version changed.
METHOD_VERSION = 4
ROLES = ("subject", "reference")
HEAT = "heat"  # in place of a subject, in a case that has many
COLD_MODES = (CacheMode.COLD_PROCESS_FULL, CacheMode.OPT_FULL)  # they time a process's first run


class Method(StrEnum):
    ALONE = "alone"  # one side after the other
    TURNS = "turns"  # both on one core, by CPU time


HOW = {Method.ALONE: "one side after the other", Method.TURNS: "taking turns on one core"}


class SkipCode(StrEnum):
    RESOURCE_LIMIT = "RESOURCE_LIMIT"
    TIME_LIMIT = "TIME_LIMIT"
    ASSET_COUNT_LIMITED = "ASSET_COUNT_LIMITED"
    INSUFFICIENT_BARS = "INSUFFICIENT_BARS"
    INSUFFICIENT_DISTINCT_CANDIDATES = "INSUFFICIENT_DISTINCT_CANDIDATES"
    KERNEL_UNAVAILABLE = "KERNEL_UNAVAILABLE"
    ADAPTER_UNAVAILABLE = "ADAPTER_UNAVAILABLE"
    NOT_APPLICABLE = "NOT_APPLICABLE"


@dataclass(frozen=True)
class Skip:
    scenario: str
    code: str
    reason: str


@dataclass(frozen=True)
class Source:
    """One of the user's series, as it was when the plan froze."""

    symbol: str
    bars: int
    data_hash: str
    files: dict[str, str]  # path under the data folder: digest
    dropped: int
    rounded: int
    notes: list[str]


@dataclass(frozen=True)
class Slice:
    """Bars `start` to `stop` of a series, resampled to `timeframe` if it has one; or of a portfolio."""

    id: str
    symbol: str  # for a portfolio, words like "10 assets"
    synthetic: bool
    start: int
    stop: int
    timeframe: str | None
    bars: int
    data_hash: str = ""  # known once a case needs the slice
    assets: list[str] = field(default_factory=list)  # a portfolio's symbols
    left_out: dict[str, int] = field(default_factory=dict)  # by symbol, its bars that not all assets share
    own_dates: bool = False  # whether its assets keep stamps that differ. If not, it has those that all share
    columns: list[str] = field(default_factory=list)  # the user's other columns that it holds


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What a case measures. Its digest ends the case's id."""

    scenario: str
    work: Work
    slice: str
    dataset: str  # the slice's symbol
    bars: int
    assets: int | None = None  # of a portfolio
    arm: str | None = None  # which of its scenario's `controls` it is
    timeframe: str | None = None
    cache_mode: str
    subject: str
    reference: str
    cores: int
    allocator: str

    @property
    def is_control(self) -> bool:
        return self.subject == self.reference

    @property
    def has_oracle(self) -> bool:
        return self.work.has_oracle

    @property
    def features(self) -> frozenset[str]:
        """What it asks of an engine."""
        return features_of(self.work, self.assets is not None, self.cache_mode)

    @cached_property
    def expected_name(self) -> str:
        """The name of its expected output, which equal work on equal bars shares."""
        return name_of_expected(self.flat())

    @property
    def digest(self) -> str:
        return digest(hashed(self.flat(Setup)))

    def setup(self, **changes: Any) -> dict[str, Any]:
        """These fields alone, from which to make a case."""
        return {one.name: getattr(self, one.name) for one in fields(Setup)} | changes

    def flat(self, upto: "type[Setup] | None" = None) -> dict[str, Any]:
        """Its fields and its work's, as plan.json has them."""
        own = {one.name: getattr(self, one.name) for one in fields(upto or self)}
        own["control"] = own.pop("arm")
        return flat(own.pop("work")) | own


@dataclass(frozen=True)
class Entrant:
    """One process of a heat. An adapter that is both the reference and a subject has two: the control."""

    adapter: str
    role: str
    case_id: str = ""  # under which a subject's ratio to the reference is published
    run_s: float = 0  # expected. It sizes the turns, and is no part of any result
    once: bool = False  # so slow that its first run takes the turns, and it makes no repeat

    @property
    def key(self) -> tuple[str, str]:
        return self.adapter, self.role


@dataclass(frozen=True, kw_only=True)
class Case(Setup):
    """One job and one file: all the rounds of two adapters, or one heat of many."""

    in_heats: ClassVar[bool] = False  # whether it is a pair whose rounds are other cases

    id: str
    timed: bool = True  # otherwise it checks parity, and gives no ratio
    warmup_rounds: int
    rounds: int
    method: str = Method.ALONE
    alone_rounds: int = 0  # of first runs only, before those in turns. Only older campaigns have any
    fewest_repeats: int = 8  # in turns, so that a round meets a cost which few runs pay,
    fewest_repeats_s: float = 1  # or as many of those as fit in so long
    samples: dict[str, int] = field(default_factory=dict)  # processes a round, for a role that has not 1
    batch: int = 1  # rounds alone whose processes start together, which hides a slow start-up
    sequence: list[str]  # "AB" (subject first) or "BA" for each round; warm-up or alone rounds first
    estimate_s: float
    estimate_bytes: int
    entrants: list[Entrant] = field(default_factory=list)  # a heat's, in running order
    heat: int = 0  # which of its workload's heats it is

    @classmethod
    def from_flat(cls, raw: dict[str, Any], shared: SharedInputs) -> "Case":
        own = {one.name: raw[one.name] for one in fields(cls) if one.name in raw}
        own["entrants"] = [Entrant(**one) for one in own.get("entrants", ())]
        return cls(**own, work=shared.work(raw), arm=raw["control"])

    @property
    def is_heat(self) -> bool:
        return bool(self.entrants)

    @property
    def adapters(self) -> list[str]:
        return list(dict.fromkeys([one.adapter for one in self.entrants] or (self.subject, self.reference)))

    @property
    def is_balanced(self) -> bool:
        """Whether each side goes first in as many of the measured rounds."""
        return self.rounds > 0 and 2 * self.sequence[-self.rounds :].count("AB") == self.rounds

    def cut_to(self, done: int) -> "Case":
        """As if only the first so many rounds had been planned."""
        counted = max(done - self.warmup_rounds - self.alone_rounds, 0)
        return replace(self, rounds=counted, sequence=self.sequence[:done])


@dataclass(frozen=True)
class Thresholds:
    """What the samples are judged by."""

    # Past any of these a sample is disturbed. Each has a floor, below which its probe is only noise.
    other_cpu_share: float = 0.15  # of the CPU time that the sample's cores had, while it lived
    steal_share: float = 0.05  # likewise
    tick_floor_ns: int = 40_000_000  # for both: /proc/stat counts in steps of 10 ms
    runqueue_share: float = 0.10  # of the timed region
    runqueue_floor_ns: int = 500_000
    throttled_ns: int = 0
    swapped_pages: int = 0
    contaminated_share: float = 0.20  # of a case's measured rounds
    # Repeats are no steady state if the first run took longer than so many of them plus the floor.
    repeat_gain: float | None = 4
    first_run_floor_ns: int = 2_000_000
    needs_fills: bool = True  # whether a case in which neither side trades is withheld


@dataclass(frozen=True)
class Settings:
    quiet: str  # "warn" or "enforce"
    quiet_wait_s: float
    time_limit_s: float
    mem_limit_bytes: int
    cpuset: list[int] | None
    cpus: int | None


@dataclass(frozen=True)
class RaceFacts:
    """What a race's table and page show beside the samples. With these they need no bars."""

    decimals: int  # of the prices
    performance: dict[str, Any] | None  # the fields of report.performance.Performance
    candidates: int = 0  # of its sweep
    unswept: dict[str, str] = field(default_factory=dict)  # each engine that the sweep leaves out, and why


@dataclass(frozen=True)
class Plan:
    name: str
    settings: Settings
    thresholds: Thresholds
    data: str | None  # the user's file or folder, as typed
    sources: list[Source]
    slices: dict[str, Slice]
    declarations: list[Skip]
    cases: list[Case]  # in running order
    warnings: list[str] = field(default_factory=list)  # what the plan file asks in vain
    absent: dict[str, str] = field(default_factory=dict)  # each subject that has no case, and why
    read_options: dict[str, Any] = field(default_factory=dict)  # the flags with which `data` was read
    race: RaceFacts | None = None
    order_seed: int = ORDER_SEED
    method_version: int = METHOD_VERSION
    format_version: int = FORMAT_VERSION

    @property
    def estimate_s(self) -> float:
        return sum(case.estimate_s for case in self.cases)

    @property
    def data_hash(self) -> str:
        return digest(sorted(part.data_hash for part in self.slices.values()))

    @cached_property
    def strategies(self) -> dict[tuple[str, str | None], Strategy]:
        """By name and, for a user's file, digest."""
        used = (case.work.strategy for case in self.cases if isinstance(case.work, OnStrategy))
        return {(strategy.id, file_digest(strategy)): strategy for strategy in used}

    @cached_property
    def namesakes(self) -> set[str]:
        """The titles that several of its strategies have."""
        titles = Counter(strategy.title for strategy in self.strategies.values())
        return {title for title, times in titles.items() if times > 1}

    def without_waiting(self) -> "Plan":
        """For rounds that should not first wait for a quiet machine."""
        return replace(self, settings=replace(self.settings, quiet_wait_s=0))

    def to_json(self) -> str:
        raw: dict[str, Any] = {"format_version": self.format_version, "estimate_s": round(self.estimate_s)}
        raw |= {one.name: getattr(self, one.name) for one in fields(self)}
        raw["cases"] = [case.flat() for case in self.cases]
        raw |= asdict(SharedInputs.of(case.work for case in self.cases))
        return json.dumps(raw, indent=1, default=asdict) + "\n"

    @classmethod
    def from_dict(cls, raw: dict[str, Any]) -> "Plan":
        """From plan.json as this release writes it."""
        shared = SharedInputs(raw["strategy_files"], raw["candidates"])
        nested: dict[str, Any] = {
            "settings": Settings(**raw["settings"]),
            "thresholds": Thresholds(**raw["thresholds"]),
            "sources": [Source(**source) for source in raw["sources"]],
            "slices": {name: Slice(**part) for name, part in raw["slices"].items()},
            "declarations": [Skip(**skip) for skip in raw["declarations"]],
            "cases": [Case.from_flat(case, shared) for case in raw["cases"]],
            "race": RaceFacts(**raw["race"]) if raw.get("race") else None,
        }
        return cls(**{one.name: raw[one.name] for one in fields(cls) if one.name in raw} | nested)


def candidates_hash(work: Work) -> str:
    return digest([dict(c.params) for c in work.candidates]) if isinstance(work, Search) else "no candidates"
