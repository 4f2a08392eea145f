"""A scenario's record, and the helpers with which it turns an entry of the matrix into cells."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING

from finazsm.engines.protocol import CacheMode
from finazsm.errors import BadInput
from finazsm.plan.model import Skip, SkipCode, Slice
from finazsm.plan.universe import Universe
from finazsm.plan.work import Backtest, Work

if TYPE_CHECKING:  # they import pydantic, which measuring a case does not need
    from finazsm.plan.entry import EntryFields, Tuned
    from finazsm.plan.strategies import Strategies

SYNTHETIC_LENGTH = 100_000  # what "all" means when it is the only size asked of a synthetic series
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
    cells: Callable[["Context"], Iterable[Cell]]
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


@dataclass
class Context:
    """One entry of the matrix, with the bars and strategies that it may draw on."""

    entry: "EntryFields"
    scenario: Scenario
    universe: Universe
    strategies: "Strategies"
    declarations: list[Skip]

    @property
    def symbol(self) -> str:
        return self.symbols(1)[0]

    @property
    def synthetic(self) -> str:
        return self.entry.synthetic or self.scenario.synthetic

    @property
    def arms(self) -> Sequence[str]:
        known = self.scenario.arms
        if unknown := set(self.entry.controls) - set(known):
            raise BadInput(f"{self.scenario.id} has no control {min(unknown)}. Use {', '.join(known)}.")
        return self.entry.controls or list(known)

    @property
    def named(self) -> list["Tuned"]:
        return self.entry.named(self.scenario.strategies)

    def skip(self, code: SkipCode, reason: str) -> None:
        self.declarations.append(Skip(self.scenario.id, code, reason))

    def symbols(self, wanted: int) -> list[str]:
        symbols = self.universe.symbols(wanted, self.synthetic)
        if len(symbols) < wanted:
            reason = f"The data holds {len(symbols)} of the {wanted} assets asked for."
            self.skip(SkipCode.ASSET_COUNT_LIMITED, reason)
        return symbols

    def sizes(self, name: str, length: int | None, least: int = 1) -> list[int]:
        """The entry's sizes that so long a series can supply. If it can supply none, its full length."""
        asked = self.entry.bars
        sizes = [size for size in asked if isinstance(size, int)]
        if length is not None:
            for size in sizes:
                if size > length:
                    self.skip(SkipCode.INSUFFICIENT_BARS, f"{name} has {length:,} bars, not {size:,}.")
            sizes = [size for size in sizes if size <= length] + [length] * ("all" in asked)
        sizes = sizes or [SYNTHETIC_LENGTH if length is None else length]
        if min(sizes) < least:
            reason = f"{min(sizes):,} bars of {name} are too few: this needs at least {least:,}."
            self.skip(SkipCode.INSUFFICIENT_BARS, reason)
        return [size for size in sizes if size >= least]

    def sizes_of(self, symbol: str, least: int = 1) -> list[int]:
        return self.sizes(symbol, self.universe.length(symbol), least)

    def slices(self, least: int = 1) -> list[Slice]:
        """At each size, the first bars of the plan's main series, or of the entry's portfolio."""
        if self.entry.portfolio and "portfolio" in self.scenario.reads:
            return self.portfolios([len(self.universe.series) or USUAL_ASSETS], least)
        return [self.universe.cut(self.symbol, 0, size) for size in self.sizes_of(self.symbol, least)]

    def portfolios(self, usual: Sequence[int], least: int = 1) -> list[Slice]:
        """For each number of assets, and at each size, the first of the timestamps that they all share."""
        parts = []
        for wanted in self.entry.asset_counts(usual):
            symbols = sorted(self.symbols(wanted))
            name, length = f"the portfolio of {len(symbols)}", self.universe.shared_length(symbols)
            if length == 0:
                self.skip(SkipCode.INSUFFICIENT_BARS, "No timestamp is in every asset of the portfolio.")
                continue
            parts += [self.universe.portfolio(symbols, size) for size in self.sizes(name, length, least)]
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
