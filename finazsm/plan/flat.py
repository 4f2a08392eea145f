"""Work as the flat fields that plan.json, speedups.csv and a case's id are made of, and back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from finazsm.language import lookup
from finazsm.language.definition import parse
from finazsm.language.model import Strategy
from finazsm.plan.schedule import digest
from finazsm.plan.work import (
    Backtest,
    IndicatorSweeps,
    IndicatorValues,
    OnIndicator,
    OnStrategy,
    Search,
    Sweep,
    WalkForward,
    Work,
)
from finazsm.trading.contract import Execution, Indicator

Flat = Mapping[str, Any]
#: The fields of the first release, with what they hold where a kind of work has no use for them.
FIRST: Flat = {
    "strategy": None,
    "params": {},
    "execution": Execution.NEXT_OPEN.value,
    "candidates": 0,
    "walk_forward": False,
    "split": 0,
    "indicator": None,
    "period": 0,
    "grid": 0,
    "sweeps": 0,
}
#: Add a new field here. It enters a name only where it differs from this default, so old work keeps its own.
LATER: Flat = {"strategy_file": None, "assets": None}


def file_digest(strategy: Strategy) -> str | None:
    """What tells a user's strategy file from another of the same name."""
    return digest(strategy.definition.text)[:16] if strategy.definition and not strategy.built_in else None


def flat(work: Work) -> dict[str, Any]:
    found = {**FIRST, **LATER}
    if isinstance(work, OnIndicator):
        found |= {"indicator": work.name, "period": work.indicator.period, "grid": work.grid or 0}
        return found | {"sweeps": work.sweeps if isinstance(work, IndicatorSweeps) else 0}
    found |= {"strategy": work.name, "execution": work.execution.value}
    found["strategy_file"] = file_digest(work.strategy)
    if isinstance(work, Backtest):
        return found | {"params": dict(work.strategy.params), "split": work.split}
    walks = isinstance(work, WalkForward)
    return found | {"params": dict(work.fixed), "candidates": len(work.candidates), "walk_forward": walks}


def hashed(fields: Flat) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in LATER or value != LATER[name]}


def name_of_expected(fields: Flat) -> str:
    first = [fields[name] for name in ("slice", "dataset", "bars", *FIRST)]
    later = hashed({name: fields[name] for name in LATER})
    return f"{fields['slice']}-{digest([*first, later] if later else first)[:10]}"


def _list_name(fields: Flat) -> str:
    """Searches share a list of candidates if they have one strategy, with the same params fixed."""
    marks = fields["strategy_file"], fields["params"]
    return f"{fields['strategy']}-{digest(marks)[:10]}" if any(marks) else str(fields["strategy"])


@dataclass
class SharedInputs:
    """Strategy texts and candidate lists. A plan stores each once, and its cases refer to it by key."""

    strategy_files: dict[str, str]  # the text, by its digest
    candidates: dict[str, list[dict[str, Any]]]  # a search takes so many from the head of its list

    def __post_init__(self) -> None:
        self._strategies: dict[tuple[str, str | None], Strategy] = {}
        self._lists: dict[str, tuple[Strategy, ...]] = {}

    @classmethod
    def of(cls, works: Iterable[Work]) -> "SharedInputs":
        shared = cls({}, {})
        for work in works:
            if isinstance(work, OnStrategy) and work.strategy.definition and not work.strategy.built_in:
                shared.strategy_files[str(file_digest(work.strategy))] = work.strategy.definition.text
            if isinstance(work, Search):
                listed = shared.candidates.setdefault(_list_name(flat(work)), [])
                listed += [dict(one.params) for one in work.candidates[len(listed) :]]
        return shared

    def _usual(self, name: str, file: str | None) -> Strategy:
        """Never from a file on disk: the user's may have changed since the plan froze."""
        if (name, file) not in self._strategies:
            definition = lookup.built_in().get(lookup.ids().get(name, ""))
            definition = parse(self.strategy_files[file], f"{name}.toml") if file else definition
            self._strategies[name, file] = Strategy(name, definition.params if definition else {}, definition)
        return self._strategies[name, file]

    def work(self, fields: Flat) -> Work:
        if fields["indicator"]:
            indicator, grid = Indicator(fields["indicator"], fields["period"]), fields["grid"] or None
            if fields["sweeps"]:
                return IndicatorSweeps(indicator, grid, sweeps=fields["sweeps"])
            return IndicatorValues(indicator, grid)
        usual = self._usual(fields["strategy"], fields["strategy_file"])
        execution = Execution(fields["execution"])
        if not fields["candidates"]:
            return Backtest(replace(usual, params=fields["params"]), execution, fields["split"])
        if (name := _list_name(fields)) not in self._lists:
            self._lists[name] = tuple(replace(usual, params=params) for params in self.candidates[name])
        candidates = self._lists[name][: fields["candidates"]]
        kind = WalkForward if fields["walk_forward"] else Sweep
        return kind(candidates[0], execution, candidates=candidates, fixed=fields["params"])
