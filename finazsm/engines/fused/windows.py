"""Writes the steps over a window of bars: sma, wma, stddev, mean_dev, highest and lowest.

Each block starts afresh from the values that its input keeps, so no error outlives a block. An
input is one row, or two whose sum it is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

from finazsm.engines.fused.llvm_code import Array, Code, Value
from finazsm.engines.fused.steps import WIDE, Step

#: Sums of whole numbers below this are exact in one float.
EXACT = 2.0**52
#: Up to this far from the anchor, what a reciprocal rounds off is much less than a tie.
NEAR = 2.0**26
#: What two floats can lose of the square of the widest value, over the longest block.
NOISE = 2.0**-96


@dataclass(frozen=True)
class Sum:
    """A float, and with a `tail`, a second for what the first had to round off: about 32 digits."""

    head: Value
    tail: Value | None = None

    @staticmethod
    def of(a: Value, b: Value | float) -> "Sum":
        """Knuth's sum of two floats, with nothing lost."""
        head = a + b
        part = head - a
        return Sum(head, (a - (head - part)) + (b - part))

    def map(self, change: Callable[[Value], Value]) -> "Sum":
        return Sum(change(self.head), None if self.tail is None else change(self.tail))

    def __add__(self, other: "Sum") -> "Sum":
        if self.tail is None or other.tail is None:
            return Sum(self.head + other.head)
        exact = Sum.of(self.head, other.head)
        return Sum(exact.head, self.tail + other.tail + exact.tail)

    def __sub__(self, other: "Sum") -> "Sum":
        return Sum(self.head - other.head) if self.tail is None else self + other.map(Value.__neg__)

    def times(self, other: "Sum") -> "Sum":
        """The product, always with a tail."""
        head = self.head * other.head
        tail = head.code.intrinsic("fma", self.head, other.head, -head)
        if self.tail is not None:
            tail += self.tail * other.head
        return Sum(head, tail if other.tail is None else tail + self.head * other.tail)

    def tidy(self) -> "Sum":
        return self if self.tail is None else Sum.of(self.head, self.tail)

    def less(self, other: "Sum") -> Value:
        """The difference as one float. Heads that are near each other subtract exactly."""
        assert self.tail is not None and other.tail is not None
        return (self.head - other.head) + (self.tail - other.tail)


def _last(x: Value) -> Value:
    return x.shuffled([x.lanes - 1] * x.lanes)


