import json
import shlex
from dataclasses import replace
from decimal import Decimal

import pytest
from cli.test_guides import block
from driving import write_bars
from support import strategy_of

from finazsm.campaign import jobs, start
from finazsm.campaign.results import derive, read_results
from finazsm.campaign.verify import problems
from finazsm.engines.reference_engines import Oracle
from finazsm.market.bars import aligned
from finazsm.market.synthetic import gapped
from finazsm.plan.build import build
from finazsm.plan.catalog import one_entry
from finazsm.plan.rounds import rounds_of_race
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
IDLE = """
def run(w):
    return {name: [] for name in ("bar", "side", "quantity", "price", "fee", "symbol")}
run.capabilities = ["exits", "portfolio"]
"""


def test_the_guides_race_ends_in_a_table_and_verifies(user):
    pytest.importorskip("backtrader")
    user.write("dip.toml", block("race-your-strategy.md", "toml"))
    table = user.run(*shlex.split(block("race-your-strategy.md", "sh"))).stdout.splitlines()
    assert table[0] == "Buy the dip on 2,000 bars of synthetic prices with gaps"
    fused, backtrader = (line.split() for line in table[3:5])
    assert (fused[:2], backtrader[0]) == (["FUSED", "yes"], "backtrader")
    assert fused[1:4] == backtrader[1:4]
    assert backtrader[6].endswith("×")
    assert table[-2].startswith("FUSED was the faster: backtrader took")
    user.finazsm("verify", user.campaign)


def test_a_portfolios_race_shows_a_wrong_engines_profit_and_resumes(user):
    assets = {symbol: gapped(200, seed) for seed, symbol in enumerate(("A", "B"))}
    for symbol, bars in assets.items():
        write_bars(user.folder / "data" / f"{symbol}.csv", bars)
    user.write("bracket.toml", BRACKET)
    user.write("idle.py", IDLE)
    flags = "--data data --portfolio --engines idle.py:run,vta_pipeline --on-noise warn --json --time-limit 5"
    answer = json.loads(user.finazsm("race", "bracket.toml", *flags.split()).stdout)
    fused, idle, pipeline = answer["engines"]
    both = aligned(assets)
    ((fills, _, profit),) = Oracle(Terms()).sweep(both, [strategy_of(BRACKET)], both.last_close)
    assert (fused["parity"], fused["fills"], Decimal(fused["profit"]) * 100) == (True, fills, profit)
    assert (idle["ran"], idle["parity"], idle["profit"], idle["paired"]) == (True, False, "0.00", None)
    assert (pipeline["ran"], "stop" in pipeline["reason"]) == (False, True)
    assert answer["both_levels"]["profit"]["stop_first"] == fused["profit"]
    assert answer["both_levels"]["profit"]["high_first"] != fused["profit"]

    next(user.campaign.glob("cases/*idle*")).unlink()
    again = json.loads(user.finazsm("race", "bracket.toml", *flags.split()).stdout)
    assert (again["campaign"], again["engines"][0]) == (answer["campaign"], fused)
    assert len(user.events("finished")) == 3


@pytest.mark.parametrize(("round_s", "rounds"), [(0.1, 20), (0.5, 8), (30, 6), (200, 2), (599, 1)])
def test_rounds_follow_from_the_first_run(round_s, rounds):
    spec = one_entry(subjects=["ORACLE"], reference="ORACLE", bars=[10], rounds=1)
    case = rounds_of_race(round_s, 600).of(build(spec, Universe(), settings("warn", {})).cases[0])
    assert case.rounds == len(case.sequence) == rounds


@pytest.mark.parametrize("crashes_at", [None, 2])
def test_rounds_that_start_together_keep_their_order_and_verify(user, monkeypatch, crashes_at):
    monkeypatch.chdir(user.folder)
    user.write("mine.py", COUNTING.format(crashes_at))
    spec = one_entry(subjects=["mine.py:run"], reference="ORACLE", bars=[500], rounds=3)

    def frozen(keep):
        plan = build(spec, Universe(), settings("warn", {}), keep, control=False)
        return replace(plan, cases=[replace(plan.cases[0], batch=2)])

    campaign = start.freeze(frozen)
    jobs.case(campaign, *campaign.cases)
    derive(campaign)
    (outcome,) = read_results(campaign).outcomes
    assert problems(campaign) == []
    assert [row.round for row in outcome.rows] == ([1] if crashes_at else [0, 0, 1, 1, 2, 2])
    assert outcome.speedup.published != bool(crashes_at)


def test_a_listed_strategy_prints_as_a_file_that_runs_the_same(user):
    assert "ema-cross" in user.finazsm("strategies").stdout.splitlines()[1]
    assert strategy_of(user.finazsm("strategies", "P01").stdout).params == {"fast": 12, "slow": 26}
    assert "ema-cross" in user.finazsm("race", "ema-cros", status=2).stderr
