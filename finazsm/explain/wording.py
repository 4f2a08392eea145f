"""An explanation in words, and as JSON."""

from decimal import Decimal
from typing import Any

import numpy as np

from finazsm import terminal
from finazsm.explain.clock import HOUR, bar_at
from finazsm.explain.explain import Cause, Explanation, Leg
from finazsm.explain.reason_names import WORDING
from finazsm.market.bars import Bars

Names = tuple[str, str]
LETTERS = ("A", "B")
UNNAMED = {
    "timing": "fills are at other times",
    "price": "fills are at other prices",
    "size": "fills are of other sizes",
    "fees": "the fees differ",
    "adjustment": "the profits are adjusted by other amounts",
    "only_a": "only {a} has these trades",
    "only_b": "only {b} has these trades",
}


def number(value: float) -> str:
    return np.format_float_positional(value, 12, fractional=False, trim="-")


def money(amount: Decimal, sign: str = "") -> str:
    """To the cent, unless that would hide it. JSON has every digit."""
    places = 2 if abs(amount) >= 1 or not amount else max(2, 2 - amount.adjusted())
    text = f"{amount:{sign if amount else ''},.{places}f}"
    return text[: len(text) - places + 2] + text[len(text) - places + 2 :].rstrip("0")


def iso(time: int) -> str:
    unit: Any = "ns" if time % 10**9 else "s"
    return np.datetime_as_string(np.datetime64(time, "ns"), unit)


def moment(time: int, numbered: bool = False) -> str:
    return f"bar {time}" if numbered else iso(time).removesuffix("T00:00:00").replace("T", " ")


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def why(cause: Cause, names: Names = LETTERS, detailed: bool = True) -> str:
    if cause.reason is None:
        return UNNAMED[cause.cause].format(a=names[0], b=names[1])
    x, y = names[::-1] if cause.side == "b" else names
    text = WORDING[cause.reason].format(x=x, y=y) + cause.detail.format(a=names[0], b=names[1]) * detailed
    times = [leg.time for leg in cause.legs if leg and leg.time is not None]
    if cause.reason == "time_zone" and len(times) == 2:
        hours = (times[1] - times[0]) / HOUR * (1 if cause.side == "b" else -1)
        text += f", {abs(hours):g} h {'ahead' if hours > 0 else 'behind'}"
    return text


def remedy(cause: Cause, names: Names = LETTERS) -> str | None:
    return cause.remedy and cause.remedy.format(a=names[0], b=names[1])


def _told(leg: Leg | None, cause: Cause, numbered: bool) -> str:
    if leg is None:
        return "has no such fill"
    if leg.time is None:
        return f"is still {'long' if leg.units < 0 else 'short'} {number(abs(leg.units))} at the end"
    did = f"{'buys' if leg.units > 0 else 'sells'} {number(abs(leg.units))} at {number(leg.price)}"
    fees = f", and the trade pays {number(leg.fees)}" if cause.cause == "fees" else ""
    return f"{did} {'in' if numbered else 'on'} {moment(leg.time, numbered)}{fees}"


def example(cause: Cause, found: Explanation, names: Names = LETTERS) -> list[str]:
    """What each side does where the cause first shows."""
    symbols = found.books[0].symbols
    where = f"{symbols[cause.symbol]}: " if len(symbols) > 1 else ""
    return [
        f"{where}{n} {_told(leg, cause, found.numbered)}" for n, leg in zip(names, cause.legs, strict=True)
    ]


def bars_around(bars: Bars, centre: int, reach: int = 2) -> list[str]:
    rows = []
    for bar in range(max(centre - reach, 0), min(centre + reach + 1, len(bars))):
        ticks = (int(column[bar]) for column in (bars.open, bars.high, bars.low, bars.close))
        prices = (f"{Decimal(price).scaleb(-bars.decimals):f}" for price in ticks)
        rows.append([str(bar), moment(int(bars.timestamp[bar])), *prices])
    return terminal.table(["bar", "time", "open", "high", "low", "close"], rows, [1]).splitlines()


