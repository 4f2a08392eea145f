import json
import sys
from collections import Counter
from functools import cache

import pytest
from driving import write_bars
from support import CLASSICS, ROOT

from finazsm.campaign.start import CampaignOptions, draft
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.description import Builtin
from finazsm.engines.protocol import CacheMode
from finazsm.errors import BadInput
from finazsm.market.synthetic import synthetic
from finazsm.plan import catalog
from finazsm.plan.model import Plan
from finazsm.plan.settings import requested
from finazsm.trading.contract import INDICATORS


@cache
def full():
    return draft(CampaignOptions("full"))


def entry(scenario="B02", **fields):
    return {"scenario": scenario, "subjects": ["VTA_PIPELINE"], "bars": [1000]} | fields


def codes(plan):
    return {declaration.code for declaration in plan.declarations}


def test_the_full_plan_measures_what_it_promises_in_the_time_it_promises():
    plan = full()

    flat = [
        case.flat() | {"subject": subject}
        for case in plan.cases
        for subject in [one.adapter for one in case.entrants if one.role == "subject"] or [case.subject]
    ]

    def has(**fields):
        return any(fields.items() <= case.items() for case in flat)

    assert {case.cache_mode for case in plan.cases} == set(CacheMode)
    for scenario in ("B00", "B01", "B02", "B03", "B04", "B05", "B06", "B07", "B10"):
        assert any(case["scenario"] == scenario and case["subject"].startswith("NT_") for case in flat)
    for name in INDICATORS:
        assert has(indicator=name, bars=10**7, subject="VTA_BATCH", reference="VTA_SCALAR")
        assert all(has(indicator=name, bars=10**6, subject=other) for other in ("CANONICAL", "VTA_STREAM"))
    assert all(has(strategy=s, bars=10**6, subject=a) for s in CLASSICS for a in ("NT_FEATURES", "NT_ONLINE"))
    assert has(candidates=10_000, subject="VTA_PIPELINE")
    assert has(candidates=100, subject="NT_FEATURES")
    assert plan.estimate_s < 90 * 60


def test_a_plan_survives_its_file_and_each_case_is_balanced():
    plan = full()
    assert Plan.from_dict(json.loads(plan.to_json())) == plan
    assert [case.scenario for case in plan.cases] != sorted(case.scenario for case in plan.cases)
    for case in (case for case in plan.cases if not case.is_heat):
        orders = Counter(case.sequence[case.warmup_rounds :])
        assert orders.total() == case.rounds
        assert orders["AB"] == orders["BA"] or not case.timed


def test_a_plan_is_the_same_each_time_and_always_has_an_a_a_control(plan_of):
    plan = plan_of(entry(subjects=["ORACLE"]))
    assert plan == plan_of(entry(subjects=["ORACLE"]))
    assert sorted(case.subject for case in plan.cases) == ["ORACLE", "VTA_PIPELINE"]


def test_the_size_of_a_case_fixes_its_rounds(plan_of):
    grid = entry("B08", subjects=["VTA_BATCH"], reference="VTA_SCALAR", bars=[10**6], grid=32)
    plan = plan_of(entry(subjects=["NT_ONLINE"], bars=[10_000, 20_000]), entry(), entry("B00"), grid)
    rounds = {(c.scenario, c.bars): (c.warmup_rounds, c.rounds) for c in plan.cases}
    assert rounds == {
        ("B02", 10_000): (3, 20),
        ("B02", 20_000): (0, 6),
        ("B02", 1000): (3, 20),
        ("B00", 1000): (0, 1),
        ("B08", 10**6): (3, 20),
    }


def test_only_a_slow_starters_short_rounds_are_prepared_in_pairs(plan_of):
    plan = plan_of(entry(subjects=["NT_ONLINE", "FUSED"], bars=[10_000, 10**6]))
    assert [(c.subject, c.bars) for c in plan.cases if c.batch > 1] == [("NT_ONLINE", 10_000)]


def test_candidates_are_distinct_valid_and_never_repeated_to_reach_k(plan_of):
    listed = [(c["fast"], c["slow"]) for c in json.loads(full().to_json())["candidates"]["P01"]]
    assert len(set(listed)) == 10_000
    assert all(fast < slow for fast, slow in listed)
    plan = plan_of(entry("B06", candidates=[3, 4]), grids={"P01": {"fast": [2, 3, 3, 3.0], "slow": [3, 4]}})
    assert [len(case.work.candidates) for case in plan.cases] == [3]
    assert codes(plan) == {"INSUFFICIENT_DISTINCT_CANDIDATES"}


