"""Times against bars: which bar a fill is in, how far apart two fills are, and a shift of time zone."""

from collections.abc import Sequence

import numpy as np

from finazsm.explain.book import Book, spans
from finazsm.explain.legs import END, Legs
from finazsm.explain.money import DUST, apart
from finazsm.market.bars import Bars, Floats, Ints

SECOND = 10**9
HOUR = 3_600 * SECOND
DAY = 24 * HOUR
LATENCY = 1_000  # nanoseconds that an event engine adds only to put its events in order
SAMPLE = 300
Series = Sequence[Bars | None]


def _usual_step(bars: Bars) -> int:
    return max(int(np.median(np.diff(bars.timestamp[:1_000]))), 1) if len(bars) > 1 else DAY


def bar_at(time: Ints, bars: Bars) -> Ints:
    """The last bar that is stamped at or before each time, or -1 outside the series."""
    bar = np.searchsorted(bars.timestamp, time + np.where(time < END - LATENCY, LATENCY, 0), "right") - 1
    return np.where(time < int(bars.timestamp[-1]) + _usual_step(bars), bar, -1)


def without_latency(time: Ints) -> Ints:
    """A time within a microsecond of a whole second is that second."""
    whole = (time + SECOND // 2) // SECOND * SECOND
    return np.where(np.abs(time - whole) < LATENCY, whole, time)


def clocks(sides: Sequence[Legs], series: Series, numbered: bool) -> list[Floats]:
    """Each leg's time, counted in bars. With no bars, in the largest unit that all the times are whole in."""
    if series[0] is None:
        times = np.concatenate([legs.time[legs.time != END] for legs in sides])
        start = times.min() if len(times) else 0
        steps = () if numbered else (DAY, HOUR, 60 * SECOND, SECOND, 10**6)
        step = next((step for step in steps if not (times % step != start % step).any()), 1)
        counts = [(legs.time // step - start // step).astype(float) for legs in sides]
    else:
        counts = [np.zeros(len(legs.time)) for legs in sides]
        for legs, count in zip(sides, counts, strict=True):
            for symbol, rows in spans(legs.symbol):
                bars, time = series[symbol], legs.time[rows]
                assert bars is not None
                inside = np.clip(time, bars.timestamp[0], bars.timestamp[-1])
                count[rows] = bar_at(inside, bars) + (time.astype(float) - inside) // _usual_step(bars)
    end = max(count[legs.time != END].max(initial=0) for legs, count in zip(sides, counts, strict=True))
    return [np.where(legs.time == END, end + 1, count) for legs, count in zip(sides, counts, strict=True)]


def fit(book: Book, series: Series, on_stamps: bool = False) -> float:
    """The share of fills whose price is within their bar, and if asked, whose time is the bar's own."""
    count = 0
    for symbol, rows in spans(book.symbol):
        if (bars := series[symbol]) is not None:
            bar, ticks = bar_at(book.time[rows], bars), book.price[rows] * 10.0**bars.decimals
            within = (bar >= 0) & (bars.low[bar] - 1 < ticks) & (ticks < bars.high[bar] + 1)
            stamped = np.abs(bars.timestamp[bar] - book.time[rows]) <= LATENCY
            count += int(np.count_nonzero(within & stamped if on_stamps else within))
    return count / max(len(book), 1)


def _echoed(book: Book, other: Book, shift: int) -> np.ndarray:
    """Whether `other` has each fill of `book`, at its price, `shift` earlier."""
    found, theirs = np.zeros(len(book), bool), dict(spans(other.symbol))
    for symbol, rows in spans(book.symbol):
        if symbol in theirs:
            time, price = other.time[theirs[symbol]], other.price[theirs[symbol]]
            wanted = book.time[rows] - shift
            for at in (np.searchsorted(time, wanted), np.searchsorted(time, wanted, "right") - 1):
                at = at % len(time)
                found[rows] |= (time[at] == wanted) & ~apart(price[at], book.price[rows], DUST)
    return found


def zone_shifts(a: Book, b: Book, series: Series) -> tuple[Ints, Ints]:
    """What to take from each side's times, if most fills are the other side's but for a time zone.

    The shift may change by an hour, as summer time does. The side that fits the bars stays as it is.
    """
    none = np.zeros(len(a), np.int64), np.zeros(len(b), np.int64)
    x, y = a.take(np.arange(min(len(a), SAMPLE))), b.take(np.arange(min(len(b), SAMPLE)))
    alike = ~apart(x.price[:, None], y.price, DUST) & (x.units[:, None] * y.units > 0)
    gaps = (y.time - x.time[:, None])[alike & (x.symbol[:, None] == y.symbol)]
    gaps, counts = np.unique(gaps[(np.abs(gaps) < DAY) & (gaps % (HOUR // 4) == 0)], return_counts=True)
    if not (zonal := np.abs(gaps) >= HOUR).any():
        return none
    likeliest = gaps[zonal & (counts == counts[zonal].max())]
    if likeliest[0] < 0 < likeliest[-1]:
        return none
    gap = int(likeliest[np.abs(likeliest).argmin()])
    fits = [fit(book, series, on_stamps=True) for book in (a, b)]
    if min(fits) > 0.95:  # both are on their bars, so one really is later
        return none
    moves_b = gap > 0 if fits[0] == fits[1] else fits[1] < fits[0]
    book, other, gap = (b, a, gap) if moves_b else (a, b, -gap)
    shift, known, hour = np.zeros(len(book), np.int64), np.zeros(len(book), bool), HOUR * np.sign(gap)
    for tried in (gap, gap - hour, gap + hour):
        found = _echoed(book, other, tried) & ~known
        shift[found], known = tried, known | found
    if np.count_nonzero(shift) < max(2, min(len(a), len(b)) // 2 + 1):
        return none
    shift = shift[np.maximum.accumulate(np.where(known, np.arange(len(book)), known.argmax()))]
    return (none[0], shift) if moves_b else (shift, none[1])
