"""The tables that engines export, as rows of a table; and which one a header is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from finazsm.errors import BadInput


class Shape(Enum):
    FILLS = "a row for each fill"
    TRADES = "a row for each trade"
    HALVES = "a row for each trade's entry, and one for its exit"


@dataclass(frozen=True)
class Layout:
    name: str
    shape: Shape
    #: Each role's headings, the likeliest first: patterns, for a heading's letters and digits in lower case.
    headings: Mapping[str, str]


#: One role of each group is needed.
NEEDS = {
    Shape.FILLS: (("time", "bar"), ("size",), ("price",)),
    Shape.TRADES: (
        ("entry_time", "entry_bar"),
        ("exit_time", "exit_bar"),
        ("size",),
        ("entry_price",),
        ("exit_price",),
    ),
    Shape.HALVES: (("trade",), ("side",), ("time",), ("size",), ("price",)),
}
_MONEY = "(usd[tc]?|eur|gbp|jpy|chf|cad|aud|inr|btc|eth)?"
_WHEN = "(timestamp|datetime|time|date|dt|ts)(utc)?"
_DONE = "(fill|filled|exec|executed|execution|trade)"
_SIZE = "filledqty filledquantity filled quantity qty size units shares contracts amount volume"
_SYMBOL = "symbol ticker instrument(id)? asset pair column"
_FEE = f"(fees?|commissions?|comm)(paid)?{_MONEY}"
_SIDE = "side orderside action direction buysell type"


def _ends(role: str, pattern: str) -> dict[str, str]:
    return {f"entry_{role}": pattern.format("(entry|open)"), f"exit_{role}": pattern.format("(exit|close)")}


LAYOUTS = (
    Layout(
        "TradingView's list of trades",
        Shape.HALVES,
        {
            "trade": "trade(number)?",
            "side": "type",
            "time": "date(and)?time",
            "price": "price[a-z]{0,5}",
            "size": "contracts (position)?sizeqty quantity",
            "fee": "commission[a-z]{0,5}",
            "status": "signal",
        },
    ),
    Layout(
        "Nautilus's fills report",
        Shape.FILLS,
        {"time": "tsevent", "side": "orderside", "size": "lastqty", "price": "lastpx"}
        | {"fee": "commission", "symbol": "instrumentid"},
    ),
    Layout(
        "Nautilus's order fills report",
        Shape.FILLS,
        {"time": "tslast", "side": "side", "size": "filledqty", "price": "avgpx"}
        | {"fee": "commissions", "symbol": "instrumentid"},
    ),
    Layout(  # backtesting.py's trades, and vectorbt's trades and positions
        "a table of trades",
        Shape.TRADES,
        _ends("time", "{0}" + _WHEN)
        | _ends("bar", "{0}(bar|idx|index)")
        | _ends("price", "(avg)?{0}(price|px|rate)" + _MONEY)
        | _ends("fee", "{0}" + _FEE)
        | {"size": _SIZE, "side": _SIDE, "fee": _FEE, "status": "status", "symbol": _SYMBOL},
    ),
    Layout(  # vectorbt's orders, backtrader's transactions and finazsm's own fills
        "a table of fills",
        Shape.FILLS,
        {
            "time": f"{_DONE}{_WHEN} timestamp(utc)? date(and)?time(utc)? date {_WHEN}",
            "clock": "time",
            "bar": "bar(index)? idx",
            "side": _SIDE,
            "size": _SIZE,
            "price": f"({_DONE}|avg|average)(price|px){_MONEY} (price|px){_MONEY}",
            "fee": _FEE,
            "symbol": _SYMBOL,
        },
    ),
)
ROLES = tuple(dict.fromkeys(role for layout in LAYOUTS[::-1] for role in layout.headings))


def chosen(text: str | None) -> dict[str, list[str]]:
    """--table-columns, in which a role may have a heading for each side."""
    found: dict[str, list[str]] = {}
    for part in text.split(",") if text else ():
        role, _, heading = (word.strip() for word in part.partition("="))
        if role not in ROLES or not heading:
            raise BadInput(
                f"--table-columns {part}: write it like price=Px. The roles are {', '.join(ROLES)}."
            )
        found.setdefault(role, []).append(heading)
    return found


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _assign(layout: Layout, headings: Sequence[str], given: Mapping[str, Sequence[str]]) -> dict[str, str]:
    roles: dict[str, str] = {}
    own = [(role, re.escape(_plain(name))) for role in layout.headings for name in given.get(role, ())]
    usual = [(role, pattern) for role, patterns in layout.headings.items() for pattern in patterns.split()]
    # A unit or a zone may follow in brackets, as in Time (EET).
    plain = {h: (_plain(h), _plain(re.sub(r"[(\[](?!value).*", "", h))) for h in headings if "%" not in h}
    for role, pattern in own + usual:
        found = [h for h, forms in plain.items() if any(re.fullmatch(pattern, form) for form in forms)]
        if found and role not in roles:
            roles[role] = found[0]
            del plain[found[0]]
    return roles


def _lacks(layout: Layout, roles: Mapping[str, str]) -> list[str]:
    return [group[0] for group in NEEDS[layout.shape] if not any(role in roles for role in group)]


def recognise(
    headings: Sequence[str], given: Mapping[str, Sequence[str]]
) -> tuple[Layout, dict[str, str]] | None:
    """The first layout that fits, and its headings by role."""
    fits = ((layout, _assign(layout, headings, given)) for layout in LAYOUTS)
    return next(((layout, roles) for layout, roles in fits if not _lacks(layout, roles)), None)


def refusal(name: str, rows: Sequence[Sequence[str]], given: Mapping[str, Sequence[str]]) -> BadInput:
    """For a table that fits no layout: what the row that is most like a header lacks."""
    tried = [(_assign(layout, row, given), layout, row) for row in rows or [[]] for layout in LAYOUTS[:-3:-1]]
    roles, layout, row = max(tried, key=lambda one: len(one[0]))
    lacks, shown = _lacks(layout, roles), ", ".join(filter(None, row))[:200]
    return BadInput(
        f"{name} is no table of fills or trades: it has no column for {' or '.join(lacks)}"
        + (f" among {shown}. " if roles else ". ")
        + f"Give it a header, or name the column, as in --table-columns {lacks[0]}=HEADING."
    )
