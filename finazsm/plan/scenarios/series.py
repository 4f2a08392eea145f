"""Other bars, the same backtest: B03 (assets), B04 (windows) and B05 (time frames)."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from finazsm.adapters.protocol import CacheMode
from finazsm.market.resample import TIMEFRAMES
from finazsm.market.synthetic import most_bars
from finazsm.plan.model import Code
from finazsm.plan.scenarios.cells import SYNTHETIC_LENGTH, Cell, Context


def assets(context: Context) -> Iterator[Cell]:
    market, wanted = context.market, context.entry.assets
    symbols = market.symbols(wanted)
    if len(symbols) < wanted:
        context.declare(
            Code.ASSET_COUNT_LIMITED, f"The data holds {len(symbols)} of the {wanted} assets asked for."
        )
    controls = context.controls("equal_n", "same_dates_real_unequal_n")
    for size in context.sizes(min(symbols, key=lambda symbol: market.length(symbol) or 0)):
        if "equal_n" in controls:
            for symbol in symbols:
                yield from context.cells(market.cut(symbol, 0, size), "equal_n")
        if "same_dates_real_unequal_n" in controls:
            yield from _same_dates(context, symbols, size)


def _same_dates(context: Context, symbols: list[str], size: int) -> Iterator[Cell]:
    """The dates that all assets share, up to those in which the busiest has `size` bars."""
    market = context.market
    stamps = {symbol: market.head(symbol, market.length(symbol) or size).timestamp for symbol in symbols}
    first = max(times[0] for times in stamps.values())
    starts = {symbol: int(np.searchsorted(times, first)) for symbol, times in stamps.items()}
    last = min(times[: starts[symbol] + size][-1] for symbol, times in stamps.items())
    for symbol, start in starts.items():
        stop = int(np.searchsorted(stamps[symbol], last, side="right"))
        if stop > start:
            yield from context.cells(market.cut(symbol, start, stop), "same_dates_real_unequal_n")
        else:
            context.declare(Code.INSUFFICIENT_BARS, "The assets do not all have bars on common dates.")


def windows(context: Context) -> Iterator[Cell]:
    """The whole window and its extension make up the size. Each fraction gets the same extension."""
    entry, market, symbol = context.entry, context.market, context.symbol
    controls = context.controls("window", "reset_flat", "continue")
    for size, fraction in product(context.sizes(symbol, least=44), entry.fractions):
        whole = round(size / (1 + entry.extension))
        split = max(1, round(whole * fraction))
        stop = split + max(1, size - whole)
        if "window" in controls:
            yield from context.cells(market.cut(symbol, 0, split), "window")
        if "reset_flat" in controls:
            yield from context.cells(market.cut(symbol, split, stop), "reset_flat")
        if "continue" in controls:
            for work in context.backtests(market.cut(symbol, 0, stop), split=split):
                yield Cell(work, CacheMode.APPEND_CONTINUE, "continue")


def timeframes(context: Context) -> Iterator[Cell]:
    entry, market, symbol = context.entry, context.market, context.symbol
    controls = context.controls("fixed_dates", "fixed_n")
    if "fixed_dates" in controls:
        for size, timeframe in product(context.sizes(symbol, least=2), entry.timeframes):
            # Half as much again, because a daily bar's spacing varies with the clocks.
            if np.diff(market.head(symbol, size).timestamp).min() > 1.5 * TIMEFRAMES[timeframe]:
                context.declare(Code.NOT_APPLICABLE, f"{symbol}'s bars are longer than {timeframe}.")
            else:
                yield from context.cells(market.cut(symbol, 0, size, timeframe), "fixed_dates", timeframe)
    if "fixed_n" in controls:
        sizes = [size for size in entry.bars if isinstance(size, int)] or [SYNTHETIC_LENGTH]
        for size, timeframe in product(sizes, entry.timeframes):
            if size > most_bars(TIMEFRAMES[timeframe]):
                context.declare(
                    Code.INSUFFICIENT_BARS, f"{size:,} bars of {timeframe} would pass the year 2262."
                )
            else:
                yield from context.cells(market.cut(f"SYNTH00_{timeframe}", 0, size), "fixed_n", timeframe)
