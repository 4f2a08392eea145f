"""Whether a sample was disturbed, from what the probes read around it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from finazsm.judge.samples import Sample
from finazsm.plan.model import Thresholds

CAUSES = {
    "other_cpu_ns": "other processes' CPU",
    "steal_ns": "CPU steal",
    "runqueue_wait_ns": "run-queue wait",
    "throttled_ns": "cgroup throttling",
    "swapped_pages": "swapping",
}


@dataclass(frozen=True)
class Contamination:
    contaminated: bool | None  # None: too many rounds had an unreadable probe to say
    disturbed_rounds: int
    unknown_rounds: int
    rounds: int
    causes: list[str]  # the commonest first

    def __str__(self) -> str:
        if self.contaminated is None:
            return f"quiet unknown: a probe was unreadable in {self.unknown_rounds} of {self.rounds} rounds"
        causes = f" by {', '.join(self.causes)}" if self.causes else ""
        state = "contaminated" if self.contaminated else "quiet"
        return f"{state}: {self.disturbed_rounds} of {self.rounds} rounds disturbed{causes}"


def exceeded(row: Sample, limits: Thresholds, cores: int = 1) -> dict[str, bool | None]:
    """For each probe, whether it passed its threshold; None where it could not be read."""
    capacity = row["process_ns"] * row["usable_cores"]
    allowed = {
        "other_cpu_ns": max(limits.other_cpu_share * capacity, limits.tick_floor_ns),
        "steal_ns": max(limits.steal_share * capacity, limits.tick_floor_ns),
        "throttled_ns": limits.throttled_ns,
        "swapped_pages": limits.swapped_pages,
    }
    # On several cores a sample waits for its own workers, which says nothing of the machine.
    if cores == 1 and "wall_ns" in row:
        allowed["runqueue_wait_ns"] = max(
            limits.runqueue_share * (row["wall_ns"] or 0), limits.runqueue_floor_ns
        )
    return {name: None if row.get(name) is None else row[name] > most for name, most in allowed.items()}


def disturbed(row: Sample, limits: Thresholds, cores: int = 1) -> bool | None:
    return _any(list(exceeded(row, limits, cores).values()))


def _any(answers: Sequence[bool | None]) -> bool | None:
    return True if any(answers) else None if None in answers else False


def contamination(measured: Sequence[Sample], limits: Thresholds, cores: int) -> Contamination:
    """A round is disturbed when either of its samples is."""
    rounds: dict[int, list[bool | None]] = {}
    causes: Counter[str] = Counter()
    for row in measured:
        answers = exceeded(row, limits, cores)
        rounds.setdefault(row["round"], []).extend(answers.values())
        causes.update(CAUSES[name] for name, answer in answers.items() if answer)
    states = Counter(map(_any, rounds.values()))
    most = limits.contaminated_share * len(rounds)
    state = True if states[True] > most else None if states[True] + states[None] > most else False
    return Contamination(state, states[True], states[None], len(rounds), [c for c, _ in causes.most_common()])
