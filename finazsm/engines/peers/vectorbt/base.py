"""The stages that both vectorbt adapters share. They differ in how they call the library."""

from collections.abc import Iterator, Sequence
from importlib.metadata import PackageNotFoundError, version
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from vectorbt._engine import is_rust_available

from finazsm.engines.capabilities import EXITS, SHARES
from finazsm.engines.peers import conversions
from finazsm.engines.peers.vectorbt import orders, shares, weights
from finazsm.engines.peers.vectorbt.orders import Orders, Trades
from finazsm.engines.peers.vectorbt.tables import Arguments, PriceTables
from finazsm.engines.protocol import Adapter, whole_numbers
from finazsm.language.model import Program, Strategy
from finazsm.language.primitives import PRICES
from finazsm.language.tree import walk
from finazsm.market.bars import Floats
from finazsm.runtime.arrays import Features, Library
from finazsm.runtime.market_arrays import MarketArrays
from finazsm.trading.contract import Execution, Sizing
from finazsm.trading.ledger import Fills, summarise


def _why_not_rust() -> str:
    """vectorbt uses only a vectorbt-rust of its own minor version."""
    minor = version("vectorbt").rpartition(".")[0]
    remedy = f"Run: pip install --force-reinstall --no-deps 'vectorbt-rust=={minor}.*'"
    try:
        rust = version("vectorbt-rust")
    except PackageNotFoundError:
        return f"vectorbt-rust is not installed. {remedy}"
    fault = "does not import" if rust.startswith(f"{minor}.") else f"does not match vectorbt {minor}"
    return f"vectorbt-rust {rust} {fault}. {remedy}"


RUST = is_rust_available()
ENGINE = "It runs on its Rust engine." if RUST else f"It runs on Numba, which is slower. {_why_not_rust()}"
#: What the report says of a strategy that uses any of these indicators or features.
REMARKS = {
    "ema rma rsi": "Its exponential average starts from the first value, so it is given the seed there.",
    "rsi": "Its RSI does not smooth as Wilder does, so the rsi is made of two of its exponential averages.",
    "atr": "Its ATR does not smooth as Wilder does, so the atr is its exponential average of the true range.",
    "stddev": "Its rolling variance keeps the rounding error of earlier windows, so the stddev of equal "
    "values is set to 0.",
    "derived_sma": "Its Numba rolling mean loses fractions on a long series, so they are averaged apart.",
    "stop target trail": "Its own stops trigger and price the exits. A signal's price is raised to the next "
    "float, which alone tells its record from a stop's.",
    "trail": "Its trailing level falls between ticks, so that price is rounded afterwards, as the rules say.",
    "cash_share": "It sizes by cash itself, and each size is checked in whole numbers. Where one is off, or "
    "the stop trails, it runs again with sizes worked out from its records. It also runs again where an "
    "asset is stopped out just before a bar that it misses. That time counts.",
    "equity_share": "Its signals cannot size by equity. It runs with single units, and then again with sizes "
    "worked out from those records. Both runs count.",
    "wma mean_dev": "It has no weighted average and no mean deviation, so NumPy computes them.",
    "previous": "A line that uses itself is worked out by finazsm: with NumPy if it is a total or a held "
    "value, and otherwise in a loop, which Numba compiles except in a cold process or round an indicator.",
    "calendar first_of last_of on": "The calendar and the bars of longer periods come from NumPy.",
    "rank of": "NumPy ranks the assets and lines up their dates.",
    "lot": "One of its units is one lot.",
    "targets": "Its signals cannot resize a position or limit their number, and its target percentage rounds "
    "the order and not the position. So finazsm works out target sizes for its simulator of orders, and "
    "that time counts.",
}
#: Bars x candidates whose signals, and whose fills, a sweep works out together. Between single simulations
#: that code would leave the processor's cache.
BATCH_CELLS = 1 << 20
TARGETS = frozenset({"resize", "max_positions"})


class Indicators(Library):
    def sma_of_fractions(self, x: Floats, period: int) -> Floats:
        """Its Numba mean subtracts totals since the first bar, which lose fractions once they are large."""
        if RUST:
            return self.sma(x, period)
        whole = np.rint(x)
        return self.sma(whole, period) + self.sma(x - whole, period)


class Converted(NamedTuple):
    arrays: MarketArrays
    market: PriceTables
    index: Any = None  # for pandas


class Result(NamedTuple):
    program: Program
    trades: Trades


