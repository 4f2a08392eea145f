"""One case without a campaign, through the same planning, measuring and judging."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from finazsm.errors import BadInput, say
from finazsm.judge.outcome import Outcome, judge
from finazsm.market.bars import load, save
from finazsm.measure.pair import machine, measure_case
from finazsm.plan.build import build
from finazsm.plan.catalog import one_entry
from finazsm.plan.market import Market
from finazsm.plan.model import Code, Plan
from finazsm.plan.settings import settings
from finazsm.words import duration


@contextmanager
def planned(market: Market, asked: dict[str, Any], **entry: Any) -> Iterator[tuple[Plan, Path]]:
    """The one-case plan that a catalog entry describes, and its bars in a temporary file."""
    spec = one_entry(**entry)
    with tempfile.TemporaryDirectory(prefix="finazsm-") as folder:
        data = Path(folder, "bars.arrow")
        plan = build(
            spec, market, settings(spec.quiet, asked), lambda _, bars: save(bars, data), control=False
        )
        if short := [d.reason for d in plan.declarations if d.code == Code.INSUFFICIENT_BARS]:
            raise BadInput(f"{short[0]} Ask for fewer bars.")
        yield plan, data


def repeat(count: int, market: Market, asked: dict[str, Any], **entry: Any) -> Iterator[Outcome]:
    """Measure the case `count` times, each afresh."""
    with planned(market, asked, **entry) as (plan, data):
        (case,) = plan.cases
        rounds, seconds = count * len(case.sequence), count * case.estimate_s
        say(f"{case.subject} against {case.reference}: {rounds} rounds, about {duration(seconds)}")
        expected = case.work.expected(load(data)) if case.has_oracle else None
        for _ in range(count):
            with machine():
                rows = measure_case(plan, case, data, expected)
            yield judge(plan, case, rows)


def compare(market: Market, asked: dict[str, Any], **entry: Any) -> Outcome:
    (outcome,) = repeat(1, market, asked, **entry)
    return outcome
