"""The eight canonical indicators, on float64 ticks. Written to be read, not to be fast."""

from collections.abc import Callable
from itertools import accumulate

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from finazsm.market.bars import Floats
from finazsm.trading.contract import Indicator

WINDOW_CELLS = 1 << 20  # bounds the temporary that a reduction over windows makes


def _rolling(reduce: Callable[..., Floats], x: Floats, period: int) -> Floats:
    out = np.full(len(x), np.nan)
    if len(x) >= period:
        windows, step = sliding_window_view(x, period), max(1, WINDOW_CELLS // period)
        for start in range(0, len(windows), step):
            out[period - 1 + start :][:step] = reduce(windows[start : start + step], axis=1)
    return out


def _smoothed(x: Floats, period: int, alpha: float) -> Floats:
    out = np.full(len(x), np.nan)
    if len(x) >= period:
        seed = float(x[:period].mean())
        levels = accumulate(x[period:].tolist(), lambda level, v: level + alpha * (v - level), initial=seed)
        out[period - 1 :] = np.fromiter(levels, np.float64)
    return out


def sma(close: Floats, period: int) -> Floats:
    return _rolling(np.mean, close, period)


def ema(close: Floats, period: int) -> Floats:
    return _smoothed(close, period, 2 / (period + 1))


def rma(close: Floats, period: int) -> Floats:
    return _smoothed(close, period, 1 / period)


def rsi(close: Floats, period: int) -> Floats:
    change = np.diff(close)
    up, down = rma(np.maximum(change, 0), period), rma(np.maximum(-change, 0), period)
    out = np.full(len(close), np.nan)
    out[1:] = np.divide(100 * up, up + down, out=np.full(len(up), 50.0), where=up + down != 0)
    return out


def stddev(close: Floats, period: int) -> Floats:
    return _rolling(np.std, close, period)


def atr(high: Floats, low: Floats, close: Floats, period: int) -> Floats:
    true_range = high - low
    true_range[1:] = np.maximum(high[1:], close[:-1]) - np.minimum(low[1:], close[:-1])
    return rma(true_range, period)


def bollinger(close: Floats, period: int, k: float) -> tuple[Floats, Floats, Floats]:
    middle, width = sma(close, period), k * stddev(close, period)
    return middle + width, middle, middle - width


def donchian(high: Floats, low: Floats, period: int) -> tuple[Floats, Floats]:
    return _rolling(np.max, high, period), _rolling(np.min, low, period)


def values(indicator: Indicator, high: Floats, low: Floats, close: Floats) -> tuple[Floats, ...]:
    """The indicator's lines, in the order of `indicator.lines`."""
    match indicator.name:
        case "atr":
            return (atr(high, low, close, indicator.period),)
        case "bollinger":
            return bollinger(close, indicator.period, indicator.k)
        case "donchian":
            return donchian(high, low, indicator.period)
    of_close = {"sma": sma, "ema": ema, "rma": rma, "rsi": rsi, "stddev": stddev}
    return (of_close[indicator.name](close, indicator.period),)
