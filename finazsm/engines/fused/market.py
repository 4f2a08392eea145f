"""Some bars with their calendar: where periods end, and the longer bars that those make."""

from typing import NamedTuple

import numpy as np

from finazsm.engines.fused.layout import ASSET, PERIODS
from finazsm.engines.fused.lowering import columns_read
from finazsm.engines.fused.memory import NUMBERS, STOP, Columns, address, call, mapped
from finazsm.language.tree import Clock, Node, Period, walk
from finazsm.market import calendar
from finazsm.market.bars import Floats, Ints

#: The calendar is first read at one stamp in so many, and then only between those that differ.
STRIDE = 256
#: The longest period through which each field stays the same.
STEADY: dict[str, str | int] = {
    "year": "year",
    "month": "month",
    "day": 1440,
    "weekday": 1440,
    "hour": 60,
    "minute": 1,
}
CONDENSED = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}


def _worth_reading(times: Ints, period: Period) -> Ints | None:
    """The places in `times` between which no period can begin, or None if that saves little."""
    if len(times) < 16 * STRIDE or times[STRIDE] - times[0] > 4 * calendar.DAY_NS:
        return None
    places = np.append(np.arange(0, len(times) - 1, STRIDE), len(times) - 1)
    stamps = times[places]
    keys, offsets = (
        calendar.period_numbers(period.name, stamps, period.zone),
        calendar.wall_clock(stamps, period.zone) - stamps,
    )
    # Clocks that go back can leave a period and return to it. They never change twice in a day.
    doubtful = (np.diff(keys) != 0) | (np.diff(offsets) != 0) | (np.diff(stamps) > calendar.DAY_NS)
    if 4 * len(firsts := places[:-1][doubtful]) > len(places):
        return None
    return np.append(0, (firsts[:, None] + np.arange(1, STRIDE + 1)).clip(max=len(times) - 1))


def stretches(times: Ints, period: Period) -> tuple[Ints, Ints]:
    """Where each run of stamps in one period begins, and a number that tells its period from others."""
    places = _worth_reading(times, period)
    keys = calendar.period_numbers(period.name, times if places is None else times[places], period.zone)
    begins = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=begins[1:])
    starts = np.flatnonzero(begins)
    return starts if places is None else places[starts], keys[starts]


class Ends(NamedTuple):
    """The index after each period of each asset. An asset's run from one item of `bounds` to the next."""

    bounds: Ints
    ends: Ints

    def within(self, array: np.ndarray) -> Ints:
        """The address of each asset's part, in an array that has an item for each period."""
        return address(array) + 8 * self.bounds[:-1]


class Market:
    """It lasts for one run, and works out each period's ends once."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self._ends: dict[Period, Ends] = {}

    def field(self, clock: Clock) -> tuple[Ints, Floats]:
        """The numbers of the stamps at which it may change, and its values there."""
        times = self.columns.times
        points, _ = stretches(times, Period(STEADY[clock.field], clock.zone))
        return points, calendar.field(clock.field, times[points], clock.zone).astype(np.float64)

    def ends(self, period: Period) -> Ends:
        if period not in self._ends:
            columns = self.columns
            starts, keys = stretches(columns.times, period)
            room = np.minimum(columns.lengths, len(starts)).sum()
            self._ends[period] = found = Ends(np.zeros(columns.assets + 1, np.int64), mapped(int(room)))
            self._call(("ends",), found, starts=np.append(starts, columns.bars), keys=keys)
        return self._ends[period]

    def _call(self, recipe: tuple[str, ...], ends: Ends, **fields: np.ndarray) -> None:
        assets = {"assets": self.columns.assets, "headers": self.columns.headers}
        call(("periods", *recipe), PERIODS, assets | ends._asdict() | fields)

    def condensed(self, period: Period, how: str, addresses: Ints | None = None) -> Ints:
        """An item for each period, from each asset's column at those addresses. Floats stay as their bits."""
        ends = self.ends(period)
        out, columns = np.empty(len(ends.ends), np.int64), ends.bounds if addresses is None else addresses
        self._call(("condense", how), ends, columns=np.ascontiguousarray(columns), out=out)
        return out

    def longer(self, period: Period, tree: Node) -> "Market":
        """One bar for each period, with the columns that the tree reads, and its first bar's stamp."""
        columns, ends, nodes = self.columns, self.ends(period), walk([tree], inside=True)
        headers, others = np.zeros_like(columns.headers), {}
        kept = [self.condensed(period, "first_number")]
        headers[:, NUMBERS], headers[:, STOP] = ends.within(kept[0]), np.diff(ends.bounds)
        for name in columns_read(nodes):
            kept.append(self.condensed(period, CONDENSED[name], columns.headers[:, ASSET.index(name)]))
            headers[:, ASSET.index(name)] = ends.within(kept[-1])
        for name in {node.value for node in nodes if node.op == "column"}:
            addresses, firsts = columns.others[name]
            kept.append(self.condensed(period, "last", addresses))
            own = zip(np.split(ends.ends, ends.bounds[1:]), firsts, strict=False)
            others[name] = ends.within(kept[-1]), np.array([np.sum(each <= first) for each, first in own])
        return Market(Columns(headers, others, columns.times, columns.symbols, columns.decimals, kept))
