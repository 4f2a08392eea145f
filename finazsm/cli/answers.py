"""Results as sentences for a terminal."""

from collections.abc import Callable, Iterator
from typing import Any

from finazsm.campaign.calibrate import POWER, Calibration
from finazsm.cli.terminal import paragraphs, table
from finazsm.engines.caveats import asides
from finazsm.engines.protocol import STAGES
from finazsm.engines.registry import title
from finazsm.judge.outcome import Outcome, Speedup, proof, unaccounted, unsteady
from finazsm.plan.model import HOW, ROLES, Method, Thresholds
from finazsm.plan.wording import about, facets
from finazsm.report.phrases import with_start_up
from finazsm.words import interval, is_close, nanoseconds, percent, percent_interval, ratio, size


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


def sides(outcome: Outcome) -> dict[str, dict[str, Any]]:
    """By role, the medians of its first runs, and its steady-state time if there is one."""
    return {
        role: {
            "adapter": getattr(outcome.case, role),
            "median_ns": outcome.median(role),
            "steady_state_ns": outcome.repeat_ns(role),
            "stages_ns": {stage: outcome.median(role, f"{stage}_ns") for stage in STAGES},
            **{
                name: outcome.median(role, name)
                for name in ("cpu_ns", "startup_ns", "rss_peak_bytes", "fills")
            },
        }
        for role in ROLES
    }


def _verdict(outcome: Outcome) -> list[str]:
    found, (subject, reference) = outcome.speedup, (title(getattr(outcome.case, role)) for role in ROLES)
    if found.paired is None:
        return ["No ratio is published."]
    bounds = found.paired, found.low, found.high
    if found.low is None or found.high is None or not is_close(found.paired):
        told = f"{subject} took {ratio(*bounds)} times as long as {reference}"
    else:
        change = f"{percent(*bounds)} ({percent_interval(found.low, found.high)})"
        told = f"Against {reference}, the time of {subject} was {change}"
    doubt = ": no clear difference" * (found.verdict == "unresolved")
    said = proof(outcome), f"{told}{' in repeated runs' * found.steady_state}{doubt}."
    return [*said, *filter(None, [with_start_up(outcome, [subject, reference])])]


def comparison(outcome: Outcome, synthetic: bool) -> str:
    case, found = outcome.case, sides(outcome)
    lines = [
        f"{case.subject} / {case.reference}: {figure(outcome.speedup)}",
        *(outcome.divergence or "").splitlines()[1:],
        f"{about(facets(case, synthetic))}, {HOW[Method(outcome.speedup.method)]}.",
        *([f"The machine was {outcome.contamination}."] * (outcome.contamination.contaminated is not False)),
    ]
    columns: dict[str, tuple[str, Callable[[float], str]]]
    columns = {
        "Start-up": ("startup_ns", nanoseconds),
        "First run": ("median_ns", nanoseconds),
        "Repeated": ("steady_state_ns", nanoseconds),
    }
    columns |= {"Peak memory": ("rss_peak_bytes", size)}
    shown = {heading: one for heading, one in columns.items() if all(side[one[0]] for side in found.values())}
    rows = [
        [title(side["adapter"]), *(told(side[key]) for key, told in shown.values())]
        for side in found.values()
    ]
    lines += ["", table(["Engine", *shown], rows), ""] if shown else []
    fair = asides((getattr(case, role), case.features) for role in ROLES) * outcome.speedup.published
    return "\n".join([*lines, paragraphs([*fair, *_verdict(outcome)])])


def notes(outcome: Outcome) -> Iterator[str]:
    case, speedup = outcome.case, outcome.speedup
    for adapter in dict.fromkeys(row.adapter for row in outcome.rows if row.printed_bytes):
        yield f"{adapter} printed while it ran. That was captured, and is part of its time."
    if speedup.method != case.method:
        waiting = unaccounted(outcome.rows)
        who = " and ".join(
            dict.fromkeys(getattr(case, role) for role in waiting or unsteady(outcome.rows, Thresholds()))
        )
        yield (
            f"CPU time does not account for the time of {who}: it sleeps, reads a disk, or works in other "
            "threads or processes."
            if waiting
            else f"{who} repeats many times faster than it first runs, so its repeats must skip some work."
        ) + " So the figure is that of the first runs, one side after the other."
    if speedup.reason == str(outcome.contamination):
        yield "stop whatever else is running, or pass --on-noise warn to publish it with a mark."


def calibration(found: Calibration) -> str:
    lines = [
        f"The pipeline on {found.bars:,} bars, in {found.rounds} rounds, {HOW[Method(found.method)]}.",
        f"False verdicts: {found.false_verdicts} of {found.comparisons} comparisons of it with itself "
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
