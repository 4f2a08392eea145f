"""VECTORBT_USUAL: the same trades as vectorbt's docs would make them, with pandas and `Portfolio`."""

from typing import Any

import numpy as np
import pandas as pd
import vectorbt as vbt

from finazsm.engines.peers import conversions
from finazsm.engines.peers.vectorbt.base import ENGINE, Base, Converted, Indicators
from finazsm.engines.peers.vectorbt.tables import Arguments
from finazsm.market.bars import Floats
from finazsm.runtime.arrays import Library


def _rolling(x: Floats, period: int, how: str) -> Floats:
    series = pd.Series(x, copy=False)
    if how == "mean":
        return vbt.MA.run(series, period).ma.to_numpy()
    if how == "std":
        return vbt.MSTD.run(series, period).mstd.to_numpy()
    return getattr(series.vbt, f"rolling_{how}")(period).to_numpy()


def _ewm(x: Floats, span: int) -> Floats:
    """Not `MA.run`, which would wait a whole span after the seed."""
    return pd.Series(x, copy=False).vbt.ewm_mean(span, adjust=False).to_numpy()


def _labelled(table: Any, index: Any) -> Any:
    """A scalar for what never varies, and otherwise a pandas object. On one bar, prices are a Series too."""
    if table.size == 1 and len(index) > 1:
        return table.item()
    if len(table) < len(index):  # a value for each column
        return table
    return (
        pd.Series(table[:, 0], index, copy=False)
        if table.shape[1] == 1
        else pd.DataFrame(table, index, copy=False)
    )


class Usual(Base):
    chunk_cells = 1 << 22  # its docs run all candidates at once, as far as memory allows
    settings = (
        ENGINE,
        "Indicators come from MA.run, MSTD.run and the vbt accessor, and trades from Portfolio.from_signals "
        "or from_orders, all on pandas objects. No statistics are computed.",
        "A sweep computes each distinct indicator once, and gives Portfolio a column for each candidate.",
        conversions.CENTRED,
        conversions.FEES,
    )

    def library(self) -> Library:
        return Indicators(_rolling, _ewm)

    def convert(self, bars: Any) -> Converted:
        data = super().convert(bars)
        data.market.close  # noqa: B018 - Portfolio always takes it
        return data._replace(index=pd.DatetimeIndex(bars.times))

    def records(self, data: Converted, arguments: Arguments, cash: list[float], stops: bool) -> Any:
        shared = data.market.shape[1] > 1
        tables = {"close": data.market.close} | arguments
        return vbt.Portfolio.from_signals(
            **{name.removeprefix("long_"): _labelled(table, data.index) for name, table in tables.items()},
            init_cash=np.array(cash),
            cash_sharing=shared,
            call_seq="auto" if shared and cash[0] < np.inf else "default",
            min_size=0.0,
        ).orders.values

    def records_of_targets(self, data: Converted, arguments: Arguments) -> Any:
        tables = {"close": data.market.close} | arguments
        return vbt.Portfolio.from_orders(
            **{name: _labelled(table, data.index) for name, table in tables.items()},
            init_cash=np.inf,
            cash_sharing=data.market.shape[1] > 1,
            min_size=0.0,
        ).orders.values
