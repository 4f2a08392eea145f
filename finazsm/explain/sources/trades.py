"""A table with one or two rows for each trade, as a book."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from finazsm.errors import BadInput
from finazsm.explain.book import Book
from finazsm.explain.sources.columns import LARGEST, Columns
from finazsm.explain.sources.layouts import Shape
from finazsm.explain.sources.profits import Profits
from finazsm.explain.sources.reconcile import DUST, Stated, rounding_of
from finazsm.market.bars import Floats, Ints
from finazsm.reading.dates import DAY_NS, NO_TIME

NO_EXIT = ("", "open", "nat", "nan", "none", "null", "-", "—")


@dataclass(frozen=True)
class _Trades:
    """Each pair is (entry, exit). An open trade's exit may hold the price at which the table values it."""

    rows: Ints
    units: Floats
    time: tuple[Ints, Ints]
    price: tuple[Floats, Floats]
    fee: tuple[Floats, Floats]
    whole_fee: Floats
    closed: np.ndarray
    profit: Floats | None


def book_of_trades(table: Columns, profits: Profits, spread_fees: bool) -> Book:
    """One fee for a whole trade goes to its last fill, which keeps it exact, unless `spread_fees` shares
    it out by value."""
    trades = _from_halves(table) if table.layout.shape is Shape.HALVES else _from_rows(table)
    (entered, left), (paid, got), closed = trades.time, trades.price, trades.closed
    if (backwards := closed & (left < entered)).any():
        where = table.cells.where(trades.rows[backwards.argmax()])
        raise BadInput(f"{where}: the trade ends before it begins. Fix the row.")
    rest, kind = np.zeros(len(closed)), np.zeros(len(closed), np.int64)
    if trades.profit is not None:
        trades = _with_shorts(table, trades, trades.profit)
        assert trades.profit is not None
        known = np.flatnonzero(np.isfinite(trades.profit) & (np.abs(got) < LARGEST) & (trades.units != 0))
        known = known[np.argsort(entered[known], kind="stable")]
        found = profits.reconcile(_stated(table, trades, trades.profit).take(known))
        rest[known], kind[known] = found.rest, found.kind
    with np.errstate(all="ignore"):
        part = np.where(closed, np.nan_to_num(paid / (paid + got)) if spread_fees else 0, 1)
    fees = trades.fee[0] + trades.whole_fee * part, trades.fee[1] + trades.whole_fee * (1 - part)
    trade = np.append(np.arange(len(closed)), np.flatnonzero(closed))
    pairs = trades.time, (trades.units, -trades.units), trades.price, fees, (rest * part, rest * (1 - part))
    time, *columns = (np.append(entry, leave[closed]) for entry, leave in pairs)
    # At one time, older trades end first, and one that ends at once does so before the next begins. Rows
    # with one entry are parts of one position, so all of them begin before any ends.
    position, end = np.arange(len(closed)), np.where(closed, left, -(NO_TIME + 1))
    if (end == entered).any():
        entries = [table.symbols[1][trades.rows], entered, paid, trades.units > 0]
        position, end = (
            pd.Series(own).groupby(entries).transform("min").to_numpy() for own in (position, end)
        )
    order = np.lexsort((position[trade], end[trade], entered[trade], time))
    book = profits.book(*(own[order] for own in (trades.rows[trade], time, *columns, kind[trade])))
    valued = np.flatnonzero(~closed & (np.abs(got) < LARGEST) & (got != 0))
    symbol, when = table.symbols[1][trades.rows], np.maximum(left, time.max(initial=NO_TIME))
    return replace(book, marks={book.symbols[symbol[i]]: (int(when[i]), float(got[i])) for i in valued})


def _from_rows(table: Columns) -> _Trades:
    ended = ~table.says("exit_time" if "exit_time" in table.cells.columns else "exit_bar", NO_EXIT)
    closed = ended & ~table.says("status", ("open",))
    table.refuse(~ended & table.says("status", ("closed",)), "exit_time", "a time")
    (entered, left), units = table.times({"entry_": table.all, "exit_": ended}), table.units(table.all)
    paid, got = table.numbers("entry_price", table.all), table.numbers("exit_price", closed)
    if table.layout.shape is Shape.MATCHES:
        short = closed & (left < entered)
        entered, left = np.where(short, left, entered), np.where(short, entered, left)
        paid, got, units = (
            np.where(short, got, paid),
            np.where(short, paid, got),
            np.where(short, -units, units),
        )
    entry_fee, exit_fee = (
        table.fees(f"{end}_fee", table.all, price)
        + table.numbers(f"{end}_fee_rate", rows) * np.abs(units * price)
        for end, rows, price in (("entry", table.all, paid), ("exit", closed, np.where(closed, got, 0)))
    )
    by_leg = "entry_fee" in table.values or "exit_fee" in table.values
    whole = table.fees("fee", table.all, paid) * (not by_leg) - table.numbers("income", table.all)
    whole = whole + exit_fee * ~closed  # an open position may have paid to exit in part
    rows, fees = np.arange(table.count), (entry_fee, exit_fee * closed)
    return _Trades(rows, units, (entered, left), (paid, got), fees, whole, closed, table.profits(table.all))


