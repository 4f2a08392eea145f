"""The ml4t-backtest strategy: it passes the order manager's orders to the broker, and the fills back."""

from collections.abc import Sequence
from typing import Any

from ml4t.backtest import Strategy
from ml4t.backtest.risk import PositionAction, StopLoss, TakeProfit
from ml4t.backtest.types import OrderSide, OrderType, StopLevelBasis

from finazsm.engines.peers.conversions import exact_size
from finazsm.language.model import Program
from finazsm.language.orders import EntryType, ExitType, MarketOrder
from finazsm.runtime.closes import Closes, ReadsCloses
from finazsm.runtime.order_manager import Entries, Exits, OrderManager, Position
from finazsm.trading.contract import Terms

ENGINE = "ml4t-backtest"
#: These take a fraction of a base price, which no float makes exact. So the level is the base, at 0 %.
RULES = {ExitType.STOP: StopLoss(0.0), ExitType.TARGET: TakeProfit(0.0)}
ENTRIES = {EntryType.STOP: (OrderType.STOP, "stop_price"), EntryType.LIMIT: (OrderType.LIMIT, "limit_price")}


def signed_units(fill: Any) -> float:
    return fill.quantity if fill.side is OrderSide.BUY else -fill.quantity


class _ExitRule:
    """A position rule that hands each exit's level to the engine's own rule, which triggers and prices it."""

    def __init__(self, positions: Sequence[Position]) -> None:
        self.positions = positions

    def evaluate(self, state: Any) -> Any:
        for kind, level in self.positions[int(state.asset)].exits:
            state.context = {"stop_level_basis": StopLevelBasis.SIGNAL_PRICE, "signal_price": level}
            if (action := RULES[kind].evaluate(state)).fill_price is not None:
                return action
        return PositionAction.hold()


class Ml4tDriver(Strategy, ReadsCloses):
    """An asset's name is its number. With `holds_orders`, they go out first thing in the next bar."""

    def __init__(self, program: Program, terms: Terms, closes: Sequence[Closes], holds_orders: bool) -> None:
        self.manager = OrderManager(program, terms, self, map(str, range(len(closes))), holds_orders)
        self.closes, self.bar, self.fills_read = closes, -1, 0
        self.entry_orders: dict[Position, list[Any]] = {}  # the latest of each
        self.watched = [(held, own.signals) for held, own in zip(self.manager.positions, closes, strict=True)]

    def on_start(self, broker: Any) -> None:
        self.broker, self.fills = broker, broker.fills
        if self.manager.program.has_exits:
            broker.set_position_rules(_ExitRule(self.manager.positions))

    def on_data(self, timestamp: Any, data: Any, context: Any, broker: Any) -> None:
        manager, self.bar = self.manager, (bar := self.bar + 1)
        if manager.waiting:
            manager.send(self.has_bar)
            if manager.program.has_exits:  # for the new positions: the engine tested the others already
                broker.evaluate_position_rules()
        while self.fills_read < len(self.fills):
            fill = self.fills[self.fills_read]
            self.fills_read += 1
            manager.filled(manager.positions[int(fill.asset)], int(signed_units(fill)), int(fill.price))
        if closes := [(held, signals[bar]) for held, signals in self.watched if signals[bar] in held.acts_on]:
            manager.decide(closes)

    def place(self, position: Position, order: MarketOrder) -> None:
        self.broker.submit_order(position.asset, exact_size(order.units, ENGINE))

    def set_exits(self, position: Position, exits: Exits) -> None:
        """No order rests at the broker: `_ExitRule` reads the position's levels at every bar."""

    def set_entries(self, position: Position, entries: Entries) -> None:
        """Only the drills send a limit, or two at once: there the engine departs from the trading rules."""
        for earlier in self.entry_orders.get(position, ()):
            self.broker.cancel_order(earlier.order_id)
        self.entry_orders[position] = sent = []
        for kind, units, level in entries:
            order_type, price = ENTRIES[kind]
            terms = {"order_type": order_type, price: float(level)}
            sent.append(self.broker.submit_order(position.asset, exact_size(units, ENGINE), **terms))