def reason_cell(cause: Cause, names: Names = LETTERS) -> str:
    return ("follows: " if cause.follows else "") + why(cause, names, cause.reason != "signal")


def cells(found: Explanation, names: Names = LETTERS) -> list[list[str]]:
    """The table of causes, with its headings first."""
    rows = [[c.cause, f"{c.trades:,}", money(c.profit, "+"), reason_cell(c, names)] for c in found.causes]
    headings = ["cause", "trades", "B − A" if names == LETTERS else "profit", "reason"]
    return [headings, *rows, ["total", "", money(found.gap, "+"), ""]]


def table(found: Explanation, names: Names = LETTERS) -> list[str]:
    headings, *rows = cells(found, names)
    return terminal.table(headings, rows, [0, 3]).splitlines()


def verdict(found: Explanation) -> str:
    if found.same:
        within = ", within the tolerance" if found.causes else ""
        within += "" if any(book.states_fees for book in found.books) else ", before fees"
        if not any(found.trades):
            return "The two backtests agree: neither has a trade."
        return f"The two backtests agree on {counted(found.agreeing, 'trade')}{within}."
    more = "more" if found.gap > 0 else "less"
    gap = f"B makes {money(abs(found.gap))} {more} than A" if found.gap else "The profits are equal"
    first = found.first_causes or list(found.causes)
    largest = max(first, key=lambda cause: abs(cause.profit))
    which = "The cause" if len(first) == 1 else f"The largest of {len(first)} first causes"
    agree = (
        f"{found.agreeing:,} trades agree" if found.agreeing > 1 else f"{found.agreeing or 'no'} trade agrees"
    )
    mend = f" Pass {found.zone_flag} to put both in one zone." if found.zone_flag else ""
    return f"{gap}, and {agree}. {which}: {why(largest)}.{mend}"


def sides(found: Explanation) -> list[str]:
    rows = zip(LETTERS, found.books, found.trades, found.profit, strict=True)
    return [
        f"{x}: {book.name}, {counted(count, 'trade')}, profit {money(own)}"
        + " before fees" * (not book.states_fees)
        for x, book, count, own in rows
    ]


def first_time(cause: Cause, found: Explanation) -> list[str]:
    """A cause in words, with what each side does where it first shows, and the bars there."""
    sentence = why(cause)
    lines = [
        f"{sentence[0].upper()}{sentence[1:]}. The first time:",
        *(f"  {line}" for line in example(cause, found)),
    ]
    if (bars := found.series[cause.symbol]) and cause.cause in ("timing", "price"):
        bar = int(bar_at(np.array([cause.time]), bars)[0])
        lines += [f"    {line}" for line in bars_around(bars, bar, 1) if bar >= 0]
    return lines


def as_json(found: Explanation) -> dict[str, Any]:
    def fill(leg: Leg | None) -> dict[str, Any] | None:
        if leg is None:
            return None
        time = leg.time if leg.time is None or found.numbered else f"{iso(leg.time)}+00:00"
        return {
            "bar" if found.numbered else "time": time,
            "side": 1 if leg.units > 0 else -1,
            "quantity": number(abs(leg.units)),
            "price": number(leg.price),
        }

    symbols = found.books[0].symbols
    return {
        "same": found.same,
        "profit": {side: f"{own:f}" for side, own in zip("ab", found.profit, strict=True)},
        "reconciled": {side: book.reconciled or None for side, book in zip("ab", found.books, strict=True)},
        "fees_stated": {side: book.states_fees for side, book in zip("ab", found.books, strict=True)},
        "trades": dict(zip(("a", "b", "agreeing"), (*found.trades, found.agreeing), strict=True)),
        "causes": [
            {
                "cause": cause.cause,
                "reason": cause.reason,
                "side": cause.side,
                "follows": cause.follows,
                "trades": cause.trades,
                "profit": f"{cause.profit:f}",
                "explanation": why(cause),
                "remedy": remedy(cause),
                "first": {"symbol": symbols[cause.symbol] or None}
                | dict(zip("ab", map(fill, cause.legs), strict=True)),
            }
            for cause in found.causes
        ],
    }