class Base(Adapter):
    distributions = ("vectorbt", "vectorbt-rust" if RUST else "numba")
    chunk_cells: int  # bars x candidates in one simulation of a sweep

    def library(self) -> Library:
        raise NotImplementedError

    def records(self, data: Converted, arguments: Arguments, cash: list[float], stops: bool) -> Any:
        """Simulate, with one balance in `cash` for each candidate's columns."""
        raise NotImplementedError

    def records_of_targets(self, data: Converted, arguments: Arguments) -> Any:
        """Simulate orders, with unlimited cash."""
        raise NotImplementedError

    def remarks(self, strategy: Strategy) -> list[str]:
        used = strategy.features | strategy.defined.ops
        averaged = {node.args[0].op for node in walk(strategy.defined.roots, inside=True) if node.op == "sma"}
        if not RUST and averaged.difference(PRICES):
            used |= {"derived_sma"}
        if used & TARGETS:
            used = (used - SHARES) | {"targets"}
        return [remark for about, remark in REMARKS.items() if used.intersection(about.split())]

    def convert(self, bars: Any) -> Converted:
        library = self.library()
        library.compiled = None if self.cold else njit  # compiling takes longer than it saves in one run
        arrays = MarketArrays(bars, library)
        market = PriceTables(arrays, int(self.terms.execution is Execution.NEXT_OPEN))
        tables = {
            "for_stops": EXITS,
            "extremes": {"trail", "cash_share"},
            "late": {"cash_share"},
            "marks": {"equity_share", *TARGETS},
        }
        for table, needed_by in tables.items():
            if not self.features.isdisjoint(needed_by):
                getattr(market, table)
        return Converted(arrays, market)

    def indicators(self, data: Converted, strategy: Strategy) -> tuple[Program, list[Features]]:
        program = strategy.program(data.arrays.bars.decimals)
        return program, data.arrays.indicators(program)

    def signals(
        self, data: Converted, strategy: Strategy, features: tuple[Program, list[Features]]
    ) -> Orders:
        return orders.of(data.market, *features)

    def simulate(self, data: Converted, targets: Orders) -> Result:
        return Result(targets.program, next(self._simulate(data, [targets])))

    def _simulate(self, data: Converted, chunk: Sequence[Orders]) -> Iterator[Trades]:
        """Candidates of one strategy, side by side."""
        market, first, quantity = data.market, chunk[0].program, self.terms.quantity
        self.applied = conversions.applied(first, self.terms, data.arrays.bars.decimals, not market.lag)
        if orders.by_targets(first):
            for one in chunk:
                made = self.records_of_targets(data, weights.arguments(market, one, quantity))
                yield orders.trades(market, one.program, made)
            return
        each, prices = (
            [shares.arguments(market, one, quantity) for one in chunk],
            orders.prices(market, first),
        )
        arguments = {name: orders.joined([one[name] for one in each]) for name in each[0]} | prices
        cash = [float(one.program.cash) if shares.by_engine(first) else np.inf for one in chunk]
        records = self.records(data, arguments, cash, first.has_exits)

        def again(own: Arguments, cash: float) -> Trades:
            return orders.trades(market, first, self.records(data, own | prices, [cash], first.has_exits))

        parts = (
            np.split(records, np.searchsorted(records["col"], range(1, len(chunk))))
            if chunk[1:]
            else [records]
        )
        for one, own in zip(chunk, parts, strict=True):
            trades = orders.trades(market, one.program, own)
            fixed = first.sizing is Sizing.UNITS
            yield trades if fixed else shares.settled(market, one, trades, again)

    def extract(self, data: Converted, result: Result) -> Fills:
        program, (row, asset, units, price, stopped) = result
        bar = data.market.fill_bar(row, asset)
        bar = np.where(stopped, row, bar) if program.has_exits else bar
        units, price = whole_numbers(units, "a size"), whole_numbers(price, "a price")
        if not data.arrays.bars.symbols:
            return conversions.charged(bar, units, price, self.terms, program)
        order = np.argsort(bar * data.market.shape[1] + asset, kind="stable")
        fills = conversions.charged(bar[order], units[order], price[order], self.terms, program)
        return fills | {"symbol": asset[order]}

    def sweep(self, data: Converted, candidates: Sequence[Strategy], last_close: Any) -> Any:
        (bars, assets), rows = data.market.shape, []
        kept: dict[int, Features] = {}
        width = max(1, self.chunk_cells // bars)
        step = 1 if assets > 1 else max(width, BATCH_CELLS // bars)  # a portfolio's fills are sorted by bar
        for start in range(0, len(candidates), step):
            batch = []
            for candidate in candidates[start : start + step]:
                program = candidate.program(data.arrays.bars.decimals)
                features = data.arrays.indicators(program, kept)
                self.lap("indicators")
                batch.append(self.signals(data, candidate, (program, features)))
                self.lap("signals")
            chunks = (batch[first : first + width] for first in range(0, len(batch), width))
            made = [trades for chunk in chunks for trades in self._simulate(data, chunk)]
            self.lap("simulate")
            fills = self.extract(data, Result(program, Trades(*map(orders.joined, zip(*made, strict=True)))))
            for begin, end in pairwise(accumulate((len(trades.row) for trades in made), initial=0)):
                rows.append(
                    summarise({name: column[begin:end] for name, column in fills.items()}, last_close)
                )
            self.lap("extract")
        return rows
