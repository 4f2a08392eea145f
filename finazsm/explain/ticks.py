"""A book as the fills that parity checks: whole ticks and lots, bar numbers, and a flip as one fill."""

from fractions import Fraction

import numpy as np

from finazsm.errors import BadInput
from finazsm.explain.book import Book, Market, on_common_ground, spans, times_of
from finazsm.explain.clock import bar_at
from finazsm.explain.wording import moment, number
from finazsm.market.bars import Floats, Ints

DUST = 1e-12  # a thousandth of a tick at the highest price


def _near(values: Floats, wanted: Floats) -> np.ndarray:
    return np.abs(values - wanted) <= DUST * np.maximum(np.abs(values), 1_000)


def to_ticks(book: Book, market: Market, lot: Fraction | int = 1) -> dict[str, Ints]:
    """Only fees are rounded, half-even as the rules have it, since no engine rounds them to a tick."""
    book = on_common_ground(book, book, market)[0]
    assets, scale = list(market.values()), 10.0 ** next(iter(market.values())).decimals
    places = {name: index for index, name in enumerate(market)}
    if unknown := [name for name in book.symbols if name not in places]:
        raise BadInput(f"{unknown[0]} is one of several runs on one asset. Return a single run")
    symbol = np.array([places[name] for name in book.symbols])[book.symbol]
    bar = np.zeros(len(book), np.int64)
    for index, rows in spans(symbol):
        own = bar_at(book.time[rows], assets[index]) if len(assets[index]) else np.full(len(bar[rows]), -1)
        bar[rows] = np.append(times_of(market).searchsorted(assets[index].timestamp), -1)[own]
    lots, fee = (column * lot.denominator / lot.numerator for column in (book.units, book.fee))
    price, units = np.rint(book.price * scale), np.rint(lots)
    for wrong, fault in (
        (bar < 0, "is outside the bars"),
        (~_near(book.price * scale, price), f"is not at a whole tick of {number(1 / scale)}"),
        (
            ~_near(lots, units),
            "is not of whole units" if lot == 1 else f"is not of whole lots of {number(float(lot))}",
        ),
        (np.abs([price, units, fee * scale]).max(0) >= 2.0**62, "is too large"),
    ):
        if wrong.any():
            row = np.flatnonzero(wrong)[book.time[wrong].argmin()]
            raise BadInput(
                f"the fill of {number(abs(book.units[row]))} at {number(book.price[row])} on "
                f"{moment(int(book.time[row]))} {fault}. A timed ratio needs exact fills; `finazsm diff` "
                "compares them as they are"
            )
    same = np.array([symbol, bar, units > 0, price])
    starts = np.flatnonzero(np.diff(same, prepend=-np.inf).any(axis=0))
    units, fee = np.add.reduceat(units, starts), np.add.reduceat(fee, starts) * scale
    tie = np.floor(fee) + 0.5
    fills = {
        "bar": bar[starts],
        "side": np.sign(units),
        "quantity": np.abs(units),
        "price": price[starts],
        "fee": np.rint(np.where(_near(fee, tie), tie, fee)),
    } | ({"symbol": symbol[starts]} if "" not in market else {})
    order = np.lexsort((symbol[starts], bar[starts]))
    return {name: column[order].astype(np.int64) for name, column in fills.items()}
