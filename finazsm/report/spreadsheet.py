"""speedups.csv: one row for each speedup, withheld ones too."""

import csv
import io
import json
from dataclasses import fields
from typing import Any

from finazsm.judge.outcome import Speedup
from finazsm.plan.flat import LATER
from finazsm.plan.model import ROLES, Plan
from finazsm.report.measured import Measured, distinct

SPEEDUP = [field.name for field in fields(Speedup)]
WORK = ("dataset", "bars", "strategy", "params", "execution", "candidates", "walk_forward", "split")
INDICATOR = ("indicator", "period", "grid", "sweeps")
CASE = ("scenario", "control", "timeframe", *WORK, *INDICATOR, "cache_mode", "cores", "allocator", "rounds")
FORMULA_STARTS = ("=", "+", "-", "@")


def cell(value: Any) -> Any:
    """A spreadsheet takes a cell that begins with an apostrophe for text."""
    if isinstance(value, dict):
        value = json.dumps(value)
    if isinstance(value, list):
        value = " ".join(value)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value


def speedups(plan: Plan, found: list[Measured]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*SPEEDUP, *CASE, "synthetic", *(f"{role}_median_ns" for role in ROLES), "host", *LATER])
    for item in found:
        outcome, case = item.outcome, item.case
        if case.timed:
            values = [getattr(outcome.speedup, name) for name in SPEEDUP]
            values += [*map(case.flat().get, CASE), plan.slices[case.slice].synthetic]
            values += [*map(outcome.median, ROLES), distinct(row.host_fingerprint for row in outcome.rows)]
            values += map(case.flat().get, LATER)
            writer.writerow(map(cell, values))
    return text.getvalue()
