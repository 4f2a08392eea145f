"""Campaigns that released versions stored. Never regenerate them: add one for each new format."""

import json
import shutil
from pathlib import Path

import pytest
from support import ROOT

from finazsm.campaign.start import CampaignOptions, draft

STORED = sorted(Path(__file__).with_name("stored").iterdir())
HALF = Path(__file__).with_name("half-finished")  # killed after three of its ten cases
HALF_RACE = Path(__file__).with_name("half-finished-race")  # method version 2, killed after two of four cases
PUBLISHED = sorted(plan.parent for plan in ROOT.glob("results/published/*/plan.json"))


@pytest.mark.parametrize("stored", STORED + PUBLISHED, ids=lambda p: p.name)
def test_a_stored_campaign_renders_and_verifies_with_the_same_figures(stored, user):
    copy = shutil.copytree(stored, user.folder / "copy")
    user.finazsm("report", "--campaign", copy)
    user.finazsm("verify", copy)
    then, now = (json.loads((folder / "campaign.json").read_text()) for folder in (stored, copy))
    for key in ("n_samples", "elapsed_ns", "data_hash", "declarations"):
        assert now[key] == then[key]
    for old, new in zip(then["speedups"], now["speedups"], strict=True):
        assert {key: new[key] for key in old if key != "reason"}.items() <= old.items()


@pytest.mark.parametrize("published", PUBLISHED, ids=lambda p: p.name)
def test_a_published_campaign_verifies_as_committed_and_holds_no_bars(published, user):
    assert (published / "report.html").exists()
    assert not (published / "work").exists()
    user.finazsm("verify", published)


def test_a_half_finished_campaign_of_format_1_resumes_and_keeps_what_it_measured(user):
    copy = shutil.copytree(HALF / "campaign", user.folder / "results/bench/every-kind-20261227T064740")
    before = user.cases()
    user.finazsm("campaign", "--campaign", copy.name)
    user.finazsm("verify", copy)
    summary = user.summary()
    assert (len(before), summary["n_cases"]) == (3, 10)
    assert before.items() <= user.cases().items()
    assert [check["passed"] for check in summary["parity"]] == [True] * 2
    assert [speedup["failed_gates"] for speedup in summary["speedups"]] == [[]] * 8


def test_a_half_finished_race_on_a_portfolio_resumes_under_the_command_that_began_it(user):
    pytest.importorskip("vectorbt")
    copy = shutil.copytree(
        HALF_RACE / "campaign", user.folder / "results/bench/race-dip-cc9c27ea-20261230T111537"
    )
    shutil.copytree(HALF_RACE / "stocks", user.folder / "stocks")
    shutil.copy(HALF_RACE / "dip.toml", user.folder)
    before = user.cases()
    flags = "--data", "stocks", "--portfolio", "--engines", "oracle,vectorbt,nautilus", "--on-noise", "warn"
    answer = json.loads(user.finazsm("race", "dip.toml", *flags, "--json").stdout)
    user.finazsm("verify", copy)
    assert Path(answer["campaign"]).name == copy.name
    assert len(before) == 2
    assert before.items() <= user.cases().items()
    assert [(one["fills"], one["published"]) for one in answer["engines"]] == [(12, True)] * 4


def test_every_kind_of_work_keeps_the_case_id_and_the_expected_output_that_format_1_gave_it():
    then = json.loads((HALF / "campaign/plan.json").read_text())
    plan = draft(CampaignOptions(str(HALF / "every-kind.json")))
    now = json.loads(plan.to_json())
    assert [case["id"] for case in now["cases"]] == [case["id"] for case in then["cases"]]
    assert now["candidates"] == then["candidates"]
    assert {case.expected_name for case in plan.cases} == {
        f.stem for f in HALF.glob("campaign/work/expected/*")
    }
