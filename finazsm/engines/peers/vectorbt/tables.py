"""The bars as vectorbt takes them: tables with a row for each stamp and a column for each asset."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from finazsm.market.bars import Floats, Ints
from finazsm.runtime.market_arrays import MarketArrays

Arguments = dict[str, Any]  # arrays with a column for each asset, and one row or a row for each bar


class PriceTables:
    """Prices in ticks, which are NaN where an asset has no bar."""

    def __init__(self, arrays: MarketArrays, lag: int) -> None:
        self.arrays, self.assets = arrays, arrays.bars.assets
        self.shape = bars, assets = len(arrays.bars), len(self.assets)
        self.lag = lag  # an asset's bars from a signal to its fill
        #: The asset's next bar after each row, or `bars`. None where an order always fills `lag` rows on.
        self.next_bar: Ints | None = None
        #: What an order on each row would pay.
        self.price = self._column("open" if lag else "close")
        if lag:
            self.price = np.concatenate((self.price, np.full((1, assets), np.nan)))
            if arrays.bars.shares_dates:
                self.price = self.price[1:]
            else:
                own = np.where(np.isnan(self.price), bars, np.arange(bars + 1)[:, None])
                self.next_bar = np.minimum.accumulate(own[:0:-1])[::-1].copy()
                self.price = np.take_along_axis(self.price, self.next_bar, axis=0)

    def table(self, lines: Sequence[Any], missing: Any) -> Any:
        """From each asset's line on its own bars."""
        return np.ascontiguousarray(self.arrays.table(lines, missing))

    def _column(self, name: str) -> Floats:
        return self.table([getattr(bars, name).astype(np.float64) for bars in self.assets], np.nan)

    def fill_bar(self, row: Any, asset: Any) -> Any:
        """Of market orders on those rows."""
        return row + self.lag if self.next_bar is None else self.next_bar[row, asset]

    @cached_property
    def late(self) -> tuple[Ints, ...]:
        """The rows and assets of the bars after which an asset misses a stamp, and then has another bar."""
        if self.next_bar is None:
            return (np.empty(0, np.int64),) * 2
        waits = self.next_bar > np.arange(1, len(self.next_bar) + 1)[:, None]
        return np.nonzero(waits & ~np.isnan(self.price + self.close))

    @cached_property
    def close(self) -> Floats:
        return self._column("close")

    @cached_property
    def for_stops(self) -> Arguments:
        """Records do not say which orders were stops, so here a signal's price is the next float up."""
        marked = (self.price.view(np.int64) + 1).view(np.float64)
        return {name: self._column(name) for name in ("open", "high", "low")} | {
            "close": self.close,
            "price": marked,
        }

    @cached_property
    def marks(self) -> Ints:
        """Each asset's latest close, or 0 before its first."""
        times = self.arrays.bars.times
        latest = (np.append(0, one.close)[one.timestamp.searchsorted(times, "right")] for one in self.assets)
        return np.stack(list(latest), axis=1)

    @cached_property
    def extremes(self) -> tuple[int, int]:
        """The lowest and the highest price."""
        traded = [bars for bars in self.assets if len(bars)]
        return min(int(bars.low.min()) for bars in traded), max(int(bars.high.max()) for bars in traded)
