"""What the peers share in taking bars in and giving fills back, and the report's words for it."""

from typing import Any

import numpy as np

from finazsm.errors import BadInput
from finazsm.language.model import Program
from finazsm.market.bars import Bars, Floats, Ints
from finazsm.trading.contract import BothLevels, Execution, Terms
from finazsm.trading.ledger import MOST, Fills, fees

AMPLE_CASH = 1e30  # for engines that refuse an order they cannot pay for
EXACT = 2**50  # a float holds a whole number below this with bits to spare for a rounding error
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


def distinct(times: Ints) -> Ints:
    """Times on a clock coarser than the stamps. One that is no later than the last moves just past it."""
    steps = np.arange(len(times))
    return np.maximum.accumulate(times - steps) + steps


def exact_size(size: int, engine: str) -> int:
    """An order's units or cash, for an engine that will make a float of them."""
    if abs(size) >= EXACT:
        raise BadInput(
            f"{engine} keeps its books in floating point, and cannot size an order exactly past {EXACT:.2g} "
            "units or ticks of cash, as here. Use less cash or a smaller share, or pass fewer --decimals."
        )
    return size


def applied(program: Program, terms: Terms, decimals: int, on_close: bool) -> dict[str, Any]:
    """`Adapter.applied` for a run under the order manager. `on_close` is read back from the engine."""
    size: dict[str, Any] = {"quantity": terms.quantity}
    if program.share:
        size = {program.sizing.value: program.share, "cash": program.cash * program.lot / 10**decimals}
    execution = Execution.SAME_CLOSE if on_close else Execution.NEXT_OPEN
    return {"execution": execution, "both_levels": BothLevels.STOP_FIRST} | size


def charged(bar: Any, units: Any, price: Any, terms: Terms, program: Program | None = None) -> Fills:
    """An engine's executions as fills. Size and price stay as they are, for the harness to check.

    Without the `program`, there is no fee for each unit and no least fee.
    """
    units, price = np.asarray(units), np.asarray(price)
    quantity = np.abs(units)
    wide = int(quantity.max(initial=0)) * int(price.max(initial=0)) > MOST
    whole = quantity.astype(np.int64)
    unit_fees = (whole, program.fee_per_lot, program.fee_minimum) if program else ()
    fee = fees((whole.astype(object) if wide else whole) * price.astype(np.int64), terms.fee_bps, *unit_fees)
    return {"bar": np.asarray(bar), "side": np.sign(units), "quantity": quantity, "price": price, "fee": fee}


def fills_of(rows: Any, bars: Bars, terms: Terms, program: Program | None = None) -> Fills:
    """From rows of bar, asset, signed units and price, each asset's in the order of execution.

    Any in a bar past the end are dropped: the repeated last bar of `padded` may reach a level.
    """
    table = np.reshape(rows, (-1, 4))
    if table[:, 0].max(initial=0) >= len(bars):
        table = table[table[:, 0] < len(bars)]
    bar, asset, units, price = (table[np.lexsort((table[:, 1], table[:, 0]))] if bars.symbols else table).T
    symbols = {"symbol": asset.astype(np.int64)} if bars.symbols else {}
    return charged(bar, units, price, terms, program) | symbols
