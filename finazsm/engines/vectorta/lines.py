"""Lines of values, one block of bars after another: the series, their recent past, and arithmetic.

A line's values are held less its `base`, which for a price is the block's first close. Differences
stay the same, and rounding errors stay far below the contract's tie. What a line holds before its
`first` bar means nothing.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from finazsm.market.bars import Bars, Floats
from finazsm.runtime.arrays import POINTWISE

NOTHING = np.empty(0)
#: Within 2**51 of this float, one more in its bits is one more in its value. So two additions, which
#: are vectorised, turn ticks into floats; a cast is not, short of AVX-512.
UNITS = 1.5 * 2.0**52
UNITS_BITS = int(np.float64(UNITS).view(np.int64))


class Line:
    """Lines hold no state, so one graph of them serves every asset and candidate."""

    inputs: tuple["Line", ...] = ()
    first = 0
    weight = offset = 0.0  # of its base
    whole = False  # whether it holds whole numbers only
    kept = False  # whether it is computed once in every block, as an indicator must be
    history: "History | None" = None

    def base(self, origin: int) -> float:
        return self.weight * origin + self.offset

    def compute(self, read: "Reader") -> Any:
        raise NotImplementedError


@dataclass
class Carried:
    """What one asset's earlier blocks leave to the next."""

    tails: dict[Line, Floats] = field(default_factory=dict)
    levels: dict[tuple[Line, str], float] = field(default_factory=dict)


@dataclass
class Block:
    bars: Bars
    rows: slice  # of `bars`
    start: int  # counted over the whole series
    size: int
    origin: int
    moved: int  # how far the origin is from the last block's
    known: dict[Any, Any] = field(default_factory=dict)  # the kept lines, and what they share


class Reader(dict[Line, Any]):
    """Any line's values in a block. Those that are not kept last only as long as their reader."""

    def __init__(self, block: Block, carried: Carried) -> None:
        self.block, self.carried = block, carried

    def __missing__(self, line: Line) -> Any:
        values = self[line] = self.block.known[line] if line.kept else line.compute(self)
        return values

    def absolute(self, line: Line) -> Floats:
        base = line.base(self.block.origin)
        return self[line] + base if base else self[line]

    def recent(self, history: "History", before: int) -> Floats:
        """A line's defined values in the block, and up to `before` earlier ones."""
        return self[history][-(self.block.size + before) :]


class History(Line):
    """A line's defined values, from `reach` bars before the block: as many as any reader needs."""

    kept = True

    def __init__(self, line: Line) -> None:
        self.line, self.inputs, self.reach = line, (line,), 0

    def compute(self, read: Reader) -> Floats:
        tails = read.carried.tails
        values = self._joined(tails.get(self, NOTHING), read)
        if self.reach:
            tails[self] = values[-self.reach :].copy()
        return values

    def _joined(self, tail: Floats, read: Reader) -> Floats:
        line, block = self.line, read.block
        return np.concatenate(
            (tail - line.weight * block.moved, read[line][max(line.first - block.start, 0) :])
        )


class Column(History):
    """The history of a series, straight from the bars."""

    def __init__(self, line: "Series") -> None:
        self.line, self.name, self.reach = line, line.name, 0

    def _joined(self, tail: Floats, read: Reader) -> Floats:
        block = read.block
        column = getattr(block.bars, self.name)[block.rows]
        if not self.line.whole:
            return np.concatenate((tail, column))
        values = np.empty(len(tail) + block.size)
        np.subtract(tail, block.moved, values[: len(tail)])
        fresh = values[len(tail) :]
        np.add(column, UNITS_BITS - block.origin, fresh.view(np.int64))
        fresh -= UNITS
        return values


class Series(Line):
    def __init__(self, name: str) -> None:
        self.name, self.whole = name, name != "volume"
        self.weight = float(self.whole)
        self.history = Column(self)
        self.inputs = (self.history,)

    def compute(self, read: Reader) -> Floats:
        return read[self.inputs[0]][-read.block.size :]


Weights = tuple[tuple[Line, float], ...]


class Sum(Line):
    """Multiples of lines, and a constant. With no lines it is a number."""

    def __init__(self, terms: Weights, constant: float, first: int) -> None:
        self.terms, self.constant, self.first = terms, constant, first
        self.inputs, self.offset, self.whole = tuple([line for line, _ in terms]), constant, True
        self.alone = terms[0][0] if len(terms) == 1 == terms[0][1] else None  # the line that has its values
        for line, times in terms:
            self.weight += times * line.weight
            self.offset += times * line.offset
            self.whole &= line.whole and times % 1 == 0

    def compute(self, read: Reader) -> Floats:
        if not self.terms:
            return np.zeros(read.block.size)
        return added([(read[line], times) for line, times in self.terms])


def added(terms: list[tuple[Floats, float]]) -> Floats:
    """With one new array at most. A term that needs multiplying saves a pass by coming first."""
    (total, times), *rest = terms
    out = None
    if times != 1:
        total = out = total * times
    for values, times in rest:
        add = np.subtract if times == -1 else np.add
        total = out = add(total, values if abs(times) == 1 else values * times, out=out)
    return total


class Pointwise(Line):
    """Any of the array evaluator's pointwise operators."""

    def __init__(self, op: str, *inputs: Line) -> None:
        self.function, self.inputs, self.first = POINTWISE[op], inputs, max(line.first for line in inputs)

    def compute(self, read: Reader) -> Any:
        return self.function(*map(read.absolute, self.inputs))


class Extreme(Pointwise):
    """The min or max of two lines, held on the first one's base."""

    def __init__(self, op: str, a: Line, b: Line) -> None:
        super().__init__(op, a, b)
        self.weight, self.offset = a.weight, a.offset

    def compute(self, read: Reader) -> Floats:
        a, b = self.inputs
        gap = b.base(read.block.origin) - a.base(read.block.origin)
        return self.function(read[a], read[b] + gap if gap else read[b])
