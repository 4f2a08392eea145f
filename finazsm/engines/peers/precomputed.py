"""Signals worked out beforehand with pandas, for the event engines that have no indicators."""

from typing import Any, NamedTuple

import pandas as pd

from finazsm.engines.protocol import Adapter
from finazsm.language.model import Program, Strategy
from finazsm.market.bars import Bars, Floats
from finazsm.runtime.arrays import Features, Library
from finazsm.runtime.closes import Closes, closes_of
from finazsm.runtime.market_arrays import MarketArrays
from finazsm.runtime.stream import FROM_ARRAYS
from finazsm.words import listed

EQUAL_VALUES = "pandas's rolling variance keeps rounding errors, so the stddev of equal values is set to 0."
NOT_IN_PANDAS = ("wma", "mean_dev", "previous", *sorted(FROM_ARRAYS))


def _rolling(x: Floats, period: int, how: str) -> Floats:
    windows = pd.Series(x, copy=False).rolling(period)
    return (windows.std(ddof=0) if how == "std" else getattr(windows, how)()).to_numpy()


def _ewm(x: Floats, span: int) -> Floats:
    return pd.Series(x, copy=False).ewm(span=span, adjust=False).mean().to_numpy()


PANDAS = Library(_rolling, _ewm)


class Converted(NamedTuple):
    engine: Any  # the bars in the engine's own form
    market: MarketArrays
    bars: Bars

    @classmethod
    def of(cls, engine: Any, bars: Bars) -> "Converted":
        return cls(engine, MarketArrays(bars, PANDAS), bars)


class Precomputed(Adapter):
    """The indicators and signals stages. `simulate` then gets the program, and each asset's Closes."""

    def remarks(self, strategy: Strategy) -> list[str]:
        ops = strategy.defined.ops
        remarks = [EQUAL_VALUES] if "stddev" in ops else []
        if ours := [f"`{op}`" for op in NOT_IN_PANDAS if op in ops]:
            remarks.append(f"finazsm's array evaluator works out {listed(ours)}, in place of pandas.")
        return remarks

    def indicators(self, data: Converted, strategy: Strategy) -> tuple[Program, list[Features]]:
        program = strategy.program(data.bars.decimals)
        return program, data.market.indicators(program)

    def signals(self, data: Converted, strategy: Strategy, features: Any) -> tuple[Program, list[Closes]]:
        program, lines = features
        return program, closes_of(data.market, program, lines)
