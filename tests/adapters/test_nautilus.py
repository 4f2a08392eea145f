"""Every Nautilus backtest adapter against the oracle, on signals. Orders have a file of their own."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nautilus_trader.core import nautilus_pyo3
from support import (
    CLASSICS,
    PARITY_SERIES,
    QUICK,
    TERMS,
    awkward_bars,
    bars_of,
    fills_of,
    listed,
    oracle_fills,
    real_bars,
    strategy_of,
)

from finazsm.engines.reference_engines import Oracle
from finazsm.engines.registry import Unavailable, load
from finazsm.errors import BadInput
from finazsm.language.model import Strategy
from finazsm.trading.contract import FILL_COLUMNS, Execution, Terms

pytestmark = [pytest.mark.engine, pytest.mark.filterwarnings("ignore:Timestamp.utcnow")]

HAS_RUST = hasattr(nautilus_pyo3, "BacktestEngine")
RUST = pytest.param("NT_RUST", marks=pytest.mark.skipif(not HAS_RUST, reason="no Rust engine"))
MAIN = ("NT_FEATURES", "NT_ONLINE")
CHUNKED = ("NT_FEATURES_CHUNKED", "NT_ONLINE_CHUNKED")
EVERY = (*MAIN, "NT_ONLINE_FULL", "NT_ONLINE_STOCK", *CHUNKED, RUST)
FIVE = tuple(map(Strategy.of, CLASSICS))
read_once = cache(real_bars)


def wander(count, base=1_000_000):
    moves, gaps = np.random.default_rng(7).integers(-300, 301, (2, count))
    close = base + np.cumsum(moves)
    return bars_of(close, close + gaps)


def assert_parity(adapter, bars, strategies, terms=TERMS):
    """One engine for all the strategies, so each run after the first follows a reset."""
    engine = load(adapter)(terms)
    data = engine.convert(bars)
    for strategy in strategies:
        assert listed(engine.backtest(data, strategy)) == oracle_fills(bars, strategy, terms), strategy


@pytest.mark.parametrize("adapter", EVERY)
@pytest.mark.parametrize("series", PARITY_SERIES)
def test_fills_on_real_bars_are_the_oracles(adapter, series):
    bars = read_once(series)[: {"NT_RUST": None, **dict.fromkeys(MAIN, 8000)}.get(adapter, 1200)]
    for execution in Execution if series.startswith("awkward") else [Execution.NEXT_OPEN]:
        assert_parity(adapter, bars, FIVE, Terms(execution))


@pytest.mark.parametrize("adapter", EVERY)
@settings(max_examples=10, deadline=None)
@given(
    bars=awkward_bars(),
    terms=st.builds(Terms, st.sampled_from(Execution), st.sampled_from([1, 100, 7_001]), st.integers(0, 30)),
)
def test_fills_on_flat_tied_and_gapped_bars_are_the_oracles(adapter, bars, terms):
    assert_parity(adapter, bars, QUICK, terms)


@pytest.mark.parametrize("adapter", [*MAIN, RUST])
@pytest.mark.parametrize("execution", Execution)
def test_odd_stamps_volumes_and_decimals_change_no_fill(adapter, execution):
    volume = np.resize([np.nan, 0, 0.25], 60)
    bars = replace(wander(60), timestamp=np.arange(-30, 30), volume=volume, decimals=12)
    assert_parity(adapter, bars, QUICK, Terms(execution, quantity=3_000_000))
    assert_parity(adapter, bars[:1], QUICK, Terms(execution))


@pytest.mark.parametrize("adapter", ["NT_ONLINE", RUST])
def test_a_position_beyond_nautilus_money_is_refused_and_the_largest_allowed_trades(adapter):
    bars = bars_of(np.array([10, 10, 10, 5, 4, 3, 10, 10, 10, 1, 1, 1, 10, 10, 10]) * 10**8)
    assert_parity(adapter, bars, QUICK, Terms(quantity=10_000))
    with pytest.raises(BadInput, match="at most 10,000"):
        fills_of(adapter, bars, QUICK[0], Terms(quantity=10_001))


def test_periods_too_long_for_the_rust_windows_still_trade():
    strategies = (
        Strategy.of("P02", fast=1024, slow=1025),
        Strategy.of("P06", period=1025, k=0.5),
        Strategy.of("P11", entry=1025, exit=1024),
    )
    bars = bars_of(np.concatenate([np.full(1030, 5000), np.arange(5000, 4900, -1), np.arange(4900, 5300)]))
    assert all(oracle_fills(bars, strategy)["bar"] for strategy in strategies)
    assert_parity("NT_ONLINE", bars, strategies)


def test_a_long_flat_run_far_from_the_first_price_holds_the_target():
    bars = bars_of([5_000_000, 999_999_937, 999_999_000, *[999_999_937] * 6000, 999_999_000, 999_999_000])
    strategies = (Strategy.of("P01", fast=100, slow=150), Strategy.of("P04", period=2, lower=60, upper=70))
    assert_parity("NT_ONLINE", bars, strategies)


def test_a_spike_leaves_no_trace_in_a_mean_of_fractions():
    """A running sum would keep the spike's rounding error, which is far above the tie."""
    line = "(1e12 * max(close / open - 1, 0) + close / 7 / open)"
    strategy = strategy_of(
        f'[rules]\nlong = "{line} > sma({line}, 3)"\nshort = "{line} < sma({line}, 3)"\n'
        f'exit_short = "{line} >= sma({line}, 3)"'
    )
    bars = bars_of([700] * 4 + [900] + [700] * 8, [700] * 13)
    assert oracle_fills(bars, strategy)["side"] == [1, -1, 1]
    assert_parity("NT_ONLINE", bars, [strategy])


