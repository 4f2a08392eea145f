"""From the heats of one workload to each engine's time, and to an outcome for any two of them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from finazsm.judge import quiet, stats
from finazsm.judge.outcome import Outcome, Speedup, judge, unsteady
from finazsm.judge.samples import Sample
from finazsm.plan.model import ROLES, Case, Entrant, Method, Plan

Key = tuple[str, str]  # an entrant's adapter and role
NO_RATIO = "one heat gives no ratio by itself"


class PairInHeats(Case):
    """Two entrants as a case, whose rounds are the heats that both entered. No plan holds it."""

    in_heats = True


@dataclass(frozen=True, eq=False)
class Heats:
    """All the heats that a plan has on one workload."""

    plan: Plan
    cases: Sequence[Case]  # in running order
    rows: Sequence[Sample]  # of those that are finished

    @property
    def finished(self) -> bool:
        return len({row.case_id for row in self.rows}) == len(self.cases)

    @cached_property
    def entrants(self) -> dict[Key, Entrant]:
        return {one.key: one for case in self.cases for one in case.entrants}

    @cached_property
    def samples(self) -> dict[Key, list[Sample]]:
        """By entrant. Where its repeats are no steady state, its first runs' times stand in for theirs."""
        own: dict[Key, list[Sample]] = {key: [] for key in self.entrants}
        for row in self.rows:
            own[row.adapter, row.role].append(row)
        for rows in (rows for rows in own.values() if unsteady(rows, self.plan.thresholds)):
            first = {row.round: row.wall_ns for row in rows if not row.in_turns}
            rows[:] = [
                replace(row, repeat_ns=first[row.round], repeats=0, by_wall=True) if row.in_turns else row
                for row in rows
            ]
        return own

    @cached_property
    def times(self) -> dict[Key, float]:
        """Each entrant's usual time. The ratio of every pair is that of these, so all figures agree."""
        method = self.cases[0].method
        name = "repeat_ns" if method == Method.TURNS else "wall_ns"
        return stats.typical(
            {
                key: {row.round: row[name] for row in rows if row.method == method and row[name]}
                for key, rows in self.samples.items()
            }
        )

    def pair(self, subject: Key, reference: Key) -> Outcome:
        """Judged like any case, on the heats that both entered. In a parity check the oracle enters none."""
        sides = {r: key for r, key in zip(ROLES, (subject, reference), strict=True) if key in self.entrants}
        sequence, rows = [], []
        for heat in self.cases:
            order = [one.key for one in heat.entrants if one.key in (subject, reference)]
            if len(order) == len(sides):
                sequence.append("AB" if order[0] == subject else "BA")
                own = (
                    replace(row, role=role)
                    for role, key in sides.items()
                    for row in self.samples[key]
                    if row.case_id == heat.id
                )
                rows += sorted(own, key=lambda row: (row.in_turns, row.position_in_pair))
        fields = {"subject": subject[0], "reference": reference[0], "id": self.entrants[subject].case_id}
        case = PairInHeats(
            **self.cases[0].setup(**fields),
            timed=self.cases[0].timed,
            warmup_rounds=0,
            rounds=len(sequence),
            method=self.cases[0].method,
            sequence=sequence,
            estimate_s=0,
            estimate_bytes=0,
        )
        known = subject in self.times and reference in self.times
        return judge(
            self.plan, case, rows, {r: self.times[key] for r, key in sides.items()} if known else None
        )

    def outcomes(self) -> list[Outcome]:
        """Each subject's against the reference, once every heat is in."""
        reference = self.cases[0].reference, "reference"
        return [
            self.pair(key, reference) for key in sorted(self.entrants) if self.finished and key != reference
        ]


def heats_of(plan: Plan, rows: Mapping[str, Sequence[Sample]]) -> list[Heats]:
    """`rows` are the finished cases' samples, by their ids."""
    shared = defaultdict(list)
    for case in plan.cases:
        if case.is_heat:
            shared[case.digest].append(case)
    return [Heats(plan, own, [row for c in own for row in rows.get(c.id, ())]) for own in shared.values()]


def logged(plan: Plan, heat: Case, rows: Sequence[Sample]) -> Speedup:
    """What the log says of one heat: its first failure, and whether it was disturbed."""
    failures = (f"{row.adapter}: {row.error or row.divergence}".splitlines()[0] for row in rows if row.failed)
    noise = quiet.contamination(
        [row for row in rows if row.method == heat.method], plan.thresholds, heat.cores
    )
    reason = next(failures, NO_RATIO)
    return Speedup(
        heat.id, heat.subject, heat.reference, False, [], reason, noise.contaminated, method=heat.method
    )
