"""ML4T: signals worked out beforehand with pandas, then ml4t-backtest's event loop and broker."""

import warnings
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl
from ml4t.backtest import BacktestConfig, DataFeed, Engine
from ml4t.backtest.config import ExecutionPrice, FillOrdering
from ml4t.backtest.types import ExecutionMode, OrderSide

from finazsm.engines.peers import order_manager, rules
from finazsm.engines.peers.ml4t.trader import ENGINE, Trader
from finazsm.engines.peers.precomputed import Market, Plan, Precomputed
from finazsm.language.model import Program
from finazsm.market.bars import Bars
from finazsm.trading.contract import Execution, Sizing
from finazsm.trading.ledger import Fills

START, STEP = datetime(2000, 1, 1), timedelta(minutes=1)


def _names(bars: Bars) -> list[str]:
    return [str(place) for place in range(len(bars.assets))]


class Ml4t(Precomputed):
    distributions = ("ml4t-backtest", "polars", "pandas")
    settings = (
        "Indicators and signals are computed beforehand with pandas, and read from lists, not from the feed.",
        "Bars have evenly spaced times, and no calendar.",
        "Its check of the cash for each order is off (skip_cash_validation).",
        "Its own StopLoss and TakeProfit trigger and price exits. Each is given its level as the base "
        "price, at 0 %; a trailing stop is a StopLoss whose level moves.",
        "Under next_open, a strategy with exits or a share of cash sends a close's orders in the next bar, "
        "to fill at once at its open, and then has the broker test the levels.",
        rules.CENTRED,
        rules.FEES,
    )

    def convert(self, bars: Bars) -> Market:
        assets = bars.assets
        times = np.datetime64(START, "us") + np.arange(len(bars)) * np.timedelta64(STEP)
        columns = {"timestamp": times.repeat(len(assets)), "asset": _names(bars) * len(bars)}
        for name in ("open", "high", "low", "close", "volume"):
            columns[name] = np.stack([getattr(one, name) for one in assets], 1, dtype=np.float64).ravel()
        frame = pl.DataFrame(columns).with_columns(pl.col("volume").fill_nan(0.0))
        return Market.of(DataFeed(prices_df=frame), bars)

    def simulate(self, data: Market, targets: tuple[Program, list[Plan]]) -> tuple[Program, Any]:
        program, plans = targets
        on_close = self.terms.execution is Execution.SAME_CLOSE
        # In NEXT_BAR mode it tests levels before the open's orders, and shows a strategy no fill price.
        at_open = not on_close and (program.has_exits or program.sizing is Sizing.CASH_SHARE)
        config = BacktestConfig(
            initial_cash=float(program.cash) if program.share else rules.AMPLE_CASH,
            allow_short_selling=True,
            skip_cash_validation=True,
            execution_mode=ExecutionMode.SAME_BAR if on_close or at_open else ExecutionMode.NEXT_BAR,
            execution_price=ExecutionPrice.CLOSE if on_close else ExecutionPrice.OPEN,
            immediate_fill=on_close or at_open,
            fill_ordering=FillOrdering.FIFO,
            calendar=None,
        )
        trader = Trader(program, _names(data.bars), plans, self.terms.quantity, at_open)
        engine = Engine(data.engine, trader, config)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # from its statistics
            result = engine.run()
        closes, cash = engine.broker.execution_price is ExecutionPrice.CLOSE, engine.broker.initial_cash
        self.applied = order_manager.applied(program, closes, trader.quantity, cash, data.bars.decimals)
        return program, result.fills

    def extract(self, data: Market, result: tuple[Program, Any]) -> Fills:
        program, fills = result
        signs = {OrderSide.BUY: 1, OrderSide.SELL: -1}
        rows = [
            ((fill.timestamp - START) // STEP, int(fill.asset), signs[fill.side] * fill.quantity, fill.price)
            for fill in fills
        ]
        return order_manager.listed(rows, program, self.terms, ENGINE, bool(data.bars.symbols))
