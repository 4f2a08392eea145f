"""The vectorised ledger: from changes of target to fills, and from fills to a summary."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from finazsm.errors import BadInput
from finazsm.market.bars import Bars, Ints
from finazsm.trading.contract import FILL_COLUMNS, Execution, Terms

Fills = dict[str, Ints]  # the five FILL_COLUMNS; on a portfolio, `symbol` too
MOST = 2**63 - 1


class Intents(NamedTuple):
    """The bars at whose close the target changed, and by how much."""

    bar: Ints
    change: Ints


def _most(values: Ints) -> int:
    """Or 0 of none. On a short run's few fills, `max` takes several times as long."""
    return values.item(values.argmax()) if len(values) else 0


def fees(
    notional: Ints,
    fee_bps: int | Fraction,
    lots: Ints | None = None,
    per_lot: int | Fraction = 0,
    minimum: int | Fraction = 0,
) -> Ints:
    """`fee_bps` of each notional and `per_lot` for each lot, or the minimum; rounded half-even."""
    if minimum:  # rounding keeps the order of numbers, so it may come first
        return np.maximum(fees(notional, fee_bps, lots, per_lot), round(minimum))
    if per_lot:
        assert lots is not None
        # In units of 1 / (10,000 x both denominators), every fee is a whole number.
        of_notional = fee_bps.numerator * per_lot.denominator
        of_lot = 10_000 * per_lot.numerator * fee_bps.denominator
        wide = (_most(notional) + 1) * of_notional + (_most(lots) + 1) * of_lot > MOST
        kind = object if wide else np.int64
        parts = notional.astype(kind) * of_notional + lots.astype(kind) * of_lot
        return fees(parts, Fraction(1, fee_bps.denominator * per_lot.denominator))
    rate, whole = fee_bps.numerator, 10_000 * fee_bps.denominator
    wide = (_most(notional) + 1) * rate + whole > MOST
    scaled = (notional.astype(object) if wide else notional) * rate
    # Adding just under a half rounds a tie down; an odd quotient adds the rest.
    scaled += whole // 2 - 1 + (scaled // whole & 1)
    scaled //= whole
    return scaled.astype(np.int64, copy=False)


def fill(intents: Intents, bars: Bars, terms: Terms) -> Fills:
    """Execute intents. Under next_open, one at bar -1 fills at bar 0, and one at the last bar never."""
    bar, change = intents
    if terms.execution is Execution.NEXT_OPEN:
        if _most(bar) == len(bars) - 1:
            bar, change = bar[bar < len(bars) - 1], change[bar < len(bars) - 1]
        bar = bar + 1
        price = bars.open[bar]
    else:
        price = bars.close[bar]
    if 2 * terms.quantity * _most(price) > MOST:
        raise BadInput(
            f"A flip of {terms.quantity:,} units would be worth more ticks than 64 bits hold. "
            "Trade fewer units, or give fewer --decimals."
        )
    quantity = np.abs(change) * terms.quantity
    fee = fees(quantity * price, terms.fee_bps)
    return {"bar": bar, "side": np.sign(change), "quantity": quantity, "price": price, "fee": fee}


def merged(each: Sequence[Mapping[str, Ints]]) -> Fills:
    """Each asset's fills as a portfolio's: by bar, then symbol, then time within the bar."""
    fills = {name: np.concatenate([own[name] for own in each]) for name in FILL_COLUMNS}
    fills["symbol"] = np.repeat(np.arange(len(each)), [len(own["bar"]) for own in each])
    order = np.argsort(fills["bar"], kind="stable")
    return {name: column[order] for name, column in fills.items()}


def summarise(fills: Mapping[str, Ints], last_close: int | Ints) -> tuple[int, int, int]:
    """Fill count, fees and final equity. Each adds up over any split of the fills."""
    paid = int(fills["fee"].sum())
    mark = last_close[fills["symbol"]] if isinstance(last_close, np.ndarray) else last_close
    gain = int(np.dot(fills["side"] * fills["quantity"], mark - fills["price"]))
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
