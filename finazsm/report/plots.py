"""The four plots: the league, time against N, stages and memory. Each of the last three has one host."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
from matplotlib import figure, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.patches import Patch

from finazsm.adapters.protocol import STAGES
from finazsm.report.document import Figure
from finazsm.report.items import Item, Point, T, grouped, on_host, points
from finazsm.report.league import League, entrant, main_leagues, verdict
from finazsm.report.phrases import count, factor, memory, time

WIDTH, ROW, LEFT, RIGHT, DPI = 8.0, 0.25, 1.95, 1.95, 130  # inches
MOST_ROWS, LONGEST_NAME, LONGEST_TITLE = 26, 26, 100
INK, GREY, RED = "#1c2430", "#6b7480", "#b3261e"
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7a5195", "#8c6d31", INK)
VERDICTS = {"faster": PALETTE[2], "slower": PALETTE[0]}
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a user's symbol is a $
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e6ea",
}


def _fit(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _leading(groups: dict[str, list[T]]) -> dict[str, list[T]]:
    """As many whole groups as make a plot that can be taken in at once."""
    kept: dict[str, list[T]] = {}
    for title, group in groups.items():
        if kept and sum(len(rows) + 1 for rows in (*kept.values(), group)) > MOST_ROWS:
            break
        kept[title] = group
    return kept


def _chart(
    groups: dict[str, list[tuple[str, str]]], label: str, below: float = 0.55
) -> tuple[Axes, list[int]]:
    """Titled groups of rows, each with a name to its left and a remark to its right; and the rows' places."""
    lines = sum(len(rows) + 1 for rows in groups.values())
    height = lines * ROW + below + 0.1
    box = (LEFT / WIDTH, below / height, 1 - (LEFT + RIGHT) / WIDTH, lines * ROW / height)
    axes = figure.Figure(figsize=(WIDTH, height)).add_axes(box)
    axes.set(ylim=(lines - 0.4, -0.5), yticks=[], xlabel=label)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    at: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "va": "center"}
    margin, line, places = (0.1 - LEFT) / (WIDTH - LEFT - RIGHT), 0, []
    for title, rows in groups.items():
        backing = {"color": "white", "pad": 1.5}
        axes.text(margin, line, _fit(title, LONGEST_TITLE), weight="bold", size=8.5, bbox=backing, **at)
        for name, remark in rows:
            line += 1
            axes.text(-0.02, line, _fit(name, LONGEST_NAME), ha="right", size=8.5, **at)
            axes.text(1.02, line, remark, size=8.5, **at)
            places.append(line)
        line += 1
    return axes, places


def _log_ticks(axis: Axis, label: Callable[[float], str]) -> None:
    low, high = axis.get_view_interval()
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 100 else (1,)))
    axis.set_major_formatter(lambda value, _: label(value))
    axis.set_minor_locator(ticker.NullLocator())


def _figure(name: str, caption: str, axes: Axes) -> Figure:
    png = io.BytesIO()
    assert isinstance(axes.figure, figure.Figure)
    axes.figure.savefig(png, format="png", dpi=DPI, metadata={"Software": None})
    return Figure(f"plots/{name}.png", caption, png.getvalue())


def _shown(kept: int, every: int) -> str:
    return f" The first {kept} of {count(every, 'workload')}." if kept < every else ""


def _league(leagues: list[League]) -> Figure:
    groups = _leading({league.title: league.items for league in leagues})
    rows = {
        title: [(entrant(e), factor(e.ratio) if e.published else "") for e in group]
        for title, group in groups.items()
    }
    axes, places = _chart(rows, "Time as a multiple of the reference's (log scale)")
    axes.set_xscale("log")
    axes.axvline(1, color=GREY, linewidth=1)
    ends = [1.0]
    for place, item in zip(places, (item for group in groups.values() for item in group), strict=True):
        if not item.published:
            axes.text(
                0.02, place, verdict(item), color=RED, va="center", transform=axes.get_yaxis_transform()
            )
            continue
        found = item.ratio
        colour, reach = (
            VERDICTS.get(found.verdict or "", GREY),
            [found.low or found.median, found.high or found.median],
        )
        axes.plot(reach, [place] * 2, "|-", color=colour, linewidth=1.5, markersize=7)
        axes.plot(found.median, place, "o", color=colour, markersize=5, mfc="white" if item.noise else colour)
        ends += reach
    axes.set_xlim(min(ends) / 1.6, max(ends) * 1.6)
    _log_ticks(axes.xaxis, lambda value: f"{value:,.10g}×")
    caption = (
        "The league: paired ratios with their intervals. Left of the line is faster than the reference, "
        "grey is unresolved, and a hollow dot is a case not known to have been quiet."
    )
    return _figure("league", caption + _shown(len(groups), len(leagues)), axes)


