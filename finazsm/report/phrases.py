"""Figures as parts of sentences. Only published cases are ever given to these."""

from collections import Counter
from collections.abc import Callable

from finazsm.judge.stats import Interval
from finazsm.report.entries import Entry, grouped
from finazsm.words import interval, nanoseconds, ratio, size

ABSENT = "–"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def time(value: float | None) -> str:
    return ABSENT if value is None else nanoseconds(value)


def memory(value: float | None) -> str:
    return ABSENT if value is None else size(value)


def factor(found: Interval, coverage: bool = False) -> str:
    text = f"{ratio(found.median, found.low, found.high)}×"
    if found.low is None or found.high is None:
        return f"{text} (no interval)"
    return f"{text} ({interval(found.low, found.high)}{f', {found.coverage:.1%}' if coverage else ''})"


def bounded(found: Interval, unit: Callable[[float], str] = nanoseconds) -> str:
    if found.low is None or found.high is None:
        return f"{unit(found.median)} (no interval)"
    return f"{unit(found.median)} ({unit(found.low)} to {unit(found.high)})"


def judged(entry: Entry) -> str:
    return ", ".join(filter(None, (factor(entry.ratio), entry.ratio.verdict, entry.noise)))


def pair(entry: Entry) -> str:
    return f"{entry.names['subject']} against {entry.names['reference']}"


def rivals(found: list[Entry]) -> list[Entry]:
    return [entry for entry in found if entry.published and not entry.case.is_control]


def span(found: list[Entry]) -> str:
    """The least and the greatest ratio of one pair of adapters, and its verdicts."""
    ordered = sorted(found, key=lambda entry: entry.ratio.median)
    least, most = ordered[0], ordered[-1]
    if least is most:
        return f"{pair(least)} on {least.workload()}: {judged(least)}."
    same = [name for name, text in least.facets.items() if all(e.facets[name] == text for e in found)]
    shared = least.workload(*(set(least.facets) - set(same)))
    verdicts = Counter(entry.ratio.verdict or "no verdict" for entry in ordered)
    tally = ", ".join(f"{verdict} in {number}" for verdict, number in verdicts.most_common())
    ends = [" for ".join(filter(None, (factor(e.ratio), e.workload(*same)))) for e in (least, most)]
    return (
        f"{pair(least)}{f' on {shared}' if shared else ''}: of {len(found)} cases, {tally}. "
        f"The ratio runs from {ends[0]} to {ends[1]}."
    )


def spans(found: list[Entry]) -> list[str]:
    groups = grouped(rivals(found), lambda entry: (pair(entry), entry.case.control))
    return [span(group) for group in groups.values()]
