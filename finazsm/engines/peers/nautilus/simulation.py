"""How either of Nautilus's engines is loaded, run and read."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from finazsm.engines.peers import conversions
from finazsm.engines.peers.nautilus import native_operators, venue
from finazsm.engines.peers.nautilus.driver import NautilusDriver
from finazsm.engines.peers.nautilus.venue import Setup, whole
from finazsm.engines.peers.precomputed import PANDAS
from finazsm.engines.protocol import Adapter
from finazsm.engines.reference_engines import fill_columns
from finazsm.errors import BadInput
from finazsm.language.model import Program, Strategy
from finazsm.market.bars import Bars, Ints
from finazsm.runtime import stream
from finazsm.runtime.market_arrays import MarketArrays
from finazsm.runtime.stream import Stream
from finazsm.trading.contract import BothLevels, Terms
from finazsm.trading.ledger import Fills

#: From the program to each asset's stream.
MakeStreams = Callable[[Program], list[Stream]]


class Simulation:
    """An engine that is loaded with bars and run, again from the start or onward with more bars."""

    engine: Any
    fees: Any
    strategy: NautilusDriver

    def __init__(self, terms: Terms, like: Bars, features: Collection[str]) -> None:
        """For data `like` this, and strategies with those `features`. Others cost a new engine."""
        self.terms, self.decimals = terms, like.decimals
        self.assets, self.has_symbols = len(like.assets), bool(like.symbols)
        self.setup = Setup.of(terms.execution, features, self.assets)
        self.loaded: Bars | None = None
        self.turns: venue.Turns | None = None  # of the loaded bars, where assets have their own dates
        self.first = self.stamps_loaded = self.bars_loaded = self.clock_shift = 0
        self.volumes: list[Iterator[float]] = []
        self._build()

    def _build(self) -> None:
        """Make `engine`, `fees` and `strategy` for `setup`."""
        raise NotImplementedError

    def _events(self, number: int, bars: Bars, times: Any) -> tuple[list[Any], list[Any]]:
        """One asset's quotes, if the setup has them, and its bars. A quote has the time of its bar."""
        raise NotImplementedError

    def _can_run(self) -> bool:
        return True

    def load(self, data: Bars, first: int = 0) -> None:
        """Replace the engine's data with these bars, numbered from `first`."""
        self.engine.clear_data()
        self.loaded, self.first, self.stamps_loaded = data, first, first + len(data)
        self.bars_loaded = sum(map(len, data.assets), self.bars_loaded if first else 0)
        if not first:  # Nautilus has no time before 1970, so a series that starts earlier is moved there
            self.clock_shift = max(0, 1 - int(data.times[0]))
        self.times = self._on_clock(data.times)
        self._add_events(data)

    def _on_clock(self, stamps: Ints) -> Any:
        return stamps.view(np.uint64) + np.uint64(self.clock_shift)

    def _add_events(self, data: Bars) -> None:
        events = [
            self._events(n, bars, self._on_clock(bars.timestamp)) if len(bars) else ([], [])
            for n, bars in enumerate(data.assets)
        ]
        opens, closes = zip(*events, strict=True)
        self.turns = None if data.shares_dates else venue.Turns.of(data, self.setup.quotes)
        self.engine.add_data(venue.interleaved(opens + closes if self.setup.quotes else closes, self.turns))

    def native_streams(self, bars: Bars, program: Program) -> list[Stream]:
        """`bars` are all that will be run, if the program has lines that are worked out beforehand."""
        volumes, nodes = self.volumes, stream.array_nodes(program)
        lines = MarketArrays(bars, PANDAS).lines(nodes) if nodes else [{}] * self.assets
        return [
            native_operators.native_stream(program, lambda bar, number=number: next(volumes[number]), own)
            for number, own in enumerate(lines)
        ]

    def start(self, strategy: Strategy, make_streams: MakeStreams) -> None:
        setup = Setup.of(self.terms.execution, strategy.features, self.assets)
        if setup != self.setup or not self._can_run():
            self.setup = setup
            self._build()
            if self.loaded is not None:
                self._add_events(self.loaded)
        elif self.engine.iteration:
            self.engine.reset()
        program = strategy.program(self.decimals)
        self.fees.program, self.fees.fee_bps = program, self.terms.fee_bps
        self.strategy.begin(program, make_streams(program), setup, self.terms)

    def run(self, *, last: bool = True) -> None:
        """Run the loaded bars. Unless they are the `last`, the engine stays live for more."""
        assert self.loaded is not None
        manager, assets = self.strategy.manager, self.loaded.assets
        self.volumes[:] = [iter(bars.volume.data) for bars in assets]
        self.strategy.expect(self.turns)
        for position, bars in zip(manager.positions, assets, strict=True):
            position.asset.highest = int(bars.high.max(initial=position.asset.highest))
            held = self.terms.quantity if self._has_fixed_size() else max(1, abs(position.units))
            self.strategy.fits(held, position.asset.highest)
        self._check_size()
        self.engine.run(streaming=not last)
        self._check_size()

    def _has_fixed_size(self) -> bool:
        program = self.strategy.manager.program
        return not (program.share or program.formulas.size)

    def _check_size(self) -> None:
        if self.strategy.too_large:
            units, price = self.strategy.too_large
            most = venue.most_units(price, self.terms.fee_bps)
            remedy = (
                f"a quantity of at most {most:,}" if self._has_fixed_size() else "less cash or a smaller size"
            )
            remedy = remedy if units > most else "lower fees"
            raise BadInput(
                f"{units:,} units at {price:,} ticks are more money than Nautilus can count. "
                f"Use {remedy}, or fewer decimals."
            )

    def take_fills(self) -> Fills:
        """The fills since the last call. Nautilus can stop early without raising, so count the bars."""
        seen, given = self.strategy.bars_seen, self.bars_loaded
        if seen != given:
            raise RuntimeError(f"Nautilus stopped after {seen:,} of {given:,} bars")
        events, self.strategy.fill_events = self.strategy.fill_events, []
        bars = self.first + self.times.searchsorted(np.array([event.ts_event for event in events], np.uint64))
        rows = [
            (
                bar,
                1 if event.is_buy else -1,
                whole(event.last_qty),
                whole(event.last_px),
                whole(event.commission),
                self.strategy.position_of[event.instrument_id].number if self.has_symbols else 0,
            )
            for bar, event in zip(bars.tolist(), events, strict=True)
        ]
        return fill_columns(
            sorted(rows, key=itemgetter(0, 5)) if self.has_symbols else rows, self.has_symbols
        )

    def applied(self) -> dict[str, Any]:
        applied = conversions.applied(
            self.strategy.manager.program, self.terms, self.decimals, not self.setup.next_open
        )
        return applied | {"fee_bps": self.fees.fee_bps, "both_levels": BothLevels.HIGH_FIRST}


