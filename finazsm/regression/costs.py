"""The costs that a regression check judges, and its decision on each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from finazsm.judge import sequential
from finazsm.judge.samples import Sample
from finazsm.judge.sequential import Decision
from finazsm.judge.stats import Interval
from finazsm.plan.model import ROLES


@dataclass(frozen=True)
class Limits:
    """For each kind of cost, the ratio of the working tree's to the base's above which it is worse."""

    repeats: float
    first_run: float
    startup: float
    memory: float


@dataclass(frozen=True)
class Cost:
    kind: str  # a field of Limits
    words: str
    of: Callable[[Sample], int | None]
    after_repeats: bool = False  # whether it is read from the repeats' sample, where a round has one
    least: int = 1  # anything less counts as this. A small program's figure is mostly the system's noise


#: Times leave out what a process waited for a core, which is a neighbour's doing.
REPEATS = Cost("repeats", "repeated runs", lambda row: row.repeat_ns, after_repeats=True)
COSTS = (
    REPEATS,
    Cost("first_run", "first run", Sample.net_ns),
    Cost("first_run", "first run with its warm-up", lambda row: row.net_ns() + row.net_ns("prepare")),
    Cost("startup", "start-up", lambda row: row.net_ns("startup"), least=10**7),
    Cost("memory", "peak memory", lambda row: row.rss_peak_bytes, after_repeats=True, least=8 << 20),
)


@dataclass(frozen=True)
class Judged:
    cost: Cost
    threshold: float
    work: float  # the medians
    base: float
    ratio: Interval
    decision: Decision

    @property
    def looks_worse(self) -> bool:
        return self.decision is Decision.INCONCLUSIVE and self.ratio.median > self.threshold


def judged(rows: Sequence[Sample], limits: Limits, workloads: int) -> list[Judged]:
    """Each cost that the samples have. The first is the run's own time, which has the closest threshold."""
    found: list[Judged] = []
    repeated = any(row.in_turns for row in rows)
    for cost in COSTS:
        own = [row for row in rows if row.in_turns == (cost.after_repeats and repeated)]
        work, base = (
            [max(value, 1) for row in own if row.role == role and (value := cost.of(row))] for role in ROLES
        )
        if work and len(work) == len(base):
            threshold = getattr(limits, cost.kind) if found else limits.repeats
            ratios = [max(a, cost.least) / max(b, cost.least) for a, b in zip(work, base, strict=True)]
            ratio = sequential.interval(ratios, workloads, len(COSTS))
            found.append(
                Judged(
                    cost, threshold, median(work), median(base), ratio, sequential.decide(ratio, threshold)
                )
            )
    return found
