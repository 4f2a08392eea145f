"""How a case is measured: by which method, in how many rounds, and how long that should take.

Every command's rounds are sized here, from the catalog's estimates or from a trial run.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from finazsm.plan import schedule
from finazsm.plan.costs import CASE_S, Estimate, touch_seconds
from finazsm.plan.model import COLD_MODES, ROLES, Case, Method, Setup
from finazsm.plan.scenarios import SCENARIOS
from finazsm.plan.work import IndicatorSweeps

FEWEST, MOST = 6, 20  # rounds. Six are the fewest that give an interval with both orders equally often
WARM_UP_ROUNDS, SMALL_ROUND_S = 3, 1.3  # a round shorter than that gets those, and the most rounds
TURN_S, MOST_REPEATS = 0.3, 400  # a side that takes turns repeats for so long
SHORT_CASE_S, LONG_CASE_S = 27, 65  # what a case in turns should fit, if its runs are short or long
PLANNED_TURNS = 12  # the most rounds in turns that a campaign spends on a case
CLOSE = 1.5  # sides within this factor need turns to be told apart
EXTRA_SAMPLES = ((50, 5), (5, 3))  # in few rounds, a side so many times cheaper gets so many processes each
AT_ONCE, SLOW_START_S = 2, 1.0  # so many rounds of a slow starter are prepared together
BATCH_S, BATCH_BYTES = 10, 2 << 30  # unless a round's runs are so long, or so large, that waiting costs more


@dataclass(frozen=True)
class Rounds:
    """These are fields of a Case."""

    rounds: int
    estimate_s: float
    warmup_rounds: int = 0
    method: Method = Method.ALONE
    samples: dict[str, int] = field(default_factory=dict)
    batch: int = 1

    def of(self, case: Case, seed: int = schedule.ORDER_SEED, may_stop_early: bool = False) -> Case:
        """The case in these rounds."""
        order = schedule.sequence_in_pairs if may_stop_early else schedule.sequence
        own: dict[str, Any] = vars(self) | {"estimate_s": round(self.estimate_s, 2)}
        return replace(case, **own, sequence=order(case.id, self.warmup_rounds, self.rounds, seed))


def balanced(rounds: int) -> int:
    """An odd number is raised by one, or the median would be that of the order which came once more often."""
    return rounds + rounds % 2 if rounds > 1 else rounds


def repeats_of(
    run_s: float, fewest: int = Case.fewest_repeats, within_s: float = Case.fewest_repeats_s
) -> int:
    """How often a side in turns repeats, where the slower side's run takes `run_s`."""
    run_s = max(run_s, TURN_S / MOST_REPEATS)
    return max(int(TURN_S / run_s), min(fewest, int(within_s / run_s)), 1)


def method_for(seconds_a: float, seconds_b: float) -> Method:
    """What `auto` takes, where turns are possible, for two sides' timed seconds."""
    less, more = sorted((seconds_a, seconds_b))
    return Method.TURNS if more <= CLOSE * less or less >= TURN_S else Method.ALONE


def against_turns(setup: Setup) -> str | None:
    """Why its sides cannot take turns, if they cannot."""
    if not SCENARIOS[setup.scenario].timed:
        return f"{setup.scenario} checks parity, and has no times to take in turns."
    if setup.cache_mode in COLD_MODES:
        return f"Turns repeat a run, and {setup.cache_mode} times a process's first. Use the method alone."
    if setup.cores > 1 or isinstance(setup.work, IndicatorSweeps):
        return "Turns share one core, and this work needs several, or a pool. Use the method alone."
    return None


def budget_s(estimates: list[Estimate]) -> float:
    """What a case in turns should take."""
    return LONG_CASE_S if max(one.timed_s for one in estimates) >= TURN_S else SHORT_CASE_S


def _round_s(sides: dict[str, Estimate], samples: dict[str, int], batch: int = 1) -> float:
    """Processes are prepared two at a time, and run one after the other."""
    processes = [side for role, side in sides.items() for _ in range(batch * samples.get(role, 1))]
    preparing = sorted((one.seconds - one.timed_s for one in processes), reverse=True)
    return (sum(preparing[::2]) + sum(one.timed_s for one in processes)) / batch


def _batch(setup: Setup, estimates: list[Estimate]) -> int:
    light = sum(e.timed_s for e in estimates) < BATCH_S and sum(e.bytes for e in estimates) < BATCH_BYTES
    slow_starters = sum(e.startup_s >= SLOW_START_S for e in estimates)
    return AT_ONCE if slow_starters == 1 and light and setup.cores == 1 else 1


def _alone(
    setup: Setup, sides: dict[str, Estimate], warmup: int, rounds: int, samples: dict[str, int]
) -> Rounds:
    batch = _batch(setup, list(sides.values()))
    together, left = divmod(warmup + rounds, batch)
    seconds = together * batch * _round_s(sides, samples, batch) + left * _round_s(sides, samples)
    seconds += (warmup + rounds) * sum(samples.get(role, 1) for role in sides) * touch_seconds(setup)
    return Rounds(rounds, CASE_S + seconds, warmup, samples=samples, batch=batch)


def _fitting(seconds: float, round_s: float, most: int) -> int:
    return min(max(int(seconds / round_s) // 2 * 2, FEWEST), most)


def rounds_of(
    setup: Setup, estimates: list[Estimate], method: str, fixed: int | None, most_turns: int = PLANNED_TURNS
) -> Rounds:
    """`estimates` are the subject's and the reference's. `fixed` is the user's number of rounds."""
    scenario, sides = SCENARIOS[setup.scenario], dict(zip(ROLES, estimates, strict=True))
    if not scenario.timed:
        # The expected output is the oracle's already.
        samples = {"reference": 0} if setup.reference == "ORACLE" and setup.has_oracle else {}
        return Rounds(1, CASE_S + _round_s(sides, samples), samples=samples)
    timed_s, fixed = [one.timed_s for one in estimates], fixed and balanced(fixed)
    if method == "auto":
        method = Method.ALONE if against_turns(setup) else method_for(*timed_s)
    if method == Method.TURNS:
        first_s = _round_s(sides, {})
        round_s = first_s + repeats_of(max(timed_s)) * sum(timed_s)
        rounds = fixed or _fitting(budget_s(estimates) - first_s, round_s, most_turns)
        seconds = rounds * (round_s + len(sides) * touch_seconds(setup))
        return Rounds(rounds, CASE_S + first_s + seconds, method=Method.TURNS)  # and one check of the repeats
    if fixed:
        return _alone(setup, sides, 0, fixed, {})
    if sum(e.seconds for e in estimates) < SMALL_ROUND_S or scenario.all_rounds(setup.bars):
        return _alone(setup, sides, WARM_UP_ROUNDS, MOST, {})
    cheap = min(sides, key=lambda role: sides[role].seconds)
    gap = max(e.seconds for e in estimates) / sides[cheap].seconds
    samples = next(({cheap: count} for times, count in EXTRA_SAMPLES if gap > times), {})
    return _alone(setup, sides, 0, FEWEST, samples)
