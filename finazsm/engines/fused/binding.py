"""Binds a lowered strategy to its candidates' numbers: the steps, where each row lies, and the accounts.

Everything is worked out a column at a time, a value for each candidate, and candidates that give a
stage the same operands share one step.
"""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import partial, reduce
from itertools import chain, repeat
from operator import add, itemgetter
from typing import Any

import numpy as np

from finazsm.engines.fused.ir_builder import Number
from finazsm.engines.fused.layout import BEHIND, BEYOND, BOOK, MOST, SCRATCH, SIGNALS, WORD
from finazsm.engines.fused.lowering import Lowered, Row
from finazsm.engines.fused.memory import address, state_of
from finazsm.errors import BadInput
from finazsm.language.model import Strategy
from finazsm.language.primitives import PRIMITIVES
from finazsm.language.tree import Node, constant, walk
from finazsm.trading.contract import BothLevels

#: A value for each candidate, or one for them all.
Column = list[Any]
#: Bars in a block, and half as many for a portfolio. A sweep's rows are too many for the nearest cache
#: anyway, so it saves calls instead.
BLOCK, SWEEP_BLOCK = 512, 1024
FACTS: dict[str, Callable[[Any], float]] = {
    "float": float,
    "error": lambda exact: 0.0 if float(exact) == exact else float(exact - Fraction(float(exact))),
    "whole": lambda exact: float(round(exact)),
    "rest": lambda exact: float(exact - round(exact)),
}


def _abreast(*columns: Column) -> list[Iterable[Any]]:
    count = max(map(len, columns))
    return [column if len(column) == count else repeat(column[0], count) for column in columns]


def _each(function: Callable[..., Any], *columns: Column) -> Column:
    return list(map(function, *_abreast(*columns)))


def _rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def overflow() -> BadInput:
    return BadInput(
        f"FUSED counts money in 64 bits, and here an order, the cash or the fees come near {MOST:.1e} ticks. "
        "Pass a smaller --decimals, or trade fewer units or less cash."
    )


def ratio(what: str, value: int | Fraction) -> tuple[int, int]:
    if max(value.numerator, value.denominator) >= MOST // 4:
        raise BadInput(
            f"FUSED keeps {what} in 64 bits, and {float(value)!r} has too many decimals. Round it."
        )
    return value.numerator, value.denominator


class Numbers:
    """Trees are known by their identity, because hashing one means hashing all of it."""

    def __init__(self, candidates: Sequence[Strategy], decimals: int) -> None:
        self.params, self.decimals = [candidate.params for candidate in candidates], decimals
        self._periods: dict[int, Column] = {}
        self._firsts: dict[int, Column] = {}

    def of(self, tree: Node, fact: Callable[[Any], Any]) -> Column:
        """A fact about a constant's exact value, worked out once for each setting of its parameters."""
        if len(self.params) == 1 or not (
            names := [node.value for node in walk([tree]) if node.op == "param"]
        ):
            return [fact(constant(tree, self.params[0]))]
        keys = list(map(itemgetter(*names), self.params))
        settings = dict(zip(keys, self.params, strict=True))
        found = {key: fact(constant(tree, params)) for key, params in settings.items()}
        return list(map(found.__getitem__, keys if len(found) > 1 else keys[:1]))

    def period(self, node: Node) -> Column:
        if id(node) not in self._periods:
            self._periods[id(node)] = self.of(node.value, int)
        return self._periods[id(node)]

    def first(self, node: Node) -> Column:
        """The bar at which it is first defined."""
        if not node.args:
            return [0]
        if id(node) not in self._firsts:
            primitive, latest = PRIMITIVES[node.op], self.latest(node.args)
            own = self.period(node) if primitive.period else [0]
            if primitive.lag:
                own = [bars + primitive.lag for bars in own]
            self._firsts[id(node)] = (
                latest if own == [0] else own if latest == [0] else _each(add, own, latest)
            )
        return self._firsts[id(node)]

    def latest(self, nodes: Iterable[Node]) -> Column:
        """The bar from which all are defined."""
        firsts = {id(column): column for column in map(self.first, nodes) if column != [0]}
        return _each(max, *firsts.values()) if len(firsts) > 1 else next(iter(firsts.values()), [0])

    def __getitem__(self, number: Number) -> Column:
        fact, node, plus = number
        if fact == "period":
            return self.period(node)
        if fact == "first":
            return _each(add, self.first(node), [plus]) if plus else self.first(node)
        scale = 10**self.decimals if node.op == "money" else 1
        return self.of(node.value, lambda exact: FACTS[fact](exact * scale))

    def shift(self, row: Row) -> Column:
        return reduce(partial(_each, add), map(self.period, row.shifts), [0])


