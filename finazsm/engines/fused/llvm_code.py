"""Python's operators over llvmlite's builder, so that the code that writes a kernel reads like the kernel.

A value is a bit, an integer or a float, alone or a vector of them. Beside a vector, a lone value or
a Python number stands for itself in every lane.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

BIT, INT, FLOAT, POINTER = ir.IntType(1), ir.IntType(64), ir.DoubleType(), ir.PointerType()
INT32 = ir.IntType(32)


def _operator(whole: str, real: str = "", flipped: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        a, b = self.code.alike(self, other)[:: -1 if flipped else 1]
        return Value(self.code, getattr(self.code.builder, real if self.real else whole)(a.raw, b.raw))

    return apply


def _comparison(sign: str) -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        a, b = self.code.alike(self, other)
        compare = self.code.builder.fcmp_ordered if self.real else self.code.builder.icmp_signed
        return Value(self.code, compare(sign, a.raw, b.raw))

    return apply


class Value:
    """Integers wrap, and divide towards zero. Floats are never reordered or fused unasked."""

    def __init__(self, code: "Code", raw: Any) -> None:
        self.code, self.raw = code, raw
        self.lanes: int = getattr(raw.type, "count", 0)
        self.kind = raw.type.element if self.lanes else raw.type
        self.real: bool = not isinstance(self.kind, ir.IntType)

    __add__ = __radd__ = _operator("add", "fadd")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __sub__, __rsub__ = _operator("sub", "fsub"), _operator("sub", "fsub", flipped=True)
    __truediv__, __rtruediv__ = _operator("", "fdiv"), _operator("", "fdiv", flipped=True)
    __floordiv__ = _operator("sdiv")
    __and__, __or__, __xor__ = _operator("and_"), _operator("or_"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    equals, differs = _comparison("=="), _comparison("!=")

    def __invert__(self) -> "Value":
        return self ^ -1

    def __neg__(self) -> "Value":
        return Value(self.code, self.code.builder.fneg(self.raw)) if self.real else 0 - self

    def __abs__(self) -> "Value":
        return self.code.intrinsic("fabs", self) if self.real else (self < 0).pick(-self, self)

    def __bool__(self) -> bool:
        raise TypeError("its value is known only when the kernel runs: use `when` or `pick`")

    def pick(self, yes: Any, no: Any) -> "Value":
        a, b = self.code.alike(yes, no, lanes=self.lanes)
        chosen = self.code.builder.select(self.raw, a.raw, b.raw)
        chosen.set_metadata("unpredictable", self.code.module.add_metadata([]))  # or it may become a branch
        return Value(self.code, chosen)

    def min(self, other: Any) -> "Value":
        return (self < other).pick(self, other)

    def max(self, other: Any) -> "Value":
        return (self > other).pick(self, other)

    def cast(self, how: str, kind: Any) -> "Value":
        """One of LLVM's conversions, lane by lane."""
        wanted = ir.VectorType(kind, self.lanes) if self.lanes else kind
        return Value(self.code, getattr(self.code.builder, how)(self.raw, wanted))

    def viewed(self, kind: Any, lanes: int) -> "Value":
        """The same bits, as another vector."""
        return Value(self.code, self.code.builder.bitcast(self.raw, ir.VectorType(kind, lanes)))

    def floated(self) -> "Value":
        return self.cast("sitofp", FLOAT)

    def whole(self) -> "Value":
        return self.cast("fptosi" if self.real else "zext", INT)

    def upper_product(self, other: "Value") -> "Value":
        """The upper half of the product of two integers, taken as unsigned."""
        a, b = (each.cast("zext", ir.IntType(128)) for each in (self, other))
        return (a * b >> 64).cast("trunc", INT)

    def bits(self) -> "Value":
        """A vector of bits as one integer, the first lane lowest."""
        return Value(self.code, self.code.builder.bitcast(self.raw, ir.IntType(self.lanes)))

    def anywhere(self) -> "Value":
        """Whether a bit, or any of a vector of them, is set."""
        return self.bits().differs(0) if self.lanes else self

    def lowest_bit(self) -> "Value":
        """The place of the lowest bit that is set, or the width."""
        return Value(self.code, self.code.builder.cttz(self.raw, BIT(0)))

    def lane(self, place: int) -> "Value":
        return Value(self.code, self.code.builder.extract_element(self.raw, INT32(place)))

    def shuffled(self, places: Sequence[int], other: "Value | None" = None) -> "Value":
        """Lanes by their places, which run on into `other`, or into zeros."""
        order = ir.Constant(ir.VectorType(INT32, len(places)), list(places))
        second = ir.Constant(self.raw.type, None) if other is None else other.raw
        return Value(self.code, self.code.builder.shuffle_vector(self.raw, second, order))

    def folded(self, join: Callable[["Value", "Value"], "Value"]) -> "Value":
        """All the lanes joined into one value."""
        if self.lanes == 1:
            return self.lane(0)
        half = self.lanes // 2
        return join(self.shuffled(range(half)), self.shuffled(range(half, self.lanes))).folded(join)


class Variable:
    """Read it by calling it. LLVM keeps it in a register."""

    def __init__(self, first: Value) -> None:
        self.code, self.first = first.code, first
        with self.code.builder.goto_entry_block():
            self.place = self.code.builder.alloca(first.raw.type)
        self.set(first)

    def __call__(self) -> Value:
        return Value(self.code, self.code.builder.load(self.place))

    def set(self, value: Any) -> None:
        self.code.builder.store(self.code.alike(value, self.first)[0].raw, self.place)

    def add(self, value: Any) -> None:
        self.set(self() + value)


