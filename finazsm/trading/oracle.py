"""The oracle: the trading rules once more, in plain loops, integer money and 50-digit decimals.

It imports nothing of the project, so that a mistake elsewhere cannot also be a mistake here. It
reads one bar at a time and keeps one window, whatever the length of the series.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Context, Decimal

Bar = tuple[int, int, int, int]  # open, high, low, close
Fill = tuple[int, int, int, int, int]  # bar, side, quantity, price, fee
Lines = tuple[Decimal, ...]

DIGITS = Context(prec=50)
add, subtract, multiply, divide = DIGITS.add, DIGITS.subtract, DIGITS.multiply, DIGITS.divide
MARGIN = Decimal("0.000001")


class Window:
    """The last `period` values, with their exact sum and sum of squares."""

    def __init__(self, period: int) -> None:
        self.period = period
        self.items: deque[int] = deque()
        self.total = self.squares = 0

    def push(self, value: int) -> bool:
        """Take a value, and say whether the window is full."""
        self.items.append(value)
        self.total += value
        self.squares += value * value
        if len(self.items) > self.period:
            oldest = self.items.popleft()
            self.total -= oldest
            self.squares -= oldest * oldest
        return len(self.items) == self.period

    def mean(self) -> Decimal:
        return divide(self.total, self.period)

    def deviation(self) -> Decimal:
        return divide(DIGITS.sqrt(self.period * self.squares - self.total * self.total), self.period)


class Smoother:
    """An exponential average, seeded with the mean of its first `period` values."""

    def __init__(self, period: int, alpha: Decimal) -> None:
        self.seed, self.alpha = Window(period), alpha
        self.level: Decimal | None = None

    def push(self, value: int) -> Decimal | None:
        if self.level is not None:
            self.level = add(self.level, multiply(self.alpha, subtract(value, self.level)))
        elif self.seed.push(value):
            self.level = self.seed.mean()
        return self.level


def indicator(name: str, period: int, k: float = 2) -> Callable[[Bar], Lines | None]:
    """A function to feed each bar in turn. It gives the lines at that bar, or None while undefined."""
    window, lows, width = Window(period), Window(period), Decimal(str(k))
    alpha = divide(2, period + 1) if name == "ema" else divide(1, period)
    smoother, losses = Smoother(period, alpha), Smoother(period, alpha)
    previous: int | None = None

    def sma(bar: Bar) -> Lines | None:
        return (window.mean(),) if window.push(bar[3]) else None

    def smoothed(bar: Bar) -> Lines | None:
        level = smoother.push(bar[3])
        return None if level is None else (level,)

    def rsi(bar: Bar) -> Lines | None:
        nonlocal previous
        before, previous = previous, bar[3]
        if before is None:
            return None
        up, down = smoother.push(max(bar[3] - before, 0)), losses.push(max(before - bar[3], 0))
        if up is None or down is None:
            return None
        return (divide(multiply(100, up), add(up, down)) if up or down else Decimal(50),)

    def stddev(bar: Bar) -> Lines | None:
        return (window.deviation(),) if window.push(bar[3]) else None

    def atr(bar: Bar) -> Lines | None:
        nonlocal previous
        _, high, low, close = bar
        true_range = high - low
        if previous is not None:
            true_range = max(true_range, abs(high - previous), abs(low - previous))
        previous = close
        level = smoother.push(true_range)
        return None if level is None else (level,)

    def bollinger(bar: Bar) -> Lines | None:
        if not window.push(bar[3]):
            return None
        middle, band = window.mean(), multiply(width, window.deviation())
        return add(middle, band), middle, subtract(middle, band)

    def donchian(bar: Bar) -> Lines | None:
        lows.push(bar[2])
        return (Decimal(max(window.items)), Decimal(min(lows.items))) if window.push(bar[1]) else None

    return {
        "sma": sma,
        "ema": smoothed,
        "rma": smoothed,
        "rsi": rsi,
        "stddev": stddev,
        "atr": atr,
        "bollinger": bollinger,
        "donchian": donchian,
    }[name]


def _above(a: Decimal | int, b: Decimal | int) -> bool:
    return subtract(a, b) > MARGIN


def _decider(strategy: str, p: Mapping[str, float]) -> Callable[[Bar], int | None]:
    """A function to feed each bar in turn. It gives the new target, or None to hold."""
    if strategy in ("P01", "P02"):
        average, otherwise = ("ema", -1) if strategy == "P01" else ("sma", 0)
        quick, steady = indicator(average, int(p["fast"])), indicator(average, int(p["slow"]))

        def cross(bar: Bar) -> int | None:
            fast, slow = quick(bar), steady(bar)
            if fast is None or slow is None:
                return None
            return 1 if _above(fast[0], slow[0]) else otherwise if _above(slow[0], fast[0]) else None

        return cross

    if strategy == "P04":
        strength = indicator("rsi", int(p["period"]))
        lower, upper = Decimal(str(p["lower"])), Decimal(str(p["upper"]))

        def oversold(bar: Bar) -> int | None:
            rsi = strength(bar)
            if rsi is None:
                return None
            return 1 if _above(lower, rsi[0]) else 0 if _above(rsi[0], upper) else None

        return oversold

    if strategy == "P06":
        bollinger = indicator("bollinger", int(p["period"]), p["k"])

        def revert(bar: Bar) -> int | None:
            bands = bollinger(bar)
            if bands is None:
                return None
            return 1 if _above(bands[2], bar[3]) else 0 if _above(bar[3], bands[1]) else None

        return revert

    if strategy == "P11":
        wide, narrow = indicator("donchian", int(p["entry"])), indicator("donchian", int(p["exit"]))
        latest: tuple[Lines | None, Lines | None] = (None, None)

        def breakout(bar: Bar) -> int | None:
            nonlocal latest
            (highs, lows), latest = latest, (wide(bar), narrow(bar))
            if highs is None or lows is None:
                return None
            return 1 if _above(bar[3], highs[0]) else 0 if _above(lows[1], bar[3]) else None

        return breakout

    raise ValueError(f"the oracle has no strategy {strategy!r}")


def _fill(index: int, units: int, price: int, fee_bps: int) -> Fill:
    fee, rest = divmod(abs(units) * price * fee_bps, 10_000)
    if rest > 5_000 or (rest == 5_000 and fee % 2 == 1):
        fee += 1
    return index, 1 if units > 0 else -1, abs(units), price, fee


def fills(
    bars: Iterable[Bar], strategy: str, params: Mapping[str, float], execution: str, size: int, fee_bps: int
) -> Iterator[Fill]:
    decide = _decider(strategy, params)
    wanted = held = 0
    for index, bar in enumerate(bars):
        if wanted != held:  # left by the last close, so only ever under next_open
            yield _fill(index, wanted - held, bar[0], fee_bps)
            held = wanted
        target = decide(bar)
        if target is not None:
            wanted = target * size
        if execution == "same_close" and wanted != held:
            yield _fill(index, wanted - held, bar[3], fee_bps)
            held = wanted


def summary(trades: Iterable[Fill], last_close: int) -> tuple[int, int, int]:
    """Fill count, fees and final equity."""
    count = paid = cash = position = 0
    for _, side, quantity, price, fee in trades:
        count += 1
        paid += fee
        cash -= side * quantity * price + fee
        position += side * quantity
    return count, paid, cash + position * last_close


def walk_forward(
    count: int, equities: Callable[[int, int], list[int]], trade: Callable[[int, int, int], Iterable[Fill]]
) -> tuple[list[int], list[Fill]]:
    """The five choices, and their fills with bars numbered over the whole series.

    `equities(start, stop)` scores every candidate there; `trade(choice, start, stop)` runs one.
    """
    part = count // 8
    choices: list[int] = []
    trades: list[Fill] = []
    for window in range(5):
        start, stop = (window + 3) * part, count if window == 4 else (window + 4) * part
        scores = equities(window * part, start)
        choices.append(scores.index(max(scores)))
        trades += [(bar + start, *rest) for bar, *rest in trade(choices[-1], start, stop)]  # type: ignore[misc]
    return choices, trades
