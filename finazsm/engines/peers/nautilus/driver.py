"""The Nautilus strategy, for both engines: it passes the order manager's orders to the venue, and the
fills back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, repeat
from typing import Any

import numpy as np

from finazsm.engines.peers.nautilus.venue import MAX_MONEY, MAX_TICKS, Setup, Turns, most_units, whole
from finazsm.language.model import Program
from finazsm.language.orders import EntryOrder, EntryType, ExitOrder, ExitType, MarketOrder
from finazsm.runtime.order_manager import OrderManager, Position
from finazsm.runtime.stream import Row, Stream
from finazsm.trading.contract import Terms

#: The methods of the order factory. A resting LIMIT order would fill a gap at its level, not at the open.
STOP, IF_TOUCHED = "stop_market", "market_if_touched"
ORDER_TYPES: dict[str, str] = {
    **dict.fromkeys((ExitType.STOP, EntryType.STOP), STOP),
    **dict.fromkeys((ExitType.TARGET, EntryType.LIMIT), IF_TOUCHED),
}
#: A resting order: its method of the order factory, its signed units, and its level.
Resting = tuple[str, int, int]


@dataclass(slots=True, eq=False)
class Asset:
    instrument: Any
    stream: Stream
    bar: Any = None  # the latest
    row: Row = ()  # what the stream gave for the latest bar that the manager acted on
    highest: int = 1  # of all prices loaded so far
    position_id: Any = None  # Nautilus's, of the open position
    resting: dict[Resting, Any] = field(default_factory=dict)  # Nautilus's orders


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
    send: Any  # (a method of the order factory, the asset, signed units[, level, reduce_only]) -> the order
    send_pair: Any  # (the asset, two Resting, of which one cancels the other) -> the orders
    amend: Any  # (order, level)
    withdraw: Any  # (order)

    def begin(self, program: Program, streams: Sequence[Stream], setup: Setup, terms: Terms) -> None:
        """Get ready for a run, flat."""
        assets = list(map(Asset, self.instruments, streams))
        self.manager = OrderManager(program, terms, self, assets, setup.next_open and not setup.latency)
        self.setup = setup
        self.position_of = {held.asset.instrument: held for held in self.manager.positions}
        self.closes: list[tuple[Position, int]] = []  # those of this stamp that the manager acts on
        self.bars_seen = 0
        self.postponed: dict[Position, list[Resting]] = {}  # until the asset's next open
        self.quoted: set[int] = set()  # the assets whose quotes it hears
        self.started = False
        self.fill_events: list[Any] = []
        self.too_large: tuple[int, int] | None = None  # units and price; the Rust engine swallows errors

    def expect(self, turns: Turns | None) -> None:
        """The order of the bars that are about to run; None where every asset has every stamp."""
        positions = self.manager.positions
        self.own_dates, ending = turns is not None, {len(positions) - 1}
        # For each bar to come, its position and whether it ends its stamp; the latter for each quote, too.
        self.turns: Iterator[tuple[Position, bool]] = cycle(
            [(one, one is positions[-1]) for one in positions]
        )
        self.last_quotes: Iterator[bool] = repeat(True)
        if turns:
            ending = set(np.unique(turns.asset[turns.last]).tolist())
            self.turns = zip(map(positions.__getitem__, turns.asset.data), turns.last.data, strict=True)
        if self.setup.quotes and not self.setup.latency:
            for number in sorted(ending - self.quoted) * self.started:
                self.start_quotes(self.instruments[number])
            self.quoted |= ending
        if turns:
            self.last_quotes = iter(turns.last[np.isin(turns.asset, list(self.quoted))].data)
        elif len(self.quoted) > 1:
            self.last_quotes = cycle([number in ending for number in sorted(self.quoted)])

    def on_start(self) -> None:
        self.started = True
        for bar_type in self.bar_types:
            self.subscribe_bars(bar_type)
        for number in sorted(self.quoted):
            self.start_quotes(self.instruments[number])

    def on_stop(self) -> None:
        for bar_type in self.bar_types:
            self.unsubscribe_bars(bar_type)
        for number in self.quoted:
            self.stop_quotes(self.instruments[number])

    def on_open(self, quote: Any) -> None:
        """It waits for a stamp's last quote, when every asset that has a bar stands at its open."""
        if not next(self.last_quotes) or not (self.manager.waiting or self.postponed):
            return
        has_bar = partial(self._opens_at, quote.ts_event) if self.own_dates else None
        if self.manager.waiting:
            self.manager.send(has_bar)
        for position in list(filter(has_bar, self.postponed)):
            self._send_resting(position, self.postponed.pop(position))

    def _opens_at(self, time: int, position: Position) -> bool:
        return self.latest_quote(position.asset.instrument).ts_event == time

    def on_order_filled(self, event: Any) -> None:
        self.fill_events.append(event)
        position, units = self.position_of[event.instrument_id], whole(event.last_qty)
        side, asset = position.side, position.asset
        self.manager.filled(position, units if event.is_buy else -units, whole(event.last_px))
        self.postponed.pop(position, None)
        resting, asset.resting = asset.resting, {}
        if position.exited:  # exits are no contingent orders, so the other still rests
            for order in resting.values():
                if order.client_order_id != event.client_order_id:
                    self.withdraw(order)
        elif position.side == side:  # resized, so that no position opens
            self._place_exits(position)

    def on_position_opened(self, event: Any) -> None:
        position = self.position_of[event.instrument_id]
        position.asset.position_id = event.position_id
        self._place_exits(position)

    def on_bar(self, bar: Any) -> None:
        position, last = next(self.turns)
        asset = position.asset
        asset.bar, row = bar, asset.stream(bar)
        if row[0] in position.acts_on:
            asset.row = row
            self.closes.append((position, row[0]))
            if position.entries and self.setup.entries_at_open:  # the manager may leave them as they are
                self.set_entries(position, position.entries)
        if last and self.closes:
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

    def set_exits(self, position: Position, exits: Sequence[ExitOrder]) -> None:
        """An exit that moves is amended, unless the close has reached its new level."""
        before, position.asset.resting = position.asset.resting, {}
        self.postponed.pop(position, None)
        old = {wanted[0]: (wanted, order) for wanted, order in before.items()}
        for wanted in _exits(position, exits):
            if self._is_reached(position, wanted):
                self.postponed.setdefault(position, []).append(wanted)
            elif wanted[0] in old:
                was, order = old.pop(wanted[0])
                position.asset.resting[wanted] = order
                if was != wanted:
                    self.amend(order, wanted[2])
            else:
                self._send_resting(position, [wanted])
        for _, order in old.values():
            self.withdraw(order)

    def set_entries(self, position: Position, entries: Sequence[EntryOrder]) -> None:
        asset = position.asset
        self.postponed.pop(position, None)
        if asset.resting:  # the venue cancels the other of a pair
            self.withdraw(next(iter(asset.resting.values())))
            asset.resting = {}
        if entries and all(self.fits(abs(position.units + one.units), asset.highest) for one in entries):
            asset.position_id = asset.position_id if position.units else None
            wanted = [_resting(one, one.units) for one in entries]
            if self.setup.entries_at_open or any(self._is_reached(position, one) for one in wanted):
                self.postponed[position] = wanted
            else:
                self._send_resting(position, wanted)

    def _is_reached(self, position: Position, wanted: Resting) -> bool:
        """Whether the venue would fill it at this close, or refuse to move it there."""
        method, units, level = wanted
        lead = self.price(position, "close") - level
        return lead >= 0 if (units > 0) == (method == STOP) else lead <= 0

    def _place_exits(self, position: Position) -> None:
        """After the fill of a market order."""
        if not self.setup.next_open:
            self.set_exits(position, position.exits)
        elif position.exits:
            self._send_resting(position, _exits(position, position.exits))

    def _send_resting(self, position: Position, wanted: Sequence[Resting]) -> None:
        asset, are_exits = position.asset, not position.entries
        if len(wanted) > 1 and not are_exits:
            asset.resting = dict(zip(wanted, self.send_pair(asset, wanted), strict=True))
            return
        for method, units, level in wanted:
            order = self.send(getattr(self.order_factory, method), asset, units, level, are_exits)
            asset.resting[method, units, level] = order

    def fits(self, units: int, price: int) -> bool:
        """Whether Nautilus can count such a position's worth. After one that it cannot, no order goes out."""
        fee_bps, program = self.manager.terms.fee_bps, self.manager.program
        if not self.too_large and (
            units > most_units(price, fee_bps)
            or (
                (program.fee_per_lot or program.fee_minimum)
                and units * price + 2 * program.fee(units, price, fee_bps) > MAX_MONEY
            )
        ):
            self.too_large = units, price
        return not self.too_large


def _resting(order: ExitOrder | EntryOrder, units: int) -> Resting:
    """A level is kept to one that a Price can hold, and that no bar reaches."""
    return ORDER_TYPES[order.type], units, min(order.level, MAX_TICKS + 1)


def _exits(position: Position, exits: Sequence[ExitOrder]) -> list[Resting]:
    return [_resting(order, -position.units) for order in exits]
