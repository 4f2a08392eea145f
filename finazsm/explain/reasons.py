"""The finer reasons: for each, its wording and the evidence that it needs.

A test takes the side that the wording calls {x}, then the other. It is tried both ways round, so
swapping the sides cannot change what is found. The first test that holds names the reason.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from finazsm.explain.evidence import Seen
from finazsm.explain.legs import END, Legs
from finazsm.explain.money import DUST, apart

Test = Callable[[Any, Any], np.ndarray]

WORDING = {
    "time_zone": "the times of {x} are in another time zone",
    "close_vs_next_open": "{x} fills a bar early, at the close, and {y} at the next open",
    "stop_on_entry_bar": "{x} is stopped out on the entry bar, and {y} is not",
    "target_on_entry_bar": "{x} takes its target on the entry bar, and {y} does not",
    "stop_at_close": "{x} exits at a close beyond the level at which {y} exits within a bar",
    "level": "the stop or target is at another level",
    "stop_or_target": "{x} exits at a stop or target within a bar, and {y} holds on",
    "bars_late": "{x} fills a steady number of bars late",
    "bar_late": "{x} fills a bar late, or {y} a bar early",
    "warm_up": "warm-up: only the first trades differ, as when an indicator has another seed or start",
    "left_open": "{x} has a position left open at the end, which {y} closes or does not list",
    "still_in_trade": "{x} was still in an earlier trade",
    "within_bar": "{x} fills later within the same bar",
    "in_parts": "the same units are filled in other parts, at other times",
    "higher_prices": "{x} buys and sells at steadily higher prices, as on other or adjusted data",
    "slippage": "{x} pays a steady slippage or spread",
    "open_vs_close": "open and close of one bar: {x} fills at the close, and {y} at the open",
    "rounding": "rounding",
    "both_levels": "one bar reaches both levels: {x} takes the stop, and {y} the target",
    "gap": "a gap through a level: {x} fills at the level, and {y} at the open",
    "outside_bar": "{x} fills at a price outside the bar",
    "whole_units": "{x} trades whole units, and {y} fractions",
    "scale": "every size of {x} is larger by one factor",
    "drift": "sizes drift, as the cash or the price that they come from already differs",
    "flip": "{x} reverses where {y} only closes (a flip is one fill, of both sizes)",
    "opposite": "the sides enter at the same time in opposite directions",
    "one_direction": "{y} never trades in this direction",
    "extra_fill": "{x} has a fill that {y} lacks, so their positions differ after it",
    "not_stated": "{x} states no fees, so its profit is before fees",
    "no_fees": "{x} charges no fees",
    "turnover": "the same rate of fee, on other prices or sizes",
    "fee_rounding": "fee rounding",
    "fee_rate": "{x} charges a higher rate of fee",
    "currency": "a profit is converted to another currency than that of the prices",
    "rounded_prices": "a table's profits come from more exact prices or sizes than it shows",
    "mark": "each side values its open position at a last price of its own",
    "tolerance": "within the tolerance",
}
REASONS = ("", *WORDING)
#: What is no cause of its own, but comes of an earlier difference.
FOLLOWERS = ("still_in_trade", "drift", "turnover")


def name(tests: Sequence[tuple[str, Test]], a: Any, b: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's index in REASONS, and the side that it is said of: -1 for A, 1 for B, 0 for neither."""
    reason, side = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for code, test in tests:
        if reason.all():
            break
        of_a, of_b = test(a, b), test(b, a)
        found = (of_a | of_b) & (reason == 0)
        reason[found] = REASONS.index(code)
        if "{" in WORDING[code]:
            side[found] = (1 * of_b - of_a)[found]
    return reason, side


def steady(values: np.ndarray, slack: np.ndarray | float, least: float) -> np.ndarray:
    """Which values are one positive amount, if at least so many are."""
    usual = np.median(values[values > 0]) if (values > 0).any() else np.nan
    alike = (values > 0) & (np.abs(values - usual) <= usual / 100 + slack)
    return alike & (np.count_nonzero(alike) >= max(least, 2))


