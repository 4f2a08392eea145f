"""The four plots: the league, time against length, stages and memory. Each of the last three has one host."""

from collections.abc import Sequence
from typing import Any

from matplotlib import figure
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from finazsm.engines.protocol import STAGES
from finazsm.report.document import Figure
from finazsm.report.drawing import (
    LINE,
    MARGIN,
    ROW,
    WIDTH,
    Colours,
    colours,
    log_ticks,
    saved,
    shortened,
    styled,
    wrapped,
)
from finazsm.report.engine_rows import APART
from finazsm.report.families import Family, families
from finazsm.report.league import League, main_leagues
from finazsm.report.measured import Measured, Point, T, grouped, on_host, points
from finazsm.report.phrases import bare, memory, time
from finazsm.words import count

MOST_ROWS = 12
SHADES = ("#5f4690", "#1d6996", "#38a6a5", "#73af48", "#edad08", "#cc503e")  # of the stages


def _leading(groups: dict[str, list[T]]) -> dict[str, list[T]]:
    """As many whole groups as make a plot that can be taken in at once."""
    kept: dict[str, list[T]] = {}
    for title, group in groups.items():
        if kept and sum(len(rows) + 1 for rows in (*kept.values(), group)) > MOST_ROWS:
            break
        kept[title] = group
    return kept


def _chart(
    groups: dict[str, list[tuple[str, str]]], label: str, below: float = 0.5
) -> tuple[Axes, list[float]]:
    """Titled groups of rows, each under a name and a remark; and the rows' places."""
    lines = sum(2 * len(rows) + len(wrapped(title)) + 0.5 for title, rows in groups.items())
    height = lines * ROW + below + 0.05
    box = (MARGIN / WIDTH, below / height, 1 - 2 * MARGIN / WIDTH, lines * ROW / height)
    axes = figure.Figure(figsize=(WIDTH, height)).add_axes(box)
    axes.set(ylim=(lines - 0.5, -0.5), yticks=[], xlabel=label)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    at: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "va": "center"}
    at["bbox"], line, places = {"color": "white", "pad": 0}, 0.0, []
    for title, rows in groups.items():
        for text in wrapped(title):
            axes.text(0, line, text, weight="bold", size=8.5, **at)
            line += 1
        for name, remark in rows:
            axes.text(0, line + 0.2, shortened(name, LINE + 2 - len(remark)), **at)
            axes.text(1, line + 0.2, remark, ha="right", **at)
            places.append(line + 1.1)
            line += 2
        line += 0.5
    return axes, places


def _shown(kept: int, every: int) -> str:
    return f" Shown: {kept} of {count(every, 'workload')}." if kept < every else ""


def _league(league: League, colour: Colours) -> Figure:
    ranking = sorted(league.ranking, key=lambda one: one.identity.own)
    groups = {
        APART if own and league.engines else league.title: [
            (one.name, bare(one.ratio) if one.versus else "the reference") for one in some
        ]
        for own, some in grouped(ranking, lambda one: one.identity.own).items()
    }
    axes, places = _chart(groups, "Time as a multiple of the reference's (log scale)")
    axes.set_xscale("log")
    ends = [1.0]
    for place, one in zip(places, ranking, strict=True):
        item, found, own = one.versus, one.ratio, colour[one.identity.engine]
        reach = [found.low or found.median, found.high or found.median]
        axes.plot(reach, [place] * 2, "|-", color=own, linewidth=1.5, markersize=7)
        axes.plot(
            found.median, place, "o", color=own, markersize=6, mfc="white" if item and item.noise else own
        )
        ends += reach
    axes.set_xlim(min(ends) / 1.6, max(ends) * 1.6)
    log_ticks(axes.xaxis, lambda value: f"{value:,.10g}×")
    hollow = " A hollow dot is from a machine not known to be quiet." * any(
        one.versus.noise for one in ranking if one.versus
    )
    return saved("league", f"The league: further left is faster, and whiskers are intervals.{hollow}", axes)


def _scaled(found: list[Measured]) -> list[Family]:
    """Of the families of workloads that differ only in their length, the one with the most points."""
    sized = families([item for item in found if item.scenario.in_scaling], "bars")
    sized = [one for one in sized if len(one.slowest) > 1]
    return sorted(sized, key=lambda one: not one.slowest[0].item.scenario.in_league)[:1]


