"""From one case's samples to its outcome: a published speedup, or the reason for none."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from statistics import median
from typing import Any

from finazsm.judge import gates, stats
from finazsm.judge.quiet import Contamination, contamination
from finazsm.judge.samples import Sample
from finazsm.plan.model import ROLES, Case, Method, Plan
from finazsm.plan.schedule import checked_candidates
from finazsm.plan.work import OnStrategy, Sweep
from finazsm.words import count

MOST_ELSEWHERE = 0.01  # of a side's wall time; past it, CPU time does not stand for that
NO_RATIO = "this case checks parity and gives no ratio"
NO_FILLS = "neither side made a fill, so nothing shows that they did the same work. Use more bars"


@dataclass(frozen=True)
class Speedup:
    case_id: str
    subject: str
    reference: str
    published: bool
    failed_gates: list[str]
    reason: str | None
    contaminated: bool | None
    value: float | None = None  # median subject time / median reference time
    paired: float | None = None  # the median of the rounds' ratios
    low: float | None = None
    high: float | None = None
    coverage: float | None = None
    verdict: str | None = None
    method: str = field(default=Method.ALONE.value, metadata={"since": 2})
    steady_state: bool = field(default=False, metadata={"since": 2})  # of repeated runs, and not of a first

    def recorded(self, method_version: int) -> dict[str, Any]:
        """The fields that a campaign of that method has."""
        known = (one.name for one in fields(self) if one.metadata.get("since", 1) <= method_version)
        return {name: getattr(self, name) for name in known}


@dataclass(frozen=True)
class Outcome:
    case: Case
    rows: Sequence[Sample]  # in running order
    findings: list[gates.Finding]
    contamination: Contamination
    divergence: str | None  # the first failure, in full
    speedup: Speedup

    def column(self, role: str, name: str = "wall_ns") -> list[float]:
        """One side's value in each measured round alone: only those give absolute times and memory."""
        return column(_alone(self.rows), role, name)

    def median(self, role: str, name: str = "wall_ns") -> float | None:
        return median(values) if (values := self.column(role, name)) else None

    def spread(self, role: str) -> stats.Spread | None:
        return stats.spread(values) if (values := self.column(role)) else None

    def paired(self, name: str) -> stats.Interval:
        """The subject's share of some column in the rounds alone. Only for a published case."""
        return stats.interval(
            [a / b for a, b in zip(*(self.column(role, name) for role in ROLES), strict=True)]
        )

    @property
    def ratio(self) -> stats.Interval:
        """The published figure."""
        return stats.interval(ratios(self.case, self.rows))

    @property
    def gates_passed(self) -> bool:
        return not self.speedup.failed_gates


def _alone(rows: Iterable[Sample]) -> list[Sample]:
    return [row for row in rows if not row.warmup and not row.in_turns]


def column(rows: Sequence[Sample], role: str, name: str) -> list[float]:
    """One side's value in each round: the median, where it has several samples."""
    rounds = defaultdict(list)
    for row in rows:
        if row.role == role and row[name] is not None:
            rounds[row.round].append(row[name])
    return [median(values) for values in rounds.values()]


def unaccounted(rows: Sequence[Sample]) -> list[str]:
    """The roles whose CPU time does not account for their wall time when they run alone."""
    shares = {
        role: [
            r.elsewhere_ns / r.wall_ns
            for r in rows
            if r.role == role and not r.in_turns and r.wall_ns and r.elsewhere_ns is not None
        ]
        for role in ROLES
    }
    return [role for role, own in shares.items() if own and median(own) > MOST_ELSEWHERE]


def method_of(case: Case, rows: Sequence[Sample]) -> Method:
    """A case in turns falls back on its rounds alone where CPU time would miss part of a side's time."""
    return Method.TURNS if case.method == Method.TURNS and not unaccounted(rows) else Method.ALONE


def _counted(case: Case, rows: Sequence[Sample]) -> tuple[list[Sample], str]:
    """The samples that the ratio is taken from, and their column."""
    if method_of(case, rows) is Method.TURNS:
        return [row for row in rows if row.in_turns], "cpu_ns"
    return _alone(rows), "wall_ns"


def ratios(case: Case, rows: Sequence[Sample]) -> list[float]:
    """Each round's, by the method that holds."""
    counted, name = _counted(case, rows)
    return [a / b for a, b in zip(*(column(counted, role, name) for role in ROLES), strict=True)]


