"""The edges of sizes and levels, on the three engines that keep their books in floats."""

from fractions import Fraction

import pytest
from generated import check, engine_and_oracle, rough_bars
from support import bars_of, strategy_of

from finazsm.engines.builtin import BUILTINS
from finazsm.errors import BadInput
from finazsm.trading.contract import Execution

pytestmark = [pytest.mark.engine, pytest.mark.filterwarnings("ignore::DeprecationWarning:backtrader")]
FLIPS = '[rules]\nlong = "close >= open"\nshort = "close < open"\n'
LONGS = '[rules]\nlong = "close >= open"\nexit_long = "close < open"\n'
EDGES = {
    "levels at and below zero": FLIPS + "[exits]\nstop = 10\ntarget = 10",
    "a trail down to zero": FLIPS + "[exits]\ntrail = 0.99999",
    "a negative distance": FLIPS + '[exits]\nstop = "-atr(2)"',
    "equity below zero": FLIPS + "[size]\ncash = 100\nequity_share = 100",
    "sizes of zero among stops": LONGS + "[size]\ncash = 10.1\ncash_share = 1\n[exits]\nstop = 0.03",
    "cash near the limit": LONGS + "[size]\ncash = 1e13\ncash_share = 1",
}


@pytest.fixture(params=["BACKTRADER", "BACKTESTING_PY", "ML4T"])
def name(request):
    pytest.importorskip(BUILTINS[request.param].needs)
    return request.param


@pytest.mark.parametrize("edge", EDGES)
def test_an_edge_gives_the_oracles_fills(name, edge):
    bars, strategy = rough_bars(4, 40), strategy_of(EDGES[edge])
    assert all(check(name, bars, strategy, execution) for execution in Execution)


@pytest.mark.parametrize("share", ["cash_share", "equity_share"])
def test_a_share_that_buys_a_whole_number_of_units_loses_none_to_rounding(name, share):
    assert int(0.57 * 10_000) // 100 == 56
    strategy = strategy_of(f"{LONGS}[size]\ncash = 100\n{share} = 0.57")
    engine, *_ = engine_and_oracle(name, strategy, "next_open")
    assert list(engine.backtest(engine.convert(bars_of([100, 100])), strategy)["quantity"]) == [57]


def test_a_fill_worth_more_than_64_bits_gets_its_exact_fee(name):
    strategy = strategy_of(FLIPS + "[size]\nunits = 999_999_999")
    assert check(name, rough_bars(1, 12, base=10**11), strategy)


def test_more_cash_than_a_float_holds_still_sizes_exactly(name):
    assert check(name, rough_bars(1, 20), strategy_of(FLIPS + "[size]\ncash = 1e15\nequity_share = 0.7")) > 3


def test_more_units_than_floats_can_count_are_refused_by_name(name):
    strategy = strategy_of(LONGS + "[size]\ncash = 1e15\nequity_share = 50")
    engine, *_ = engine_and_oracle(name, strategy, "next_open")
    with pytest.raises(BadInput, match=f"{BUILTINS[name].engine} keeps its books.*less cash"):
        engine.backtest(engine.convert(rough_bars(1, 20)), strategy)


@pytest.mark.parametrize("execution", Execution)
def test_it_says_which_terms_its_engine_was_given(name, execution):
    text = FLIPS + '[size]\ncash = 123.45\nequity_share = 0.3\n[exits]\nstop = 1\nboth_levels = "high_first"'
    engine, *_ = engine_and_oracle(name, strategy_of(text), execution)
    engine.backtest(engine.convert(rough_bars(1, 5)), strategy_of(text))
    size = {"equity_share": Fraction("0.3"), "cash": Fraction("123.45")}
    assert engine.applied == {"execution": execution, "both_levels": "stop_first"} | size