def _scaling(family: Family, colour: Colours) -> Figure:
    above, below = ROW * len(wrapped(family.title)) + 0.1, 0.55 + ROW * len(family.curves)
    height = above + 2.4 + below
    axes = figure.Figure(figsize=(WIDTH, height)).add_axes((0.16, below / height, 0.76, 2.4 / height))
    lines = []
    for place, curve in enumerate(family.curves.values()):
        sizes, times = zip(*sorted((point.item.timed_bars, point.time) for point in curve), strict=True)
        lines += axes.loglog(
            sizes, times, marker="os^Dv"[place % 5], color=colour[curve[0].identity.engine], ms=5
        )
    names = [shortened(name, LINE - 6) for name in family.curves]
    axes.figure.legend(lines, names, loc="lower left", frameon=False, labelspacing=0.4, borderpad=0)
    title = "\n".join(wrapped(family.title))
    axes.figure.text(MARGIN / WIDTH, 0.995, title, va="top", weight="bold", size=8.5)
    log_ticks(axes.xaxis, lambda value: f"{value:,.0f}")
    log_ticks(axes.yaxis, time)
    axes.set_xlabel("Bars")
    axes.grid()
    return saved("scaling", "Time against the number of bars: medians, on log scales.", axes)


def _labelled(groups: dict[str, list[Point]], remarks: Sequence[str]) -> dict[str, list[tuple[str, str]]]:
    remark = iter(remarks)
    return {title: [(point.engine, next(remark)) for point in group] for title, group in groups.items()}


def _stages(groups: dict[str, list[Point]], shown: str) -> Figure:
    every = [point for group in groups.values() for point in group]
    axes, places = _chart(_labelled(groups, [time(point.time) for point in every]), "", below=0.8)
    shades = dict(zip(STAGES, SHADES, strict=True)) | {"not split up": "#d5d9df"}
    for place, point in zip(places, every, strict=True):
        shares = [sum(point.column(f"{stage}_ns")) / sum(point.column()) for stage in STAGES]
        shares.append(max(0, 1 - sum(shares)))
        bars = [(sum(shares[:at]), share) for at, share in enumerate(shares)]
        axes.broken_barh(bars, (place - 0.35, 0.7), facecolors=list(shades.values()))
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter("{x:.0%}")
    keys = [Patch(color=colour, label=stage) for stage, colour in shades.items()]
    axes.figure.legend(handles=keys, loc="lower center", ncols=4, frameon=False, columnspacing=1)
    return saved("stages", f"Where the time goes: each stage's share, and the median time.{shown}", axes)


def _memory(groups: dict[str, list[Point]], shown: str, colour: Colours) -> Figure:
    peaks = [point.median("rss_peak_bytes") for group in groups.values() for point in group]
    axes, places = _chart(_labelled(groups, list(map(memory, peaks))), "Peak memory (MiB)")
    own = [colour[point.identity.engine] for group in groups.values() for point in group]
    axes.barh(places, [(peak or 0) / 2**20 for peak in peaks], height=0.7, color=own)
    return saved("memory", f"Memory: the median peak of an engine's process, imports included.{shown}", axes)


def figures(found: list[Measured]) -> list[Figure]:
    """The league first. A plot with nothing to show is left out."""
    if not (leagues := [one for one in main_leagues(found) if any(item.published for item in one.items)]):
        return []
    pooled = points([item for league in leagues for item in league.items])
    busiest = max(grouped(pooled, lambda point: point.item.host).values(), key=len, default=[])
    workloads = grouped(busiest, lambda point: on_host(point.item.about(), point.item))
    groups = _leading(
        {title: sorted(group, key=lambda p: (p.identity.own, p.time)) for title, group in workloads.items()}
    )
    shown = _shown(len(groups), len(workloads))
    scaled = _scaled(found)
    curves = [*groups.values(), *(curve for family in scaled for curve in family.curves.values())]
    engines = [one.identity.engine for one in leagues[0].ranking]
    colour = colours([*engines, *(point.identity.engine for curve in curves for point in curve)])
    with styled():
        drawn = [_league(leagues[0], colour), *(_scaling(family, colour) for family in scaled)]
        return [*drawn, _stages(groups, shown), _memory(groups, shown, colour)]
