"""Each scenario's answer, as sentences computed from its cases. The most telling come first."""

from collections.abc import Callable
from statistics import linear_regression

from finazsm.judge import stats
from finazsm.judge.samples import ROLES
from finazsm.market.resample import TIMEFRAMES
from finazsm.report.entries import Entry, Point, curves, distinct, grouped, on_host
from finazsm.report.league import leagues, standing
from finazsm.report.phrases import bounded, count, judged, memory, pair, rivals, span, spans, time

FEW_WORKLOADS = 3
FEWEST_DENSITIES = 3  # any two points lie on a line


def parity(found: list[Entry]) -> list[str]:
    said = []
    for has_oracle, group in grouped(found, lambda entry: entry.case.has_oracle).items():
        failed = [entry for entry in group if entry.withheld]
        whom = "the oracle" if has_oracle else "the reference, there being no oracle for the strategy"
        adapters = ", ".join(sorted({entry.names["subject"] for entry in group}))
        passed = f"{len(group) - len(failed)} of {count(len(group), 'check')}"
        said.append(f"{'No' if failed else 'Yes'}: parity in {passed} against {whom}. Checked: {adapters}.")
        for name, lost in grouped(failed, lambda entry: entry.names["subject"]).items():
            said.append(f"{name} fails {count(len(lost), 'check')}, the first on {lost[0].workload()}.")
    return said


def backtests(found: list[Entry]) -> list[str]:
    tables = leagues([entry for entry in found if entry.published])
    if len(tables) <= FEW_WORKLOADS:
        return [standing(league) for league in tables]
    return [standing(tables[0]), *spans(found)]


def indicators(found: list[Entry]) -> list[str]:
    """Each route over all indicators, then each indicator where most routes met."""
    tables = leagues([entry for entry in found if entry.published])
    if len(tables) <= FEW_WORKLOADS:
        return [standing(league) for league in tables]
    by_indicator = grouped(tables, lambda league: league.entries[0].facets["work"])
    return spans(found) + [standing(group[0]) for group in by_indicator.values()]


def _per_bar(point: Point) -> float:
    return point.time / point.entry.timed_bars


def assets(found: list[Entry]) -> list[str]:
    said = []
    equal = [entry for entry in found if entry.case.control == "equal_n"]
    unequal = [entry for entry in found if entry not in equal]
    for title, curve in (curves(equal, "data") | curves(unequal, "data", "bars")).items():
        ordered = sorted(curve, key=_per_bar)
        ends = [
            f"{time(_per_bar(point))} a bar ({point.entry.facets['data']}, {point.entry.facets['bars']})"
            for point in (ordered[0], ordered[-1])
        ]
        spread = f"from {ends[0]} to {ends[1]}" if len(curve) > 1 else ends[0]
        said.append(f"{title}, over {count(len({p.entry.case.dataset for p in curve}), 'asset')}: {spread}.")
    return spans(found) + said


def _listed(found: list[Entry], tell: Callable[[Point], str], *varying: str) -> list[str]:
    return [f"{title}: {'; '.join(map(tell, curve))}." for title, curve in curves(found, *varying).items()]


def _pace(point: Point) -> str:
    return f"{time(point.time)} for {point.entry.facets['bars']} ({time(_per_bar(point))} a bar)"


def _fills(point: Point) -> str:
    fills = point.median("fills")
    return "uncounted fills" if fills is None else count(round(fills), "fill")


def windows(found: list[Entry]) -> list[str]:
    said = []
    extensions = [entry for entry in found if entry.case.control != "window"]
    for title, curve in curves(extensions, "control", "mode").items():
        times = [stats.interval(point.column()) for point in curve]
        told = [
            f"{point.entry.case.control} ({point.entry.case.cache_mode}) takes {bounded(taken)} "
            f"and makes {_fills(point)}"
            for point, taken in zip(curve, times, strict=True)
        ]
        said.append(f"{title}: {'; '.join(told)}.{_cheaper(curve, times)}")
    grown = _listed([entry for entry in found if entry.case.control == "window"], _pace, "bars")
    return said[:1] + grown + said[1:] + spans(found)


