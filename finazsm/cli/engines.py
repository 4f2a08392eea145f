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
from finazsm.cli.flags import AsPortfolio, Json, Quiet, TimeLimit
from finazsm.errors import BadInput, say
from finazsm.reading.options import ReadOptions
from finazsm.trading.contract import Execution

if TYPE_CHECKING:
    from finazsm.plan.market import Market

ADAPTER_HELP = (
    "A name from `finazsm adapters`, or file.py:function. Add @VENV to run it in another environment."
)
STRATEGY_HELP = "A name from `finazsm strategies`, or a .toml file."
USUAL_HELP = "By default VTA_PIPELINE, or FUSED for work that the pipeline cannot do."
StrategyId = Annotated[str, Option(metavar="NAME_OR_FILE", help=STRATEGY_HELP)]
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


def _market(data: Path | None, options: ReadOptions, portfolio: bool = False) -> "Market":
    from finazsm.plan.market import Market

    if data is None:
        return Market()
    from finazsm.reading.read import read_all, read_series

    series = read_all(data, options) if portfolio else [read_series(data, options)]
    for note in dict.fromkeys(note for one in series for note in one.notes):
        say(f"note: {note}")
    market = Market(str(data), series, options)
    shared = market.shared_length(list(market.series)) if portfolio else None
    if shared and (lost := sum(len(one.bars) - shared for one in series)):
        say(f"note: The {len(series)} assets share {shared:,} timestamps; {lost:,} other bars are left out.")
    return market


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
    portfolio: AsPortfolio = False,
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
    if indicator and (candidates is not None or portfolio):
        raise BadInput("--indicator compares one indicator, so leave out --candidates and --portfolio.")
    work: dict[str, Any] = {"scenario": "B01", "indicators": [indicator]}
    if not indicator:
        work = {"strategies": [_strategy(strategy, param)], "executions": [execution], "portfolio": portfolio}
        work |= {} if candidates is None else {"scenario": "B06", "candidates": [candidates]}
    outcome = compare(
        _market(data, options, portfolio),
        requested(quiet, time_limit),
        subjects=[subject],
        reference=reference,
        bars=["all" if bars is None else bars],
        cache_modes=[cache_mode],
        allocator=allocator,
        rounds=rounds,
        **work,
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
    named = _strategy(strategy, param)
    done = backtest(
        _market(data, options, portfolio),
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
