"""The strategies that a plan names, and their candidates: the valid points of a grid, in a seeded order."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from math import prod
from typing import Any

from finazsm.errors import BadInput
from finazsm.language import lookup
from finazsm.language.model import Strategy
from finazsm.plan.entry import Grid, Span, Tuned
from finazsm.plan.schedule import shuffled

MAX_GRID = 1_000_000


def candidates(strategy: Strategy, axes: Mapping[str, Sequence[Any]]) -> tuple[Strategy, ...]:
    """Every distinct valid point. Shuffled, so that any K from the head spread over the whole grid."""
    if (size := prod(map(len, axes.values()))) > MAX_GRID:
        raise BadInput(f"The grid of {strategy.id} has {size:,} points. Keep it within {MAX_GRID:,}.")
    if strategy.definition and (unknown := set(axes) - set(known := strategy.params)):
        raise BadInput(f"{strategy.id} has no parameter {min(unknown)!r} to sweep. Use {', '.join(known)}.")
    valid = []
    for point in product(*(dict.fromkeys(axis) for axis in axes.values())):
        with suppress(BadInput):
            valid.append(strategy.tuned(dict(zip(axes, point, strict=True))))
    return tuple(shuffled(valid, strategy.id, by=lambda one: dict(one.params)))


class Strategies:
    """Reads each file once, so that all of a plan's cases have the same text."""

    def __init__(self, grids: Mapping[str, Grid]) -> None:
        self.grids, self.unused_grids = grids, dict.fromkeys(grids)
        self.read: dict[str, Strategy] = {}
        self.lists: dict[str, tuple[Strategy, ...]] = {}

    def with_defaults(self, name: str) -> Strategy:
        if name not in self.read:
            self.read[name] = Strategy.of(name)
        return self.read[name]

    def one(self, named: Tuned) -> Strategy:
        return self.with_defaults(named.id).tuned(named.params)

    def _axes(self, name: str) -> Mapping[str, Sequence[Any]]:
        """The plan's grid under any name of the strategy, or else the strategy's own."""
        strategy = self.with_defaults(name)
        plain = lookup.ids()[strategy.id] if strategy.built_in else name
        same = [key for key in self.grids if key in (name, strategy.id, plain)]
        if not same:
            return strategy.definition.grid if strategy.definition else {}
        key = name if name in same else same[0]
        self.unused_grids.pop(key, None)
        return {
            param: range(axis.first, axis.last + 1, axis.step) if isinstance(axis, Span) else axis
            for param, axis in self.grids[key].items()
        }

    def candidates(self, named: Tuned) -> tuple[Strategy, ...]:
        """A param that the user gave keeps that value in them all."""
        if (key := named.model_dump_json()) not in self.lists:
            axes, fixed = self._axes(named.id), {name: [value] for name, value in named.params.items()}
            self.lists[key] = candidates(self.with_defaults(named.id), {**axes, **fixed}) if axes else ()
        return self.lists[key]
