"""`race`: one strategy on every engine."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from finazsm.answer import Answer, Grid, Part, Preformatted
from finazsm.api import options
from finazsm.api.inputs import inputs, limits_of
from finazsm.campaign.folder import BENCH
from finazsm.campaign.race import Race, campaign_of
from finazsm.campaign.results import read_results
from finazsm.campaign.run import run
from finazsm.campaign.standings import Ambiguity, Standing, ambiguity, standings
from finazsm.errors import BadInput
from finazsm.judge.stats import Interval
from finazsm.language.model import Strategy
from finazsm.plan.feasibility import Feasibility
from finazsm.report.headline import remarks
from finazsm.report.league import leagues, winner
from finazsm.report.measured import measured_cases
from finazsm.report.phrases import ABSENT, factor
from finazsm.words import count, nanoseconds

KEPT_INPUTS = BENCH / ".inputs"  # what was given in memory, which a resumed race needs again


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RaceResult(Answer):
    engines: list[Standing]
    both_levels: Ambiguity | None
    campaign: str  # its folder


def _grouped(money: str | None) -> str:
    return ABSENT if money is None else f"{Decimal(money):,f}"


def _ratio(one: Standing) -> str:
    if one.paired is None:
        return "withheld"
    return factor(Interval(one.paired, one.low, one.high)) + " *" * (one.contaminated is not False)


def _table(found: list[Standing]) -> Grid:
    rows = [
        [
            one.title,
            "yes" if one.parity else "NO",
            ABSENT if one.fills is None else f"{one.fills:,}",
            _grouped(one.profit),
            ABSENT if one.median_ns is None else nanoseconds(one.median_ns),
            "the reference" if one is found[0] else _ratio(one),
        ]
        for one in found
        if one.ran
    ]
    return Grid(["Engine", "Same fills", "Fills", "Net profit", "Time", f"Against {found[0].title}"], rows, 2)


def _footnotes(found: list[Standing], has_oracle: bool) -> list[str]:
    reference, *others = found
    whose = "an independent oracle, which follows the rules bar by bar" if has_oracle else reference.title
    lines = [f"Same fills: every one is that of {whose}."]
    if any(one.published and one.contaminated is not False for one in others):
        lines.append("* The machine was not known to be quiet.")
    for one in others if reference.parity else found:
        if not one.published:
            lines.append(f"{one.title} {'has no ratio' if one.ran else 'did not run'}: {one.reason}")
    if any(one.parity and one.contaminated and not one.published for one in others):
        lines.append("For those ratios, stop other work and pass --new; or pass --on-noise warn.")
    return lines


def _both_levels(found: Ambiguity) -> str:
    bars = f"{count(found.bars, 'bar')} reached both the stop and the target"
    if not found.changes_fills:
        return f"{bars}. Which came first changes no fill here, so every engine is comparable."
    stop, high = (_grouped(found.profit[rule]) for rule in ("stop_first", "high_first"))
    return (
        f"{bars}, and a bar does not say which came first. If the stop did (stop_first), the profit is "
        f"{stop}; if the high did (high_first), {high}. Each engine is checked against its own rule, and "
        "has no ratio against an engine of the other."
    )


def _entrants(engines: Any) -> list[Any]:
    if isinstance(engines, str):
        engines = [name.strip() for name in engines.split(",") if name.strip()]
    elif engines is not None and not isinstance(engines, list | tuple):
        engines = [engines]
    if engines is not None and not engines:
        raise BadInput("--engines names none. Give some, like vectorbt,backtrader.")
    return list(engines or ())


def answer(strategy: Any, data: Any, asked: options.Race) -> RaceResult:
    with inputs(KEPT_INPUTS) as given:
        named, names = given.tuned(strategy, asked), list(map(given.engine, _entrants(asked.engines)))
        if strategy is not None:
            Strategy.of(named["id"], **named["params"]).program(0)  # to refuse a bad one before data is read
        elif len(names) < 2 or not Feasibility().are_own_strategies(names, named["params"]):
            raise BadInput(
                "Name a strategy, as in `finazsm race ema-cross`. Or give --engines two or more functions of "
                "your own that are under @finazsm.engine and take only prices."
            )
        universe, portfolio = given.universe(data, asked)
        race = Race(named, universe, names, asked.execution, portfolio, asked.bars, limits_of(asked))
        run(campaign := campaign_of(race, asked.new))
    results = read_results(campaign)
    (part,) = results.plan.slices.values()
    raced, cases = universe.bars(part), measured_cases(results)
    found, both, (league,) = standings(results, raced.decimals), ambiguity(results, raced), leagues(cases)
    said = [
        *_footnotes(found, strategy is not None),
        *([_both_levels(both)] if both else []),
        *remarks(cases),
    ]
    report = Preformatted(f"The report: {campaign.path}/report.html")
    parts: list[Part] = [league.title, _table(found), "\n".join(said), winner(league), report]
    return RaceResult(
        parts=parts, notes=given.notes, engines=found, both_levels=both, campaign=str(campaign.path)
    )
