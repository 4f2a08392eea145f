"""Strategies whose publishers exported TradingView's list of trades give those very fills."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import ROOT, shared

from finazsm.engines import capabilities
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.protocol import as_fills
from finazsm.engines.registry import Unavailable, load
from finazsm.language.model import Strategy
from finazsm.reading.read import read_series
from finazsm.trading.contract import Terms

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:backtrader")
NAMES = sorted(path.stem for path in (ROOT.parent / "shared/tradingview").glob("*.toml")) or ["absent"]
PEERS = ("BACKTRADER", "BACKTESTING_PY", "PYNECORE")
#: What an adapter does not list. In these, one bar can reach two orders.
UNLISTED = {"PYNECORE": {"eth-bracket", "eur-bollinger", "eur-channel"}}
#: The slow engines run only so many of a span's fills, unless pytest is given --thorough.
FIRST_FILLS = {"ORACLE": 300, "BACKTRADER": 10, "BACKTESTING_PY": 30, "PYNECORE": 30}
WARM_UP = 600  # bars before the first of those


@cache
def bars_in(file):
    return read_series(shared(f"tradingview/{file}")).bars


@cache
def exported(name):
    """The bars; and in the span known to agree, each fill's stamp, signed units and price in ticks."""
    case = json.loads(shared("tradingview/expected.json").read_text())[name]
    bars, rows = bars_in(case["bars"]), pd.read_csv(shared(f"tradingview/{name}.csv.gz"))
    trade, kind, time, _, price, units = (rows.iloc[:, column] for column in range(6))
    zone = case["timezone"]
    times = pd.to_datetime(time).dt.tz_localize(zone) if zone else pd.to_datetime(time, utc=True)
    table = pd.DataFrame(
        {
            "trade": trade,
            "exit": kind.str.startswith("Exit"),
            "stamp": times.dt.as_unit("ns").astype("int64"),
            "side": np.where(kind.isin(["Entry long", "Exit short"]), 1, -1),
            "price": (price * 10**bars.decimals).round(),
            "units": units,
        }
    ).sort_values(["trade", "exit"])
    span = pd.Timestamp(case["from"]).value, pd.Timestamp(case["to"]).value
    # A flip is two rows, and one fill.
    fills = table[table.stamp.between(*span)].groupby(["stamp", "side", "price"], sort=False).units.sum()
    assert len(fills) == case["fills"]
    return bars, [(stamp, round(side * units, 6), price) for (stamp, side, price), units in fills.items()]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "adapter",
    ["ORACLE", "FUSED", *(pytest.param(peer, marks=pytest.mark.engine) for peer in PEERS)],
)
def test_the_fills_are_tradingviews_own(adapter, name, request):
    bars, wanted = exported(name)
    if adapter in FIRST_FILLS and not request.config.getoption("--thorough"):
        wanted = wanted[: FIRST_FILLS[adapter]]
        first, last = bars.timestamp.searchsorted([wanted[0][0], wanted[-1][0]])
        bars = bars[max(first - WARM_UP, 0) : last + 2]
    strategy = Strategy.of(str(shared(f"tradingview/{name}.toml")))
    reason = BUILTINS[adapter].capabilities.refusal(capabilities.features(strategy, "next_open"))
    assert bool(reason) == (name in UNLISTED.get(adapter, ()))
    if reason:
        pytest.skip(reason)
    try:
        engine = load(adapter)(strategy.terms(Terms())).expecting(strategy)
    except Unavailable as error:
        pytest.skip(str(error))
    fills = as_fills(engine.backtest(engine.convert(bars), strategy))
    units = (fills["side"] * fills["quantity"] * float(strategy.lot)).round(6)
    found = zip(bars.timestamp[fills["bar"]].tolist(), units.tolist(), fills["price"].tolist(), strict=True)
    assert [fill for fill in found if wanted[0][0] <= fill[0] <= wanted[-1][0]] == wanted
