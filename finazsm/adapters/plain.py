"""The project's own slow and plain adapters: ORACLE and CANONICAL."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from finazsm.adapters.protocol import Adapter
from finazsm.market.bars import Bars, Floats
from finazsm.trading import indicators, oracle
from finazsm.trading.contract import FILL_COLUMNS, Indicator, Strategy
from finazsm.trading.ledger import Fills


def _rows(bars: Bars, chunk: int = 65_536) -> Iterator[oracle.Bar]:
    for start in range(0, len(bars), chunk):
        part = bars[start : start + chunk]
        yield from zip(*(x.tolist() for x in (part.open, part.high, part.low, part.close)), strict=True)


def fill_columns(fills: Iterable[oracle.Fill]) -> Fills:
    table = np.fromiter(fills, np.dtype((np.int64, len(FILL_COLUMNS))))
    return dict(zip(FILL_COLUMNS, np.ascontiguousarray(table.T), strict=True))


class Oracle(Adapter):
    def fills(self, bars: Bars, strategy: Strategy) -> Iterator[oracle.Fill]:
        terms = self.terms
        return oracle.fills(
            _rows(bars), strategy.id, strategy.params, terms.execution, terms.quantity, terms.fee_bps
        )

    def backtest(self, data: Bars, strategy: Strategy) -> Fills:
        return fill_columns(self.fills(data, strategy))

    def sweep(self, data: Bars, candidates: Sequence[Strategy], last_close: int) -> Any:
        return [oracle.summary(self.fills(data, candidate), last_close) for candidate in candidates]

    def values(self, data: Bars, indicator: Indicator) -> Sequence[Floats]:
        step = oracle.indicator(indicator.name, indicator.period, indicator.k)
        undefined = (np.nan,) * len(indicator.lines)
        flat = (float(value) for bar in _rows(data) for value in step(bar) or undefined)
        return list(np.fromiter(flat, np.float64).reshape(-1, len(undefined)).T)


class OnFloats(Adapter):
    """A base for indicator libraries, whose own form of the bars is float64 high, low and close."""

    def convert(self, bars: Bars) -> tuple[Floats, ...]:
        return tuple(column.astype(np.float64) for column in (bars.high, bars.low, bars.close))


class Canonical(OnFloats):
    def values(self, data: tuple[Floats, Floats, Floats], indicator: Indicator) -> Sequence[Floats]:
        return indicators.values(indicator, *data)
