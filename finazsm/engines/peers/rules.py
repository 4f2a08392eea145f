"""What the peers share: settings in words, padded bars, and the contract's fee."""

from typing import Any

import numpy as np

from finazsm.market.bars import Bars, Floats
from finazsm.trading.contract import Execution, Terms
from finazsm.trading.ledger import MOST, Fills, fees

AMPLE_CASH = 1e30  # for engines that refuse an order they cannot pay for
FEES = "The contract's fee is worked out afterwards, from the size and price in the engine's own records."
CENTRED = "Indicators read prices less the first close, which keeps rounding errors below the tie."
PADDED = "Under same_close the last bar is given twice, because an order is matched only when a bar follows."


def padded(bars: Bars, terms: Terms, lead: int = 0) -> Floats:
    """Rows of open, high, low, close and volume, as PADDED says, after `lead` copies of the first bar."""
    extra = terms.execution is Execution.SAME_CLOSE
    table = np.empty((5, lead + len(bars) + extra))
    for row, column in zip(table, (bars.open, bars.high, bars.low, bars.close, bars.volume), strict=True):
        row[:lead], row[lead : lead + len(bars)], row[-1] = column[0], column, column[-1]
    return table


def charged(bar: Any, units: Any, price: Any, terms: Terms) -> Fills:
    """An engine's executions as fills. Size and price stay as they are, for the harness to check."""
    units, price = np.asarray(units), np.asarray(price)
    quantity = np.abs(units)
    wide = int(quantity.max(initial=0)) * int(price.max(initial=0)) > MOST
    whole = quantity.astype(np.int64)
    fee = fees((whole.astype(object) if wide else whole) * price.astype(np.int64), terms.fee_bps)
    return {"bar": np.asarray(bar), "side": np.sign(units), "quantity": quantity, "price": price, "fee": fee}
