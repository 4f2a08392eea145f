"""The answer to whether every engine makes the oracle's trades: what each passed, and what it did not run."""

from finazsm.engines import registry
from finazsm.plan.model import Plan
from finazsm.report.document import Block, Table, Text
from finazsm.report.engine_rows import OWN, EngineRow, by_engine
from finazsm.report.measured import Measured, distinct, grouped
from finazsm.words import count, listed

NOT_SKIPPED = "No engine refused a check. Those not run were not in the plan, or are yet to be measured."


def verdict(found: list[Measured]) -> str:
    failed = distinct(item.names["subject"] for item in found if item.withheld)
    whom = "the oracle's" if all(e.case.has_oracle for e in found) else "the oracle's or the reference's"
    passed = f"{sum(not item.withheld for item in found):,} of {count(len(found), 'check')}"
    return f"{f'Not {listed(failed)}' if failed else 'Yes'}: the fills were {whom} in {passed}."


def _not_run(own: list[Measured], found: list[Measured]) -> str:
    """The checks that only others had, each told by the first thing in it that this engine never met.

    The cache mode makes no other check: it changes what is timed, and not the trades.
    """
    ran, met = {item.about("mode") for item in own}, {text for item in own for text in item.facets.values()}
    missing = {item.about("mode"): item for item in found if item.about("mode") not in ran}

    def unmet(item: Measured) -> str:
        new = (text for name, text in item.facets.items() if text and name != "mode" and text not in met)
        return next(new, "other combinations of what it ran")

    return f"{len(missing)}: {'; '.join(distinct(map(unmet, missing.values())))}" if missing else "none"


def answer(plan: Plan, found: list[Measured]) -> list[Block]:
    rows = [
        EngineRow(identity, [f"{sum(not item.withheld for item in own)} of {len(own)}", _not_run(own, found)])
        for identity, own in grouped(found, lambda item: item.identities["subject"]).items()
    ]
    reasons = distinct(one.reason for one in plan.declarations if one.scenario == found[0].case.scenario)
    absent = (name for name, reason in plan.absent.items() if reason in reasons)
    rows += [EngineRow(registry.identity(name), ["none", "all"]) for name in absent]
    rows.sort(key=lambda row: row.identity.title.casefold())
    return [
        Text(verdict(found)),
        Table(["Engine", "Checks passed", "Checks not run"], by_engine(rows, OWN), small=True),
        *(Text(f"Skipped: {reason}", "note") for reason in reasons),
        *([] if reasons or all(row.cells[1] == "none" for row in rows) else [Text(NOT_SKIPPED, "note")]),
    ]