def _on_entry_bar(x: Seen, y: Seen) -> np.ndarray:
    return x.exits & (x.bar == x.entry_bar) & (y.entry_bar <= x.bar) & (y.time > x.time) & ~x.at("close")


def _stop_at_close(x: Seen, y: Seen) -> np.ndarray:
    further = (x.price - y.price) * y.direction * np.sign(y.gain) > 0
    return x.exits & x.at("close") & ~x.at("open") & y.at_level & further & (x.bar >= y.bar)


def _level(x: Seen, y: Seen) -> np.ndarray:
    """Both exits are on one side of the entry, and the later one's level is the further."""
    further = (x.gain * y.gain > 0) & ((y.price - x.price) * x.direction * x.gain > 0)
    return x.at_level & y.at_level & further & (y.bar >= x.bar)


def _both_levels(x: Seen, y: Seen) -> np.ndarray:
    stop, target = (own.at_level | (own.exits & own.at("open") & own.beyond(1)) for own in (x, y))
    return stop & target & (x.gain < 0) & (y.gain > 0)


def _gap(x: Seen, y: Seen) -> np.ndarray:
    """The level lies between the last close and the open, and the last bar had not reached it."""
    jumped = (x.price - x.of_bar("close", 1)) * (x.of_bar("open") - x.price) > 0
    return x.exits & y.at("open") & jumped & (x.beyond(1) | (x.entry_bar >= x.bar - 1))


def _rounded(x: Seen, y: Seen) -> np.ndarray:
    gap, step = np.abs(x.price - y.price), x.legs.steps[0]
    return (gap < x.tick * 0.999) | ((y.legs.steps[0] < step <= 0.01) & (gap <= step * 0.501))


def moved(early: np.ndarray) -> list[tuple[str, Test]]:
    """For a leg at two times. `early` marks those before the sides first agree."""
    return [
        ("close_vs_next_open", lambda x, y: (y.bar == x.bar + 1) & x.at("close") & y.at("open")),
        ("stop_on_entry_bar", lambda x, y: _on_entry_bar(x, y) & (x.gain <= 0)),
        ("target_on_entry_bar", _on_entry_bar),
        ("left_open", lambda x, y: x.virtual),
        ("stop_at_close", _stop_at_close),
        ("level", _level),
        ("stop_or_target", lambda x, y: x.at_level & (y.bar > x.bar) & (x.price != y.price) & ~y.beyond()),
        ("bar_late", lambda x, y: x.bar == y.bar + 1),
        ("bars_late", lambda x, y: steady(x.bar - y.bar, 0, max(4, 0.8 * len(early)))),
        ("within_bar", lambda x, y: (x.bar == y.bar) & (x.time > y.time)),
        ("warm_up", lambda x, y: early),
        ("still_in_trade", lambda x, y: x.enters & ~x.flips & (x.time > y.time) & (y.ended(x.legs) > y.key)),
    ]


def repriced(entries: int) -> list[tuple[str, Test]]:
    """For a leg at one time and two prices. Slippage must show on most of the `entries` that are in step."""

    def steadily(x: Seen, y: Seen, more: np.ndarray) -> np.ndarray:
        price, tick = np.maximum(np.abs(y.price), 1e-12), np.nan_to_num(x.tick)
        rounding = np.where(more > 2 * tick, tick / price, 0)
        fits = steady(more, 0, entries * 0.8) | steady(more / price, rounding, entries * 0.8)
        # Among many fills, a few land on a price of the bar by chance. If most do, it is no chance.
        on_bar = fits & (x.at("open") | x.at("close")) & (y.at("open") | y.at("close"))
        return fits & (2 * on_bar.sum() <= fits.sum())

    def higher(x: Seen, y: Seen) -> np.ndarray:
        fits = steadily(x, y, x.price - y.price)
        return fits & (fits[x.size > 0].any() and fits[x.size < 0].any() and fits.mean() >= 0.8)

    return [
        ("mark", lambda x, y: x.virtual & y.virtual),
        ("higher_prices", higher),
        ("slippage", lambda x, y: steadily(x, y, (x.price - y.price) * np.sign(x.size))),
        ("open_vs_close", lambda x, y: x.at("close") & y.at("open") & ~x.at("open")),
        ("rounding", _rounded),
        ("close_vs_next_open", lambda x, y: x.at("close", 1) & y.at("open")),
        ("both_levels", _both_levels),
        ("gap", _gap),
        ("stop_at_close", _stop_at_close),
        ("level", _level),
        ("outside_bar", lambda x, y: x.beyond() & ~y.beyond()),
    ]


