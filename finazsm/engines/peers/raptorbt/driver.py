"""Passes the order manager's orders to raptorbt's sessions, which take one bar at a time.

A session opens positions on one side of one asset, and wants a bar's decision together with the bar, before
its stop has been tested. So each market order goes with a bar of its own, whose one price is the open or
the close. Typed orders would do without, but every step scans all that the session has ever had. So only
entry orders and resizes are typed orders, and after some hundreds the position moves to a fresh session.

When a bar opens beyond a target or a limit, a newly placed one fills at the open, as the rules ask, and an
older one at its level. So they are sent anew at every close.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from finazsm.engines.peers.raptorbt import engine
from finazsm.errors import BadInput
from finazsm.language.model import Program
from finazsm.language.orders import EntryType, ExitType, MarketOrder
from finazsm.market.bars import Bars
from finazsm.runtime.closes import NO_BAR, Closes, ReadsCloses
from finazsm.runtime.order_manager import Entries, Exits, OrderManager, Position
from finazsm.trading.contract import Execution, Terms

Columns = tuple[Any, ...]  # timestamp, open, high, low, close and volume
ENTRY_KINDS = {EntryType.STOP: ("stop_market", "trigger_price"), EntryType.LIMIT: ("limit", "limit_price")}
SIGNS = {"entered": 1, "exited": -1}
OF_ORDERS = frozenset({"order_accepted", "order_filled", "order_canceled"})  # kinds of event
MOST_TYPED_ORDERS = 200  # in one session


def _session(side: int) -> Any:
    return engine.raptorbt.KernelSession(direction=side, **engine.configured("same_bar_close"))


def _exact(units: int) -> int:
    if abs(units) > engine.MOST_UNITS:
        raise BadInput(
            f"raptorbt cannot size an order of {abs(units):,} units exactly. Start with less cash."
        )
    return abs(units)


class Asset:
    def __init__(self, rows: Iterator[tuple[Any, ...]]) -> None:
        self.rows = rows  # each of its bars as the arguments of a step
        self.sessions = {side: _session(side) for side in (1, -1)}
        self.session = self.sessions[1]  # the one that holds the position, or last did
        self.target: int | None = None
        self.typed_orders = 0  # that it has had


class RaptorbtDriver(ReadsCloses):
    def __init__(
        self, program: Program, terms: Terms, bars: Bars, columns: Sequence[Columns], closes: Sequence[Closes]
    ) -> None:
        each = zip(bars.bar_numbers, columns, strict=True)
        assets = [Asset(zip(numbers.data, *[one.data for one in own], strict=True)) for numbers, own in each]
        self.manager = OrderManager(program, terms, self, assets, terms.execution is Execution.NEXT_OPEN)
        self.closes, self.bar, self.times = closes, 0, bars.times.data
        self.own_dates, self.has_entries = not bars.shares_dates, program.has_entries
        self.executed: list[tuple[int, int, int, float]] = []  # bar, asset, units and price

    def run(self) -> list[tuple[int, int, int, float]]:
        manager, closes = self.manager, []
        assets = [(held, held.asset, self.closes[held.number].signals) for held in manager.positions]
        for bar in range(len(self.times)):
            self.bar = bar
            if manager.waiting:
                manager.send(self.has_bar if self.own_dates else None)
            for position, asset, signals in assets:
                if (signal := signals[bar]) == NO_BAR:
                    continue
                if events := asset.session.step(*next(asset.rows)):
                    self._report(position, events)
                    if position.exited:
                        asset.target = None
                if asset.target:
                    asset.session.set_target_price(asset.target)
                if signal in position.acts_on:
                    closes.append((position, signal))
            if closes:
                manager.decide(closes)
                if self.has_entries:
                    self._send_entries([position for position, _ in closes if position.entries])
                closes.clear()
        return self.executed

    def _report(self, position: Position, events: list[Any]) -> None:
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

    def _one_price_bar(self, position: Position, field: str) -> tuple[Any, ...]:
        price = self.price(position, field)
        return self.bar, self.times[self.bar], price, price, price, price, 0.0

    def place(self, position: Position, order: MarketOrder) -> None:
        asset, after = position.asset, position.units + order.units
        row = self._one_price_bar(position, "open" if self.manager.holds_orders else "close")
        if after * position.units > 0:
            self._renew_session(position, row)
            self._submit(asset, order.units, "market", self.bar - 1)
            events = asset.session.step(*row)
            self.set_exits(position, order.exits)
        else:
            events = asset.session.step(*row, exit=True) if position.units else []
            if after:
                levels, size = dict(order.exits), engine.fraction(_exact(after), row[2])
                asset.session, asset.target = (
                    asset.sessions[1 if after > 0 else -1],
                    levels.get(ExitType.TARGET),
                )
                events += asset.session.step(
                    *row,
                    entry=True,
                    size_mult=size,
                    stop_price=levels.get(ExitType.STOP),
                    target_price=asset.target,
                )
        self._report(position, events)

    def set_exits(self, position: Position, exits: Exits) -> None:
        """Its own trailing stop would start from the fill, and is not rounded to a tick."""
        asset, levels = position.asset, dict(exits)
        asset.session.set_stop_price(levels.get(ExitType.STOP))
        if (target := levels.get(ExitType.TARGET)) != asset.target:
            asset.target = target
            asset.session.set_target_price(target)

    def set_entries(self, position: Position, entries: Entries) -> None:
        """`run` sends them, at every close at which there are any."""
        if not entries:
            position.asset.session.cancel_all_orders(self.bar)

    def _send_entries(self, positions: list[Position]) -> None:
        for position in positions:
            asset, orders = position.asset, []
            asset.session.cancel_all_orders(self.bar)
            self._renew_session(position, self._one_price_bar(position, "close"))
            for kind, units, level in position.entries:
                name, price = ENTRY_KINDS[kind]
                orders.append(self._submit(asset, units, name, self.bar, **{price: level}))
            if len(orders) > 1:
                asset.session.link_oco(orders)

    def _submit(self, asset: Asset, units: int, kind: str, bar: int, **price: int) -> int:
        asset.typed_orders += 1
        side, name = "buy" if units > 0 else "sell", str(asset.typed_orders)
        return asset.session.submit_order(side, kind, bar, 0, name, units=_exact(units), **price)

    def _renew_session(self, position: Position, row: tuple[Any, ...]) -> None:
        """Nothing rests at this point. Opening the position again in the fresh one is no fill."""
        asset = position.asset
        if asset.typed_orders >= MOST_TYPED_ORDERS:
            asset.sessions, asset.typed_orders = {side: _session(side) for side in (1, -1)}, 0
            asset.session = asset.sessions[position.side or 1]
            if position.units:
                asset.session.step(
                    *row, entry=True, size_mult=engine.fraction(_exact(position.units), row[2])
                )
