"""`finazsm diff`: why two backtests disagree."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from finazsm.api.options import Run
from finazsm.cli.flags import Json, with_options
from finazsm.errors import BadInput, say

SIDE_HELP = "A table of trades or fills, file.py:function, or a name from `finazsm adapters`."


def _tolerance(text: str) -> dict[str, float]:
    try:
        amount = float(text.removesuffix("%"))
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise BadInput(f"--tolerance is {text!r}. Give an amount such as 0.01, or a share such as 0.1%.")
    return {"relative": amount / 100} if text.endswith("%") else {"absolute": amount}


@with_options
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
        str | None, Option(metavar="ROLE=HEADING,...", help="Name a table's columns, as time=When,price=Px.")
    ] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write a page with plots.")] = None,
    as_json: Json = False,
) -> None:
    """Explain why two backtests disagree: split the gap in profit by cause. Exits 1 if they differ."""
    from finazsm.api.inputs import params_of
    from finazsm.campaign.sides import Asked, books
    from finazsm.explain import layouts, wording
    from finazsm.explain.causes import Tolerance
    from finazsm.explain.explain import explain
    from finazsm.files import write_text

    allowed = Tolerance(**_tolerance(tolerance))
    inputs = [
        Path(name)
        for side in (a, b, str(data or a), strategy or a)
        for name in (side, side.rpartition(":")[0])
    ]
    if html and html.exists() and any(path.exists() and html.samefile(path) for path in inputs):
        raise BadInput(f"--html {html} would overwrite an input. Choose another name.")
    columns, params = layouts.chosen(table_columns), params_of(asked.param)
    sides, market = books(
        (a, b), Asked(data, asked.reading, columns, strategy, params, asked.execution, asked.portfolio)
    )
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
