"""`finazsm regress`."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from finazsm.cli import workload
from finazsm.cli.data import with_read_options
from finazsm.cli.flags import AsPortfolio, Json, TimeLimit
from finazsm.cli.terminal import paragraphs, table
from finazsm.errors import BadInput, say
from finazsm.reading.options import ReadOptions
from finazsm.trading.contract import Execution

STATUS = {"pass": 0, "slower": 1, "different": 1, "inconclusive": 3}


@with_read_options
def regress(
    adapter: Annotated[str, Argument(help="file.py:function. Add @VENV to run it in another environment.")],
    base: Annotated[str, Option(metavar="REF", help="A branch, tag or commit.")],
    options: ReadOptions,
    build: Annotated[str | None, Option(metavar="COMMAND", help="Run by sh in each side's tree.")] = None,
    fail_above: Annotated[float, Option(metavar="X", help="The threshold, as a ratio of times.")] = 1.05,
    budget: Annotated[str, Option(metavar="TIME", help="For measuring, like 90s or 5m.")] = "2m",
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Write a summary there.")] = None,
    plan: Annotated[Path | None, Option(metavar="FILE", help="A plan file, for several workloads.")] = None,
    strategy: workload.StrategyId = workload.USUAL_STRATEGY,
    param: workload.Params = None,
    execution: workload.Executed = Execution.NEXT_OPEN,
    indicator: workload.Indicator = None,
    bars: workload.Bars = None,
    data: workload.Data = None,
    portfolio: AsPortfolio = False,
    candidates: workload.Candidates = None,
    cache_mode: workload.Mode = "WARM_DATA",
    allocator: workload.Allocator = "default",
    method: workload.Method = "auto",
    time_limit: TimeLimit = None,
    as_json: Json = False,
) -> None:
    """Measure the working tree against a git revision.

    Exits 0 for pass, 1 for slower or different, and 3 for inconclusive.
    """
    from finazsm.campaign.process_lifetime import exit_on_sigterm
    from finazsm.plan.catalog import one_entry
    from finazsm.plan.market import Market
    from finazsm.plan.settings import requested, seconds
    from finazsm.regression import summary, trees, workloads
    from finazsm.regression.check import Checker
    from finazsm.regression.costs import Limits

    if not 0.5 <= fail_above < math.inf:
        raise BadInput(
            f"--fail-above is {fail_above:g}. Give a ratio of at least 0.5, like 1.05 for 5 % slower."
        )
    budget_s, asked = seconds(budget, "--budget"), requested(None, time_limit)
    if markdown and (markdown.is_dir() or not markdown.parent.is_dir()):
        raise BadInput(f"--markdown {markdown}: give a file's name, in a folder that exists.")
    entry = workload.entry(
        strategy, param, execution, indicator, bars, portfolio, candidates, cache_mode, allocator
    )
    spec = one_entry(subjects=[adapter], method=method, **entry)  # which checks the flags, also with a plan
    if plan is None:
        market = workload.market(data, options, portfolio)
    elif entry != workload.entry():
        raise BadInput("--plan says what to run, so put the workload's other flags in its file.")
    else:
        spec, market = workloads.read(plan), Market.open(str(data) if data else None, options)
    exit_on_sigterm()  # a cancelled job leaves no trees behind
    with (
        trees.prepared(adapter, base, build) as both,
        workloads.planned(spec, both, market, asked, method) as (frozen, folder),
    ):
        check = Checker(
            both,
            frozen,
            folder,
            Limits(fail_above, max(fail_above, 1.3), max(fail_above, 1.25), 1.15),
            method == "auto",
        ).check(budget_s)
    parts = [table(one[0], one[1:]) if isinstance(one, list) else one for one in summary.blocks(check)]
    (say if as_json else print)(
        "\n\n".join([*parts, paragraphs([f"{check.decision}: {summary.sentence(check)}"])])
    )
    if as_json:
        print(json.dumps(summary.as_json(check), indent=1))
    if markdown:
        markdown.write_text(summary.markdown(check), encoding="utf-8")  # in place: it may be a job's own file
    raise typer.Exit(STATUS[check.decision])
