"""An explanation as one page: both equity curves, the causes, and the bars around each first cause."""

import base64
import io
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib import dates, figure, ticker
from matplotlib.axes import Axes

from finazsm.explain import wording
from finazsm.explain.book import Book, spans
from finazsm.explain.clock import bar_at
from finazsm.explain.explain import Cause, Explanation
from finazsm.market.bars import Bars, Floats, Ints
from finazsm.words import visible

COLOURS, GREY = ("#0072b2", "#d55e00"), "#6b7480"
STYLE: dict[Any, Any] = {"font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
MOST_POINTS, MOST_PLOTS, MOST_BARS, MOST_FILLS, MARGIN = 2_000, 12, 60, 200, 7


def equity(found: Explanation) -> tuple[Ints, list[Floats]]:
    """Each side's profit so far: at closes, or with no bars, at the prices of both sides' fills."""
    moments = [book.time for book in found.books] + [bars.timestamp for bars in found.series if bars]
    times = np.unique(
        np.concatenate(
            [own[:: len(own) // MOST_POINTS + 1] for own in moments] + [own[-1:] for own in moments]
        )
    )
    curves = [np.zeros(len(times)) for _ in found.books]
    fills = [dict(spans(book.symbol)) for book in found.books]
    for symbol, bars in enumerate(found.series):
        own = [book.take(rows.get(symbol, slice(0))) for book, rows in zip(found.books, fills, strict=True)]
        if bars:
            when, price = bars.timestamp, bars.close / 10**bars.decimals
        else:
            when, price = np.append(own[0].time, own[1].time), np.append(own[0].price, own[1].price)
            when, price = np.sort(when), price[np.argsort(when, kind="stable")]
        mark = np.append(0, price)[np.searchsorted(when, times, "right")]
        for curve, book in zip(curves, own, strict=True):
            done = np.searchsorted(book.time, times, "right")
            held, paid = (
                np.append(0, x.cumsum())[done] for x in (book.units, book.units * book.price + book.costs)
            )
            curve += held * mark - paid
    return times, curves


def _image(plot: figure.Figure) -> str:
    plot.savefig(buffer := io.BytesIO(), format="png", dpi=130, metadata={"Software": None})
    return base64.b64encode(buffer.getvalue()).decode()


def _curves(found: Explanation) -> str:
    times, curves = equity(found)
    x = times if found.numbered else times.view("datetime64[ns]")
    plot = figure.Figure(figsize=(8.5, 4.2), layout="constrained")
    top, bottom = plot.subplots(2, sharex=True, height_ratios=(5, 2))
    for curve, letter, colour, width in zip(curves, wording.LETTERS, COLOURS, (1.8, 1.1), strict=True):
        top.plot(x, curve, color=colour, linewidth=width, label=letter)
    bottom.fill_between(x, curves[1] - curves[0], color=GREY, alpha=0.6, linewidth=0.6)
    top.legend(frameon=False, ncols=2)
    top.set_ylabel("Profit so far")
    bottom.set_ylabel("B − A")
    if not found.numbered:
        bottom.xaxis.set_major_formatter(dates.ConciseDateFormatter(bottom.xaxis.get_major_locator()))
    return _image(plot)


def _fills(axes: Axes, book: Book, side: int, symbol: int, bars: Bars, shown: range) -> None:
    own = book.take(book.symbol == symbol)
    bar = bar_at(own.time, bars)
    rows = np.flatnonzero((bar >= shown.start) & (bar < shown.stop))[:MOST_FILLS]
    for marker, way, verb in (("^", 1, "buys"), ("v", -1, "sells")):
        if len(these := rows[own.units[rows] * way > 0]):
            x, label = bar[these] + (side - 0.5) * 0.4, f"{wording.LETTERS[side]} {verb}"
            axes.scatter(
                x, own.price[these], 70, COLOURS[side], marker=marker, label=label, zorder=3, ec="white"
            )


def _around(cause: Cause, found: Explanation) -> str | None:
    bars = found.series[cause.symbol]
    if not bars or (centre := int(bar_at(np.array([cause.time]), bars)[0])) < 0:
        return None
    ends = bar_at(np.array([leg.time for leg in cause.legs if leg and leg.time is not None], np.int64), bars)
    stop = min(max([centre, *ends]) + MARGIN + 1, centre + MOST_BARS, len(bars))
    shown = range(max(centre - MARGIN, 0), stop)
    opening, high, low, close = (
        column[shown.start : stop] / 10**bars.decimals
        for column in (bars.open, bars.high, bars.low, bars.close)
    )
    plot = figure.Figure(figsize=(8.5, 2.9), layout="constrained")
    axes = plot.subplots()
    axes.axvspan(centre - 0.5, centre + 0.5, color="#fff3cd")
    axes.vlines(shown, low, high, GREY, linewidth=1)
    faces = np.where(close >= opening, "white", "#c3c8cf")
    axes.bar(shown, close - opening, 0.6, opening, color=faces, edgecolor=GREY, zorder=2)
    for side, book in enumerate(found.books):
        _fills(axes, book, side, cause.symbol, bars, shown)
    axes.use_sticky_edges = False
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    places = shown[(centre - shown.start) % (step := len(shown) // 5 + 1) :: step]
    axes.set_xticks(places, [wording.moment(int(bars.timestamp[bar])).replace(" ", "\n") for bar in places])
    axes.yaxis.set_major_formatter(ticker.ScalarFormatter(useOffset=False))
    return _image(plot)


def page(found: Explanation) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("finazsm.explain", "."), autoescape=True)
    with matplotlib.rc_context(STYLE):
        text = templates.get_template("page.html.j2").render(
            found=found,
            wording=wording,
            curves=_curves(found) if any(found.trades) else None,
            firsts=[(cause, _around(cause, found)) for cause in found.first_causes[:MOST_PLOTS]],
        )
    return visible(text)
