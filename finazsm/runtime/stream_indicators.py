"""The indicators, each as a function that takes one bar's input at a time."""

from collections import deque
from collections.abc import Callable
from functools import partial
from math import nan, sqrt
from operator import ge, le
from typing import Any

#: Takes an operator's inputs at each bar from the first at which they are defined, and gives its value.
#: What it gives before its own first bar is never used.
Step = Callable[..., float]

SCALE = 2.0**64  # makes whole numbers of a window's values, so that its running sums never drift


def _mean_or_deviation(period: int, deviation: bool = False) -> Step:
    window: deque[int] = deque()
    total, squares, divisor = 0, 0, SCALE * period

    def step(value: float) -> float:
        nonlocal total, squares
        window.append(new := int(value * SCALE))
        old = window.popleft() if len(window) > period else 0
        total, squares = total + new - old, squares + (new - old) * (new + old)
        return (sqrt(period * squares - total * total) if deviation else total) / divisor

    return step


def _weighted_mean(period: int) -> Step:
    window: deque[int] = deque()
    total, weighted, divisor = 0, 0, SCALE * (period * (period + 1) // 2)

    def step(value: float) -> float:
        nonlocal total, weighted
        window.append(new := int(value * SCALE))
        weighted += period * new - total  # each older value loses one weight
        total += new - (window.popleft() if len(window) > period else 0)
        return weighted / divisor

    return step


def _mean_distance(period: int) -> Step:
    window: deque[float] = deque(maxlen=period)
    mean_of = _mean_or_deviation(period)

    def step(value: float) -> float:
        window.append(value)
        mean = mean_of(value)
        return sum([abs(one - mean) for one in window]) / period if len(window) == period else nan

    return step


def _exponential(period: int, alpha: float) -> Step:
    """It keeps its gap from the last input: near 10^9 ticks, a level's rounding errors would pass the tie."""
    seen, gap, last = 0, 0.0, 0.0

    def step(value: float) -> float:
        nonlocal seen, gap, last
        seen += 1
        gap, last = (gap + (last - value)) * (1 - (alpha if seen > period else 1 / seen)), value
        return value + gap

    return step


def _rma(period: int) -> Step:
    return _exponential(period, 1 / period)


def rsi(period: int, rma: Callable[[int], Step] = _rma) -> Step:
    gains, losses = rma(period), rma(period)
    previous: float | None = None
    ratio = nan

    def step(value: float) -> float:
        nonlocal previous, ratio
        if previous is not None:
            change = value - previous
            up, down = (gains(change), losses(0.0)) if change > 0 else (gains(0.0), losses(-change))
            # A flat bar keeps the ratio, though many of them underflow both. One empties a period of 1.
            if change or ratio != ratio or period == 1:
                ratio = 100 * up / (up + down) if up + down else 50.0
        previous = value
        return ratio

    return step


def _true_range(_: None = None) -> Step:
    previous = None

    def step(high: float, low: float, close: float) -> float:
        nonlocal previous
        before, previous = low if previous is None else previous, close
        return (high if high > before else before) - (low if low < before else before)

    return step


def _extreme(beats: Callable[[float, float], bool], period: int) -> Step:
    leaders: deque[tuple[int, float]] = deque()  # each is the extreme from its own bar on
    bar = 0

    def step(value: float) -> float:
        nonlocal bar
        bar += 1
        while leaders and beats(value, leaders[-1][1]):
            leaders.pop()
        leaders.append((bar, value))
        if leaders[0][0] <= bar - period:
            leaders.popleft()
        return leaders[0][1]

    return step


#: From an indicator's period to a new step for it.
INDICATORS: dict[str, Callable[[Any], Step]] = {
    "sma": _mean_or_deviation,
    "stddev": partial(_mean_or_deviation, deviation=True),
    "wma": _weighted_mean,
    "mean_dev": _mean_distance,
    "ema": lambda period: _exponential(period, 2 / (period + 1)),
    "rma": _rma,
    "rsi": rsi,
    "true_range": _true_range,
    "highest": partial(_extreme, ge),
    "lowest": partial(_extreme, le),
}
