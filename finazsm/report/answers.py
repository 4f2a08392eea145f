"""Each scenario's answer, as sentences computed from its cases. The most telling come first."""

from collections.abc import Callable
from statistics import linear_regression

from finazsm.judge import stats
from finazsm.market.resample import TIMEFRAMES
from finazsm.plan.model import ROLES
from finazsm.plan.scenarios import Scenario
from finazsm.plan.work import OnStrategy
from finazsm.report.items import Item, Point, curves, distinct, grouped, on_host
from finazsm.report.league import leagues, standing
from finazsm.report.phrases import bounded, count, judged, memory, pair, rivals, span, spans, time
from finazsm.words import ratio

FEW_WORKLOADS = 3
FEWEST_DENSITIES = 3  # any two points lie on a line


def parity(found: list[Item]) -> list[str]:
    said = []
    for has_oracle, group in grouped(found, lambda item: item.case.has_oracle).items():
        failed = [item for item in group if item.withheld]
        whom = "the oracle" if has_oracle else "the reference, there being no oracle for the strategy"
        adapters = ", ".join(sorted({item.names["subject"] for item in group}))
        passed = f"{len(group) - len(failed)} of {count(len(group), 'check')}"
        said.append(f"{'No' if failed else 'Yes'}: parity in {passed} against {whom}. Checked: {adapters}.")
        for name, lost in grouped(failed, lambda item: item.names["subject"]).items():
            said.append(f"{name} fails {count(len(lost), 'check')}, the first on {lost[0].about()}.")
    return said


def backtests(found: list[Item]) -> list[str]:
    tables = leagues([item for item in found if item.published])
    if len(tables) <= FEW_WORKLOADS:
        return [standing(league) for league in tables]
    return [standing(tables[0]), *spans(found)]


def indicators(found: list[Item]) -> list[str]:
    """Each route over all indicators, then each indicator where most routes met."""
    tables = leagues([item for item in found if item.published])
    if len(tables) <= FEW_WORKLOADS:
        return [standing(league) for league in tables]
    by_indicator = grouped(tables, lambda league: league.items[0].facets["work"])
    return spans(found) + [standing(group[0]) for group in by_indicator.values()]


def _per_bar(point: Point) -> float:
    return point.time / point.item.timed_bars


def assets(found: list[Item]) -> list[str]:
    said = []
    equal = [item for item in found if item.case.arm == "equal_n"]
    unequal = [item for item in found if item not in equal]
    for title, curve in (curves(equal, "data") | curves(unequal, "data", "bars")).items():
        ordered = sorted(curve, key=_per_bar)
        ends = [
            f"{time(_per_bar(point))} a bar ({point.item.facets['data']}, {point.item.facets['bars']})"
            for point in (ordered[0], ordered[-1])
        ]
        spread = f"from {ends[0]} to {ends[1]}" if len(curve) > 1 else ends[0]
        said.append(f"{title}, over {count(len({p.item.case.dataset for p in curve}), 'asset')}: {spread}.")
    return spans(found) + said


def _listed(found: list[Item], tell: Callable[[Point], str], *varying: str) -> list[str]:
    return [f"{title}: {'; '.join(map(tell, curve))}." for title, curve in curves(found, *varying).items()]


def _pace(point: Point) -> str:
    return f"{time(point.time)} for {point.item.facets['bars']} ({time(_per_bar(point))} a bar)"


def _fills(point: Point) -> str:
    fills = point.median("fills")
    return "uncounted fills" if fills is None else count(round(fills), "fill")


def windows(found: list[Item]) -> list[str]:
    said = []
    extensions = [item for item in found if item.case.arm != "window"]
    for title, curve in curves(extensions, "arm", "mode").items():
        times = [stats.interval(point.column()) for point in curve]
        told = [
            f"{point.item.case.arm} ({point.item.case.cache_mode}) takes {bounded(taken)} "
            f"and makes {_fills(point)}"
            for point, taken in zip(curve, times, strict=True)
        ]
        said.append(f"{title}: {'; '.join(told)}.{_cheaper(curve, times)}")
    grown = _listed([item for item in found if item.case.arm == "window"], _pace, "bars")
    return said[:1] + grown + said[1:] + spans(found)


def _cheaper(curve: list[Point], times: list[stats.Interval]) -> str:
    """Separate cases have no paired ratio. One is cheaper only if the intervals of their times are apart."""
    if len(curve) != 2:
        return ""
    (point, less), (_, more) = sorted(zip(curve, times, strict=True), key=lambda both: both[1].median)
    if less.high is None or more.low is None or less.high >= more.low:
        return " The difference in time is unresolved."
    return f" So {point.item.case.arm} is the cheaper."


