"""BACKTRADER: its own indicators in their vectorised mode, then its event loop and broker."""

from datetime import date
from typing import NamedTuple

import backtrader as bt
import numpy as np

from finazsm.engines.peers import conversions
from finazsm.engines.peers.backtrader.driver import BacktraderDriver
from finazsm.engines.protocol import Adapter
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars, Floats, Ints
from finazsm.runtime.order_manager import sized_at_open
from finazsm.trading.contract import Execution
from finazsm.trading.ledger import Fills

DAY_NS = 86_400 * 10**9
EPOCH_DAY = date(1970, 1, 1).toordinal()
OWN_INDICATORS = {
    "stddev": "backtrader's standard deviation subtracts rounded squares, so an indicator of our own "
    "takes its place, from exact sums.",
    "atr": "backtrader's true range leaves out the first bar, so atr is its Wilder average of a true "
    "range of our own.",
}


class _Feed(bt.feed.DataBase):
    """Preloads whole columns, where the stock feeds go through Python for each field of each bar."""

    def preload(self) -> None:
        names = ("datetime", "open", "high", "low", "close", "volume", "openinterest")
        for name, column in zip(names, self.p.dataname, strict=True):
            getattr(self.lines, name).array.frombytes(column.data.cast("B"))
        self.home()


class _Loaded(NamedTuple):
    bars: Bars
    days: Floats
    feeds: list[tuple[Floats, ...]]


def _days(stamps: Ints) -> Floats:
    """Its clock is a float of days, in steps of about 10 µs. Bars closer than that take a step each."""
    return conversions.distinct((EPOCH_DAY + stamps / DAY_NS).view(np.int64)).view(np.float64)


class Backtrader(Adapter):
    distributions = ("backtrader",)
    settings = (
        "Bars are preloaded and indicators vectorised (preload and runonce).",
        "The standard observers (stdstats) and the broker's check of each order (checksubmit) are off.",
        "A feed of our own preloads whole columns.",
        "An asset's indicators and rules sit inside one indicator, so the event loop steps only that.",
        "Indicators and signals run inside Cerebro, so their time is booked to the simulation.",
        "A stop and a target are a Stop and a Limit order that cancel each other. A trailing stop is "
        "sent anew when its level moves.",
        "Under next_open, a share of cash is sized at the open (cheat_on_open).",
        conversions.MANAGED,
        conversions.CENTRED,
        conversions.PADDED,
        conversions.FEES,
    )

    def remarks(self, strategy: Strategy) -> list[str]:
        return [remark for op, remark in OWN_INDICATORS.items() if op in strategy.defined.ops]

    def convert(self, bars: Bars) -> _Loaded:
        tables = [conversions.padded(asset, self.terms) for asset in bars.assets]
        count = tables[0].shape[1]
        days, no_interest = _days(np.append(bars.times, bars.times[-1])[:count]), np.zeros(count)
        return _Loaded(bars, days, [(days, *table, no_interest) for table in tables])

    def backtest(self, data: _Loaded, strategy: Strategy) -> Fills:
        bars, terms = data.bars, self.terms
        program, on_close = strategy.program(bars.decimals), terms.execution is Execution.SAME_CLOSE
        cerebro = bt.Cerebro(
            preload=True, runonce=True, stdstats=False, cheat_on_open=sized_at_open(program, terms)
        )
        cerebro.broker = bt.brokers.BackBroker(cash=conversions.AMPLE_CASH, checksubmit=False, coc=on_close)
        for columns in data.feeds:
            cerebro.adddata(_Feed(dataname=columns))
        # An indicator writes past the end of a series that is too short for it, where nothing can trade.
        if program.start < len(bars):
            cerebro.addstrategy(BacktraderDriver, program=program, terms=terms)
        (driver,) = cerebro.run()
        self.lap("simulate")
        self.applied = conversions.applied(program, terms, bars.decimals, cerebro.broker.p.coc)
        rows = np.reshape(driver.executed if isinstance(driver, BacktraderDriver) else [], (-1, 4))
        rows[:, 0] = data.days.searchsorted(rows[:, 0])
        fills = conversions.fills_of(rows, bars, terms)
        self.lap("extract")
        return fills
