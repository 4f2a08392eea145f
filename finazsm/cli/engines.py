"""The commands that run engines without a campaign."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from finazsm.cli import workload
from finazsm.cli.data import with_read_options
from finazsm.cli.flags import AsPortfolio, Json, Quiet, TimeLimit
from finazsm.cli.workload import Executed, Params, StrategyId
from finazsm.errors import BadInput, say
from finazsm.reading.options import ReadOptions
from finazsm.trading.contract import Execution

ADAPTER_HELP = (
    "A name from `finazsm adapters`, or file.py:function. Add @VENV to run it in another environment."
)
USUAL_HELP = "By default pipeline, or fused for work that the pipeline cannot do."


@with_read_options
def compare(
    subject: Annotated[str, Argument(help=ADAPTER_HELP)],
    reference: Annotated[str, Argument(help="The adapter to measure it against.")],
    options: ReadOptions,
    strategy: StrategyId = workload.USUAL_STRATEGY,
    param: Params = None,
    execution: Executed = Execution.NEXT_OPEN,
    indicator: workload.Indicator = None,
    bars: workload.Bars = None,
    data: workload.Data = None,
    portfolio: AsPortfolio = False,
    candidates: workload.Candidates = None,
    cache_mode: workload.Mode = "WARM_DATA",
    allocator: workload.Allocator = "default",
    method: workload.Method = "auto",
    rounds: Annotated[int | None, Option(metavar="R", help="By default, sized from a first run.")] = None,
    quiet: Quiet = None,
    time_limit: TimeLimit = None,
    fail_above: Annotated[
        float | None, Option(metavar="X", help="Exit 1 if the whole interval lies above X.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure one adapter against another. The ratio is the subject's time over the reference's."""
    from finazsm.campaign.compare import compare, same_code
    from finazsm.cli import answers
    from finazsm.judge.stats import FEWEST_ROUNDS
    from finazsm.plan.settings import requested

    if fail_above is not None and not (
        0 < fail_above < math.inf and (rounds or FEWEST_ROUNDS) >= FEWEST_ROUNDS
    ):
        raise BadInput(
            f"--fail-above needs a positive ratio, like 1.05, and at least {FEWEST_ROUNDS} rounds."
        )
    work = workload.entry(
        strategy, param, execution, indicator, bars, portfolio, candidates, cache_mode, allocator
    )
    market, asked = workload.market(data, options, portfolio), requested(quiet, time_limit)
    outcome = compare(
        market, asked, subjects=[subject], reference=reference, rounds=rounds, method=method.lower(), **work
    )
    speedup = outcome.speedup
    if warning := same_code(outcome):
        say(f"warning: {warning}")
    for note in answers.notes(outcome):
        say(f"note: {note}")
    (say if as_json else print)(answers.comparison(outcome, data is None))
    if as_json:
        print(json.dumps(asdict(speedup) | {"sides": answers.sides(outcome)}, indent=1))
    regressed = fail_above is not None and speedup.low is not None and speedup.low > fail_above
    if regressed:
        say(f"Regression: the whole interval lies above {fail_above}.")
    raise typer.Exit(int(regressed or not speedup.published))


@with_read_options
def backtest(
    data: Annotated[Path, Option(metavar="FILE", help="The bars.")],
    options: ReadOptions,
    strategy: StrategyId = workload.USUAL_STRATEGY,
    param: Params = None,
    execution: Executed = Execution.NEXT_OPEN,
    portfolio: AsPortfolio = False,
    adapter: Annotated[str | None, Option(help=f"{ADAPTER_HELP} {USUAL_HELP}")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="By default, standard output.")] = None,
    time_limit: TimeLimit = None,
) -> None:
    """Run one backtest, and write its fills as CSV."""
    from finazsm.campaign.backtest import backtest, usual_adapter
    from finazsm.files import write_text
    from finazsm.plan.settings import requested

    if out and out.exists() and data.exists() and out.samefile(data):
        raise BadInput(f"--out {out} would overwrite the data. Choose another name.")
    named = workload.tuned(strategy, param)
    done = backtest(
        workload.market(data, options, portfolio),
        adapter or usual_adapter(strategy, execution, portfolio),
        requested(None, time_limit),
        strategies=[named],
        executions=[execution],
        portfolio=portfolio,
    )
    if done.csv is not None:
        if out:
            write_text(out, done.csv)
        else:
            print(done.csv, end="")
    say(done.remark)
    raise typer.Exit(int(not done.sound))


def adapters(as_json: Json = False) -> None:
    """List the adapters: which are installed, and what each supports."""
    from finazsm.engines.caveats import asides
    from finazsm.engines.listing import listing
    from finazsm.engines.registry import title

    rows = listing()
    if as_json:
        print(json.dumps([asdict(row) for row in rows], indent=1))
        return
    for row in rows:
        print(f"{row.name:<21}{title(row.name)}: {row.about}{f' ({row.version})' if row.version else ''}")
        print(f"{'':<21}{row.remedy or ', '.join(row.kinds) + ': ' + ', '.join(row.cache_modes)}")
    print("", *asides((row.name, ()) for row in rows), sep="\n")
    print("Names work in any letter case, and so do pipeline, nautilus, nautilus-rust and backtesting.py.")


def calibrate(
    comparisons: Annotated[int, Option(min=1, help="A/A comparisons.")] = 20,
    plantings: Annotated[int, Option(min=1, help="Comparisons for each planted slowdown.")] = 3,
    rounds: Annotated[int, Option(min=5, help="Rounds in each.")] = 10,
    bars: Annotated[int, Option(min=1_000)] = 200_000,
    method: workload.Method = "auto",
    as_json: Json = False,
) -> None:
    """Measure this machine's false-verdict rate, timer floor and smallest resolved difference."""
    from finazsm.campaign.calibrate import calibrate
    from finazsm.cli.answers import calibration

    found = calibrate(comparisons, plantings, rounds, bars, method.lower())
    print(json.dumps(asdict(found), indent=1) if as_json else calibration(found))
