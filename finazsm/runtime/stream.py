"""A program's lines, worked out one bar at a time. An engine may put its own indicators in place of ours."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import repeat
from math import nan
from typing import Any, NamedTuple

import numpy as np

from finazsm.language.model import Program
from finazsm.language.primitives import CONDITIONS, PRIMITIVES, SERIES, STARTS_WITH_DATA, row_for
from finazsm.language.tree import Node, first_bar, walk
from finazsm.market.bars import Floats
from finazsm.runtime import decisions, pointwise, shared_code
from finazsm.runtime.stream_indicators import INDICATORS
from finazsm.runtime.stream_indicators import Step as Step
from finazsm.runtime.stream_indicators import rsi as rsi

#: A close's signal, and then the value of each of `decisions.order_lines`: None before the first decision.
Row = tuple[Any, ...]
#: Takes each bar in turn, and gives the row at its close.
Stream = Callable[[Any], Row]
#: The first bar of each node whose first bar depends on the data.
Starts = Mapping[Node, int]

#: These need more than one asset's prices so far, so a stream reads their values from whole arrays.
FROM_ARRAYS = frozenset({"calendar", "first_of", "last_of", "column", "on", "of", "rank"})
CALL = "{state}({inputs})"  # the code of a source whose state is a Step


class Source(NamedTuple):
    """How the loop gets a node's value at each bar.

    `code` is an expression in the `bar`, the `{state}`, and the node's inputs: `{0}`, `{1}`, or all of
    them as `{inputs}`. With `ready`, it needs no inputs, so they are not worked out.
    """

    code: str = CALL
    state: Any = None
    ready: bool = False
    after: Node | None = None  # one that must be worked out first, since it updates the same state


Operators = Mapping[str, Callable[[Node], Source]]


def written(codes: Mapping[str, str]) -> Operators:
    """Operators that are an expression alone."""
    return {op: lambda _, code=code: Source(code) for op, code in codes.items()}


OPERATORS: Operators = {
    **written({name: f"bar.{name}" for name in SERIES} | pointwise.CODE),
    **dict.fromkeys(INDICATORS, lambda node: Source(state=INDICATORS[node.op](node.value))),
    "number": lambda node: Source("{state}", node.value),
    "shift": lambda node: Source("{state}.append({0}) or {state}[0]", deque(maxlen=node.value + 1)),
    "crossed": lambda node: Source("{state}.append({0}) or {0} and not {state}[0]", deque(maxlen=2)),
    "previous": lambda _: Source("{state}[0] if {state} else {0}", deque(maxlen=1)),
}

LOOP = """
def loop():
    row = idle
    for seen in range(all_running):
        bar = yield row
        {warming}
        if seen >= start: row = {row}
    while True:
        bar = yield row
        {running}
        row = {row}
"""


def inputs(node: Node) -> tuple[Node, ...]:
    """A node's arguments, or the series that it reads itself."""
    columns = row_for(node.op, PRIMITIVES).columns
    return node.args or tuple(Node(name) for name in columns if name != node.op)


def step_of(node: Node) -> Step:
    """One node's operator alone, for a caller that works out its inputs itself."""
    source, names = row_for(node.op, OPERATORS)(node), [f"x{n}" for n in range(len(inputs(node)))]
    if source.code == CALL:
        return source.state
    code = source.code.format(*names, inputs=", ".join(names), state="state")
    return pointwise.defined("step", f"def step({', '.join(names)}): return {code}", {"state": source.state})


