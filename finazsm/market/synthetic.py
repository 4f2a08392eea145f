"""Seeded synthetic bars.

Only integer arithmetic on a counter is used, never NumPy's generators, so a series has the same
hash on every machine and version, and a shorter series is a prefix of a longer one.
"""

import numpy as np

from finazsm.market.bars import Bars, Ints

MINUTE_NS = 60 * 10**9
START_NS = 978_307_200 * 10**9  # 2001-01-01 00:00 UTC
FLOOR, SPAN = 5_000, 20_000  # prices wander between 50.00 and 250.00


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
    moves, jumps, shape = (_noise(seed, stream, count) for stream in (0, 2, 3))
    steps = np.empty(2 * count, np.int64)  # to each open, then to its close
    steps[::2] = np.where(jumps % 8, (jumps >> 8) % 5 - 2, (jumps >> 8) % 161 - 80)
    steps[1::2] = moves % 21 + (moves >> 16) % 21 - 20
    path = FLOOR + np.abs((np.cumsum(steps) + SPAN // 2 + SPAN) % (2 * SPAN) - SPAN)
    opening, close = path[::2], path[1::2]
    wick = np.where(shape % 4, 8, 60)
    return Bars(
        timestamp=START_NS + np.arange(count, dtype=np.int64) * step_ns,
        open=opening,
        high=np.maximum(opening, close) + (shape >> 8) % wick,
        low=np.minimum(opening, close) - (shape >> 24) % wick,
        close=close,
        volume=(1_000 + (shape >> 40) % 9_000).astype(np.float64),
        decimals=2,
    )
