"""Whether the working tree does what the base does. It is checked, untimed, before any round is spent."""

from dataclasses import dataclass
from functools import cache, partial
from itertools import repeat
from pathlib import Path

from finazsm.engines import figures
from finazsm.errors import BadInput
from finazsm.judge import parity
from finazsm.language.conformance_drills import drills
from finazsm.market.bars import load
from finazsm.plan.model import Case, Plan
from finazsm.regression import untimed
from finazsm.regression.trees import Trees
from finazsm.regression.untimed import Run

NAMES = "the working tree", "the base"
MOST_SHOWN = 8


@dataclass(frozen=True)
class Behaviour:
    differing: list[str]  # the loaded files that differ between the sides
    difference: str | None  # between their answers. Its first line stands alone
    figures: dict[str, tuple[float, float | None]]  # those that changed: the base's, and the working tree's


def checked(trees: Trees, plan: Plan, case: Case, data: Path, with_drills: bool) -> Behaviour:
    bars, task = cache(partial(load, data)), "drills" if with_drills else "answer"

    def difference(work: Run, base: Run) -> str | None:
        fills = parity.divergence(case.work, work.output, base.output, bars, NAMES)
        return fills or _in_figures(work, base) or _in_drills(work, base)

    work, base = untimed.runs(trees.sides, plan, case, data, task)
    differing = untimed.differing(trees, (work, base))
    if found := difference(work, base):
        (again,) = untimed.runs([trees.base], plan, case, data, task)
        if fickle := again.error or difference(again, base):
            raise unrepeatable(trees, fickle)
    return Behaviour(differing, found, figures.changed(base.figures, work.figures))


def unrepeatable(trees: Trees, account: str) -> BadInput:
    return BadInput(
        f"{trees.base.adapter} does not agree with itself, so nothing can be held to it: "
        f"{account.splitlines()[0].rstrip('.')}. Seed what is random in it, and keep no answers."
    )


def _in_figures(work: Run, base: Run) -> str | None:
    moved = [
        f"{name} went from {old:.10g} to {new:.10g}" if new is not None else f"{name} is gone"
        for name, (old, new) in figures.changed(base.figures, work.figures).items()
    ]
    more = [f"and {len(moved) - MOST_SHOWN} more"] * (len(moved) > MOST_SHOWN)
    return (
        "\n".join([f"the fills are the same, but {moved[0]}", *moved[1:MOST_SHOWN], *more]) if moved else None
    )


def _in_drills(work: Run, base: Run) -> str | None:
    """A drill that the base could not run holds the working tree to nothing."""
    for drill, new, old in zip(
        drills(), work.drills or repeat({"crashed": "It crashed"}), base.drills, strict=False
    ):
        if isinstance(old, list) and new != old:
            now = "; ".join(new) or "none" if isinstance(new, list) else next(iter(new.values()))
            return (
                f"the fills are the same, but not in the conformance case {drill.name}\n{drill.question}.\n"
                f"Fills (bar: units @ price) of the base: {'; '.join(old) or 'none'}\n"
                f"Of the working tree: {now}"
            )
    return None