def _from_halves(table: Columns) -> _Trades:
    """The exit's row has the trade's size, its whole commission and its profit."""
    words, index = table.words("side")
    enters, exits = (np.array([w.startswith(half) for w in words])[index] for half in ("entry", "exit"))
    table.refuse(~(enters | exits), "side", "an entry or an exit, such as Entry long")
    number = table.words("trade")[1]
    for half in (enters, exits):
        table.refuse(
            half & (np.bincount(number, half)[number] > 1), "trade", "that of one entry and one exit"
        )
    table.refuse(np.bincount(number, enters)[number] == 0, "trade", "that of a trade with an entry")
    last = np.zeros(number.max() + 1, np.int64)
    last[number[enters]] = np.flatnonzero(enters)
    last[number[exits]] = np.flatnonzero(exits)
    dated = ~table.says("time", NO_EXIT)
    ends = exits & dated & ~table.says("status", ("open",))
    closed = ends[last[number]]
    size = np.abs(table.numbers("size", ends))
    if (sizeless := enters & ~closed & np.isnan(size)).any():
        where = table.cells.where(sizeless.argmax())
        table.notes.append(f"{where}: the trade is still open and has no size, so it is left out.")
    enters &= ~sizeless
    again = table.says("side", ("entry again",))  # a rollover, which reopens what the row before it closed
    way, rows = np.sign(table.units(enters & ~again)), np.flatnonzero(enters)
    table.refuse(again & ~np.append(False, exits[:-1]), "side", "an entry that follows an exit")
    entry_of = dict(zip(number[rows], rows, strict=True)) if again.any() else {}
    for row in np.flatnonzero(again):
        way[row] = way[entry_of[number[row - 1]]]
    (time,), price = table.times({"": enters | (exits & dated)}), table.numbers("price", enters | ends)
    fee, profit = table.fees("fee", enters | ends, price), table.profits(ends)
    other, closed, nothing = last[number[rows]], closed[rows], np.zeros(len(rows))
    final = np.where(closed, other, rows)
    return _Trades(
        rows,
        way[rows] * size[final],
        (time[rows], np.where(exits[other], time[other], NO_TIME)),
        (price[rows], np.where(exits[other], price[other], np.nan)),
        (nothing, nothing),
        fee[final],
        closed,
        None if profit is None else profit[other],
    )


def _with_shorts(table: Columns, trades: _Trades, profit: Floats) -> _Trades:
    """A table with no sides may show its shorts only by profits of the other sign."""
    if {"side", "short"} & set(table.cells.columns) or (trades.units < 0).any():
        return trades
    gain, fee = trades.units * (trades.price[1] - trades.price[0]), sum(trades.fee) + trades.whole_fee
    slack = rounding_of(profit) + DUST * np.abs(trades.units * trades.price[0])
    long, short = (np.abs(way * gain - fee - profit) <= slack for way in (1, -1))
    if not (short & ~long).any() or not (long | short | np.isnan(gain + profit)).all():
        return trades
    table.notes.append(f"{table.cells.name} has no sides. Its profits show which trades are short.")
    return replace(trades, units=np.where(short & ~long, -trades.units, trades.units))


def _stated(table: Columns, trades: _Trades, profit: Floats) -> Stated:
    (paid, got), size, rows = trades.price, np.abs(trades.units), trades.rows
    prices = ("price",) * 2 if "price" in table.values else ("entry_price", "exit_price")
    price_step = 2 * np.minimum(*(table.half_step(role)[rows] for role in prices))
    size_step = table.half_step("size")[rows] * bool((size % 1).any()) * (not table.layout.in_contracts)
    return Stated(
        row=rows,
        symbol=table.symbols[1][rows],
        points=trades.units * (got - paid),
        size=2 * size,
        turnover=size * (np.abs(paid) + np.abs(got)),
        exit_price=got,
        nights=np.maximum(trades.time[1] // DAY_NS - trades.time[0] // DAY_NS, 0).astype(float),
        closed=trades.closed,
        fee=trades.fee[0] + trades.fee[1] + trades.whole_fee,
        profit=profit,
        rounding=rounding_of(profit) + table.fee_rounding[rows],
        price_rounding=size * price_step + np.abs(got - paid) * size_step,
    )
