import csv
import json
import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy
import pyarrow
import pytest
from driving import eventually, write_bars
from support import oracle_fills

from finazsm.campaign.compare import compare
from finazsm.language.model import Strategy
from finazsm.market.synthetic import synthetic
from finazsm.plan.settings import requested
from finazsm.plan.universe import Universe

HEAD = """
import ctypes, os, pathlib, subprocess, sys, time
import finazsm

def run(workload):
    fills = finazsm.run("ORACLE", workload)
"""


def engine(user, body, name="mine.py"):
    user.write(name, HEAD + "".join(f"    {line}\n" for line in body.splitlines()) + "    return fills\n")
    return f"{name}:run"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("1 / 0", "raised ZeroDivisionError at mine.py line 7"),
        ("raise ValueError(chr(0xD800))", "\\ud800"),
        ("sys.exit(0)", "raised SystemExit"),
        ("os._exit(0)", "crashed with exit status 0"),
        ("os.abort()", "crashed with signal 6"),
        ("workload.close[0] = 1", "may not alter its input"),
        ("ctypes.memset(workload.volume.ctypes.data, 1, 1)", "altered its input"),
        ("fills = [1, 2]", "wrong shape: the adapter returned list"),
        ("del fills['fee']", "the fills lack fee"),
        ("fills['bar'] = fills['bar'][1:]", "one value per fill"),
        ("fills['price'] = fills['price'] / 100", "whole numbers"),
        ("fills['fee'] = fills['quantity'] * fills['price'] // 10_000", "fee rounding"),
    ],
)
def test_a_misbehaving_engine_is_reported_plainly_and_never_published(user, body, reason):
    found = user.compare(engine(user, body), "ORACLE", status=1, rounds=1)
    assert (found["published"], found["value"]) == (False, None)
    assert reason in found["reason"]


def test_a_hanging_engine_is_stopped_with_all_that_it_started(user):
    body = "subprocess.Popen(['sleep', '300'])\ntime.sleep(300)"
    assert (
        "hung"
        in user.compare("ORACLE", engine(user, body), "--time-limit", "4s", status=1, rounds=1)["reason"]
    )
    eventually(lambda: not user.processes())


@pytest.mark.parametrize("then", ["time.sleep(300)", "del hoard"])
def test_an_engine_that_exhausts_its_memory_is_a_result(user, then):
    user.env["BENCH_MEM_LIMIT"] = "300m"
    found = user.compare(engine(user, f"hoard = b'x' * (400 << 20)\n{then}"), "ORACLE", status=1)
    assert "more than 300 MiB of memory" in found["reason"]


def test_both_sides_get_arguments_of_one_length_which_changes_with_the_round(user):
    body = """
if len(workload.close) == 500:
    with open("lengths", "a") as lengths:
        print(len(" ".join(sys.argv)), file=lengths)"""
    mine = engine(user, body)
    user.compare(mine, mine, rounds=4)
    lengths = (user.folder / "lengths").read_text().split()
    assert len(lengths) == 8
    assert lengths[::2] == lengths[1::2]
    assert len(set(lengths)) > 1


def test_one_tick_in_one_fill_in_one_round_is_withheld(user):
    body = """
if len(workload.close) == 500:
    calls = pathlib.Path("calls")
    calls.write_text(calls.read_text() + "x" if calls.exists() else "x")
    fills["price"][5] += calls.read_text() == "xxx"
"""
    found = user.compare(engine(user, body), "ORACLE", status=1, rounds=4)
    assert found["failed_gates"] == ["parity"]
    assert "in round 2: fill 5" in found["reason"]
    assert "varies between rounds" in found["reason"]


def test_an_engine_that_remembers_its_answers_never_meets_the_same_question_twice(user):
    body = """
seen, key = run.__dict__.setdefault("seen", set()), workload.close[:20].tobytes()
with open("calls", "a") as calls:
    calls.write(f"{os.getpid()} {len(workload.close)} {key in seen}\\n")
seen.add(key)
"""
    assert user.compare(engine(user, body), "ORACLE", rounds=4)["published"]
    calls = [line.split() for line in (user.folder / "calls").read_text().splitlines()]
    assert len({pid for pid, bars, _ in calls if bars == "500"}) == 4
    assert {remembered for *_, remembered in calls} == {"False"}


def test_a_strategy_of_ones_own_is_held_against_the_other_side(user):
    source = """
import pandas
def buy(workload, late=0):
    at = workload.params["at"] + late
    return pandas.DataFrame({"bar": [at], "side": 1, "quantity": 100, "price": workload.open[at], "fee": 0.0})
def late(workload):
    return buy(workload, 1)
"""
    user.write("my engine@2.py", source)
    own = "--strategy", "BUY", "--param", "at=7"
    assert user.compare("my engine@2.py:buy", "my engine@2.py:buy", *own, rounds=1)["published"]
    found = user.compare("my engine@2.py:late", "my engine@2.py:buy", *own, status=1, rounds=1)
    assert "the reference has bar 7" in found["reason"]
    assert (
        "no strategy 'BUY'" in user.finazsm("compare", "my engine@2.py:buy", "ORACLE", *own, status=2).stderr
    )


def test_fail_above_needs_the_whole_interval_above_the_threshold(user):
    slow = engine(user, "time.sleep(len(workload.close) // 500 * 0.4)")
    assert user.compare(slow, "ORACLE", "--fail-above", 1.05, status=1, rounds=5)["verdict"] == "slower"
    assert user.compare("ORACLE", slow, "--fail-above", 1.05, rounds=5)["verdict"] == "faster"


