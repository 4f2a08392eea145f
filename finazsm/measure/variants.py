"""Other bars than the case's own: for the warm-up, and for each repeat."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from finazsm.language.model import Strategy
from finazsm.market.bars import Bars
from finazsm.market.synthetic import gapped, synthetic
from finazsm.plan.work import OnIndicator, Output, Search, Work
from finazsm.trading.contract import MAX_PERIOD, TOLERANCE

WARM_UP_BARS, WARM_UP_SEED = 256, 7
LENGTHS = 512  # how many a warm-up can have, when it must look new
SPREADS = ("rsi", "stddev", "atr")  # the indicators that a constant offset leaves as they are


def _first_decision(strategy: Strategy) -> int:
    if strategy.definition:
        return strategy.program(0).start
    return max((v for v in strategy.params.values() if isinstance(v, int) and v <= MAX_PERIOD), default=0)


def rehearsal(work: Work, like: Bars, extra: int) -> Bars:
    """A short series that is still long enough to trade on, so that every path has been compiled."""
    if isinstance(work, OnIndicator):
        return synthetic(WARM_UP_BARS + extra + work.periods[-1], WARM_UP_SEED)
    start = max(map(_first_decision, work.candidates if isinstance(work, Search) else [work.strategy]))
    count = WARM_UP_BARS + extra + min(2 * max(start, 0), len(like))
    kind = gapped if work.strategy.features & {"stop", "target", "trail"} else synthetic
    assets = tuple(kind(count, WARM_UP_SEED + place) for place in range(len(like.assets)))
    return Bars.portfolio(dict(zip(like.symbols, assets, strict=True))) if like.symbols else assets[0]


def _each(data: Bars, change: Callable[[Bars], Bars]) -> Bars:
    if data.symbols:
        return Bars.portfolio(dict(zip(data.symbols, map(change, data.assets), strict=True)))
    return change(data)


def raised(data: Bars, ticks: int) -> Bars:
    """Every price so many ticks higher: the same work, with no answer that an engine could have kept."""

    def one(bars: Bars) -> Bars:
        return replace(
            bars, **{name: getattr(bars, name) + ticks for name in ("open", "high", "low", "close")}
        )

    return _each(data, one) if ticks else data


def backwards(data: Bars) -> Bars:
    """The same dates with the prices played backwards: unlike raised bars, they give other signals."""

    def one(bars: Bars) -> Bars:
        back = bars[::-1]
        return replace(back, timestamp=bars.timestamp, open=back.close, close=back.open)

    return _each(data, one)


def follows(work: OnIndicator, first: Output, output: Output, bars: Bars, ticks: int) -> bool:
    """Whether an indicator's lines on raised bars are those of the first run, which the oracle checks."""
    shift, close = 0 if work.name in SPREADS else ticks, bars.assets[0].close
    for name, line in output.items():
        scale = 100 if work.name == "rsi" else close[len(close) - len(line) :]
        if not (np.abs(line - shift - first[name]) <= 2 * TOLERANCE * scale).all():
            return False
    return True
