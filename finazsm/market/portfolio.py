"""Several assets on the same timestamps and at the same tick."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from finazsm.market.bars import COLUMNS, Bars, Ints


@dataclass(frozen=True, eq=False)
class Portfolio:
    """Symbols are sorted. A fill's `symbol` is a place in them."""

    symbols: tuple[str, ...]
    assets: tuple[Bars, ...]

    @property
    def decimals(self) -> int:
        return self.assets[0].decimals

    @property
    def timestamp(self) -> Ints:
        return self.assets[0].timestamp

    def __len__(self) -> int:
        return len(self.assets[0])

    def __getitem__(self, rows: slice) -> "Portfolio":
        return Portfolio(self.symbols, tuple(asset[rows] for asset in self.assets))

    def data_hash(self) -> str:
        hashes = [asset.data_hash() for asset in self.assets]
        return hashlib.sha256(json.dumps([self.symbols, hashes]).encode()).hexdigest()


Data = Bars | Portfolio


def aligned(series: Mapping[str, Bars]) -> Portfolio:
    """Series of one tick size, on the timestamps that all share. There may be none."""
    symbols = tuple(sorted(series))
    times = reduce(partial(np.intersect1d, assume_unique=True), (one.timestamp for one in series.values()))

    def shared(bars: Bars) -> Bars:
        rows = slice(None) if len(bars) == len(times) else np.searchsorted(bars.timestamp, times)
        return Bars(**{name: getattr(bars, name)[rows] for name in COLUMNS}, decimals=bars.decimals)

    return Portfolio(symbols, tuple(shared(series[symbol]) for symbol in symbols))


def assets_of(data: Data) -> tuple[Bars, ...]:
    return data.assets if isinstance(data, Portfolio) else (data,)


def last_close(data: Data) -> int | Ints:
    """What an open position is marked at: a price, or one for each asset of a portfolio."""
    if isinstance(data, Portfolio):
        return np.array([asset.close[-1] for asset in data.assets])
    return int(data.close[-1])