class Array:
    """Memory at an address. `array[i]` is one item, and `array[i, n]` a vector of n from there."""

    def __init__(self, address: Value, kind: Any = FLOAT) -> None:
        self.code, self.address, self.kind = address.code, address, kind
        self.pointer = self.code.builder.inttoptr(address.raw, POINTER)

    def place(self, index: Any) -> Any:
        return self.code.builder.gep(self.pointer, [self.code.value(index).raw], source_etype=self.kind)

    def __getitem__(self, index: Any) -> Value:
        index, lanes = index if isinstance(index, tuple) else (index, 0)
        kind = ir.VectorType(self.kind, lanes) if lanes else self.kind
        return Value(self.code, self.code.builder.load(self.place(index), typ=kind, align=1))

    def __setitem__(self, index: Any, value: Any) -> None:
        self.code.builder.store(self.code.value(value, self.kind).raw, self.place(index), align=1)


class Record:
    """Named integers at an address, as attributes."""

    def __init__(self, address: Value, names: Sequence[str]) -> None:
        vars(self).update(array=Array(address, INT), names=names)

    def __getattr__(self, name: str) -> Value:
        return self.array[self.names.index(name)]  # type: ignore[index, attr-defined]

    def __setattr__(self, name: str, value: Any) -> None:
        self.array[self.names.index(name)] = value  # type: ignore[index, attr-defined]


class Code:
    """One function being written. Every function takes four integers and returns nothing."""

    SIGNATURE = ir.FunctionType(ir.VoidType(), [INT] * 4)

    def __init__(self, name: str, features: Sequence[str]) -> None:
        self.module, self.features = ir.Module(), features
        self.lanes = (
            8 if "+avx512f" in features else 4
        )  # floats in a register, for loops that scan across one
        function = ir.Function(self.module, self.SIGNATURE, name)
        function.attributes.add("nounwind")
        entry, body = function.append_basic_block(), function.append_basic_block()
        ir.IRBuilder(entry).branch(body)  # the entry is kept for the variables
        self.builder = ir.IRBuilder(body)
        self.arguments = [Value(self, argument) for argument in function.args]

    def text(self) -> str:
        self.builder.ret_void()
        return str(self.module)

    def value(self, given: Any, kind: Any = None) -> Value:
        if isinstance(given, Value):
            return given
        if isinstance(given, range):
            return Value(self, ir.Constant(ir.VectorType(INT, len(given)), list(given)))
        kind = kind or (FLOAT if isinstance(given, float) else INT)
        return Value(self, kind(given if isinstance(kind, ir.IntType) else float(given)))

    def alike(self, *given: Any, lanes: int = 0) -> list[Value]:
        """The operands, with the kind and the lanes of those that have them."""
        known = [each for each in given if isinstance(each, Value)]
        lanes = max([lanes, *(each.lanes for each in known)])
        values = [self.value(each, known[0].kind if known else None) for each in given]
        return [each if each.lanes == lanes else self._spread(each, lanes) for each in values]

    def _spread(self, lone: Value, lanes: int) -> Value:
        if isinstance(lone.raw, ir.Constant):
            return Value(self, ir.Constant(ir.VectorType(lone.kind, lanes), [lone.raw] * lanes))
        empty = ir.Constant(ir.VectorType(lone.kind, lanes), None)
        return Value(self, self.builder.insert_element(empty, lone.raw, INT32(0))).shuffled([0] * lanes)

    def variable(self, first: Any, lanes: int = 0) -> Variable:
        return Variable(self.alike(first, lanes=lanes)[0])

    def call_llvm(self, name: str, result: Any, *arguments: Value) -> Value:
        """Call one of LLVM's own functions by its full name."""
        signature = ir.FunctionType(result, [argument.raw.type for argument in arguments])
        function = self.module.globals.get(name) or ir.Function(self.module, signature, name)
        return Value(self, self.builder.call(function, [argument.raw for argument in arguments]))

    def intrinsic(self, name: str, *given: Any) -> Value:
        first, *others = self.alike(*given)
        suffix = (f"v{first.lanes}" if first.lanes else "") + first.kind.intrinsic_name
        return self.call_llvm(f"llvm.{name}.{suffix}", first.raw.type, first, *others)

    def prefetch(self, array: Array, index: Any) -> None:
        """Start to read an item into the cache. It need not exist."""
        how = (self.value(flag, INT32) for flag in (0, 3, 1))
        self.call_llvm("llvm.prefetch.p0", ir.VoidType(), Value(self, array.place(index)), *how)

    def call(self, address: Value, *arguments: Value) -> None:
        function = self.builder.inttoptr(address.raw, self.SIGNATURE.as_pointer())
        self.builder.call(function, [argument.raw for argument in arguments])

    def when(self, condition: Value, likely: bool | None = None) -> Any:
        return self.builder.if_then(condition.raw, likely)

    def either(self, condition: Value, likely: bool | None = None) -> Any:
        """Gives two contexts: one for where it holds, and one for where it does not."""
        return self.builder.if_else(condition.raw, likely)

    @contextmanager
    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        test, body, after = (self.builder.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(condition().raw, body, after)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(test)
        self.builder.position_at_end(after)

    @contextmanager
    def each(self, start: Any, stop: Any, step: Any = 1) -> Iterator[Value]:
        index = self.variable(start)
        with self.repeat(lambda: index() < stop):
            yield index()
            index.add(step)