def _varies(legs: Legs) -> bool:
    return len(legs.first) > 0 and np.ptp(np.abs(legs.size[legs.first])) > 0


def resized(gap: np.ndarray, count: int) -> list[tuple[str, Test]]:
    """For a leg of two sizes, out of `count` that both have. `gap` is how far the profits were apart."""

    def whole_units(x: Seen, y: Seen) -> np.ndarray:
        only_whole = not (x.legs.size % 1).any()
        return only_whole & (y.size % 1 != 0) & (np.abs(x.size - y.size) < 1)

    def scale(x: Seen, y: Seen) -> np.ndarray:
        factor = np.abs(x.size / y.size)
        return (
            np.full(len(factor), len(factor) == count > 1 and factor[0] > 1)
            & ~apart(factor, factor[:1], 1e-6).any()
        )

    def drift(x: Seen, y: Seen) -> np.ndarray:
        """The sums invested differ by no more than the profits so far, with some leverage, and a unit."""
        spent = np.abs(np.abs(x.size * x.price) - np.abs(y.size * y.price))
        fits = spent <= 3 * gap + np.maximum(np.abs(x.price), np.abs(y.price))
        fits &= (gap > 0) | (x.price != y.price)
        # Sizes that are far apart from the first come of another rule, and so do the later ones.
        time = np.minimum(x.time, y.time)
        other_rule = (~fits & apart(x.size, y.size, 0.05) & (time == time.min())).any()
        return fits & (_varies(x.legs) and _varies(y.legs) and not other_rule)

    return [("scale", scale), ("whole_units", whole_units), ("drift", drift)]


def alone(x: Seen, other: Legs, early: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The reasons for legs that the other side lacks: each opens a trade that it lacks too, if `whole`."""
    ended, entries = x.ended(other), other.key[other.first]
    at = np.minimum(np.searchsorted(entries, x.key), len(entries))
    opposite = (np.append(entries, -1)[at] == x.key) & (np.append(other.direction, 0)[at] == -x.direction)
    never = [
        len(entries) > 1 and way not in other.direction and (x.direction == way).sum() > 1 for way in (-1, 1)
    ]
    tests = {
        "extra_fill": ~whole,
        "flip": x.flips & (ended == x.key) & ~opposite,
        "opposite": opposite,
        "one_direction": np.where(x.direction < 0, *never),
        "warm_up": early,
        "still_in_trade": ended >= x.key,
        "left_open": (x.legs.time[x.legs.last[x.trade]] == END) & (len(entries) > 0 or len(x.key) == 1),
    }
    return np.select(list(tests.values()), [REASONS.index(code) for code in tests], 0)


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

    return [
        ("not_stated", lambda x, y: np.full(len(differs), not x.stated)),
        ("no_fees", lambda x, y: np.full(len(differs), x.free)),
        (
            "turnover",
            lambda x, y: differs & (same_rate(x, y, rounding) | (np.abs(x.fee - y.fee) <= rounding)),
        ),
        ("fee_rounding", lambda x, y: np.abs(x.fee - y.fee) <= rounding),
        ("fee_rate", rate),
    ]
