"""Planning a race: a trial run of every engine, then heats that are sized from it.

A race has up to three workloads: the backtest in turns, the same from a cold process, and a sweep.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from finazsm.answer import Grid, as_text
from finazsm.campaign import start
from finazsm.campaign.folder import Campaign, campaigns
from finazsm.campaign.race import YARDSTICK, Race
from finazsm.engines import environment, registry
from finazsm.engines.protocol import CacheMode
from finazsm.errors import BadInput, say
from finazsm.files import temporary_folder
from finazsm.judge.samples import Sample
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars, save
from finazsm.measure.checker import expected_output
from finazsm.measure.child import TOO_SLOW
from finazsm.measure.heat import Heat
from finazsm.measure.machine_lock import machine
from finazsm.measure.pacing import MOST_ELSEWHERE
from finazsm.plan import costs
from finazsm.plan.build import MEMORY_MARGIN, build, in_running_order
from finazsm.plan.catalog import one_entry
from finazsm.plan.costs import Estimate
from finazsm.plan.entry import Tuned
from finazsm.plan.heats import ONCE_FROM_S, Starter, heat_s, heats, heats_of_race
from finazsm.plan.model import Case, Method, Plan, RaceFacts, Skip, SkipCode, Slice
from finazsm.plan.settings import settings
from finazsm.plan.strategies import Strategies
from finazsm.plan.synthetic_series import suited_kind
from finazsm.plan.work import Backtest, Output, Work
from finazsm.plan.work.shapes import in_floats
from finazsm.progress import bar
from finazsm.report.performance import performance
from finazsm.words import count, duration, nanoseconds

FIRST_LOOK = "A first look, from one rough run of each engine:"
SYNTHETIC_BARS = 10_000
COLD_HEATS, COLD_S = 3, 10  # so many heats for the first results, if they fit in so long
SLIGHT_WARM_UP = 0.05  # of a run. An engine that runs once after no more than that needs no cold heat
USUAL_CANDIDATES, SWEEP_S = (100, 10), 5  # by default, an engine sweeps only if that should take no longer


@dataclass(frozen=True)
class Trial:
    """An engine's one run before the plan freezes. Its times are never published."""

    row: Sample

    @property
    def estimate(self) -> Estimate:
        row = self.row
        startup, prepare, run = map(row.net_ns, ("startup", "prepare", "wall"))
        return Estimate((startup + prepare + run) / 1e9, startup / 1e9, run / 1e9, row.rss_peak_bytes or 0)

    @property
    def once(self) -> bool:
        by_cpu = (self.row.elsewhere_ns or 0) <= MOST_ELSEWHERE * (self.row.wall_ns or 0)
        return by_cpu and self.estimate.timed_s >= ONCE_FROM_S

    @property
    def is_as_good_as_cold(self) -> bool:
        return self.once and (self.row.warm_up_ns or 0) / 1e9 <= SLIGHT_WARM_UP * self.estimate.timed_s

    def starter(self, heats: int) -> Starter:
        return Starter(self.row.adapter, self.estimate, heats)


def _draft(race: Race, names: Sequence[str], keep: start.Keep | None = None, **more: Any) -> Plan:
    """A case for each engine that can do the work, and the reason for each that cannot."""
    spec = one_entry(
        subjects=names,
        reference=names[0],
        strategies=[race.strategy],
        executions=[race.execution],
        portfolio=race.portfolio,
        bars=[race.bars or ("all" if race.universe.series else SYNTHETIC_BARS)],
        synthetic=(race.strategy["id"] and suited_kind(Strategy.of(race.strategy["id"]))) or "gapped",
        rounds=1,
        **more,
    )
    if race.strategy["id"]:  # each against itself, so that none depends on what another can do
        each = ({"subjects": [name], "reference": name} for name in names)
        spec = spec.model_copy(update={"matrix": [spec.matrix[0].model_copy(update=own) for own in each]})
    return build(spec, race.universe, settings(spec.quiet, race.asked), keep, control=False)


def _if_any(race: Race, names: Sequence[str], **more: Any) -> tuple[Case | None, dict[str, str]]:
    """One of the cases of a further workload, and why each engine that cannot do it cannot."""
    try:
        plan = _draft(race, names, **more) if names else None
    except BadInput as error:
        return None, dict.fromkeys(names, str(error))
    return (plan.cases[0], plan.absent) if plan else (None, {})


def _broken_plugins(race: Race) -> dict[str, str]:
    """One that nobody named must not stop the race."""
    broken = {}
    for name in () if race.engines else registry.plugins():
        try:
            environment.abilities(name)
        except BadInput as error:
            broken[name] = str(error)
    return broken


