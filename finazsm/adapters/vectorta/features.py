"""The lines that each strategy reads, computed by VectorTA one block of bars after another.

VectorTA's kernels take whole arrays and keep no state. A window needs only the bars before the
block. A recursive average is carried over by putting `period` copies of its last value before the
block, which the kernel then takes for its seed. Prices are counted from the block's first close:
differences stay the same, and rounding errors stay far below the contract's tie.
"""

from collections.abc import Callable, Sequence

import numpy as np
import vector_ta
from numpy.lib.stride_tricks import sliding_window_view

from finazsm.market.bars import Bars, Floats, Ints
from finazsm.trading.contract import PERIODS, TIE, Strategy

Kernel = Callable[[Floats, int], Floats]
Lines = dict[str, Floats]
EPSILON = float(np.finfo(np.float64).eps)


class Feed:
    """Indicator state for candidates of one strategy. Each distinct line is computed once a block."""

    def __init__(self, candidates: Sequence[Strategy], batch: bool = False) -> None:
        """With `batch`, simple averages whose periods lie close together come from one kernel call.

        `ema_batch` is of no use: with one input for all periods, it cannot carry each average's level.
        """
        self.periods = sorted({v for c in candidates for name, v in c.params.items() if name in PERIODS})
        self.reach = self.periods[-1]
        dense = 1.5 * len(self.periods) > self.reach - self.periods[0]
        self.batched = batch and dense and candidates[0].id == "P02"
        self.columns = ("close", "high", "low") if candidates[0].id == "P11" else ("close",)
        self.tails: dict[str, Ints] = dict.fromkeys(self.columns, np.empty(0, np.int64))
        self.levels: dict[tuple[str, int], float] = {}  # each recursive average's last value
        self.origin = 0
        self.before = 0  # how many earlier bars stand before the block in `prices`
        self.prices: Lines = {}
        self.known: dict[tuple[str, float], Floats] = {}

    def advance(self, bars: Bars, start: int, stop: int) -> None:
        """Move on to the next block. Every candidate's `lines` must be read in every block."""
        shift, self.origin = int(bars.close[start]) - self.origin, int(bars.close[start])
        for key in self.levels:
            if key[0] == "ema":
                self.levels[key] -= shift
        self.known = {}
        self.before = len(self.tails["close"])
        for name in self.columns:
            ticks = getattr(bars, name)[start:stop]
            prices = self.prices[name] = np.empty(self.before + len(ticks))
            prices[: self.before] = self.tails[name]
            prices[self.before :] = ticks
            prices -= self.origin
            self.tails[name] = np.concatenate((self.tails[name], ticks[-self.reach :]))[-self.reach :]
        if self.batched and len(self.prices["close"]) >= self.reach:
            rows = vector_ta.sma_batch(self.prices["close"], (self.periods[0], self.reach, 1))["values"]
            for period in self.periods:
                line = rows[period - self.periods[0]]
                line[: period - 1] = np.nan
                self.known["sma", period] = line[self.before :]

    def lines(self, strategy: Strategy) -> Lines:
        """The block's values of each line that the strategy reads, prices counted from `origin`."""
        p, close = strategy.params, self.prices["close"][self.before :]
        match strategy.id:
            case "P01":
                return {"fast": self._line("ema", p["fast"]), "slow": self._line("ema", p["slow"])}
            case "P02":
                return {"fast": self._line("sma", p["fast"]), "slow": self._line("sma", p["slow"])}
            case "P04":
                return {"rsi": self._line("rsi", p["period"])}
            case "P06":
                middle = self._line("sma", p["period"])
                return {"close": close, "middle": middle, "lower": self._lower_band(p["period"], p["k"])}
        upper, lower = self._line("highest", p["entry"]), self._line("lowest", p["exit"])
        if (undefined := max(p["entry"], p["exit"]) - self.before) > 0:
            upper, lower = upper.copy(), lower.copy()
            upper[:undefined] = lower[:undefined] = np.nan
        return {"close": close, "upper": upper, "lower": lower}

    def _line(self, name: str, period: int) -> Floats:
        if (name, period) not in self.known:
            close = self.prices["close"]
            line = self._compute(name, period) if len(close) >= period else np.full(len(close), np.nan)
            self.known[name, period] = line[len(line) - (len(close) - self.before) :]
        return self.known[name, period]

    def _compute(self, name: str, period: int) -> Floats:
        """Values that end with the block's."""
        close = self.prices["close"]
        match name:
            case "ema":
                return self._smoothed("ema", vector_ta.ema, close, period)
            case "sma":
                return vector_ta.sma(close, period)
            case "stddev":
                return vector_ta.stddev(close, period, 1.0)
            case "rsi":
                return self._rsi(close, period)
        upper, _, lower = vector_ta.donchian(self.prices["high"], self.prices["low"], period)
        return np.concatenate(([np.nan], (upper if name == "highest" else lower)[:-1]))

    def _smoothed(self, name: str, kernel: Kernel, x: Floats, period: int) -> Floats:
        if (name, period) in self.levels:
            x = x[len(x) - (len(self.prices["close"]) - self.before) - period :]
            displaced = x[:period].copy()
            x[:period] = self.levels[name, period]
            line = kernel(x, period)
            x[:period] = displaced
        else:
            line = kernel(x, period)
            line[: period - 1] = np.nan  # VectorTA's ema gives a running mean here
        self.levels[name, period] = float(line[-1])
        return line

    def _rsi(self, close: Floats, period: int) -> Floats:
        """From two Wilder averages, because `vector_ta.rsi` does not give away the state to carry."""
        if len(close) <= period:
            return np.full(len(close), np.nan)
        moves = np.empty(len(close))
        np.subtract(close[1:], close[:-1], out=moves[1:])
        moves[0] = np.nan  # the kernel starts after it, or the carried level takes its place
        lead = self._smoothed("lead", vector_ta.wilders, moves, period)  # up - down
        moved = self._smoothed("moved", vector_ta.wilders, np.abs(moves, out=moves), period)  # up + down
        np.divide(lead, moved, out=lead, where=moved != 0)
        lead += 1
        lead *= 50
        return lead

    def _lower_band(self, period: int, k: float) -> Floats:
        """VectorTA's variance is a difference of large squares, too coarse to settle a near tie with
        the close. Those few bars are worked out again from their own windows."""
        close = self.prices["close"]
        lower = self._line("stddev", period) * -k
        lower += self._line("sma", period)
        square = max(close.max(), -close.min()) ** 2
        roundings = 8 if period * square < 2**53 else 8 * len(close)  # below 2**53 its sums are exact
        slack = k * (roundings * EPSILON * square) ** 0.5 + 2 * TIE
        gap = lower - close[self.before :]
        doubts = np.flatnonzero(np.abs(gap, out=gap) < slack)
        for start in range(0, len(doubts), step := max(1, 2**20 // period)):
            at = doubts[start : start + step]
            windows = sliding_window_view(close, period)[at + self.before - period + 1]
            offsets = windows - windows[:, -1:]
            lower[at] = windows[:, -1] + (offsets.mean(axis=1) - k * offsets.std(axis=1))
        return lower


class CrossFeed(Feed):
    """For one run of P01, which reads only the lead of one average over the other.

    VectorTA's `apo` gives that lead in a third of the time of two `ema` calls, but takes no state. So
    it starts FORGOTTEN periods before the block, by when its seed weighs e**-40: less than rounding.
    """

    FORGOTTEN = 20

    def __init__(self, strategy: Strategy) -> None:
        super().__init__([strategy])
        self.reach = self.FORGOTTEN * (self.reach + 1)

    def lines(self, strategy: Strategy) -> Lines:
        if self.before < self.reach:  # the contract's own seed still counts
            return super().lines(strategy)
        lead = vector_ta.apo(self.prices["close"], strategy.params["fast"], strategy.params["slow"])
        return {"lead": lead[self.before :]}


def precomputed(bars: Bars, strategy: Strategy) -> Lines:
    """The strategy's lines over a whole series, in ticks, for an engine that is fed indicators.

    P01, P02: fast, slow. P04: rsi. P06: lower, middle. P11: upper, lower, of the bars before.
    Each is NaN while undefined.
    """
    feed = Feed([strategy])
    feed.advance(bars, 0, len(bars))
    lines = feed.lines(strategy)
    return {name: x if name == "rsi" else x + feed.origin for name, x in lines.items() if name != "close"}
