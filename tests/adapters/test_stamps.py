"""The event engines get the bars' own stamps, and fill alike whatever those are."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from generated import check, declared, engine_and_oracle, random_orders, rough_bars, rough_portfolio
from support import QUICK

from finazsm.engines.registry import Unavailable, load
from finazsm.market.bars import Bars
from finazsm.trading.contract import Execution

pytestmark = [
    pytest.mark.engine,
    pytest.mark.filterwarnings("ignore::DeprecationWarning:backtrader", "ignore:Timestamp.utcnow"),
]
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
@pytest.mark.parametrize("name", ["NT_ONLINE", "NT_RUST", "BACKTRADER", "BACKTESTING_PY", "ML4T", "RAPTORBT"])
def test_any_increasing_stamps_give_the_oracles_fills(name, stamps):
    loaded(name)
    cases = [
        (stamped(bars(seed, COUNT), STAMPS[stamps]), random_orders(seed), execution)
        for bars, seed in ((rough_bars, 20), (rough_bars, 2), (rough_portfolio, 19), (rough_portfolio, 6))
        for execution in Execution
    ]
    assert sum(check(name, *case) for case in cases if not declared(name, *case)) > 10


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
