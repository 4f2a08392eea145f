"""One crossover in two engines: finazsm diff port.py:original port.py:ported --data GOOG.csv"""

import vectorbt as vbt
from backtesting import Backtest, Strategy
from backtesting.lib import crossover
from backtesting.test import SMA

import finazsm


class SmaCross(Strategy):
    def init(self):
        self.fast = self.I(SMA, self.data.Close, 10)
        self.slow = self.I(SMA, self.data.Close, 20)

    def next(self):
        price = self.data.Close[-1]
        if crossover(self.fast, self.slow):
            self.buy(sl=0.97 * price, tp=1.06 * price)
        elif crossover(self.slow, self.fast):
            self.position.close()


@finazsm.engine
def original(prices):
    return Backtest(prices, SmaCross, cash=10_000, commission=0.002).run()


@finazsm.engine
def ported(prices):
    fast, slow = vbt.MA.run(prices.Close, 10), vbt.MA.run(prices.Close, 20)
    return vbt.Portfolio.from_signals(
        prices.Close,
        fast.ma_crossed_above(slow),
        fast.ma_crossed_below(slow),
        open=prices.Open,
        high=prices.High,
        low=prices.Low,
        sl_stop=0.03,
        tp_stop=0.06,
        init_cash=10_000,
        fees=0.002,
    )
