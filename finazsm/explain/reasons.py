"""The evidence for the reasons why fills differ in time or price, or only one side has them.

A test takes the side that the wording calls {x}, then the other. It is tried both ways round, so
swapping the sides cannot change what is found. The first test that holds names the reason. A test sees the
legs that agree too, since a reason must hold for the group of fills, and not by chance for one.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from finazsm.explain.evidence import MOST, Seen
from finazsm.explain.habits import FEWEST_EXITS, Habits, Observed
from finazsm.explain.legs import END
from finazsm.explain.money import DUST, apart
from finazsm.explain.reason_names import REASONS, WORDING

Test = Callable[[Any, Any], np.ndarray]
MOST_TRIED = 200  # fills, by a test that must read the bars of each


def name(
    tests: Sequence[tuple[str, Test]], a: Any, b: Any, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For those rows, the index in REASONS, and whom it is said of: -1 for A, 1 for B, 0 for neither."""
    reason, side = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
    for code, test in tests:
        if reason[rows].all():
            break
        of_a, of_b = test(a, b), test(b, a)
        found = (of_a | of_b) & (reason == 0)
        reason[found] = REASONS.index(code)
        if "{" in WORDING[code]:
            side[found] = (1 * of_b - of_a)[found]
    return reason[rows], side[rows]


def mostly(holds: np.ndarray, among: np.ndarray, share: float = MOST) -> bool:
    return bool(among.any() and holds[among].mean() >= share)


def steady(values: np.ndarray, slack: np.ndarray | float, least: float) -> np.ndarray:
    """Which values are one positive amount, if at least so many are."""
    usual = np.median(values[values > 0]) if (values > 0).any() else np.nan
    alike = (values > 0) & (np.abs(values - usual) <= usual / 100 + slack)
    return alike & (np.count_nonzero(alike) >= max(least, 2))


def _agree(x: Observed, y: Observed) -> np.ndarray:
    return (x.time == y.time) & ~apart(x.price, y.price, DUST)


def _at_market(holds: np.ndarray, x: Observed, y: Observed) -> np.ndarray:
    """`holds`, for a symbol's entries if it does for most, and likewise for exits that no level caused."""

    def usual(among: np.ndarray) -> np.ndarray:
        count, holding = (np.bincount(x.symbol, own)[x.symbol] for own in (among, among & holds))
        return (holding >= MOST * count) & (mostly(holds, among) | (holding >= FEWEST_EXITS))

    market = ~(x.virtual | y.virtual | x.triggered | y.triggered)
    return holds & (usual(market & ~x.reduces) | (x.reduces & market & usual(market & x.reduces)))


def _close_vs_next_open(x: Observed, y: Observed) -> np.ndarray:
    holds, same_bar = (x.usually_at("close") & y.usually_at("open") & (y.bar == x.bar + n) for n in (1, 0))
    return holds & (holds.sum() > same_bar.sum())


def _open_vs_close(x: Observed, y: Observed) -> np.ndarray:
    holds, next_bar = (x.usually_at("close") & y.usually_at("open") & (y.bar == x.bar + n) for n in (0, 1))
    return holds & (holds.sum() > next_bar.sum())


def _on_entry_bar(x: Observed, y: Observed) -> np.ndarray:
    """The other side never exits there, and agrees on the levels that are reached later."""
    early = x.exits & (x.bar == x.entry_bar) & ~x.at("close")
    later = x.at_level & ~early & (x.entry_bar == y.entry_bar) & (x.entry_price == y.entry_price)
    alone = not y.habits.exits_on_entry_bars and (not later.any() or mostly(x.time == y.time, later))
    return early & (y.entry_bar == x.bar) & (y.time > x.time) & alone


def _partial_on_entry_bar(x: Observed, y: Observed) -> np.ndarray:
    return part_off_on_entry_bar(x, y.habits) & (y.entry_bar == x.bar) & (y.time > x.time)


def _close_of_touch(x: Observed, y: Observed) -> np.ndarray:
    """Also where that close has come back from the level, so it is not the closes that are tested."""
    holds = x.exits & x.at("close") & (x.bar == y.bar)
    touched = y.at_level & (x.entry_bar == y.entry_bar)
    came_back = touched & ((y.of_bar("close") - y.price) * y.direction * y.gain < 0)
    usual = not x.habits.levels.any and mostly(holds, touched) and mostly(holds, came_back)
    return holds & (y.triggered | y.at("open")) & usual


def _by_a_level(x: Observed, y: Observed) -> np.ndarray:
    """Whether a stop or a target gave the earlier of two exits."""
    return (x.triggered & (x.time <= y.time)) | (y.triggered & (y.time <= x.time))