@pytest.mark.parametrize("by_the_clock", [False, True])
def test_each_side_goes_first_equally_often(monkeypatch, by_the_clock):
    monkeypatch.setattr("finazsm.plan.rounds.SHORT_CASE_S", 0)
    how = {"method": "turns"} if by_the_clock else {"method": "alone", "rounds": 5}
    outcome = compare(
        Universe(), requested("warn"), bars=[500], subjects=["ORACLE"], reference="ORACLE", **how
    )
    firsts = [row.role for row in outcome.rows if not row.position_in_pair and not row.in_turns]
    assert sorted(firsts) == ["reference"] * 3 + ["subject"] * 3
    assert (outcome.speedup.published, outcome.speedup.coverage) == (True, 1 - 2 / 2**6)


def test_limits_on_cores_reach_the_sample(user):
    cpu = min(os.sched_getaffinity(0))
    user.env |= {"BENCH_CPUSET": str(cpu), "BENCH_CPUS": "1"}
    body = f"assert os.sched_getaffinity(0) == {{{cpu}}} and os.environ['RAYON_NUM_THREADS'] == '1'"
    assert user.compare(engine(user, body), "ORACLE", rounds=1)["published"]


def test_an_adapter_runs_in_an_environment_with_only_numpy_pyarrow_and_its_engine(user):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", user.folder / "other"], check=True)
    (site,) = user.folder.glob("other/lib/*/site-packages")
    for package in (numpy, pyarrow):
        for path in Path(package.__file__).parents[1].glob(f"{package.__name__}*"):
            (site / path.name).symlink_to(path)
    (site / "only_there.py").touch()
    mine = engine(user, "import only_there")
    assert user.compare(f"{mine}@other", "VTA_PIPELINE", rounds=1)["published"]
    assert "pip install vector-ta" in user.finazsm("compare", "VTA_PIPELINE@other", "ORACLE", status=2).stderr


def test_an_entry_point_is_an_adapter_and_is_listed(user):
    engine(user, "pass", "plugged.py")
    (user.folder / "plugged-2.5.dist-info").mkdir()
    user.write("plugged-2.5.dist-info/METADATA", "Metadata-Version: 2.1\nName: plugged\nVersion: 2.5\n")
    user.write("plugged-2.5.dist-info/entry_points.txt", "[finazsm.adapters]\nPLUGGED = plugged:run\n")
    user.env["PYTHONPATH"] = str(user.folder)
    assert user.compare("PLUGGED", "ORACLE", rounds=1)["published"]
    listed = {row["name"]: row for row in json.loads(user.finazsm("adapters", "--json").stdout)}
    assert listed["PLUGGED"]["version"] == "plugged 2.5"
    assert len(listed["VTA_PIPELINE"]["cache_modes"]) == 6
    assert "make avx2" in listed["VTA_AVX2@avx2"]["remedy"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare NOPE ORACLE", "Unknown adapter 'NOPE'"),
        ("compare none.py:run ORACLE", "none.py: no such file"),
        ("compare broken.py:run ORACLE", "SyntaxError"),
        ("compare ORACLE@nowhere ORACLE", "no Python at nowhere"),
        ("compare ORACLE ORACLE --bars 0", "bars"),
        ("compare ORACLE ORACLE --cache-mode HOT", "WARM_DATA"),
        ("compare ORACLE ORACLE --rounds 3 --fail-above 1.1", "at least 5 rounds"),
        ("compare ORACLE ORACLE --data KO.csv --bars 301", "KO has 300 bars"),
        ("backtest --data KO.csv --out KO.csv", "overwrite the data"),
        ("backtest --data none.csv", "none.csv"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(user, arguments, message):
    user.write("broken.py", "def run(:")
    write_bars(user.folder / "KO.csv", synthetic(300))
    done = user.finazsm(*arguments.split(), status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_plain_names_in_any_case_and_help_without_types(user):
    flags = "--strategy", "SMA-Cross", "--cache-mode", "warm-data", "--on-noise", "warn"
    found = user.compare("Pipeline", "oracle", *flags, rounds=1)
    assert found["published"] and "-P02-WARM_DATA-VTA_PIPELINE-" in found["case_id"]
    said = user.finazsm("compare", "-h").stdout
    assert "--on-noise" in said and "<bool>" not in said


@pytest.mark.engine
def test_backtest_writes_exact_decimals_in_the_datas_currency(user):
    bars = synthetic(400)
    write_bars(user.folder / "KO.csv", bars)
    user.finazsm(
        "backtest", "--data", "KO.csv", "--strategy", "P02", "--adapter", "NT_ONLINE", "--out", "fills.csv"
    )
    rows = list(csv.DictReader((user.folder / "fills.csv").read_text().splitlines()))
    expected = oracle_fills(bars, Strategy.of("P02"))
    assert list(rows[0]) == ["bar", "timestamp", "side", "quantity", "price", "fee"]
    assert rows[0]["timestamp"].startswith("2001-01-01T")
    for name, scale in {"bar": 1, "side": 1, "quantity": 1, "price": 100, "fee": 100}.items():
        assert [Decimal(row[name]) * scale for row in rows] == expected[name]


def test_calibrate_reports_from_real_comparisons(user):
    flags = "--comparisons", 1, "--plantings", 1, "--rounds", 6, "--bars", 1000, "--json", "--method", "alone"
    found = json.loads(user.finazsm("calibrate", *flags).stdout)
    assert (found["comparisons"], found["expected_rate"]) == (1, 0.03125)
    assert found["timer_floor_ns"] > 0 <= found["smallest_difference"]
    assert [planted["slowdown"] for planted in found["planted"]] == [0.05, 0.2]
