"""The evidence for the reasons why sizes or fees differ. reasons.py says what a test is."""

from typing import Any

import numpy as np

from finazsm.explain.evidence import MOST
from finazsm.explain.habits import Observed
from finazsm.explain.money import DUST, apart
from finazsm.explain.reasons import Test, mostly, steady


def resized(gap: np.ndarray) -> list[tuple[str, Test]]:
    """For a leg of two sizes. `gap` is how far the profits were apart."""

    def scale(x: Observed, y: Observed) -> np.ndarray:
        factor = np.abs(x.size / y.size)
        return (
            np.full(len(factor), len(factor) > 1 and factor[0] > 1) & ~apart(factor, factor[:1], 1e-6).any()
        )

    def sized_at_close(x: Observed, y: Observed) -> np.ndarray:
        unlike = x.habits.sizing.basis == "close" and y.habits.sizing.basis == "fill"
        return x.enters & ~y.usually_at("close") & unlike

    def whole_units(x: Observed, y: Observed) -> np.ndarray:
        rounded = (y.size % 1 != 0) & (np.abs(x.size - y.size) < 1)
        return rounded & (x.habits.sizing.whole and (rounded[:1].all() or mostly(rounded, y.size % 1 != 0)))

    def drift(x: Observed, y: Observed) -> np.ndarray:
        """The sums invested differ by no more than the profits so far, with some leverage, and a unit."""
        spent = np.abs(np.abs(x.size * x.price) - np.abs(y.size * y.price))
        fits = spent <= 3 * gap + np.maximum(np.abs(x.price), np.abs(y.price))
        fits &= (gap > 0) | (x.price != y.price)
        # Sizes that are far apart from the first come of another rule, and so do the later ones.
        time, differs = np.minimum(x.time, y.time), apart(x.size, y.size, DUST)
        other_rule = (~fits & apart(x.size, y.size, 0.05) & (time == time[differs].min())).any()
        return fits & (x.habits.sizing.varies and y.habits.sizing.varies and not other_rule)

    return [
        ("scale", scale),
        ("cut", lambda x, y: x.habits.sizing.cut(x, y, y.habits.sizing)),
        ("sized_at_close", sized_at_close),
        ("whole_units", whole_units),
        ("drift", drift),
    ]


def same_rate(x: Any, y: Any, rounding: np.ndarray) -> np.ndarray:
    """Whether two trades' fees are in proportion to their unlike values, units or counts of fills."""
    found = np.zeros(len(rounding), bool)
    for own, other in zip(x.bases, y.bases, strict=True):
        slack = rounding * np.maximum(own, other)
        found |= apart(own, other, DUST) & ~apart(x.fee * other, y.fee * own, DUST, slack)
    return found


def charged(rounding: np.ndarray, differs: np.ndarray) -> list[tuple[str, Test]]:
    """For a trade with two fees. `differs` marks those whose legs differ too."""

    def rate(x: Any, y: Any) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            factor = np.nan_to_num(x.fee * y.bases[0] / (y.fee * x.bases[0]), nan=0, posinf=0, neginf=0)
            return steady(factor - 1, rounding * (1 + factor) / np.abs(y.fee), len(factor) * 0.8)

    def only_on(part: str) -> Test:
        """One rate on that part of the trade's value gives its fee, and no other rate on all of it does."""

        def test(x: Any, y: Any) -> np.ndarray:
            rates = [own.fee.sum() / max(own.bases[0].sum(), 1e-12) for own in (x, y)]
            fits = np.abs(x.fee - rates[1] * getattr(x, part)) <= rounding / 2
            return fits & (
                fits.mean() >= MOST
                and fits.sum() > (np.abs(x.fee - rates[0] * x.bases[0]) <= rounding / 2).sum()
            )

        return test

    return [
        ("not_stated", lambda x, y: np.full(len(differs), not x.stated)),
        ("no_fees", lambda x, y: np.full(len(differs), x.free)),
        (
            "turnover",
            lambda x, y: differs & (same_rate(x, y, rounding) | (np.abs(x.fee - y.fee) <= rounding)),
        ),
        ("fee_rounding", lambda x, y: np.abs(x.fee - y.fee) <= rounding),
        ("no_entry_fee", only_on("exits")),
        ("no_exit_fee", only_on("entries")),
        ("fee_rate", rate),
    ]
