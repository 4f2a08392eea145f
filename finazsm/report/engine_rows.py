"""A table's rows by engine: each engine once with its forms under its name, and finazsm's own code apart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from finazsm.engines.registry import Identity
from finazsm.report.document import Row
from finazsm.report.measured import Measured, distinct, grouped

OWN = "finazsm's own code"
APART = f"{OWN}: how little time the work needs"


@dataclass(frozen=True)
class EngineRow:
    identity: Identity
    cells: list[str]  # those after its name
    release: str = ""
    item: Measured | None = None


def _of_one_engine(forms: list[EngineRow]) -> list[Row]:
    def named(*words: str) -> str:
        return ", ".join(filter(None, words))

    if len(forms) == 1:
        (one,) = forms
        return [Row([named(one.identity.title, one.release), *one.cells], item=one.item)]
    releases = distinct(one.release for one in forms)
    shared = releases[0] if len(releases) == 1 else ""
    rows = [Row([named(forms[0].identity.engine, shared)], kind="engine")]
    for one in forms:
        name = named(one.identity.variant or "as it is", "" if shared else one.release)
        rows.append(Row([name, *one.cells], item=one.item, kind="form"))
    return rows


def _by_engine(rows: Iterable[EngineRow]) -> list[Row]:
    engines = grouped(rows, lambda row: row.identity.engine)
    return [row for forms in engines.values() for row in _of_one_engine(forms)]


def by_engine(rows: Sequence[EngineRow], apart: str = APART) -> list[Row]:
    """An engine takes the place of its first row. `apart` heads finazsm's own, if there are others too."""
    choices, own = (_by_engine(row for row in rows if row.identity.own == ours) for ours in (False, True))
    return [*choices, *([Row([apart], kind="part")] if choices and own else []), *own]
