"""Order statistics. Nothing here assumes a distribution, and no sample is dropped."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from statistics import median

import numpy as np

COVERAGE = 0.95
FEWEST_ROUNDS = 5
RELIABLE_P95 = 20


@dataclass(frozen=True)
class Spread:
    count: int
    median: float
    iqr: float
    p95: float

    @property
    def p95_reliable(self) -> bool:
        return self.count >= RELIABLE_P95


@dataclass(frozen=True)
class Interval:
    """A median and its bounds. With too few values there are no bounds."""

    median: float
    low: float | None = None
    high: float | None = None
    coverage: float | None = None

    @property
    def verdict(self) -> str | None:
        """For ratios of time, said of the numerator."""
        if self.low is None or self.high is None:
            return None
        return "slower" if self.low > 1 else "faster" if self.high < 1 else "unresolved"


def spread(values: Sequence[float]) -> Spread:
    q1, q3, p95 = np.percentile(values, [25, 75, 95])
    return Spread(len(values), float(median(values)), float(q3 - q1), float(p95))


def survives(ratios: Sequence[float], tries: int) -> bool:
    """Whether ratios lie too far to one side of 1 for chance, even as the luckiest of so many tries.

    Between equal sides a round's ratio is as likely as its inverse, so Wilcoxon's signed-rank test is exact.
    Bonferroni's rule shares the error among the tries.
    """
    logs = sorted(np.log(ratios), key=abs)
    sums = [sum(rank for rank, log in enumerate(logs, 1) if log * side >= 0) for side in (1, -1)]
    chances = np.zeros(min(sums) + 1)  # of each sum of ranks up to the smaller one
    chances[0] = 1
    for rank in range(1, len(logs) + 1):
        chances[rank:] += chances[:-rank].copy()
        chances /= 2
    return tries == 1 or bool(2 * chances.sum() * tries <= 1 - COVERAGE)


def interval(values: Sequence[float]) -> Interval:
    """The narrowest symmetric pair of ranks that covers the true median 95 % of the time.

    Five values cannot reach that, and give their extremes with the coverage that those have.
    """
    count, ordered = len(values), sorted(values)
    if count < FEWEST_ROUNDS:
        return Interval(median(ordered))
    rank, outside = 1, 1  # `outside` ways for fewer than `rank` values to lie below the median
    while 1 - 2 * (outside + comb(count, rank)) / 2**count >= COVERAGE:
        outside += comb(count, rank)
        rank += 1
    return Interval(median(ordered), ordered[rank - 1], ordered[-rank], 1 - 2 * outside / 2**count)
