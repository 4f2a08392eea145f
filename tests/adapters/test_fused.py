"""What is particular to FUSED: blocks, arithmetic and the cache. test_every_engine.py has the rules."""

import os
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from generated import check, random_orders, rough_bars, rough_portfolio
from support import (
    CLASSICS,
    QUICK,
    TERMS,
    bars_of,
    example,
    fills_of,
    listed,
    oracle_fills,
    real_bars,
    real_portfolio,
    strategy_of,
)

from finazsm.engines.fused import adapter, kernel_cache, lowered_strategy, run
from finazsm.engines.fused.adapter import Fused
from finazsm.engines.fused.binding import BLOCK
from finazsm.engines.reference_engines import Oracle
from finazsm.errors import BadInput
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars
from finazsm.market.synthetic import gapped, synthetic
from finazsm.trading.contract import Execution, Terms

pytestmark = pytest.mark.engine
PRICES = ("open", "high", "low", "close")
TRADING = QUICK[:3] + QUICK[4:]  # no close is two deviations below the mean of five
NESTED = """
[params]
p = 5
n = 1
[lines]
mean = "ema(close, 4)"
[rules]
long = "mean > shift(highest(mean, p), 1) or close > sma(mean, p) + stddev(mean, p)"
short = "close < shift(shift(lowest(low, p), n), 1) or rsi(mean, p) < 45"
"""
BRACKET = """
[params]
period = 5
risk = 2
part = 0.3
[rules]
long = "close > sma(close, period)"
[exits]
stop = "risk * atr(3)"
target = "3 * atr(period)"
[size]
cash = 20_000
cash_share = "part"
"""


