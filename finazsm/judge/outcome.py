"""From one case's samples to its outcome: a published speedup, or the reason for none."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from finazsm.judge import gates, stats
from finazsm.judge.quiet import Contamination, contamination
from finazsm.judge.samples import Sample
from finazsm.plan.model import ROLES, Case, Method, Plan, Thresholds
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
    paired: float | None = None  # the median of the rounds' ratios; in heats, the ratio of `Outcome.time`
    low: float | None = None
    high: float | None = None
    coverage: float | None = None
    verdict: str | None = None
    method: str = Method.ALONE.value
    steady_state: bool = False  # of repeated runs, and not of a first


@dataclass(frozen=True)
class Outcome:
    case: Case
    rows: Sequence[Sample]  # in running order
    findings: list[gates.Finding]
    contamination: Contamination
    divergence: str | None  # the first failure, in full
    speedup: Speedup
    times: Mapping[str, float] | None = None  # in heats, by role: see `stats.typical`

    def time(self, role: str) -> float | None:
        """The side's time that the ratio is of."""
        return self.repeat_ns(role) or (self.times[role] if self.times else self.median(role))

    def column(self, role: str, name: str = "wall_ns") -> list[float]:
        """One side's value in each measured round alone: only those give absolute times and memory."""
        rows = _alone(self.rows)
        if name == "wall_ns" and self.case.in_heats and self.case.method == Method.TURNS:
            # The probes let such a heat share its core, so the neighbour's time must not count as a run's.
            rows = [replace(row, wall_ns=row.wall_ns and row.net_ns()) for row in rows]
        return column(rows, role, name)

    def median(self, role: str, name: str = "wall_ns") -> float | None:
        return median(values) if (values := self.column(role, name)) else None

    def spread(self, role: str) -> stats.Spread | None:
        return stats.spread(values) if (values := self.column(role)) else None

    def paired(self, name: str) -> stats.Interval:
        """The subject's share of some column in the rounds alone. Only for a published case."""
        return stats.interval(_ratios(_alone(self.rows), name))

    def repeat_ns(self, role: str) -> float | None:
        """A side's steady-state time, if the ratio is of those."""
        if not self.speedup.steady_state:
            return None
        return self.times[role] if self.times else median(column(self.rows, role, "repeat_ns") or [0]) or None

    @property
    def ratios(self) -> list[float]:
        """Each round's, by the method that holds. Only for a published case."""
        return _ratios(*_counted(self.speedup.method, self.rows))

    @property
    def ratio(self) -> stats.Interval:
        """The published figure."""
        return _interval(self.ratios, self.times)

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
    """The roles whose CPU time does not account for the wall time of their first runs."""
    shares = {
        role: [
            r.elsewhere_ns / r.wall_ns
            for r in rows
            if r.role == role and not r.in_turns and r.wall_ns and r.elsewhere_ns is not None
        ]
        for role in ROLES
    }
    return [role for role, own in shares.items() if own and median(own) > MOST_ELSEWHERE]


def unsteady(rows: Sequence[Sample], limits: Thresholds) -> list[str]:
    """The roles whose repeats are so much faster than their first runs that they must skip some work."""
    times = {role: (column(_alone(rows), role, "cpu_ns"), column(rows, role, "repeat_ns")) for role in ROLES}
    return [
        role
        for role, (first, repeats) in times.items()
        if first and repeats and limits.repeat_gain
        if median(first) > limits.repeat_gain * median(repeats) + limits.first_run_floor_ns
    ]


def _counted(method: str, rows: Sequence[Sample]) -> tuple[list[Sample], str]:
    """The samples that the ratio is taken from, and their column."""
    if method == Method.TURNS:
        return [row for row in rows if row.in_turns], "repeat_ns"
    return _alone(rows), "wall_ns"


def _ratios(rows: Sequence[Sample], name: str) -> list[float]:
    return [a / b for a, b in zip(*(column(rows, role, name) for role in ROLES), strict=True)]


def _interval(ratios: Sequence[float], times: Mapping[str, float] | None) -> stats.Interval:
    found = stats.interval(ratios)
    return stats.centred(found, times["subject"] / times["reference"]) if times else found


def changed(rows: Iterable[Sample]) -> list[str]:
    """The modules, libraries and distributions that were not the same in all of one adapter's samples."""
    seen = defaultdict(set)
    for text in {row.loaded for row in rows}:
        for name, version in json.loads(text or "{}").items():
            seen[name].add(version)
    return sorted(name for name, versions in seen.items() if len(versions) > 1)


def judge(
    plan: Plan, case: Case, rows: Sequence[Sample], times: Mapping[str, float] | None = None
) -> Outcome:
    # A case in turns falls back on its first runs where its repeats would mislead. Heats do so by engine.
    misleading = not case.in_heats and (unaccounted(rows) or unsteady(rows, plan.thresholds))
    method = Method.ALONE if misleading else Method(case.method)
    findings, (counted, name) = gates.apply(rows, case.in_heats), _counted(method, rows)
    noise = contamination(counted, plan.thresholds, case.cores)
    failures = (f"{_where(row)}: {row.divergence}" for row in rows if row.divergence)
    tracebacks = (f"{_where(row)} {row.error}" for row in rows if row.error and "\n" in row.error)
    divergence = next(failures, None) or next(tracebacks, None)
    failed = [finding.gate.name for finding in findings if not finding.passed]
    reason = (
        _unequal(rows, findings, divergence)
        or (None if case.timed else NO_RATIO)
        or _incomplete(case, rows, method)
    )
    if reason is None and plan.thresholds.needs_fills and all(row.fills == 0 for row in rows):
        reason = NO_FILLS
    if reason is None and noise.contaminated and plan.settings.quiet == "enforce":
        reason = str(noise)
    speedup = Speedup(case.id, case.subject, case.reference, False, failed, reason, noise.contaminated)
    steady = any(row.in_turns and row.repeats for row in counted)
    speedup = replace(speedup, method=method.value, steady_state=steady)
    if reason is None:
        subject, reference = (median(column(counted, role, name)) for role in ROLES)
        ratio = _interval(_ratios(counted, name), times)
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
    return Outcome(case, rows, findings, noise, divergence, speedup, times)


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
        return str(finding)
    return None


def _incomplete(case: Case, rows: Sequence[Sample], method: Method) -> str | None:
    counted, name = _counted(method, rows)
    planned = case.rounds if method == case.method else case.alone_rounds or case.rounds
    for role in ROLES:
        if len(times := column(counted, role, name)) != planned or min(times) <= 0:
            return f"the {role} has {sum(t > 0 for t in times)} of its {planned} measured times"
        own = [row for row in rows if row.role == role]
        if (names := changed(own)) or len({row.versions for row in own}) > 1:
            which = f": {', '.join(names[:5])}" if names else ""
            return f"the {role}'s software changed while the case was measured{which}"
    return None
