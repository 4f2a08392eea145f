"""The plan of a regression check: every workload, with the working tree against the base."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import Field

from finazsm.engines import environment
from finazsm.errors import BadInput
from finazsm.market.bars import save
from finazsm.plan.build import build
from finazsm.plan.catalog import Entry, PlanSpec, read_model
from finazsm.plan.model import Case, Plan
from finazsm.plan.settings import settings
from finazsm.plan.universe import Universe
from finazsm.plan.wording import about, facets
from finazsm.regression.trees import Trees


class Workloads(Entry):
    subjects: list[str] = Field([])


class WorkloadsFile(PlanSpec):
    """A plan file that need name no adapter."""

    matrix: list[Workloads]  # type: ignore[assignment]


def read(path: Path) -> PlanSpec:
    if not (spec := read_model(path, WorkloadsFile)).matrix:
        raise BadInput(f'{path}: the matrix is empty. Give it an entry, like {{"bars": [100000]}}.')
    return spec


def _check_adapter(trees: Trees) -> None:
    """Planning does not say which side it could not load."""
    for side in trees.sides:
        try:
            environment.abilities(side.adapter)
        except environment.CannotRun as error:
            raise BadInput(trees.failure(side.adapter, error.cause)) from None
        except BadInput:
            if side is trees.base:
                raise BadInput(trees.not_in_base(side.name)) from None
            raise


@contextmanager
def planned(
    spec: PlanSpec, trees: Trees, universe: Universe, asked: dict[str, Any], method: str = "auto"
) -> Iterator[tuple[Plan, Path]]:
    """The plan, and the folder of its slices. The budget decides the rounds, so one is planned."""
    sides = {"subjects": [trees.work.adapter], "reference": trees.base.adapter, "rounds": 1, "method": method}
    spec = spec.model_copy(update={"matrix": [entry.model_copy(update=sides) for entry in spec.matrix]})
    with TemporaryDirectory(dir=trees.work.home.parent) as folder:
        try:
            plan = build(
                spec,
                universe,
                settings("warn", asked),
                lambda part, bars: save(bars, Path(folder, part.id)),
                control=False,
            )
        except BadInput:
            _check_adapter(trees)
            raise
        if plan.declarations:  # a check that left a workload out would pass for one that covered it
            raise BadInput(f"{plan.declarations[0].reason} Change that workload, or leave it out.")
        if untimed := [case.scenario for case in plan.cases if not case.timed]:
            raise BadInput(f"{untimed[0]} gives no times. Use B02, which checks the fills too.")
        yield plan, Path(folder)


def titles(plan: Plan, cases: list[Case]) -> list[str]:
    return [
        about(facets(case, plan.slices[case.slice].synthetic, plan.slices[case.slice].start))
        for case in cases
    ]
