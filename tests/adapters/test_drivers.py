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
DRIVEN = ["NT_ONLINE", "NT_RUST", "BACKTRADER", "BACKTESTING_PY", "ML4T", "RAPTORBT", "PYNECORE", "BT"]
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
    case = bars_of([close, opening], [close, opening]), strategy, "next_open"
    if reason := declared(name, *case):
        pytest.skip(reason)
    assert check(name, *case) == fills


UNUSUAL = {
    "a resize at the close of an entry's own bar": """
        [rules]\nlong = "close > open"\n[entries]\nlong_limit = "low"\n[exits]\nstop = 0.05
        [size]\nunits = "min(held + 10, 40)"\nresize = "True"
    """,
    "a resize among levels on the far side of the close": """
        [rules]\nlong = "close >= open"\nshort = "close < shift(low, 1)"
        [exits]\nstop_price = "shift(close, 2)"\ntarget_price = "sma(close, 3) + 9 * tick * position"
        [size]\nunits = "volume - 20"\nresize = "volume > 40"
    """,
    "state under not and or": """
        [rules]\nlong = "not (position > 0 or close > open) or not (held < 500 and volume > 9)"
        short = "not (bars_held > 2 or not close < shift(close, 1))"\nexit_short = "not bars_held < 3"
    """,
    "a line that looks back at one that never starts": """
        [lines]\nnever = "sma(close, 999)"
        [rules]\nlong = "close > previous(never, open)"\nexit_long = "close < open"
    """,
    "stop entries with a trailing stop": """
        [rules]\nlong = "volume > 20"\n[entries]\nlong_stop = "high"\n[exits]\ntrail = 0.005
    """,
}


@pytest.mark.parametrize("name", DRIVEN)
@pytest.mark.parametrize("text", UNUSUAL)
def test_an_unusual_strategy_gives_the_oracles_fills(name, text):
    loaded(name)
    cases = [(rough_bars(5, 50), strategy_of(UNUSUAL[text]), execution) for execution in Execution]
    runnable = [case for case in cases if not declared(name, *case)] or pytest.skip(declared(name, *cases[0]))
    assert all(check(name, *case) > 4 for case in runnable)


@pytest.mark.parametrize("name", DRIVEN)
@pytest.mark.parametrize("exits", ["", '[exits]\nstop = "atr(3)"'])
def test_an_asset_may_have_no_bars_or_too_few(name, exits):
    loaded(name)
    whole = rough_bars(2, 30)
    data = Bars.portfolio({"A": whole[:0], "B": whole[27:], "C": rough_bars(3, 30), "D": whole[5:7]})
    strategy = strategy_of(f'[rules]\nlong = "close > sma(open, 3)"\nshort = "close < open"\n{exits}')
    for execution in Execution:
        if reason := declared(name, data, strategy, execution):
            pytest.skip(reason)
        assert check(name, data, strategy, execution) > 4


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
