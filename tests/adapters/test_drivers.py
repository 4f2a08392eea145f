"""Every driver of the order manager: the bars' own stamps, and orders that random strategies seldom make."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from generated import check, declared, engine_and_oracle, random_orders, rough_bars, rough_portfolio
from support import QUICK, bars_of, strategy_of

from finazsm.engines.registry import Unavailable, load
from finazsm.market.bars import Bars
from finazsm.trading.contract import Execution

pytestmark = [
    pytest.mark.engine,
    pytest.mark.filterwarnings("ignore::DeprecationWarning:backtrader", "ignore:Timestamp.utcnow"),
]
DRIVEN = ["NT_ONLINE", "NT_RUST", "BACKTRADER", "BACKTESTING_PY", "ML4T", "RAPTORBT"]
COUNT, DAY = 24, 86_400 * 10**9
FIRST = datetime(2024, 3, 1, 14, 30)
START = int(np.datetime64(FIRST, "ns").astype(np.int64))
STAMPS = {
    "a nanosecond apart": START + np.arange(COUNT),
    "uneven": START + np.resize([1, 999, 10**6, 3 * DAY, 7_001, 10**9], COUNT).cumsum(),
    "years, from 1950": (np.arange(COUNT) - 20) * 365 * DAY,
}


def loaded(name):
    try:
        return load(name)
    except Unavailable as error:
        pytest.skip(str(error))


def stamped(bars, stamps):
    assets = [replace(asset, timestamp=stamps) for asset in bars.assets]
    return Bars.portfolio(dict(zip(bars.symbols, assets, strict=True))) if bars.symbols else assets[0]


def converted(name):
    loaded(name)
    engine, *_ = engine_and_oracle(name, QUICK[0], "next_open")
    return engine.convert(stamped(rough_bars(1, 2), [START, START + 3 * DAY + 250 * 10**6]))


@pytest.mark.parametrize("stamps", STAMPS)
@pytest.mark.parametrize("name", DRIVEN)
def test_any_increasing_stamps_give_the_oracles_fills(name, stamps):
    loaded(name)
    cases = [
        (stamped(bars(seed, COUNT), STAMPS[stamps]), random_orders(seed), execution)
        for bars, seed in ((rough_bars, 20), (rough_bars, 2), (rough_portfolio, 19), (rough_portfolio, 6))
        for execution in Execution
    ]
    assert sum(check(name, *case) for case in cases if not declared(name, *case)) > 10


@pytest.mark.parametrize("name", DRIVEN)
@pytest.mark.parametrize("execution", Execution)
def test_a_trailing_stop_that_begins_at_zero_is_placed_once_it_rises(name, execution):
    loaded(name)
    strategy = strategy_of('[rules]\nlong = "close > 0.05"\n[exits]\ntrail = 0.9')
    case = bars_of([9, 9, 20, 20, 1]), strategy, execution
    if reason := declared(name, *case):
        pytest.skip(reason)
    assert check(name, *case) == 2


@pytest.mark.parametrize("name", DRIVEN)
@pytest.mark.parametrize(("close", "opening", "fills"), [(101, 100, 1), (100, 101, 0)])
def test_the_open_and_not_the_close_says_whether_the_cash_buys_a_unit(name, close, opening, fills):
    loaded(name)
    strategy = strategy_of('[rules]\nlong = "close > 0"\n[size]\ncash = 1\ncash_share = 1')
    assert check(name, bars_of([close, opening], [close, opening]), strategy) == fills


def test_nautilus_has_the_stamps():
    data = converted("NT_ONLINE")
    events = data.simulation.engine.data
    assert [event.ts_event for event in events] == [START] * 2 + [START + 3 * DAY + 250 * 10**6] * 2


def test_backtrader_has_the_stamps_to_its_clocks_ten_microseconds():
    days = converted("BACKTRADER").days
    times = map(pytest.importorskip("backtrader").num2date, days)
    assert [(time - FIRST).total_seconds() for time in times] == pytest.approx([0, 259_200.25], abs=2e-5)


def test_ml4t_has_the_stamps():
    assert converted("ML4T").engine.timestamps == (FIRST, datetime(2024, 3, 4, 14, 30, 0, 250_000))
