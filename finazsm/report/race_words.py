"""A race's standings as text: its table, its answer and its notes, for the terminal and the page alike."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby
from math import ceil

from finazsm.engines.caveats import from_shared_code
from finazsm.report.standings import Pair, Standing, Standings
from finazsm.words import count, interval, listed, nanoseconds, ratio, size

ABSENT = "–"
OURS = "finazsm's own, for scale"
MOST_RUNS = 1_000_000  # a change of lead that comes later than that is not told


@dataclass(frozen=True)
class Line:
    cells: list[str]
    standing: Standing | None = None  # None for a heading
    depth: int = 0


@dataclass(frozen=True)
class RaceTable:
    headings: list[str]
    lines: list[Line]


def grouped_digits(money: str | None) -> str:
    return ABSENT if money is None else f"{Decimal(money):,f}"


def _time(value: float | None) -> str:
    return ABSENT if value is None else nanoseconds(value)


def bounded_ratio(one: Pair | Standing) -> str:
    if one.paired is None:
        return "withheld"
    ends = "no interval" if one.low is None or one.high is None else interval(one.low, one.high)
    return f"{ratio(one.paired, one.low, one.high)}× ({ends})" + " *" * (one.contaminated is not False)


def _ratio(one: Standing, found: Standings) -> str:
    return "1×" if one.adapter == found.against and one.published else bounded_ratio(one)


def _columns(found: Standings) -> dict[str, Callable[[Standing], str]]:
    """Fills and profit have columns only where the engines differ in them."""
    ran = [one for one in found.rows if one.ran]
    columns: dict[str, Callable[[Standing], str]] = {}
    if not _all_agree(found):
        columns["Same fills"] = lambda one: "yes" if one.parity else "NO"
        columns["Net profit"] = lambda one: grouped_digits(one.profit)
    if any(one.first_result_ns for one in ran):
        columns["First result"] = lambda one: _time(one.first_result_ns)
    columns["Each run"] = lambda one: _time(one.repeat_ns)
    columns[f"Against {_name(found.row(found.against), found)}"] = lambda one: _ratio(one, found)
    if any(one.sweep_ns for one in ran):
        columns[f"Sweep of {found.candidates:,}"] = lambda one: _time(one.sweep_ns)
    columns["Memory"] = lambda one: size(one.rss_peak_bytes) if one.rss_peak_bytes else ABSENT
    if any(one.adapter_share is not None for one in ran):
        columns["Adapter"] = lambda one: (
            "" if one.adapter_share is None else f"{100 * one.adapter_share:.0f} %"
        )
    return columns


def table(found: Standings) -> RaceTable:
    columns, lines = _columns(found), []
    for heading, group in groupby(
        (one for one in found.rows if one.ran), lambda r: OURS if r.own else r.engine
    ):
        rows = list(group)
        if depth := int(len(rows) > 1 or heading == OURS):
            lines.append(Line([heading, *[""] * len(columns)]))
        for one in rows:
            label = (one.variant or "default") if depth and not one.own else one.title
            lines.append(Line([label, *(cell(one) for cell in columns.values())], one, depth))
    return RaceTable(["Engine", *columns], lines)


def unranked(found: Standings) -> list[tuple[str, str]]:
    """Each engine that has no ratio, and why. Where its forms share the reason, it is named once."""
    reasons: dict[tuple[str, str], list[Standing]] = {}
    for one in found.rows:
        if why := (one.reason if not one.published else _failed_sweep(one)):
            reasons.setdefault((one.engine, why), []).append(one)
    forms = Counter(one.engine for one in found.rows)
    return [
        (engine if len(rows) == forms[engine] else listed([one.title for one in rows]), why)
        for (engine, why), rows in reasons.items()
    ]


def _failed_sweep(one: Standing) -> str | None:
    failed = one.sweep_reason and one.sweep_failed
    return f"Its sweep has no time. {one.sweep_reason}" if failed else None


def _all_agree(found: Standings) -> bool:
    ran = [one for one in found.rows if one.ran]
    return all(one.parity for one in ran) and len({(one.fills, one.profit) for one in ran}) == 1


def proof(found: Standings) -> str:
    """What shows that the engines did the same work."""
    ran = [one for one in found.rows if one.ran]
    how = "an independent oracle" if found.has_oracle else "the first that ran"
    if not _all_agree(found):
        return f"Each fill was checked against those of {how}." if ran else "No engine ran."
    engines = len({one.engine for one in ran})
    who = {1: "It", 2: "Both engines"}.get(engines, f"All {engines} engines")
    fills, profit = count(ran[0].fills or 0, "fill"), grouped_digits(ran[0].profit)
    same = f"the {fills} of {how}" if found.has_oracle else f"the same {fills}"
    return f"{who} made {same}, for a net profit of {profit}."


def shared_code(found: Standings) -> list[str]:
    """Whose signals and orders came from finazsm's code."""
    return from_shared_code((one.adapter, one.shared_code) for one in found.rows if one.ran)


