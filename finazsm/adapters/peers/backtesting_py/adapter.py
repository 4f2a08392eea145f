"""BACKTESTING_PY: signals worked out beforehand with pandas, then its bar loop and broker."""

import warnings
from collections import Counter
from typing import Any

import backtesting
import numpy as np
import pandas as pd
from backtesting._util import patch

from finazsm.adapters.peers import rules
from finazsm.adapters.protocol import Adapter
from finazsm.market.bars import Bars, Floats
from finazsm.trading.contract import RULES, Execution, Strategy
from finazsm.trading.ledger import Fills


def _rolling(x: Floats, period: int, how: str) -> Floats:
    windows = pd.Series(x, copy=False).rolling(period)
    return (windows.std(ddof=0) if how == "std" else getattr(windows, how)()).to_numpy()


def _ewm(x: Floats, span: int) -> Floats:
    return pd.Series(x, copy=False).ewm(span=span, adjust=False).mean().to_numpy()


class _Follower(backtesting.Strategy):
    """Trades to the position wanted at each close. NaN means hold."""

    wanted: Floats = np.empty(0)

    def init(self) -> None:
        self.upcoming = iter(self.wanted[1:].tolist())  # the first call is for bar 1
        self.held = 0.0

    def next(self) -> None:
        wanted = next(self.upcoming)
        if wanted > self.held:
            self.buy(size=wanted - self.held)
            self.held = wanted
        elif wanted < self.held:
            self.sell(size=self.held - wanted)
            self.held = wanted


class BacktestingPy(Adapter):
    distributions = ("backtesting", "pandas")
    settings = (
        "Indicators and signals are computed beforehand with pandas, and not declared with Strategy.I.",
        "Bars are indexed by number, which spares its statistics their resampling by date.",
        "Patched: its progress bar is off, as it is where tqdm is not installed.",
        rules.CENTRED,
        rules.PADDED,
        rules.FEES,
    )

    def convert(self, bars: Bars) -> tuple[Any, rules.ArrayLines]:
        table = rules.padded(bars, self.terms)
        frame = pd.DataFrame(table.T, columns=["Open", "High", "Low", "Close", "Volume"], copy=False)
        on_close = self.terms.execution is Execution.SAME_CLOSE
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about the index
            engine = backtesting.Backtest(frame, _Follower, cash=rules.AMPLE_CASH, trade_on_close=on_close)
        return engine, rules.ArrayLines(list(table[1:4] - bars.close[0]), _rolling, _ewm)

    def indicators(self, data: tuple[Any, rules.ArrayLines], strategy: Strategy) -> list[Floats]:
        return [data[1].line(*need) for need in rules.needs(strategy)]

    def signals(self, data: tuple[Any, rules.ArrayLines], strategy: Strategy, features: Any) -> Floats:
        sizes = self.terms.quantity, RULES[strategy.id].leave_target * self.terms.quantity
        return np.select(rules.conditions(strategy, data[1].close, features), sizes, np.array(np.nan))

    def simulate(self, data: tuple[Any, rules.ArrayLines], targets: Floats) -> Any:
        # It warns of a trade left open, and of ratios that ample cash makes 0 / 0.
        with warnings.catch_warnings(action="ignore"):  # noqa: SIM117
            with patch(backtesting.backtesting, "_tqdm", lambda bars, **_: bars):
                return data[0].run(wanted=targets)["_strategy"]

    def extract(self, data: Any, result: Any) -> Fills:
        """It records trades, not fills: a flip is one trade's exit and the next one's entry."""
        units: Counter[tuple[int, float]] = Counter()
        for trade in (*result.closed_trades, *result.trades):
            units[trade.entry_bar, trade.entry_price] += trade.size
            if trade.exit_bar is not None:
                units[trade.exit_bar, trade.exit_price] -= trade.size
        bar, price = np.reshape(list(units), (-1, 2)).T
        return rules.charged(bar, list(units.values()), price, self.terms)
