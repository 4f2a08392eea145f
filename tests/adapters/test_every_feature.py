"""Every backtesting adapter against the oracle, on seeded files that use each feature of the language."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from generated import ENGINES, available, check, engine_and_oracle, runnable, settled
from generated_features import FEATURES, feature_case
from support import listed, oracle_fills

from finazsm.engines.builtin import BUILTINS
from finazsm.language.primitives import PRICES
from finazsm.trading.contract import Terms

pytestmark = [pytest.mark.engine, pytest.mark.filterwarnings("ignore::DeprecationWarning:backtrader")]
SEEDS = range(10)  # as many as the feature with the most forms has


@pytest.fixture(scope="module", params=ENGINES)
def name(request):
    return available(request.param)


@pytest.fixture
def sample(name, request):
    """Of the cases that it can run, each engine gets a different quarter; or all, under pytest --thorough."""

    def sample(cases, **more):
        kept, step = runnable(name, cases, **more), 1 if request.config.getoption("--thorough") else 4
        return kept[ENGINES.index(name) % min(step, len(kept)) :: step]

    return sample


@cache
def cases(feature):
    return [case for seed in SEEDS if settled(*(case := feature_case(feature, seed)))]


def one_of_each():
    return [cases(feature)[number % len(cases(feature))] for number, feature in enumerate(FEATURES)]


@pytest.mark.parametrize("feature", FEATURES)
def test_each_feature_gives_the_oracles_fills(name, feature, sample):
    assert sum(check(name, *case) for case in sample(cases(feature))) > 0


@pytest.mark.parametrize("feature", FEATURES)
def test_the_cases_of_each_feature_trade_and_seldom_hang_on_a_near_tie(feature):
    counts = [len(oracle_fills(*case[:2], case[1].terms(Terms(case[2])))["bar"]) for case in cases(feature)]
    assert sum(count > 4 for count in counts) >= 6


def test_a_sweep_of_each_feature_gives_the_oracles_summaries(name, sample):
    for data, strategy, execution in sample(one_of_each(), sweep=True):
        engine, oracle, own = engine_and_oracle(name, strategy, execution, data)
        found = engine.sweep(engine.convert(data), [strategy] * 2, data.last_close)
        assert np.array_equal(found, oracle.sweep(data, [own] * 2, data.last_close)), strategy.defined.text


def test_a_cut_and_continued_run_of_each_feature_equals_an_uncut_one(name, sample):
    if "APPEND_CONTINUE" not in BUILTINS[name].modes:
        pytest.skip("it does not continue a run")
    for cut, (data, strategy, execution) in enumerate(sample(one_of_each(), mode="APPEND_CONTINUE"), 7):
        engine, oracle, own = engine_and_oracle(name, strategy, execution, data)
        whole = oracle.backtest(data, own)
        later = engine.resume(engine.checkpoint(engine.convert(data[:cut]), strategy), data[cut:])
        wanted = {key: column[whole["bar"] >= cut] for key, column in whole.items()}
        assert listed(later) == listed(wanted), strategy.defined.text


def with_another_future(data, cut):
    """The same stamps, since `last_of` may read those, but other values in every column from that bar on."""

    def changed(asset):
        later = asset.timestamp >= data.times[cut]
        jumps = later * np.random.default_rng(cut).integers(-60, 60, len(asset))
        prices = {column: getattr(asset, column) + jumps for column in PRICES}
        columns = {key: column + jumps for key, column in asset.columns.items()}
        return replace(asset, **prices, volume=asset.volume + abs(jumps), columns=columns)

    return data.each(changed)


def assert_no_lookahead(name, cases):
    moved = 0
    for number, (data, strategy, execution) in enumerate(cases):
        engine, *_ = engine_and_oracle(name, strategy, execution, data)
        cut = 12 + number % 20
        one, other = (
            list(zip(*listed(engine.backtest(engine.convert(bars), strategy)).values(), strict=True))
            for bars in (data, with_another_future(data, cut))
        )
        early = [[fill for fill in fills if fill[0] < cut] for fills in (one, other)]
        assert early[0] == early[1], strategy.defined.text
        moved += one != other
    assert moved > len(cases) / 2


def test_later_prices_never_change_an_earlier_fill(name, sample):
    assert_no_lookahead(name, sample(one_of_each()))


def test_nothing_in_the_language_reads_a_later_price():
    assert_no_lookahead("ORACLE", [case for feature in FEATURES for case in cases(feature)])
