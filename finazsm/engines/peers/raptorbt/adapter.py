"""RAPTORBT: its array runner for fixed units without stops, and its sessions for the rest."""

from collections.abc import Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from finazsm.engines.peers import conversions
from finazsm.engines.peers.raptorbt import driver, engine, sessions
from finazsm.engines.protocol import Adapter, as_fills
from finazsm.errors import BadInput
from finazsm.language.model import Program, Strategy
from finazsm.language.orders import RESTING
from finazsm.market.bars import Bars, Floats, Ints
from finazsm.runtime.arrays import Features
from finazsm.runtime.closes import closes_of
from finazsm.runtime.market_arrays import MarketArrays, Signals
from finazsm.runtime.stream import FROM_ARRAYS
from finazsm.trading.contract import Execution
from finazsm.trading.ledger import MOST, Fills, summarise
from finazsm.words import listed

TIMINGS = {Execution.NEXT_OPEN: "next_bar_open", Execution.SAME_CLOSE: "same_bar_close"}
BATCH_CELLS = 1 << 20  # bars x candidates in one call, each of which comes back with its curves
#: The features that need its sessions.
STEPWISE = RESTING | {"cash_share", "equity_share", "state", "size_formula", "resize", "max_positions"}
LEGS = attrgetter(
    "entry_idx", "direction", "size", "entry_price", "exit_idx", "direction", "size", "exit_price"
)
NOT_ITS_OWN = ("wma", "mean_dev", "previous", *sorted(FROM_ARRAYS))


class Asset(NamedTuple):
    columns: driver.Columns
    sizes: Floats  # at each close, the fraction that buys the units


class Loaded(NamedTuple):
    bars: Bars
    market: MarketArrays
    assets: list[Asset]


class Targets(NamedTuple):
    program: Program
    stepwise: bool
    each: list[Any]  # asset's Closes if so, or else its Signals


def _sides(signals: Signals) -> Iterator[tuple[Any, Any, int]]:
    """A run has one direction. Each one's entries and exits, and the direction."""
    long, short, exit_long, exit_short = signals[:4]
    for entries, others, direction in (long, (short, exit_long), 1), (short, (long, exit_short), -1):
        if entries is not None and len(entries):
            exits = [holds for holds in others if holds is not None] or [np.zeros_like(entries)]
            yield entries, exits[0] if len(exits) == 1 else exits[0] | exits[1], direction


def _legs(result: Any) -> Floats:
    """Rows of bar, direction, units and price. raptorbt closes a trade at the end, which is no fill."""
    trades = result.trades()
    table = np.fromiter(chain.from_iterable(map(LEGS, trades)), np.float64, 8 * len(trades)).reshape(-1, 4)
    table[:, 2] *= table[:, 1]
    table[1::2, 2] *= -1
    return table[:-1] if trades and trades[-1].exit_reason == "EndOfData" else table


def _records(results: Sequence[Any], place: int, bar_numbers: Ints | None) -> Floats:
    """One asset's fills as rows of bar, asset, units and price."""
    table = np.concatenate([np.empty((0, 4)), *map(_legs, results)])
    table[:, 1] = place
    if bar_numbers is not None:
        table[:, 0] = bar_numbers[table[:, 0].astype(np.int64)]
    if len(results) > 1:  # a flip is one side's exit and the other's entry
        table = table[table[:, 0].argsort(kind="stable")]
        flips = np.flatnonzero((table[1:, ::3] == table[:-1, ::3]).all(axis=1))
        table[flips, 2] += table[flips + 1, 2]
        table = np.delete(table, flips + 1, axis=0)
    return table


