"""What an engine's set-up is worth: an EMA crossover in two forms, run in alternation in one process.

The forms' fills differ in details, so these are no refereed ratios. They show whether a league that lists
only the tuned form would mislead.
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median
from unittest.mock import patch

import backtesting
import backtrader as bt
import pandas as pd
from backtesting.lib import crossover

from finazsm.engines import registry
from finazsm.engines.peers.nautilus.venue import Setup
from finazsm.language.definition import parse
from finazsm.language.model import Strategy
from finazsm.market.synthetic import synthetic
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


def idle_nautilus(adapter: str, quotes: bool) -> Run:
    """Without its quotes no order could fill, so this strategy sends none."""
    never = Strategy("never", {}, parse('[rules]\nlong = "ema(close, 12) > 9 * ema(close, 26)"'))
    setup = Setup.of(Execution.NEXT_OPEN, (), 1)._replace(quotes=quotes)
    engine = registry.load(adapter)(Terms())
    patched = patch.object(Setup, "of", lambda *_: setup)
    data = patched(engine.convert)(BARS)
    return partial(patched(engine.backtest), data, never)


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


def show(title: str, measure: Callable[[], float]) -> None:
    found = [measure() for _ in range(1 + ROUNDS)][1:]
    print(f"{title}: {median(found):.2f} ({min(found):.2f} to {max(found):.2f})", flush=True)


def ratio(one: Callable[[], Run], other: Callable[[], Run]) -> float:
    return seconds(one) / seconds(other)


def quotes_share(adapter: str) -> float:
    with_them, without = (seconds(partial(idle_nautilus, adapter, quotes)) for quotes in (True, False))
    return (with_them - without) / seconds(partial(ours, adapter))


if __name__ == "__main__":
    for name in ("NT_ONLINE", "NT_RUST"):
        show(f"The quotes' share of {name} under next_open", partial(quotes_share, name))
    for title, pair in PAIRS.items():
        show(title, partial(ratio, *pair))
