"""The operators that Nautilus does itself: its own indicators, seeded and fed to follow the trading rules."""

from collections.abc import Iterator, Mapping
from functools import partial
from math import nan
from typing import Any

from nautilus_trader import indicators
from nautilus_trader.core import nautilus_pyo3

from finazsm.engines.peers.nautilus import before_1_231
from finazsm.language.model import Program, Strategy
from finazsm.language.primitives import PRICES
from finazsm.language.tree import Node, walk
from finazsm.market.bars import Floats
from finazsm.runtime import stream
from finazsm.runtime.stream import Source, Step
from finazsm.words import listed

RUST_MAX_PERIOD = 1024  # above it, a Rust window aborts the process
#: In 1.221 Rust's channel looks back 1,024 bars whatever its period, and its weighted average cannot be read.
RUST_WINDOWS_WORK = not before_1_231()
RECENTRE_TICKS = 2.0**22
BAND_WIDTH = 2.0**20  # in deviations; so wide that taking the mean off again loses no digits
KEEP_WHOLE = {*PRICES, "+", "-", "neg", "abs", "min", "max", "highest", "lowest", "shift"}

SETTINGS = ("Nautilus's own indicators are updated at each bar, its Rust windows up to a period of 1,024.",)
REMARKS = {
    "ema": "Nautilus's EMA starts from its first input, so it is first given a period's mean.",
    "rma": "Nautilus's Wilder average starts from its first input, so it is first given a period's mean.",
    "rsi": "Nautilus's RSI cannot be seeded with a mean, so rsi is made of two of its Wilder averages.",
    "atr": "Nautilus's ATR cannot be seeded with a mean, so atr is its Wilder average of the true range.",
    "stddev": "Nautilus has no standard deviation, so stddev is read from the width of its Bollinger bands.",
    "wma": "wma is Nautilus's Rust weighted average from 1.231, up to a period of 1,024, and else finazsm's.",
    "volume": "The strategy reads the real volume from an array, as the bars' own must fill any order.",
}


def remarks(strategy: Strategy) -> Iterator[str]:
    ops = strategy.defined.ops
    yield from (remark for op, remark in REMARKS.items() if op in ops)
    if ours := [f"`{op}`" for op in ("mean_dev", "previous") if op in ops]:
        yield f"finazsm's streaming evaluator works out {listed(ours)} at each bar."
    if ours := [f"`{op}`" for op in sorted(stream.FROM_ARRAYS) if op in ops]:
        yield (
            f"finazsm's array evaluator works out {listed(ours)} before the first bar, with pandas for any "
            "indicator inside. That time counts."
        )


def fastest(name: str, period: int, *arguments: float) -> Any:
    """Nautilus has each indicator twice. Rust's windows are much the faster, where they fit."""
    rust = period <= RUST_MAX_PERIOD and (name != "DonchianChannel" or RUST_WINDOWS_WORK)
    return getattr(nautilus_pyo3 if rust else indicators, name)(period, *arguments)


def _is_whole(node: Node) -> bool:
    return all(one.op in KEEP_WHOLE or (one.op == "number" and not one.value % 1) for one in walk([node]))


def _window(name: str, node: Node, *arguments: float) -> Any:
    """Rust's mean is a running sum, which drifts unless its terms are whole. Cython's sums afresh."""
    if _is_whole(node.args[0]):
        return fastest(name, node.value, *arguments)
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


def _wilder(period: int, recentre: bool = True) -> Step:
    return _seeded(indicators.WilderMovingAverage(period), recentre)


def _channel(line: str, node: Node) -> Source:
    return Source("{state}.update_raw({0}, {0}) or {state}." + line, fastest("DonchianChannel", node.value))


def _weighted(node: Node) -> Source:
    """The Cython one makes a NumPy array of its window at each bar, and is slower than ours."""
    if node.value > RUST_MAX_PERIOD or not RUST_WINDOWS_WORK:
        return stream.OPERATORS["wma"](node)
    return Source(UPDATED, nautilus_pyo3.WeightedMovingAverage(node.value, list(range(1, node.value + 1))))


UPDATED = "{state}.update_raw({0}) or {state}.value"
FEED_BANDS = "{state}.update_raw({0}, {0}, {0}) or "  # so that their typical price is the input
READ_BANDS = {"sma": "{state}.middle", "stddev": "({state}.upper - {state}.middle) / " + repr(BAND_WIDTH)}
NATIVE: stream.Operators = {
    **stream.written({name: f"round(bar.{name}.as_double())" for name in PRICES}),  # as `venue.whole`
    "sma": lambda node: Source(UPDATED, _window("SimpleMovingAverage", node)),
    "wma": _weighted,
    "ema": lambda node: Source(state=_seeded(indicators.ExponentialMovingAverage(node.value))),
    "rma": lambda node: Source(state=_wilder(node.value)),
    "rsi": lambda node: Source(state=stream.rsi(node.value, partial(_wilder, recentre=False))),
    "stddev": lambda node: Source(
        FEED_BANDS + READ_BANDS["stddev"], _window("BollingerBands", node, BAND_WIDTH)
    ),
    "highest": partial(_channel, "upper"),
    "lowest": partial(_channel, "lower"),
}


def native_stream(program: Program, volume: Step, lines: Mapping[Node, Floats]) -> stream.Stream:
    """`volume` gives a bar's real volume. A mean and a deviation of one window share Bollinger bands."""
    given, nodes = {Node("volume"): Source("{state}(bar)", volume)}, walk(program.roots)
    for node in nodes:
        if node.op == "stddev" and (mean := node._replace(op="sma")) in nodes:
            bands, (first, second) = NATIVE["stddev"](node).state, sorted((node, mean), key=nodes.index)
            given[first] = Source(FEED_BANDS + READ_BANDS[first.op], bands)
            given[second] = Source(READ_BANDS[second.op], bands, after=first)
    return stream.stream(program, NATIVE, given, lines)