@pytest.mark.parametrize("adapter", ["NT_ONLINE", RUST])
def test_a_mean_and_its_deviation_share_their_bands_in_either_order(adapter):
    sums = ("sma(low, 4) + stddev(low, 4)", "stddev(low, 4) + sma(low, 4)", "stddev(low, 5) + sma(low, 4)")
    strategies = [strategy_of(f'[rules]\nlong = "low > {x}"\nshort = "close < {x}"') for x in sums]
    assert all(len(oracle_fills(wander(80), strategy)["bar"]) > 4 for strategy in strategies)
    assert_parity(adapter, wander(80), strategies)


@pytest.mark.parametrize("execution", Execution)
def test_replayed_targets_give_the_oracles_fills(execution):
    bars, engine = wander(150), load("NT_FEATURES")(Terms(execution))
    data = engine.convert(bars)
    for strategy in QUICK:
        targets = engine.signals(data, strategy, engine.indicators(data, strategy))
        assert listed(engine.from_targets(data, targets)) == oracle_fills(bars, strategy, engine.terms)


@pytest.mark.parametrize("execution", Execution)
@pytest.mark.parametrize("strategy", QUICK[:3] + QUICK[4:], ids=lambda strategy: strategy.id)
def test_a_run_cut_and_continued_gives_the_uncut_fills(strategy, execution):
    bars, engine = wander(200), load("NT_ONLINE")(Terms(execution))
    uncut = oracle_fills(bars, strategy, engine.terms)
    for cut in (1, uncut["bar"][1], uncut["bar"][1] + 1):  # while seeding, and on each side of a fill
        state = engine.checkpoint(engine.convert(bars[:cut]), strategy)
        parts = [listed(engine.resume(state, part)) for part in (bars[cut : cut + 1], bars[cut + 1 :])]
        later = np.searchsorted(uncut["bar"], cut)
        for name in FILL_COLUMNS:
            assert parts[0][name] + parts[1][name] == uncut[name][later:]


@pytest.mark.parametrize("adapter", CHUNKED)
@pytest.mark.parametrize("execution", Execution)
@pytest.mark.parametrize("chunk", [1, 7, 30])
def test_chunk_boundaries_change_no_fill(adapter, execution, chunk, monkeypatch):
    monkeypatch.setattr(load(adapter), "chunk", chunk)
    assert_parity(adapter, wander(60), QUICK, Terms(execution))


