import json
import re
import shutil

import pyarrow.parquet as pq
import pytest
from driving import User, write_bars

from finazsm.campaign.folder import Campaign
from finazsm.campaign.verify import problems
from finazsm.judge.gates import GATES
from finazsm.market.synthetic import synthetic

RUN = "campaign", "--plan", "mine.json"
WRONG = (
    "import finazsm\ndef run(w):\n    f = finazsm.run('ORACLE', w)\n    return f | {'fee': f['fee'] + 1}\n"
)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("original"))
    write_bars(user.folder / "my data" / "K O's.csv", synthetic(400))
    user.write("wrong.py", WRONG)
    user.plan(
        {"subjects": ["ORACLE"], "bars": [300], "rounds": 6},
        {"subjects": ["wrong.py:run", "VTA_PIPELINE"], "bars": [300]},
        {"scenario": "B00", "subjects": ["VTA_PIPELINE"], "reference": "ORACLE", "bars": [10]},
    )
    user.said = user.snakemake("--cores", 8, "campaign", "--config", "plan=mine.json", "data=my data").stderr
    return user


@pytest.fixture
def done(original, tmp_path):
    """A user with a finished campaign."""
    shutil.copytree(original.folder, tmp_path, dirs_exist_ok=True)
    return User(tmp_path)


def stamps(user):
    return {path: path.stat().st_mtime_ns for path in user.campaign.rglob("*") if path.is_file()}


def test_cases_run_one_at_a_time_in_the_plans_order_whatever_cores_says(original):
    planned = [case["id"] for case in json.loads((original.campaign / "plan.json").read_text())["cases"]]
    events = sorted(
        original.events("started") + original.events("finished"), key=lambda event: event["at_ns"]
    )
    assert [event["case"] for event in events] == [case for case in planned for _ in range(2)]
    assert re.findall(r"^\[(\d)/4, about", original.said, re.MULTILINE) == list("1234")
    assert "Waiting for another" not in original.said


def test_it_ends_with_the_answer(original):
    verdict = " ".join(original.said.strip().split("\n\n")[-1].split())
    assert "Oracle" in verdict and verdict in (original.campaign / "report.md").read_text()


def test_the_files_hold_what_the_contract_names(original):
    samples, summary = pq.read_table(original.campaign / "samples.parquet").to_pylist(), original.summary()
    always = "case_id adapter role round warmup order_seed position_in_pair"
    always += " wall_ns startup_ns cpu_ns rss_peak_bytes output_digest"
    assert all(
        row[name] is not None for row in samples for name in [*always.split(), *(g.name for g in GATES)]
    )
    assert {row["container_startup_ns"] for row in samples} == {summary["image"]} == {None}
    assert summary["n_samples"] == len(samples) == 17  # the oracle is not run again as the reference of B00
    assert summary["elapsed_ns"] > sum(row["wall_ns"] + row["startup_ns"] for row in samples)
    published = {speedup["subject"]: speedup["published"] for speedup in summary["speedups"]}
    assert published == {"ORACLE": True, "VTA_PIPELINE": True, "wrong.py:run": False}
    assert [check["passed"] for check in summary["parity"]] == [True]
    assert "fee rounding" in (original.campaign / "report.md").read_text()


def test_a_finished_campaign_runs_nothing_even_after_its_plan_file_changed(done):
    done.plan({"subjects": ["ORACLE"], "bars": [50]})
    before = stamps(done)
    assert "has changed since" in done.finazsm(*RUN).stderr
    assert stamps(done) == before


def test_neither_forceall_nor_report_measures(done):
    before = done.cases()
    done.finazsm(*RUN, "--", "--forceall")
    assert done.cases() == before
    next(done.campaign.glob("cases/*ORACLE*")).unlink()
    done.snakemake("report")
    assert len(done.events("started")) == 4
    assert done.summary()["complete"] is False
    assert "3 of 4" in (done.campaign / "report.md").read_text()[:600]
    assert "3 of 4 cases measured; about" in done.finazsm("status").stdout


def test_deleting_a_case_measures_only_that_case_and_the_report_shows_both_attempts(done):
    (file,), before, prepared = done.campaign.glob("cases/*wrong*"), done.cases(), stamps(done)
    file.unlink()
    assert "expected outputs" not in done.finazsm(*RUN).stderr
    assert [name for name, content in done.cases().items() if content != before[name]] == [file.name]
    assert all(
        stamps(done)[path] == stamp for path, stamp in prepared.items() if path.parent.parent.name == "work"
    )
    assert [(e["case"], e["attempt"]) for e in done.events("finished")][4:] == [(file.stem, 2)]
    done.finazsm("verify", done.campaign)
    file.write_bytes(before[file.name])
    assert "put back after attempt 2" in done.finazsm("verify", done.campaign, status=1).stdout


def test_a_truncated_case_is_named_and_the_same_command_mends_it(done):
    (file,) = done.campaign.glob("cases/B00*")
    file.write_bytes(file.read_bytes()[:100])
    assert f"{file.name}: damaged" in done.finazsm("report", status=2).stderr
    shutil.rmtree(done.campaign / "work")
    said = done.finazsm(*RUN).stderr
    assert f"{file.name} was damaged" in said
    assert "the oracle works out its expected outputs: 1." in said
    assert len(list(done.campaign.glob("damaged/*"))) == 1
    done.finazsm("verify", done.campaign)


