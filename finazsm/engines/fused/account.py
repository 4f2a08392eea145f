"""Writes what both brokers share: exact arithmetic on money, and the booking of a fill."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from finazsm.engines.fused.layout import BOOK, FILL, MOST, POSITION, RUN, SIGNALS
from finazsm.engines.fused.llvm_code import INT, Array, Code, Record, Value
from finazsm.engines.fused.numbering import header_at, number_of


class Stake:
    """An asset's present block, and a candidate's position in it. Its bars count from the block's first."""

    def __init__(self, account: "Account", place: Value) -> None:
        self.place, self.arena = place, account.arenas + place * account.arena_size
        self.asset = header_at(self.arena)
        self.start, self.count = self.asset.start, self.asset.count
        self.position = Record(account.positions() + account.position_size * place, POSITION)
        self.words = self.arena + account.book.signals

    def prices(self, name: str) -> Array:
        """A column's ticks."""
        return Array(getattr(self.asset, name) + 8 * self.start, INT)

    def row(self, offset: Value) -> Array:
        return Array(self.arena + offset)

    def signals(self, word: Value, signal: Any) -> Value:
        return Array(self.words, INT)[len(SIGNALS) * word + signal]

    def number(self, bar: Value) -> Value:
        return number_of(self.asset, self.start + bar)


class Account:
    """A broker's view of a run, for one block, and of the candidate whose turn it is."""

    def __init__(self, code: Code, unit_fees: bool = False) -> None:
        self.code, self.run, self.unit_fees = code, Record(code.arguments[0], RUN), unit_fees
        self.assets, self.arenas, self.arena_size = self.run.assets, self.run.arenas, self.run.arena_size
        self.units, self.position_size = self.run.units, self.run.position_size
        self.fee = self.run.fee_top, self.run.fee_bottom
        self.reciprocal = Value(code, code.builder.udiv(INT(-1), self.fee[1].raw))  # in units of 2^-64
        self.cash, self.fills, self.fees, self.overflow = (code.variable(0) for _ in range(4))
        self.written, self.positions = code.variable(self.run.fills), code.variable(self.run.positions)
        self.recording = self.run.fills.differs(0)

    @contextmanager
    def candidates(self) -> Iterator[Record]:
        with self.code.each(self.run.books, self.run.books_end, 8 * len(BOOK)) as address:
            book = self.book = Record(address, BOOK)
            for name in ("cash", "fills", "fees"):
                getattr(self, name).set(getattr(book, name))
            yield book
            book.cash, book.fills, book.fees = self.cash(), self.fills(), self.fees()
            self.positions.add(self.position_size * self.assets)
        self.run.fills, self.run.overflow = self.written(), self.run.overflow | self.overflow() >> 63

    def bounded(self, estimate: Value, most: float = MOST / 2) -> Value:
        """Note an overflow where a float is too large, and give one that is safe to go on with."""
        self.overflow.set(self.overflow() | (abs(estimate) < most).pick(0, -1))
        return estimate.min(most).max(-most)

    def scaled(self, amount: Value, top: Value, bottom: Value) -> tuple[Value, Value]:
        """divmod(amount * top, bottom). A float is near the quotient, and the wrapped remainder mends it."""
        product = self.bounded(amount.floated() * top.floated(), 2.0**110)
        near = self.bounded(product / bottom.floated()).whole()
        rest = amount * top - near * bottom
        mended = self.code.variable(0)
        with self.code.when((rest < 0) | (rest >= bottom), likely=False):
            steps = rest // bottom
            mended.set(steps - (steps * bottom > rest).whole())
        return near + mended(), rest - mended() * bottom

    def charge(self, quantity: Value, price: Value, small: Value) -> Value:
        """The fee, rounded half-even. `small` says that quantity * price * the rate's top is below MOST.

        Multiplying by the reciprocal can then fall short by one, but only where the answer is to round
        down, and the remainder makes that good.
        """
        code, (top, bottom) = self.code, self.fee
        down, rest = code.variable(0), code.variable(0)
        with code.either(small, likely=True) as (quick, careful):
            with quick:
                product = quantity * price * top
                down.set(product.upper_product(self.reciprocal))
                rest.set(product - down() * bottom)
            with careful:
                self.bounded(quantity.floated() * price.floated())
                for variable, value in zip(
                    (down, rest), self.scaled(quantity * price, top, bottom), strict=True
                ):
                    variable.set(value)
        if self.unit_fees:
            more, left = self.scaled(quantity, self.run.fee_per_lot, bottom)
            carried = (rest() + left >= bottom).whole()
            down.add(more + carried)
            rest.add(left - carried * bottom)
        fee = down() + (2 * rest() + (down() & 1) > bottom).whole()
        return fee.max(self.run.fee_minimum) if self.unit_fees else fee

    def fill(
        self,
        stake: Stake,
        bar: Value,
        change: Value,
        price: Value,
        small: Value | None = None,
        kept: bool = True,
    ) -> None:
        """Book it. If it may be `kept`, and the run records fills, write it down too."""
        if small is None:
            small = abs(change).floated() * price.floated() * self.fee[0].max(1).floated() < MOST / 2
        fee = self.charge(abs(change), price, small)
        self.cash.add(-change * price)
        self.fees.add(fee)
        self.fills.add(1)
        self.overflow.set(self.overflow() | self.cash() + MOST | self.fees() + MOST)
        if kept:
            with self.code.when(self.recording):
                row = Record(self.written(), FILL)
                row.bar, row.side, row.quantity = stake.number(bar), (change > 0).pick(1, -1), abs(change)
                row.price, row.fee, row.symbol = price, fee, stake.place
                self.written.add(self.run.fill_size)  # for one series, the next row covers the symbol
