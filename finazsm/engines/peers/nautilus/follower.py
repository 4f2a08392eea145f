"""The body of a Nautilus strategy that follows a program. It sends, moves and cancels orders, and
learns of every fill from the venue."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

from finazsm.engines.peers.nautilus.deciders import Decider, Signal
from finazsm.engines.peers.nautilus.venue import MAX_TICKS, Setup, most_units, whole
from finazsm.language.model import Program
from finazsm.trading.contract import TIE, Sizing, Terms


@dataclass(slots=True, eq=False)
class Book:
    """What the strategy keeps for one asset."""

    place: int
    instrument: Any
    decide: Decider
    bars_seen: int = 0
    bar: Any = None
    highest: int = 1  # of all prices loaded so far
    units: int = 0
    side: int = 0
    position: Any = None  # the engine's id of it
    entry: Any = None  # the Decision that opened it
    best: int = 0  # for a trailing stop
    stop: Any = None  # orders that rest at the venue
    target: Any = None
    stopped: bool = False  # one of those closed it in this bar


class Decision(NamedTuple):
    book: Book
    side: int  # to hold afterwards
    close: int
    stop: float | None  # distances
    target: float | None


class Following:
    """Each engine's subclass makes the calls that differ between them."""

    order_factory: Any
    instruments: Sequence[Any]

    def follow(self, program: Program, deciders: Sequence[Decider], setup: Setup, terms: Terms) -> None:
        """Begin a run, flat."""
        self.program, self.terms, self.cash = program, terms, program.cash
        self.waits = setup.next_open and not setup.latency
        self.needs_quotes = self.waits or bool(program.trail)
        self.plain = len(deciders) == 1 and not program.has_exits and not program.share
        self.books = [Book(n, self.instruments[n], decide) for n, decide in enumerate(deciders)]
        self.book_of = {book.instrument: book for book in self.books}
        self.turns, self.last = cycle(self.books), self.books[-1]
        self.decided: list[Decision] = []
        self.funds = 0  # what the decided orders' sizes are a share of
        self.overtaken: list[Book] = []  # their trailing stops go out at the next open
        self.filled: list[Any] = []
        self.too_large: tuple[int, int] | None = None  # units and price; the Rust engine swallows errors

    def send_market(self, book: Book, units: int) -> None:
        raise NotImplementedError

    def send_exit(self, make: Any, book: Book, level: int) -> Any:
        raise NotImplementedError

    def move(self, order: Any, level: int) -> None:
        raise NotImplementedError

    def withdraw(self, order: Any) -> None:
        raise NotImplementedError

    def quoted(self, book: Book) -> Any:
        raise NotImplementedError

    def on_bar(self, bar: Any) -> None:
        book = next(self.turns)
        signal = book.decide(bar)
        if not self.plain:
            self._at_close(book, bar, signal)
        elif signal and (side := signal[0][book.side]) != book.side:  # fixed units need no more than this
            self.send_market(book, (side - book.side) * self.terms.quantity)
            book.side = side
        book.bars_seen += 1

    def _at_close(self, book: Book, bar: Any, signal: Signal | None) -> None:
        book.bar = bar
        if book.stopped:
            book.stopped = False
        elif signal and (side := signal[0][book.side]) != book.side:
            self._withdraw_exits(book)
            self.decided.append(Decision(book, side, whole(bar.close), signal[1], signal[2]))
        elif book.stop and self.program.trail:
            self._trail(book, bar)
        if self.decided and book is self.last:
            # Counted now: at the open, a gapped stop can fill before this strategy sees the quote.
            self.funds = self.cash
            if self.program.sizing is Sizing.EQUITY_SHARE:
                self.funds += sum(held.units * whole(held.bar.close) for held in self.books if held.units)
            if not self.waits:
                self._send_decided()

    def on_open(self, quote: Any) -> None:
        """The last asset's quote, so every asset stands at its open."""
        if self.decided:
            self._send_decided()
        while self.overtaken:
            if (book := self.overtaken.pop()).units:
                book.stop = self.send_exit(self.order_factory.stop_market, book, self._trailing_level(book))

    def _send_decided(self) -> None:
        decided, self.decided = sorted(self.decided, key=lambda decision: decision.side != 0), []
        sizing, share = self.program.sizing, self.program.share
        for decision in decided:
            book, size = decision.book, self.terms.quantity
            if share:
                at_open = self.waits and sizing is Sizing.CASH_SHARE
                price = whole(self.quoted(book).ask_price) if at_open else decision.close
                size = max(0, share * self.funds // price)
            change = decision.side * size - book.units
            if sizing is Sizing.CASH_SHARE:
                self.funds -= change * price
            if change and self.fits(abs(decision.side) * size, book.highest):
                book.entry = decision
                self.send_market(book, change)

    def fits(self, units: int, price: int) -> bool:
        """After a position that the engine could not count, no more orders go out."""
        if not self.too_large and units > most_units(price, self.terms.fee_bps):
            self.too_large = units, price
        return not self.too_large

    def on_order_filled(self, event: Any) -> None:
        self.filled.append(event)
        if self.plain:
            return
        book, change = self.book_of[event.instrument_id], whole(event.last_qty) * (1 if event.is_buy else -1)
        book.units += change
        book.side = (book.units > 0) - (book.units < 0)
        self.cash -= change * whole(event.last_px)
        if book.entry is None:  # no market order was on its way, so a stop or a target has filled
            book.stopped = True
            self._withdraw_exits(book, but=event.client_order_id)
        elif not book.units:
            book.entry = None

    def on_position_opened(self, event: Any) -> None:
        book = self.last if self.plain else self.book_of[event.instrument_id]
        entry, book.entry, book.position = book.entry, None, event.position_id
        if self.plain:
            return
        book.best, orders = entry.close, self.order_factory
        if self.program.trail:
            book.stop = self.send_exit(orders.stop_market, book, self._trailing_level(book))
        elif entry.stop is not None:
            book.stop = self.send_exit(orders.stop_market, book, _level(entry.close, -book.side, entry.stop))
        if entry.target is not None:
            level = _level(entry.close, book.side, entry.target)
            book.target = self.send_exit(orders.market_if_touched, book, level)

    def _withdraw_exits(self, book: Book, but: Any = None) -> None:
        for order in (book.stop, book.target):
            if order and (but is None or order.client_order_id != but):
                self.withdraw(order)
        book.stop = book.target = None

    def _trailing_level(self, book: Book) -> int:
        """Rounded away from the price."""
        trail, best = self.program.trail, book.best
        assert trail
        return best + book.side * (-best * trail.numerator // trail.denominator)

    def _trail(self, book: Book, bar: Any) -> None:
        best = whole(bar.high if book.side > 0 else bar.low)
        if book.side * (best - book.best) > 0:
            book.best = best
            level = self._trailing_level(book)
            if book.side * (whole(bar.close) - level) > 0:
                self.move(book.stop, level)
            else:  # the venue refuses to move a stop past the market, and would fill a new one at this close
                self.withdraw(book.stop)
                book.stop = None
                self.overtaken.append(book)


def _level(close: int, direction: int, distance: float) -> int:
    """No price is beyond MAX_TICKS, so a level that far away stays out of reach."""
    return close + direction * math.floor(min(max(1, distance + TIE), MAX_TICKS + 1))
