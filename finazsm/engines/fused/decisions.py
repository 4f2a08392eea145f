"""Writes what a strategy decides at one close of one asset: its orders, their sizes and their levels."""

from collections.abc import Callable

from finazsm.engines.fused.account import Account, Stake
from finazsm.engines.fused.conditions import SIDES
from finazsm.engines.fused.layout import MOST, WORD
from finazsm.engines.fused.llvm_code import BIT, Code, Value
from finazsm.engines.fused.lowered_strategy import RULES, Orders
from finazsm.engines.fused.pointwise import Formula
from finazsm.engines.fused.ranking import ERROR, OWNER, VALUE, item
from finazsm.engines.fused.steps import Operands
from finazsm.engines.fused.windows import Sum
from finazsm.trading.contract import TIE

#: The kinds of event, in their order within a bar. `flat` and `market` are orders to be flat and other
#: market orders; `admit` gives out the free places. 0 is no event.
AT_THE_OPEN = ("flat", "market", "level", "entry", "decide", "admit")
AT_THE_CLOSE = (*AT_THE_OPEN[2:], *AT_THE_OPEN[:2])
FARTHEST, MOST_LOTS = 2.0**60, 2.0**53


def sign(x: Value) -> Value:
    return (x > 0).whole() - (x < 0).whole()


class Close:
    """The formulas at a close, for the real position or as if one on `side` had been opened there.

    Each value is written where it is first asked for, so make another of these in each branch.
    """

    def __init__(self, broker: "Decisions", stake: Stake, bar: Value, side: Value | None = None) -> None:
        self.broker, self.stake, self.bar, self.side = broker, stake, bar, side
        self.code, self.price = broker.code, stake.prices("close")[bar]
        table = broker.run.steps + stake.place * broker.run.steps_size + broker.book.operands
        ends = stake.start, stake.start + stake.count
        formula = Formula(broker.orders.instructions, Operands(table, stake.arena), stake.asset, *ends)
        self._bars = formula.at(bar, 0, lambda name, back: self._state(name).floated())

    def _state(self, name: str) -> Value:
        position, zero = self.stake.position, self.code.value(0)
        if name.startswith(("cash", "equity")):
            money = (self.broker.cash if name.startswith("cash") else self.broker.equity)()
            return money - money.floated().whole() if name.endswith("_rest") else money
        if name == "position":
            return sign(position.units) if self.side is None else self.side
        flat = zero if name in ("held", "bars_held") else self.price
        if name == "close" or self.side is not None:
            return flat
        if name == "held":
            return abs(position.units)
        bars_held = self.stake.start + self.bar + 1 - position.entered
        return position.units.equals(0).pick(
            flat, bars_held if name == "bars_held" else getattr(position, name)
        )

    def holds(self, name: str) -> Value:
        places = self.broker.results.get(name)
        return self._bars.value(places[0]) if places else self.code.value(0, BIT)

    def parts(self, name: str) -> list[Value]:
        return [self._bars.value(place) for place in self.broker.results[name]]

    def rounded(self, name: str, up: Value | bool = False, least: float = 0, most: float = FARTHEST) -> Value:
        whole, rest = self.parts(name)
        way = up.pick(-1.0, 1.0) if isinstance(up, Value) else self.code.value(-1.0 if up else 1.0)
        return (whole + way * self.code.intrinsic("floor", way * rest + TIE)).max(least).min(most).whole()

    def size(self) -> Value:
        """In lots. A share of the cash is worked out when the order fills."""
        broker = self.broker
        if "size" in broker.results:
            lots = self.rounded("size", most=2 * MOST_LOTS)
            broker.bounded(lots.floated(), MOST_LOTS)
            return lots
        if broker.orders.sizing == "equity_share":
            return broker.share_of(broker.equity(), self.price)
        return broker.units if broker.orders.sizing == "units" else self.code.value(1)

    def distances(self, long: Value) -> tuple[Value, Value]:
        """How far below and above the entry `stop` and `target` put the levels."""
        given = self.broker.results
        stop, target = (self.rounded(name, least=1) if name in given else MOST for name in ("stop", "target"))
        return long.pick(stop, target), long.pick(target, stop)

    def move_levels(self, long: Value) -> None:
        """To `stop_price` and `target_price`. The upper level is rounded up, and 0 is none."""
        position = self.stake.position
        for name, is_upper in (("stop_price", ~long), ("target_price", long)):
            if name in self.broker.results:
                level = self.rounded(name, is_upper)
                position.lower = is_upper.pick(position.lower, level)
                position.upper = is_upper.pick(level.equals(0).pick(MOST, level), position.upper)


