"""Lowers trees to stages: all that the parameters and the data do not change."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

from finazsm.engines.fused import indicators
from finazsm.engines.fused.conditions import Condition, number, thresholds
from finazsm.engines.fused.ir_builder import IrBuilder, Number, Split
from finazsm.engines.fused.kernel_cache import Recipe
from finazsm.engines.fused.layout import MOST_DIGITS
from finazsm.engines.fused.ordering import in_order
from finazsm.engines.fused.stages import Row, Stage, Stages
from finazsm.language.primitives import CONDITIONS, PRIMITIVES, STARTS_WITH_DATA, STATE, row_for
from finazsm.language.tree import NUMBERS, Node, walk

#: A float holds sums of products of two values of so many digits. A line that could have more is checked.
SAFE_DIGITS = 140
#: The most digits that a result can have before the point, from its arguments'. Any other operator with
#: arguments at most doubles the largest, and any other leaf is a price, a quantity or a typed number.
DIGITS: dict[str, Callable[..., float]] = {
    "*": lambda a, b: a + b,
    "/": lambda a, b: a + 6,
    "column": lambda: 308,
    **dict.fromkeys((*CONDITIONS, "rsi", "log", "rank"), lambda *_: 8),
    **dict.fromkeys(("volume", "on", "of"), lambda: MOST_DIGITS),
    **dict.fromkeys(("money", "cash", "equity", "held"), lambda: 36),
}
#: The inputs whose first bar only the data can tell.
LATE = STARTS_WITH_DATA | {"rank"}
ARITHMETIC = frozenset("+-*/")


def columns_read(nodes: Iterable[Node]) -> set[str]:
    return {name for node in nodes if node.op not in NUMBERS for name in row_for(node.op, PRIMITIVES).columns}


class Lines(Stages):
    """Some trees on one kind of bars. Add the stages that read them, and then call `finish`."""

    def __init__(
        self, roots: Iterable[Condition | None], fetched: Iterable[str] = (), lot: Fraction = Fraction(1)
    ) -> None:
        self.roots, self._lot = [root for root in roots if isinstance(root, Node)], lot
        super().__init__([*sorted(columns_read(walk(self.roots))), *fetched])
        #: The nodes that are worked out beforehand, each with the line that it is of, if any.
        self.inputs: dict[Node, WholeLine | None] = {}
        #: For each rank, the constants that it is compared with, unless it has other uses.
        self.thresholds: dict[Node, list[Node] | None] = {}
        #: For each stage that runs bar by bar, the last of its circle.
        self.circles: dict[int, int] = {}
        self._lowered: dict[Node, Any] = {}  # a value's Split, or a condition's place in the IR
        self._digits: dict[Node, float] = {}
        for each in in_order(self.roots):
            if isinstance(each, Node):
                self._lower(each)
            else:
                self._circle(each)

    @property
    def starts_late(self) -> bool:
        return any(node.op in LATE for node in self.inputs)

    def __getitem__(self, node: Node) -> Any:
        return self._lowered[node]

    def _lower(self, node: Node) -> None:
        arguments = () if node.op == "rank" else node.args
        lowered = row_for(node.op, OPERATORS)(self, node, *map(self._lowered.get, arguments))
        given = [self._digits[each] for each in arguments]
        if node.op == "previous":
            given.append(self._digits[node.value.tree])
        self._digits[node] = DIGITS[node.op](*given) if node.op in DIGITS else max(given, default=16) + 0.31
        self._lowered[node] = lowered
        if self._digits[node] > SAFE_DIGITS:
            self._check(node)

    def _check(self, node: Node) -> None:
        first = self.ir.put("number", Number("first", node))
        self._lowered[node] = self[node].map(lambda part: self.ir.put("checked", part, first))
        self._digits[node] = MOST_DIGITS

    def _circle(self, nodes: list[Node]) -> None:
        """Its lines are lowered as if their rows were there, and then one stage is added to write those."""
        ir, inside, own, ops = self.ir, set(nodes), next(self._numbers), {node.op for node in nodes}
        previous = [node.value.tree for node in nodes if node.op == "previous"]
        lines = [tree for tree in dict.fromkeys(previous) if tree in inside]
        outside = dict.fromkeys(each for node in nodes for each in node.args if each not in inside)
        for node in outside:  # on many bars at a stroke, before the circle takes them one by one
            self._lowered[node] = self._stored(node)
        written = {
            line: Split(self.read(Row(own, 2 * place)), self.read(Row(own, 2 * place + 1)))
            for place, line in enumerate(lines)
        }
        digits = MOST_DIGITS if ops & ARITHMETIC else max(map(self._digits.__getitem__, outside))
        for node in nodes:
            if node.op == "previous" and (line := node.value.tree) in written:
                self._lowered[node] = self._before(line, written[line], self._lowered[node.args[0]])
                self._digits[node] = max(digits, self._digits[node.args[0]])
            else:
                self._lower(node)
        for line in lines if ops & ARITHMETIC else ():
            self._check(line)
        # A factor above 1 could drive the two parts apart, though their sum stays small.
        results = [ir.tidy(self[line]) if ops & {"*", "/"} else self[line] for line in lines]
        code = ir.excerpt([ir.present(part) for result in results for part in result[:2]], own)
        recipe = ("pointwise", "recursion", code.instructions, code.results, self.fetched)
        others = {place: stage for place, stage in self._stages.items() if place > own}
        self._stages[own] = Stage(recipe, code.rows, code.numbers, None, len(code.results))
        if any(row.stage == own for stage in others.values() for row in stage.reads):
            self.circles |= dict.fromkeys([*others, own], own)
        for line, result in zip(lines, results, strict=True):
            whole, rest = written[line][:2]
            self._lowered[line] = Split(
                None if result.whole is None else whole, None if result.rest is None else rest
            )

    def condition(self, x: Condition | None) -> int:
        if isinstance(x, Node):
            return self._lowered[x]
        return self.ir.put("invert", self.ir.put("false")) if x else self.ir.put("false")

    def signals(self, *given: Condition) -> Row:
        code = self.ir.excerpt(list(map(self.condition, given)))
        return self.stage(("pointwise", "signals", code.instructions, code.results), code.rows, code.numbers)

    def _stored(self, node: Node) -> Any:
        """The same value or condition, read from rows."""
        x = self._lowered[node]
        if node.op in CONDITIONS:
            return self.stored_condition(x)
        return x if x.constant else self.reading(x, self.rows(*x[:2]))

    def _before(self, line: Node, x: Split, otherwise: Split) -> Split:
        ir = self.ir
        was_defined = ir.put("past", ir.put("number", Number("first", line)))
        return ir.pick(was_defined, x.map(self.earlier), otherwise)

    def _previous(self, node: Node, first: Split) -> Split:
        """Of a line that does not depend on it."""
        return self._before(node.value.tree, self._stored(node.value.tree), first)

    def _input(self, node: Node, recipe: Recipe, operands: int, parts: int = 1) -> Row:
        self.inputs.setdefault(node)
        return self.stage(recipe, (), tuple(Number("input", node, k) for k in range(operands)), None, parts)

    def _column(self, node: Node) -> Split:
        return self.ir.tidy(Split(rest=self.read(self._input(node, ("steps", "source", "other", False), 1))))

    def _last_of(self, node: Node) -> Split:
        return Split(self.read(self._input(node._replace(op="last_of"), ("points", "last_of"), 1)))

    def _held(self, node: Node) -> Split:
        """A field of the calendar or a rank, which are whole, or a line on other bars."""
        x = Split(whole=0)
        if node.op == "rank":
            self.inputs[node] = WholeLine(node.args[0], "sample")
            self.thresholds[node] = thresholds(node, self.roots)
        elif node.op != "calendar":
            self.inputs[node] = line = WholeLine(node.value.tree, "store")
            x = line.result
        row = self._input(node, ("points", "held", x.parts), 3 + x.parts, x.parts)
        return self.reading(x, (row, row._replace(part=1)))

    def counted(self, name: str) -> Split:
        """State as the broker counts it, in lots. Money may have more digits than a float, so has a rest."""
        rest = self.ir.put("known", f"{name}_rest") if name in ("cash", "equity") else None
        return Split(self.ir.put("known", name), rest)

    def _state(self, node: Node) -> Split:
        if node.op in ("held", "cash", "equity") and self._lot != 1:
            return self.ir.times(self.counted(node.op), self.ir.constant(number(self._lot)))
        return self.counted(node.op)


class WholeLine(Lines):
    """One tree that is worked out beforehand over whole series, by a last step of points.py."""

    def __init__(self, root: Node, step: str) -> None:
        super().__init__([root])
        self.root = root
        if step == "mark":
            self._output(("points", step), [self.signals(root)], 1)
            return
        if self._digits[root] > MOST_DIGITS:
            self._check(root)
        self.result = self[root] if self[root].parts else Split(self.ir.literal(0.0))
        rows = self.rows(*self.result[:2])
        if step == "store":
            self._output(("points", step, len(rows)), rows, len(rows))
        else:
            self._output(("points", step, len(rows)), rows, 5, Number("first", root))

    def _output(self, recipe: Recipe, rows: list[Row], operands: int, *before: Number) -> None:
        numbers = (*before, *(Number("output", self.root, place) for place in range(operands)))
        self.finish(self.stage(recipe, tuple(rows), numbers, None, 0))


def _arithmetic(write: Callable[..., Any]) -> Callable[..., Any]:
    """A row for an operator that only adds instructions, and no stage."""
    return lambda lines, node, *arguments: write(lines.ir, *arguments)


#: From the lines so far, a node and its lowered arguments, to the lowered node.
OPERATORS: dict[str, Callable[..., Any]] = {
    **indicators.OPERATORS,
    **dict.fromkeys(NUMBERS, lambda lines, node: lines.ir.constant(node)),
    **dict.fromkeys(("calendar", "on", "of", "rank"), Lines._held),
    **dict.fromkeys(STATE, Lines._state),
    "column": Lines._column,
    "previous": Lines._previous,
    "last_of": Lines._last_of,
    "first_of": lambda lines, node: Split(lines.ir.put("before", lines._last_of(node).whole)),
    "+": _arithmetic(IrBuilder.plus),
    "-": _arithmetic(IrBuilder.minus),
    "*": _arithmetic(IrBuilder.times),
    "/": _arithmetic(IrBuilder.over),
    "neg": _arithmetic(lambda ir, x: ir.minus(Split(), x)),
    "abs": _arithmetic(lambda ir, x: ir.best(x, ir.minus(Split(), x), "gt")),
    "min": _arithmetic(lambda ir, a, b: ir.best(a, b, "lt")),
    "max": _arithmetic(lambda ir, a, b: ir.best(a, b, "gt")),
    "sqrt": _arithmetic(IrBuilder.sqrt),
    "log": _arithmetic(IrBuilder.log),
    "floor": _arithmetic(IrBuilder.floor),
    "if": _arithmetic(IrBuilder.pick),
    ">": _arithmetic(IrBuilder.above),
    "and": _arithmetic(lambda ir, a, b: ir.put("and_", a, b)),
    "or": _arithmetic(lambda ir, a, b: ir.put("or_", a, b)),
    "not": _arithmetic(lambda ir, x: ir.put("invert", x)),
}
