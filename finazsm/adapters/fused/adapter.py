"""FUSED: indicators, signals and broker in one compiled pass. A backtest is a sweep of one candidate."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from finazsm.adapters.fused.binding import Binding
from finazsm.adapters.fused.run import Run
from finazsm.adapters.fused.shape import shape_of
from finazsm.adapters.protocol import Adapter
from finazsm.market.bars import Ints
from finazsm.market.portfolio import Data, assets_of
from finazsm.strategy.model import Strategy
from finazsm.trading.ledger import Fills

#: Candidates whose rows would take more memory than this are run in several passes.
PASS_BYTES = 128 << 20


class Fused(Adapter):
    distributions = ("llvmlite",)
    settings = (
        "One compiled pass goes from bars to fills, so its whole time is booked to the simulation.",
        "The first call loads its machine code from a cache on disk, or compiles it if it is not there.",
        "A sweep computes each distinct line once, and has one thread for each core it is given.",
    )

    def backtest(self, data: Data, strategy: Strategy) -> Fills:
        fills = self._begin(data, strategy, self._bind(data, [strategy])).fills(data)
        self.lap("simulate")
        return fills

    def checkpoint(self, data: Data, strategy: Strategy) -> Run:
        run = self._begin(data, strategy, self._bind(data, [strategy]))
        run.advance(data)
        return run

    def resume(self, state: Run, bars: Data) -> Fills:
        fills = state.copy().fills(bars)
        self.lap("simulate")
        return fills

    def sweep(self, data: Data, candidates: Sequence[Strategy], last_close: Any) -> Ints:
        share = -(-len(candidates) // self.cores)
        parts = [candidates[start : start + share] for start in range(0, len(candidates), share)]
        with ThreadPoolExecutor(self.cores) as pool:  # it starts no thread until it is given work
            others = pool.map(lambda part: self._summaries(data, part, last_close), parts[1:])
            rows = np.vstack([self._summaries(data, parts[0], last_close), *others])
        self.lap("simulate")
        return rows

    def _summaries(self, data: Data, candidates: Sequence[Strategy], last_close: Any) -> Ints:
        binding, half = self._bind(data, candidates), len(candidates) // 2
        if half and binding.arena_size * len(assets_of(data)) > PASS_BYTES:
            return np.vstack(
                [self._summaries(data, part, last_close) for part in (candidates[:half], candidates[half:])]
            )
        run = self._begin(data, candidates[0], binding)
        run.advance(data)
        return run.summaries(last_close)

    def _bind(self, data: Data, candidates: Sequence[Strategy]) -> Binding:
        shape = shape_of(candidates[0].defined, self.terms.execution)
        return Binding(shape, candidates, data.decimals, len(assets_of(data)))

    def _begin(self, data: Data, strategy: Strategy, binding: Binding) -> Run:
        return Run(binding, len(assets_of(data)), self.terms, strategy.defined.both_levels)
