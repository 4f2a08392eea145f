"""Campaigns whose samples are written by hand, so that every answer is known beforehand."""

import json
from dataclasses import replace

from finazsm.judge.gates import GATES
from finazsm.judge.outcome import judge
from finazsm.judge.quiet import CAUSES
from finazsm.judge.samples import ORDERS, Sample
from finazsm.plan.flat import FIRST, LATER, SharedInputs
from finazsm.plan.model import Case, Plan, Slice, Source, Thresholds
from finazsm.plan.schedule import digest
from finazsm.plan.settings import settings
from finazsm.report.results import Results

MS = 1_000_000
DRIFT = (1.0, 0.9, 1.1, 0.95, 1.05)  # of a side's time, round by round
VERSIONS = json.dumps({"finazsm": "0.1.0", "engine": "1"})
HOSTILE = '=1|2 `a` ``` *b* [c](d) $\\nope{$ 株\n</script><b>"e"</b><img src=x> ' + "W" * 90
USUAL = {
    "dataset": "SYNTH00",
    "bars": 1000,
    "strategy": "P01",
    "control": None,
    "timeframe": None,
    "cache_mode": "WARM_DATA",
    "reference": "VTA_PIPELINE",
    "cores": 1,
    "allocator": "default",
    "warmup_rounds": 0,
    "rounds": 5,
    "estimate_s": 1,
    "estimate_bytes": 1,
}


def case(scenario, subject, start=0, **fields):
    """With the slice that it runs on."""
    fields = USUAL | ({"strategy": None} if "indicator" in fields else {}) | fields
    symbol, bars = fields["dataset"], fields["bars"]
    part = Slice(
        f"{symbol}-{start}-{bars}",
        symbol,
        symbol.startswith("SYNTH"),
        start,
        start + bars,
        None,
        bars,
        "hash",
    )
    sequence = [("AB", "BA")[number % 2] for number in range(fields["rounds"] + fields["warmup_rounds"])]
    name = f"{scenario}-{digest([subject, start, fields])[:10]}"
    raw = FIRST | LATER | fields | {"id": name, "scenario": scenario, "subject": subject, "slice": part.id}
    shared = SharedInputs({}, {"P01": [{"fast": 2, "slow": 3 + place} for place in range(raw["candidates"])]})
    return Case.from_flat(raw | {"sequence": sequence, "timed": scenario != "B00"}, shared), part


def samples(case, subject_ns, reference_ns=MS, both=None, subject=None, reference=None):
    """The subject's time drifts and the reference's does not. A list holds a value for each round."""
    rows = []
    for number, order in enumerate(case.sequence):
        for position, role in enumerate(ORDERS[order]):
            row = dict.fromkeys(CAUSES, 0)
            row |= {gate.name: gate.must_be or "same" for gate in GATES}
            row |= {"case_id": case.id, "adapter": getattr(case, role), "role": role, "round": number}
            row |= {"warmup": number < case.warmup_rounds, "position_in_pair": position}
            row |= {"process_ns": 500 * MS, "usable_cores": 2, "startup_ns": 200 * MS, "fills": 10}
            row |= {"rss_peak_bytes": 100 << 20, "output_digest": "same", "versions": VERSIONS}
            row["wall_ns"] = round(subject_ns * DRIFT[number % 5]) if role == "subject" else reference_ns
            for name, value in ((both or {}) | ((subject if role == "subject" else reference) or {})).items():
                row[name] = value[number] if isinstance(value, list) else value
            rows.append(Sample(**row))
    return rows


def measured(made, *times, **columns):
    return *made, samples(made[0], *times, **columns)


def campaign(*cases, unfinished=(), attempts=None, quiet="warn", **changes):
    every = [*cases, *unfinished]
    slices, planned = {one[1].id: one[1] for one in every}, [one[0] for one in every]
    plan = Plan("mine", settings(quiet, {}), Thresholds(), None, [], slices, [], planned)
    plan = replace(plan, **changes)
    outcomes = [judge(plan, one, rows) for one, _, rows in cases]
    return Results("mine-1", plan, outcomes, [one for one, _ in unfinished], attempts or {}, 10**9)


def hostile_campaign():
    """Awkward text in every place that a user's text can reach."""
    said = {"settings": json.dumps([HOSTILE]), "image": HOSTILE}
    return campaign(
        *(measured(case("B02", HOSTILE, dataset=HOSTILE, bars=n), MS, subject=said) for n in (10, 20)),
        measured(
            case("B02", "X", strategy=HOSTILE),
            MS,
            subject={"error": HOSTILE, "divergence": f"a\n```\n{HOSTILE}"},
        ),
        name=HOSTILE,
        data=HOSTILE,
        sources=[Source(HOSTILE, 20, "hash", {}, 1, 2, [HOSTILE])],
    )
