"""A series of bars in integer ticks, its hash, and the file in which a campaign keeps it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

if TYPE_CHECKING:
    from finazsm.market.portfolio import Data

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
    """Read-only columns in time order. A price is `ticks / 10**decimals`."""

    timestamp: Ints  # nanoseconds since 1970, UTC
    open: Ints
    high: Ints
    low: Ints
    close: Ints
    volume: Floats  # np.nan where the source has none
    decimals: int

    def __post_init__(self) -> None:
        for name, dtype in COLUMNS.items():
            column = np.ascontiguousarray(getattr(self, name), dtype=dtype).view()
            column.flags.writeable = False
            object.__setattr__(self, name, column)

    def __len__(self) -> int:
        return len(self.close)

    def __getitem__(self, rows: slice) -> "Bars":
        return Bars(**{name: getattr(self, name)[rows] for name in COLUMNS}, decimals=self.decimals)

    def data_hash(self) -> str:
        digest = hashlib.sha256(f"{len(self)} bars, {self.decimals} decimals".encode())
        for name in COLUMNS:
            digest.update(getattr(self, name))
        return digest.hexdigest()


def save(data: "Data", path: Path) -> None:
    """Write an uncompressed Arrow batch for each asset, so that loading is a read and no decoding."""
    metadata = {"decimals": str(data.decimals)}
    metadata |= {} if isinstance(data, Bars) else {"symbols": json.dumps(data.symbols)}
    batches = [
        pa.record_batch({name: getattr(bars, name) for name in COLUMNS}, metadata=metadata)
        for bars in ([data] if isinstance(data, Bars) else data.assets)
    ]
    with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_file(sink, batches[0].schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _bars(batch: pa.RecordBatch, decimals: int) -> Bars:
    # Straight from the buffers: Array.to_numpy would import pandas inside a cold sample's clock.
    columns: dict[str, NDArray] = {
        name: np.frombuffer(batch.column(name).buffers()[1], dtype, batch.num_rows)
        for name, dtype in COLUMNS.items()
    }
    return Bars(**columns, decimals=decimals)


def load(path: Path) -> "Data":
    from finazsm.market.portfolio import Portfolio  # which is made of Bars

    reader = pa.ipc.open_file(pa.py_buffer(path.read_bytes()))
    metadata, places = reader.schema.metadata, range(reader.num_record_batches)
    assets = tuple(_bars(reader.get_batch(place), int(metadata[b"decimals"])) for place in places)
    return Portfolio(tuple(json.loads(metadata[b"symbols"])), assets) if b"symbols" in metadata else assets[0]
