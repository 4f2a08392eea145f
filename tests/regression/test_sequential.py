from itertools import product

import numpy as np
import pytest

from finazsm.judge.sequential import ERROR, Decision, decide, fewest_rounds, gravest, interval, ranks

THRESHOLD = 1.05


def stopped(ratios, workloads=1):
    for count in range(1, len(ratios) + 1):
        if (decision := decide(interval(ratios[:count], workloads), THRESHOLD)) is not Decision.INCONCLUSIVE:
            break
    return decision, count


def test_the_boundary_is_frozen():
    assert [ranks().index(rank) for rank in range(1, 6)] == [6, 11, 14, 19, 22]
    assert [fewest_rounds(workloads) for workloads in (1, 2, 5, 20)] == [6, 7, 9, 10]


@pytest.mark.parametrize(
    ("ratios", "answer"),
    [
        ([1.1] * 9, (Decision.SLOWER, 6)),
        ([1.0] * 9, (Decision.PASS, 6)),
        ([THRESHOLD] * 30, (Decision.INCONCLUSIVE, 30)),
        ([0.2] + [1.1] * 20, (Decision.SLOWER, 11)),
        ([0.43, 1.9, 1.8, 1.8, 1.8], (Decision.INCONCLUSIVE, 5)),
    ],
)
def test_it_stops_when_the_interval_clears_the_threshold(ratios, answer):
    assert stopped(ratios) == answer


def test_every_walk_of_twelve_rounds_counted():
    decisions = [stopped(walk)[0] for walk in product((1.0, 1.1), repeat=12)]
    assert (
        1 / 64 < decisions.count(Decision.SLOWER) / 2**12 == decisions.count(Decision.PASS) / 2**12 <= ERROR
    )


@pytest.mark.parametrize("workloads", [1, 4])
def test_at_the_threshold_it_keeps_its_error_rate_over_every_look(workloads):
    """Skewed, heavy-tailed noise with a median of 0. An interval misses when too few lie on one side."""
    noise = np.random.default_rng(7).lognormal(0, 1.5, (10_000, workloads, 200)) - 1
    rank, rounds = np.array(ranks(workloads)[1:201]), np.arange(1, 201)
    below = (noise < 0).cumsum(axis=2)
    for side in (below, rounds - below):
        assert ERROR / 2 < (side < rank).any(axis=(1, 2)).mean() < ERROR + 0.004  # 2.5 standard errors
    first = int((below[:, 0] < rank).any(axis=1).argmax())
    assert stopped(list(THRESHOLD * np.exp(noise[first, 0] / 100)), workloads)[0] is Decision.SLOWER


def test_the_gravest_workload_decides():
    assert gravest({Decision.PASS, Decision.INCONCLUSIVE}) is Decision.INCONCLUSIVE
    assert gravest({Decision.SLOWER, Decision.INCONCLUSIVE}) is Decision.SLOWER
    assert gravest(set(Decision)) is Decision.DIFFERENT
