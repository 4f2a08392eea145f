"""From a block's lines to the few bars at which a target changes."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from finazsm.engines.vectorta.conditions import Above
from finazsm.engines.vectorta.graph import Graph
from finazsm.engines.vectorta.lines import Block, Carried, Line, Reader
from finazsm.language.definition import CONDITIONS
from finazsm.language.model import Strategy
from finazsm.language.tree import Node
from finazsm.market.bars import Floats, Ints
from finazsm.trading.contract import TIE
from finazsm.trading.ledger import Intents

NO_INTENTS = Intents(np.empty(0, np.int64), np.empty(0, np.int64))
NO_BAR, HELD = np.zeros(1, np.int64), {target: np.full(1, target, np.int8) for target in (-1, 0, 1)}
FEW_TIES, LONG_TIE = 64, 32  # past either, testing every bar of a block is quicker
LONG_ONLY, EITHER_SIDE = ("long", "exit_long"), ("long", "short")


class Rule(NamedTuple):
    """One candidate's lines."""

    names: tuple[str, ...]  # of its conditions
    lines: list[Line]  # those conditions; or for a crossover, the two lines that they compare, or the lead
    start: int
    crossover: bool


def rules_of(candidates: Sequence[Strategy], decimals: int, sweep: bool = False) -> list[Rule]:
    """The candidates are of one strategy. Unless they are a sweep's, there is one."""
    graph, definition = Graph(decimals, leads=not sweep), candidates[0].defined
    trees = {name: tree for name, tree in zip(CONDITIONS, definition.rules, strict=False) if tree}
    names, (first, *rest) = tuple(trees), trees.values()

    def bound(nodes: Iterable[Node], crossover: bool) -> list[Rule]:
        makers = [graph.maker(node) for node in nodes]
        each = ([make(one.params) for make in makers] for one in candidates)
        return [Rule(names, lines, max([line.first for line in lines]), crossover) for lines in each]

    mirrored = first.op == ">" and rest == [Node(">", first.args[::-1])]
    if mirrored and names in (LONG_ONLY, EITHER_SIDE) and "stddev" not in definition.ops:
        rules = bound(first.args, crossover=True)
        if all(a.weight == b.weight and a.offset == b.offset for a, b in (rule.lines for rule in rules)):
            if sweep:
                return rules
            if lead := graph.lead(*rules[0].lines):
                return [rules[0]._replace(lines=[lead])]
    # One run of any other crossover tests every bar: simple averages tie too often for the short cut.
    return bound(trees.values(), crossover=False)


class Signal:
    """One candidate's target on one asset, carried from block to block."""

    def __init__(self, rule: Rule) -> None:
        self.rule, self.carried, self.target = rule, Carried(), 0

    def read(self, block: Block) -> Intents:
        if self.rule.crossover:
            bar, change = self.crosses(block, *_scratch(block.size))
            return Intents(bar + block.start, change)
        read = Reader(block, self.carried)
        return self.changes(*self.targets([read[line] for line in self.rule.lines], block))

    def crosses(self, block: Block, above: Any, now: Any, before: Any, swapped: Any) -> tuple[Ints, Ints]:
        """One comparison a bar: unless two lines swap places within a tie, each swap turns the target.

        Bars are counted from the block's first.
        """
        names, lines, start, _ = self.rule
        if (first := start - block.start) >= block.size:
            return NO_INTENTS
        read = block.known if lines[0].kept and lines[-1].kept else Reader(block, self.carried)
        fast, slow = read[lines[0]], read[lines[1]] if len(lines) > 1 else None
        np.greater(fast, 0.0 if slow is None else slow, now)
        held, leave = self.target, -1 if names == EITHER_SIDE else 0
        above[0] = held == 1
        if opening := held not in (1, leave):  # flat, which the first signal turns either way
            above[: max(first, 0) + 1] = not now[max(first, 0)]
        elif first > 0:
            above[: first + 1] = False
        bar = np.not_equal(now, before, swapped).nonzero()[0]
        if not len(bar):
            return NO_INTENTS
        lead = fast[bar] if slow is None else fast[bar] - slow[bar]
        if np.minimum.reduce(np.abs(lead)) > TIE:
            change = np.empty(len(bar), np.int64)
            change[::2] = turn = 1 - leave if lead[0] > 0 else leave - 1
            change[1::2] = -turn
            if opening:
                change[0] //= 2
            self.target = 1 if now[-1] else leave
            return bar, change
        ties = (np.abs(lead) <= TIE).nonzero()[0]
        if len(ties) > FEW_TIES or not _settled(bar, lead, ties, fast, slow):
            lead = fast if slow is None else fast - slow
            bar, change = self.changes(*self.targets([lead > TIE, lead < -TIE], block))
            return bar - block.start, change
        return self.changes(bar, np.where(lead > 0, 1, -1) if leave else lead > 0)

    def targets(self, holds: list[Any], block: Block) -> tuple[Ints, Any]:
        """The bars at which the conditions may change the target, and the target after each."""
        names, first = self.rule.names, max(self.rule.start - block.start, 0)
        bar = _onsets(first, *holds)
        if names == LONG_ONLY:
            wanted = ~holds[1][bar]
        elif names == EITHER_SIDE:
            wanted = holds[0][bar].view(np.int8) - holds[1][bar].view(np.int8)
            if np.count_nonzero(wanted) < len(bar):
                bar, wanted = bar[wanted != 0], wanted[wanted != 0]
        else:
            at = dict.fromkeys(CONDITIONS, np.zeros(len(bar), bool))
            at |= {name: own[bar] for name, own in zip(names, holds, strict=True)}
            long, short, exit_long, exit_short = at.values()
            long, short = long & ~short & ~exit_long, short & ~long & ~exit_short
            wanted = _latched(long, short | exit_long, self.target > 0)
            wanted -= _latched(short, long | exit_short, self.target < 0)
        bar += block.start
        return bar, wanted

    def changes(self, bar: Ints, wanted: Any) -> Intents:
        targets = np.empty(len(bar) + 1, np.int8)
        targets[0], targets[1:] = self.target, wanted
        self.target = int(targets[-1])
        change = targets[1:] - targets[:-1]
        if np.count_nonzero(change) == len(bar):
            return Intents(bar, change.astype(np.int64))
        moved = (change != 0).nonzero()[0]
        return Intents(bar[moved], change[moved].astype(np.int64))


