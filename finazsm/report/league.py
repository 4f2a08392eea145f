"""The league: every subject that met one reference on one workload, fastest first."""

from dataclasses import dataclass
from math import inf

from finazsm.report.document import Row, Table
from finazsm.report.entries import Entry, grouped, points
from finazsm.report.phrases import ABSENT, factor, judged, rivals, time

WHOLE_BACKTESTS = ("B02", "B06", "B10")


@dataclass(frozen=True)
class League:
    entries: list[Entry]

    @property
    def reference(self) -> str:
        return self.entries[0].names["reference"]

    @property
    def title(self) -> str:
        return f"{self.entries[0].workload()}: against {self.reference}"

    @property
    def one_host(self) -> bool:
        return len({entry.host for entry in self.entries}) == 1


def leagues(found: list[Entry]) -> list[League]:
    """The best attended first, then the longest."""
    ordered = sorted(found, key=lambda entry: entry.ratio.median if entry.published else inf)
    groups = grouped(ordered, lambda entry: (entry.workload(), entry.names["reference"]))
    return sorted(
        map(League, groups.values()),
        key=lambda one: (-len(rivals(one.entries)), -one.entries[0].timed_bars, one.title),
    )


def main_leagues(found: list[Entry]) -> list[League]:
    """Those of whole backtests, or of whatever else the campaign timed if it has none."""
    timed = [entry for entry in found if entry.case.scenario != "B00"]
    chosen = [entry for entry in timed if entry.case.scenario in WHOLE_BACKTESTS]
    return leagues(chosen if rivals(chosen) else timed)


def standing(league: League) -> str:
    """For a league of published cases."""
    first = league.entries[0]
    paces = [
        f"{time(point.time)} ({time(point.time / first.timed_bars)} a bar)"
        + (f" on {point.entry.host}" if point.entry.host else "")
        for point in points(league.entries)
        if point.engine == league.reference
    ]
    others = "; ".join(f"{entry.names['subject']} {judged(entry)}" for entry in rivals(league.entries))
    text = f"On {first.workload()}, {league.reference} takes {' and '.join(paces)}."
    return f"{text} Against that: {others}." if others else text


def verdict(entry: Entry) -> str:
    word = (entry.ratio.verdict or "no verdict") if entry.published else "withheld"
    failed = entry.outcome.speedup.failed_gates
    word += f": {failed[0]}" if len(failed) == 1 else f": {len(failed)} gates" if failed else ""
    return ", ".join(filter(None, (word, entry.noise, entry.harness)))


def entrant(entry: Entry) -> str:
    return entry.names["subject"] + (" (A/A)" if entry.case.is_control else "")


def table(league: League) -> Table:
    """Ratios from several hosts may stand together. Their times may not."""
    rows = [
        Row(
            [
                entrant(entry),
                factor(entry.ratio, coverage=True) if entry.published else ABSENT,
                verdict(entry),
                *(
                    [time(entry.outcome.median(role)) for role in entry.names]
                    if league.one_host
                    else [entry.host]
                ),
            ],
            entry=entry,
        )
        for entry in league.entries
    ]
    last = ["Its time", "Reference's time"] if league.one_host else ["Host"]
    host = league.entries[0].host if league.one_host else ""
    caption = league.title + (f", on {host}" if host else "")
    return Table(["Subject", "Paired ratio", "Verdict", *last], rows, caption)
