"""Figures as parts of sentences. Only published cases are ever given to these."""

from collections.abc import Callable, Sequence

from finazsm.judge.outcome import Outcome, Speedup
from finazsm.judge.stats import Interval
from finazsm.plan.model import COLD_MODES, ROLES
from finazsm.report.measured import Measured
from finazsm.words import interval, is_close, nanoseconds, percent, percent_interval, ratio, size

ABSENT = "–"


def time(value: float | None) -> str:
    return ABSENT if value is None else nanoseconds(value)


def memory(value: float | None) -> str:
    return ABSENT if value is None else size(value)


def bare(found: Interval) -> str:
    """Without its interval. Near 1, it is the percentage by which the time differs."""
    bounds = found.median, found.low, found.high
    return percent(*bounds) if is_close(found.median) else f"{ratio(*bounds)}×"


def factor(found: Interval, coverage: bool = False) -> str:
    if found.low is None or found.high is None:
        return f"{bare(found)} (no interval)"
    ends = (percent_interval if is_close(found.median) else interval)(found.low, found.high)
    return f"{bare(found)} ({ends}{f', {found.coverage:.1%}' if coverage else ''})"


def inverse(found: Interval) -> Interval:
    return Interval(1 / found.median, found.high and 1 / found.high, found.low and 1 / found.low)


def as_long(found: Interval, other: str = "") -> str:
    """What follows "took"."""
    if not is_close(found.median):
        return f"{ratio(found.median, found.low, found.high)} times as long" + (other and f" as {other}")
    return f"{bare(found)[1:]} {'longer' if found.median > 1 else 'less time'}" + (other and f" than {other}")


def bounded(found: Interval, unit: Callable[[float], str] = nanoseconds) -> str:
    if found.low is None or found.high is None:
        return f"{unit(found.median)} (no interval)"
    return f"{unit(found.median)} ({unit(found.low)} to {unit(found.high)})"


def judged(item: Measured, steady: bool = True) -> str:
    """The figure, with whatever limits it. Without `steady`, its table says itself that runs are repeated."""
    doubt = "" if item.finding in ("faster", "slower", None) else item.finding
    marks = doubt, "steady-state" * (steady and item.steady), item.noise, start_ups(item.outcome)
    return ", ".join(filter(None, (factor(item.ratio), *marks)))


def start_ups(outcome: Outcome) -> str:
    """Beside the ratio of a cold mode, which leaves them out: starting Python and importing the engine."""
    if outcome.case.cache_mode not in COLD_MODES:
        return ""
    return f"after start-ups of {' and '.join(time(outcome.median(role, 'startup_ns')) for role in ROLES)}"


def with_start_up(outcome: Outcome, names: Sequence[str]) -> str:
    """For a cold mode, a sentence on the time to a first result, since start-up can reverse the ranking."""
    if outcome.case.cache_mode not in COLD_MODES:
        return ""
    times = (time((outcome.median(role, "startup_ns") or 0) + (outcome.median(role) or 0)) for role in ROLES)
    each = " and ".join(f"{name} {taken}" for name, taken in zip(names, times, strict=True))
    return f"With start-up, which is starting Python and importing the engine, a first result took {each}."


def pair(item: Measured) -> str:
    return f"{item.names['subject']} against {item.names['reference']}"


def rivals(found: list[Measured]) -> list[Measured]:
    return [item for item in found if item.published and not item.case.is_control]


def figure(speedup: Speedup) -> str:
    if speedup.paired is None:
        return f"withheld: {speedup.reason}"
    text = f"{ratio(speedup.paired, speedup.low, speedup.high)}×"
    if speedup.low is None or speedup.high is None:
        text += " (no interval: that takes 5 rounds)"
    else:
        text += (
            f" ({interval(speedup.low, speedup.high)}, {speedup.coverage:.1%} interval), {speedup.verdict}"
        )
    text += ", steady-state" * speedup.steady_state
    return text + {True: ", contaminated", None: ", quiet unknown", False: ""}[speedup.contaminated]