def _scaling(found: list[Item]) -> list[Figure]:
    """Of the families of workloads that differ only in N, the one with the most points."""
    sized = points([item for item in found if item.scenario.in_scaling])
    families = grouped(sized, lambda point: on_host(point.item.about("bars"), point.item))
    families = {t: family for t, family in families.items() if len({p.item.timed_bars for p in family}) > 1}
    if not families:
        return []
    title = max(families, key=lambda t: (families[t][0].item.case.scenario, len(families[t])))
    axes = figure.Figure(figsize=(WIDTH, 4)).add_axes((0.1, 0.13, 0.62, 0.76))
    engines, lines = grouped(families[title], lambda point: point.engine), []
    for place, curve in enumerate(engines.values()):
        sizes, times = zip(*sorted((point.item.timed_bars, point.time) for point in curve), strict=True)
        lines += axes.loglog(
            sizes, times, marker="os^Dv"[place % 5], color=PALETTE[place % len(PALETTE)], ms=5
        )
    names = [_fit(name, LONGEST_NAME) for name in engines]
    axes.legend(lines, names, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=8.5)
    axes.set_title(textwrap.fill(_fit(title, 2 * LONGEST_TITLE), 90), loc="left", weight="bold", size=8.5)
    _log_ticks(axes.xaxis, lambda value: f"{value:,.0f}")
    _log_ticks(axes.yaxis, time)
    axes.set_xlabel("Bars")
    axes.grid()
    return [_figure("scaling", "Time against N: medians, on log scales.", axes)]


def _labelled(groups: dict[str, list[Point]], remarks: Sequence[str]) -> dict[str, list[tuple[str, str]]]:
    remark = iter(remarks)
    return {title: [(point.engine, next(remark)) for point in group] for title, group in groups.items()}


def _stages(groups: dict[str, list[Point]], shown: str) -> Figure:
    every = [point for group in groups.values() for point in group]
    axes, places = _chart(_labelled(groups, [time(point.time) for point in every]), "", below=0.65)
    colours = dict(zip(STAGES, PALETTE, strict=False)) | {"unattributed": "#c9ced6"}
    for place, point in zip(places, every, strict=True):
        shares = [sum(point.column(f"{stage}_ns")) / sum(point.column()) for stage in STAGES]
        shares.append(max(0, 1 - sum(shares)))
        bars = [(sum(shares[:at]), share) for at, share in enumerate(shares)]
        axes.broken_barh(bars, (place - 0.35, 0.7), facecolors=list(colours.values()))
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter("{x:.0%}")
    keys = [Patch(color=colour, label=stage) for stage, colour in colours.items()]
    axes.figure.legend(handles=keys, loc="lower center", ncols=len(keys), frameon=False, columnspacing=1)
    return _figure("stages", f"Where the time goes: each stage's share, and the median time.{shown}", axes)


def _memory(groups: dict[str, list[Point]], shown: str) -> Figure:
    peaks = [point.median("rss_peak_bytes") for group in groups.values() for point in group]
    axes, places = _chart(_labelled(groups, list(map(memory, peaks))), "Peak RSS (MiB)")
    axes.barh(places, [(peak or 0) / 2**20 for peak in peaks], height=0.7, color=PALETTE[0])
    return _figure(
        "memory", f"Memory: the median peak of the sample's process, imports included.{shown}", axes
    )


def figures(found: list[Item]) -> list[Figure]:
    """The league first. A plot with nothing to show is left out."""
    if not (leagues := main_leagues(found)):
        return []
    pooled = points([item for league in leagues for item in league.items])
    busiest = max(grouped(pooled, lambda point: point.item.host).values(), key=len, default=[])
    workloads = grouped(busiest, lambda point: on_host(point.item.about(), point.item))
    groups = _leading({title: sorted(group, key=lambda p: p.time) for title, group in workloads.items()})
    shown = _shown(len(groups), len(workloads))
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # the user's matplotlibrc must not change a report
        matplotlib.rcParams.update(STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have the name in full
        drawn = [_league(leagues), *_scaling(found)]
        return drawn + ([_stages(groups, shown), _memory(groups, shown)] if groups else [])
