"""A program's rules, worked out one bar at a time. An engine may put its own indicators in place of ours.

The trees are written out as one Python loop, since walking them at each bar would add to an engine's time.
That text is made of this package's own templates and of numbered names: a file's numbers reach it only as
values.
"""

from collections import deque
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from math import nan, sqrt
from operator import ge, le
from types import CodeType
from typing import Any, NamedTuple

from finazsm.language.model import Program
from finazsm.language.orders import WEIGHTS
from finazsm.language.primitives import CONDITIONS, PRIMITIVES, SERIES, row_for
from finazsm.language.tree import Node, first_bar, walk
from finazsm.market.bars import Floats
from finazsm.trading.contract import TIE

#: A close's signal, and then the value of each of the program's `rules[4:]`, or None where it has none.
Row = tuple[Any, ...]
#: Takes each bar in turn, and gives the row at its close.
Stream = Callable[[Any], Row]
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
            if change or ratio != ratio:  # a flat bar keeps the ratio, though many of them underflow both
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
    "ema": lambda period: _exponential(period, 2 / (period + 1)),
    "rma": _rma,
    "rsi": rsi,
    "true_range": _true_range,
    "highest": partial(_extreme, ge),
    "lowest": partial(_extreme, le),
}


CALL = "{state}({inputs})"  # the code of a source whose state is a Step


class Source(NamedTuple):
    """How the loop gets a node's value at each bar.

    `code` is an expression in the `bar`, the `{state}`, and the node's inputs: `{0}`, `{1}`, or all of
    them as `{inputs}`. With `ready`, it needs no inputs, so they are not worked out.
    """

    code: str = CALL
    state: Any = None
    ready: bool = False


Operators = Mapping[str, Callable[[Node], Source]]


def written(codes: Mapping[str, str]) -> Operators:
    """Operators that are an expression alone."""
    return {op: lambda _, code=code: Source(code) for op, code in codes.items()}


OPERATORS: Operators = {
    **written({name: f"bar.{name}" for name in SERIES}),
    **written({op: f"{{0}} {op} {{1}}" for op in ("+", "-", "*", "and", "or")}),
    **written({op: f"{op}({{inputs}})" for op in ("abs", "min", "max")}),
    **written({"/": "{0} / {1} if abs({1}) > TIE else 0.0", ">": "{0} - {1} > TIE"}),
    **written({"neg": "-{0}", "not": "not {0}"}),
    **dict.fromkeys(INDICATORS, lambda node: Source(state=INDICATORS[node.op](node.value))),
    "number": lambda node: Source("{state}", node.value),
    "shift": lambda node: Source("{state}.append({0}) or {state}[0]", deque(maxlen=node.value + 1)),
    "crossed": lambda node: Source("{state}.append({0}) or {0} and not {state}[0]", deque(maxlen=2)),
}

LOOP = """
def loop():
    for seen in range(start):
        bar = yield idle
        {warming}
    row = idle
    while True:
        bar = yield row
        {running}
        row = {row},
"""


@lru_cache(maxsize=16)
def _compiled(text: str) -> CodeType:
    """A sweep's candidates share one text."""
    return compile(text, "<rules>", "exec")


def inputs(node: Node) -> tuple[Node, ...]:
    """A node's arguments, or the series that it reads itself."""
    columns = row_for(node.op, PRIMITIVES).columns
    return node.args or tuple(Node(name) for name in columns if name != node.op)


def step_of(node: Node) -> Step:
    """One node's operator alone, for an engine that works out its inputs itself."""
    source, names = row_for(node.op, OPERATORS)(node), [f"x{n}" for n in range(len(inputs(node)))]
    if source.code == CALL:
        return source.state
    code = source.code.format(*names, inputs=", ".join(names), state="state")
    return eval(f"lambda {', '.join(names)}: {code}", {"TIE": TIE, "state": source.state})


def stream(
    program: Program, native: Operators | None = None, given: Mapping[Node, Source] | None = None
) -> Stream:
    """`native` has an engine's own rows for some operators, and `given` the sources of some single nodes."""
    operators, given, lines = {**OPERATORS, **(native or {})}, given or {}, program.rules[4:]
    scope: dict[str, Any] = {"TIE": TIE, "start": program.start, "idle": (0, *[None] * len(lines))}
    names: dict[Node, str] = {}
    statements: dict[str, str] = {}

    def name_of(node: Node) -> str:
        """Writes the node's statement, after those of its inputs."""
        if node not in names:
            source = given.get(node) or row_for(node.op, operators)(node)
            needs = () if source.ready else inputs(node)
            values = [name_of(one) for one in needs]
            name = f"v{len(names)}"
            scope[state := f"{name}_state"] = source.state
            scope[f"{name}_begins"] = max(map(first_bar, needs), default=0)
            code = source.code.format(*values, inputs=", ".join(values), state=state)
            if code != state:  # a constant needs no statement
                statements[name] = f"{name} = {code}"
            names[node] = state if code == state else name
        return names[node]

    rules = {weight: getattr(program.rules, name) for name, weight in WEIGHTS.items()}
    signal = " + ".join(f"{weight} * {name_of(rule)}" for weight, rule in rules.items() if rule)
    text = LOOP.format(
        row=", ".join([signal or "0", *(name_of(line) if line else "None" for line in lines)]),
        warming="\n        ".join(f"if seen >= {name}_begins: {line}" for name, line in statements.items()),
        running="\n        ".join(statements.values()),
    )
    exec(_compiled(text), scope)
    loop = scope.pop("loop")()
    next(loop)
    return loop.send


def compared_lines(program: Program) -> list[Node]:
    """The values that the rules compare, and the lines of the orders: all that `precomputed` reads."""
    conditions = [node for node in walk(program.rules) if node.op in CONDITIONS]
    used = [*(one for node in conditions for one in node.args), *filter(None, program.rules[4:])]
    return [node for node in dict.fromkeys(used) if node.op not in CONDITIONS and node.op != "number"]


def precomputed(program: Program, lines: Mapping[Node, Floats]) -> Stream:
    """Reads one row of the `compared_lines` for each bar, and nothing from the bar itself."""
    given = {node: Source("next({state})", iter(line.data), ready=True) for node, line in lines.items()}
    return stream(program, given=given)
