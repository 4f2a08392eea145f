"""Writes the loop over the blocks, and the steps that need no earlier output of their own.

A step fills rows for one block of one asset. It is called with the address of its operands, the
arena, the block's first bar and its number of bars. Operands are floats: first the rows to write,
then the rows to read, then numbers.
"""

import operator
import struct
from collections.abc import Callable
from functools import cache

from llvmlite import ir

from finazsm.engines.fused.ir_builder import Instruction
from finazsm.engines.fused.layout import BEHIND, RUN, SIGNALS, SOURCES
from finazsm.engines.fused.llvm_code import FLOAT, INT, INT32, Array, Code, Record, Value
from finazsm.trading.contract import TIE

#: Bars at a stroke, for values and for signals.
WIDE, BITS = 8, 32
SHORTS, BYTES = ir.VectorType(ir.IntType(16), 16), ir.VectorType(ir.IntType(8), 32)
#: Bars by which reading a column runs ahead of using it.
AHEAD = 256
TIE_UPPER = struct.unpack("2f", struct.pack("d", TIE))[1]
#: A whole number below 2^51, added to the bits of this float, is added to its value.
SHIFTED, SHIFTED_BITS = 1.5 * 2**52, 0x4338 << 48
OPERATORS: dict[str, Callable[..., Value]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "neg", "abs")},
    **{name: getattr(operator, name) for name in ("gt", "lt", "and_", "or_", "invert")},
    **{name: getattr(Value, name) for name in ("min", "max", "pick")},
}


class Step:
    """Hands out a step's operands in their order."""

    def __init__(self, code: Code) -> None:
        operands, self.arena, self.start, self.count = code.arguments
        self._operands, self._taken = Array(operands), 0

    def number(self) -> Value:
        self._taken += 1
        return self._operands[self._taken - 1]

    def rows(self, count: int) -> list[Array]:
        return [Array(self.arena + self.number().whole()) for _ in range(count)]

    def column(self, name: str) -> Array:
        """One of the asset's columns, from the block's first bar."""
        address = Array(self.arena, INT)[SOURCES.index(name)] + 8 * self.start
        return Array(address, FLOAT if name == "volume" else INT)

    def place(self, bar: Value) -> Value:
        """A bar's place in this block, or the nearer end."""
        return (bar - self.start).max(0).min(self.count)


def blocks(code: Code) -> None:
    """Take a run to its last bar, or until its fills have passed the place to pause."""
    run = Record(code.arguments[0], RUN)
    assets, arenas, size = run.assets, run.arenas, run.arena_size
    with code.repeat(lambda: (run.bar < run.stop) & (run.fills <= run.pause)):
        start = run.bar
        count = (run.stop - start).min(run.block)
        with code.each(arenas, arenas + assets * size, size) as arena:
            step = code.variable(run.steps)
            with code.repeat(lambda: step() < run.steps_end):
                head = Array(step())  # the function, and how many operands follow
                code.call(head[0].whole(), step() + 16, arena, start, count)
                step.add(8 * head[1].whole() + 16)
        code.call(run.broker, code.arguments[0], arenas, start, count)
        with code.each(arenas, arenas + assets * size, size) as arena:  # noqa: SIM117
            with code.each(run.slides, run.slides_end, 16) as slide:
                row, kept = Array(arena + Array(slide, INT)[0]), Array(slide, INT)[1]
                with code.each(-kept, 0, BEHIND) as i:
                    row[i] = row[i + count, BEHIND]
        run.bar = start + count


def source(code: Code, name: str, changes: bool) -> None:
    """A column, or a price's changes, as floats. It is the only step that may not read past the last bar."""
    step = Step(code)
    (out,) = step.rows(1)
    column, ticks = step.column(name), name != "volume"

    def write(i: Value, lanes: int) -> None:
        x = column[i, lanes] - column[i - 1, lanes] if changes else column[i, lanes]
        out[i] = (x + SHIFTED_BITS).cast("bitcast", FLOAT) - SHIFTED if ticks else x

    begin, whole = int(changes), step.count & -WIDE
    if changes:
        latest = Array(step.arena + 8 * (len(SOURCES) + SOURCES.index(name)), INT)
        out[0], latest[0] = (column[0] - latest[0]).floated(), column[step.count - 1]
        with code.each(1, step.count.min(WIDE)) as i:
            write(i, 0)
    with code.each(begin * WIDE, whole, WIDE) as i:
        code.prefetch(column, i + AHEAD)
        write(i, WIDE)
    with code.each(whole.max(begin), step.count) as i:
        write(i, 0)


def _past_tie(difference: Value, sign: int) -> Value:
    """Where sign * difference > TIE, a bit for each lane. Sweeps spend most of their time here.

    With AVX2, only the upper half of each float is compared, so that twice as many fit in a vector.
    That raises the margin by less than a millionth of itself.
    """
    code, beyond = difference.code, operator.gt if sign > 0 else operator.lt
    if "+avx2" not in code.features:
        return beyond(difference, sign * TIE).bits()
    halves, masks = difference.viewed(ir.FloatType(), 2 * BITS), []
    for first in range(0, BITS, 8):
        upper = halves.shuffled([2 * (first + lane) + 1 for lane in (0, 1, 4, 5, 2, 3, 6, 7)])
        masks.append(beyond(upper, sign * TIE_UPPER).cast("sext", INT32))
    shorts = [code.call_llvm("llvm.x86.avx2.packssdw", SHORTS, *masks[at : at + 2]) for at in (0, 2)]
    packed = code.call_llvm("llvm.x86.avx2.packsswb", BYTES, *shorts)
    # Those instructions keep to their halves of a vector, so pairs of lanes alternate between the halves.
    return (
        packed.shuffled([lane // 2 % 2 * 16 + lane // 4 * 2 + lane % 2 for lane in range(BITS)]) < 0
    ).bits()


def pointwise(code: Code, instructions: tuple[Instruction, ...], results: tuple[int, ...]) -> None:
    """The part that is a strategy's own: one row of values, or its four signals as bits."""
    step = Step(code)
    (out,) = step.rows(1)
    operands = {place: step.rows(1)[0] for place, (op, *_) in enumerate(instructions) if op == "row"}
    numbers = {place: step.number() for place, (op, *_) in enumerate(instructions) if op == "number"}
    lanes = WIDE if len(results) == 1 else BITS
    half, onward = code.variable(out.address), code.variable(4)  # a stroke fills half of each signal's word
    with code.each(0, step.count, lanes) as i:

        @cache
        def value(place: int, back: int) -> Value:
            op, *of = instructions[place]
            match op:
                case "row":
                    return operands[place][i - back, lanes]
                case "number":
                    return code.alike(numbers[place], lanes=lanes)[0]
                case "literal":
                    return code.alike(of[0], lanes=lanes)[0]
                case "false":
                    return code.value(0, INT32)
                case "before":
                    return value(of[0], back + 1)
                case "above" | "below":
                    return _past_tie(value(of[0], back), 1 if op == "above" else -1)
            given = [value(each, back) for each in of]
            return OPERATORS[op](*given) if op in OPERATORS else code.intrinsic(op, *given)

        found = [value(place, 0) for place in results]
        if len(results) == 1:
            out[i] = found[0]
        else:
            for signal, bits in enumerate(found):
                Array(half(), INT32)[2 * signal] = bits
            half.add(onward())
            onward.set(8 * len(SIGNALS) - onward())
