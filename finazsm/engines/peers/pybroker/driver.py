"""The PyBroker strategy: it passes the order manager's orders to the engine, and the fills back."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from finazsm.engines.peers.pybroker.engine import pybroker
from finazsm.language.model import Program
from finazsm.language.orders import MarketOrder
from finazsm.runtime.closes import Closes, ReadsCloses
from finazsm.runtime.order_manager import Entries, Exits, OrderManager, Position, sized_at_open
from finazsm.trading.contract import Terms
from finazsm.trading.ledger import MOST

OPEN = pybroker.PriceType.OPEN


class PyBrokerDriver(ReadsCloses):
    """An asset's symbol is its number. PyBroker calls `on_closes` once for each time, after its fills."""

    def __init__(self, program: Program, terms: Terms, closes: Sequence[Closes], portfolio: Any) -> None:
        symbols = map(str, range(len(closes)))
        self.manager = OrderManager(program, terms, self, symbols, sized_at_open(program, terms))
        self.closes, self.bar, self.orders = closes, -1, portfolio.orders
        self.contexts: Mapping[str, Any] = {}
        self.rows: list[tuple[int, int, int, int, int]] = []  # bar, asset, signed units, price and fee
        self.watched = [(held, own.signals) for held, own in zip(self.manager.positions, closes, strict=True)]

    def on_closes(self, contexts: Mapping[str, Any]) -> None:
        self.bar = bar = self.bar + 1
        if len(self.rows) < len(self.orders):
            self._read_fills()
        if closes := [(held, signals[bar]) for held, signals in self.watched if signals[bar] in held.acts_on]:
            self.contexts = contexts
            self.decide(closes)

    def decide(self, closes: list[tuple[Position, int]]) -> None:
        self.manager.decide(closes)

    def _read_fills(self) -> None:
        for place in range(len(self.rows) - len(self.orders), 0):  # a deque is quick only near its ends
            order = self.orders[place]
            asset, price = int(order.symbol), int(order.fill_price)
            units = int(order.shares if order.type == "buy" else -order.shares)
            self.rows.append((self.bar, asset, units, price, round(order.fees)))
            self.manager.filled(self.manager.positions[asset], units, price)

    def place(self, position: Position, order: MarketOrder) -> None:
        context = self.contexts[position.asset]
        if order.units > 0:
            context.buy_shares, context.buy_fill_price = order.units, OPEN
        else:
            context.sell_shares, context.sell_fill_price = -order.units, OPEN

    def set_exits(self, position: Position, exits: Exits) -> None:
        raise NotImplementedError("PyBroker's row lists no stop or target")

    def set_entries(self, position: Position, entries: Entries) -> None:
        raise NotImplementedError("PyBroker's row lists no stop or limit entry")


class CashShareDriver(PyBrokerDriver, pybroker.SlippageModel):
    """A share of cash depends on the fill's price, which PyBroker shows only to a slippage model.

    That may make an order smaller. So a purchase goes out for the most units, and is cut down as it fills.
    """

    sizes: dict[str, int]

    def decide(self, closes: list[tuple[Position, int]]) -> None:
        earlier = len(self.manager.waiting)
        self.manager.decide(closes)
        for position, units, _ in self.manager.waiting[earlier:]:
            super().place(position, MarketOrder(MOST if units is None else -position.units))

    def apply_slippage(self, fill: Any) -> tuple[Decimal, Decimal]:
        self.bar += 1  # `on_closes` has yet to be called for it
        if any(position.asset == fill.symbol for position, _, _ in self.manager.waiting):
            self.sizes = {}
            self.manager.send(self.has_bar)  # which sizes all the orders of this open
        self.bar -= 1
        return Decimal(self.sizes.get(fill.symbol, 0)), fill.fill_price

    def place(self, position: Position, order: MarketOrder) -> None:
        self.sizes[position.asset] = abs(order.units)
