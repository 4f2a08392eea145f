"""How a case is measured: by which method, in how many rounds, and how long that should take."""

from dataclasses import dataclass, field

from finazsm.plan.costs import CASE_S, Estimate
from finazsm.plan.model import COLD_MODES, ROLES, TURN_S, Method, Setup
from finazsm.plan.scenarios import SCENARIOS
from finazsm.plan.work import IndicatorSweeps

SMALL_ROUND_S = 2.0
SHORT_CASE_S, LONG_CASE_S = 26, 75  # what a case in turns should fit, if its runs are short or long
CLOSE = 1.5  # sides within this factor need turns to be told apart
ALONE_ROUNDS = 5  # before the turns: the fewest that give an interval, should turns prove unfit
EXTRA_SAMPLES = ((50, 5), (15, 3))  # a side so many times cheaper gets so many processes a round


@dataclass(frozen=True)
class Rounds:
    """These are fields of a Case."""

    rounds: int
    estimate_s: float
    warmup_rounds: int = 0
    method: Method = Method.ALONE
    alone_rounds: int = 0
    samples: dict[str, int] = field(default_factory=dict)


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


def _round_s(sides: dict[str, Estimate], samples: dict[str, int]) -> float:
    """Two processes start together, and run one after the other."""
    present = [side for role, side in sides.items() if samples.get(role, 1)]
    extra = sum(side.seconds * max(samples.get(role, 1) - 1, 0) for role, side in sides.items())
    return max(s.startup_s for s in present) + sum(s.seconds - s.startup_s for s in present) + extra


def rounds_of(setup: Setup, estimates: list[Estimate], method: str, fixed: int | None) -> Rounds:
    """`estimates` are the subject's and the reference's. `fixed` is the user's number of rounds."""
    scenario, sides = SCENARIOS[setup.scenario], dict(zip(ROLES, estimates, strict=True))
    if not scenario.timed:
        # The expected output is the oracle's already.
        samples = {"reference": 0} if setup.reference == "ORACLE" and setup.has_oracle else {}
        return Rounds(1, CASE_S + _round_s(sides, samples), samples=samples)
    round_s = _round_s(sides, {})
    if method == "auto":
        method = Method.ALONE if against_turns(setup) else method_for(*(e.timed_s for e in estimates))
    if method == Method.TURNS:
        turns_s = round_s + sum(max(TURN_S - e.timed_s, 0) for e in estimates)
        budget_s = LONG_CASE_S if max(e.timed_s for e in estimates) >= TURN_S else SHORT_CASE_S
        rounds = fixed or min(max(int((budget_s - ALONE_ROUNDS * round_s) / turns_s) // 2 * 2, 6), 20)
        alone = min(ALONE_ROUNDS, rounds)
        return Rounds(rounds, CASE_S + alone * round_s + rounds * turns_s, 0, Method.TURNS, alone)
    if fixed:
        return Rounds(fixed, CASE_S + fixed * round_s)
    small = sum(e.seconds for e in estimates) < SMALL_ROUND_S
    warmup, rounds = (3, 20) if small or scenario.all_rounds(setup.bars) else (0, 5)
    cheap = min(sides, key=lambda role: sides[role].seconds)
    gap = max(e.seconds for e in estimates) / sides[cheap].seconds
    samples = next(({cheap: count} for times, count in EXTRA_SAMPLES if gap > times), {})
    return Rounds(rounds, CASE_S + (warmup + rounds) * _round_s(sides, samples), warmup, samples=samples)