def test_changed_data_stops_the_run_but_the_same_bars_saved_again_do_not(done):
    file = done.folder / "my data" / "K O's.csv"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    done.finazsm(*RUN)
    write_bars(file, synthetic(400, seed=5))
    next(done.campaign.glob("cases/B00*")).unlink()
    before = stamps(done)
    assert "has changed" in done.finazsm(*RUN, status=2).stderr
    assert stamps(done) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("campaign --config plan=huge", "Unknown plan 'huge'"),
        ("report --config campaign=gone", "Unknown campaign 'gone'"),
        ("campaign_smoke --config data=2024_01", "2024_01"),
        ("campaign_smoke --config qiuet=warn", "no key 'qiuet'"),
        ("campaign --config plan=mine.json quiet=enforce", "froze with quiet warn"),
        ("campaign --config plan=mine.json data=tmp", "froze on my data"),
    ],
)
def test_bad_input_leaves_every_result_as_it_was(done, arguments, message):
    before = stamps(done)
    assert message in done.snakemake(*arguments.split(), status=2).stderr
    assert stamps(done) == before
    assert len(list(done.campaign.parent.glob("*-*"))) == 1


def test_a_dry_run_freezes_nothing(user):
    assert "cases, about" in user.snakemake("--dry-run", "campaign_smoke").stderr
    assert not (user.folder / "results").exists()


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def first_case(folder):
    return min(folder.glob("cases/*"))


def without_line(path, number):
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:number] + lines[number + 1 :]))


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (lambda f: first_case(f).unlink(), "missing: cases/B00"),
        (lambda f: shutil.copy(first_case(f), f / "cases/more.parquet"), "extra: cases/more.parquet"),
        (lambda f: pq.write_table(pq.read_table(first_case(f))[:1], first_case(f)), "altered: cases/B00"),
        (lambda f: edit(f / "plan.json", '"rounds": 6', '"rounds": 4'), "plan.json was altered"),
        (lambda f: without_line(f / "attempts.jsonl", 2), "attempts.jsonl was altered"),
        (lambda f: edit(f / "campaign.json", '"published": false', '"published": true'), "published of B02"),
        (
            lambda f: edit(f / "campaign.json", '"coverage": 0.96875', '"coverage": 0.95'),
            "the samples give 0.96875",
        ),
        (lambda f: edit(f / "report.md", "×", "0×"), "altered: report.md"),
        (lambda f: shutil.copy(first_case(f), f / "samples.parquet"), "altered: samples.parquet"),
    ],
)
def test_verify_works_on_a_bare_copy_and_names_what_is_off(original, tmp_path, tamper, message):
    copy = shutil.copytree(original.campaign, tmp_path / "copy", ignore=shutil.ignore_patterns("work"))
    assert problems(Campaign(copy)) == []
    tamper(copy)
    (found,) = problems(Campaign(copy))
    assert message in found


def test_verify_needs_no_engine(original, user):
    for engine in ("vector_ta", "nautilus_trader", "numba", "snakemake"):
        user.write(f"{engine}.py", "raise ImportError")
    assert "is whole" in user.finazsm("verify", original.campaign).stdout


def test_history_joins_campaigns_only_on_the_same_data(done):
    done.plan({"subjects": ["VTA_PIPELINE"], "bars": [300]})
    done.measure(new=True, data="my data")
    write_bars(done.folder / "my data" / "K O's.csv", synthetic(400, seed=5))
    done.measure(new=True, data="my data")
    lines = json.loads(done.finazsm("history", "WARM_DATA-VTA_PIPELINE", "--json").stdout)
    assert sorted(len(line["campaigns"]) for line in lines) == [1, 2]


def test_every_scenario_and_cache_mode_has_parity_with_the_oracle(user):
    def entry(scenario, **fields):
        return {"scenario": scenario, "subjects": ["VTA_PIPELINE"], "bars": [1100]} | fields

    user.plan(
        entry("B02", cache_modes=["COLD_PROCESS_FULL", "WARM_FEATURES", "INTENT_REPLAY"], strategies=["P06"]),
        entry("B03", assets=2, controls=["same_dates_real_unequal_n"]),
        entry("B04", fractions=[0.5], strategies=["P04"], bars=[4400]),
        entry("B05", timeframes=["5m"]),
        entry("B06", strategies=["P11"], candidates=[12]),
        entry("B08", subjects=["VTA_BATCH"], reference="VTA_SCALAR", grid=4, indicators=["rsi"]),
        entry("B09", subjects=["VTA_PROCESSES"], reference="VTA_THREADS", grid=20, sweeps=[3], cores=2),
        entry("B10", subjects=["ORACLE"], strategies=["P02"], candidates=[4], executions=["same_close"]),
    )
    user.measure()
    assert [speedup["reason"] for speedup in user.summary()["speedups"]] == [None] * 14
