"""What each Snakemake job does."""

import ctypes
import io
import json
import os
import signal
import sys
from dataclasses import asdict
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pyarrow.json
import pyarrow.parquet as pq

from finazsm.campaign.folder import Campaign
from finazsm.campaign.log import attempts
from finazsm.campaign.status import seconds_left
from finazsm.errors import BadInput, reported, say
from finazsm.files import atomic, file_digest, locked
from finazsm.judge.outcome import judge
from finazsm.judge.samples import SCHEMA, Row
from finazsm.measure.expected import expected_output
from finazsm.measure.outputs import Output
from finazsm.measure.pair import checked_bars, machine, measure_case
from finazsm.plan.model import Case
from finazsm.words import duration

PR_SET_PDEATHSIG = 1


def data(campaign: Campaign, slice_id: str) -> None:
    """Freezing stores every slice, so this runs only after one was deleted."""
    from finazsm.campaign.start import store
    from finazsm.plan.market import Market

    part = campaign.plan.slices[slice_id]
    bars = Market.open(None if part.synthetic else campaign.plan.data).bars(part)
    if bars.data_hash() != part.data_hash:
        raise BadInput(
            f"{part.symbol} has changed since the plan froze. Put it back, or start a new campaign."
        )
    store(bars, campaign.data_file(slice_id))


def expected(campaign: Campaign, workload: str) -> None:
    plan = campaign.plan
    work = next(case for case in plan.cases if workload.startswith(case.slice) and case.workload == workload)
    bars = checked_bars(campaign.data_file(work.slice), plan.slices[work.slice].data_hash)
    output = expected_output(plan, work, bars)
    with atomic(campaign.expected_file(workload)) as aside, aside.open("wb") as file:
        np.savez(file, allow_pickle=False, **output)


def _read_expected(campaign: Campaign, case: Case) -> Output | None:
    path = campaign.expected_file(case.workload)
    try:
        return dict(np.load(path)) if case.has_oracle else None
    except (BadZipFile, EOFError, ValueError):
        raise BadInput(f"{path} is damaged. Delete it and run again: it will be rebuilt.") from None


def case(campaign: Campaign, case_id: str) -> None:
    plan, planned, file = campaign.plan, campaign.cases[case_id], campaign.case_file(case_id)
    wanted = _read_expected(campaign, planned)
    # A cluster's job can outlive the run that sent it, and meet the next run's job for the same case.
    with locked(campaign.path / "work" / f".{case_id}.lock"), machine():
        if file.exists():
            return
        place = f"{len(campaign.finished()) + 1}/{len(plan.cases)}"
        say(f"[{place}, about {duration(seconds_left(campaign))} left] {case_id}")
        first = len(attempts(campaign.log.events()).get(case_id, ())) + 1
        # A sample killed from outside is not yet the engine's fault, so it gets one more attempt.
        for attempt in (first, first + 1):
            campaign.log.append("started", case=case_id, attempt=attempt)
            rows = measure_case(plan, planned, campaign.data_file(planned.slice), wanted, attempt)
            if not rows[-1].pop("killed", False):
                break
        speedup = judge(plan, planned, rows).speedup
        # Logged before it appears: a crash between the two costs a repeat, and never hides a result.
        with atomic(file) as aside:
            pq.write_table(
                as_table(rows), aside, compression="zstd", write_statistics=False, store_schema=False
            )
            fields = {
                "case": case_id,
                "attempt": attempt,
                "digest": file_digest(aside),
                "speedup": asdict(speedup),
            }
            campaign.log.append("finished", **fields)


def as_table(rows: list[Row]) -> pyarrow.Table:
    """By way of JSON, because Table.from_pylist imports pandas, which would double a case's overhead."""
    lines = io.BytesIO("\n".join(map(json.dumps, rows)).encode())
    return pyarrow.json.read_json(lines, parse_options=pyarrow.json.ParseOptions(explicit_schema=SCHEMA))


def samples(campaign: Campaign) -> None:
    from finazsm.campaign.results import write_samples

    write_samples(campaign)


def report(campaign: Campaign) -> None:
    from finazsm.campaign.results import write_report

    print(write_report(campaign))


def derive(campaign: Campaign) -> None:
    """Both final steps, over whatever case files there are."""
    samples(campaign)
    report(campaign)


def main(parent: str, job: str, folder: str, *names: str) -> None:
    """Run a job that ends with the Snakemake process `parent`: an orphan would disturb the next run."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != int(parent):
        sys.exit(143)
    jobs = {function.__name__: function for function in (data, expected, case, samples, report, derive)}
    with reported():
        jobs[job](Campaign(Path(folder)), *names)
    sys.stdout.flush()
    os._exit(0)  # at once: Snakemake deletes the output of a job that Ctrl-C finds still running
