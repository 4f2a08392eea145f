"""Scenarios that run one backtest on different bars: other assets, windows and time frames."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from finazsm.engines.protocol import CacheMode
from finazsm.market.resample import TIMEFRAMES
from finazsm.plan.model import SkipCode
from finazsm.plan.scenarios.cells import (
    TRADING_FIELDS,
    UNPAIRED,
    USUAL_ASSETS,
    Cell,
    Context,
    Scenario,
)
from finazsm.plan.synthetic_series import KINDS, SyntheticSeries


def assets(context: Context) -> Iterator[Cell]:
    universe = context.universe
    for symbols in map(context.symbols, context.entry.asset_counts([USUAL_ASSETS])):
        for size in context.sizes_of(min(symbols, key=lambda symbol: universe.length(symbol) or 0)):
            if "equal_n" in context.arms:
                for symbol in symbols:
                    yield from context.cells(context.cut(symbol, 0, size), "equal_n")
            if "same_dates_real_unequal_n" in context.arms:
                yield from _same_dates(context, symbols, size)


def _same_dates(context: Context, symbols: list[str], size: int) -> Iterator[Cell]:
    """The dates that all assets share, up to those in which the busiest has `size` bars."""
    universe = context.universe
    universe.check_size(symbols, size)
    stamps = {symbol: universe.head(symbol, universe.length(symbol) or size).timestamp for symbol in symbols}
    first = max(times[0] for times in stamps.values())
    starts = {symbol: int(np.searchsorted(times, first)) for symbol, times in stamps.items()}
    last = min(times[: starts[symbol] + size][-1] for symbol, times in stamps.items())
    for symbol, start in starts.items():
        stop = int(np.searchsorted(stamps[symbol], last, side="right"))
        if stop > start:
            yield from context.cells(context.cut(symbol, start, stop), "same_dates_real_unequal_n")
        else:
            context.skip(SkipCode.INSUFFICIENT_BARS, "The assets do not all have bars on common dates.")


def windows(context: Context) -> Iterator[Cell]:
    """The whole window and its extension make up the size. Each fraction gets the same extension."""
    entry, symbol = context.entry, context.symbol
    for size, fraction in product(context.sizes_of(symbol, least=44), entry.fractions):
        whole = round(size / (1 + entry.extension))
        split = max(1, round(whole * fraction))
        stop = split + max(1, size - whole)
        if "window" in context.arms:
            yield from context.cells(context.cut(symbol, 0, split), "window")
        if "reset_flat" in context.arms:
            yield from context.cells(context.cut(symbol, split, stop), "reset_flat")
        if "continue" in context.arms:
            for work in context.backtests(split):
                yield Cell(work, context.cut(symbol, 0, stop), CacheMode.APPEND_CONTINUE, "continue")


def timeframes(context: Context) -> Iterator[Cell]:
    entry, universe, symbol = context.entry, context.universe, context.symbol
    if "fixed_dates" in context.arms:
        for size, timeframe in product(context.sizes_of(symbol, least=2), entry.timeframes):
            # Half as much again, because a daily bar's spacing varies with the clocks.
            if np.diff(universe.head(symbol, size).timestamp).min() > 1.5 * TIMEFRAMES[timeframe]:
                context.skip(SkipCode.NOT_APPLICABLE, f"{symbol}'s bars are longer than {timeframe}.")
            else:
                yield from context.cells(context.cut(symbol, 0, size, timeframe), "fixed_dates", timeframe)
    if "fixed_n" in context.arms:
        kind = KINDS[context.synthetic]
        sizes = [size for size in entry.bars if isinstance(size, int)] or [kind.usual_length]
        for size, timeframe in product(sizes, entry.timeframes):
            if size > kind.most_bars(timeframe):
                context.skip(
                    SkipCode.INSUFFICIENT_BARS, f"{size:,} bars of {timeframe} would pass the year 2262."
                )
            else:
                part = context.cut(SyntheticSeries(kind, 0, timeframe).symbol, 0, size)
                yield from context.cells(part, "fixed_n", timeframe)


SCENARIOS = (
    Scenario(
        "B03",
        "Assets",
        "What does a change of asset change?",
        assets,
        (*TRADING_FIELDS, "controls", "assets"),
        "assets",
        UNPAIRED,
        arms={"equal_n": "equally many bars of each", "same_dates_real_unequal_n": "the same dates of each"},
    ),
    Scenario(
        "B04",
        "Windows",
        "What do a longer window and new bars cost?",
        windows,
        (*TRADING_FIELDS, "controls", "fractions", "extension"),
        "windows",
        UNPAIRED,
        arms={"window": "", "reset_flat": "starting afresh", "continue": ""},
    ),
    Scenario(
        "B05",
        "Time frames",
        "What does the time frame change?",
        timeframes,
        (*TRADING_FIELDS, "controls", "timeframes"),
        "timeframes",
        UNPAIRED,
        arms={"fixed_dates": "resampled from the same dates", "fixed_n": "equally many bars of each"},
    ),
)
