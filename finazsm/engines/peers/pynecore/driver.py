"""The body of the PyneCore script: it passes the order manager's orders to the broker, and the fills back."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from pynecore import lib
from pynecore.lib import strategy

from finazsm.engines.peers.conversions import exact_size
from finazsm.language.model import Program
from finazsm.language.orders import EntryType, ExitType, MarketOrder
from finazsm.runtime.order_manager import Entries, Exits, OrderManager, Position
from finazsm.runtime.stream import Row, Stream
from finazsm.trading.contract import Terms

ENGINE = "PyneCore"
#: The argument of `strategy.order` that takes the level of each kind of order.
LEVELS = {ExitType.STOP: "stop", ExitType.TARGET: "limit", EntryType.STOP: "stop", EntryType.LIMIT: "limit"}
Resting = Sequence[tuple[ExitType | EntryType, int, int]]  # each order's kind, units and level


class PyneCoreDriver:
    """One asset's run. `script` is the runner's."""

    def __init__(self, program: Program, terms: Terms, rows: Stream, script: Any) -> None:
        self.manager = OrderManager(program, terms, self, [None], holds_orders=False)
        (self.held,), self.rows, self.broker = self.manager.positions, rows, script.position
        self.fills_on_close, self.size_seen, self.ids = script.process_orders_on_close, 0.0, count()
        self.row: Row = ()
        self.unfilled: list[str] = []  # the ids of the orders at the broker, a market order's first
        self.held_back: Resting = ()
        self.executed: list[tuple[int, int, float]] = []  # each fill's bar, units and price

    def on_close(self) -> None:
        if self.broker.size != self.size_seen or self.broker.new_closed_trades:
            self._read_fills()
        if (row := self.rows(lib))[0] in self.held.acts_on:
            self.row = row
            self.manager.decide(((self.held, row[0]),))

    def after_close(self) -> None:
        """With process_orders_on_close, once the broker has filled the orders that the script sent."""
        if self.held.awaits_fill:
            self._read_fills()
        if self.held_back:
            self._send_resting(self.held_back)
            self.held_back = ()

    def _read_fills(self) -> None:
        """The broker tells a script nothing, and records trades. One order may open and close several."""
        closed, self.size_seen = self.broker.new_closed_trades, self.broker.size
        legs = [(trade.exit_id, -trade.size, trade.exit_price) for trade in closed]
        legs += [(one.entry_id, one.size, one.entry_price) for one in (*closed, *self.broker.open_trades)]
        for order in self.unfilled[:]:
            if own := [leg for leg in legs if leg[0] == order]:
                self.unfilled.remove(order)
                # It keeps a size as a multiple of 1e-8, which a float does not hold exactly.
                units, price = sum(round(size) for _, size, _ in own), own[0][2]
                self.executed.append((int(lib.bar_index), units, price))
                self.manager.filled(self.held, units, int(price))

    def price(self, position: Position, field: str) -> int:
        return int(getattr(lib, field))

    def order_lines(self, position: Position) -> Row:
        return self.row[1:]

    def place(self, position: Position, order: MarketOrder) -> None:
        self.unfilled.clear()
        self._send(order.units)
        if order.exits:
            self._rest([(kind, -position.units - order.units, level) for kind, level in order.exits])

    def set_exits(self, position: Position, exits: Exits) -> None:
        self._replace([(kind, -position.units, level) for kind, level in exits])

    def set_entries(self, position: Position, entries: Entries) -> None:
        self._replace(entries)

    def _replace(self, orders: Resting) -> None:
        strategy.cancel_all()
        self.unfilled.clear()
        self._rest(orders)

    def _rest(self, orders: Resting) -> None:
        if self.fills_on_close:  # which would also test them against this close
            self.held_back = orders
        else:
            self._send_resting(orders)

    def _send_resting(self, orders: Resting) -> None:
        for kind, units, level in orders:
            self._send(
                units, oca_name="resting", oca_type=strategy.oca.cancel, **{LEVELS[kind]: float(level)}
            )

    def _send(self, units: int, **more: Any) -> None:
        self.unfilled.append(order := str(next(self.ids)))
        side = strategy.long if units > 0 else strategy.short
        strategy.order(order, side, abs(exact_size(units, ENGINE)), **more)
