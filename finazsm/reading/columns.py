"""Which column holds what: its heading, the user's --columns, or the usual order."""

import re
import shlex
from collections.abc import Iterable, Sequence

from finazsm.errors import BadInput
from finazsm.reading.aliases import ALIASES, key, words
from finazsm.reading.cells import NoTable
from finazsm.reading.zones import IN_HEADING

PRICES = ("open", "high", "low", "close")
#: A heading such as "AAPL.Open" counts by its word, unless one of these makes it something else.
OTHER_MEANINGS = {
    "adj",
    "adjusted",
    "interest",
    "int",
    "time",
    "date",
    "pre",
    "prev",
    "previous",
    "ma",
    "avg",
}
#: A column whose heading has one of these words is not the volume.
NO_VOLUME = {*PRICES, *OTHER_MEANINGS, "price", "change", "chg", "spread", "vwap", "dividends", "splits"}
NO_VOLUME |= {"gains", "index", "unnamed", "openint", "oi"}
#: Between joined words: at a capital, as in OpenBid, or before a usual ending, as in OPENFIXED.
WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?=(?i:fixed|px|rate|value)\b)")
ROLES = ("time", "clock", *PRICES, "volume", "symbol")
CLOCK = re.compile(r"\d{1,2}[:.]\d\d(?![.]\d{4}).*|\d{1,6}|\d{1,2}[- ]?[ap]m", re.IGNORECASE)
MIDNIGHT = re.compile(r"[ T]0?0:00[:.0]*$")  # which spreadsheets and data frames add to a date
#: What may stand beside the name of a time, besides a zone, as in "timestamp_ms".
QUALIFIER = re.compile(r"(?<![^\W_])(?:local|exchange|iso|s|ms|us|ns)(?![^\W_])", re.IGNORECASE)

Roles = dict[str, int]


def _unqualified(heading: str) -> str:
    return key(QUALIFIER.sub("", IN_HEADING.sub("", heading)))


def matches(role: str, headings: Sequence[str]) -> list[int]:
    for plain in (key, _unqualified) if role == "time" else (key,):
        keys = [plain(heading) for heading in headings]
        for group in ALIASES[role]:
            if found := [i for i, text in enumerate(keys) if text in group]:
                return found
    if role not in (*PRICES, "volume"):
        return []
    if role in PRICES:
        headings = [WORD_BOUNDARY.sub(" ", heading) for heading in headings]
    named = [(i, words(heading)) for i, heading in enumerate(headings) if role in heading.casefold()]
    return [i for i, parts in named if role in parts and not OTHER_MEANINGS.intersection(parts)]


def is_header(cells: Sequence[str]) -> bool:
    return len({index for role in ("time", *PRICES) for index in matches(role, cells)[:1]}) >= 3


def in_order(spec: str | None) -> bool:
    return spec is not None and "=" not in spec


def _role(word: str) -> str:
    role = next((r for r in ROLES if r == key(word) or matches(r, [word])), None)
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
            if heading == "-" or (heading.isdecimal() and int(heading)):
                pairs.append((word, -1 if heading == "-" else int(heading) - 1))
            elif known.count(heading.casefold()) == 1:
                pairs.append((word, known.index(heading.casefold())))
            else:
                raise BadInput(
                    f"{name}: no single column is headed {heading!r}. Give --columns one of "
                    f"{listed(headings)}, or a column's number."
                )
    pair_of_times = {"date", "time"} <= {key(word) for word, _ in pairs}
    roles: Roles = {}
    for word, index in pairs:
        role = "clock" if pair_of_times and key(word) == "time" else _role(word)
        if role in roles:
            raise BadInput(f"--columns names {role} twice. Name it once, and write - to skip a column.")
        if index >= len(headings):
            raise BadInput(
                f"{name} has {len(headings)} columns, but --columns puts {role} in column {index + 1}. "
                "Correct the option."
            )
        roles[role] = index
    return roles


