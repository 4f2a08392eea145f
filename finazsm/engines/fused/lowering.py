"""A strategy's template as stages and a broker: all of a kernel that its parameters do not change."""

from functools import lru_cache
from typing import NamedTuple

from finazsm.engines.fused import kernel_cache
from finazsm.engines.fused.ir_builder import Line, Number, Tape
from finazsm.engines.fused.layout import SOURCES
from finazsm.language.definition import Definition
from finazsm.language.tree import Node, walk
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


class Shape:
    def __init__(self, definition: Definition, execution: Execution) -> None:
        self.tape, rules = Tape(), definition.rules
        self._stages: dict[Stage, int] = {}
        self._lines: dict[Node, Line] = {}
        self._prices: dict[Line, str] = {}
        self._conditions: dict[Node, int] = {}
        next_open = execution is Execution.NEXT_OPEN
        read = definition.ops | {"close"} | ({"high", "low"} if "atr" in definition.ops else set())
        self._unfetched = iter(sorted(read & {*SOURCES}) + ["open"] * (next_open and "open" not in read))
        for node in walk(rules):
            if node.op in (">", "and", "or", "not", "crossed"):
                self._conditions[node] = self._condition(node)
            else:
                self._lines[node] = self._line(node)
        self.signals = self._signals(*(node and self._conditions[node] for node in rules[:4]))
        self.stops, self.targets = (node and self._distance(self._lines[node]) for node in rules[4:])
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
        self.everything = Node("and", tuple(filter(None, rules)))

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
        tape, results, rows, numbers = self.tape.excerpt(results)
        recipe = ("steps", "pointwise", tape, results)
        return self._stage(recipe, tuple(rows), tuple(numbers), None, int(len(results) == 1))

    def _row(self, place: int) -> Row:
        """A row that holds what is at a place on the tape."""
        op, *of = self.tape.instructions[place]
        return of[0] if op == "row" else self._pointwise(place)

    def _read(self, row: Row) -> int:
        return self.tape.put("row", row)

    def _line(self, node: Node) -> Line:
        tape, of = self.tape, [self._lines[argument] for argument in node.args]
        match node.op:
            case "volume":
                whole = tape.put("rint", volume := self._read(self._source("volume")))
                return Line(whole, tape.sub(volume, whole))
            case name if name in SOURCES:
                self._prices[price := Line(self._read(self._source(name)))] = name
                return price
            case "number" | "money":
                return tape.constant(node)
            case "+" | "-" | "*" | "/":
                return {"+": tape.plus, "-": tape.minus, "*": tape.times, "/": tape.over}[node.op](*of)
            case "min" | "max":
                return tape.best(of[0], of[1], "gt" if node.op == "max" else "lt")
            case "neg":
                return tape.minus(Line(), of[0])
            case "abs":
                return tape.best(of[0], tape.minus(Line(), of[0]), "gt")
            case "shift":
                rows = (None if part is None else self._row(part) for part in of[0][:2])
                return Line(*(row and self._read(row._replace(shifts=(*row.shifts, node))) for row in rows))  # type: ignore[arg-type]
            case "ema" | "rma":
                return self._smoothed(node.op, of[0], node, Number("first", node.args[0]))
            case "atr":
                high, low, close = (self._read(self._source(name)) for name in ("high", "low", "close"))
                return self._smoothed(
                    "rma", Line(self._true_range(high, low, close)), node, Number("first", Node("close"))
                )
            case "rsi":
                return self._rsi(of[0], node)
        return self._windowed(of[0], node)

    def _true_range(self, high: int, low: int, close: int) -> int:
        """Before the first bar a row holds zeros, which no close is: that bar's range is its own."""
        tape, before = self.tape, self.tape.put("before", close)
        before = tape.put("pick", tape.put("gt", before, tape.literal(0.0)), before, low)
        return self._read(
            self._row(tape.put("sub", tape.put("max", high, before), tape.put("min", low, before)))
        )

    def _moves(self, x: Line) -> int:
        if x in self._prices:
            return self._read(self._source(self._prices[x], changes=True))
        return self.tape.plain(Line(self.tape.change(x.whole), self.tape.change(x.rest)))

    def _average(self, kind: str, of_moves: bool, x: int, node: Node, begin: Number) -> Row:
        return self._stage(
            ("averages", "smooth", kind, of_moves, next(self._unfetched, None)),
            (self._row(x),),
            (Number("period", node), begin),
        )

    def _smoothed(self, kind: str, x: Line, node: Node, begin: Number) -> Line:
        gap = self._read(self._average(kind, True, self._moves(x), node, begin))
        return Line(x.whole, self.tape.add(x.rest, gap))

    def _rsi(self, x: Line, node: Node) -> Line:
        tape, moves, zero = self.tape, self._moves(x), self.tape.literal(0.0)
        if x.rest is not None:
            size = tape.put("abs", x.rest)
            noise = tape.put("mul", tape.add(size, tape.put("before", size)), tape.literal(ROUNDING))
            moves = tape.put("pick", tape.put("gt", tape.put("abs", moves), noise), moves, zero)
        averages = tuple(
            self._average("rma", False, tape.put("max", way, zero), node, Number("first", node.args[0], 1))
            for way in (moves, tape.put("neg", moves))
        )
        return Line(
            rest=self._read(self._stage(("averages", "strength"), averages, (Number("first", node),)))
        )

    def _windowed(self, x: Line, node: Node) -> Line:
        whole, rest = x.whole is not None, x.rest is not None
        if not (whole or rest):
            return x
        rows = tuple(self._row(part) for part in x[:2] if part is not None)
        operands = rows, (Number("period", node), Number("first", node)), node
        if node.op in ("sma", "stddev"):
            found = self._read(self._stage(("windows", "moment", node.op, whole, rest), *operands))
            return Line(x.whole if node.op == "sma" else None, found)
        row = self._stage(("windows", "extreme", node.op, len(rows)), *operands, len(rows))
        return Line(
            self._read(row) if whole else None, self._read(row._replace(part=int(whole))) if rest else None
        )

    def _condition(self, node: Node) -> int:
        tape = self.tape
        if node.op == ">":
            return tape.above(*(self._lines[argument] for argument in node.args))
        of = [self._conditions[argument] for argument in node.args]
        if node.op == "crossed":
            return tape.put("and_", of[0], tape.put("invert", tape.put("before", of[0])))
        return tape.put({"and": "and_", "or": "or_", "not": "invert"}[node.op], *of)

    def _signals(self, *rules: int | None) -> Row:
        """In the order of layout.SIGNALS."""
        put = self.tape.put
        long, short, exit_long, exit_short = (put("false") if rule is None else rule for rule in rules)
        be_long = put("and_", long, put("invert", put("or_", short, exit_long)))
        be_short = put("and_", short, put("invert", put("or_", long, exit_short)))
        return self._pointwise(
            be_long, be_short, put("or_", be_short, exit_long), put("or_", be_long, exit_short)
        )

    def _distance(self, x: Line) -> Row:
        tape = self.tape
        ticks = tape.add(x.whole, tape.put("floor", tape.add(x.rest, tape.literal(TIE))))
        return self._row(tape.put("min", tape.put("max", ticks, tape.literal(1.0)), tape.literal(FARTHEST)))


shape_of = lru_cache(64)(Shape)
