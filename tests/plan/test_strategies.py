"""Strategy files, candidates and portfolios in a plan, and what a plan file asks in vain."""

import json
import os
from pathlib import Path

import pytest

from finazsm.campaign import upgrade
from finazsm.campaign.start import CampaignOptions, draft
from finazsm.errors import BadInput
from finazsm.market.synthetic import gapped
from finazsm.plan.catalog import plan_name
from finazsm.plan.entry import Tuned
from finazsm.plan.model import Plan
from finazsm.plan.schedule import digest
from finazsm.plan.strategies import Strategies
from finazsm.plan.universe import Universe
from finazsm.report.render import render
from finazsm.report.results import Results

RULES = """
params = {p = 5, q = 2}
grid = {p = [3, 4, 5], q = [2, 3]}
rules = {long = "sma(close, q) > sma(close, p)"}
"""


def entry(scenario="B02", **fields):
    return {"scenario": scenario, "subjects": ["FUSED"], "reference": "FUSED", "bars": [100]} | fields


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return str(path)


def report_of(plan):
    return render(Results("mine-1", plan, [], plan.cases, {}, 0))["report.md"].decode()


def test_plain_names_give_the_cases_of_the_ids(plan_of):
    plain = plan_of(entry(subjects=["fused"], strategies=["ema-cross"]))
    assert plain == plan_of(entry(strategies=["P01"]))


def test_two_files_of_one_stem_never_collide_and_their_text_is_frozen(plan_of, tmp_path):
    files = [written(tmp_path / f"{p}" / "P01.toml", RULES + f"# {p}\n") for p in "ab"]
    plan = plan_of(entry(strategies=[*files, "P01"]), entry("B06", strategies=files, candidates=[2]))
    assert len({case.id for case in plan.cases}) == len({case.expected_name for case in plan.cases}) == 5
    assert len(json.loads(plan.to_json())["candidates"]) == 2
    for file in files:
        Path(file).unlink()
    assert Plan.from_dict(json.loads(plan.to_json())) == plan
    assert all(f"# {p}\n" in report_of(plan) for p in "ab")


@pytest.mark.parametrize(
    ("name", "pinned"),
    [
        ("P01", "a442e5b273eefca9"),
        ("P02", "619b9b2a29b24019"),
        ("P04", "23d60b6193f45296"),
        ("P06", "09c8ec0e7d6ea5af"),
        ("P11", "8d145a8b2b841e02"),
    ],
)
def test_the_first_five_strategies_keep_their_candidates(name, pinned):
    assert digest([one.params for one in Strategies({}).candidates(Tuned(id=name))])[:16] == pinned


def test_a_param_given_to_a_sweep_holds_in_every_candidate(plan_of, tmp_path):
    file = written(tmp_path / "mine.toml", RULES)
    plan = plan_of(entry("B06", strategies=[file, {"id": file, "params": {"q": 7}}], candidates=[3]))
    held, free = sorted(
        Plan.from_dict(json.loads(plan.to_json())).cases, key=lambda case: not case.work.fixed
    )
    assert sorted((one.params["p"], one.params["q"]) for one in held.work.candidates) == [
        (3, 7),
        (4, 7),
        (5, 7),
    ]
    assert all(one.params["q"] < 7 for one in free.work.candidates)


def test_a_plans_grid_may_go_by_the_plain_name(plan_of):
    plan = plan_of(entry("B06", candidates=[1]), grids={"ema-cross": {"fast": [7]}})
    assert plan.cases[0].work.candidates[0].params == {"fast": 7, "slow": 26}
    assert not plan.warnings


def test_what_an_engine_cannot_do_is_declared_in_its_own_words(plan_of, tmp_path):
    mine = written(tmp_path / "mine.py", "def run(w): ...") + ":run"
    plan = plan_of(entry("B11", subjects=["FUSED", "VTA_PIPELINE", mine], strategies=["rsi-dip-stop"]))
    assert [(case.subject, case.dataset) for case in plan.cases] == [("FUSED", "GAPPED00")]
    assert list(plan.absent) == ["VTA_PIPELINE", mine]
    assert [(d.code, d.reason) for d in plan.declarations] == [
        ("NOT_APPLICABLE", r) for r in plan.absent.values()
    ]
    assert '"exits"' in plan.absent[mine]


def test_portfolios_grow_from_one_asset_to_a_hundred_gapped_ones(plan_of):
    plan = plan_of(entry("B12"))
    assert sorted(case.assets for case in plan.cases) == [1, 10, 100]
    ten = Universe().bars(next(part for part in plan.slices.values() if len(part.assets) == 10))
    assert ten.assets[3].data_hash() == gapped(100, 1729 + 3).data_hash()


def test_the_drills_are_checked_with_their_own_strategies(plan_of):
    plan = plan_of({"scenario": "B00", "subjects": ["FUSED"], "reference": "ORACLE", "drills": True})
    assert {c.dataset for c in plan.cases if not c.timed} >= {"DRILL_BRACKET", "DRILL_SHARE", "DRILL_TRAIL"}
    assert Plan.from_dict(json.loads(plan.to_json())) == plan


def test_threads_and_processes_take_the_indicators_asked_for(plan_of):
    pools = {"subjects": ["VTA_THREADS"], "reference": "VTA_THREADS", "grid": 3}
    assert {c.work.name for c in plan_of(entry("B09", indicators=["ema"], **pools)).cases} == {"ema"}


def test_what_a_plan_file_asks_in_vain_is_named_in_the_terminal_and_the_report(tmp_path, capsys):
    fields = {"symbol": "KO", "grids": {"P99": {"a": [1]}}, "matrix": [entry(candidates=[5], period=3)]}
    text = json.dumps(fields).replace('"bars"', '"bars": [7], "bars"')
    plan = draft(CampaignOptions(written(tmp_path / "mine.json", text)))
    said, report = capsys.readouterr().err, report_of(plan)
    for words in ("'bars' is given twice", "symbol is 'KO'", "grids has 'P99'", "ignores candidates, period"):
        assert words in said
        assert words in report.split("## Answers")[0]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (entry("B03", assets=10**8), "100,000,000 combinations"),
        (entry(bars=list(range(1, 2001)), strategies=["P01"] * 1000), "2,000,000 combinations"),
        (entry("B12", assets=1000, bars=[10**6]), "more than 100,000,000 bars in all"),
    ],
)
def test_a_huge_plan_is_refused_before_anything_is_made(plan_of, fields, message):
    with pytest.raises(BadInput, match=message):
        plan_of(fields)


def test_more_cores_than_the_machine_has_are_declared(plan_of):
    (declared,) = plan_of(entry(), entry(cores=len(os.sched_getaffinity(0)) + 1)).declarations
    assert (declared.code, "this machine has" in declared.reason) == ("RESOURCE_LIMIT", True)


def test_names_that_differ_only_in_their_vowel_signs_are_two_plans():
    assert plan_name("योजना") != plan_name("याजनी")


def test_a_campaign_of_a_later_method_asks_for_an_upgrade(plan_of):
    with pytest.raises(BadInput, match=r"method 99.*Upgrade"):
        upgrade.plan(json.loads(plan_of(entry()).to_json()) | {"method_version": 99})
