"""From a plan's matrix to its cases and declarations."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from finazsm.adapters import environment
from finazsm.adapters.builtin import BUILTINS, LACKS
from finazsm.adapters.protocol import WHOLE_RUNS, CacheMode
from finazsm.adapters.registry import Unavailable
from finazsm.errors import BadInput
from finazsm.market.bars import Bars
from finazsm.plan import costs, schedule
from finazsm.plan.candidates import candidates
from finazsm.plan.catalog import Entry, PlanSpec, read_catalog
from finazsm.plan.market import Market, slug
from finazsm.plan.model import Case, Code, Declaration, Plan, Settings, Slice, Thresholds, digest
from finazsm.plan.scenarios import SCENARIOS
from finazsm.plan.scenarios.cells import Cell, Context
from finazsm.trading.contract import RULES
from finazsm.words import duration, size

SMALL_ROUND_S = 2.0
MEMORY_MARGIN = 0.65


class Declared(Exception):
    """A cell cannot run, for the code and reason in `args`."""


class Builder:
    def __init__(self, spec: PlanSpec, settings: Settings) -> None:
        self.spec, self.settings, self.catalog = spec, settings, read_catalog()
        self.abilities: dict[str, environment.Abilities | Unavailable] = {}
        self.candidates: dict[str, list[dict[str, Any]]] = {}

    def case(self, entry: Entry, cell: Cell, subject: str) -> Case:
        work, sides = cell.work, (subject, entry.reference)
        for adapter in sides:
            self._check_adapter(adapter, cell)
        self._check_work(cell)
        cores = entry.cores or self.settings.cpus or 1
        if cores > (budget := self.settings.cpus or len(self.settings.cpuset or ()) or cores):
            raise Declared(Code.RESOURCE_LIMIT, f"It needs {cores} cores and has {budget}. Raise BENCH_CPUS.")
        estimates = [costs.sample(self.catalog, adapter, work) for adapter in sides]
        round_s, peak = sum(e.seconds for e in estimates), max(e.bytes for e in estimates)
        warmup_rounds, rounds = self._rounds(entry, work.bars, round_s)
        seconds = costs.CASE_S + (warmup_rounds + rounds) * round_s
        what = f"{subject}, {work.strategy or work.indicator} on {work.bars:,} bars"
        what += f", K = {work.candidates:,}" if work.candidates else ""
        if peak > MEMORY_MARGIN * (limit := self.settings.mem_limit_bytes):
            reason = f"{what}: about {size(peak)}, over {MEMORY_MARGIN:.0%} of {size(limit)}."
            raise Declared(Code.RESOURCE_LIMIT, f"{reason} Raise BENCH_MEM_LIMIT.")
        if seconds > self.settings.time_limit_s:
            reason = f"{what}: about {duration(seconds)}, over {duration(self.settings.time_limit_s)}."
            raise Declared(Code.TIME_LIMIT, f"{reason} Raise the time limit (time_limit=, or --time-limit).")
        fields: dict[str, Any] = vars(work) | {
            "scenario": entry.scenario,
            "control": cell.control,
            "timeframe": cell.timeframe,
            "cache_mode": cell.cache_mode.value,
            "subject": subject,
            "reference": entry.reference,
            "cores": cores,
            "allocator": entry.allocator,
        }
        words = [
            entry.scenario,
            work.dataset,
            work.bars,
            work.strategy or work.indicator,
            cell.cache_mode,
            subject,
        ]
        name = "-".join([*(slug(str(word)) for word in words), digest(fields)[:10]])
        return Case(
            **fields,
            id=name,
            warmup_rounds=warmup_rounds,
            rounds=rounds,
            sequence=schedule.sequence(name, warmup_rounds, rounds),
            estimate_s=round(seconds, 2),
            estimate_bytes=peak,
        )

    def _rounds(self, entry: Entry, bars: int, round_s: float) -> tuple[int, int]:
        if entry.scenario == "B00":
            return 0, 1
        if fixed := entry.rounds or self.spec.rounds:
            return 0, fixed
        # Kernels differ by a few per cent, which five rounds cannot resolve.
        always = entry.scenario == "B08" or (entry.scenario == "B02" and bars == 10_000)
        return (3, 20) if always or round_s < SMALL_ROUND_S else (0, 5)

    def _check_adapter(self, adapter: str, cell: Cell) -> None:
        if adapter not in self.abilities:
            try:
                self.abilities[adapter] = environment.abilities(adapter)
            except Unavailable as error:
                self.abilities[adapter] = error
        can, work, (name, place) = self.abilities[adapter], cell.work, environment.split(adapter)
        if isinstance(can, Unavailable):
            kernel = name == "VTA_AVX2" or place == environment.AVX2
            raise Declared(Code.KERNEL_UNAVAILABLE if kernel else Code.ADAPTER_UNAVAILABLE, str(can))
        if work.kind not in can.kinds:
            raise Declared(
                Code.NOT_APPLICABLE, f"{adapter} does no {work.kind} work. See `finazsm adapters`."
            )
        needed = {cell.cache_mode, *([CacheMode.OPT_FULL] if work.candidates else [])}
        if missing := needed - can.modes:
            reason = f"{min(missing)} makes no sense for {adapter}, which has {', '.join(sorted(can.modes))}."
            raise Declared(Code.NOT_APPLICABLE, reason)
        if work.indicator in LACKS.get(name, ()):
            raise Declared(Code.NOT_APPLICABLE, f"{adapter} has no {work.indicator}.")
        if name in BUILTINS and not work.has_oracle:
            raise BadInput(
                f"{adapter} has no strategy {work.strategy!r}. Use {', '.join(RULES)}; "
                "a strategy of your own needs adapters of your own on both sides."
            )

    def _check_work(self, cell: Cell) -> None:
        work, mode = cell.work, cell.cache_mode
        if work.walk_forward and mode is not CacheMode.OPT_FULL:
            raise Declared(Code.NOT_APPLICABLE, f"A walk-forward runs in OPT_FULL, not in {mode}.")
        if (work.candidates or work.indicator) and mode not in WHOLE_RUNS:
            raise Declared(Code.NOT_APPLICABLE, f"{mode} is for single backtests.")
        if mode is CacheMode.OPT_FULL and not work.candidates:
            raise Declared(Code.NOT_APPLICABLE, "OPT_FULL is for sweeps: give a number of candidates.")
        if mode is CacheMode.APPEND_CONTINUE and not work.split:
            raise Declared(Code.INSUFFICIENT_BARS, "A continued run needs at least 2 bars.")
        if work.candidates and (strategy := work.strategy):
            if strategy not in self.candidates:
                grid = (self.catalog.grids | self.spec.grids).get(strategy)
                self.candidates[strategy] = candidates(strategy, grid) if grid else []
            if (have := len(self.candidates[strategy])) < work.candidates:
                reason = f"{strategy}'s grid has {have:,} distinct valid candidates, not {work.candidates:,}."
                raise Declared(Code.INSUFFICIENT_DISTINCT_CANDIDATES, reason)


def build(
    spec: PlanSpec,
    market: Market,
    settings: Settings,
    keep: Callable[[Slice, Bars], None] | None = None,
    control: bool = True,
) -> Plan:
    """`keep` is handed each slice that a case needs. With `control`, the plan is sure of an A/A case."""
    builder = Builder(spec, settings)
    market.prefer(spec.symbol, builder.catalog.symbols)
    cases: dict[str, Case] = {}
    origins: dict[str, tuple[Entry, Cell]] = {}
    declarations: list[Declaration] = []
    for entry in spec.matrix:
        context = Context(entry, market, declarations)
        for cell in SCENARIOS[entry.scenario](context):
            for subject in entry.subjects:
                try:
                    case = builder.case(entry, cell, subject)
                    cases[case.id], origins[case.id] = case, (entry, cell)
                except Declared as declared:
                    context.declare(*declared.args)
    if not cases:
        raise BadInput(
            "Nothing can be measured. " + " ".join(dict.fromkeys(d.reason for d in declarations[:3]))
        )
    if control and not any(case.is_control and case.scenario != "B00" for case in cases.values()):
        entry, cell = origins[min(cases.values(), key=lambda c: (c.scenario == "B00", c.estimate_s)).id]
        entry = entry.model_copy(update={"scenario": entry.scenario.replace("B00", "B02")})
        try:
            case = builder.case(entry, cell, entry.reference)
        except Declared as declared:
            raise BadInput(f"The plan's A/A control cannot run. {declared.args[1]}") from None
        cases[case.id] = case
    ordered = _with_oracle_time(builder, [cases[name] for name in schedule.shuffled(cases)])
    slices = {}
    for name in sorted({case.slice for case in ordered}):
        bars = market.bars(market.slices[name])
        slices[name] = replace(market.slices[name], data_hash=bars.data_hash())
        if keep:
            keep(slices[name], bars)
    longest = {c.strategy: c.candidates for c in sorted(ordered, key=lambda c: c.candidates) if c.candidates}
    return Plan(
        name=spec.name,
        settings=settings,
        thresholds=Thresholds(),
        data=market.data,
        sources=[market.source(s) for s in sorted({p.symbol for p in slices.values() if not p.synthetic})],
        slices=slices,
        declarations=list(dict.fromkeys(declarations)),
        cases=ordered,
        candidates={
            name: every[: longest[name]] for name, every in builder.candidates.items() if name in longest
        },
    )


def _with_oracle_time(builder: Builder, cases: list[Case]) -> list[Case]:
    """Book each expected output's cost to the first case that needs it."""
    first = {case.workload: place for place, case in reversed(list(enumerate(cases))) if case.has_oracle}
    for place in first.values():
        seconds = cases[place].estimate_s + costs.oracle_seconds(builder.catalog, cases[place])
        cases[place] = replace(cases[place], estimate_s=round(seconds, 2))
    return cases
