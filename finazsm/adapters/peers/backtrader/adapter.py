"""BACKTRADER: its own indicators in their vectorised mode, then its event loop and broker."""

from math import sqrt
from typing import Any

import backtrader as bt
import numpy as np

from finazsm.adapters.peers import rules
from finazsm.adapters.protocol import Adapter
from finazsm.market.bars import Bars, Floats
from finazsm.trading.contract import RULES, Execution, Strategy
from finazsm.trading.ledger import Fills

# Its clock is a float of days. At this step the time of an execution gives back its bar exactly.
FIRST_DAY, BARS_A_DAY = 730_000, 1024


class _Feed(bt.feed.DataBase):
    """Preloads whole columns, where the stock feeds go through Python for each field of each bar."""

    def preload(self) -> None:
        names = ("datetime", "open", "high", "low", "close", "volume", "openinterest")
        for name, column in zip(names, self.p.dataname, strict=True):
            getattr(self.lines, name).array.frombytes(column.data.cast("B"))
        self.home()


class _Deviation(bt.indicators.PeriodN):
    """From exact sums. The stock one subtracts rounded squares, and so breaks ties with the band."""

    lines = ("stddev",)

    def once(self, start: int, end: int) -> None:
        period, out = self.p.period, self.line.array
        ticks = [int(x) for x in self.data.array[start - period + 1 : end]]
        total, squares = sum(ticks[: period - 1]), sum(x * x for x in ticks[: period - 1])
        for i, new, old in zip(range(start, end), ticks[period - 1 :], ticks, strict=False):
            total, squares = total + new, squares + new * new
            out[i] = sqrt(period * squares - total * total) / period
            total, squares = total - old, squares - old * old


class _Trader(bt.Strategy):
    params = (("rule", None), ("quantity", 0))

    def __init__(self) -> None:
        self.rule = self.p.rule
        self.origin = 0.0 if self.rule.id in ("P04", "P11") else self.data.close.array[0]
        self.price = self.data.close - self.origin if self.origin else self.data.close
        self.inputs = [self._line(*need) for need in rules.needs(self.rule)]
        self.long, self.out = self.p.quantity, RULES[self.rule.id].leave_target * self.p.quantity
        self.held = 0
        self.placed: list[Any] = []

    def _line(self, name: str, period: int) -> Any:
        match name:
            case "rsi":
                return bt.indicators.RSI(self.price, period=period, safediv=True).line
            case "highest":
                return bt.indicators.Highest(self.data.high, period=period)(-1)
            case "lowest":
                return bt.indicators.Lowest(self.data.low, period=period)(-1)
        of_price = {"ema": bt.indicators.EMA, "sma": bt.indicators.SMA, "stddev": _Deviation}
        return of_price[name](self.price, period=period).line

    def next(self) -> None:
        enter, leave = rules.conditions(self.rule, self.price[0], [line[0] for line in self.inputs])
        wanted = self.long if enter else self.out if leave else self.held
        if wanted != self.held:
            self.placed.append((self.buy if wanted > self.held else self.sell)(size=abs(wanted - self.held)))
            self.held = wanted


class Backtrader(Adapter):
    distributions = ("backtrader",)
    settings = (
        "Bars are preloaded and indicators vectorised (preload and runonce).",
        "The standard observers (stdstats) and the broker's check of each order (checksubmit) are off.",
        "A feed of our own preloads whole columns, with evenly spaced times.",
        "P06's standard deviation is an indicator of our own, from exact sums.",
        "Indicators and signals run inside Cerebro, so their time is booked to the simulation.",
        rules.CENTRED,
        rules.PADDED,
        rules.FEES,
    )

    def convert(self, bars: Bars) -> tuple[Floats, ...]:
        table = rules.padded(bars, self.terms)
        count = table.shape[1]
        return FIRST_DAY + np.arange(count) / BARS_A_DAY, *table, np.zeros(count)

    def backtest(self, data: tuple[Floats, ...], strategy: Strategy) -> Fills:
        # The vectorised mode writes past the end of a series that is too short for an indicator.
        warm_up = max(
            period + (name in ("rsi", "highest", "lowest")) for name, period in rules.needs(strategy)
        )
        cerebro = bt.Cerebro(preload=True, runonce=len(data[0]) >= warm_up, stdstats=False)
        on_close = self.terms.execution is Execution.SAME_CLOSE
        cerebro.broker = bt.brokers.BackBroker(cash=rules.AMPLE_CASH, checksubmit=False, coc=on_close)
        cerebro.adddata(_Feed(dataname=data))
        cerebro.addstrategy(_Trader, rule=strategy, quantity=self.terms.quantity)
        (trader,) = cerebro.run()
        self.lap("simulate")
        done = [order.executed for order in trader.placed if order.status == order.Completed]
        day, units, price = np.reshape([(x.dt, x.size, x.price) for x in done], (-1, 3)).T
        fills = rules.charged((day - FIRST_DAY) * BARS_A_DAY, units, price, self.terms)
        self.lap("extract")
        return fills