def listed(headings: Sequence[str]) -> str:
    return ", ".join(repr(heading[:40]) for heading in headings[:20])


def hint(spec: str | None, items: Iterable[str]) -> str:
    """A second --columns would replace the first, so advice repeats it."""
    return "--columns " + shlex.quote(",".join([*([spec] if spec and not in_order(spec) else []), *items]))


def assign(headings: Sequence[str], first: Sequence[str], spec: str | None, name: str) -> Roles:
    """Find each role's column. `first` is a row of data, which tells a time of day from a stamp."""
    roles = _given(spec, headings, name) if spec else {}
    if not in_order(spec):
        found = _candidates(headings, first, roles)
        if "volume" in roles:
            found.pop("tickvolume", None)
        if doubts := {role: among for role, among in found.items() if len(among) > 1}:
            role, among = next(iter(doubts.items()))
            # Every doubt at once, so that the columns of two tables side by side are not mixed.
            example = hint(spec, (f"{doubt}={choices[0] + 1}" for doubt, choices in doubts.items()))
            raise BadInput(
                f"{name}: {listed([headings[i] for i in among])} could each be the "
                f"{role.replace('clock', 'time of day')}. Choose by heading or number: {example} takes "
                f"the first{' of each' * (len(doubts) > 1)}."
            )
        roles |= {role: among[0] for role, among in found.items() if among}
    roles = {role: index for role, index in roles.items() if index >= 0}
    if missing := [role for role in ("time", *PRICES) if role not in roles]:
        raise (NoTable if len(missing) > 2 else BadInput)(
            f"{name}: found no column for {', '.join(missing)} among {listed(headings)}. Name each by "
            f"heading or number: {hint(spec, (f'{role}=HEADING' for role in missing))}."
        )
    return roles


def _candidates(headings: Sequence[str], first: Sequence[str], given: Roles) -> dict[str, list[int]]:
    """The columns that could hold each role that the user has not given."""
    free = ["" if i in given.values() else heading for i, heading in enumerate(headings)]
    timed = [i for i, heading in enumerate(free) if _unqualified(heading) in ALIASES["clock"][0]]
    clocks = [i for i in timed if CLOCK.fullmatch(first[i].strip()) or not first[i].strip()]
    dates = ["" if i in clocks else heading for i, heading in enumerate(free)]
    if "time" in given or matches("time", dates):
        free = dates
    found = {role: matches(role, free) for role in ALIASES if role not in (*given, "clock")}
    found["tickvolume"] = found["tickvolume"][:1]
    if found.get("time") == [] and key(headings[0]) in ("", "index", "unnamed0") and 0 not in given.values():
        found["time"] = [0]  # the unnamed index of a data frame
    times = found.get("time") or ([given["time"]] if "time" in given else [])
    date = MIDNIGHT.sub("", first[times[0]]) if times else ":"
    if not re.search(r":|\d{9}", date) and "clock" not in given:  # a bare date
        day = re.sub(r"\D", "", date)
        whole = [i for i in timed if day and re.fullmatch(rf"{day}\d{{4,}}", re.sub(r"\D", "", first[i]))]
        if clocks and free is dates:
            found["clock"] = clocks
        elif whole and "time" in found:  # another column repeats it, with the time of day
            found["time"] = whole[:1]
    return found


def possible_volumes(unread: Iterable[tuple[str, str]], spec: str | None) -> list[str]:
    """Of unread columns, each a heading and its first cell, those that could be a volume by another name."""
    if in_order(spec) or re.search(r"=\s*-\s*(,|$)", spec or ""):  # the user has left it out
        return []
    return [
        heading
        for heading, cell in unread
        if re.fullmatch(r"(\d[\d.,'’\s]*(?:[eE]\+?\d+)?\s*[^\W\d]{0,2}|-)?", cell.strip())
        and words(heading)
        and not NO_VOLUME.intersection(words(WORD_BOUNDARY.sub(" ", heading)))
        and not any(matches(role, [heading]) for role in ("time", "clock", "symbol"))
    ]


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
