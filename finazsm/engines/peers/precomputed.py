"""Signals worked out beforehand with pandas, for the event engines that have no indicators."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from finazsm.engines.peers.order_manager import SIDES, WEIGHTS
from finazsm.engines.protocol import Adapter
from finazsm.language.model import Program, Strategy
from finazsm.market.bars import Bars, Floats
from finazsm.runtime.arrays import Arrays, Features, Library, Signals

_SIDES = np.fromiter(SIDES.values(), object)


def _rolling(x: Floats, period: int, how: str) -> Floats:
    windows = pd.Series(x, copy=False).rolling(period)
    return (windows.std(ddof=0) if how == "std" else getattr(windows, how)()).to_numpy()


def _ewm(x: Floats, span: int) -> Floats:
    return pd.Series(x, copy=False).ewm(span=span, adjust=False).mean().to_numpy()


class Market(NamedTuple):
    engine: Any  # the bars in the engine's own form
    assets: Sequence[Arrays]
    bars: Bars

    @classmethod
    def of(cls, engine: Any, bars: Bars) -> "Market":
        return cls(engine, [Arrays(asset, Library(_rolling, _ewm)) for asset in bars.assets], bars)


class Plan(NamedTuple):
    """What one asset's closes ask for."""

    sides: list[tuple[int, ...]]  # a row of SIDES for each bar, and one more that holds
    stop: Floats | None
    target: Floats | None

    @classmethod
    def of(cls, signals: Signals, bars: int) -> "Plan":
        signal = np.zeros(bars + 1, np.uint8)
        for name, weight in WEIGHTS.items():
            if (holds := getattr(signals, name)) is not None:
                signal[:bars] += holds * np.uint8(weight)
        return cls(_SIDES[signal].tolist(), signals.stop, signals.target)

    def distances(self, bar: int) -> tuple[Any, Any]:
        stop, target = (None if line is None else line[bar] for line in (self.stop, self.target))
        return stop, target


class Precomputed(Adapter):
    """The first two stages. `convert` makes a Market, and `simulate` gets the program and the plans."""

    def indicators(self, data: Market, strategy: Strategy) -> tuple[Program, list[Features]]:
        program = strategy.program(data.bars.decimals)
        return program, [asset.indicators(program) for asset in data.assets]

    def signals(self, data: Market, strategy: Strategy, features: Any) -> tuple[Program, list[Plan]]:
        program, lines = features
        pairs = zip(data.assets, lines, strict=True)
        return program, [Plan.of(asset.signals(program, own), len(data.bars)) for asset, own in pairs]
