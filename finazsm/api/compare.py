"""`compare`: one engine against another."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from finazsm.answer import Answer, Grid, Part, Preformatted
from finazsm.api import options
from finazsm.api.inputs import inputs, limits_of
from finazsm.campaign.compare import compare, same_code
from finazsm.engines.caveats import caveats_for, from_shared_code
from finazsm.engines.protocol import STAGES
from finazsm.engines.registry import title
from finazsm.errors import BadInput
from finazsm.judge.outcome import Outcome, Speedup, proof, unaccounted, unsteady
from finazsm.judge.stats import FEWEST_ROUNDS
from finazsm.plan.model import HOW, ROLES, Method, Thresholds
from finazsm.plan.wording import about, facets
from finazsm.report.phrases import figure, with_start_up
from finazsm.words import is_close, nanoseconds, percent, percent_interval, ratio, size

#: The table's columns, where both sides have the figure.
COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "Start-up": ("startup_ns", nanoseconds),
    "First run": ("median_ns", nanoseconds),
    "Repeated": ("steady_state_ns", nanoseconds),
    "Peak memory": ("rss_peak_bytes", size),
}


@dataclass(frozen=True)
class Side:
    """The medians of its first runs, and its steady-state time if the ratio is of those."""

    adapter: str
    median_ns: float | None
    steady_state_ns: float | None
    stages_ns: dict[str, float | None]
    cpu_ns: float | None
    startup_ns: float | None
    rss_peak_bytes: float | None
    fills: float | None


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Answer, Speedup):
    sides: dict[str, Side]  # the subject's and the reference's


def answer(subject: Any, reference: Any, data: Any, asked: options.Compare) -> Comparison:
    most = asked.fail_above
    if most is not None and not (0 < most < math.inf and (asked.rounds or FEWEST_ROUNDS) >= FEWEST_ROUNDS):
        raise BadInput(
            f"--fail-above needs a positive ratio, like 1.05, and at least {FEWEST_ROUNDS} rounds."
        )
    with inputs() as given:
        universe, portfolio = given.universe(data, asked)
        pair = {
            "subjects": [given.engine(subject)],
            "reference": given.engine(reference),
            "rounds": asked.rounds,
        }
        outcome = compare(universe, limits_of(asked), **pair, **given.entry(asked, portfolio))
    named, speedup = given.without_paths, outcome.speedup
    names = {role: named(getattr(speedup, role)) for role in ROLES}
    speedup = replace(
        speedup,
        subject=names["subject"],
        reference=names["reference"],
        reason=speedup.reason and named(speedup.reason),
    )
    sides = {role: _side(outcome, role, names[role]) for role in ROLES}
    notes = [f"warning: {warning}" for warning in [same_code(outcome)] if warning]
    notes += (f"note: {note}" for note in _notes(outcome))
    if regressed := most is not None and speedup.low is not None and speedup.low > most:
        notes.append(f"Regression: the whole interval lies above {most}.")
    return Comparison(
        **vars(speedup),
        sides=sides,
        parts=_parts(outcome, speedup, sides, synthetic=data is None),
        notes=[*given.notes, *map(named, notes)],
        exit_status=int(regressed or not speedup.published),
    )


def _side(outcome: Outcome, role: str, name: str) -> Side:
    stages = {stage: outcome.median(role, f"{stage}_ns") for stage in STAGES}
    others = (outcome.median(role, column) for column in ("cpu_ns", "startup_ns", "rss_peak_bytes", "fills"))
    return Side(name, outcome.median(role), outcome.repeat_ns(role), stages, *others)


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


def _parts(outcome: Outcome, speedup: Speedup, sides: dict[str, Side], synthetic: bool) -> list[Part]:
    case = outcome.case
    lines = [
        f"{speedup.subject} / {speedup.reference}: {figure(speedup)}",
        *(outcome.divergence or "").splitlines()[1:],
        f"{about(facets(case, synthetic))}, {HOW[Method(speedup.method)]}.",
        *([f"The machine was {outcome.contamination}."] * (outcome.contamination.contaminated is not False)),
    ]
    shown = {
        heading: one for heading, one in COLUMNS.items() if all(getattr(s, one[0]) for s in sides.values())
    }
    rows = [
        [title(s.adapter), *(told(getattr(s, key)) for key, told in shown.values())] for s in sides.values()
    ]
    fair = caveats_for((getattr(case, role), case.features) for role in ROLES) * speedup.published
    fair += from_shared_code((row.adapter, row.shared_code) for row in outcome.rows)
    grid = Grid(["Engine", *shown], rows) if shown else ""
    return [Preformatted("\n".join(lines)), grid, "\n".join([*fair, *_verdict(outcome)])]


def _notes(outcome: Outcome) -> Iterator[str]:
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
