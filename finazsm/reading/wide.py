"""Tables with a set of columns for each symbol, as yfinance writes them. Any other is a table of one."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from finazsm.errors import BadInput
from finazsm.reading import columns, other_columns, zones
from finazsm.reading.aliases import ALIASES, key
from finazsm.reading.cells import Cells, Routine
from finazsm.reading.columns import PRICES, Roles
from finazsm.reading.options import ReadOptions

#: How one heading can hold two levels: ('Close', 'KO'), Close_KO, KO.Close.
JOINED = (r"\('(.*)', '(.*)'\)", r"(.+?)[_. ](.+)", r"(.+)[_. ](.+)")
NO_SYMBOL = re.compile(r"adj|adjusted|raw|bid|ask|mid|[(\[].*|", re.IGNORECASE)
RolesBySymbol = dict[str | None, Roles]


def _levels(
    headings: Sequence[str], beside: list[list[str]]
) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """Each way to see the headings as a field and a symbol."""

    def filled(row: Sequence[str], other: Sequence[str]) -> list[str]:
        """A spreadsheet merges a heading over the columns that the other level tells apart."""
        cells = [cell.strip() for cell in row]
        for index in range(1, len(cells)):
            if not cells[index] and other[index].strip():
                cells[index] = cells[index - 1]
        return cells

    for row in beside:
        if len(row) == len(headings):
            yield [re.sub(r"\.\d+$", "", heading) for heading in filled(headings, row)], filled(row, headings)
    for pattern in () if "open" in map(key, headings) else JOINED:
        pairs = [m.groups() if (m := re.fullmatch(pattern, h.strip())) else ("", "") for h in headings]
        left, right = zip(*pairs, strict=True)
        yield from ((left, right), (right, left))


def _symbols(headings: Sequence[str], beside: list[list[str]]) -> dict[str, dict[int, str]]:
    """Each symbol's fields by column, if two or more have all four prices."""
    names = [set().union(*ALIASES[role]) for role in PRICES]
    best: dict[str, dict[int, str]] = {}
    for fields, labels in _levels(headings, beside):
        groups: dict[str, dict[int, str]] = defaultdict(dict)
        for index, (field, label) in enumerate(zip(fields, labels, strict=True)):
            groups[label][index] = field
        found = {
            label: own
            for label, own in groups.items()
            if not NO_SYMBOL.fullmatch(label) and all(n.intersection(map(key, own.values())) for n in names)
        }
        best = max(best, found, key=len)
    return best if len(best) > 1 else {}


def assign(
    headings: Sequence[str], beside: list[list[str]], first: Sequence[str], options: ReadOptions, name: str
) -> RolesBySymbol:
    """`beside` holds the rows next to the header, one of which may name the symbols."""
    symbols, spec = _symbols(headings, beside), options.columns
    if options.symbol and not (symbols or spec) and list(map(key, headings)).count("open") > 1:
        raise BadInput(
            f"{name} has several sets of prices, and no row says which is {options.symbol}'s. Add a row "
            "below the header, with Ticker and then each column's symbol."
        )
    if not symbols or columns.in_order(spec) or re.search(r"=\s*\d|close\s*=", spec or ""):
        roles = columns.assign(headings, first, spec, name)
        owners = sorted(s for s, own in symbols.items() if own.keys() & {roles[p] for p in PRICES})
        if len(owners) > 1 or (options.symbol in symbols and owners != [options.symbol]):
            raise BadInput(
                f"{name}: --columns takes prices of {' and '.join(owners)}. Leave it out, and choose with "
                "--symbol."
            )
        return {None: roles}
    shared = sorted(set(range(len(headings))).difference(*symbols.values()))
    found: RolesBySymbol = {}
    for symbol, own in symbols.items():
        kept = {index: headings[index] for index in shared} | own
        order = list(kept)
        roles = columns.assign(list(kept.values()), [first[index] for index in order], spec, name)
        found[symbol] = {role: order[index] for role, index in roles.items()}
    return found


def find_others(
    names: Sequence[str], roles: RolesBySymbol, headings: Sequence[str], beside: list[list[str]], name: str
) -> RolesBySymbol:
    """For each symbol, where the columns of those names are: among its own, or else those of no symbol."""
    symbols = _symbols(headings, beside) if names else {}
    owned = {index for own in symbols.values() for index in own}
    shared = {index: heading for index, heading in enumerate(headings) if index not in owned}
    found: RolesBySymbol = {}
    for symbol, its in roles.items():
        own = next((own for own in symbols.values() if its["close"] in own), {})
        found[symbol] = other_columns.find(names, shared, name) | other_columns.find(names, own, name)
    return found


def indices(roles: RolesBySymbol) -> set[int]:
    return {index for own in roles.values() for index in own.values()}


def by_symbol(
    cells: Cells,
    roles: RolesBySymbol,
    others: RolesBySymbol,
    headings: Sequence[str],
    first: Sequence[str],
    spec: str | None,
) -> list[Cells]:
    """From columns under their numbers to each symbol's columns under their roles."""
    used = indices(roles)
    spare = [heading.strip() or str(i + 1) for i, heading in enumerate(headings) if i not in used]
    known = used | indices(others)
    unread = ((heading, first[i] or "") for i, heading in enumerate(headings) if i not in known)
    lacking = {symbol for symbol, own in roles.items() if not own.keys() & {"volume", "tickvolume"}}
    volumes = columns.possible_volumes(unread, spec) if lacking else []
    doubt = [
        f"{cells.name}: no heading is known as the volume, so there is none. If it is "
        f"{'one of ' * (len(volumes) > 1)}{columns.listed(volumes)}, pass "
        f"{columns.hint(spec, [f'volume={volume.strip()}'])}{' or the like' * (len(volumes) > 1)}. "
        "If not, volume=- says so."
        for volume in volumes[:1]
    ]
    return [
        replace(
            cells,
            columns={role: cells.columns[str(index)] for role, index in own.items()},
            notes=[Routine(columns.describe(own, headings)), *cells.notes, *doubt * (symbol in lacking)],
            faults=dict(cells.faults),
            zone=zones.in_heading(" ".join(headings[own[r]] for r in ("clock", "time") if r in own)),
            symbol=symbol,
            spare=spare,
            others={name: cells.columns[str(index)] for name, index in others[symbol].items()},
        )
        for symbol, own in roles.items()
    ]
