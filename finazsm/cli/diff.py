"""`finazsm diff`: why two backtests disagree."""

import inspect
import json
import math
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from finazsm.api.options import Run
from finazsm.cli.flags import Json, with_options
from finazsm.errors import BadInput, say
from finazsm.reading.options import ReadOptions

SIDE_HELP = "A file of trades or fills, file.py:function, or a name from `finazsm adapters`."

TABLE_FLAGS = ("table_columns", "multiplier", "exchange_rate", "table")
TABLES = "Reading trades"


def _with_side_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command each reading flag for each side, as --timezone-a, in place of its `**of_sides`."""
    signature = inspect.signature(command)
    kinds = {field.name: (field.type, field.default) for field in fields(ReadOptions)}
    added = [
        inspect.Parameter(
            f"{name}_{side}",
            inspect.Parameter.KEYWORD_ONLY,
            default=default,
            annotation=Annotated[kind, Option(f"--{name.replace('_', '-')}-{side}", hidden=True)],
        )
        for name, (kind, default) in (kinds | dict.fromkeys(TABLE_FLAGS, (str | None, None))).items()
        for side in "ab"
    ]
    own = [parameter for parameter in signature.parameters.values() if parameter.name != "of_sides"]
    command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    return command


def _tolerance(text: str) -> dict[str, float]:
    try:
        amount = float(text.removesuffix("%"))
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise BadInput(f"--tolerance is {text!r}. Give an amount such as 0.01, or a share such as 0.1%.")
    return {"relative": amount / 100} if text.endswith("%") else {"absolute": amount}


@with_options
@_with_side_flags
def diff(
    a: Annotated[str, Argument(metavar="A", help=SIDE_HELP)],
    b: Annotated[str, Argument(metavar="B", help="The other side. Causes add up to B's profit less A's.")],
    asked: Run,
    data: Annotated[
        Path | None, Option(metavar="FILE", help="The bars: for the finer reasons, and to run an engine on.")
    ] = None,
    strategy: Annotated[
        str | None, Option(help="What an engine runs. For a built-in one, ema-cross by default.")
    ] = None,
    tolerance: Annotated[
        str, Option(metavar="X|X%", help="Let prices and fees differ by X; with %, sizes too.")
    ] = "0",
    table_columns: Annotated[
        str | None,
        Option(
            metavar="ROLE=HEADING,...",
            help="Name a table's columns, as time=When,price=Px. A heading of - says that there is none.",
            rich_help_panel=TABLES,
        ),
    ] = None,
    multiplier: Annotated[
        str | None,
        Option(
            metavar="X|SYMBOL=X,...",
            help="The point value or lot size, where a side does not state it.",
            rich_help_panel=TABLES,
        ),
    ] = None,
    exchange_rate: Annotated[
        str | None,
        Option(
            metavar="CURRENCY=X,...",
            help="What another currency of fees or prices is worth, as BNB=600.",
            rich_help_panel=TABLES,
        ),
    ] = None,
    table: Annotated[
        str | None,
        Option(metavar="NAME", help="Which strategy of a result, or file of a zip.", rich_help_panel=TABLES),
    ] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write a page with plots.")] = None,
    as_json: Json = False,
    **of_sides: Any,
) -> None:
    """Explain why two backtests disagree: split the gap in profit by cause. Exits 1 if they differ.

    Add -a or -b to any flag for reading, to give it for one side: --timezone-a, --multiplier-b.
    """
    from finazsm.api.inputs import params_of
    from finazsm.campaign.sides import Setting, Side, books
    from finazsm.explain import wording
    from finazsm.explain.causes import Tolerance
    from finazsm.explain.explain import explain
    from finazsm.explain.sources.options import TableOptions
    from finazsm.files import write_text

    allowed = Tolerance(**_tolerance(tolerance))
    inputs = [
        Path(name)
        for side in (a, b, str(data or a), strategy or a)
        for name in (side, side.rpartition(":")[0])
    ]
    if html and html.exists() and any(path.exists() and html.samefile(path) for path in inputs):
        raise BadInput(f"--html {html} would overwrite an input. Choose another name.")
    for_both = dict(zip(TABLE_FLAGS, (table_columns, multiplier, exchange_rate, table), strict=True))

    def side(name: str, letter: str) -> Side:
        own = {flag[:-2]: value for flag, value in of_sides.items() if flag[-1] == letter}
        # A table has no columns of bars, so --columns for one side names those of its trades.
        own["table_columns"] = own["table_columns"] or own.pop("columns")
        of_table = {flag: own.pop(flag) or value for flag, value in for_both.items()}
        return Side(name, ReadOptions(**own), TableOptions.parse(**of_table))

    setting = Setting(data, asked.reading, strategy, params_of(asked.param), asked.execution, asked.portfolio)
    sides, market = books((side(a, "a"), side(b, "b")), setting)
    found = explain(sides[0], sides[1], market, allowed)
    for note in dict.fromkeys((*sides[0].notes, *sides[1].notes, *found.notes)):
        say(f"note: {note}")
    if not data and any(
        cause.reason is None and cause.cause in ("timing", "price") for cause in found.causes
    ):
        say("note: pass --data with the bars, for the finer reasons.")
    if html:
        from finazsm.explain.page import page

        write_text(html, page(found))
        say(f"Wrote {html}.")
    print(json.dumps(wording.as_json(found), indent=1) if as_json else wording.text(found))
    raise typer.Exit(int(not found.same))
