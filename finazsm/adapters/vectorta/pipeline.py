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
from finazsm.adapters.vectorta.signals import Signal, joined, read_all
from finazsm.market.bars import Bars, Ints
from finazsm.trading import ledger
from finazsm.trading.contract import Execution, Strategy
from finazsm.trading.ledger import Fills, Intents

BLOCK = 32_768  # bars, for one backtest
SWEEP_BLOCK = 16_384  # shorter, because every period's line has to stay in the cache
GROUP = 32  # candidates that go through the ledger together
SWEEP_CELLS = 1 << 25  # the most indicator values that a sweep holds at a time
WORTH_A_PROCESS = 20_000_000  # candidate-bars, below which starting one costs more than it saves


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


class Pipeline(Adapter):
    distributions = ("vector-ta",)
    settings: tuple[str, ...] = ("Works in cache-sized blocks; a sweep computes each distinct period once.",)

    def indicators(self, data: Bars, strategy: Strategy) -> list[tuple[Lines, int]]:
        feed = _feed(strategy)
        return [(feed.lines(strategy), start) for start in _blocks(feed, data, BLOCK)]

    def signals(self, data: Bars, strategy: Strategy, features: list[tuple[Lines, int]]) -> Intents:
        signal = Signal(strategy)
        return joined([signal.read(lines, start) for lines, start in features])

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
        return joined(parts)

    def checkpoint(self, data: Bars, strategy: Strategy) -> Checkpoint:
        feed, signal = Feed([strategy]), Signal(strategy)
        bar, change = self._intents(data, feed, signal)
        unfilled = (bar == len(data) - 1) & (self.terms.execution is Execution.NEXT_OPEN)
        return Checkpoint(feed, signal, Intents(bar[unfilled] - len(data), change[unfilled]), len(data))

    def resume(self, state: Checkpoint, bars: Bars) -> Fills:
        intents = joined([state.pending, self._intents(bars, state.feed, state.signal)])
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
        # In this order, one candidate's first line is still in the cache for the next.
        order = sorted(range(len(candidates)), key=lambda i: tuple(candidates[i].params.values()))
        # Batch kernels run on rayon's threads, which hang in a forked worker: they are for one core only.
        feed, signals = Feed(candidates, batch=self.cores == 1), [Signal(candidates[i]) for i in order]
        totals = np.zeros((len(candidates), 3), np.int64)
        for start in _blocks(feed, data, min(SWEEP_BLOCK, SWEEP_CELLS // len(feed.periods))):
            for first in range(0, len(signals), GROUP):
                group = signals[first : first + GROUP]
                lines = [feed.lines(signal.strategy) for signal in group]
                self.lap("indicators")
                intents, counts = read_all(group, lines, start)
                self.lap("signals")
                totals[order[first : first + GROUP]] += ledger.summarise_each(
                    intents, counts, data, self.terms, last_close
                )
                self.lap("simulate")
        return totals


class Serial(Pipeline):
    """The reference for asking what more cores give a sweep."""

    settings = (*Pipeline.settings, "Sweeps in one process, whatever BENCH_CPUS allows.")

    def sweep(self, data: Bars, candidates: Sequence[Strategy], last_close: int) -> Ints:
        return self._sweep(data, candidates, last_close)
