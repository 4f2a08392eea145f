"""The indicators as lines, from VectorTA's kernels.

The kernels take whole arrays and keep no state. A window needs only the bars before the block. A
recursive average is carried over by putting `period` copies of its last value before the block,
which the kernel then takes for its seed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import vector_ta
from numpy.lib.stride_tricks import sliding_window_view

from finazsm.engines.vectorta.lines import NOTHING, History, Line, Reader
from finazsm.market.bars import Floats, Ints
from finazsm.runtime.array_indicators import WINDOW_CELLS

Kernel = Callable[[Floats, int], Floats]
EPSILON = float(np.finfo(np.float64).eps)
FAINT = 1e-280  # an average below it is about to underflow


class Indicator(Line):
    kept = True
    follows = True  # whether it moves with its input's level
    picks = False  # whether its values are among its input's
    lag = -1  # its first bar is its input's, plus the period, plus this

    def __init__(self, line: Line, period: int) -> None:
        self.line, self.period, self.first = line, period, line.first + period + self.lag
        self.before = self.reach()
        self.past = self._history(line)
        self.inputs, self.whole = (self.past,), self.picks and line.whole
        if self.follows:
            self.weight, self.offset = line.weight, line.offset

    def reach(self) -> int:
        """How many values it reads before the block."""
        return self.period

    def _history(self, line: Line) -> History:
        history = line.history = line.history or History(line)
        history.reach = max(history.reach, self.before)
        return history

    def compute(self, read: Reader) -> Floats:
        block = read.block
        defined = block.start + block.size > self.first
        values = self.values(read.recent(self.past, self.before), read) if defined else NOTHING
        if len(values) < block.size:
            return np.concatenate((np.zeros(block.size - len(values)), values))
        return values[-block.size :]

    def values(self, x: Floats, read: Reader) -> Floats:
        """Values that end with the block's. At least one of them is defined."""
        raise NotImplementedError

    def smoothed(self, kernel: Kernel, x: Floats, read: Reader, part: str = "") -> Floats:
        levels, period = read.carried.levels, self.period
        if (self, part) in levels:
            x = x[-(read.block.size + period) :]
            displaced = x[:period].copy()
            x[:period] = levels[self, part] - self.weight * read.block.moved
            line = kernel(x, period)
            x[:period] = displaced
        else:
            line = kernel(x, period)
        levels[self, part] = float(line[-1])
        return line


class Shift(Indicator):
    picks, lag = True, 0

    def values(self, x: Floats, read: Reader) -> Floats:
        return x[: -self.period]


def in_two_parts(average: Kernel, x: Floats, period: int) -> Floats:
    """The running sum of the whole parts is exact, so that a large value leaves no trace behind it."""
    whole = np.rint(x)
    return average(whole, period) + average(x - whole, period)


def mean_deviation(x: Floats, period: int) -> Floats:
    return vector_ta.deviation(x, period, 1)  # which is its number for the mean absolute deviation


class Sma(Indicator):
    kernel = staticmethod(vector_ta.sma)

    def values(self, x: Floats, read: Reader) -> Floats:
        return self.kernel(x, self.period) if self.line.whole else in_two_parts(self.kernel, x, self.period)


class Wma(Sma):
    kernel = staticmethod(vector_ta.wma)


class MeanDeviation(Indicator):
    follows = False

    def values(self, x: Floats, read: Reader) -> Floats:
        return mean_deviation(x, self.period)


class Ema(Indicator):
    def values(self, x: Floats, read: Reader) -> Floats:
        return self.smoothed(vector_ta.ema, x, read)


class Rma(Indicator):
    def values(self, x: Floats, read: Reader) -> Floats:
        return self.smoothed(vector_ta.wilders, x, read)


class Lead(Indicator):
    """One ema less a slower one, which `apo` gives in a third of the time of two `ema` calls.

    It takes no state, so it starts FORGOTTEN periods before the block, by when its seed weighs
    e**-40: less than rounding.
    """

    FORGOTTEN, LONGEST = 20, 500
    follows = False

    def __init__(self, line: Line, fast: int, slow: int) -> None:
        super().__init__(line, slow)
        self.fast = fast

    def reach(self) -> int:
        return self.FORGOTTEN * (self.period + 1)

    def values(self, x: Floats, read: Reader) -> Floats:
        lead = vector_ta.apo(x, self.fast, self.period)
        if len(x) < read.block.size + self.before:  # the contract's own seed still counts
            head = x[: self.before]
            lead[: self.before] = vector_ta.ema(head, self.fast) - vector_ta.ema(head, self.period)
        return lead


