"""Campaigns whose samples are written by hand, so that every answer is known beforehand."""

import json
from dataclasses import asdict, replace

from finazsm.judge.gates import GATES
from finazsm.judge.heats import Heats
from finazsm.judge.outcome import judge
from finazsm.judge.quiet import CAUSES
from finazsm.judge.samples import ORDERS, Sample, in_heat
from finazsm.plan.costs import Estimate
from finazsm.plan.flat import FIRST, LATER, SharedInputs
from finazsm.plan.heats import Starter, heats
from finazsm.plan.model import Case, Method, Plan, RaceFacts, Slice, Source, Thresholds
from finazsm.plan.schedule import digest
from finazsm.plan.settings import settings
from finazsm.report.performance import Performance
from finazsm.report.results import Results

MS = 1_000_000
DRIFT = (1.0, 0.9, 1.1, 0.95, 1.05)  # of a side's time, round by round
DIVERGED = {"parity": "FAIL", "divergence": "fill 3 is a bar late"}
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


def in_heats(times, columns=None, **changes):
    """Five heats, in which the first adapter is the reference, and the host's speed drifts for all alike."""
    first, part = case("B02", "X", reference=next(iter(times)))
    reference, *others = (Starter(name, Estimate(1, 0, 1, 0), len(DRIFT)) for name in times)
    cases = heats(first, reference, [reference] * ("race" in changes) + others, Method.TURNS)
    plan = Plan("mine", settings("warn", {}), Thresholds(), None, [], {part.id: part}, [], cases, **changes)
    rows, like = [], samples(first, MS)[0]
    for heat, drift in zip(cases, DRIFT, strict=True):
        for place, one in enumerate(heat.entrants):
            time = round(times[one.adapter] * drift)
            own = {
                "case_id": heat.id,
                "adapter": one.adapter,
                "wall_ns": time,
                "cpu_ns": time,
                "profit": -1000,
            }
            own |= {"startup_ns": 2200 * MS if "VECTORBT" in one.adapter else 200 * MS, "prepare_ns": 0}
            for slot in in_heat(heat, place):
                repeats = {"repeat_ns": time, "repeats": 9} if slot.method == Method.TURNS else {}
                rows.append(
                    replace(like, **slot._asdict() | own | repeats | (columns or {}).get(one.adapter, {}))
                )
    met = Heats(plan, cases, rows)
    return Results("mine-1", plan, met.outcomes(), [], {}, 10**9, [met])


def race(times, columns=None):
    """With a heat in a cold mode too, from which come the first results."""
    earned = Performance(
        10, "-10.00", "1.00", 100, [0, 1, 2], [0, 60 * 10**9, 120 * 10**9], [100, 120, 90], [0, 0, 0.25]
    )
    results = in_heats(times, columns, race=RaceFacts(2, asdict(earned)))
    (met,) = results.heats
    cold = replace(met, cases=[replace(one, cache_mode="COLD_PROCESS_FULL") for one in met.cases])
    return replace(results, heats=[cold, met])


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
