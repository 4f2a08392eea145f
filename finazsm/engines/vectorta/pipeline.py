"""VTA_PIPELINE: VectorTA's indicators, NumPy signals and the vectorised ledger.

The series is worked through in blocks that stay in the CPU's cache, so no temporary is as long as
the series. Signals are kept as the few bars at which the target changes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing import get_context
from multiprocessing.connection import Connection

import numpy as np

from finazsm.engines.protocol import Adapter
from finazsm.engines.vectorta.feed import Feed, kept_lines, within_floats
from finazsm.engines.vectorta.indicators import Stddev
from finazsm.engines.vectorta.lines import Block, Line
from finazsm.engines.vectorta.signals import Rule, Signal, joined, read_all, rules_of
from finazsm.errors import BadInput
from finazsm.language.model import Frozen, Strategy
from finazsm.market.bars import Bars, Ints
from finazsm.trading import ledger
from finazsm.trading.contract import Execution
from finazsm.trading.ledger import Fills, Intents

Targets = list[Intents]  # each asset's

BLOCK = 16_384  # bars, for one backtest
SWEEP_BLOCK = 16_384  # shorter, because every period's line has to stay in the cache
GROUP = 32  # candidates that go through the ledger together
SWEEP_CELLS = 1 << 25  # the most indicator values that a sweep holds at a time
WORTH_A_PROCESS = 20_000_000  # candidate-bars, below which starting one costs more than it saves


@dataclass
class Checkpoint:
    """All that one asset's past leaves to its future. With unlimited cash, no fill depends on a balance."""

    feed: Feed
    signal: Signal
    pending: Intents  # the order left by the last close, at bar -1
    stamps: int  # so far, of all assets


@lru_cache(64)
def _compiled(strategy: Frozen) -> tuple[Rule, list[Line]]:
    (rule,) = rules_of([strategy.thawed()], strategy.decimals)
    return rule, kept_lines(rule.lines)


def _begun(data: Bars, strategy: Strategy) -> list[tuple[Bars, Feed, Signal]]:
    rule, lines = _compiled(strategy.frozen(data.decimals))
    return [(bars, Feed(lines), Signal(rule)) for bars in data.assets]


class Pipeline(Adapter):
    distributions = ("vector-ta",)
    settings: tuple[str, ...] = (
        "Works in cache-sized blocks; a sweep computes each distinct period once.",
        "A process translates a strategy once, so warm modes do that before the clock starts.",
    )

    def remarks(self, strategy: Strategy) -> Iterator[str]:
        (rule,) = rules_of([strategy], 0)
        if any(isinstance(line, Stddev) for line in kept_lines(rule.lines)):
            yield "A stddev that is not simply compared is worked out in NumPy: VectorTA's is too coarse."

    @within_floats()
    def indicators(self, data: Bars, strategy: Strategy) -> list[tuple[Rule, list[Block]]]:
        return [
            (signal.rule, list(feed.blocks(bars, BLOCK))) for bars, feed, signal in _begun(data, strategy)
        ]

    @within_floats()
    def signals(self, data: Bars, strategy: Strategy, features: list[tuple[Rule, list[Block]]]) -> Targets:
        return [joined(list(map(Signal(rule).read, blocks))) for rule, blocks in features]

    def simulate(self, data: Bars, targets: Targets) -> Fills:
        terms = self.terms
        self.applied = {"execution": terms.execution, "quantity": terms.quantity, "fee_bps": terms.fee_bps}
        each = [ledger.fill(own, bars, terms) for own, bars in zip(targets, data.assets, strict=True)]
        if not data.shares_dates:
            for fills, numbers in zip(each, data.bar_numbers, strict=True):
                fills["bar"] = numbers[fills["bar"]]
        return ledger.merged(each) if data.symbols else each[0]

    def backtest(self, data: Bars, strategy: Strategy) -> Fills:
        return self.from_targets(data, [self._intents(*run) for run in _begun(data, strategy)])

    @within_floats()
    def _intents(self, bars: Bars, feed: Feed, signal: Signal) -> Intents:
        parts = []
        for block in feed.blocks(bars, BLOCK):
            self.lap("indicators")
            parts.append(signal.read(block))
            self.lap("signals")
        return joined(parts)

    def checkpoint(self, data: Bars, strategy: Strategy) -> list[Checkpoint]:
        states = []
        for bars, feed, signal in _begun(data, strategy):
            bar, change = self._intents(bars, feed, signal)
            unfilled = (bar == len(bars) - 1) & (self.terms.execution is Execution.NEXT_OPEN)
            pending = Intents(bar[unfilled] - len(bars), change[unfilled])
            states.append(Checkpoint(feed, signal, pending, len(data)))
        return states

    def resume(self, state: list[Checkpoint], bars: Bars) -> Fills:
        targets = []
        for own, asset in zip(state, bars.assets, strict=True):
            earlier = own.feed.bars
            bar, change = self._intents(asset, own.feed, own.signal)
            targets.append(joined([own.pending, Intents(bar - earlier, change)]))
        fills = self.from_targets(bars, targets)
        fills["bar"] += state[0].stamps
        return fills

    def sweep(self, data: Bars, candidates: Sequence[Strategy], last_close: int | Ints) -> Ints:
        cells = len(candidates) * len(data) * len(data.assets)
        shares = max(1, min(self.cores, len(candidates), cells // WORTH_A_PROCESS))

        def send(share: int, pipe: Connection) -> None:
            try:
                pipe.send(self._sweep(data, candidates[share::shares], last_close))
            except BadInput as error:
                pipe.send(error)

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
            answer = receiver.recv()
            worker.join()
            if isinstance(answer, BadInput):
                raise answer
            totals[share::shares] = answer
        return totals

    @within_floats()
    def _sweep(self, data: Bars, candidates: Sequence[Strategy], last_close: int | Ints) -> Ints:
        # In this order, one candidate's first line is still in the cache for the next.
        order = sorted(range(len(candidates)), key=lambda i: tuple(candidates[i].params.values()))
        rules = rules_of([candidates[i] for i in order], data.decimals, sweep=True)
        lines = kept_lines([line for rule in rules for line in rule.lines])
        size = min(SWEEP_BLOCK, SWEEP_CELLS // max(len(lines), 1))
        totals = np.zeros((len(candidates), 3), np.int64)
        for bars, mark in zip(data.assets, np.atleast_1d(last_close), strict=True):
            signals = [Signal(rule) for rule in rules]
            # Batch kernels run on rayon's threads, which hang in a forked worker: they are for one core only.
            for block in Feed(lines, batch=self.cores == 1).blocks(bars, size, reuse=True):
                self.lap("indicators")
                for first in range(0, len(signals), GROUP):
                    intents, counts = read_all(signals[first : first + GROUP], block)
                    self.lap("signals")
                    totals[order[first : first + GROUP]] += ledger.summarise_each(
                        intents, counts, bars, self.terms, mark
                    )
                    self.lap("simulate")
        return totals


class Serial(Pipeline):
    """The reference for asking what more cores give a sweep."""

    settings = (*Pipeline.settings, "Sweeps in one process, whatever BENCH_CPUS allows.")

    def sweep(self, data: Bars, candidates: Sequence[Strategy], last_close: int | Ints) -> Ints:
        return self._sweep(data, candidates, last_close)
