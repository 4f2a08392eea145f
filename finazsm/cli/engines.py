"""The commands that run engines without a campaign."""

import json
import math
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from finazsm.cli.data import with_read_options
from finazsm.cli.flags import Json, Quiet, TimeLimit
from finazsm.errors import BadInput, say
from finazsm.reading.options import ReadOptions
from finazsm.trading.contract import Execution

if TYPE_CHECKING:
    from finazsm.plan.market import Market

ADAPTER_HELP = (
    "A name from `finazsm adapters`, or file.py:function. Add @VENV to run it in another environment."
)
StrategyId = Annotated[str, Option(help="P01, P02, P04, P06, P11, or one of your own.")]
Params = Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="A strategy's parameter; repeatable.")]
Executed = Annotated[Execution, Option(help="When a target fills.")]


def _strategy(name: str, settings: list[str] | None) -> dict[str, Any]:
    params: dict[str, Any] = {}
    for setting in settings or []:
        key, equals, text = setting.partition("=")
        if not (key and equals):
            raise BadInput(f"--param {setting}: write it like --param fast=10.")
        params[key] = text
        with suppress(ValueError):
            params[key] = json.loads(text)
    return {"id": name, "params": params}


def _market(data: Path | None, options: ReadOptions) -> "Market":
    from finazsm.plan.market import Market

    if data is None:
        return Market()
    from finazsm.reading.read import read_series

    series = read_series(data, options)
    for note in series.notes:
        say(f"note: {note}")
    return Market(str(data), [series])


@with_read_options
def compare(
    subject: Annotated[str, Argument(help=ADAPTER_HELP)],
    reference: Annotated[str, Argument(help="The adapter to measure it against.")],
    options: ReadOptions,
    strategy: StrategyId = "P01",
    param: Params = None,
    execution: Executed = Execution.NEXT_OPEN,
    indicator: Annotated[str | None, Option(help="Compare on this indicator, not on a backtest.")] = None,
    bars: Annotated[
        int | None, Option(metavar="N", help="The first N. By default 100,000, or all of --data.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="Your own bars.")] = None,
    candidates: Annotated[int | None, Option(metavar="K", help="Compare on a sweep of K candidates.")] = None,
    cache_mode: Annotated[str, Option(help="What is prepared, and what is timed.")] = "WARM_DATA",
    allocator: Annotated[str, Option(metavar="default|raised", help="malloc's thresholds.")] = "default",
    rounds: Annotated[int | None, Option(metavar="R", help="By default 20, or 5 for a large case.")] = None,
    quiet: Quiet = None,
    time_limit: TimeLimit = None,
    fail_above: Annotated[
        float | None, Option(metavar="X", help="Exit 1 if the whole interval lies above X.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure one adapter against another. The ratio is the subject's time over the reference's."""
    from finazsm.campaign.compare import compare
    from finazsm.cli.answers import comparison
    from finazsm.judge.stats import FEWEST_ROUNDS
    from finazsm.plan.settings import requested

    if fail_above is not None and not (
        0 < fail_above < math.inf and (rounds or FEWEST_ROUNDS) >= FEWEST_ROUNDS
    ):
        raise BadInput(
            f"--fail-above needs a positive ratio, like 1.05, and at least {FEWEST_ROUNDS} rounds."
        )
    if candidates is not None and (param or indicator):
        raise BadInput("--candidates sweeps a strategy's grid, so leave out --param and --indicator.")
    outcome = compare(
        _market(data, options),
        requested(quiet, time_limit),
        scenario="B01" if indicator else "B02" if candidates is None else "B06",
        subjects=[subject],
        reference=reference,
        bars=["all" if bars is None else bars],
        strategies=[_strategy(strategy, param)],
        executions=[execution],
        indicators=[indicator or "sma"],
        candidates=[1 if candidates is None else candidates],
        cache_modes=[cache_mode],
        allocator=allocator,
        rounds=rounds,
    )
    speedup = outcome.speedup
    (say if as_json else print)(comparison(outcome))
    if as_json:
        print(json.dumps(asdict(speedup), indent=1))
    if not outcome.case.has_oracle:
        say(f"note: {strategy} has no oracle, so parity is only the two sides against each other.")
    if speedup.contaminated and not speedup.published:
        say("note: stop whatever else is running, or pass --quiet warn to publish it with a mark.")
    regressed = fail_above is not None and speedup.low is not None and speedup.low > fail_above
    if regressed:
        say(f"Regression: the whole interval lies above {fail_above}.")
    raise typer.Exit(int(regressed or not speedup.published))


@with_read_options
def backtest(
    data: Annotated[Path, Option(metavar="FILE", help="The bars.")],
    options: ReadOptions,
    strategy: StrategyId = "P01",
    param: Params = None,
    execution: Executed = Execution.NEXT_OPEN,
    adapter: Annotated[str, Option(help=ADAPTER_HELP)] = "VTA_PIPELINE",
    out: Annotated[Path | None, Option(metavar="FILE", help="By default, standard output.")] = None,
    time_limit: TimeLimit = None,
) -> None:
    """Run one backtest, and write its fills as CSV."""
    from finazsm.campaign.backtest import backtest
    from finazsm.files import write_text
    from finazsm.plan.settings import requested

    if out and out.exists() and data.exists() and out.samefile(data):
        raise BadInput(f"--out {out} would overwrite the data. Choose another name.")
    done = backtest(
        _market(data, options), adapter, _strategy(strategy, param), execution, requested(None, time_limit)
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
    from finazsm.adapters.listing import listing

    rows = listing()
    if as_json:
        print(json.dumps([asdict(row) for row in rows], indent=1))
        return
    for row in rows:
        print(f"{row.name:<21}{row.about}{f' ({row.version})' if row.version else ''}")
        print(f"{'':<21}{row.remedy or ', '.join(row.kinds) + ': ' + ', '.join(row.cache_modes)}")


def calibrate(
    comparisons: Annotated[int, Option(min=1, help="A/A comparisons.")] = 20,
    plantings: Annotated[int, Option(min=1, help="Comparisons for each planted slowdown.")] = 3,
    rounds: Annotated[int, Option(min=5, help="Rounds in each.")] = 10,
    bars: Annotated[int, Option(min=1_000)] = 200_000,
    as_json: Json = False,
) -> None:
    """Measure this machine's false-verdict rate, timer floor and smallest resolved difference."""
    from finazsm.campaign.calibrate import calibrate
    from finazsm.cli.answers import calibration

    found = calibrate(comparisons, plantings, rounds, bars)
    print(json.dumps(asdict(found), indent=1) if as_json else calibration(found))
