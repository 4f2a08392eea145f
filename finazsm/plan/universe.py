"""The series that a plan draws on, synthetic or the user's, and the slices cut from them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from finazsm.errors import BadInput
from finazsm.files import file_digest
from finazsm.language import conformance_drills
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars, aligned, together
from finazsm.market.resample import resample
from finazsm.plan import synthetic_series
from finazsm.plan.model import Plan, Slice, Source
from finazsm.plan.schedule import digest
from finazsm.plan.synthetic_series import KINDS, SyntheticSeries

if TYPE_CHECKING:
    from finazsm.reading.options import ReadOptions
    from finazsm.reading.read import Series

MOST_BARS = 100_000_000  # of one series, and of several that are held together
OTHER_COLUMNS = "other_columns"  # the key, among a plan's `read_options`, of those that its strategies name


def columns_of(strategy: Strategy | None) -> list[str]:
    return sorted(strategy.definition.columns) if strategy and strategy.definition else []


def check_columns(strategy: Strategy | None, series: Iterable["Series"]) -> None:
    """Refuse a column that the data lacks, with the place in the strategy's file that names it."""
    places = strategy.definition.columns if strategy and strategy.definition else {}
    for one in series:
        for name in sorted(places.keys() & one.lacking.keys()):
            raise BadInput(f"{places[name]}: {one.lacking[name]}")


def keeps_own_dates(strategy: Strategy | None) -> bool:
    """Only a strategy file does. Code that is its own strategy is given the stamps that all assets share."""
    return bool(strategy and strategy.definition and strategy.definition.dates == "own")


def _marked(name: str, columns: Sequence[str]) -> str:
    return f"{name}-columns_{digest(columns)[:6]}" if columns else name


def slug(text: str) -> str:
    """Text as part of a file's name. It may lose detail, so a name also needs a digest."""
    return re.sub(r"[^A-Za-z0-9_]+", "_", text).strip("_")[:32] or "x"


