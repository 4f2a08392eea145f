"""The answer that comes first, in the report and in the terminal: verdict, league and proof."""

from finazsm.answer import Grid, as_text
from finazsm.engines.caveats import caveats_for
from finazsm.judge.outcome import proof
from finazsm.plan.model import ROLES
from finazsm.report import answers
from finazsm.report.document import Block, Table, Text
from finazsm.report.league import League, main_leagues, table, winner
from finazsm.report.measured import Measured
from finazsm.report.phrases import judged, rivals, with_start_up


def remarks(found: list[Measured]) -> list[str]:
    """What is only fair to say beside these cases' figures."""
    return caveats_for([(getattr(item.case, role), item.case.features) for item in found for role in ROLES])


def _other_execution(league: League, found: list[Measured]) -> list[str]:
    """The same engines' figures on the same work, but for the moment at which orders fill."""
    first, entered = league.items[0], {item.names["subject"] for item in league.items}
    twins = [
        item
        for item in rivals(found)
        if item.about("execution") == first.about() != item.about()
        and item.names["reference"] == league.reference
        and item.names["subject"] in entered
    ]
    figures = "; ".join(f"{item.names['subject']} {judged(item)}" for item in twins)
    return [f"When {twins[0].facets['execution']}: {figures}."] if twins else []


def headline(found: list[Measured]) -> list[Block]:
    if not (every := main_leagues(found)):
        return [Text(answers.parity_verdict(found) if found else "No case has been measured yet.", "verdict")]
    league = every[0]
    published = rivals(league.items)
    whom = " with a ratio" * any(item.withheld for item in league.items)
    return [
        Text(winner(league), "verdict"),
        Text(f"The work: {league.title}."),
        table(league, captioned=False),
        *map(Text, filter(None, (with_start_up(e.outcome, [*e.names.values()]) for e in published))),
        *(Text(proof(item.outcome, len(league.ranking), whom)) for item in published[:1]),
        *(Text(text, "note") for text in (*remarks(league.items), *_other_execution(league, found))),
    ]


def headline_text(found: list[Measured]) -> str:
    """For a terminal. The verdict goes last, where the eye lands."""
    verdict, *rest = headline(found)
    return as_text(
        [
            Grid(one.headings, [row.cells for row in one.rows], len(one.headings))
            if isinstance(one, Table)
            else one.text
            for one in (*rest, verdict)
            if isinstance(one, Table | Text)
        ]
    )
