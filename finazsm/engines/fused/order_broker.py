"""Writes the broker for stops, targets, trails and shares, on any number of assets and one balance.

When an asset next trades follows from its own bars and position. Only the size depends on the
others. So each asset has its next fill on an agenda, and the broker takes the earliest, books it,
and looks ahead to that asset's next. It never visits a bar in which nothing happens.
"""

from finazsm.engines.fused.account import Account
from finazsm.engines.fused.layout import AGENDA_GROUP, MOST, SIGNALS, WORD
from finazsm.engines.fused.llvm_code import Array, Code, Record, Value

#: Bars whose levels are tested at one stroke.
GROUP = 16
#: A fill's place on the agenda has its bar, then its turn in that bar, then its asset.
TURN_BITS, ASSET_BITS = 2, 24


class Orders(Account):
    def __init__(
        self, code: Code, next_open: bool, sizing: str, stop: bool, target: bool, trail: bool
    ) -> None:
        super().__init__(code)
        self.lag, self.sizing = int(next_open), sizing
        self.stop, self.target, self.trail = stop, target, trail
        self.agenda = Array(self.run.agenda)
        #: Orders to be flat go before the others. A bar's levels come after its open and before its close.
        self.flat, self.entry, self.level = (0, 1, 2) if next_open else (1, 2, 0)
        self.equity, self.counted = code.variable(0), code.variable(0)

    def row(self, name: str, asset: Value) -> Array:
        return Array(
            self.arena(asset) + getattr(self.book if name in ("stops", "targets") else self.run, name)
        )

    def place(self, bar: Value, turn: Value | int, asset: Value) -> Value:
        return (bar << TURN_BITS | turn) << ASSET_BITS | asset

    def order(self, bar: Value, asset: Value, position: Record) -> Value:
        return self.place(bar, position.wanted.equals(0).pick(self.flat, self.entry), asset)

    def _signal(self, asset: Value, held: Value, begin: Value) -> Value:
        """The first bar from `begin` whose signals ask for another side, or the block's length."""
        code = self.code
        ending = (held > 0).pick(SIGNALS.index("end_long"), SIGNALS.index("end_short"))
        watched = [held.equals(0).pick(SIGNALS.index(name), ending) for name in ("be_long", "be_short")]

        def bits_of(word: Value) -> Value:
            return self.signals(asset, word, watched[0]) | self.signals(asset, word, watched[1])

        first = (self.book.start - self.start).max(begin).min(self.count)
        word, last = code.variable(first >> 6), self.count - 1 >> 6
        bits = code.variable(bits_of(word()) & code.value(-1) << (first & WORD - 1))
        with code.repeat(lambda: bits().equals(0) & (word() < last)):
            word.add(1)
            bits.set(bits_of(word()))
        return (word() * WORD + bits().lowest_bit()).min(self.count)

    def _beyond(self, asset: Value, lower: Value, upper: Value, begin: Value, end: Value) -> Value:
        """The first bar from `begin` that reaches either price; `end` or more if none does before that."""
        code, highs, lows = self.code, self.row("highs", asset), self.row("lows", asset)
        lower, upper = lower.floated(), upper.floated()

        def bits_at(bar: Value) -> Value:
            return ((lows[bar, GROUP] <= lower) | (highs[bar, GROUP] >= upper)).bits().whole()

        bar = code.variable(begin)
        bits = code.variable(bits_at(begin))
        with code.repeat(lambda: bits().equals(0) & (bar() + GROUP < end)):
            bar.add(GROUP)
            bits.set(bits_at(bar()))
        return bar() + bits().lowest_bit()

    def _follow(self, position: Record, long: Value, best: Value) -> None:
        top, bottom = self.book.trail_top, self.book.trail_bottom
        level, rest = self.scaled(best, long.pick(bottom - top, bottom + top), bottom)
        position.best = best
        position.lower = long.pick(level, position.lower)
        position.upper = long.pick(position.upper, level + rest.differs(0).whole())

    def _reached(self, asset: Value, position: Record, long: Value, begin: Value, end: Value) -> Value:
        """Like `_beyond`, for the position's levels. A trail takes in each bar that it survives."""
        if not self.trail:
            return self._beyond(asset, position.lower, position.upper, begin, end)
        code, bar = self.code, self.code.variable(begin)

        def survived() -> Value:
            lower, upper, best = position.lower, position.upper, position.best
            wakes = long.pick(lower, lower.max(best - 1)), long.pick(upper.min(best + 1), upper)
            bar.set(self._beyond(asset, *wakes, bar(), end).min(end))
            high, low = self.row("highs", asset)[bar()], self.row("lows", asset)[bar()]
            return (bar() < end) & (low > lower.floated()) & (high < upper.floated())

        with code.repeat(survived):
            self._follow(
                position, long, long.pick(*(self.row(n, asset)[bar()] for n in ("highs", "lows"))).whole()
            )
            bar.add(1)
        return bar()

    def _level_price(self, asset: Value, position: Record, long: Value, bar: Value) -> Value:
        lower, upper, opening = position.lower, position.upper, self.prices("open", asset)[bar]
        at_lower = self.row("lows", asset)[bar] <= lower.floated()
        at_upper = self.row("highs", asset)[bar] >= upper.floated()
        upper_first = self.run.high_first.differs(0).pick(opening > lower, ~long)
        return (at_upper & (upper_first | ~at_lower)).pick(opening.max(upper), opening.min(lower))

    def _decide(self, asset: Value, position: Record, bar: Value) -> None:
        """The old levels are not reached before this order fills, so its own replace them now."""
        be_long, be_short = (
            self.signals(asset, bar >> 6, SIGNALS.index(name)) >> (bar & WORD - 1) & 1
            for name in ("be_long", "be_short")
        )
        position.wanted, position.pending = be_long - be_short, 1
        close, long = self.prices("close", asset)[bar], be_long.differs(0)
        stop, target = (
            self.row(name, asset)[bar].whole() if used else MOST
            for name, used in (("stops", self.stop), ("targets", self.target))
        )
        position.lower, position.upper = close - long.pick(stop, target), close + long.pick(target, stop)
        if self.trail:
            self._follow(position, long, close)

    def look_ahead(self, asset: Value, position: Record, begin: Value) -> Value:
        """The place of the asset's next fill, from the levels and signals of the bars from `begin`."""
        code, held = self.code, position.wanted
        signal = self._signal(asset, held, begin)
        place = code.variable(self.place(self.count, 0, asset))
        deciding = code.variable(signal < self.count)
        if self.stop or self.target or self.trail:
            with code.when(held.differs(0)):
                end = (signal + 1).min(self.count)
                bar = self._reached(asset, position, held > 0, begin, end)
                with code.when(bar < end):
                    position.wanted, position.price = 0, self._level_price(asset, position, held > 0, bar)
                    place.set(self.place(bar, self.level, asset))
                    deciding.set(False)
        with code.when(deciding()):
            self._decide(asset, position, signal)
            place.set(self.order(signal + self.lag, asset, position))
        return place()

    def earliest(self) -> Value:
        least = self.code.variable(self.agenda[0, AGENDA_GROUP])
        with self.code.each(AGENDA_GROUP, self.assets, AGENDA_GROUP) as first:
            least.set(least().min(self.agenda[first, AGENDA_GROUP]))
        return least().folded(Value.min).whole()

    def _count_equity(self, bar: Value) -> None:
        """At the deciding close, before the first of a bar's orders fills."""
        code = self.code
        with code.when(self.counted().differs(bar)):
            estimate = code.variable(self.cash().floated())
            self.equity.set(self.cash())
            self.counted.set(bar)
            with code.each(0, self.assets) as asset:
                units, close = self.position(asset).units, self.row("closes", asset)[bar - self.lag]
                self.equity.add(units * close.whole())
                estimate.add(units.floated() * close)
            self.bounded(estimate())

    def _size(self, asset: Value, bar: Value, price: Value) -> Value:
        if self.sizing == "units":
            return self.units
        money = self.cash()
        if self.sizing == "equity_share":
            money, price = self.equity(), self.row("closes", asset)[bar - self.lag].whole()
        return self.scaled(money.max(0), self.book.share_top, self.book.share_bottom)[0] // price.max(1)

    def execute(self, asset: Value, position: Record, bar: Value, at_level: Value) -> None:
        code, wanted = self.code, position.wanted
        price = at_level.pick(position.price, self.prices("open" if self.lag else "close", asset)[bar])
        if self.sizing == "equity_share":
            with code.when(~at_level):
                self._count_equity(bar)
        units = code.variable(0)
        with code.when(wanted.differs(0)):
            units.set(wanted * self._size(asset, bar, price))
            with code.when(units().equals(0), likely=False):
                position.wanted = 0
        change = units() - position.units
        position.units, position.pending = units(), 0
        with code.when(change.differs(0), likely=True):
            self.fill(asset, bar, change, price)


