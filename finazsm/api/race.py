"""`race`: one strategy on every engine."""

from dataclasses import dataclass
from typing import Any

from finazsm.answer import Answer, Grid, Part, Preformatted
from finazsm.api import options
from finazsm.api.inputs import inputs, limits_of
from finazsm.campaign.both_levels import Ambiguity, ambiguity
from finazsm.campaign.folder import BENCH
from finazsm.campaign.race import Race
from finazsm.campaign.race_plan import campaign_of
from finazsm.campaign.results import read_results
from finazsm.campaign.run import run
from finazsm.engines import registry
from finazsm.engines.programs.command import names_in
from finazsm.errors import BadInput
from finazsm.language.model import Strategy
from finazsm.plan.feasibility import Feasibility
from finazsm.report import race_words
from finazsm.report.standings import Pair, Standing, Standings, of_pairs, standings
from finazsm.words import count

KEPT_INPUTS = BENCH / ".inputs"  # what was given in memory, which a resumed race needs again
MOST_NOTES = 3  # the page has the rest


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RaceResult(Answer):
    engines: list[Standing]
    pairs: list[Pair]
    fastest: str | None
    against: str
    answer: str
    heats: int
    candidates: int
    both_levels: Ambiguity | None
    campaign: str  # its folder


def _both_levels(found: Ambiguity | None) -> list[str]:
    if not (found and found.changes_fills):
        return []
    stop, high = (race_words.grouped_digits(found.profit[rule]) for rule in ("stop_first", "high_first"))
    bars = f"{count(found.bars, 'bar')} reached both stop and target"
    return [f"{bars}. Profit by stop_first: {stop}; by high_first: {high}."]


def _parts(found: Standings, both: Ambiguity | None, report: str) -> list[Part]:
    table = race_words.table(found)
    rows = [["  " * line.depth + line.cells[0], *line.cells[1:]] for line in table.lines]
    unranked = race_words.unranked(found)
    reasons = (
        why if why.removeprefix("The ").startswith(name) else f"{name}: {why}" for name, why in unranked
    )
    return [
        f"{found.title}\n{race_words.proof(found)}",
        Grid(table.headings, rows) if rows else "",
        "\n".join(reasons),
        "\n".join([*_both_levels(both), *race_words.notes(found)][:MOST_NOTES]),
        "\n".join(race_words.shared_code(found)),
        race_words.answer(found),
        Preformatted(f"The report: {report}"),
    ]


def _against(typed: str, race: Race) -> str:
    """An entrant's name in any spelling, or its title. An engine's name stands for the first of its forms."""
    wanted, entrants = registry.plain(typed), race.entrants
    names = (
        [name for name in entrants if name == registry.canonical(typed)]
        or [name for name in entrants if registry.plain(registry.title(name)) == wanted]
        or [name for name in entrants if registry.plain(registry.identity(name).engine) == wanted]
    )
    if not names:
        known = ", ".join(name if ":" in name else name.lower() for name in entrants)
        raise BadInput(f"--against {typed} is not in this race. Name one of {known}, or add it to --engines.")
    return names[0]


def _entrants(engines: Any) -> list[Any]:
    if isinstance(engines, str):
        engines = names_in(engines)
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
        elif len(names) < 2 or not Feasibility().are_own_strategies(
            map(registry.canonical, names), named["params"]
        ):
            raise BadInput(
                "Name a strategy, as in `finazsm race ema-cross`. Or give --engines two or more functions of "
                "your own that are under @finazsm.engine and take only prices."
            )
        universe, portfolio = given.universe(data, asked, strategy)
        sizes = asked.candidates, asked.rounds
        race = Race(named, universe, names, asked.execution, portfolio, asked.bars, limits_of(asked), *sizes)
        against = None if asked.against is None else _against(given.engine(asked.against), race)
        run(campaign := campaign_of(race, asked.new))
    results = read_results(campaign)
    (part,) = results.plan.slices.values()
    raced = universe.bars(part)
    found, both = standings(results, against) or of_pairs(results, raced.decimals), ambiguity(results, raced)
    return RaceResult(
        parts=_parts(found, both, f"{campaign.path}/report.html"),
        notes=given.notes,
        engines=found.rows,
        pairs=found.pairs,
        fastest=found.fastest,
        against=found.against,
        answer=race_words.answer(found),
        heats=found.heats,
        candidates=found.candidates,
        both_levels=both,
        campaign=str(campaign.path),
    )
