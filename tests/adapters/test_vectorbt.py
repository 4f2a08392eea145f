"""What is particular to vectorbt. test_every_engine.py holds both of its adapters to the oracle."""

import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from importlib.metadata import version

import numpy as np
import pytest
from generated import check, engine_and_oracle, rough_bars, rough_portfolio
from generated_features import dated_portfolio
from support import QUICK, ROOT, TERMS, bars_of, listed, strategy_of

from finazsm.engines.effective_terms import applied
from finazsm.engines.registry import load
from finazsm.errors import BadInput
from finazsm.language.model import Strategy
from finazsm.market.synthetic import synthetic
from finazsm.runtime import arrays, market_arrays
from finazsm.trading.contract import Execution

pytest.importorskip("vectorbt")
pytestmark = pytest.mark.engine
both = pytest.mark.parametrize("name", ["VECTORBT", "VECTORBT_USUAL"])
LONG = 'long = "close > open"\nexit_long = "close < shift(low, 1)"'
FLIPS = 'long = "close > shift(close, 1)"\nshort = "close < shift(close, 2)"'


def written(rules, exits="", size=""):
    return strategy_of(f"[params]\nx = 0.01\n[rules]\n{rules}\n[exits]\n{exits}\n[size]\n{size}")


def spied(monkeypatch, owner, method):
    """The arguments of each call, which still goes through."""
    calls, real = [], getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *given: calls.append(given) or real(*given))
    return calls


@both
@pytest.mark.parametrize(
    "strategy",
    [
        written('long = "close > open + x"\nshort = "close < sma(close, 3) - 9 * x"'),
        written(FLIPS, 'stop = "2 * x"\ntarget = "atr(3)"'),
        written(FLIPS, 'trail = "x"', 'cash = 900\nequity_share = "x"'),
        written(LONG, "stop = 0.05", 'cash = 900\ncash_share = "x"'),
    ],
    ids=["signals", "levels", "equity", "cash"],
)
def test_a_sweep_in_chunks_keeps_each_candidates_orders_apart(name, strategy):
    engine, oracle, _ = engine_and_oracle(name, strategy, "next_open")
    bars, candidates = rough_bars(3), [strategy.tuned({"x": x}) for x in (0.02, 0.9, 0.004, 0.05, 0.02)]
    engine.chunk_cells = 3 * len(bars)
    expected = oracle.sweep(bars, candidates, 1000)
    assert engine.sweep(engine.convert(bars), candidates, 1000) == expected
    assert len(set(expected)) == 4


@pytest.mark.parametrize(("room", "periods"), [(3, [4, 9, 20]), (2, [4, 9, 20, 9])])
def test_a_sweep_computes_an_indicator_again_only_if_there_was_no_room(monkeypatch, room, periods):
    monkeypatch.setattr(market_arrays, "KEPT_CELLS", room * 100)
    engine, calls = load("VECTORBT")(TERMS), spied(monkeypatch, arrays.Library, "ema")
    engine.sweep(engine.convert(synthetic(100)), [Strategy.of("P01", fast=4, slow=n) for n in (9, 20, 9)], 1)
    assert [call[-1] for call in calls] == periods


def test_a_warm_up_leaves_nothing_to_compile():
    from numba.core.event import install_recorder

    engine = load("VECTORBT")(TERMS)
    for candidates in ([strategy, Strategy.of(strategy.id)] for strategy in QUICK):
        engine.sweep(engine.convert(synthetic(256)), candidates, 15_000)
        with install_recorder("numba:compiler_lock") as compilations:
            data = engine.convert(synthetic(3000, seed=5)[7:])
            engine.sweep(data, candidates * 3, 15_000)
            engine.backtest(data, candidates[1])
        assert not compilations.buffer


@both
@pytest.mark.parametrize("strategy", [QUICK[0], written(FLIPS, "stop = 0.05", "cash = 90\nequity_share = 2")])
def test_features_and_targets_can_be_replayed(name, strategy):
    engine, oracle, _ = engine_and_oracle(name, strategy, "next_open")
    bars = rough_bars(1)
    data, expected = engine.convert(bars), listed(oracle.backtest(bars, strategy))
    features = engine.indicators(data, strategy)
    targets = engine.signals(data, strategy, features)
    for _ in range(2):
        assert listed(engine.from_features(data, strategy, features)) == expected
        assert listed(engine.from_targets(data, targets)) == expected


@pytest.mark.parametrize("base", [1024, 777_777, 2**30, 987_654_321_987])
def test_a_level_that_is_just_touched_fills_at_any_price(base):
    bars, trail = rough_bars(base, 300, base), "trail = 0.004\n" * (base < 2000)
    for exits in "stop = 0.04\ntarget = 0.06", 'stop = "9 * close"\ntarget = 0.03', f"{trail}target = 0.05":
        assert check("VECTORBT", bars, written(FLIPS, exits)) > 50


