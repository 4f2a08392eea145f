"""What is derived from the case files: samples.parquet, the report and campaign.json."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from finazsm.campaign import upgrade
from finazsm.campaign.folder import Campaign
from finazsm.campaign.log import attempts, elapsed_ns
from finazsm.files import atomic, write_text
from finazsm.judge.heats import Heats, heats_of
from finazsm.judge.outcome import Outcome, judge
from finazsm.judge.samples import SCHEMA, Sample
from finazsm.plan.model import FORMAT_VERSION
from finazsm.report.results import Results


def read_table(path: Path) -> pa.Table:
    return upgrade.table(pq.ParquetFile(path).read(use_threads=False))


def joined(campaign: Campaign, without: Collection[Path] | None = None) -> pa.Table:
    """The case files as one table. A damaged one is refused, unless the caller says which to leave out."""
    if without is None:
        campaign.refuse_damage()
    finished = campaign.finished() - {file.stem for file in without or ()}
    tables = [read_table(campaign.case_file(case)) for case in campaign.cases if case in finished]
    return pa.concat_tables(tables) if tables else SCHEMA.empty_table()


def read_results(campaign: Campaign, samples: pa.Table | None = None) -> Results:
    """Judge the given samples, or else those of the case files."""
    rows: dict[str, list[Sample]] = defaultdict(list)
    for row in (joined(campaign) if samples is None else samples).to_pylist():
        rows[row["case_id"]].append(upgrade.sample(row))
    plan, events = campaign.plan, campaign.log.events()
    heats, pairs = heats_of(plan, rows), (case for case in plan.cases if case.id in rows and not case.is_heat)
    return Results(
        id=campaign.id,
        plan=plan,
        outcomes=[
            *(judge(plan, c, rows[c.id]) for c in pairs),
            *(o for one in heats for o in one.outcomes()),
        ],
        unfinished=[case for case in plan.cases if case.id not in rows],
        attempts=attempts(events),
        elapsed_ns=elapsed_ns(events),
        heats=heats,
    )


def summary(results: Results) -> dict[str, Any]:
    """campaign.json, but for the digests of the report's files."""
    checks = [outcome for outcome in results.outcomes if not outcome.case.timed]
    stored: list[Outcome | Heats] = [*results.heats, *(o for o in results.outcomes if not o.case.in_heats)]
    return {
        "format_version": FORMAT_VERSION,
        "id": results.id,
        "complete": not results.unfinished,
        "n_cases": len(results.plan.cases) - len(results.unfinished),
        "n_samples": sum(len(one.rows) for one in stored),
        "elapsed_ns": results.elapsed_ns,
        "image": ", ".join(results.distinct("image")) or None,
        "hosts": results.distinct("host_fingerprint"),
        "data_hash": results.plan.data_hash,
        "declarations": [asdict(skip) for skip in results.plan.declarations],
        "speedups": [upgrade.recorded(o.speedup, results.plan) for o in results.outcomes if o.case.timed],
        "parity": [
            {
                "case_id": o.case.id,
                "passed": o.gates_passed,
                "reason": None if o.gates_passed else o.speedup.reason,
            }
            for o in checks
        ],
    }


def write_samples(campaign: Campaign) -> None:
    with atomic(campaign.path / "samples.parquet") as aside:
        pq.write_table(joined(campaign), aside, compression="zstd")


def write_report(campaign: Campaign) -> Path:
    """campaign.json goes last and names the rest, so that its presence means they are all there."""
    from finazsm.report.render import render  # plotting is slow to import, and an audit needs none

    results = read_results(campaign, read_table(campaign.path / "samples.parquet"))
    files = render(results)
    for name, content in files.items():
        with atomic(campaign.path / name) as aside:
            aside.write_bytes(content)
    for plot in (campaign.path / "plots").glob("*"):
        if f"plots/{plot.name}" not in files:
            plot.unlink()
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    write_text(
        campaign.path / "campaign.json", json.dumps(summary(results) | {"files": digests}, indent=1) + "\n"
    )
    return campaign.path / "report.md"


def derive(campaign: Campaign) -> Path:
    """Every derived file, from whatever case files there are."""
    write_samples(campaign)
    return write_report(campaign)
