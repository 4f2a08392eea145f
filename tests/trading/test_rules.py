from decimal import ROUND_HALF_EVEN, Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import bars_of, oracle_fills

from finazsm import oracle
from finazsm.errors import BadInput
from finazsm.language.model import Strategy
from finazsm.trading import ledger
from finazsm.trading.contract import Execution, Terms

# With ema 2 and 3, the target is +1 from bar 2, -1 from bar 4, and +1 again on the last bar.
BARS = bars_of([100, 200, 350, 400, 50, 40, 900], opens=[90, 110, 210, 250, 390, 75, 45])
CROSS = Strategy.of("P01", fast=2, slow=3)


def test_next_open_fills_a_bar_later_flips_in_one_fill_and_drops_the_last_target():
    expected = {"bar": [3, 5], "side": [1, -1], "quantity": [100, 200], "price": [250, 75], "fee": [2, 2]}
    assert oracle_fills(BARS, CROSS) == expected


def test_same_close_fills_in_the_bar_that_set_the_target():
    fills = oracle_fills(BARS, CROSS, Terms(Execution.SAME_CLOSE))
    assert (fills["bar"], fills["price"], fills["fee"]) == ([2, 4, 6], [350, 50, 900], [4, 1, 18])


def test_final_equity_is_cash_less_fees_plus_the_marked_position():
    fills = oracle_fills(BARS, CROSS)
    by_hand = 2, 4, -100 * 250 + 200 * 75 - 4 - 100 * 900
    assert oracle.summary(zip(*fills.values(), (0, 0), strict=True), [900]) == by_hand
    assert ledger.summarise({name: np.array(column) for name, column in fills.items()}, 900) == by_hand


def test_a_channel_breaks_only_against_the_bars_before():
    bars = bars_of([10, 11, 11, 12, 12, 11, 9, 9])
    assert oracle_fills(bars, Strategy.of("P11", entry=2, exit=3))["bar"] == [4, 7]


@given(st.integers(0, 200 * 10**9), st.integers(0, 50) | st.decimals(0, 50, places=9))
@example(5_000, 1)
@example(15_000, 1)
@example(25_001, 1)
def test_fees_round_half_even(notional, bps):
    exact = (Decimal(notional * bps) / 10_000).to_integral_value(ROUND_HALF_EVEN)
    assert ledger.fees(np.array([notional]), Fraction(bps))[0] == exact


@pytest.mark.parametrize(
    ("strategy", "params", "message"),
    [
        ("P01", {"fast": 30}, "fast < slow"),
        ("P01", {"quick": 3}, "Use fast, slow"),
        ("P02", {"fast": 2.5}, "whole number"),
        ("P04", {"lower": 80}, "lower < upper"),
        ("P06", {"k": "two"}, "Give a number"),
    ],
)
def test_impossible_parameters_are_refused(strategy, params, message):
    with pytest.raises(BadInput, match=message):
        Strategy.of(strategy, **params)
