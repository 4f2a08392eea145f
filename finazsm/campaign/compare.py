"""One case without a campaign, through the same planning, measuring and judging."""

import json
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from finazsm.engines import environment, registry
from finazsm.errors import BadInput, say
from finazsm.files import temporary_folder
from finazsm.judge.outcome import Outcome, unaccounted
from finazsm.judge.samples import Sample
from finazsm.market.bars import load, save
from finazsm.measure.checker import expected_output
from finazsm.measure.machine_lock import machine
from finazsm.measure.runner import measure
from finazsm.plan.build import build
from finazsm.plan.catalog import one_entry
from finazsm.plan.costs import Estimate
from finazsm.plan.model import HOW, ROLES, Method, Plan, SkipCode
from finazsm.plan.rounds import (
    CLOSE,
    FEWEST,
    MOST,
    Rounds,
    against_turns,
    budget_s,
    method_for,
    rounds_of,
)
from finazsm.plan.settings import settings
from finazsm.plan.universe import Universe
from finazsm.plan.work import Output
from finazsm.progress import bar
from finazsm.words import count, duration

MOST_TRIALS = 5


@contextmanager
def planned(universe: Universe, asked: dict[str, Any], **entry: Any) -> Iterator[tuple[Plan, Path]]:
    """The one-case plan that a catalog entry describes, and its bars in a temporary file."""
    spec = one_entry(**entry)
    with temporary_folder() as folder:
        data = Path(folder, "bars.arrow")
        plan = build(
            spec, universe, settings(spec.quiet, asked), lambda _, bars: save(bars, data), control=False
        )
        if short := [d.reason for d in plan.declarations if d.code == SkipCode.INSUFFICIENT_BARS]:
            raise BadInput(f"{short[0]} Ask for fewer bars.")
        yield plan, data


def _seen(sample: Sample, round: Sequence[Sample]) -> Estimate:
    """Its start-up is all of its round but the timed runs."""
    startup, timed = sample.process_ns - sum(one.wall_ns or 0 for one in round), sample.wall_ns or 0
    return Estimate((startup + timed) / 1e9, startup / 1e9, min(sample.cpu_ns or timed, timed) / 1e9, 0)


def _trial(
    plan: Plan, data: Path, expected: Output | None, method: str
) -> tuple[list[Estimate], str] | Outcome:
    """What rounds that do not count show: each side's cost, and the method to take. Or else their failure."""
    case, seen, waits = Rounds(1, 0).of(plan.cases[0]), {role: list[Estimate]() for role in ROLES}, True
    for _ in range(MOST_TRIALS):
        outcome = measure(plan.without_waiting(), case, data, expected)
        if any(sample.failed for sample in outcome.rows):
            return outcome
        for sample in outcome.rows:
            seen[sample.role].append(_seen(sample, outcome.rows))
        best = [min(seen[role], key=lambda one: one.timed_s) for role in ROLES]
        less, more = sorted(one.timed_s for one in best)
        waits = waits and bool(unaccounted(outcome.rows))
        chosen = Method.ALONE if waits or against_turns(case) else method_for(less, more)
        # One short run can be off by half, so a near miss gets another look.
        if chosen is Method.TURNS or method != "auto" or against_turns(case) or more > 2 * CLOSE * less:
            break
    return best, chosen if method == "auto" else method


def _measured(
    plan: Plan, data: Path, expected: Output | None, method: str, fixed: int | None, shown: bool
) -> Outcome:
    (case,), deadline = plan.cases, math.inf
    sized = Rounds(case.rounds, case.estimate_s, method=Method(case.method), batch=case.batch)
    if not fixed or (method == "auto" and not against_turns(case)):
        began = time.monotonic()
        if isinstance(tried := _trial(plan, data, expected, method), Outcome):
            return tried
        sized = rounds_of(case, *tried, fixed, most_turns=MOST)
        if sized.method is Method.TURNS and not fixed:  # a host drifts, so the clock says how many fit
            sized, deadline = replace(sized, rounds=MOST), began + budget_s(tried[0])
    case, ends = sized.of(case, plan.order_seed, may_stop_early=True), [time.monotonic()]
    if shown:
        pair = " against ".join(registry.title(getattr(case, role)) for role in ROLES)
        many = "up to " * math.isfinite(deadline) + count(len(case.sequence), "round")
        say(f"{pair}: {many}, {HOW[Method(case.method)]}, about {duration(case.estimate_s)}")
    with bar("Rounds", len(case.sequence), deadline) if shown else nullcontext(lambda: None) as advance:

        def out_of_time(so_far: Outcome) -> bool:
            """Whether two more rounds would end too late. No result has a say in it."""
            advance()
            ends.append(time.monotonic())
            return (
                so_far.case.rounds >= FEWEST
                and so_far.case.is_balanced
                and 2 * ends[-1] - ends[-3] > deadline
            )

        return measure(plan, case, data, expected, out_of_time)


def repeat(times: int, universe: Universe, asked: dict[str, Any], **entry: Any) -> Iterator[Outcome]:
    """Measure the case so many times, each afresh, and each in another order and layout."""
    method, fixed = entry.setdefault("method", "auto"), entry.get("rounds")
    with planned(universe, asked, **entry) as (plan, data), machine():
        expected = expected_output(plan.cases[0].work, load(data)) if plan.cases[0].has_oracle else None
        with bar("Comparisons", times) if times > 1 else nullcontext(lambda: None) as advance:
            for seed in range(plan.order_seed, plan.order_seed + times):
                yield _measured(replace(plan, order_seed=seed), data, expected, method, fixed, times == 1)
                advance()


def compare(universe: Universe, asked: dict[str, Any], **entry: Any) -> Outcome:
    (outcome,) = repeat(1, universe, asked, **entry)
    return outcome


def same_code(outcome: Outcome) -> str | None:
    """A warning, if two different names turn out to have loaded the same code."""
    case, loaded = outcome.case, {row.role: json.loads(row.loaded) for row in outcome.rows if row.loaded}
    if case.is_control or len(loaded) < len(ROLES):
        return None
    names = [environment.split(getattr(case, role))[0] for role in ROLES]
    files = [registry.user_file(name) for name in names]
    entries = [file and loaded[role].pop(file.name, None) for role, file in zip(ROLES, files, strict=True)]
    if loaded["subject"] != loaded["reference"]:
        return None
    both = f"{case.subject} and {case.reference} load the same code"
    remedy = "To measure a change against an earlier revision, use `finazsm regress`."
    if entries[0] == entries[1] and len({name.rpartition(":")[2] for name in names}) == 1:
        return f"{both}, so this ratio compares it with itself. {remedy}"
    own = [
        name
        for name in json.loads(outcome.rows[0].versions or "{}")
        if name.endswith((".py", ".so", " code"))
    ]
    shared = [name for name in own if name not in {file and file.name for file in files}]
    if all(files) and files[0] != files[1] and shared:
        return f"{both} ({', '.join(shared)}), apart from those two files. {remedy}"
    return None
