"""A table with a row for each fill, as a book."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from finazsm.errors import BadInput
from finazsm.explain.book import Book, spans
from finazsm.explain.sources.columns import Columns
from finazsm.explain.sources.profits import Profits
from finazsm.explain.sources.reconcile import Rest, Stated, rounding_of
from finazsm.explain.wording import number
from finazsm.market.bars import Floats, Ints
from finazsm.reading.dates import DAY_NS

FLAT = 1e-9  # of the largest size: what sums of fractional sizes leave over


def book_of_fills(table: Columns, profits: Profits) -> Book:
    real = table.numbers("size", table.all) != 0  # an order that never filled has no price
    if not real.any():
        return Book.empty(table.cells.name)
    (time,), units = table.times({"": real}), table.units(real)
    if "side" not in table.cells.columns and real.sum() > 1 and (units >= 0).all():
        table.notes.append(
            f"{table.cells.name} has no sides and no negative size, so every fill is a purchase. "
            "If it has sides, name them with --table-columns side=HEADING."
        )
    rows = np.flatnonzero(real)
    if time[rows[0]] > time[rows[-1]] and (np.diff(time[rows]) <= 0).all():  # the newest first
        rows = rows[::-1]
    price = table.numbers("price", real)
    fee, profit = table.fees("fee", real, price), table.profits(real)
    if profit is None and "effect" not in table.cells.columns:
        return profits.book(rows, time[rows], units[rows], price[rows], fee[rows])
    rows = rows[np.lexsort((time[rows], table.symbols[1][rows]))]
    return _Fills(table, rows, time[rows], units[rows], price[rows], fee[rows], profit).book(profits)


class _Fills:
    """Fills that say which of them close a position, sorted by symbol and time.

    Tools differ in which purchase they match a sale with. From flat to flat the profit is the same under
    any rule, so that is where the stated profits are added up and compared.
    """

    def __init__(
        self,
        table: Columns,
        rows: Ints,
        time: Ints,
        units: Floats,
        price: Floats,
        fee: Floats,
        profit: Floats | None,
    ) -> None:
        self.table, self.rows, self.time, self.units, self.price, self.fee = (
            table,
            rows,
            time,
            units,
            price,
            fee,
        )
        self.symbol, self.dust = table.symbols[1][rows], FLAT * np.abs(units).max()
        self.states_profit = profit is not None
        self.profit = np.zeros(len(rows)) if profit is None else np.nan_to_num(profit[rows])
        opens, closes = (
            table.says("effect", words)[rows] for words in (("in", "entry"), ("out", "out by", "exit"))
        )
        self.closes = closes | ((self.profit != 0) & ~np.isclose(self.profit, -fee, 1e-6, 0))
        #: An account that can be long and short at once is flat only when all that it opened is closed.
        self.hedged = self.states_profit and bool((opens | closes).all())
        self.steps = np.where(opens, 1, -1) * np.abs(units) if self.hedged else units
        self.start = self._positions_at_start()

    def _running(self, values: Floats) -> Floats:
        return pd.Series(values).groupby(self.symbol).cumsum().to_numpy()

    def _contradictions(self, held: Floats, rows: slice = slice(None)) -> np.ndarray:
        """Fills that are said to close a position, where there is none to close."""
        before, steps = held - self.steps[rows], self.steps[rows]
        return self.closes[rows] & ((np.abs(before) <= self.dust) | (before * steps > 0))

    def _positions_at_start(self) -> dict[int, float]:
        """By a symbol's first fill: the position that a history that starts inside one must have had.

        It is what the first closing fills add up to, or else what makes the history end flat.
        """
        held, found = self._running(self.steps), {}
        wrong = self._contradictions(held)
        for _, rows in spans(self.symbol) if wrong.any() else ():
            leading = int(np.append(self.closes[rows], False).argmin())
            for end in (leading, rows.stop - rows.start) if wrong[rows].any() else ():
                if end and not self._contradictions(held[rows] - held[rows][end - 1], rows).any():
                    found[rows.start] = -float(self.units[rows][:end].sum())
                    self.steps = self.steps.copy()
                    self.steps[rows.start] -= held[rows][end - 1]
                    break
        return found

    def book(self, profits: Profits) -> Book:
        first, opened = np.array(list(self.start), np.int64), np.array(list(self.start.values()))
        entry = self.price[first]
        rest, kind, marks = np.zeros(len(self.rows)), np.zeros(len(self.rows), np.int64), {}
        if self.states_profit:
            trades, trade, ends = self._trades(first)
            inside = np.isin(trade[ends], trade[first])
            found = profits.reconcile(trades.take(~inside))
            rest[ends[~inside]], kind[ends[~inside]] = found.rest, found.kind
            own = trades.take(inside)
            if len(own.row) == len(first):
                gain = (own.profit + profits.fee_sign * own.fee) / profits.money_per_point[own.symbol]
                entry = (own.points - gain) / opened
                profits.stated |= bool(len(first))
            marks = self._convert_open(profits, trade, ends, rest, kind)
        for at, units, price in list(zip(first, opened, entry, strict=True))[:3]:
            how = "as its stated profit implies" if self.states_profit else "so its earlier gain is left out"
            self.table.notes.append(
                f"{self.table.cells.where(self.rows[at])}: the history starts inside a position of "
                f"{number(units)}. It is taken as entered then, at {number(price)}, {how}."
            )
        columns = self.rows, self.time, self.units, self.price, self.fee, rest, kind
        entries: tuple[Any, ...] = self.rows[first], self.time[first], opened, entry, 0, 0, 0
        book = profits.book(*(np.insert(own, first, new) for own, new in zip(columns, entries, strict=True)))
        return replace(book, marks=marks)

    def _trades(self, first: Ints) -> tuple[Stated, Ints, Ints]:
        """Those that ended; each fill's trade; and the fills that end one. A flip is shared between two."""
        held = self._running(self.steps)
        before = np.where(np.isin(np.arange(len(held)), first), np.nan, held - self.steps)
        before[first] = list(self.start.values()) if not self.hedged else np.abs(held[first]) + 1
        flat = np.abs(held) <= self.dust
        flips = ~flat & (np.abs(before) > self.dust) & (before * held < 0) & (not self.hedged)
        ended = flat | flips
        trade = np.cumsum(np.append(0, ended[:-1]) + np.diff(self.symbol, prepend=0).astype(bool))
        ends, share = np.flatnonzero(ended), np.where(flips, -before / self.units, 1)
        stray = self._contradictions(held) & ~np.isin(trade, trade[ends]) & ~np.isin(trade, trade[first])
        if stray.any():
            raise BadInput(
                f"{self.table.cells.where(self.rows[stray.argmax()])}: the fill has a profit, but the fills "
                "before it leave no position to close. Export the history from when the account was flat, "
                "or go by the prices alone with --table-columns profit=-."
            )

        def total(values: Floats, own: Floats | float = share) -> Floats:
            parts = np.append(values * own, (values * (1 - own))[flips])
            return np.bincount(np.append(trade, trade[flips] + 1), parts)[trade[ends]]

        size, began = np.abs(self.units), np.searchsorted(trade, trade[ends])
        rounding = rounding_of(self.profit) * (self.profit != 0) + self.table.fee_rounding[self.rows]
        stated = Stated(
            row=self.rows[ends],
            symbol=self.symbol[ends],
            points=total(-self.units * self.price),
            size=total(size),
            turnover=total(size * np.abs(self.price)),
            exit_price=self.price[ends],
            nights=(self.time[ends] // DAY_NS - self.time[began] // DAY_NS).astype(float),
            closed=np.ones(len(ends), bool),
            fee=total(self.fee),
            profit=total(self.profit, 1.0),
            rounding=np.maximum(total(rounding, 1.0), rounding_of(self.profit)[ends]),
            price_rounding=total(size) * self.table.half_step("price")[self.rows[ends]],
        )
        return stated, trade, ends

    def _convert_open(
        self, profits: Profits, trade: Ints, ends: Ints, rest: Floats, kind: Ints
    ) -> dict[str, tuple[int, float]]:
        """Where profits are in another currency, value an open position at the last price and usual rate."""
        marks, unended = {}, ~np.isin(trade, trade[ends])
        for symbol, rows in spans(self.symbol):
            last, lost = rows.stop - 1, profits.multiplier[symbol] - profits.money_per_point[symbol]
            if unended[last] and np.nan_to_num(lost):
                points = (self.units[rows] * (self.price[last] - self.price[rows]))[unended[rows]].sum()
                rest[last], kind[last] = rest[last] + points * lost, Rest.CURRENCY
                marks[self.table.symbols[0][symbol]] = int(self.time[last]), float(self.price[last])
        return marks
