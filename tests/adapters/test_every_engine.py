"""Every backtesting adapter against the oracle, on strategies and bars that are drawn from a seed."""

import numpy as np
import pytest
from generated import (
    ENGINES,
    available,
    check,
    engine_and_oracle,
    random_orders,
    random_rules,
    rough_bars,
    rough_portfolio,
    runnable,
    settled,
)
from support import PARITY_SERIES, bars_of, example, listed, real_bars, real_portfolio, strategy_of

from finazsm.engines.builtin import BUILTINS
from finazsm.trading.contract import Execution

pytestmark = [pytest.mark.engine, pytest.mark.filterwarnings("ignore::DeprecationWarning:backtrader")]


@pytest.fixture(scope="module", params=ENGINES)
def name(request):
    return available(request.param)


def with_orders(seeds, bars=rough_bars):
    return [(bars(seed), random_orders(seed), list(Execution)[seed // 28 % 2]) for seed in seeds]


def test_random_expression_trees_give_the_oracles_fills(name):
    own = [one for one in Execution if one in BUILTINS[name].can]
    cases = [(rough_bars(seed, 90), random_rules(seed), own[seed % len(own)]) for seed in range(30)]
    counts = [check(name, *case) for case in runnable(name, cases) if settled(*case[:2])]
    assert sum(count > 2 for count in counts) >= 8


def test_stops_targets_and_sizes_give_the_oracles_fills(name):
    assert sum(check(name, *case) for case in runnable(name, with_orders(range(56)))) > 10


def test_a_portfolio_gives_the_oracles_fills(name):
    cases = with_orders(range(56, 112), lambda seed: rough_portfolio(seed, 30))
    assert sum(check(name, *case) for case in runnable(name, cases)) > 10


def test_a_sweep_with_orders_gives_the_oracles_summaries(name):
    cases = with_orders((2, 5, 20, 39)) + with_orders((10, 48), rough_portfolio)
    for data, strategy, execution in runnable(name, cases, sweep=True):
        engine, oracle, own = engine_and_oracle(name, strategy, execution, data)
        found = engine.sweep(engine.convert(data), [strategy] * 2, data.last_close)
        assert np.array_equal(found, oracle.sweep(data, [own] * 2, data.last_close))


def test_a_cut_and_continued_run_equals_an_uncut_one_with_open_stops(name):
    if "APPEND_CONTINUE" not in BUILTINS[name].modes:
        pytest.skip("it does not continue a run")
    cases = with_orders(range(0, 56, 3)) + with_orders((2, 20, 39), rough_portfolio)
    cases += [(rough_bars(seed), random_rules(seed), "next_open") for seed in range(4)]
    for cut, (data, strategy, execution) in enumerate(runnable(name, cases, mode="APPEND_CONTINUE"), 5):
        engine, oracle, own = engine_and_oracle(name, strategy, execution, data)
        whole = oracle.backtest(data, own)
        later = engine.resume(engine.checkpoint(engine.convert(data[:cut]), strategy), data[cut:])
        assert listed(later) == listed({key: column[whole["bar"] >= cut] for key, column in whole.items()})


def test_later_bars_never_change_an_earlier_fill(name):
    for cut, (bars, strategy, execution) in enumerate(runnable(name, with_orders(range(0, 56, 5))), 20):
        engine, *_ = engine_and_oracle(name, strategy, execution)
        whole, early = (
            listed(engine.backtest(engine.convert(part), strategy)) for part in (bars, bars[:cut])
        )
        count = sum(bar < cut for bar in whole["bar"])
        assert early == {key: column[:count] for key, column in whole.items()}


@pytest.mark.parametrize("period", [2, 3, 20])
def test_the_stddev_of_equal_closes_is_0_after_any_history(name, period):
    """Moves too small to make a library start its running variance afresh, far from the first close."""
    steps = np.random.default_rng(period).integers(-30, 30, 400)
    closes = np.repeat(900_000 + steps.cumsum(), [1, 1, 1, period] * 100)
    moving = f"stddev(close, {period}) > 0"
    strategy = strategy_of(f'[rules]\nlong = "{moving}"\nexit_long = "not ({moving})"')
    cases = [(bars_of([1000, *closes]), strategy, execution) for execution in ("same_close", "next_open")]
    assert check(name, *runnable(name, cases)[0]) >= 190


@pytest.mark.parametrize("series", PARITY_SERIES)
def test_macd_gives_the_oracles_fills_on_real_bars(name, series):
    (case,) = runnable(name, [(real_bars(series)[:1500], example("macd"), "next_open")])
    assert check(name, *case) > 5


def test_a_breakout_with_a_trailing_stop_gives_the_oracles_fills_on_real_bars(name):
    (case,) = runnable(name, [(real_bars("us/NVDA")[:1500], example("breakout"), "next_open")])
    assert check(name, *case) > 5


def test_the_dip_gives_the_oracles_fills_on_ten_real_stocks(name):
    (case,) = runnable(name, [(real_portfolio()[:600], example("dip"), "next_open")])
    assert check(name, *case) > 5