def timeframes(found: list[Item]) -> list[str]:
    def tell(point: Point) -> str:
        return f"at {point.item.case.timeframe} of {point.item.facets['data']}, {_pace(point)}"

    found = sorted(found, key=lambda item: TIMEFRAMES.get(item.case.timeframe or "", 0))
    return _listed(found, tell, "timeframe", "bars", "data") + spans(found)


def sweeps(found: list[Item]) -> list[str]:
    def tell(point: Point) -> str:
        k, peak = point.item.candidates, memory(point.median("rss_peak_bytes"))
        return (
            f"at K = {k:,}, {time(point.time / k)} a candidate "
            f"({time(_per_bar(point) / k)} a candidate-bar) and a peak of {peak}"
        )

    return _listed(found, tell, "search") + spans(found)


def density(found: list[Item]) -> list[str]:
    return [f"{title}: {_fit(curve)}." for title, curve in curves(found, "work").items()] + spans(found)


def _fit(curve: list[Point]) -> str:
    """One line of time on fills for each round, so that the rounds give its terms their intervals."""
    fills = [point.median("fills") or 0 for point in curve]
    if len(set(fills)) < FEWEST_DENSITIES:
        return (
            f"too few points for a fit: {count(len(set(fills)), 'fill count')}, of {FEWEST_DENSITIES} needed"
        )
    rounds = zip(*(point.column() for point in curve), strict=False)
    lines = [linear_regression(fills, times) for times in rounds]
    per_fill = stats.interval([line.slope for line in lines])
    per_bar = stats.interval([line.intercept / curve[0].item.timed_bars for line in lines])
    over = f"fitted to {len(curve)} points from {min(fills):,.0f} to {max(fills):,.0f} fills"
    if per_fill.low is None or per_fill.low <= 0:
        slope = f"the cost of a fill is not resolved above zero, at {bounded(per_fill)}"
        return f"{bounded(per_bar)} a bar, {over}; {slope}"
    return f"{bounded(per_bar)} a bar and {bounded(per_fill)} a fill, {over}"


def same_digests(item: Item) -> bool:
    return len(distinct(row.output_digest for row in item.outcome.rows)) == 1


def kernels(found: list[Item]) -> list[str]:
    """What the kernel does is kept apart from what the build does."""

    def effect(item: Item) -> str:
        builds = {name.partition("@")[2] for name in (item.case.subject, item.case.reference)}
        return "The kernel, within one build" if len(builds) == 1 else "The build, not the kernel"

    groups = grouped(rivals(found), lambda item: (effect(item), pair(item)))
    said, singly = [], []
    for (what, _), group in sorted(groups.items(), key=lambda item: item[0], reverse=True):
        equal = sum(map(same_digests, group))
        said.append(f"{what}. {span(group)} Output digests are equal in {equal} of {len(group)}.")
        singly += [
            f"{what}. {span([item])} Output digests {'are equal' if same_digests(item) else 'differ'}."
            for item in group
            if len(group) > 1
        ]
    return said + singly


def pools(found: list[Item]) -> list[str]:
    def tell(item: Item) -> str:
        starts = (f"{item.names[r]} {time(item.outcome.median(r, 'pool_startup_ns'))}" for r in ROLES)
        apart = on_host("Pool start-up, which is outside that ratio", item)
        return f"{pair(item)} on {item.about()}: {judged(item)}. {apart}: {', '.join(starts)}."

    return [tell(item) for item in rivals(found)]


def orders(found: list[Item]) -> list[str]:
    """Each engine's time with each kind of order, beside that of the strategy with the fewest kinds."""

    def kinds(point: Point) -> int:
        work = point.item.case.work
        return len(work.strategy.features) if isinstance(work, OnStrategy) else 0

    said = []
    for title, curve in curves(found, "work").items():
        plain, *others = sorted(curve, key=kinds)
        told = [f"{plain.item.facets['work']} takes {time(plain.time)} ({_fills(plain)})"] + [
            f"{point.item.facets['work']} {ratio(point.time / plain.time)} times that ({_fills(point)})"
            for point in others
        ]
        said.append(f"{title}: {'; '.join(told)}.")
    return said + spans(found)


def portfolios(found: list[Item]) -> list[str]:
    def tell(point: Point) -> str:
        assets, peak = count(point.item.case.assets or 1, "asset"), memory(point.median("rss_peak_bytes"))
        return f"{assets} in {time(point.time)} ({time(_per_bar(point))} a bar of each, a peak of {peak})"

    return _listed(found, tell, "data") + spans(found)


def answer(scenario: Scenario, found: list[Item]) -> list[str]:
    return list(globals()[scenario.answer](found))
