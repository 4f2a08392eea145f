"""`diff`: why two backtests disagree."""

import math
import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from finazsm.answer import Answer, Grid, Part, Preformatted
from finazsm.api import options
from finazsm.api.engine_sides import Setting
from finazsm.api.inputs import inputs
from finazsm.api.sides import Side, books
from finazsm.errors import BadInput
from finazsm.explain import wording
from finazsm.explain.causes import Tolerance
from finazsm.explain.explain import Explanation, explain
from finazsm.explain.sources.options import TableOptions
from finazsm.files import write_text
from finazsm.reading.options import ReadOptions

MOST_SHOWN = 6


class Record(dict[str, Any]):
    """An object of the JSON, whose fields are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"There is no field {name!r}, only {', '.join(self)}.")
        return self[name]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Difference(Answer):
    """Each dict has the keys "a" and "b". Money is an exact decimal string."""

    same: bool
    profit: dict[str, str]
    reconciled: dict[str, bool | None]
    fees_stated: dict[str, bool]
    trades: dict[str, int]
    causes: list[Record]  # each with its `cause`, `reason`, `side`, `trades`, `profit` and `explanation`


def answer(a: Any, b: Any, data: Any, asked: options.Diff) -> Difference:
    allowed = _tolerance(str(asked.tolerance))
    named = [str(one) for one in (a, b, data, asked.strategy) if isinstance(one, str | os.PathLike)]
    paths = [name for one in named for name in (one, one.rpartition(":")[0]) if os.path.exists(name)]  # noqa: PTH110
    if asked.html and asked.html.exists() and any(map(asked.html.samefile, paths)):
        raise BadInput(f"--html {asked.html} would overwrite an input. Choose another name.")
    with inputs() as given:
        setting = Setting.of(given, data, asked)
        sides, market = books((_side(a, "a", asked), _side(b, "b", asked)), setting)
    found = explain(sides[0], sides[1], market, allowed)
    said = dict.fromkeys((*setting.notes, *sides[0].notes, *sides[1].notes, *found.notes))
    notes = [f"note: {given.without_paths(note)}" for note in said]
    if data is None and any(one.reason is None and one.cause in ("timing", "price") for one in found.causes):
        notes.append("note: pass --data with the bars, for the finer reasons.")
    if asked.html:
        from finazsm.explain.page import page  # it imports Matplotlib

        write_text(Path(asked.html), page(found))
        notes.append(f"Wrote {asked.html}.")
    told = wording.as_json(found)
    told["causes"] = list(map(Record, told["causes"]))
    return Difference(parts=_parts(found), notes=notes, exit_status=int(not found.same), **told)


def _tolerance(text: str) -> Tolerance:
    try:
        amount = float(text.removesuffix("%"))
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise BadInput(f"--tolerance is {text!r}. Give an amount such as 0.01, or a share such as 0.1%.")
    return Tolerance(relative=amount / 100) if text.endswith("%") else Tolerance(absolute=amount)


def _side(given: Any, letter: str, asked: options.Diff) -> Side:
    reading = {one.name: getattr(asked, f"{one.name}_{letter}") for one in fields(ReadOptions)}
    table = {one.name: getattr(asked, f"{one.name}_{letter}") for one in fields(options.Trades)}
    # A table has no columns of bars, so --columns for one side names those of its trades.
    table["table_columns"] = table["table_columns"] or reading.pop("columns")
    of_table = {name: value or getattr(asked, name) for name, value in table.items()}
    return Side.of(given, letter, ReadOptions(**reading), TableOptions.parse(**of_table))


def _parts(found: Explanation) -> list[Part]:
    parts: list[Part] = [Preformatted("\n".join(wording.sides(found)))]
    for cause in found.first_causes[:MOST_SHOWN]:
        parts += [Preformatted("\n".join(wording.first_time(cause, found))), wording.remedy(cause) or ""]
    if found.causes:
        headings, *rows = wording.cells(found)
        parts.append(Grid(headings, rows, (0, 3)))
    return [*parts, Preformatted(wording.verdict(found))]
