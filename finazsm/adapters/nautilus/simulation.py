"""How either of Nautilus's engines is loaded, run and read."""

from typing import Any, NamedTuple

from finazsm.adapters.nautilus import venue
from finazsm.adapters.nautilus.deciders import Decider, whole
from finazsm.adapters.plain import fill_columns
from finazsm.adapters.protocol import Adapter
from finazsm.market.bars import Bars
from finazsm.trading.ledger import Fills


class Following:
    """The body of a Nautilus strategy that sends a market order whenever its target changes."""

    def follow(self, decide: Decider) -> None:
        """Begin a run, flat."""
        self.decide = decide
        self.target = self.bars_seen = 0
        self.filled: list[Any] = []

    def trade(self, change: int) -> None:
        raise NotImplementedError

    def on_bar(self, bar: Any) -> None:
        self.bars_seen += 1
        target = self.decide(bar)
        if target is not None and target != self.target:
            self.trade(target - self.target)
            self.target = target

    def on_order_filled(self, event: Any) -> None:
        self.filled.append(event)


class Simulation:
    """An engine that is loaded with bars and run, again from the start or onward with more bars."""

    engine: Any
    strategy: Following
    bars_loaded = 0

    def start(self, decide: Decider) -> None:
        if self.engine.iteration:
            self.engine.reset()
        self.strategy.follow(decide)

    def run(self, *, last: bool = True) -> None:
        """Run the loaded bars. Unless they are the `last`, the engine stays live for more."""
        self.engine.run(streaming=not last)

    def take_fills(self) -> Fills:
        """The fills since the last call. Nautilus can stop early without raising, so count the bars."""
        if (seen := self.strategy.bars_seen) != self.bars_loaded:
            raise RuntimeError(f"Nautilus stopped after {seen:,} of {self.bars_loaded:,} bars")
        events, self.strategy.filled = self.strategy.filled, []
        return fill_columns(
            (
                venue.bar_at(event.ts_event),
                1 if event.is_buy else -1,
                whole(event.last_qty),
                whole(event.last_px),
                whole(event.commission),
            )
            for event in events
        )


class Loaded(NamedTuple):
    bars: Bars
    simulation: Any  # a Simulation of the adapter's own kind


class OnEngine(Adapter):
    """`convert` builds an engine and loads it. Later runs on the same data reset it, as in a sweep."""

    distributions: tuple[str, ...] = ("nautilus_trader",)

    def _run(self, data: Loaded, decide: Decider) -> Fills:
        data.simulation.start(decide)
        data.simulation.run()
        return self._fills(data.simulation)

    def _fills(self, simulation: Simulation) -> Fills:
        self.lap("simulate")
        fills = simulation.take_fills()
        self.lap("extract")
        return fills
