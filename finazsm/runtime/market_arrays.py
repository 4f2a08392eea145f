"""The array evaluator on one asset or many, each on its own bars, with the lines that read other assets."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from finazsm.language.model import Program
from finazsm.language.tree import Node, walk
from finazsm.market.bars import Bars, Floats, Ints
from finazsm.runtime import array_periods, shared_code
from finazsm.runtime.arrays import (
    INDICATORS,
    Arrays,
    Bools,
    Centred,
    Features,
    Library,
    data_starts,
    worth_storing,
)
from finazsm.trading.contract import TIE

KEPT_CELLS = 1 << 26  # bars x lines that a sweep keeps for an asset
KEPT_ASSETS = 4  # a sweep over more assets keeps no more cells than one over so many
RANKED_CELLS = 1 << 16  # sorted at a time, so that they stay in the processor's cache


class Signals(NamedTuple):
    """What each close asks for, or None where the strategy has no such rule. Treat them as read-only.

    `long` holds only where neither `short` nor `exit_long` does, and `short` likewise. An entry goes
    before the other side's exit. With `[entries]` both sides may hold, and only a side's own exit stops it.
    All four are false before the first decision.
    """

    long: Bools | None
    short: Bools | None
    exit_long: Bools | None
    exit_short: Bools | None
    stop: Floats | None  # distances from the close, in whole ticks
    target: Floats | None


class MarketArrays:
    """Make it in `convert`; `indicators` and `signals` are the stages of those names. Lists go by asset."""

    def __init__(self, bars: Bars, library: Library) -> None:
        self.bars, self.assets = bars, [Arrays(one, library) for one in bars.assets]
        #: Each asset's bars as numbers over all the stamps, or None if it has them all.
        self.rows: list[Ints | None] = [
            None if len(one) == len(bars) else bars.bar_numbers[n] for n, one in enumerate(bars.assets)
        ]
        #: How many lines of each asset a sweep keeps.
        self.room = KEPT_CELLS * KEPT_ASSETS // max(len(self.assets), KEPT_ASSETS) // max(len(bars), 1)

    def indicators(self, program: Program, kept: dict[int, Features] | None = None) -> list[Features]:
        """The indicators. A sweep passes one dict as `kept`, so that each is computed once."""
        nodes = worth_storing(program.roots)
        earlier = [{} if kept is None else kept.setdefault(n, {}) for n in range(len(self.assets))]
        features: list[Features] = [{node: own.get(node) for node in nodes} for own in earlier]
        wanted = [node for node in nodes if node.op in INDICATORS]
        with np.errstate(all="ignore"):
            self._share(wanted, features)
            for asset, known in zip(self.assets, features, strict=True):
                for node in wanted:
                    asset.evaluate(node, known)
        for own, known in zip(earlier, features, strict=True) if kept is not None else ():
            # The oldest are dropped first, and a line outlasts those whose first bars depend on its own.
            for node in (*wanted, *data_starts(known)):
                own.pop(node, None)
                own[node] = known[node]
            while len(own) > self.room:
                del own[next(iter(own))]
        return features

    def signals(
        self, program: Program, features: Sequence[Features], distances: bool = True
    ) -> list[Signals]:
        """For rules that read no state. Without `distances`, the stop and the target are left out."""
        shared_code.note(shared_code.SIGNALS)
        rules, found = program.rules, []
        rivals = not (program.has_entries or _opposed(rules.long, rules.short))
        each = zip(self.assets, map(dict, features), self.starts(program, features), strict=True)
        with np.errstate(all="ignore"):
            for asset, known, start in each:
                long, short, exit_long, exit_short = (
                    node and _holds(asset, node, known, start) for node in rules[:4]
                )
                stop, target = (
                    whole_distance(asset.absolute(asset.evaluate(node, known)))
                    if node and distances
                    else None
                    for node in rules[4:]
                )
                if rivals:
                    long, short = _unless(long, short), _unless(short, long)
                entries = _unless(long, exit_long), _unless(short, exit_short)
                found.append(Signals(*entries, exit_long, exit_short, stop, target))
        return found

    def starts(self, program: Program, features: Sequence[Features]) -> list[int]:
        """The first of its own bars at which each asset decides."""
        return [program.first_decision(data_starts(own)) for own in features]

    def lines(
        self, nodes: Iterable[Node], features: Sequence[Features] | None = None
    ) -> list[dict[Node, Any]]:
        """`Arrays.line` of any nodes that read no state. What `features` has is not worked out again."""
        if nodes := list(nodes):
            shared_code.note(shared_code.SIGNALS)
        listed = dict.fromkeys(worth_storing(nodes))
        known = [listed | own for own in features or [{}] * len(self.assets)]
        with np.errstate(all="ignore"):
            self._share(listed, known)
            # Popped, so that one asset's temporaries are freed before the next makes its own.
            each = ((asset, known.pop(0)) for asset in self.assets)
            return [{node: asset.line(node, own) for node in nodes} for asset, own in each]

    def table(self, lines: Sequence[Any], missing: Any) -> Any:
        """A column for each asset's line, and a row for each stamp. It is read-only, in either order."""
        if len(lines) == 1 and self.rows[0] is None:
            return lines[0][:, None]
        table = np.empty((len(lines), len(self.bars)), np.result_type(lines[0], missing))
        for column, rows, line in zip(table, self.rows, lines, strict=True):
            if rows is None:
                column[:] = line
            else:
                column.fill(missing)
                column[rows] = line
        return table.T

    def _share(self, nodes: Iterable[Node], known: Sequence[Features]) -> None:
        """Put in each asset's `known` those of the nodes that are worked out for all assets together."""
        for node in nodes:
            if node.op in ACROSS and not all(own.get(node) for own in known):
                for own, x in zip(known, ACROSS[node.op](self, node, known), strict=True):
                    own[node] = x

    def _of_stamps(self, node: Node, known: Sequence[Features]) -> list[Centred]:
        whole = Centred(array_periods.line(node, numbers := array_periods.numbers(node, self.bars.times)))
        return [whole if at is None else Centred(array_periods.line(node, numbers[at])) for at in self.rows]

    def _of(self, node: Node, known: Sequence[Features]) -> list[Centred]:
        symbol, tree = node.value
        place, nodes = self.bars.symbols.index(symbol), worth_storing([tree])
        self._share(nodes, known)
        source, inner = self.assets[place], dict.fromkeys(nodes) | known[place]
        values, first = source.absolute(source.evaluate(tree, inner)), source.first_bar(tree, inner)
        if first >= len(values):
            return [asset.undefined() for asset in self.assets]
        latest = source.bars.timestamp.searchsorted(self.bars.times, "right") - 1
        values, first = values[latest], int(latest.searchsorted(first))
        return [
            Centred(values, first=first)
            if at is None
            else Centred(values[at], first=int(at.searchsorted(first)))
            for at in self.rows
        ]

    def _rank(self, node: Node, known: Sequence[Features]) -> list[Centred]:
        self._share(walk(node.args), known)
        lines = []
        for asset, own in zip(self.assets, known, strict=True):
            line = np.negative(asset.absolute(asset.evaluate(node.args[0], own)))
            line[: asset.first_bar(node.args[0], own)] = np.inf
            lines.append(line)
        table, step = self.table(lines, np.inf), max(1, RANKED_CELLS // len(lines))
        for start in range(0, len(table), step):
            table[start : start + step] = _places(np.ascontiguousarray(table[start : start + step]))
        return [Centred(own if at is None else own[at]) for own, at in zip(table.T, self.rows, strict=True)]


def whole_distance(ticks: Floats) -> Floats:
    """Of a stop or a target from the close."""
    ticks = ticks + TIE
    return np.maximum(np.floor(ticks, out=ticks), 1, out=ticks)


def _opposed(a: Node | None, b: Node | None) -> bool:
    """Whether they compare the same two values each way, and so never both hold."""
    return bool(a and b and a.op == b.op == ">" and a.args == b.args[::-1])


def _holds(asset: Arrays, condition: Node, known: Features, start: int) -> Any:
    """Where it holds, from the bar `start` on."""
    holds = asset.evaluate(condition, known).values
    holds = holds.copy() if condition in known else holds
    holds[:start] = False
    return holds


def _unless(holds: Any, veto: Any) -> Any:
    return holds if holds is None or veto is None else holds > veto


def ascending(table: Floats) -> Ints:
    """For each row, its columns from the lowest value up. Neighbours within TIE go by column."""
    order, width = table.argsort(axis=1), table.shape[1]
    tied = np.diff(np.take_along_axis(table, order, axis=1), axis=1) <= TIE
    if len(rows := np.flatnonzero(tied.any(axis=1))):
        keys = order[rows]
        keys[:, 1:] += width * np.cumsum(~tied[rows], axis=1)
        order[rows] = np.sort(keys, axis=1) % width
    return order


def _places(table: Floats) -> Floats:
    np.put_along_axis(table, ascending(table), np.arange(1.0, table.shape[1] + 1), axis=1)
    return table


ACROSS = {
    **dict.fromkeys(array_periods.OF_STAMPS, MarketArrays._of_stamps),
    "of": MarketArrays._of,
    "rank": MarketArrays._rank,
}
