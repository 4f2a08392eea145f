"""Adapters that exist to be measured against.

`NT_ONLINE_2` is that engine with 2 % more bars to run, and so on for any built-in one and any whole
percentage. Each first runs a short piece of the series and throws the result away. Only that piece's length
differs between two of them, so the difference is the work on those bars and not the cost of a call.
"""

from typing import Any

import finazsm
from finazsm.adapters import registry

LEAST_BARS = 100


def __getattr__(name: str) -> type[finazsm.Adapter]:
    engine, _, percent = name.rpartition("_")
    if not percent.isdigit():
        raise AttributeError(name)

    class WithMore(registry.load(engine)):
        def convert(self, bars: Any) -> Any:
            return super().convert(bars[: LEAST_BARS + len(bars) * int(percent) // 100]), super().convert(
                bars
            )

        def backtest(self, data: Any, strategy: Any) -> Any:
            super().backtest(data[0], strategy)
            return super().backtest(data[1], strategy)

    return WithMore
