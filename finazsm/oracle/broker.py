"""Decisions, sizes, stops and fills, for any number of assets on one balance."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import partial
from operator import itemgetter
from typing import Any

from finazsm.oracle.across import highest_first, timeline
from finazsm.oracle.book import Book, EntryOrder, MarketOrder
from finazsm.oracle.decisions import (
    CONDITIONS,
    WANTED,
    Reading,
    State,
    Task,
    distance,
    level,
    state_in,
    whole_lots,
)
from finazsm.oracle.evaluator import with_digits
from finazsm.oracle.operators import DIGITS, ZERO, Columns, constant

Fill = tuple[int, int, int, int, int, int]  # bar, side, quantity, price, fee, asset
ENTRIES = {1: ("long_stop", "long_limit"), -1: ("short_stop", "short_limit")}
BE_FLAT = MarketOrder(0, 0)


class Backtest:
    """Quantities are lots, and money is ticks times lots."""

    def __init__(self, assets: Sequence[Columns], task: Task) -> None:
        self.task, trees, money = task, task.trees, 10**task.decimals / task.lot
        self.reading = Reading(assets, task)
        self.books = [Book(n, *pair) for n, pair in enumerate(zip(assets, self.reading.rows, strict=True))]
        self.cash = math.floor(task.cash * money)
        self.lot = DIGITS.divide(task.lot.numerator, task.lot.denominator)
        self.fee_per_lot, self.fee_minimum = task.fee_per_unit * task.lot * money, task.fee_minimum * money
        self.trail, self.share, self.places = (
            constant(tree, task.params) if tree else Fraction(0)
            for tree in (task.trail, task.share, task.max_positions)
        )
        self.high_first = task.both_levels == "high_first"
        self.state_read: set[str] = set().union(*map(state_in, trees.values()))
        self.entries = {side: key for side, keys in ENTRIES.items() for key in keys if key in trees}
        self.has_exits = bool(self.trail or {"stop", "target", "stop_price", "target_price"} & set(trees))
        self.tends_positions = bool({"stop_price", "target_price", "resize"} & set(trees))
        #: Whether the conditions in a row fall short of saying when there is something to decide.
        self.always_decides = bool(self.entries) or any(state_in(trees[n]) for n in CONDITIONS if n in trees)
        # Counted so far: the bars that reached two orders that cancel each other; of those, the ones where
        # they were entries; and the sizes that were rounded down to 0 lots.
        self.both_levels_bars = self.both_entries_bars = self.rounded_to_nothing = 0
        self.bar = 0
        self.deciders: list[Book] = []  # those that have sent an order at this close
        self.done: list[Fill] = []  # in this bar
        self._equity_at = -1, 0

    def fills(self) -> Iterator[Fill]:
        return with_digits(self._fills())

    def _fills(self) -> Iterator[Fill]:
        always, tends, watches = self.always_decides, self.tends_positions, self.has_exits or self.state_read
        waits, trails = False, bool(self.trail)
        for bar, present in enumerate(timeline([book.columns for book in self.books], self.books)):
            self.bar = bar
            if waits:
                self._execute(present, "open")
                waits = present is not self.books and any(book.order for book in self.books)
            for book in present:
                book.at += 1
                if book.entries:
                    self._test_entries(book)
                elif watches and book.side:
                    if book.take_in_bar():
                        self._close_at_level(book)
                    elif trails and book.side * (book.best_price - book.trailed) > 0:
                        self._follow(book, book.best_price)
            for book in present:
                row = book.row = next(book.rows)
                if (
                    row
                    and (always or WANTED[row[:4]][book.side] != book.side or (tends and book.side))
                    and book.closed_in != bar
                ):
                    self._decide(book)
            if self.deciders:
                if self.places:
                    self._give_places()
                if self.task.execution == "same_close":
                    self._execute(self.deciders, "close")
                else:
                    waits = True
                self.deciders = []
            if self.done:
                yield from sorted(self.done, key=itemgetter(5))
                self.done = []

    def _equity(self) -> int:
        if self._equity_at[0] != self.bar:
            held = sum([book.lots * book.price("close") for book in self.books if book.lots])
            self._equity_at = self.bar, self.cash + held
        return self._equity_at[1]

    def _state(self, book: Book, new_side: int = 0) -> State | None:
        """As it is; or as if a position on `new_side` had been opened at this close."""
        if not self.state_read:
            return None
        if book.side and not new_side:
            held, bars = abs(book.lots) * self.lot, book.at - book.opened_after
            trade: tuple[Any, ...] = (book.side, held, book.entry_price, book.best_price, bars)
        else:
            trade = (new_side, 0, book.price("close"), book.price("close"), 0)
        equity = self._equity() * self.lot if "equity" in self.state_read else ZERO
        return State._make((*map(Decimal, trade), self.cash * self.lot, equity))

    def ask(self, book: Book, key: str, state: State | None, settle: Callable[[Any], Any] = bool) -> Any:
        """What the file's expression comes to at this close, or None if it has none."""
        formula = self.reading.formulas.get(key)
        return formula and settle(formula(book.row, state))

    def _decide(self, book: Book) -> None:
        state, side = self._state(book), book.side
        if self.always_decides:
            conditions = tuple([self.ask(book, name, state) for name in CONDITIONS])
        else:
            conditions = book.row[:4]
        long, short, exit_long, exit_short = conditions
        if not self.entries:
            if (wanted := WANTED[conditions][side]) != side:
                book.order = self._market_order(book, wanted)
        elif side and (exit_long if side > 0 else exit_short):
            book.order = BE_FLAT
        elif not (side and self.has_exits):
            sides = [1] * bool(long and not exit_long) + [-1] * bool(short and not exit_short)
            book.entries = [order for new in sides if new != side and (order := self._entry(book, new))]
        if side and self.tends_positions and not book.order:
            self._tend(book, state)
        if book.order or book.entries:
            self.deciders.append(book)

    def _size(self, book: Book, state: State | None) -> int:
        if self.task.sizing == "units":
            if "size" not in self.task.trees:
                return self.task.lots
            lots = self.ask(book, "size", state, lambda units: whole_lots(units / self.lot))
        else:
            equity, close = max(self._equity(), 0), book.price("close")
            if self.share:
                lots = math.floor(self.share * equity / close) if equity else None
            else:
                lots = self.ask(book, "size", state, lambda share: whole_lots(share * equity / close))
        self.rounded_to_nothing += lots == 0
        return lots or 0

    def _levels(self, book: Book, side: int, state: State | None) -> tuple[int | None, int | None]:
        stop = self.ask(book, "stop_price", state, partial(level, up=side < 0))
        return stop, self.ask(book, "target_price", state, partial(level, up=side > 0))

    def _distances(self, book: Book, state: State | None) -> tuple[int | None, int | None]:
        return self.ask(book, "stop", state, distance), self.ask(book, "target", state, distance)

    def _market_order(self, book: Book, side: int) -> MarketOrder | None:
        if not side:
            return BE_FLAT
        state, close = self._state(book, side), book.price("close")
        lots = None if self.task.sizing == "cash_share" else self._size(book, state)
        if lots == 0:
            return BE_FLAT if book.side else None
        if not self.has_exits:
            return MarketOrder(side, lots, close)
        stop, target = self._levels(book, side, state) if self.tends_positions else (None, None)
        below, above = self._distances(book, state)
        stop, target = (close - side * below if below else stop), (close + side * above if above else target)
        return MarketOrder(side, lots, close, stop, target)

    def _entry(self, book: Book, side: int) -> EntryOrder | None:
        state, key = self._state(book, side), self.entries[side]
        above = key.endswith("stop") == (side > 0)
        price = self.ask(book, key, state, partial(level, up=above))
        if not price or not ((lots := self._size(book, state)) or book.side):
            return None
        return EntryOrder(side, lots, price, above, *self._distances(book, state))

    def _tend(self, book: Book, state: State | None) -> None:
        """A position that stays gets its new levels, and perhaps a new size."""
        stop, target = self._levels(book, book.side, state)
        if "stop_price" in self.task.trees:
            book.stop = stop
        if "target_price" in self.task.trees:
            book.target = target
        resizes = not book.entries and self.ask(book, "resize", state)
        if resizes and (lots := self._size(book, state)) != abs(book.lots):
            book.order = MarketOrder(book.side, lots) if lots else BE_FLAT

    def _give_places(self) -> None:
        candidates = [book for book in self.deciders if not book.side]
        if not candidates:
            return
        free = max(int(self.places) - sum([book.takes_a_place for book in self.books]) + len(candidates), 0)
        if "priority" in self.task.trees and 0 < free < len(candidates):
            asked = {
                book.asset: self.ask(book, "priority", self._state(book), Decimal) for book in candidates
            }
            candidates = [self.books[asset] for asset in highest_first(asked)]
        for book in candidates[free:]:
            book.order, book.entries = None, ()

    def _execute(self, books: Sequence[Book], moment: str) -> None:
        """At an open, a book's `at` is still its bar before."""
        orders = [(book, book.order) for book in books if book.order]
        if len(orders) > 1:
            orders.sort(key=lambda pair: pair[1].side != 0)
        for book, (side, lots, close, stop, target) in orders:
            book.order, price = None, book.columns[moment][book.at + (moment == "open")]
            if lots is None:
                lots = math.floor(self.share * self.cash / price)
                self.rounded_to_nothing += lots == 0 and self.cash > 0
            self._trade(book, side * lots, price, book.at)
            if close and book.side:
                book.stop, book.target = stop, target
                self._follow(book, close)

    def _follow(self, book: Book, best: int) -> None:
        """A trailing stop stands that share of `best` away from it, rounded away."""
        if self.trail:
            part, whole = self.trail.as_integer_ratio()
            book.trailed, book.stop = best, best + book.side * (-best * part // whole)

    def _test_entries(self, book: Book) -> None:
        reached, book.entries = book.entry_reached(self.high_first), ()
        if reached:
            (side, lots, _, _, below, above), price, both = reached
            self.both_levels_bars += both
            self.both_entries_bars += both
            self._trade(book, side * lots, price, book.at - 1)
            book.stop, book.target = below and price - side * below, above and price + side * above
        if book.side:
            book.take_in_bar()  # a level does not count in the bar of the fill
            self._follow(book, book.best_price)

    def _close_at_level(self, book: Book) -> None:
        price, both = book.exit(self.high_first)
        self.both_levels_bars += both
        self._trade(book, 0, price, book.at)
        book.closed_in = self.bar

    def _trade(self, book: Book, to_hold: int, price: int, closed_bar: int) -> None:
        if not (lots := to_hold - book.lots):
            return
        if (side := (to_hold > 0) - (to_hold < 0)) != book.side:
            book.side, book.opened_after, book.stop, book.target = side, closed_bar, None, None
            book.entry_price = book.best_price = price
        book.lots = to_hold
        self.cash -= lots * price
        fee = Fraction(abs(lots) * price * self.task.fee_bps, 10_000)  # `round` takes it half-even
        if self.fee_per_lot or self.fee_minimum:
            fee = max(fee + abs(lots) * self.fee_per_lot, self.fee_minimum)
        self.done.append((self.bar, 1 if lots > 0 else -1, abs(lots), price, round(fee), book.asset))


def summary(trades: Iterable[Fill], last_closes: Sequence[int]) -> tuple[int, int, int]:
    """Fill count, fees and final equity."""
    count = paid = equity = 0
    for _, side, quantity, price, fee, asset in trades:
        count += 1
        paid += fee
        equity += side * quantity * (last_closes[asset] - price) - fee
    return count, paid, equity


def walk_forward(
    count: int, equities: Callable[[int, int], list[int]], trade: Callable[[int, int, int], Iterable[Fill]]
) -> tuple[list[int], list[Fill]]:
    """The five choices, and their fills with bars numbered over the whole series.

    `equities(start, stop)` scores every candidate there; `trade(choice, start, stop)` runs one.
    """
    part = count // 8
    choices: list[int] = []
    trades: list[Fill] = []
    for window in range(5):
        start, stop = (window + 3) * part, count if window == 4 else (window + 4) * part
        scores = equities(window * part, start)
        choices.append(scores.index(max(scores)))
        trades += [(fill[0] + start, *fill[1:]) for fill in trade(choices[-1], start, stop)]
    return choices, trades
