"""Amounts and text as people read them."""

import math
import re
from collections.abc import Sequence

CLOSE = (0.8, 1.25)
#: C0 and C1 controls but tabs and line ends; bidirectional embeddings, overrides and isolates; Unicode's
#: line separators; and the surrogates that stand for a file name's undecodable bytes.
CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)")


def visible(text: str) -> str:
    """With control characters escaped as JSON escapes them, so that a JSON text keeps its meaning."""
    return CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def duration(seconds: float) -> str:
    """A wait, to the precision that an estimate deserves."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 100 else f"{minutes // 60} h {minutes % 60} min"


def nanoseconds(value: float) -> str:
    """A measured time, to three digits."""
    scale, unit = next(
        (u for u in ((1e9, "s"), (1e6, "ms"), (1e3, "µs")) if abs(value) >= 0.9995 * u[0]), (1, "ns")
    )
    return f"{_digits(value / scale, 3)} {unit}"


def size(count: float) -> str:
    return f"{count / 2**30:.2f} GiB" if count >= 2**30 else f"{count / 2**20:.0f} MiB"


def _digits(value: float, count: int) -> str:
    value = float(f"{value:.{count}g}")  # first, since rounding up may add a digit
    places = count - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(places, 0)}f}"


def ratio(value: float, low: float | None = None, high: float | None = None) -> str:
    """A ratio, down to the first digit that its interval leaves in doubt: two to four digits."""
    count = 2
    if low is not None and high is not None and value > 0:
        doubt = max((high - low) / 2, value * 1e-4)
        count = min(4, max(2, math.floor(math.log10(value)) - math.floor(math.log10(doubt)) + 1))
    return _digits(value, count)


def interval(low: float, high: float) -> str:
    """An end keeps as many more digits as it takes to show on which side of 1 it lies."""

    def end(value: float) -> str:
        shown = (ratio(value, low, high), *(_digits(value, count) for count in range(3, 7)))
        return next((text for text in shown if float(text.replace(",", "")) != 1), shown[0])

    return f"{end(low)} to {end(high)}"


def is_close(value: float) -> bool:
    """Whether a ratio reads better as a percentage."""
    return CLOSE[0] <= value <= CLOSE[1]


def percent(value: float, low: float | None = None, high: float | None = None) -> str:
    """How far a ratio is from 1, with its sign, down to the first digit that its interval leaves in doubt."""
    doubt = 1 if low is None or high is None else max(50 * (high - low), 0.01)
    return f"{100 * (value - 1):+z.{max(0, -math.floor(math.log10(doubt)))}f} %".replace("-", "−")


def percent_interval(low: float, high: float) -> str:
    """As in `interval`, an end that is not 0 is never shown as 0."""

    def end(value: float) -> str:
        shown = percent(value, low, high)
        return shown if shown.strip("+−0. %") or value == 1 else percent(value, min(value, 1), max(value, 1))

    return f"{end(low)} to {end(high)}"
