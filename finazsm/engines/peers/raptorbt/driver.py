"""Passes the order manager's orders to raptorbt's sessions, and the fills back.

Every bar of every asset is stepped. But an asset's orders change only at a bar with a fill or with a signal
that it acts on, so each runs ahead to its next such bar, and the manager hears of those in time order.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import Any

from finazsm.engines.peers.raptorbt.sessions import Events, Row, Sessions
from finazsm.language.model import Program
from finazsm.language.orders import MarketOrder
from finazsm.market.bars import Bars
from finazsm.runtime.closes import NO_BAR, Closes, ReadsCloses
from finazsm.runtime.order_manager import Entries, Exits, OrderManager, Position
from finazsm.trading.contract import Execution, Terms

Columns = tuple[Any, ...]  # timestamp, open, high, low, close and volume
SIGNS = {"entered": 1, "exited": -1}
OF_ORDERS = frozenset({"order_accepted", "order_filled", "order_canceled"})  # the other kinds of event


class RaptorbtDriver(ReadsCloses):
    def __init__(
        self, program: Program, terms: Terms, bars: Bars, columns: Sequence[Columns], closes: Sequence[Closes]
    ) -> None:
        assets = [
            Sessions([one.data for one in (numbers, *own)], at.signals.replace(bytes([NO_BAR]), b""))
            for numbers, own, at in zip(bars.bar_numbers, columns, closes, strict=True)
        ]
        self.manager = OrderManager(program, terms, self, assets, terms.execution is Execution.NEXT_OPEN)
        self.closes, self.bar, self.times = closes, 0, bars.times.data
        self.executed: list[tuple[int, int, int, float]] = []  # bar, asset, units and price
        #: By bar, the assets that have run ahead to it: each one's number, signal and events.
        self.arrived: dict[int, list[tuple[int, int, Events]]] = defaultdict(list)
        self.has_work = bytearray(len(bars) + 1)  # by bar

    def run(self) -> list[tuple[int, int, int, float]]:
        manager, positions = self.manager, self.manager.positions
        for position in positions:
            self._run_ahead(position)
        for bar in compress(range(len(self.times)), self.has_work):
            self.bar = bar
            if manager.waiting:
                opening = [position for position, _, _ in manager.waiting if self.has_bar(position)]
                manager.send(self.has_bar if len(opening) < len(manager.waiting) else None)
                for position in opening:
                    self._run_ahead(position)
            arrived, closes = self.arrived.pop(bar, []), []
            arrived.sort()
            for number, signal, events in arrived:
                position = positions[number]
                if events:
                    self._report(position, events)
                if signal in position.acts_on:
                    closes.append((position, signal))
            if closes:
                manager.decide(closes)
            stopped = {position for position, _, _ in manager.waiting} if manager.waiting else ()
            for number, _, _ in arrived:
                if positions[number] not in stopped:
                    self._run_ahead(positions[number])
            if stopped:  # until its next open
                self.has_work[bar + 1] = True
        return self.executed

    def _run_ahead(self, position: Position) -> None:
        if position.entries:
            position.asset.send_entries(position.units, position.entries, self._one_price(position, "close"))
        if found := position.asset.step_until(position.acts_on):
            bar, signal, events = found
            self.arrived[bar].append((position.number, signal, events))
            self.has_work[bar] = True

    def _report(self, position: Position, events: Events) -> None:
        """A flip is an exit and an entry at one price, and one fill."""
        units = 0
        for event in events:
            if (kind := event.kind) in SIGNS:
                units, price = units + int(event.size) * event.direction * SIGNS[kind], event.price
            elif kind not in OF_ORDERS:
                raise RuntimeError(f"raptorbt answered {kind}: {event.reject_reason}")
        if units:
            self.executed.append((self.bar, position.number, units, price))
            self.manager.filled(position, units, int(price))
            if position.exited:
                position.asset.target = None

    def _one_price(self, position: Position, field: str) -> Row:
        price = self.price(position, field)
        return self.bar, self.times[self.bar], price, price, price, price, 0.0

    def place(self, position: Position, order: MarketOrder) -> None:
        held, after = position.units, position.units + order.units
        row = self._one_price(position, "open" if self.manager.holds_orders else "close")
        if held * after > 0:
            self._report(position, position.asset.resize(held, order.units, order.exits, row))
        else:
            self._report(position, position.asset.change_side(held, after, order.exits, row))

    def set_exits(self, position: Position, exits: Exits) -> None:
        position.asset.set_exits(exits)

    def set_entries(self, position: Position, entries: Entries) -> None:
        """`_run_ahead` sends any that there are, for every bar."""
        if not entries:
            position.asset.session.cancel_all_orders(self.bar)
