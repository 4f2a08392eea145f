"""The oracle's own calendar, one stamp at a time, and bars of a longer period."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

from finazsm.oracle.operators import Columns

FIELDS: dict[str, Callable[[datetime], int]] = {
    "year": lambda time: time.year,
    "month": lambda time: time.month,
    "day": lambda time: time.day,
    "weekday": datetime.weekday,
    "hour": lambda time: time.hour,
    "minute": lambda time: time.minute,
}
#: What the times of one period have in common.
PERIODS: dict[str, Callable[[datetime], Any]] = {
    "week": lambda time: time.toordinal() - time.weekday(),
    "month": lambda time: (time.year, time.month),
    "quarter": lambda time: (time.year, (time.month - 1) // 3),
    "year": lambda time: time.year,
}


def _of_stamps(read: Callable[[datetime], Any], zone: str) -> Callable[[int], Any]:
    """It remembers the latest stamps, since the assets of a portfolio ask for the same ones."""
    rules = UTC if zone == "UTC" else ZoneInfo(zone)
    return lru_cache(1024)(lambda stamp: read(datetime.fromtimestamp(stamp // 10**9, rules)))


@cache
def clock(field: str, zone: str) -> Callable[[int], int]:
    return _of_stamps(FIELDS[field], zone)


@cache
def period_key(name: str | int, zone: str) -> Callable[[int], Any]:
    if isinstance(name, str):
        return _of_stamps(PERIODS[name], zone)

    def part_of_day(time: datetime) -> Any:
        return time.date(), (60 * time.hour + time.minute) // name, name <= 60 and time.utcoffset()

    return _of_stamps(part_of_day, zone)


def resampled(columns: Columns, period: tuple[Any, str]) -> tuple[Columns, list[int]]:
    """A bar for each period, the unfinished last one included; and the bars that complete a period."""
    count, keys = len(columns["close"]), map(period_key(*period), columns["timestamp"])
    ends = [bar for bar, (key, following) in enumerate(pairwise(keys)) if key != following]
    edges = [0, *(end + 1 for end in ends), count] if count else []
    of_period: dict[str, Callable[[Sequence[Any]], Any]] = {
        "timestamp": lambda values: values[0],
        "open": lambda values: values[0],
        "high": max,
        "low": min,
        "volume": math.fsum,
    }
    merged = {}
    for name, column in columns.items():
        merge = of_period.get(name, lambda values: values[-1])
        merged[name] = [merge(column[start:stop]) for start, stop in pairwise(edges)]
    return merged, ends