class _Loop:
    """Writes a statement for each node, after those of its inputs."""

    def __init__(self, operators: Operators, given: Mapping[Node, Source], starts: Starts) -> None:
        shared_code.note(shared_code.SIGNALS)
        self.operators, self.given, self.starts = operators, given, starts
        self.names: dict[Node, str] = {}
        self.states: dict[str, Any] = {}
        self.statements: list[tuple[int, str]] = []  # each with the first bar at which it runs
        self.remembered: list[tuple[str, Node]] = []  # the state of each `previous`, and its line

    def name_of(self, node: Node) -> str:
        if node not in self.names:
            source = self.given.get(node) or row_for(node.op, self.operators)(node)
            if source.after:
                self.name_of(source.after)
            needs = () if source.ready else inputs(node)
            values = [self.name_of(one) for one in needs]
            name = f"v{len(self.names)}"
            self.states[state := f"{name}_state"] = source.state
            code = source.code.format(*values, inputs=", ".join(values), state=state)
            if code != state:  # a constant needs no statement
                self._write(f"{name} = {code}", needs)
            if node.op == "previous" and not source.ready:
                self.remembered.append((state, node.value.tree))
            self.names[node] = state if code == state else name
        return self.names[node]

    def _write(self, statement: str, needs: Sequence[Node]) -> None:
        self.statements.append((max([first_bar(one, self.starts) for one in needs], default=0), statement))

    def started(self, row: str, start: int, idle: Any) -> Callable[[Any], Any]:
        """Takes each bar, and gives `idle` before the `start`, and from there on the expression `row`."""
        for state, line in self.remembered:  # which grows, where a line has a `previous` of its own
            self._write(f"{state}.append({self.name_of(line)})", [line])
        begins = {f"begins{place}": first for place, (first, _) in enumerate(self.statements)}
        codes = [code for _, code in self.statements]
        guarded = [f"if seen >= {name}: {code}" for name, code in zip(begins, codes, strict=True)]
        text = LOOP.format(row=row, warming="\n        ".join(guarded), running="\n        ".join(codes))
        bars = {"start": start, "all_running": max([start, *begins.values()]), "idle": idle}
        loop = pointwise.defined("loop", text, self.states | begins | bars)()
        next(loop)
        return loop.send


def starts_of(lines: Mapping[Node, Floats]) -> Starts:
    """From lines that are NaN until they are defined."""
    return {node: int(np.isnan(line).sum()) for node, line in lines.items() if node.op in STARTS_WITH_DATA}


def array_nodes(program: Program) -> list[Node]:
    """Those that `stream` needs among its `lines`."""
    return [node for node in walk(program.roots) if node.op in FROM_ARRAYS]


def stream(
    program: Program,
    native: Operators | None = None,
    given: Mapping[Node, Source] | None = None,
    lines: Mapping[Node, Floats] | None = None,
) -> Stream:
    """`native` has an engine's own rows for some operators, and `given` the sources of some single nodes.

    `lines` has the values of some nodes at each of the asset's bars, and NaN where they are undefined.
    """
    lines, read = lines or {}, decisions.order_lines(program)
    sources = {node: Source("next({state})", iter(line.data), ready=True) for node, line in lines.items()}
    loop = _Loop({**OPERATORS, **(native or {})}, {**sources, **(given or {})}, starts_of(lines))
    screens = decisions.screens(program).items()
    signal = " + ".join(f"{weight} * {loop.name_of(screen)}" for weight, screen in screens)
    row = ", ".join([signal or "0", *map(loop.name_of, read)]) + ","
    return loop.started(row, program.first_decision(loop.starts), (0, *[None] * len(read)))


def line(node: Node, known: Mapping[Node, Sequence[float]], starts: Starts, bars: int) -> Iterator[float]:
    """A node's value at each bar, or NaN, from those of nodes below it that an engine has worked out."""
    given = {one: Source(f"bar[{place}]", ready=True) for place, one in enumerate(known, 1)}
    loop = _Loop(OPERATORS, given, starts)
    step = loop.started(loop.name_of(node), first_bar(node, starts), nan)
    return map(step, zip(repeat(None, bars), *known.values(), strict=False))


def compared_lines(program: Program) -> list[Node]:
    """The values that the rules compare, and the lines of the orders: all that `precomputed` reads."""
    found: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node.op in CONDITIONS:
            for argument in node.args:
                visit(argument)
        elif node.op != "number":
            found[node] = None

    late = [node for node in array_nodes(program) if node.op in STARTS_WITH_DATA]
    for root in (*decisions.screens(program).values(), *decisions.order_lines(program), *late):
        visit(root)
    return list(found)


def precomputed(program: Program, lines: Mapping[Node, Floats]) -> Stream:
    """Reads one row of the `compared_lines` for each bar, and nothing from the bar itself."""
    return stream(program, lines=lines)
