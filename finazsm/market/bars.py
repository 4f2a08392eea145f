"""The bars of one or more assets in integer ticks, their hash, and the file in which they are kept."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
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
_OTHER = "column:"  # in a stored file, it starts the name of each of `Bars.columns`


def _read_only(values: Any, dtype: type) -> NDArray:
    column: NDArray = np.ascontiguousarray(values, dtype=dtype).view()
    column.flags.writeable = False
    return column


def forward_filled(values: Floats) -> Floats:
    """Each NaN replaced by the last number before it. Those before the first number stay."""
    if not (empty := np.isnan(values)).any():
        return values
    return values[np.maximum.accumulate(np.where(empty, 0, np.arange(len(values))))]


@dataclass(frozen=True, eq=False)
class Bars:
    """The bars of one asset, or of a portfolio, as read-only columns in time order.

    A price is `ticks / 10**decimals`. The columns of a portfolio are those of its first asset, so code that
    can be given several reads `assets`. Each asset has its own stamps; bars are numbered over all of them.
    In a stretch of a portfolio, an asset may have no bars at all.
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
    #: The user's other columns by name, as plain numbers. Each is NaN only before its first value.
    columns: Mapping[str, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, dtype in COLUMNS.items():
            object.__setattr__(self, name, _read_only(getattr(self, name), dtype))
        others = {name: _read_only(self.columns[name], np.float64) for name in sorted(self.columns)}
        object.__setattr__(self, "columns", others)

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

    def each(self, change: Callable[["Bars"], "Bars"]) -> "Bars":
        """The same assets, each changed."""
        if not self.symbols:
            return change(self)
        return Bars.portfolio(dict(zip(self.symbols, map(change, self.assets), strict=True)))

    def keeping(self, names: Iterable[str]) -> "Bars":
        """With only those of `columns`, which every asset must have."""
        kept = set(names)
        if all(set(asset.columns) == kept for asset in self.assets):
            return self
        return self.each(lambda asset: replace(asset, columns={name: asset.columns[name] for name in kept}))

    @cached_property
    def times(self) -> Ints:
        """Every stamp at which some asset has a bar. A fill's `bar` is an index into them."""
        longest = max((one.timestamp for one in self.assets), key=len)
        others = [one.timestamp for one in self.assets if _run_within(longest, one.timestamp) is None]
        return _read_only(np.unique(np.concatenate([longest, *others])), np.int64) if others else longest

    @cached_property
    def bar_numbers(self) -> tuple[Ints, ...]:
        """For each asset, where its bars are in `times`."""
        every = _read_only(np.arange(len(self)), np.int64)
        return tuple(
            every[run]
            if (run := _run_within(self.times, one.timestamp))
            else _read_only(self.times.searchsorted(one.timestamp), np.int64)
            for one in self.assets
        )

    @property
    def shares_dates(self) -> bool:
        """Whether every asset has a bar at every stamp."""
        return all(len(one) == len(self) for one in self.assets)

    @property
    def last_close(self) -> int | Ints:
        """What an open position is marked at: a price, or one for each asset, which is 0 if it has no bar."""
        closes = [int(one.close[-1]) if len(one) else 0 for one in self.assets]
        return np.array(closes, np.int64) if self.symbols else closes[0]

    def __len__(self) -> int:
        return len(self.times if self.later_assets else self.timestamp)

    def __getitem__(self, rows: slice) -> "Bars":
        """The bars of those numbers, without a copy."""
        if not self.symbols:
            return self.take(rows)
        times = self.times[rows]

        def within(asset: Bars) -> Bars:
            if not len(times):
                return asset.take(slice(0))
            return asset.take(slice(*asset.timestamp.searchsorted([times[0], times[-1] + 1])))

        return self.each(within)

    def take(self, rows: slice | NDArray) -> "Bars":
        """Those rows of a single asset."""
        own = {name: getattr(self, name)[rows] for name in COLUMNS}
        others = {name: column[rows] for name, column in self.columns.items()}
        return Bars(**own, decimals=self.decimals, columns=others)

    def data_hash(self) -> str:
        if self.symbols:
            hashes = [asset.data_hash() for asset in self.assets]
            return hashlib.sha256(json.dumps([self.symbols, hashes]).encode()).hexdigest()
        digest = hashlib.sha256(f"{len(self)} bars, {self.decimals} decimals".encode())
        for name in COLUMNS:
            digest.update(getattr(self, name))
        for name, column in self.columns.items():
            digest.update(json.dumps(name).encode())
            digest.update(column)
        return digest.hexdigest()


def _run_within(times: Ints, stamps: Ints) -> slice | None:
    """Where `stamps` are in `times`, if they follow each other there with none left out."""
    start = int(times.searchsorted(stamps[0])) if len(stamps) else 0
    run = slice(start, start + len(stamps))
    return run if stamps is times or np.array_equal(times[run], stamps) else None


def together(assets: Mapping[str, Bars]) -> Bars:
    """A portfolio whose assets keep their own stamps."""
    return Bars.portfolio({symbol: assets[symbol] for symbol in sorted(assets)})


def aligned(assets: Mapping[str, Bars]) -> Bars:
    """A portfolio on only the stamps that all its assets share. There may be none."""
    times = reduce(partial(np.intersect1d, assume_unique=True), (one.timestamp for one in assets.values()))

    def shared(bars: Bars) -> Bars:
        return bars if len(bars) == len(times) else bars.take(np.searchsorted(bars.timestamp, times))

    return together(assets).each(shared)


def save(bars: Bars, path: Path) -> None:
    """Write an uncompressed Arrow batch for each asset, so that loading is a read and no decoding."""
    metadata = {"decimals": str(bars.decimals)} | (
        {"symbols": json.dumps(bars.symbols)} if bars.symbols else {}
    )
    batches = [
        pa.record_batch(
            {name: getattr(asset, name) for name in COLUMNS}
            | {_OTHER + name: column for name, column in asset.columns.items()},
            metadata=metadata,
        )
        for asset in bars.assets
    ]
    with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_file(sink, batches[0].schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _asset(batch: pa.RecordBatch, decimals: int) -> Bars:
    def column(name: str, dtype: type) -> Any:
        # Straight from the buffer: Array.to_numpy would import pandas inside a cold sample's clock.
        return np.frombuffer(batch.column(name).buffers()[1] or b"", dtype, batch.num_rows)

    own = {name: column(name, dtype) for name, dtype in COLUMNS.items()}
    others = [name for name in batch.schema.names if name.startswith(_OTHER)]
    columns = {name.removeprefix(_OTHER): column(name, np.float64) for name in others}
    return Bars(**own, decimals=decimals, columns=columns)


def load(path: Path) -> Bars:
    reader = pa.ipc.open_file(pa.py_buffer(path.read_bytes()))
    metadata, places = reader.schema.metadata, range(reader.num_record_batches)
    assets = [_asset(reader.get_batch(place), int(metadata[b"decimals"])) for place in places]
    if b"symbols" not in metadata:
        return assets[0]
    return Bars.portfolio(dict(zip(json.loads(metadata[b"symbols"]), assets, strict=True)))
