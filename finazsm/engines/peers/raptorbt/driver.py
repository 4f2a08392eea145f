"""Passes the order manager's orders to raptorbt's sessions, which take one bar at a time.

A session runs one side of one asset, and wants a bar's decision together with the bar, before its
stop has been tested. So each market order goes with a bar of its own, whose one price is the open or
the close. Its typed orders would do without, but every step then scans all the orders ever placed.

When a bar opens beyond a target, a newly placed one fills at the open, as the rules ask, and an older
one at its level. So the target is sent anew at every close.
"""

from collections.abc import Sequence
from typing import Any

from finazsm.engines.peers.raptorbt import engine
from finazsm.errors import BadInput
from finazsm.language.model import Program
from finazsm.language.orders import ExitOrder, ExitType, MarketOrder
from finazsm.runtime.order_manager import Closes, OrderManager, Position
from finazsm.trading.contract import Execution, Terms

Columns = tuple[Any, ...]  # timestamp, open, high, low, close and volume
FIELDS = {"open": 1, "high": 2, "low": 3, "close": 4}
SETTERS = {ExitType.STOP: "set_stop_price", ExitType.TARGET: "set_target_price"}


class Asset:
    def __init__(self, number: int, columns: Columns, closes: Closes) -> None:
        self.number, self.columns, self.closes = number, [column.data for column in columns], closes
        self.sessions = {
            side: engine.raptorbt.KernelSession(direction=side, **engine.configured("same_bar_close"))
            for side in (1, -1)
        }
        self.session = self.sessions[1]  # the one that holds the position, or last did
        self.target: int | None = None


class RaptorbtDriver:
    def __init__(self, program: Program, terms: Terms, assets: Sequence[Asset]) -> None:
        self.manager = OrderManager(program, terms, self, assets, terms.execution is Execution.NEXT_OPEN)
        self.bar = 0
        self.executed: list[tuple[int, int, int, float]] = []  # bar, asset, units and price

    def run(self) -> list[tuple[int, int, int, float]]:
        manager = self.manager
        assets = [
            (held, held.asset, zip(*held.asset.columns, strict=True), held.asset.closes.signals)
            for held in manager.positions
        ]
        for bar in range(len(manager.positions[0].asset.closes.signals)):
            self.bar = bar
            if manager.decided:
                manager.send()
            for position, asset, rows, signals in assets:
                if events := asset.session.step(bar, *next(rows)):
                    asset.target = None
                    self._report(position, events)
                elif asset.target:
                    asset.session.set_target_price(asset.target)
                if signals[bar] in position.acts_on:
                    manager.at_close(position, signals[bar])
            if manager.decided:
                manager.after_closes()
        return self.executed

    def _report(self, position: Position, events: list[Any]) -> None:
        """A flip is an exit and an entry at one price, and one fill."""
        units = 0
        for event in events:
            if event.kind not in ("entered", "exited"):
                raise RuntimeError(f"raptorbt answered {event.kind}: {event.reject_reason}")
            units += int(event.size) * event.direction * (1 if event.kind == "entered" else -1)
        self.executed.append((event.idx, position.asset.number, units, event.price))
        self.manager.filled(position, units, int(event.price))

    def price(self, position: Position, field: str) -> int:
        return int(position.asset.columns[FIELDS[field]][self.bar])

    def order_lines(self, position: Position) -> list[Any]:
        return position.asset.closes.order_lines(self.bar)

    def place(self, position: Position, order: MarketOrder) -> None:
        asset, after, levels = position.asset, position.units + order.units, dict(order.exits)
        if abs(after) > engine.MOST_UNITS:
            raise BadInput(
                f"raptorbt cannot size an order of {abs(after):,} units exactly. Start with less cash."
            )
        price = self.price(position, "open" if self.manager.holds_orders else "close")
        row = self.bar, asset.columns[0][self.bar], price, price, price, price, 0.0
        events = asset.session.step(*row, exit=True) if position.units else []
        if after:
            asset.session, asset.target = asset.sessions[1 if after > 0 else -1], levels.get(ExitType.TARGET)
            size, stop = engine.fraction(abs(after), price), levels.get(ExitType.STOP)
            events += asset.session.step(
                *row, entry=True, size_mult=size, stop_price=stop, target_price=asset.target
            )
        self._report(position, events)

    def move(self, position: Position, order: ExitOrder) -> None:
        """Its own trailing stop would start from the fill, and is not rounded to a tick."""
        getattr(position.asset.session, SETTERS[order.type])(order.level)

    def cancel_exits(self, position: Position) -> None:
        position.asset.target = None
        for order in position.exits:
            getattr(position.asset.session, SETTERS[order.type])(None)
