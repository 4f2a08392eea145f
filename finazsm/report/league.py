"""The league: every subject that met one reference on one workload, fastest first."""

from dataclasses import dataclass
from math import inf

from finazsm.judge.stats import Interval
from finazsm.report.document import Row, Table
from finazsm.report.measured import Measured, grouped, points
from finazsm.report.phrases import ABSENT, as_long, inverse, judged, rivals, time

PAR = Interval(1, 1, 1)


@dataclass(frozen=True)
class League:
    items: list[Measured]

    @property
    def reference(self) -> str:
        return self.items[0].names["reference"]

    @property
    def title(self) -> str:
        return self.items[0].about()

    @property
    def one_host(self) -> bool:
        return len({item.host for item in self.items}) == 1

    @property
    def ranking(self) -> list[Measured | None]:
        """Those with a ratio, where None is the reference."""
        entered: list[Measured | None] = [None, *rivals(self.items)]
        return sorted(entered, key=lambda item: item.ratio.median if item else 1)

    def name(self, item: Measured | None) -> str:
        return item.names["subject"] if item else self.reference


def leagues(found: list[Measured]) -> list[League]:
    """The best attended first, then the longest."""
    ordered = sorted(found, key=lambda item: item.ratio.median if item.published else inf)
    groups = grouped(ordered, lambda item: (item.about(), item.names["reference"]))
    return sorted(
        map(League, groups.values()),
        key=lambda one: (-len(rivals(one.items)), -one.items[0].timed_bars, len(one.title), one.title),
    )


def main_leagues(found: list[Measured]) -> list[League]:
    """Those of whole backtests, or of whatever else the campaign timed if it has none."""
    timed = [item for item in found if item.case.timed]
    chosen = [item for item in timed if item.scenario.in_league]
    return leagues(chosen if rivals(chosen) else timed)


def winner(league: League) -> str:
    """One sentence. Only a pair that ran side by side has a ratio; others are ranked by their intervals."""
    if len(ranking := league.ranking) < 2:
        return "No two engines have a published ratio."
    first, second = ranking[:2]
    one, other = league.name(first), league.name(second)
    best = f"the fastest of {len(ranking)} engines" if len(ranking) > 2 else "the faster"
    ahead, behind = (item.ratio if item else PAR for item in (first, second))
    if ahead.high is None or behind.low is None:
        return f"{one} was {best}, in too few rounds to be sure."
    paired = None if first and second else first or second
    if ahead.high >= behind.low or (paired and paired.finding not in ("faster", "slower")):
        return f"{one} and {other} were {'the fastest, and ' * (len(ranking) > 2)}too close to tell apart."
    if not paired:
        return f"{one} was {best}, ahead of {other}."
    gap = as_long(inverse(ahead) if first else behind) + " in repeated runs" * paired.steady
    return f"{one} was {best}: {'the next, ' + other + ',' if len(ranking) > 2 else other} took {gap}."


def verdict(item: Measured) -> str:
    failed = [finding.gate.otherwise for finding in item.outcome.findings if not finding.passed]
    if item.published:
        word = item.finding or "no verdict"
    elif any(row.error for row in item.outcome.rows):
        word = "withheld: a run failed"
    else:
        word = ": ".join(["withheld", *failed[:1]])
    return ", ".join(filter(None, (word, item.noise, item.harness)))


def table(league: League, captioned: bool = True) -> Table:
    """Ratios from several hosts may stand together. Their times may not."""
    paces = {point.engine: point.time for point in points(league.items)}

    def row(item: Measured | None) -> Row:
        shown, role = (item, "subject") if item else (league.items[0], "reference")
        name = ", ".join(filter(None, (shown.names[role], shown.release(role))))
        taken = time(paces.get(shown.names[role]) or shown.outcome.median(role))
        figure = "the reference" if item is None else judged(item) if item.published else verdict(item)
        return Row([name, taken if league.one_host else item.host if item else ABSENT, figure], item=item)

    lost = [item for item in league.items if not item.published and not item.case.is_control]
    host = league.items[0].host if league.one_host else ""
    return Table(
        ["Engine", "Time" if league.one_host else "Host", f"Against {league.reference}"],
        [row(item) for item in (*league.ranking, *lost)],
        ", on ".join(filter(None, (league.title, host))) if captioned else host and f"On {host}",
        small=True,
    )
