"""The same bars up to some moment, and another future after it."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from finazsm.market.bars import Bars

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
        if self.future is Future.ENDS:
            return bars[: self.bar]
        assets = [
            self._replaced(one, int(one.timestamp.searchsorted(bars.times[self.bar]))) for one in bars.assets
        ]
        return Bars.portfolio(dict(zip(bars.symbols, assets, strict=True))) if bars.symbols else assets[0]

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
        return replace(bars, **whole)  # type: ignore[arg-type]
