"""Engines over several workloads. They are compared only on those that all of them ran."""

from collections import Counter

from finazsm.report.document import Table
from finazsm.report.engine_rows import EngineRow, by_engine
from finazsm.report.league import League, leagues
from finazsm.report.measured import Measured, grouped
from finazsm.report.phrases import bare, judged, rivals


def tally(found: list[Measured]) -> str:
    findings = Counter(item.finding or "no verdict" for item in found)
    return ", ".join(f"{finding} in {number}" for finding, number in findings.most_common())


def shared(found: list[Measured]) -> list[list[League]]:
    """Up to two sets of leagues, each of several workloads that have just the same entrants.

    The first has the most engines, and then the most cases. The second has the most cases of all.
    """
    met = leagues(rivals(found))
    entered = [(one.reference, frozenset(item.names["subject"] for item in one.items)) for one in met]
    sets = [
        [
            one.among(names)
            for one, (its_reference, its_names) in zip(met, entered, strict=True)
            if its_reference == reference and its_names >= names
        ]
        for reference, names in dict.fromkeys(entered)
    ]
    sets = sorted((one for one in sets if len(one) > 1), key=lambda one: -len(one) * len(one[0].items))
    if not sets:
        return []
    widest = max(sets, key=lambda one: len(one[0].engines))
    return [widest] if widest is sets[0] else [widest, sets[0]]


def spans(same: list[League]) -> Table:
    """Every subject's least and greatest ratio over those workloads, and its verdicts."""
    ordered = sorted((item for one in same for item in one.items), key=lambda item: item.ratio.median)
    rows = []
    for identity, own in grouped(ordered, lambda item: item.identities["subject"]).items():
        span = judged(own[0]) if len(own) == 1 else f"{bare(own[0].ratio)} to {bare(own[-1].ratio)}"
        rows.append(EngineRow(identity, [span, tally(own)]))
    return Table(
        ["Engine", f"Against {same[0].reference}", "In its cases"],
        by_engine(rows),
        f"On the {len(same)} workloads that all of these ran, from the least ratio to the greatest",
        small=True,
    )
