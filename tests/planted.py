"""Pairs of backtests on real engines that differ in one known way, on seeded bars and signals.

`python tests/planted.py N` prints what `diff` makes of N seeds of each.
"""

import io
import sys
import warnings
from collections import Counter
from contextlib import redirect_stderr
from dataclasses import dataclass
from functools import cached_property

import backtesting
import backtrader as bt
import numpy as np
import pandas as pd
import talib
import vectorbt as vbt

import finazsm

BARS, CASH, FEE = 400, 100_000, 0.001


@dataclass
class Market:
    seed: int

    @cached_property
    def prices(self):
        chance = np.random.default_rng(self.seed)
        overnight, day = chance.normal(0, [[0.005], [0.013]], (2, BARS))
        close = chance.uniform(40, 300) * np.exp(np.cumsum(overnight + day))
        opening = close * np.exp(-day)
        above, below = np.abs(chance.normal(0, 0.006, (2, BARS)))
        high, low = np.maximum(opening, close) * (1 + above), np.minimum(opening, close) * (1 - below)
        columns = {"Open": opening, "High": high, "Low": low, "Close": close, "Volume": 1e6}
        return pd.DataFrame(columns, pd.bdate_range("2020-01-01", periods=BARS)).round(2)

    @cached_property
    def signals(self):
        """Entries and exits, which take turns some bars apart."""
        at = np.cumsum(np.random.default_rng([self.seed, 1]).integers(3, 12, BARS))
        at = at[at < BARS - 6]
        at = at[: len(at) // 2 * 2]
        return [pd.Series(np.isin(np.arange(BARS), at[n::2]), self.prices.index) for n in (0, 1)]

    @property
    def tight_cash(self):
        """Enough for 100 units at about half of the entries."""
        return float(100 * self.prices.Open[self.signals[0]].median())


def rsi(close, wilders):
    if wilders:
        return talib.RSI(close, 5)
    move = pd.Series(close).diff()
    up, down = move.clip(lower=0).rolling(5).mean(), (-move).clip(lower=0).rolling(5).mean()
    return (100 * up / (up + down)).to_numpy()


def on_backtesting(market, size=100, stop=None, half=None, shorts=False, wilders=None, held=0, **settings):
    """`half` is None, or whether half of each position has a target from its entry bar on or only later."""
    entries, exits = (own.to_numpy() for own in market.signals)
    exits = exits & (np.arange(BARS) < np.flatnonzero(exits)[-1] + 1 - held)

    class Rules(backtesting.Strategy):
        def init(self):
            self.rsi = wilders is not None and self.I(rsi, self.data.Close, wilders)

        def next(self):
            at, close = len(self.data) - 1, self.data.Close[-1]
            enter, leave = entries[at], exits[at]
            if wilders is not None:
                enter, leave = self.rsi[-1] < 30 and not self.position, self.rsi[-1] > 60
            if half is False and len(self.trades) == 2:
                self.trades[0].tp = self.target
            if leave or (enter and shorts):
                self.position.close()
            if enter and half is not None:
                self.target = round(close * 1.012, 2)
                self.buy(size=50, tp=self.target if half else None)
                self.buy(size=50)
            elif enter:
                self.buy(size=size, sl=stop and round(float(close) * (1 - stop), 2))
            elif leave and shorts:
                self.sell(size=size)

    with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
        return backtesting.Backtest(
            market.prices, Rules, **{"cash": CASH, "commission": FEE} | settings
        ).run()


def on_backtrader(market, cash=CASH, percent=None, stop=None, by_rsi=False, slip=0, commission=FEE):
    entries, exits = (own.to_numpy() for own in market.signals)

    class Rules(bt.Strategy):
        def __init__(self):
            self.rsi, self.stop_order = by_rsi and bt.ind.RSI(period=5, safediv=True), None

        def next(self):
            at = len(self) - 1
            enter, leave = entries[at], exits[at]
            if by_rsi:
                enter, leave = self.rsi[0] < 30 and not self.position, self.rsi[0] > 60
            if enter and stop:
                level = round(self.data.close[0] * (1 - stop), 2)
                market_order = {"exectype": bt.Order.Market, "limitexec": None}
                self.stop_order = self.buy_bracket(size=100, stopprice=level, **market_order)[1]
            elif enter:
                self.buy(size=None if percent else 100)
            elif leave and self.position:
                if self.stop_order:
                    self.cancel(self.stop_order)
                self.close()

    cerebro = bt.Cerebro(stdstats=False)
    cerebro.adddata(bt.feeds.PandasData(dataname=market.prices))
    cerebro.addstrategy(Rules)
    cerebro.addsizer(bt.sizers.PercentSizerInt, percents=percent or 1)
    cerebro.broker.setcash(cash)
    cerebro.broker.setcommission(commission=commission)
    cerebro.broker.set_slippage_perc(slip, slip_out=True)
    cerebro.run()
    return cerebro


def on_vectorbt(market, late=1, signals=None, ranges=True, **settings):
    prices = market.prices
    entries, exits = (own.shift(late, fill_value=False) for own in signals or market.signals)
    usual = {"price": prices.Open, "size": 100, "init_cash": CASH, "fees": FEE}
    usual |= {"open": prices.Open, "high": prices.High, "low": prices.Low} if ranges else {}
    return vbt.Portfolio.from_signals(prices.Close, entries, exits, **usual | settings)


def crossings(market, fast):
    above = market.prices.Close.rolling(fast).mean() > market.prices.Close.rolling(20).mean()
    before = above.shift(fill_value=False)
    return above & ~before, before & ~above


def stop_as_signal(market):
    (entries, exits), bars = market.signals, market.prices
    touched = entries.vbt.signals.generate_ohlc_stop_exits(
        bars.Close, bars.High, bars.Low, bars.Close, sl_stop=0.02
    )
    return at_close(market, signals=(entries, exits | touched))


def at_close(market, **settings):
    return on_vectorbt(market, late=0, price=market.prices.Close, **settings)


def on_exits(market, rate):
    return market.signals[1].shift(fill_value=False) * rate


def midpoints(market):
    return (market.prices.High + market.prices.Low) / 2


HALF = {"size": 0.5, "size_type": "percent"}
#: By name: the true reason, whether it is said of the first side, and the two sides.
PLANTS = {
    "vectorbt at the close": ("close_vs_next_open", True, at_close, on_backtesting),
    "trade_on_close": (
        "close_vs_next_open",
        True,
        lambda m: on_backtesting(m, trade_on_close=True),
        on_backtrader,
    ),
    "the next close": ("open_vs_close", True, lambda m: on_vectorbt(m, price=m.prices.Close), on_backtrader),
    "shifted twice": ("bar_late", True, lambda m: on_vectorbt(m, late=2), on_backtesting),
    "midpoint": ("midpoint", True, lambda m: on_vectorbt(m, price=midpoints(m)), on_backtesting),
    "an RSI on simple means": (
        "signal",
        False,
        lambda m: on_backtesting(m, wilders=False),
        lambda m: on_backtrader(m, by_rsi=True),
    ),
    "another period": (
        "signal",
        False,
        lambda m: on_vectorbt(m, signals=crossings(m, 5)),
        lambda m: on_vectorbt(m, signals=crossings(m, 9)),
    ),
    "backtesting.py short of cash": (
        "refused",
        True,
        lambda m: on_backtesting(m, cash=m.tight_cash),
        on_vectorbt,
    ),
    "backtrader short of cash": ("refused", True, lambda m: on_backtrader(m, m.tight_cash), on_backtesting),
    "vectorbt short of cash": ("cut", True, lambda m: on_vectorbt(m, init_cash=m.tight_cash), on_backtesting),
    "a sizer": (
        "sized_at_close",
        True,
        lambda m: on_backtrader(m, percent=50),
        lambda m: on_backtesting(m, size=0.5),
    ),
    "fractions": (
        "whole_units",
        True,
        lambda m: on_backtesting(m, size=0.5),
        lambda m: on_vectorbt(m, **HALF),
    ),
    "twice the size": ("scale", True, lambda m: on_backtesting(m, size=200, cash=1e6), on_backtrader),
    "a target from the close": (
        "level_basis",
        True,
        lambda m: on_vectorbt(m, tp_stop=0.015),
        lambda m: on_vectorbt(m, tp_stop=0.015, stop_entry_price="fillprice"),
    ),
    "a stop from the close": (
        "level_basis",
        True,
        lambda m: on_vectorbt(m, sl_stop=0.02),
        lambda m: on_vectorbt(m, sl_stop=0.02, stop_entry_price="fillprice"),
    ),
    "a wider stop": (
        "level",
        False,
        lambda m: on_backtesting(m, stop=0.02),
        lambda m: on_backtesting(m, stop=0.03),
    ),
    "a stop on one side": ("stop_or_target", True, lambda m: on_backtesting(m, stop=0.02), on_backtrader),
    "a stop on one side, at closes": ("stop_or_target", True, lambda m: at_close(m, sl_stop=0.02), at_close),
    "a stop as a signal": ("close_of_touch", True, stop_as_signal, lambda m: at_close(m, sl_stop=0.02)),
    "no highs and lows": (
        "stop_at_close",
        True,
        lambda m: at_close(m, sl_stop=0.02, ranges=False),
        lambda m: at_close(m, sl_stop=0.02),
    ),
    "buy_bracket": (
        "stop_on_entry_bar",
        True,
        lambda m: on_backtesting(m, stop=0.012),
        lambda m: on_backtrader(m, stop=0.012),
    ),
    "half at a target": (
        "partial_on_entry_bar",
        True,
        lambda m: on_backtesting(m, half=True),
        lambda m: on_backtesting(m, half=False),
    ),
    "slippage": ("slippage", True, lambda m: on_backtrader(m, slip=0.002), on_vectorbt),
    "spread": ("slippage", True, lambda m: on_backtesting(m, spread=0.001), on_backtrader),
    "slippage on exits": (
        "exit_slippage",
        True,
        lambda m: on_vectorbt(m, slippage=on_exits(m, 0.002)),
        on_backtesting,
    ),
    "no commission": ("no_fees", True, lambda m: on_backtrader(m, commission=0), on_backtesting),
    "a higher commission": ("fee_rate", True, lambda m: on_vectorbt(m, fees=2 * FEE), on_backtrader),
    "commission on exits": (
        "no_entry_fee",
        True,
        lambda m: on_vectorbt(m, fees=on_exits(m, FEE)),
        on_backtesting,
    ),
    "shorts too": ("one_direction", True, lambda m: on_backtesting(m, shorts=True), on_vectorbt),
    "finalize_trades": (
        "left_open",
        True,
        lambda m: on_backtesting(m, held=1),
        lambda m: on_backtesting(m, held=1, finalize_trades=True),
    ),
}


def judged(plant, seed):
    """One of same, true and unnamed, or else the false reasons. Odd seeds swap the sides."""
    truth, of_first, *sides = PLANTS[plant]
    market, swap = Market(seed), seed % 2
    results = [side(market) for side in sides]
    found = finazsm.diff(results[swap], results[1 - swap], market.prices)
    named = {(one.reason, one.side) for one in found.causes if one.reason and not one.follows}
    if false := named - {(truth, "ab"[swap] if of_first else None)}:
        return "false: " + " ".join(sorted(f"{reason}" for reason, _ in false))
    return "same" if found.same else "true" if named else "unnamed"


if __name__ == "__main__":
    for plant in sys.argv[2:] or PLANTS:
        outcomes = [judged(plant, seed) for seed in range(int(sys.argv[1]))]
        misses = {one: outcomes.index(one) for one in outcomes if one not in ("true", "same")}
        print(f"{plant}: {dict(Counter(outcomes))}", *[f"first seeds: {misses}"] * bool(misses))
