"""The adapters on Nautilus's Cython engine. They differ in their indicators, and in how bars are fed."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from finazsm.engines.peers.nautilus import native_operators, venue
from finazsm.engines.peers.nautilus.cython_engine import CythonSimulation
from finazsm.engines.peers.nautilus.simulation import Loaded, MakeStreams, OnEngine, OnOwnIndicators
from finazsm.language.model import Program, Strategy
from finazsm.language.tree import Node
from finazsm.market.bars import Bars, Floats
from finazsm.runtime import stream
from finazsm.trading.ledger import Fills
from finazsm.words import listed

SETTINGS = (
    *venue.SETTINGS,
    "The OMS is HEDGING, each order naming the open position: NETTING copies every closed one.",
)
NO_ANALYSIS = "run_analysis is off."
PATCH = (
    "Patch: the analyzer's record_trade, whose cost grows with every closed position, does nothing. "
    "That cost is reported upstream as nautilus_trader#4434."
)
FED = "VectorTA computes the indicators beforehand, and the strategy reads one row at each bar."
COARSE = "VectorTA's stddev is too coarse for near ties, so NumPy computes it."
CHUNK_BARS = 50_000
CHUNKED = f"Bars are converted and streamed {CHUNK_BARS:,} at a time, and closed orders and positions purged."

Lines = list[dict[Node, Floats]]  # for each asset


class Replay(NamedTuple):
    strategy: Strategy
    rows: list[list[stream.Row]]  # for each asset, at every close


class OnCython(OnEngine):
    analysis = False
    patched = True

    def _simulation(self, bars: Bars) -> CythonSimulation:
        return CythonSimulation(self.terms, bars, self.features, analysis=self.analysis, patched=self.patched)


class Features(OnCython):
    distributions = ("nautilus_trader", "vector-ta")
    settings: tuple[str, ...] = (FED, *SETTINGS, NO_ANALYSIS, PATCH)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Here, so that it is neither timed nor needed by the online adapters of this module.
        from finazsm.engines.vectorta.feed import precomputed

        self._precomputed = precomputed
        super().__init__(*args, **kwargs)

    def remarks(self, strategy: Strategy) -> Iterable[str]:
        ops = strategy.defined.ops
        yield from super().remarks(strategy)
        if "stddev" in ops:
            yield COARSE
        if ours := [f"`{op}`" for op in ("previous", *sorted(stream.FROM_ARRAYS)) if op in ops]:
            yield f"VectorTA has no kernel for {listed(ours)}, which finazsm's array evaluator works out."

    def indicators(self, data: Loaded, strategy: Strategy) -> Lines:
        return self._precomputed(data.bars, stream.compared_lines(strategy.program(data.bars.decimals)))

    def signals(self, data: Loaded, strategy: Strategy, features: Lines) -> Replay:
        streams = zip(_reading(features, strategy.program(data.bars.decimals)), data.bars.assets, strict=True)
        return Replay(strategy, [list(map(row, range(len(bars)))) for row, bars in streams])

    def from_features(self, data: Loaded, strategy: Strategy, features: Lines) -> Fills:
        return self._run(data, strategy, partial(_reading, features))

    def from_targets(self, data: Loaded, targets: Replay) -> Fills:
        # `next` takes the bar for a default, which it never needs.
        return self._run(data, targets.strategy, lambda _: [partial(next, iter(own)) for own in targets.rows])


def _reading(features: Lines, program: Program) -> list[stream.Stream]:
    return [stream.precomputed(program, lines) for lines in features]


class Online(OnOwnIndicators, OnCython):
    settings: tuple[str, ...] = (*native_operators.SETTINGS, *SETTINGS, NO_ANALYSIS, PATCH)

    def checkpoint(self, data: Loaded, strategy: Strategy) -> CythonSimulation:
        """The state is the engine itself, still live, with its resting orders and any that is pending."""
        simulation = data.simulation
        simulation.start(strategy, partial(simulation.native_streams, data.bars))
        simulation.run(last=False)
        simulation.take_fills()
        simulation.engine.clear_data()  # or `resume` would be timed freeing the past
        return simulation

    def resume(self, state: CythonSimulation, bars: Bars) -> Fills:
        state.load(bars, state.stamps_loaded)
        self.lap("convert")
        state.run(last=False)
        return self._fills(state)


class OnlineFull(Online):
    settings = (*native_operators.SETTINGS, *SETTINGS, "run_analysis is on, and nothing is patched.")
    analysis = True
    patched = False


class OnlineStock(Online):
    settings = (*native_operators.SETTINGS, *SETTINGS, "run_analysis is off, and nothing is patched.")
    patched = False


class Chunked(OnCython):
    """Only one chunk is ever held in the engine's form, so converting is part of the run."""

    chunk = CHUNK_BARS

    def convert(self, bars: Bars) -> Loaded:
        return Loaded(bars, self._simulation(bars))

    def _run(self, data: Loaded, strategy: Strategy, make_streams: MakeStreams) -> Fills:
        bars, simulation = data
        simulation.start(strategy, make_streams)
        parts = []
        for first in range(0, len(bars), self.chunk):
            simulation.load(bars[first : first + self.chunk], first)
            self.lap("convert")
            simulation.run(last=first + self.chunk >= len(bars))
            simulation.forget_the_closed()
            parts.append(self._fills(simulation))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class FeaturesChunked(Chunked, Features):
    settings = (*Features.settings, CHUNKED)


class OnlineChunked(Chunked, Online):
    settings = (*Online.settings, CHUNKED)
