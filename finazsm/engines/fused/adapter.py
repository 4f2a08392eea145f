"""FUSED: indicators, signals and broker in compiled code. A backtest is a sweep of one candidate."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any

import numpy as np

from finazsm.engines.fused.binding import Binding
from finazsm.engines.fused.lowered_strategy import lower
from finazsm.engines.fused.memory import Columns
from finazsm.engines.fused.run import Run
from finazsm.engines.protocol import Adapter
from finazsm.language.model import Frozen, Strategy
from finazsm.market.bars import Bars, Ints
from finazsm.trading.contract import SUMMARY_COLUMNS, Execution
from finazsm.trading.ledger import Fills

#: Candidates whose rows would take more memory than this are run in several passes.
PASS_BYTES = 128 << 20


@lru_cache(64)
def _bound(strategy: Frozen, execution: Execution, assets: int) -> Binding:
    """The last step of compiling one strategy. It sees no bar."""
    return Binding(lower(strategy.definition, execution), [strategy.thawed()], strategy.decimals, assets)


class Fused(Adapter):
    distributions = ("llvmlite",)
    settings = (
        "One compiled pass goes from bars to fills, so its whole time is booked to the simulation.",
        "The first call loads its machine code from a cache on disk, or compiles it if it is not there.",
        "A process lays out a strategy's steps once, so warm modes do that before the clock starts.",
        "A sweep computes each distinct line once, and has one thread for each core it is given.",
    )

    def remarks(self, strategy: Strategy) -> Iterable[str]:
        if strategy.definition and not lower(strategy.definition, self.terms.execution).sweeps:
            yield "For this strategy, a sweep's candidates run one by one, and share no line."

    def convert(self, bars: Bars | Columns) -> Columns:
        return bars if isinstance(bars, Columns) else Columns.of(bars)

    def backtest(self, data: Bars | Columns, strategy: Strategy) -> Fills:
        columns = self.convert(data)
        fills = Run(self._bind(columns, [strategy]), self.terms).fills(columns)
        self.lap("simulate")
        return fills

    def checkpoint(self, data: Bars | Columns, strategy: Strategy) -> Run:
        columns = self.convert(data)
        run = Run(self._bind(columns, [strategy]), self.terms)
        run.advance(columns)
        return run

    def resume(self, state: Run, bars: Bars) -> Fills:
        fills = state.copy().fills(Columns.of(bars))
        self.lap("simulate")
        return fills

    def sweep(self, data: Bars | Columns, candidates: Sequence[Strategy], last_close: Any) -> Ints:
        summarise = partial(self._summaries, self.convert(data), last_close)
        share = -(-len(candidates) // self.cores)
        parts = [candidates[start : start + share] for start in range(0, len(candidates), share)]
        with ThreadPoolExecutor(self.cores) as pool:  # it starts no thread until it is given work
            others = pool.map(summarise, parts[1:])
            rows = np.vstack([summarise(parts[0]), *others])
        self.lap("simulate")
        return rows

    def _summaries(self, columns: Columns, last_close: Any, candidates: Sequence[Strategy]) -> Ints:
        if len(candidates) > 1 and not lower(candidates[0].defined, self.terms.execution).sweeps:
            return np.vstack([self._summaries(columns, last_close, [one]) for one in candidates])
        binding, half = self._bind(columns, candidates), len(candidates) // 2
        if max(binding.starts) >= columns.bars:  # those never trade, and their windows could fill the memory
            rows = np.zeros((len(candidates), len(SUMMARY_COLUMNS)), np.int64)
            if trading := [place for place, start in enumerate(binding.starts) if start < columns.bars]:
                rows[trading] = self._summaries(columns, last_close, [candidates[place] for place in trading])
            return rows
        if half and binding.size > PASS_BYTES:
            halves = candidates[:half], candidates[half:]
            return np.vstack([self._summaries(columns, last_close, part) for part in halves])
        run = Run(binding, self.terms)
        run.advance(columns)
        return run.summaries(last_close)

    def _bind(self, columns: Columns, candidates: Sequence[Strategy]) -> Binding:
        if len(candidates) == 1:
            return _bound(candidates[0].frozen(columns.decimals), self.terms.execution, columns.assets)
        lowered = lower(candidates[0].defined, self.terms.execution)
        return Binding(lowered, candidates, columns.decimals, columns.assets)
