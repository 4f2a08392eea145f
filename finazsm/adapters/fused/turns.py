"""Writes the broker for fixed units and no exits, where the signals alone say what is held.

It follows the position 64 bars at a stroke, and visits only the bars at which it turns.
"""

from finazsm.adapters.fused.account import Account
from finazsm.adapters.fused.emit import INT, Array, Code, Value, Variable
from finazsm.adapters.fused.layout import SCRATCH, SIGNALS, WORD


def _held(enter: Value, leave: Value, holds: Variable) -> tuple[Value, Value]:
    """The bars after which a side is held, and those at which that changes.

    Holding is a carry: an entry makes one, an exit ends it, and other bars pass it on.
    """
    before = (enter + ~leave + holds()) ^ enter ^ ~leave
    after = enter | before & ~leave
    holds.set(after >> WORD - 1)
    return after, after ^ before


def _below(code: Code, place: Value) -> Value:
    return (place >= WORD).pick(-1, (code.value(1) << place.max(0).min(WORD - 1)) - 1)


def broker(code: Code, next_open: bool, shorts: bool) -> None:
    account = Account(code)
    count, sides = account.count, ("long", "short")[: 1 + shorts]
    turns = Array(account.arenas + SCRATCH, INT)  # each is 4 * bar + the sides held after it
    with account.candidates() as book, code.each(0, account.assets) as asset:
        position, first = account.position(asset), book.start - account.start
        prices = account.prices("open" if next_open else "close", asset)
        holds = [code.variable(position.wanted.equals(side).whole()) for side in (1, -1)]
        turns[0] = -4 + holds[0]() + 2 * holds[1]()  # an order that the last block left for this one's open
        found = code.variable(position.pending)
        with code.each(0, count + WORD - 1 >> 6) as word:
            bar = word * WORD
            deciding = code.variable(-1)
            with code.when((first > bar) | (count < bar + WORD), likely=False):
                deciding.set(_below(code, count - bar) & ~_below(code, first - bar))
            after, changes = [], code.variable(0)
            for side, held in zip(sides, holds, strict=False):
                enter, leave = (
                    account.signals(asset, word, SIGNALS.index(f"{do}_{side}")) for do in ("be", "end")
                )
                now, changed = _held(enter & deciding(), leave & deciding(), held)
                after.append(now)
                changes.set(changes() | changed)
            slot = code.variable(found())
            found.add(code.intrinsic("ctpop", changes()))

            def list_four() -> None:
                """Needed or not, so that the branch is predictable."""
                for k in range(4):
                    place = changes().lowest_bit()
                    turn = 4 * (bar + place)
                    for weight, now in enumerate(after, 1):
                        turn += weight * (now >> (place & WORD - 1) & 1)
                    turns[slot() + k] = turn
                    changes.set(changes() & changes() - 1)
                slot.add(4)

            list_four()
            with code.repeat(lambda: changes().differs(0)):
                list_four()

        position.wanted = holds[0]() - holds[1]()
        if next_open:
            waits = (found() > 0) & (turns[(found() - 1).max(0)] + 4 >> 2).equals(count)
            position.pending = waits.whole()
            found.add(-waits.whole())
        units = code.variable(position.units)
        with code.each(0, found()) as k:
            turn = turns[k]
            bar = turn + 4 * next_open >> 2
            wanted = ((turn & 1) - (turn >> 1 & 1)) * account.units
            account.fill(asset, bar, wanted - units(), prices[bar])
            units.set(wanted)
        position.units = units()
