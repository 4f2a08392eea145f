"""A race's plots: total time against the number of runs, and what the strategy earned."""

from itertools import cycle

import numpy as np
from matplotlib import figure, ticker

from finazsm.report import race_words
from finazsm.report.document import Figure
from finazsm.report.drawing import (
    GREY,
    INK,
    LINE,
    PALETTE,
    ROW,
    WIDTH,
    colours,
    log_ticks,
    saved,
    shortened,
    styled,
)
from finazsm.report.measured import grouped
from finazsm.report.performance import Performance
from finazsm.report.phrases import time
from finazsm.report.standings import Standings

FEWEST_RUNS_SHOWN = 1000
DASHES = ("-", "--", "-.")  # of an engine's forms, the fastest first
LOSS = "#b3261e"


def total_time(standings: Standings) -> list[Figure]:
    if not (shown := [row for row in standings.rows if row.published and row.total_ns(1)]):
        return []
    changes = race_words.leaders(standings)[1:]
    runs = np.geomspace(1, max([FEWEST_RUNS_SHOWN, *(10 * start for start, _ in changes)]), 200)
    colour = colours(row.engine for row in shown if not row.own)
    below, above = 0.55 + 0.92 * ROW * len(shown), 0.25
    height = below + 2.8 + above
    with styled():
        axes = figure.Figure(figsize=(WIDTH, height)).add_axes((0.17, below / height, 0.77, 2.8 / height))
        lines, names, greys = [], [], cycle((INK, "#a4abb5"))
        for engine, forms in grouped(shown, lambda row: row.engine).items():
            for place, row in enumerate(forms):
                lines += axes.loglog(
                    runs,
                    [row.total_ns(number) for number in runs],
                    ":" if row.own else DASHES[place % len(DASHES)],
                    color=colour.get(engine) or next(greys),
                    linewidth=1.1 if row.own or place else 1.8,
                )
                names.append(shortened(row.title + ", finazsm's own" * row.own, LINE - 6))
        for start, leader in changes:
            axes.plot(start, leader.total_ns(start) or 0, "o", color=colour.get(leader.engine, INK), mec=INK)
        axes.set(xlabel="Runs in one process", xlim=(1, runs[-1]))
        axes.figure.text(0.02, 0.995, "Total time, start-up included", va="top", weight="bold", size=8.5)
        axes.figure.legend(lines, names, loc="lower left", frameon=False, labelspacing=0.35, borderpad=0)
        log_ticks(axes.xaxis, lambda value: f"{value:,.0f}")
        log_ticks(axes.yaxis, lambda value: f"{value / 1e9:,.10g} s" if value >= 1e8 else time(value))
        axes.grid()
        caption = (
            "Total time against the number of runs: the first result plus each further run, on log scales. "
            "The lowest line finishes first." + " A dot marks where the lead changes." * bool(changes)
        )
        return [saved("total-time", caption, axes)]


def _amount(value: float, _: object) -> str:
    """Short enough for an axis."""
    scale, suffix = next(
        (one for one in ((1e9, " bn"), (1e6, " m"), (1e3, " k")) if abs(value) >= one[0]), (1, "")
    )
    return f"{value / scale:.6g}{suffix}".replace("-", "−")


def _dates(found: Performance) -> tuple[list[int], list[str]]:
    """The axis counts bars, so that nights and weekends take no room."""
    places = np.unique(np.searchsorted(found.bars, np.array([0.1, 0.5, 0.9]) * found.bars[-1]))
    times = np.array(found.times, "datetime64[ns]")[places]
    days = np.datetime_as_string(times, "D").tolist()
    minutes = [text.replace("T", "\n") for text in np.datetime_as_string(times, "m")]
    return [found.bars[place] for place in places], days if len(set(days)) == len(days) else minutes


def equity(found: Performance) -> Figure:
    what = "Equity" if found.cash else "Profit so far"
    with styled():
        page = figure.Figure(figsize=(WIDTH, 3.9), layout="constrained")
        curve, fall = page.subplots(2, sharex=True, height_ratios=(2, 1))
        curve.axhline(found.cash, color=GREY, linewidth=0.8)
        curve.plot(found.bars, found.equity, color=PALETTE[0], linewidth=1.1)
        curve.yaxis.set_major_formatter(_amount)
        fall.fill_between(found.bars, np.negative(found.drawdown), color=LOSS, alpha=0.55, linewidth=0)
        fall.yaxis.set_major_formatter(ticker.PercentFormatter(1, symbol=" %") if found.cash else _amount)
        fall.set_xticks(*_dates(found))
        for axes, title in ((curve, what), (fall, "Drawdown")):
            axes.set_title(title, loc="left", weight="bold", size=8.5)
            axes.margins(x=0)
            axes.grid()
        caption = f"{what} and drawdown: at each bar's close, net of fees. Dates are in UTC."
        return saved("equity", caption, curve)
