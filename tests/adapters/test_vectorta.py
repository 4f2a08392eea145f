from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import vector_ta
from generated import check, random_rules, rough_bars, settled
from generated_features import dated_portfolio
from hypothesis import given
from hypothesis import strategies as st
from support import (
    CLASSICS,
    QUICK,
    TERMS,
    awkward_bars,
    bars_of,
    fills_of,
    listed,
    oracle_fills,
    real_bars,
    shared,
    strategy_of,
)

import finazsm
from finazsm.engines import registry
from finazsm.engines.reference_engines import Oracle
from finazsm.engines.vectorta import pipeline
from finazsm.engines.vectorta.feed import precomputed
from finazsm.judge.parity import divergence
from finazsm.language.model import Strategy
from finazsm.language.tree import Node, first_bar, walk
from finazsm.market.bars import COLUMNS
from finazsm.market.synthetic import synthetic
from finazsm.plan.work import IndicatorValues, WalkForward
from finazsm.runtime.arrays import Library
from finazsm.trading.contract import INDICATORS, Execution, Indicator, Terms

pytestmark = pytest.mark.engine
terms = st.builds(Terms, st.sampled_from(Execution))
each_quick = pytest.mark.parametrize("strategy", QUICK, ids=lambda strategy: strategy.id)


@pytest.mark.parametrize("strategy", CLASSICS)
def test_the_pipeline_gives_the_oracles_fills_on_every_real_series(strategy):
    files = sorted(shared("market").glob("*/*.parquet"))
    assert len(files) >= 13
    for file in files:
        bars = real_bars(f"{file.parent.name}/{file.stem}")
        assert fills_of("VTA_PIPELINE", bars, Strategy.of(strategy)) == oracle_fills(
            bars, Strategy.of(strategy)
        ), file


@each_quick
@given(bars=awkward_bars(), terms=terms, block=st.sampled_from([1, 7, 1000]))
def test_flat_tied_gapped_and_short_series_give_the_oracles_fills(strategy, bars, terms, block):
    with patch.object(pipeline, "BLOCK", block):
        assert fills_of("VTA_PIPELINE", bars, strategy, terms) == oracle_fills(bars, strategy, terms)


@given(bars=awkward_bars(min_size=150, max_size=400), terms=terms)
def test_the_shortcut_for_p01_gives_the_oracles_fills(bars, terms):
    with patch.object(pipeline, "BLOCK", 1):
        assert fills_of("VTA_PIPELINE", bars, QUICK[0], terms) == oracle_fills(bars, QUICK[0], terms)


@pytest.mark.parametrize("block", [600, 32_768])
@pytest.mark.parametrize("strategy", CLASSICS)
def test_a_long_flat_stretch_at_the_highest_prices_makes_no_trade_of_rounding(strategy, block, monkeypatch):
    monkeypatch.setattr(pipeline, "BLOCK", block)
    top = 999_000_000
    bars = bars_of([top] * 50 + [top - 3_000_001] * 16 + [top + 7] * 4 + [top - 1] * 3000 + [top] * 40)
    assert fills_of("VTA_PIPELINE", bars, Strategy.of(strategy)) == oracle_fills(bars, Strategy.of(strategy))


@each_quick
@given(bars=awkward_bars(min_size=2), terms=terms, data=st.data())
def test_a_run_cut_at_any_bar_and_continued_gives_the_uncut_fills(strategy, bars, terms, data):
    cut, engine = data.draw(st.integers(1, len(bars) - 1)), pipeline.Pipeline(terms)
    earlier = listed(engine.backtest(bars[:cut], strategy))
    later = listed(engine.resume(engine.checkpoint(bars[:cut], strategy), bars[cut:]))
    assert {name: earlier[name] + later[name] for name in earlier} == oracle_fills(bars, strategy, terms)


def test_a_checkpoint_keeps_one_window_of_the_past():
    state = pipeline.Pipeline(TERMS).checkpoint(synthetic(50_000), Strategy.of("P02"))
    assert [len(tail) for tail in state[0].feed.carried.tails.values()] == [30]


def changed_from(bars, start):
    mirrored = np.concatenate((bars.close[:start], 2 * bars.close[start - 1] - bars.close[start:] + 3))
    return bars_of(mirrored, np.concatenate((bars.open[:start], mirrored[start:])))


