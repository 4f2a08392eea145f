"""BACKTRADER: its own indicators in their vectorised mode, then its event loop and broker."""

from datetime import date
from typing import Any, NamedTuple

import backtrader as bt
import numpy as np

from finazsm.engines import capabilities
from finazsm.engines.peers import conversions
from finazsm.engines.peers.backtrader.driver import BacktraderDriver
from finazsm.engines.protocol import Adapter
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars, Floats, Ints
from finazsm.runtime.order_manager import sized_at_open
from finazsm.runtime.stream import FROM_ARRAYS
from finazsm.trading.contract import Execution
from finazsm.trading.ledger import Fills
from finazsm.words import listed

DAY_NS = 86_400 * 10**9
EPOCH_DAY = date(1970, 1, 1).toordinal()
OWN_INDICATORS = {
    "stddev": "backtrader's standard deviation subtracts rounded squares, so an indicator of our own "
    "takes its place, from exact sums.",
    "atr": "backtrader's true range leaves out the first bar, so atr is its Wilder average of a true "
    "range of our own.",
    "mean_dev": "backtrader's MeanDeviation measures each bar from that bar's own mean, so mean_dev is an "
    "indicator of our own.",
    "previous": "Lines that use `previous` are worked out bar by bar in an indicator of our own, from "
    "backtrader's lines.",
}
STREAMED = ("sqrt", "log", "floor")
ENTRIES = (
    "An entry is a Stop or a Limit order, which the strategy cancels after one bar. Two cancel each other."
)


class _Feed(bt.feed.DataBase):
    """Preloads whole columns, where the stock feeds go through Python for each field of each bar."""

    def preload(self) -> None:
        names = ("datetime", "open", "high", "low", "close", "volume", "openinterest")
        for name, column in zip(names, self.p.dataname, strict=True):
            getattr(self.lines, name).array.frombytes(column.data.cast("B"))
        self.home()


class Loaded(NamedTuple):
    bars: Bars
    days: Floats
    feeds: list[Any]


def _days(stamps: Ints) -> Floats:
    """Its clock is a float of days, in steps of about 10 µs. Bars closer than that take a step each."""
    return conversions.distinct((EPOCH_DAY + stamps / DAY_NS).view(np.int64)).view(np.float64)


class Backtrader(Adapter):
    driver = BacktraderDriver
    distributions: tuple[str, ...] = ("backtrader",)
    settings: tuple[str, ...] = (
        "Bars are preloaded and indicators vectorised (preload and runonce).",
        "The standard observers (stdstats) and the broker's check of each order (checksubmit) are off.",
        "A feed of our own preloads whole columns.",
        "An asset's indicators and rules sit inside one indicator, so the event loop steps only that.",
        "Indicators and signals run inside Cerebro, so their time is booked to the simulation.",
        "A stop and a target are a Stop and a Limit order that cancel each other. They are sent "
        "anew when a level moves.",
        "Under next_open, a share of cash is sized at the open (cheat_on_open). Where assets have their own "
        "dates, an order that is to wait for its asset's next bar is sent there too.",
        conversions.CENTRED,
        conversions.PADDED,
        conversions.FEES,
    )

    def remarks(self, strategy: Strategy) -> list[str]:
        ops = strategy.defined.ops
        remarks = [remark for op, remark in OWN_INDICATORS.items() if op in ops]
        if lacking := [f"`{op}`" for op in STREAMED if op in ops]:
            remarks.append(f"backtrader has no {listed(lacking)} of a line, so ours runs in an indicator.")
        if ahead := [f"`{op}`" for op in sorted(FROM_ARRAYS.intersection(ops))]:
            remarks.append(f"NumPy works out {listed(ahead)} beforehand, with all that stands inside.")
        return remarks + [ENTRIES] * bool(strategy.features & capabilities.ENTRIES)

    def convert(self, bars: Bars) -> Loaded:
        days, feeds = _days(np.append(bars.times, bars.times[-1])), []
        for number, asset in enumerate(bars.assets):
            if len(asset):
                table = conversions.padded(asset, self.terms)
                own = days if len(asset) == len(bars) else days[np.append(bars.bar_numbers[number], -1)]
                feeds.append((own[: table.shape[1]], *table, np.zeros(table.shape[1])))
        return Loaded(bars, days[: len(bars) + (self.terms.execution is Execution.SAME_CLOSE)], feeds)

    def cerebro(self, feeds: list[Any], at_open: bool, on_close: bool) -> Any:
        cerebro = bt.Cerebro(preload=True, runonce=True, stdstats=False, cheat_on_open=at_open)
        cerebro.broker = bt.brokers.BackBroker(cash=conversions.AMPLE_CASH, checksubmit=False, coc=on_close)
        for columns in feeds:
            cerebro.adddata(_Feed(dataname=columns))
        return cerebro

    def backtest(self, data: Loaded, strategy: Strategy) -> Fills:
        bars, terms = data.bars, self.terms
        program, on_close = strategy.program(bars.decimals), terms.execution is Execution.SAME_CLOSE
        at_open = sized_at_open(program, terms) or not bars.shares_dates
        cerebro = self.cerebro(data.feeds, at_open, on_close)
        cerebro.addstrategy(self.driver, program=program, terms=terms, bars=bars)
        (driver,) = cerebro.run()
        self.lap("simulate")
        self.applied = conversions.applied(program, terms, bars.decimals, cerebro.broker.p.coc)
        rows = np.reshape(driver.executed, (-1, 4))
        rows[:, 0] = data.days.searchsorted(rows[:, 0])
        fills = conversions.fills_of(rows, bars, terms, program)
        self.lap("extract")
        return fills
