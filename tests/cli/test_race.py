import json
import shlex
from dataclasses import replace
from decimal import Decimal

import pytest
from cli.test_guides import block
from driving import eventually, write_bars
from support import strategy_of

import finazsm
from finazsm.campaign import jobs, start
from finazsm.campaign.results import derive, read_results
from finazsm.campaign.verify import problems
from finazsm.engines.reference_engines import Oracle
from finazsm.market.bars import aligned
from finazsm.market.synthetic import gapped
from finazsm.plan.build import build
from finazsm.plan.catalog import one_entry
from finazsm.plan.settings import settings
from finazsm.plan.universe import Universe
from finazsm.trading.contract import Terms

BRACKET = '[rules]\nlong = "close > open"\n[exits]\nstop = 0.05\ntarget = 0.05\n'
COUNTING = """
import os, finazsm
def run(w):
    with open("calls", "a") as calls:
        calls.write("x" * (len(w.close) == 500))
    if os.path.getsize("calls") == {}:
        os.abort()
    return finazsm.run("ORACLE", w)
"""
TWO_AND_A_CRASH = """
import functools, os, time, finazsm
compiled = functools.cache(lambda: time.sleep(0.3))
def one(w):
    compiled()
    return finazsm.run("ORACLE", w)
two = one
def crashes(w):
    os.abort()
"""
IDLE = """
def run(w):
    return {name: [] for name in ("bar", "side", "quantity", "price", "fee", "symbol")}
run.capabilities = ["exits", "portfolio"]
"""


def test_the_guides_race_ends_in_a_table_and_verifies(user):
    pytest.importorskip("backtrader")
    user.write("dip.toml", block("guides/race-your-strategy.md", "toml"))
    done = user.run(*shlex.split(block("guides/race-your-strategy.md", "sh")))
    title, table, notes, shared, answer, _ = (part.splitlines() for part in done.stdout.split("\n\n"))
    assert shared[-1] == "finazsm's shared order manager made the orders for backtrader."
    assert title[0] == "Buy the dip on 2,000 bars of synthetic prices with gaps"
    assert title[1].startswith("Both engines made the") and len(notes) <= 3
    assert [line.split()[0] for line in table] == ["Engine", "backtrader", "finazsm's", "FUSED"]
    assert answer[0].startswith("backtrader (tuned) takes") and "FUSED" not in answer[0]
    assert done.stderr.index("A first look") < done.stderr.index("A heat of")
    user.finazsm("verify", user.campaign)


def test_a_portfolios_race_shows_a_wrong_engines_profit(user):
    assets = {symbol: gapped(200, seed) for seed, symbol in enumerate(("A", "B"))}
    for symbol, bars in assets.items():
        write_bars(user.folder / "data" / f"{symbol}.csv", bars)
    user.write("bracket.toml", BRACKET)
    user.write("idle.py", IDLE)
    flags = (
        "--data data --portfolio --engines idle.py:run,vta_pipeline,fused --on-noise warn --json --rounds 1"
    )
    answer = json.loads(user.finazsm("race", "bracket.toml", *flags.split()).stdout)
    idle, fused, pipeline = answer["engines"]
    both = aligned(assets)
    ((fills, _, profit),) = Oracle(Terms()).sweep(both, [strategy_of(BRACKET)], both.last_close)
    assert (fused["parity"], fused["fills"], Decimal(fused["profit"]) * 100) == (True, fills, profit)
    assert (idle["ran"], idle["parity"], idle["profit"], idle["paired"]) == (True, False, "0.00", None)
    assert (pipeline["ran"], "stop" in pipeline["reason"]) == (False, True)
    assert answer["both_levels"]["profit"]["stop_first"] == fused["profit"]
    assert answer["both_levels"]["profit"]["high_first"] != fused["profit"]
    assert answer["fastest"] is None


