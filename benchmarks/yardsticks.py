"""Adapters that exist to be measured against.

`NT_ONLINE_2` is that engine with 2 % more bars to run, and so on for any built-in one and any whole
percentage. The bars come after the series, and their fills are thrown away. They are part of the one run: a
run of their own can leave the heap grown, and so save the next as much time as they cost.
"""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

import finazsm
from finazsm.engines import registry
from finazsm.market.bars import Bars


@cache
def clock(count: int) -> dict[str, np.ndarray]:
    return {"timestamp": np.arange(1, count + 1) * 60 * 10**9, "volume": np.full(count, 1000.0)}


def longer(bars: Bars, more: int) -> Bars:
    """The series' prices, and then its last ones backwards."""
    prices = {name: getattr(bars, name) for name in ("open", "high", "low", "close")}
    mirrored = {name: np.append(column, column[: -more - 1 : -1]) for name, column in prices.items()}
    return replace(bars, **mirrored, **clock(len(bars) + more))


def __getattr__(name: str) -> type[finazsm.Adapter]:
    engine, _, percent = name.rpartition("_")
    if not percent.isdigit():
        raise AttributeError(name)

    class WithMore(registry.load(engine)):
        def convert(self, bars: Bars) -> Any:
            return super().convert(longer(bars, len(bars) * int(percent) // 100)), len(bars)

        def backtest(self, data: Any, strategy: Any) -> Any:
            fills = super().backtest(data[0], strategy)
            kept = np.searchsorted(fills["bar"], data[1])
            return {column: values[:kept] for column, values in fills.items()}

    return WithMore