def with_period(period):
    return [
        Strategy.of("P01", fast=period // 2, slow=period),
        Strategy.of("P02", fast=period // 2, slow=period),
        Strategy.of("P04", period=period, lower=49.5, upper=50.5),
        Strategy.of("P06", period=period, k=0.5),
        Strategy.of("P11", entry=period, exit=5),
        Strategy.of("P11", entry=5, exit=period),
        strategy_of(NESTED, p=period, n=period // 3),
    ]


def scaled(bars, factor, offset=0):
    return replace(bars, **{name: getattr(bars, name) * factor + offset for name in PRICES})


@pytest.mark.parametrize("period", [63, BLOCK - 1, BLOCK, BLOCK + 1, BLOCK + 2, 2 * BLOCK + 77])
def test_a_window_may_start_anywhere_in_a_block_or_span_several(period):
    bars = synthetic(8 * BLOCK + 3)
    for strategy in with_period(period):
        assert fills_of("FUSED", bars, strategy) == oracle_fills(bars, strategy), strategy


@pytest.mark.parametrize("count", [BLOCK - 1, BLOCK, BLOCK + 1, BLOCK + 2, 5 * BLOCK])
@pytest.mark.parametrize("execution", Execution)
def test_a_fill_at_every_bar_fits_wherever_the_series_ends(count, execution):
    bars, strategy = bars_of(np.resize([1000, 2000], count)), Strategy.of("P01", fast=2, slow=3)
    expected = oracle_fills(bars, strategy, Terms(execution))
    assert len(expected["bar"]) > count - 10
    assert fills_of("FUSED", bars, strategy, Terms(execution)) == expected


@pytest.mark.parametrize("seed", [2, 3, 5, 6, 32, 38, 39])
def test_orders_and_levels_carry_from_block_to_block_on_more_assets_than_a_vector_holds(seed):
    many = Bars.portfolio(
        {name: rough_bars(n, BLOCK + 70, 3000) for n, name in enumerate("ABCDEFGHIJKLMNOPQR")}
    )
    assert check("FUSED", many, random_orders(seed), list(Execution)[seed // 28]) > 100


@pytest.mark.parametrize("first_move", [1, -1])
def test_flat_stretches_that_underflow_the_averages_change_nothing(first_move):
    flat = [0] * 2500
    moves = [*flat, first_move, 3, -4, 2, *flat, -1, 7, -3, *flat, 1, -1, 0, 0]
    bars = bars_of(999_999_000 + np.cumsum(moves))
    for strategy in (*QUICK, Strategy.of("P01"), Strategy.of("P04", period=2, lower=55, upper=60)):
        assert fills_of("FUSED", bars, strategy) == oracle_fills(bars, strategy), strategy


def test_a_tie_with_the_band_holds_when_the_variance_needs_more_than_64_bits():
    bars = bars_of(np.resize([999_999_999] * 80 + [7] * 20, 1000))  # every window: mean - 2 sd = 7
    assert fills_of("FUSED", bars, Strategy.of("P06", period=100))["bar"] == []
    narrower = Strategy.of("P06", period=100, k=1.999_999_999_999)
    assert fills_of("FUSED", bars, narrower) == oracle_fills(bars, narrower)
    assert oracle_fills(bars, narrower)["bar"]


@pytest.mark.parametrize(("factor", "offset"), [(10**6, 0), (2**31 + 1, 0), (1, 10**14 - 10**4)])
def test_the_largest_prices_and_moves_that_are_read_give_the_oracles_fills(factor, offset):
    bars = scaled(rough_bars(1, BLOCK + 99), factor, offset)
    for strategy in (*TRADING, strategy_of(NESTED)):
        assert check("FUSED", bars, strategy) > 1


def test_coca_cola_at_eight_decimals_gives_the_oracles_fills():
    bars = real_bars("us/KO")[:3000]
    bars = replace(scaled(bars, 10 ** (8 - bars.decimals)), decimals=8)
    for strategy in map(Strategy.of, CLASSICS):
        assert check("FUSED", bars, strategy) > 5


@pytest.mark.parametrize("rule", ["close > 1.01 * open", "close / 1.01 > open", "close > open + open / 100"])
def test_a_tie_with_a_multiple_of_a_large_price_holds(rule):
    opens = 100 * (10**11 + 7919 * np.arange(200))
    closes = opens // 100 * 101 + (np.arange(200) == 150)
    fills = fills_of("FUSED", bars_of(closes, opens), strategy_of(f'[rules]\nlong = "{rule}"'))
    assert fills["bar"] == [151]


def test_fees_and_shares_are_exact_where_their_products_pass_64_bits():
    size = "[size]\ncash = 3e13\nequity_share = 0.333333333333333\n[costs]\nfee_bps = 1.23456789012"
    strategy = strategy_of(f'[rules]\nlong = "close > open"\nshort = "close < open"\n{size}')
    assert check("FUSED", rough_bars(3, 200), strategy) > 50
    halves = Terms(quantity=10**9 + 1, fee_bps=Fraction(5_000))
    bars = scaled(rough_bars(4, 200), 10**4 + 1)
    assert fills_of("FUSED", bars, QUICK[1], halves) == oracle_fills(bars, QUICK[1], halves)


def test_money_past_64_bits_is_refused_by_name():
    bars = scaled(rough_bars(1), 10**10)
    with pytest.raises(BadInput, match="FUSED counts money in 64 bits"):
        Fused(Terms(quantity=10**9)).backtest(bars, QUICK[0])
    with pytest.raises(BadInput, match="FUSED counts money in 64 bits"):
        Fused(TERMS).backtest(replace(bars, decimals=16), strategy_of(BRACKET))


@pytest.mark.parametrize("cores", [1, 2, 16])
def test_a_sweep_keeps_its_order_on_any_number_of_cores(cores):
    bars = synthetic(3 * BLOCK)
    candidates = [Strategy.of("P06", period=period, k=k) for period in (30, 5, 12) for k in (2, 0.5, 1)]
    found = Fused(TERMS, cores).sweep(bars, candidates, 14_000)
    assert np.array_equal(found, Oracle(TERMS).sweep(bars, candidates, 14_000))


@pytest.mark.parametrize("most_bytes", [adapter.PASS_BYTES, 1])
def test_a_sweep_varies_periods_shifts_levels_and_shares_in_one_pass_or_many(most_bytes, monkeypatch):
    monkeypatch.setattr(adapter, "PASS_BYTES", most_bytes)
    data = rough_portfolio(5, BLOCK + 40)
    for candidates in (
        [strategy_of(BRACKET, period=p, risk=r, part=s) for p in (9, 3) for r, s in ((1, 0.3), (2.5, 0.9))],
        [strategy_of(NESTED, p=p, n=n) for p in (30, 4) for n in (70, 0)],
    ):
        expected = Oracle(TERMS).sweep(data, candidates, data.last_close)
        assert np.array_equal(Fused(TERMS).sweep(data, candidates, data.last_close), expected)


@pytest.mark.parametrize("cut", [1, 7, 64, BLOCK - 1, BLOCK, BLOCK + 3])
def test_a_checkpoint_anywhere_in_a_block_can_be_resumed_more_than_once(cut):
    bars, engine = gapped(2 * BLOCK + 9), Fused(TERMS)
    for strategy in (*TRADING, strategy_of(NESTED, p=40, n=30), strategy_of(BRACKET)):
        whole, state = engine.backtest(bars, strategy), engine.checkpoint(bars[:cut], strategy)
        later = listed({name: column[whole["bar"] >= cut] for name, column in whole.items()})
        assert later["bar"]
        assert listed(engine.resume(state, bars[cut:])) == listed(engine.resume(state, bars[cut:])) == later


def test_the_dip_on_ten_real_stocks_makes_its_known_number_of_fills():
    strategy = example("dip")
    assert len(Fused(strategy.terms(TERMS)).backtest(real_portfolio(), strategy)["bar"]) == 2_382


def test_a_short_run_leaves_nothing_to_compile_for_other_numbers_bars_or_assets(monkeypatch):
    for strategy in (Strategy.of("P06"), strategy_of(BRACKET)):
        Fused(TERMS).backtest(synthetic(9), strategy)
    lowered_strategy.lower.cache_clear()
    monkeypatch.setattr(kernel_cache, "_stored", lambda name: pytest.fail(f"{name} was not loaded"))
    others = (
        Strategy.of("P06", period=700, k=1.5),
        strategy_of(BRACKET.replace("risk", "x"), period=50, x=0.5),
    )
    for data in (replace(scaled(synthetic(2000), 10**5), decimals=7), rough_portfolio(1)):
        for strategy in others:
            Fused(TERMS).backtest(data, strategy)
            Fused(TERMS).sweep(data, [strategy] * 3, data.last_close)


def test_a_window_longer_than_the_series_takes_no_memory_and_trades_once_the_bars_are_enough(monkeypatch):
    sizes, pages = [], run.Pages
    monkeypatch.setattr(run, "Pages", lambda size, **more: sizes.append(size) or pages(size, **more))
    text = '[params]\np = 3\nn = 0\n[rules]\nlong = "close > shift(sma(close, p), n)"\nshort = "close < open"'
    data, engine = Bars.portfolio({f"S{n:03}": rough_bars(n) for n in range(100)}), Fused(TERMS)
    settings = {"p": 10**6}, {}, {"n": 10**6}, {"p": 60}, {"p": 59}
    candidates = [strategy_of(text, **params) for params in settings]
    assert [check("FUSED", data, one) > 0 for one in candidates] == [False, True, False, False, True]
    arguments = data, candidates, data.last_close
    assert np.array_equal(engine.sweep(*arguments), Oracle(TERMS).sweep(*arguments))
    for strategy in candidates[0], candidates[-1]:
        state = engine.checkpoint(data[:30], strategy)
        for _ in range(2):
            assert listed(engine.resume(state, data[30:])) == oracle_fills(data, strategy)
    assert 0 < max(sizes) < 8 << 20


def started(cache):
    """A process that prints its number of fills, and whether it compiled anything."""
    code = """
import sys
from finazsm.engines.fused.adapter import Fused, Strategy
from finazsm.market.synthetic import synthetic
from finazsm.trading.contract import Terms
fills = Fused(Terms()).backtest(synthetic(999), Strategy.of("P01"))
print(len(fills["bar"]), "finazsm.engines.fused.llvm_code" in sys.modules)
"""
    variables = os.environ | {"XDG_CACHE_HOME": str(cache)}
    return subprocess.Popen([sys.executable, "-c", code], env=variables, stdout=subprocess.PIPE, text=True)


def test_the_cache_is_shared_by_processes_mended_when_damaged_and_done_without(tmp_path):
    count = str(len(oracle_fills(synthetic(999), Strategy.of("P01"))["bar"]))

    def printed(process):
        return process.communicate()[0].split()

    assert [printed(each)[0] for each in [started(tmp_path) for _ in range(2)]] == [count] * 2
    assert printed(started(tmp_path)) == [count, "False"]
    stored = {path: path.read_bytes() for path in tmp_path.glob("finazsm/kernels/*")}
    damaged = min(stored)
    damaged.write_bytes(stored[damaged][:-9])
    max(stored).write_bytes(stored[damaged])  # sound, but another kernel's
    assert printed(started(tmp_path)) == [count, "True"]
    assert {path: path.read_bytes() for path in tmp_path.glob("finazsm/kernels/*")} == stored
    assert printed(started(damaged / "not a folder")) == [count, "True"]
