"""What is particular to raptorbt. test_every_engine.py holds it to the oracle on random strategies."""

from importlib.util import find_spec

import numpy as np
import pytest
from generated import check, engine_and_oracle, rough_bars, rough_portfolio
from support import CLASSICS, QUICK, bars_of, listed, strategy_of

from finazsm.errors import BadInput
from finazsm.language.model import Strategy
from finazsm.market.synthetic import synthetic
from finazsm.trading.contract import Execution

pytestmark = [pytest.mark.engine, pytest.mark.skipif(not find_spec("raptorbt"), reason="needs raptorbt")]
ALWAYS = '[rules]\nlong = "close > 0"\n'


@pytest.mark.parametrize("execution", Execution)
@pytest.mark.parametrize("strategy", CLASSICS)
def test_the_built_in_strategies_give_the_oracles_fills(strategy, execution):
    assert check("RAPTORBT", synthetic(1500), Strategy.of(strategy), execution) > 3


@pytest.mark.parametrize("execution", Execution)
def test_a_run_may_end_on_any_bar(execution):
    flips = strategy_of(
        '[rules]\nlong = "close > open"\nshort = "close < open"\nexit_long = "high > open + 0.05"'
    )
    assert sum(check("RAPTORBT", rough_bars(1)[:count], flips, execution) for count in range(1, 25)) > 50


@pytest.mark.parametrize("strategy", QUICK, ids=lambda strategy: strategy.id)
def test_a_batched_sweep_and_the_stages_give_the_oracles_answers(strategy, monkeypatch):
    data = rough_portfolio(2)
    engine, oracle, _ = engine_and_oracle("RAPTORBT", strategy, "next_open", data)
    monkeypatch.setattr("finazsm.engines.peers.raptorbt.adapter.BATCH_CELLS", 2 * 3 * len(data))
    candidates = [strategy.tuned({k: v + n for k, v in strategy.params.items()}) for n in (2, 0, 1)]
    loaded, marks = engine.convert(data), data.last_close
    assert np.array_equal(engine.sweep(loaded, candidates, marks), oracle.sweep(data, candidates, marks))
    targets = engine.signals(loaded, strategy, engine.indicators(loaded, strategy))
    assert listed(engine.from_targets(loaded, targets)) == listed(oracle.backtest(data, strategy))


def test_units_are_exact_however_far_the_open_gaps():
    bars = bars_of([10, 10**9, 3, 7], [10, 999_999_937, 3, 10**6])
    rules = '[rules]\nlong = "close < 1"\nshort = "close > 1"\n[size]\nunits = 999_999_999'
    assert check("RAPTORBT", bars, strategy_of(rules)) == 3


def test_a_stop_below_zero_is_never_reached():
    assert check("RAPTORBT", rough_bars(1), strategy_of(f"{ALWAYS}[exits]\nstop = 500")) == 1


def test_an_rsi_that_has_not_moved_is_50():
    strategy = strategy_of('[rules]\nlong = "rsi(close, 2) > 60"')
    assert check("RAPTORBT", bars_of([100] * 6 + [101] * 2), strategy) == 1


def test_a_size_that_its_floats_cannot_hold_is_refused():
    with pytest.raises(BadInput, match="raptorbt cannot size"):
        check("RAPTORBT", bars_of([1, 1]), strategy_of(f"{ALWAYS}[size]\ncash = 1e13\ncash_share = 1"))


@pytest.mark.parametrize("execution", Execution)
@pytest.mark.parametrize(("rule", "gapped"), [("long", 110), ("short", 90)])
def test_a_bar_that_opens_beyond_an_old_target_fills_it_at_the_open(rule, gapped, execution):
    bars = bars_of([100] * 4 + [gapped])
    strategy = strategy_of(f'[rules]\n{rule} = "close > 0"\n[exits]\ntarget = 0.05')
    engine, _, _ = engine_and_oracle("RAPTORBT", strategy, execution)
    assert listed(engine.backtest(engine.convert(bars), strategy))["price"] == [100, gapped]


@pytest.mark.parametrize("exits", ["", "[exits]\nstop = 1e9"], ids=["arrays", "sessions"])
def test_its_books_hold_the_largest_fills_and_losses(exits):
    flips = f'[rules]\nlong = "close > 1000"\nshort = "close < 1000"\n[size]\nunits = 999_999_999\n{exits}'
    assert check("RAPTORBT", bars_of([10**9, 1] * 20), strategy_of(flips), "same_close") == 40


@pytest.mark.parametrize(
    "orders",
    [
        '[entries]\nlong_stop = "high"\nshort_limit = "high"',
        '[exits]\nstop = 0.09\ntarget = 0.09\n[size]\nunits = "volume"\nresize = "True"',
    ],
)
def test_a_position_that_moves_to_a_fresh_session_fills_as_before(orders, monkeypatch):
    monkeypatch.setattr("finazsm.engines.peers.raptorbt.sessions.MOST_TYPED_ORDERS", 3)
    strategy = strategy_of(f'[rules]\nlong = "volume > 60"\nshort = "volume < 40"\n{orders}')
    assert all(check("RAPTORBT", rough_bars(1), strategy, execution) > 9 for execution in Execution)


def test_an_atr_has_a_value_on_exactly_its_period_of_bars():
    assert check("RAPTORBT", rough_bars(1, 3), strategy_of('[rules]\nlong = "atr(3) > 0"'), "same_close") == 1
