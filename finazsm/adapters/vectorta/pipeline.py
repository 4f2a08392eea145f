"""VTA_PIPELINE: VectorTA's indicators, NumPy signals and the vectorised ledger.

The series is worked through in blocks that stay in the CPU's cache, so no temporary is as long as
the series. Signals are kept as the few bars at which the target changes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from multiprocessing import get_context
from multiprocessing.connection import Connection

import numpy as np

from finazsm.adapters.protocol import Adapter
from finazsm.adapters.vectorta.features import CrossFeed, Feed, Lines
from finazsm.market.bars import Bars, Ints
from finazsm.trading import ledger
from finazsm.trading.contract import RULES, TIE, Execution, Strategy
from finazsm.trading.ledger import Fills, Intents

BLOCK = 32_768  # bars, for one backtest
SWEEP_BLOCK = 131_072  # longer, because each candidate pays NumPy's call overhead once a block
SWEEP_CELLS = 1 << 25  # the most indicator values that a sweep holds at a time
WORTH_A_PROCESS = 20_000_000  # candidate-bars, below which starting one costs more than it saves


def _conditions(strategy: Strategy, lines: Lines) -> tuple[np.ndarray, np.ndarray]:
    """Where the strategy enters and where it leaves. An undefined line is NaN, so neither."""
    match strategy.id:
        case "P01" | "P02":
            lead = lines["lead"] if "lead" in lines else lines["fast"] - lines["slow"]
            return lead > TIE, lead < -TIE
        case "P04":
            rsi, p = lines["rsi"], strategy.params
            return rsi < p["lower"] - TIE, rsi > p["upper"] + TIE
        case "P06":
            return lines["lower"] - lines["close"] > TIE, lines["close"] - lines["middle"] > TIE
    return lines["close"] > lines["upper"], lines["lower"] > lines["close"]  # whole ticks: no near ties


@dataclass
class Signal:
    """One candidate's target, carried from block to block."""

    strategy: Strategy
    target: int = 0

    def read(self, lines: Lines, start: int) -> Intents:
        """The changes of target in a block that begins at bar `start`."""
        enter, leave = _conditions(self.strategy, lines)
        # Only the first bar of each run of a condition can change the target.
        onset = enter | leave
        onset[1:] &= enter[1:] ^ enter[:-1] | leave[1:] ^ leave[:-1]
        bar = onset.nonzero()[0]
        targets = np.empty(len(bar) + 1, np.int64)
        targets[0] = self.target
        targets[1:] = np.where(enter[bar], 1, RULES[self.strategy.id].leave_target)
        self.target = int(targets[-1])
        change = targets[1:] - targets[:-1]
        moved = change.nonzero()[0]
        return Intents(bar[moved] + start, change[moved])


@dataclass
class Checkpoint:
    """All that the past leaves to the future. With unlimited cash, no fill depends on the balance."""

    feed: Feed
    signal: Signal
    pending: Intents  # the order left by the last close, at bar -1
    bars: int


def _feed(strategy: Strategy) -> Feed:
    """For a run that will not be continued."""
    return (
        CrossFeed(strategy) if strategy.id == "P01" and strategy.params["slow"] <= 500 else Feed([strategy])
    )


def _blocks(feed: Feed, bars: Bars, size: int) -> Iterator[int]:
    size = max(size, feed.reach)
    for start in range(0, len(bars), size):
        feed.advance(bars, start, start + size)
        yield start


def _joined(parts: Sequence[Intents]) -> Intents:
    return Intents(*map(np.concatenate, zip(*parts, strict=True)))


class Pipeline(Adapter):
    distributions = ("vector-ta",)
    settings: tuple[str, ...] = ("Works in cache-sized blocks; a sweep computes each distinct period once.",)

    def indicators(self, data: Bars, strategy: Strategy) -> list[tuple[Lines, int]]:
        feed = _feed(strategy)
        return [(feed.lines(strategy), start) for start in _blocks(feed, data, BLOCK)]

    def signals(self, data: Bars, strategy: Strategy, features: list[tuple[Lines, int]]) -> Intents:
        signal = Signal(strategy)
        return _joined([signal.read(lines, start) for lines, start in features])

    def simulate(self, data: Bars, targets: Intents) -> Fills:
        return ledger.fill(targets, data, self.terms)

    def backtest(self, data: Bars, strategy: Strategy) -> Fills:
        return self.from_targets(data, self._intents(data, _feed(strategy), Signal(strategy)))

    def _intents(self, bars: Bars, feed: Feed, signal: Signal) -> Intents:
        parts = []
        for start in _blocks(feed, bars, BLOCK):
            lines = feed.lines(signal.strategy)
            self.lap("indicators")
            parts.append(signal.read(lines, start))
            self.lap("signals")
        return _joined(parts)

    def checkpoint(self, data: Bars, strategy: Strategy) -> Checkpoint:
        feed, signal = Feed([strategy]), Signal(strategy)
        bar, change = self._intents(data, feed, signal)
        unfilled = (bar == len(data) - 1) & (self.terms.execution is Execution.NEXT_OPEN)
        return Checkpoint(feed, signal, Intents(bar[unfilled] - len(data), change[unfilled]), len(data))

    def resume(self, state: Checkpoint, bars: Bars) -> Fills:
        intents = _joined([state.pending, self._intents(bars, state.feed, state.signal)])
        fills = self.from_targets(bars, intents)
        fills["bar"] += state.bars
        return fills

    def sweep(self, data: Bars, candidates: Sequence[Strategy], last_close: int) -> Ints:
        shares = max(1, min(self.cores, len(candidates), len(candidates) * len(data) // WORTH_A_PROCESS))

        def send(share: int, pipe: Connection) -> None:
            pipe.send(self._sweep(data, candidates[share::shares], last_close))

        workers, context = [], get_context("fork")  # forked, they start at once and share the bars
        for share in range(1, shares):
            receiver, sender = context.Pipe(duplex=False)
            worker = context.Process(target=send, args=(share, sender), daemon=True)
            worker.start()
            sender.close()
            workers.append((share, worker, receiver))
        totals = np.empty((len(candidates), 3), np.int64)
        totals[::shares] = self._sweep(data, candidates[::shares], last_close)
        for share, worker, receiver in workers:
            totals[share::shares] = receiver.recv()
            worker.join()
        return totals

    def _sweep(self, data: Bars, candidates: Sequence[Strategy], last_close: int) -> Ints:
        # Batch kernels run on rayon's threads, which hang in a forked worker: they are for one core only.
        feed, signals = Feed(candidates, batch=self.cores == 1), [Signal(c) for c in candidates]
        totals = np.zeros((len(candidates), 3), np.int64)
        for start in _blocks(feed, data, min(SWEEP_BLOCK, SWEEP_CELLS // len(feed.periods))):
            summaries = []
            for signal in signals:
                lines = feed.lines(signal.strategy)
                self.lap("indicators")
                intents = signal.read(lines, start)
                self.lap("signals")
                summaries.append(ledger.summarise(self.simulate(data, intents), last_close))
                self.lap("simulate")
            totals += summaries
        return totals


class Serial(Pipeline):
    """The reference for asking what more cores give a sweep."""

    settings = (*Pipeline.settings, "Sweeps in one process, whatever BENCH_CPUS allows.")

    def sweep(self, data: Bars, candidates: Sequence[Strategy], last_close: int) -> Ints:
        return self._sweep(data, candidates, last_close)
