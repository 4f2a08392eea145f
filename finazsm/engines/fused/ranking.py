"""Writes the sort behind `rank` and `priority`, and the ranking of a table of values."""

from finazsm.engines.fused.layout import RANKED, RANKS
from finazsm.engines.fused.llvm_code import Array, Code, Record, Value, Variable
from finazsm.engines.fused.points import SMALL
from finazsm.trading.contract import TIE

WIDTH = len(RANKED)
VALUE, ERROR, OWNER = map(RANKED.index, ("value", "error", "asset"))
#: When no more than so many of the best are wanted, the others are dropped before sorting.
FEW = 64
#: More than there can be assets.
GROUP_SIZE = 2.0**24


def item(items: Value, place: Value) -> Array:
    return Array(items + 8 * WIDTH * place)


def _lead(a: Array, b: Array) -> Value:
    return (a[VALUE] - b[VALUE]) + (a[ERROR] - b[ERROR])


def _keep_contenders(code: Code, items: Value, count: Variable, wanted: Value, best: Array) -> None:
    """Drop the items that are too low to be among the best, even by a chain of ties."""
    with code.each(0, wanted) as place:
        best[place] = -float("inf")
    with (
        code.each(0, count()) as place,
        code.when(item(items, place)[VALUE] > best[wanted - 1], likely=False),
    ):
        moving = code.variable(item(items, place)[VALUE])
        with code.each(0, wanted) as at:
            there = best[at]
            best[at] = there.max(moving())
            moving.set(there.min(moving()))
    least = best[wanted - 1] - (2 * TIE * count().floated() + abs(best[wanted - 1]) * 2.0**-48)
    kept = code.variable(0)
    with code.each(0, count()) as place, code.when(item(items, place)[VALUE] >= least, likely=False):
        item(items, kept())[0] = item(items, place)[0, WIDTH]
        kept.add(1)
    count.set(kept())


def _merge_sort(code: Code, items: Value, count: Value, spare: Value) -> None:
    width = code.variable(1)
    with code.repeat(lambda: width() < count):
        with code.each(0, count) as place:
            item(spare, place)[0] = item(items, place)[0, WIDTH]
        with code.each(0, count, 2 * width()) as start:
            middle, end = (start + width()).min(count), (start + 2 * width()).min(count)
            left, right = code.variable(start), code.variable(middle)
            with code.each(start, end) as place:
                higher = _lead(item(spare, right()), item(spare, left())) > 0
                from_right = left().equals(middle) | (right() < end) & higher
                item(items, place)[0] = item(spare, from_right.pick(right(), left()))[0, WIDTH]
                right.add(from_right.whole())
                left.add((~from_right).whole())
        width.add(width())


def sort(code: Code) -> None:
    """Put the `wanted` highest items first, in order. Neighbours within a tie form a group, in asset order.

    It changes the values, and needs room for as many items again after them, and one more.
    """
    items, given, wanted, _ = code.arguments
    count, spare = code.variable(given), item(items, given).address
    with code.when((wanted <= FEW) & (2 * wanted < given)):
        _keep_contenders(code, items, count, wanted, Array(spare))
    tied = code.variable(given > 1)
    with code.repeat(tied):
        _merge_sort(code, items, count(), spare)
        group = code.variable(0.0)
        tied.set(False)
        with code.each(0, count()) as place:
            this = item(items, place)
            joins = (place + 1 < count()) & ~(_lead(this, item(items, place + 1)) > TIE)
            this[VALUE], this[ERROR] = -(group() + this[OWNER]), 0.0
            group.add(joins.pick(0.0, GROUP_SIZE))
            tied.set(tied() | joins)


def ranks(code: Code) -> None:
    """Replace each value of a table by its rank at its stamp. The table has a row for each asset.

    NaN is no value. It, and any rank past the `wanted`, becomes one more than that.
    """
    job = Record(code.arguments[0], RANKS)
    values, errors, queue, stamps = Array(job.values), Array(job.errors), job.queue, job.stamps
    assets, beyond = job.assets, (job.wanted + 1).floated()
    with code.each(0, stamps) as stamp:
        count = code.variable(0)
        with code.each(0, assets) as asset:
            cell, entry = asset * stamps + stamp, item(queue, count())
            value = values[cell]
            entry[VALUE], entry[ERROR], entry[OWNER], values[cell] = value, 0.0, asset.floated(), beyond
            with code.when(abs(value) >= SMALL, likely=False):
                entry[ERROR] = errors[cell]
            count.add(value.equals(value).whole())
        code.call(job.sort, queue, count(), job.wanted, code.value(0))
        with code.each(0, count().min(job.wanted)) as place:
            values[item(queue, place)[OWNER].whole() * stamps + stamp] = (place + 1).floated()