class Universe:
    def __init__(
        self,
        data: str | None = None,
        series: Sequence["Series"] = (),
        options: "ReadOptions | None" = None,
        columns: Sequence[str] = (),
    ) -> None:
        """`columns` are the other columns that the series were read with."""
        self.data, self.options, self.columns = data, options, sorted(columns)
        self.series = {one.symbol: one for one in series}
        self.slices: dict[str, Slice] = {}
        self._at_one_tick: dict[str, Series] = {}

    @classmethod
    def open(
        cls, data: str | None, options: "ReadOptions | None" = None, columns: Sequence[str] = ()
    ) -> "Universe":
        if data is None:
            return cls()
        from finazsm.reading.read import DEFAULTS, read_all  # pandas, which synthetic bars can do without

        return cls(data, read_all(Path(data), options or DEFAULTS, columns), options, columns)

    @classmethod
    def of(cls, plan: Plan) -> "Universe":
        """A frozen plan's data, read as it was then."""
        from finazsm.reading.options import ReadOptions

        flags = dict(plan.read_options)
        columns = flags.pop(OTHER_COLUMNS, ())
        return cls.open(plan.data, ReadOptions(**flags), columns)

    @property
    def read_options(self) -> dict[str, Any]:
        given = asdict(self.options) if self.options else {}
        flags = {name: value for name, value in given.items() if value != getattr(type(self.options), name)}
        return flags | ({OTHER_COLUMNS: self.columns} if self.columns else {})

    def _read_also(self, columns: Iterable[str]) -> None:
        """The data is read again if a strategy names a column that it was not read with."""
        if self.series and (wanted := sorted({*self.columns, *columns})) != self.columns:
            again = Universe.open(self.data, self.options, wanted).series
            self.series = {symbol: again[symbol] for symbol in self.series}
            self.columns, self._at_one_tick = wanted, {}

    def columns_for(self, strategy: Strategy | None, symbols: Sequence[str]) -> list[str]:
        """Those that the strategy names, which each of the symbols must have."""
        self._read_also(columns := columns_of(strategy))
        check_columns(strategy, [self.series[symbol] for symbol in symbols if symbol in self.series])
        return columns

    def prefer(self, symbol: str | None, usual: Sequence[str]) -> None:
        """Order the user's series: the one asked for, the usual ones, then the longest first."""
        if symbol is not None and self.series and symbol not in self.series:
            raise BadInput(f"{self.data} has no symbol {symbol!r}. It has {', '.join(self.series)}.")
        rank = {name: place for place, name in reversed(list(enumerate([symbol, *usual])))}
        order = sorted(self.series, key=lambda s: (rank.get(s, len(usual) + 1), -len(self.series[s].bars), s))
        self.series = {name: self.series[name] for name in order}

    def symbols(self, count: int, kind: str = "walk", needed: Iterable[str] = ()) -> list[str]:
        """The user's first so many, starting with those of `needed` that are there; or synthetic ones."""
        order = list(dict.fromkeys([*(symbol for symbol in needed if symbol in self.series), *self.series]))
        return order[:count] or [SyntheticSeries(KINDS[kind], number).symbol for number in range(count)]

    def check_size(self, symbols: Sequence[str], count: int) -> None:
        if not self.series and len(symbols) * count > MOST_BARS:
            raise BadInput(
                f"{len(symbols):,} assets of {count:,} bars are more than {MOST_BARS:,} bars in all. "
                "Ask for fewer assets or bars."
            )

    def length(self, symbol: str) -> int | None:
        """None for a synthetic series, which is as long as need be."""
        return len(self.series[symbol].bars) if symbol in self.series else None

    def head(self, symbol: str, count: int, columns: Sequence[str] = ()) -> Bars:
        """A series' first bars."""
        if symbol in self.series:
            return self.series[symbol].keeping(columns)[:count]
        if symbol.startswith("DRILL_") and symbol in (hand_made := conformance_drills.joined()):
            return hand_made[symbol][0][:count]
        if not (series := SyntheticSeries.named(symbol)):
            raise BadInput(f"{self.data} no longer holds {symbol}. Put it back, or start a new campaign.")
        return series.head(count)

    def cut(
        self, symbol: str, start: int, stop: int, timeframe: str | None = None, columns: Sequence[str] = ()
    ) -> Slice:
        self._read_also(columns)
        name = symbol if slug(symbol) == symbol else f"{slug(symbol)}_{digest(symbol)[:6]}"
        name = _marked(f"{name}-{start}-{stop}{f'-{timeframe}' if timeframe else ''}", columns)
        if name not in self.slices:
            count = len(resample(self.head(symbol, stop)[start:], timeframe)) if timeframe else stop - start
            is_synthetic = symbol not in self.series
            self.slices[name] = Slice(
                name, symbol, is_synthetic, start, stop, timeframe, count, columns=[*columns]
            )
        return self.slices[name]

    def _together(self, symbols: Sequence[str], own_dates: bool, columns: Sequence[str] = ()) -> Bars:
        if gone := set(symbols) - set(self.series):
            raise BadInput(f"{self.data} no longer holds {min(gone)}. Put it back, or start a new campaign.")
        if not self._at_one_tick and len({one.bars.decimals for one in self.series.values()}) > 1:
            from finazsm.reading.read import read_assets

            found = read_assets(Path(self.data or ""), self.options, self.columns)
            self._at_one_tick = {one.symbol: one for one in found}
        series = self._at_one_tick or self.series
        assets = {symbol: series[symbol].keeping(columns) for symbol in symbols}
        return together(assets) if own_dates else aligned(assets)

    def portfolio_length(self, symbols: Sequence[str], own_dates: bool) -> int | None:
        """How many stamps any of them has, or how many they all share. None for synthetic series."""
        return len(self._together(symbols, own_dates)) if self.series else None

    def portfolio(
        self, symbols: Sequence[str], count: int, own_dates: bool, columns: Sequence[str] = ()
    ) -> Slice:
        """A portfolio, on the first `count` of those stamps."""
        self.check_size(symbols, count)
        self._read_also(columns)
        left_out = {}
        if self.series:
            every = self._together(symbols, own_dates)
            kept = zip(every.symbols, every.assets, strict=True)
            left_out = {s: lost for s, own in kept if (lost := (self.length(s) or 0) - len(own))}
            own_dates = not every[:count].shares_dates
        else:
            first = SyntheticSeries.named(symbols[0])
            own_dates = own_dates and len(symbols) > 1 and first is not None and first.kind.in_sessions
        name = _marked(f"PORTFOLIO_{digest(symbols)[:6]}-0-{count}{'-own_dates' * own_dates}", columns)
        words = f"{len(symbols)} assets" if len(symbols) > 1 else f"{symbols[0]} alone"
        part = Slice(
            name,
            words,
            not self.series,
            0,
            count,
            None,
            count,
            "",
            [*symbols],
            left_out,
            own_dates,
            [*columns],
        )
        return self.slices.setdefault(name, part)

    def bars(self, part: Slice) -> Bars:
        if part.assets and part.synthetic:
            return synthetic_series.portfolio(part.assets, part.stop, part.own_dates)
        if part.assets:
            return self._together(part.assets, part.own_dates, part.columns)[: part.stop]
        bars = self.head(part.symbol, part.stop, part.columns)[part.start :]
        return resample(bars, part.timeframe) if part.timeframe else bars

    def source(self, symbol: str) -> Source:
        one, folder = self.series[symbol], data_folder(self.data or "")
        files = {str(file.relative_to(folder)): file_digest(file) for file in one.files}
        notes = [*one.routine, *one.notes]
        return Source(symbol, len(one.bars), one.bars.data_hash(), files, one.dropped, one.rounded, notes)


def data_folder(data: str) -> Path:
    return Path(data) if Path(data).is_dir() else Path(data).parent
