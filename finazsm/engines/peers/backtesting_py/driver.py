"""The backtesting.py strategy: it passes the order manager's orders to the broker, and the fills back."""

from typing import Any

import backtesting

from finazsm.engines.peers.conversions import exact_size
from finazsm.language.orders import ExitOrder, ExitType, MarketOrder
from finazsm.runtime.order_manager import OrderManager, Position

ENGINE = "backtesting.py"
LEVELS = {ExitType.STOP: "sl", ExitType.TARGET: "tp"}


class BacktestingPyDriver(backtesting.Strategy):
    program: Any = None
    terms: Any = None
    closes: Any = None
    bars: Any = None

    def init(self) -> None:
        self.manager = OrderManager(self.program, self.terms, self, [self.bars], holds_orders=False)
        (self.held,) = self.manager.positions
        # The properties `trades` and `closed_trades` would copy these lists at each call.
        self.open, self.closed = self._broker.trades, self._broker.closed_trades
        self.has_orders, self.exits_read, self.entered = False, 0, None
        self.executed: list[tuple[int, int, int, float]] = []  # bar, asset, units and price
        self.upcoming = iter(self.closes.signals)

    def next(self) -> None:
        if self.has_orders and (self.held.awaits_fill or not self.open):
            self._read_fills()
        signal = next(self.upcoming, None)  # a repeated last bar decides nothing
        if signal in self.held.acts_on:
            self.manager.at_close(self.held, signal)
            if self.manager.decided:
                self.manager.after_closes()

    def _read_fills(self) -> None:
        """The broker tells a strategy nothing, and records trades: a flip is an exit and an entry."""
        fills: list[tuple[int, int, int, float]] = []
        ended = self.closed[self.exits_read :]
        for trade in ended + self.open:
            if trade is not self.entered:
                self.entered, units = trade, trade.size + (fills.pop()[2] if fills else 0)
                fills.append((trade.entry_bar - 1, 0, units, trade.entry_price))
            if trade in ended:
                fills.append((trade.exit_bar - 1, 0, -trade.size, trade.exit_price))
        self.exits_read += len(ended)
        self.executed += fills
        for _, _, units, price in fills:
            self.manager.filled(self.held, units, int(price))
        self.has_orders = bool(self.open and self.held.exits)

    @property
    def bar(self) -> int:
        return len(self.data) - 2  # the engine has the first bar twice

    def price(self, position: Position, field: str) -> int:
        return getattr(self.bars, field).item(self.bar)

    def order_lines(self, position: Position) -> list[Any]:
        return self.closes.order_lines(self.bar)

    def place(self, position: Position, order: MarketOrder) -> None:
        size: float = abs(exact_size(order.units, ENGINE))
        if order.cash:  # as a fraction of the equity. Half a tick more absorbs the float's error
            size = (exact_size(order.cash, ENGINE) + 0.5) / self.equity
        send, self.has_orders = self.sell if order.units < 0 else self.buy, True
        if order.exits:
            send(size=size, **{LEVELS[kind]: level for kind, level in order.exits})
        else:
            send(size=size)

    def move(self, position: Position, order: ExitOrder) -> None:
        self.has_orders = True
        setattr(self.open[0], LEVELS[order.type], order.level)

    def cancel_exits(self, position: Position) -> None:
        for trade in self.open:
            trade.sl = trade.tp = None
