"""Measuring each workload until the rule decides or its share of the budget is spent."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

from finazsm.engines.protocol import STAGES
from finazsm.errors import BadInput
from finazsm.judge import gates, outcome, sequential
from finazsm.judge.samples import Sample
from finazsm.judge.sequential import Decision
from finazsm.judge.stats import Interval
from finazsm.measure import pair
from finazsm.plan.model import ROLES, Case, Method, Plan
from finazsm.plan.rounds import against_turns
from finazsm.progress import bar
from finazsm.regression import untimed, workloads
from finazsm.regression.trees import Trees

ALONE_ROUNDS = 3  # before the turns, for the stages and the memory
FIGURES = ("wall_ns", *(f"{stage}_ns" for stage in STAGES), "startup_ns", "rss_peak_bytes")


@dataclass(frozen=True)
class Measured:
    """One workload."""

    title: str
    decision: Decision
    differing: list[str]  # loaded files
    rounds: int = 0
    method: str | None = None
    ratio: Interval | None = None  # the working tree's time over the base's
    fills: int | None = None
    difference: str | None = None
    work: dict[str, int] = field(default_factory=dict)  # the medians of FIGURES
    base: dict[str, int] = field(default_factory=dict)
    functions: list[untimed.Function] = field(default_factory=list)


@dataclass(frozen=True)
class Check:
    trees: Trees
    threshold: float
    measured: list[Measured]

    @property
    def decision(self) -> Decision:
        return sequential.gravest({one.decision for one in self.measured})

    @property
    def worst(self) -> Measured:
        gravest = (one for one in self.measured if one.decision is self.decision)
        return max(gravest, key=lambda one: one.ratio.median if one.ratio else 0)

    @property
    def differing(self) -> list[str]:
        return sorted({name for one in self.measured for name in one.differing})


def _difference(rows: list[Sample], trees: Trees) -> str | None:
    """How the working tree's work differs from the base's. What is no answer at all is refused."""
    for row in rows:
        if row.error:
            raise BadInput(trees.failure(row.adapter, row.error))
    wrong = {row.role: row.divergence for row in reversed(rows) if row.divergence}
    if "reference" in wrong:
        raise BadInput(
            f"{trees.base.adapter} does not agree with itself, so nothing can be held to it: "
            f"{wrong['reference'].splitlines()[0].rstrip('.')}. "
            "Seed what is random in it, and keep no answers."
        )
    if wrong:
        return (
            wrong["subject"].replace("the reference", "the base").replace("the adapter", "the working tree")
        )
    for finding in gates.apply(rows):
        if not finding.passed:
            return f"{finding.gate.name}: {' against '.join(value or 'missing' for value in finding.values)}"
    if all(row.fills == 0 for row in rows):
        raise BadInput(
            "Neither side made a fill, so nothing shows equal work. Choose a workload that trades."
        )
    return None


def _figures(rows: list[Sample], role: str) -> dict[str, int]:
    alone = [row for row in rows if not row.in_turns]
    return {name: round(median(values)) for name in FIGURES if (values := outcome.column(alone, role, name))}


def _rounds(plan: Plan, data: Path) -> Iterator[tuple[Case, list[Sample]]]:
    """The samples so far, after each round. Where turns miss a side's time, it starts again alone."""
    for method in dict.fromkeys((plan.cases[0].method, Method.ALONE)):
        alone, most = ALONE_ROUNDS if method == Method.TURNS else 0, sequential.MOST_ROUNDS
        sequence = [("AB", "BA")[number % 2] for number in range(alone + most)]
        counts: dict[str, Any] = {"warmup_rounds": 0, "alone_rounds": alone, "rounds": most, "samples": {}}
        counts["batch"] = 1  # it may stop after any round
        case, rows = replace(plan.cases[0], method=method, sequence=sequence, **counts), []
        for samples in pair.rounds(plan, case, data, None):
            rows += samples
            yield case, rows
        if outcome.method_of(case, rows) == method:
            return


@dataclass(frozen=True)
class Checker:
    trees: Trees
    plan: Plan
    folder: Path  # of the slices
    threshold: float
    choose_method: bool

    def workload(self, planned: Case, title: str, deadline: float) -> Measured:
        trees, data, count = self.trees, self.folder / planned.slice, len(self.plan.cases)
        if self.choose_method:  # two revisions of one engine are close
            planned = replace(planned, method=Method.ALONE if against_turns(planned) else Method.TURNS)
        plan = replace(self.plan, cases=[planned], settings=replace(self.plan.settings, quiet_wait_s=0))
        found = Measured(title, Decision.INCONCLUSIVE, untimed.differing(trees, plan, planned, data))
        fewest = sequential.fewest_rounds(count) + ALONE_ROUNDS * (plan.cases[0].method == Method.TURNS)
        with bar(title, fewest) as advance:
            for case, rows in _rounds(plan, data):
                if difference := _difference(rows, trees):
                    return replace(found, decision=Decision.DIFFERENT, difference=difference)
                ratios = outcome.ratios(case, rows)
                ratio = sequential.interval(ratios, count) if ratios else None
                decision = sequential.decide(ratio, self.threshold) if ratio else Decision.INCONCLUSIVE
                found = replace(found, decision=decision, ratio=ratio, rounds=len(ratios))
                advance()
                if found.decision is not Decision.INCONCLUSIVE or time.monotonic() > deadline:
                    break
        work, base = (_figures(rows, role) for role in ROLES)
        found = replace(
            found, method=outcome.method_of(case, rows), fills=rows[0].fills, work=work, base=base
        )
        if found.decision is Decision.SLOWER:
            functions = untimed.functions(trees, plan, case, data, case.method == Method.TURNS)
            found = replace(found, functions=functions)
        return found

    def check(self, budget_s: float) -> Check:
        """Each workload may take an equal share of the time that is left."""
        cases = sorted(self.plan.cases, key=lambda case: (case.bars, case.work.name, case.cache_mode))
        measured: list[Measured] = []
        with pair.machine():
            end = time.monotonic() + budget_s
            for case, title in zip(cases, workloads.titles(self.plan, cases), strict=True):
                share = (end - time.monotonic()) / (len(cases) - len(measured))
                measured.append(self.workload(case, title, time.monotonic() + share))
        return Check(self.trees, self.threshold, measured)
