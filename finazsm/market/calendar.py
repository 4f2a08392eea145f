"""What the wall clock of a time zone shows at each stamp, and which period a stamp lies in.

It uses NumPy and zoneinfo alone, because a sample process imports no pandas. Stamps are nanoseconds since
1970, UTC, in rising order.
"""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from finazsm.market.bars import Ints

SECOND_NS = 10**9
MINUTE_NS = 60 * SECOND_NS
HOUR_NS = 60 * MINUTE_NS
DAY_NS = 24 * HOUR_NS

_DAY_SECONDS = 86_400
_SPAN_SECONDS = 512 * _DAY_SECONDS  # a zone's changes are looked up and kept for this long a span at once
_THURSDAY = 3  # the weekday of 1970-01-01


def is_zone(name: str) -> bool:
    """Whether it is a name of the IANA database, like America/New_York. The machine's own zone is not."""
    try:
        return name == "UTC" or (name != "localtime" and ZoneInfo(name) is not None)
    except (KeyError, ValueError, OSError):
        return False


@cache
def _offsets(zone: str, span: int) -> list[tuple[int, int]]:
    """In seconds, the span's start and each change of the clocks in it, with the offset from then on."""
    rules = ZoneInfo(zone)

    def offset(second: int) -> int:
        return int(datetime.fromtimestamp(second, rules).utcoffset().total_seconds())  # type: ignore[union-attr]

    start = span * _SPAN_SECONDS
    found = [(start, offset(start))]
    for before in range(start, start + _SPAN_SECONDS, _DAY_SECONDS):  # no zone changes twice in a day
        if offset(after := before + _DAY_SECONDS) != found[-1][1]:
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (middle, after) if offset(middle) == found[-1][1] else (before, middle)
            found.append((after, offset(after)))
    return found


def wall_clock(stamps: Ints, zone: str = "UTC") -> Ints:
    """What the zone's clocks show, as nanoseconds since they showed 1970-01-01 00:00."""
    if zone == "UTC" or not len(stamps):
        return stamps
    first, last = (int(stamp) // SECOND_NS for stamp in (stamps[0], stamps[-1]))
    spans = range(first // _SPAN_SECONDS, last // _SPAN_SECONDS + 1)
    changes = [change for span in spans for change in _offsets(zone, span) if change[0] <= last]
    since = [max(second * SECOND_NS, int(stamps[0])) for second, _ in changes]
    counts = np.diff(stamps.searchsorted(since), append=len(stamps))
    return stamps + np.repeat([offset * SECOND_NS for _, offset in changes], counts)


def _by_date(of_dates: Callable[[NDArray[np.datetime64]], Ints]) -> Callable[[Ints], Ints]:
    """Dates are slow to take apart, so where bars outnumber days it is done once for each day."""

    def of_wall_clock(clock: Ints) -> Ints:
        days = clock // DAY_NS
        if not len(days) or (last := days.max()) - (first := days.min()) >= len(days):
            return of_dates(days.view("datetime64[D]"))
        days -= first
        return of_dates(np.arange(first, last + 1).view("datetime64[D]")).take(days)

    return of_wall_clock


def _months(dates: NDArray[np.datetime64]) -> Ints:
    return dates.astype("datetime64[M]").view(np.int64)


def _remainder(numbers: Ints, divisor: int) -> Ints:
    return numbers - numbers // divisor * divisor  # NumPy has vector code for // by one number, not for %


_FIELDS: dict[str, Callable[[Ints], Ints]] = {
    "year": _by_date(lambda dates: 1970 + _months(dates) // 12),
    "month": _by_date(lambda dates: _months(dates) % 12 + 1),
    "day": _by_date(lambda dates: (dates - dates.astype("datetime64[M]")).view(np.int64) + 1),
    "weekday": lambda clock: _remainder(clock // DAY_NS + _THURSDAY, 7),
    "hour": lambda clock: _remainder(clock // HOUR_NS, 24),
    "minute": lambda clock: _remainder(clock // MINUTE_NS, 60),
}
_PERIODS: dict[str, Callable[[Ints], Ints]] = {
    "week": lambda clock: (clock // DAY_NS + _THURSDAY) // 7,
    "month": _by_date(_months),
    "quarter": _by_date(lambda dates: _months(dates) // 3),
    "year": _by_date(lambda dates: _months(dates) // 12),
}
FIELDS = tuple(_FIELDS)


def field(name: str, stamps: Ints, zone: str = "UTC") -> Ints:
    """One of FIELDS. Months and days count from 1, and Monday is 0."""
    return _FIELDS[name](wall_clock(stamps, zone))


def period_numbers(period: str | int, stamps: Ints, zone: str = "UTC") -> Ints:
    """Numbers that are equal for stamps in one period: compare neighbours, and never sort by them.

    A period is week, month, quarter, year, or a number of minutes. Minutes count from each midnight, so a
    length that does not divide a day ends the day short. An hour that the clocks repeat is two hours.
    """
    clock = wall_clock(stamps, zone)
    if isinstance(period, str):
        return _PERIODS[period](clock)
    if DAY_NS % (length := period * MINUTE_NS) == 0:
        numbers = clock // length
    else:
        days = clock // DAY_NS
        numbers = days * (DAY_NS // length + 1) + (clock - days * DAY_NS) // length
    if length > HOUR_NS or clock is stamps:
        return numbers
    return numbers * 2 * _DAY_SECONDS + (clock - stamps) // SECOND_NS  # no offset reaches a day


def first_of(period: str | int, stamps: Ints, zone: str = "UTC") -> NDArray[np.bool_]:
    """Whether the stamp before lies in another period. It is false for the first stamp."""
    numbers, first = period_numbers(period, stamps, zone), np.zeros(len(stamps), np.bool_)
    np.not_equal(numbers[1:], numbers[:-1], out=first[1:])
    return first


def last_of(period: str | int, stamps: Ints, zone: str = "UTC") -> NDArray[np.bool_]:
    """Whether the next stamp lies in another period. It is false for the last stamp."""
    return np.roll(first_of(period, stamps, zone), -1)
