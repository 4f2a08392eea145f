"""Writes the general broker: any orders, on any number of assets with their own dates and one balance.

Each asset has its next event on an agenda. The broker takes the earliest, deals with it, and looks
ahead to that asset's next, past the bars whose signals and levels change nothing. A fill is an event.
A decision is one only where it depends on the other assets, through the money or the free places.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from finazsm.engines.fused.account import Stake
from finazsm.engines.fused.decisions import Decisions, sign
from finazsm.engines.fused.layout import AGENDA_GROUP, SIGNALS, WORD
from finazsm.engines.fused.llvm_code import Array, Code, Value, Variable
from finazsm.engines.fused.lowered_strategy import Orders
from finazsm.engines.fused.numbering import index_from
from finazsm.engines.fused.ranking import OWNER, item

#: Bars whose levels are tested at one stroke.
GROUP = 16
#: An event's place on the agenda has its stamp in the block, then its turn there, then its asset.
TURN_BITS, ASSET_BITS = 3, 24
NEVER = 2.0**60


class Broker(Decisions):
    def __init__(self, code: Code, orders: Orders) -> None:
        super().__init__(code, orders)
        self.agenda, self.first_stamp = Array(self.run.agenda), self.run.bar
        self.counts_equity = orders.sizing == "equity_share" or "equity" in self.state
        self.waits = self.counts_equity or self.limited or "cash" in self.state
        self.counted = code.variable(0)  # the stamp of `equity`
        #: The asset's next bar to decide at, and its next to test the levels in. A fill before a close
        #: may move the levels there, whatever the signals say.
        self.deciding, self.testing, self.filled = code.variable(0), code.variable(0), code.variable(0)

    def _signal(self, stake: Stake, held: Value) -> Value:
        """The first bar from `deciding` whose signals may ask for a change, or the block's length."""
        code, count = self.code, stake.count
        ending = (held > 0).pick(SIGNALS.index("end_long"), SIGNALS.index("end_short"))
        watched = [held.equals(0).pick(SIGNALS.index(name), ending) for name in ("be_long", "be_short")]

        def bits_of(word: Value) -> Value:
            return stake.signals(word, watched[0]) | stake.signals(word, watched[1])

        first = (stake.position.start - stake.start).max(self.deciding()).min(count)
        word, last = code.variable(first >> 6), count - 1 >> 6
        bits = code.variable(bits_of(word()) & code.value(-1) << (first & WORD - 1))
        with code.repeat(lambda: bits().equals(0) & (word() < last)):
            word.add(1)
            bits.set(bits_of(word()))
        found = (word() * WORD + bits().lowest_bit()).min(count)
        return (self.filled() & held).differs(0).pick(first, found) if self.priced else found

    def _beyond(self, stake: Stake, lower: Value, upper: Value, begin: Value, end: Value) -> Value:
        """The first bar from `begin` that reaches either price; `end` or more if none does before that."""
        code, highs, lows = self.code, stake.row(self.run.highs), stake.row(self.run.lows)
        lower, upper = lower.floated(), upper.floated()

        def bits_at(bar: Value) -> Value:
            return ((lows[bar, GROUP] <= lower) | (highs[bar, GROUP] >= upper)).bits().whole()

        bar = code.variable(begin)
        bits = code.variable(bits_at(begin))
        with code.repeat(lambda: bits().equals(0) & (bar() + GROUP < end)):
            bar.add(GROUP)
            bits.set(bits_at(bar()))
        return bar() + bits().lowest_bit()

    def _reached(self, stake: Stake, long: Value, end: Value) -> Value:
        """Like `_beyond`, for the position's levels. A trail takes in each bar that it survives."""
        position = stake.position
        if not self.trail:
            return self._beyond(stake, position.lower, position.upper, self.testing(), end)
        code, bar = self.code, self.code.variable(self.testing())
        highs, lows = stake.row(self.run.highs), stake.row(self.run.lows)

        def survived() -> Value:
            lower, upper, best = position.lower, position.upper, position.best
            wakes = long.pick(lower, lower.max(best - 1)), long.pick(upper.min(best + 1), upper)
            bar.set(self._beyond(stake, *wakes, bar(), end).min(end))
            return (bar() < end) & (lows[bar()] > lower.floated()) & (highs[bar()] < upper.floated())

        with code.repeat(survived):
            self.follow(stake, long, long.pick(highs[bar()], lows[bar()]).whole())
            bar.add(1)
        return bar()

    def _level_price(self, stake: Stake, long: Value, bar: Value) -> Value:
        lower, upper, opening = stake.position.lower, stake.position.upper, stake.prices("open")[bar]
        highs, lows = stake.row(self.run.highs), stake.row(self.run.lows)
        at_lower, at_upper = lows[bar] <= lower.floated(), highs[bar] >= upper.floated()
        upper_first = self.run.high_first.differs(0).pick(opening > lower, ~long)
        return (at_upper & (upper_first | ~at_lower)).pick(opening.max(upper), opening.min(lower))

    def _better(self, stake: Stake, long: Value, price: Value, bar: Value) -> Value:
        return long.pick(price.max(stake.prices("high")[bar]), price.min(stake.prices("low")[bar]))

    def _look_ahead(self, stake: Stake) -> None:
        """Go through the asset's bars until it has an event pending, or the block ends."""
        code, position = self.code, stake.position
        with code.repeat(lambda: position.pending.equals(0) & (self.deciding() < stake.count)):
            held = position.units
            signal = self._signal(stake, held)
            end = (signal + 1).min(stake.count)
            if self.has_exits or "best_price" in self.state:
                with code.when(held.differs(0)):
                    self._hold_until(stake, held > 0, end)
            self._go_on(end, end)
            with code.when(position.pending.equals(0) & (signal < stake.count)):
                if self.waits:
                    self._wait(stake, signal)
                else:
                    self.decide(stake, signal)

    def _wait(self, stake: Stake, bar: Value) -> None:
        """Leave the decision until its turn, unless the signals already say that it is to be flat."""
        position = stake.position
        position.pending, position.bar = self.turns["decide"], stake.start + bar
        if self.exact and not self.limited:
            leaves = self.signalled(stake, bar).equals(0)
            position.wanted, position.pending = 0, leaves.pick(self.turns["flat"], position.pending)
            position.bar = position.bar + leaves.whole() * self.lag

    def _hold_until(self, stake: Stake, long: Value, end: Value) -> None:
        code, position = self.code, stake.position
        if "best_price" in self.state:
            with code.each(self.deciding(), end) as bar:
                position.best_price = self._better(stake, long, position.best_price, bar)
        if self.has_exits:
            bar = self._reached(stake, long, end)
            with code.when(bar < end):
                position.wanted, position.price = 0, self._level_price(stake, long, bar)
                position.pending, position.bar = self.turns["level"], stake.start + bar

    def _go_on(self, deciding: Value | int, testing: Value | int, filled: bool = False) -> None:
        self.deciding.set(deciding)
        self.testing.set(testing)
        self.filled.set(-int(filled))

    def schedule(self, stake: Stake) -> Value:
        """Put the asset's next event on the agenda, and give its place there."""
        self._look_ahead(stake)
        position, place = stake.position, self.code.variable(NEVER)
        bar = position.bar - stake.start
        with self.code.when(position.pending.differs(0) & (bar < stake.count)):
            stamp = stake.number(bar) - self.first_stamp
            place.set(((stamp << TURN_BITS | position.pending) << ASSET_BITS | stake.place).floated())
        self.agenda[stake.place] = place()
        return place()

    def earliest(self) -> Value:
        least = self.code.variable(self.agenda[0, AGENDA_GROUP])
        with self.code.each(AGENDA_GROUP, self.assets, AGENDA_GROUP) as first:
            least.set(least().min(self.agenda[first, AGENDA_GROUP]))
        return least().folded(Value.min)

    @contextmanager
    def _each_holding(self) -> Iterator[Stake]:
        """Among a few assets the flat ones too, since they cost less than a mispredicted branch."""
        with self.code.each(0, self.assets) as place:
            held = Stake(self, place).position.units | (self.assets <= AGENDA_GROUP).whole()
            with self.code.when(held.differs(0)):
                yield Stake(self, place)

    def _count_equity(self, stamp: Value) -> None:
        """With each position at its asset's latest close."""
        code = self.code
        with code.when(self.counted().differs(stamp)):
            estimate = code.variable(self.cash().floated())
            self.equity.set(self.cash())
            self.counted.set(stamp)
            with self._each_holding() as stake:
                self._mark(stake, index_from(stake.asset, stamp + 1, stake.start, stake.start + stake.count))
                units, close = stake.position.units, stake.position.mark
                self.equity.add(units * close)
                estimate.add(units.floated() * close.floated())
            self.bounded(estimate())

    def _mark(self, stake: Stake, end: Value) -> None:
        """Keep the close before that index, if it is in this block."""
        with self.code.when(end > stake.start):
            stake.position.mark = stake.prices("close")[end - 1 - stake.start]

    def _admit(self) -> None:
        """Send the orders of as many in the queue as there are free places, and drop the others."""
        code, queue, count = self.code, self.run.queue, self.queued()
        free = self.book.places.max(0).min(count)

        def queued(place: Value) -> Stake:
            return Stake(self, item(queue, place)[OWNER].whole())

        with code.each(0, count) as place:
            queued(place).position.pending = 0
        with code.when((free > 0) & (free < count)):
            code.call(self.run.sort, queue, count, free, code.value(0))
        with code.each(0, free) as place:
            stake = queued(place)
            self.send(stake, stake.position.bar - stake.start, resting=bool(self.entries))
        self.queued.set(0)

    def _trigger(self, stake: Stake, bar: Value, price: Variable) -> None:
        """Set `wanted` and the price from the entry order that this bar reaches first, if any."""
        code, position, opening = self.code, stake.position, stake.prices("open")[bar]
        high_first, soonest = self.run.high_first.differs(0), code.variable(3)
        position.wanted = position.units
        for side, (_, at_high) in self.entries.items():  # the long is first, and so wins a tie
            level = getattr(position, f"{side}_level")
            reached = stake.prices("high")[bar] >= level if at_high else stake.prices("low")[bar] <= level
            fill = opening.max(level) if at_high else opening.min(level)
            moment = (high_first & fill.differs(opening)).pick(1 if at_high else 2, 0)
            with code.when(reached & level.differs(0) & (moment < soonest())):
                soonest.set(moment)
                price.set(fill)
                position.wanted = getattr(position, f"{side}_units")
                if self.has_exits:
                    position.lower = fill - getattr(position, f"{side}_lower")
                    position.upper = fill + getattr(position, f"{side}_upper")
        if self.trail:
            with code.when(position.wanted.differs(0)):
                self.follow(
                    stake, position.wanted > 0, self._better(stake, position.wanted > 0, price(), bar)
                )

    def _execute(self, stake: Stake, bar: Value, turn: Value) -> None:
        code, position, at_level = self.code, stake.position, turn.equals(self.turns["level"])
        price = code.variable(
            at_level.pick(position.price, stake.prices("open" if self.lag else "close")[bar])
        )
        after = bar + (at_level.whole() if self.lag else 1)
        self._go_on(after, after, filled=bool(self.lag))
        if self.entries:
            with code.when(turn.equals(self.turns["entry"])):
                self._trigger(stake, bar, price)
                self._go_on(bar, bar + 1, filled=True)
        if self.orders.sizing == "cash_share":
            with code.when(position.wanted.differs(0)):
                position.wanted = self.share_of(self.cash(), price())
        units, wanted = position.units, position.wanted
        if not self.state.isdisjoint(("entry_price", "best_price", "bars_held")):
            with code.when(sign(wanted).differs(sign(units))):
                position.entry_price = position.best_price = price()
                position.entered = stake.start + self.deciding()
        position.units, position.pending = wanted, 0
        self.hold_place(stake, wanted.differs(0))
        with code.when(wanted.differs(units), likely=not self.entries):
            self.fill(stake, bar, wanted - units, price())

    def deal_with(self, stake: Stake, turn: Value) -> None:
        """`_admit` may since have dropped an asset's orders, or sent them, and then `bar` is not read."""
        code, position = self.code, stake.position
        bar = position.bar - stake.start
        if not self.waits:
            self._execute(stake, bar, turn)
            return
        deciding, admitting = (turn.equals(self.turns[name]) for name in ("decide", "admit"))
        with code.either(deciding | admitting) as (at_the_close, filling):
            with at_the_close:
                with code.when(deciding):
                    if self.counts_equity:
                        self._count_equity(stake.number(bar))
                    position.pending = 0
                    self.decide(stake, bar)
                if self.limited:
                    with code.when(admitting):
                        self._admit()
                self._go_on(bar + 1, bar + 1)
            with filling:
                self._execute(stake, bar, turn)

    def take_block(self) -> None:
        """The loop first takes each asset once, to find its first event, and then the events."""
        code, started = self.code, self.code.variable(0)
        event, place, others = code.variable(NEVER), code.variable(0), code.variable(NEVER)
        self.counted.set(-1)
        with code.repeat(lambda: (started() < self.assets) | (event() < NEVER)):
            with code.either(started() < self.assets, likely=False) as (starting, going):
                with starting:
                    place.set(started())
                    others.set(event())
                    started.add(1)
                    self._go_on(0, 0)
                with going:
                    place.set(event().whole() & (1 << ASSET_BITS) - 1)
                    self.agenda[place()] = NEVER
                    self.deal_with(Stake(self, place()), event().whole() >> ASSET_BITS & (1 << TURN_BITS) - 1)
                    others.set(self.earliest())  # the processor finds it while it looks ahead
            event.set(self.schedule(Stake(self, place())).min(others()))
        if self.counts_equity:
            with self._each_holding() as stake:
                self._mark(stake, stake.start + stake.count)


def broker(code: Code, orders: Orders) -> None:
    general = Broker(code, orders)
    with general.candidates():
        general.take_block()
