"""The backtrader strategy: it passes the order manager's orders to the broker, and the fills back."""

from dataclasses import dataclass
from itertools import count
from typing import Any

import backtrader as bt

from finazsm.engines.peers.backtrader.lines import Signals
from finazsm.engines.peers.conversions import exact_size
from finazsm.language.orders import ExitOrder, ExitType, MarketOrder
from finazsm.runtime.order_manager import OrderManager, Position

ORDER_TYPES = {ExitType.STOP: bt.Order.Stop, ExitType.TARGET: bt.Order.Limit}


@dataclass(slots=True)
class _Asset:
    number: int
    data: Any
    signals: Any
    resting: Any = None  # its stop or its target; cancelling either cancels both


class BacktraderDriver(bt.Strategy):
    params = (("program", None), ("terms", None))

    def __init__(self) -> None:
        program = self.p.program
        signals = [Signals(data, program=program) for data in self.datas]  # type: ignore[call-arg]
        assets = map(_Asset, count(), self.datas, signals)
        self.manager = OrderManager(program, self.p.terms, self, assets, self.env.p.cheat_on_open)
        self.watched = [(held, held.asset.signals.line) for held in self.manager.positions]
        self.position_of = {id(held.asset.data): held for held in self.manager.positions}
        self.executed: list[tuple[float, int, float, float]] = []  # time, asset, units and price

    def next_open(self) -> None:
        if self.manager.decided:
            self.manager.send()

    def notify_order(self, order: Any) -> None:
        if order.status == order.Completed:
            # Its one execution, since the order's own price is an average, with a rounding error.
            position, (done,) = self.position_of[id(order.data)], order.executed.exbits
            self.executed.append((done.dt, position.asset.number, done.size, done.price))
            self.manager.filled(position, int(done.size), int(done.price))

    def next(self) -> None:
        for position, signal in self.watched:
            if signal[0] in position.acts_on:
                self.manager.at_close(position, int(signal[0]))
        if self.manager.decided:
            self.manager.after_closes()

    def price(self, position: Position, field: str) -> int:
        return int(getattr(position.asset.data, field)[0])

    def order_lines(self, position: Position) -> list[Any]:
        return position.asset.signals.order_lines()

    def place(self, position: Position, order: MarketOrder) -> None:
        self._order(position, order.units)
        self._place_exits(position, position.units + order.units)

    def move(self, position: Position, order: ExitOrder) -> None:
        """backtrader cannot amend an order."""
        self.cancel_exits(position)
        self._place_exits(position, position.units)

    def cancel_exits(self, position: Position) -> None:
        if position.asset.resting is not None:
            self.cancel(position.asset.resting)

    def _place_exits(self, position: Position, units: int) -> None:
        """The first sent wins a bar that reaches both. `buy_bracket` would skip the entry's own bar."""
        last = None
        for kind, level in position.exits:
            last = self._order(position, -units, price=float(level), exectype=ORDER_TYPES[kind], oco=last)
        position.asset.resting = last

    def _order(self, position: Position, units: int, **options: Any) -> Any:
        send = self.buy if units > 0 else self.sell
        return send(position.asset.data, abs(exact_size(units, "backtrader")), **options)
