"""From a block's lines to the few bars at which a target changes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from finazsm.adapters.vectorta.graph import Graph
from finazsm.adapters.vectorta.lines import Block, Carried, Line, Reader
from finazsm.market.bars import Ints
from finazsm.strategy.model import Strategy
from finazsm.strategy.tree import Node, Rules
from finazsm.trading.contract import TIE
from finazsm.trading.ledger import Intents

NO_INTENTS = Intents(np.empty(0, np.int64), np.empty(0, np.int64))
CONDITIONS = Rules._fields[:4]


class Rule(NamedTuple):
    """One candidate's lines."""

    lines: dict[str, Line]  # its conditions by name; for a crossover, `fast` and `slow`
    start: int
    leave_target: int | None = None  # a crossover's, when slow is above fast


def rules_of(candidates: Sequence[Strategy], decimals: int, sweep: bool = False) -> list[Rule]:
    """The candidates are of one strategy."""
    graph, definition = Graph(decimals, leads=not sweep), candidates[0].defined
    trees = {name: tree for name, tree in zip(CONDITIONS, definition.rules, strict=False) if tree}

    def rule(makers: dict[str, Any], one: Strategy, leave_target: int | None = None) -> Rule:
        lines = {name: make(one.params) for name, make in makers.items()}
        return Rule(lines, max([line.first for line in lines.values()]), leave_target)

    if sweep and "stddev" not in definition.ops and (leave_target := _crossover(trees)) is not None:
        sides = dict(zip(("fast", "slow"), map(graph.maker, trees["long"].args), strict=True))
        rules = [rule(sides, one, leave_target) for one in candidates]
        if all(a.weight == b.weight and a.offset == b.offset for a, b in (r.lines.values() for r in rules)):
            return rules
    makers = {name: graph.maker(tree) for name, tree in trees.items()}
    return [rule(makers, one) for one in candidates]


def _crossover(trees: dict[str, Node]) -> int | None:
    """Where the rules are only `a > b` and `b > a`, the target that the second sets."""
    if (long := trees.get("long")) and long.op == ">":
        for name, target in ("short", -1), ("exit_long", 0):
            if trees == {"long": long, name: Node(">", long.args[::-1])}:
                return target
    return None


class Signal:
    """One candidate's target on one asset, carried from block to block."""

    def __init__(self, rule: Rule) -> None:
        self.rule, self.carried, self.target = rule, Carried(), 0

    def read(self, block: Block) -> Intents:
        read = Reader(block, self.carried)
        return self.changes({name: read[line] for name, line in self.rule.lines.items()}, block)

    def changes(self, holds: dict[str, Any], block: Block) -> Intents:
        if (first := self.rule.start - block.start) >= block.size:
            return NO_INTENTS
        if (first := max(first, 0)) > 0:
            holds = {name: own[first:] for name, own in holds.items()}
        bar = _onsets(*holds.values())
        bar, wanted = self._targets(bar, **{name: own[bar] for name, own in holds.items()})
        targets = np.empty(len(bar) + 1, np.int64)
        targets[0], targets[1:] = self.target, wanted
        self.target = int(targets[-1])
        change = targets[1:] - targets[:-1]
        moved = change.nonzero()[0]
        return Intents(bar[moved] + (block.start + first), change[moved])

    def _targets(self, bar: Ints, **holds: Any) -> tuple[Ints, Any]:
        """Some of the bars, at each of which a condition holds, and the target after each."""
        if holds.keys() == {"long", "exit_long"}:
            return bar, ~holds["exit_long"]
        if holds.keys() == {"long", "short"}:
            side = holds["long"].view(np.int8) - holds["short"].view(np.int8)
            return (bar, side) if side.all() else (bar[side != 0], side[side != 0])
        never = np.zeros(len(bar), bool)
        long, short, exit_long, exit_short = (holds.get(name, never) for name in CONDITIONS)
        long, short = long & ~short & ~exit_long, short & ~long & ~exit_short
        is_long = _latched(long, short | exit_long, self.target > 0)
        return bar, is_long - _latched(short, long | exit_short, self.target < 0)


def _onsets(first: Any, *rest: Any) -> Ints:
    """Only a bar at which some condition holds, and some has just changed, can change the target."""
    onset, changed = first if rest else first.copy(), first[1:] ^ first[:-1]
    for holds in rest:
        onset = onset | holds
        changed |= holds[1:] ^ holds[:-1]
    onset[1:] &= changed
    return onset.nonzero()[0]


def _latched(on: Any, off: Any, before: bool) -> Any:
    """1 from each `on` until the next `off`."""
    set_at = on | off
    return np.append(before, on[set_at]).view(np.int8)[set_at.cumsum()]


def read_all(signals: Sequence[Signal], block: Block) -> tuple[Intents, Ints]:
    """Many candidates' changes in a block, one candidate after another, and how many each has."""
    if (leave_target := signals[0].rule.leave_target) is not None:
        return _read_crosses(signals, block, leave_target)
    parts = [signal.read(block) for signal in signals]
    return joined(parts), np.array([len(part.bar) for part in parts])


def joined(parts: Sequence[Intents]) -> Intents:
    return Intents(*map(np.concatenate, zip(*parts, strict=True)))


def _read_crosses(signals: Sequence[Signal], block: Block, leave_target: int) -> tuple[Intents, Ints]:
    """One comparison a bar: unless two lines swap places within a tie, each swap turns the target."""
    size, start, known = block.size, block.start, block.known
    above, swapped = np.empty(size + 1, bool), np.empty(size, bool)
    now, before = above[1:], above[:-1]
    bars, changes = [], []
    for signal in signals:
        a, b = signal.rule.lines.values()
        read = known if a.kept and b.kept else Reader(block, signal.carried)
        fast, slow, held, first = read[a], read[b], signal.target, signal.rule.start - start
        np.greater(fast, slow, now)
        above[0] = held == 1
        if first >= size:
            above[:] = False
        elif opening := held not in (1, leave_target):  # flat, which the first signal turns either way
            above[: max(first, 0) + 1] = not now[max(first, 0)]
        elif first > 0:
            above[: first + 1] = False
        bar = np.not_equal(now, before, swapped).nonzero()[0]
        lead = fast[bar] - slow[bar]
        if len(bar) and np.abs(lead).min() > TIE:
            change = np.where(lead > 0, 1 - leave_target, leave_target - 1)
            if opening:
                change[0] //= 2
            signal.target = 1 if now[-1] else leave_target
        elif len(bar):
            lead, leave = fast - slow, "short" if leave_target else "exit_long"
            bar, change = signal.changes({"long": lead > TIE, leave: lead < -TIE}, block)
            bar = bar - start
        else:
            change = bar
        bars.append(bar)
        changes.append(change)
    return Intents(np.concatenate(bars) + start, np.concatenate(changes)), np.array(list(map(len, bars)))
