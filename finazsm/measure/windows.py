"""Windows on a case's own bars, for the runs that come before and after the first.

No engine is run on prices that the user did not give. And each window begins and ends at other bars, so an
answer that an engine kept from one run, under whatever key, is not the answer to the next.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from finazsm.market.bars import Bars
from finazsm.plan.work import Backtest, Work

SHORTEST_WARM_UP = 256
MOST_TRIMMED = 0.1  # the share of the bars that a repeat may leave out


class Window(NamedTuple):
    start: int
    stop: int

    def __str__(self) -> str:
        return f"bars {self.start:,} to {self.stop - 1:,}"

    @property
    def length(self) -> int:
        return self.stop - self.start

    def cut(self, work: Work, bars: Bars) -> tuple[Work, Bars]:
        """The work on this window. Where earlier bars are run before the clock, as many as ever are timed."""
        if isinstance(work, Backtest) and work.split:
            timed = len(bars) - work.split
            work = replace(
                work, split=self.length - timed if timed < self.length else self.length * 3 // 4 or 1
            )
        return work, bars[self.start : self.stop]


def for_warm_up(count: int) -> Iterator[Window]:
    """Ever longer windows in the middle of `count` bars. The last leaves out only a bar at either end."""
    length = SHORTEST_WARM_UP
    while length < count - 2:
        yield Window(start := (count - length) // 2, start + length)
        length *= 2
    if count > 2:
        yield Window(1, count - 1)


def is_nearly_all(window: Window, count: int) -> bool:
    """Whether it is too long for a warm-up, unless the engine runs on no shorter one.

    A strategy that trades by the calendar makes the same trades on it as on all the bars, between the same
    first and last date. An engine that kept that answer would have no work left for its first run.
    """
    return window.length > (1 - MOST_TRIMMED) * count


def most_repeats(work: Work, count: int, needed: int) -> int:
    """How many windows `count` bars have room for, if an engine needs `needed` bars to run at all."""
    trimmable = work.split if isinstance(work, Backtest) and work.split else count
    return max(1, min(int(trimmable * MOST_TRIMMED), count - needed))


def for_repeats(count: int, repeats: int) -> list[Window]:
    """Equally long windows, each a bar later than the one before."""
    if count <= repeats:
        return [Window(0, count)] * repeats
    return [Window(start, start + count - repeats) for start in range(1, repeats + 1)]
