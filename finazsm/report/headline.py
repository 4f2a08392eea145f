"""The answer that comes first, in the report and in the terminal: verdict, league and proof."""

from collections.abc import Collection, Sequence

from finazsm.answer import Grid, as_text
from finazsm.engines import registry
from finazsm.engines.caveats import caveats_for, from_shared_code
from finazsm.judge.outcome import proof
from finazsm.plan.model import ROLES
from finazsm.report import parity
from finazsm.report.document import Block, Table, Text
from finazsm.report.league import League, main_leagues, table, winner
from finazsm.report.measured import Measured
from finazsm.report.phrases import judged, rivals, with_start_up


def remarks(found: list[Measured], told: Sequence[Measured] = ()) -> list[str]:
    """What is only fair to say beside these cases' figures, and was not said beside those of `told`."""

    def runs(items: Sequence[Measured]) -> list[tuple[str, Collection[str]]]:
        return [(getattr(item.case, role), item.case.features) for item in items for role in ROLES]

    def uses(items: Sequence[Measured]) -> list[tuple[str, str | None]]:
        return [(row.adapter, row.shared_code) for item in items for row in item.outcome.rows]

    own_told = any(identity.own for item in told for identity in item.identities.values())
    untold = (run for run in runs(found) if not (own_told and registry.identity(run[0]).own))
    said = [*caveats_for(runs(told)), *from_shared_code(uses(told))]
    return [text for text in (*caveats_for(untold), *from_shared_code(uses(found))) if text not in said]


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
    return [f"When {twins[0].facets['execution']}, against {league.reference}: {figures}."] if twins else []


def headline(found: list[Measured]) -> list[Block]:
    if not (every := main_leagues(found)):
        return [Text(parity.verdict(found) if found else "No case has been measured yet.", "verdict")]
    league = every[0]
    published = rivals(league.items)
    engines = {one.identity.engine for one in league.ranking}
    whom = " with a ratio" * any(item.withheld for item in league.items)
    return [
        Text(winner(league), "verdict"),
        Text(f"The work: {league.title}."),
        table(league, captioned=False),
        *map(Text, filter(None, (with_start_up(e.outcome, [*e.names.values()]) for e in published))),
        *(
            Text(proof(item.outcome, len(engines if len(engines) > 1 else league.ranking), whom))
            for item in published[:1]
        ),
        *(Text(text, "note") for text in (*remarks(league.items), *_other_execution(league, found))),
    ]


def headline_text(found: list[Measured]) -> str:
    """For a terminal. The verdict goes last, where the eye lands."""

    def grid(one: Table) -> Grid:
        rows = [["  " * (row.kind == "form") + row.cells[0], *row.cells[1:]] for row in one.rows]
        width = len(one.headings)
        return Grid(one.headings, [cells + [""] * (width - len(cells)) for cells in rows], width)

    verdict, *rest = headline(found)
    return as_text(
        [
            grid(one) if isinstance(one, Table) else one.text
            for one in (*rest, verdict)
            if isinstance(one, Table | Text)
        ]
    )