def test_a_chunked_run_keeps_neither_past_bars_nor_closed_orders():
    engine = load("NT_ONLINE_CHUNKED")(Terms(Execution.SAME_CLOSE))
    engine.chunk = 50
    data = engine.convert(wander(500))
    assert len(engine.backtest(data, QUICK[1])["bar"]) > 100
    assert len(data.simulation.engine.data) == 50
    assert data.simulation.engine.cache.orders_total_count() < 5


@pytest.mark.parametrize("adapter", [*MAIN, RUST])
def test_sweeps_over_one_slice_after_another_give_the_oracles_summaries(adapter):
    engine, candidates = load(adapter)(TERMS), [Strategy.of("P01", fast=fast, slow=9) for fast in range(2, 7)]
    for bars in (wander(300)[:200], wander(300)[100:]):
        last = int(bars.close[-1])
        assert engine.sweep(engine.convert(bars), candidates, last) == Oracle(TERMS).sweep(
            bars, candidates, last
        )


@pytest.mark.parametrize("adapter", EVERY)
def test_a_warm_up_on_another_engine_leaves_the_loaded_one_usable(adapter):
    bars, engine = wander(100), load(adapter)(TERMS)
    data = engine.convert(bars)
    assert fills_of(adapter, wander(50, 70_000), QUICK[0])["bar"]
    assert listed(engine.backtest(data, QUICK[0])) == oracle_fills(bars, QUICK[0])


def test_only_the_patched_engine_has_the_patch_and_only_the_full_one_analyses():
    def analyzer(adapter):
        engine = load(adapter)(TERMS)
        data = engine.convert(wander(100))
        engine.backtest(data, QUICK[1])
        found = data.simulation.engine.portfolio.analyzer
        return "record_trade" in vars(found), bool(found.currencies)

    found = [analyzer(adapter) for adapter in ("NT_ONLINE", "NT_ONLINE_STOCK", "NT_ONLINE_FULL")]
    assert found == [(True, False), (False, False), (False, True)]


def test_an_engine_that_stops_early_is_an_error():
    engine = load("NT_ONLINE")(TERMS)
    data = engine.convert(wander(20))
    data.simulation.strategy.on_order_filled = lambda event: data.simulation.strategy.shutdown_system()
    with pytest.raises(RuntimeError, match=r"stopped after \d+ of 20 bars"):
        engine.backtest(data, QUICK[0])


def test_the_online_adapters_run_silently_without_vectorta():
    script = (
        "import sys; sys.modules['vector_ta'] = None\n"
        "from finazsm.engines.registry import load\n"
        "from finazsm.market.bars import Bars\n"
        "from finazsm.language.model import Strategy\n"
        "from finazsm.trading.contract import Terms\n"
        "prices = [5, 5, 5, 9, 9]\n"
        f"for name in {['NT_ONLINE', 'NT_RUST'] if HAS_RUST else ['NT_ONLINE']}:\n"
        "    engine = load(name)(Terms())\n"
        "    data = engine.convert(Bars(range(5), prices, prices, prices, prices, prices, 0))\n"
        "    assert engine.backtest(data, Strategy.of('P01', fast=2, slow=3))['bar'].tolist() == [4]\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_report_is_told_of_added_quotes_the_patch_and_indicators_that_could_not_be_used():
    def said(adapter, strategy, execution=Execution.NEXT_OPEN):
        engine = load(adapter)(Terms(execution))
        return " ".join([*engine.settings, *engine.remarks(Strategy.of(strategy))])

    for words in ("adds a quote", "part of Nautilus's time", "nautilus_trader#4434", "RSI cannot be seeded"):
        assert words in said("NT_ONLINE", "P04")
    for words in ("adds a quote", "#4434", "RSI"):
        assert words not in said("NT_ONLINE_STOCK", "P02", Execution.SAME_CLOSE)
    assert "NumPy" in said("NT_FEATURES", "P06")
    assert "RSI" not in said("NT_FEATURES", "P04")


@pytest.mark.skipif(HAS_RUST, reason="this version has the Rust engine")
def test_a_missing_rust_engine_names_the_remedy():
    with pytest.raises(Unavailable, match="pip install"):
        load("NT_RUST")
