"""A race: what was asked for, and the name under which it is kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from finazsm.engines import environment, registry
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.programs.command import is_program
from finazsm.files import file_digest
from finazsm.language.model import Strategy
from finazsm.plan import schedule
from finazsm.plan.catalog import plan_name
from finazsm.plan.universe import Universe

YARDSTICK = "FUSED"  # joins an engine that would otherwise race alone


@dataclass(frozen=True)
class Race:
    """What the user asked for."""

    strategy: dict[str, Any]  # as in a plan's `strategies`
    universe: Universe
    engines: Sequence[str]  # none: every one that races, and every plugin
    execution: str
    portfolio: bool
    bars: int | None
    asked: dict[str, Any]  # the settings
    candidates: int | None = None
    rounds: int | None = None

    @property
    def entrants(self) -> list[str]:
        usual = [*(name for name, row in BUILTINS.items() if row.races), *registry.plugins()]
        named = list(dict.fromkeys(map(registry.canonical, self.engines or usual)))
        return (
            [YARDSTICK, *named] if len(named) == 1 and named != [YARDSTICK] and self.strategy["id"] else named
        )

    def name(self) -> str:
        """Its plan's. Whatever could change the results changes it, so that only a repeat resumes."""
        strategy = Strategy.of(self.strategy["id"] or "functions", **self.strategy["params"])
        text = strategy.definition and strategy.definition.text
        work = strategy.id, text, dict(strategy.params), self.execution, self.portfolio
        series = {symbol: one.bars.data_hash() for symbol, one in self.universe.series.items()}
        entrants = self.entrants
        engines = {name: _state(name) for name in [*[YARDSTICK] * bool(self.strategy["id"]), *entrants]}
        # Each of these enters the name only where it is set, so that a stored race keeps its own.
        later = {"candidates": self.candidates, "rounds": self.rounds}
        later["yardstick"] = bool(self.engines) and len(entrants) > 2 and YARDSTICK in entrants
        more = [*[entrants] * (not text), *[later] * any(later.values())]
        marks = schedule.digest([work, self.universe.data, series, self.bars, engines, self.asked, *more])
        return f"race-{plan_name(strategy.id)[:40]}-{marks[:8]}"


def _state(adapter: str) -> str:
    if is_program(adapter):
        return schedule.digest(
            sorted(file_digest(Path(file)) for file in environment.abilities(adapter).files)
        )
    if (file := registry.user_file(environment.split(adapter)[0])) and file.is_file():
        return file_digest(file)
    try:
        if adapter in BUILTINS:
            registry.check_installed(adapter)
    except registry.Unavailable:
        return "absent"
    return ""