@each_quick
@given(bars=awkward_bars(min_size=24), terms=terms, data=st.data())
def test_later_bars_never_change_an_earlier_fill_or_choice(strategy, bars, terms, data):
    start, engine = data.draw(st.integers(1, len(bars) - 1)), pipeline.Pipeline(terms)
    candidates = [strategy, strategy.tuned({k: v + 1 for k, v in strategy.params.items()})]
    chosen_by_then = max(0, start // (len(bars) // 8) - 2)

    def past(series):
        walked = WalkForward(candidates[0], candidates=candidates).run(engine, series)
        runs = engine.backtest(series, strategy), walked
        fills = [[run[name][run["bar"] < start].tolist() for name in runs[0]] for run in runs]
        return fills, walked["choice"][:chosen_by_then].tolist()

    assert past(bars) == past(changed_from(bars, start))


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("strategy", CLASSICS)
def test_a_sweep_gives_the_oracles_summaries_across_blocks_and_processes(strategy, cores, monkeypatch):
    monkeypatch.setattr(pipeline, "SWEEP_BLOCK", 300)
    monkeypatch.setattr(pipeline, "WORTH_A_PROCESS", 1)
    defaults, bars = Strategy.of(strategy).params, synthetic(1500)
    candidates = [
        Strategy.of(strategy, **{name: v - less}) for name, v in defaults.items() for less in (0, 1)
    ]
    if "fast" in defaults:  # periods dense enough for the batch kernels
        candidates += [Strategy.of(strategy, fast=period, slow=period + 14) for period in range(2, 16)]
    arguments = bars, candidates, int(bars.close[-1])
    assert np.array_equal(pipeline.Pipeline(TERMS, cores).sweep(*arguments), Oracle(TERMS).sweep(*arguments))


@each_quick
@given(bars=awkward_bars(), terms=terms, block=st.sampled_from([1, 7, 1000]))
def test_a_sweep_of_an_awkward_series_gives_the_oracles_summaries(strategy, bars, terms, block):
    candidates = [strategy.tuned({k: v + n for k, v in strategy.params.items()}) for n in (2, 0, 1)]
    arguments = bars, candidates, int(bars.close[-1])
    with patch.object(pipeline, "SWEEP_BLOCK", block), patch.object(pipeline, "GROUP", 2):
        assert np.array_equal(pipeline.Pipeline(terms).sweep(*arguments), Oracle(terms).sweep(*arguments))


@pytest.mark.parametrize("block", [1, 13])
def test_random_trees_carry_their_state_from_block_to_block(block, monkeypatch):
    monkeypatch.setattr(pipeline, "BLOCK", block)
    cases = [(rough_bars(seed, 70), random_rules(seed)) for seed in range(100 * block, 100 * block + 40)]
    assert sum(check("VTA_PIPELINE", *case) > 2 for case in cases if settled(*case)) >= 10


@pytest.mark.parametrize(
    "rules",
    [
        'long = "crossed_above(ema(close, p) - ema(close, 9), 0)"\nshort = "close < open - k * atr(p) / 9"',
        'long = "(close - sma(close, 5)) / stddev(close, p) < -k"\nexit_long = "rsi(volume, 3) > 60"',
        'long = "sma(high, p) > low + k / 50"\nshort = "sma(high, p) < low + k / 50"',
        'long = "max(open, sma(close, p)) > close"\nexit_long = "max(open, sma(close, p)) < close"',
        'long = "sma(crossed(close > open), p) > k / 3"\nshort = "ema(crossed(close > open), 2) < 0.1"',
        'long = "wma(close / 3, p) > open / 3"\nexit_long = "mean_dev(high, p - 1) < k / 40"',
        'short = "crossed_below(close, open)"\nexit_short = "close > shift(lowest(high, p), 2) + k / 100"',
    ],
)
def test_a_file_is_swept_and_run_in_stages_on_assets_with_their_own_dates(rules, monkeypatch):
    monkeypatch.setattr(pipeline, "SWEEP_BLOCK", 11)
    monkeypatch.setattr(pipeline, "BLOCK", 11)
    strategy, data = strategy_of(f"[params]\np = 3\nk = 1\n[rules]\n{rules}"), dated_portfolio(1, 70, True)
    engine, oracle = pipeline.Pipeline(TERMS), Oracle(TERMS)
    arguments = (
        data,
        [strategy.tuned({"p": p, "k": k}) for k in (0.5, 1.1) for p in (6, 2, 3)],
        data.last_close,
    )
    assert np.array_equal(engine.sweep(*arguments), oracle.sweep(*arguments))
    expected, features = listed(oracle.backtest(data, strategy)), engine.indicators(data, strategy)
    assert len(expected["bar"]) > 9
    for _ in range(2):
        assert listed(engine.from_features(data, strategy, features)) == expected


def test_an_rsi_holds_its_value_after_its_averages_underflow(monkeypatch):
    monkeypatch.setattr(pipeline, "BLOCK", 700)
    strategy = strategy_of('[rules]\nlong = "rsi(close, 2) < 30"\nexit_long = "rsi(close, 2) > 35"')
    assert check("VTA_PIPELINE", bars_of([100, 101, 90] + [90] * 2500 + [95, 95]), strategy) == 2


def test_precomputed_lines_are_in_ticks_and_nan_until_defined():
    bars = rough_bars(3)
    program = strategy_of('[rules]\nlong = "stddev(shift(close, 2), 4) + 1 > ema(close, 70)"').program(2)
    (total, never), close = program.rules.long.args, bars.close.astype(float)
    (lines,) = precomputed(bars, walk([total, never]))
    assert np.array_equal(lines[Node("close")], close)
    assert np.isnan(lines[never]).all()
    assert np.isnan(lines[total]).sum() == first_bar(total) == 5
    assert np.allclose(lines[total][5:], Library().stddev(close, 4)[3:-2] + 100, rtol=0, atol=1e-9)


def test_only_a_stddev_that_is_passed_on_is_remarked_on():
    engine = pipeline.Pipeline(TERMS)
    assert not list(engine.remarks(Strategy.of("P06")))
    assert "NumPy" in next(engine.remarks(strategy_of('[rules]\nlong = "close / stddev(close, 5) > 2"')))


def test_numbers_past_a_float_or_an_int64_are_refused():
    huge = strategy_of(f'[lines]\nv = "volume * 1e15"\n[rules]\nlong = "{" * ".join("v" * 21)} > 1"')
    with pytest.raises(finazsm.BadInput, match="past 1e308"):
        pipeline.Pipeline(TERMS).backtest(rough_bars(1), huge)
    with pytest.raises(finazsm.BadInput, match="fewer units"):
        pipeline.Pipeline(Terms(quantity=10**9)).backtest(rough_bars(1, base=10**11), QUICK[0])


@pytest.mark.parametrize("adapter", ["VTA_SCALAR", "VTA_BATCH", "VTA_STREAM"])
@pytest.mark.parametrize("name", INDICATORS)
def test_each_route_to_an_indicator_has_parity(adapter, name):
    bars, engine = synthetic(3000), registry.load(adapter)(TERMS)
    work, names = IndicatorValues(Indicator(name, INDICATORS[name].period)), ("it", "the oracle")
    got = work.output(engine.values(engine.convert(bars), work.indicator), bars)
    wanted = work.output(Oracle(TERMS).values(bars, work.indicator), bars)
    assert divergence(work, got, wanted, lambda: bars, names) is None
    other = work.output(engine.values(engine.convert(bars), replace(work.indicator, period=9)), bars)
    assert "the oracle has" in divergence(work, other, wanted, lambda: bars, names)


def test_vectortas_ema_seeds_with_the_mean_and_emits_values_before_it():
    assert vector_ta.ema(np.array([3.0, 6.0, 9.0, 10.0]), 3).tolist() == [3, 4.5, 6, 8]


def test_finazsm_run_takes_a_workload_and_returns_five_arrays():
    bars = synthetic(500)
    columns = {name: getattr(bars, name) for name in COLUMNS}
    workload = finazsm.Workload(
        **columns, decimals=2, strategy="P02", params={"fast": 5}, quantity=7, fee_bps=30
    )
    fills = finazsm.run("VTA_PIPELINE", workload)
    assert listed(fills) == oracle_fills(bars, Strategy.of("P02", fast=5), Terms(quantity=7, fee_bps=30))
    assert all(column.dtype == np.int64 for column in fills.values())
    with pytest.raises(finazsm.BadInput, match="Unknown adapter"):
        finazsm.run("VTA", workload)
