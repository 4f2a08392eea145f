"""Work on one strategy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from finazsm.engines.description import Kind
from finazsm.engines.protocol import Adapter, as_fills
from finazsm.engines.reference_engines import Oracle, fill_columns
from finazsm.language.model import Strategy
from finazsm.language.tree import walk
from finazsm.market.bars import Bars
from finazsm.oracle import broker
from finazsm.plan.schedule import ORACLE_CANDIDATES, checked_candidates
from finazsm.plan.work.shapes import Effort, Output, as_summaries, in_floats
from finazsm.trading.contract import Execution, Terms

TRAINING, TRADING = 15 / 8, 5 / 8  # a walk-forward's five windows, as shares of its bars
#: The cost in an engine's row, and in the oracle's, is that of a strategy of up to so many distinct parts.
USUAL_PARTS, ORACLE_PARTS = 20, 10


def _with(name: str, params: Mapping[str, Any]) -> str:
    return f"{name} ({', '.join(f'{key}={value}' for key, value in params.items())})" if params else name


@dataclass(frozen=True)
class OnStrategy:
    strategy: Strategy
    execution: Execution = Execution.NEXT_OPEN

    kind: ClassVar = Kind.BACKTEST

    @property
    def name(self) -> str:
        return self.strategy.id

    @property
    def terms(self) -> Terms:
        return self.strategy.terms(Terms(self.execution))

    @property
    def has_oracle(self) -> bool:
        return self.strategy.definition is not None

    def _effort(self, runs: float, oracle_runs: float, conversions: float = 1) -> Effort:
        """A larger strategy counts as more runs."""
        parts = len(walk(self.strategy.defined.roots, inside=True)) if self.has_oracle else 0
        return Effort(
            runs * max(parts / USUAL_PARTS, 1), conversions, oracle_runs * max(parts / ORACLE_PARTS, 1)
        )


@dataclass(frozen=True)
class Backtest(OnStrategy):
    """Its output is the fills."""

    split: int = 0  # so many earlier bars are run before the clock starts, and their fills left out

    @property
    def effort(self) -> Effort:
        return self._effort(1, 1)

    @property
    def title(self) -> str:
        usual = self.strategy.definition.params if self.strategy.definition else {}
        changed = {name: value for name, value in self.strategy.params.items() if usual.get(name) != value}
        return _with(self.strategy.title, changed)

    def call(self, adapter: Adapter, data: Any, bars: Bars) -> Callable[[], Any]:
        """Only the oracle needs whole ticks, so with none a function's fills are taken as they are."""
        as_they_are = None if self.has_oracle else getattr(adapter, "fills_in_floats", None)
        return partial(as_they_are or adapter.backtest, data, self.strategy)

    def output(self, result: Any, bars: Bars) -> Output:
        return result if isinstance(result, dict) and in_floats(result) else as_fills(result, bars.symbols)

    def expected(self, bars: Bars) -> Output:
        fills = Oracle(self.terms).backtest(bars, self.strategy)
        return {name: column[fills["bar"] >= self.split] for name, column in fills.items()}


@dataclass(frozen=True, kw_only=True)
class Search(OnStrategy):
    """The best of several settings of the strategy."""

    candidates: Sequence[Strategy]
    fixed: Mapping[str, Any] = field(default_factory=dict)  # the params that the user set for them all

    @property
    def title(self) -> str:
        return _with(self.strategy.title, self.fixed)

    def output(self, result: Output, bars: Bars) -> Output:
        return result

    def search(self, adapter: Adapter, data: Any, last: Any) -> Output:
        summaries = as_summaries(adapter.sweep(data, self.candidates, last), len(self.candidates))
        return summaries | {"best": np.argmax(summaries["equity"], keepdims=True)}  # the earliest wins a tie


@dataclass(frozen=True)
class Sweep(Search):
    """Its output is each candidate's summary, and the best. The oracle's holds only a few candidates."""

    @property
    def effort(self) -> Effort:
        return self._effort(len(self.candidates), min(len(self.candidates), ORACLE_CANDIDATES))

    def call(self, adapter: Adapter, data: Any, bars: Bars) -> Callable[[], Any]:
        return partial(self.search, adapter, data, bars.last_close)

    def expected(self, bars: Bars) -> Output:
        which = checked_candidates(len(self.candidates))
        rows = Oracle(self.terms).sweep(bars, [self.candidates[place] for place in which], bars.last_close)
        return as_summaries(rows, len(which)) | {"candidate": np.array(which)}


@dataclass(frozen=True)
class WalkForward(Search):
    """Eight parts: choose on three and trade the next, five times, each from flat.

    Its output is the fills, and each window's choice.
    """

    @property
    def title(self) -> str:
        return f"{super().title}, a walk-forward"

    @property
    def effort(self) -> Effort:
        runs = len(self.candidates) * TRAINING
        return self._effort(runs, runs, TRAINING + TRADING)

    def run(self, adapter: Adapter, bars: Bars) -> Output:
        """It converts each window itself, so nothing of it can be prepared."""
        edges = [len(bars) // 8 * part for part in range(8)] + [len(bars)]
        choices, traded = [], []

        def converted(part: Bars) -> Any:
            adapter.lap("")  # what the last window left unbooked is no part of this conversion
            data = adapter.convert(part)
            adapter.lap("convert")
            return data

        for first, start, stop in zip(edges, edges[3:], edges[4:], strict=False):
            training = bars[first:start]
            choices.append(int(self.search(adapter, converted(training), training.last_close)["best"][0]))
            fills = adapter.backtest(converted(bars[start:stop]), self.candidates[choices[-1]])
            # A copy, since an engine may reuse its arrays.
            fills = {name: column.copy() for name, column in as_fills(fills, bars.symbols).items()}
            traded.append(fills | {"bar": fills["bar"] + start})
        joined = {name: np.concatenate([fills[name] for fills in traded]) for name in traded[0]}
        return joined | {"choice": np.array(choices)}

    def expected(self, bars: Bars) -> Output:
        engine = Oracle(self.terms)
        choices, fills = broker.walk_forward(
            len(bars),
            lambda a, b: [row[2] for row in engine.sweep(bars[a:b], self.candidates, bars[a:b].last_close)],
            lambda choice, a, b: engine.fills(bars[a:b], self.candidates[choice]),
        )
        return fill_columns(fills, bool(bars.symbols)) | {"choice": np.array(choices)}
