"""What every plot shares: its size, style, colours and file."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib import figure, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex

from finazsm.report.document import Figure

WIDTH, ROW, MARGIN, DPI = 4.4, 0.19, 0.2, 200  # inches: so narrow that a phone shows the text at its size
LINE = 52  # characters of a title
INK, GREY = "#1c2430", "#6b7480"
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7a5195", "#8c6d31", INK)
Colours = dict[str, str]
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


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # the user's matplotlibrc must not change a report
        matplotlib.rcParams.update(STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have the name in full
        yield


def shortened(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1]}…"


def colours(engines: Iterable[str]) -> Colours:
    """One for each engine, and the same in every plot."""
    names = list(dict.fromkeys(engines))
    if len(names) <= len(PALETTE):
        return dict(zip(names, PALETTE, strict=False))
    spectrum = matplotlib.colormaps["turbo"].resampled(len(names))
    return {name: to_hex(spectrum(place)) for place, name in enumerate(names)}


def wrapped(title: str) -> list[str]:
    return textwrap.wrap(title, LINE, max_lines=3, placeholder="…")


def log_ticks(axis: Axis, label: Callable[[float], str]) -> None:
    low, high = axis.get_view_interval()
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 30 else (1,), numticks=6))
    axis.set_major_formatter(lambda value, _: label(value))
    axis.set_minor_locator(ticker.NullLocator())


def saved(name: str, caption: str, axes: Axes) -> Figure:
    png = io.BytesIO()
    assert isinstance(axes.figure, figure.Figure)
    axes.figure.savefig(png, format="png", dpi=DPI, metadata={"Software": None})
    return Figure(f"plots/{name}.png", caption, png.getvalue())
