"""The jobs that prepare and measure a case. Each is a new process, so slow imports wait until needed."""

import io
import json
from collections.abc import Sequence
from zipfile import BadZipFile

import numpy as np
import pyarrow.json
import pyarrow.parquet as pq

from finazsm.campaign import upgrade
from finazsm.campaign.folder import Campaign
from finazsm.errors import BadInput
from finazsm.files import atomic, file_digest, locked
from finazsm.judge.heats import logged
from finazsm.judge.outcome import Speedup
from finazsm.judge.samples import SCHEMA, Sample
from finazsm.market.bars import Bars
from finazsm.measure.checker import expected_output
from finazsm.measure.heat import Heat, Notes
from finazsm.measure.machine_lock import machine
from finazsm.measure.round import checked_bars
from finazsm.measure.runner import measure
from finazsm.plan.model import Case, Plan
from finazsm.plan.work import Output

#: A case has few rows and many columns, so anything that Parquet keeps for each column outweighs its values.
SMALL_FILE = {
    "compression": "zstd",
    "use_dictionary": False,
    "write_statistics": False,
    "store_schema": False,
}


def data(campaign: Campaign, slice_id: str) -> None:
    """Freezing stores every slice, so this runs only after one was deleted or damaged."""
    from finazsm.campaign.start import store
    from finazsm.plan.universe import Universe

    part = campaign.plan.slices[slice_id]
    bars = (Universe() if part.synthetic else Universe.of(campaign.plan)).bars(part)
    if bars.data_hash() != part.data_hash:
        raise BadInput(
            f"{part.symbol} has changed since the plan froze. Put it back, or start a new campaign."
        )
    store(bars, campaign.data_file(slice_id))


def _bars(campaign: Campaign, plan: Plan) -> Bars:
    """Those of the plan's one case, stored afresh if their file was damaged."""
    (part,) = plan.slices.values()
    try:
        return checked_bars(campaign.data_file(part.id), part.data_hash)
    except (BadInput, OSError):
        data(campaign, part.id)
        return checked_bars(campaign.data_file(part.id), part.data_hash)


def expected(campaign: Campaign, case_id: str) -> None:
    plan = campaign.plan_of(case_id)
    (planned,) = plan.cases
    output = expected_output(planned.work, _bars(campaign, plan))
    with atomic(campaign.expected_file(planned.expected_name)) as aside, aside.open("wb") as file:
        np.savez(file, allow_pickle=False, **output)


def _expected(campaign: Campaign, planned: Case) -> Output:
    path = campaign.expected_file(planned.expected_name)
    try:
        return dict(np.load(path))
    except (BadZipFile, EOFError, OSError, ValueError):
        expected(campaign, planned.id)
        return dict(np.load(path))


def _pair(
    campaign: Campaign, plan: Plan, wanted: Output | None, attempt: int
) -> tuple[Sequence[Sample], Speedup]:
    (planned,) = plan.cases
    outcome = measure(plan, planned, campaign.data_file(planned.slice), wanted, attempt=attempt)
    return outcome.rows, outcome.speedup


def _failed_before(campaign: Campaign, heat: Case) -> dict[tuple[str, str], str]:
    """The entrants that have no ratio to gain. One that hangs would use up the time limit in every heat."""
    found, columns = {}, ["adapter", "role", "round", "error", "divergence", "started_at_ns"]
    for file in campaign.other_heats(heat):
        for row in pq.ParquetFile(file).read(columns, use_threads=False).to_pylist():
            if row["started_at_ns"] and (row["error"] or row["divergence"]):
                found[row["adapter"], row["role"]] = f"was left out, having failed in round {row['round']}"
    return found


def _heat(
    campaign: Campaign, plan: Plan, wanted: Output | None, attempt: int
) -> tuple[Sequence[Sample], Speedup]:
    (planned,) = plan.cases
    notes, file = Notes.read(campaign.notes_file(planned)), campaign.data_file(planned.slice)
    rows = Heat(plan, planned, file, wanted, attempt, notes, _failed_before(campaign, planned)).measure()
    notes.write(campaign.notes_file(planned))
    return rows, logged(plan, planned, rows)


def case(campaign: Campaign, case_id: str) -> None:
    plan, file = campaign.plan_of(case_id), campaign.case_file(case_id)
    (planned,) = plan.cases
    # A cluster's job can outlive the run that sent it, and meet the next run's job for the same case.
    with locked(campaign.path / "work" / f".{case_id}.lock"), machine():
        if file.exists():
            return
        _bars(campaign, plan)
        wanted = _expected(campaign, planned) if planned.has_oracle else None
        first = campaign.log.starts(case_id) + 1
        # A sample killed from outside is not yet the engine's fault, so it gets one more attempt.
        for attempt in (first, first + 1):
            campaign.log.append("started", case=case_id, attempt=attempt)
            rows, speedup = (_heat if planned.is_heat else _pair)(campaign, plan, wanted, attempt)
            if not any(row.killed for row in rows):
                break
        if failed := [row.adapter for row in rows if row.error]:
            from finazsm.campaign.resume import check_loading

            check_loading(campaign, dict.fromkeys(failed))
        # Logged before it appears: a crash between the two costs a repeat, and never hides a result.
        with atomic(file) as aside:
            pq.write_table(as_table(rows), aside, **SMALL_FILE)
            fields = {
                "case": case_id,
                "attempt": attempt,
                "digest": file_digest(aside),
                "speedup": upgrade.recorded(speedup, plan),
            }
            campaign.log.append("finished", **fields)


def as_table(rows: Sequence[Sample]) -> pyarrow.Table:
    """By way of JSON, because Table.from_pylist imports pandas, which would double a case's overhead."""
    lines = io.BytesIO("\n".join(json.dumps(vars(row)) for row in rows).encode())
    return pyarrow.json.read_json(lines, parse_options=pyarrow.json.ParseOptions(explicit_schema=SCHEMA))
