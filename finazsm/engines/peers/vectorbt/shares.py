"""Sizes by a share of cash or equity, in whole units.

vectorbt sizes by cash itself, in floats. Its signals cannot size by equity, and the unrounded price of
its trailing stop would spoil the cash. There a trial run with single units tells when it trades and at
what prices, the sizes are worked out from those records, and it runs again with them.
"""

from collections.abc import Callable
from fractions import Fraction
from operator import mul
from typing import Any

import numpy as np
from vectorbt.portfolio.enums import SizeType

from finazsm.engines.peers.vectorbt.orders import SIGNALS, Orders, Trades, entering
from finazsm.engines.peers.vectorbt.tables import Arguments, PriceTables
from finazsm.errors import BadInput
from finazsm.language.model import Program
from finazsm.language.orders import whole_lots
from finazsm.market.bars import Ints
from finazsm.runtime.arrays import Bools
from finazsm.trading.contract import Sizing
from finazsm.trading.ledger import MOST

MOST_SIZINGS = 20_000_000  # over all trial runs of one backtest
MOST_RERUNS = 4  # at its own sizes, after which they are worked out from a trial run
Run = Callable[[Arguments, float], Trades]  # simulates again, with those arguments and that cash


def by_engine(program: Program) -> bool:
    return program.sizing is Sizing.CASH_SHARE and not program.trail


