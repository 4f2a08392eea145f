"""A user's `run(workload)` function as an adapter."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from finazsm.adapters.protocol import Adapter
from finazsm.market.bars import COLUMNS, Bars, Floats, Ints
from finazsm.trading.contract import Strategy


@dataclass(frozen=True, eq=False, kw_only=True)
class Workload:
    """One backtest to run: read-only bars in integer ticks, a strategy, and the terms of execution."""

    timestamp: Ints
    open: Ints
    high: Ints
    low: Ints
    close: Ints
    volume: Floats
    decimals: int
    strategy: str
    params: Mapping[str, Any] = field(default_factory=dict)
    quantity: int = 100
    fee_bps: int = 1
    execution: str = "next_open"


def from_function(function: Callable[[Workload], Any]) -> type[Adapter]:
    class Function(Adapter):
        def backtest(self, data: Bars, strategy: Strategy) -> Any:
            return function(
                Workload(
                    **{name: getattr(data, name) for name in COLUMNS},
                    decimals=data.decimals,
                    strategy=strategy.id,
                    params=dict(strategy.params),
                    quantity=self.terms.quantity,
                    fee_bps=self.terms.fee_bps,
                    execution=self.terms.execution.value,
                )
            )

    return Function