def changed(rows: Iterable[Sample]) -> list[str]:
    """The modules, libraries and distributions that were not the same in all of one adapter's samples."""
    seen = defaultdict(set)
    for text in {row.loaded for row in rows}:
        for name, version in json.loads(text or "{}").items():
            seen[name].add(version)
    return sorted(name for name, versions in seen.items() if len(versions) > 1)


def judge(plan: Plan, case: Case, rows: Sequence[Sample]) -> Outcome:
    findings, (counted, name) = gates.apply(rows), _counted(case, rows)
    noise = contamination(counted, plan.thresholds, case.cores)
    failures = (f"{_where(row)}: {row.divergence}" for row in rows if row.divergence)
    tracebacks = (f"{_where(row)} {row.error}" for row in rows if row.error and "\n" in row.error)
    divergence = next(failures, None) or next(tracebacks, None)
    failed = [finding.gate.name for finding in findings if not finding.passed]
    reason = (
        _unequal(rows, findings, divergence) or (None if case.timed else NO_RATIO) or _incomplete(case, rows)
    )
    if reason is None and plan.method_version >= 2 and all(row.fills == 0 for row in rows):
        reason = NO_FILLS
    if reason is None and noise.contaminated and plan.settings.quiet == "enforce":
        reason = str(noise)
    speedup = Speedup(case.id, case.subject, case.reference, False, failed, reason, noise.contaminated)
    steady = any((row.repeats or 1) > 1 for row in counted)
    speedup = replace(speedup, method=method_of(case, rows).value, steady_state=steady)
    if reason is None:
        subject, reference = (median(column(counted, role, name)) for role in ROLES)
        ratio = stats.interval(ratios(case, rows))
        speedup = replace(
            speedup,
            published=True,
            value=subject / reference,
            paired=ratio.median,
            low=ratio.low,
            high=ratio.high,
            coverage=ratio.coverage,
            verdict=ratio.verdict,
        )
    return Outcome(case, rows, findings, noise, divergence, speedup)


def proof(outcome: Outcome, engines: int = 2, which: str = "") -> str:
    """Of a published case, and of others on its workload: what shows that the engines did the same work."""
    work, fills = outcome.case.work, count(round(outcome.median("subject", "fills") or 0), "fill")
    who = f"{'Both' if engines == 2 else f'All {engines}'}{which}"
    if not work.has_oracle:
        return f"{who} made the same {fills}, checked against each other: this strategy has no oracle."
    if isinstance(work, Sweep):
        checked = len(checked_candidates(len(work.candidates)))
        same = f"gave the same result for every setting, {checked} of them"
    else:
        same = (
            f"made the same {fills},"
            if isinstance(work, OnStrategy)
            else "gave the same values to a billionth,"
        )
    return (
        f"{who} {same} checked against an independent oracle: plain code that follows the rules bar by bar."
    )


def _where(row: Sample) -> str:
    return f"{row.adapter} in round {row.round}"


def _unequal(rows: Sequence[Sample], findings: list[gates.Finding], divergence: str | None) -> str | None:
    """Why the two sides are not shown to have done the same work, if they are not."""
    for row in rows:
        if row.error:
            return f"{_where(row)} {row.error.splitlines()[0]}"
    for finding in findings:
        if finding.passed:
            continue
        if finding.gate.name == "parity" and divergence:
            wrong = {row.role for row in rows if row.parity != gates.PASS}
            digests = {role: {row.output_digest for row in rows if row.role == role} for role in wrong}
            fickle = " Its answer varies between rounds." if any(len(d) > 1 for d in digests.values()) else ""
            return f"parity: {divergence.splitlines()[0].rstrip('.')}.{fickle}"
        return f"{finding.gate.name}: {' against '.join(value or 'missing' for value in finding.values)}"
    return None


def _incomplete(case: Case, rows: Sequence[Sample]) -> str | None:
    counted, name = _counted(case, rows)
    planned = case.rounds if method_of(case, rows) == case.method else case.alone_rounds
    for role in ROLES:
        if len(times := column(counted, role, name)) != planned or min(times) <= 0:
            return f"the {role} has {sum(t > 0 for t in times)} of its {planned} measured times"
        own = [row for row in rows if row.role == role]
        if (names := changed(own)) or len({row.versions for row in own}) > 1:
            which = f": {', '.join(names[:5])}" if names else ""
            return f"the {role}'s software changed while the case was measured{which}"
    return None
