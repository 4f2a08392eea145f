"""Each function of the library against other people's values, as docs/reference/library.md compares them."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import ROOT, shared

from finazsm.language import library
from finazsm.language.definition import parse
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars
from finazsm.market.synthetic import sessions
from finazsm.runtime.arrays import Library
from finazsm.runtime.market_arrays import MarketArrays

BARS = replace(sessions(1500), decimals=0)
HIGH, LOW, CLOSE, VOLUME = (getattr(BARS, name).astype(float) for name in ("high", "low", "close", "volume"))
HLC = HIGH, LOW, CLOSE
TYPICAL = "(high + low + close) / 3"


def line(expression, bars=BARS):
    strategy = Strategy("", {}, parse(f"[rules]\nlong = '({expression}) > 0'"))
    node = strategy.program(bars.decimals).rules.long.args[0]
    return MarketArrays(bars, Library()).lines([node])[0][node]


def first(values):
    return int(np.isnan(values).argmin())


@pytest.fixture
def ta():
    return pytest.importorskip("talib")


THE_SAME = {
    "sum(close, 9)": lambda ta: ta.SUM(CLOSE, 9),
    "wma(close, 9)": lambda ta: ta.WMA(CLOSE, 9),
    "mean_dev(close, 9)": lambda ta: ta.AVGDEV(CLOSE, 9),
    "roc(close, 9)": lambda ta: ta.ROC(CLOSE, 9),
    "dema(close, 9)": lambda ta: ta.DEMA(CLOSE, 9),
    "tema(close, 9)": lambda ta: ta.TEMA(CLOSE, 9),
    "hma(close, 15)": lambda ta: ta.WMA(2 * ta.WMA(CLOSE, 7) - ta.WMA(CLOSE, 15), 3),
    "vwma(close, 9)": lambda ta: ta.SUM(CLOSE * VOLUME, 9) / ta.SUM(VOLUME, 9),
    "linreg(close, 9)": lambda ta: ta.LINEARREG(CLOSE, 9),
    "zscore(close, 9)": lambda ta: (CLOSE - ta.SMA(CLOSE, 9)) / ta.STDDEV(CLOSE, 9),
    f"cci({TYPICAL}, 9)": lambda ta: ta.CCI(*HLC, 9),
    "correlation(high, volume, 9)": lambda ta: ta.CORREL(HIGH, VOLUME, 9),
    "stoch(9)": lambda ta: ta.STOCHF(*HLC, 9, 1)[0],
    "williams_r(9)": lambda ta: ta.WILLR(*HLC, 9),
    "mfi(9)": lambda ta: ta.MFI(*HLC, VOLUME, 9),
    "obv()": lambda ta: np.append(np.nan, ta.OBV(CLOSE, VOLUME)[1:] - VOLUME[0]),
}
#: Our first bar, and TA-Lib's line.
SEEDED_OTHERWISE = {
    "macd(close, 12, 26)": (25, lambda ta: ta.MACD(CLOSE, 12, 26, 9)[0]),
    "atr(14)": (13, lambda ta: ta.ATR(*HLC, 14)),
    "plus_di(14)": (14, lambda ta: ta.PLUS_DI(*HLC, 14)),
    "minus_di(14)": (14, lambda ta: ta.MINUS_DI(*HLC, 14)),
    "adx(14)": (27, lambda ta: ta.ADX(*HLC, 14)),
}


@pytest.mark.parametrize("expression", THE_SAME)
def test_it_is_ta_libs_from_the_same_first_bar(ta, expression):
    np.testing.assert_allclose(line(expression), THE_SAME[expression](ta), rtol=1e-9, atol=1e-7)


@pytest.mark.parametrize("expression", SEEDED_OTHERWISE)
def test_it_starts_otherwise_than_ta_libs_and_converges(ta, expression):
    start, theirs = SEEDED_OTHERWISE[expression]
    ours, theirs = line(expression), theirs(ta)
    assert first(ours) == start
    assert abs(ours[40] - theirs[40]) > 1e-4
    np.testing.assert_allclose(ours[500:], theirs[500:], rtol=0, atol=1e-7)


def test_psar_is_ta_libs_between_reversals_on_which_they_agree(ta):
    ours, theirs = line("psar(0.02, 0.02, 0.2)"), ta.SAR(HIGH, LOW, 0.02, 0.2)
    flips = [set(np.flatnonzero(np.diff(stop < CLOSE)) + 1) for stop in (ours, theirs)]
    same = np.isclose(ours, theirs, rtol=1e-12)
    assert 0.8 < same.mean() < 1
    assert len(flips[0] & flips[1]) > 0.8 * len(flips[0])


def test_psar_is_a_plain_loops():
    rising, speed = CLOSE[1] > CLOSE[0], 0.01
    stop, extreme = (LOW[0], HIGH[1]) if rising else (HIGH[0], LOW[1])
    wanted = [np.nan]
    for at in range(1, len(CLOSE)):
        stop += speed * (extreme - stop)
        furthest = max(extreme, HIGH[at]) if rising else min(extreme, LOW[at])
        if LOW[at] < stop - 1e-6 if rising else HIGH[at] > stop + 1e-6:
            rising, stop, extreme, speed = not rising, furthest, LOW[at] if rising else HIGH[at], 0.01
        elif furthest != extreme:
            extreme, speed = furthest, min(speed + 0.03, 0.2)
        before = slice(max(at - 2, 0), at)
        wanted.append(stop := min(stop, *LOW[before]) if rising else max(stop, *HIGH[before]))
    np.testing.assert_allclose(line("psar(0.01, 0.03, 0.2)"), wanted, rtol=1e-12)


def test_supertrend_is_a_plain_loops():
    middle, width = (HIGH + LOW) / 2, 2 * line("atr(10)")
    lower, upper, wanted = middle[9] - width[9], middle[9] + width[9], [np.nan] * 9 + [-1]
    for at in range(10, len(CLOSE)):
        lower = max(middle[at] - width[at], lower if CLOSE[at - 1] >= lower else -np.inf)
        upper = min(middle[at] + width[at], upper if CLOSE[at - 1] <= upper else np.inf)
        turns = CLOSE[at] < lower if wanted[-1] > 0 else CLOSE[at] > upper
        wanted.append(-wanted[-1] if turns else wanted[-1])
    np.testing.assert_array_equal(line("supertrend(2, 10)"), wanted)
    assert np.count_nonzero(np.diff(wanted[9:])) > 10


def test_those_that_remember_are_what_pandas_gives():
    close, volume = pd.Series(CLOSE), pd.Series(VOLUME)
    day, holds, bar = pd.to_datetime(BARS.timestamp).date, volume > 9500, pd.Series(range(len(CLOSE)))
    wanted = {
        'vwap("day")': (sum(HLC) / 3 * volume).groupby(day).cumsum() / volume.groupby(day).cumsum(),
        "cum(close - shift(close, 2))": close.diff(2).cumsum(),
        "value_when(volume > 9500, close, 7)": close.where(holds).ffill().fillna(7),
        "bars_since(volume > 9500)": bar - bar.where(holds).ffill().fillna(-1e9 - 1),
    }
    assert not holds[0]
    for expression, values in wanted.items():
        np.testing.assert_allclose(line(expression), values, rtol=1e-12, err_msg=expression)


def test_with_no_range_and_no_volume_a_ratio_is_0_and_vwap_is_the_price():
    flat = Bars(BARS.timestamp[:30], *[np.full(30, 7)] * 4, np.zeros(30), 0)
    ratios = [
        "stoch(5)",
        "cci(close, 5)",
        "zscore(close, 5)",
        "adx(5)",
        "mfi(5)",
        "correlation(high, low, 5)",
    ]
    assert [line(one, flat)[-1] for one in (*ratios, 'vwap("day")')] == [0] * len(ratios) + [7]


@pytest.mark.parametrize(
    ("block", "inputs", "output", "expression", "scale"),
    [
        ("wma 5", "c", 0, "wma(close, 5)", 1e6),
        ("rocr 12", "c", 0, "roc(close, 12) / 100 + 1", 1),
        ("cci 5", "hlc", 0, f"cci({TYPICAL}, 5)", 1),
        ("mfi 14", "hlcv", 0, "mfi(14)", 1),
        ("obv", "cv", 0, "obv()", 1),
        ("stoch 5 3 3", "hlc", 1, "sma(sma(stoch(5), 3), 3)", 1),
        ("willr 5", "hlc", 0, "williams_r(5)", 1),
    ],
)
def test_it_is_in_tulips_table(block, inputs, output, expression, scale):
    text = shared("reference/tulip_atoz.txt").read_text()
    rows = re.findall(r"^\{(.*?)\}", re.search(rf"^{block}\s.*?(?=^[a-z])", text, re.M | re.S)[0], re.M)
    arrays = [np.array(row.split(","), float) for row in rows]
    given = dict(zip(inputs, arrays, strict=False))
    high, low, close = (np.rint(given.get(name, given["c"]) * 1e6) for name in "hlc")
    bars = Bars(np.arange(len(close)), close, high, low, close, given.get("v", close), 0)
    ours, theirs = line(expression, bars) / scale, arrays[len(inputs) + output]
    count = min(len(theirs), len(ours) - first(ours))
    assert count > 3
    np.testing.assert_allclose(ours[-count:], theirs[-count:], rtol=0, atol=1e-3)


def test_macd_is_in_leans_table():
    lean = pd.read_csv(shared("reference/spy_with_indicators.txt"))
    close = np.rint(lean.Close.to_numpy() * 100)
    ours = line("macd(close, 12, 26)", Bars(np.arange(len(close)), *[close] * 5, 0)) / 100
    np.testing.assert_allclose(ours, lean["MACD 12 26"], rtol=0, atol=1e-3)


def test_the_reference_page_lists_every_function():
    page = (ROOT / "docs" / "reference/library.md").read_text()
    assert [name for name in library.functions() if name[0] != "_" and f"`{name}(" not in page] == []
