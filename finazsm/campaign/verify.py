"""The audit: everything recomputed from the plan, the log and the case files."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from finazsm.campaign import upgrade
from finazsm.campaign.folder import Campaign
from finazsm.campaign.results import joined, read_results, read_table, summary
from finazsm.errors import BadInput
from finazsm.files import file_digest
from finazsm.judge import gates, quiet
from finazsm.judge.heats import logged
from finazsm.judge.outcome import Outcome, Speedup
from finazsm.judge.samples import Sample, in_heat, slot
from finazsm.judge.samples import schedule as slots
from finazsm.plan import schedule
from finazsm.plan.heats import running_order
from finazsm.plan.model import Case, Plan, candidates_hash
from finazsm.plan.work import OnStrategy
from finazsm.report.results import Results


def problems(campaign: Campaign) -> list[str]:
    """Whatever is missing, extra or altered. Empty when the campaign is whole."""
    try:
        plan, damaged = campaign.plan, campaign.damaged()
    except BadInput as error:
        return [str(error)]
    found = list(_schedule(plan))
    found += [f"altered: cases/{file.name} is not a file that a logged attempt wrote" for file in damaged]
    found += [f"missing: cases/{case.id}.parquet" for case in campaign.unfinished()]
    planned = {campaign.case_file(case) for case in campaign.cases}
    present = sorted((campaign.path / "cases").glob("[!.]*"))
    found += [f"extra: cases/{file.name} is not in the plan" for file in present if file not in planned]
    samples = joined(campaign, without=damaged)
    results = upgrade.with_logged_reasons(read_results(campaign, samples))
    for outcome in results.outcomes:
        place = (
            f"the heats of {outcome.case.id}" if outcome.case.in_heats else f"cases/{outcome.case.id}.parquet"
        )
        faults = [*_outputs(plan, outcome), *([] if outcome.case.in_heats else _pair(results, outcome))]
        found += [f"{place}: {fault}" for fault in faults]
    for heats in results.heats:
        for heat in heats.cases:
            if rows := [row for row in heats.rows if row.case_id == heat.id]:
                found += [f"cases/{heat.id}.parquet: {fault}" for fault in _heat(results, heat, rows)]
    # With a case unaccounted for, everything derived differs too, and saying so would only bury the cause.
    return found or list(_derived(campaign, results, samples))


def _schedule(plan: Plan) -> Iterator[str]:
    order = [case.id for case in plan.cases]
    if order != schedule.shuffled(set(order), seed=plan.order_seed):
        yield f"altered: the plan's cases are not in the order of seed {plan.order_seed}"
    for case in plan.cases:
        before = case.warmup_rounds + case.alone_rounds
        if case.is_heat:
            if case.entrants != running_order(case.id, case.entrants, plan.order_seed):
                yield f"altered: the entrants of {case.id} are not in the order of seed {plan.order_seed}"
        elif case.sequence != schedule.sequence(case.id, before, case.rounds, plan.order_seed):
            yield f"altered: the AB/BA sequence of {case.id} is not that of seed {plan.order_seed}"


def _heat(results: Results, heat: Case, rows: Sequence[Sample]) -> Iterator[str]:
    failed = {row.position_in_pair for row in rows if row.error}  # each has only its first run's row
    planned = [
        (entrant.adapter, one)
        for place, entrant in enumerate(heat.entrants)
        for one in in_heat(heat, place)[: 1 if place in failed else None]
    ]
    if [(row.adapter, slot(row)) for row in rows] != planned:
        yield f"its {len(rows)} samples do not follow the plan's schedule of {len(planned)}"
    words = (results.last_finished(heat).speedup or {}).get("reason")  # of the release that measured it
    yield from _as_logged(results, heat, rows, replace(logged(results.plan, heat, rows), reason=words))


def _pair(results: Results, outcome: Outcome) -> Iterator[str]:
    case, rows = outcome.case, outcome.rows
    planned, ran = list(slots(case)), list(map(slot, rows))
    if rows[-1].error:  # the batch of rounds in which it failed may lack its other samples
        whole = sum(one.round // case.batch < ran[-1].round // case.batch for one in planned)
        follows = ran[:whole] == planned[:whole] and set(ran[whole:]) <= set(planned[whole:])
    else:
        ended_early = any(row.failed for row in rows) or (
            case.alone_rounds and outcome.speedup.method != case.method
        )
        follows = ran == (planned[: len(ran)] if ended_early else planned)
    if not follows or any(row.adapter != getattr(case, row.role) for row in rows):
        yield f"its {len(ran)} samples do not follow the plan's schedule of {len(planned)}"
    yield from _as_logged(results, case, rows, outcome.speedup)


def _as_logged(results: Results, case: Case, rows: Sequence[Sample], speedup: Speedup) -> Iterator[str]:
    plan = results.plan
    if any(row.contaminated != quiet.disturbed(row, plan.thresholds, case.cores) for row in rows):
        yield "a sample's contamination does not follow from its probes"
    latest = results.last_finished(case)
    if rows[0].attempt != latest.number:
        yield f"it is attempt {rows[0].attempt}, put back after attempt {latest.number} had finished"
    elif latest.speedup != upgrade.recorded(speedup, plan):
        yield "its samples do not give the result that was logged"


def _outputs(plan: Plan, outcome: Outcome) -> Iterator[str]:
    case, rows = outcome.case, outcome.rows
    if outcome.gates_passed:
        asked = {
            "data_hash": plan.slices[case.slice].data_hash,
            "candidates_hash": candidates_hash(case.work),
            "execution_contract": case.work.terms.execution,
            "cache_mode": case.cache_mode,
        }
        yield from (
            f"its {name} is not the plan's"
            for name, value in asked.items()
            if rows[0][name].partition(", ")[0] != value
        )
    # With no oracle, two functions' floats may differ by dust, so each is held only to its own.
    passed = {
        ((row.execution_contract, case.has_oracle or row.role), row.output_digest)
        for row in rows
        if row.parity == gates.PASS
    }
    if isinstance(case.work, OnStrategy) and len(passed) > len(dict(passed)):
        yield "samples that passed parity have different outputs"


def _derived(campaign: Campaign, results: Results, samples: pa.Table) -> Iterator[str]:
    remedy = "`finazsm report` derives it afresh"
    try:
        if not read_table(campaign.path / "samples.parquet").equals(samples):
            yield f"altered: samples.parquet is not the case files joined; {remedy}"
    except (OSError, ValueError):
        yield f"missing or damaged: samples.parquet; {remedy}"
    try:
        stored = json.loads((campaign.path / "campaign.json").read_bytes())
        files = dict(stored["files"])
    except (OSError, ValueError, KeyError, TypeError):
        yield f"missing or damaged: campaign.json; {remedy}"
        return
    for key, value in summary(results).items():
        if stored.get(key) != value:
            yield from (f"altered: campaign.json, {fault}" for fault in _changes(key, stored.get(key), value))
    for name, digest in files.items():
        if not (campaign.path / name).is_file():
            yield f"missing: {name}; {remedy}"
        elif file_digest(campaign.path / name) != digest:
            yield f"altered: {name}; {remedy}"


def _changes(place: str, stored: Any, true: Any) -> Iterator[str]:
    if isinstance(stored, list) and isinstance(true, list):
        if len(stored) != len(true):
            yield f"{place} has {len(stored)} entries, and should have {len(true)}"
        else:
            for a, b in zip(stored, true, strict=True):
                yield from _changes(b.get("case_id", place) if isinstance(b, dict) else place, a, b)
    elif isinstance(stored, dict) and isinstance(true, dict):
        for key, value in true.items():
            yield from _changes(f"{key} of {place}", stored.get(key), value)
    elif stored != true:
        yield f"{place} is {stored!r}, and the samples give {true!r}"