def notes(found: Standings) -> list[str]:
    """The most important first. Each fits one line of a terminal."""
    return list(_notes(found))


def _notes(found: Standings) -> Iterator[str]:
    rows = [one for one in found.rows if one.ran and one.adapter != found.against]
    if any(one.parity and one.contaminated and not one.published for one in rows):
        yield "The machine was busy. Stop other work and pass --new; or pass --on-noise warn."
    elif any(one.published and one.contaminated is not False for one in rows):
        yield "* The machine was not known to be quiet."
    if any(one.first_result_ns for one in found.rows):
        yield "First result: a new process imports, converts and runs. Any compile cache on disk was warm."
    if found.heats:
        share = " Adapter: the share of a run that is finazsm's code."
        has_share = any(one.adapter_share is not None for one in found.rows)
        yield f"Each run: a further one, over {count(found.heats, 'heat')}.{share * has_share}"
    unswept = any(one.sweep_reason and not one.sweep_failed for one in found.rows)
    if unswept and any(one.sweep_ns for one in found.rows):
        flag = f"--candidates {found.candidates}"
        yield f"Sweep: {ABSENT} where it cannot, or would take long. {flag} lets the slow ones sweep too."


def leaders(found: Standings) -> list[tuple[int, Standing]]:
    """Who has the least total time, and from how many runs on."""
    lines = [
        (one.first_result_ns, one.repeat_ns, one)
        for one in found.contenders
        if one.first_result_ns and one.repeat_ns
    ]
    if not lines:
        return []
    first, each, one = min(lines, key=lambda line: line[:2])
    led = {1: one}
    while faster := [(1 + (f - first) / (each - e), e, f, row) for f, e, row in lines if e < each]:
        runs, each, first, one = min(faster, key=lambda line: line[:2])
        led[max(ceil(runs), 2)] = one
    return [(runs, one) for runs, one in led.items() if runs <= MOST_RUNS]


def _name(one: Standing, found: Standings) -> str:
    """Its engine's, with its form unless that is the engine's fastest."""
    forms = [row for row in found.rows if row.engine == one.engine and row.parity]
    return one.engine if forms[:1] in ([], [one]) else one.title


def _about(runs: int) -> str:
    """A crossover rests on start-up times, which are rough."""
    return f"{int(float(f'{runs:.1g}')):,}"


def _gap(other: Standing, pair: Pair | None) -> str:
    if pair is None or pair.paired is None:
        return ""
    if pair.verdict is None:
        return f"{other.engine} comes next, in too few heats to be sure"
    if pair.verdict == "unresolved":
        return f"its runs and those of {other.engine} are too close to tell apart"
    return f"the next, {other.engine}, takes {ratio(pair.paired, pair.low, pair.high)} times as long a run"


def answer(found: Standings) -> str:
    """Which engine to use, of those that a user could pick."""
    if not (ranked := found.contenders):
        return (
            "No engine that you could pick made the right fills."
            if not all(r.own for r in found.rows)
            else ("Only finazsm's own engines ran. They show how little time the work needs.")
        )
    best = ranked[0]
    if (other := next((one for one in ranked if one.engine != best.engine), None)) is None:
        start = f"{_time(best.first_result_ns)} for a first result, and " * bool(best.first_result_ns)
        alone = all(one.own or one.engine == best.engine or not one.ran for one in found.rows)
        rest = "" if alone else " No other engine that you could pick has a ratio to it."
        return (
            f"{best.title} takes {start}{_time(best.repeat_ns)} for each {'further ' * bool(start)}run.{rest}"
        )
    gap = _gap(other, pair := found.pair(other.adapter, best.adapter))
    led = [next(same) for _, same in groupby(leaders(found), lambda lead: lead[1].engine)]
    if not led or led[-1][1].engine != best.engine:
        sooner = f"For one backtest, {led[0][1].title} answers first. " if led else ""
        return f"{sooner}{best.title} has the fastest runs: {gap}."
    if len(led) == 1:
        return f"{best.engine} answers first, for one backtest or for many: {gap}."
    (_, first), (runs, second), *later = led
    soonest = f"For one backtest, {first.title} answers first."
    if not later and other.engine == first.engine and pair and pair.verdict == "unresolved":
        return f"{soonest} Its further runs and those of {best.engine} are too close to tell apart."
    more = "".join(f", and from about {_about(runs)}, {one.title}" for runs, one in later)
    return f"{soonest} From about {_about(runs)} runs, {second.title} does{more}."
