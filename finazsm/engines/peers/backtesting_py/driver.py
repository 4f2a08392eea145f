"""The backtesting.py strategy: it passes the order manager's orders to the broker, and the fills back."""

from typing import Any

import backtesting

from finazsm.engines.peers.conversions import exact_size
from finazsm.language.orders import EntryType, ExitType, MarketOrder
from finazsm.runtime.closes import ReadsCloses
from finazsm.runtime.order_manager import Entries, Exits, OrderManager, Position

ENGINE = "backtesting.py"
ENTRY_PRICES = {EntryType.STOP: "stop", EntryType.LIMIT: "limit"}


def _stop_and_target(exits: Exits) -> tuple[int | None, int | None]:
    levels = dict(exits)
    return levels.get(ExitType.STOP), levels.get(ExitType.TARGET)


class BacktestingPyDriver(backtesting.Strategy, ReadsCloses):
    program: Any = None
    terms: Any = None
    closes: Any = None

    def init(self) -> None:
        self.manager = OrderManager(self.program, self.terms, self, [None], holds_orders=False)
        (self.held,), broker = self.manager.positions, self._broker
        # The properties `trades`, `closed_trades` and `orders` would copy these lists at each call.
        self.open, self.closed, self.queue = broker.trades, broker.closed_trades, broker.orders
        self.net_position, self.trades_read = broker.position, 0
        self.has_orders, self.sent = False, MarketOrder(0)
        self.executed: list[float] = []  # each fill's bar, asset, units and price in turn
        self.upcoming, self.on_close = iter(self.closes[0].signals), broker._trade_on_close
        if self.program.has_entries:
            broker._commission = self._cancel_other_entry

    def next(self) -> None:
        if self.has_orders and (self.held.awaits_fill or not self.queue):
            self._read_fills()
        if (signal := next(self.upcoming)) in self.held.acts_on:
            self.bar = self._broker._i - 1  # the engine has the first bar twice
            self.manager.decide(((self.held, signal),))

    def _read_fills(self) -> None:
        """The broker tells a strategy nothing, and records trades. One fill may open and close several.

        A bar has at most the fill of a market or entry order, and then that of a stop or target.
        """
        held, closed, first = self.held, self.closed, self.trades_read
        self.trades_read = len(closed)
        exited = held.exits and not self.open and self.trades_read > first
        if held.awaits_fill or held.entries:
            if not exited:
                units = self.net_position.size - held.units
            else:  # an order for an amount of cash has its units only in its trade
                units = self.sent.units or closed[first].size
            if units * held.units < 0:
                self._report(closed[first].exit_bar, units, closed[first].exit_price)
            elif units:  # there are none where the cash bought none
                trade = (
                    next(one for one in closed[first:] if one.tag is self.sent) if exited else self.open[-1]
                )
                self._report(trade.entry_bar, units, trade.entry_price)
        if exited:
            self._report(closed[-1].exit_bar, -held.units, closed[-1].exit_price)
        self.has_orders = bool(self.queue)

    def _report(self, bar: int, units: int, price: float) -> None:
        self.executed += bar - 1, 0, units, price
        self.manager.filled(self.held, units, int(price))

    def place(self, position: Position, order: MarketOrder) -> None:
        units, exits, cash = self.sent = order
        size: float = abs(exact_size(units, ENGINE))
        if cash:  # as a fraction of the equity. Half a tick more absorbs the float's error
            size = (exact_size(cash, ENGINE) + 0.5) / self.equity
        send = self.sell if units < 0 else self.buy
        self.has_orders, self._broker._trade_on_close = True, self.on_close
        if not exits:
            send(size=size)
            return
        stop, target = _stop_and_target(exits)
        try:
            send(size=size, sl=stop, tp=target, tag=order)
        except ValueError:  # it refuses levels on the far side of the close, though its broker follows them
            send(size=size, tag=order)._replace(sl_price=stop, tp_price=target)
        if position.units * (position.units + units) > 0:  # a resize, which leaves earlier trades open
            resize = self.queue.pop()
            self.set_exits(position, exits)
            self.queue.insert(0, resize)  # a stop would go ahead of it

    def set_exits(self, position: Position, exits: Exits) -> None:
        self.has_orders, (stop, target) = bool(exits), _stop_and_target(exits)
        for trade in self.open:
            if trade.sl != stop:
                trade.sl = stop
            if trade.tp != target:
                trade.tp = target

    def set_entries(self, position: Position, entries: Entries) -> None:
        while self.queue:
            self.queue[-1].cancel()
        # With trade_on_close, a stop that the open has passed would be priced from the close before.
        self.has_orders, self._broker._trade_on_close = bool(entries), False
        for kind, units, level in entries:
            send = self.buy if units > 0 else self.sell
            send(size=abs(exact_size(units, ENGINE)), **{ENTRY_PRICES[kind]: level})

    def _cancel_other_entry(self, size: float, price: float) -> float:
        """Stands as the commission, which is all that the broker asks of its user when it fills an order."""
        if self.held.entries and len(self.queue) == 2:
            self.queue[size > 0].cancel()
        return 0.0
