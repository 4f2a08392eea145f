"""A user's `run(workload)` function as an adapter."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from finazsm.engines import figures
from finazsm.engines.protocol import Adapter
from finazsm.language.model import Strategy
from finazsm.market.bars import COLUMNS, Bars, Floats, Ints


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
    quantity: int = 100  # in lots
    fee_bps: int | Fraction = 1
    execution: str = "next_open"
    #: The strategy file's text, which then says what `strategy` is.
    source: str | None = None
    #: A portfolio's bars by symbol, each with the six columns and `columns`. Those above are then its first
    #: asset's. Where assets have their own stamps, bars are numbered over all of them.
    assets: Mapping[str, Any] | None = None
    #: The data's other columns that the strategy names. Each is NaN only before its first value.
    columns: Mapping[str, Floats] = field(default_factory=dict)
    #: The file's step of a size. A fill's quantity is in lots, and its fee in ticks × lot.
    lot: int | Fraction = 1

    @property
    def tables(self) -> dict[str, Any]:
        """The strategy file as written, like {"rules": {"long": ...}, "exits": ...}."""
        return tomllib.loads(self.source or "")


def from_function(function: Callable[[Workload], Any]) -> type[Adapter]:
    class Function(Adapter):
        capabilities = getattr(function, "capabilities", ())

        def backtest(self, data: Bars, strategy: Strategy) -> Any:
            result = function(
                Workload(
                    **{name: getattr(data.assets[0], name) for name in COLUMNS},
                    decimals=data.decimals,
                    strategy=strategy.id,
                    params=dict(strategy.params),
                    quantity=self.terms.quantity,
                    fee_bps=self.terms.fee_bps,
                    execution=self.terms.execution.value,
                    source=strategy.definition.text if strategy.definition else None,
                    assets=dict(zip(data.symbols, data.assets, strict=True)) if data.symbols else None,
                    columns=dict(data.columns),
                    lot=strategy.lot,
                )
            )
            self.applied = getattr(function, "applied", {})
            fills, named = figures.split(result)
            self.figures = figures.stated_by(fills) | named if isinstance(fills, dict) else named
            return fills

    return Function
