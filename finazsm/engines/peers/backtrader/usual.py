"""BACKTRADER_USUAL: as its docs teach it, with a pandas feed, a default Cerebro and rules in `next`."""

from typing import Any

import backtrader as bt
import numpy as np
import pandas as pd

from finazsm.engines.peers import conversions
from finazsm.engines.peers.backtrader.adapter import Backtrader, Loaded
from finazsm.engines.peers.backtrader.driver import BacktraderDriver
from finazsm.engines.peers.backtrader.lines import lines_of
from finazsm.engines.peers.rules_in_python import IN_NEXT, in_python
from finazsm.language.primitives import SERIES
from finazsm.market.bars import Bars
from finazsm.runtime.order_manager import Position

STEP_NS = 20_000  # its clock, a float of days, tells times so far apart from each other


class UsualDriver(BacktraderDriver):
    def declare(self, feeds: list[Any]) -> None:
        program = self.p.program
        self.rules = in_python(program, lambda node, place, ago: f"self[{place}][{-ago}]")
        self.starts, self.declared, self.bar = [], [], -1
        for made in lines_of(program, self.p.bars, feeds):
            self.starts.append(start := program.first_decision(made.starts))
            # An indicator writes past the end of a series that is too short for it, where nothing can trade.
            self.declared.append([made.whole(node) for node in self.rules.lines] if start < made.bars else [])
        self.end = len(self.p.bars)  # a repeated last bar decides nothing

    def next(self) -> None:
        self.bar = bar = next(self.bar_numbers)
        closes = [
            (held, signal)
            for held, lines, start in zip(self.manager.positions, self.declared, self.starts, strict=True)
            if start <= bar < self.end and (signal := self.rules.signal(lines)) in held.acts_on
        ]
        if closes:
            self.manager.decide(closes)

    prenext = next  # or every asset would wait for the last one's warm-up

    def price(self, position: Position, field: str) -> int:
        return int(getattr(position.asset.data, field)[0])

    def order_lines(self, position: Position) -> list[Any]:
        return self.rules.order_lines(self.declared[position.number])


class Usual(Backtrader):
    driver = UsualDriver
    distributions = ("backtrader", "pandas")
    settings = (
        "Cerebro has its defaults: preload, runonce, the standard observers and the broker's check of each "
        "order. Only the cash is raised, so that no order is refused.",
        "Bars come from PandasData, which Cerebro reads anew in every run.",
        IN_NEXT,
        "A stop and a target are a Stop and a Limit order that cancel each other. They are sent anew when a "
        "level moves. Under next_open, a share of cash is sized at the open (cheat_on_open).",
        conversions.CENTRED,
        conversions.PADDED,
        conversions.FEES,
    )

    def convert(self, bars: Bars) -> Loaded:
        tables = [conversions.padded(asset, self.terms) for asset in bars.assets]
        stamps = np.append(bars.times, bars.times[-1])[: tables[0].shape[1]]
        index = pd.DatetimeIndex((conversions.distinct(stamps // STEP_NS) * STEP_NS).view("datetime64[ns]"))
        days = np.array([bt.date2num(moment) for moment in index.to_pydatetime()])
        return Loaded(bars, days, [pd.DataFrame(table.T, index, list(SERIES)) for table in tables])

    def cerebro(self, feeds: list[Any], at_open: bool, on_close: bool) -> Any:
        cerebro = bt.Cerebro(cheat_on_open=at_open)
        cerebro.broker.setcash(conversions.AMPLE_CASH)
        cerebro.broker.set_coc(on_close)
        for frame in feeds:
            cerebro.adddata(bt.feeds.PandasData(dataname=frame))
        return cerebro
