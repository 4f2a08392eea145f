"""Campaigns that earlier releases stored, in today's terms. No other module knows what differed.

Method 2 added turns, strategy files and portfolios, and withheld a case with no fills.
Method 3 takes a first run and repeats from the same process, and distrusts repeats that are far faster.
Method 4 added heats.
"""

from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa

from finazsm.errors import BadInput
from finazsm.judge.outcome import Speedup
from finazsm.judge.samples import SCHEMA, Sample
from finazsm.plan.flat import LATER
from finazsm.plan.model import FORMAT_VERSION, METHOD_VERSION, Method, Plan
from finazsm.report.results import Results


def plan(stored: dict[str, Any]) -> Plan:
    raw: dict[str, Any] = {"method_version": 1, "strategy_files": {}} | stored
    for name, known in (("format", FORMAT_VERSION), ("method", METHOD_VERSION)):
        if (version := raw[f"{name}_version"]) > known:
            raise BadInput(
                f"This campaign has {name} {version}, and this finazsm reads {name} {known}. Upgrade finazsm."
            )
    if (method := raw["method_version"]) < 3:
        raw["thresholds"] = raw["thresholds"] | {"repeat_gain": None, "needs_fills": method > 1}
        raw["cases"] = [{**LATER, "timed": case["scenario"] != "B00", **case} for case in raw["cases"]]
    return Plan.from_dict(raw)


def table(stored: pa.Table) -> pa.Table:
    """With today's columns. Those that the release which wrote it did not have are null."""
    held = set(stored.column_names)
    columns = [stored[one.name] if one.name in held else pa.nulls(len(stored), one.type) for one in SCHEMA]
    return pa.table(columns, schema=SCHEMA)


def sample(row: dict[str, Any]) -> Sample:
    row["method"] = row["method"] or Method.ALONE.value
    if row["method"] == Method.TURNS and row["repeat_ns"] is None:
        # Under method 2 the time was the CPU's, and a run too long to repeat was a first run: 0 repeats.
        row |= {"repeat_ns": row["cpu_ns"], "repeats": 0 if row["repeats"] == 1 else row["repeats"]}
    return Sample(**row)


def recorded(speedup: Speedup, of: Plan) -> dict[str, Any]:
    """The fields of a speedup that this campaign's log and campaign.json have."""
    later = ("method", "steady_state") if of.method_version < 2 else ()
    return {name: value for name, value in asdict(speedup).items() if name not in later}


def with_logged_reasons(results: Results) -> Results:
    """For an audit: why a ratio is withheld, in the words of the release that measured its case."""
    outcomes = []
    for one in results.outcomes:
        if one.case.in_heats:  # the log has its heats, and not the pair
            outcomes.append(one)
            continue
        logged = (results.last_finished(one.case).speedup or {}).get("reason")
        outcomes.append(replace(one, speedup=replace(one.speedup, reason=one.speedup.reason and logged)))
    return replace(results, outcomes=outcomes)
