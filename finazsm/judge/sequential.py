"""The rule by which a regression check stops: a sign test that may look after every round.

A round's ratio lies above the true median half of the time, whatever its distribution. So the chance that
an interval between two ranks has ever missed the median is that of a fair coin's walk having ever touched
a boundary, and can be summed exactly. By round n the boundary may have spent ERROR × (1 − 2/n), which
never reaches ERROR. Nothing in it depends on the ratios or on when the rounds end.
"""

from collections.abc import Collection, Sequence
from enum import StrEnum
from functools import cache
from statistics import median

import numpy as np

from finazsm.judge.stats import COVERAGE, Interval

#: The most often that an engine exactly at the threshold is called slower. It passes no more often.
ERROR = (1 - COVERAGE) / 2
MOST_ROUNDS = 1_000


class Decision(StrEnum):
    """From the gravest down."""

    DIFFERENT = "different"
    SLOWER = "slower"
    INCONCLUSIVE = "inconclusive"
    PASS = "pass"


@cache
def ranks(tests: int = 1) -> tuple[int, ...]:
    """By the number of rounds, the rank from either end that bounds the median; 0 while none does.

    So many tests share the error equally, so that it holds for all of them together.
    """
    found, spent = [0], 0.0
    walks = np.ones(1)  # the chance of so many ratios below the median, with no miss so far
    for count in range(1, MOST_ROUNDS + 1):
        walks, rank = np.convolve(walks, [0.5, 0.5]), found[-1]
        while spent + walks[rank] <= ERROR / tests * (1 - 2 / count):
            spent += walks[rank]
            walks[rank] = 0
            rank += 1
        found.append(rank)
    return tuple(found)


def fewest_rounds(tests: int = 1) -> int:
    return ranks(tests).index(1)


def interval(ratios: Sequence[float], workloads: int = 1, costs: int = 1) -> Interval:
    """Bounds that hold after every round, where each of so many workloads has so many costs to judge.

    Any one cost can raise a false alarm, so the costs share the lower bound's error. A pass needs all of
    them, so they need not share the upper's.
    """
    ordered, (low, high) = sorted(ratios), (ranks(n)[len(ratios)] for n in (workloads * costs, workloads))
    bounds = ordered[low - 1] if low else None, ordered[-high] if high else None
    return Interval(median(ordered), *bounds, COVERAGE if high else None)


def decide(found: Interval, threshold: float) -> Decision:
    """Inconclusive asks for another round."""
    if found.low is not None and found.low > threshold:
        return Decision.SLOWER
    if found.high is not None and found.high < threshold:
        return Decision.PASS
    return Decision.INCONCLUSIVE


def gravest(decisions: Collection[Decision]) -> Decision:
    return next(decision for decision in Decision if decision in decisions)
