"""One asset at raptorbt's sessions, which take one bar at a time.

A session opens positions on one side, and wants a bar's decision together with the bar, before its stop has
been tested. So each market order goes with a bar of its own, whose one price is the open or the close.
Typed orders would do without, but every step scans all that the session has ever had. So only entry orders
and resizes are typed orders, and after some hundreds the position moves to a fresh session.

When a bar opens beyond a target or a limit, a newly placed one fills at the open, as the rules ask, and an
older one at its level. So they are sent anew for every bar.
"""

from collections.abc import Container, Iterable, Sequence
from typing import Any

from finazsm.engines.peers.raptorbt import engine
from finazsm.errors import BadInput
from finazsm.language.orders import EntryType, ExitType
from finazsm.runtime.order_manager import Entries, Exits

ENTRY_KINDS = {EntryType.STOP: ("stop_market", "trigger_price"), EntryType.LIMIT: ("limit", "limit_price")}
MOST_TYPED_ORDERS = 200  # in one session
Events = list[Any]
Row = tuple[Any, ...]  # a bar's number, timestamp, open, high, low, close and volume


def _exact(units: int) -> int:
    if abs(units) > engine.MOST_UNITS:
        raise BadInput(
            f"raptorbt cannot size an order of {abs(units):,} units exactly. Start with less cash."
        )
    return abs(units)


class Sessions:
    def __init__(self, columns: Sequence[Iterable[Any]], signals: bytes) -> None:
        """The columns of its `Row`s, and its signal at each."""
        self.columns, self.numbers, self.signals = list(map(iter, columns)), iter(columns[0]), iter(signals)
        self.target: int | None = None
        self._start(1)

    def _start(self, side: int) -> None:
        settings, self.typed_orders = engine.configured("same_bar_close"), 0
        self.by_side = {one: engine.raptorbt.KernelSession(direction=one, **settings) for one in (1, -1)}
        self._use(self.by_side[side])

    def _use(self, session: Any) -> None:
        self.session = session  # the one that holds the position, or last did
        self.steps = zip(self.numbers, self.signals, map(session.step, *self.columns), strict=False)

    def step_until(self, signals: Container[int]) -> tuple[int, int, Events] | None:
        """The next bar that has one of those signals or an event, with its own. None after the last bar."""
        if target := self.target:
            self.session.set_target_price(target)
        for bar, signal, events in self.steps:
            if events or signal in signals:
                return bar, signal, events
            if target:
                self.session.set_target_price(target)
        return None

    def change_side(self, held: int, after: int, exits: Exits, row: Row) -> Events:
        events = self.session.step(*row, exit=True) if held else []
        if after:
            if (session := self.by_side[1 if after > 0 else -1]) is not self.session:
                self._use(session)
            levels, size = dict(exits), engine.fraction(_exact(after), row[2])
            events += session.step(*row, entry=True, size_mult=size, stop_price=levels.get(ExitType.STOP))
            self.target = levels.get(ExitType.TARGET)
        return events

    def resize(self, held: int, units: int, exits: Exits, row: Row) -> Events:
        self._renew(held, row)
        self._submit(units, "market", row[0] - 1)  # it fills only in a later bar than its own
        events = self.session.step(*row)
        self.set_exits(exits)
        return events

    def set_exits(self, exits: Exits) -> None:
        """Its own trailing stop would start from the fill, and is not rounded to a tick."""
        levels = dict(exits)
        self.session.set_stop_price(levels.get(ExitType.STOP))
        if self.target and ExitType.TARGET not in levels:
            self.session.set_target_price(None)
        self.target = levels.get(ExitType.TARGET)

    def send_entries(self, held: int, entries: Entries, row: Row) -> None:
        self.session.cancel_all_orders(row[0])
        self._renew(held, row)
        orders = []
        for kind, units, level in entries:
            name, price = ENTRY_KINDS[kind]
            orders.append(self._submit(units, name, row[0], **{price: level}))
        if len(orders) > 1:
            self.session.link_oco(orders)

    def _submit(self, units: int, kind: str, bar: int, **price: int) -> int:
        self.typed_orders += 1
        side, name = "buy" if units > 0 else "sell", str(self.typed_orders)
        return self.session.submit_order(side, kind, bar, 0, name, units=_exact(units), **price)

    def _renew(self, held: int, row: Row) -> None:
        """Nothing rests at this point. Opening the position again in the fresh session is no fill."""
        if self.typed_orders >= MOST_TYPED_ORDERS:
            self._start(1)
            self.change_side(0, held, (), row)
