"""Lowers trees to stages: all that the parameters and the data do not change."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from itertools import count
from typing import Any, NamedTuple

from finazsm.engines.fused.conditions import Condition, number, thresholds
from finazsm.engines.fused.ir_builder import IrBuilder, Number, Split
from finazsm.engines.fused.kernel_cache import Recipe
from finazsm.engines.fused.layout import BEHIND, MOST_DIGITS
from finazsm.engines.fused.ordering import in_order
from finazsm.language.primitives import CONDITIONS, PRICES, PRIMITIVES, STARTS_WITH_DATA, STATE, row_for
from finazsm.language.tree import NUMBERS, Node, walk

#: A change this small beside the parts that it is made of is rounding, which an rsi must not take for a move.
ROUNDING = 2.0**-46
#: A float holds the product of two values of so many digits. A line that could have more is checked.
SAFE_DIGITS = 150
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
    return {name for node in nodes if node.op not in NUMBERS for name in PRIMITIVES[node.op].columns}


class Row(NamedTuple):
    """One of the rows that a stage writes, as it was some bars before."""

    stage: int
    part: int = 0
    shifts: tuple[Node, ...] = ()


class Stage(NamedTuple):
    """It becomes one step for each distinct set of operands that the candidates give it."""

    recipe: Recipe
    reads: tuple[Row, ...] = ()
    numbers: tuple[Number, ...] = ()
    window: Node | None = None  # the indicator whose period it looks back over
    parts: int = 1  # rows written


class Lines:
    """Some trees on one kind of bars. Add the stages that read them, and then call `finish`."""

    stages: dict[int, Stage]  # those that are needed, by number, in the order to run them

    def __init__(
        self, roots: Iterable[Condition | None], fetched: Iterable[str] = (), lot: Fraction = Fraction(1)
    ) -> None:
        self.ir, self.roots = IrBuilder(), [root for root in roots if isinstance(root, Node)]
        #: The nodes that are worked out beforehand, each with the line that it is of, if any.
        self.inputs: dict[Node, WholeLine | None] = {}
        #: For each rank, the constants that it is compared with, unless it has other uses.
        self.thresholds: dict[Node, list[Node] | None] = {}
        #: For each stage that runs bar by bar, the last of its circle.
        self.circles: dict[int, int] = {}
        self._stages: dict[int, Stage] = {}
        self._numbered: dict[Stage, int] = {}
        self._numbers, self._lot = count(), lot
        self._lowered: dict[Node, Any] = {}  # a value's Split, or a condition's place in the IR
        self._digits: dict[Node, float] = {}
        self._rows: dict[int, Row] = {}  # by the place in the IR of what they hold
        self._prices: dict[Split, str] = {}
        read = columns_read(walk(self.roots))
        self._fetched = tuple(dict.fromkeys([*sorted(read), *fetched]))
        self._unfetched = iter(self._fetched)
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
        parts = self._lowered[node][:2]
        self._lowered[node] = Split(*(x if x is None else self.ir.put("checked", x, first) for x in parts))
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
            line: Split(*(self._read(Row(own, 2 * place + part)) for part in range(2)))
            for place, line in enumerate(lines)
        }
        digits = MOST_DIGITS if ops & ARITHMETIC else max(map(self._digits.__getitem__, outside))
        for node in nodes:
            line = node.value.tree if node.op == "previous" else None
            if line in written:
                self._lowered[node] = self._before(line, written[line], self._lowered[node.args[0]])
                self._digits[node] = max(digits, self._digits[node.args[0]])
            else:
                self._lower(node)
        for line in lines if ops & ARITHMETIC else ():
            self._check(line)
        # A factor above 1 could drive the two parts apart, though their sum stays small.
        results = [ir.tidy(self[line]) if ops & {"*", "/"} else self[line] for line in lines]
        code = ir.excerpt([ir.present(part) for result in results for part in result[:2]], own)
        recipe = ("pointwise", "recursion", code.instructions, code.results, self._fetched)
        others = {place: stage for place, stage in self._stages.items() if place > own}
        self._stages[own] = Stage(recipe, code.rows, code.numbers, None, len(code.results))
        if any(row.stage == own for stage in others.values() for row in stage.reads):
            self.circles |= dict.fromkeys([*others, own], own)
        for line, result in zip(lines, results, strict=True):
            parts = zip(result[:2], written[line][:2], strict=True)
            self._lowered[line] = Split(*(None if part is None else row for part, row in parts))

    def finish(self, *rows: Row | None) -> None:
        """Keep the stages behind these rows. A crossing of two averages never reads the close itself."""
        needed: set[int] = set()
        waiting = [row.stage for row in rows if row]
        for place in waiting:
            if place not in needed:
                needed.add(place)
                waiting += (row.stage for row in self._stages[place].reads)
        self.stages = {place: stage for place, stage in self._stages.items() if place in needed}

    def stage(self, *details: Any) -> Row:
        if (stage := Stage(*details)) not in self._numbered:
            self._numbered[stage] = next(self._numbers)
            self._stages[self._numbered[stage]] = stage
        return Row(self._numbered[stage])

    def source(self, name: str, changes: bool = False) -> Row:
        return self.stage(("steps", "source", name, changes))

    def condition(self, x: Condition | None) -> int:
        if isinstance(x, Node):
            return self._lowered[x]  # type: ignore[no-any-return]
        return self.ir.put("invert", self.ir.put("false")) if x else self.ir.put("false")

    def signals(self, *given: Condition) -> Row:
        code = self.ir.excerpt(list(map(self.condition, given)))
        return self.stage(("pointwise", "signals", code.instructions, code.results), code.rows, code.numbers)

    def rows(self, *places: int | None) -> list[Row]:
        """Rows that hold what is at those places in the IR, leaving out None. New ones share a stage."""
        given = [place for place in places if place is not None]
        if new := [place for place in dict.fromkeys(given) if place not in self._rows]:
            code = self.ir.excerpt(new)
            recipe = ("pointwise", "values", code.instructions, code.results)
            first = self.stage(recipe, code.rows, code.numbers, None, len(new))
            self._rows |= {place: first._replace(part=part) for part, place in enumerate(new)}
        return [self._rows[place] for place in given]

    def _read(self, row: Row) -> int:
        self._rows[place := self.ir.put("row", row)] = row
        return place

    def _reading(self, x: Split, rows: Iterable[Row]) -> Split:
        """With the parts that `x` has, each read from the next of the rows."""
        given = iter(rows)
        return Split(*(None if part is None else self._read(next(given)) for part in x[:2]))

    def _through_row(self, place: int | None) -> int | None:
        return None if place is None else self._read(*self.rows(place))

    def _stored(self, node: Node) -> Any:
        """The same value or condition, read from rows."""
        x = self._lowered[node]
        if node.op in CONDITIONS:
            return self._stored_condition(x)
        return x if x.constant else self._reading(x, self.rows(*x[:2]))

    def _stored_condition(self, x: int) -> int:
        ir = self.ir
        return ir.put("above", self._through_row(ir.put("pick", x, ir.literal(1.0), ir.literal(0.0))))

    def _earlier(self, place: int | None) -> int | None:
        """At the bar before. A row keeps only a few values for that, so a long chain goes through another."""
        if place is not None and self.ir.reach[place] >= BEHIND - 2:
            place = self._through_row(place)
        return None if place is None else self.ir.put("before", place)

    def _crossed(self, node: Node, x: int) -> int:
        x = self._stored_condition(x) if self.ir.reach[x] >= BEHIND - 2 else x
        return self.ir.put("and_", x, self.ir.put("invert", self.ir.put("before", x)))

    def _before(self, line: Node, x: Split, otherwise: Split) -> Split:
        ir = self.ir
        was_defined = ir.put("past", ir.put("number", Number("first", line)))
        return ir.pick(was_defined, Split(self._earlier(x.whole), self._earlier(x.rest)), otherwise)

    def _previous(self, node: Node, first: Split) -> Split:
        """Of a line that does not depend on it."""
        return self._before(node.value.tree, self._stored(node.value.tree), first)

    def _price(self, node: Node) -> Split:
        self._prices[price := Split(self._read(self.source(node.op)))] = node.op
        return price

    def _volume(self, node: Node) -> Split:
        return self.ir.tidy(Split(rest=self._read(self.source("volume"))))

    def _input(self, node: Node, recipe: Recipe, operands: int, parts: int = 1) -> Row:
        self.inputs.setdefault(node)
        return self.stage(recipe, (), tuple(Number("input", node, k) for k in range(operands)), None, parts)

    def _column(self, node: Node) -> Split:
        return self.ir.tidy(Split(rest=self._read(self._input(node, ("steps", "source", "other", False), 1))))

    def _last_of(self, node: Node) -> Split:
        return Split(self._read(self._input(node._replace(op="last_of"), ("points", "last_of"), 1)))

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
        return self._reading(x, (row, row._replace(part=1)))

    def counted(self, name: str) -> Split:
        """State as the broker counts it, in lots. Money may have more digits than a float, so has a rest."""
        rest = self.ir.put("known", f"{name}_rest") if name in ("cash", "equity") else None
        return Split(self.ir.put("known", name), rest)

    def _state(self, node: Node) -> Split:
        if node.op in ("held", "cash", "equity") and self._lot != 1:
            return self.ir.times(self.counted(node.op), self.ir.constant(number(self._lot)))
        return self.counted(node.op)

    def _shift(self, node: Node, x: Split) -> Split:
        return self._reading(x, (row._replace(shifts=(*row.shifts, node)) for row in self.rows(*x[:2])))

    def _true_range(self, node: Node) -> Split:
        """Before the first bar a row holds zeros, which no close is: that bar's range is its own."""
        high, low, close = (self._read(self.source(name)) for name in ("high", "low", "close"))
        ir, before = self.ir, self.ir.put("before", close)
        before = ir.put("pick", ir.put("gt", before, ir.literal(0.0)), before, low)
        return Split(
            self._through_row(ir.put("sub", ir.put("max", high, before), ir.put("min", low, before)))
        )

    def _moves(self, x: Split) -> int:
        if x in self._prices:
            return self._read(self.source(self._prices[x], changes=True))
        return self.ir.plain(Split(*(self.ir.sub(part, self._earlier(part)) for part in x[:2])))

    def _average(self, kind: str, of_moves: bool, x: int, node: Node, begin: Number) -> Row:
        return self.stage(
            ("averages", "smooth", kind, of_moves, next(self._unfetched, None)),
            tuple(self.rows(x)),
            (Number("period", node), begin),
        )

    def _smoothed(self, node: Node, x: Split) -> Split:
        gap = self._read(self._average(node.op, True, self._moves(x), node, Number("first", node.args[0])))
        return Split(x.whole, self.ir.add(x.rest, gap))

    def _rsi(self, node: Node, x: Split) -> Split:
        ir, moves, zero = self.ir, self._moves(x), self.ir.literal(0.0)
        if x.rest is not None:
            size = ir.put("abs", x.rest)
            noise = ir.put("mul", ir.add(size, self._earlier(size)), ir.literal(ROUNDING))
            moves = ir.put("pick", ir.put("gt", ir.put("abs", moves), noise), moves, zero)
        ways, begin = (
            (ir.put("max", way, zero) for way in (moves, ir.put("neg", moves))),
            Number("first", node.args[0], 1),
        )
        averages = tuple(
            self._average("rma", False, self._read(row), node, begin) for row in self.rows(*ways)
        )
        numbers = Number("period", node), Number("first", node)
        return Split(rest=self._read(self.stage(("averages", "strength"), averages, numbers)))

    def _window(self, node: Node, x: Split) -> tuple[tuple[Row, ...], tuple[Number, ...], Node]:
        """A stage's `reads`, `numbers` and `window`, for looking back over `x`."""
        return tuple(self.rows(*x[:2])), (Number("period", node), Number("first", node)), node

    def _moment(self, node: Node, x: Split) -> Split:
        whole, rest = x.whole is not None, x.rest is not None
        if not (whole or rest):
            return x
        recipe = ("mean_dev", whole + rest) if node.op == "mean_dev" else ("moment", node.op, whole, rest)
        found = self._read(self.stage(("windows", *recipe), *self._window(node, x)))
        return Split(x.whole if node.op in ("sma", "wma") else None, found)

    def _extreme(self, node: Node, x: Split) -> Split:
        if not x.parts:
            return x
        row = self.stage(("windows", "extreme", node.op, x.parts), *self._window(node, x), x.parts)
        return self._reading(x, (row, row._replace(part=1)))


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
    **dict.fromkeys(PRICES, Lines._price),
    **dict.fromkeys(NUMBERS, lambda lines, node: lines.ir.constant(node)),
    **dict.fromkeys(("ema", "rma"), Lines._smoothed),
    **dict.fromkeys(("sma", "wma", "stddev", "mean_dev"), Lines._moment),
    **dict.fromkeys(("highest", "lowest"), Lines._extreme),
    **dict.fromkeys(("calendar", "on", "of", "rank"), Lines._held),
    **dict.fromkeys(STATE, Lines._state),
    "volume": Lines._volume,
    "column": Lines._column,
    "true_range": Lines._true_range,
    "shift": Lines._shift,
    "previous": Lines._previous,
    "crossed": Lines._crossed,
    "rsi": Lines._rsi,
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
