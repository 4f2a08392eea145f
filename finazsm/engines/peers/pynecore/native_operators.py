"""The operators that PyneCore does itself, with the functions of its `ta`."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from pynecore.core import instance_state
from pynecore.core.series import SeriesImpl
from pynecore.lib import ta

from finazsm.language.model import Program, Strategy
from finazsm.language.primitives import PRICES
from finazsm.language.tree import Node
from finazsm.market.bars import Floats
from finazsm.runtime import stream
from finazsm.runtime.stream import Source, Step
from finazsm.words import listed

LONGEST = SeriesImpl.MAXIMUM_MAX_BARS_BACK  # the most bars that it lets a script look back
AVERAGES = {"sma": ta.sma, "ema": ta.ema, "rma": ta.rma, "wma": ta.wma}
WINDOWS = AVERAGES | {"mean_dev": ta.dev, "highest": ta.highest, "lowest": ta.lowest}

SETTINGS = (f"PyneCore's own indicators are called at each bar, up to its longest period of {LONGEST:,}.",)
REMARKS = {
    "rsi": "PyneCore's RSI is 100 where nothing has moved, so rsi is made of two of its Wilder averages.",
    "stddev": "PyneCore's deviation subtracts rounded squares, so finazsm's streaming evaluator does stddev.",
    "previous": "finazsm's streaming evaluator works out `previous` at each bar.",
}


def remarks(strategy: Strategy) -> Iterator[str]:
    ops = strategy.defined.ops
    yield from (remark for op, remark in REMARKS.items() if op in ops)
    if ours := [f"`{op}`" for op in sorted(stream.FROM_ARRAYS) if op in ops]:
        yield (
            f"finazsm's array evaluator works out {listed(ours)} before the first bar, with pandas for any "
            "indicator inside. That time counts."
        )


def _instance(function: Any) -> Any:
    """The function with a state of its own, as PyneCore binds each call of it on a float and an int."""
    return instance_state.__bind_any__([None], 0, function, "fi")


def _window(origin: float, node: Node) -> Source:
    """An average of a price counts from `origin`, which keeps its rounding errors small."""
    if node.value > LONGEST:
        return stream.OPERATORS[node.op](node)
    state = _instance(WINDOWS[node.op]), node.value, origin
    if node.op in AVERAGES and node.args[0].op in PRICES:
        return Source("{state}[0]({0} - {state}[2], {state}[1]) + {state}[2]", state)
    return Source("{state}[0]({0}, {state}[1])", state)


def _wilder(period: int) -> Step:
    average = _instance(ta.rma)
    return lambda value: average(value, period)


def _rsi(node: Node) -> Source:
    return (
        stream.OPERATORS["rsi"](node)
        if node.value > LONGEST
        else Source(state=stream.rsi(node.value, _wilder))
    )


def native_stream(program: Program, first_close: float, lines: Mapping[Node, Floats]) -> stream.Stream:
    """The script calls what this returns at each close, with `pynecore.lib` as the bar."""
    native: stream.Operators = {
        **dict.fromkeys(WINDOWS, partial(_window, first_close)),
        "rsi": _rsi,
        "true_range": lambda _: Source("{state}(True)", ta.tr, ready=True),
    }
    return stream.stream(program, native, lines=lines)
