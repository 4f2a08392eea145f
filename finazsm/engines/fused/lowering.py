"""Lowers a strategy's trees to compiled stages and a broker: all that its parameters do not change."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from finazsm.engines.fused import kernel_cache
from finazsm.engines.fused.ir_builder import IrBuilder, Number, Split
from finazsm.language.definition import Definition
from finazsm.language.primitives import PRICES, PRIMITIVES, row_for
from finazsm.language.tree import NUMBERS, Node, walk
from finazsm.trading.contract import TIE, Execution, Sizing

#: A change this small beside the parts that it is made of is rounding, which an rsi must not take for a move.
ROUNDING = 2.0**-46
FARTHEST = 2.0**60


class Row(NamedTuple):
    """One of the rows that a stage writes, as it was some bars before."""

    stage: int
    part: int = 0
    shifts: tuple[Node, ...] = ()


class Stage(NamedTuple):
    """It becomes one step for each distinct set of operands that the candidates give it."""

    function: int  # its address
    reads: tuple[Row, ...] = ()
    numbers: tuple[Number, ...] = ()
    window: Node | None = None  # the indicator whose period it looks back over
    parts: int = 1  # rows written; 0 for signals


class Lowered:
    def __init__(self, definition: Definition, execution: Execution) -> None:
        self.ir, rules = IrBuilder(), definition.rules
        self._stages: dict[Stage, int] = {}
        self._lowered: dict[Node, Any] = {}  # a value's Split, or a condition's place in the IR
        self._prices: dict[Split, str] = {}
        next_open = execution is Execution.NEXT_OPEN
        read = {"close"}.union(*(row_for(op, PRIMITIVES).columns for op in definition.primitives))
        self._unfetched = iter(sorted(read) + ["open"] * (next_open and "open" not in read))
        for node in walk(rules):
            self._lowered[node] = row_for(node.op, OPERATORS)(self, node, *map(self._lowered.get, node.args))
        self.signals = self._signals(*(node and self._lowered[node] for node in rules[:4]))
        self.stops, self.targets = (node and self._distance(self._lowered[node]) for node in rules[4:])
        exits = tuple(map(bool, (rules.stop, rules.target, definition.trail)))
        self.highs, self.lows = (self._source(name) if any(exits) else None for name in ("high", "low"))
        self.closes = self._source("close") if definition.sizing is Sizing.EQUITY_SHARE else None
        if any(exits) or definition.sizing is not Sizing.UNITS:
            self.broker = kernel_cache.address(
                ("order_broker", "broker", next_open, str(definition.sizing), *exits)
            )
        else:
            self.broker = kernel_cache.address(("fixed_size_broker", "broker", next_open, bool(rules.short)))
        self.blocks = kernel_cache.address(("steps", "blocks"))
        self.stages = self._needed(self.signals, self.stops, self.targets, self.highs, self.lows, self.closes)
        self.roots = tuple(filter(None, rules))

    def _needed(self, *rows: Row | None) -> dict[int, Stage]:
        """By number, in order. Not all are: a crossing of two averages never reads the close itself."""
        needed = {row.stage for row in rows if row}
        for stage, number in reversed(self._stages.items()):
            if number in needed:
                needed.update(row.stage for row in stage.reads)
        return {number: stage for stage, number in self._stages.items() if number in needed}

    def _stage(self, recipe: kernel_cache.Recipe, *details: object) -> Row:
        stage = Stage(kernel_cache.address(recipe), *details)  # type: ignore[arg-type]
        return Row(self._stages.setdefault(stage, len(self._stages)))

    def _source(self, name: str, changes: bool = False) -> Row:
        return self._stage(("steps", "source", name, changes))

    def _pointwise(self, *results: int) -> Row:
        ir, results, rows, numbers = self.ir.excerpt(results)
        recipe = ("steps", "pointwise", ir, results)
        return self._stage(recipe, tuple(rows), tuple(numbers), None, int(len(results) == 1))

    def _row(self, place: int) -> Row:
        """A row that holds what is at a place in the IR."""
        op, *of = self.ir.instructions[place]
        return of[0] if op == "row" else self._pointwise(place)

    def _read(self, row: Row) -> int:
        return self.ir.put("row", row)

    def _price(self, node: Node) -> Split:
        self._prices[price := Split(self._read(self._source(node.op)))] = node.op
        return price

    def _volume(self, node: Node) -> Split:
        whole = self.ir.put("rint", volume := self._read(self._source("volume")))
        return Split(whole, self.ir.sub(volume, whole))

    def _shift(self, node: Node, x: Split) -> Split:
        rows = (None if part is None else self._row(part) for part in x[:2])
        whole, rest = (row and self._read(row._replace(shifts=(*row.shifts, node))) for row in rows)
        return Split(whole, rest)

    def _true_range(self, node: Node) -> Split:
        """Before the first bar a row holds zeros, which no close is: that bar's range is its own."""
        high, low, close = (self._read(self._source(name)) for name in ("high", "low", "close"))
        ir, before = self.ir, self.ir.put("before", close)
        before = ir.put("pick", ir.put("gt", before, ir.literal(0.0)), before, low)
        span = ir.put("sub", ir.put("max", high, before), ir.put("min", low, before))
        return Split(self._read(self._row(span)))

    def _moves(self, x: Split) -> int:
        if x in self._prices:
            return self._read(self._source(self._prices[x], changes=True))
        return self.ir.plain(Split(self.ir.change(x.whole), self.ir.change(x.rest)))

    def _average(self, kind: str, of_moves: bool, x: int, node: Node, begin: Number) -> Row:
        return self._stage(
            ("averages", "smooth", kind, of_moves, next(self._unfetched, None)),
            (self._row(x),),
            (Number("period", node), begin),
        )

    def _smoothed(self, node: Node, x: Split) -> Split:
        gap = self._read(self._average(node.op, True, self._moves(x), node, Number("first", node.args[0])))
        return Split(x.whole, self.ir.add(x.rest, gap))

    def _rsi(self, node: Node, x: Split) -> Split:
        ir, moves, zero = self.ir, self._moves(x), self.ir.literal(0.0)
        if x.rest is not None:
            size = ir.put("abs", x.rest)
            noise = ir.put("mul", ir.add(size, ir.put("before", size)), ir.literal(ROUNDING))
            moves = ir.put("pick", ir.put("gt", ir.put("abs", moves), noise), moves, zero)
        averages = tuple(
            self._average("rma", False, ir.put("max", way, zero), node, Number("first", node.args[0], 1))
            for way in (moves, ir.put("neg", moves))
        )
        return Split(
            rest=self._read(self._stage(("averages", "strength"), averages, (Number("first", node),)))
        )

    def _window(self, node: Node, x: Split) -> tuple[tuple[Row, ...], tuple[Number, ...], Node]:
        """A stage's `reads`, `numbers` and `window`, for looking back over `x`."""
        rows = tuple(self._row(part) for part in x[:2] if part is not None)
        return rows, (Number("period", node), Number("first", node)), node

    def _moment(self, node: Node, x: Split) -> Split:
        whole, rest = x.whole is not None, x.rest is not None
        if not (whole or rest):
            return x
        found = self._read(self._stage(("windows", "moment", node.op, whole, rest), *self._window(node, x)))
        return Split(x.whole if node.op == "sma" else None, found)

    def _extreme(self, node: Node, x: Split) -> Split:
        whole, rest = x.whole is not None, x.rest is not None
        if not (parts := whole + rest):
            return x
        row = self._stage(("windows", "extreme", node.op, parts), *self._window(node, x), parts)
        return Split(
            self._read(row) if whole else None, self._read(row._replace(part=int(whole))) if rest else None
        )

    def _signals(self, *rules: int | None) -> Row:
        """In the order of layout.SIGNALS."""
        put = self.ir.put
        long, short, exit_long, exit_short = (put("false") if rule is None else rule for rule in rules)
        be_long = put("and_", long, put("invert", put("or_", short, exit_long)))
        be_short = put("and_", short, put("invert", put("or_", long, exit_short)))
        return self._pointwise(
            be_long, be_short, put("or_", be_short, exit_long), put("or_", be_long, exit_short)
        )

    def _distance(self, x: Split) -> Row:
        ir = self.ir
        ticks = ir.add(x.whole, ir.put("floor", ir.add(x.rest, ir.literal(TIE))))
        return self._row(ir.put("min", ir.put("max", ticks, ir.literal(1.0)), ir.literal(FARTHEST)))


