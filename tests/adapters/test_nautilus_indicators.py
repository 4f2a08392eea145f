"""Where Nautilus's own indicators follow the contract, and how the others differ."""

import numpy as np
import pandas as pd
import pytest
from support import TERMS, bars_of

from finazsm.engines.reference_engines import Canonical
from finazsm.engines.registry import load
from finazsm.errors import BadInput
from finazsm.runtime.arrays import Library
from finazsm.trading.contract import Indicator

pytestmark = pytest.mark.engine

MOVES, GAPS = np.random.default_rng(3).integers(-300, 301, (2, 1500))
BARS = bars_of(1_000_000 + MOVES.cumsum(), 1_000_000 + MOVES.cumsum() + GAPS)
HIGH, LOW, CLOSE = (column.astype(float) for column in (BARS.high, BARS.low, BARS.close))
NUMPY, CANONICAL = Library(), Canonical(TERMS)


def values(name, period=20, bars=BARS):
    engine = load("NT_INDICATORS")(TERMS)
    return np.array(engine.values(engine.convert(bars), Indicator(name, period)))


def unseeded(x, alpha):
    return pd.Series(x).ewm(alpha=alpha, adjust=False).mean().to_numpy()


@pytest.mark.parametrize("name", ["sma", "donchian"])
@pytest.mark.parametrize("period", [2, 20, 1024, 1025, 2000])
def test_sma_and_donchian_are_canonical_at_any_period(name, period):
    canonical = CANONICAL.values(CANONICAL.convert(BARS), Indicator(name, period))
    np.testing.assert_allclose(values(name, period), canonical, rtol=1e-12)


@pytest.mark.parametrize(("name", "alpha"), [("ema", 2 / 21), ("rma", 1 / 20)])
def test_exponential_averages_start_from_the_first_close(name, alpha):
    np.testing.assert_allclose(values(name)[0, 19:], unseeded(CLOSE, alpha)[19:], rtol=1e-12)


def test_rsi_is_smoothed_like_an_ema_and_scaled_to_100():
    change = np.diff(CLOSE, prepend=CLOSE[0])
    up, moved = (unseeded(x, 2 / 21)[20:] for x in (np.maximum(change, 0), np.abs(change)))
    np.testing.assert_allclose(values("rsi")[0, 20:], 100 * up / moved, rtol=1e-9)


def test_atr_is_a_simple_average_of_the_true_range():
    true_range = NUMPY.true_range(HIGH, LOW, CLOSE)
    np.testing.assert_allclose(values("atr")[0], NUMPY.sma(true_range, 20), rtol=1e-9)


def test_bollinger_bands_follow_the_typical_price():
    typical = (HIGH + LOW + CLOSE) / 3
    bands = NUMPY.sma(typical, 20) + np.outer([2, 0, -2], NUMPY.stddev(typical, 20))
    np.testing.assert_allclose(values("bollinger"), bands, rtol=1e-12)


def test_one_bar_gives_one_undefined_value_on_each_line():
    np.testing.assert_array_equal(values("bollinger", bars=BARS[:1]), np.full((3, 1), np.nan))


def test_stddev_is_refused_by_name():
    with pytest.raises(BadInput, match="Nautilus has no stddev"):
        values("stddev")
