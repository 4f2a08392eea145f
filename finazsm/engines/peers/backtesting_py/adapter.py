"""BACKTESTING_PY: signals worked out beforehand with pandas, then its bar loop and broker."""

import warnings
from typing import Any

import backtesting
import pandas as pd
from backtesting._util import patch

from finazsm.engines import capabilities
from finazsm.engines.peers import conversions
from finazsm.engines.peers.backtesting_py.driver import BacktestingPyDriver
from finazsm.engines.peers.precomputed import Converted, Precomputed
from finazsm.language.model import Program, Strategy
from finazsm.market.bars import Bars
from finazsm.runtime.closes import Closes
from finazsm.trading.contract import Execution
from finazsm.trading.ledger import Fills

#: By the features that they concern.
REMARKS = {
    capabilities.ENTRIES: "An entry is a stop or limit order, which the strategy cancels after one bar. "
    "Patched: no order of backtesting.py's cancels another, so its commission function does that when one of "
    "two entries fills. trade_on_close is off while an entry rests, or a gap would fill at the level.",
    capabilities.PRICED_EXITS: "Patched: an order whose sl or tp is past the close, which backtesting.py "
    "would refuse, is given them after it is placed.",
    frozenset({"resize"}): "Patched: an order that resizes a position is put ahead of its stop in the "
    "broker's queue.",
}
IN_BOTH_FORMS = (
    "Patched: its progress bar is off, as it is where tqdm is not installed.",
    "A stop and a target are an entry's sl and tp, set anew when they move.",
    conversions.CENTRED,
    conversions.PADDED,
    conversions.FEES,
)


class BacktestingPy(Precomputed):
    distributions = ("backtesting", "pandas")
    settings: tuple[str, ...] = (
        "Indicators and signals are computed beforehand with pandas, and not declared with Strategy.I.",
        "Bars are indexed by number, which spares its statistics their resampling by date.",
        "The first bar is given twice, because it calls a strategy only from the second.",
        *IN_BOTH_FORMS,
    )

    def remarks(self, strategy: Strategy) -> list[str]:
        return super().remarks(strategy) + [
            text for some, text in REMARKS.items() if some & strategy.features
        ]

    def convert(self, bars: Bars) -> Converted:
        # No stamps: with dates its statistics resample the equity curve, and a run takes a sixth longer.
        table = conversions.padded(bars, self.terms, lead=1)
        frame = pd.DataFrame(table.T, columns=["Open", "High", "Low", "Close", "Volume"], copy=False)
        on_close = self.terms.execution is Execution.SAME_CLOSE
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about the index
            engine = backtesting.Backtest(
                frame, BacktestingPyDriver, cash=conversions.AMPLE_CASH, trade_on_close=on_close
            )
        return Converted.of(engine, bars)

    def simulate(self, data: Converted, targets: tuple[Program, list[Closes]]) -> Any:
        program, closes = targets
        # It warns of a trade left open, and of ratios that ample cash makes 0 / 0.
        with warnings.catch_warnings(action="ignore"):  # noqa: SIM117
            with patch(backtesting.backtesting, "_tqdm", lambda bars, **_: bars):
                result = data.engine.run(program=program, terms=self.terms, closes=closes)
        on_close = data.engine._broker.keywords["trade_on_close"]
        self.applied = conversions.applied(program, self.terms, data.bars.decimals, on_close)
        return result["_strategy"].executed, program

    def extract(self, data: Converted, result: Any) -> Fills:
        rows, program = result
        return conversions.fills_of(rows, data.bars, self.terms, program)
