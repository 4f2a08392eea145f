"""A user's `run(workload)` function as an adapter."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from finazsm.engines import figures
from finazsm.engines.protocol import Adapter
from finazsm.errors import BadInput
from finazsm.language.model import Strategy
from finazsm.market.bars import COLUMNS, Bars, Floats, Ints
from finazsm.trading.contract import Terms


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
    #: What `of` was given, which need not be parsed and checked again. `dataclasses.replace` drops it.
    _origin: tuple[Bars, Strategy, Terms] | None = field(default=None, init=False, repr=False)

    @classmethod
    def of(cls, bars: Bars, strategy: Strategy, terms: Terms) -> "Workload":
        """From what an `Adapter` is handed: the bars of `convert`, a strategy, and its own `terms`."""
        if not isinstance(bars, Bars):
            raise BadInput(
                f"Workload.of takes the bars that convert() is given, not a {type(bars).__name__}. "
                "Have convert() return them beside your own data."
            )
        workload = cls(
            **{name: getattr(bars.assets[0], name) for name in COLUMNS},
            decimals=bars.decimals,
            strategy=strategy.id,
            params=dict(strategy.params),
            quantity=terms.quantity,
            fee_bps=terms.fee_bps,
            execution=terms.execution.value,
            source=strategy.definition.text if strategy.definition else None,
            assets=dict(zip(bars.symbols, bars.assets, strict=True)) if bars.symbols else None,
            columns=dict(bars.columns),
            lot=strategy.lot,
        )
        object.__setattr__(workload, "_origin", (bars, strategy, terms))
        return workload

    @property
    def tables(self) -> dict[str, Any]:
        """The strategy file as written, like {"rules": {"long": ...}, "exits": ...}."""
        return tomllib.loads(self.source or "")


def from_function(function: Callable[[Workload], Any]) -> type[Adapter]:
    class Function(Adapter):
        capabilities = getattr(function, "capabilities", ())

        def backtest(self, data: Bars, strategy: Strategy) -> Any:
            result = function(Workload.of(data, strategy, self.terms))
            self.applied = getattr(function, "applied", {})
            fills, named = figures.split(result)
            self.figures = figures.stated_by(fills) | named if isinstance(fills, dict) else named
            return fills

    return Function
