"""Writes the code that is a strategy's own: its IR, on many bars at a stroke or on one."""

import operator
import struct
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from llvmlite import ir

from finazsm.engines.fused.ir_builder import LEAVES, Instruction
from finazsm.engines.fused.layout import BEHIND, MOST_DIGITS, SIGNALS
from finazsm.engines.fused.llvm_code import BIT, INT32, Array, Code, Record, Value
from finazsm.engines.fused.steps import WIDE, Operands, Step
from finazsm.trading.contract import TIE

#: Bars at a stroke for signals.
BITS = 32
SHORTS, BYTES = ir.VectorType(ir.IntType(16), 16), ir.VectorType(ir.IntType(8), 32)
TIE_UPPER = struct.unpack("2f", struct.pack("d", TIE))[1]
OPERATORS: dict[str, Callable[..., Value]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "neg", "abs")},
    **{name: getattr(operator, name) for name in ("gt", "lt", "and_", "or_", "invert")},
    **{name: getattr(Value, name) for name in ("min", "max", "pick")},
}
#: Those whose operands are conditions if their result is.
LOGIC = ("and_", "or_", "invert", "before")

#: A place in the IR, so many bars back, and whether a condition is wanted as the bits of an integer.
Wanted = tuple[int, int, bool]


def _past_tie(difference: Value, sign: int, as_bits: bool) -> Value:
    """Where sign * difference > TIE. Sweeps spend most of their time here.

    With AVX2, only the upper half of each float is compared, so that twice as many fit in a vector.
    That raises the margin by less than a millionth of itself.
    """
    code, beyond = difference.code, operator.gt if sign > 0 else operator.lt
    if not as_bits:
        return beyond(difference, sign * TIE)
    if "+avx2" not in code.features:
        return beyond(difference, sign * TIE).bits()
    halves, masks = difference.viewed(ir.FloatType(), 2 * BITS), []
    if code.lanes > 4:
        return beyond(halves.shuffled(range(1, 2 * BITS, 2)), sign * TIE_UPPER).bits()
    for first in range(0, BITS, 8):
        upper = halves.shuffled([2 * (first + lane) + 1 for lane in (0, 1, 4, 5, 2, 3, 6, 7)])
        masks.append(beyond(upper, sign * TIE_UPPER).cast("sext", INT32))
    shorts = [code.call_llvm("llvm.x86.avx2.packssdw", SHORTS, *masks[at : at + 2]) for at in (0, 2)]
    packed = code.call_llvm("llvm.x86.avx2.packsswb", BYTES, *shorts)
    # Those instructions keep to their halves of a vector, so pairs of lanes alternate between the halves.
    return (
        packed.shuffled([lane // 2 % 2 * 16 + lane // 4 * 2 + lane % 2 for lane in range(BITS)]) < 0
    ).bits()


class Formula:
    """An excerpt of the IR with its operands, for the bars of an asset from the index `start` to `stop`."""

    def __init__(
        self, instructions: tuple[Instruction, ...], given: Operands, asset: Record, start: Value, stop: Value
    ) -> None:
        self.instructions, self.asset, self.start, self.stop = instructions, asset, start, stop
        self.settled = False  # whether the bars are known to be past every first bar that it asks about
        self.rows = {place: given.rows(1)[0] for place, (op, *_) in enumerate(instructions) if op == "row"}
        self.numbers = {
            place: given.number() for place, (op, *_) in enumerate(instructions) if op == "number"
        }

    def at(self, i: Value, lanes: int, known: Callable[[Any, int], Value] | None = None) -> "Bars":
        return Bars(self, i, lanes, known)


class Bars:
    """Writes a formula's values at `lanes` bars from the place `i`, or at that one bar if `lanes` is 0.

    `known` gives what no row holds, from its name and how many bars back it is wanted. Each value is
    written once, where it is first asked for, so make another of these in each branch.
    """

    def __init__(
        self, formula: Formula, i: Value, lanes: int, known: Callable[[Any, int], Value] | None
    ) -> None:
        self._formula, self._code, self._i, self._lanes, self._known = formula, i.code, i, lanes, known
        self._values: dict[Wanted, Value] = {}

    def value(self, place: int, as_bits: bool = False) -> Value:
        waiting = [(place, 0, as_bits)]  # and not recursion, for which a formula may be too deep
        while waiting:
            operands = self._operands(*waiting[-1])
            if missing := [each for each in operands if each not in self._values]:
                waiting += reversed(missing)
            elif (wanted := waiting.pop()) not in self._values:
                self._values[wanted] = self._write(*wanted, *map(self._values.__getitem__, operands))
        return self._values[place, 0, as_bits]

    def _operands(self, place: int, back: int, as_bits: bool) -> list[Wanted]:
        op, *of = self._formula.instructions[place]
        return (
            [] if op in LEAVES else [(each, back + (op == "before"), as_bits and op in LOGIC) for each in of]
        )

    def _each_lane(self, value: Any) -> Value:
        return self._code.alike(value, lanes=self._lanes)[0]

    def _index(self, back: int) -> Value:
        index = (self._formula.start + self._i - back).floated()
        return index + self._code.value(range(self._lanes)).floated() if self._lanes else index

    def _write(self, place: int, back: int, as_bits: bool, *given: Value) -> Value:
        formula, code = self._formula, self._code
        op, *of = formula.instructions[place]
        match op:
            case "row":
                return formula.rows[place][self._i - back, self._lanes]
            case "number":
                return self._each_lane(formula.numbers[place])
            case "literal":
                return self._each_lane(of[0])
            case "known":
                assert self._known is not None
                return self._known(of[0], back)
            case "past":
                return (
                    self._each_lane(code.value(1, BIT)) if formula.settled else self._index(back) > given[0]
                )
            case "false":
                return code.value(0, INT32) if as_bits else self._each_lane(code.value(0, BIT))
            case "before":
                return given[0]
            case "above" | "below":
                return _past_tie(given[0], 1 if op == "above" else -1, as_bits)
            case "checked":
                return self._checked(back, *given)
        return OPERATORS[op](*given) if op in OPERATORS else code.intrinsic(op, *given)

    def _checked(self, back: int, x: Value, first: Value) -> Value:
        """Note a value that is too large, or no number at all, unless it is rubbish."""
        large = ~(abs(x) < 10.0**MOST_DIGITS)
        with self._code.when(large.anywhere(), likely=False):
            defined = (self._index(back) >= first) & (self._index(0) < self._formula.stop.floated())
            asset = self._formula.asset
            asset.too_large = asset.too_large | (large & defined).anywhere().whole()
        return x


def _begin(code: Code, instructions: tuple[Instruction, ...], rows: int) -> tuple[Step, list[Array], Formula]:
    step = Step(code)
    outs = step.rows(rows)
    return step, outs, Formula(instructions, step, step.asset, step.start, step.start + step.count)


def values(
    code: Code, instructions: tuple[Instruction, ...], results: tuple[int, ...], fetches: str | None
) -> None:
    """Rows of values. It `fetches` a column's next block meanwhile."""
    step, outs, formula = _begin(code, instructions, len(results))
    column = step.column(fetches) if fetches else None
    with code.each(0, step.count, WIDE) as i:
        if column:
            code.prefetch(column, step.count + i)
        for out, value in zip(outs, list(map(formula.at(i, WIDE).value, results)), strict=True):
            out[i] = value


def signals(code: Code, instructions: tuple[Instruction, ...], results: tuple[int, ...]) -> None:
    """Conditions as bits. A stroke fills half of each one's word."""
    step, (out,), formula = _begin(code, instructions, 1)
    half, onward = code.variable(out.address), code.variable(4)
    with code.each(0, step.count, BITS) as i:
        bars = formula.at(i, BITS)
        for signal, bits in enumerate([bars.value(place, as_bits=True) for place in results]):
            Array(half(), INT32)[2 * signal] = bits
        half.add(onward())
        onward.set(8 * len(SIGNALS) - onward())


def recursion(
    code: Code, instructions: tuple[Instruction, ...], results: tuple[int, ...], fetches: tuple[str, ...]
) -> None:
    """Rows that read their own earlier values, which the IR knows by their places among the results.

    It takes a bar at a time, but in the first lane of a vector, where a choice needs no branch. That
    leaves the memory idle, so it `fetches` some columns' next block meanwhile.
    """
    step, outs, formula = _begin(code, instructions, len(results))
    latest, columns = [code.variable(out[-1, 2]) for out in outs], list(map(step.column, fetches))
    firsts = [formula.numbers[of[0]].whole() for op, *of in instructions if op == "past"]
    settled = step.place(reduce(Value.max, firsts, code.value(0)) + BEHIND)

    def earlier(i: Value, row: int, back: int) -> Value:
        return latest[row]() if back == 1 else outs[row][i - back, 2]

    for formula.settled, start, stop in ((False, 0, settled), (True, settled, step.count)):
        with code.each(start, stop) as i:
            with code.when((i & WIDE - 1).equals(0)):
                for column in columns:
                    code.prefetch(column, step.count + i)
            formula.stop = step.start + i + 1
            bars = formula.at(i, 2, partial(earlier, i))
            for out, variable, value in zip(outs, latest, list(map(bars.value, results)), strict=True):
                out[i] = value.lane(0)
                variable.set(value)
