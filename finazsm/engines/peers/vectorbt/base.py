"""The stages that both vectorbt adapters share. They differ in how they call the library."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from vectorbt._engine import is_rust_available

from finazsm.engines.peers import conversions
from finazsm.engines.peers.vectorbt import orders, shares
from finazsm.engines.peers.vectorbt.orders import Arguments, Orders, PriceTables, Trades
from finazsm.engines.protocol import Adapter, as_fills
from finazsm.language.model import Program, Strategy
from finazsm.language.primitives import PRICES
from finazsm.language.tree import walk
from finazsm.market.bars import Floats
from finazsm.runtime.arrays import Arrays, Features, Library
from finazsm.trading.contract import BothLevels, Execution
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
    "the stop trails, it runs again with sizes worked out from its records, and that time counts.",
    "equity_share": "Its signals cannot size by equity. It runs with single units, and then again with sizes "
    "worked out from those records. Both runs count.",
}


class Indicators(Library):
    def sma_of_fractions(self, x: Floats, period: int) -> Floats:
        """Its Numba mean subtracts totals since the first bar, which lose fractions once they are large."""
        if RUST:
            return self.sma(x, period)
        whole = np.rint(x)
        return self.sma(whole, period) + self.sma(x - whole, period)


class Converted(NamedTuple):
    assets: list[Arrays]
    market: PriceTables
    portfolio: bool
    index: Any = None  # for pandas


class Base(Adapter):
    distributions = ("vectorbt", "vectorbt-rust" if RUST else "numba")
    chunk_cells: int  # bars x candidates in one simulation of a sweep

    def library(self) -> Library:
        raise NotImplementedError

    def records(self, data: Converted, arguments: Arguments, cash: list[float], stops: bool) -> Any:
        """Simulate, with one balance in `cash` for each candidate's columns."""
        raise NotImplementedError

    def remarks(self, strategy: Strategy) -> list[str]:
        used = strategy.features | strategy.defined.ops
        averaged = {node.args[0].op for node in walk(strategy.defined.rules) if node.op == "sma"}
        if not RUST and averaged.difference(PRICES):
            used |= {"derived_sma"}
        return [remark for about, remark in REMARKS.items() if used.intersection(about.split())]

    def convert(self, bars: Any) -> Converted:
        assets, library = bars.assets, self.library()
        market = PriceTables(assets, int(self.terms.execution is Execution.NEXT_OPEN))
        if self.features - {"short"}:
            market.bars  # noqa: B018 - converted now, as they will be needed
        return Converted([Arrays(one, library) for one in assets], market, bool(bars.symbols))

    def indicators(self, data: Converted, strategy: Strategy) -> tuple[Program, list[Features]]:
        program = strategy.program(data.assets[0].bars.decimals)
        return program, [asset.indicators(program) for asset in data.assets]

    def signals(
        self, data: Converted, strategy: Strategy, features: tuple[Program, list[Features]]
    ) -> Orders:
        program, each = features
        signals = [asset.signals(program, own) for asset, own in zip(data.assets, each, strict=True)]
        return orders.of(data.market, program, signals)

    def simulate(self, data: Converted, targets: Orders) -> Trades:
        return next(self._simulate(data, [targets]))

    def _simulate(self, data: Converted, chunk: Sequence[Orders]) -> Iterator[Trades]:
        """Candidates of one strategy, side by side."""
        market, first = data.market, chunk[0].program
        each = [one.arguments | shares.arguments(one.program, self.terms.quantity) for one in chunk]
        prices = orders.prices(market, first)
        arguments = {name: orders.joined([one[name] for one in each]) for name in each[0]} | prices
        cash = [float(one.program.cash) if shares.by_engine(first) else np.inf for one in chunk]
        records = self.records(data, arguments, cash, first.has_exits)
        self.applied = {
            "execution": Execution.NEXT_OPEN if market.lag else Execution.SAME_CLOSE,
            "both_levels": BothLevels.STOP_FIRST,
        } | (
            {
                first.sizing.value: first.share,
                "cash": Fraction(first.cash, 10 ** data.assets[0].bars.decimals),
            }
            if first.share
            else {"quantity": int(arguments["size"][0, 0])}
        )

        def again(one: Orders, size: Any) -> Trades:
            made = self.records(data, one.arguments | prices | {"size": size}, [np.inf], first.has_exits)
            return orders.trades(market, one.program, made)

        ends: Any = np.searchsorted(records["col"], range(1, len(chunk))) if len(chunk) > 1 else []
        for one, own in zip(chunk, np.split(records, ends), strict=True):
            trades = orders.trades(market, one.program, own)
            yield shares.settled(market, one, trades, partial(again, one)) if first.share else trades

    def extract(self, data: Converted, result: Trades) -> Fills:
        bar = result.row + ~result.stopped if data.market.lag else result.row
        if not data.portfolio:
            return as_fills(conversions.charged(bar, result.units, result.price, self.terms))
        order = np.argsort(bar * len(data.assets) + result.asset, kind="stable")
        fills = conversions.charged(bar[order], result.units[order], result.price[order], self.terms)
        return as_fills(fills) | {"symbol": result.asset[order]}

    def sweep(self, data: Converted, candidates: Sequence[Strategy], last_close: Any) -> Any:
        bars, rows = data.assets[0].bars, []
        kept: list[Features] = [{} for _ in data.assets]
        width = 1 if len(kept) > 1 else max(1, self.chunk_cells // len(bars))
        for start in range(0, len(candidates), width):
            chunk = []
            for candidate in candidates[start : start + width]:
                program = candidate.program(bars.decimals)
                features = [one.indicators(program, own) for one, own in zip(data.assets, kept, strict=True)]
                self.lap("indicators")
                chunk.append(self.signals(data, candidate, (program, features)))
                self.lap("signals")
            made = list(self._simulate(data, chunk))
            self.lap("simulate")
            fills = self.extract(data, Trades(*map(orders.joined, zip(*made, strict=True))))
            for begin, end in pairwise(accumulate((len(trades.row) for trades in made), initial=0)):
                rows.append(
                    summarise({name: column[begin:end] for name, column in fills.items()}, last_close)
                )
            self.lap("extract")
        return rows
