"""The indicators that some lines read, computed for one asset, one block of bars after another."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import vector_ta

from finazsm.engines.vectorta.graph import OPERATORS, Graph
from finazsm.engines.vectorta.indicators import Sma
from finazsm.engines.vectorta.library import Kernels
from finazsm.engines.vectorta.lines import Block, Carried, History, Line, Reader
from finazsm.errors import BadInput
from finazsm.language.tree import Node, walk
from finazsm.market.bars import Bars, Floats
from finazsm.runtime.market_arrays import MarketArrays


def kept_lines(roots: Iterable[Line]) -> list[Line]:
    """Those that the roots read and that are computed once a block, each after its inputs."""
    seen: dict[Line, None] = {}

    def visit(lines: Iterable[Line]) -> None:
        for line in lines:
            if line not in seen:
                visit(line.inputs)
                seen[line] = None

    visit(roots)
    return [line for line in seen if line.kept]


class Feed:
    def __init__(self, lines: list[Line], batch: bool = False) -> None:
        """With `batch`, simple averages whose periods lie close together come from one kernel call.

        `ema_batch` is of no use: with one input for all periods, it cannot carry each average's level.
        """
        self.lines, self.carried = lines, Carried()
        self.reach = max([line.reach for line in lines if isinstance(line, History)], default=0)
        self.batches = _dense_averages(lines) if batch else {}
        self.bars = self.origin = 0  # how many it has been given, and the last block's first close

    def blocks(self, bars: Bars, size: int, reuse: bool = False) -> Iterator[Block]:
        """The bars follow any that it was given before.

        With `reuse`, a block gives up each line just before the next computes it, in the same memory.
        Were all freed at once, glibc would return their pages, and every block would map them again.
        """
        spent: dict[Line, Floats] = {}
        count = max(1, round(len(bars) / max(size, self.reach)))
        size = max(1, -(-len(bars) // count))  # all alike: a short last block would cost as many calls
        for row in range(0, len(bars), size):
            origin, length = int(bars.close[row]), min(size, len(bars) - row)
            block = Block(bars, slice(row, row + length), self.bars, length, origin, origin - self.origin)
            self.bars, self.origin = self.bars + length, origin
            read, known = Reader(block, self.carried), block.known
            for line in self.lines:
                if line not in known:
                    spent.pop(line, None)
                    known[line] = line.compute(read)
                    read.clear()
                if line in self.batches:
                    for average in self.batches[line]:
                        spent.pop(average, None)
                    _batched(known[line], self.batches[line], block)
            if reuse:
                spent.clear()
                spent = known
            yield block


def _dense_averages(lines: list[Line]) -> dict[Line, list[Sma]]:
    groups: dict[Line, list[Sma]] = {}
    for line in sorted((line for line in lines if type(line) is Sma), key=lambda line: line.period):
        if line.line.whole:
            groups.setdefault(line.past, []).append(line)
    return {x: own for x, own in groups.items() if 1.5 * len(own) > own[-1].period - own[0].period > 0}


def _batched(x: Floats, averages: list[Sma], block: Block) -> None:
    least, most = averages[0].period, averages[-1].period
    if len(x) >= max(most, block.size):
        rows = vector_ta.sma_batch(x, (least, most, 1))["values"]
        block.known.update({line: rows[line.period - least, -block.size :] for line in averages})


@contextmanager
def within_floats() -> Iterator[None]:
    try:
        with np.errstate(over="raise", invalid="ignore"):
            yield
    except ArithmeticError as error:
        raise BadInput(
            "A value in the strategy grows past 1e308, which VectorTA cannot hold. Scale it down."
        ) from error


def precomputed(bars: Bars, nodes: Sequence[Node]) -> list[dict[Node, Floats]]:
    """For each asset, the values of bound trees on all its bars, for an engine that is fed indicators.

    They are in ticks, and NaN while undefined.
    """
    if all(node.op in OPERATORS for node in walk(nodes)):
        return [_precomputed(asset, nodes) for asset in bars.assets]
    return MarketArrays(bars, Kernels()).lines(nodes)


def _precomputed(bars: Bars, nodes: Iterable[Node]) -> dict[Node, Floats]:
    graph = Graph(bars.decimals)
    lines = {node: graph.maker(node)({}) for node in nodes}
    columns = {node: np.empty(len(bars)) for node in lines}
    with within_floats():
        for block in Feed(kept_lines(lines.values())).blocks(bars, len(bars) or 1):
            read = Reader(block, Carried())
            for node, line in lines.items():
                np.add(read[line], line.base(block.origin), out=columns[node])
                columns[node][: line.first] = np.nan
    return columns
