"""The flags that say what to run, for every command that takes one workload."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from finazsm.errors import BadInput, say
from finazsm.reading.options import ReadOptions
from finazsm.trading.contract import Execution

if TYPE_CHECKING:
    from finazsm.plan.market import Market

USUAL_STRATEGY = "ema-cross"
STRATEGY_HELP = "A name from `finazsm strategies`, or a .toml file."
StrategyId = Annotated[str, Option(metavar="NAME_OR_FILE", help=STRATEGY_HELP)]
Params = Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="A strategy's parameter; repeatable.")]
Executed = Annotated[Execution, Option(help="When a target fills.")]
Indicator = Annotated[str | None, Option(help="Compare on this indicator, not on a backtest.")]
Bars = Annotated[int | None, Option(metavar="N", help="The first N. By default 100,000, or all of --data.")]
Data = Annotated[Path | None, Option(metavar="FILE", help="Your own bars.")]
Candidates = Annotated[int | None, Option(metavar="K", help="Compare on a sweep of K candidates.")]
Mode = Annotated[str, Option(help="What is prepared, and what is timed.")]
Allocator = Annotated[str, Option(metavar="default|raised", help="malloc's thresholds.")]
Method = Annotated[
    str, Option(metavar="auto|turns|alone", help="Whether the sides share a core, or run one at a time.")
]


def tuned(name: str, settings: list[str] | None) -> dict[str, Any]:
    params: dict[str, Any] = {}
    for setting in settings or []:
        key, equals, text = setting.partition("=")
        if not (key and equals):
            raise BadInput(f"--param {setting}: write it like --param fast=10.")
        params[key] = text
        with suppress(ValueError):
            params[key] = json.loads(text)
    return {"id": name, "params": params}


def market(data: Path | None, options: ReadOptions, portfolio: bool = False) -> "Market":
    from finazsm.plan.market import Market

    if data is None:
        return Market()
    from finazsm.reading.read import read_all, read_series

    series = read_all(data, options) if portfolio else [read_series(data, options)]
    for note in dict.fromkeys(note for one in series for note in one.notes):
        say(f"note: {note}")
    found = Market(str(data), series, options)
    shared = found.shared_length(list(found.series)) if portfolio else None
    if shared and (lost := sum(len(one.bars) - shared for one in series)):
        say(f"note: The {len(series)} assets share {shared:,} timestamps; {lost:,} other bars are left out.")
    return found


def entry(
    strategy: str = USUAL_STRATEGY,
    param: list[str] | None = None,
    execution: Execution = Execution.NEXT_OPEN,
    indicator: str | None = None,
    bars: int | None = None,
    portfolio: bool = False,
    candidates: int | None = None,
    cache_mode: str = "WARM_DATA",
    allocator: str = "default",
) -> dict[str, Any]:
    """The flags as the fields of a plan's entry."""
    if indicator and (candidates is not None or portfolio):
        raise BadInput("--indicator compares one indicator, so leave out --candidates and --portfolio.")
    work: dict[str, Any] = {"scenario": "B01", "indicators": [indicator]}
    if not indicator:
        work = {"strategies": [tuned(strategy, param)], "executions": [execution], "portfolio": portfolio}
        work |= {} if candidates is None else {"scenario": "B06", "candidates": [candidates]}
    sizes = ["all" if bars is None else bars]
    return work | {"bars": sizes, "cache_modes": [cache_mode], "allocator": allocator}
