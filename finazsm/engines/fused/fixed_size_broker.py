"""Writes the broker for fixed units and no exits, where the signals alone say what is held.

It follows the position 64 bars at a stroke, and visits only the bars at which it turns.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from finazsm.engines.fused.account import Account, Stake
from finazsm.engines.fused.layout import MOST, SIGNALS, WORD
from finazsm.engines.fused.llvm_code import Code, Record, Value, Variable

#: A word of bars in which the position turns, the bar that its lowest bit fills in, and the sides held.
ENTRY = ("changes", "bar", "long", "short")


def _held(enter: Value, leave: Value, holds: Variable) -> tuple[Value, Value]:
    """The bars after which a side is held, and those at which that changes.

    Holding is a carry: an entry makes one, an exit ends it, and other bars pass it on.
    """
    before = (enter + ~leave + holds()) ^ enter ^ ~leave
    after = enter | before & ~leave
    holds.set(after >> WORD - 1)
    return after, after ^ before


def _below(place: Value) -> Value:
    return (place >= WORD).pick(-1, (place.code.value(1) << place.max(0).min(WORD - 1)) - 1)


class FixedSizeBroker(Account):
    def __init__(self, code: Code, next_open: bool, shorts: bool) -> None:
        super().__init__(code)
        self.lag, self.sides = int(next_open), ("long", "short")[: 1 + shorts]
        self.listed, self.found = code.variable(0), code.variable(0)
        self.small_price = code.value(MOST // 2) // self.fee[0].max(1) // self.units.max(1)

    def _list(self, bar: Value | int, changes: Value, held: list[Value]) -> None:
        """Written whether or not anything changes, so that there is no branch to mispredict."""
        entry = Record(self.listed(), ENTRY)
        entry.changes, entry.bar = changes, bar
        if len(self.sides) > 1:
            entry.long, entry.short = held
        self.listed.add(changes.differs(0).whole() * 8 * len(ENTRY))
        self.found.add(self.code.intrinsic("ctpop", changes))

    def find(self, stake: Stake) -> None:
        """List the words with a turn. An order decided at a block's last close waits for the next block."""
        code, position, count = self.code, stake.position, stake.count
        first = position.start - stake.start
        holds = [code.variable(position.wanted.equals(side).whole()) for side in (1, -1)]
        signals, changes = stake.words, code.variable(0)
        self.listed.set(self.run.scratch)
        self.found.set(0)
        self._list(0, position.pending, [held() for held in holds])

        def follow(bar: Value, deciding: Value | int) -> None:
            word, after = Record(signals + (bar >> 6) * 8 * len(SIGNALS), SIGNALS), []
            changes.set(0)
            for side, held in zip(self.sides, holds, strict=False):
                enter, leave = (getattr(word, f"{do}_{side}") & deciding for do in ("be", "end"))
                now, changed = _held(enter, leave, held)
                after.append(now)
                changes.set(changes() | changed)
            self._list(bar + self.lag, changes(), after)

        with code.either((first > 0) | (count & WORD - 1).differs(0), likely=False) as (ragged, whole):
            with ragged, code.each(0, count, WORD) as bar:
                follow(bar, _below(count - bar) & ~_below(first - bar))
            with whole, code.each(0, count, WORD) as bar:
                follow(bar, -1)
        position.wanted = holds[0]() - holds[1]()
        position.pending = changes() >> (count - 1 & WORD - 1) & self.lag
        self.found.add(-position.pending)

    @contextmanager
    def each_turn(self) -> Iterator[tuple[Record, Value]]:
        """Each fill's entry in the list, and its bit there."""
        code = self.code
        at = code.variable(self.run.scratch)
        left = code.variable(Record(at(), ENTRY).changes)
        with code.each(0, self.found()):
            entry, place, following = Record(at(), ENTRY), left().lowest_bit(), at() + 8 * len(ENTRY)
            more = left() & left() - 1
            left.set(more.equals(0).pick(Record(following, ENTRY).changes, more))
            at.set(more.equals(0).pick(following, at()))
            yield entry, place

    def book_all(self, stake: Stake, recording: bool) -> None:
        code, position, prices = self.code, stake.position, stake.prices("open" if self.lag else "close")
        if recording:  # a lone candidate is the first to read these prices, so they are far from the cache
            with self.each_turn() as (entry, place):
                code.prefetch(prices, entry.bar + place)
        units = code.variable(position.units)
        with self.each_turn() as (entry, place):
            bar = entry.bar + place
            if len(self.sides) > 1:
                wanted = ((entry.long >> place & 1) - (entry.short >> place & 1)) * self.units
            else:
                wanted = self.units - units()
            self.fill(stake, bar, wanted - units(), prices[bar], prices[bar] < self.small_price, recording)
            units.set(wanted)
        position.units = units()


def broker(code: Code, next_open: bool, shorts: bool) -> None:
    turns = FixedSizeBroker(code, next_open, shorts)
    with turns.candidates(), code.each(0, turns.assets) as place:
        stake = Stake(turns, place)
        with code.when(stake.count > 0, likely=True):
            turns.find(stake)
            with code.either(turns.recording) as (recorded, summed):
                with recorded:
                    turns.book_all(stake, True)
                with summed:
                    turns.book_all(stake, False)
