"""Each asset's signals and order lines as whole arrays, for a driver that has them all beforehand."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from finazsm.language.model import Program
from finazsm.language.primitives import PRICES
from finazsm.market.bars import Bars
from finazsm.runtime import decisions
from finazsm.runtime.market_arrays import MarketArrays
from finazsm.runtime.order_manager import Position

NO_BAR = 255  # in place of a signal. No position acts on it


class Closes(NamedTuple):
    """One asset's. The first two go by the times of all assets, and the rest by its own bars."""

    signals: bytes  # and a last NO_BAR, for an engine that is given one more bar
    latest: Sequence[int]  # which of its own bars is the latest
    lines: list[Sequence[Any]]  # `decisions.order_lines`
    prices: dict[str, Sequence[int]]

    @classmethod
    def of(cls, bars: Bars, number: int, signals: NDArray, start: int, lines: Sequence[Any]) -> "Closes":
        """From the values on that asset's own bars. Signals before its `start` are never read."""
        own, padded = bars.assets[number], np.full(len(bars) + 1, NO_BAR, np.uint8)
        latest: Any = range(len(bars))
        if len(own) == len(bars):
            padded[:start][: len(own)], padded[start:-1] = 0, signals[start:]
        else:
            rows = bars.bar_numbers[number]
            padded[rows[:start]], padded[rows[start:]] = 0, signals[start:]
            latest = (np.cumsum(padded != NO_BAR, dtype=np.int32) - 1).data
        prices = {name: getattr(own, name).data for name in PRICES}
        return cls(padded.tobytes(), latest, [memoryview(line) for line in lines], prices)


def closes_of(market: MarketArrays, program: Program, features: Any) -> list[Closes]:
    """Each asset's, from the array evaluator and the `features` that its `indicators` gave."""
    bars, screens, read = market.bars, decisions.screens(program), decisions.order_lines(program)
    found, starts = [], market.starts(program, features)
    each = zip(market.lines([*screens.values(), *read], features), starts, strict=True)
    for number, (lines, start) in enumerate(each):
        signals = np.zeros(len(bars.assets[number]), np.uint8)
        for weight, screen in screens.items():
            signals += lines[screen] * np.uint8(weight)
        found.append(Closes.of(bars, number, signals, start, [lines[node] for node in read]))
    return found


class ReadsCloses:
    """The part of a driver that answers the order manager's questions. The driver keeps `bar` up to date."""

    closes: Sequence[Closes]
    bar: int

    def price(self, position: Position, field: str) -> int:
        closes = self.closes[position.number]
        return closes.prices[field][closes.latest[self.bar]]

    def order_lines(self, position: Position) -> list[Any]:
        closes = self.closes[position.number]
        own_bar = closes.latest[self.bar]
        return [line[own_bar] for line in closes.lines]

    def has_bar(self, position: Position) -> bool:
        return self.closes[position.number].signals[self.bar] != NO_BAR
