"""A strategy's rules, worked out one bar at a time. The callers say where the values come from.

The tree is written out as one Python loop, since walking it at each bar would add to the
engine's time. That text is made of this package's own templates and of numbered names: a file's
numbers reach it only as values.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache, partial
from itertools import product
from types import CodeType
from typing import Any, NamedTuple

from finazsm.language.model import Program
from finazsm.language.tree import Node, first_bar, walk
from finazsm.market.bars import Floats
from finazsm.trading.contract import TIE

#: The side to hold next, indexed by the side held (0, 1 or -1); then the stop's and the target's distance.
Signal = tuple[tuple[int, ...], float | None, float | None]
#: From an engine's bar to the signal at its close, or None where no rule holds.
Decider = Callable[[Any], Signal | None]


class Source(NamedTuple):
    """Where a node's values come from. In the template, {0} is its argument or, if it has none, the bar."""

    it: Any
    template: str = "{it}({0})"


CONDITIONS = (">", "and", "or", "not", "crossed")
TEMPLATES = {
    **{op: f"{{0}} {op} {{1}}" for op in ("+", "-", "*", "and", "or")},
    # As doubles, prices can be a last bit off.
    **{op: f"round(bar.{op}.as_double())" for op in ("open", "high", "low", "close")},
    "/": "{0} / {1} if abs({1}) > TIE else 0.0",
    "min": "min({0}, {1})",
    "max": "max({0}, {1})",
    "neg": "-{0}",
    "abs": "abs({0})",
    ">": "{0} - {1} > TIE",
    "not": "not {0}",
    "crossed": "{0} and not {own}_held; {own}_held = {0}",
}
LOOP = """
def loop():
    {crossed}
    for seen in range(start):
        bar = yield
        {warming}
    signal = None
    while True:
        bar = yield signal
        {running}
        signal = SIGNALS[{0} + 2 * {1} + 4 * {2} + 8 * {3}]
        {distances}
"""


def _signal(exit_short: bool, exit_long: bool, short: bool, long: bool) -> Signal | None:
    if long and not short and not exit_long:
        return (1, 1, 1), None, None
    if short and not long and not exit_short:
        return (-1, -1, -1), None, None
    return ((0, 1 - exit_long, exit_short - 1), None, None) if exit_long or exit_short else None


SIGNALS = [_signal(*rules) for rules in product((False, True), repeat=4)]


@lru_cache(maxsize=16)
def _compiled(text: str) -> CodeType:
    """A sweep's candidates share one text."""
    return compile(text, "<rules>", "exec")


def _decider(
    program: Program, nodes: Sequence[Node], sources: Mapping[Node, Source], read: Collection[Node] = ()
) -> Decider:
    """`nodes` come after their arguments, except those that their sources `read` ready made."""
    names = {node: f"v{number}" for number, node in enumerate(nodes)}
    scope: dict[str, Any] = {"TIE": TIE, "SIGNALS": SIGNALS, "start": program.start}
    statements = {}
    for node, own in names.items():
        if node.op == "number":
            scope[own] = node.value
            continue
        arguments = () if node in read else node.args
        it = f"{own}_source"
        scope[it], template = sources.get(node) or (None, TEMPLATES[node.op])
        statements[own] = f"{own} = " + template.format(*map(names.get, arguments), "bar", own=own, it=it)
        scope[f"{own}_begins"] = max(map(first_bar, arguments), default=0)
    stop, target = (rule and names[rule] for rule in program.rules[4:])
    text = LOOP.format(
        *(names[rule] if rule else 0 for rule in program.rules[:4]),
        crossed="; ".join(f"{own}_held = True" for node, own in names.items() if node.op == "crossed"),
        warming="\n        ".join(f"if seen >= {own}_begins: {line}" for own, line in statements.items()),
        running="\n        ".join(statements.values()),
        distances=f"signal = signal and (signal[0], {stop}, {target})" if stop or target else "",
    )
    exec(_compiled(text), scope)
    loop = scope.pop("loop")()
    next(loop)
    return loop.send


def computing(program: Program, sources: Mapping[Node, Source]) -> Decider:
    """Decide from the bars, given a source for the volume, each indicator and each shift."""
    return _decider(program, walk(program.rules), sources)


def _conditions(program: Program) -> list[Node]:
    return [node for node in walk(program.rules) if node.op in CONDITIONS]


def _operands(program: Program) -> list[Node]:
    compared = [side for node in _conditions(program) if node.op == ">" for side in node.args]
    return list(dict.fromkeys([*compared, *filter(None, program.rules[4:])]))


def lines(program: Program) -> list[Node]:
    """The values that `fed` needs: what the rules compare, and the distances."""
    return [node for node in _operands(program) if node.op != "number"]


def fed(program: Program, features: Mapping[Node, Floats]) -> Decider:
    """Decide from precomputed `lines`, one row for each bar that arrives."""
    sources = {node: Source(iter(features[node].data), "next({it})") for node in lines(program)}
    return _decider(program, [*_operands(program), *_conditions(program)], sources, read=sources)


def replaying(signals: Sequence[Signal | None]) -> Decider:
    return partial(next, iter(signals))  # it takes the bar for a default, which it never needs
