"""One strategy on every engine: a first run of each, then a campaign whose rounds are sized from it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from finazsm.campaign import start
from finazsm.campaign.folder import Campaign, campaigns
from finazsm.engines import environment, registry
from finazsm.engines.builtin import BUILTINS
from finazsm.errors import BadInput, say
from finazsm.files import file_digest, temporary_folder
from finazsm.judge.outcome import Outcome
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars, save
from finazsm.measure.checker import expected_output
from finazsm.measure.machine_lock import machine
from finazsm.measure.process import usable_cpus
from finazsm.measure.runner import measure
from finazsm.plan import schedule
from finazsm.plan.build import build
from finazsm.plan.catalog import one_entry, plan_name
from finazsm.plan.model import Case, Plan, Skip, SkipCode, Slice
from finazsm.plan.rounds import AT_ONCE, rounds_of_race
from finazsm.plan.settings import settings
from finazsm.plan.universe import Universe
from finazsm.plan.work import Output
from finazsm.words import count

REFERENCE = "FUSED"
SYNTHETIC_BARS = 10_000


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

    @property
    def reference(self) -> str:
        """Functions that are their own strategy are held to the first of them."""
        return self.entrants[0]

    @property
    def entrants(self) -> list[str]:
        usual = [*(name for name, row in BUILTINS.items() if row.races), *registry.plugins()]
        reference = [REFERENCE] if self.strategy["id"] else []
        return list(dict.fromkeys([*reference, *map(registry.canonical, self.engines or usual)]))

    def name(self) -> str:
        """Its plan's. Whatever could change the results changes it, so that only a repeat resumes."""
        strategy = Strategy.of(self.strategy["id"] or "functions", **self.strategy["params"])
        text = strategy.definition and strategy.definition.text
        work = strategy.id, text, dict(strategy.params), self.execution, self.portfolio
        series = {symbol: one.bars.data_hash() for symbol, one in self.universe.series.items()}
        engines = {name: _state(name) for name in self.entrants}
        order = [] if text else [self.entrants]
        marks = schedule.digest([work, self.universe.data, series, self.bars, engines, self.asked, *order])
        return f"race-{plan_name(strategy.id)[:40]}-{marks[:8]}"


def _state(adapter: str) -> str:
    if (file := registry.user_file(environment.split(adapter)[0])) and file.is_file():
        return file_digest(file)
    try:
        if adapter in BUILTINS:
            registry.check_installed(adapter)
    except registry.Unavailable:
        return "absent"
    return ""


def _broken_plugins(race: Race) -> dict[str, str]:
    """One that nobody named must not stop the race."""
    broken = {}
    for name in () if race.engines else registry.plugins():
        try:
            environment.abilities(name)
        except BadInput as error:
            broken[name] = str(error)
    return broken


def _without(plan: Plan, reasons: dict[str, str], code: SkipCode) -> Plan:
    scenario = plan.cases[0].scenario
    return replace(
        plan,
        cases=[case for case in plan.cases if case.subject not in reasons],
        declarations=plan.declarations + [Skip(scenario, code, why) for why in reasons.values()],
        absent=plan.absent | reasons,
    )


def _draft(race: Race, name: str) -> tuple[Plan, Slice, Bars]:
    """A plan of one round for each engine, and its bars."""
    broken, kept = _broken_plugins(race), list[tuple[Slice, Bars]]()
    spec = one_entry(
        subjects=[one for one in race.entrants if one not in broken],
        reference=race.reference,
        strategies=[race.strategy],
        executions=[race.execution],
        portfolio=race.portfolio,
        bars=[race.bars or ("all" if race.universe.series else SYNTHETIC_BARS)],
        synthetic="gapped",
        rounds=1,
    ).model_copy(update={"name": name})
    plan = build(spec, race.universe, settings(spec.quiet, race.asked), lambda *both: kept.append(both))
    if short := [one.reason for one in plan.declarations if one.code == SkipCode.INSUFFICIENT_BARS]:
        raise BadInput(f"{short[0]} Ask for fewer bars.")
    ((part, bars),) = kept
    return _without(plan, broken, SkipCode.ADAPTER_UNAVAILABLE), part, bars


def _first_run(plan: Plan, data: Path, expected: Output | None, case: Case) -> tuple[Outcome, float]:
    """The engine by itself, checked; and the seconds that it took."""
    began, single = time.monotonic(), replace(case, samples={"reference": 0})
    outcome = measure(plan.without_waiting(), single, data, expected)
    failed, wrong = any(row.error for row in outcome.rows), any(row.divergence for row in outcome.rows)
    result = (
        "failed" if failed else "OTHER fills" if wrong else "same fills as the oracle" if expected else "ran"
    )
    say(f"  {registry.title(case.subject)}: {result}")
    return outcome, time.monotonic() - began


def _tried(plan: Plan, bars: Bars) -> Plan:
    """Run every engine once, and size its rounds. One that fails here will stop at its first."""
    cases, too_slow, limit_s = [], {}, plan.settings.time_limit_s
    say(f"A first run of {count(len(plan.cases), 'engine')}, to check the fills and size the rounds:")
    at_once = min(AT_ONCE, len(usable_cpus(plan.settings)))  # these times are never published
    with temporary_folder() as folder, machine(), ThreadPool(at_once) as pool:
        save(bars, data := Path(folder, "bars.arrow"))
        work = plan.cases[0].work
        run = partial(_first_run, plan, data, expected_output(work, bars) if work.has_oracle else None)
        for case, (outcome, took_s) in zip(plan.cases, pool.map(run, plan.cases, 1), strict=True):
            failed = any(row.error for row in outcome.rows)
            if failed and case.is_control:
                raise BadInput(f"The race needs its reference, but {outcome.speedup.reason}")
            if failed and took_s >= limit_s:
                too_slow[case.subject] = f"{outcome.speedup.reason}. Raise it with --time-limit."
            roomy = at_once > 1 and at_once * case.estimate_bytes < plan.settings.mem_limit_bytes
            cases.append(
                rounds_of_race(took_s, limit_s, roomy * (outcome.rows[0].startup_ns or 0) / 1e9).of(case)
            )
    return _without(replace(plan, cases=cases), too_slow, SkipCode.TIME_LIMIT)


def campaign_of(race: Race, new: bool) -> Campaign:
    """The newest campaign of this very race, or else a new one."""
    name = race.name()
    if not new and (earlier := campaigns(plan=name)):
        if not earlier[-1].unfinished():
            say("note: This race was run before, and these are its results. To run it afresh, pass --new.")
        return earlier[-1]
    drafted, part, bars = _draft(race, name)
    plan = _tried(drafted, bars)

    def frozen(keep: start.Keep) -> Plan:
        keep(part, bars)
        return plan

    return start.freeze(frozen)
