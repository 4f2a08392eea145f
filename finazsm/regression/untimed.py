"""The untimed runs: one before measuring, for each side's answer, and one after, for why it is slower."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from finazsm.engines import environment
from finazsm.engines.programs.command import is_program
from finazsm.errors import BadInput
from finazsm.measure.messages import Request
from finazsm.measure.process import THREAD_VARIABLES, adapter_process, usable_cpus
from finazsm.plan.model import Case, Plan
from finazsm.plan.work import Output
from finazsm.regression import import_isolation, inside
from finazsm.regression.trees import Side, Trees

FUNCTIONS = 5
WORTH_NAMING = 0.01  # of the base's profiled time


@dataclass(frozen=True)
class Function:
    """Its time in one run under the profiler."""

    file: str
    name: str
    base_ns: int
    work_ns: int


@dataclass(frozen=True)
class Run:
    """What a side's untimed run found."""

    error: str | None = None
    loaded: dict[str, str] = field(default_factory=dict)  # modules and libraries, by path
    output: Output = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)
    drills: list[Any] = field(default_factory=list)  # as `conformance.answers` gives them
    seconds: dict[str, float] = field(default_factory=dict)  # under the profiler, by function


def runs(sides: Sequence[Side], plan: Plan, case: Case, data: Path, task: str) -> list[Run]:
    """One of `inside.TASKS`, on all these sides at once."""
    cpus = usable_cpus(plan.settings, case.cores)[-1 if task == "repeats" else 0 :]
    variables = os.environ | dict.fromkeys(THREAD_VARIABLES, str(case.cores))
    silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with ExitStack() as stack:
        started = []
        for side in sides:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=side.home)))
            (folder / "request.json").write_text(Request.of(plan, case, data, side.name).to_json())
            command = environment.command(side.adapter, inside.__name__, str(folder), str(side.home), task)
            process, _ = stack.enter_context(
                adapter_process(side.name, command, cpus, (), env=variables, **silent)
            )
            started.append((process, folder))
        return [_found(process, folder, plan) for process, folder in started]


def _found(process: subprocess.Popen[bytes], folder: Path, plan: Plan) -> Run:
    try:
        status = process.wait(plan.settings.time_limit_s)
    except subprocess.TimeoutExpired:
        return Run("hung, or needs more than the time limit (--time-limit)")
    if (found := folder / "found.json").exists():
        return Run(**json.loads(found.read_text()), output=dict(np.load(folder / "output.npz")))
    return Run(f"crashed with {f'signal {-status}' if status < 0 else f'exit status {status}'}")


def differing(trees: Trees, found: Sequence[Run]) -> list[str]:
    """The loaded files that differ between the sides, once each is seen to run and to load only its own."""
    digests = []
    for side, run in zip(trees.sides, found, strict=True):
        loaded = {Path(file).resolve(): name for file, name in run.loaded.items() if Path(file).is_file()}
        import_isolation.check(trees, side, loaded)
        if run.error:
            raise BadInput(trees.failure(side.adapter, run.error))
        digests.append(import_isolation.digests(side, loaded))
        if not digests[-1]:
            raise BadInput(
                f"{side.name} loads nothing from {side.title}, so no change there could show. Name an "
                "adapter that runs this repository's code, or give --build the command that builds it."
            )
    return sorted({name for name, _ in digests[0].items() ^ digests[1].items()})


def functions(trees: Trees, plan: Plan, case: Case, data: Path, repeats: bool) -> list[Function]:
    """Those whose time changed most, in repeats or a first run. None, if a side cannot be profiled."""
    if is_program(trees.work.name):
        return []
    groups = [[*trees.sides]] if repeats else [[side] for side in trees.sides]
    answers = [
        a for sides in groups for a in runs(sides, plan, case, data, "repeats" if repeats else "first_run")
    ]
    if any(answer.error for answer in answers):
        return []
    work, base = (_named(side, answer.seconds) for side, answer in zip(trees.sides, answers, strict=True))
    changes = {key: work.get(key, 0) - base.get(key, 0) for key in sorted(work | base)}
    largest = sorted(changes, key=lambda key: -abs(changes[key]))[:FUNCTIONS]
    return [
        Function(*key, base.get(key, 0), work.get(key, 0))
        for key in sorted(largest, key=lambda key: -changes[key])
        if abs(changes[key]) > WORTH_NAMING * sum(base.values())
    ]


def _named(side: Side, seconds: dict[str, float]) -> dict[tuple[str, str], int]:
    parts = ((key.rpartition(":"), round(value * 1e9)) for key, value in seconds.items())
    return {
        (import_isolation.own_name(side, Path(file)) or file, name): taken for (file, _, name), taken in parts
    }
