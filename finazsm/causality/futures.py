"""The same bars up to some moment, and another future after it."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from finazsm.market.bars import Bars, Floats

JUMP = 1.25  # enough for one bar to overturn a cross of long averages
FURTHEST = 10  # mirrored prices stay within this factor of where they begin


class Future(StrEnum):
    FALLS = "replaced by lower ones"
    RISES = "replaced by higher ones"
    ENDS = "cut off"


@dataclass(frozen=True)
class Change:
    """From `bar` on, the bars are others. A fill at that bar's open may know the open, so it can be kept."""

    bar: int
    future: Future
    keeps_open: bool = False

    def applied(self, bars: Bars) -> Bars:
        def changed(asset: Bars) -> Bars:
            first = int(asset.timestamp.searchsorted(bars.times[self.bar]))
            if self.future is not Future.ENDS:
                return self._replaced(asset, first)
            if first and asset.timestamp[first - 1] < bars.times[self.bar - 1]:
                # It has no bar at the last stamp. `last_of` may read its next stamp, which is no look-ahead,
                # so that bar stays, with other prices.
                return self._replaced(asset[: first + 1], first)
            return asset[:first]

        return bars.each(changed) if self.bar < len(bars) else bars

    def _moved(self, column: Floats, first: int) -> Floats:
        """Past all its real values, so that any test of it comes out otherwise in one of the futures."""
        known = column[~np.isnan(column)]
        step = 1 + 2 * np.abs(known).max(initial=0)
        return np.concatenate(
            [column[:first], column[first:] + (step if self.future is Future.RISES else -step)]
        )

    def _replaced(self, bars: Bars, first: int) -> Bars:
        """A jump, and then the real prices upside down, so that every later level and return is another."""
        if first == len(bars):
            return bars
        start, jump = float(bars.open[first]), JUMP if self.future is Future.RISES else 1 / JUMP

        def mirrored(column: np.ndarray) -> np.ndarray:
            later = start * jump * np.clip(start / column[first:], 1 / FURTHEST, FURTHEST)
            return np.maximum(np.rint(later), 1)

        opening, high, low, close = map(mirrored, (bars.open, bars.low, bars.high, bars.close))
        if self.keeps_open:
            opening[0], high[0], low[0] = start, max(start, high[0]), min(start, low[0])
        later = {
            "open": opening,
            "high": high,
            "low": low,
            "close": close,
            "volume": bars.volume[first:] * jump**6,
        }
        whole = {
            name: np.concatenate([getattr(bars, name)[:first], own.astype(getattr(bars, name).dtype)])
            for name, own in later.items()
        }
        columns = {name: self._moved(column, first) for name, column in bars.columns.items()}
        return replace(bars, **whole, columns=columns)  # type: ignore[arg-type]
