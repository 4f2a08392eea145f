"""Which column holds what: a table of aliases, the user's --columns, or the usual order."""

import re
from collections.abc import Sequence

from finazsm.errors import BadInput

PRICES = ("open", "high", "low", "close")
#: Headings, in lower case without punctuation. Each group is tried only if those before it are absent.
ALIASES = {
    "time": (
        "opentime timeopen tsevent",
        "timestamp unixtimestamp unix unixtime epoch",
        "datetime dateandtime gmttime localtime utctime",
        "date tradedate day dtyyyymmdd datum fecha",
        "time t ts dt start starttime windowstart timeperiodstart",
        "closetime",
    ),
    "open": ("open openprice opening o", "first eröffnung apertura ouverture"),
    "high": ("high highprice h", "max highest hoch máximo"),
    "low": ("low lowprice l", "min lowest tief mínimo"),
    "close": (
        "close closeprice closing closelast c",
        "last lastprice schluss cierre clôture",
        "price settle",
    ),
    "volume": ("volume vol v", "realvolume basevolume totalvolume volumefrom volumen"),
    "tickvolume": ("tickvol tickvolume",),
    "symbol": ("symbol ticker", "instrument pair sym tscode code"),
}
#: A heading such as "AAPL.Open" counts by its word, unless one of these makes it something else.
OTHER_MEANINGS = {"adj", "adjusted", "interest", "int", "time", "date", "prev", "previous", "ma", "avg"}
ROLES = ("time", "clock", *PRICES, "volume", "symbol")
CLOCK = re.compile(r"\d{1,2}[:.]\d\d(?![.]\d{4}).*|\d{1,6}|\d{1,2}[- ]?[ap]m", re.IGNORECASE)
MIDNIGHT = re.compile(r"[ T]0?0:00[:.0]*$")  # which spreadsheets and data frames add to a date
EXAMPLE = "--columns time,open,high,low,close,volume"

Roles = dict[str, int]


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", heading.casefold())


def _key(heading: str) -> str:
    """Without a leading number or a trailing unit, as in "1. open" and "Close (USD)"."""
    return "".join(_words(re.sub(r"^\s*\d+\.\s|(?<=.)[(\[].*[)\]]\s*$", "", heading)))


def matches(role: str, headings: Sequence[str]) -> list[int]:
    keys = [_key(heading) for heading in headings]
    for group in ALIASES[role]:
        if found := [i for i, key in enumerate(keys) if key in group.split()]:
            return found
    if role not in (*PRICES, "volume"):
        return []
    return [i for i, h in enumerate(headings) if role in _words(h) and not OTHER_MEANINGS & set(_words(h))]


def is_header(cells: Sequence[str]) -> bool:
    return len({index for role in ("time", *PRICES) for index in matches(role, cells)[:1]}) >= 3


def in_order(spec: str | None) -> bool:
    return spec is not None and "=" not in spec


def _role(word: str) -> str:
    role = next((r for r in ROLES if r == _key(word) or (r in ALIASES and matches(r, [word]))), None)
    if role is None:
        raise BadInput(f"--columns: {word!r} is not one of {', '.join(ROLES)}. Write - to skip a column.")
    return role


