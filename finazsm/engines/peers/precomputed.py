"""Signals worked out beforehand with pandas, for the event engines that have no indicators."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from finazsm.engines.protocol import Adapter
from finazsm.language.model import Program, Strategy
from finazsm.market.bars import Bars, Floats
from finazsm.runtime.arrays import Arrays, Features, Library
from finazsm.runtime.order_manager import Closes

EQUAL_VALUES = "pandas's rolling variance keeps rounding errors, so the stddev of equal values is set to 0."


def _rolling(x: Floats, period: int, how: str) -> Floats:
    windows = pd.Series(x, copy=False).rolling(period)
    return (windows.std(ddof=0) if how == "std" else getattr(windows, how)()).to_numpy()


def _ewm(x: Floats, span: int) -> Floats:
    return pd.Series(x, copy=False).ewm(span=span, adjust=False).mean().to_numpy()


class Converted(NamedTuple):
    engine: Any  # the bars in the engine's own form
    assets: Sequence[Arrays]
    bars: Bars

    @classmethod
    def of(cls, engine: Any, bars: Bars) -> "Converted":
        return cls(engine, [Arrays(asset, Library(_rolling, _ewm)) for asset in bars.assets], bars)


class Precomputed(Adapter):
    """The indicators and signals stages. `simulate` then gets the program, and each asset's Closes."""

    def remarks(self, strategy: Strategy) -> list[str]:
        return [EQUAL_VALUES] if "stddev" in strategy.defined.ops else []

    def indicators(self, data: Converted, strategy: Strategy) -> tuple[Program, list[Features]]:
        program = strategy.program(data.bars.decimals)
        return program, [asset.indicators(program) for asset in data.assets]

    def signals(self, data: Converted, strategy: Strategy, features: Any) -> tuple[Program, list[Closes]]:
        program, lines = features
        pairs = zip(data.assets, lines, strict=True)
        return program, [Closes.of(asset.signals(program, own), len(data.bars)) for asset, own in pairs]
