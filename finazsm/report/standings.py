"""A race, engine by engine and pair by pair. The terminal, the JSON and the page all show this one record."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from itertools import combinations
from math import inf
from statistics import median

from finazsm.engines import registry
from finazsm.judge import gates
from finazsm.judge.heats import Heats
from finazsm.judge.outcome import Speedup
from finazsm.judge.samples import Sample
from finazsm.plan import wording
from finazsm.plan.model import COLD_MODES, Case, Plan
from finazsm.plan.work import Backtest, OnStrategy, Work
from finazsm.report.results import Results
from finazsm.trading.lots import exactly

OPPOSITE = {"faster": "slower", "slower": "faster"}


@dataclass(frozen=True)
class Standing:
    adapter: str
    title: str
    engine: str
    variant: str  # what tells it from its engine's other rows
    own: bool  # this project's own code, which nobody is choosing
    ran: bool = False
    parity: bool = False
    fills: int | None = None
    profit: str | None = None  # net of fees, in the data's currency
    first_result_ns: float | None = None  # from the start of a new process to the fills
    repeat_ns: float | None = None  # of each further run
    sweep_ns: float | None = None
    rss_peak_bytes: float | None = None
    adapter_share: float | None = None  # of a run's time, spent in finazsm's own code
    median_ns: float | None = None  # of a warmed process's first run
    published: bool = False  # this and the next five are of its pair with `Standings.against`
    paired: float | None = None
    low: float | None = None
    high: float | None = None
    contaminated: bool | None = None
    reason: str | None = None  # why it did not run, or has no ratio
    sweep_reason: str | None = None  # why it has no sweep, in a race that has one
    sweep_failed: bool = False  # it was tried, and crashed or gave other results
    shared_code: str | None = None  # as its samples have it

    def total_ns(self, runs: float) -> float | None:
        if self.first_result_ns is None or self.repeat_ns is None:
            return None
        return self.first_result_ns + (runs - 1) * self.repeat_ns


@dataclass(frozen=True)
class Pair:
    """The subject's `repeat_ns` over the reference's."""

    subject: str
    reference: str
    published: bool
    paired: float | None
    low: float | None
    high: float | None
    coverage: float | None
    verdict: str | None
    contaminated: bool | None
    reason: str | None

    @classmethod
    def of(cls, speedup: Speedup) -> "Pair":
        return cls(**{one.name: getattr(speedup, one.name) for one in fields(cls)})

    def inverted(self) -> "Pair":
        paired, low, high = (value and 1 / value for value in (self.paired, self.high, self.low))
        turned = replace(
            self, subject=self.reference, reference=self.subject, paired=paired, low=low, high=high
        )
        return replace(turned, verdict=OPPOSITE.get(self.verdict or "", self.verdict))


@dataclass(frozen=True)
class Standings:
    title: str
    rows: list[Standing]
    pairs: list[Pair]
    fastest: str | None  # of those that are not ours, and made the right fills
    against: str
    heats: int
    candidates: int
    has_oracle: bool

    def row(self, adapter: str) -> Standing:
        return next(one for one in self.rows if one.adapter == adapter)

    def pair(self, subject: str, reference: str) -> Pair | None:
        both = (one for one in self.pairs if {one.subject, one.reference} == {subject, reference})
        return next((one if one.subject == subject else one.inverted() for one in both), None)

    @property
    def contenders(self) -> list[Standing]:
        """The fastest that a user could pick, and those with a ratio to it; fastest first."""
        pairs = ((one, self.pair(one.adapter, self.fastest or "")) for one in self.rows if not one.own)
        ranked = [one for one, pair in pairs if one.adapter == self.fastest or (pair and pair.published)]
        return sorted(ranked, key=lambda one: one.repeat_ns or inf)


def money(amount: int, decimals: int, work: Work) -> str:
    return exactly(amount, decimals, work.strategy.lot if isinstance(work, OnStrategy) else Fraction(1))


def _median(values: Iterable[float | None]) -> float | None:
    return median(known) if (known := [value for value in values if value is not None]) else None


def _net(rows: Sequence[Sample], part: str) -> float | None:
    """The median time of that part of a process's life, without its waits for a core."""
    return _median(row.net_ns(part) for row in rows if not row.in_turns)


def _failure(rows: Sequence[Sample]) -> str | None:
    said = (f"It {row.error}" if row.error else f"parity: {row.divergence}" for row in rows if row.failed)
    return next((text.splitlines()[0] for text in said), None)


def _named(adapter: str, reason: str | None = None) -> Standing:
    who = registry.identity(adapter)
    return Standing(adapter, who.title, who.engine, who.variant, who.own, reason=reason)


def _standing(
    adapter: str, rows: Sequence[Sample], time: float | None, decimals: int, work: Work
) -> Standing:
    found = _named(adapter, _failure(rows))
    if not (checked := [row for row in rows if row.parity]):
        return found
    shown = next((row for row in checked if row.parity != gates.PASS), checked[0])
    first = [row for row in checked if not row.in_turns and not row.warmup]
    return replace(
        found,
        ran=True,
        parity=found.reason is None,
        fills=shown.fills,
        profit=None if shown.profit is None else money(shown.profit, decimals, work),
        repeat_ns=time,
        rss_peak_bytes=_median(row.rss_peak_bytes for row in first),
        adapter_share=_median(row.adapter_share for row in first),
        median_ns=_median(row.wall_ns for row in first),
        shared_code=shown.shared_code,
    )


