"""The Nautilus strategy, for both engines: it passes the order manager's orders to the venue, and the
fills back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

from finazsm.engines.peers.nautilus.venue import MAX_TICKS, Setup, most_units, whole
from finazsm.language.model import Program
from finazsm.language.orders import ExitOrder, ExitType, MarketOrder
from finazsm.runtime.order_manager import Exits, OrderManager, Position
from finazsm.runtime.stream import Row, Stream
from finazsm.trading.contract import Terms

#: The methods of the order factory. A resting LIMIT order would fill a gap at its level, not at the open.
ORDER_TYPES = {ExitType.STOP: "stop_market", ExitType.TARGET: "market_if_touched"}


@dataclass(slots=True, eq=False)
class Asset:
    number: int
    instrument: Any
    stream: Stream
    bar: Any = None  # the latest
    row: Row = ()  # what the stream gave for the latest bar that the manager acted on
    highest: int = 1  # of all prices loaded so far
    position_id: Any = None  # Nautilus's, of the open position
    resting: dict[ExitType, Any] = field(default_factory=dict)  # Nautilus's orders


class NautilusDriver:
    """Mixed into each engine's own Strategy, by a class that has the calls in which the two differ."""

    order_factory: Any
    subscribe_bars: Any
    unsubscribe_bars: Any
    instruments: Sequence[Any]
    bar_types: Sequence[Any]
    start_quotes: Any  # (instrument)
    stop_quotes: Any
    latest_quote: Any
    send: Any  # (a method of the order factory, the asset, signed units[, level]) -> the order
    amend: Any  # (order, level)
    withdraw: Any  # (order)

    def begin(self, program: Program, streams: Sequence[Stream], setup: Setup, terms: Terms) -> None:
        """Get ready for a run, flat."""
        assets = [Asset(n, self.instruments[n], stream) for n, stream in enumerate(streams)]
        self.manager = OrderManager(program, terms, self, assets, setup.next_open and not setup.latency)
        self.reads_quotes = setup.quotes and not setup.latency
        self.position_of = {held.asset.instrument: held for held in self.manager.positions}
        self.turns, self.last = cycle(self.manager.positions), self.manager.positions[-1]
        self.bars_seen = 0
        self.closes: list[tuple[Position, int]] = []  # those of this time that the manager acts on
        self.postponed: list[tuple[Position, ExitOrder]] = []  # until the next open
        self.fill_events: list[Any] = []
        self.too_large: tuple[int, int] | None = None  # units and price; the Rust engine swallows errors

    def on_start(self) -> None:
        for bar_type in self.bar_types:
            self.subscribe_bars(bar_type)
        if self.reads_quotes:
            self.start_quotes(self.instruments[-1])

    def on_stop(self) -> None:
        for bar_type in self.bar_types:
            self.unsubscribe_bars(bar_type)
        if self.reads_quotes:
            self.stop_quotes(self.instruments[-1])

    def on_open(self, quote: Any) -> None:
        """The last asset's quote, so every asset stands at its open."""
        if self.manager.waiting:
            self.manager.send()
        while self.postponed:
            position, order = self.postponed.pop()
            if position.units:
                self._place_exit(position, order)

    def on_order_filled(self, event: Any) -> None:
        self.fill_events.append(event)
        position, units = self.position_of[event.instrument_id], whole(event.last_qty)
        self.manager.filled(position, units if event.is_buy else -units, whole(event.last_px))
        if position.exited:  # the venue's own contingent orders are off, so the other exit still rests
            self.cancel_exits(position, but=event.client_order_id)

    def on_position_opened(self, event: Any) -> None:
        position = self.position_of[event.instrument_id]
        position.asset.position_id = event.position_id
        for order in position.exits:
            self._place_exit(position, order)

    def on_bar(self, bar: Any) -> None:
        position = next(self.turns)
        asset = position.asset
        asset.bar, row = bar, asset.stream(bar)
        if row[0] in position.acts_on:
            asset.row = row
            self.closes.append((position, row[0]))
        if self.closes and position is self.last:
            closes, self.closes = self.closes, []
            self.manager.decide(closes)
        self.bars_seen += 1

    def price(self, position: Position, field: str) -> int:
        asset = position.asset
        return whole(
            self.latest_quote(asset.instrument).ask_price if field == "open" else getattr(asset.bar, field)
        )

    def order_lines(self, position: Position) -> Row:
        return position.asset.row[1:]

    def place(self, position: Position, order: MarketOrder) -> None:
        asset = position.asset
        if self.fits(abs(position.units + order.units), asset.highest):
            asset.position_id = asset.position_id if position.units else None
            self.send(self.order_factory.market, asset, order.units)

    def set_exits(self, position: Position, exits: Exits) -> None:
        """The only level that moves is a trailing stop's."""
        if exits:
            self._move(position, exits[0])
        else:
            self.cancel_exits(position)

    def _move(self, position: Position, order: ExitOrder) -> None:
        resting = position.asset.resting
        if order.type in resting and position.side * (self.price(position, "close") - order.level) > 0:
            self.amend(resting[order.type], min(order.level, MAX_TICKS + 1))
            return
        # The venue refuses to move a stop past the market, and would fill a new one at this close.
        if order.type in resting:
            self.withdraw(resting.pop(order.type))
        self.postponed.append((position, order))

    def cancel_exits(self, position: Position, but: Any = None) -> None:
        resting, position.asset.resting = position.asset.resting, {}
        for order in resting.values():
            if but is None or order.client_order_id != but:
                self.withdraw(order)

    def _place_exit(self, position: Position, order: ExitOrder) -> None:
        asset, make = position.asset, getattr(self.order_factory, ORDER_TYPES[order.type])
        level = min(order.level, MAX_TICKS + 1)  # which a Price can hold, and no bar reaches
        asset.resting[order.type] = self.send(make, asset, -position.units, level)

    def fits(self, units: int, price: int) -> bool:
        """Whether Nautilus can count such a position's worth. After one that it cannot, no order goes out."""
        if not self.too_large and units > most_units(price, self.manager.terms.fee_bps):
            self.too_large = units, price
        return not self.too_large