def _grid_size(race: Race) -> int:
    return len(Strategies({}).candidates(Tuned(**race.strategy))) if race.strategy["id"] else 0


def _check_candidates(race: Race) -> None:
    if race.candidates and race.candidates > (size := _grid_size(race)):
        remedy = f"Ask for at most {size:,}." if size else "Give its file a [grid], or leave the flag out."
        has = f"the strategy has {count(size, 'setting')} to sweep"
        raise BadInput(f"--candidates is {race.candidates:,}, and {has}. {remedy}")


def _tried(plan: Plan, names: Sequence[str], bars: Bars) -> tuple[list[Trial], Output | None]:
    """Run every engine once, and check it. Also returns the fills that they are held to."""
    first, *others = (Starter(name, costs.sample(name, plan.cases[0]), 1) for name in names)
    (case,) = heats(plan.cases[0], first, others, Method.ALONE, timed=False)
    slowest_first = {
        one.adapter: -one.estimate.seconds for one in (first, *others)
    }  # so that they end together
    case = replace(case, entrants=sorted(case.entrants, key=lambda one: slowest_first[one.adapter]))
    with temporary_folder() as folder, machine(), bar("Engines checked", len(names)) as advance:
        save(bars, data := Path(folder, "bars.arrow"))
        expected = expected_output(case.work, bars) if case.has_oracle else None
        heat = Heat(plan, case, data, expected, ended=advance)
        rows = {row.adapter: row for row in heat.measure()}
    outputs = {one.adapter: result.output for one, result in heat.results.items()}
    held_to = expected or next((outputs[name] for name in names if not rows[name].failed), None)
    return [Trial(rows[name]) for name in names], held_to


def _rough_table(trials: Sequence[Trial]) -> str:
    def cells(one: Trial) -> list[str]:
        if one.row.error:
            return ["failed", "", ""]
        times = one.estimate.startup_s, one.estimate.timed_s
        return ["NO" if one.row.divergence else "yes", *(nanoseconds(1e9 * time) for time in times)]

    ordered = sorted(trials, key=lambda one: (one.row.failed, one.estimate.timed_s))
    rows = [[registry.title(one.row.adapter), *cells(one)] for one in ordered]
    grid = Grid(["Engine", "Same fills", "Start-up", "One run"], rows, 2)
    return as_text([FIRST_LOOK, grid]) + "\n"


def _backtests(race: Race, plan: Plan, trials: Sequence[Trial]) -> list[Case]:
    """One that failed its trial enters one heat, for the record. A very slow one leaves at its time limit."""
    working = [one for one in trials if not one.row.failed] or trials[:1]
    reference = working[0]  # functions are held to the first
    if plan.cases[0].has_oracle:  # it also runs twice, as the control
        reference = min(working, key=lambda one: (one.row.adapter != YARDSTICK, one.estimate.seconds))
    needed = sum(one.estimate.bytes for one in (reference, *trials))
    fits = needed <= MEMORY_MARGIN * min(plan.settings.mem_limit_bytes, psutil.virtual_memory().total)
    method = Method.TURNS if fits else Method.ALONE

    def starter(one: Trial, entered: int) -> Starter:
        return replace(one.starter(entered), once=fits and one.once)

    each_s = heat_s([starter(one, 1) for one in (reference, *working)], method)

    def entered(one: Trial) -> int:
        wanted = race.rounds or heats_of_race(each_s, len(working), one.estimate.timed_s)
        in_time = int(plan.settings.time_limit_s / max(one.estimate.seconds, 1e-3))
        return 1 if one.row.failed else max(min(wanted, in_time), 1)

    return heats(plan.cases[0], starter(reference, 1), [starter(one, entered(one)) for one in trials], method)


def _one_at_a_time(case: Case | None, starters: Sequence[Starter], absent: Mapping[str, str]) -> list[Case]:
    able = [one for one in starters if one.adapter not in absent]
    return heats(case, able[0], able[1:], Method.ALONE) if case and able else []


def _first_results(race: Race, trials: Sequence[Trial], backtests: Sequence[Case]) -> list[Case]:
    once = {one.adapter for one in backtests[0].entrants if one.once}
    cold = [one for one in trials if not (one.row.adapter in once and one.is_as_good_as_cold)]
    each_s = heat_s([one.starter(1) for one in cold], Method.ALONE)
    most = max(min(COLD_HEATS, int(COLD_S / each_s), len(backtests)), 1)
    # Functions give their work its name, so all of them are drafted.
    names = [one.row.adapter for one in cold] if race.strategy["id"] else race.entrants
    case, absent = _if_any(race, names, cache_modes=[CacheMode.COLD_PROCESS_FULL])
    return _one_at_a_time(case, [one.starter(most) for one in cold], absent)


