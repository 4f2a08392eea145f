"""The series that a plan draws on, synthetic or the user's, and the slices cut from them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from finazsm.errors import BadInput
from finazsm.files import file_digest
from finazsm.market.bars import Bars
from finazsm.market.resample import TIMEFRAMES, resample
from finazsm.market.synthetic import synthetic
from finazsm.plan.model import ORDER_SEED, Slice, Source, digest

if TYPE_CHECKING:
    from finazsm.reading.read import Series

SYNTHETIC = re.compile(r"SYNTH(\d+)(?:_(\w+))?")  # the asset's number, and its time frame if not 1m


def slug(text: str) -> str:
    """Text as part of a file's name. It may lose detail, so a name also needs a digest."""
    return re.sub(r"[^A-Za-z0-9_]+", "_", text).strip("_")[:32] or "x"


class Market:
    def __init__(self, data: str | None = None, series: Sequence["Series"] = ()) -> None:
        self.data = data
        self.series = {one.symbol: one for one in series}
        self.slices: dict[str, Slice] = {}

    @classmethod
    def open(cls, data: str | None) -> "Market":
        if data is None:
            return cls()
        from finazsm.reading.read import read_all  # pandas, which synthetic campaigns can do without

        return cls(data, read_all(Path(data)))

    def prefer(self, symbol: str | None, usual: Sequence[str]) -> None:
        """Order the user's series: the one asked for, the usual ones, then the longest first."""
        if symbol is not None and self.series and symbol not in self.series:
            raise BadInput(f"{self.data} has no symbol {symbol!r}. It has {', '.join(self.series)}.")
        rank = {name: place for place, name in reversed(list(enumerate([symbol, *usual])))}
        order = sorted(self.series, key=lambda s: (rank.get(s, len(usual) + 1), -len(self.series[s].bars), s))
        self.series = {name: self.series[name] for name in order}

    def symbols(self, count: int) -> list[str]:
        return list(self.series)[:count] or [f"SYNTH{number:02}" for number in range(count)]

    def length(self, symbol: str) -> int | None:
        """None for a synthetic series, which is as long as need be."""
        return len(self.series[symbol].bars) if symbol in self.series else None

    def head(self, symbol: str, count: int) -> Bars:
        if symbol in self.series:
            return self.series[symbol].bars[:count]
        if not (match := SYNTHETIC.fullmatch(symbol)):
            raise BadInput(f"{self.data} no longer holds {symbol}. Put it back, or start a new campaign.")
        number, step = int(match[1]), TIMEFRAMES[match[2] or "1m"]
        return synthetic(count, ORDER_SEED + number, step, idle=number)

    def cut(self, symbol: str, start: int, stop: int, timeframe: str | None = None) -> Slice:
        name = symbol if slug(symbol) == symbol else f"{slug(symbol)}_{digest(symbol)[:6]}"
        name = f"{name}-{start}-{stop}{f'-{timeframe}' if timeframe else ''}"
        if name not in self.slices:
            count = len(resample(self.head(symbol, stop)[start:], timeframe)) if timeframe else stop - start
            self.slices[name] = Slice(name, symbol, symbol not in self.series, start, stop, timeframe, count)
        return self.slices[name]

    def bars(self, part: Slice) -> Bars:
        bars = self.head(part.symbol, part.stop)[part.start :]
        return resample(bars, part.timeframe) if part.timeframe else bars

    def source(self, symbol: str) -> Source:
        one, folder = self.series[symbol], data_folder(self.data or "")
        files = {str(file.relative_to(folder)): file_digest(file) for file in one.files}
        return Source(
            symbol, len(one.bars), one.bars.data_hash(), files, one.dropped, one.rounded, [*one.notes]
        )


def data_folder(data: str) -> Path:
    return Path(data) if Path(data).is_dir() else Path(data).parent
