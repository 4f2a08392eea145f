"""A strategy's lines from Nautilus's own indicators, seeded and fed to follow the contract."""

from collections import deque
from collections.abc import Callable, Iterator
from math import nan
from typing import Any

from nautilus_trader import indicators
from nautilus_trader.core import nautilus_pyo3

from finazsm.engines.peers.nautilus import before_1_231, deciders
from finazsm.engines.peers.nautilus.deciders import Decider, Source
from finazsm.engines.peers.nautilus.venue import whole
from finazsm.language.model import Program, Strategy
from finazsm.language.tree import Node, walk

Step = Callable[[Any], float]  # from a line's next input to its next value

RUST_MAX_PERIOD = 1024  # above it, a Rust window aborts the process
RUST_CHANNEL_WORKS = not before_1_231()  # that of 1.221 looks back 1,024 bars, whatever its period
RECENTRE_TICKS = 2.0**22
BAND_WIDTH = 2.0**20  # in deviations; so wide that taking the mean off again loses no digits
KEEP_WHOLE = {"open", "high", "low", "close", "+", "-", "neg", "abs", "min", "max"}
KEEP_WHOLE |= {"highest", "lowest", "shift"}

SETTINGS = ("Nautilus's own indicators are updated at each bar, its Rust windows up to a period of 1,024.",)
REMARKS = {
    "ema": "Nautilus's EMA starts from its first input, so it is first given a period's mean.",
    "rma": "Nautilus's Wilder average starts from its first input, so it is first given a period's mean.",
    "rsi": "Nautilus's RSI cannot be seeded with a mean, so rsi is made of two of its Wilder averages.",
    "atr": "Nautilus's ATR cannot be seeded with a mean, so atr is its Wilder average of the true range.",
    "stddev": "Nautilus has no standard deviation, so stddev is read from the width of its Bollinger bands.",
    "volume": "The strategy reads the real volume from an array, as the bars' own must fill any order.",
}


def remarks(strategy: Strategy) -> Iterator[str]:
    return (remark for op, remark in REMARKS.items() if op in strategy.defined.ops)


def native(name: str, period: int, *arguments: float) -> Any:
    """Nautilus has each indicator twice. Rust's windows are much the faster, where they fit."""
    rust = period <= RUST_MAX_PERIOD and (name != "DonchianChannel" or RUST_CHANNEL_WORKS)
    return getattr(nautilus_pyo3 if rust else indicators, name)(period, *arguments)


def _is_whole(node: Node) -> bool:
    return all(one.op in KEEP_WHOLE or (one.op == "number" and not one.value % 1) for one in walk([node]))


def _window(name: str, node: Node, *arguments: float) -> Any:
    """Rust's mean is a running sum, which drifts unless its terms are whole. Cython's sums afresh."""
    if _is_whole(node.args[0]):
        return native(name, node.value, *arguments)
    return getattr(indicators, name)(node.value, *arguments)


def _seeded(average: Any, recentre: bool = True) -> Step:
    """An exponential average starts from its first input, so it is first given the contract's seed.

    It counts from a recent input: near 10^9 ticks, its rounding errors would add up past the tie.
    """
    update, missing, total, origin = average.update_raw, average.period, 0.0, 0.0

    def step(value: float) -> float:
        nonlocal missing, total, origin
        if missing:
            missing, total = missing - 1, total + value
            if missing:
                return nan
            value = total / average.period
            origin = value if recentre else 0.0
        elif recentre and abs(value - origin) > RECENTRE_TICKS:
            level, origin = origin - value + average.value, value
            average.reset()
            update(level)
        update(value - origin)
        return origin + average.value

    return step


def _rsi(period: int) -> Step:
    gains, losses = (_seeded(indicators.WilderMovingAverage(period), recentre=False) for _ in range(2))
    previous: float | None = None
    rsi = nan

    def step(value: float) -> float:
        nonlocal previous, rsi
        if previous is not None:
            change = value - previous
            up, down = (gains(change), losses(0.0)) if change > 0 else (gains(0.0), losses(-change))
            if change or rsi != rsi:  # a flat bar keeps the ratio, though a long run of them underflows both
                rsi = 100 * up / (up + down) if up + down else 50.0
        previous = value
        return rsi

    return step


def _atr(period: int) -> Step:
    average = _seeded(indicators.WilderMovingAverage(period))
    previous = None

    def step(bar: Any) -> float:
        nonlocal previous
        high, low = whole(bar.high), whole(bar.low)
        if previous is not None:
            high, low = max(high, previous), min(low, previous)
        previous = whole(bar.close)
        return average(high - low)

    return step


def _channel(node: Node, line: str) -> Source:
    return Source(native("DonchianChannel", node.value), "{it}.update_raw({0}, {0}) or {it}." + line)


FEED_BANDS = "{it}.update_raw({0}, {0}, {0}) or "  # so that their typical price is the input
BANDS = {"sma": "{it}.middle", "stddev": "({it}.upper - {it}.middle) / " + repr(BAND_WIDTH)}
SOURCES: dict[str, Callable[[Node], Source]] = {
    "sma": lambda node: Source(_window("SimpleMovingAverage", node), "{it}.update_raw({0}) or {it}.value"),
    "ema": lambda node: Source(_seeded(indicators.ExponentialMovingAverage(node.value))),
    "rma": lambda node: Source(_seeded(indicators.WilderMovingAverage(node.value))),
    "rsi": lambda node: Source(_rsi(node.value)),
    "atr": lambda node: Source(_atr(node.value)),
    "stddev": lambda node: Source(_window("BollingerBands", node, BAND_WIDTH), FEED_BANDS + BANDS["stddev"]),
    "highest": lambda node: _channel(node, "upper"),
    "lowest": lambda node: _channel(node, "lower"),
    "shift": lambda node: Source(deque(maxlen=node.value + 1), "{it}.append({0}) or {it}[0]"),
}


def decider(program: Program, volume: Step) -> Decider:
    sources = {node: SOURCES[node.op](node) for node in walk(program.rules) if node.op in SOURCES}
    for node in list(sources):
        if node.op == "stddev" and (mean := node._replace(op="sma")) in sources:  # the bands have both
            bands, (first, second) = sources[node].it, (one for one in sources if one in (mean, node))
            sources[first] = Source(bands, FEED_BANDS + BANDS[first.op])
            sources[second] = Source(bands, BANDS[second.op])
    return deciders.computing(program, {**sources, Node("volume"): Source(volume)})
