"""From a plan's matrix to its cases, and what it skips."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from finazsm.engines import environment
from finazsm.errors import BadInput, say
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars
from finazsm.plan import checks, costs, heats, schedule
from finazsm.plan.catalog import Entry, PlanSpec, read_catalog
from finazsm.plan.entry import Tuned
from finazsm.plan.feasibility import Feasibility, Skipped
from finazsm.plan.model import Case, Method, Plan, Settings, Setup, Skip, SkipCode, Slice, Thresholds
from finazsm.plan.naming import case_id
from finazsm.plan.rounds import against_turns, rounds_of
from finazsm.plan.scenarios import SCENARIOS, USUAL
from finazsm.plan.scenarios.cells import Cell, Context
from finazsm.plan.strategies import Strategies
from finazsm.plan.universe import Universe
from finazsm.plan.work import OnStrategy, Search
from finazsm.words import duration, listed, size

MEMORY_MARGIN = 0.65
Keep = Callable[[Slice, Bars], None]


class Builder:
    def __init__(self, spec: PlanSpec, settings: Settings) -> None:
        self.spec, self.settings, self.catalog, self.feasibility = (
            spec,
            settings,
            read_catalog(),
            Feasibility(),
        )

    def with_usual_strategy(self, entry: Entry) -> Entry:
        """Where it names none: its sides' own, if each is a function that needs none; else the scenario's."""
        scenario, (named, *others) = SCENARIOS[entry.scenario], entry.named([""])
        if named.id or others or "strategies" not in scenario.reads or entry.drills:
            return entry
        sides = list(dict.fromkeys([*entry.subjects, entry.reference]))
        ids = scenario.strategies
        if self.feasibility.are_own_strategies(sides, named.params):
            functions = (environment.split(side)[0].rpartition(":")[2] for side in sides)
            ids = (listed([f"{name}()" for name in dict.fromkeys(functions)]),)
        return entry.model_copy(update={"strategies": [Tuned(id=one, params=named.params) for one in ids]})

    def case(self, entry: Entry, cell: Cell, subject: str) -> Case:
        work, part, sides = cell.work, cell.part, (subject, entry.reference)
        self.feasibility.check(cell, sides)
        setup = Setup(
            scenario=entry.scenario,
            work=work,
            slice=part.id,
            dataset=part.symbol,
            bars=part.bars,
            assets=len(part.assets) or None,
            arm=cell.arm,
            timeframe=cell.timeframe,
            cache_mode=cell.cache_mode.value,
            subject=subject,
            reference=entry.reference,
            cores=self._cores(entry),
            allocator=entry.allocator,
        )
        estimates = [costs.sample(adapter, setup) for adapter in sides]
        method = entry.method or self.spec.method
        if method == Method.TURNS and (reason := against_turns(setup)):
            raise Skipped(SkipCode.NOT_APPLICABLE, reason)
        rounds = rounds_of(setup, estimates, method, entry.rounds or self.spec.rounds)
        peak = sum(estimate.bytes for estimate in estimates)  # both sides are alive together
        self._check_limits(setup, rounds.estimate_s, max(estimate.bytes for estimate in estimates))
        name = case_id(setup)
        return Case(
            **setup.setup(),
            id=name,
            timed=SCENARIOS[entry.scenario].timed,
            **vars(replace(rounds, estimate_s=round(rounds.estimate_s, 2))),
            sequence=schedule.sequence(name, rounds.warmup_rounds, rounds.rounds),
            estimate_bytes=peak,
        )

    def _cores(self, entry: Entry) -> int:
        cores = entry.cores or self.settings.cpus or 1
        if cores > (budget := self.settings.cpus or len(self.settings.cpuset or ()) or cores):
            raise Skipped(
                SkipCode.RESOURCE_LIMIT, f"It needs {cores} cores and has {budget}. Raise BENCH_CPUS."
            )
        if not self.settings.cpus and cores > (usable := len(os.sched_getaffinity(0))):
            reason = f"It needs {cores} cores, and this machine has {usable}. Lower `cores`."
            raise Skipped(SkipCode.RESOURCE_LIMIT, reason)
        return cores

    def _check_limits(self, setup: Setup, seconds: float, peak: int) -> None:
        what = f"{setup.subject}, {setup.work.name} on {setup.bars:,} bars"
        what += f" of {setup.dataset}" if setup.assets else ""
        what += f", K = {len(setup.work.candidates):,}" if isinstance(setup.work, Search) else ""
        if peak > MEMORY_MARGIN * (limit := self.settings.mem_limit_bytes):
            reason = f"{what}: about {size(peak)}, over {MEMORY_MARGIN:.0%} of {size(limit)}."
            raise Skipped(SkipCode.RESOURCE_LIMIT, f"{reason} Raise BENCH_MEM_LIMIT.")
        if seconds > self.settings.time_limit_s:
            reason = f"{what}: about {duration(seconds)}, over {duration(self.settings.time_limit_s)}."
            raise Skipped(
                SkipCode.TIME_LIMIT, f"{reason} Raise the time limit (time_limit=, or --time-limit)."
            )

    def control(self, entry: Entry, cell: Cell) -> Case:
        """The reference against itself."""
        if not SCENARIOS[entry.scenario].timed:
            entry = entry.model_copy(update={"scenario": USUAL.id})
        try:
            return self.case(entry, cell, entry.reference)
        except Skipped as skipped:
            raise BadInput(f"The plan's A/A control cannot run. {skipped.args[1]}") from None


def in_running_order(cases: Iterable[Case]) -> list[Case]:
    """Each expected output's cost is booked to the first case that needs it."""
    ordered = schedule.shuffled(cases, by=lambda case: case.id)
    first = {c.expected_name: place for place, c in reversed(list(enumerate(ordered))) if c.has_oracle}
    for place in first.values():
        seconds = ordered[place].estimate_s + costs.oracle_seconds(ordered[place])
        ordered[place] = replace(ordered[place], estimate_s=round(seconds, 2))
    return ordered


