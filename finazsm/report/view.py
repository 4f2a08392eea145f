"""The whole report, in order. Both templates walk this, so neither holds a sentence of its own."""

from dataclasses import dataclass

from finazsm.judge.stats import FEWEST_ROUNDS, RELIABLE_P95
from finazsm.plan.model import Plan
from finazsm.plan.scenarios import SCENARIOS, USUAL, Scenario
from finazsm.report import answers, extra_answers, league, race_page, tables
from finazsm.report.conditions import conditions, notices
from finazsm.report.document import Block, Figure, Filters, Section, Text
from finazsm.report.headline import headline, remarks
from finazsm.report.league import League
from finazsm.report.measured import BUSY, UNWATCHED, Measured
from finazsm.report.performance import Performance
from finazsm.report.results import Results
from finazsm.report.standings import Standings
from finazsm.report.trust import trust
from finazsm.words import count, duration, listed

FIRST_RUNS = "A time is that of a first run in a fresh process, with start-up left out."
IN_HEATS = (
    "These engines met in heats: all take turns on one core, each in a fresh process. A time in this table "
    "is that of each further run, or of its first for an engine too slow to repeat. Times below are of "
    "first runs."
)
READING = (
    "A ratio is an engine's time over the reference's, from rounds in which the two ran side by side; near "
    "1 it is given as a percentage. The range in brackets holds the true ratio about 95 times in 100."
)
STEADY = (
    "A steady-state ratio is that of repeated runs on one shared core, each on a window that is a bar "
    "further along. First runs can compare differently."
)
COLUMNS = (
    "A case is one engine, the subject, against another, the reference, on one workload. It has two lines: "
    "the subject's, then the reference's. Paired ratio: the median of the rounds' ratios, with its interval "
    f"and how often such an interval holds the truth; under {FEWEST_ROUNDS} rounds there is none. "
    "Value: the ratio of the two medians. IQR: the width of the middle half of the times. "
    f"P95: the time that 95 % of runs beat, marked † if it is from fewer than {RELIABLE_P95}."
)


@dataclass(frozen=True)
class Report:
    title: str
    blocks: list[Block]


def _caveats(results: Results, scenario: Scenario, found: list[Measured]) -> list[Block]:
    lost = [item.names["subject"] for item in found if item.withheld and item.case.timed]
    left = {
        f"Withheld, and no part of this answer ({listed(sorted(set(lost)))})": len(lost),
        "Measured on a busy machine": sum(e.published and e.noise == BUSY for e in found),
        "Measured with the machine's load unknown": sum(e.published and e.noise == UNWATCHED for e in found),
        "Not yet measured": sum(case.scenario == scenario.id for case in results.unfinished),
    }
    said = [f"{what}: {count(number, 'case')}." for what, number in left.items() if number]
    told = found and not scenario.timed  # the answer on parity gives each reason itself
    if not told and any(one.scenario == scenario.id for one in results.plan.declarations):
        said.append("Some of this could not be run; the details say why.")
    said += [scenario.note] * any(item.published for item in found)
    return [Text(text, "note")] if (text := " ".join(filter(None, said))) else []


def _question(
    results: Results, scenario: Scenario, found: list[Measured], shown: list[Measured]
) -> list[Section]:
    """The headline's own cases, `shown`, are not told twice."""
    caveats = _caveats(results, scenario, found)
    if found and set(found) <= set(shown) and not any(c.scenario == scenario.id for c in results.unfinished):
        return []
    fair = [Text(text, "note") for text in remarks(found, shown) if scenario.timed]
    return [
        Section(
            scenario.question, [*answers.answer(results.plan, scenario, found), *caveats, *fair], scenario.id
        )
    ]


def _by_scenario(plan: Plan, found: list[Measured]) -> dict[Scenario, list[Measured]]:
    asked = {case.scenario for case in plan.cases} | {one.scenario for one in plan.declarations}
    order = sorted(asked, key=lambda name: (name != USUAL.id, name))
    return {SCENARIOS[name]: [e for e in found if e.case.scenario == name] for name in order}


def _details(results: Results, found: list[Measured], leagues: list[League]) -> Section:
    plan, withheld = results.plan, sum(item.withheld for item in found)
    taken = sum(len(one.rows) for one in results.heats) + sum(
        len(e.outcome.rows) for e in found if not e.heats
    )
    finished = count(len(plan.cases) - len(results.unfinished), "case")
    summary = (
        f"Campaign {results.id}: {finished} and {count(taken, 'sample')} in "
        f"{duration(results.elapsed_ns / 1e9)}, with {count(sum(e.published for e in found), 'ratio')} "
        "published."
    )
    if results.heats:
        summary += (
            " In that count each heat is a case. Below, a case is one engine against the reference over all "
            "its heats, and its times are those of first runs, with any wait for a core."
        )
    folds: list[tuple[str, str, list[Block]]] = [
        ("leagues", "Every league", [league.table(one) for one in leagues]),
        *(
            (f"cases-{scenario.id}", f"{scenario.name}: {count(len(own), 'case')}", tables.case_tables(own))
            for scenario, own in _by_scenario(plan, found).items()
        ),
        ("withheld", f"Withheld: {count(withheld, 'case')}", tables.withheld(found)),
        ("declarations", f"Not run: {count(len(plan.declarations), 'reason')}", tables.skipped(plan)),
        ("attempts", "Measured more than once", tables.attempts(results)),
        ("conditions", "The machine, the engines' settings and the data", conditions(results)),
        ("columns", "What the columns mean", [Text(COLUMNS)]),
    ]
    folded = [Section(title, blocks, anchor, folded=True) for anchor, title, blocks in folds if blocks]
    return Section("Details", [Text(summary, "note"), Filters(), *folded], "details")


def of_race(results: Results, found: list[Measured], standings: Standings) -> Report:
    earnings = []
    if results.plan.race and (stored := results.plan.race.performance):
        earnings = [race_page.earnings(standings, Performance(**stored))]
    return Report(
        race_page.QUESTION,
        [
            *notices(results),
            *race_page.opening(standings),
            *race_page.pairs(standings),
            *earnings,
            race_page.method(standings, found),
            _details(results, found, []),
        ],
    )


def report(results: Results, found: list[Measured], figures: list[Figure]) -> Report:
    plan, leagues = results.plan, league.main_leagues(found)
    cases, shown = _by_scenario(plan, found), leagues[0].items if leagues else []
    reading = [f"{IN_HEATS if one.in_heats else FIRST_RUNS} {READING}" for one in leagues[:1]]
    reading += [STEADY] * any(item.steady and not (item.heats and item in shown) for item in found)
    plotted: list[Block] = [*figures[1:]]
    return Report(
        "Which engine is fastest?" if shown or not found else "Do the engines make the same trades?",
        [
            *notices(results),
            *headline(found),
            *(Text(text, "note") for text in reading),
            *figures[:1],
            *(
                section
                for scenario, own in cases.items()
                for section in _question(results, scenario, own, shown)
            ),
            *([Section("Where do the time and the memory go?", plotted, "plots")] if plotted else []),
            *extra_answers.chunks(found),
            *extra_answers.ledger(plan, found),
            *trust(results, found),
            _details(results, found, leagues[1:]),
        ],
    )
