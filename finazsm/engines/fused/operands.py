"""The numbers that steps are given, worked out a column at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from fractions import Fraction
from functools import partial, reduce
from itertools import repeat
from operator import add, itemgetter
from typing import Any

from finazsm.engines.fused.ir_builder import Number
from finazsm.engines.fused.lowering import LATE
from finazsm.engines.fused.stages import Row
from finazsm.language.model import Strategy
from finazsm.language.primitives import PRIMITIVES
from finazsm.language.tree import Node, constant, walk

#: A value for each candidate, or one for them all. For a lone candidate, it may have one for each asset.
Column = list[Any]
FACTS: dict[str, Callable[[Any], float]] = {
    "float": float,
    "error": lambda exact: 0.0 if float(exact) == exact else float(exact - Fraction(float(exact))),
    "whole": lambda exact: float(round(exact)),
    "rest": lambda exact: float(exact - round(exact)),
}


def abreast(*columns: Column) -> list[Iterable[Any]]:
    count = max(map(len, columns))
    return [column if len(column) == count else repeat(column[0], count) for column in columns]


def each(function: Callable[..., Any], *columns: Column) -> Column:
    return list(map(function, *abreast(*columns)))


class Numbers:
    """Trees are known by their identity, because hashing one means hashing all of it."""

    def __init__(self, candidates: Sequence[Strategy], decimals: int) -> None:
        self.params, self.decimals = [candidate.params for candidate in candidates], decimals
        self._periods: dict[int, Column] = {}
        self._firsts: dict[int, Column] = {}
        self._starts: Mapping[Node, Column] = {}

    def given(self, starts: Mapping[Node, Column]) -> "Numbers":
        """For some data, on which these nodes are first defined at those bars of each asset."""
        twin = copy(self)
        twin._firsts, twin._starts = {}, starts
        return twin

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
        """The bar at which it is first defined, or without the data, the earliest that this can be."""
        if self._starts and node.op in LATE:
            return self._starts[node]
        if not node.args:
            return [0]
        if id(node) not in self._firsts:
            primitive, latest = PRIMITIVES[node.op], self.latest(node.args)
            own = self.period(node) if primitive.period else [0]
            if primitive.lag:
                own = [bars + primitive.lag for bars in own]
            self._firsts[id(node)] = (
                latest if own == [0] else own if latest == [0] else each(add, own, latest)
            )
        return self._firsts[id(node)]

    def latest(self, nodes: Iterable[Node]) -> Column:
        """The bar from which all are defined."""
        firsts = {id(column): column for column in map(self.first, nodes) if column != [0]}
        return each(max, *firsts.values()) if len(firsts) > 1 else next(iter(firsts.values()), [0])

    def __getitem__(self, number: Number) -> Column:
        fact, node, plus = number
        if fact == "period":
            return self.period(node)
        if fact == "first":
            return each(add, self.first(node), [plus]) if plus else self.first(node)
        scale = 10**self.decimals if node.op == "money" else 1
        return self.of(node.value, lambda exact: FACTS[fact](exact * scale))

    def shift(self, row: Row) -> Column:
        return reduce(partial(each, add), map(self.period, row.shifts), [0])