def build(
    spec: PlanSpec, universe: Universe, settings: Settings, keep: Keep | None = None, control: bool = True
) -> Plan:
    """`keep` is handed each slice that a case needs. With `control`, the plan is sure of an A/A case."""
    builder, strategies = Builder(spec, settings), Strategies(spec.grids)
    checks.check_size(spec, universe)
    universe.prefer(spec.symbol, builder.catalog.symbols)
    cases: dict[str, Case] = {}
    origins: dict[str, tuple[Entry, Cell]] = {}
    declarations: list[Skip] = []
    refused: dict[str, str] = {}
    for entry in map(builder.with_usual_strategy, spec.matrix):
        context = Context(entry, SCENARIOS[entry.scenario], universe, strategies, declarations)
        for cell in context.scenario.cells(context):
            for subject in entry.subjects:
                try:
                    case = builder.case(entry, cell, subject)
                    cases[case.id], origins[case.id] = case, (entry, cell)
                except Skipped as skipped:
                    context.skip(*skipped.args)
                    refused.setdefault(subject, skipped.args[1])
    warnings = list(checks.warnings(spec, universe, strategies.unused_grids))
    for warning in warnings:
        say(f"warning: {warning}")
    if not cases:
        reasons = list(dict.fromkeys(skip.reason for skip in declarations))
        raise BadInput("Nothing can be measured. " + " ".join(reasons[:3]))
    if control and not any(case.is_control and case.timed for case in cases.values()):
        case = builder.control(*origins[min(cases.values(), key=lambda c: (not c.timed, c.estimate_s)).id])
        cases[case.id] = case
    open_to_heats = {
        name: entry.rounds or spec.rounds
        for name, (entry, _) in origins.items()
        if (entry.method or spec.method) == "auto"
    }
    most_bytes = MEMORY_MARGIN * settings.mem_limit_bytes
    ordered = in_running_order(heats.where_quicker(list(cases.values()), open_to_heats, most_bytes))
    slices = _slices(ordered, universe, keep)
    present = {case.subject for case in cases.values()}
    real = {symbol for p in slices.values() if not p.synthetic for symbol in p.assets or [p.symbol]}
    return Plan(
        name=spec.name,
        settings=settings,
        thresholds=Thresholds(),
        data=universe.data,
        sources=[universe.source(symbol) for symbol in sorted(real)],
        slices=slices,
        declarations=list(dict.fromkeys(declarations)),
        cases=ordered,
        warnings=warnings,
        absent={subject: why for subject, why in refused.items() if subject not in present},
        read_options=universe.read_options,
    )


def _slices(cases: list[Case], universe: Universe, keep: Keep | None) -> dict[str, Slice]:
    slices = {}
    readers: dict[str, dict[int, Strategy]] = defaultdict(dict)
    for case in cases:
        if isinstance(case.work, OnStrategy):
            readers[case.slice][id(case.work.strategy.definition)] = case.work.strategy
    for name in sorted({case.slice for case in cases}):
        bars = universe.bars(universe.slices[name])
        for strategy in readers.get(name, {}).values():
            strategy.check_bars(bars)
        slices[name] = replace(universe.slices[name], data_hash=bars.data_hash())
        if keep:
            keep(slices[name], bars)
    return slices
