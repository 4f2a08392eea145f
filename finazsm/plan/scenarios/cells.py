"""A scenario's record, and the helpers with which it turns an entry of the matrix into cells."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import TYPE_CHECKING

from finazsm.engines.protocol import CacheMode
from finazsm.errors import BadInput
from finazsm.language.model import Strategy
from finazsm.plan.model import Skip, SkipCode, Slice
from finazsm.plan.synthetic_series import KINDS, suited_kind
from finazsm.plan.universe import Universe, keeps_own_dates
from finazsm.plan.work import Backtest, Work

if TYPE_CHECKING:  # they import pydantic, which measuring a case does not need
    from finazsm.plan.entry import EntryFields, Tuned
    from finazsm.plan.strategies import Strategies

USUAL_ASSETS = 10
#: The fields of an entry that every scenario reads, then those that all backtests do.
COMMON_FIELDS = ("scenario", "subjects", "reference", "bars", "synthetic", "cores", "allocator", "method")
TRADING_FIELDS = ("strategies", "executions", "cache_modes", "rounds")
UNPAIRED = "These times are from separate cases, so they include the machine's drift between those."


@dataclass(frozen=True)
class Cell:
    """Work on a slice, in one cache mode. Each subject of the entry makes a case of it."""

    work: Work
    part: Slice
    cache_mode: CacheMode
    arm: str | None = None
    timeframe: str | None = None


@dataclass(frozen=True, eq=False)
class Scenario:
    id: str
    name: str
    question: str
    cells_of_strategy: Callable[["Context"], Iterable[Cell]]
    reads: tuple[str, ...]  # an entry's fields, beside COMMON_FIELDS
    answer: str  # the function of report/answers.py that words it
    note: str = ""  # under its table
    arms: Mapping[str, str] = field(default_factory=dict)  # what `controls` may name, and that in words
    strategies: tuple[str, ...] = ("P01",)  # if the entry names none
    synthetic: str = "walk"  # likewise
    timed: bool = True  # otherwise it checks parity once, and gives no ratio
    all_rounds: Callable[[int], bool] = lambda bars: False  # whether even a slow case gets twenty
    in_league: bool = False  # whether its cases may make the report's headline
    in_scaling: bool = False  # whether they may make its plot of time against the number of bars

    def cells(self, context: "Context") -> Iterator[Cell]:
        """A strategy at a time, since it decides which columns, dates and kind of synthetic bars it gets."""
        if "strategies" not in self.reads or (context.entry.drills and "drills" in self.reads):
            yield from self.cells_of_strategy(context)
            return
        for named in context.entry.named(self.strategies):
            yield from self.cells_of_strategy(replace(context, named=[named]))


@dataclass
class Context:
    """One entry of the matrix, with the bars and strategies that it may draw on."""

    entry: "EntryFields"
    scenario: Scenario
    universe: Universe
    strategies: "Strategies"
    declarations: list[Skip]
    named: Sequence["Tuned"] = ()  # the one of its strategies whose cells are being made, if it has any

    @property
    def strategy(self) -> Strategy | None:
        return self.strategies.with_defaults(self.named[0].id) if self.named else None

    @property
    def symbol(self) -> str:
        return self.symbols(1)[0]

    @property
    def synthetic(self) -> str:
        return (
            self.entry.synthetic or (self.strategy and suited_kind(self.strategy)) or self.scenario.synthetic
        )

    @property
    def arms(self) -> Sequence[str]:
        known = self.scenario.arms
        if unknown := set(self.entry.controls) - set(known):
            raise BadInput(f"{self.scenario.id} has no control {min(unknown)}. Use {', '.join(known)}.")
        return self.entry.controls or list(known)

    def skip(self, code: SkipCode, reason: str) -> None:
        self.declarations.append(Skip(self.scenario.id, code, reason))

    def symbols(self, wanted: int, needed: Iterable[str] = ()) -> list[str]:
        symbols = self.universe.symbols(wanted, self.synthetic, needed)
        if len(symbols) < wanted:
            reason = f"The data holds {len(symbols)} of the {wanted} assets asked for."
            self.skip(SkipCode.ASSET_COUNT_LIMITED, reason)
        return symbols

    def sizes(self, name: str, length: int | None, least: int = 1) -> list[int]:
        """The entry's sizes that so long a series can supply. If it can supply none, its full length."""
        asked, kind = self.entry.bars, KINDS[self.synthetic]
        sizes = [size for size in asked if isinstance(size, int)]
        if length is not None:
            for size in sizes:
                if size > length:
                    self.skip(SkipCode.INSUFFICIENT_BARS, f"{name} has {length:,} bars, not {size:,}.")
            sizes = [size for size in sizes if size <= length] + [length] * ("all" in asked)
        elif max(sizes, default=0) > (most := kind.most_bars()):
            self.skip(
                SkipCode.INSUFFICIENT_BARS, f"More than {most:,} bars of {name} would pass the year 2262."
            )
            sizes = [size for size in sizes if size <= most]
        sizes = sizes or [kind.usual_length if length is None else length]
        if min(sizes) < least:
            reason = f"{min(sizes):,} bars of {name} are too few: this needs at least {least:,}."
            self.skip(SkipCode.INSUFFICIENT_BARS, reason)
        return [size for size in sizes if size >= least]

    def sizes_of(self, symbol: str, least: int = 1) -> list[int]:
        return self.sizes(symbol, self.universe.length(symbol), least)

    def cut(self, symbol: str, start: int, stop: int, timeframe: str | None = None) -> Slice:
        columns = self.universe.columns_for(self.strategy, [symbol])
        return self.universe.cut(symbol, start, stop, timeframe, columns)

    def slices(self, least: int = 1) -> list[Slice]:
        """At each size, the first bars of the plan's main series, or of the entry's portfolio."""
        if self.entry.portfolio and "portfolio" in self.scenario.reads:
            return self.portfolios([len(self.universe.series) or USUAL_ASSETS], least)
        return [self.cut(self.symbol, 0, size) for size in self.sizes_of(self.symbol, least)]

    def portfolios(self, usual: Sequence[int], least: int = 1) -> list[Slice]:
        """For each number of assets, and at each size, the first of their stamps."""
        universe, strategy, parts = self.universe, self.strategy, []
        own_dates = keeps_own_dates(strategy)
        for wanted in self.entry.asset_counts(usual):
            symbols = sorted(
                self.symbols(wanted, strategy.definition.symbols if strategy and strategy.definition else ())
            )
            name, length = f"the portfolio of {len(symbols)}", universe.portfolio_length(symbols, own_dates)
            if length == 0:
                self.skip(SkipCode.INSUFFICIENT_BARS, "No timestamp is in every asset of the portfolio.")
                continue
            sizes, columns = self.sizes(name, length, least), universe.columns_for(strategy, symbols)
            parts += [universe.portfolio(symbols, size, own_dates, columns) for size in sizes]
        return parts

    def modes(self, usual: CacheMode) -> list[CacheMode]:
        return self.entry.cache_modes or [usual]

    def backtests(self, split: int = 0) -> Iterator[Backtest]:
        for named, execution in product(self.named, self.entry.executions):
            yield Backtest(self.strategies.one(named), execution, split)

    def cells(self, part: Slice, arm: str | None = None, timeframe: str | None = None) -> Iterator[Cell]:
        """The entry's backtests of a slice, in each of its cache modes."""
        for mode in self.modes(CacheMode.WARM_DATA):
            # Outside B04, a continued run appends the last tenth.
            for work in self.backtests(part.bars * 9 // 10 if mode is CacheMode.APPEND_CONTINUE else 0):
                yield Cell(work, part, mode, arm, timeframe)
