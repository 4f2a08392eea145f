"""BACKTRADER: its own indicators in their vectorised mode, then its event loop and broker."""

from typing import NamedTuple

import backtrader as bt
import numpy as np

from finazsm.engines.peers import order_manager, rules
from finazsm.engines.peers.backtrader.trader import ENGINE, Trader
from finazsm.engines.protocol import Adapter
from finazsm.language.model import Strategy
from finazsm.language.tree import walk
from finazsm.market.bars import Bars, Floats
from finazsm.trading.contract import Execution, Sizing
from finazsm.trading.ledger import Fills

# Its clock is a float of days. At this step the time of an execution gives back its bar exactly.
FIRST_DAY, BARS_A_DAY = 730_000, 1024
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


class _Data(NamedTuple):
    feeds: list[tuple[Floats, ...]]
    bars: int
    decimals: int
    portfolio: bool


class Backtrader(Adapter):
    distributions = ("backtrader",)
    settings = (
        "Bars are preloaded and indicators vectorised (preload and runonce).",
        "The standard observers (stdstats) and the broker's check of each order (checksubmit) are off.",
        "A feed of our own preloads whole columns, with evenly spaced times.",
        "An asset's indicators and rules sit inside one indicator, so the event loop steps only that.",
        "Indicators and signals run inside Cerebro, so their time is booked to the simulation.",
        "A stop and a target are a Stop and a Limit order that cancel each other. A trailing stop is "
        "sent anew when its level moves.",
        "Under next_open, a share of cash is sized at the open (cheat_on_open).",
        order_manager.ON_CREDIT,
        rules.CENTRED,
        rules.PADDED,
        rules.FEES,
    )

    def remarks(self, strategy: Strategy) -> list[str]:
        used = {node.op for node in walk(strategy.defined.rules)}
        return [remark for op, remark in OWN_INDICATORS.items() if op in used]

    def convert(self, bars: Bars) -> _Data:
        tables = [rules.padded(asset, self.terms) for asset in bars.assets]
        count = tables[0].shape[1]
        days, no_interest = FIRST_DAY + np.arange(count) / BARS_A_DAY, np.zeros(count)
        feeds = [(days, *table, no_interest) for table in tables]
        return _Data(feeds, len(bars), bars.decimals, bool(bars.symbols))

    def backtest(self, data: _Data, strategy: Strategy) -> Fills:
        program = strategy.program(data.decimals)
        on_close = self.terms.execution is Execution.SAME_CLOSE
        at_open = program.sizing is Sizing.CASH_SHARE and not on_close
        cerebro = bt.Cerebro(preload=True, runonce=True, stdstats=False, cheat_on_open=at_open)
        cerebro.broker = bt.brokers.BackBroker(
            cash=order_manager.funds(program), checksubmit=False, coc=on_close
        )
        for columns in data.feeds:
            cerebro.adddata(_Feed(dataname=columns))
        # An indicator writes past the end of a series that is too short for it, where nothing can trade.
        if program.start < data.bars:
            cerebro.addstrategy(Trader, program=program, quantity=self.terms.quantity)
        (trader,) = cerebro.run()
        self.lap("simulate")
        broker = cerebro.broker
        own_cash = broker.startingcash - order_manager.CREDIT
        self.applied = order_manager.applied(
            program, broker.p.coc, self.terms.quantity, own_cash, data.decimals
        )
        executed = trader.executed if isinstance(trader, Trader) else []
        rows = [((day - FIRST_DAY) * BARS_A_DAY, *rest) for day, *rest in executed]
        rows = [row for row in rows if row[0] < data.bars]  # the repeated last bar may reach a level
        fills = order_manager.listed(rows, program, self.terms, ENGINE, data.portfolio)
        self.lap("extract")
        return fills