class Loaded(NamedTuple):
    bars: Bars
    simulation: Any  # a Simulation of the adapter's own kind


class OnEngine(Adapter):
    """`convert` builds an engine and loads it. Later runs on the same data reset it, as in a sweep."""

    distributions: tuple[str, ...] = ("nautilus_trader",)

    def _simulation(self, bars: Bars) -> Simulation:
        raise NotImplementedError

    def remarks(self, strategy: Strategy) -> Iterable[str]:
        return list(venue.remarks(self.terms.execution, strategy.features))

    def convert(self, bars: Bars) -> Loaded:
        simulation = self._simulation(bars)
        simulation.load(bars)
        return Loaded(bars, simulation)

    def _run(self, data: Loaded, strategy: Strategy, make_streams: MakeStreams) -> Fills:
        data.simulation.start(strategy, make_streams)
        data.simulation.run()
        return self._fills(data.simulation)

    def _fills(self, simulation: Simulation) -> Fills:
        self.lap("simulate")
        fills, self.applied = simulation.take_fills(), simulation.applied()
        self.lap("extract")
        return fills


class OnOwnIndicators(OnEngine):
    def remarks(self, strategy: Strategy) -> Iterable[str]:
        return [*super().remarks(strategy), *native_operators.remarks(strategy)]

    def backtest(self, data: Loaded, strategy: Strategy) -> Fills:
        return self._run(data, strategy, partial(data.simulation.native_streams, data.bars))
