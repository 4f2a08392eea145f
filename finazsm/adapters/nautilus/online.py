"""Each strategy's lines from Nautilus's own indicators, seeded and fed to follow the contract."""

from math import nan
from typing import Any

from nautilus_trader import __version__, indicators
from nautilus_trader.core import nautilus_pyo3

from finazsm.adapters.nautilus.deciders import Decider, Reader, reading, whole
from finazsm.trading.contract import Strategy

UNDEFINED = (nan, nan)
RUST_MAX_PERIOD = 1024  # above it, a Rust window aborts the process
# Version 1.221's Rust channel looks back 1,024 bars, whatever its period.
RUST_CHANNEL_WORKS = tuple(map(int, __version__.split(".")[:2])) >= (1, 231)
RECENTRE_TICKS = 2.0**22

SETTINGS = (
    "Nautilus's own indicators are updated at each bar, its Rust windows up to a period of 1,024.",
    "Its EMA and Wilder averages are seeded with a mean, and RSI is made of two Wilder averages.",
    "Its Bollinger bands are fed the close alone.",
)


def native(name: str, period: int, *arguments: float) -> Any:
    """Nautilus has each indicator twice. Rust's windows are much the faster, where they fit."""
    rust = period <= RUST_MAX_PERIOD and (name != "DonchianChannel" or RUST_CHANNEL_WORKS)
    return getattr(nautilus_pyo3 if rust else indicators, name)(period, *arguments)


class Seeded:
    """An exponential average starts from its first input, so it is first given the contract's seed."""

    def __init__(self, average: Any) -> None:
        self.average, self.missing, self.total = average, average.period, 0.0

    def update(self, value: float) -> float:
        if self.missing:
            self.missing -= 1
            self.total += value
            if self.missing:
                return nan
            value = self.total / self.average.period
        self.average.update_raw(value)
        return self.average.value

    def shift(self, by: float) -> None:
        """Go on as if `by` had been added to every input so far."""
        if self.missing:
            self.total += by * (self.average.period - self.missing)
        else:
            level = self.average.value + by
            self.average.reset()
            self.average.update_raw(level)


def _ema_cross(fast: int, slow: int) -> Reader:
    """Counted from a recent close: near 10^9 ticks, an average's rounding errors add up past the tie."""
    quick, steady = (Seeded(indicators.ExponentialMovingAverage(period)) for period in (fast, slow))
    origin = 0.0

    def read(bar: Any, close: float) -> tuple[float, float]:
        nonlocal origin
        if abs(close - origin) > RECENTRE_TICKS:
            quick.shift(origin - close)
            steady.shift(origin - close)
            origin = close
        return quick.update(close - origin), steady.update(close - origin)

    return read


def _sma_cross(fast: int, slow: int) -> Reader:
    quick, steady = (native("SimpleMovingAverage", period) for period in (fast, slow))

    def read(bar: Any, close: float) -> tuple[float, float]:
        quick.update_raw(close)
        steady.update_raw(close)
        return (quick.value, steady.value) if steady.initialized else UNDEFINED

    return read


def _rsi(period: int) -> Reader:
    """From two Wilder averages, because those inside Nautilus's RSI cannot be seeded."""
    gains, losses = (Seeded(indicators.WilderMovingAverage(period)) for _ in range(2))
    previous: float | None = None
    rsi = nan

    def read(bar: Any, close: float) -> tuple[float, float]:
        nonlocal previous, rsi
        if previous is not None:
            change, seeding = close - previous, gains.missing
            up, down = gains.update(max(change, 0.0)), losses.update(max(-change, 0.0))
            if change or seeding:  # a flat bar keeps the ratio, though a long run of them underflows both
                rsi = 100 * up / (up + down) if up + down else 50.0
        previous = close
        return rsi, rsi

    return read


def _bands(period: int, k: float) -> Reader:
    bands = native("BollingerBands", period, k)

    def read(bar: Any, close: float) -> tuple[float, float]:
        bands.update_raw(close, close, close)  # so that its typical price is the close
        return (bands.lower, bands.middle) if bands.initialized else UNDEFINED

    return read


def _channels(entry: int, exit: int) -> Reader:
    wide, narrow = (native("DonchianChannel", period) for period in (entry, exit))

    def read(bar: Any, close: float) -> tuple[float, float]:
        before = (wide.upper, narrow.lower) if wide.initialized and narrow.initialized else UNDEFINED
        high, low = whole(bar.high), whole(bar.low)
        wide.update_raw(high, low)
        narrow.update_raw(high, low)
        return before

    return read


def decider(strategy: Strategy) -> Decider:
    p = strategy.params
    match strategy.id:
        case "P01":
            read = _ema_cross(p["fast"], p["slow"])
        case "P02":
            read = _sma_cross(p["fast"], p["slow"])
        case "P04":
            read = _rsi(p["period"])
        case "P06":
            read = _bands(p["period"], p["k"])
        case _:
            read = _channels(p["entry"], p["exit"])
    return reading(strategy, read)
