"""The statistics of a case's rounds. The intervals assume no distribution, and no sample is dropped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import atan2, comb, cos, exp, log, pi, sin
from statistics import median
from typing import TypeVar

import numpy as np

COVERAGE = 0.95
FEWEST_ROUNDS = 5
RELIABLE_P95 = 20
POLISHES = 6
Key = TypeVar("Key")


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


def centred(found: Interval, on: float) -> Interval:
    """About another estimate of the same ratio. If need be it is widened, which only adds coverage."""
    if found.low is None or found.high is None:
        return Interval(on)
    return Interval(on, min(found.low, on), max(found.high, on), found.coverage)


def typical(times: Mapping[Key, Mapping[int, float]]) -> dict[Key, float]:
    """Each engine's usual time, from its time in each heat, net of how fast the host was in that heat.

    It is Tukey's median polish of the logarithms. Of two engines, the quotient is the median of their ratios.
    """
    logs = {key: {heat: log(time) for heat, time in own.items()} for key, own in times.items() if own}
    slowness = {heat: 0.0 for own in logs.values() for heat in own}
    usual: dict[Key, float] = {}
    for _ in range(POLISHES):
        usual = {key: median(t - slowness[heat] for heat, t in own.items()) for key, own in logs.items()}
        slowness = {h: median(own[h] - usual[key] for key, own in logs.items() if h in own) for h in slowness}
        middle = median(slowness.values() or [0])
        slowness = {heat: value - middle for heat, value in slowness.items()}
    return {key: float(round(exp(value))) or 1 for key, value in usual.items()}


def spread(values: Sequence[float]) -> Spread:
    q1, q3, p95 = np.percentile(values, [25, 75, 95])
    return Spread(len(values), float(median(values)), float(q3 - q1), float(p95))


def survives(ratios: Sequence[float], tries: int) -> bool:
    """Whether ratios lie too far to one side of 1 for chance, even as the luckiest of so many tries.

    It is Student's test of their logarithms, and Bonferroni's rule shares the error among the tries.
    A test of ranks would assume less, but among hundreds of tries no dozen rounds could pass it.
    """
    logs = np.log(ratios)
    angle = atan2(abs(logs.mean()), logs.std())  # that of t over the root of its degrees of freedom
    return tries == 1 or _beyond(angle, len(logs) - 1) * tries <= 1 - COVERAGE


def _beyond(angle: float, freedom: int) -> float:
    """The chance that |t| exceeds √freedom × tan(angle): Abramowitz and Stegun, 26.7.3 and 26.7.4."""
    odd, total = freedom % 2, 0.0
    term = sin(angle) * cos(angle) ** odd
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    return 1 - (2 / pi * (angle + total) if odd else total)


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