def _level_basis(x: Observed, y: Observed) -> np.ndarray:
    return _by_a_level(x, y) & x.habits.levels.from_close_not_fill(y.habits.levels)


def _other_levels(x: Observed, y: Observed) -> np.ndarray:
    return _by_a_level(x, y) & x.habits.levels.elsewhere(y.habits.levels)


def _left_open(x: Observed, y: Observed) -> np.ndarray:
    """The other side closes the trade because the data ends, and not for whatever moves its other exits."""
    ends = np.array([len(bars) - 2 if bars else np.nan for bars in y.series])[y.symbol]
    latest = max(own.time[~own.virtual].max(initial=0) for own in (x.habits.every_leg, y.habits.every_leg))
    others, lag = x.exits & y.exits, np.nan_to_num(x.bar - y.bar)
    in_step = not others.any() or mostly(lag == np.median(lag[others]), others)
    return x.virtual & ~y.triggered & np.where(np.isnan(ends), y.time == latest, y.bar >= ends) & in_step


def _refused(x: Habits, y: Observed, missed: np.ndarray) -> np.ndarray:
    """Of the other side's entries that a side `missed`. Where that is only inferred, it must explain most."""
    holds, state = x.sizing.refused(y, y.habits.sizing), x.book.state
    return holds & missed & (bool(state and state.refused) or mostly(holds, missed))


def _stop_at_close(x: Observed, y: Observed) -> np.ndarray:
    """Wherever a close lies beyond the other side's level, this side exits at the first such close."""
    holds = y.triggered & (x.entry_bar == y.entry_bar) & (x.time >= y.time) & ~_agree(x, y)
    if x.habits.levels.any:
        return holds & False
    prompt, at_close = [], x.at("close") & ~x.at("open")
    for row in np.flatnonzero(holds & y.at_level & (x.bar >= y.bar))[:MOST_TRIED]:
        bars = y.series[y.symbol[row]]
        assert bars is not None
        closes = bars.close[int(y.bar[row]) : int(x.bar[row]) + 1] * y.tick[row]
        if (beyond := (closes - y.price[row]) * y.direction[row] * y.gain[row] > 0).any():
            prompt.append(beyond.argmax() == len(beyond) - 1 and at_close[row])
    return holds & bool(sum(prompt) >= max(min(FEWEST_EXITS, holds.sum()), MOST * len(prompt)))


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


def _rounded(x: Observed, y: Observed) -> np.ndarray:
    """Among many prices that differ for another reason, a few are that close by chance."""
    gap, step = np.abs(x.price - y.price), x.legs.steps[0]
    holds = (gap < x.tick * 0.999) | ((y.legs.steps[0] < step <= 0.01) & (gap <= step * 0.501))
    holds &= x.triggered == y.triggered
    return holds & mostly(holds, (x.time == y.time) & ~_agree(x, y), 1 / 3)


def moved(early: np.ndarray) -> list[tuple[str, Test]]:
    """For a leg at two times. `early` marks those before the sides first agree."""

    def late(x: Observed, y: Observed) -> np.ndarray:
        by = x.bar - y.bar
        usual = np.median(by[by > 1]) if (by > 1).sum() >= 4 else np.nan
        return _at_market(by == usual, x, y)

    def still_in_trade(x: Observed, y: Observed) -> np.ndarray:
        return x.enters & ~x.flips & (x.time > y.time) & (y.ended(x.legs) > y.key)

    return [
        ("close_vs_next_open", _close_vs_next_open),
        ("bar_late", lambda x, y: _at_market(x.bar == y.bar + 1, x, y)),
        ("bars_late", late),
        ("within_bar", lambda x, y: (x.bar == y.bar) & (x.time > y.time) & ~_by_a_level(x, y)),
        ("partial_on_entry_bar", _partial_on_entry_bar),
        ("level_basis", _level_basis),
        ("level", _other_levels),
        ("stop_on_entry_bar", lambda x, y: _on_entry_bar(x, y) & (x.gain <= 0)),
        ("target_on_entry_bar", _on_entry_bar),
        ("left_open", _left_open),
        ("stop_at_close", _stop_at_close),
        ("level", _level),
        ("stop_or_target", lambda x, y: x.triggered & (y.time > x.time) & (x.price != y.price) & ~y.beyond()),
        ("still_in_trade", still_in_trade),
        ("refused", lambda x, y: _refused(x.habits, y, y.enters & (x.time > y.time) & ~still_in_trade(x, y))),
        ("warm_up", lambda x, y: early),
    ]