@pytest.mark.parametrize("trail", [0.1, 0.003, 0.0007])
def test_a_trailing_level_on_a_whole_tick_is_not_lost_to_rounding(trail):
    for side, rule in (1, "long"), (-1, "short"):
        closes = np.arange(10_000, 2_000_000, 10_000)
        touches = closes - side * np.array([int(close * Fraction(str(trail))) for close in closes.tolist()])
        bars = bars_of(np.column_stack((closes, touches)).ravel(), closes.repeat(2))
        strategy = written(f'{rule} = "close > 0"', f"trail = {trail}")
        assert check("VECTORBT", bars, strategy, "same_close") == len(bars)


@pytest.mark.parametrize("execution", Execution)
@pytest.mark.parametrize(
    "strategy",
    [
        written(FLIPS, "target = 0.08", "cash = 20\nequity_share = 0.5"),
        written(FLIPS, "", "cash = 20\nequity_share = 100"),
        written(LONG, "trail = 0.005", "cash = 10\ncash_share = 1"),
        written(LONG, "stop = 0.05", "cash = 21\ncash_share = 1"),
    ],
    ids=["one unit", "ruin", "trail", "all in"],
)
def test_a_share_that_buys_no_unit_is_no_order(strategy, execution):
    cases = [bars(seed) for seed in range(3) for bars in (rough_bars, rough_portfolio)]
    assert sum(check("VECTORBT", data, strategy, execution) for data in cases) > 30


@pytest.mark.parametrize(("cash", "runs"), [(1000, 1), (9_999_999_999_999.99, 3)])
def test_it_sizes_by_cash_in_one_run_unless_floats_get_a_size_wrong(monkeypatch, cash, runs):
    calls = spied(monkeypatch, load("VECTORBT"), "records")
    assert check(
        "VECTORBT", rough_portfolio(2), written(LONG, "stop = 0.05", f"cash = {cash}\ncash_share = 0.3")
    )
    assert len(calls) == runs


@pytest.mark.parametrize("execution", Execution)
@pytest.mark.parametrize(
    "strategy",
    [
        written(LONG, "stop = 0.03\ntarget = 0.04", "cash = 900\ncash_share = 0.5"),
        written(LONG, "trail = 0.002", "cash = 30\ncash_share = 0.9"),
        written(FLIPS, "stop = 0.04", "cash = 9_000\nequity_share = 2"),
        written(FLIPS, "target = 0.03", 'cash = 30\nequity_share = "volume / 70"'),
        written(LONG, "", 'cash = 25\ncash_share = 0.8\nmax_positions = 2\npriority = "volume"'),
        written(FLIPS, "", 'cash = 40\nequity_share = 0.4\nresize = "volume > 50"\nmax_positions = 2'),
    ],
    ids=["cash", "trail", "equity", "formula", "places", "resize"],
)
def test_an_order_that_waits_over_missing_bars_is_sized_at_the_right_time(strategy, execution):
    cases = [dated_portfolio(seed, own_dates=True) for seed in range(5)]
    assert sum(check("VECTORBT", data, strategy, execution) for data in cases) > 30


def test_missing_bars_leave_the_sizing_by_cash_to_the_engine(monkeypatch):
    calls, strategy = spied(monkeypatch, load("VECTORBT"), "records"), "cash = 900\ncash_share = 0.5"
    for seed in range(4):
        check("VECTORBT", dated_portfolio(seed, own_dates=True), written(LONG, "target = 0.03", strategy))
    assert len(calls) > 4 and {call[3][0] for call in calls} == {90_000}


@both
def test_a_sweep_of_sizes_and_places_gives_the_oracles_summaries(name):
    portfolio = dated_portfolio(1, own_dates=True)
    for data, size in (
        (rough_bars(2), 'units = "volume * x"'),
        (portfolio, 'cash = 900\nequity_share = "0.9 / x"\nmax_positions = "x"\nresize = "True"'),
    ):
        strategy = strategy_of(f"[params]\nx = 1\n[rules]\n{FLIPS}\n[size]\n{size}")
        engine, oracle, _ = engine_and_oracle(name, strategy, "next_open", data)
        candidates = [strategy.tuned({"x": x}) for x in (1, 3, 2)]
        expected = oracle.sweep(data, candidates, data.last_close)
        assert engine.sweep(engine.convert(data), candidates, data.last_close) == expected
        assert len(set(expected)) == 3