def _given(spec: str, headings: Sequence[str], name: str) -> Roles:
    """What --columns says; a role that it switches off has the index -1."""
    pairs = []
    if in_order(spec):
        pairs = [(word, i) for i, word in enumerate(spec.split(",")) if word.strip() not in ("", "-", "_")]
    else:
        known = [heading.strip().casefold() for heading in headings]
        for item in re.split(r",(?=\s*\w+\s*=)", spec):
            word, _, heading = (part.strip() for part in item.partition("="))
            if heading == "-" or heading.isdecimal():
                pairs.append((word, -1 if heading == "-" else int(heading) - 1))
            elif known.count(heading.casefold()) == 1:
                pairs.append((word, known.index(heading.casefold())))
            else:
                raise BadInput(
                    f"{name}: no single column is headed {heading!r}. Give --columns one of "
                    f"{_listed(headings)}, or a column's number."
                )
    pair_of_times = {"date", "time"} <= {_key(word) for word, _ in pairs}
    roles: Roles = {}
    for word, index in pairs:
        role = "clock" if pair_of_times and _key(word) == "time" else _role(word)
        if role in roles:
            raise BadInput(f"--columns names {role} twice. Name it once, and write - to skip a column.")
        if index >= len(headings):
            raise BadInput(
                f"{name} has {len(headings)} columns, but --columns puts {role} in column {index + 1}. "
                "Correct the option."
            )
        roles[role] = index
    return roles


def _listed(headings: Sequence[str]) -> str:
    return ", ".join(repr(heading[:40]) for heading in headings[:20])


def assign(headings: Sequence[str], first: Sequence[str], spec: str | None, name: str) -> Roles:
    """Find each role's column. `first` is a row of data, which tells a time of day from a stamp."""
    roles = _given(spec, headings, name) if spec else {}
    if not in_order(spec):
        free = ["" if i in roles.values() else heading for i, heading in enumerate(headings)]
        clocks = [
            i
            for i, heading in enumerate(free)
            if _key(heading)
            in ("time", "timestamp", "hour", "minute", "timeofday", "zeit", "uhrzeit", "hora")
            and (CLOCK.fullmatch(first[i].strip()) or not first[i].strip())
        ]
        dates = ["" if i in clocks else heading for i, heading in enumerate(free)]
        if clocks and ("time" in roles or matches("time", dates)):
            free = dates
        for role in (role for role in ALIASES if role not in roles):
            found = matches(role, free)
            if len(found) > 1 and role != "tickvolume":
                raise BadInput(
                    f"{name}: {_listed([headings[i] for i in found])} could each be the {role}. "
                    f"Choose one by heading or number, as in --columns {role}={found[0] + 1}."
                )
            if found and not (role == "tickvolume" and spec and re.search(r"vol\w*\s*=", spec)):
                roles[role] = found[0]
        if "time" not in roles and _key(headings[0]) in ("", "index", "unnamed0") and 0 not in roles.values():
            roles["time"] = 0  # the unnamed index of a data frame
        bare_date = "time" in roles and not re.search(r":|\d{9}", MIDNIGHT.sub("", first[roles["time"]]))
        if clocks and free is dates and bare_date and "clock" not in roles:
            if len(clocks) > 1:
                raise BadInput(
                    f"{name}: {_listed([headings[i] for i in clocks])} could each be the time of day. "
                    f"Choose one, as in --columns clock={clocks[0] + 1}."
                )
            roles["clock"] = clocks[0]
    roles = {role: index for role, index in roles.items() if index >= 0}
    if missing := [role for role in ("time", *PRICES) if role not in roles]:
        raise BadInput(
            f"{name}: found no column for {', '.join(missing)} among {_listed(headings)}. Name them, "
            f"as in --columns {missing[0]}=HEADING, or give their order, as in {EXAMPLE}."
        )
    return roles


def usual_order(first: Sequence[str]) -> str:
    """The --columns that a file with no header is tried with."""
    dated = re.fullmatch(r"\d{8}|.*\d[-/. ]\w+[-/. ].*", first[0].strip())
    clock = dated and len(first) > 5 and re.fullmatch(r".*\d:\d\d.*|\d{6}", first[1].strip())
    return ",".join(["time", *(["clock"] if clock else []), *PRICES, "volume"][: len(first)])


def describe(roles: Roles, headings: Sequence[str]) -> str:
    named = [
        f"{role} = {headings[roles[role]].strip() or f'column {roles[role] + 1}'}"
        for role in (*ROLES, "tickvolume")
        if role in roles
    ]
    return f"Columns: {', '.join(named)}."
