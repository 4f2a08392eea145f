"""Many runs in one: B06, B09 and B10."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from finazsm.adapters.protocol import CacheMode
from finazsm.plan.scenarios.cells import Cell, Context, work_on


def sweeps(context: Context, walk_forward: bool = False) -> Iterator[Cell]:
    parts = context.heads(8 if walk_forward else 1)
    for part, count, mode in product(parts, context.entry.candidates, context.modes(CacheMode.OPT_FULL)):
        for work in context.backtests(part, candidates=count, walk_forward=walk_forward):
            yield Cell(replace(work, params={}), mode)


def walk_forward(context: Context) -> Iterator[Cell]:
    return sweeps(context, walk_forward=True)


def indicator_sweeps(context: Context) -> Iterator[Cell]:
    entry = context.entry
    period, grid = entry.period or 10, entry.grid or 191
    for part, count in product(context.heads(period + grid), entry.sweeps):
        yield Cell(
            work_on(part, indicator="sma", period=period, grid=grid, sweeps=count), CacheMode.WARM_DATA
        )