def repriced() -> list[tuple[str, Test]]:
    """For a leg at one time and two prices."""

    def steadily(x: Observed, y: Observed, more: np.ndarray, least: float) -> np.ndarray:
        price, tick = np.maximum(np.abs(y.price), 1e-12), np.nan_to_num(x.tick)
        more = np.where((x.time == y.time) & ~_agree(x, y) & ~x.virtual, more, 0)
        rounding = np.where(more > 2 * tick, tick / price, 0)
        fits = steady(more, 0, least) | steady(more / price, rounding, least)
        # Among many fills, a few land on a price of the bar by chance. If most do, it is no chance.
        on_bar = fits & (x.at("open") | x.at("close")) & (y.at("open") | y.at("close"))
        return fits & (2 * on_bar.sum() <= fits.sum())

    def most_entries(x: Observed, y: Observed) -> float:
        return MOST * np.count_nonzero(x.enters & (x.time == y.time))

    def higher(x: Observed, y: Observed) -> np.ndarray:
        fits = steadily(x, y, x.price - y.price, most_entries(x, y))
        both_ways = fits[x.size > 0].any() and fits[x.size < 0].any()
        return fits & (both_ways and mostly(fits, (x.time == y.time) & ~_agree(x, y)))

    def slippage(x: Observed, y: Observed) -> np.ndarray:
        fits = steadily(x, y, (x.price - y.price) * np.sign(x.size), most_entries(x, y))
        return fits & fits[~x.reduces].any()

    def exit_slippage(x: Observed, y: Observed) -> np.ndarray:
        """On at least half of the market exits, since an engine may slip at random; and never a gain."""
        worse, in_step = (x.price - y.price) * np.sign(x.size), x.time == y.time
        fits = steadily(x, y, np.where(x.reduces, worse, 0), 3)
        one_way = mostly(_agree(x, y), in_step & ~x.reduces) and (_agree(x, y) | (worse > 0))[in_step].all()
        return fits & (one_way and mostly(fits, in_step & x.reduces & ~y.triggered, 0.5))

    def stamped_at_next_bar(x: Observed, y: Observed) -> np.ndarray:
        return _at_market(x.at("close", 1) & y.at("open"), x, y)

    return [
        ("mark", lambda x, y: x.virtual & y.virtual),
        ("higher_prices", higher),
        ("slippage", slippage),
        ("exit_slippage", exit_slippage),
        ("close_of_touch", _close_of_touch),
        ("open_vs_close", _open_vs_close),
        ("midpoint", lambda x, y: x.usually_at("midpoint") & ~y.usually_at("midpoint")),
        ("close_vs_next_open", stamped_at_next_bar),
        ("level_basis", _level_basis),
        ("level", _other_levels),
        ("stop_at_close", _stop_at_close),
        ("rounding", _rounded),
        ("both_levels", _both_levels),
        ("gap", _gap),
        ("level", _level),
        ("outside_bar", lambda x, y: x.beyond() & ~y.beyond()),
    ]


def part_off_on_entry_bar(x: Observed, other: Habits) -> np.ndarray:
    """Partial exits on the entry bar, where the other side makes some too, but never there."""
    later = (other.every_leg.reduces & ~other.every_leg.exits).any() and not other.exits_on_entry_bars
    return x.reduces & ~x.exits & (x.bar == x.entry_bar) & later


def alone(x: Observed, lacking: Habits, early: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The reasons for legs that the other side lacks: each opens a trade that it lacks too, if `whole`."""
    other = lacking.legs
    ended, entries = x.ended(other), other.key[other.first]
    at = np.minimum(np.searchsorted(entries, x.key), len(entries))
    opposite = (np.append(entries, -1)[at] == x.key) & (np.append(other.direction, 0)[at] == -x.direction)
    never = [
        len(entries) > 1 and way not in other.direction and (x.direction == way).sum() > 1 for way in (-1, 1)
    ]
    tests = {
        "extra_fill": ~whole,
        "one_direction": np.where(x.direction < 0, *never),
        "flip": x.flips & (ended == x.key) & ~opposite,
        "opposite": opposite,
        "still_in_trade": ended >= x.key,
    }
    tests["refused"] = _refused(lacking, x, ~np.any(list(tests.values()), 0))
    tests["warm_up"] = early
    # A table of closed trades lacks an open one. It would not lack others too, if it had entered them all.
    still_open, unexplained = x.legs.time[x.legs.last[x.trade]] == END, ~np.any(list(tests.values()), 0)
    omitted = lacking.book.may_omit_open and not (other.time == END).any() and still_open[unexplained].all()
    tests["left_open"] = still_open & omitted
    return np.select(list(tests.values()), [REASONS.index(code) for code in tests], 0)
