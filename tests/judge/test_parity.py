import numpy as np
import pytest
from support import TERMS

from finazsm.adapters.plain import Oracle
from finazsm.judge.parity import divergence
from finazsm.market.synthetic import synthetic
from finazsm.measure.pair import Checker
from finazsm.plan.model import Work
from finazsm.trading.contract import Strategy

BARS = synthetic(2000)
FILLS = Oracle(TERMS).backtest(BARS, Strategy.of("P01"))


def work(**fields):
    return Work(slice="", dataset="", bars=len(BARS), **fields)


def account(got, wanted=FILLS, **fields):
    return divergence(work(**fields or {"strategy": "P01"}), got, wanted, lambda: BARS, "the oracle")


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
    assert f"at {price[9]}," in first
    assert f"at {price[9] - 1000}," in first
    assert [int(line.split()[0]) for line in rest[2:]] == [FILLS["bar"][9] + step for step in range(-2, 3)]


@pytest.mark.parametrize("count", [0, len(FILLS["bar"]) - 1])
def test_missing_fills_fail(count):
    assert account({name: column[:count] for name, column in FILLS.items()}).startswith(f"fill {count}: none")


@pytest.mark.parametrize(("error", "passes"), [(0.9e-9, True), (1.1e-9, False), (np.nan, False)])
def test_an_indicator_may_be_off_by_a_billionth_of_the_close(error, passes):
    exact = np.ones(len(BARS) - 19)
    off = exact.copy()
    off[100] += error * BARS.close[119]
    found = account({"value": off}, {"value": exact}, indicator="stddev", period=20)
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
    checker = Checker(work(strategy="P01", candidates=3), subset, lambda: BARS)
    assert checker.check(sweep(1, 2, 3))["parity"] == "PASS"
    assert "the oracle has" in checker.check(sweep(1, 0, 3))["divergence"]
    assert "the reference has" in checker.check(sweep(0, 2, 3))["divergence"]


def test_a_walk_forward_must_make_the_same_choices():
    wanted = FILLS | {"choice": np.array([0, 1, 1, 0, 2])}
    found = account(FILLS | {"choice": np.array([0, 1, 3, 0, 2])}, wanted, strategy="P01", walk_forward=True)
    assert found == "window 2: chose candidate 3, the oracle chose 1"
