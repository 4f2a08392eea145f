"""The indicators on whole arrays, made of a library's own functions. The default library is NumPy."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from finazsm.market.bars import Floats, Ints

#: The primitives that are methods of `Library`. A constant added to the input is added to the first kind's
#: values, and leaves the second kind's as they are.
MOVING_WITH_INPUT = ("sma", "ema", "rma", "wma", "highest", "lowest")
IGNORING_LEVEL = ("rsi", "stddev", "mean_dev")
WINDOW_CELLS = 1 << 20  # bounds the temporary that a reduction over windows makes
CACHED_BARS = 1 << 13  # so many values of a few lines stay in the processor's cache


def _rolling(x: Floats, period: int, how: str) -> Floats:
    out = np.full(len(x), np.nan)
    windows, step = sliding_window_view(x, period), max(1, WINDOW_CELLS // period)
    for start in range(0, len(windows), step):
        out[period - 1 + start :][:step] = getattr(np, how)(windows[start : start + step], axis=1)
    return out


def _ewm(x: Floats, span: int) -> Floats:
    out, first, alpha = np.full(len(x), np.nan), np.isnan(x).argmin(), 2 / (span + 1)
    levels = accumulate(x[first:].tolist(), lambda level, value: level + alpha * (value - level))
    out[first:] = np.fromiter(levels, np.float64)
    return out


def _ends_of_equal_values(x: Floats, period: int) -> Ints:
    """The last bar of each window whose values are all the same."""
    repeats = np.flatnonzero(x[1:] == x[:-1]) + 1
    ends = repeats[period - 2 :]  # each needs period - 2 more repeats right before it
    return ends[ends - repeats[: len(ends)] == period - 2]


class Library:
    """The indicators of the trading rules, from two functions. Override those that a library has whole.

    `rolling(x, period, how)` takes the mean, population std, max or min of each full window.
    `ewm(x, span)` is an exponential average that starts from the first number in `x`.

    Each method gets writable arrays with no NaN, long enough for one value, and answers with one as
    long. What stands before its first defined value is never used. Prices may be negative.
    """

    #: Compiles a loop over arrays, as `numba.njit` does. Without one, such loops run in Python.
    compiled: Callable[[Any], Any] | None = None

    def __init__(
        self,
        rolling: Callable[[Floats, int, str], Floats] = _rolling,
        ewm: Callable[[Floats, int], Floats] = _ewm,
    ) -> None:
        self.rolling, self.ewm = rolling, ewm

    def sma(self, x: Floats, period: int) -> Floats:
        return self.rolling(x, period, "mean")

    def derived_sma(self, x: Floats, period: int) -> Floats:
        """The sma of anything but a bar's price, so that `x` may hold fractions.

        Equal values get that value: a running sum keeps the rounding errors of large values that have left.
        """
        mean, equal = self.sma_of_fractions(x, period), _ends_of_equal_values(x, period)
        mean = np.require(mean, requirements="W")
        mean[equal] = x[equal]
        return mean

    def sma_of_fractions(self, x: Floats, period: int) -> Floats:
        return self.sma(x, period)

    def wma(self, x: Floats, period: int) -> Floats:
        average = np.convolve(x, np.arange(period, 0.0, -1))[: len(x)]
        average /= period * (period + 1) // 2
        return average

    def mean_dev(self, x: Floats, period: int) -> Floats:
        mean, total = self.derived_sma(x, period), np.zeros(len(x))
        for start in range(period - 1, len(x), CACHED_BARS):
            own = slice(start, stop := min(start + CACHED_BARS, len(x)))
            centre, summed, gap = mean[own], total[own], np.empty(stop - start)
            for lag in range(period):
                summed += np.abs(np.subtract(x[start - lag : stop - lag], centre, out=gap), out=gap)
        total /= period
        return total

    def stddev(self, x: Floats, period: int) -> Floats:
        """Equal values get 0. A running variance leaves about 1e-6 there, whose root would break a tie."""
        deviation = np.require(self.rolling(x, period, "std"), requirements="W")
        deviation[_ends_of_equal_values(x, period)] = 0
        return deviation

    def highest(self, x: Floats, period: int) -> Floats:
        return self.rolling(x, period, "max")

    def lowest(self, x: Floats, period: int) -> Floats:
        return self.rolling(x, period, "min")

    def ema(self, x: Floats, period: int) -> Floats:
        return self._seeded(x, period, period)

    def rma(self, x: Floats, period: int) -> Floats:
        return self._seeded(x, period, 2 * period - 1)  # the span at which alpha is 1 / period

    def rsi(self, x: Floats, period: int) -> Floats:
        rsi = np.empty(len(x))
        change = np.subtract(x[1:], x[:-1], out=rsi[1:])
        up, moved = self.rma(np.maximum(change, 0), period), self.rma(np.abs(change), period)
        np.divide(up, moved, out=rsi[1:])
        rsi *= 100
        if not moved[period - 1 :].min() > 0:
            rsi[1:][moved == 0] = 50
        return rsi

    def true_range(self, high: Floats, low: Floats, close: Floats) -> Floats:
        before = np.concatenate((low[:1], close[:-1]))
        return np.maximum(high, before) - np.minimum(low, before)

    def atr(self, high: Floats, low: Floats, close: Floats, period: int) -> Floats:
        return self.rma(self.true_range(high, low, close), period)

    def _seeded(self, x: Floats, period: int, span: int) -> Floats:
        """The seed stands in for the first values during the call, which saves a copy of them all."""
        head = x[:period].copy()
        x[:period] = np.nan
        x[period - 1] = np.add.reduce(head) / period
        average = self.ewm(x, span)
        x[:period] = head
        return average
