"""A strategy's rules, worked out one bar at a time. The callers say where the values come from."""

import operator
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

from finazsm.market.bars import Floats
from finazsm.strategy.model import Program
from finazsm.strategy.tree import Node, first_bar, walk
from finazsm.trading.contract import TIE

#: The side to hold next, indexed by the side held (0, 1 or -1); then the stop's and the target's distance.
Signal = tuple[tuple[int, ...], float | None, float | None]
#: From an engine's bar to the signal at its close, or None where no rule holds.
Decider = Callable[[Any], Signal | None]
#: A node's next value, from those of its arguments or, if it has none, from the engine's bar.
Step = Callable[..., Any]

POINTWISE: dict[str, Step] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a / b if abs(b) > TIE else 0.0,
    "min": min,
    "max": max,
    "neg": operator.neg,
    "abs": abs,
    ">": lambda a, b: a - b > TIE,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
}


def _signal(long: bool, short: bool, exit_long: bool, exit_short: bool) -> Signal | None:
    if long and not short and not exit_long:
        return (1, 1, 1), None, None
    if short and not long and not exit_short:
        return (-1, -1, -1), None, None
    return ((0, 1 - exit_long, exit_short - 1), None, None) if exit_long or exit_short else None


SIGNALS = {rules: _signal(*rules) for rules in product((False, True), repeat=4)}


def _shift(bars: int) -> Step:
    past: deque[float] = deque(maxlen=bars + 1)

    def step(value: float) -> float:
        past.append(value)
        return past[0]

    return step


def _crossed() -> Step:
    held = True

    def step(holds: bool) -> bool:
        nonlocal held
        before, held = held, holds
        return holds and not before

    return step


def _step(node: Node) -> Step:
    return POINTWISE.get(node.op) or (_shift(node.value) if node.op == "shift" else _crossed())


def _decider(
    program: Program, nodes: Sequence[Node], steps: Mapping[Node, Step], read: Sequence[Node]
) -> Decider:
    """Each of `nodes` has a slot for its latest value, and slot 0 holds the bar, which `read` come from."""
    slots = {node: slot for slot, node in enumerate(nodes, 3)}
    values: list[Any] = [None, False, None, *(node.value for node in nodes)]  # 1 and 2: rules left out
    long, short, exit_long, exit_short = (slots[rule] if rule else 1 for rule in program.rules[:4])
    stop, target = (slots[rule] if rule else 2 for rule in program.rules[4:])
    has_distances = bool(program.rules.stop or program.rules.target)
    # A step begins once its arguments are defined. Those that begin later never feed those running.
    begins: dict[int, list[tuple[int, Step, int, int]]] = {}
    for node in nodes:
        if node.op != "number":
            arguments = () if node in read else node.args
            a, b, *_ = *(slots[argument] for argument in arguments), 0, 0
            step = slots[node], steps.get(node) or _step(node), a, b
            begins.setdefault(max(map(first_bar, arguments), default=0), []).append(step)
    running: list[tuple[int, Step, int, int]] = []
    seen, start = 0, program.start

    def decide(bar: Any) -> Signal | None:
        nonlocal seen
        if seen <= start:
            running.extend(begins.get(seen, ()))
        seen += 1
        values[0] = bar
        for slot, step, a, b in running:
            values[slot] = step(values[a], values[b]) if b else step(values[a])
        if seen <= start:
            return None
        signal = SIGNALS[values[long], values[short], values[exit_long], values[exit_short]]
        return (signal[0], values[stop], values[target]) if has_distances and signal else signal

    return decide


def computing(program: Program, steps: Mapping[Node, Step]) -> Decider:
    """Decide from the bars, given a step for each series and indicator."""
    return _decider(program, walk(program.rules), steps, ())


def _conditions(program: Program) -> list[Node]:
    return [node for node in walk(program.rules) if node.op in (">", "and", "or", "not", "crossed")]


def lines(program: Program) -> list[Node]:
    """The values that `fed` needs: what the rules compare, and the distances."""
    return [node for node in _operands(program) if node.op != "number"]


def _operands(program: Program) -> list[Node]:
    compared = [side for node in _conditions(program) if node.op == ">" for side in node.args]
    return list(dict.fromkeys([*compared, *filter(None, program.rules[4:])]))


def fed(program: Program, features: Mapping[Node, Floats]) -> Decider:
    """Decide from precomputed `lines`, one row for each bar that arrives."""
    # A step is given the bar, which `next` takes for a default that it never needs.
    steps = {node: partial(next, iter(features[node].data)) for node in lines(program)}
    return _decider(program, [*_operands(program), *_conditions(program)], steps, list(steps))


def replaying(signals: Sequence[Signal | None]) -> Decider:
    return partial(next, iter(signals))
