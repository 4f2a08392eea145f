"""Results as sentences for a terminal."""

from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

from finazsm.adapters.protocol import STAGES
from finazsm.adapters.registry import title
from finazsm.campaign.calibrate import POWER, Calibration
from finazsm.campaign.compare import HOW
from finazsm.cli.terminal import table
from finazsm.judge.outcome import Outcome, Speedup, column, unaccounted
from finazsm.plan.model import ROLES, Method
from finazsm.plan.work import Backtest, OnStrategy, Search
from finazsm.words import count, interval, is_close, nanoseconds, percent, percent_interval, ratio, size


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


def _steady_ns(outcome: Outcome, role: str) -> float | None:
    times = column([row for row in outcome.rows if row.in_turns], role, "cpu_ns")
    return median(times) if outcome.speedup.steady_state and times else None


def sides(outcome: Outcome) -> dict[str, dict[str, Any]]:
    """By role, the medians of its first runs, and its steady-state time if there is one."""
    return {
        role: {
            "adapter": getattr(outcome.case, role),
            "median_ns": outcome.median(role),
            "steady_state_ns": _steady_ns(outcome, role),
            "stages_ns": {stage: outcome.median(role, f"{stage}_ns") for stage in STAGES},
            **{
                name: outcome.median(role, name)
                for name in ("cpu_ns", "startup_ns", "rss_peak_bytes", "fills")
            },
        }
        for role in ROLES
    }


def _proof(outcome: Outcome) -> str:
    work, fills = outcome.case.work, outcome.median("subject", "fills") or 0
    same = (
        f"made the same {count(round(fills), 'fill')}"
        if isinstance(work, Backtest)
        else "gave the same results"
    )
    return f"Both {same}" + (", checked against an independent oracle." if work.has_oracle else ".")


def _verdict(outcome: Outcome) -> str:
    found, (subject, reference) = outcome.speedup, (title(getattr(outcome.case, role)) for role in ROLES)
    if found.paired is None:
        return "No ratio is published."
    bounds = found.paired, found.low, found.high
    if found.low is None or found.high is None or not is_close(found.paired):
        told = f"{subject} took {ratio(*bounds)} times as long as {reference}"
    else:
        change = f"{percent(*bounds)} ({percent_interval(found.low, found.high)})"
        told = f"Against {reference}, the time of {subject} was {change}"
    doubt = ": no difference is resolved" * (found.verdict == "unresolved")
    return f"{told}{' in repeated runs' * found.steady_state}{doubt}. {_proof(outcome)}"


def comparison(outcome: Outcome) -> str:
    case, work, found = outcome.case, outcome.case.work, sides(outcome)
    what = work.strategy.title if isinstance(work, OnStrategy) else work.label
    what += f", a sweep of {count(len(work.candidates), 'setting')}," if isinstance(work, Search) else ""
    how = f"{case.cache_mode}, {HOW[Method(outcome.speedup.method)]}"
    lines = [
        f"{case.subject} / {case.reference}: {figure(outcome.speedup)}",
        *(outcome.divergence or "").splitlines()[1:],
        f"{what} on {count(case.bars, 'bar')} of {case.dataset} ({how}); {outcome.contamination}",
    ]
    columns: dict[str, tuple[str, Callable[[float], str]]]
    columns = {"First run": ("median_ns", nanoseconds), "Repeated": ("steady_state_ns", nanoseconds)}
    columns |= {"Peak memory": ("rss_peak_bytes", size)}
    shown = {heading: one for heading, one in columns.items() if all(side[one[0]] for side in found.values())}
    rows = [
        [title(side["adapter"]), *(told(side[key]) for key, told in shown.values())]
        for side in found.values()
    ]
    return "\n".join(
        [*lines, *(["", table(["Engine", *shown], rows), ""] if shown else []), _verdict(outcome)]
    )


def notes(outcome: Outcome) -> Iterator[str]:
    case, speedup = outcome.case, outcome.speedup
    if not case.has_oracle:
        yield f"{case.work.name} has no oracle, so parity is only the two sides against each other."
    for adapter in dict.fromkeys(row.adapter for row in outcome.rows if row.printed_bytes):
        yield f"{adapter} printed while it ran. That was captured, and is part of its time."
    if speedup.method != case.method:
        who = " and ".join(dict.fromkeys(getattr(case, role) for role in unaccounted(outcome.rows)))
        yield (
            f"CPU time does not account for the time of {who}: it sleeps, reads a disk, or works in other "
            "threads or processes. So the figure is from the rounds alone; --method alone takes more."
        )
    if speedup.reason == str(outcome.contamination):
        yield "stop whatever else is running, or pass --on-noise warn to publish it with a mark."


def calibration(found: Calibration) -> str:
    lines = [
        f"The pipeline on {found.bars:,} bars, {found.rounds} rounds a comparison, {HOW[Method(found.method)]}.",
        f"False verdicts: {found.false_verdicts} of {found.comparisons} A/A comparisons "
        f"({found.false_verdict_rate:.1%}; the interval allows {found.expected_rate:.1%})",
        f"Contaminated: {found.contaminated} of {found.comparisons}",
        f"Timer floor: {nanoseconds(found.timer_floor_ns)}",
        f"Smallest difference resolved {POWER:.0%} of the time: {found.smallest_difference:.1%}",
    ]
    return "\n".join(
        lines
        + [
            f"Planted {p.slowdown:.0%} slowdown: called slower in {p.called_slower} of {p.comparisons}, "
            f"measured as {percent(p.median_ratio, 1, 1.002)}"
            for p in found.planted
        ]
    )
