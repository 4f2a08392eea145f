"""ML4T: signals worked out beforehand with pandas, then ml4t-backtest's event loop and broker."""

import warnings
from typing import Any

import numpy as np
import polars as pl
from ml4t.backtest import BacktestConfig, DataFeed, Engine
from ml4t.backtest.config import ExecutionPrice, FillOrdering
from ml4t.backtest.types import ExecutionMode

from finazsm.engines.peers import conversions
from finazsm.engines.peers.ml4t.driver import Ml4tDriver, signed_units
from finazsm.engines.peers.precomputed import Converted, Precomputed
from finazsm.language.model import Program
from finazsm.market.bars import Bars
from finazsm.runtime.closes import Closes
from finazsm.runtime.order_manager import sized_at_open
from finazsm.trading.contract import Execution
from finazsm.trading.ledger import Fills


def _times(bars: Bars) -> Any:
    """In microseconds, as Python's datetime has them. Finer ones would make a pandas object of each."""
    return conversions.distinct(bars.times // 1000).astype("datetime64[us]")


class Ml4t(Precomputed):
    distributions = ("ml4t-backtest", "polars", "pandas")
    settings = (
        "Indicators and signals are computed beforehand with pandas, and read from lists, not from the feed.",
        "It is given no calendar.",
        "Its check of the cash for each order is off (skip_cash_validation).",
        "Its own StopLoss and TakeProfit trigger and price exits. Each is given its level as the base "
        "price, at 0 %; a trailing stop is a StopLoss whose level moves.",
        "Under next_open, a strategy with exits, a share of cash or assets on their own dates sends a "
        "close's market orders in the next bar, to fill at once at its open, and then has the broker test "
        "the levels.",
        "A stop entry is its stop order, which the strategy cancels after one bar.",
        conversions.CENTRED,
        conversions.FEES,
    )

    def convert(self, bars: Bars) -> Converted:
        assets, rows = bars.assets, np.concatenate(bars.bar_numbers)
        by_time = rows.argsort(kind="stable")
        numbers = np.arange(len(assets)).repeat([len(one) for one in assets])[by_time]
        columns = {"timestamp": _times(bars)[rows[by_time]], "asset": pl.Series(numbers).cast(pl.String)}
        for name in ("open", "high", "low", "close", "volume"):
            columns[name] = np.concatenate([getattr(one, name) for one in assets], dtype=np.float64)[by_time]
        frame = pl.DataFrame(columns).with_columns(pl.col("volume").fill_nan(0.0))
        return Converted.of(DataFeed(prices_df=frame), bars)

    def simulate(self, data: Converted, targets: tuple[Program, list[Closes]]) -> Any:
        program, closes = targets
        on_close = self.terms.execution is Execution.SAME_CLOSE
        # In NEXT_BAR mode it tests levels before the open's orders, and shows a strategy no fill price.
        # A position from an entry order has no levels in its first bar, so it loses nothing by that.
        waits = (program.has_exits and not program.has_entries) or not data.bars.shares_dates
        at_open = (waits and not on_close) or sized_at_open(program, self.terms)
        config = BacktestConfig(
            initial_cash=float(program.cash) if program.share else conversions.AMPLE_CASH,
            allow_short_selling=True,
            skip_cash_validation=True,
            execution_mode=ExecutionMode.SAME_BAR if on_close or at_open else ExecutionMode.NEXT_BAR,
            execution_price=ExecutionPrice.CLOSE if on_close else ExecutionPrice.OPEN,
            immediate_fill=on_close or at_open,
            fill_ordering=FillOrdering.FIFO,
            calendar=None,
        )
        engine = Engine(data.engine, Ml4tDriver(program, self.terms, closes, holds_orders=at_open), config)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # from its statistics
            result = engine.run()
        on_close = engine.broker.execution_price is ExecutionPrice.CLOSE
        self.applied = conversions.applied(program, self.terms, data.bars.decimals, on_close)
        return result.fills, program

    def extract(self, data: Converted, result: Any) -> Fills:
        fills, program = result
        bars = _times(data.bars).searchsorted(
            pl.Series([fill.timestamp for fill in fills], dtype=pl.Datetime("us")).to_numpy()
        )
        rows = [
            (bar, int(fill.asset), signed_units(fill), fill.price)
            for bar, fill in zip(bars.tolist(), fills, strict=True)
        ]
        return conversions.fills_of(rows, data.bars, self.terms, program)