def _scratch(size: int) -> tuple[Any, ...]:
    above = np.empty(size + 1, bool)
    return above, above[1:], above[:-1], np.empty(size, bool)


def _settled(bar: Ints, lead: Floats, ties: Ints, fast: Floats, slow: Floats | None) -> bool:
    """Move each swap within a tie on to the bar that ends the tie, unless one lasts long."""
    for tie in ties.tolist():
        begins = bar.item(tie)
        for at in range(begins + 1, min(begins + LONG_TIE, len(fast))):
            if abs(gap := fast.item(at) - (0.0 if slow is None else slow.item(at))) > TIE:
                bar[tie], lead[tie] = at, gap
                break
        else:
            return False
    return True


def _onsets(first: int, holds: Any, *rest: Any) -> Ints:
    """From `first` on, the bars at which some condition holds and some has just changed."""
    onset, changed = holds if rest else holds.copy(), holds[1:] ^ holds[:-1]
    for holds in rest:
        onset = onset | holds
        changed |= holds[1:] ^ holds[:-1]
    if first:
        changed[first - 1 : first] = True
        onset[:first] = False
    later = onset[1:]
    later &= changed
    return onset.nonzero()[0]


def _latched(on: Any, off: Any, before: bool) -> Any:
    """1 from each `on` until the next `off`."""
    set_at = on | off
    return np.append(before, on[set_at]).view(np.int8)[set_at.cumsum()]


def read_all(signals: Sequence[Signal], block: Block) -> tuple[Intents, Ints]:
    """Many candidates' changes in a block, one candidate after another, and how many each has."""
    if signals[0].rule.crossover:
        scratch = _scratch(block.size)
        places, changes = zip(*[signal.crosses(block, *scratch) for signal in signals], strict=True)
        crossed = Intents(np.concatenate(places) + block.start, np.concatenate(changes))
        return crossed, np.array(list(map(len, places)))
    bars: list[Any] = []
    targets: list[Any] = []
    last: dict[Any, Any] = {}
    for signal in signals:
        read, lines = Reader(block, signal.carried), signal.rule.lines
        holds = [last[line] if line in last and type(line) is Above else read[line] for line in lines]
        last = dict(zip(lines, holds, strict=True))  # neighbours often share a comparison
        bar, wanted = signal.targets(holds, block)
        bars += NO_BAR, bar  # each candidate's run is led by the target that it held
        targets += HELD[signal.target], wanted
        if len(bar):
            signal.target = int(wanted[-1])
    bar, target = np.concatenate(bars), np.concatenate(targets)
    change = target[1:] - target[:-1]
    ends = np.cumsum([len(part) + 1 for part in bars[1::2]]) - 1
    change[ends[:-1]] = 0
    moved = (change != 0).nonzero()[0]
    counts = np.diff(moved.searchsorted(ends), prepend=0)
    return Intents(bar[1:][moved], change[moved].astype(np.int64)), counts


def joined(parts: Sequence[Intents]) -> Intents:
    if len(parts) < 2:
        return parts[0] if parts else NO_INTENTS
    return Intents(*map(np.concatenate, zip(*parts, strict=True)))
