"""The adapters that others are checked against: ORACLE, and CANONICAL, the indicators in plain NumPy."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Overflow
from functools import cache
from typing import Any

import numpy as np

from finazsm.engines.protocol import Adapter
from finazsm.errors import BadInput
from finazsm.language.expression import Scope
from finazsm.language.model import Strategy
from finazsm.language.primitives import WINDOWS
from finazsm.language.source import Source
from finazsm.language.tree import Node, bind, walk
from finazsm.market.bars import COLUMNS, Bars, Floats, Ints
from finazsm.oracle import broker, decisions, evaluator, operators, ties
from finazsm.runtime.arrays import Arrays, Features, Library
from finazsm.trading.contract import FILL_COLUMNS, INDICATORS, Indicator
from finazsm.trading.ledger import Fills


def _columns(bars: Bars) -> operators.Columns:
    others = {f"column {name}": column.data for name, column in bars.columns.items()}
    return {name: getattr(bars, name).data for name in COLUMNS} | others


def fill_columns(fills: Iterable[Sequence[int]], symbols: bool = False) -> Fills:
    """From rows of the FILL_COLUMNS and then the asset's place, which only a portfolio keeps."""
    names = (*FILL_COLUMNS, "symbol") if symbols else FILL_COLUMNS
    try:
        table = np.fromiter((fill[: len(names)] for fill in fills), np.dtype((np.int64, len(names))))
    except OverflowError:
        raise BadInput("A fill's size or fee is past 2^63. Use less cash, or fewer decimals.") from None
    return dict(zip(names, np.ascontiguousarray(table.T), strict=True))


@cache
def _templates(indicator: str) -> list[Node]:
    """A tree for each of the indicator's lines, in the params `period` and `k`."""
    lines = {name: Source(text) for name, text in INDICATORS[indicator].lines.items()}
    return [Scope(("period", "k"), lines).file.line(name).node for name in lines]


class _Backtest(broker.Backtest):
    def fills(self) -> Iterator[broker.Fill]:
        try:
            yield from super().fills()
        except Overflow:
            raise BadInput(
                "A line of the strategy grows past any number. Bound it with min and max."
            ) from None
        except RecursionError:
            raise BadInput("Too many lines of the strategy look back at each other. Simplify it.") from None


class Oracle(Adapter):
    def _task(self, data: Bars, strategy: Strategy) -> decisions.Task:
        file, terms = strategy.defined, self.terms
        trees = file.rules._asdict() | file.formulas._asdict()
        return decisions.Task(
            trees={key: tree for key, tree in trees.items() if tree},
            params=strategy.params,
            decimals=data.decimals,
            symbols=data.symbols,
            execution=terms.execution,
            lots=terms.quantity,
            lot=file.lot,
            fee_bps=terms.fee_bps,
            trail=file.trail,
            share=file.share,
            max_positions=file.max_positions,
            both_levels=file.both_levels,
            sizing=file.sizing,
            cash=file.cash,
            fee_per_unit=file.fee_per_unit,
            fee_minimum=file.fee_minimum,
        )

    def run(self, data: Bars, strategy: Strategy) -> broker.Backtest:
        return _Backtest(list(map(_columns, data.assets)), self._task(data, strategy))

    def fills(self, data: Bars, strategy: Strategy) -> Iterator[broker.Fill]:
        return self.run(data, strategy).fills()

    def near_ties(self, data: Bars, strategy: Strategy) -> Iterator[int]:
        return ties.near_ties(list(map(_columns, data.assets)), self._task(data, strategy))

    def backtest(self, data: Bars, strategy: Strategy) -> Fills:
        return fill_columns(self.fills(data, strategy), bool(data.symbols))

    def sweep(self, data: Bars, candidates: Sequence[Strategy], last_close: int | Ints) -> Any:
        marks = np.atleast_1d(last_close).tolist()
        return [broker.summary(self.fills(data, candidate), marks) for candidate in candidates]

    def values(self, data: Bars, indicator: Indicator) -> Sequence[Floats]:
        first, streams = evaluator.Evaluator(_columns(data), vars(indicator), 0).together(
            _templates(indicator.name)
        )
        table = np.full((len(data), len(streams)), np.nan)
        flat = (float(value) for row in evaluator.with_digits(zip(*streams, strict=True)) for value in row)
        table[first:] = np.fromiter(flat, np.float64).reshape(-1, len(streams))
        return list(table.T)


class Canonical(Adapter):
    def convert(self, bars: Bars) -> Arrays:
        return Arrays(bars, Library())

    def values(self, data: Arrays, indicator: Indicator) -> Sequence[Floats]:
        trees = [bind(tree, vars(indicator), 0) for tree in _templates(indicator.name)]
        known: Features = {node: data.evaluate(node, {}) for node in walk(trees) if node.op in WINDOWS}
        lines = [data.absolute(data.evaluate(tree, known)) for tree in trees]
        for line in lines:
            line[: indicator.first] = np.nan
        return lines