class Raptorbt(Adapter):
    distributions = ("raptorbt",)
    settings = (
        "RAPTORBT_NO_VERSION_CHECK is set, so that importing it does not go to the network.",
        "It sizes only by a fraction of capital, so each is worked out from the units and a price.",
        conversions.CENTRED,
        conversions.FEES,
    )

    def remarks(self, strategy: Strategy) -> Iterator[str]:
        if strategy.features & STEPWISE:
            yield (
                "It is stepped a bar at a time through KernelSession, one for each asset and side. A market "
                "order goes with a one-price bar at the open or the close."
            )
        else:
            yield (
                "It runs run_single_backtest once for each asset and side, and a sweep "
                "batch_single_backtest. Both always compute their statistics, and that time counts."
            )
        if strategy.features & {"stop_entry", "limit_entry", "resize"}:
            yield (
                "Entries and resizes are its typed orders. Each step scans all that a session has had, so "
                f"the position moves to a fresh session after every {sessions.MOST_TYPED_ORDERS}."
            )
        if ours := [f"`{op}`" for op in NOT_ITS_OWN if op in strategy.defined.ops]:
            yield f"finazsm's array evaluator works out {listed(ours)}."
        if strategy.features & {"target", "target_price"}:
            yield "A target is sent anew at every close, because only a new one fills a gap at the open."
        if "rsi" in strategy.defined.ops:
            yield "Its rsi is 100 until the input first moves, and is set to the contract's 50 there."

    def convert(self, bars: Bars) -> Loaded:
        assets = []
        for own in bars.assets:
            prices = [column.astype(np.float64) for column in (own.open, own.high, own.low, own.close)]
            sizes = engine.fraction(self.terms.quantity, prices[3])  # it sizes at the signal's close
            columns = (
                np.ascontiguousarray(own.timestamp),
                *prices,
                np.nan_to_num(own.volume).astype(np.float64),
            )
            assets.append(Asset(columns, sizes))
        return Loaded(bars, MarketArrays(bars, engine.Indicators()), assets)

    def indicators(self, data: Loaded, strategy: Strategy) -> tuple[Program, list[Features]]:
        program = strategy.program(data.bars.decimals)
        return program, data.market.indicators(program)

    def signals(self, data: Loaded, strategy: Strategy, features: tuple[Program, list[Features]]) -> Targets:
        program, lines = features
        if strategy.features & STEPWISE:
            return Targets(program, True, closes_of(data.market, program, lines))
        return Targets(program, False, data.market.signals(program, lines))

    def simulate(self, data: Loaded, targets: Targets) -> tuple[Any, Program]:
        """The sessions' fills as a table, or each asset's results; and the program."""
        program, stepwise, each = targets
        if stepwise:
            on_close = self.terms.execution is Execution.SAME_CLOSE
            self.applied = conversions.applied(program, self.terms, data.bars.decimals, on_close)
            columns = [asset.columns for asset in data.assets]
            rows = driver.RaptorbtDriver(program, self.terms, data.bars, columns, each).run()
            return np.array(rows, np.float64).reshape(-1, 4), program
        settings, run_one = self._configured(), engine.raptorbt.run_single_backtest
        results = [
            [run_one(*asset.columns, *side, position_sizes=asset.sizes, **settings) for side in _sides(own)]
            for asset, own in zip(data.assets, each, strict=True)
        ]
        return results, program

    def _configured(self) -> dict[str, Any]:
        settings = engine.configured(TIMINGS[self.terms.execution])
        execution = next(key for key, name in TIMINGS.items() if name == settings["config"].fill_timing)
        self.applied = {"execution": execution, "quantity": self.terms.quantity}
        return settings

    def extract(self, data: Loaded, result: Any) -> Fills:
        rows, program = result
        if isinstance(rows, list):
            rows = np.concatenate([_records(own, n, data.market.rows[n]) for n, own in enumerate(rows)])
        if np.abs(rows[:, 2] * rows[:, 3]).max(initial=0) >= MOST:
            raise BadInput("A fill of raptorbt's is worth more ticks than 64 bits hold. Trade fewer units.")
        return conversions.fills_of(rows, data.bars, self.terms, program)

    def sweep(self, data: Loaded, candidates: Sequence[Strategy], last_close: Any) -> Any:
        kept: dict[int, Features] = {}
        width, rows = max(self.cores, BATCH_CELLS // len(data.bars) // len(data.assets)), []
        symbols = data.bars.symbols
        for start in range(0, len(candidates), width):
            chunk = []
            for candidate in candidates[start : start + width]:
                program = candidate.program(data.bars.decimals)
                features = data.market.indicators(program, kept)
                self.lap("indicators")
                chunk.append(self.signals(data, candidate, (program, features)))
                self.lap("signals")
            stepwise = chunk[0].stepwise
            results = [self.simulate(data, one) for one in chunk] if stepwise else self._batch(data, chunk)
            self.lap("simulate")
            rows += [summarise(as_fills(self.extract(data, one), symbols), last_close) for one in results]
            self.lap("extract")
        return rows

    def _batch(self, data: Loaded, chunk: list[Targets]) -> list[Any]:
        """What `simulate` gives for each, from one call for each asset."""
        settings = self._configured()
        results: list[Any] = [[[] for _ in data.assets] for _ in chunk]
        for place, asset in enumerate(data.assets):
            items = [
                engine.raptorbt.BatchSingleItem(str(row), *side, position_sizes=asset.sizes, **settings)
                for row, targets in enumerate(chunk)
                for side in _sides(targets.each[place])
            ]
            for row, result in engine.raptorbt.batch_single_backtest(*asset.columns, items) if items else ():
                results[int(row)][place].append(result)
        return [(own, targets.program) for own, targets in zip(results, chunk, strict=True)]
