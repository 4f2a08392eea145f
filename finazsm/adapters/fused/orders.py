"""Writes the broker for stops, targets, trails and shares, on any number of assets and one balance.

Each asset has on the agenda the next bar at which anything can happen to it: an order to fill, a
signal, a level reached or a new best. The broker goes from one such bar to the next.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from finazsm.adapters.fused.account import Account
from finazsm.adapters.fused.emit import INT, INT32, Array, Code, Record, Value
from finazsm.adapters.fused.layout import MOST, SCRATCH, SIGNALS, WORD

#: Assets, or bars, looked at in one stroke.
GROUP = 16


def _sign(x: Value) -> Value:
    return (x > 0).whole() - (x < 0).whole()


class Orders(Account):
    def __init__(self, code: Code, sizing: str, stop: bool, target: bool, trail: bool) -> None:
        super().__init__(code)
        self.sizing, self.stop, self.target, self.trail = sizing, stop, target, trail
        self.exits = stop or target or trail
        self.agenda = Array(self.run.agenda, INT32)
        self.due, self.due_count = Array(self.arenas + SCRATCH, INT), code.variable(0)

    def schedule(self, asset: Value, begin: Value) -> None:
        """Put the asset's next bar from `begin` on the agenda. The block's length stands for none."""
        code, position = self.code, self.position(asset)
        found = code.variable(begin)
        with code.when(position.pending.equals(0)):
            units, first = position.units, (self.book.start - self.start).max(begin)
            ending = (units > 0).pick(SIGNALS.index("end_long"), SIGNALS.index("end_short"))
            watched = [units.equals(0).pick(SIGNALS.index(name), ending) for name in ("be_long", "be_short")]
            bar, bits = code.variable(first), code.variable(0)
            with code.repeat(lambda: bits().equals(0) & (bar() < self.count)):
                one, other = (self.signals(asset, bar() >> 6, signal) for signal in watched)
                bits.set((one | other) >> (bar() & WORD - 1))
                bar.set(bits().equals(0).pick((bar() | WORD - 1) + 1, bar() + bits().lowest_bit()))
            found.set(bar().min(self.count))
            if self.exits:
                with code.when(units.differs(0)):
                    found.set(self._reached(asset, position, begin, found()))
        self.agenda[asset] = found().cast("trunc", INT32)

    def _reached(self, asset: Value, position: Record, begin: Value, end: Value) -> Value:
        code, lower, upper = self.code, position.lower, position.upper
        if self.trail:
            long = position.units > 0
            lower = long.pick(lower, lower.max(position.best - 1))
            upper = long.pick(upper.min(position.best + 1), upper)
        highs, lows = (Array(self.arena(asset) + row) for row in (self.run.highs, self.run.lows))
        bar, bits = code.variable(begin), code.variable(0)
        with code.repeat(lambda: bits().equals(0) & (bar() < end)):
            reached = (lows[bar(), GROUP] <= lower.floated()) | (highs[bar(), GROUP] >= upper.floated())
            bits.set(reached.bits().whole())
            bar.add(GROUP)
        return bits().equals(0).pick(end, (bar() - GROUP + bits().lowest_bit()).min(end))

    def next_bar(self) -> Value:
        """The earliest bar on the agenda. Its assets are listed as due, in order."""
        code = self.code
        earliest = code.variable(self.agenda[0, GROUP])
        with code.each(GROUP, self.assets, GROUP) as first:
            earliest.set(earliest().min(self.agenda[first, GROUP]))
        bar = earliest().folded(Value.min)
        self.due_count.set(0)
        with code.when(bar.whole() < self.count), code.each(0, self.assets, GROUP) as first:
            bits = code.variable(self.agenda[first, GROUP].equals(bar).bits().whole())
            with code.repeat(lambda: bits().differs(0)):
                self.due[self.due_count()] = first + bits().lowest_bit()
                self.due_count.add(1)
                bits.set(bits() & bits() - 1)
        return bar.whole()

    @contextmanager
    def each_due(self) -> Iterator[tuple[Value, Record]]:
        with self.code.each(0, self.due_count()) as k:
            yield self.due[k], self.position(self.due[k])

    def share(self, money: Value, price: Value) -> Value:
        return self.scaled(money.max(0), self.book.share_top, self.book.share_bottom)[0] // price.max(1)

    def fill_orders(self, bar: Value, column: str) -> None:
        """Those that were decided as "be flat", and then the others."""
        for entering in (False, True):
            with self.each_due() as (asset, position):
                wanted = position.wanted
                with self.code.when(
                    position.pending.differs(0) & (wanted.differs(0) if entering else wanted.equals(0))
                ):
                    price = self.prices(column, asset)[bar]
                    size = (
                        self.share(self.cash(), price)
                        if entering and self.sizing == "cash_share"
                        else position.size
                    )
                    change = wanted * size - position.units
                    position.units, position.pending = wanted * size, 0
                    with self.code.when(change.differs(0)):
                        self.fill(asset, bar, change, price)

    def follow(self, position: Record, long: Value, best: Value) -> None:
        top, bottom = self.book.trail_top, self.book.trail_bottom
        level, rest = self.scaled(best, long.pick(bottom - top, bottom + top), bottom)
        position.best = best
        position.lower = long.pick(level, position.lower)
        position.upper = long.pick(position.upper, level + rest.differs(0).whole())

    def watch_levels(self, bar: Value) -> None:
        code = self.code
        with self.each_due() as (asset, position), code.when(position.units.differs(0)):
            units, lower, upper = position.units, position.lower, position.upper
            high, low = self.prices("high", asset)[bar], self.prices("low", asset)[bar]
            with code.either((low <= lower) | (high >= upper)) as (reached, survived):
                with reached:
                    opening = self.prices("open", asset)[bar]
                    upper_first = self.run.high_first.differs(0).pick(opening > lower, units < 0)
                    at_upper = (high >= upper) & (upper_first | (low > lower))
                    self.fill(asset, bar, -units, at_upper.pick(opening.max(upper), opening.min(lower)))
                    position.units, position.stopped = 0, self.start + bar + 1
                with survived:
                    if self.trail:
                        best = (units > 0).pick(high.max(position.best), low.min(position.best))
                        self.follow(position, units > 0, best)

    def equity(self, bar: Value) -> Value:
        total, estimate = self.code.variable(self.cash()), self.code.variable(self.cash().floated())
        with self.code.each(0, self.assets) as asset:
            units, close = self.position(asset).units, self.prices("close", asset)[bar]
            total.add(units * close)
            estimate.add(units.floated() * close.floated())
        self.bounded(estimate())
        return total()

    def decide(self, bar: Value) -> None:
        """An order fills before the old levels are looked at again, so its own replace them now."""
        code = self.code
        equity = code.variable(MOST)  # not yet counted at this bar
        with self.each_due() as (asset, position):
            be_long, be_short, end_long, end_short = (
                (self.signals(asset, bar >> 6, signal) >> (bar & WORD - 1) & 1).differs(0)
                for signal in range(len(SIGNALS))
            )
            held = _sign(position.units)
            ends = (held > 0).pick(end_long, end_short)
            wanted = be_long.pick(1, be_short.pick(-1, ends.pick(0, held)))
            free = position.stopped.differs(self.start + bar + 1) & (self.start + bar >= self.book.start)
            with code.when(free & wanted.differs(held)):
                position.wanted, position.pending, position.size = wanted, 1, self.units
                close, long = self.prices("close", asset)[bar], wanted > 0
                if self.sizing == "equity_share":
                    with code.when(equity().equals(MOST)):
                        equity.set(self.equity(bar))
                    position.size = self.share(equity(), close)
                stop, target = (
                    Array(self.arena(asset) + row)[bar].whole() if used else MOST
                    for row, used in ((self.book.stops, self.stop), (self.book.targets, self.target))
                )
                position.lower, position.upper = (
                    close - long.pick(stop, target),
                    close + long.pick(target, stop),
                )
                if self.trail:
                    self.follow(position, long, close)


def broker(code: Code, next_open: bool, sizing: str, stop: bool, target: bool, trail: bool) -> None:
    orders = Orders(code, sizing, stop, target, trail)
    with orders.candidates():
        with code.each(0, orders.assets) as asset:
            orders.schedule(asset, code.value(0))
        bar = code.variable(0)

        def another() -> Value:
            bar.set(orders.next_bar())
            return bar() < orders.count

        with code.repeat(another):
            if next_open:
                orders.fill_orders(bar(), "open")
            if orders.exits:
                orders.watch_levels(bar())
            orders.decide(bar())
            if not next_open:
                orders.fill_orders(bar(), "close")
            with orders.each_due() as (asset, _):
                orders.schedule(asset, bar() + 1)
