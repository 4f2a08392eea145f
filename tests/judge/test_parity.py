import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support import TERMS

from finazsm.engines.reference_engines import Oracle
from finazsm.judge.fills import explain_fills
from finazsm.judge.parity import divergence
from finazsm.language.model import Strategy
from finazsm.market.bars import together
from finazsm.market.synthetic import synthetic
from finazsm.measure.checker import Checker
from finazsm.measure.child import SampleResult
from finazsm.measure.messages import Reply
from finazsm.plan.work import Backtest, IndicatorValues, Sweep, WalkForward
from finazsm.trading.contract import Indicator

BARS = synthetic(2000)
RULE = Strategy.of("P01")
BACKTEST = Backtest(RULE)
FILLS = Oracle(TERMS).backtest(BARS, RULE)


def account(got, wanted=FILLS, work=BACKTEST):
    return divergence(work, got, wanted, lambda: BARS, ("the adapter", "the oracle"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"bar": FILLS["bar"] + 1, "price": BARS.open[FILLS["bar"] + 1]}, "a bar late"),
        ({"bar": FILLS["bar"] - 1, "price": BARS.close[FILLS["bar"] - 1]}, "a bar early"),
        ({"fee": FILLS["quantity"] * FILLS["price"] // 10_000}, "fee rounding"),
        ({"price": BARS.close[FILLS["bar"]]}, "open and close"),
        ({"quantity": np.full(len(FILLS["bar"]), 100)}, "a flip is one fill"),
        (
            {name: np.append(column[0] - 20 * (name == "bar"), column[1:]) for name, column in FILLS.items()},
            "seed",
        ),
    ],
)
def test_a_common_mistake_is_named(changes, cause):
    assert cause in account(FILLS | changes).splitlines()[0]


def test_the_first_differing_fill_is_shown_from_both_sides_with_its_bars():
    price = FILLS["price"].copy()
    price[9] += 1000
    first, *rest = account(FILLS | {"price": price}).splitlines()
    assert first.startswith(f"fill 9: bar {FILLS['bar'][9]}")
    assert f"(2001-01-01 {FILLS['bar'][9] // 60:02}:{FILLS['bar'][9] % 60:02}:00)" in first
    assert f"at {price[9] / 100:.2f}," in first
    assert f"at {price[9] / 100 - 10:.2f}," in first
    assert [int(line.split()[0]) for line in rest[2:7]] == [FILLS["bar"][9] + step for step in range(-2, 3)]
    assert rest[-1].split() == ["total", f"{-10 * FILLS['side'][9] * FILLS['quantity'][9]:+,.2f}"]


def test_a_first_fill_of_another_size_is_not_blamed_on_a_flip():
    assert "flip" not in account(FILLS | {"quantity": FILLS["quantity"] * 2}).splitlines()[0]


def test_a_flip_in_two_rows_is_named_though_the_trades_agree():
    rows = np.r_[0, 1, 1 : len(FILLS["bar"])]
    split = {name: column[rows] for name, column in FILLS.items()}
    split["quantity"][1:3], split["fee"][1] = 100, 0
    assert "the trades agree, but not their rows" in account(split).splitlines()[0]


@pytest.mark.parametrize(
    ("name", "value", "rule"),
    [
        ("bar", -1, "bars are numbered from 0 to 1999"),
        ("bar", 2**62, "bars are numbered from 0 to 1999"),
        ("side", 0, "a side is 1 or -1"),
        ("quantity", -100, "a quantity is above 0"),
        ("quantity", 2**63 - 1, "fill 3"),
        ("price", -(2**63), "outside the bar"),
    ],
)
def test_nonsense_from_an_adapter_is_explained_too(name, value, rule):
    column = FILLS[name].copy()
    column[3] = value
    assert rule in account(FILLS | {name: column}).splitlines()[0]


def test_a_portfolio_failure_names_the_symbol():
    both = {name: np.repeat(column, 2) for name, column in FILLS.items()}
    both["symbol"] = np.tile([0, 1], len(FILLS["bar"]))
    portfolio = together({"KO": BARS, "PG": BARS})
    first = explain_fills(
        both | {"bar": both["bar"] + both["symbol"]}, both, portfolio, ("the adapter", "the oracle")
    ).splitlines()[0]
    assert "100 PG at" in first
    assert "the adapter fills a bar late" in first


def test_explaining_a_failure_needs_no_pandas():
    check = (
        "import sys, finazsm.judge.fills; sys.exit(bool({'pandas', 'finazsm.reading'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


@pytest.mark.parametrize("count", [0, len(FILLS["bar"]) - 1])
def test_missing_fills_fail(count):
    assert account({name: column[:count] for name, column in FILLS.items()}).startswith(f"fill {count}: none")


@pytest.mark.parametrize(("error", "passes"), [(0.9e-9, True), (1.1e-9, False), (np.nan, False)])
def test_an_indicator_may_be_off_by_a_billionth_of_the_close(error, passes):
    exact = np.ones(len(BARS) - 19)
    off = exact.copy()
    off[100] += error * BARS.close[119]
    found = account({"value": off}, {"value": exact}, IndicatorValues(Indicator("stddev", 20)))
    assert found is None if passes else "at bar 119" in found


def test_a_sweep_must_match_the_oracle_on_its_subset_and_the_reference_on_all():
    def sweep(*equity):
        return {
            "fills": np.ones(3, int),
            "fees": np.ones(3, int),
            "equity": np.array(equity),
            "best": np.array([2]),
        }

    subset = {name: sweep(1, 2, 3)[name][[1]] for name in ("fills", "fees", "equity")} | {
        "candidate": np.array([1])
    }
    checker = Checker(SimpleNamespace(work=Sweep(RULE, candidates=[RULE] * 3)), subset, lambda: BARS)

    def check(role, output):
        return checker.check([(role, SampleResult(Reply({"execution_contract": "next_open"}), output))])[0]

    assert check("reference", sweep(1, 2, 3))["parity"] == "PASS"
    assert "the oracle has" in check("subject", sweep(1, 0, 3))["divergence"]
    assert "the reference has" in check("subject", sweep(0, 2, 3))["divergence"]


def test_a_walk_forward_must_make_the_same_choices():
    wanted = FILLS | {"choice": np.array([0, 1, 1, 0, 2])}
    found = account(
        FILLS | {"choice": np.array([0, 1, 3, 0, 2])}, wanted, WalkForward(RULE, candidates=[RULE] * 4)
    )
    assert found == "window 2: chose candidate 3, the oracle chose 1"
