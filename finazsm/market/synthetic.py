"""Seeded synthetic bars.

Only integer arithmetic on a counter is used, never NumPy's generators, so a series has the same
hash on every machine and version, and a shorter series is a prefix of a longer one.
"""

from math import isqrt

import numpy as np

from finazsm.market.bars import Bars, Ints
from finazsm.market.calendar import DAY_NS, HOUR_NS, MINUTE_NS

START_NS = 978_307_200 * 10**9  # 2001-01-01 00:00 UTC
FLOOR, SPAN = 5_000, 20_000  # prices wander between 50.00 and 250.00
FIRST_SESSION, LAST_SESSION = np.datetime64("2007-01-01"), np.datetime64("2262-04-10")
SESSION_NS = 390 * MINUTE_NS
WINTER_OPEN_NS = 14 * HOUR_NS + 30 * MINUTE_NS  # 09:30 in New York, after midnight UTC


def _noise(seed: int, stream: int, count: int) -> Ints:
    """`count` values of 63 random bits, from the SplitMix64 finaliser."""
    z = np.arange(count, dtype=np.uint64)
    z += np.uint64(((seed * 4 + stream + 1) << 32) % 2**64)
    z *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z ^= z >> np.uint64(shift)
        z *= np.uint64(factor)
    z ^= z >> np.uint64(31)
    z >>= np.uint64(1)
    return z.view(np.int64)


def most_bars(step_ns: int) -> int:
    """How many bars fit before nanosecond timestamps end, in 2262."""
    return (2**63 - 1 - START_NS) // step_ns


def synthetic(count: int, seed: int = 1729, step_ns: int = MINUTE_NS, idle: int = 0) -> Bars:
    """A random walk, reflected at both ends of its range. `idle` steps go untraded for every 100 bars."""
    index = np.arange(count, dtype=np.int64)
    moves, shape = _noise(seed, 0, count), _noise(seed, 1, count)
    walk = np.cumsum(moves % 21 + (moves >> 16) % 21 - 20) + SPAN // 2
    close = FLOOR + np.abs((walk + SPAN) % (2 * SPAN) - SPAN)
    opening = np.concatenate(([FLOOR + SPAN // 2], close))[:count] + (moves >> 32) % 5 - 2
    return Bars(
        timestamp=START_NS + (index + index * idle // 100) * step_ns,
        open=opening,
        high=np.maximum(opening, close) + shape % 6,
        low=np.minimum(opening, close) - (shape >> 16) % 6,
        close=close,
        volume=(1_000 + (shape >> 32) % 9_000).astype(np.float64),
        decimals=2,
    )


def gapped(count: int, seed: int = 1729, step_ns: int = MINUTE_NS) -> Bars:
    """A walk that gives stops and targets work: one open in 8 gaps, and one bar in 4 has long wicks."""
    jumps = _noise(seed, 2, count)
    gaps = np.where(jumps % 8, (jumps >> 8) % 5 - 2, (jumps >> 8) % 161 - 80)
    return _with_wicks(START_NS + np.arange(count, dtype=np.int64) * step_ns, gaps, seed)


def _with_wicks(stamps: Ints, gaps: Ints, seed: int, scale: int = 1) -> Bars:
    """`gaps` lead from each close to the next open. `scale` multiplies the moves within a bar."""
    moves, shape = (_noise(seed, stream, len(stamps)) for stream in (0, 3))
    steps = np.empty(2 * len(stamps), np.int64)  # to each open, then to its close
    steps[::2] = gaps
    steps[1::2] = moves % (20 * scale + 1) + (moves >> 16) % (20 * scale + 1) - 20 * scale
    path = FLOOR + np.abs((np.cumsum(steps) + SPAN // 2 + SPAN) % (2 * SPAN) - SPAN)
    opening, close = path[::2], path[1::2]
    wick = np.where(shape % 4, 8, 60) * isqrt(scale)
    return Bars(
        timestamp=stamps,
        open=opening,
        high=np.maximum(opening, close) + (shape >> 8) % wick,
        low=np.minimum(opening, close) - (shape >> 24) % wick,
        close=close,
        volume=(1_000 + (shape >> 40) % 9_000).astype(np.float64),
        decimals=2,
    )


def _per_session(step_ns: int) -> int:
    return -(-SESSION_NS // step_ns)


def most_session_bars(step_ns: int) -> int:
    return int(np.busday_count(FIRST_SESSION, LAST_SESSION)) * _per_session(step_ns)


def _session_opens(count: int) -> Ints:
    """09:30 in New York on each weekday, by the rule of 2007 and not by a database that may change."""
    days = np.busday_offset(FIRST_SESSION, np.arange(count))
    january = days.astype("datetime64[Y]").astype("datetime64[M]")
    # The second Sunday of March, and the first of November.
    forward = np.busday_offset(january + np.timedelta64(2, "M"), 1, "forward", "Sun")
    back = np.busday_offset(january + np.timedelta64(10, "M"), 0, "forward", "Sun")
    return days.view(np.int64) * DAY_NS + WINTER_OPEN_NS - HOUR_NS * ((forward < days) & (days < back))


def sessions(count: int, seed: int = 1729, step_ns: int = MINUTE_NS) -> Bars:
    """Weekdays from 09:30 to 16:00 in New York, with a gap each night. A bar is stamped at its start."""
    each, jumps = _per_session(step_ns), _noise(seed, 2, count)
    day, place = np.divmod(np.arange(count, dtype=np.int64), each)
    gaps = np.where(place, (jumps >> 8) % 5 - 2, (jumps >> 8) % 161 - 80)
    stamps = _session_opens(-(-count // each))[day] + place * step_ns
    return _with_wicks(stamps, gaps, seed, scale=isqrt(min(step_ns, SESSION_NS) // MINUTE_NS))


def listed(number: int, count: int, seed: int = 1729, step_ns: int = DAY_NS) -> Bars:
    """Asset `number` of a market that has `count` bars of `sessions`.

    One asset in 3 is listed late, one in 10 leaves early, and one in 7 misses a bar in 50. Asset 0 has every
    bar. Since those dates are shares of `count`, a shorter series is no prefix of a longer one.
    """
    bars, draws = sessions(count, seed + number, step_ns), _noise(seed + number, 1, count + 2)
    index, start, end = np.arange(count), *(int(draw) % (count // 2 + 1) for draw in draws[:2])
    kept = (index >= start * (number % 3 == 1)) & (index < count - end // 2 * (number % 10 == 5))
    return bars.take(kept & ((draws[2:] % 50 > 0) | (number % 7 != 2)))