def _sweep(race: Race, trials: Sequence[Trial], limit_s: float) -> tuple[list[Case], int, dict[str, str]]:
    """Its heat, its number of candidates, and why it leaves an engine out."""
    if not (size := race.candidates or _grid_size(race)):
        return [], 0, {}

    def seconds(one: Trial, candidates: int) -> float:
        return candidates * one.estimate.timed_s * costs.sweep_share(one.row.adapter)

    most_s, choices = (
        (limit_s, [size]) if race.candidates else (SWEEP_S, [min(k, size) for k in USUAL_CANDIDATES])
    )
    chosen = max(choices, key=lambda k: sum(seconds(one, k) <= most_s for one in trials))
    remedy = (
        "Raise --time-limit." if race.candidates else f"To have it sweep too, pass --candidates {chosen}."
    )
    left_out = {
        one.row.adapter: f"Its sweep would take over {duration(most_s)}. {remedy}"
        for one in trials
        if seconds(one, chosen) > most_s
    }
    starters = []
    for one in (one for one in trials if one.row.adapter not in left_out):
        run_s, known = seconds(one, chosen), one.estimate
        estimate = replace(known, seconds=known.seconds - known.timed_s + run_s, timed_s=run_s)
        starters.append(Starter(one.row.adapter, estimate, 1))
    work = {"scenario": "B06", "candidates": [chosen], "cache_modes": [CacheMode.WARM_DATA]}
    case, absent = _if_any(race, [one.adapter for one in starters], **work)
    return _one_at_a_time(case, starters, absent), chosen, left_out | absent


def _performance(work: Work, fills: Output | None, bars: Bars) -> dict[str, Any] | None:
    """Only of fills in whole ticks that lie within the bars: without an oracle, nothing else says that."""
    if fills is None or in_floats(fills) or ((fills["bar"] < 0) | (fills["bar"] >= len(bars))).any():
        return None
    assert isinstance(work, Backtest)
    return asdict(performance(fills, bars, work.strategy))


def _planned(race: Race, name: str) -> tuple[Plan, Slice, Bars]:
    _check_candidates(race)
    broken, kept = _broken_plugins(race), list[tuple[Slice, Bars]]()
    plan = _draft(race, [one for one in race.entrants if one not in broken], lambda *both: kept.append(both))
    if short := [one.reason for one in plan.declarations if one.code == SkipCode.INSUFFICIENT_BARS]:
        raise BadInput(f"{short[0]} Ask for fewer bars.")
    ((part, bars),), able = kept, {case.subject for case in plan.cases}
    trials, fills = _tried(plan, [one for one in race.entrants if one in able], bars)
    say(_rough_table(trials))
    too_slow = {
        one.row.adapter: f"It {one.row.error}. Raise it with --time-limit."
        for one in trials
        if (one.row.error or "").startswith(TOO_SLOW)
    }
    if not (trials := [one for one in trials if one.row.adapter not in too_slow]):
        raise BadInput(f"No engine finished. {next(iter(too_slow.values())).replace('It', 'Each', 1)}")
    working, backtests = [one for one in trials if not one.row.failed], _backtests(race, plan, trials)
    sweep, candidates, unswept = _sweep(race, working, plan.settings.time_limit_s)
    left_out = ((SkipCode.ADAPTER_UNAVAILABLE, broken), (SkipCode.TIME_LIMIT, too_slow))
    scenario = plan.cases[0].scenario
    skips = [Skip(scenario, code, f"{one}: {why}") for code, own in left_out for one, why in own.items()]
    frozen = replace(
        plan,
        name=name,
        cases=in_running_order([*backtests, *_first_results(race, working, backtests), *sweep]),
        declarations=plan.declarations + skips,
        absent=plan.absent | broken | too_slow,
        race=RaceFacts(bars.decimals, _performance(plan.cases[0].work, fills, bars), candidates, unswept),
    )
    return frozen, part, bars


def campaign_of(race: Race, new: bool) -> Campaign:
    """The newest campaign of this very race, or else a new one."""
    name = race.name()
    if not new and (earlier := campaigns(plan=name)):
        if not earlier[-1].unfinished():
            say("note: This race was run before, and these are its results. To run it afresh, pass --new.")
        return earlier[-1]
    plan, part, bars = _planned(race, name)

    def frozen(keep: start.Keep) -> Plan:
        keep(part, bars)
        return plan

    return start.freeze(frozen)