def sizer(orders: Orders, quantity: int) -> Callable[[int, int, int, int], int]:
    """From a row, an asset, the cash or equity and a price, to the lots of a position."""
    program, table = orders.program, orders.size
    part, whole = (program.share or 1).as_integer_ratio()

    def lots(row: int, asset: int, funds: int, price: int) -> int:
        if table is None:
            wanted = max(0, part * funds // (whole * price)) if program.share else quantity
        elif program.sizing is Sizing.UNITS:
            wanted = int(table.item(row, asset))
        else:
            wanted = whole_lots(table.item(row, asset) * max(funds, 0) / price)
        if wanted * price > MOST // 4 or wanted >= 2**52:
            raise _too_large()
        return wanted

    return lots


def arguments(market: PriceTables, orders: Orders, quantity: int) -> Arguments:
    """Those of the first run."""
    program = orders.program
    if program.sizing is Sizing.UNITS:
        return orders.arguments | {
            "size": np.array([[float(quantity)]]) if orders.size is None else orders.size
        }
    if not by_engine(program):
        return orders.arguments | {"size": np.ones((1, 1))}
    return _before_their_fills(market, orders.arguments) | {
        "size": np.array([[float(_share(program)) * (1 + 2.0**-40)]]),  # or an exact quotient may round down
        "size_type": np.array([[SizeType.Percent]]),
        "size_granularity": np.array([[1.0]]),
    }


def _before_their_fills(market: PriceTables, arguments: Arguments) -> Arguments:
    """With each order that waits over missing bars moved to the last of them, for the cash of that time."""
    if not len((late := market.late)[0]):
        return arguments
    moved = {name: table.copy() if name in SIGNALS else table for name, table in arguments.items()}
    for name, table in moved.items():
        if table.shape == market.shape:
            table[market.fill_bar(*late) - 1, late[1]] = table[late]  # a cell with no bar, and so unused
        if name in SIGNALS:
            table[late] = False
    return moved


def _sized_by_engine(market: PriceTables, orders: Orders, trades: Trades, run: Run) -> Trades | None:
    """Those of a run in which the engine got every size right, if there is one.

    A signal that was moved is no longer displaced by a stop in its own bar. Where the records show such a
    stop, it runs again without that signal.
    """
    entries, dropped = orders.arguments["long_entries"], np.empty(0, np.int64)
    for _ in range(MOST_RERUNS):
        row, asset = trades.row[trades.stopped], trades.asset[trades.stopped]
        displaced = (row * market.shape[1] + asset)[
            entries[row, asset] & (market.fill_bar(row, asset) > row + 1)
        ]
        if np.array_equal(displaced, dropped):
            return trades if _exact(market, orders.program, trades) else None
        dropped, fewer = displaced, entries.copy()
        fewer.put(dropped, False)
        changed = orders._replace(arguments=orders.arguments | {"long_entries": fewer})
        trades = run(arguments(market, changed, 0), float(orders.program.cash))
    return None


def settled(market: PriceTables, orders: Orders, first: Trades, run: Run) -> Trades:
    """The engine's trades at the rules' sizes, from those of its first run."""

    def sized(size: Any) -> Trades:
        return run(orders.arguments | {"size": size}, np.inf)

    if by_engine(orders.program):
        if trades := _sized_by_engine(market, orders, first, run):
            return trades if trades.units.all() else Trades(*(column[trades.units != 0] for column in trades))
        first = sized(np.ones((1, 1)))
    entries = entering(market, orders.arguments)
    trial, size, work = first, np.ones(market.shape), 0
    asked: tuple[Ints, ...] = (np.empty(0, np.int64),) * 2
    while True:
        tried = size > 0
        units = _resize(market, orders, trial, entries, asked, size)
        if np.array_equal(size > 0, tried):
            break
        # An entry came to no units, so that the engine trades at other times than it did.
        if not work:
            asked = np.nonzero(entries & ~np.isnan(market.price))
            _resize(market, orders, trial, entries, asked, size)
        if (work := work + len(asked[0]) + size.size // 32) > MOST_SIZINGS:
            raise BadInput(
                "vectorbt needs another run whenever a share buys less than one unit, and here that "
                "happens too often. Give more cash."
            )
        trial = sized(np.sign(size))
    final = sized(size)
    if not np.array_equal(final.units, units):
        raise _too_large()
    return final


def _share(program: Program) -> Fraction:
    assert program.share is not None
    return program.share


def _too_large() -> BadInput:
    return BadInput(
        "These positions grow too large for vectorbt's floats. Give less cash, or a smaller share."
    )


def _exact(market: PriceTables, program: Program, trades: Trades) -> bool:
    """Whether every purchase that the engine sized, those of no units too, is what whole numbers give."""
    share, (lowest, highest) = _share(program), market.extremes
    turnover = program.cash + highest + float(np.abs(trades.units) @ trades.price)
    if 2 * turnover > MOST or (trades.units % 1).any():
        return False
    kind = object if 2 * turnover * share.denominator > MOST else np.int64
    units, price = (column.astype(np.int64).astype(kind) for column in (trades.units, trades.price))
    paid = units * price
    cash = program.cash - paid.cumsum() + paid
    if cash.max(initial=0) >= 10**9 * lowest:  # it drops a remainder below a billionth of the cash
        return False
    return bool((units == cash * share.numerator // (price * share.denominator))[units >= 0].all())


def _resize(
    market: PriceTables, orders: Orders, trial: Trades, entries: Bools, asked: tuple[Ints, ...], size: Any
) -> Any:
    """Follow a trial's trades at the rules' sizes, and return their units.

    It sets `size` at each entry, and at the rows and assets in `asked`.
    """
    none = np.zeros(len(asked[0]), np.int64)
    row, asset, step, price, stopped = (
        np.concatenate((extra, own.astype(np.int64)))
        for extra, own in zip((*asked, none, market.price[asked].astype(np.int64), none), trial, strict=True)
    )
    program, filled = orders.program, np.where(stopped, row, market.fill_bar(row, asset))
    by_equity, lots = program.sizing is Sizing.EQUITY_SHARE, sizer(orders, 0)
    # Equity sizes an order at its close, and cash at its fill. Stops go first, then the sales that free cash.
    order = np.lexsort(
        (asset, step >= 0, -stopped, row if by_equity else filled - market.lag * (1 - stopped))
    )
    columns = (column[order].tolist() for column in (row, filled, asset, step, price, stopped))
    cash, held, sides = program.cash, [0] * size.shape[1], [0] * size.shape[1]
    valued, sizes, trades = -1, [], []
    late: list[tuple[int, ...]] = []  # trades that are counted already, but wait over missing bars
    for bar, fill_bar, one, change, paid, by_level in zip(*columns, strict=True):
        if by_level:
            wanted = 0
        elif by_equity:
            if bar != valued:
                valued, closes = bar, market.marks[bar].tolist()
                equity = cash + sum(map(mul, held, closes))
                if late:
                    late = [trade for trade in late if trade[0] > bar]
                    equity -= sum(units * (closes[own] - cost) for _, own, units, cost in late)
            wanted = lots(bar, one, equity, closes[one])
        else:
            wanted = lots(bar, one, cash, paid)
        sides[one] += change
        units = sides[one] * wanted - held[one] if change else 0
        held[one] += units
        cash -= units * paid
        if fill_bar > bar + 1 and by_equity and units:
            late.append((fill_bar, one, units, paid))
        sizes.append(wanted)
        trades.append(units)
    found = np.empty((2, len(order)), np.int64)
    found[:, order] = sizes, trades
    sized = entries[row, asset] & (stopped == 0)
    size[row[sized], asset[sized]] = found[0, sized]
    return found[1, len(none) :]
