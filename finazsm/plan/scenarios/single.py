"""Scenarios that time one backtest or one indicator, and the check of parity."""

from collections.abc import Iterator
from itertools import product

from finazsm.engines.protocol import CacheMode
from finazsm.language import conformance_drills
from finazsm.plan.scenarios.cells import TRADING_FIELDS, UNPAIRED, Cell, Context, Scenario
from finazsm.plan.work import Backtest, IndicatorValues
from finazsm.trading.contract import INDICATORS, Indicator

BACKTEST_FIELDS = (*TRADING_FIELDS, "portfolio")
INDICATOR_FIELDS = ("indicators", "period", "grid", "cache_modes", "rounds")


def backtests(context: Context) -> Iterator[Cell]:
    for part in context.slices():
        yield from context.cells(part)


def checks(context: Context) -> Iterator[Cell]:
    if not context.entry.drills:
        yield from backtests(context)
        return
    ways = list(product(context.entry.executions, context.modes(CacheMode.WARM_DATA)))
    for (symbol, (bars, strategy)), (execution, mode) in product(conformance_drills.joined().items(), ways):
        split = len(bars) // 2 if mode is CacheMode.APPEND_CONTINUE else 0
        yield Cell(Backtest(strategy, execution, split), context.universe.cut(symbol, 0, len(bars)), mode)


def indicators(context: Context) -> Iterator[Cell]:
    entry = context.entry
    for name in entry.indicators:
        period = entry.period or INDICATORS[name].period
        for part, mode in product(
            context.slices(period + entry.grid + 1), context.modes(CacheMode.WARM_DATA)
        ):
            yield Cell(IndicatorValues(Indicator(name, period), entry.grid or None), part, mode)


BACKTESTS = Scenario(
    "B02",
    "Backtests",
    "How fast is a whole backtest?",
    backtests,
    BACKTEST_FIELDS,
    "leagues",
    all_rounds=lambda bars: bars == 10_000,
    in_league=True,
    in_scaling=True,
)
SCENARIOS = (
    Scenario(
        "B00",
        "Parity",
        "Does every engine make the oracle's trades?",
        checks,
        ("strategies", "executions", "cache_modes", "portfolio", "drills"),
        "parity",
        timed=False,
    ),
    Scenario(
        "B01",
        "Indicators",
        "How fast is each indicator?",
        indicators,
        INDICATOR_FIELDS,
        "indicators",
        in_scaling=True,
    ),
    BACKTESTS,
    Scenario(
        "B07",
        "Bars and fills",
        "What does each engine pay per bar and per fill?",
        backtests,
        BACKTEST_FIELDS,
        "density",
        f"The cost of a bar includes the run's fixed cost. {UNPAIRED}",
    ),
    Scenario(
        "B08",
        "AVX2",
        "Do the processor's AVX2 instructions speed VectorTA up?",
        indicators,
        INDICATOR_FIELDS,
        "kernels",
        all_rounds=lambda bars: True,  # kernels differ by a few per cent, which five rounds cannot resolve
    ),
)
