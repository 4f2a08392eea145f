"""BACKTESTING_PY_USUAL: as its docs teach it, with dates, `Strategy.I` and rules in `next`."""

from collections.abc import Iterator
from typing import Any

import backtesting
import numpy as np
import pandas as pd

from finazsm.engines.peers import conversions
from finazsm.engines.peers.backtesting_py.adapter import IN_BOTH_FORMS, BacktestingPy
from finazsm.engines.peers.backtesting_py.driver import BacktestingPyDriver
from finazsm.engines.peers.precomputed import Converted
from finazsm.engines.peers.rules_in_python import IN_NEXT, in_python
from finazsm.language.model import Program, Strategy
from finazsm.language.primitives import SERIES
from finazsm.language.tree import Node
from finazsm.market.bars import Bars
from finazsm.runtime.closes import Closes
from finazsm.runtime.order_manager import Position
from finazsm.trading.contract import Execution

DECIDES = 1  # in `Closes.signals`, at the closes where the rules are to be tested


def _reading(node: Node, place: int, ago: int) -> str:
    return (
        f"self.data.{node.op.title()}[{-1 - ago}]" if node.op in SERIES else f"self.line{place}[{-1 - ago}]"
    )


class UsualDriver(BacktestingPyDriver):
    def init(self) -> None:
        super().init()
        self.rules, (closes,) = in_python(self.program, _reading), self.closes
        start, bars = max(closes.signals.find(DECIDES), 0), len(self.data)
        for place, (node, values) in enumerate(zip(self.rules.lines, closes.lines, strict=True)):
            if node.op not in SERIES:
                line = np.concatenate(([np.nan], values, [np.nan]))[:bars]
                # It first calls `next` a bar after every indicator has a value, which would lose a decision.
                line[start] = np.nan_to_num(line[start])
                setattr(self, f"line{place}", self.I(np.asarray, line, name=node.op))
        self.upcoming = self._signals(closes.signals)

    def _signals(self, closes: bytes) -> Iterator[int]:
        while True:
            mark = closes[len(self.data) - 2]  # the engine has the first bar twice
            yield self.rules.signal(self) if mark == DECIDES else mark

    def order_lines(self, position: Position) -> list[Any]:
        return self.rules.order_lines(self)


class Usual(BacktestingPy):
    settings = (
        "Backtest has its defaults and a DatetimeIndex. Only the cash is raised, so no order is refused.",
        f"{IN_NEXT} The indicators are computed with pandas.",
        "The first bar is given twice, and an indicator gets a value for the bar before the first decision, "
        "because it calls a strategy only from the bar after its indicators begin.",
        *IN_BOTH_FORMS,
    )

    def convert(self, bars: Bars) -> Converted:
        table = conversions.padded(bars, self.terms, lead=1)
        stamps = np.pad(bars.timestamp, 1, mode="edge")[: table.shape[1]].view("datetime64[ns]")
        frame = pd.DataFrame(table.T, pd.DatetimeIndex(stamps), [name.title() for name in SERIES])
        on_close = self.terms.execution is Execution.SAME_CLOSE
        engine = backtesting.Backtest(
            frame, UsualDriver, cash=conversions.AMPLE_CASH, trade_on_close=on_close
        )
        return Converted.of(engine, bars)

    def signals(self, data: Converted, strategy: Strategy, features: Any) -> tuple[Program, list[Closes]]:
        """Only the lines: the strategy itself tests the rules."""
        program, known = features
        nodes, (start,) = in_python(program, _reading).lines, data.market.starts(program, known)
        (lines,), marks = data.market.lines(nodes, known), np.full(len(data.bars), DECIDES)
        return program, [Closes.of(data.bars, 0, marks, start, [lines[node] for node in nodes])]
