"""A parity failure as a debugging aid: the first differing fill, the bars around it, the likely cause."""

from collections.abc import Mapping

import numpy as np

from finazsm.market.bars import Bars
from finazsm.trading.contract import FILL_COLUMNS

Fills = Mapping[str, np.ndarray]
Fill = dict[str, int]


def explain_fills(got: Fills, wanted: Fills, bars: Bars, source: str) -> str:
    ours, theirs = (np.column_stack([side[name] for name in FILL_COLUMNS]) for side in (got, wanted))
    common = min(len(ours), len(theirs))
    differs = (ours[:common] != theirs[:common]).any(axis=1)
    at = int(differs.argmax()) if differs.any() else common
    mine, other = (
        dict(zip(FILL_COLUMNS, side[at].tolist(), strict=True)) if at < len(side) else None
        for side in (ours, theirs)
    )
    lines = [f"fill {at}: {_told(mine)}; {source} has {_told(other)}"]
    if cause := _likely_cause(mine, other, ours, theirs, bars):
        lines[0] += f". Likely cause: {cause}"
    lines += [f"{len(ours):,} fills against {len(theirs):,}. The bars around it, in ticks:"]
    lines += [f"{'bar':>9} {'time':>19} {'open':>10} {'high':>10} {'low':>10} {'close':>10}"]
    centre = min(max(min(fill["bar"] for fill in (mine, other) if fill), 0), len(bars) - 1)
    for bar in range(max(centre - 2, 0), min(centre + 3, len(bars))):
        prices = " ".join(f"{column[bar]:>10}" for column in (bars.open, bars.high, bars.low, bars.close))
        lines.append(f"{bar:>9} {np.datetime64(int(bars.timestamp[bar]) // 10**9, 's')} {prices}")
    return "\n".join(lines)


def _told(fill: Fill | None) -> str:
    if fill is None:
        return "none"
    side = {1: "buy", -1: "sell"}.get(fill["side"], f"side {fill['side']}")
    return f"bar {fill['bar']}, {side} {fill['quantity']} at {fill['price']}, fee {fill['fee']}"


def _likely_cause(
    mine: Fill | None, other: Fill | None, ours: np.ndarray, theirs: np.ndarray, bars: Bars
) -> str | None:
    if mine and other:
        wrong = {name for name in FILL_COLUMNS if mine[name] != other[name]}
        if wrong == {"fee"}:
            near = abs(mine["fee"] - other["fee"]) == 1
            return (
                "fee rounding (round half-even to a tick)"
                if near
                else "the fee (basis points of quantity × price)"
            )
        if wrong <= {"quantity", "fee"}:
            return "the quantity (a flip is one fill, of twice the size)"
        if wrong <= {"price", "fee"} and 0 <= (bar := mine["bar"]) < len(bars):
            if mine["price"] in (bars.open[bar], bars.close[bar], bars.close[max(bar - 1, 0)]):
                return (
                    "the wrong one of open and close (next_open fills at the open, same_close at the close)"
                )
            return "the price (it is the bar's open or close, in ticks, with no slippage)"
    # The fills' later halves tell a slip that lasts from one that fades.
    count = min(len(ours), len(theirs)) // 2
    tail, expected = ours[len(ours) - count :], theirs[len(theirs) - count :]
    if (
        count
        and len(ours)
        and np.array_equal(tail, expected)
        and mine
        and other
        and mine["bar"] < len(bars) / 4
    ):
        return (
            "the indicator's seed or warm-up, since the later fills agree (seed with the mean of the first p)"
        )
    for shift, word in ((1, "late"), (-1, "early")):
        if len(theirs) and np.isin(theirs[:, 0] + shift, ours[:, 0]).mean() > 0.8:
            return f"a bar {word} (under next_open, a target set at the close of bar i fills in bar i + 1)"
    if mine and not other and mine["bar"] >= len(bars) - 1:
        return (
            "the end of the series (the last target never fills under next_open, and nothing is closed out)"
        )
    return None
