"""The gap in profit, split row by row so that the parts add up exactly.

The units that two legs have in common, times the change of price, are `timing` if the leg moved and
`price` if not. The other units are `size`, at their own side's prices. `fees` is the change in the
fees of what both sides have; what only one has goes to `only_a` or `only_b` with its fees. `adjustment` is
the change in `Book.adjustment`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace

import numpy as np

from finazsm.explain import amount_reasons, reasons, signals
from finazsm.explain.align import align
from finazsm.explain.book import Book
from finazsm.explain.clock import Series, clocks
from finazsm.explain.engine_state import Parting
from finazsm.explain.habits import Habits, Observed
from finazsm.explain.legs import END, Legs
from finazsm.explain.money import DUST, apart, share
from finazsm.explain.reason_names import FOLLOWERS, OF_LEVELS, REASONS
from finazsm.market.bars import Ints

CAUSES = ("timing", "price", "size", "fees", "adjustment", "only_a", "only_b")
TIMING, PRICE, SIZE, FEES, ADJUSTMENT, ONLY_A, ONLY_B = range(len(CAUSES))
TOLERATED = REASONS.index("tolerance")
#: Reasons that move a fill, but give a side no trade that the other lacks.
WAYS_TO_FILL = ("close_vs_next_open", "within_bar")


def _is(reason: Ints, codes: Sequence[str]) -> np.ndarray:
    return np.isin(reason, [REASONS.index(code) for code in codes])


@dataclass(frozen=True)
class Tolerance:
    absolute: float = 0.0  # of a price, or of a fill's fee
    relative: float = 0.0  # of those, or of a size
    dust: float = DUST


@dataclass(eq=False)
class Found:
    """Differences, each at a row of the alignment."""

    row: Ints
    amount: np.ndarray
    cause: Ints
    reason: Ints
    side: Ints
    follows: np.ndarray

    @classmethod
    def of(
        cls, row: Ints, amount: np.ndarray, cause: int, reason: Ints | int, side: Ints | int = 0
    ) -> "Found":
        causes, why, sides = (np.zeros(len(row), np.int64) + x for x in (cause, reason, side))
        return cls(row, amount, causes, why, sides, _is(why, FOLLOWERS))

    @classmethod
    def joined(cls, parts: Sequence["Found"]) -> "Found":
        return cls(*(np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])))


class Split:
    def __init__(
        self,
        books: Sequence[Book],
        sides: Sequence[Legs],
        places: int,
        series: Series,
        numbered: bool,
        tolerance: Tolerance,
    ) -> None:
        self.sides, self.series, self.tolerance, self.scale = sides, series, tolerance, 10.0**places
        self.habits = [Habits(book, legs, series) for book, legs in zip(books, sides, strict=True)]
        clock = clocks(sides, series, numbered)
        self.rows = rows = align(sides, clock)
        self.has = [index >= 0 for index in rows.legs]
        self.both = self.has[0] & self.has[1]
        self.time, self.price, self.size = self.column("time", END), self.column("price"), self.column("size")
        self.when = np.minimum(*self.time)
        self.clock = [np.append(own, np.inf)[index] for own, index in zip(clock, rows.legs, strict=True)]
        self.first = np.flatnonzero(np.diff(rows.pair, prepend=-1))  # each pair's first row
        self.last = np.flatnonzero(np.diff(rows.pair, append=-1))
        loose = [np.append(s.loose[s.trade], False)[index] for s, index in zip(sides, rows.legs, strict=True)]
        self.loose = (loose[0] | loose[1]) & rows.paired
        #: What is counted as one trade: a pair, or a row of a loose one.
        self.unit = np.cumsum((np.diff(rows.pair, prepend=-1) != 0) | self.loose) - 1
        self.heads = np.flatnonzero(np.diff(self.unit, prepend=-1))
        self.symbol = np.maximum(*self.column("symbol"))
        self.early = self._early()

    def column(self, name: str, missing: int = 0) -> list[np.ndarray]:
        return [
            np.append(getattr(s, name), missing)[at] for s, at in zip(self.sides, self.rows.legs, strict=True)
        ]

    def seen(self, row: Ints) -> list[Observed]:
        return [Observed(own, at[row]) for own, at in zip(self.habits, self.rows.legs, strict=True)]

    def _early(self) -> np.ndarray:
        """Rows before a symbol's first entry in step, if that comes early and the later ones are in step."""
        early, heads = np.zeros(len(self.unit), bool), self.heads[self.when[self.heads] != END]
        if self.series[0] is None:
            return early
        heads = heads[np.argsort(self.rows.key[heads], kind="stable")]
        in_step = np.abs(self.clock[0][heads] - self.clock[1][heads]) <= 1
        edges = np.searchsorted(self.symbol[heads], np.arange(len(self.series) + 1))
        for bars, start, stop in zip(self.series, edges, edges[1:], strict=False):
            own, agrees = heads[start:stop], in_step[start:stop]
            if bars and agrees.sum() >= 2:
                later = self.rows.key[own] >= self.rows.key[own[agrees.argmax()]]
                begun = np.minimum(self.clock[0][own[~later]], self.clock[1][own[~later]])
                settled = agrees[later][later.sum() // 2 :].all()
                if agrees[later].mean() >= 0.75 and settled and (begun < len(bars) / 2).all():
                    early[self.unit[own[~later]]] = True
        return early[self.unit]

    def differences(self) -> Found:
        """All but dust."""
        books = [own.book for own in self.habits]
        units, cost, pair = self.column("units"), self.column("cost"), self.rows.pair
        common = np.where(self.size[0] * self.size[1] > 0, np.minimum(*map(np.abs, units)), 0)
        a, b = (share(own, common, np.abs(whole)) for own, whole in zip(cost, units, strict=True))
        # Units that one side lacks are valued at the price where the trade ends. Over a trade, it cancels.
        rates = [own[self.last] for own in self.column("rate")]
        ends = np.where(self.both[self.last], np.minimum(*rates), rates[0] + rates[1])[pair]
        rest = (units[1] - units[0]) * ends - (cost[1] - b) + (cost[0] - a)

        sized, lone, carried = self._units(rest)
        found = [
            self._by_entries(self._name_signals(Found.joined([*self._prices(a - b), *lone]))),
            *self._zones(a * 0),
        ]
        real = Found.joined([*found, sized])
        differs = np.bincount(self.unit[real.row[real.reason != TOLERATED]], minlength=len(self.heads)) > 0
        found.append(self._fees(~carried, differs, [book.states_fees for book in books]))
        found.append(self._adjustments(~carried, differs, books))
        self._name_sizes(sized, Found.joined([*found, sized]))
        return Found.joined([*found, sized])

    def _tolerated(self, x: np.ndarray, y: np.ndarray, times: np.ndarray | float) -> np.ndarray:
        allowed = self.tolerance
        return ~apart(x, y, allowed.relative + allowed.dust, allowed.absolute * times)

    def _zones(self, nothing: np.ndarray) -> Iterator[Found]:
        for side, stated, time in zip((-1, 1), self.column("stated", END), self.time, strict=True):
            row = np.flatnonzero((stated != time) & self.both)
            yield Found.of(row, nothing[row], TIMING, REASONS.index("time_zone"), side)

    def _prices(self, change: np.ndarray) -> list[Found]:
        """The legs that both sides have, at other times or prices."""
        pairs = np.flatnonzero(self.both)
        (a, b), moved = self.seen(pairs), (self.time[0] != self.time[1])[pairs]
        differs = ~moved & apart(self.price[0], self.price[1], self.tolerance.dust)[pairs]
        allowed = self._tolerated(self.price[0], self.price[1], 1)[pairs]
        kinds = (
            (moved, TIMING, reasons.name(reasons.moved(self.early[pairs]), a, b, moved)),
            (differs & ~allowed, PRICE, reasons.name(reasons.repriced(), a, b, differs & ~allowed)),
            (differs & allowed, PRICE, (TOLERATED, 0)),
        )
        return [Found.of(pairs[rows], change[pairs[rows]], cause, *why) for rows, cause, why in kinds]

    @cached_property
    def parting(self) -> Parting | None:
        return signals.parting(self.habits)

    def _name_signals(self, found: Found) -> Found:
        """Market orders that only one side sends, or at other times, where nothing else explains them."""
        elsewhere = np.isin(found.cause, (TIMING, ONLY_A, ONLY_B))
        open_ = np.flatnonzero(elsewhere & _is(found.reason, ("", "warm_up", "opposite")))
        if not len(open_):
            return found
        row, market, ruled_out = found.row[open_], np.zeros(len(open_), bool), False
        for side, (own, other) in enumerate((self.habits, self.habits[::-1])):
            # The side that acts first, or alone, had a signal that the other lacked.
            first = self.time[side][row] < self.time[1 - side][row]
            legs = Observed(own, self.rows.legs[side][row[first]])
            market[first] = given = signals.at_the_market(legs)
            ruled_out |= bool((given & (legs.reduces | signals.could_pay(other, legs))).any())
            ruled_out |= bool(side and market[first].any() and market[~first].any())
        named = (
            elsewhere
            & ~found.follows
            & ~_is(found.reason, ("", "opposite", "flip", "left_open", *WAYS_TO_FILL))
        )
        if not (self.parting and not (named & (found.reason != REASONS.index("warm_up"))).any()):
            market &= found.reason[open_] != REASONS.index("warm_up")
            if named.any() or not ruled_out or len(np.unique(self.unit[row[market]])) < signals.FEWEST:
                return found
        found.reason[open_[market]], found.side[open_[market]] = REASONS.index("signal"), 0
        return found

    def _by_entries(self, found: Found) -> Found:
        """An exit with no reason of its own goes with its entry, and a level comes from the entry."""
        paired = np.flatnonzero(np.isin(found.cause, (TIMING, PRICE)) & (found.reason != TOLERATED))
        paired = paired[found.reason[paired] != REASONS.index("in_parts")]
        at = np.full(len(self.unit), -1)
        at[found.row[paired]] = paired
        entry = at[self.heads[self.unit[found.row[paired]]]]
        paired, entry = paired[entry >= 0], entry[entry >= 0]
        if (levelled := _is(found.reason[paired], OF_LEVELS)).any():
            a, b = (own.levels for own in self.habits)
            found.follows[paired] |= levelled & (a.any and b.any and not a.elsewhere(b))
        goes = (found.reason[paired] == 0) & (found.cause[entry] <= found.cause[paired])
        for column in (found.cause, found.reason, found.side, found.follows):
            column[paired[goes]] = column[entry[goes]]
        return found

    def _units(self, rest: np.ndarray) -> tuple[Found, list[Found], np.ndarray]:
        """Differences of size; the others of units; and the rows whose fees those carry."""
        pair, paired = self.rows.pair, self.rows.paired
        differs = apart(self.size[0], self.size[1], self.tolerance.dust)
        differs[self.last] = False
        opened = [np.bincount(pair, np.maximum(own, 0), len(self.first)) for own in self.size]
        parts = (paired & ~self.loose) & ~apart(opened[0], opened[1], self.tolerance.dust)[pair]
        carried = ~self.both & ~parts
        fees = [x + y for x, y in zip(self.column("fee"), self.column("adjustment"), strict=True)]
        rest = rest + np.where(carried, fees[0] - fees[1], 0)
        # A trade that one side lacks is told once, at its entry. So is a last leg's share of any other.
        total = np.add.reduceat(rest, self.first)
        differs &= paired
        differs[self.first[~paired[self.first]]] = True
        row = np.flatnonzero(differs)
        leads = row[np.diff(pair[row], prepend=-1) != 0]
        rest[leads] += (total - np.add.reduceat(np.where(differs, rest, 0), self.first))[pair[leads]]

        lone = [self._in_parts(np.flatnonzero(differs & parts), rest)]
        for own, (cause, side) in enumerate(((ONLY_A, -1), (ONLY_B, 1))):
            row = np.flatnonzero(differs & carried & self.has[own])
            seen = Observed(self.habits[own], self.rows.legs[own][row])
            why = reasons.alone(seen, self.habits[1 - own], self.early[row], ~paired[row])
            of_the_other = _is(why, ("still_in_trade", "refused"))
            lone.append(Found.of(row, rest[row], cause, why, np.where(of_the_other, -side, side)))
        row = np.flatnonzero(differs & self.both & ~parts)
        allowed = self._tolerated(self.size[0][row], self.size[1][row], 0)
        return Found.of(row, rest[row], SIZE, np.where(allowed, TOLERATED, 0)), lone, carried

    def _in_parts(self, row: Ints, rest: np.ndarray) -> Found:
        """Those rows are of trades that have the same units on both sides."""
        found, pair = Found.of(row, rest[row], TIMING, REASONS.index("in_parts")), self.rows.pair
        for own, side in enumerate((-1, 1)):
            extra = row[self.has[own][row] & ~self.both[row]]
            seen = Observed(self.habits[own], self.rows.legs[own][extra])
            early = np.isin(pair[row], pair[extra[reasons.part_off_on_entry_bar(seen, self.habits[1 - own])]])
            found.reason[early], found.side[early] = REASONS.index("partial_on_entry_bar"), side
        return found

    def _name_sizes(self, sized: Found, everything: Found) -> None:
        ended = np.where(self.loose, self.when, self.when[self.last[self.rows.pair]])
        # An amount is known once its trade has ended, and not to the entry of that same trade.
        known = np.maximum(ended, np.minimum(self.when[self.heads[self.unit]], END - 1) + 1)[everything.row]
        order = np.argsort(known, kind="stable")
        so_far = np.abs(np.append(0, everything.amount[order].cumsum()).astype(float)) / self.scale
        open_, compared = np.flatnonzero(sized.reason == 0), self.both.copy()
        compared[self.last] = False  # a trade's last leg only undoes the others
        row = np.flatnonzero(compared)
        gap = so_far[np.searchsorted(known[order], self.when[row], "right")]
        fees = self.column("fee")  # an engine may take an entry's fee from the cash that it invests
        gap += np.abs((fees[0][row] - fees[1][row]).astype(float)) / self.scale
        (a, b), unnamed = self.seen(row), np.isin(row, sized.row[open_])
        sized.reason[open_], sized.side[open_] = reasons.name(amount_reasons.resized(gap), a, b, unnamed)
        sized.follows = sized.reason == REASONS.index("drift")

    def _fees(self, counted: np.ndarray, differs: np.ndarray, stated: Sequence[bool]) -> Found:
        """Trade by trade, since some tables give one fee for both legs."""
        exact = [np.add.reduceat(np.where(counted, own, 0), self.heads) for own in self.column("fee")]
        fee = [own.astype(float) / self.scale for own in exact]
        unlike = apart(fee[0], fee[1], self.tolerance.dust, 2.5 / self.scale)
        if one_unknown := stated[0] != stated[1]:  # an unknown fee equals none, not even a fee of 0
            unlike |= np.logical_or.reduceat(counted & (self.when != END), self.heads)
        unit = np.flatnonzero(unlike)
        row, views = self.heads[unit], []
        for side, legs in enumerate(self.sides):
            real = counted & (self.time[side] != END)
            size = np.abs(self.size[side])
            bases = [
                np.bincount(self.unit, real * x)[unit] for x in (size * np.abs(self.price[side]), size, 1.0)
            ]
            enters = np.append(legs.size * legs.direction[legs.trade] > 0, False)[self.rows.legs[side]]
            entries = np.bincount(self.unit, real * enters * size * np.abs(self.price[side]))[unit]
            free = not (legs.fee != 0).any()
            views.append(
                SimpleNamespace(
                    fee=fee[side][unit],
                    bases=bases,
                    free=free,
                    stated=stated[side],
                    entries=entries,
                    exits=bases[0] - entries,
                )
            )
        a, b = views
        fills = np.maximum(a.bases[2], b.bases[2])
        ticks = np.array([10.0**-bars.decimals if bars else 0 for bars in self.series])[self.symbol[row]]
        step = np.maximum(ticks, min(0.01, max(legs.steps[1] for legs in self.sides)))
        why, whose = reasons.name(
            amount_reasons.charged(fills * step * 1.001, differs[unit]), a, b, np.ones(len(unit), bool)
        )
        allowed = self._tolerated(a.fee, b.fee, fills)
        if self.tolerance.absolute or self.tolerance.relative:  # or it comes of what is itself allowed
            allowed |= ~differs[unit] & amount_reasons.same_rate(a, b, fills * step)
        allowed &= not one_unknown
        why[allowed], whose[allowed] = TOLERATED, 0
        return Found.of(row, (exact[0] - exact[1])[unit], FEES, why, whose)

    def _adjustments(self, counted: np.ndarray, differs: np.ndarray, books: Sequence[Book]) -> Found:
        exact = [np.add.reduceat(np.where(counted, own, 0), self.heads) for own in self.column("adjustment")]
        a, b = (own.astype(float) / self.scale for own in exact)
        unit = np.flatnonzero(apart(a, b, self.tolerance.dust, 2.5 / self.scale))
        converted = [book.converted for book in books]
        has = converted if any(converted) else [book.adjustment is not None for book in books]
        why = REASONS.index("currency" if any(converted) else "rounded_prices")
        found = Found.of(self.heads[unit], (exact[0] - exact[1])[unit], ADJUSTMENT, why, has[1] - has[0])
        found.follows |= differs[unit] & all(has)
        allowed = self._tolerated(a[unit], b[unit], 2)
        found.reason[allowed], found.side[allowed], found.follows[allowed] = TOLERATED, 0, False
        return found
