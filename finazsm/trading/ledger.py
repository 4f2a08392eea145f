"""The vectorised ledger: from changes of target to fills, and from fills to a summary."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from finazsm.market.bars import Bars, Ints
from finazsm.trading.contract import Execution, Terms

Fills = dict[str, Ints]  # the five FILL_COLUMNS


class Intents(NamedTuple):
    """The bars at whose close the target changed, and by how much."""

    bar: Ints
    change: Ints


def fees(notional: Ints, fee_bps: int) -> Ints:
    """`fee_bps` of each notional, rounded half-even to a tick."""
    scaled = notional * fee_bps
    # Adding just under a half rounds a tie down; an odd quotient adds the rest.
    scaled += 4_999 + (scaled // 10_000 & 1)
    scaled //= 10_000
    return scaled


def fill(intents: Intents, bars: Bars, terms: Terms) -> Fills:
    """Execute intents. Under next_open, one at bar -1 fills at bar 0, and one at the last bar never."""
    bar, change = intents
    if terms.execution is Execution.NEXT_OPEN:
        if len(bar) and bar.max() == len(bars) - 1:
            bar, change = bar[bar < len(bars) - 1], change[bar < len(bars) - 1]
        bar = bar + 1
        price = bars.open[bar]
    else:
        price = bars.close[bar]
    quantity = np.abs(change) * terms.quantity
    fee = fees(quantity * price, terms.fee_bps)
    return {"bar": bar, "side": np.sign(change), "quantity": quantity, "price": price, "fee": fee}


def summarise(fills: Mapping[str, Ints], last_close: int) -> tuple[int, int, int]:
    """Fill count, fees and final equity. Each adds up over any split of the fills."""
    paid = int(fills["fee"].sum())
    gain = int(np.dot(fills["side"] * fills["quantity"], last_close - fills["price"]))
    return len(fills["bar"]), paid, gain - paid


def summarise_each(intents: Intents, counts: Ints, bars: Bars, terms: Terms, last_close: int) -> Ints:
    """A row of `summarise` for each of several runs, whose intents stand one run after another."""
    ends = np.concatenate(([0], counts.cumsum()))
    if terms.execution is Execution.NEXT_OPEN:
        ends -= np.searchsorted(np.flatnonzero(intents.bar == len(bars) - 1), ends)
    fills = fill(intents, bars, terms)
    gain = fills["side"] * fills["quantity"] * (last_close - fills["price"]) - fills["fee"]
    rows = np.zeros((len(counts), 3), np.int64)
    rows[:, 0] = np.diff(ends)
    traded = rows[:, 0] > 0  # reduceat cannot sum an empty run
    rows[traded, 1:] = np.transpose([np.add.reduceat(x, ends[:-1][traded]) for x in (fills["fee"], gain)])
    return rows
