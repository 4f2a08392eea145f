"""Arithmetic on lines, recorded as instructions for one pointwise step to run.

A float near 10^9 cannot hold a millionth of a tick, so a line is kept in two parts: a whole number,
which is exact, and a rest that stays small. An average of the close is the close plus its distance
from it, and in the difference of two averages the closes cancel before any code is written.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from finazsm.language.tree import Node, constant, walk
from finazsm.trading.contract import TIE

#: An operator and its operands' places in the IR. Leaves have other operands. What is `known` is given
#: by the code that runs the IR: the trade's state, or a recursion's own values.
Instruction = tuple[Any, ...]
LEAVES = ("row", "number", "literal", "known")


class Number(NamedTuple):
    """What a step needs to know of a template node, which differs by candidate or by asset.

    The fact is a constant's float, error, whole or rest; an indicator's period; any node's first bar, and
    `plus` more; or the operand at the place `plus` of an input or an output, which only the data can give.
    """

    fact: str
    node: Node
    plus: int = 0


class Split(NamedTuple):
    """A line as a whole number and a rest, each the place of an instruction. None is zero."""

    whole: int | None = None
    rest: int | None = None
    constant: Node | None = None

    def map(self, change: Callable[[int], int | None]) -> "Split":
        """With each part that it has changed, the whole number first."""
        whole, rest = (None if part is None else change(part) for part in self[:2])
        return Split(whole, rest)

    @property
    def parts(self) -> int:
        return (self.whole is not None) + (self.rest is not None)


class Excerpt(NamedTuple):
    """The instructions hold nothing of a strategy's file: the rows and numbers that they read stand apart."""

    instructions: tuple[Instruction, ...]
    results: tuple[int, ...]
    rows: tuple[Any, ...]
    numbers: tuple[Number, ...]


