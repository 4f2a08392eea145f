"""From an expression's text to its tree. Python's parser reads the text, and nothing ever runs it."""

import ast
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from functools import reduce
from typing import NamedTuple, NoReturn

from finazsm.errors import BadInput, suggestion
from finazsm.language import library
from finazsm.language.primitives import PRIMITIVES, SERIES, Unit
from finazsm.language.tree import NUMBERS, Node

MOST_CHARACTERS, MOST_NODES, MOST_DEPTH = 2_000, 500, 40  # the last two with named lines written out
LARGEST = 10**15
#: The primitives that are written as names, numbers or operators. The others are written as calls.
NOT_CALLED = {*SERIES, "number", "+", "-", "*", "/", "neg", ">", "and", "or", "not"}
ARITHMETIC: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
#: Whether the sides swap, and whether the answer is negated, to write each comparison with `>`.
COMPARISONS: dict[type, tuple[bool, bool]] = {
    ast.Gt: (False, False),
    ast.Lt: (True, False),
    ast.GtE: (True, True),
    ast.LtE: (False, True),
}
INSTEAD: dict[type, str] = {
    ast.BitAnd: "Write `and`",
    ast.BitOr: "Write `or`",
    ast.Invert: "Write `not`",
    ast.Subscript: "For an earlier bar, write shift(x, n)",
}
ALLOWED = "Use numbers, names, + - * /, > < >= <=, and, or, not, and calls like ema(close, 20)"


class Type(StrEnum):
    PRICE = "a price"
    PLAIN = "a plain number"
    CONSTANT = "a constant"  # a price or a plain number, as its neighbour is
    CONDITION = "a condition"


class Term(NamedTuple):
    node: Node
    type: Type
    size: int = 1
    depth: int = 1

    def beside(self, other: Type) -> "Term":
        """A constant as a leaf of the tree, in the data's currency if `other` is a price."""
        if self.type is not Type.CONSTANT:
            return self
        priced = other is Type.PRICE
        leaf = Node("money" if priced else "number", (), self.node)
        return self._replace(node=leaf, type=Type.PRICE if priced else Type.PLAIN)


class Constant(NamedTuple):
    """Where a number or a period stands in its file, for a message about its value."""

    place: str
    text: str
    function: str = ""  # the one that a period is given to


def functions() -> dict[str, tuple[str, ...]]:
    """The names of each function's arguments."""
    called = {op: row for op, row in PRIMITIVES.items() if op not in NOT_CALLED}
    primitives = {op: (*row.arguments, *filter(None, [row.period])) for op, row in called.items()}
    return primitives | {name: function.arguments for name, function in library.functions().items()}


def in_range(number: Decimal) -> bool:
    return number.is_finite() and (not number or Decimal(1) / LARGEST**2 <= number.copy_abs() <= LARGEST)


def refuse(place: str, problem: str) -> NoReturn:
    raise BadInput(f"{place}: {problem}{'' if problem.endswith('?') else '.'}") from None


class Scope:
    """What one file's expressions may name. `place` turns a key, like rules.long, into words."""

    def __init__(self, params: Collection[str], lines: Mapping[str, str], place: Callable[[str], str]):
        self.params, self.lines, self.place = params, lines, place
        self.known: dict[str, Term] = {}
        self.open: list[str] = []  # the lines being read, outermost first
        self.nesting = 0
        self.constants: dict[Node, Constant] = {}  # by the node that holds one
        self.functions = functions()
        self.called: dict[Node, str] = {}  # the library's functions, by the tree that a call became

    def read(self, key: str, text: str) -> Term:
        return Reader(self, key, text).read()

    def line(self, name: str) -> Term:
        if name not in self.known:
            self.open.append(name)
            self.known[name] = self.read(f"lines.{name}", self.lines[name])
            self.open.pop()
        return self.known[name]


