"""BACKTESTING_PY: signals worked out beforehand with pandas, then its bar loop and broker."""

import warnings
from typing import Any

import backtesting
import pandas as pd
from backtesting._util import patch

from finazsm.engines.peers import order_manager, rules
from finazsm.engines.peers.backtesting_py.trader import ENGINE, Follower, Trader
from finazsm.engines.peers.precomputed import Market, Plan, Precomputed
from finazsm.language.model import Program
from finazsm.market.bars import Bars
from finazsm.trading.contract import Execution
from finazsm.trading.ledger import Fills


class BacktestingPy(Precomputed):
    distributions = ("backtesting", "pandas")
    settings = (
        "Indicators and signals are computed beforehand with pandas, and not declared with Strategy.I.",
        "Bars are indexed by number, which spares its statistics their resampling by date.",
        "The first bar is given twice, because it calls a strategy only from the second.",
        "Patched: its progress bar is off, as it is where tqdm is not installed.",
        "A stop and a target are an entry's sl and tp. A trailing stop is an sl, set anew when it moves.",
        order_manager.ON_CREDIT,
        rules.CENTRED,
        rules.PADDED,
        rules.FEES,
    )

    def convert(self, bars: Bars) -> Market:
        table = rules.padded(bars, self.terms, lead=1)
        frame = pd.DataFrame(table.T, columns=["Open", "High", "Low", "Close", "Volume"], copy=False)
        return Market.of((frame, self._engine(frame, Follower, rules.AMPLE_CASH)), bars)

    def _engine(self, frame: pd.DataFrame, strategy: type, cash: float) -> Any:
        on_close = self.terms.execution is Execution.SAME_CLOSE
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about the index
            return backtesting.Backtest(frame, strategy, cash=cash, trade_on_close=on_close)

    def simulate(self, data: Market, targets: tuple[Program, list[Plan]]) -> Any:
        (frame, engine), (program, (plan,)) = data.engine, targets
        if program.has_exits or program.share:
            engine = self._engine(frame, Trader, order_manager.funds(program))
        # It warns of a trade left open, and of ratios that ample cash makes 0 / 0.
        with warnings.catch_warnings(action="ignore"):  # noqa: SIM117
            with patch(backtesting.backtesting, "_tqdm", lambda bars, **_: bars):
                ran = engine.run(program=program, plan=plan, quantity=self.terms.quantity)["_strategy"]
        broker = engine._broker.keywords
        cash = broker["cash"] - order_manager.CREDIT
        self.applied = order_manager.applied(
            program, broker["trade_on_close"], ran.quantity, cash, data.bars.decimals
        )
        return ran

    def extract(self, data: Market, result: Any) -> Fills:
        """It records trades, not fills: a flip is one trade's exit and the next one's entry."""
        rows: list[tuple[Any, ...]] = []
        for trade in (*result.closed_trades, *result.trades):
            bar, units, price = trade.entry_bar - 1, trade.size, trade.entry_price
            if rows and rows[-1][0] == bar and rows[-1][3] == price:
                units += rows.pop()[2]
            rows.append((bar, 0, units, price))
            # The repeated last bar may reach a level.
            if trade.exit_bar is not None and trade.exit_bar <= len(data.bars):
                rows.append((trade.exit_bar - 1, 0, -trade.size, trade.exit_price))
        return order_manager.listed(rows, result.program, self.terms, ENGINE)
