"""Planning heats: rounds in which many engines run one workload. Each heat is a case of its own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from finazsm.engines.builtin import BUILTINS
from finazsm.plan import costs, schedule
from finazsm.plan.costs import CASE_S, Estimate
from finazsm.plan.model import HEAT, Case, Entrant, Method, Setup
from finazsm.plan.naming import case_id
from finazsm.plan.rounds import AT_ONCE, FEWEST, MOST_REPEATS, against_turns
from finazsm.plan.work import OnStrategy

SHARE_S = 0.3  # an engine repeats for so long in a heat
ONCE_FROM_S = SHARE_S / 1.5  # one that would make a single repeat has its first run take the turns
ENTRANT_S, REPEAT_S = 0.15, 0.0004  # the harness's own, for each process in turns and around each repeat
FEWEST_SUBJECTS = 4  # for a campaign to hold heats
#: The numbers of heats at which an interval leaves out one more of them at either end.
STEPS = (FEWEST, 9, 12, 15, 17, 20)
CAMPAIGN_SHARE = 0.75  # a campaign holds nine heats, not six, if they take only that of its pairs' time
RACE_ENGINE_S, RACE_S = 9, 90  # what a race's heats may take, for each engine and in all
SLOW_RUN_S = 0.9  # a run so long evens out the host's moments by itself, so the fewest heats will do for it


@dataclass(frozen=True)
class Starter:
    """An adapter that enters the first so many heats of a workload."""

    adapter: str
    estimate: Estimate
    heats: int
    once: bool = False


def heat_s(starters: Sequence[Starter], method: Method, timed: bool = True) -> float:
    """In turns, processes are prepared side by side. Otherwise only untimed ones overlap."""
    each = [one.estimate for one in starters]
    if method is Method.ALONE:
        whole = [one.seconds for one in each]
        return CASE_S + (sum(whole) if timed else max(sum(whole) / AT_ONCE, *whole))
    preparing = [one.seconds - one.timed_s for one in each]
    repeating = (min(SHARE_S, MOST_REPEATS * (s.estimate.timed_s + REPEAT_S)) for s in starters if not s.once)
    return (
        CASE_S
        + max(sum(preparing) / AT_ONCE, *preparing)
        + sum(ENTRANT_S + e.timed_s for e in each)
        + sum(repeating)
    )


def heats(
    setup: Setup, reference: Starter, subjects: Sequence[Starter], method: Method, timed: bool = True
) -> list[Case]:
    """The reference enters every heat, unless its number is 0."""
    shared, cases = Setup(**setup.setup(subject=HEAT, reference=reference.adapter)), []
    for number in range(max(one.heats for one in subjects or [reference])):
        name = case_id(shared, f"{HEAT}{number:02}")
        entered = [(reference, "reference")] * bool(reference.heats)
        entered += [(one, "subject") for one in subjects if one.heats > number]
        entrants = [
            Entrant(
                one.adapter,
                role,
                case_id(replace(shared, subject=one.adapter)) if role == "subject" else "",
                round(one.estimate.timed_s, 6),
                one.once,
            )
            for one, role in entered
        ]
        sizes = sorted((one.estimate.bytes for one, _ in entered), reverse=True)
        cases.append(
            Case(
                **shared.setup(),
                id=name,
                timed=timed,
                warmup_rounds=0,
                rounds=1,
                method=method,
                sequence=[],
                estimate_s=round(heat_s([one for one, _ in entered], method, timed), 2),
                estimate_bytes=sum(sizes if method is Method.TURNS else sizes[: 1 if timed else AT_ONCE]),
                entrants=running_order(name, entrants),
                heat=number,
            )
        )
    return cases


def running_order(
    heat_id: str, entrants: Sequence[Entrant], seed: int = schedule.ORDER_SEED
) -> list[Entrant]:
    return schedule.shuffled(entrants, heat_id, seed, by=lambda one: one.key)


def _fitting(seconds: float, each_s: float) -> int:
    return max(count for count in STEPS if count == FEWEST or count * each_s <= seconds)


def heats_of_race(each_s: float, engines: int, run_s: float) -> int:
    """For an engine whose run takes `run_s`. Of only six heats, a single stray one sets the interval."""
    fitting = _fitting(min(RACE_ENGINE_S * engines, RACE_S), each_s)
    return fitting if run_s >= SLOW_RUN_S else max(fitting, STEPS[1])


def _starter(adapter: str, setup: Case) -> Starter:
    """The estimate of a user's adapter is a guess, so it always repeats."""
    estimate, known = costs.sample(adapter, setup), adapter.partition("@")[0] in BUILTINS
    return Starter(adapter, estimate, 1, setup.timed and known and estimate.timed_s >= ONCE_FROM_S)


def _in_place_of(pairs: Sequence[Case], fixed: Mapping[str, int | None]) -> list[Case]:
    first = pairs[0]
    reference, subjects = _starter(first.reference, first), [_starter(one.subject, one) for one in pairs]
    if not first.timed:  # one check of each, and none of a reference that a pair would not run either
        reference = replace(reference, heats=first.samples.get("reference", 1))
        return heats(first, reference, subjects, Method.ALONE, timed=False)
    seconds = CAMPAIGN_SHARE * sum(one.estimate_s for one in pairs)
    usual = min(_fitting(seconds, heat_s([reference, *subjects], Method.TURNS)), STEPS[1])
    subjects = [replace(s, heats=fixed[one.id] or usual) for s, one in zip(subjects, pairs, strict=True)]
    return heats(first, reference, subjects, Method.TURNS)


def _suits_heats(case: Case) -> bool:
    """Two sides that would take turns, or that compute an indicator, are told apart better as a pair."""
    if not case.timed:
        return True
    return isinstance(case.work, OnStrategy) and case.method == Method.ALONE and not against_turns(case)


def where_quicker(cases: Sequence[Case], fixed: Mapping[str, int | None], most_bytes: float) -> list[Case]:
    """The cases, with heats in place of those that share a workload and a reference, if that saves time.

    `fixed` has each case that may give way, with the number of rounds that the user set for it.
    """
    shared, planned = defaultdict(list), {case.id: case for case in cases}
    for case in cases:
        if case.id in fixed and _suits_heats(case):
            shared[Setup(**case.setup(subject=HEAT)).digest].append(case)
    for pairs in (pairs for pairs in shared.values() if len(pairs) >= FEWEST_SUBJECTS):
        found = _in_place_of(pairs, fixed)
        quicker = sum(one.estimate_s for one in found) < sum(one.estimate_s for one in pairs)
        if quicker and found[0].estimate_bytes <= most_bytes:
            for case in pairs:
                del planned[case.id]
            planned |= {case.id: case for case in found}
    return list(planned.values())
