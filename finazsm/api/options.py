"""Each command's options. A field is a flag of the command and a keyword of its function.

This module imports little, since the command line reads it to print its help.
"""

# ruff: noqa: RUF009  (`option` returns a field, which is no shared default)

import math
from dataclasses import dataclass, field, fields, make_dataclass
from pathlib import Path
from typing import Any

from finazsm.errors import BadInput
from finazsm.plan.schedule import MAX_CANDIDATES, MAX_ROUNDS
from finazsm.reading.options import ReadOptions
from finazsm.trading.contract import Execution

USUAL_STRATEGY = "ema-cross"
ADAPTER_HELP = (
    "A name from `finazsm adapters` or file.py:function, with @VENV to run it in another environment; "
    "or program:COMMAND."
)


def option(text: str, metavar: str | None = None, default: Any = None, typed: Any = None) -> Any:
    """`typed` is its type on the command line, where a keyword takes more."""
    return field(default=default, metadata={"help": text, "metavar": metavar, "typed": typed})


@dataclass(frozen=True, kw_only=True)
class Run(ReadOptions):
    """What any command that runs an engine takes."""

    param: dict[str, Any] | list[str] | None = option(
        "A strategy's parameter; repeatable. In Python, a dict.", "NAME=VALUE", typed=list[str] | None
    )
    execution: Execution = option("When a target fills.", default=Execution.NEXT_OPEN)
    portfolio: bool = option(
        "Run on every symbol in the data together, with one cash balance.", default=False
    )

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(**{one.name: getattr(self, one.name) for one in fields(ReadOptions)})


@dataclass(frozen=True, kw_only=True)
class Limited(Run):
    time_limit: str | float | None = option(
        "Per case, like 90s or 20m; 10m by default.", "TIME", typed=str | None
    )


@dataclass(frozen=True, kw_only=True)
class OnNoise:
    on_noise: str | None = option(
        "When other work disturbs a case: publish its ratio with a mark, or withhold it.", "warn|enforce"
    )


@dataclass(frozen=True, kw_only=True)
class Backtest(Limited):
    adapter: str | None = option(f"The engine; fused by default. {ADAPTER_HELP}")
    out: Path | None = option("Write the fills there as CSV, and not to standard output.", "FILE")


@dataclass(frozen=True, kw_only=True)
class Untimed(Run):
    """What `diff` and `lookahead` take."""

    strategy: str | Path | None = option(
        "What an engine runs, if it is not its own strategy.", "NAME_OR_FILE", typed=str | None
    )


@dataclass(frozen=True, kw_only=True)
class Trades:
    """How a table of trades is read."""

    table_columns: str | None = option(
        "Name a table's columns, as time=When,price=Px. A heading of - says that there is none.",
        "ROLE=HEADING,...",
    )
    multiplier: str | float | None = option(
        "The point value or lot size, where a side does not state it.", "X|SYMBOL=X,...", typed=str | None
    )
    exchange_rate: str | None = option(
        "What another currency of fees or prices is worth, as BNB=600.", "CURRENCY=X,..."
    )
    table: str | None = option("Which strategy of a result, or file of a zip.", "NAME")


#: Each flag for reading again for each side, as --timezone-a. They have no help, and so are not listed.
ForOneSide: Any = make_dataclass(
    "ForOneSide",
    [
        (
            f"{one.name}_{side}",
            one.type,
            field(default=one.default, metadata={"typed": one.metadata.get("typed")}),
        )
        for one in (*fields(ReadOptions), *fields(Trades))
        for side in "ab"
    ],
    frozen=True,
    kw_only=True,
)


@dataclass(frozen=True, kw_only=True)
class Diff(ForOneSide, Trades, Untimed):
    tolerance: str | float = option(
        "Let prices and fees differ by X; with %, sizes too.", "X|X%", "0", typed=str
    )
    html: Path | None = option("Also write a page with plots.", "FILE")


@dataclass(frozen=True, kw_only=True)
class Race(OnNoise, Limited):
    engines: Any = option(
        "Names from `finazsm adapters`, file.py:function or program:COMMAND. In Python, a list.",
        "A,B",
        typed=str | None,
    )
    bars: int | None = option("Only the first N.", "N")
    against: Any = option("Give the ratios against this engine, not the fastest.", "ENGINE", typed=str | None)
    candidates: int | None = option("Have every engine sweep K settings of the file's grid.", "K")
    rounds: int | None = option("So many heats. By default 6 to 20, sized from a first run.", "R")
    new: bool = option("Run it afresh, though it was run before.", default=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, most in (("candidates", MAX_CANDIDATES), ("rounds", MAX_ROUNDS)):
            if (value := getattr(self, name)) is not None and not (type(value) is int and 1 <= value <= most):
                raise BadInput(f"--{name} is {value!r}. Give a whole number from 1 to {most:,}.")


@dataclass(frozen=True, kw_only=True)
class Workload(Limited):
    """What is measured, and how."""

    strategy: str | Path | None = option(
        f"A name from `finazsm strategies`, or a .toml file. By default {USUAL_STRATEGY}, "
        "unless both sides are functions that need none.",
        "NAME_OR_FILE",
        typed=str | None,
    )
    indicator: str | None = option("Compare on this indicator, not on a backtest.")
    bars: int | None = option("The first N. By default 100,000, or all of the data.", "N")
    candidates: int | None = option("Compare on a sweep of K candidates.", "K")
    cache_mode: str = option("What is prepared, and what is timed.", default="WARM_DATA")
    allocator: str = option("malloc's thresholds.", "default|raised", "default")
    method: str = option("Whether the sides share a core, or run one at a time.", "auto|turns|alone", "auto")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.indicator and (self.candidates is not None or self.portfolio):
            raise BadInput("--indicator compares one indicator, so leave out --candidates and --portfolio.")


@dataclass(frozen=True, kw_only=True)
class Compare(OnNoise, Workload):
    rounds: int | None = option("By default, sized from a first run. An odd number is raised by one.", "R")
    fail_above: float | None = option("Exit 1 if the whole interval lies above X.", "X")


@dataclass(frozen=True, kw_only=True)
class Regress(Workload):
    build: str | None = option("Run by sh in each side's tree.", "COMMAND")
    fail_above: float = option("The threshold for repeated runs, as a ratio of times.", "X", 1.05)
    fail_first_run_above: float | None = option("That for the first run; 1.3 by default.", "X")
    fail_startup_above: float | None = option("That for start-up; 1.25 by default.", "X")
    fail_memory_above: float = option("That for peak memory.", "X", 1.15)
    budget: str | float = option("For measuring, like 90s or 10m.", "TIME", "5m", typed=str)
    markdown: Path | None = option("Write a summary there.", "FILE")
    plan: Path | None = option("A plan file, for several workloads.", "FILE")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in (one.name for one in fields(self) if one.name.startswith("fail_")):
            if (value := getattr(self, name)) is not None and not 0.5 <= value < math.inf:
                flag = f"--{name.replace('_', '-')}"
                raise BadInput(f"{flag} is {value:g}. Give a ratio of at least 0.5, like 1.05 for 5 % more.")
        if self.markdown and (self.markdown.is_dir() or not self.markdown.parent.is_dir()):
            raise BadInput(f"--markdown {self.markdown}: give a file's name, in a folder that exists.")
