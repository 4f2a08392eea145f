"""Stops, sizes and portfolios on Nautilus: its other adapters and modes, and the ends of its numbers."""

from fractions import Fraction

import numpy as np
import pytest
from generated import check, declared, engine_and_oracle, random_orders, rough_bars, rough_portfolio
from generated_features import feature_case
from nautilus_trader.core import nautilus_pyo3
from support import bars_of, listed, strategy_of

from finazsm.engines.effective_terms import applied
from finazsm.engines.peers.nautilus import before_1_231
from finazsm.engines.registry import load
from finazsm.errors import BadInput
from finazsm.trading.contract import Execution, Terms

pytestmark = [pytest.mark.engine, pytest.mark.filterwarnings("ignore:Timestamp.utcnow")]

HAS_RUST = hasattr(nautilus_pyo3, "BacktestEngine")
BOTH = ("NT_ONLINE", pytest.param("NT_RUST", marks=pytest.mark.skipif(not HAS_RUST, reason="no Rust engine")))
with_stops = pytest.mark.skipif(before_1_231(), reason="this version declares stops")
FLIPS = '[rules]\nlong = "close > open"\nshort = "close < shift(low, 2)"\n'
BY_VOLUME = '[rules]\nlong = "volume > sma(volume, 3)"\nexit_long = "volume < 30"\n'


def cases(adapter):
    """Each kind of exit and of size, on one asset and on three; then entries, own dates and the calendar."""
    strategies = [*map(random_orders, (0, 1, 2, 3, 4, 5, 6, 27)), strategy_of(BY_VOLUME)]
    for n, strategy in enumerate(strategies):
        case = (rough_bars if n % 3 else rough_portfolio)(n, 24), strategy, list(Execution)[n // 2 % 2]
        if not declared(adapter, *case):
            yield case
    for seed, feature in enumerate(("entries", "rotation on own dates", "mixture on own dates", "on")):
        data, *rest = feature_case(feature, seed)
        if not declared(adapter, data[:24], *rest):
            yield data[:24], *rest


@pytest.mark.parametrize("adapter", ["NT_ONLINE_FULL", "NT_ONLINE_STOCK"])
def test_the_unpatched_adapters_run_orders_too(adapter):
    assert sum(check(adapter, *case) for case in cases(adapter)) > 20


@pytest.mark.parametrize(("adapter", "chunk"), [("NT_FEATURES_CHUNKED", 5), ("NT_ONLINE_CHUNKED", 1)])
def test_orders_rest_across_chunks(adapter, chunk, monkeypatch):
    monkeypatch.setattr(load(adapter), "chunk", chunk)
    assert sum(check(adapter, *case) for case in cases(adapter)) > 20


def test_replayed_signals_carry_their_stops_and_sizes():
    for data, strategy, execution in cases("NT_FEATURES"):
        engine, oracle, own = engine_and_oracle("NT_FEATURES", strategy, execution, data)
        loaded = engine.convert(data)
        signals = engine.signals(loaded, strategy, engine.indicators(loaded, strategy))
        assert listed(engine.from_targets(loaded, signals)) == listed(oracle.backtest(data, own))


@pytest.mark.parametrize("adapter", BOTH)
def test_an_engine_is_built_anew_only_for_orders_that_were_not_expected(adapter):
    bars, plain = rough_bars(1), strategy_of(FLIPS)
    sized = strategy_of(BY_VOLUME + "[size]\ncash = 900\ncash_share = 0.5")
    engine, oracle, _ = engine_and_oracle(adapter, sized, "next_open")
    data = engine.convert(bars)
    for strategy, kept in ((sized, True), (plain, False), (plain, True), (sized, False)):
        before = data.simulation.engine
        assert listed(engine.backtest(data, strategy)) == listed(oracle.backtest(bars, strategy))
        assert (data.simulation.engine is before) == kept


@with_stops
@pytest.mark.parametrize("adapter", BOTH)
@pytest.mark.parametrize("execution", Execution)
def test_levels_below_zero_beyond_any_price_or_one_tick_away(adapter, execution):
    for exits in ("stop = 50\ntarget = 1e14", 'stop = "open - close"\ntarget = "0 * close"', "trail = 1e-8"):
        assert check(adapter, rough_bars(1, 30), strategy_of(f"{FLIPS}[exits]\n{exits}"), execution) > 2


@pytest.mark.parametrize("adapter", BOTH)
def test_a_size_or_fee_beyond_nautilus_money_is_refused(adapter):
    rich = FLIPS + "[size]\ncash = {}\nequity_share = 1"
    assert check(adapter, rough_bars(2, 30), strategy_of(rich.format("8e10"))) > 2
    with pytest.raises(BadInput, match=r"more money than Nautilus can count\. Use less cash"):
        check(adapter, rough_bars(2, 30), strategy_of(rich.format("8e12")))
    losing = '[rules]\nlong = "close > shift(close, 1)"\nshort = "close < shift(close, 1)"\n'
    dear, bars = losing + "[size]\nunits = {}\n[costs]\nfee_bps = 10_000", bars_of(np.tile([1, 10**9], 4))
    assert check(adapter, bars, strategy_of(dear.format(5_666)), "same_close") == 7
    with pytest.raises(BadInput, match="at most 5,666"):
        check(adapter, bars, strategy_of(dear.format(5_667)), "same_close")


@pytest.mark.parametrize("adapter", BOTH)
def test_applied_is_what_the_engine_was_given_and_its_own_rule_for_both_levels(adapter):
    strategy = strategy_of(BY_VOLUME + "[size]\ncash = 900.5\ncash_share = 0.5")
    engine = load(adapter)(Terms(Execution.SAME_CLOSE, fee_bps=Fraction(5, 2)))
    data = engine.convert(rough_bars(1, 10))
    engine.terms = Terms()  # too late to reach the venue
    engine.backtest(data, strategy)
    assert applied(engine, strategy) == ("same_close", "high_first", "0.5 of cash, 2.5 bp, 900.5 cash")


@pytest.mark.parametrize("adapter", BOTH)
def test_a_least_fee_beyond_nautilus_money_is_refused(adapter):
    with pytest.raises(BadInput, match="Use lower fees"):
        check(adapter, rough_bars(2, 30), strategy_of(f"{FLIPS}[costs]\nfee_minimum = 1e12"))


def test_the_report_is_told_which_lines_are_not_nautiluss_own():
    strategy = strategy_of("[rules]\nlong = \"wma(cum(close), 3) > on('day', close)\"")
    online, fed = (" ".join(load(name)(Terms()).remarks(strategy)) for name in ("NT_ONLINE", "NT_FEATURES"))
    assert "streaming evaluator works out `previous`" in online and "array evaluator works out `on`" in online
    assert "VectorTA has no kernel for `previous` and `on`" in fed


def test_stops_are_declared_on_just_the_versions_that_fill_a_gap_at_the_level():
    strategy = strategy_of('[rules]\nlong = "close > open"\n[exits]\nstop = 0.05')
    bars = bars_of([100, 100, 90], [99, 100, 90])
    engine, *_ = engine_and_oracle("NT_ONLINE", strategy, "same_close")
    prices = listed(engine.backtest(engine.convert(bars), strategy))["price"]
    assert prices == [100, 95 if declared("NT_ONLINE", bars, strategy, "same_close") else 90]
