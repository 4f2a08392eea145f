"""The adapters on Nautilus's backtest engine. They differ in what decides, and in how bars are fed."""

from typing import Any

import numpy as np

from finazsm.adapters.nautilus import deciders, online, venue
from finazsm.adapters.nautilus.engine import CythonSimulation
from finazsm.adapters.nautilus.simulation import Loaded, OnEngine
from finazsm.market.bars import Bars, Floats, Ints
from finazsm.trading.contract import FILL_COLUMNS, Strategy
from finazsm.trading.ledger import Fills

SETTINGS = (
    *venue.SETTINGS,
    "The OMS is HEDGING, each order naming the open position: NETTING copies every closed one.",
)
NO_ANALYSIS = "run_analysis is off."
PATCH = "Patch: the analyzer's record_trade, whose cost grows with every closed position, does nothing."
FED = "VectorTA computes the indicators beforehand, and the strategy reads one row at each bar."
CHUNK_BARS = 50_000
CHUNKED = f"Bars are converted and streamed {CHUNK_BARS:,} at a time, and closed orders and positions purged."


class OnCython(OnEngine):
    analysis = False
    patched = True

    def _simulation(self) -> CythonSimulation:
        return CythonSimulation(self.terms, analysis=self.analysis, patched=self.patched)

    def convert(self, bars: Bars) -> Loaded:
        simulation = self._simulation()
        simulation.load(bars)
        return Loaded(bars, simulation)


class Features(OnCython):
    distributions = ("nautilus_trader", "vector-ta")
    settings: tuple[str, ...] = (FED, *SETTINGS, NO_ANALYSIS, PATCH)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Here, so that it is neither timed nor needed by the online adapters of this module.
        from finazsm.adapters.vectorta.features import precomputed

        self._precomputed = precomputed
        super().__init__(*args, **kwargs)

    def indicators(self, data: Loaded, strategy: Strategy) -> dict[str, Floats]:
        return self._precomputed(data.bars, strategy)

    def signals(self, data: Loaded, strategy: Strategy, features: dict[str, Floats]) -> Ints:
        return deciders.targets(strategy, features, data.bars.close)

    def from_features(self, data: Loaded, strategy: Strategy, features: dict[str, Floats]) -> Fills:
        return self._run(data, deciders.fed(strategy, features))

    def from_targets(self, data: Loaded, targets: Ints) -> Fills:
        return self._run(data, deciders.replaying(targets))


class Online(OnCython):
    settings: tuple[str, ...] = (*online.SETTINGS, *SETTINGS, NO_ANALYSIS, PATCH)

    def backtest(self, data: Loaded, strategy: Strategy) -> Fills:
        return self._run(data, online.decider(strategy))

    def checkpoint(self, data: Loaded, strategy: Strategy) -> CythonSimulation:
        """The state is the engine itself, still live, with any pending order on its way."""
        simulation = data.simulation
        simulation.start(online.decider(strategy))
        simulation.run(last=False)
        simulation.take_fills()
        simulation.engine.clear_data()  # or `resume` would be timed freeing the past
        return simulation

    def resume(self, state: CythonSimulation, bars: Bars) -> Fills:
        state.load(bars, state.bars_loaded)
        self.lap("convert")
        state.run(last=False)
        return self._fills(state)


class OnlineFull(Online):
    settings = (*online.SETTINGS, *SETTINGS, "run_analysis is on, and nothing is patched.")
    analysis = True
    patched = False


class OnlineStock(Online):
    settings = (*online.SETTINGS, *SETTINGS, "run_analysis is off, and nothing is patched.")
    patched = False


class Chunked(OnCython):
    """Only one chunk is ever held in the engine's form, so converting is part of the run."""

    chunk = CHUNK_BARS

    def convert(self, bars: Bars) -> Loaded:
        return Loaded(bars, self._simulation())

    def _run(self, data: Loaded, decide: deciders.Decider) -> Fills:
        bars, simulation = data
        simulation.start(decide)
        parts = []
        for first in range(0, len(bars), self.chunk):
            simulation.load(bars[first : first + self.chunk], first)
            self.lap("convert")
            simulation.run(last=first + self.chunk >= len(bars))
            simulation.forget_the_closed()
            parts.append(self._fills(simulation))
        return {name: np.concatenate([part[name] for part in parts]) for name in FILL_COLUMNS}


class FeaturesChunked(Chunked, Features):
    settings = (*Features.settings, CHUNKED)


class OnlineChunked(Chunked, Online):
    settings = (*Online.settings, CHUNKED)