def _cheaper(curve: list[Point], times: list[stats.Interval]) -> str:
    """Separate cases have no paired ratio. One is cheaper only if the intervals of their times are apart."""
    if len(curve) != 2:
        return ""
    (point, less), (_, more) = sorted(zip(curve, times, strict=True), key=lambda both: both[1].median)
    if less.high is None or more.low is None or less.high >= more.low:
        return " The difference in time is unresolved."
    return f" So {point.entry.case.control} is the cheaper."


def timeframes(found: list[Entry]) -> list[str]:
    def tell(point: Point) -> str:
        return f"at {point.entry.case.timeframe} of {point.entry.facets['data']}, {_pace(point)}"

    found = sorted(found, key=lambda entry: TIMEFRAMES.get(entry.case.timeframe or "", 0))
    return _listed(found, tell, "timeframe", "bars", "data") + spans(found)


def sweeps(found: list[Entry]) -> list[str]:
    def tell(point: Point) -> str:
        case, peak = point.entry.case, memory(point.median("rss_peak_bytes"))
        return (
            f"at K = {case.candidates:,}, {time(point.time / case.candidates)} a candidate "
            f"({time(_per_bar(point) / case.candidates)} a candidate-bar) and a peak of {peak}"
        )

    return _listed(found, tell, "search") + spans(found)


def density(found: list[Entry]) -> list[str]:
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
    per_bar = stats.interval([line.intercept / curve[0].entry.timed_bars for line in lines])
    over = f"fitted to {len(curve)} points from {min(fills):,.0f} to {max(fills):,.0f} fills"
    if per_fill.low is None or per_fill.low <= 0:
        slope = f"the cost of a fill is not resolved above zero, at {bounded(per_fill)}"
        return f"{bounded(per_bar)} a bar, {over}; {slope}"
    return f"{bounded(per_bar)} a bar and {bounded(per_fill)} a fill, {over}"


def same_digests(entry: Entry) -> bool:
    return len(distinct(row["output_digest"] for row in entry.outcome.rows)) == 1


def kernels(found: list[Entry]) -> list[str]:
    """What the kernel does is kept apart from what the build does."""

    def effect(entry: Entry) -> str:
        builds = {name.partition("@")[2] for name in (entry.case.subject, entry.case.reference)}
        return "The kernel, within one build" if len(builds) == 1 else "The build, not the kernel"

    groups = grouped(rivals(found), lambda entry: (effect(entry), pair(entry)))
    said, singly = [], []
    for (what, _), group in sorted(groups.items(), key=lambda item: item[0], reverse=True):
        equal = sum(map(same_digests, group))
        said.append(f"{what}. {span(group)} Output digests are equal in {equal} of {len(group)}.")
        singly += [
            f"{what}. {span([entry])} Output digests {'are equal' if same_digests(entry) else 'differ'}."
            for entry in group
            if len(group) > 1
        ]
    return said + singly


def pools(found: list[Entry]) -> list[str]:
    def tell(entry: Entry) -> str:
        starts = (f"{entry.names[r]} {time(entry.outcome.median(r, 'pool_startup_ns'))}" for r in ROLES)
        apart = on_host("Pool start-up, which is outside that ratio", entry)
        return f"{pair(entry)} on {entry.workload()}: {judged(entry)}. {apart}: {', '.join(starts)}."

    return [tell(entry) for entry in rivals(found)]


ANSWERS: dict[str, Callable[[list[Entry]], list[str]]] = {
    "B00": parity,
    "B01": indicators,
    "B02": backtests,
    "B03": assets,
    "B04": windows,
    "B05": timeframes,
    "B06": sweeps,
    "B07": density,
    "B08": kernels,
    "B09": pools,
    "B10": backtests,
}
