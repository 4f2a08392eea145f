"""The days and times of day that text can name. Callers pass each distinct text once."""

import re

import numpy as np
import pandas as pd

from finazsm.market.bars import Ints

NO_TIME = np.iinfo(np.int64).min
SECOND_NS = 10**9
DAY_NS = 86_400 * SECOND_NS
CERTAIN = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
#: Orders of three numbers that only the data, or the user, can choose between.
ORDERS = {
    "day": ("%d %m %Y", "%d %m %y"),
    "month": ("%m %d %Y", "%m %d %y"),
    "year": ("%y %m %d",),
}
WEEKDAY = r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b"
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
CLOCK = re.compile(
    r"(\d{1,2})(?:[:.h](\d\d)(?:[:.](\d\d)(?:[.,:](\d{1,9}))?)?|(?=[-\s]*[ap]))[-\s]*(?:([ap])\.?m\.?)?", re.I
)


def nanoseconds(texts: pd.Series, pattern: str) -> Ints:
    """NO_TIME where the text does not fit, or lies beyond what nanoseconds can hold."""
    parsed = pd.to_datetime(texts, format=pattern, errors="coerce", utc=True)
    if "%y" in pattern:  # pandas takes 62 for 2062, but no bar lies in the future
        future = parsed > pd.Timestamp.now("UTC") + pd.Timedelta(days=2)
        parsed = parsed.mask(future, parsed - pd.DateOffset(years=100))
    inside = parsed.where(parsed.dt.year.between(1678, 2261))
    return pd.DatetimeIndex(inside).as_unit("ns").asi8.copy()


def readings(dates: list[str]) -> dict[str, Ints]:
    """The dates as read with the day first, the month first and the year first."""
    texts = pd.Series(dates, dtype=object).str.lower().str.replace(WEEKDAY, "", regex=True)
    texts = texts.str.replace(MONTH, r" \1 ", regex=True).str.replace(
        r"[-/.,'\s年月日년월일]+", " ", regex=True
    )
    texts = texts.str.strip().str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1 \2 \3", regex=True)

    def filled(days: Ints, patterns: tuple[str, ...]) -> Ints:
        days = days.copy()
        for pattern in patterns:
            if (unread := days == NO_TIME).any():
                days[unread] = nanoseconds(texts[unread], pattern)
        return days

    certain = filled(np.full(len(dates), NO_TIME), CERTAIN)
    return {order: filled(certain, patterns) for order, patterns in ORDERS.items()}


def pattern_for(date: str, order: str) -> str:
    """The --date-format that reads this date in this order."""
    parts = iter({"day": "dmy", "month": "mdy", "year": "ymd"}[order])
    return re.sub(r"\d+", lambda m: "%" + next(parts, "").replace("y", "Y" if len(m[0]) == 4 else "y"), date)


def time_of_day(text: str) -> int:
    if not text:
        return 0
    match = CLOCK.fullmatch(re.sub(r"^(\d\d)(\d\d)(\d\d)?(?=$|[.,]\d)", r"\1:\2:\3", text).rstrip(":"))
    if not match:
        return NO_TIME
    hour, minute, second = (int(part or 0) for part in match.groups()[:3])
    if half := match[5]:
        if not 1 <= hour <= 12:
            return NO_TIME
        hour = hour % 12 + 12 * (half.lower() == "p")
    if hour > 23 or minute > 59 or second > 59:
        return NO_TIME
    return ((hour * 60 + minute) * 60 + second) * SECOND_NS + int((match[4] or "").ljust(9, "0"))


def iso(stamp: int) -> str:
    return pd.Timestamp(stamp, tz="UTC").isoformat()