def _arithmetic(write: Callable[..., Any]) -> Callable[..., Any]:
    """A row for an operator that only adds instructions, and no stage."""
    return lambda lowered, node, *arguments: write(lowered.ir, *arguments)


#: From the strategy so far, a node and its lowered arguments, to the lowered node.
OPERATORS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(PRICES, Lowered._price),
    **dict.fromkeys(NUMBERS, lambda lowered, node: lowered.ir.constant(node)),
    **dict.fromkeys(("ema", "rma"), Lowered._smoothed),
    **dict.fromkeys(("sma", "stddev"), Lowered._moment),
    **dict.fromkeys(("highest", "lowest"), Lowered._extreme),
    "volume": Lowered._volume,
    "true_range": Lowered._true_range,
    "shift": Lowered._shift,
    "rsi": Lowered._rsi,
    "+": _arithmetic(IrBuilder.plus),
    "-": _arithmetic(IrBuilder.minus),
    "*": _arithmetic(IrBuilder.times),
    "/": _arithmetic(IrBuilder.over),
    "neg": _arithmetic(lambda ir, x: ir.minus(Split(), x)),
    "abs": _arithmetic(lambda ir, x: ir.best(x, ir.minus(Split(), x), "gt")),
    "min": _arithmetic(lambda ir, a, b: ir.best(a, b, "lt")),
    "max": _arithmetic(lambda ir, a, b: ir.best(a, b, "gt")),
    ">": _arithmetic(IrBuilder.above),
    "and": _arithmetic(lambda ir, a, b: ir.put("and_", a, b)),
    "or": _arithmetic(lambda ir, a, b: ir.put("or_", a, b)),
    "not": _arithmetic(lambda ir, x: ir.put("invert", x)),
    "crossed": _arithmetic(lambda ir, x: ir.put("and_", x, ir.put("invert", ir.put("before", x)))),
}
lower = lru_cache(64)(Lowered)
