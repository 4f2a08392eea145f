"""From local times to UTC, by the zone that a row, a heading or the user names."""

import re
from contextlib import suppress
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from finazsm.errors import BadInput
from finazsm.market.bars import Ints
from finazsm.reading.cells import Cells, Routine, as_text
from finazsm.reading.dates import DAY_NS, NO_TIME, SECOND_NS
from finazsm.reading.options import ReadOptions

#: A zone's marks: for the whole year, for winter, for summer.
MARKS = {
    "America/New_York": ("ET EASTERN", "EST", "EDT"),
    "America/Chicago": ("CT", "", "CDT"),
    "America/Denver": ("", "MST", "MDT"),
    "America/Los_Angeles": ("PACIFIC", "PST", "PDT"),
    "Europe/London": ("", "", "BST"),
    "Europe/Berlin": ("", "CET MEZ", "CEST MESZ"),
    "Europe/Athens": ("", "EET", "EEST"),
    "Europe/Moscow": ("MSK", "", ""),
    "Asia/Tokyo": ("JST", "", ""),
    "Asia/Seoul": ("KST", "", ""),
    "Asia/Hong_Kong": ("HKT", "", ""),
    "Asia/Singapore": ("SGT", "", ""),
    "Australia/Sydney": ("", "AEST", "AEDT"),
}
#: Each mark's zone, and whether it says summer. A mark that several zones share has only an example.
KNOWN = {
    mark: (zone, summer)
    for zone, seasons in MARKS.items()
    for marks, summer in zip(seasons, (None, False, True), strict=True)
    for mark in marks.split()
}
SHARED = {"CST": "America/Chicago or Asia/Shanghai", "IST": "Asia/Kolkata or Asia/Jerusalem"}
OFFSET = re.compile(r"(?:Z|UTC|GMT)? ?(?:([-+])(\d\d?):?(\d\d)?)?")
IN_HEADING = re.compile(
    r"(?:Africa|America|Asia|Australia|Europe|Pacific|US|Etc)/[\w/+-]+"
    rf"|(?<![^\W_])(?i:(?:UTC|GMT)(?: ?[-+]\d\d?(?::?\d\d)?)?|{'|'.join([*KNOWN, *SHARED])})(?![^\W_])"
    r"|(?<=[(\[])(?:[A-Z]{2,3}T|[-+]\d\d:\d\d)(?=[)\]])"
)
Mask = NDArray[np.bool_]


def in_heading(heading: str) -> str:
    """The zone in "Time (EET)" or "timestamp_utc", or nothing."""
    found = match[0] if (match := IN_HEADING.search(heading)) else ""
    return found if "/" in found else found.upper()


class AssumedZone(Routine):
    """The note that times had no offset of their own, and which zone they were read in."""


def to_utc(
    stamps: Ints, cells: Cells, options: ReadOptions, rows: Mask | None = None, mark: str = ""
) -> tuple[Ints, list[str]]:
    """Convert the rows that bear this mark. An offset or a zone's name outranks --timezone."""
    mark = mark or cells.zone
    if not mark and options.timezone is None:
        return stamps, [
            AssumedZone("Times state no zone and are read as UTC. Pass --timezone if they are local.")
        ]
    rows = stamps != NO_TIME if rows is None else rows
    if mark and (offset := OFFSET.fullmatch(mark)):
        minutes = (int(offset[2] or 0) * 60 + int(offset[3] or 0)) * (-1 if offset[1] == "-" else 1)
        return np.where(rows, stamps - minutes * 60 * SECOND_NS, stamps), []
    usual, summer = KNOWN.get(mark, (None, None))
    zone = options.timezone or usual
    with suppress(LookupError, ValueError, OSError):
        zone = ZoneInfo(mark).key if "/" in mark else zone
    if zone is None:
        raise BadInput(
            f"{cells.where(int(rows.argmax()))}: the time is in {mark!r}, which is no certain zone. Pass "
            f"--timezone, with a name such as {SHARED.get(mark, 'America/New_York')}."
        )
    index = np.flatnonzero(rows)
    utc, notes = _localized(stamps[index], index, zone, summer, cells)
    if options.timezone is None and summer is not None:
        _check_season(stamps[index], utc, index, mark, cells)
    stamps = stamps.copy()
    stamps[index] = utc
    return stamps, [AssumedZone(f"Times are read as local to {zone}."), *notes]


def _check_season(local: Ints, utc: Ints, index: Ints, mark: str, cells: Cells) -> None:
    """EST in July is New York's summer time to some vendors, and five hours behind UTC to others."""
    zone, summer = KNOWN[mark]
    offsets = [-pd.Timestamp(f"2020-{month}-01", tz=zone).utcoffset().total_seconds() for month in (1, 7)]
    behind = int(min(offsets) if summer else max(offsets))
    if (wrong := (utc - local != behind * SECOND_NS) & (utc != NO_TIME)).any():
        raise BadInput(
            f"{cells.where(index[wrong.argmax()])}: the time is in {mark!r}, which {zone} did not keep on "
            f"that day. Pass --timezone {zone} if the times follow its clock changes, or --timezone "
            f"Etc/GMT{behind // 3600:+} if they are {mark} all year."
        )


def _readings(local: Ints, zone: str) -> tuple[Ints, Ints]:
    """The earlier and the later moment that each time can mean. A day starts even if it has no midnight."""
    times = pd.DatetimeIndex(local.view("datetime64[ns]"))
    skipped = "NaT" if (local % DAY_NS).any() else "shift_forward"
    one, other = (
        times.tz_localize(ZoneInfo(zone), ambiguous=np.full(len(local), summer), nonexistent=skipped).asi8
        for summer in (True, False)
    )
    return np.minimum(one, other), np.maximum(one, other)


def repeating(local: Ints) -> str | None:
    """A zone in which a clock change repeats every one of these times."""
    return next((zone for zone in MARKS if np.not_equal(*_readings(local[:1000], zone)).all()), None)


def _localized(
    local: Ints, index: Ints, zone: str, summer: bool | None, cells: Cells
) -> tuple[Ints, list[str]]:
    """The hour that a clock change repeats is told apart by the order of a symbol's rows, or by a mark."""
    utc, later = _readings(local, zone)
    for row in index[utc == NO_TIME].tolist():
        cells.faults[row] = f"a clock change in {zone} skips the time {cells.text('time', row)!r}"
    twice = np.flatnonzero(utc != later)
    if not len(twice) or not (local % DAY_NS).any():
        return utc, []
    twice = twice[:: -1 if np.sign(np.diff(local)).sum() < 0 else 1]
    symbols = (
        as_text(cells.columns["symbol"].take(index[twice])).to_pylist() if "symbol" in cells.columns else ""
    )
    notes: list[str] = []
    for _, group in pd.DataFrame({"row": twice, "day": local[twice] // DAY_NS, "of": symbols}).groupby(
        ["day", "of"]
    ):
        rows = group["row"].to_numpy()
        back = np.flatnonzero(np.diff(local[rows]) <= 0)
        if len(back) == 1 or summer is False:
            second = rows[back[0] + 1 :] if len(back) == 1 else rows
            utc[second] = later[second]
        elif summer is None and not notes:
            notes.append(
                f"{cells.where(index[rows[0]])}: a clock change in {zone} repeats this hour, and the rows "
                "do not say which of the two is meant. It is read as the first."
            )
    return utc, notes
