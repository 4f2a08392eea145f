"""Each scenario's answer: a sentence or two, and a small table. Only published cases are part of one."""

from collections import Counter
from statistics import linear_regression

from finazsm.judge import stats
from finazsm.market.resample import TIMEFRAMES
from finazsm.plan.model import ROLES, Plan
from finazsm.plan.scenarios import Scenario
from finazsm.plan.work import OnStrategy
from finazsm.report import league, parity
from finazsm.report.document import Block, Table, Text, small_table
from finazsm.report.engine_rows import EngineRow, by_engine
from finazsm.report.families import Family, best_attended, families
from finazsm.report.measured import Measured, Point, distinct, grouped, on_host
from finazsm.report.phrases import ABSENT, as_long, bounded, judged, memory, rivals, time
from finazsm.report.shared_work import shared, spans, tally
from finazsm.words import count, listed, ratio

FEWEST_DENSITIES = 3  # any two points lie on a line
OURS = "finazsm's own "


def leagues(found: list[Measured]) -> list[Block]:
    first = league.leagues(found)[0]
    shown = [*map(spans, shared(found))] or [league.table(first, False)]
    return [Text(f"For {first.title}, {league.winner(first)}"), *shown]


def indicators(found: list[Measured]) -> list[Block]:
    if not (sets := shared(found)):
        return leagues(found)
    same = max(sets, key=lambda one: (len(one[0].engines) > 1, len(one)))

    def name(one: league.Entrant) -> str:
        return one.identity.engine if len(same[0].engines) > 1 else one.name

    ((best, wins),) = Counter(name(one.contenders[0]) for one in same).most_common(1)
    names = count(len({one.items[0].case.work.name for one in same}), "indicator")
    said = (
        f"{listed(sorted(map(name, same[0].contenders)))} share {len(same)} workloads here, over {names}. "
        f"{best} had the least time on {wins} of them."
    )
    return [Text(said), *map(spans, sets)]


def _per_bar(point: Point) -> float:
    return point.time / point.item.timed_bars


def _pace(point: Point) -> str:
    return f"{time(point.time)} ({time(_per_bar(point))} a bar)"


def _widest(family: Family, over: str) -> Text:
    """The engine whose time for a bar varies most."""
    own = max(family.comparable, key=lambda c: max(map(_per_bar, c)) / min(map(_per_bar, c)))
    least, most = min(map(_per_bar, own)), max(map(_per_bar, own))
    return Text(
        f"Over {count(len(own), over)}, a bar's time varied most for {own[0].engine}: "
        f"from {time(least)} to {time(most)}, a factor of {ratio(most / least)}."
    )


def assets(found: list[Measured]) -> list[Block]:
    family = families(found, "data", "bars", "start")[0]
    table = family.table("Asset", lambda p: f"{p.item.facets['data']}, {p.item.facets['bars']}", _pace)
    return [_widest(family, "asset"), table]


def timeframes(found: list[Measured]) -> list[Block]:
    found = sorted(found, key=lambda item: TIMEFRAMES.get(item.case.timeframe or "", 0))
    every = families(found, "timeframe", "bars", "data")[:2]
    tables = [
        one.table("Time frame", lambda p: f"{p.item.case.timeframe}, {p.item.facets['bars']}", _pace)
        for one in every
    ]
    # Resampling leaves a long time frame few bars, and their time is then mostly the run's fixed cost.
    fairest = min(
        every, key=lambda one: (len(one.slowest) < 2, len({p.item.timed_bars for p in one.slowest}))
    )
    return [_widest(fairest, "time frame"), *tables]


def _fills(point: Point) -> str:
    fills = point.median("fills")
    return "uncounted fills" if fills is None else count(round(fills), "fill")


def _growth(curve: list[Point], what: str) -> str:
    few, many = curve[0], curve[-1]
    more = ratio(many.item.timed_bars / few.item.timed_bars)
    return f"{more} times the {what} took {many.engine} {ratio(many.time / few.time)} times as long."


def _continued(curve: list[Point]) -> str:
    """Separate cases have no paired ratio. One is cheaper only if the intervals of their times are apart."""
    cheap, dear = sorted(curve, key=lambda point: point.time)
    less, more = (stats.interval(point.column()) for point in (cheap, dear))
    way = {True: "continuing", False: "starting afresh"}
    cheaper, dearer = (way[point.item.facets["mode"] != ""] for point in (cheap, dear))
    if less.high is None or more.low is None or less.high >= more.low:
        return f"On new bars, {cheaper} and {dearer} were too close to tell apart for {cheap.engine}."
    return f"On new bars, {cheaper} took {cheap.engine} less time than {dearer}."


def windows(found: list[Measured]) -> list[Block]:
    said, tables = [], []
    for family in families([item for item in found if not item.facets["start"]], "bars")[:1]:
        said += [_growth(family.slowest, "bars")] * (len(family.slowest) > 1)
        tables.append(family.table("Window", lambda point: point.item.facets["bars"], _pace))
    for family in families([item for item in found if item.facets["start"]], "arm", "mode")[-1:]:
        said += [_continued(family.slowest)] if len(family.slowest) == 2 else []
        tables.append(
            family.table(
                "New bars",
                lambda point: point.item.facets["arm"] or point.item.facets["mode"],
                lambda point: f"{time(point.time)}, {_fills(point)}",
            )
        )
    return [*([Text(" ".join(said))] if said else []), *tables]


