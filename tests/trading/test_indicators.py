import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TERMS, awkward_bars, shared

from finazsm.engines.reference_engines import Canonical, Oracle
from finazsm.market.bars import Bars
from finazsm.trading.contract import INDICATORS, Indicator


def published(name):
    table = pd.read_csv(shared(f"reference/{name}"))
    return {column: table[column].to_numpy() for column in table}


def canonical(name, period, *prices):
    """In the prices' own unit. Give the close; or the high, the low and perhaps the close."""
    high, low, close = (np.rint(x * 1e8).astype(np.int64) for x in (*prices, prices[-1], prices[-1])[:3])
    bars, engine = (
        Bars(np.arange(len(close)), close, high, low, close, np.ones(len(close)), 8),
        Canonical(TERMS),
    )
    lines = np.array(engine.values(engine.convert(bars), Indicator(name, period)))
    return lines.squeeze() / (1 if name == "rsi" else 1e8)


def agrees(ours, theirs, first, tolerance):
    assert np.isnan(ours[:first]).all()
    np.testing.assert_allclose(ours[first:], theirs[first:], rtol=0, atol=tolerance)


def test_averages_and_rsi_agree_with_lean():
    lean = published("spy_with_indicators.txt")
    agrees(canonical("sma", 14, lean["Close"]), lean["SMA14"], 13, 0.01)
    agrees(canonical("ema", 14, lean["Close"]), lean["EMA14"], 13, 0.01)
    agrees(canonical("rsi", 14, lean["Close"]), lean["RSI 14 Wilder"], 14, 5.1e-6)
    monthly = published("spy_ema.csv")
    agrees(canonical("ema", 14, monthly["close"]), monthly["EMA14"], 13, 1e-10)


def test_atr_agrees_with_lean():
    lean = published("spy_atr_wilder.txt")
    agrees(
        canonical("atr", 14, lean["High"], lean["Low"], lean["Close"]),
        lean["Average True Range 14"],
        13,
        5.1e-6,
    )


def test_bollinger_agrees_with_lean():
    lean = published("spy_bollinger_bands.txt")
    names = "Bollinger Bands® 20 2 Top", "Moving Average 20", "Bollinger Bands® 20 2 Bottom"
    for line, name in zip(canonical("bollinger", 20, lean["Close"]), names, strict=True):
        agrees(line, lean[name], 19, 1e-4)


def test_donchian_agrees_with_lean():
    lean = published("spy_with_don50.txt")
    for line, name in zip(
        canonical("donchian", 50, lean["High"], lean["Low"]), ("Top", "Bottom"), strict=True
    ):
        agrees(line[:500], lean[f"Donchian Channels 50 {name}"][:500], 49, 0)


@pytest.mark.parametrize(
    ("name", "period", "inputs"), [("sma", 5, 1), ("stddev", 5, 1), ("rsi", 5, 1), ("atr", 4, 3)]
)
def test_agrees_with_tulip(name, period, inputs):
    text = shared("reference/tulip_atoz.txt").read_text()
    block = re.search(rf"^{name} {period}\s.*?(?=^[a-z])", text, re.MULTILINE | re.DOTALL)[0]
    arrays = [[cell.strip() for cell in row.split(",")] for row in re.findall(r"\{(.*?)\}", block)]
    ours = canonical(name, period, *(np.array(row, dtype=float) for row in arrays[:inputs]))
    digits = max(len(cell.partition(".")[2]) for cell in arrays[inputs])
    np.testing.assert_allclose(
        ours[~np.isnan(ours)], np.array(arrays[inputs], dtype=float), atol=0.51 * 10**-digits
    )


@pytest.mark.parametrize("name", INDICATORS)
@given(bars=awkward_bars(max_size=40), period=st.integers(2, 6))
def test_canonical_is_the_oracle_from_its_first_bar_and_undefined_before(name, bars, period):
    indicator, engine = Indicator(name, period), Canonical(TERMS)
    ours = engine.values(engine.convert(bars), indicator)
    for line, exact in zip(ours, Oracle(TERMS).values(bars, indicator), strict=True):
        assert np.isnan(exact[: indicator.first]).all()
        assert not np.isnan(exact[indicator.first :]).any()
        agrees(line, exact, indicator.first, 1e-9 * (100 if name == "rsi" else bars.close.min()))