class IrBuilder:
    """A list of instructions, the IR. Equal ones are added once, and each is known by its place."""

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self._places: dict[Instruction, int] = {}
        self.reach: list[int] = []  # for each, how many bars back it reads

    def put(self, *instruction: Any) -> int:
        if instruction not in self._places:
            self._places[instruction] = len(self.instructions)
            self.instructions.append(instruction)
            op, *of = instruction
            reach = 0 if op in LEAVES else max(map(self.reach.__getitem__, of), default=0)
            self.reach.append(reach + (op == "before"))
        return self._places[instruction]

    def literal(self, value: float) -> int:
        return self.put("literal", value)

    def constant(self, node: Node) -> Split:
        """One that is whole whatever the parameters has no rest."""
        typed_whole = (
            all(part.op != "param" for part in walk([node.value])) and constant(node.value, {}) % 1 == 0
        )
        rest = None if typed_whole else self.put("number", Number("rest", node))
        return Split(self.put("number", Number("whole", node)), rest, node)

    def excerpt(self, results: Sequence[int], own: int | None = None) -> Excerpt:
        """The instructions behind `results`, renumbered. Rows of the stage `own` are known by their part."""
        places: dict[int, int] = {}
        kept: list[Instruction] = []
        operands: dict[str, list[Any]] = {"row": [], "number": []}
        waiting = list(reversed(results))
        while waiting:
            op, *of = self.instructions[waiting[-1]]
            if missing := [each for each in of if op not in LEAVES and each not in places]:
                waiting += reversed(missing)
            elif (place := waiting.pop()) not in places:
                if op == "row" and of[0].stage == own:
                    op, of = "known", [of[0].part]
                elif op in operands:
                    operands[op].append(of.pop())
                places[place] = len(kept)
                kept.append((op, *(of if op in LEAVES else map(places.get, of))))
        renumbered = tuple(map(places.__getitem__, results))
        return Excerpt(tuple(kept), renumbered, tuple(operands["row"]), tuple(operands["number"]))

    def add(self, a: int | None, b: int | None) -> int | None:
        return b if a is None else a if b is None else self.put("add", a, b)

    def sub(self, a: int | None, b: int | None) -> int | None:
        return (
            None if a == b else a if b is None else self.put("neg", b) if a is None else self.put("sub", a, b)
        )

    def present(self, place: int | None) -> int:
        return self.literal(0.0) if place is None else place

    def plain(self, line: Split) -> int:
        """The line as one float."""
        if line.constant:
            return self.put("number", Number("float", line.constant))
        return self.present(self.add(line.whole, line.rest))

    def _paired(self, a: Split, b: Split) -> tuple[Split, Split]:
        """A constant needs a whole part only beside another."""
        if a.constant and b.whole is None:
            return Split(rest=self.plain(a)), b
        return (a, Split(rest=self.plain(b))) if b.constant and a.whole is None else (a, b)

    def plus(self, a: Split, b: Split) -> Split:
        a, b = self._paired(a, b)
        return Split(self.add(a.whole, b.whole), self.add(a.rest, b.rest))

    def minus(self, a: Split, b: Split) -> Split:
        a, b = self._paired(a, b)
        return Split(self.sub(a.whole, b.whole), self.sub(a.rest, b.rest))

    def _error(self, whole: int, factor: Split) -> int | None:
        """What a product lacks because a typed decimal is not quite a float."""
        return factor.constant and self.put(
            "mul", whole, self.put("number", Number("error", factor.constant))
        )

    def times(self, a: Split, b: Split) -> Split:
        if a.constant or a.whole is None or (a.rest is None and b.whole is not None and not b.constant):
            a, b = b, a  # the factor is taken as one float
        if a.constant or a.whole is None:
            return Split(rest=self.put("mul", self.plain(a), self.plain(b)))
        factor = self.plain(b)
        whole = self.put("rint", self.put("mul", a.whole, factor))
        rest = self.add(self.put("fma", a.whole, factor, self.put("neg", whole)), self._error(a.whole, b))
        return Split(whole, rest if a.rest is None else self.put("fma", a.rest, factor, rest))

    def over(self, a: Split, b: Split) -> Split:
        divisor = self.plain(b)
        if a.constant or a.whole is None:
            quotient = Split(rest=self.put("truediv", self.plain(a), divisor))
        else:
            whole = self.put("rint", self.put("truediv", a.whole, divisor))
            left = self.sub(self.put("fma", self.put("neg", whole), divisor, a.whole), self._error(whole, b))
            quotient = Split(whole, self.put("truediv", self.add(left, a.rest), divisor))
        return self.pick(self.put("gt", self.put("abs", divisor), self.literal(TIE)), quotient, Split())

    def pick(self, condition: int, a: Split, b: Split) -> Split:
        def part(x: int | None, y: int | None) -> int | None:
            return x if x == y else self.put("pick", condition, self.present(x), self.present(y))

        return Split(part(a.whole, b.whole), part(a.rest, b.rest))

    def best(self, a: Split, b: Split, comparison: str) -> Split:
        """The greater for `gt`, and the lesser for `lt`."""
        a, b = self._paired(a, b)
        return self.pick(self.put(comparison, self.plain(self.minus(a, b)), self.literal(0.0)), a, b)

    def floor(self, x: Split) -> Split:
        if x.rest is None:
            return Split(x.whole)
        return Split(self.add(x.whole, self.put("floor", self.put("add", x.rest, self.literal(TIE)))))

    def tidy(self, x: Split) -> Split:
        """With the whole numbers of its rest moved to its whole part."""
        whole = None if x.rest is None else self.put("rint", x.rest)
        return Split(self.add(x.whole, whole), self.sub(x.rest, whole))

    def sqrt(self, x: Split) -> Split:
        return Split(rest=self.put("sqrt", self.put("max", self.plain(x), self.literal(0.0))))

    def log(self, x: Split) -> Split:
        positive = self.put("above", self.plain(x))
        return Split(rest=self.put("log", self.put("pick", positive, self.plain(x), self.literal(1.0))))

    def above(self, a: Split, b: Split) -> int:
        """a > b and b > a share one difference."""
        if (a.whole or 0, a.rest or 0) > (b.whole or 0, b.rest or 0):
            return self.put("below", self.plain(self.minus(b, a)))
        return self.put("above", self.plain(self.minus(a, b)))
