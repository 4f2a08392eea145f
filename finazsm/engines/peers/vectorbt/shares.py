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

from finazsm.engines.peers.vectorbt.orders import Arguments, Orders, PriceTables, Trades, entering
from finazsm.errors import BadInput
from finazsm.language.model import Program
from finazsm.market.bars import Ints
from finazsm.runtime.arrays import Bools
from finazsm.trading.contract import Sizing
from finazsm.trading.ledger import MOST

MOST_SIZINGS = 20_000_000  # over all trial runs of one backtest


def by_engine(program: Program) -> bool:
    return program.sizing is Sizing.CASH_SHARE and not program.trail


def arguments(program: Program, quantity: int) -> Arguments:
    """The sizes of the first run."""
    if not by_engine(program):
        return {"size": np.array([[1.0 if program.share else float(quantity)]])}
    return {
        "size": np.array([[float(_share(program)) * (1 + 2.0**-40)]]),  # or an exact quotient may round down
        "size_type": np.array([[SizeType.Percent]]),
        "size_granularity": np.array([[1.0]]),
    }


def settled(market: PriceTables, orders: Orders, first: Trades, run: Callable[[Any], Trades]) -> Trades:
    """The engine's trades at the rules' sizes. `run(size)` simulates again, with units for each close."""
    program = orders.program
    if by_engine(program):
        if _exact(market, program, first):
            return Trades(*(column[first.units != 0] for column in first))
        first = run(np.ones((1, 1)))
    trial, size, work = first, np.ones(market.shape), 0
    entries = entering(market, orders.arguments)
    asked: tuple[Ints, ...] = (np.empty(0, np.int64),) * 2
    while True:
        tried = size > 0
        units = _resize(market, program, trial, entries, asked, size)
        if np.array_equal(size > 0, tried):
            break
        # An entry came to no units, so that the engine trades at other times than it did.
        if not work:
            asked = np.nonzero(entries[: len(size) - market.lag])
            _resize(market, program, trial, entries, asked, size)
        if (work := work + len(asked[0]) + size.size // 32) > MOST_SIZINGS:
            raise BadInput(
                "vectorbt needs another run whenever a share buys less than one unit, and here that "
                "happens too often. Give more cash."
            )
        trial = run(np.sign(size))
    final = run(size)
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
    share = _share(program)
    turnover = program.cash + market.highest + float(np.abs(trades.units) @ trades.price)
    if 2 * turnover > MOST or (trades.units % 1).any():
        return False
    kind = object if 2 * turnover * share.denominator > MOST else np.int64
    units, price = (column.astype(np.int64).astype(kind) for column in (trades.units, trades.price))
    paid = units * price
    cash = program.cash - paid.cumsum() + paid
    if cash.max(initial=0) >= 10**9 * market.lowest:  # it drops a remainder below a billionth of the cash
        return False
    return bool((units == cash * share.numerator // (price * share.denominator))[units >= 0].all())


def _resize(
    market: PriceTables, program: Program, trial: Trades, entries: Bools, asked: tuple[Ints, ...], size: Any
) -> Any:
    """Follow a trial's trades at the rules' sizes, and return their units.

    It sets `size` at each entry, and at the rows and assets in `asked`.
    """
    none = np.zeros(len(asked[0]), np.int64)
    row, asset, step, price, stopped = (
        np.concatenate((extra, own.astype(np.int64)))
        for extra, own in zip((*asked, none, market.price[asked].astype(np.int64), none), trial, strict=True)
    )
    order = np.lexsort((asset, step >= 0, -stopped, row))  # stops, then the sales that free cash
    events = zip(*(column[order].tolist() for column in (row, asset, step, price, stopped)), strict=True)
    by_equity, table = program.sizing is Sizing.EQUITY_SHARE, market.close.astype(np.int64)
    part, whole = _share(program).as_integer_ratio()
    cash, held, sides = program.cash, [0] * size.shape[1], [0] * size.shape[1]
    valued, sizes, trades = -1, [], []
    for bar, one, change, paid, by_level in events:
        if by_level:
            wanted = 0
        elif by_equity:
            if bar != valued:
                valued, closes = bar, table[bar].tolist()
                equity = max(0, cash + sum(map(mul, held, closes)))
            wanted = part * equity // (whole * closes[one])
        else:
            wanted = max(0, part * cash // (whole * paid))
        if wanted * paid > MOST // 4:
            raise _too_large()
        sides[one] += change
        units = sides[one] * wanted - held[one] if change else 0
        held[one] += units
        cash -= units * paid
        sizes.append(wanted)
        trades.append(units)
    found = np.empty((2, len(order)), np.int64)
    found[:, order] = sizes, trades
    if found.max(initial=0) >= 2**52:
        raise _too_large()
    sized = entries[row, asset] & (stopped == 0)
    size[row[sized], asset[sized]] = found[0, sized]
    return found[1, len(none) :]