def test_a_killed_race_leaves_no_process_and_resumes_and_a_crash_costs_the_others_nothing(user):
    user.write("mine.py", TWO_AND_A_CRASH)
    engines = "mine.py:one,mine.py:two,mine.py:crashes"
    flags = ["sma-cross", "--engines", engines, "--bars", "500", "--rounds", "2", "--on-noise", "warn"]
    flags += ["--candidates", "2"]
    race = user.start("finazsm", "race", *flags)

    def stopped_after_a_heat():
        measured = any(user.folder.glob("results/bench/[!.]*/cases/*.parquet"))
        return measured and any(one.info["status"] == "stopped" for one in user.processes())

    eventually(stopped_after_a_heat)
    race.kill()
    race.communicate()
    eventually(lambda: not user.processes())
    before = user.cases()
    answer = json.loads(user.finazsm("race", *flags, "--json", "--against", "mine.py:two").stdout)
    assert before.items() <= user.cases().items()
    user.finazsm("verify", user.campaign)
    rows = {one["adapter"].partition(":")[2]: one for one in answer["engines"]}
    assert rows["one"]["paired"] == pytest.approx(rows["one"]["repeat_ns"] / rows["two"]["repeat_ns"])
    assert rows["one"]["first_result_ns"] > 3e8 and rows["one"]["sweep_ns"] and rows["one"]["rss_peak_bytes"]
    assert not rows["crashes"]["published"] and "signal 6" in rows["crashes"]["reason"]
    assert answer["fastest"] in ("mine.py:one", "mine.py:two") and answer["against"] == "mine.py:two"
    assert [pair["published"] for pair in answer["pairs"]] == [True]
    assert user.summary()["n_cases"] == len(user.cases())

    first, second = sorted(user.campaign.glob("cases/B02*WARM_DATA-heat*"))
    first.write_bytes(second.read_bytes())
    assert first.name in user.finazsm("verify", user.campaign, status=1).stdout


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"against": "vectorbt"}, "not in this race. Name one of fused, oracle"),
        ({"candidates": 0}, "from 1 to 100,000"),
        ({"candidates": 99_999}, "Ask for at most"),
    ],
)
def test_bad_flags_are_refused_before_any_engine_runs(asked, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(finazsm.BadInput, match=said):
        finazsm.race("bollinger-reversion", engines=["oracle"], **asked)


def test_a_plan_takes_heats_only_where_many_share_a_workload_and_it_is_quicker():
    def cases(subjects, **more):
        spec = one_entry(subjects=subjects, bars=[100_000], **more)
        return build(spec, Universe(), settings("warn", {}), control=False).cases

    four = ["ORACLE", "NT_ONLINE", "NT_FEATURES", "NT_ONLINE_FULL"]
    heats, pairs = cases(four, method="auto"), cases(four)
    assert all(one.is_heat for one in heats) and not any(one.is_heat for one in pairs)
    assert {one.case_id for one in heats[0].entrants} == {"", *(one.id for one in pairs)}
    assert len({tuple(one.entrants) for one in heats}) > 1
    assert not any(one.is_heat for one in cases([*four[:3], "VTA_PIPELINE"], method="auto"))
    assert not any(one.is_heat for one in cases(four, method="auto", cache_modes=["COLD_PROCESS_FULL"]))


def test_checks_of_parity_share_a_heat_and_each_has_its_own_result(user):
    user.write("idle.py", IDLE)
    subjects = ["FUSED", "ORACLE", "VTA_PIPELINE", "idle.py:run"]
    user.plan({"scenario": "B00", "subjects": subjects, "reference": "ORACLE", "bars": [500]}, method="auto")
    user.measure()
    user.finazsm("verify", user.campaign)
    summary = user.summary()
    assert len(user.cases()) == summary["n_cases"] == 2  # with the control
    assert [one["passed"] for one in summary["parity"]] == [True, True, True, False]


@pytest.mark.parametrize("crashes_at", [None, 2])
def test_rounds_that_start_together_keep_their_order_and_verify(user, monkeypatch, crashes_at):
    monkeypatch.chdir(user.folder)
    user.write("mine.py", COUNTING.format(crashes_at))
    spec = one_entry(subjects=["mine.py:run"], reference="ORACLE", bars=[500], rounds=4)

    def frozen(keep):
        plan = build(spec, Universe(), settings("warn", {}), keep, control=False)
        return replace(plan, cases=[replace(plan.cases[0], batch=2)])

    campaign = start.freeze(frozen)
    jobs.case(campaign, *campaign.cases)
    derive(campaign)
    (outcome,) = read_results(campaign).outcomes
    assert problems(campaign) == []
    assert [row.round for row in outcome.rows] == ([1] if crashes_at else [0, 0, 1, 1, 2, 2, 3, 3])
    assert outcome.speedup.published != bool(crashes_at)


def test_a_listed_strategy_prints_as_a_file_that_runs_the_same(user):
    assert "ema-cross" in user.finazsm("strategies").stdout.splitlines()[1]
    assert strategy_of(user.finazsm("strategies", "P01").stdout).params == {"fast": 12, "slow": 26}
    assert "ema-cross" in user.finazsm("race", "ema-cros", status=2).stderr