class Highest(Indicator):
    """`donchian` finds both extremes, and takes as long whatever the other one's input."""

    picks, edge = True, 0

    def __init__(self, line: Line, period: int, shift: int = 0) -> None:
        """A channel of the bars before is read from the input's history, and needs none of its own."""
        self.shift, self.lag = shift, shift - 1
        super().__init__(line, period)

    def reach(self) -> int:
        return self.period + self.shift

    def values(self, x: Floats, read: Reader) -> Floats:
        x = x[: len(x) - self.shift]
        return vector_ta.donchian(x, x, self.period)[self.edge]


class Lowest(Highest):
    edge = 2


class Rsi(Indicator):
    """From two Wilder averages, because `vector_ta.rsi` does not give away the state to carry."""

    follows, lag = False, 0

    def __init__(self, line: Line, period: int) -> None:
        super().__init__(line, period)
        self.offset = 50.0

    def values(self, x: Floats, read: Reader) -> Floats:
        moves = np.empty(len(x))
        np.subtract(x[1:], x[:-1], out=moves[1:])
        moves[0] = np.nan  # the kernel starts after it, or the carried level takes its place
        lead = self.smoothed(vector_ta.wilders, moves, read, "lead")[self.period :]  # up - down
        moved = self.smoothed(vector_ta.wilders, np.abs(moves, out=moves), read, "moved")[self.period :]
        if moved.min() > FAINT:
            lead /= moved
        elif self.period == 1:  # both are 0 at a bar that does not move
            lead = np.sign(lead)
        else:  # while nothing moves both shrink alike, so their ratio stays what it last was
            clear = moved > FAINT
            ratios = np.append(read.carried.levels.get((self, "ratio"), 0.0), lead[clear] / moved[clear])
            lead = ratios[clear.cumsum()]
        read.carried.levels[self, "ratio"] = float(lead[-1])
        lead *= 50
        return lead


class TrueRange(Indicator):
    follows, picks = False, True

    def __init__(self, high: Line, low: Line, close: Line) -> None:
        super().__init__(close, 1)
        self.high, self.low, self.inputs = high, low, (self.past, high, low)

    def values(self, x: Floats, read: Reader) -> Floats:
        high, low = read[self.high], read[self.low]
        before = x[:-1] if len(x) > len(low) else np.append(low[0], x[:-1])
        return np.maximum(high, before) - np.minimum(low, before)


class RoughStddev(Indicator):
    """VectorTA's variance is a difference of large squares, too coarse to settle a near tie.

    So it stands only in a comparison, which asks for `slack`, and for the few bars within it again.
    """

    follows = False

    def values(self, x: Floats, read: Reader) -> Floats:
        return vector_ta.stddev(x, self.period, 1.0)

    def slack(self, read: Reader) -> float:
        known, key = read.block.known, self.past
        if (key, "square") not in known:
            known[key, "square"] = float(max(known[key].max(), -known[key].min())) ** 2
        square = known[key, "square"]
        exact_sums = self.line.whole and self.period * square < 2**53
        return ((8 if exact_sums else 8 * len(known[key])) * EPSILON * square) ** 0.5

    def at(self, rows: Ints, read: Reader) -> Floats:
        """At some defined bars of the block, each from its own window."""
        windows = sliding_window_view(read[self.past], self.period)
        rows, step = rows + (len(windows) - read.block.size), max(1, WINDOW_CELLS // self.period)
        parts = (windows[rows[start : start + step]] for start in range(0, len(rows), step))
        return np.concatenate([(part - part[:, -1:]).std(axis=1) for part in parts])


class Stddev(Indicator):
    """In NumPy, for a value that is passed on.

    The input is cut into rows of one period. A window is the head of a row and the rest of the row
    before, and is summed as distances from that row's first value, so nothing large cancels.
    """

    follows = False

    def values(self, x: Floats, read: Reader) -> Floats:
        rows = np.pad(x, (0, -len(x) % self.period), "edge").reshape(-1, self.period)
        heads, rests = rows - rows[:, :1], rows[:-1, :0:-1] - rows[1:, :1]

        def means(heads: Any, rests: Any) -> Floats:
            sums = heads.cumsum(axis=1)
            sums[1:, :-1] += rests.cumsum(axis=1)[:, ::-1]
            return sums.ravel()[: len(x)] / self.period

        return np.sqrt(np.maximum(means(heads**2, rests**2) - means(heads, rests) ** 2, 0))