class Decisions(Account):
    def __init__(self, code: Code, orders: Orders) -> None:
        features, self.results = set(orders.features), dict(orders.results)
        super().__init__(code, unit_fees=bool(features & {"fee_per_unit", "fee_minimum"}))
        self.orders, self.lag = orders, int(orders.next_open)
        self.turns = {name: turn for turn, name in enumerate((AT_THE_CLOSE, AT_THE_OPEN)[self.lag], 1)}
        self.trail, self.limited = "trail" in features, "max_positions" in features
        self.priced = bool(features & {"stop_price", "target_price"})
        self.has_exits = self.trail or self.priced or bool(features & {"stop", "target"})
        #: For each side that enters by a resting order, its formula and whether the high reaches it.
        self.entries = {
            side: (name, (kind == "stop") == (side == "long"))
            for side in SIDES
            for kind in ("stop", "limit")
            if (name := f"{side}_{kind}") in self.results
        }
        self.exact = self.results.keys().isdisjoint(RULES)
        self.state = {of[0] for op, *of in orders.instructions if op == "known"}
        self.equity, self.queued = code.variable(0), code.variable(0)

    def share_of(self, money: Value, price: Value) -> Value:
        return self.scaled(money.max(0), self.book.share_top, self.book.share_bottom)[0] // price.max(1)

    def follow(self, stake: Stake, long: Value, best: Value) -> None:
        """Set the trailing stop from that price."""
        top, bottom, position = self.book.trail_top, self.book.trail_bottom, stake.position
        level, rest = self.scaled(best, long.pick(bottom - top, bottom + top), bottom)
        position.best = best
        position.lower = long.pick(level, position.lower)
        position.upper = long.pick(position.upper, level + rest.differs(0).whole())

    def hold_place(self, stake: Stake, holds: Value) -> None:
        if self.limited:
            self.book.places = self.book.places + stake.position.has_place - holds.whole()
            stake.position.has_place = holds.whole()

    def send(self, stake: Stake, bar: Value, resting: bool = False) -> None:
        """Put the orders of that close on the agenda."""
        position = stake.position
        stays = self.code.value(1, BIT) if resting else position.wanted.differs(0)
        position.pending = stays.pick(self.turns["entry" if resting else "market"], self.turns["flat"])
        position.bar = stake.start + bar + (1 if resting else self.lag)
        self.hold_place(stake, stays)

    def _ask(self, stake: Stake, bar: Value, resting: bool = False) -> None:
        """Send the orders, unless they must first queue for a place."""
        if not self.limited:
            self.send(stake, bar, resting)
            return
        with self.code.either(stake.position.units.equals(0)) as (flat, placed):
            with flat:
                entry, given = item(self.run.queue, self.queued()), "priority" in self.results
                priority = Sum.of(*Close(self, stake, bar).parts("priority")) if given else None
                entry[VALUE], entry[ERROR] = (priority.head, priority.tail) if priority else (0.0, 0.0)
                entry[OWNER] = stake.place.floated()
                self.queued.add(1)
                stake.position.pending, stake.position.bar = self.turns["admit"], stake.start + bar
            with placed:
                self.send(stake, bar, resting)

    def _open(self, stake: Stake, bar: Value, side: Value) -> None:
        """The old levels are not reached before this order fills, so its own replace them now."""
        close, position, long = Close(self, stake, bar, side), stake.position, side > 0
        position.wanted = side * close.size()
        if self.has_exits:
            below, above = close.distances(long)
            position.lower, position.upper = close.price - below, close.price + above
            close.move_levels(long)
        if self.trail:
            self.follow(stake, long, close.price)

    def _turn(self, stake: Stake, bar: Value, side: Value) -> None:
        position = stake.position
        position.wanted = 0
        with self.code.when(side.differs(0)):
            self._open(stake, bar, side)
        with self.code.when(position.wanted.differs(position.units), likely=True):
            self._ask(stake, bar)

    def _stay(self, stake: Stake, bar: Value, side: Value) -> None:
        code, position = self.code, stake.position
        with code.when(side.differs(0)):
            close = Close(self, stake, bar)
            close.move_levels(side > 0)
            if "resize" in self.results:
                with code.when(close.holds("resize")):
                    position.wanted = side * Close(self, stake, bar).size()
                    with code.when(position.wanted.differs(position.units)):
                        self.send(stake, bar)

    def _rest_entries(self, stake: Stake, bar: Value, side: Value, allowed: Callable[[str], Value]) -> Value:
        """Work out each side's order, and say whether there is any. A level of 0 is none."""
        code, position = self.code, stake.position
        for name, (formula, at_high) in self.entries.items():
            setattr(position, f"{name}_level", 0)
            with code.when(allowed(name) & (side.equals(0) if self.has_exits else side.differs(SIDES[name]))):
                close = Close(self, stake, bar, way := code.value(SIDES[name]))
                units = way * close.size()
                level = units.equals(position.units).pick(0, close.rounded(formula, at_high))
                fields = {"level": level, "units": units}
                if self.has_exits:
                    fields["lower"], fields["upper"] = close.distances(way > 0)
                for field, value in fields.items():
                    setattr(position, f"{name}_{field}", value)
        return sum((getattr(position, f"{name}_level") for name in self.entries), code.value(0)).differs(0)

    def signalled(self, stake: Stake, bar: Value) -> Value:
        """The side that exact signals ask for, at a close at which they ask for a change."""
        be_long, be_short = (stake.signals(bar >> 6, place) >> (bar & WORD - 1) & 1 for place in range(2))
        return be_long - be_short

    def decide(self, stake: Stake, bar: Value) -> None:
        """It sets the position's `pending` if an order goes out."""
        code, side = self.code, sign(stake.position.units)
        if self.exact:
            self._turn(stake, bar, self.signalled(stake, bar))
            return
        close = Close(self, stake, bar)
        holds = {name: close.holds(name) for name in RULES}
        leaves = (side > 0) & holds["exit_long"] | (side < 0) & holds["exit_short"]

        def allowed(name: str) -> Value:
            return holds[name] & ~holds[f"exit_{name}"]

        if not self.entries:
            be_long, be_short = allowed("long") & ~holds["short"], allowed("short") & ~holds["long"]
            wanted = be_long.pick(1, be_short.pick(-1, leaves.pick(0, side)))
            with code.either(wanted.differs(side)) as (turning, staying):
                with turning:
                    self._turn(stake, bar, wanted)
                with staying:
                    self._stay(stake, bar, side)
            return
        with code.either(leaves) as (leaving, others):
            with leaving:
                stake.position.wanted = 0
                self.send(stake, bar)
            with others, code.either(self._rest_entries(stake, bar, side, allowed)) as (resting, staying):
                with resting:
                    self._ask(stake, bar, resting=True)
                with staying:
                    self._stay(stake, bar, side)