class Running:
    """The sums of `term` over the window of each bar of a vector."""

    def __init__(
        self, code: Code, term: Callable[[Value], Sum], begin: Value, back: Value, fine: bool
    ) -> None:
        self.term, self.back = term, back
        self.kept = [code.variable(0.0, code.lanes) for _ in range(1 + fine)]
        with code.each(begin - back, begin, code.lanes) as i:
            inside = code.value(range(code.lanes)) < begin - i
            self._keep(self._total() + term(i).map(lambda part: inside.pick(part, 0)))
        self._keep(self._scan(self._total()).map(_last))

    def _total(self) -> Sum:
        return Sum(*(part() for part in self.kept))

    def _keep(self, total: Sum) -> None:
        for variable, part in zip(self.kept, (total.head, total.tail), strict=False):
            variable.set(part)

    @staticmethod
    def _scan(x: Sum) -> Sum:
        """Running totals across the lanes: in ever longer groups, the second half takes the first's."""
        lanes = x.head.lanes
        for half in (1, 2, 4)[: lanes.bit_length() - 1]:
            places = [lane // half * half - 1 if lane // half % 2 else lanes for lane in range(lanes)]
            x += x.map(partial(Value.shuffled, places=places))
        return x

    def at(self, i: Value) -> Sum:
        oldest, before = self.term(i - self.back), self._total()
        changes = self._scan(self.term(i) - oldest)
        self._keep((before + changes.map(_last)).tidy())
        return (before + (changes + oldest)).tidy()


def moment(code: Code, kind: str, whole: bool, rest: bool) -> None:
    """The stddev, or a mean less the whole part. Whole numbers that stay near enough need only one float."""
    step = Step(code)
    out, *rows = step.rows(1 + whole + rest)
    period, begin = step.number(), step.place(step.whole())
    back, weight = period.whole() - 1, period * (period + 1) / 2 if kind == "wma" else period

    def write(fine: bool) -> None:
        def value(i: Value) -> Sum:
            x = rows[0][i, code.lanes] - anchor
            if whole and rest:
                return Sum.of(x, rows[1][i, code.lanes])
            return Sum(x, code.alike(0.0, x)[0] if fine else None)

        def square(i: Value) -> Sum:
            x = value(i)
            return x.times(x) if fine else Sum(x.head * x.head)

        def places(i: Value) -> Value:
            return i.floated() + code.value(range(code.lanes)).floated()

        def by_place(i: Value) -> Sum:
            return value(i).times(Sum(places(i))) if fine else Sum(value(i).head * places(i))

        def share(x: Value) -> Value:
            return x / weight if fine else x * (1 / weight)

        totals = Running(code, value, begin, back, fine)
        squares = Running(code, square, begin, back, fine) if kind == "stddev" else None
        weighted = Running(code, by_place, begin, back, fine) if kind == "wma" else None
        with code.each(begin, step.count, code.lanes) as i:
            total = totals.at(i)
            if weighted:  # a bar's weight is its place less that of the bar before the window
                before = places(i) - period
                total = weighted.at(i) - (total.times(Sum(before)) if fine else Sum(total.head * before))
            if squares:
                spread = squares.at(i).times(Sum(period)).less(total.times(total))
                if fine:
                    spread = (spread > NOISE * (period * widest) * (period * widest)).pick(spread, 0)
                out[i] = share(code.intrinsic("sqrt", spread))
            else:
                here = rows[0][i, code.lanes] - anchor if whole else code.value(0.0)
                excess = total.less(Sum(here).times(Sum(weight))) if fine else total.head - weight * here
                out[i] = share(excess)

    with code.when(begin < step.count):
        anchor = rows[0][begin] if whole else code.value(0.0)
        reach = code.variable(0.0, 2 * WIDE)

        def distance(i: Value, lanes: int) -> Value:
            x = rows[0][i, lanes] - anchor
            return abs(x) + abs(rows[1][i, lanes]) if whole and rest else abs(x)

        tail = step.count - (step.count - begin + back & 2 * WIDE - 1)
        with code.each(begin - back, tail, 2 * WIDE) as i:
            reach.set(distance(i, 2 * WIDE).max(reach()))
        inside = code.value(range(2 * WIDE)) < step.count - tail
        widest = inside.pick(distance(tail, 2 * WIDE), 0).max(reach()).folded(Value.max)
        if rest:
            write(fine=True)
            return
        factor = {"stddev": widest, "wma": 2 * (period + step.count.floated() + code.lanes)}.get(kind, 1)
        largest = (period + 2 * code.lanes) * widest * factor
        with code.either((largest < EXACT) & (widest < NEAR)) as (near, far):
            with near:
                write(fine=False)
            with far:
                write(fine=True)


def mean_dev(code: Code, parts: int) -> None:
    """It takes two passes over each bar's window, with values measured from that bar's."""
    step = Step(code)
    out, *rows = step.rows(1 + parts)
    period, begin = step.number(), step.place(step.whole())
    with code.each(begin, step.count, 2 * WIDE) as i:

        def mean(term: Callable[[Value], Value]) -> Value:
            total = code.variable(0.0, 2 * WIDE)
            with code.each(i + 1 - period.whole(), i + 1) as at:
                total.add(term(reduce(add, (row[at, 2 * WIDE] - row[i, 2 * WIDE] for row in rows))))
            return total() / period

        middle = mean(lambda x: x)
        out[i] = mean(lambda x, middle=middle: abs(x - middle))  # type: ignore[misc]


def extreme(code: Code, kind: str, parts: int) -> None:
    """The highest or lowest. Each pass joins four windows into one, up to four times as wide."""
    step = Step(code)
    outs, rows = step.rows(parts), step.rows(parts)
    period, begin = step.whole(), step.place(step.whole())

    def better(a: list[Value], b: list[Value]) -> list[Value]:
        ours, theirs = (a[0], b[0]) if parts == 1 else (a[0] - b[0], b[1] - a[1])
        wins = ours > theirs if kind == "highest" else ours < theirs
        return [wins.pick(x, y) for x, y in zip(a, b, strict=True)]

    span, width, unfinished = step.count - begin + period, code.variable(1), code.variable(begin < step.count)
    sources = [code.variable(row.address + 8 * (begin - period + 1)) for row in rows]
    with code.repeat(unfinished):
        wider = (4 * width()).min(period)
        offsets = [(k * width()).min(wider - width()) for k in range(4)]
        inputs = [[Array(source() + 8 * offset) for source in sources] for offset in offsets]
        scratch = [step.asset.scratch + 8 * part * (span + WIDE) for part in range(parts)]
        for source, out, spare in zip(sources, outs, scratch, strict=True):
            source.set(wider.equals(period).pick(out.address + 8 * begin, spare))
        written = [Array(source()) for source in sources]
        with code.each(0, span - wider, WIDE) as i:
            a, b, c, d = ([row[i, WIDE] for row in quarter] for quarter in inputs)
            for row, best in zip(written, better(better(a, b), better(c, d)), strict=True):
                row[i] = best
        width.set(wider)
        unfinished.set(wider < period)
