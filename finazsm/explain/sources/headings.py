"""Which layout a header is, and which of its headings has each role."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from finazsm.errors import BadInput
from finazsm.explain.sources.layouts import GENERAL, LAYOUTS, NEEDS, Layout
from finazsm.explain.sources.options import TableOptions
from finazsm.reading.cells import NoTable


@dataclass(frozen=True)
class Header:
    layout: Layout
    #: Headings by role. Further columns of fees have the roles "fee 2", "fee 3" and so on.
    roles: dict[str, str]

    @property
    def missing(self) -> list[str]:
        return [group[0] for group in NEEDS[self.layout.shape] if not any(r in self.roles for r in group)]


def plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


@lru_cache(4096)
def _forms(heading: str) -> tuple[str, ...]:
    """A unit or a zone may follow in brackets, as in Time (EET). A percentage is no amount."""
    return () if "%" in heading else (plain(heading), plain(re.sub(r"[(\[](?!value).*", "", heading)))


def _matching(pattern: str, headings: Sequence[str]) -> list[str]:
    fits = re.compile(pattern).fullmatch
    return [heading for heading in headings if any(map(fits, _forms(heading)))]


def _assign(layout: Layout, headings: Sequence[str], options: TableOptions) -> Header:
    roles: dict[str, str] = {}
    free, fees = list(headings), []
    for role, names in options.columns.items():
        found = [h for name in names if plain(name) for h in _matching(re.escape(plain(name)), free)]
        if found and (role in layout.headings or role in ("symbol", "fee", "profit", "multiplier")):
            roles[role] = found[0]
            fees += found[1:] if role == "fee" else []
            free = [heading for heading in free if heading not in (found[0], *fees)]
    named_fees = "fee" in roles or options.lacks("fee")
    for role, patterns in layout.headings.items():
        if role in roles or options.lacks(role) or (named_fees and "fee" in role and role != "fee_currency"):
            continue
        among = headings if role == "status" else free  # AmiBroker's "Open Long" is a status and a side
        found = [heading for pattern in patterns.split() for heading in _matching(pattern, among)]
        if role == "more_fees":
            fees += found
        elif found:
            roles[role] = found[0]
            free = [heading for heading in free if heading != found[0]]
    if "time" in roles.get("clock", "").casefold() and "time" in roles.get("time", "").casefold():
        del roles["clock"]  # the first column has the time of day already
    return Header(layout, roles | {f"fee {at}": heading for at, heading in enumerate(fees, 2)})


def unique(headings: Sequence[str]) -> list[str]:
    """As `read_table` names its columns: an empty or repeated heading gains its column's number."""
    found: dict[str, None] = {}
    for at, heading in enumerate(map(str.strip, headings), 1):
        found[heading if heading and heading not in found else f"{heading} (column {at})".strip()] = None
    return list(found)


def recognise(headings: Sequence[str], options: TableOptions) -> Header | None:
    """By the first layout that fits."""
    headings = unique(headings)
    for layout in LAYOUTS:
        signed = all(_matching(pattern, headings) for pattern in layout.signature.split())
        if signed and not (header := _assign(layout, headings, options)).missing:
            return header
    return None


def refusal(name: str, rows: Sequence[Sequence[str]], options: TableOptions) -> BadInput:
    """For a table that fits no layout: what the row that is most like a header lacks."""
    tried = [(_assign(layout, row, options), row) for row in rows or [[]] for layout in GENERAL[::-1]]
    header, row = max(tried, key=lambda one: len(one[0].roles))
    lacks = " or ".join(header.missing)
    flag = "--table-columns " + ",".join(f"{role}=HEADING" for role in header.missing)
    if not header.roles:
        remedy = f"Give the file that lists the trades. If this is it, put headings on top, or pass {flag}."
        return NoTable(f"{name} is no table of fills or trades: no row has a heading for {lacks}. {remedy}")
    return NoTable(
        f"{name} is no table of fills or trades: it has no column for {lacks} among "
        f"{', '.join(filter(None, row))[:200]}. Name what is there under another heading with {flag}, or "
        "export the list of trades."
    )
