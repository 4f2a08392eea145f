"""Writes the steps between rows and lists that span the whole series: what `inputs.py` gives and takes.

A point is the number of a stamp. Lists of points rise.
"""

from functools import reduce
from operator import and_

from llvmlite import ir

from finazsm.engines.fused.layout import SIGNALS, WORD
from finazsm.engines.fused.llvm_code import INT, Array, Code, Value
from finazsm.engines.fused.numbering import Numbering, index_from, number_of
from finazsm.engines.fused.steps import WIDE, Step
from finazsm.engines.fused.windows import Sum

#: Below this, one float holds a value to much less than a tie, so its error is neither kept nor read.
SMALL = 2.0**26
#: Bars filled at a stroke: enough for most months of daily bars, so that the loop seldom turns.
FILLED = 32


def held(code: Code, parts: int) -> None:
    """A line that takes a value at each of some points, and keeps it until the next."""
    step = Step(code)
    outs = step.rows(parts)
    points, count, cursor = Array(step.whole(), INT), step.whole(), step.cursor()
    columns = [Array(step.whole()) for _ in outs]
    passed, index, end = code.variable(cursor[0].whole()), code.variable(step.start), step.start + step.count
    last, latest = number_of(step.asset, end - 1), (count - 1).max(0)
    with code.repeat(lambda: index() < end):
        now, until = [column[(passed() - 1).max(0)] for column in columns], code.variable(end)

        def changes_nothing(now: list[Value] = now) -> Value:
            point = passed().min(latest)
            same = (column[point].equals(value) for column, value in zip(columns, now, strict=True))
            return reduce(and_, same, (passed() < count) & (points[point] <= last))

        with code.repeat(changes_nothing):
            passed.add(1)
        with code.when(passed() < count):
            until.set(index_from(step.asset, points[passed()], index(), end))
        values = code.alike(*now, lanes=FILLED)
        with code.each(index() - step.start, until() - step.start, FILLED) as i:
            for out, value in zip(outs, values, strict=True):
                out[i] = value
        passed.add((until() < end).whole())
        index.set(until())
    cursor[0] = passed().floated()


def last_of(code: Code) -> None:
    """1 at the bar before each end of a period, and 0 elsewhere. The last end is the asset's own."""
    step = Step(code)
    (out,), cursor = step.rows(1), step.cursor()
    with code.each(0, step.count, FILLED) as i:
        out[i] = code.alike(0.0, lanes=FILLED)[0]
    address, latest = code.variable(cursor[0].whole()), (step.start + step.count).min(step.asset.stop - 1)
    with code.repeat(lambda: Array(address(), INT)[0] <= latest):
        out[Array(address(), INT)[0] - 1 - step.start] = 1.0
        address.add(8)
    cursor[0] = address().floated()


def store(code: Code, parts: int) -> None:
    """Copy rows to columns, which have room for a vector after their end."""
    step = Step(code)
    for row in step.rows(parts):
        column = Array(step.whole() + 8 * step.start)
        with code.each(0, step.count, WIDE) as i:
            column[i] = row[i, WIDE]


def sample(code: Code, parts: int) -> None:
    """Keep a line's value at each of some points at which the asset has a bar and the line is defined."""
    step = Step(code)
    rows, first, end = step.rows(parts), step.whole(), step.start + step.count
    points, count, cursor = Array(step.whole(), INT), step.whole(), step.cursor()
    values, errors, asset = Array(step.whole()), Array(step.whole()), Numbering.of(step.asset)
    passed, index = code.variable(cursor[0].whole()), code.variable(step.start)
    last = number_of(asset, end - 1)

    def point() -> Value:
        return points[passed().min(count - 1)]

    def keep(at: Value, has_bar: Value) -> None:
        with code.when(has_bar & (at >= first), likely=True):
            found = Sum.of(rows[0][at - step.start], rows[1][at - step.start] if parts > 1 else 0.0)
            values[passed()] = found.head
            with code.when(abs(found.head) >= SMALL, likely=False):
                errors[passed()] = found.tail
        passed.add(1)

    with code.either(asset.numbers.differs(0)) as (with_gaps, without):
        with with_gaps, code.repeat(lambda: (passed() < count) & (point() <= last)):
            index.set(index_from(asset, point(), index(), end))
            keep(index(), number_of(asset, index()).equals(point()))
        with without, code.repeat(lambda: (passed() < count) & (point() <= last)):
            keep(point() - asset.offset, point() >= asset.offset)
    cursor[0] = passed().floated()


def mark(code: Code) -> None:
    """Set the byte of each stamp at which the first of the signals holds."""
    step = Step(code)
    words, marks = Array(step.rows(1)[0].address, INT), Array(step.whole(), ir.IntType(8))
    with code.each(0, step.count, WORD) as i:
        bits = code.variable(words[(i >> 6) * len(SIGNALS)])
        with code.repeat(lambda: bits().differs(0) & (i + bits().lowest_bit() < step.count)):
            marks[number_of(step.asset, step.start + i + bits().lowest_bit())] = 1
            bits.set(bits() & bits() - 1)
