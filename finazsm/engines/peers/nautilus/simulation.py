"""How either of Nautilus's engines is loaded, run and read."""

from collections.abc import Callable, Collection, Iterable, Iterator
from fractions import Fraction
from operator import itemgetter
from typing import Any, NamedTuple

from finazsm.engines.peers.nautilus import online, venue
from finazsm.engines.peers.nautilus.deciders import Decider
from finazsm.engines.peers.nautilus.follower import Following
from finazsm.engines.peers.nautilus.venue import Setup, whole
from finazsm.engines.protocol import Adapter
from finazsm.engines.reference_engines import fill_columns
from finazsm.errors import BadInput
from finazsm.language.model import Program, Strategy
from finazsm.market.bars import Bars
from finazsm.trading.contract import BothLevels, Execution, Sizing, Terms
from finazsm.trading.ledger import Fills

#: From the program and an asset's place to what decides for that asset.
Deciding = Callable[[Program, int], Decider]


class Simulation:
    """An engine that is loaded with bars and run, again from the start or onward with more bars."""

    engine: Any
    fees: Any
    strategy: Following

    def __init__(self, terms: Terms, like: Bars, features: Collection[str]) -> None:
        """For data `like` this, and strategies with those `features`. Others cost a new engine."""
        self.terms, self.decimals = terms, like.decimals
        self.assets, self.has_symbols = len(like.assets), bool(like.symbols)
        self.setup = Setup.of(terms.execution, features, self.assets)
        self.loaded: tuple[Bars, ...] = ()
        self.first = self.bars_loaded = 0
        self.volumes: list[Iterator[float]] = []
        self._build()

    def _build(self) -> None:
        """Make `engine`, `fees` and `strategy` for `setup`."""
        raise NotImplementedError

    def _events(self, place: int, bars: Bars) -> tuple[list[Any], list[Any]]:
        """One asset's quotes, if the setup has them, and its bars."""
        raise NotImplementedError

    def _can_run(self) -> bool:
        return True

    def load(self, data: Bars, first: int = 0) -> None:
        """Replace the engine's data with these bars, numbered from `first`."""
        self.engine.clear_data()
        self.loaded, self.first, self.bars_loaded = data.assets, first, first + len(data)
        self._add_events()

    def _add_events(self) -> None:
        opens, closes = zip(*(self._events(*asset) for asset in enumerate(self.loaded)), strict=True)
        self.engine.add_data(venue.interleaved(opens + closes if self.setup.quotes else closes))

    def online(self, program: Program, place: int) -> Decider:
        volumes = self.volumes
        return online.decider(program, lambda bar: next(volumes[place]))

    def start(self, strategy: Strategy, deciding: Deciding) -> None:
        setup = Setup.of(self.terms.execution, strategy.features, self.assets)
        if setup != self.setup or not self._can_run():
            self.setup = setup
            self._build()
            if self.loaded:
                self._add_events()
        elif self.engine.iteration:
            self.engine.reset()
        program = strategy.program(self.decimals)
        deciders = [deciding(program, place) for place in range(self.assets)]
        self.strategy.follow(program, deciders, setup, self.terms)

    def run(self, *, last: bool = True) -> None:
        """Run the loaded bars. Unless they are the `last`, the engine stays live for more."""
        follower = self.strategy
        self.volumes[:] = [iter(bars.volume.data) for bars in self.loaded]
        for book, bars in zip(follower.books, self.loaded, strict=True):
            book.highest = max(book.highest, int(bars.high.max()))
            held = max(1, abs(book.units)) if follower.program.share else self.terms.quantity
            follower.fits(held, book.highest)
        self._check_size()
        self.engine.run(streaming=not last)
        self._check_size()

    def _check_size(self) -> None:
        if self.strategy.too_large:
            units, price = self.strategy.too_large
            most = venue.most_units(price, self.terms.fee_bps)
            remedy = "less cash" if self.strategy.program.share else f"a quantity of at most {most:,}"
            raise BadInput(
                f"{units:,} units at {price:,} ticks are more money than Nautilus can count. "
                f"Use {remedy}, or fewer decimals."
            )

    def take_fills(self) -> Fills:
        """The fills since the last call. Nautilus can stop early without raising, so count the bars."""
        seen, given = sum(book.bars_seen for book in self.strategy.books), self.bars_loaded * self.assets
        if seen != given:
            raise RuntimeError(f"Nautilus stopped after {seen:,} of {given:,} bars")
        filled, self.strategy.filled = self.strategy.filled, []
        rows = [
            (
                venue.bar_at(event.ts_event),
                1 if event.is_buy else -1,
                whole(event.last_qty),
                whole(event.last_px),
                whole(event.commission),
                self.strategy.book_of[event.instrument_id].place if self.has_symbols else 0,
            )
            for event in filled
        ]
        return fill_columns(
            sorted(rows, key=itemgetter(0, 5)) if self.has_symbols else rows, self.has_symbols
        )

    def applied(self) -> dict[str, Any]:
        follower, program = self.strategy, self.strategy.program
        share = {program.sizing.value: program.share, "cash": Fraction(program.cash, 10**self.decimals)}
        return {
            "execution": Execution.NEXT_OPEN if self.setup.next_open else Execution.SAME_CLOSE,
            "fee_bps": self.fees.fee_bps,
            "both_levels": BothLevels.HIGH_FIRST,
            **({"quantity": follower.terms.quantity} if program.sizing is Sizing.UNITS else share),
        }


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

    def _run(self, data: Loaded, strategy: Strategy, deciding: Deciding) -> Fills:
        data.simulation.start(strategy, deciding)
        data.simulation.run()
        return self._fills(data.simulation)

    def _fills(self, simulation: Simulation) -> Fills:
        self.lap("simulate")
        fills, self.applied = simulation.take_fills(), simulation.applied()
        self.lap("extract")
        return fills


class OnOwnIndicators(OnEngine):
    def remarks(self, strategy: Strategy) -> Iterable[str]:
        return [*super().remarks(strategy), *online.remarks(strategy)]

    def backtest(self, data: Loaded, strategy: Strategy) -> Fills:
        return self._run(data, strategy, data.simulation.online)