class Binding:
    def __init__(self, lowered: Lowered, candidates: Sequence[Strategy], decimals: int, assets: int) -> None:
        self.lowered, self.assets, self.numbers = lowered, assets, Numbers(candidates, decimals)
        self.starts: Column = self.numbers.latest(lowered.roots)  # each candidate's first deciding bar
        kept, widest = dict.fromkeys(lowered.stages, BEHIND), 0
        for stage in lowered.stages.values():
            window = max(self.numbers.period(stage.window)) if stage.window else 0
            widest = max(widest, window)
            for row in stage.reads:
                if window or row.shifts:
                    behind = _rounded_up(max(self.numbers.shift(row)) + window + BEHIND, BEHIND)
                    kept[row.stage] = max(kept[row.stage], behind)
        # A block pays for moving and rereading what is kept, so it is never much shorter than that.
        usual = (SWEEP_BLOCK if len(candidates) > 1 else BLOCK) // min(assets, 2)
        self.block = max(usual, _rounded_up(max(kept.values()) // 2, WORD))
        scratch = 16 * (self.block + widest + BEYOND) if widest else self.block  # for a window, or for turns
        self.arena_size = SCRATCH + _rounded_up(scratch, WORD)
        self._offsets: dict[int, Column] = {}
        self._strides: dict[int, int] = {}
        self._steps: list[float] = []
        self._slides: list[int] = []
        for number, behind in kept.items():
            self._place(number, behind)
        self.steps, self.slides = np.array(self._steps, np.float64), np.array(self._slides, np.int64)
        self.books = self._books(candidates, decimals)
        if self.books[0, BOOK.index("cash")] >= MOST:
            raise overflow()
        fields = {name: self.offsets(getattr(lowered, name))[0] for name in ("highs", "lows", "closes")} | {
            "block": self.block,
            "arena_size": self.arena_size,
            "assets": assets,
            "broker": lowered.broker,
            "high_first": candidates[0].defined.both_levels is BothLevels.HIGH_FIRST,
        }
        for name, table in (("steps", self.steps), ("slides", self.slides)):
            fields[name] = address(table)
            fields[f"{name}_end"] = fields[name] + table.nbytes
        self.blank, self.parts, self.pointers = state_of(fields, self.books, assets)

    def offsets(self, row: Row | None) -> Column:
        if row is None:
            return [0]
        if not (row.part or row.shifts):
            return self._offsets[row.stage]
        part = row.part * self._strides[row.stage]
        return _each(lambda at, bars: at + part - 8 * bars, self._offsets[row.stage], self.numbers.shift(row))

    def _place(self, number: int, behind: int) -> None:
        """Give each distinct step of a stage its rows, at the end of the arena."""
        stage = self.lowered.stages[number]
        columns = [*map(self.offsets, stage.reads), *map(self.numbers.__getitem__, stage.numbers)]
        if stage.parts:
            first, stride = self.arena_size + 8 * behind, 8 * (behind + self.block + BEYOND)
        else:
            first, stride = self.arena_size, _rounded_up((self.block + WORD) // 8 * len(SIGNALS), WORD)
        parts = stage.parts or 1
        head = stage.function, parts + len(columns)
        if sum(map(len, columns)) == len(columns):
            rows = range(first, first + parts * stride, stride)
            self._steps += chain(head, rows, *columns)
            self._offsets[number] = [first]
        else:
            operands = list(zip(*_abreast(*columns), strict=True))
            distinct = sorted(set(operands))  # neighbours then read the same rows, which stay in the cache
            rows = range(first, first + len(distinct) * parts * stride, stride)
            written = (rows[part::parts] for part in range(parts))
            table = zip(*map(repeat, head), *written, *zip(*distinct, strict=True), strict=False)
            self._steps += chain.from_iterable(table)
            self._offsets[number] = list(map(dict(zip(distinct, rows[::parts], strict=True)).get, operands))
        if stage.parts:
            self._slides += chain.from_iterable(zip(rows, repeat(behind)))
        self._strides[number] = stride
        self.arena_size += len(rows) * stride

    def _books(self, candidates: Sequence[Strategy], decimals: int) -> np.ndarray:
        lowered, definition = self.lowered, candidates[0].defined
        columns = {name: self.offsets(getattr(lowered, name)) for name in ("signals", "stops", "targets")}
        columns["start"] = self.starts
        for name in ("trail", "share"):
            if tree := getattr(definition, name):
                ratios = self.numbers.of(tree, partial(ratio, f"a {name}"))
                columns[f"{name}_top"], columns[f"{name}_bottom"] = map(list, zip(*ratios, strict=True))
        if definition.share:
            columns["cash"] = [min(int(definition.cash * 10**decimals), MOST)]
        if len(candidates) == 1:
            return np.array([[columns.get(name, [0])[0] for name in BOOK]], np.int64)
        books = np.zeros((len(candidates), len(BOOK)), np.int64)
        for name, column in columns.items():
            books[:, BOOK.index(name)] = column
        return books
