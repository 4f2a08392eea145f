"""What every scenario is made of."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from finazsm.adapters.protocol import CacheMode
from finazsm.errors import BadInput
from finazsm.plan.catalog import Entry, Tuned
from finazsm.plan.market import Market
from finazsm.plan.model import Code, Declaration, Slice, Work
from finazsm.trading.contract import Strategy

SYNTHETIC_LENGTH = 100_000  # what "all" means when it is the only size asked of a synthetic series


@dataclass(frozen=True)
class Cell:
    """Work in one cache mode. Each subject of the entry makes a case of it."""

    work: Work
    cache_mode: CacheMode
    control: str | None = None
    timeframe: str | None = None


@dataclass
class Context:
    entry: Entry
    market: Market
    declarations: list[Declaration] = field(default_factory=list)

    @property
    def symbol(self) -> str:
        return self.market.symbols(1)[0]

    def declare(self, code: Code, reason: str) -> None:
        self.declarations.append(Declaration(self.entry.scenario, code, reason))

    def controls(self, *known: str) -> Sequence[str]:
        if unknown := set(self.entry.controls) - set(known):
            raise BadInput(f"{self.entry.scenario} has no control {min(unknown)}. Use {', '.join(known)}.")
        return self.entry.controls or known

    def sizes(self, symbol: str, least: int = 1) -> list[int]:
        """The entry's sizes that the series can supply. If it can supply none, its full length."""
        length, asked = self.market.length(symbol), self.entry.bars
        sizes = [size for size in asked if isinstance(size, int)]
        if length is not None:
            for size in sizes:
                if size > length:
                    self.declare(Code.INSUFFICIENT_BARS, f"{symbol} has {length:,} bars, not {size:,}.")
            sizes = [size for size in sizes if size <= length] + [length] * ("all" in asked)
        sizes = sizes or [length or SYNTHETIC_LENGTH]
        if min(sizes) < least:
            reason = f"{min(sizes):,} bars of {symbol} are too few: this needs at least {least:,}."
            self.declare(Code.INSUFFICIENT_BARS, reason)
        return [size for size in sizes if size >= least]

    def heads(self, least: int = 1) -> list[Slice]:
        """The first bars of the plan's main series, at each size."""
        return [self.market.cut(self.symbol, 0, size) for size in self.sizes(self.symbol, least)]

    def modes(self, usual: CacheMode) -> list[CacheMode]:
        return self.entry.cache_modes or [usual]

    def backtests(self, part: Slice, **more: Any) -> Iterator[Work]:
        for given, execution in product(self.entry.strategies, self.entry.executions):
            rule = Strategy.of(given.id, **given.params) if isinstance(given, Tuned) else Strategy.of(given)
            yield work_on(part, strategy=rule.id, params=dict(rule.params), execution=execution.value, **more)

    def cells(self, part: Slice, control: str | None = None, timeframe: str | None = None) -> Iterator[Cell]:
        """The entry's backtests of a slice, in each of its cache modes."""
        for mode in self.modes(CacheMode.WARM_DATA):
            # Outside B04, a continued run appends the last tenth.
            split = part.bars * 9 // 10 if mode is CacheMode.APPEND_CONTINUE else 0
            for work in self.backtests(part, split=split):
                yield Cell(work, mode, control, timeframe)


def work_on(part: Slice, **fields: Any) -> Work:
    return Work(slice=part.id, dataset=part.symbol, bars=part.bars, **fields)


Scenario = Callable[[Context], Iterable[Cell]]
