"""The second test that a small difference must pass, among a campaign's many ratios."""

import numpy as np
import pytest

from finazsm.judge.stats import survives


def test_six_rounds_that_agree_survive_hundreds_of_tries():
    assert survives([1.195, 1.203, 1.202, 1.201, 1.199, 1.203], 293)


@pytest.mark.parametrize(("rounds", "t"), [(2, 63.657), (5, 4.604), (6, 4.032), (11, 3.169), (20, 2.861)])
def test_the_test_has_the_textbook_critical_values_at_one_per_cent(rounds, t):
    noise = np.arange(rounds) - (rounds - 1) / 2
    shift = t * noise.std(ddof=1) / np.sqrt(rounds)
    assert [survives(np.exp((noise + shift * more) / 1000), 5) for more in (0.999, 1.001)] == [False, True]


@pytest.mark.parametrize("noise", ["normal", "laplace", "standard_cauchy", "gumbel"])
def test_equal_sides_survive_no_more_often_than_stated(noise):
    times = np.exp(getattr(np.random.default_rng(1729), noise)(size=(10_000, 2, 6)).clip(-99, 99) / 100)
    assert np.mean([survives(a / b, 5) for a, b in times]) < 0.01 + 0.0025  # 2.5 standard errors
