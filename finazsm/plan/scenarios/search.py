"""Scenarios that time many runs at once: sweeps, walk-forwards and grids of an indicator."""

from collections.abc import Iterator
from itertools import product

from finazsm.engines.protocol import CacheMode
from finazsm.plan.model import SkipCode
from finazsm.plan.scenarios.cells import UNPAIRED, Cell, Context, Scenario
from finazsm.plan.scenarios.single import BACKTEST_FIELDS
from finazsm.plan.work import IndicatorSweeps, Sweep, WalkForward
from finazsm.trading.contract import Indicator

SEARCH_FIELDS = (*BACKTEST_FIELDS, "candidates")


def sweeps(context: Context, kind: type[Sweep | WalkForward] = Sweep, least: int = 1) -> Iterator[Cell]:
    entry, parts = context.entry, context.slices(least)
    for named, count in product(context.named, entry.candidates):
        if len(every := context.strategies.candidates(named)) < count:
            reason = f"{named.id}'s grid has {len(every):,} distinct valid candidates, not {count:,}."
            none = f"{named.id} has no valid settings to sweep. Give it a [grid] in its file."
            context.skip(SkipCode.INSUFFICIENT_DISTINCT_CANDIDATES, reason if every else none)
            continue
        for part, mode, execution in product(parts, context.modes(CacheMode.OPT_FULL), entry.executions):
            yield Cell(kind(every[0], execution, candidates=every[:count], fixed=named.params), part, mode)


def walk_forward(context: Context) -> Iterator[Cell]:
    return sweeps(context, WalkForward, least=8)


def indicator_sweeps(context: Context) -> Iterator[Cell]:
    entry = context.entry
    period, grid = entry.period or 10, entry.grid or 191
    for name, part, count in product(entry.indicators, context.slices(period + grid), entry.sweeps):
        if len(Indicator(name, period).lines) > 1:
            context.skip(SkipCode.NOT_APPLICABLE, f"A grid needs an indicator with one line, so not {name}.")
            continue
        yield Cell(IndicatorSweeps(Indicator(name, period), grid, sweeps=count), part, CacheMode.WARM_DATA)


SCENARIOS = (
    Scenario(
        "B06",
        "Sweeps",
        "What does a parameter search cost?",
        sweeps,
        SEARCH_FIELDS,
        "sweeps",
        UNPAIRED,
        in_league=True,
    ),
    Scenario(
        "B09",
        "Threads or processes",
        "Are threads or processes faster for many indicator grids?",
        indicator_sweeps,
        ("indicators", "period", "grid", "sweeps", "rounds"),
        "pools",
    ),
    Scenario(
        "B10",
        "Walk-forward",
        "What does it cost to choose settings on past bars and trade the next, five times over?",
        walk_forward,
        SEARCH_FIELDS,
        "leagues",
        in_league=True,
    ),
)
