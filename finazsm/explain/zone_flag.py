"""The flag that mends a difference of time zone between the two sides."""

from collections.abc import Iterator, Sequence
from zoneinfo import available_timezones

import numpy as np

from finazsm.explain.book import Book
from finazsm.market.bars import Ints

SAMPLE = 500
LIKELIEST = (
    *("America/New_York", "America/Chicago", "America/Los_Angeles", "Europe/London", "Europe/Berlin"),
    *("Europe/Athens", "Asia/Kolkata", "Australia/Sydney"),
)


def _zones() -> Iterator[str]:
    yield "UTC"
    yield from (f"Etc/GMT{hours:+}" for hours in range(-14, 13) if hours)
    yield from LIKELIEST
    yield from sorted(zone for zone in available_timezones() if "/" in zone)


def _clock(time: Ints, zone: str) -> Ints:
    import pandas as pd

    return pd.DatetimeIndex(time.view("datetime64[ns]"), tz="UTC").tz_convert(zone).tz_localize(None).asi8


def zone_flag(books: Sequence[Book], stated: Sequence[Ints]) -> str | None:
    """`books` are on one clock, and `stated` has their times as they were read.

    The zone is sought for the side that was moved, or if that states its own zone, for the other.
    """
    for side in (0, 1):
        rows = np.unique(np.linspace(0, len(stated[side]) - 1, min(SAMPLE, len(stated[side]))).astype(int))
        was, now = stated[side][rows], books[side].time[rows]
        if np.array_equal(was, now):
            continue
        for own, read, wanted in ((side, was, now), (1 - side, now, was)):
            if zone := books[own].zone:
                written = _clock(read, zone)
                fits = (name for name in _zones() if np.array_equal(_clock(wanted, name), written))
                if name := next(fits, None):
                    return f"--timezone-{'ab'[own]} {name}"
    return None