def broker(code: Code, next_open: bool, sizing: str, stop: bool, target: bool, trail: bool) -> None:
    orders = Orders(code, next_open, sizing, stop, target, trail)
    zero = code.value(0)
    end = orders.place(orders.count, 0, zero)
    with orders.candidates():
        orders.counted.set(-1)
        with code.each(0, orders.assets) as asset:
            position = orders.position(asset)
            place = code.variable(orders.order(zero, asset, position))  # left by the last block's last close
            with code.when(position.pending.equals(0)):
                place.set(orders.look_ahead(asset, position, zero))
            orders.agenda[asset] = place().floated()
        place = code.variable(orders.earliest())
        with code.repeat(lambda: place() < end):
            asset, moment = place() & (1 << ASSET_BITS) - 1, place() >> ASSET_BITS
            bar, at_level = moment >> TURN_BITS, (moment & (1 << TURN_BITS) - 1).equals(orders.level)
            position = orders.position(asset)
            orders.agenda[asset] = end.floated()
            orders.execute(asset, position, bar, at_level)
            others = orders.earliest()  # the processor finds it while it looks ahead
            ahead = orders.look_ahead(asset, position, bar + (at_level.whole() if next_open else 1))
            orders.agenda[asset] = ahead.floated()
            place.set(ahead.min(others))
