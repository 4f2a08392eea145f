"""Whether a sample was disturbed, from what the probes read around it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from finazsm.judge.samples import Sample
from finazsm.plan.model import Thresholds
from finazsm.words import count


@dataclass(frozen=True)
class Probe:
    column: str
    cause: str
    most: Callable[
        [Thresholds, int, int], float
    ]  # from the CPU time that the round had, and the timed region
    in_turns: bool = False  # whether it also disturbs two sides that share a core, timed by their CPU
    on_several_cores: bool = True


PROBES = (
    Probe(
        "other_cpu_ns",
        "other processes' CPU",
        lambda t, had, _: max(t.other_cpu_share * had, t.tick_floor_ns),
    ),
    Probe(
        "steal_ns", "CPU steal", lambda t, had, _: max(t.steal_share * had, t.tick_floor_ns), in_turns=True
    ),
    Probe("throttled_ns", "cgroup throttling", lambda t, *_: t.throttled_ns),
    Probe("swapped_pages", "swapping", lambda t, *_: t.swapped_pages, in_turns=True),
    Probe(
        "runqueue_wait_ns",
        "run-queue wait",
        lambda t, _, timed: max(t.runqueue_share * timed, t.runqueue_floor_ns),
        on_several_cores=False,  # there a sample waits for its own workers, which says nothing of the machine
    ),
)
CAUSES = {probe.column: probe.cause for probe in PROBES}


@dataclass(frozen=True)
class Contamination:
    contaminated: bool | None  # None: too many rounds had an unreadable probe to say
    disturbed_rounds: int
    unknown_rounds: int
    rounds: int
    causes: list[str]  # the commonest first

    def __str__(self) -> str:
        rounds = count(self.rounds, "round")
        if not self.rounds:
            return "no round was measured"
        if self.contaminated is None:
            return f"quiet unknown: a probe was unreadable in {self.unknown_rounds} of {rounds}"
        causes = f" by {', '.join(self.causes)}" if self.causes else ""
        state = "contaminated" if self.contaminated else "quiet"
        return f"{state}: {self.disturbed_rounds} of {rounds} disturbed{causes}"


def exceeded(sample: Sample, limits: Thresholds, cores: int = 1) -> dict[str, bool | None]:
    """For each probe that bears on the sample, whether it passed its threshold; None if it was unreadable."""
    had, timed = sample.process_ns * sample.usable_cores, sample.wall_ns or 0
    by_cpu, has_workers = sample.in_turns and not sample.by_wall, cores > 1 or sample.by_wall
    return {
        probe.column: None
        if sample[probe.column] is None
        else sample[probe.column] > probe.most(limits, had, timed)
        for probe in PROBES
        if (probe.in_turns or not by_cpu) and (probe.on_several_cores or not has_workers)
    }


def disturbed(sample: Sample, limits: Thresholds, cores: int = 1) -> bool | None:
    return _any(list(exceeded(sample, limits, cores).values()))


def _any(answers: Sequence[bool | None]) -> bool | None:
    return True if any(answers) else None if None in answers else False


def contamination(measured: Sequence[Sample], limits: Thresholds, cores: int) -> Contamination:
    """A round is disturbed when any of its samples is."""
    rounds: dict[int, list[bool | None]] = {}
    causes: Counter[str] = Counter()
    for sample in measured:
        answers = exceeded(sample, limits, cores)
        rounds.setdefault(sample.round, []).extend(answers.values())
        causes.update(CAUSES[name] for name, answer in answers.items() if answer)
    states = Counter(map(_any, rounds.values()))
    most = limits.contaminated_share * len(rounds)
    state = True if states[True] > most else None if states[True] + states[None] > most else False
    return Contamination(state, states[True], states[None], len(rounds), [c for c, _ in causes.most_common()])
