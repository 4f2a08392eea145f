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


def _not_run(own: list[Measured], every: dict[str, Measured]) -> str:
    """The checks that only other engines had, told by the strategies, bars and terms that it never met."""
    ran = {item.about() for item in own}
    if not (missing := [item for about, item in every.items() if about not in ran]):
        return "none"
    met, unmet = {pair for item in own for pair in item.facets.items()}, []
    for item in missing:
        new = (
            text for name, text in item.facets.items() if text and name != "bars" and (name, text) not in met
        )
        unmet.append(next(new, None))
    others = ["other combinations of what it did run"] * (None in unmet)
    return f"{len(missing)}: {'; '.join([*distinct(unmet), *others])}"


def answer(plan: Plan, found: list[Measured]) -> list[Block]:
    every = {item.about(): item for item in found}
    rows = [
        EngineRow(identity, [f"{sum(not item.withheld for item in own)} of {len(own)}", _not_run(own, every)])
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