def test_a_slow_or_big_cell_is_declared_until_the_user_raises_the_limit(plan_of, monkeypatch):
    matrix = entry(), entry(subjects=["NT_ONLINE"], bars=[10**6])
    assert codes(plan_of(*matrix, time_limit="1m")) == {"TIME_LIMIT"}
    assert codes(plan_of(*matrix, time_limit="1h")) == set()
    monkeypatch.setenv("BENCH_MEM_LIMIT", "900m")
    (declared,) = plan_of(*matrix).declarations
    assert declared.code == "RESOURCE_LIMIT"
    assert "about" in declared.reason


def test_what_an_adapter_cannot_do_is_declared_with_the_remedy(plan_of, monkeypatch):
    monkeypatch.setitem(
        BUILTINS, "ABSENT", Builtin("absent:Absent", "Absent", "", needs="no_such_engine", package="engine")
    )
    monkeypatch.setenv("FINAZSM_AVX2_ENV", "nowhere")
    plan = plan_of(
        entry(subjects=["VTA_PIPELINE", "ABSENT", "NT_ONLINE"], cache_modes=["INTENT_REPLAY"]),
        entry("B08", subjects=["VTA_AVX2@avx2", "VTA_AVX2"], reference="VTA_SCALAR"),
    )
    assert len(plan.cases) == 1
    found = [(d.code, "pip install engine" in d.reason, "make avx2" in d.reason) for d in plan.declarations]
    assert (
        found
        == [("ADAPTER_UNAVAILABLE", True, False), ("NOT_APPLICABLE", False, False)]
        + [("KERNEL_UNAVAILABLE", False, True)] * 2
    )


def test_an_avx2_environment_without_the_build_names_the_make_target(plan_of, monkeypatch):
    monkeypatch.setenv("FINAZSM_AVX2_ENV", sys.executable)
    plan = plan_of(entry(), entry("B08", subjects=["VTA_AVX2@avx2"], reference="VTA_SCALAR"))
    (declared,) = plan.declarations
    assert declared.code == "KERNEL_UNAVAILABLE"
    assert "`make avx2` to its end" in declared.reason


def test_real_series_are_never_padded_and_odd_symbols_stay_out_of_paths(plan_of, tmp_path):
    write_bars(tmp_path / "data" / "a b'$(x).csv", synthetic(300))
    write_bars(tmp_path / "data" / "日本.csv", synthetic(400, idle=20))
    plan = plan_of(entry(bars=[5000]), entry("B03", bars=[200]), data=tmp_path / "data")
    assert codes(plan) == {"INSUFFICIENT_BARS", "ASSET_COUNT_LIMITED"}
    sizes = sorted((c.arm or "", c.dataset[0], c.bars) for c in plan.cases)
    dates = "same_dates_real_unequal_n"
    assert sizes == [
        ("", "日", 400),
        ("equal_n", "a", 200),
        ("equal_n", "日", 200),
        (dates, "a", 200),
        (dates, "日", 167),
    ]
    assert all(
        name.replace("-", "").replace("_", "").isalnum() and name.isascii()
        for name in [c.id for c in plan.cases]
    )


def test_reset_and_continue_take_the_same_appended_bars(plan_of):
    plan = plan_of(entry("B04", bars=[1100], fractions=[0.5]))
    spans = {c.arm: (plan.slices[c.slice].start, c.work.split, plan.slices[c.slice].stop) for c in plan.cases}
    assert spans == {"window": (0, 0, 500), "reset_flat": (500, 0, 600), "continue": (0, 500, 600)}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"subjects": ["NAUTILAS"]}, "Unknown adapter 'NAUTILAS'"),
        ({"bars": [-5]}, r"matrix\[0\].bars\[0\]"),
        ({"sizes": [5]}, "sizes"),
        ({"scenario": "B99"}, "B99"),
        ({"strategies": ["P03"]}, "no strategy 'P03'"),
        ({"cache_modes": ["OPT_FULL"]}, "Nothing can be measured"),
    ],
)
def test_a_mistake_in_a_plan_file_is_named(plan_of, fields, message):
    with pytest.raises(BadInput, match=message):
        plan_of(entry() | fields)


def test_a_broken_catalog_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "CATALOG", tmp_path / "benchmark_plan.json")
    catalog.CATALOG.write_text('{"plans": {,}')
    with pytest.raises(BadInput, match=r"benchmark_plan\.json: Invalid JSON.* line 1"):
        draft(CampaignOptions("smoke"))


def test_the_published_schema_is_the_one_that_is_enforced():
    stored = json.loads((ROOT / "catalog" / "benchmark_plan.schema.json").read_text())
    assert stored == catalog.Catalog.model_json_schema(), "run: python -m finazsm.plan.catalog"


@pytest.mark.parametrize(
    ("name", "value"), [("BENCH_CPUS", "1.5"), ("BENCH_CPUSET", "one"), ("BENCH_MEM_LIMIT", "lots")]
)
def test_a_bad_limit_is_named(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    with pytest.raises(BadInput, match=name):
        requested()
