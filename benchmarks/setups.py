"""What an engine's set-up is worth: an EMA crossover in two forms, run in alternation in one process.

The forms' fills differ in details, so these are no refereed ratios. They show whether a league that lists
only the tuned form would mislead.
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import backtesting
import backtrader as bt
import pandas as pd
from backtesting.lib import crossover

from finazsm.adapters import registry
from finazsm.market.synthetic import synthetic
from finazsm.strategy.model import Strategy
from finazsm.trading.contract import Execution, Terms

BARS, ROUNDS = synthetic(10_000), 5
PRICES = pd.DataFrame(
    {name.title(): getattr(BARS, name).astype(float) for name in ("open", "high", "low", "close", "volume")},
    index=pd.to_datetime(BARS.timestamp),
)
Run = Callable[[], object]


def ours(adapter: str, execution: Execution = Execution.NEXT_OPEN) -> Run:
    strategy = Strategy.of("ema-cross")
    engine = registry.load(adapter)(Terms(execution)).expecting(strategy)
    return partial(engine.backtest, engine.convert(BARS), strategy)


def usual_backtrader() -> Run:
    class Cross(bt.Strategy):
        def __init__(self) -> None:
            self.cross = bt.ind.CrossOver(bt.ind.EMA(period=12), bt.ind.EMA(period=26))

        def next(self) -> None:
            if self.cross[0]:
                self.order_target_size(target=100 * self.cross[0])

    cerebro = bt.Cerebro()
    cerebro.broker.setcash(1e12)
    cerebro.adddata(bt.feeds.PandasData(dataname=PRICES))
    cerebro.addstrategy(Cross)
    return cerebro.run


def usual_backtesting_py() -> Run:
    class Cross(backtesting.Strategy):
        def init(self) -> None:
            self.fast, self.slow = (
                self.I(lambda n: self.data.Close.s.ewm(span=n).mean(), n) for n in (12, 26)
            )

        def next(self) -> None:
            if crossover(self.fast, self.slow):
                self.buy(size=100)
            elif crossover(self.slow, self.fast):
                self.sell(size=100)

    return backtesting.Backtest(PRICES, Cross, cash=1e12, exclusive_orders=True).run


def seconds(make: Callable[[], Run]) -> float:
    run, began = make(), time.process_time()
    run()
    return time.process_time() - began


PAIRS = {
    "backtrader as its docs use it, over ours": (usual_backtrader, partial(ours, "BACKTRADER")),
    "backtesting.py as its docs use it, over ours": (usual_backtesting_py, partial(ours, "BACKTESTING_PY")),
    **{
        f"{name} under same_close, over next_open": (
            partial(ours, name, Execution.SAME_CLOSE),
            partial(ours, name),
        )
        for name in ("NT_ONLINE", "NT_RUST")
    },
    "NT_ONLINE unpatched, over patched": (partial(ours, "NT_ONLINE_STOCK"), partial(ours, "NT_ONLINE")),
}

if __name__ == "__main__":
    for title, (one, other) in PAIRS.items():
        ratios = [seconds(one) / seconds(other) for _ in range(1 + ROUNDS)][1:]
        print(f"{title}: {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})", flush=True)
