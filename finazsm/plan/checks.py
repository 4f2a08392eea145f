"""What is wrong with a plan as it was written: it is too large, or sets a field that has no effect."""

from collections.abc import Iterable, Iterator
from math import prod

from finazsm.errors import BadInput
from finazsm.plan.catalog import Entry, PlanSpec
from finazsm.plan.scenarios import SCENARIOS
from finazsm.plan.scenarios.cells import COMMON_FIELDS
from finazsm.plan.universe import Universe

MOST_CELLS = 100_000


def _read_by(entry: Entry) -> set[str]:
    reads = {*COMMON_FIELDS, *SCENARIOS[entry.scenario].reads}
    return reads | {"assets"} if entry.portfolio and "portfolio" in reads else reads


def check_size(spec: PlanSpec, universe: Universe) -> None:
    """From the lists' lengths alone, before anything is made. Each asset counts, in a portfolio too."""
    total = 0
    for entry in spec.matrix:
        values = {name: getattr(entry, name) for name in _read_by(entry)}
        counts = entry.asset_counts([1]) if values.pop("assets", None) else [1]
        assets = sum(min(count, len(universe.series) or count) for count in counts)
        total += assets * prod(len(value) or 1 for value in values.values() if isinstance(value, list))
    if total > MOST_CELLS:
        raise BadInput(
            f"The plan's lists and assets make {total:,} combinations, and a plan holds {MOST_CELLS:,}. "
            "Shorten them, or split the plan."
        )


def warnings(spec: PlanSpec, universe: Universe, unused_grids: Iterable[str]) -> Iterator[str]:
    for key in dict.fromkeys(spec.repeated_keys):
        yield f"The key {key!r} is given twice in one object, and only the last counts. Remove one."
    if spec.symbol is not None and universe.data is None:
        yield f"symbol is {spec.symbol!r}, but there is no data, so the bars are synthetic. Pass --data."
    for name in unused_grids:
        yield f"grids has {name!r}, but no sweep or walk-forward has that strategy. Check the name."
    for place, entry in enumerate(spec.matrix):
        scenario = SCENARIOS[entry.scenario]
        if unread := sorted(entry.model_fields_set - _read_by(entry)):
            yield (
                f"matrix[{place}]: {scenario.id} ({scenario.name}) ignores {', '.join(unread)}. "
                "docs/reference/plans.md says which scenario reads which field."
            )
