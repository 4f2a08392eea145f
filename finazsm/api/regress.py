"""`regress`: a repository's working tree against one of its revisions."""

import os
from dataclasses import dataclass
from typing import Any

from finazsm.answer import Answer
from finazsm.api import options
from finazsm.api.inputs import inputs, limits_of
from finazsm.errors import BadInput
from finazsm.judge.sequential import Decision
from finazsm.plan.catalog import one_entry
from finazsm.plan.settings import seconds
from finazsm.plan.universe import Universe
from finazsm.regression import summary, trees, workloads
from finazsm.regression.check import TreeComparison
from finazsm.regression.costs import Limits

FIRST_RUN, STARTUP = 1.3, 1.25  # their usual thresholds, since one run and one start are noisier than repeats
STATUS = {Decision.PASS: 0, Decision.SLOWER: 1, Decision.DIFFERENT: 1, Decision.INCONCLUSIVE: 3}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RegressionResult(Answer):
    outcome: str  # pass, slower, different or inconclusive
    summary: str
    worse: list[str]  # among repeats, first_run, startup and memory
    adapter: str
    base: str  # the commit
    threshold: float
    thresholds: Limits
    error_rate: float
    changed: list[str]  # the files that differ between the trees
    differing: list[str]  # those that were loaded, and differ after the build
    workloads: list[dict[str, Any]]


def answer(adapter: Any, base: str, data: Any, asked: options.Regress) -> RegressionResult:
    if not isinstance(adapter, str | os.PathLike):
        raise BadInput('Each revision runs its own copy of the adapter, so name it as "file.py:function".')
    limits = Limits(
        asked.fail_above,
        asked.fail_first_run_above or max(FIRST_RUN, asked.fail_above),
        asked.fail_startup_above or max(STARTUP, asked.fail_above),
        asked.fail_memory_above,
    )
    budget_s, method = seconds(str(asked.budget), "--budget"), asked.method.lower()
    with inputs() as given:
        if asked.plan is None:
            universe, portfolio = given.universe(data, asked)
            spec = one_entry(subjects=[str(adapter)], **given.entry(asked, portfolio))
        elif given.entry(asked, asked.portfolio) != given.entry(options.Regress(method=method), False):
            raise BadInput("--plan says what to run, so put the workload's other flags in its file.")
        else:
            one_entry(subjects=[str(adapter)], method=method)  # which checks the method
            path = given.data(data)
            spec, universe = (
                workloads.read(asked.plan),
                Universe.open(str(path) if path else None, asked.reading),
            )
        with (
            trees.prepared(str(adapter), str(base), asked.build) as both,
            workloads.planned(spec, both, universe, limits_of(asked), method) as (plan, folder),
        ):
            check = TreeComparison(both, plan, folder, limits, method == "auto").check(budget_s)
    if asked.markdown:  # in place, since it may be a CI job's own file
        asked.markdown.write_text(summary.markdown(check), encoding="utf-8")
    parts = [*summary.parts(check), f"{check.decision}: {summary.sentence(check)}"]
    return RegressionResult(
        parts=parts, notes=given.notes, exit_status=STATUS[check.decision], **summary.fields_of(check)
    )
