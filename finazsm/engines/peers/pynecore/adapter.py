"""PYNECORE: PyneCore's script runner, indicators and broker emulator, with one run for each asset."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from finazsm.engines.peers.pynecore.engine import runner_for  # first, as it narrows PyneCore's import hook

# isort: split
from pynecore.types.ohlcv import OHLCV

from finazsm.engines.peers import conversions
from finazsm.engines.peers.pynecore import native_operators
from finazsm.engines.peers.pynecore.driver import PyneCoreDriver
from finazsm.engines.protocol import Adapter
from finazsm.language.model import Program, Strategy
from finazsm.language.primitives import SERIES
from finazsm.language.tree import Node
from finazsm.market.bars import Bars, Floats
from finazsm.runtime import stream
from finazsm.trading.contract import Execution
from finazsm.trading.ledger import Fills


class Charts(NamedTuple):
    candles: list[list[Any]]  # each asset's
    bars: Bars


def _candles(asset: Bars) -> list[Any]:
    times = conversions.distinct(asset.timestamp // 10**6).tolist()
    return list(map(OHLCV, times, *(getattr(asset, name).astype(np.float64).tolist() for name in SERIES)))


def _array_lines(bars: Bars, program: Program) -> list[dict[Node, Floats]]:
    if not (nodes := stream.array_nodes(program)):
        return [{} for _ in bars.assets]
    # PyneCore needs no pandas, so only a strategy that has such lines pays for importing it.
    from finazsm.engines.peers.precomputed import PANDAS
    from finazsm.runtime.market_arrays import MarketArrays

    return MarketArrays(bars, PANDAS).lines(nodes)


class PyneCore(Adapter):
    distributions = ("pynesys-pynecore",)
    settings = (
        "Its ScriptRunner runs one fixed script for each asset, and writes no plots, trades or statistics.",
        *native_operators.SETTINGS,
        "Its margin is 0 %, so that it refuses no order and makes no margin call.",
        "Its rounding of prices and volumes, which is meant for float32 files, is off (lossless_prices).",
        "Every order is a strategy.order. A trailing stop is a stop order that is sent anew when it moves.",
        "same_close is its process_orders_on_close. That would fill a stop or limit at the close that sends "
        "it, so those are sent between two bars.",
        conversions.CENTRED,
        conversions.FEES,
    )

    def remarks(self, strategy: Strategy) -> Iterable[str]:
        return native_operators.remarks(strategy)

    def convert(self, bars: Bars) -> Charts:
        return Charts([_candles(asset) for asset in bars.assets], bars)

    def backtest(self, data: Charts, strategy: Strategy) -> Fills:
        bars, program = data.bars, strategy.program(data.bars.decimals)
        each = enumerate(zip(data.candles, _array_lines(bars, program), strict=True))
        runs = {
            number: self._run(program, candles, lines, bars.decimals)
            for number, (candles, lines) in each
            if candles
        }
        self.lap("simulate")
        rows = [
            (numbers[bar], number, units, price)
            for number, numbers in enumerate(bars.bar_numbers)
            for bar, units, price in runs.get(number, ())
        ]
        fills = conversions.fills_of(rows, bars, self.terms, program)
        self.lap("extract")
        return fills

    def _run(
        self, program: Program, candles: list[Any], lines: Mapping[Node, Floats], decimals: int
    ) -> list[tuple[int, int, float]]:
        runner = runner_for(candles, self.terms.execution is Execution.SAME_CLOSE)
        rows = native_operators.native_stream(program, candles[0].close, lines)
        driver = PyneCoreDriver(program, self.terms, rows, runner.script)
        runner.script_module.on_close = driver.on_close
        if driver.fills_on_close:
            with closing(runner.run_iter(copy_results=False)) as steps:  # which resets PyneCore's globals
                for _ in steps:
                    driver.after_close()
        else:
            runner.run()
        applied = conversions.applied(program, self.terms, decimals, driver.fills_on_close)
        del applied["both_levels"]  # it runs no strategy in which a bar can reach two orders
        self.applied = applied
        return driver.executed