def _rows_of(adapter: str, heats: Heats | None) -> list[Sample]:
    return [row for row in heats.rows if row.adapter == adapter] if heats else []


def _with_other_times(one: Standing, main: Heats, cold: Heats | None, sweep: Heats | None) -> Standing:
    if not one.parity or one.repeat_ns is None:
        return one
    key, first, swept = (one.adapter, "subject"), _rows_of(one.adapter, cold), _rows_of(one.adapter, sweep)
    startup_ns = _net([row for row in (*first, *main.samples[key]) if not row.error], "startup") or 0
    first_ns = None
    if first and not _failure(first):
        first_ns = startup_ns + (_net(first, "wall") or 0)
    elif not first and main.entrants[key].once:  # its run in a heat is a first run, after a slight warm-up
        first_ns = startup_ns + (_net(main.samples[key], "prepare") or 0) + one.repeat_ns
    why = _failure(swept) or (main.plan.race and main.plan.race.unswept.get(one.adapter)) or None
    one = replace(one, sweep_ns=None if why else _net(swept, "wall"), sweep_reason=why)
    return replace(one, first_result_ns=first_ns, sweep_failed=bool(why and swept))


def _in_order(rows: Sequence[Standing]) -> list[Standing]:
    def place(one: Standing) -> tuple[bool, bool, bool, float]:
        return not one.ran, one.own, not one.parity, one.repeat_ns or inf

    engines = list(dict.fromkeys(one.engine for one in sorted(rows, key=place)))
    return sorted(rows, key=lambda one: (not one.ran, engines.index(one.engine), place(one)))


def _ranked(
    plan: Plan, case: Case, rows: list[Standing], pairs: list[Pair], heats: int, against: str | None
) -> Standings:
    rows = _in_order([*rows, *(_named(name, why) for name, why in plan.absent.items())])
    right = sorted((one for one in rows if one.parity), key=lambda one: (one.own, one.repeat_ns or inf))
    fastest = next((one.adapter for one in right if not one.own), None)
    against = against or (right or rows)[0].adapter
    part = plan.slices[case.slice]
    title = wording.about(wording.facets(case, part.synthetic, part.start))
    candidates = plan.race.candidates if plan.race else 0
    found = Standings(title, rows, pairs, fastest, against, heats, candidates, case.has_oracle)
    return replace(found, rows=[_with_ratio(one, found) for one in rows])


def _with_ratio(one: Standing, found: Standings) -> Standing:
    if one.adapter == found.against and one.parity:
        return replace(one, published=True, paired=1.0, low=1.0, high=1.0)
    if pair := found.pair(one.adapter, found.against):
        figures = {
            name: getattr(pair, name) for name in ("published", "paired", "low", "high", "contaminated")
        }
        return replace(one, **figures, reason=one.reason or pair.reason)
    return replace(one, reason=one.reason or f"{found.row(found.against).title} did not run.")


def _workloads(results: Results) -> Mapping[str, Heats]:
    def kind(case: Case) -> str:
        return (
            "cold"
            if case.cache_mode in COLD_MODES
            else "main"
            if isinstance(case.work, Backtest)
            else "sweep"
        )

    return {kind(one.cases[0]): one for one in results.heats}


def standings(results: Results, against: str | None = None) -> Standings | None:
    """None unless it is a finished race in heats. By default, ratios are against the fastest."""
    if (facts := results.plan.race) is None or results.unfinished:
        return None
    main, cold, sweep = (
        (workloads := _workloads(results))["main"],
        workloads.get("cold"),
        workloads.get("sweep"),
    )
    keys = sorted(
        (key for key in main.entrants if key[1] == "subject"), key=lambda k: (main.times.get(k, inf), k)
    )
    rows = [
        _standing(key[0], main.samples[key], main.times.get(key), facts.decimals, main.cases[0].work)
        for key in keys
    ]
    ran = [key for key, one in zip(keys, rows, strict=True) if one.ran]
    pairs = [Pair.of(main.pair(slower, faster).speedup) for faster, slower in combinations(ran, 2)]
    rows = [_with_other_times(one, main, cold, sweep) for one in rows]
    return _ranked(results.plan, main.cases[0], rows, pairs, len(main.cases), against)


def of_pairs(results: Results, decimals: int) -> Standings:
    """Those of a campaign in which each engine met the reference in a case of its own."""
    rows = [
        _standing(
            one.case.subject,
            [r for r in one.rows if r.role == "subject"],
            one.time("subject"),
            decimals,
            one.case.work,
        )
        for one in results.outcomes
    ]
    pairs = [Pair.of(one.speedup) for one in results.outcomes if not one.case.is_control]
    case = results.plan.cases[0]
    return _ranked(results.plan, case, rows, pairs, 0, case.reference)