def sweeps(found: list[Measured]) -> list[Block]:
    def cell(point: Point) -> str:
        return f"{time(point.time / point.item.candidates)} each; {memory(point.median('rss_peak_bytes'))}"

    every = families(found, "search")[:2]
    same = best_attended([point for family in every for own in family.curves.values() for point in own])
    each = [
        f"{OURS * point.identity.own}{point.engine} {time(point.time / point.item.candidates)}"
        for point in same
    ]
    said = (
        f"For {on_host(same[0].item.about(), same[0].item)}, a setting took {listed(each)}. A larger search "
        "spreads its fixed cost over more settings, so compare engines only on searches of one size. "
        "Beside each time stands the peak memory."
    )
    tables = (one.table("Search", lambda p: count(p.item.candidates, "setting"), cell) for one in every)
    return [Text(said), *tables]


def _fit(curve: list[Point]) -> list[str]:
    """One line of time on fills for each round, so that the rounds give its terms their intervals."""
    fills = [point.median("fills") or 0 for point in curve]
    if len(set(fills)) < FEWEST_DENSITIES:
        return [ABSENT, f"a fit takes {FEWEST_DENSITIES} different fill counts, not {len(set(fills))}"]
    rounds = zip(*(point.column() for point in curve), strict=False)
    lines = [linear_regression(fills, times) for times in rounds]
    per_fill = stats.interval([line.slope for line in lines])
    per_bar = stats.interval([line.intercept / curve[0].item.timed_bars for line in lines])
    return [bounded(per_bar), bounded(per_fill) if (per_fill.low or 0) > 0 else "too small to resolve"]


def density(found: list[Measured]) -> list[Block]:
    family = families(found, "work")[0]
    rows = by_engine([EngineRow(curve[0].identity, _fit(curve)) for curve in family.curves.values()])
    fills = [point.median("fills") or 0 for point in family.slowest]
    said = (
        f"The same bars were run with settings that make from {min(fills):,.0f} to {max(fills):,.0f} fills. "
        "A straight line through those times splits each engine's cost in two."
    )
    return [Text(said), Table(["Engine", "A bar", "A fill"], rows, family.title, small=True)]


def kernels(found: list[Measured]) -> list[Block]:
    """What the kernel does is kept apart from what the build does."""

    def effect(item: Measured) -> str:
        builds = {name.partition("@")[2] for name in (item.case.subject, item.case.reference)}
        return "The kernel, within one build" if len(builds) == 1 else "The build, with one kernel"

    if not (effects := dict(sorted(grouped(rivals(found), effect).items(), reverse=True))):
        return leagues(found)
    equal = sum(len(distinct(row.output_digest for row in e.outcome.rows)) == 1 for e in rivals(found))
    said = [f"{what}, in {count(len(own), 'case')}: {tally(own)}." for what, own in effects.items()]
    rows = [
        [work, *(next((judged(e) for e in own if e in group), ABSENT) for group in effects.values())]
        for work, own in grouped(rivals(found), Measured.about).items()
    ]
    return [
        Text(" ".join(said)),
        small_table(["Indicator", *effects], rows),
        Text(f"The two sides' values were equal to the last bit in {equal} of {len(rivals(found))}.", "note"),
    ]


def pools(found: list[Measured]) -> list[Block]:
    def starts(item: Measured) -> str:
        times = (time(item.outcome.median(role, "pool_startup_ns")) for role in ROLES)
        return on_host(" against ".join(times), item)

    if not (cases := rivals(found)):
        return leagues(found)
    rows = [[item.about(), judged(item), starts(item)] for item in cases]
    one, other = (cases[0].names[role] for role in ROLES)
    return [
        Text(f"The time of {one}, against that of {other}: {tally(cases)} of {count(len(cases), 'case')}."),
        small_table(["Work", "Ratio", "Starting the pool, which is outside that ratio"], rows),
    ]


def _kinds_of_order(point: Point) -> int:
    work = point.item.case.work
    return len(work.strategy.features) if isinstance(work, OnStrategy) else 0


def orders(found: list[Measured]) -> list[Block]:
    """Each engine's time with each kind of order, beside that of the strategy with the fewest kinds."""
    family = families(found, "work")[0]
    plain = {engine: min(own, key=_kinds_of_order) for engine, own in family.curves.items()}
    worst = max((p for own in family.comparable for p in own), key=lambda p: p.time / plain[p.engine].time)
    cost = as_long(stats.Interval(worst.time / plain[worst.engine].time))
    said = (
        f"The largest cost was on {worst.engine}, where {worst.item.facets['work']} took {cost}, "
        f"against {plain[worst.engine].item.facets['work']}."
        if worst is not plain[worst.engine]
        else "No kind of order took an engine longer than the plainest strategy."
    )
    table = family.table(
        "Strategy", lambda p: f"{p.item.facets['work']} ({_fills(p)})", lambda p: time(p.time)
    )
    return [Text(said), table]


def portfolios(found: list[Measured]) -> list[Block]:
    def cell(point: Point) -> str:
        return f"{time(point.time)}; {memory(point.median('rss_peak_bytes'))}"

    family = families(found, "data")[0]
    said = [_growth(family.slowest, "assets")] * (len(family.slowest) > 1)
    table = family.table("Assets", lambda point: count(point.item.case.assets or 1, "asset"), cell)
    return [Text(" ".join([*said, "Beside each time stands the peak memory."])), table]


def answer(plan: Plan, scenario: Scenario, found: list[Measured]) -> list[Block]:
    if not (usable := [item for item in found if item.published or not item.case.timed]):
        return [Text("No answer: no case has been published.")]
    return globals()[scenario.answer](usable) if scenario.timed else parity.answer(plan, usable)
