"""Longer time frames from shorter ones."""

import numpy as np

from finazsm.market.bars import Bars
from finazsm.market.calendar import MINUTE_NS

TIMEFRAMES = {"1m": MINUTE_NS, "5m": 5 * MINUTE_NS, "1h": 60 * MINUTE_NS, "1d": 1440 * MINUTE_NS}


def resample(bars: Bars, timeframe: str) -> Bars:
    """One bar for each UTC-aligned interval that holds any, so that a gap stays a gap.

    A bar takes the stamp of its last source bar. Whether the source stamps a bar's start or its
    end, nothing in the new bar is then later than its stamp implies.
    """
    interval = bars.timestamp // TIMEFRAMES[timeframe]
    first = np.flatnonzero(np.diff(interval, prepend=interval[0] - 1))
    last = np.append(first[1:], len(bars)) - 1
    return Bars(
        timestamp=bars.timestamp[last],
        open=bars.open[first],
        high=np.maximum.reduceat(bars.high, first),
        low=np.minimum.reduceat(bars.low, first),
        close=bars.close[last],
        volume=np.add.reduceat(bars.volume, first),
        decimals=bars.decimals,
        columns={name: column[last] for name, column in bars.columns.items()},
    )