def test_the_report_is_told_what_vectorbt_did_not_work_out_itself():
    engine = load("VECTORBT")(TERMS)
    rotation = " ".join(engine.remarks(Strategy.of("momentum-rotation")))
    assert all(words in rotation for words in ("NumPy ranks", "The calendar", "target sizes"))
    assert "Both runs" not in rotation
    assert "Numba compiles" in " ".join(engine.remarks(Strategy.of("supertrend")))


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (written(LONG, "trail = 0.01234567890123"), "Give the trail fewer digits"),
        (written(LONG, "", "cash = 1e15\nequity_share = 100"), "too large for vectorbt's floats"),
        (written(FLIPS, "", "cash = 5\nequity_share = 0.5"), "happens too often. Give more cash"),
    ],
)
def test_what_it_cannot_do_exactly_is_refused(monkeypatch, strategy, message):
    monkeypatch.setattr("finazsm.engines.peers.vectorbt.shares.MOST_SIZINGS", 10)
    engine = load("VECTORBT")(TERMS)
    with pytest.raises(BadInput, match=message):
        engine.backtest(engine.convert(rough_bars(0)), strategy)


@both
def test_it_says_what_it_applied_and_where_it_needed_help(name):
    exits = 'stop = "atr(3)"\ntarget = 0.1\nboth_levels = "high_first"'
    strategy = written(LONG, exits, "cash = 900.5\nequity_share = 0.25")
    engine = load(name)(replace(TERMS, execution=Execution.SAME_CLOSE))
    engine.backtest(engine.convert(rough_bars(0)), strategy)
    assert applied(engine, strategy) == ("same_close", "stop_first", "0.25 of equity, 1 bp, 900.5 cash")
    remarks = " ".join(engine.remarks(strategy))
    assert "Its ATR" in remarks and "Both runs count" in remarks and "Its RSI" not in remarks
    assert not engine.remarks(Strategy.of("sma-cross"))


def test_a_mean_of_fractions_does_not_drift_from_a_tie():
    steps = np.random.default_rng(1).integers(-50, 50, 150).repeat(8)
    rules = 'long = "sma(close / 3, 4) > close / 3"\nexit_long = "sma(close / 3, 4) <= close / 3"'
    assert check("VECTORBT", bars_of([1000, *(900_000_000 + steps)]), written(rules)) > 100


@both
@pytest.mark.parametrize("execution", Execution)
@pytest.mark.parametrize(
    ("exits", "size"),
    [
        ("", ""),
        ("stop = 0.1\ntarget = 0.1", "cash = 900\ncash_share = 0.5"),
        ("trail = 0.1", "cash = 900\nequity_share = 0.5"),
    ],
)
def test_one_bar_is_enough(name, execution, exits, size):
    strategy = written('long = "close > 0"', exits, size)
    for data in rough_bars(1)[:1], rough_portfolio(1)[:1]:
        assert check(name, data, strategy, execution) == len(data.assets) * (execution == "same_close")
        engine, oracle, _ = engine_and_oracle(name, strategy, execution, data)
        found = engine.sweep(engine.convert(data), [strategy] * 2, data.last_close)
        assert np.array_equal(found, oracle.sweep(data, [strategy] * 2, data.last_close))


def test_the_installed_vectorbt_rust_is_one_that_vectorbt_uses():
    pytest.importorskip("vectorbt_rust")
    assert load("VECTORBT").settings[0] == "It runs on its Rust engine."


def test_a_vectorbt_rust_of_another_version_is_named_as_the_cause_of_numba(tmp_path):
    (tmp_path / "vectorbt_rust.py").write_text('__version__ = "0.9.1"')
    (tmp_path / "vectorbt_rust-0.9.1.dist-info").mkdir()
    (tmp_path / "vectorbt_rust-0.9.1.dist-info/METADATA").write_text("Name: vectorbt-rust\nVersion: 0.9.1\n")
    code = "from finazsm.engines.registry import load; print(load('VECTORBT_USUAL').settings[0])"
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    minor = ".".join(version("vectorbt").split(".")[:2])
    assert f"on Numba, which is slower. vectorbt-rust 0.9.1 does not match vectorbt {minor}." in said
    assert f"'vectorbt-rust=={minor}.*'" in said


WITHOUT_RUST = """
import sys
sys.modules["vectorbt_rust"] = None
sys.path.append("adapters")
import test_vectorbt
from generated import *
from generated_features import feature_case
from finazsm.engines.peers.vectorbt.adapter import Vectorbt, from_orders, from_signals
assert "numba" in Vectorbt.distributions and "on Numba" in Vectorbt.settings[0]
for seed in range(28):
    check("VECTORBT", (rough_bars, rough_portfolio)[seed % 3 == 0](seed, 30), random_orders(seed))
test_vectorbt.test_a_mean_of_fractions_does_not_drift_from_a_tie()
assert len(from_signals.func.signatures) == 1
assert check("VECTORBT", *feature_case("rotation on own dates", 0))
assert len(from_orders.func.signatures) == 1
"""


def test_without_rust_each_simulator_is_compiled_once_for_every_kind_of_order():
    run = subprocess.run(
        [sys.executable, "-c", WITHOUT_RUST], cwd=ROOT / "tests", capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
