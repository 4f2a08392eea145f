"""Measuring each workload until every cost is decided, or its share of the budget is spent."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from finazsm.engines.protocol import STAGES
from finazsm.errors import BadInput
from finazsm.judge import sequential
from finazsm.judge.outcome import Outcome
from finazsm.judge.sequential import Decision
from finazsm.measure.machine_lock import machine
from finazsm.measure.runner import measure
from finazsm.plan.model import ROLES, Case, Method, Plan
from finazsm.plan.rounds import Rounds, against_turns
from finazsm.plan.work import OnStrategy
from finazsm.progress import bar
from finazsm.regression import behaviour, costs, untimed, workloads
from finazsm.regression.costs import Judged, Limits
from finazsm.regression.trees import Trees

#: A round has so many repeats if they fit in so long a side, so that it meets a cost which few runs pay.
REPEATS, REPEATS_S = 16, 4
FIGURES = ("wall_ns", *(f"{stage}_ns" for stage in STAGES), "prepare_ns", "startup_ns", "rss_peak_bytes")


@dataclass(frozen=True)
class Measured:
    """One workload."""

    title: str
    differing: list[str]  # loaded files
    difference: str | None = None  # between the two sides' answers
    figures: dict[str, tuple[float, float | None]] = field(default_factory=dict)  # those that changed
    costs: list[Judged] = field(default_factory=list)
    rounds: int = 0
    method: str | None = None
    fills: int | None = None
    work: dict[str, int] = field(default_factory=dict)  # the medians of FIGURES, in first runs
    base: dict[str, int] = field(default_factory=dict)
    functions: list[untimed.Function] = field(default_factory=list)

    @property
    def decision(self) -> Decision:
        return (
            Decision.DIFFERENT
            if self.difference
            else sequential.gravest({one.decision for one in self.costs} or {Decision.INCONCLUSIVE})
        )

    def having(self, decision: Decision) -> list[Judged]:
        return [one for one in self.costs if one.decision is decision]


@dataclass(frozen=True)
class Check:
    trees: Trees
    limits: Limits
    measured: list[Measured]

    @property
    def decision(self) -> Decision:
        return sequential.gravest({one.decision for one in self.measured})

    @property
    def worst(self) -> Measured:
        gravest = (one for one in self.measured if one.decision is self.decision)
        return max(gravest, key=lambda one: max((c.ratio.median / c.threshold for c in one.costs), default=0))

    @property
    def differing(self) -> list[str]:
        return sorted({name for one in self.measured for name in one.differing})


def _difference(outcome: Outcome, trees: Trees) -> str | None:
    """How the working tree's work differs from the base's. What is no answer at all is refused."""
    rows = outcome.rows
    for row in rows:
        if row.error:
            raise BadInput(trees.failure(row.adapter, row.error))
    wrong = {row.role: row.divergence for row in reversed(rows) if row.divergence}
    if "reference" in wrong:
        raise behaviour.unrepeatable(trees, wrong["reference"])
    if wrong:
        return wrong["subject"]
    for finding in outcome.findings:
        if not finding.passed:
            return str(finding)
    if all(row.fills == 0 for row in rows):
        raise BadInput(
            "Neither side made a fill, so nothing shows equal work. Choose a workload that trades."
        )
    return None


@dataclass(frozen=True)
class TreeComparison:
    trees: Trees
    plan: Plan
    folder: Path  # of the slices
    limits: Limits
    choose_method: bool

    def _settled(self, outcome: Outcome) -> bool:
        """Once one cost is worse, others that look so get as many rounds again, so that all are named."""
        count, rounds = len(self.plan.cases), outcome.case.rounds
        found = costs.judged(outcome.rows, self.limits, count)
        if (decision := sequential.gravest({one.decision for one in found})) is Decision.SLOWER:
            enough = 2 * sequential.fewest_rounds(count * len(costs.COSTS))
            return rounds >= enough or not any(one.looks_worse for one in found)
        return decision is Decision.PASS

    def timed(self, planned: Case, found: Measured, deadline: float) -> Measured:
        trees, data, count = self.trees, self.folder / planned.slice, len(self.plan.cases)
        method = Method(planned.method)
        if self.choose_method and not against_turns(planned):  # two revisions of one engine are close
            method = Method.TURNS
        case = Rounds(sequential.MOST_ROUNDS, 0, method=method).of(planned, may_stop_early=True)
        case = replace(case, fewest_repeats=REPEATS, fewest_repeats_s=REPEATS_S)
        plan = self.plan.without_waiting()
        with bar(found.title, sequential.fewest_rounds(count)) as advance:

            def stop(so_far: Outcome) -> bool:
                advance()
                if _difference(so_far, trees) or time.monotonic() > deadline:
                    return True
                return so_far.case.is_balanced and self._settled(so_far)

            outcome = measure(plan, case, data, None, stop)
        if difference := _difference(outcome, trees):
            return replace(found, difference=difference)
        work, base = (
            {name: round(value) for name in FIGURES if (value := outcome.median(role, name)) is not None}
            for role in ROLES
        )
        found = replace(
            found,
            costs=costs.judged(outcome.rows, self.limits, count),
            rounds=outcome.case.rounds,
            method=method,
            fills=outcome.rows[0].fills,
            work=work,
            base=base,
        )
        worse = [one.cost.kind for one in found.having(Decision.SLOWER)]
        if {"repeats", "first_run"} & set(worse):
            functions = untimed.functions(trees, plan, case, data, repeats="repeats" in worse)
            found = replace(found, functions=functions)
        return found

    def check(self, budget_s: float) -> Check:
        """Every workload's behaviour first. Then each may take an equal share of the time that is left."""
        cases = sorted(self.plan.cases, key=lambda case: (case.bars, case.work.name, case.cache_mode))
        drilled = next(
            (case for case in cases if case.has_oracle and isinstance(case.work, OnStrategy)), None
        )
        measured = []
        with machine():
            for case, title in zip(cases, workloads.titles(self.plan, cases), strict=True):
                seen = behaviour.checked(
                    self.trees, self.plan, case, self.folder / case.slice, case is drilled
                )
                measured.append(Measured(title, seen.differing, seen.difference, seen.figures))
            if not any(one.difference for one in measured):
                for side in self.trees.sides:
                    side.write_launcher(trusted=True)
                end = time.monotonic() + budget_s
                for place, case in enumerate(cases):
                    share = (end - time.monotonic()) / (len(cases) - place)
                    measured[place] = self.timed(case, measured[place], time.monotonic() + share)
        return Check(self.trees, self.limits, measured)
