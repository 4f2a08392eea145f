"""Which trade of one side is which of the other, and then which leg. No step favours a side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from finazsm.explain.legs import Legs
from finazsm.market.bars import Floats, Ints

NEAR = 3  # bars between the entries of two trades that do not overlap, and are still one trade moved
ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Rows:
    """A row for each leg, or pair of legs, in order of trade and time. -1 stands for no leg."""

    legs: tuple[Ints, Ints]
    pair: Ints  # numbers the pairs of trades, and the trades that only one side has
    paired: np.ndarray  # whether both sides have the row's trade
    key: Ints  # the earlier leg's


class _Matching:
    """Each item's partner on the other side, or -1."""

    def __init__(self, counts: Sequence[int]) -> None:
        self.partner = [np.full(count, -1) for count in counts]

    def free(self) -> list[Ints]:
        return [np.flatnonzero(partner < 0) for partner in self.partner]

    def join(self, a: Ints, b: Ints) -> None:
        self.partner[0][a], self.partner[1][b] = b, a

    def equal(self, group: Sequence[Ints], key: Sequence[Ints]) -> None:
        """Join free items of the same group and key: the first with the first, and so on."""
        width = max(own.max(initial=0) for own in key) + 1
        codes = [own * width + keys for own, keys in zip(group, key, strict=True)]
        a, b = (
            free[np.argsort(own[free], kind="stable")] for own, free in zip(codes, self.free(), strict=True)
        )
        x, y = codes[0][a], codes[1][b]
        at = np.searchsorted(y, x) + np.arange(len(x)) - np.searchsorted(x, x)
        found = np.append(y, -1)[np.minimum(at, len(y))] == x
        self.join(a[found], b[at[found]])

    def nearest(
        self, group: Sequence[Ints], key: Sequence[Ints], cost: Callable[[Ints, Ints], Floats]
    ) -> None:
        """Join free items that are neighbours in their group, the cheapest first. Infinity forbids."""
        for rounds_left in reversed(range(ROUNDS)):
            a, b = self.free()
            groups = np.append(group[0][a], group[1][b])
            order = np.lexsort((np.append(key[0][a], key[1][b]), groups))
            item, in_b = np.append(a, b)[order], order >= len(a)
            edge = np.flatnonzero((in_b[1:] != in_b[:-1]) & (np.diff(groups[order]) == 0))
            a, b = item[edge + in_b[edge]], item[edge + ~in_b[edge]]
            costs = np.full(len(item) + 1, np.inf)
            costs[edge + 1] = own = cost(a, b)
            best = (own <= costs[edge]) & (own <= costs[edge + 2])
            chosen = np.flatnonzero(np.isfinite(own) & (best | (rounds_left == 0)))
            if not len(chosen):
                return
            # Edges in a row share an item, so every other one is taken.
            place = np.arange(len(chosen))
            start = np.maximum.accumulate(np.where(np.diff(edge[chosen], prepend=-2) > 1, place, 0))
            chosen = chosen[(place - start) % 2 == 0]
            self.join(a[chosen], b[chosen])


def _trades(sides: Sequence[Legs], clocks: Sequence[Floats]) -> list[Ints]:
    """Of one symbol and direction: with the same entry, else the same exit, else overlapping or near."""
    found = _Matching([len(legs.first) for legs in sides])
    way = [legs.direction + 1 for legs in sides]
    entry, leave = [legs.key[legs.first] for legs in sides], [legs.key[legs.last] for legs in sides]
    length = [stop - start for start, stop in zip(entry, leave, strict=True)]
    found.equal([start * 3 + own for start, own in zip(entry, way, strict=True)], length)
    found.equal(way, entry)
    found.equal(way, leave)
    opened = [clock[legs.first] for legs, clock in zip(sides, clocks, strict=True)]
    closed = [clock[legs.last] for legs, clock in zip(sides, clocks, strict=True)]

    def cost(a: Ints, b: Ints) -> Floats:
        overlap = np.maximum(entry[0][a], entry[1][b]) < np.minimum(leave[0][a], leave[1][b])
        late = np.abs(opened[0][a] - opened[1][b])
        return np.where(overlap | (late <= NEAR), late + np.abs(closed[0][a] - closed[1][b]), np.inf)

    found.nearest(
        [legs.symbol[legs.first] * 3 + own for legs, own in zip(sides, way, strict=True)], entry, cost
    )
    return found.partner


def align(sides: Sequence[Legs], clocks: Sequence[Floats]) -> Rows:
    a, b = sides
    of_a, of_b = _trades(sides, clocks)
    pair = [a.trade, np.where(of_b >= 0, of_b, len(of_a) + np.arange(len(of_b)))[b.trade]]
    found = _Matching([len(a.key), len(b.key)])
    found.join(a.last[of_a >= 0], b.last[of_a[of_a >= 0]])
    group, key = [own * 2 + (legs.size > 0) for own, legs in zip(pair, sides, strict=True)], [a.key, b.key]
    found.equal(group, key)
    # Two legs are one leg moved if they are near, or if no leg that both sides have lies between them.
    anchors = np.sort(a.key[(found.partner[0] >= 0) & (a.key == np.append(b.key, -1)[found.partner[0]])])

    def cost(x: Ints, y: Ints) -> Floats:
        late = np.abs(clocks[0][x] - clocks[1][y])
        early, later = np.minimum(a.key[x], b.key[y]), np.maximum(a.key[x], b.key[y])
        clear = np.searchsorted(anchors, early, "right") >= np.searchsorted(anchors, later)
        entries = (a.first[a.trade[x]] == x) & (b.first[b.trade[y]] == y)
        return np.where(clear | entries | (late <= NEAR), late, np.inf)

    found.nearest(group, key, cost)
    alone = found.free()[1]
    x, y = np.append(np.arange(len(a.key)), np.full(len(alone), -1)), np.append(found.partner[0], alone)
    pairs, never = np.append(pair[0], pair[1][alone]), np.iinfo(np.int64).max
    keys = np.minimum(np.append(a.key, never)[x], np.append(b.key, never)[y])
    ends, buys = np.isin(x, a.last) | np.isin(y, b.last), np.append(a.size, b.size[alone]) > 0
    order = np.lexsort((buys, keys, ends, pairs))
    paired = np.append(of_a[a.trade] >= 0, of_b[b.trade[alone]] >= 0)
    return Rows(
        (x[order], y[order]),
        np.cumsum(np.diff(pairs[order], prepend=-1) != 0) - 1,
        paired[order],
        keys[order],
    )
