"""A user's files, read as series of bars."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from finazsm.market.bars import Bars
from finazsm.market.options import ReadOptions
from finazsm.market.ticks import to_ticks

DEFAULTS = ReadOptions()


@dataclass(frozen=True)
class Series:
    symbol: str
    bars: Bars
    files: tuple[Path, ...]
    notes: tuple[str, ...]
    dropped: int
    rounded: int


def read_series(path: Path, options: ReadOptions = DEFAULTS) -> Series:
    frame = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    frame = frame.rename(columns=str.lower)
    prices = [np.array(frame[name], dtype=np.float64) for name in ("open", "high", "low", "close")]
    ticks = to_ticks(prices, options, path.name)
    stamps = pd.DatetimeIndex(pd.to_datetime(frame["timestamp"], utc=True)).as_unit("ns").asi8
    opening, high, low, close = ticks.columns
    volume = frame.get("volume", np.full(len(frame), np.nan))
    bars = Bars(stamps, opening, high, low, close, volume, ticks.decimals)
    return Series(path.stem, bars, (path,), (), 0, ticks.rounded)


def read_all(path: Path, options: ReadOptions = DEFAULTS) -> list[Series]:
    files = [path] if path.is_file() else [p for p in path.iterdir() if p.suffix in (".csv", ".parquet")]
    return [read_series(file, options) for file in sorted(files)]
