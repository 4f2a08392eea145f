"""A parity failure as a debugging aid: the first differing fill, the bars around it, and every cause."""

from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction

import numpy as np

from finazsm.errors import BadInput
from finazsm.explain import wording
from finazsm.explain.as_arrays import as_book
from finazsm.explain.book import Market, faults, from_ticks, market_of, times_of
from finazsm.explain.causes import Tolerance
from finazsm.explain.explain import Cause, explain
from finazsm.market.bars import Bars
from finazsm.plan.work.shapes import in_floats
from finazsm.trading import ledger
from finazsm.trading.contract import FILL_COLUMNS
from finazsm.trading.lots import exactly

Fills = Mapping[str, np.ndarray]
Fill = dict[str, int]
#: What the trading rules ask, where a reason suggests that it was missed.
RULES = {
    "bar_late": "under next_open, a target set at the close of bar i fills in bar i + 1",
    "close_vs_next_open": "next_open fills at the next open, same_close at the close",
    "open_vs_close": "next_open fills at the next open, same_close at the close",
    "warm_up": "seed with the mean of the first p values",
    "left_open": "the last target never fills under next_open, and nothing is closed out",
    "fee_rounding": "round half-even to a tick",
    "fee_rate": "basis points of quantity × price",
    "no_fees": "basis points of quantity × price",
    "slippage": "slippage is part of the fee, and moves no price",
}
LISTING = (
    "the trades agree, but not their rows (a flip is one fill, with one fee; list fills by bar, then symbol)"
)


def explain_books(got: Fills, wanted: Fills, bars: Bars, names: tuple[str, str]) -> str | None:
    """None if `finazsm diff` would call the two the same. Else its account, whose first line stands alone."""
    market = market_of(bars)
    try:
        found = explain(as_book(names[1], wanted, market), as_book(names[0], got, market), market)
    except BadInput as error:
        return str(error)
    if found.same:
        return None
    first, told = (found.first_causes or found.causes)[0], names[::-1]
    lines = [f"{wording.why(first, told)}: {'; '.join(wording.example(first, found, told))}"]
    return "\n".join(
        [*lines, f"Its profit against that of {names[1]}, by cause:", *wording.table(found, told)]
    )


def profit_in_ticks(fills: Fills, bars: Bars) -> int | None:
    """Net of fees, with an open position at the last close. None for fills that fit no bars."""
    if not in_floats(fills):
        return ledger.summarise(fills, bars.last_close)[2]
    book = as_book("", fills, market := market_of(bars))
    with suppress(BadInput):
        return round(explain(book, book, market).profit[0].scaleb(bars.decimals))
    return None


def explain_fills(
    got: Fills, wanted: Fills, bars: Bars, names: tuple[str, str], lot: Fraction | int = 1
) -> str:
    """The first line stands alone. Sizes and fees are shown in units and currency, and not in lots."""
    market = market_of(bars)
    columns = (*FILL_COLUMNS, "symbol")
    ours, theirs = (
        np.column_stack([side.get(name, np.zeros_like(side["bar"])) for name in columns])
        for side in (got, wanted)
    )
    common = min(len(ours), len(theirs))
    differs = (ours[:common] != theirs[:common]).any(axis=1)
    at = int(differs.argmax()) if differs.any() else common
    mine, other = (
        dict(zip(columns, side[at].tolist(), strict=True)) if at < len(side) else None
        for side in (ours, theirs)
    )
    source = names[1]
    sound = [dict(zip(columns, side.T, strict=True)) for side in (ours, theirs)]
    flaws = [faults(side, market) for side in sound]
    books = [
        from_ticks(
            name,
            {column: values[~np.any(list(wrong.values()), 0)] for column, values in side.items()},
            market,
            lot,
        )
        for name, side, wrong in zip(names, sound, flaws, strict=True)
    ]
    found = explain(books[1], books[0], market, Tolerance(dust=0))
    broken = [rule for side in flaws for rule, wrong in side.items() if wrong[at : at + 1].any()]
    only_fee = bool(mine and other and mine | {"fee": 0} == other | {"fee": 0})
    likely = broken[0] if broken else _likely(found.causes, only_fee, names[::-1])
    lines = [f"fill {at}: {_told(mine, market, lot)}; {source} has {_told(other, market, lot)}"]
    lines[0] += f". Likely cause: {likely}" if likely else ""
    lines += [f"{len(ours):,} fills against {len(theirs):,}. The bars around it:"]
    first = min((fill for fill in (mine, other) if fill), key=lambda fill: fill["bar"], default=None)
    if first:
        series = list(market.values())[min(max(first["symbol"], 0), len(market) - 1)]
        row = series.timestamp.searchsorted(bars.times[min(max(first["bar"], 0), len(bars) - 1)])
        lines += wording.bars_around(series, min(int(row), len(series) - 1)) if len(series) else []
    if found.causes:
        lines += [f"Its profit against that of {source}, by cause:", *wording.table(found, names[::-1])]
    if left_out := sum(map(len, (ours, theirs))) - sum(map(len, books)):
        lines += [f"That leaves out {wording.counted(left_out, 'fill')} that no bar could have."]
    return "\n".join(lines)


def _told(fill: Fill | None, market: Market, lot: Fraction | int) -> str:
    if fill is None:
        return "none"
    times, decimals, symbols = times_of(market), next(iter(market.values())).decimals, dict(enumerate(market))
    side = {1: "buy", -1: "sell"}.get(fill["side"], f"side {fill['side']}")
    time = f" ({wording.moment(int(times[fill['bar']]))})" if 0 <= fill["bar"] < len(times) else ""
    symbol = f" {symbols.get(fill['symbol'], 'of no symbol')}".rstrip()
    price, fee = exactly(fill["price"], decimals), exactly(fill["fee"], decimals, lot)
    return (
        f"bar {fill['bar']}{time}, {side} {exactly(fill['quantity'], 0, lot)}{symbol} at {price}, fee {fee}"
    )


def _likely(causes: tuple[Cause, ...], only_fee: bool, names: wording.Names) -> str | None:
    """The reason for the earliest difference, if the evidence gives one."""
    if not causes or (not only_fee and all(cause.cause == "fees" for cause in causes)):
        return LISTING
    # A fee is dated by its trade's entry, so it may seem to come before the fill that changed it.
    first = min(causes, key=lambda cause: ((cause.cause == "fees") != only_fee, cause.time, cause.follows))
    if first.reason is None:
        return None
    return wording.why(first, names) + (f" ({RULES[first.reason]})" if first.reason in RULES else "")
