"""The frozen plan, and its form in plan.json."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from finazsm.adapters.builtin import Kind
from finazsm.errors import BadInput
from finazsm.trading.contract import RULES, Execution, Indicator, Strategy, Terms

FORMAT_VERSION = 1
ORDER_SEED = 1729
QUESTIONS = {
    "B00": "Does every adapter match the oracle?",
    "B01": "How fast is each indicator?",
    "B02": "How fast is a whole backtest of one asset?",
    "B03": "What does a change of asset change?",
    "B04": "What do a longer window and new bars cost?",
    "B05": "What does the time frame change?",
    "B06": "What does a parameter search cost?",
    "B07": "What does each engine pay per bar and per fill?",
    "B08": "Is AVX2 faster?",
    "B09": "Rayon threads or processes?",
    "B10": "What does a walk-forward cost?",
}


class Code(StrEnum):
    RESOURCE_LIMIT = "RESOURCE_LIMIT"
    TIME_LIMIT = "TIME_LIMIT"
    ASSET_COUNT_LIMITED = "ASSET_COUNT_LIMITED"
    INSUFFICIENT_BARS = "INSUFFICIENT_BARS"
    INSUFFICIENT_DISTINCT_CANDIDATES = "INSUFFICIENT_DISTINCT_CANDIDATES"
    KERNEL_UNAVAILABLE = "KERNEL_UNAVAILABLE"
    ADAPTER_UNAVAILABLE = "ADAPTER_UNAVAILABLE"
    NOT_APPLICABLE = "NOT_APPLICABLE"


@dataclass(frozen=True)
class Declaration:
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
    """Bars `start` to `stop` of a series, resampled to `timeframe` if it has one."""

    id: str
    symbol: str
    synthetic: bool
    start: int
    stop: int
    timeframe: str | None
    bars: int
    data_hash: str = ""  # known once a case needs the slice


@dataclass(frozen=True, kw_only=True)
class Work:
    """What both sides of a case compute. Equal work has one expected output."""

    slice: str
    dataset: str  # the symbol
    bars: int
    strategy: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    execution: str = Execution.NEXT_OPEN
    candidates: int = 0  # a sweep takes so many from the head of the plan's list
    walk_forward: bool = False
    split: int = 0  # APPEND_CONTINUE: the number of earlier bars
    indicator: str | None = None
    period: int = 0
    grid: int = 0  # so many consecutive periods, from `period` on
    sweeps: int = 0  # so many grids

    @property
    def kind(self) -> Kind:
        return Kind.BACKTEST if self.strategy else Kind.SWEEPS if self.sweeps else Kind.INDICATOR

    @property
    def terms(self) -> Terms:
        return Terms(Execution(self.execution))

    @property
    def rule(self) -> Strategy:
        return Strategy(self.strategy or "", self.params)

    @property
    def formula(self) -> Indicator:
        return Indicator(self.indicator or "", self.period)

    @property
    def periods(self) -> range:
        return range(self.period, self.period + max(self.grid, 1))

    @property
    def has_oracle(self) -> bool:
        return self.strategy is None or self.strategy in RULES

    @property
    def workload(self) -> str:
        """The name of its expected output."""
        return f"{self.slice}-{digest([getattr(self, name) for name in Work.__annotations__])[:10]}"


@dataclass(frozen=True, kw_only=True)
class Case(Work):
    id: str
    scenario: str
    control: str | None  # which arm of its scenario it is
    timeframe: str | None
    cache_mode: str
    subject: str
    reference: str
    cores: int
    allocator: str
    warmup_rounds: int
    rounds: int
    sequence: list[str]  # "AB" (subject first) or "BA" for each round, warm-up first
    estimate_s: float
    estimate_bytes: int

    @property
    def is_control(self) -> bool:
        return self.subject == self.reference


@dataclass(frozen=True)
class Thresholds:
    """Past any of these a sample is disturbed. Each has a floor, below which its probe is only noise."""

    other_cpu_share: float = 0.15  # of the CPU time that the sample's cores had, while it lived
    steal_share: float = 0.05  # likewise
    tick_floor_ns: int = 40_000_000  # for both: /proc/stat counts in steps of 10 ms
    runqueue_share: float = 0.10  # of the timed region
    runqueue_floor_ns: int = 500_000
    throttled_ns: int = 0
    swapped_pages: int = 0
    contaminated_share: float = 0.20  # of a case's measured rounds


@dataclass(frozen=True)
class Settings:
    quiet: str  # "warn" or "enforce"
    quiet_wait_s: float
    time_limit_s: float
    mem_limit_bytes: int
    cpuset: list[int] | None
    cpus: int | None


@dataclass(frozen=True)
class Plan:
    name: str
    settings: Settings
    thresholds: Thresholds
    data: str | None  # the user's file or folder, as typed
    sources: list[Source]
    slices: dict[str, Slice]
    declarations: list[Declaration]
    cases: list[Case]  # in running order
    candidates: dict[str, list[dict[str, Any]]]  # by strategy
    order_seed: int = ORDER_SEED
    format_version: int = FORMAT_VERSION

    @property
    def estimate_s(self) -> float:
        return sum(case.estimate_s for case in self.cases)

    @property
    def data_hash(self) -> str:
        return digest(sorted(part.data_hash for part in self.slices.values()))

    def candidates_of(self, work: Work) -> list[dict[str, Any]]:
        return self.candidates[work.strategy or ""][: work.candidates] if work.candidates else []

    def to_json(self) -> str:
        head = {"format_version": self.format_version, "estimate_s": round(self.estimate_s)}
        return json.dumps(head | asdict(self), indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str) -> "Plan":
        raw = json.loads(text)
        if raw["format_version"] != FORMAT_VERSION:
            raise BadInput(
                f"This campaign has format {raw['format_version']}, and this finazsm reads format "
                f"{FORMAT_VERSION}. Upgrade finazsm."
            )
        return cls(
            name=raw["name"],
            settings=Settings(**raw["settings"]),
            thresholds=Thresholds(**raw["thresholds"]),
            data=raw["data"],
            sources=[Source(**source) for source in raw["sources"]],
            slices={name: Slice(**part) for name, part in raw["slices"].items()},
            declarations=[Declaration(**declaration) for declaration in raw["declarations"]],
            cases=[Case(**case) for case in raw["cases"]],
            candidates=raw["candidates"],
            order_seed=raw["order_seed"],
        )


def candidates_hash(candidates: list[dict[str, Any]]) -> str:
    return digest(candidates) if candidates else "no candidates"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
