"""The league: every subject that met one reference on one workload, fastest first."""

from dataclasses import dataclass
from math import inf

from finazsm.report.document import Row, Table
from finazsm.report.items import Item, grouped, points
from finazsm.report.phrases import ABSENT, factor, judged, rivals, time


@dataclass(frozen=True)
class League:
    items: list[Item]

    @property
    def reference(self) -> str:
        return self.items[0].names["reference"]

    @property
    def title(self) -> str:
        return f"{self.items[0].about()}: against {self.reference}"

    @property
    def one_host(self) -> bool:
        return len({item.host for item in self.items}) == 1


def leagues(found: list[Item]) -> list[League]:
    """The best attended first, then the longest."""
    ordered = sorted(found, key=lambda item: item.ratio.median if item.published else inf)
    groups = grouped(ordered, lambda item: (item.about(), item.names["reference"]))
    return sorted(
        map(League, groups.values()),
        key=lambda one: (-len(rivals(one.items)), -one.items[0].timed_bars, one.title),
    )


def main_leagues(found: list[Item]) -> list[League]:
    """Those of whole backtests, or of whatever else the campaign timed if it has none."""
    timed = [item for item in found if item.case.timed]
    chosen = [item for item in timed if item.scenario.in_league]
    return leagues(chosen if rivals(chosen) else timed)


def standing(league: League) -> str:
    """For a league of published cases."""
    first = league.items[0]
    paces = [
        f"{time(point.time)} ({time(point.time / first.timed_bars)} a bar)"
        + (f" on {point.item.host}" if point.item.host else "")
        for point in points(league.items)
        if point.engine == league.reference
    ]
    others = "; ".join(f"{item.names['subject']} {judged(item)}" for item in rivals(league.items))
    text = f"On {first.about()}, {league.reference} takes {' and '.join(paces)}."
    return f"{text} Against that: {others}." if others else text


def verdict(item: Item) -> str:
    word = (item.ratio.verdict or "no verdict") if item.published else "withheld"
    failed = item.outcome.speedup.failed_gates
    word += f": {failed[0]}" if len(failed) == 1 else f": {len(failed)} gates" if failed else ""
    return ", ".join(filter(None, (word, item.noise, item.harness)))


def entrant(item: Item) -> str:
    return item.names["subject"] + (" (A/A)" if item.case.is_control else "")


def table(league: League) -> Table:
    """Ratios from several hosts may stand together. Their times may not."""
    rows = [
        Row(
            [
                entrant(item),
                factor(item.ratio, coverage=True) if item.published else ABSENT,
                verdict(item),
                *(
                    [time(item.outcome.median(role)) for role in item.names]
                    if league.one_host
                    else [item.host]
                ),
            ],
            item=item,
        )
        for item in league.items
    ]
    last = ["Its time", "Reference's time"] if league.one_host else ["Host"]
    host = league.items[0].host if league.one_host else ""
    caption = league.title + (f", on {host}" if host else "")
    return Table(["Subject", "Paired ratio", "Verdict", *last], rows, caption)
