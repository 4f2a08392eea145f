"""From an expression's text to its tree. Python's parser reads the text, and nothing ever runs it."""

import ast
import warnings
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from functools import reduce
from typing import NamedTuple, NoReturn

from finazsm.errors import BadInput, suggestion
from finazsm.language.tree import SERIES, WINDOWED, Node

MOST_CHARACTERS, MOST_NODES, MOST_DEPTH = 2_000, 500, 40  # the last two with named lines written out
LARGEST = 10**15
FUNCTIONS = {
    **dict.fromkeys(WINDOWED, ("x", "period")),
    "atr": ("period",),
    "shift": ("x", "bars"),
    "abs": ("x",),
    **dict.fromkeys(("min", "max", "crossed_above", "crossed_below"), ("a", "b")),
}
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
        self.constants: dict[Node, tuple[str, str]] = {}  # by the node that holds one: its place and text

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
        size, depth = 1 + sum(part.size for part in parts), 1 + max(part.depth for part in parts)
        if depth > MOST_DEPTH:
            self.too_deep(at)
        if size > MOST_NODES:
            self.refuse(at, f"it has more than {MOST_NODES} parts, named lines included. Simplify it")
        for argument in args:
            if argument.node.op in ("number", "money"):
                self.scope.constants.setdefault(argument.node, (self.place(at), "a constant"))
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
                typed = Fraction(self.source(at)) if number and isinstance(number, float) else int(number)
                return Term(Node("literal", (), typed), Type.CONSTANT)
            case ast.Name(id=name):
                return self.name(at, name)
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords):
                return self.call(at, name, [] if keywords else arguments)
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self.value(operand)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return self.make(at, "neg", (inner := self.value(operand)).type, inner)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self.make(at, "not", Type.CONDITION, self.condition(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in ARITHMETIC:
                return self.arithmetic(at, ARITHMETIC[type(op)], left, right)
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
            return Term(Node(name), Type.PLAIN if name == "volume" else Type.PRICE)
        if name in scope.params:
            return Term(Node("param", (), name), Type.CONSTANT)
        if name in scope.open:
            circle = " → ".join([*scope.open[scope.open.index(name) :], name])
            self.refuse(at, f"the line {name} uses itself ({circle}). Write it from other lines")
        if name in scope.lines:
            return scope.line(name)
        if name in FUNCTIONS:
            self.refuse(at, f"{name} is a function. Write it like {name}({', '.join(FUNCTIONS[name])})")
        hint = suggestion(name, [*SERIES, *scope.params, *scope.lines])
        self.refuse(at, f"unknown name {name!r}. {hint or 'Define it under [params] or [lines]'}")

    def joined(self, at: ast.expr, op: str, terms: list[Term]) -> Term:
        return reduce(lambda p, q: self.make(at, op, Type.CONDITION, p, q), terms)

    def alike(self, at: ast.expr, left: ast.expr, right: ast.expr, a: Term, b: Term) -> tuple[Term, Term]:
        """Two sides of a sum or a comparison, as one type."""
        a, b = a.beside(b.type), b.beside(a.type)
        if a.type is not b.type:
            both = f"{self.quoted(left)} is {a.type} and {self.quoted(right)} is {b.type}"
            self.refuse(at, f"{both}. Put a price beside a price, and a plain number beside a plain one")
        return a, b

    def arithmetic(self, at: ast.expr, op: str, left: ast.expr, right: ast.expr) -> Term:
        a, b = self.value(left), self.value(right)
        if a.type is b.type is Type.CONSTANT:
            return self.make(at, op, Type.CONSTANT, a, b)
        if op not in ("*", "/"):
            a, b = self.alike(at, left, right, a, b)
            return self.make(at, op, a.type, a, b)
        a, b = a.beside(Type.PLAIN), b.beside(Type.PLAIN)
        power = (a.type is Type.PRICE) + (b.type is Type.PRICE) * (1 if op == "*" else -1)
        if power not in (0, 1):
            what = "a price times a price" if op == "*" else "a plain number divided by a price"
            self.refuse(at, f"{self.quoted(at)} is {what}, which has no unit. Use a ratio like close / open")
        return self.make(at, op, Type.PRICE if power else Type.PLAIN, a, b)

    def above(self, at: ast.expr, left: ast.expr, right: ast.expr, swap: bool) -> Term:
        a, b = self.alike(at, left, right, self.value(left), self.value(right))
        return self.make(at, ">", Type.CONDITION, *((b, a) if swap else (a, b)))

    def comparison(self, at: ast.expr, op: ast.cmpop, left: ast.expr, right: ast.expr) -> Term:
        if type(op) not in COMPARISONS:
            self.refuse(at, "only >, <, >= and <= compare. For equality, write a >= b and a <= b")
        swap, negate = COMPARISONS[type(op)]
        above = self.above(at, left, right, swap)
        return self.make(at, "not", Type.CONDITION, above) if negate else above

    def call(self, at: ast.expr, name: str, arguments: list[ast.expr]) -> Term:
        if name not in FUNCTIONS:
            hint = suggestion(name, FUNCTIONS) or f"Use {', '.join(FUNCTIONS)}"
            self.refuse(at, f"unknown function {name!r}. {hint}")
        if len(arguments) != len(FUNCTIONS[name]):
            form = f"{name}({', '.join(FUNCTIONS[name])})"
            self.refuse(at, f"{self.quoted(at)} does not fit. Write it like {form}, with no keywords")
        if name in ("min", "max"):
            return self.arithmetic(at, name, arguments[0], arguments[1])
        if name.startswith("crossed"):
            above = self.above(at, arguments[0], arguments[1], swap=name == "crossed_below")
            return self.make(at, "crossed", Type.CONDITION, above)
        if name == "abs":
            return self.make(at, name, (inner := self.value(arguments[0])).type, inner)
        *inputs, length = map(self.value, arguments)
        if length.type is not Type.CONSTANT:
            self.refuse(arguments[-1], f"{name}'s {FUNCTIONS[name][-1]} must be made of numbers and params")
        if inputs and inputs[0].type is Type.CONSTANT:
            self.refuse(arguments[0], f"{name} needs a series first, like {name}(close, 20)")
        type = Type.PLAIN if name == "rsi" else inputs[0].type if inputs else Type.PRICE
        found = self.make(at, name, type, *inputs, value=length)
        self.scope.constants.setdefault(found.node, (self.place(arguments[-1]), self.quoted(arguments[-1])))
        return found
