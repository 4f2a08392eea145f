"""What many tests share: real data where it is present, awkward series, and the oracle's answer."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

from finazsm.engines.protocol import as_fills
from finazsm.engines.reference_engines import Oracle
from finazsm.engines.registry import load
from finazsm.language.definition import parse
from finazsm.language.model import Strategy
from finazsm.market.bars import COLUMNS, Bars, aligned
from finazsm.market.synthetic import MINUTE_NS, START_NS
from finazsm.trading.contract import Terms

ROOT = Path(__file__).resolve().parents[1]
TERMS = Terms()
PARITY_SERIES = ("us/NVDA", "us/KO", "awkward/AAPL_2014_split", "awkward/NVDA_2025_float_noise")
CLASSICS = ("P01", "P02", "P04", "P06", "P11")
#: Short periods, so that short series trade.
QUICK = (
    Strategy.of("P01", fast=2, slow=5),
    Strategy.of("P02", fast=2, slow=4),
    Strategy.of("P04", period=3, lower=40, upper=60),
    Strategy.of("P06", period=5, k=2),
    Strategy.of("P06", period=4, k=0.5),
    Strategy.of("P11", entry=4, exit=2),
    Strategy.of("P11", entry=2, exit=5),
)


def shared(relative):
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"third-party test data is not part of the project, and {path} is absent")
    return path


@cache
def real_bars(name):
    from finazsm.reading.read import read_series

    return read_series(shared(f"market/{name}.parquet")).bars


def bars_of(closes, opens=None, minutes=None):
    close = np.array(closes, dtype=np.int64)
    opening = close if opens is None else np.array(opens, dtype=np.int64)
    stamps = START_NS + MINUTE_NS * np.array(range(len(close)) if minutes is None else minutes)
    high, low = np.maximum(opening, close), np.minimum(opening, close)
    return Bars(stamps, opening, high, low, close, np.ones(len(close)), 2)


@st.composite
def awkward_bars(draw, min_size=1, max_size=80):
    """Flat runs, exact ties, jumps in price and gaps in time, at low and high prices."""
    base = draw(st.sampled_from([50_000, 2_400_050, 900_000_000]))
    move = st.sampled_from([0, 0, 0, 0, 1, -1, 2, -2, 50, -50, 500, -500])
    row = st.tuples(move, move, st.sampled_from([1, 1, 1, 2, 5000]))
    size = draw(st.integers(min_size, max_size))
    moves, gaps, steps = np.array(draw(st.lists(row, min_size=size, max_size=size))).T
    close = base + np.cumsum(moves)
    return bars_of(close, close + gaps, np.cumsum(steps))


def listed(fills):
    places = {"symbol": np.asarray(fills["symbol"])} if "symbol" in fills else {}
    return {name: column.tolist() for name, column in (as_fills(fills) | places).items()}


def fills_of(adapter, bars, strategy, terms=TERMS):
    engine = load(adapter)(terms)
    return listed(engine.backtest(engine.convert(bars), strategy))


def oracle_fills(bars, strategy, terms=TERMS):
    return listed(Oracle(terms).backtest(bars, strategy))


@cache
def real_portfolio():
    from finazsm.reading.read import read_assets

    return aligned({series.symbol: series.bars for series in read_assets(shared("market/us"))})


def strategy_of(text, **params):
    return Strategy("mine", {}, parse(text, "mine.toml")).tuned(params)


def example(name, **params):
    return Strategy.of(str(shared(f"strategies/{name}.toml")), **params)


def columns_of(bars):
    """One asset's bars as the arguments of `finazsm.Workload`."""
    return {name: getattr(bars, name) for name in (*COLUMNS, "decimals")}
