"""The rule that each installed engine follows in each drill: measured, stated by its row, and by default."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from importlib.metadata import version
from itertools import count
from typing import Any

from finazsm.engines import capabilities, conformance, environment, registry
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.description import Builtin, Default, Kind
from finazsm.errors import BadInput, say
from finazsm.language.conformance_drills import Drill, drills

MOST_AT_ONCE = 4  # processes. Each holds an engine, of some hundreds of MiB


class Source(StrEnum):
    MEASURED = "measured"
    STATED = "stated"  # the adapter skips the drill, so this is from its row or its reason
    RAISED = "raised"  # the rule is the error


@dataclass(frozen=True)
class Cell:
    rule: str
    source: Source
    fills: list[str] | None = None  # if measured
    default: str | None = None  # the rule without our adapter's settings, where that is another


@dataclass(frozen=True)
class Column:
    engine: str  # with its form, where the engine's forms differ
    initials: str
    version: str | None
    adapters: list[str]
    rules: dict[str, Cell]  # by drill
    defaults: tuple[Default, ...]


@dataclass(frozen=True)
class Absence:
    adapter: str
    reason: str
    failed: bool  # or else it is not installed


@dataclass(frozen=True)
class RuleTable:
    columns: list[Column]
    absent: list[Absence]

    @property
    def complete(self) -> bool:
        cells = (cell for column in self.columns for cell in column.rules.values())
        return not any(one.failed for one in self.absent) and all(c.source != Source.RAISED for c in cells)

    def to_dict(self) -> dict[str, Any]:
        asked = [{"name": one.name, "question": one.question, "contract": one.contract} for one in drills()]
        return {
            "drills": asked,
            "engines": [*map(asdict, self.columns)],
            "absent": [*map(asdict, self.absent)],
        }


def _row(adapter: str) -> Builtin | None:
    return BUILTINS.get(environment.split(adapter)[0])


def drilled(name: str) -> dict[str, Any]:
    """What an adapter answers in this process."""
    row = _row(name)
    answers = conformance.answers(name, registry.load(name), row.tries if row else frozenset())
    return {"answers": answers, "version": version(row.package) if row and not row.own else None}


def main(name: str) -> None:
    """The other end of `_asked`, under the adapter's own interpreter."""
    print(f"\n{json.dumps(drilled(name))}")


def _cell(row: Builtin | None, drill: Drill, finding: conformance.Finding) -> Cell:
    if finding.raised:
        return Cell(finding.rule, Source.RAISED)
    if finding.ran:
        cell = Cell(finding.rule, Source.MEASURED, finding.fills)
    else:
        about = {drill.name, *capabilities.features(drill.strategy, conformance.TERMS.execution)}
        stated = (one.rule for one in (row.stated if row else ()) if about.intersection(one.drills))
        cell = Cell(next(stated, finding.rule), Source.STATED)
    defaults = (one.rule for one in (row.defaults if row else ()) if drill.name in one.drills)
    return replace(cell, default=next((rule for rule in defaults if rule != cell.rule), None))


def column_of(adapter: str, answer: dict[str, Any]) -> Column:
    """One form's, from what `drilled` gave."""
    row, engine = _row(adapter), registry.identity(adapter).engine
    findings = zip(drills(), conformance.findings_of(adapter, answer["answers"]), strict=True)
    rules = {drill.name: _cell(row, drill, finding) for drill, finding in findings}
    letters = re.sub("[^A-Z0-9]", "", engine.rpartition("/")[2].upper())
    initials = (row and row.initials) or letters[:3] or "NEW"
    return Column(engine, initials, answer["version"], [adapter], rules, row.defaults if row else ())


def _joined(one: Column, other: Column) -> Column | None:
    """Two forms of an engine as one, unless they differ. A form that skips a drill has no say in it."""
    if (one.engine, one.version) != (other.engine, other.version):
        return None
    rules = {}
    for name, cell in one.rules.items():
        ran = [each for each in (cell, other.rules[name]) if each.source != Source.STATED]
        if len({(each.rule, each.source) for each in ran}) > 1:
            return None
        rules[name] = replace(ran[0], default=cell.default) if ran else cell
    return replace(one, adapters=one.adapters + other.adapters, rules=rules)


def table_of(forms: Iterable[Column], absent: Sequence[Absence] = ()) -> RuleTable:
    """An engine's forms share a column where they can. The defaults are those of its first form."""
    columns: list[Column] = []
    for form in forms:
        for place, earlier in enumerate(columns):
            if joined := _joined(earlier, form):
                columns[place] = joined
                break
        else:
            taken = {one.initials for one in columns}
            spare = next(name for n in count(2) if (name := f"{form.initials[:2]}{n}") not in taken)
            columns.append(replace(form, initials=spare) if form.initials in taken else form)
    engines = [column.engine for column in columns]
    return RuleTable(
        [
            replace(one, engine=registry.title(one.adapters[0])) if engines.count(one.engine) > 1 else one
            for one in columns
        ],
        [one for one in absent if one.failed or registry.identity(one.adapter).engine not in engines],
    )


def _asked(adapter: str) -> Column | Absence | None:
    """In a process of its own, so that a crash or a hang costs only its column."""
    try:
        if Kind.BACKTEST not in environment.abilities(adapter).kinds:
            return None
        say(f"Running the drills on {registry.title(adapter)}.")
        return column_of(adapter, environment.ask(adapter, __name__, "run the drills"))
    except BadInput as error:
        return Absence(adapter, str(error), failed=not isinstance(error, registry.Unavailable))


def built_in() -> list[str]:
    """The forms that a race enters, with our own engines first."""
    return sorted((name for name, row in BUILTINS.items() if row.races), key=lambda n: not BUILTINS[n].own)


def of_installed(*more: str) -> RuleTable:
    """The built-in engines, those of entry points, and any more that are named."""
    for adapter in more:
        conformance.check_runs_backtests(adapter)
    adapters = dict.fromkeys(
        (*built_in(), *(name for name in registry.plugins() if name not in BUILTINS), *more)
    )
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MOST_AT_ONCE)) as pool:
        found = list(pool.map(_asked, adapters))
    absent = [one for one in found if isinstance(one, Absence)]
    return table_of((one for one in found if isinstance(one, Column)), absent)