class Reader:
    def __init__(self, scope: Scope, key: str, text: str) -> None:
        self.scope, self.key, self.text = scope, scope.place(key), " ".join(text.split())

    def read(self) -> Term:
        if len(self.text) > MOST_CHARACTERS:
            self.refuse(0, f"it is longer than {MOST_CHARACTERS:,} characters. Shorten it")
        if "#" in self.text:
            self.refuse(self.text.index("#"), "an expression cannot hold a comment. Put it after the quotes")
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = ast.parse(self.text, mode="eval").body
        except (SyntaxError, ValueError) as error:
            at = max((getattr(error, "offset", 0) or len(self.text)) - 1, 0)
            self.refuse(at, f"{getattr(error, 'msg', error)}. {ALLOWED}")
        except (RecursionError, MemoryError):
            self.too_deep(0)
        return self.term(parsed)

    def place(self, at: ast.expr | int) -> str:
        column = at if isinstance(at, int) else len(self.text.encode()[: at.col_offset].decode())
        return f"{self.key}, character {column + 1}"

    def refuse(self, at: ast.expr | int, problem: str) -> NoReturn:
        refuse(self.place(at), problem)

    def too_deep(self, at: ast.expr | int) -> NoReturn:
        self.refuse(at, f"it is nested more than {MOST_DEPTH} deep, named lines included. Simplify it")

    def source(self, at: ast.expr) -> str:
        return self.text.encode()[at.col_offset : at.end_col_offset].decode()

    def quoted(self, at: ast.expr) -> str:
        text = self.source(at)
        return f"`{text if len(text) <= 60 else text[:59] + '…'}`"

    def make(self, at: ast.expr, op: str, type: Type, *args: Term, value: Term | None = None) -> Term:
        parts = (*args, value) if value else args
        size, depth = 1 + sum(part.size for part in parts), 1 + max((part.depth for part in parts), default=0)
        if depth > MOST_DEPTH:
            self.too_deep(at)
        if size > MOST_NODES:
            self.refuse(at, f"it has more than {MOST_NODES} parts, named lines included. Simplify it")
        for argument in args:
            if argument.node.op in NUMBERS:
                self.scope.constants.setdefault(argument.node, Constant(self.place(at), "a constant"))
        return Term(Node(op, tuple(a.node for a in args), value and value.node), type, size, depth)

    def term(self, at: ast.expr) -> Term:
        self.scope.nesting += 1
        if self.scope.nesting > MOST_DEPTH:
            self.too_deep(at)
        found = self._term(at)
        self.scope.nesting -= 1
        return found

    def _term(self, at: ast.expr) -> Term:
        match at:
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                if not in_range(Decimal(number)):
                    self.refuse(at, f"{self.quoted(at)} is out of range. Keep numbers within 1e-30 to 1e15")
                in_library = self.source(at).endswith(")")  # where its place is that of the call
                digits = repr(number) if in_library else self.source(at)
                typed = Fraction(digits) if number and isinstance(number, float) else int(number)
                return Term(Node("literal", (), typed), Type.CONSTANT)
            case ast.Name(id=name):
                return self.name(at, name)
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords):
                return self.call(at, name, arguments, bool(keywords))
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self.value(operand)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return self.primitive(at, "neg", operand)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self.primitive(at, "not", operand)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in ARITHMETIC:
                return self.primitive(at, ARITHMETIC[type(op)], left, right)
            case ast.BoolOp(op=joint, values=values):
                return self.joined(at, type(joint).__name__.lower(), [self.condition(one) for one in values])
            case ast.Compare(left=left, ops=ops, comparators=rest):
                chain = zip(ops, (left, *rest), rest, strict=False)
                return self.joined(at, "and", [self.comparison(at, *link) for link in chain])
        hint = INSTEAD.get(type(getattr(at, "op", at)), ALLOWED)
        self.refuse(at, f"{self.quoted(at)} is not something that a strategy can say. {hint}")

    def value(self, at: ast.expr) -> Term:
        if (found := self.term(at)).type is Type.CONDITION:
            self.refuse(at, f"{self.quoted(at)} is a condition. Put a price or a number here")
        return found

    def condition(self, at: ast.expr) -> Term:
        if (found := self.term(at)).type is not Type.CONDITION:
            self.refuse(at, f"{self.quoted(at)} is {found.type}, not a condition. Compare it with > or <")
        return found

    def name(self, at: ast.expr, name: str) -> Term:
        scope = self.scope
        if name in SERIES:
            return self.primitive(at, name)
        if name in scope.params:
            return Term(Node("param", (), name), Type.CONSTANT)
        if name in scope.open:
            circle = " → ".join([*scope.open[scope.open.index(name) :], name])
            self.refuse(at, f"the line {name} uses itself ({circle}). Write it from other lines")
        if name in scope.lines:
            return scope.line(name)
        if name in scope.functions:
            self.refuse(at, f"{name} is a function. Write it like {self.form(name)}")
        hint = suggestion(name, [*SERIES, *scope.params, *scope.lines])
        self.refuse(at, f"unknown name {name!r}. {hint or 'Define it under [params] or [lines]'}")

    def joined(self, at: ast.expr, op: str, terms: list[Term]) -> Term:
        return reduce(lambda p, q: self.make(at, op, Type.CONDITION, p, q), terms)

    def comparison(self, at: ast.expr, op: ast.cmpop, left: ast.expr, right: ast.expr) -> Term:
        if type(op) not in COMPARISONS:
            self.refuse(at, "only >, <, >= and <= compare. For equality, write a >= b and a <= b")
        swap, negate = COMPARISONS[type(op)]
        sides = self.alike(at, (left, right), [self.value(left), self.value(right)])
        above = self.make(at, ">", Type.CONDITION, *(sides[::-1] if swap else sides))
        return self.make(at, "not", Type.CONDITION, above) if negate else above

    def form(self, function: str) -> str:
        return f"{function}({', '.join(self.scope.functions[function])})"

    def call(self, at: ast.expr, name: str, arguments: list[ast.expr], keywords: bool) -> Term:
        if name not in (known := self.scope.functions):
            hint = suggestion(name, known) or f"Use {', '.join(known)}"
            self.refuse(at, f"unknown function {name!r}. {hint}")
        if keywords or len(arguments) != len(known[name]):
            self.refuse(
                at, f"{self.quoted(at)} does not fit. Write it like {self.form(name)}, with no keywords"
            )
        if name in PRIMITIVES:
            return self.primitive(at, name, *arguments)
        found = self._term(library.functions()[name].written_out(at, arguments))
        self.scope.called[found.node] = name
        return found

    def primitive(self, at: ast.expr, op: str, *given: ast.expr) -> Term:
        row = PRIMITIVES[op]
        terms = list(map(self.condition if row.on_conditions else self.value, given))
        if row.exactly and all(term.type is Type.CONSTANT for term in terms):
            return self.make(at, op, Type.CONSTANT, *terms)
        typed = self.source(at).partition("(")[0].strip() or op  # the library's function, if `op` is in one
        period = terms.pop() if row.period else None
        if period and period.type is not Type.CONSTANT:
            self.refuse(given[-1], f"{typed}'s {row.period} must be made of numbers and params")
        if period and terms and terms[0].type is Type.CONSTANT:
            self.refuse(given[0], f"{typed} needs a series first, like {typed}(close, 20)")
        if row.unit in (Unit.PRODUCT, Unit.QUOTIENT):
            terms = [term.beside(Type.PLAIN) for term in terms]
            type = self.product(at, row.unit, *terms)
        else:
            terms = self.alike(at, given, terms)
            type = terms[0].type if row.unit is Unit.SAME else Type[row.unit.name]
        found = self.make(at, op, type, *terms, value=period)
        if period:
            place = Constant(self.place(given[-1]), self.quoted(given[-1]), typed)
            self.scope.constants.setdefault(found.node, place)
        return found

    def alike(self, at: ast.expr, given: Sequence[ast.expr], terms: list[Term]) -> list[Term]:
        """The arguments of a sum, a comparison or the like, with their constants in the others' unit."""
        unit = next((term.type for term in terms if term.type is not Type.CONSTANT), Type.PLAIN)
        terms = [term.beside(unit) for term in terms]
        if len({term.type for term in terms}) > 1:
            each = " and ".join(
                f"{self.quoted(one)} is {t.type}" for one, t in zip(given, terms, strict=False)
            )
            self.refuse(at, f"{each}. Put a price beside a price, and a plain number beside a plain one")
        return terms

    def product(self, at: ast.expr, unit: Unit, a: Term, b: Term) -> Type:
        power = (a.type is Type.PRICE) + (b.type is Type.PRICE) * (1 if unit is Unit.PRODUCT else -1)
        if power not in (0, 1):
            what = "a price times a price" if power > 1 else "a plain number divided by a price"
            self.refuse(at, f"{self.quoted(at)} is {what}, which has no unit. Use a ratio like close / open")
        return Type.PRICE if power else Type.PLAIN
