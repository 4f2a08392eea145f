"""From one case's samples to its outcome: a published speedup, or the reason for none."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from statistics import median
from typing import Any

from finazsm.judge import gates, stats
from finazsm.judge.quiet import Contamination, contamination
from finazsm.judge.samples import Sample
from finazsm.plan.model import ROLES, Case, Plan


@dataclass(frozen=True)
class Speedup:
    """A field that a later method adds needs a default, and `metadata={"since": its version}`."""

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

    def recorded(self, method_version: int) -> dict[str, Any]:
        """The fields that a campaign of that method has."""
        known = (one.name for one in fields(self) if one.metadata.get("since", 1) <= method_version)
        return {name: getattr(self, name) for name in known}


@dataclass(frozen=True)
class Outcome:
    case: Case
    rows: Sequence[Sample]  # every sample, in running order
    findings: list[gates.Finding]
    contamination: Contamination
    divergence: str | None  # the first, in full
    speedup: Speedup

    def column(self, role: str, name: str = "wall_ns") -> list[int]:
        return column(self.rows, role, name)

    def median(self, role: str, name: str = "wall_ns") -> float | None:
        return median(values) if (values := self.column(role, name)) else None

    def spread(self, role: str) -> stats.Spread | None:
        return stats.spread(values) if (values := self.column(role)) else None

    def paired(self, name: str) -> stats.Interval:
        """The subject's share of some other column, round by round. Only for a published case."""
        return paired(self.rows, name)

    @property
    def gates_passed(self) -> bool:
        return not self.speedup.failed_gates


def column(rows: Sequence[Sample], role: str, name: str) -> list[int]:
    """One side's measured values, in the order of rounds."""
    return [row[name] for row in rows if row["role"] == role and not row["warmup"] and row[name] is not None]


def paired(rows: Sequence[Sample], name: str = "wall_ns") -> stats.Interval:
    subject, reference = (column(rows, role, name) for role in ROLES)
    return stats.interval([a / b for a, b in zip(subject, reference, strict=True)])


def judge(plan: Plan, case: Case, rows: Sequence[Sample]) -> Outcome:
    findings = gates.apply(rows)
    noise = contamination([row for row in rows if not row["warmup"]], plan.thresholds, case.cores)
    diverged = next((row for row in rows if row["divergence"]), None)
    divergence = f"{_where(diverged)}: {diverged['divergence']}" if diverged else None
    failed = [finding.gate.name for finding in findings if not finding.passed]
    reason = _unequal(case, rows, findings, divergence)
    if reason is None and not case.timed:
        reason = f"{case.scenario} checks parity and gives no ratio"
    if reason is None and noise.contaminated and plan.settings.quiet == "enforce":
        reason = str(noise)
    speedup = Speedup(case.id, case.subject, case.reference, False, failed, reason, noise.contaminated)
    if reason is None:
        subject, reference = (median(column(rows, role, "wall_ns")) for role in ROLES)
        ratio = paired(rows)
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


def _where(row: Sample) -> str:
    return f"{row['adapter']} in round {row['round']}"


def _unequal(
    case: Case, rows: Sequence[Sample], findings: list[gates.Finding], divergence: str | None
) -> str | None:
    """Why the two sides are not shown to have done the same work, if they are not."""
    if broken := next((row for row in rows if row["error"]), None):
        return f"{_where(broken)} {broken['error']}"
    for finding in findings:
        if finding.passed:
            continue
        if finding.gate.name == "parity" and divergence:
            wrong = {row["role"] for row in rows if row["parity"] != gates.PASS}
            digests = {role: {row["output_digest"] for row in rows if row["role"] == role} for role in wrong}
            fickle = " Its answer varies between rounds." if any(len(d) > 1 for d in digests.values()) else ""
            return f"parity: {divergence.splitlines()[0]}.{fickle}"
        return f"{finding.gate.name}: {' against '.join(value or 'missing' for value in finding.values)}"
    for role in ROLES:
        if len(times := column(rows, role, "wall_ns")) != case.rounds or min(times) <= 0:
            return f"the {role} has {sum(t > 0 for t in times)} of its {case.rounds} measured times"
        if len({row["versions"] for row in rows if row["role"] == role}) > 1:
            return f"the {role}'s software changed while the case was measured"
    return None
