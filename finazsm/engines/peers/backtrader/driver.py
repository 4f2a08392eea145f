"""The backtrader strategy: it passes the order manager's orders to the broker, and the fills back."""

from dataclasses import dataclass
from itertools import count
from typing import Any

import backtrader as bt

from finazsm.engines.peers.backtrader.lines import closes_from, signals_of
from finazsm.engines.peers.conversions import exact_size
from finazsm.language.orders import EntryType, ExitType, MarketOrder
from finazsm.runtime.closes import ReadsCloses
from finazsm.runtime.order_manager import Entries, Exits, OrderManager, Position

ORDER_TYPES = {
    ExitType.STOP: bt.Order.Stop,
    ExitType.TARGET: bt.Order.Limit,
    EntryType.STOP: bt.Order.Stop,
    EntryType.LIMIT: bt.Order.Limit,
}
Resting = list[tuple[Any, int, int]]  # each order's type, units and level


@dataclass(slots=True)
class _Asset:
    data: Any  # None if it has no bars
    resting: Any = None  # one of its resting orders; cancelling either cancels both


class BacktraderDriver(bt.Strategy, ReadsCloses):
    params = (("program", None), ("terms", None), ("bars", None))

    def __init__(self) -> None:
        program, bars, feeds = self.p.program, self.p.bars, iter(self.datas)
        assets = [_Asset(next(feeds) if len(own) else None) for own in bars.assets]
        self.declare([asset.data for asset in assets])
        holds_orders = self.env.p.cheat_on_open and not self.broker.p.coc
        self.manager = OrderManager(program, self.p.terms, self, assets, holds_orders)
        self.position_of = {id(held.asset.data): held for held in self.manager.positions}
        self.executed: list[tuple[float, int, float, float]] = []  # time, asset, units and price
        self.own_dates, self.bar_numbers = not bars.shares_dates, count()
        # The broker tests an order against its asset's latest bar even at a time when that has no new one.
        # So with own dates, resting orders are sent at the asset's next open.
        self.postponed: dict[Position, Resting] = {}

    def declare(self, feeds: list[Any]) -> None:
        self.signals = signals_of(self.p.program, self.p.bars, feeds)

    def next_open(self) -> None:
        if self.manager.waiting or self.postponed:
            self.bar += 1
            self.manager.send(self.has_bar if self.own_dates else None)
            for position in list(filter(self.has_bar, self.postponed)):
                self._send_resting(position, self.postponed.pop(position))

    def notify_order(self, order: Any) -> None:
        if order.status == order.Completed:
            # Its one execution, since the order's own price is an average, with a rounding error.
            position, (done,) = self.position_of[id(order.data)], order.executed.exbits
            self.executed.append((done.dt, position.number, done.size, done.price))
            if not position.awaits_fill:
                position.asset.resting = None
            self.manager.filled(position, int(done.size), int(done.price))

    def next(self) -> None:
        self.bar = bar = next(self.bar_numbers)
        if not bar:  # Cerebro has now worked out every line
            self.closes = closes_from(self.p.bars, self.signals)
            self.watched = [(held, self.closes[held.number].signals) for held in self.manager.positions]
        if closes := [(held, signals[bar]) for held, signals in self.watched if signals[bar] in held.acts_on]:
            self.manager.decide(closes)

    prenext, prenext_open = next, next_open  # or every asset would wait for the last one's warm-up

    def place(self, position: Position, order: MarketOrder) -> None:
        self._order(position, order.units)
        if order.exits:  # `buy_bracket` would skip the entry's own bar
            units = position.units + order.units
            self._rest(position, [(kind, -units, level) for kind, level in order.exits])

    def set_exits(self, position: Position, exits: Exits) -> None:
        self._rest(position, [(kind, -position.units, level) for kind, level in exits])

    def set_entries(self, position: Position, entries: Entries) -> None:
        self._rest(position, list(entries))

    def _rest(self, position: Position, orders: Resting) -> None:
        """backtrader cannot amend an order."""
        if position.asset.resting is not None:
            self.cancel(position.asset.resting)
            position.asset.resting = None
        if self.own_dates:
            self.postponed[position] = orders
        else:
            self._send_resting(position, orders)

    def _send_resting(self, position: Position, orders: Resting) -> None:
        """The first sent wins a bar that reaches both."""
        last = None
        for kind, units, level in orders:
            last = self._order(position, units, price=float(level), exectype=ORDER_TYPES[kind], oco=last)
        position.asset.resting = last

    def _order(self, position: Position, units: int, **options: Any) -> Any:
        send = self.buy if units > 0 else self.sell
        return send(position.asset.data, abs(exact_size(units, "backtrader")), **options)
