"""Decisions, sizes, stops and fills, for any number of assets on one balance."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from operator import itemgetter
from typing import Any, NamedTuple

from finazsm.oracle.evaluator import Columns, Evaluator, Tree, constant, distance, signals

Fill = tuple[int, int, int, int, int, int]  # bar, side, quantity, price, fee, asset


class Task(NamedTuple):
    """A strategy as its file has it, and the terms."""

    rules: Sequence[Tree | None]  # long, short, exit_long, exit_short, stop, target
    params: Mapping[str, float]
    decimals: int
    execution: str
    units: int
    fee_bps: int | Fraction
    trail: Tree | None
    both_levels: str
    sizing: str
    share: Tree | None
    cash: Fraction  # in the data's currency


@dataclass(slots=True)
class Book:
    """One asset's position and its levels."""

    asset: int
    columns: Columns
    units: int = 0
    side: int = 0
    stop: int | None = None
    target: int | None = None
    best: int = 0  # for a trailing stop
    closed_in: int = -1  # the last bar in which a level closed the position


class Order(NamedTuple):
    book: Book
    side: int  # to hold afterwards; 0 for flat
    close: int  # the deciding one
    equity: Fraction  # at that close, if the size depends on it
    stop: Any  # distances, if there are any
    target: Any


class Backtest:
    def __init__(self, assets: Sequence[Columns], task: Task) -> None:
        self.task, self.cash = task, task.cash * 10**task.decimals
        self.books = [Book(asset, columns) for asset, columns in enumerate(assets)]
        self.trail = constant(task.trail, task.params) if task.trail else None
        self.share = constant(task.share, task.params) if task.share else Fraction(0)
        self.both_levels_bars = 0  # so far, the bars that reached a position's stop and its target
        self.done: list[Fill] = []  # in this bar

    def fills(self) -> Iterator[Fill]:
        task, books = self.task, self.books
        streams = [signals(Evaluator(book.columns, task.params, task.decimals), task.rules) for book in books]
        orders: list[Order] = []
        for bar, rows in enumerate(zip(*streams, strict=True)):
            if orders:
                self._execute(orders, bar, "open")
            for book in books:
                if book.stop is not None or book.target is not None:
                    self._test_levels(book, bar)
            for book in books:
                row = rows[book.asset]
                if row and book.closed_in != bar and (side := WANTED[row[:4]][book.side]) != book.side:
                    orders.append(Order(book, side, book.columns["close"][bar], self._equity(bar), *row[4:]))
            if orders and task.execution == "same_close":
                self._execute(orders, bar, "close")
            if self.done:
                yield from sorted(self.done, key=itemgetter(5))
                self.done = []

    def _equity(self, bar: int) -> Fraction:
        if self.task.sizing != "equity_share":
            return self.cash
        return self.cash + sum(book.units * book.columns["close"][bar] for book in self.books)

    def _execute(self, orders: list[Order], bar: int, moment: str) -> None:
        for book, side, close, equity, stop, target in sorted(orders, key=lambda order: order.side != 0):
            price = book.columns[moment][bar]
            size = self.task.units
            if self.task.sizing == "cash_share":
                size = math.floor(self.share * self.cash / price)
            elif self.task.sizing == "equity_share":
                size = max(0, math.floor(self.share * equity / close))
            self._trade(book, bar, side * size - book.units, price)
            if book.units:
                book.stop = None if stop is None else close - side * distance(stop)
                book.target = None if target is None else close + side * distance(target)
                self._follow(book, close)
        orders.clear()

    def _follow(self, book: Book, best: int) -> None:
        book.best = best
        if trail := self.trail:
            book.stop = math.floor(best * (1 - trail)) if book.units > 0 else math.ceil(best * (1 + trail))

    def _test_levels(self, book: Book, bar: int) -> None:
        """A short position mirrors a long one, so every price is multiplied by the side."""
        side, columns = book.side, book.columns
        high, low = columns["high"][bar], columns["low"][bar]
        worst, best = (low, high) if side > 0 else (-high, -low)
        stop = -math.inf if book.stop is None else side * book.stop
        target = math.inf if book.target is None else side * book.target
        stopped, reached = worst <= stop, best >= target
        if stopped or reached:
            opening = side * columns["open"][bar]
            if stopped and reached:
                self.both_levels_bars += 1
                if self.task.both_levels == "high_first":
                    stopped = opening <= stop or (opening < target and side < 0)
            price = min(opening, stop) if stopped else max(opening, target)
            self._trade(book, bar, -book.units, side * int(price))
            book.closed_in = bar
        elif self.task.trail and best > side * book.best:
            self._follow(book, side * best)

    def _trade(self, book: Book, bar: int, units: int, price: int) -> None:
        book.stop = book.target = None
        if units:
            book.units += units
            book.side = (book.units > 0) - (book.units < 0)
            if self.share:
                self.cash -= units * price
            fee = round(Fraction(abs(units) * price * self.task.fee_bps, 10_000))  # half-even
            self.done.append((bar, 1 if units > 0 else -1, abs(units), price, fee, book.asset))


def _wanted(side: int, long: Any, short: Any, exit_long: Any, exit_short: Any) -> int:
    """The side to hold after this close."""
    if long and not short and not exit_long:
        return 1
    if short and not long and not exit_short:
        return -1
    return 0 if (side > 0 and exit_long) or (side < 0 and exit_short) else side


#: `_wanted` for every state of the four conditions, and then by the side held.
WANTED = {
    conditions: {side: _wanted(side, *conditions) for side in (-1, 0, 1)}
    for conditions in product((None, False, True), repeat=4)
}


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
