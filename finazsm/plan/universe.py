"""The series that a plan draws on, synthetic or the user's, and the slices cut from them."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from finazsm.errors import BadInput
from finazsm.files import file_digest
from finazsm.language import conformance_drills
from finazsm.market.bars import Bars, aligned
from finazsm.market.resample import TIMEFRAMES, resample
from finazsm.market.synthetic import gapped, synthetic
from finazsm.plan.model import Plan, Slice, Source
from finazsm.plan.schedule import ORDER_SEED, digest

if TYPE_CHECKING:
    from finazsm.reading.options import ReadOptions
    from finazsm.reading.read import Series

PREFIXES = {"walk": "SYNTH", "gapped": "GAPPED"}  # of each kind of synthetic series
SYNTHETIC = re.compile(r"(SYNTH|GAPPED)(\d+)(?:_(\w+))?")  # the kind, the asset's number, and its time frame
MOST_BARS = 100_000_000  # of one series, and of several that are held together


def synthetic_symbol(kind: str, number: int) -> str:
    return f"{PREFIXES[kind]}{number:02}"


def slug(text: str) -> str:
    """Text as part of a file's name. It may lose detail, so a name also needs a digest."""
    return re.sub(r"[^A-Za-z0-9_]+", "_", text).strip("_")[:32] or "x"


class Universe:
    def __init__(
        self, data: str | None = None, series: Sequence["Series"] = (), options: "ReadOptions | None" = None
    ) -> None:
        self.data, self.options = data, options
        self.series = {one.symbol: one for one in series}
        self.slices: dict[str, Slice] = {}

    @classmethod
    def open(cls, data: str | None, options: "ReadOptions | None" = None) -> "Universe":
        if data is None:
            return cls()
        from finazsm.reading.read import DEFAULTS, read_all  # pandas, which synthetic bars can do without

        return cls(data, read_all(Path(data), options or DEFAULTS), options)

    @classmethod
    def of(cls, plan: Plan) -> "Universe":
        """A frozen plan's data, read as it was then."""
        from finazsm.reading.options import ReadOptions

        return cls.open(plan.data, ReadOptions(**plan.read_options))

    @property
    def read_options(self) -> dict[str, Any]:
        given = asdict(self.options) if self.options else {}
        return {name: value for name, value in given.items() if value != getattr(type(self.options), name)}

    def prefer(self, symbol: str | None, usual: Sequence[str]) -> None:
        """Order the user's series: the one asked for, the usual ones, then the longest first."""
        if symbol is not None and self.series and symbol not in self.series:
            raise BadInput(f"{self.data} has no symbol {symbol!r}. It has {', '.join(self.series)}.")
        rank = {name: place for place, name in reversed(list(enumerate([symbol, *usual])))}
        order = sorted(self.series, key=lambda s: (rank.get(s, len(usual) + 1), -len(self.series[s].bars), s))
        self.series = {name: self.series[name] for name in order}

    def symbols(self, count: int, kind: str = "walk") -> list[str]:
        return list(self.series)[:count] or [synthetic_symbol(kind, number) for number in range(count)]

    def check_size(self, symbols: Sequence[str], count: int) -> None:
        if not self.series and len(symbols) * count > MOST_BARS:
            raise BadInput(
                f"{len(symbols):,} assets of {count:,} bars are more than {MOST_BARS:,} bars in all. "
                "Ask for fewer assets or bars."
            )

    def length(self, symbol: str) -> int | None:
        """None for a synthetic series, which is as long as need be."""
        return len(self.series[symbol].bars) if symbol in self.series else None

    def head(self, symbol: str, count: int, with_gaps: bool = True) -> Bars:
        """A series' first bars. `with_gaps`, synthetic walk number i misses i steps for every 100 bars."""
        if symbol in self.series:
            return self.series[symbol].bars[:count]
        if symbol.startswith("DRILL_") and symbol in (hand_made := conformance_drills.joined()):
            return hand_made[symbol][0][:count]
        if not (match := SYNTHETIC.fullmatch(symbol)):
            raise BadInput(f"{self.data} no longer holds {symbol}. Put it back, or start a new campaign.")
        number, step = int(match[2]), TIMEFRAMES[match[3] or "1m"]
        if match[1] == PREFIXES["gapped"]:
            return gapped(count, ORDER_SEED + number, step)
        return synthetic(count, ORDER_SEED + number, step, idle=number * with_gaps)

    def cut(self, symbol: str, start: int, stop: int, timeframe: str | None = None) -> Slice:
        name = symbol if slug(symbol) == symbol else f"{slug(symbol)}_{digest(symbol)[:6]}"
        name = f"{name}-{start}-{stop}{f'-{timeframe}' if timeframe else ''}"
        if name not in self.slices:
            count = len(resample(self.head(symbol, stop)[start:], timeframe)) if timeframe else stop - start
            self.slices[name] = Slice(name, symbol, symbol not in self.series, start, stop, timeframe, count)
        return self.slices[name]

    @cached_property
    def _at_one_tick(self) -> dict[str, "Series"]:
        if len({one.bars.decimals for one in self.series.values()}) == 1:
            return self.series
        from finazsm.reading.read import read_assets

        return {one.symbol: one for one in read_assets(Path(self.data or ""), self.options)}

    def _together(self, symbols: Sequence[str]) -> Bars:
        if gone := set(symbols) - set(self.series):
            raise BadInput(f"{self.data} no longer holds {min(gone)}. Put it back, or start a new campaign.")
        return aligned({symbol: self._at_one_tick[symbol].bars for symbol in symbols})

    def shared_length(self, symbols: Sequence[str]) -> int | None:
        return len(self._together(symbols)) if self.series else None

    def portfolio(self, symbols: Sequence[str], count: int) -> Slice:
        """A portfolio, on the first `count` of the timestamps that its assets all share."""
        self.check_size(symbols, count)
        name = f"PORTFOLIO_{digest(symbols)[:6]}-0-{count}"
        words = f"{len(symbols)} assets" if len(symbols) > 1 else f"{symbols[0]} alone"
        shared = self.shared_length(symbols) or 0
        left_out = {s: lost for s in symbols if (lost := (self.length(s) or 0) - shared)}
        part = Slice(name, words, not self.series, 0, count, None, count, "", [*symbols], left_out)
        return self.slices.setdefault(name, part)

    def bars(self, part: Slice) -> Bars:
        if part.assets and part.synthetic:
            return Bars.portfolio(
                {symbol: self.head(symbol, part.stop, with_gaps=False) for symbol in part.assets}
            )
        if part.assets:
            return self._together(part.assets)[: part.stop]
        bars = self.head(part.symbol, part.stop)[part.start :]
        return resample(bars, part.timeframe) if part.timeframe else bars

    def source(self, symbol: str) -> Source:
        one, folder = self.series[symbol], data_folder(self.data or "")
        files = {str(file.relative_to(folder)): file_digest(file) for file in one.files}
        notes = [*one.routine, *one.notes]
        return Source(symbol, len(one.bars), one.bars.data_hash(), files, one.dropped, one.rounded, notes)


def data_folder(data: str) -> Path:
    return Path(data) if Path(data).is_dir() else Path(data).parent
