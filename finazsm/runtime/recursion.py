"""Lines that use themselves through `previous`, for the array evaluator.

A running total, and a value that is kept until a condition holds, are worked out on whole arrays. Any other
circle becomes one loop. Its text is made of pointwise.py's templates and of numbered names: a file's numbers
reach it only as values.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from math import nan
from typing import Any

import numpy as np

from finazsm.language.tree import Node
from finazsm.market.bars import Floats
from finazsm.runtime.pointwise import CODE, defined
from finazsm.runtime.stream import step_of

Compiler = Callable[[Any], Any]


def _needs(node: Node) -> tuple[Node, ...]:
    return (*node.args, node.value.tree) if node.op == "previous" else node.args


def inputs(circle: Sequence[Node]) -> list[Node]:
    """What the nodes of a circle read from outside it."""
    inside = set(circle)
    return list(dict.fromkeys(one for node in circle for one in _needs(node) if one not in inside))


def delayed(line: Floats, begins: int, first: Any) -> Floats:
    """`previous`, of a line that is defined from the bar `begins`."""
    values = np.empty(len(line))
    values[: begins + 1] = first[: begins + 1] if np.ndim(first) else first
    values[begins + 1 :] = line[begins:-1]
    return values


@dataclass
class Circle:
    nodes: Sequence[Node]  # each after its arguments
    inputs: Mapping[Node, Any]  # an array, or a number for a constant
    first_bar: Callable[[Node], int]
    bars: int

    def solve(self, compiled: Compiler | None) -> dict[Node, Floats]:
        """The values of each `previous` in it, and of its line if that is a total."""
        looking_back = [node for node in self.nodes if node.op == "previous"]
        (node, *others), tree = looking_back, looking_back[0].value.tree
        if not others and (parts := self._as_total(tree)):
            begins, first = self.first_bar(tree), self.inputs[node.args[0]]
            keeps, adds, firsts = (np.broadcast_to(x, self.bars) for x in (*parts, first))
            line = _totals(keeps, adds, firsts, begins)
            return {tree: line, node: delayed(line, begins, first)}
        return dict(zip(looking_back, self._looped(looking_back, compiled), strict=True))

    def _as_total(self, node: Node) -> tuple[Any, Any] | None:
        """Where a node keeps the circle's one `previous`, and what it adds to that, if it does no more."""
        if node in self.inputs:
            return False, self.inputs[node]
        if node.op == "previous":
            return True, 0.0
        outside = [one in self.inputs for one in node.args]
        if (node.op, *outside) in (("+", True, False), ("+", False, True), ("-", False, True)):
            own, other = node.args[::-1] if outside[0] else node.args
            if parts := self._as_total(own):
                return parts[0], (np.add if node.op == "+" else np.subtract)(parts[1], self.inputs[other])
        elif node.op == "if" and outside[0]:
            a, b = map(self._as_total, node.args[1:])
            if a and b:
                holds = self.inputs[node.args[0]]
                return np.where(holds, a[0], b[0]), np.where(holds, a[1], b[1])
        return None

    def _looped(self, looking_back: list[Node], compiled: Compiler | None) -> list[Floats]:
        arguments: dict[str, Any] = {"bars": self.bars}
        codes: dict[Node, str] = {}
        body: list[str] = []

        def passed(value: Any) -> str:
            arguments[name := f"a{len(arguments)}"] = value
            return name

        uses = Counter(one for node in self.nodes for one in _needs(node))
        for node in self.nodes:  # a value that a template has twice gets a name, too
            uses.update(one for n, one in enumerate(node.args) if CODE.get(node.op, "").count(f"{{{n}}}") > 1)
        lines = [np.empty(self.bars) for _ in looking_back]
        for node in [*self.inputs, *self.nodes]:
            of = [codes.get(one) for one in node.args]
            if node in self.inputs:
                is_array = np.ndim(value := self.inputs[node])
                code = f"{passed(value)}[bar]" if is_array else passed(float(value))
            elif node.op in CODE:
                code = CODE[node.op].format(*of)
            elif node.op == "previous":
                begins = passed(self.first_bar(node.value.tree))
                code = f"last{looking_back.index(node)} if bar > {begins} else {of[0]}"
            else:  # a window, which takes its input from that input's first bar
                step, begins = passed(step_of(node)), passed(self.first_bar(node.args[0]))
                code, compiled = f"{step}({of[0]}) if bar >= {begins} else nan", None
            if code.isidentifier() or (uses[node] < 2 and (node.op in CODE or node in self.inputs)):
                codes[node] = f"({code})"
            else:
                codes[node] = f"v{len(body)}"
                body.append(f"{codes[node]} = {code}")
        for n, (node, line) in enumerate(zip(looking_back, lines, strict=True)):
            body += f"{passed(line)}[bar] = {codes[node]}", f"last{n} = {codes[node.value.tree]}"
        text = "\n".join(
            [
                f"def loop({', '.join(arguments)}):",
                *(f"    last{n} = nan" for n in range(len(lines))),
                "    for bar in range(bars):",
                *(f"        {statement}" for statement in body),
            ]
        )
        # Python indexes a memoryview several times as fast as an array.
        given = [x.data if isinstance(x, np.ndarray) and not compiled else x for x in arguments.values()]
        _function(text, compiled)(*given)
        return lines


@lru_cache(maxsize=64)
def _function(text: str, compiled: Compiler | None) -> Callable[..., None]:
    """All assets and candidates share one text."""
    loop = defined("loop", text, {"nan": nan})
    return compiled(loop) if compiled else loop


def _totals(keeps: Any, adds: Floats, first: Floats, begins: int) -> Floats:
    """From the bar `begins`: `adds`, plus the total before where it `keeps` that."""
    line = adds.astype(np.float64)
    if not len(totals := line[begins:]):
        return line
    if keeps[begins]:
        totals[0] += first[begins]
    starts = np.append(0, np.flatnonzero(~keeps[begins + 1 :]) + 1)
    lengths, at_starts = np.diff(starts, append=len(totals)), totals[starts]
    if len(starts) > 1 and np.count_nonzero(totals) == np.count_nonzero(at_starts):  # it only holds values
        totals[:] = at_starts.repeat(lengths)
    elif len(starts) > 1 and (totals == np.rint(totals)).all() and np.abs(totals).sum() < 2**53:  # exact
        np.cumsum(totals, out=totals)
        totals -= (totals[starts] - at_starts).repeat(lengths)
    else:  # each stretch apart, since a difference of totals would keep the rounding errors of all before it
        for start, stop in pairwise([*starts.tolist(), len(totals)]):
            np.add.accumulate(stretch := totals[start:stop], out=stretch)
    return line
