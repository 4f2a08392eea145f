"""Each asset's signals and order lines as whole arrays, for a driver that has them all beforehand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from finazsm.language.model import Program
from finazsm.language.primitives import PRICES
from finazsm.market.bars import Bars
from finazsm.runtime import decisions
from finazsm.runtime.market_arrays import MarketArrays
from finazsm.runtime.order_manager import Position

NO_BAR = 255  # in place of a signal. No position acts on it


@dataclass(slots=True, frozen=True)
class Closes:
    """One asset's values at each time of the run. Where it has no bar, they are those of its latest."""

    signals: bytes  # with NO_BAR there, and once more at the end for an engine that is given an extra bar
    lines: list[Sequence[Any]]  # `decisions.order_lines`
    prices: dict[str, Sequence[int]]

    @classmethod
    def of(cls, bars: Bars, number: int, signals: NDArray, start: int, lines: Sequence[Any]) -> "Closes":
        """From the values on that asset's own bars. Signals before its `start` are never read."""
        own, padded = bars.assets[number], np.full(len(bars) + 1, NO_BAR, np.uint8)
        columns = [*(getattr(own, name) for name in PRICES), *map(np.asarray, lines)]
        if len(own) == len(bars):
            padded[:start][: len(own)], padded[start:-1] = 0, signals[start:]
        elif len(own):
            rows = bars.bar_numbers[number]
            padded[rows[:start]], padded[rows[start:]] = 0, signals[start:]
            latest = np.cumsum(padded != NO_BAR) - 1
            columns = [column[latest] for column in columns]
        views = [column.data for column in columns]  # which Python indexes faster than arrays
        return cls(padded.tobytes(), views[len(PRICES) :], dict(zip(PRICES, views, strict=False)))


def closes_of(market: MarketArrays, program: Program, features: Any) -> list[Closes]:
    """Each asset's, from the array evaluator and the `features` that its `indicators` gave."""
    bars, screens, read = market.bars, decisions.screens(program), decisions.order_lines(program)
    found, starts = [], market.starts(program, features)
    each = zip(market.lines([*screens.values(), *read], features), starts, strict=True)
    for number, (lines, start) in enumerate(each):
        own = bars.assets[number]
        signals = np.zeros(len(own), np.uint8)
        for weight, screen in screens.items():
            signals += lines[screen] * np.uint8(weight)
        if program.trail:
            signals[1:] += (own.high[1:] <= own.high[:-1]) * np.uint8(decisions.NO_HIGHER)
            signals[1:] += (own.low[1:] >= own.low[:-1]) * np.uint8(decisions.NO_LOWER)
        found.append(Closes.of(bars, number, signals, start, [lines[node] for node in read]))
    return found


class ReadsCloses:
    """The part of a driver that answers the order manager's questions. The driver keeps `bar` up to date."""

    closes: Sequence[Closes]
    bar: int

    def price(self, position: Position, field: str) -> int:
        return self.closes[position.number].prices[field][self.bar]

    def order_lines(self, position: Position) -> list[Any]:
        return [line[self.bar] for line in self.closes[position.number].lines]

    def has_bar(self, position: Position) -> bool:
        return self.closes[position.number].signals[self.bar] != NO_BAR
