"""Whatever state a campaign's folder is in, the same command gets further or says what to do."""

import json
import os
import shutil
import sys
import time

import pytest
from driving import User
from support import ROOT

from finazsm.campaign import jobs, resume, start
from finazsm.campaign.folder import BENCH, campaigns, find
from finazsm.campaign.run import run
from finazsm.cli.snakemake_inputs import Campaigns
from finazsm.errors import BadInput, verbose
from finazsm.files import locked

ADAPTER = "import finazsm\ndef run(w):\n    return finazsm.run('ORACLE', w)\n"
NAME = "योजना"  # its vowel signs are no letters to Python's \w
RUN = "campaign", "--plan", "mine.json"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("original"))
    user.write("mine.py", ADAPTER)
    user.plan({"subjects": ["mine.py:run"], "reference": "mine.py:run", "bars": [100]}, name=NAME)
    user.env |= {"HOME": "/dev/null/nobody", "XDG_CACHE_HOME": ""}
    user.said = user.finazsm(*RUN)
    return user


@pytest.fixture
def done(original, tmp_path, monkeypatch):
    """A user with a finished campaign, whose folder this process is in too."""
    shutil.copytree(original.folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return User(tmp_path)


@pytest.fixture
def undone(done):
    next(done.campaign.glob("cases/*")).unlink()
    return done


def take_up():
    with resume.running(find()):
        return find()


def test_a_user_without_a_home_sees_progress_and_no_chatter(original):
    said, name = original.said.stderr.splitlines(), original.campaign.name
    assert original.said.stdout == f"results/bench/{name}/report.md\n"
    assert sum(line.startswith("[1/1, about") and "100 bars" in line for line in said) == 1
    assert not any(word in original.said.stderr for word in ("DAG", "profile", "shell", "/dev/null", "\x1b"))
    assert "Building DAG" in (original.folder / ".snakemake" / "log" / f"{name}.log").read_text()


def test_a_plan_named_in_devanagari_is_found_again(done):
    assert done.campaign.name.startswith(NAME)
    assert start.existing(start.CampaignOptions("mine.json")).path.name == done.campaign.name


def test_future_dates_cut_files_and_a_forced_oracle_neither_hide_nor_lose_a_case(undone):
    (bars,) = undone.campaign.glob("work/data/*")
    bars.write_bytes(bars.read_bytes()[:200])
    for path in undone.campaign.rglob("*"):
        os.utime(path, (time.time() + 86_400,) * 2)
    undone.finazsm(*RUN, "--", "--forcerun", "expected")
    assert [event["attempt"] for event in undone.events("finished")] == [1, 2]
    assert [speedup["published"] for speedup in undone.summary()["speedups"]] == [True]
    undone.finazsm("verify", undone.campaign)


@pytest.mark.parametrize("kept", [0, 200])
def test_a_cut_expected_output_is_worked_out_again(undone, kept):
    (file,), campaign = undone.campaign.glob("work/expected/*"), find()
    whole = jobs._expected(campaign, campaign.plan.cases[0])
    file.write_bytes(file.read_bytes()[:kept])
    again = jobs._expected(campaign, campaign.plan.cases[0])
    assert len(whole["bar"])
    assert {name: list(again[name]) for name in again} == {name: list(whole[name]) for name in whole}


@pytest.mark.parametrize("name", ["samples.parquet", "campaign.json", "report.html", "speedups.csv"])
def test_a_cut_derived_file_is_left_for_snakemake_to_make_again(done, name):
    assert (take_up().path / "samples.parquet").exists()
    file = done.campaign / name
    file.write_bytes(file.read_bytes()[:-20])
    assert not (take_up().path / "samples.parquet").exists()


def test_a_cut_report_is_made_again(done):
    whole = (file := done.campaign / "report.md").read_bytes()
    file.write_bytes(whole[:50])
    done.finazsm(*RUN)
    assert file.read_bytes() == whole


def test_a_missing_adapter_refuses_only_a_run_that_needs_it(done):
    (done.folder / "mine.py").unlink()
    take_up()
    next(done.campaign.glob("cases/*")).unlink()
    with pytest.raises(BadInput, match=r"(?s)mine.py: no such file.*Put it back"):
        take_up()


def test_an_adapter_that_stopped_loading_is_not_the_engines_result(undone):
    undone.write("mine.py", ADAPTER.replace("def run", "def renamed"))
    said = undone.finazsm(*RUN, status=2).stderr
    assert "no function or class 'run'" in said
    assert "broke off" not in said
    with verbose(False), pytest.raises(BadInput, match=r"(?s)no function or class 'run'.*Put it back"):
        run(find())  # a caller in Python gets the whole reason
    assert not undone.cases()


def test_a_changed_plan_file_is_noted_but_a_reformatted_one_is_not(done, capsys):
    plan = json.loads((done.folder / "mine.json").read_text())
    for text, noted in (
        (json.dumps(plan, indent=3, sort_keys=True), False),
        (json.dumps(plan | {"rounds": 2}), True),
    ):
        done.write("mine.json", text)
        assert start.choose(start.CampaignOptions("mine.json")).path.name == done.campaign.name
        assert ("has changed since" in capsys.readouterr().err) == noted


def test_a_changed_strategy_file_is_noted_too(done, capsys):
    text = min((ROOT / "catalog" / "strategies").glob("*.toml")).read_text()
    done.plan({"subjects": ["ORACLE"], "reference": "ORACLE", "bars": [100], "strategies": ["my.toml"]})
    for edit, noted in (("", False), ("", False), ("# edited", True)):
        done.write("my.toml", text + edit)
        start.choose(start.CampaignOptions("mine.json"))
        assert ("has changed since" in capsys.readouterr().err) == noted


def test_a_new_campaign_is_the_newest_even_after_one_from_a_clock_that_ran_ahead(done):
    done.campaign.rename(BENCH / f"{NAME}-29990101T000000")
    done.plan({"subjects": ["ORACLE"], "reference": "ORACLE", "bars": [100]}, name=NAME)
    assert start.choose(start.CampaignOptions("mine.json", "new")) == campaigns()[-1]


def test_a_run_that_ends_with_a_case_missing_fails(undone, monkeypatch):
    opened = Campaigns({}, [], is_main=lambda: True)
    opened.wanted.append(find())
    monkeypatch.setattr(os, "_exit", sys.exit)
    with pytest.raises(SystemExit, match="1"):
        opened.conclude()


@pytest.mark.parametrize("typed", ["2024_01", "1e3", "007", "a #1", "[x]", "true"])
def test_config_values_stay_as_typed(typed):
    from snakemake.cli import parse_config

    for entries in ([f"data={typed}"], [f"data='{typed}'"]):
        assert Campaigns(parse_config(entries), entries, bool).config == {"data": typed}


def test_a_job_reads_its_own_case_and_its_attempts(done):
    campaign = find()
    (case,) = campaign.plan.cases
    assert campaign.plan_of(case.id) == campaign.plan
    campaign.log.append("started", case=f"{case.id}0", attempt=1)
    assert campaign.log.starts(case.id) == 1


def test_the_oracle_waits_for_another_campaigns_case(undone):
    (file,) = undone.campaign.glob("work/expected/*")
    file.unlink()
    with locked(undone.folder / "tmp" / "finazsm-machine.lock"), undone.start("finazsm", *RUN) as process:
        assert any("Waiting for another finazsm" in line for line in process.stderr)
        assert not file.exists()
        process.terminate()
