"""Writes the loops over the blocks, and the step that reads a column.

A step fills rows for one block of one asset. It is called with the address of its operands, the
arena, the index of its first bar and its number of bars. Operands are floats: first the rows to write,
then the rows to read, then numbers. In the table of steps, the function's address and the count of
its operands stand before them.
"""

from finazsm.engines.fused.layout import ASSET, BEHIND, RUN
from finazsm.engines.fused.llvm_code import FLOAT, INT, Array, Code, Record, Value
from finazsm.engines.fused.numbering import header_at, index_from

#: Bars at a stroke.
WIDE = 8
#: Bars by which reading a column runs ahead of using it.
AHEAD = 256
#: A whole number below 2^51, added to the bits of this float, is added to its value.
SHIFTED, SHIFTED_BITS = 1.5 * 2**52, 0x4338 << 48


class Operands:
    """Hands them out in their order. Rows are offsets from `origin`."""

    def __init__(self, address: Value, origin: Value) -> None:
        self._table, self._origin, self._taken = Array(address), origin, 0

    def number(self) -> Value:
        self._taken += 1
        return self._table[self._taken - 1]

    def whole(self) -> Value:
        return self.number().whole()

    def rows(self, count: int) -> list[Array]:
        return [Array(self._origin + self.whole()) for _ in range(count)]

    def cursor(self) -> Array:
        """An operand that the step changes, to go on from there in the next block."""
        self._taken += 1
        return Array(self._table.address + 8 * (self._taken - 1))


class Step(Operands):
    """Its rows and columns count from its first bar, which is the block's unless it runs bar by bar."""

    def __init__(self, code: Code) -> None:
        operands, arena, self.start, self.count = code.arguments
        self.asset = header_at(arena)
        super().__init__(operands, arena + 8 * (self.start - self.asset.start))

    def column(self, name: str) -> Array:
        return Array(getattr(self.asset, name) + 8 * self.start, FLOAT if name == "volume" else INT)

    def place(self, bar: Value) -> Value:
        """A bar's place in this block, or the nearer end."""
        return (bar - self.start).max(0).min(self.count)


def _call_each(first: Value, end: Value, *arguments: Value) -> None:
    code, step = first.code, first.code.variable(first)
    with code.repeat(lambda: step() < end):
        head = Array(step())
        code.call(head[0].whole(), step() + 16, *arguments)
        step.add(8 * head[1].whole() + 16)


def _advance(run: Record, arena: Value, place: Value, count: Value) -> None:
    """Move on by a block of `count` bars in the arena of the asset at that place, and fill its rows."""
    code, asset = arena.code, header_at(arena)
    moved = asset.count
    with code.when(moved > 0), code.each(run.slides, run.slides_end, 16) as slide:
        row, kept = Array(arena + Array(slide, INT)[0]), Array(slide, INT)[1]
        with code.each(-kept, 0, BEHIND) as i:
            row[i] = row[i + moved, BEHIND]
    asset.start, asset.count, asset.scratch = asset.start + moved, count, run.scratch
    with code.when(count > 0):
        own = place * run.steps_size
        _call_each(run.steps + own, run.steps_end + own, arena, asset.start, count)


def blocks(code: Code) -> None:
    """Take a run to its last bar, or until its fills have passed the place to pause."""
    run = Record(code.arguments[0], RUN)
    with code.repeat(lambda: (run.bar < run.stop) & (run.fills <= run.pause)):
        end = (run.bar + run.block).min(run.stop)
        with code.each(0, run.assets) as place:
            arena = run.arenas + place * run.arena_size
            asset = header_at(arena)
            start = asset.start + asset.count
            _advance(run, arena, place, index_from(asset, end, start, asset.stop) - start)
            run.overflow = run.overflow | asset.too_large << 1
        code.call(run.broker, *code.arguments)
        run.bar = end


def asset_by_asset(code: Code) -> None:
    """Run the steps over all the bars of each asset in a range. One arena serves them all."""
    address, first, end, _ = code.arguments
    run = Record(address, RUN)
    arena, asset = Array(run.arenas, INT), header_at(run.arenas)
    with code.each(first, end) as place:
        with code.each(0, run.arena_size >> 3, WIDE) as i:
            arena[i] = code.alike(0, lanes=WIDE)[0]
        arena[0] = Array(run.headers, INT)[place * len(ASSET), len(ASSET)]
        with code.each(0, asset.stop, run.block) as start:
            _advance(run, run.arenas, place, (asset.stop - start).min(run.block))
        run.overflow = run.overflow | asset.too_large << 1


def bar_by_bar(code: Code) -> None:
    """A step whose operands are steps that read each other's rows in a circle."""
    steps, arena, start, count = code.arguments
    end = steps + 8 * Array(steps)[-1].whole()
    with code.each(start, start + count) as bar:
        _call_each(steps, end, arena, bar, code.value(1))


def source(code: Code, name: str, changes: bool) -> None:
    """A column, or a price's changes, as floats. It may not read past the last bar, as it could in a row.

    A name that is not among the asset's own stands for a column of floats whose address is an operand.
    """
    step = Step(code)
    (out,) = step.rows(1)
    column = step.column(name) if name in ASSET else Array(step.whole() + 8 * step.start)

    def write(i: Value, lanes: int) -> None:
        x = column[i, lanes] - column[i - 1, lanes] if changes else column[i, lanes]
        out[i] = x if x.real else (x + SHIFTED_BITS).cast("bitcast", FLOAT) - SHIFTED

    begin, whole = int(changes), step.count & -WIDE
    if changes:
        out[0] = (column[0] - getattr(step.asset, f"latest_{name}")).floated()
        setattr(step.asset, f"latest_{name}", column[step.count - 1])
        with code.each(1, step.count.min(WIDE)) as i:
            write(i, 0)
    with code.each(begin * WIDE, whole, WIDE) as i:
        code.prefetch(column, i + AHEAD)
        write(i, WIDE)
    with code.each(whole.max(begin), step.count) as i:
        write(i, 0)
