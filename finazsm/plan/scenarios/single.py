"""One series, one run: B00, B01, B02, B07 and B08."""

from collections.abc import Iterator
from itertools import product

from finazsm.adapters.protocol import CacheMode
from finazsm.plan.scenarios.cells import Cell, Context, work_on
from finazsm.trading.contract import INDICATORS


def backtests(context: Context) -> Iterator[Cell]:
    for part in context.heads():
        yield from context.cells(part)


def indicators(context: Context) -> Iterator[Cell]:
    entry = context.entry
    for name in entry.indicators:
        period = entry.period or INDICATORS[name].period
        for part, mode in product(context.heads(period + entry.grid + 1), context.modes(CacheMode.WARM_DATA)):
            yield Cell(work_on(part, indicator=name, period=period, grid=entry.grid), mode)
