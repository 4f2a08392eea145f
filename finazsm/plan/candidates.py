"""A sweep's candidates: the valid points of a grid, in a seeded order."""

from contextlib import suppress
from itertools import product
from math import prod
from typing import Any

from finazsm.errors import BadInput
from finazsm.plan.catalog import Grid, Span
from finazsm.plan.schedule import shuffled
from finazsm.trading.contract import RULES, Strategy

MAX_GRID = 1_000_000


def candidates(strategy: str, grid: Grid) -> list[dict[str, Any]]:
    """Every distinct valid point. Shuffled, so that any K from the head spread over the whole grid."""
    axes = {
        name: range(axis.first, axis.last + 1, axis.step) if isinstance(axis, Span) else sorted(set(axis))
        for name, axis in grid.items()
    }
    if (size := prod(map(len, axes.values()))) > MAX_GRID:
        raise BadInput(f"The grid of {strategy} has {size:,} points. Keep it within {MAX_GRID:,}.")
    if strategy in RULES and (unknown := set(axes) - set(known := RULES[strategy].defaults)):
        raise BadInput(f"The grid of {strategy} names {min(unknown)!r}. Use {', '.join(known)}.")
    valid = []
    for point in product(*axes.values()):
        with suppress(BadInput):
            valid.append(dict(Strategy.of(strategy, **dict(zip(axes, point, strict=True))).params))
    return shuffled(valid, strategy)
