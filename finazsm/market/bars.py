"""The bars of one or more assets in integer ticks, their hash, and the file in which they are kept."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

COLUMNS = {
    "timestamp": np.int64,
    "open": np.int64,
    "high": np.int64,
    "low": np.int64,
    "close": np.int64,
    "volume": np.float64,
}


@dataclass(frozen=True, eq=False)
class Bars:
    """The bars of one asset, or of a portfolio, as read-only columns in time order.

    A price is `ticks / 10**decimals`. The columns of a portfolio are those of its first asset, so code that
    can be given several reads `assets`. Each asset has its own stamps; bars are numbered over all of them.
    """

    timestamp: Ints  # nanoseconds since 1970, UTC
    open: Ints
    high: Ints
    low: Ints
    close: Ints
    volume: Floats  # np.nan where the source has none
    decimals: int
    symbols: tuple[str, ...] = ()  # a portfolio's, sorted. A fill's `symbol` is an index into them
    later_assets: tuple["Bars", ...] = ()  # those of symbols[1:]

    def __post_init__(self) -> None:
        for name, dtype in COLUMNS.items():
            column = np.ascontiguousarray(getattr(self, name), dtype=dtype).view()
            column.flags.writeable = False
            object.__setattr__(self, name, column)

    @classmethod
    def portfolio(cls, assets: Mapping[str, "Bars"]) -> "Bars":
        """Single assets of one tick size, by symbol, as one portfolio."""
        first, *later = assets.values()
        return replace(first, symbols=tuple(assets), later_assets=tuple(later))

    @property
    def assets(self) -> tuple["Bars", ...]:
        """The bars of each asset alone, in the order of `symbols`."""
        return self._named_assets if self.symbols else (self,)

    @cached_property
    def _named_assets(self) -> tuple["Bars", ...]:
        return (replace(self, symbols=(), later_assets=()), *self.later_assets)

    @cached_property
    def times(self) -> Ints:
        """Every stamp at which some asset has a bar. A fill's `bar` is an index into them."""
        own = [
            one.timestamp for one in self.later_assets if not np.array_equal(one.timestamp, self.timestamp)
        ]
        return np.unique(np.concatenate([self.timestamp, *own])) if own else self.timestamp

    @property
    def last_close(self) -> int | Ints:
        """What an open position is marked at: a price, or one for each asset of a portfolio."""
        return np.array([one.close[-1] for one in self.assets]) if self.symbols else int(self.close[-1])

    def __len__(self) -> int:
        return len(self.times if self.later_assets else self.timestamp)

    def __getitem__(self, rows: slice) -> "Bars":
        """The bars of those numbers, without a copy."""
        if not self.symbols:
            return self._rows(rows)
        times = self.times[rows]

        def within(asset: Bars) -> Bars:
            if not len(times):
                return asset._rows(slice(0))
            return asset._rows(slice(*asset.timestamp.searchsorted([times[0], times[-1] + 1])))

        return Bars.portfolio(dict(zip(self.symbols, map(within, self.assets), strict=True)))

    def _rows(self, rows: slice | NDArray) -> "Bars":
        return Bars(**{name: getattr(self, name)[rows] for name in COLUMNS}, decimals=self.decimals)

    def data_hash(self) -> str:
        if self.symbols:
            hashes = [asset.data_hash() for asset in self.assets]
            return hashlib.sha256(json.dumps([self.symbols, hashes]).encode()).hexdigest()
        digest = hashlib.sha256(f"{len(self)} bars, {self.decimals} decimals".encode())
        for name in COLUMNS:
            digest.update(getattr(self, name))
        return digest.hexdigest()


def aligned(assets: Mapping[str, Bars]) -> Bars:
    """A portfolio on only the stamps that all its assets share. There may be none."""
    times = reduce(partial(np.intersect1d, assume_unique=True), (one.timestamp for one in assets.values()))

    def shared(bars: Bars) -> Bars:
        return bars if len(bars) == len(times) else bars._rows(np.searchsorted(bars.timestamp, times))

    return Bars.portfolio({symbol: shared(assets[symbol]) for symbol in sorted(assets)})


def save(bars: Bars, path: Path) -> None:
    """Write an uncompressed Arrow batch for each asset, so that loading is a read and no decoding."""
    metadata = {"decimals": str(bars.decimals)} | (
        {"symbols": json.dumps(bars.symbols)} if bars.symbols else {}
    )
    batches = [
        pa.record_batch({name: getattr(asset, name) for name in COLUMNS}, metadata=metadata)
        for asset in bars.assets
    ]
    with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_file(sink, batches[0].schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _asset(batch: pa.RecordBatch, decimals: int) -> Bars:
    # Straight from the buffers: Array.to_numpy would import pandas inside a cold sample's clock.
    columns: dict[str, Any] = {
        name: np.frombuffer(batch.column(name).buffers()[1], dtype, batch.num_rows)
        for name, dtype in COLUMNS.items()
    }
    return Bars(**columns, decimals=decimals)


def load(path: Path) -> Bars:
    reader = pa.ipc.open_file(pa.py_buffer(path.read_bytes()))
    metadata, places = reader.schema.metadata, range(reader.num_record_batches)
    assets = [_asset(reader.get_batch(place), int(metadata[b"decimals"])) for place in places]
    if b"symbols" not in metadata:
        return assets[0]
    return Bars.portfolio(dict(zip(json.loads(metadata[b"symbols"]), assets, strict=True)))
