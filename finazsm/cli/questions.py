"""The commands that are also functions of the Python API. Each imports its function only when it runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from finazsm.api import options
from finazsm.api.options import ADAPTER_HELP, USUAL_STRATEGY
from finazsm.cli.flags import Json, show, with_options
from finazsm.errors import say

STRATEGY_HELP = "A name from `finazsm strategies`, or a .toml file."
DataFlag = Annotated[
    Path | None, Option(metavar="PATH", help="Your own bars. By default they are synthetic.")
]


@with_options
def race(
    asked: options.Race,
    strategy: Annotated[
        str | None, Argument(help=f"{STRATEGY_HELP} Leave it out to race your own functions.")
    ] = None,
    data: DataFlag = None,
    as_json: Json = False,
) -> None:
    """Run one strategy on every installed engine, check the fills, and say which engine to use."""
    from finazsm.api.race import answer

    show(answer(strategy, data, asked), as_json)


@with_options
def diff(
    a: Annotated[
        str,
        Argument(
            metavar="A",
            help="A file of trades or fills, file.py:function, program:COMMAND or an engine's name.",
        ),
    ],
    b: Annotated[str, Argument(metavar="B", help="The other side. Causes add up to B's profit less A's.")],
    asked: options.Diff,
    data: Annotated[
        Path | None, Option(metavar="FILE", help="The bars: for the finer reasons, and to run an engine on.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Explain why two backtests disagree: split the gap in profit by cause. Exits 1 if they differ.

    Add -a or -b to any flag for reading, to give it for one side: --timezone-a, --multiplier-b.
    """
    from finazsm.api.diff import answer

    show(answer(a, b, data, asked), as_json)


@with_options
def regress(
    adapter: Annotated[
        str, Argument(help="file.py:function, with @VENV for another environment; or program:COMMAND.")
    ],
    base: Annotated[str, Option(metavar="REF", help="A branch, tag or commit.")],
    asked: options.Regress,
    data: DataFlag = None,
    as_json: Json = False,
) -> None:
    """Measure the working tree against a git revision.

    Exits 0 for pass, 1 for slower or different, and 3 for inconclusive.
    """
    from finazsm.api.regress import answer

    found = answer(adapter, base, data, asked)
    if as_json:
        say(str(found))
    show(found, as_json)


@with_options
def compare(
    subject: Annotated[str, Argument(help=ADAPTER_HELP)],
    reference: Annotated[str, Argument(help="The adapter to measure it against.")],
    asked: options.Compare,
    data: DataFlag = None,
    as_json: Json = False,
) -> None:
    """Measure one adapter against another. The ratio is the subject's time over the reference's."""
    from finazsm.api.compare import answer

    found = answer(subject, reference, data, asked)
    if as_json:
        say(str(found))
    show(found, as_json)


@with_options
def backtest(
    data: Annotated[Path, Option(metavar="FILE", help="The bars.")],
    asked: options.Backtest,
    strategy: Annotated[
        str | None, Option(metavar="NAME_OR_FILE", help=f"{STRATEGY_HELP} By default {USUAL_STRATEGY}.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run one backtest, and write its fills as CSV."""
    from finazsm.api.backtest import answer

    show(answer(strategy, data, asked.adapter or "fused", asked), as_json, text=not asked.out)


@with_options
def lookahead(
    side: Annotated[
        str, Argument(help="file.py:function, program:COMMAND or a name from `finazsm adapters`.")
    ],
    data: Annotated[Path, Option(metavar="FILE", help="The bars.")],
    asked: options.Untimed,
    as_json: Json = False,
) -> None:
    """Find a fill that depends on later bars. Exits 1 if there is one."""
    from finazsm.api.lookahead import answer

    show(answer(side, data, asked), as_json)
