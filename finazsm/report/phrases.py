"""Figures as parts of sentences. Only published cases are ever given to these."""

from collections import Counter
from collections.abc import Callable

from finazsm.judge.stats import Interval
from finazsm.report.items import Item, grouped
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


def judged(item: Item) -> str:
    return ", ".join(filter(None, (factor(item.ratio), item.ratio.verdict, item.noise)))


def pair(item: Item) -> str:
    return f"{item.names['subject']} against {item.names['reference']}"


def rivals(found: list[Item]) -> list[Item]:
    return [item for item in found if item.published and not item.case.is_control]


def span(found: list[Item]) -> str:
    """The least and the greatest ratio of one pair of adapters, and its verdicts."""
    ordered = sorted(found, key=lambda item: item.ratio.median)
    least, most = ordered[0], ordered[-1]
    if least is most:
        return f"{pair(least)} on {least.about()}: {judged(least)}."
    same = [name for name, text in least.facets.items() if all(e.facets[name] == text for e in found)]
    shared = least.about(*(set(least.facets) - set(same)))
    verdicts = Counter(item.ratio.verdict or "no verdict" for item in ordered)
    tally = ", ".join(f"{verdict} in {number}" for verdict, number in verdicts.most_common())
    ends = [" for ".join(filter(None, (factor(e.ratio), e.about(*same)))) for e in (least, most)]
    return (
        f"{pair(least)}{f' on {shared}' if shared else ''}: of {len(found)} cases, {tally}. "
        f"The ratio runs from {ends[0]} to {ends[1]}."
    )


def spans(found: list[Item]) -> list[str]:
    groups = grouped(rivals(found), lambda item: (pair(item), item.case.arm))
    return [span(group) for group in groups.values()]
