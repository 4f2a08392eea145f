"""From an expression's text to its tree: what each name and each piece of syntax stands for."""

import ast
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, reduce
from typing import TypeVar

from finazsm.errors import suggestion
from finazsm.language import library
from finazsm.language.circles import Circles, Measure, check_nesting, digest, without_state
from finazsm.language.library import Function
from finazsm.language.operators import CALLED, NAMES, Operators, value
from finazsm.language.primitives import SERIES
from finazsm.language.source import ALLOWED, MOST_DEPTH, TOO_DEEP, Source, Spot, in_range
from finazsm.language.terms import Kind, Term, in_power, literal
from finazsm.language.tree import Node

Result = TypeVar("Result")
MOST_READ = 50_000  # parts, over a whole file and each call of a function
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
    ast.Pow: "Write x * x, or sqrt(x)",
    ast.FloorDiv: "Write floor(a / b)",
    ast.Mod: "Write a - b * floor(a / b)",
}


class Scope:
    """What one file's expressions may name."""

    def __init__(
        self,
        params: Collection[str],
        lines: Mapping[str, Source],
        functions: Mapping[str, Function] | None = None,
        zone: str = "UTC",
    ) -> None:
        self.params, self.lines, self.own_functions, self.zone = params, lines, functions or {}, zone
        public = {name: one for name, one in library.functions().items() if not name.startswith("_")}
        self.functions = public | dict(self.own_functions)
        self.measures: dict[str, Measure] = {}
        self.nesting = self.parts_read = 0
        self._begin()

    def _begin(self) -> None:
        self.operators, self.circles = Operators(self.zone), Circles(self.measures)
        self.file = Frame(self, self.lines)
        self.calls: dict[tuple[object, ...], Term] = {}
        self.called: dict[Node, str] = {}  # the library's functions, by the tree that a call became

    def settled(self, read_roots: Callable[[], Result]) -> Result:
        """Read every line and then the roots, as often as it takes to know each line's unit."""
        while True:
            for name in self.lines:
                self.file.line(name)
            roots = read_roots()
            if self.circles.close():
                check_nesting(self.operators.nesting)
                return roots
            self._begin()

    def read(self, source: Source) -> Term:
        return Reader(self.file, source).term(source.parsed)


class Frame:
    """The file's lines, or those of one call of a function."""

    def __init__(
        self,
        scope: Scope,
        lines: Mapping[str, Source],
        arguments: Mapping[str, Term] | None = None,
        function: Function | None = None,
        call: Spot | None = None,
    ) -> None:
        self.scope, self.lines, self.arguments, self.function = scope, lines, arguments or {}, function
        self.call = call  # where the user called into the library, if these lines are the library's
        self.known: dict[str, Term] = {}
        self.open: list[str] = []  # the lines being read, outermost first

    @cached_property
    def key(self) -> str:
        """Equal only where the lines are sure to be equal, in any file."""
        scope = self.scope
        if not self.function:
            functions = [(one.name, one.arguments, one.lines) for one in scope.own_functions.values()]
            return digest(scope.zone, sorted(scope.params), self.lines, functions)
        given = [(term.node, term.kind.name, str(term.power)) for term in self.arguments.values()]
        return digest(scope.zone if self.call else scope.file.key, self.function.name, given)

    def line(self, name: str) -> Term:
        if name not in self.known:
            self.open.append(name)
            self.known[name] = Reader(self, self.lines[name]).term(self.lines[name].parsed)
            self.open.pop()
        return self.known[name]


class Reader:
    def __init__(self, frame: Frame, source: Source) -> None:
        self.frame, self.source, self.scope = frame, source, frame.scope
        self.operators = frame.scope.operators

    def term(self, at: ast.expr) -> Term:
        scope, spot = self.scope, self.frame.call or Spot(self.source, at)
        scope.nesting += 1
        scope.parts_read += 1
        if scope.nesting > MOST_DEPTH:
            spot.refuse(TOO_DEEP)
        if scope.parts_read > MOST_READ:
            spot.refuse(f"with its functions written out, the file is past {MOST_READ:,} parts. Simplify it")
        if isinstance(at, ast.Name) and at.id in self.frame.arguments:
            found = self.frame.arguments[at.id]
        else:
            found = self._term(at, spot)._replace(spot=spot)
        scope.nesting -= 1
        return found

    def _term(self, at: ast.expr, spot: Spot) -> Term:
        apply = self.operators.apply
        match at:
            case ast.Constant(value=bool() as holds):
                return self.operators.above(spot, literal(1, spot), literal(0, spot), swapped=not holds)
            case ast.Constant(value=None):
                return literal(0, spot)._replace(optional=True)
            case ast.Constant(value=str() as text):
                return Term(Node("text", (), text), Kind.TEXT, spot)
            case ast.Constant(value=int() | float() as number):
                if not in_range(Decimal(number)):
                    spot.refuse(f"{spot.quoted} is out of range. Keep numbers within 1e-30 to 1e15")
                is_decimal = number and isinstance(number, float)
                return literal(Fraction(Spot(self.source, at).text) if is_decimal else int(number), spot)
            case ast.Name(id=name):
                return self.name(spot, name)
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords):
                return self.call(spot, name, arguments, bool(keywords))
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return value(self.term(operand))
            case ast.UnaryOp(op=ast.USub() | ast.Not() as sign, operand=operand):
                return apply(spot, "not" if isinstance(sign, ast.Not) else "neg", self.term(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in ARITHMETIC:
                return apply(spot, ARITHMETIC[type(op)], self.term(left), self.term(right))
            case ast.BoolOp(op=joint, values=values):
                return self.joined(spot, type(joint).__name__.lower(), list(map(self.term, values)))
            case ast.Compare(left=left, ops=ops, comparators=rest):
                sides = list(map(self.term, (left, *rest)))
                links = zip(ops, sides, sides[1:], strict=False)
                return self.joined(spot, "and", [self.comparison(spot, *link) for link in links])
            case ast.IfExp(test=test, body=chosen, orelse=otherwise):
                return self.operators.choice(spot, *map(self.term, (test, chosen, otherwise)))
        hint = INSTEAD.get(type(getattr(at, "op", at)), ALLOWED)
        spot.refuse(f"{spot.quoted} is not something that a strategy can say. {hint}")

    def joined(self, spot: Spot, op: str, terms: list[Term]) -> Term:
        return reduce(lambda p, q: self.operators.apply(spot, op, p, q), terms)

    def comparison(self, spot: Spot, op: ast.cmpop, a: Term, b: Term) -> Term:
        above, apply = self.operators.above, self.operators.apply
        if isinstance(op, ast.Eq | ast.NotEq):
            found = apply(spot, "or", above(spot, a, b), above(spot, a, b, swapped=True))
            negated = isinstance(op, ast.Eq)
        elif type(op) in COMPARISONS:
            swapped, negated = COMPARISONS[type(op)]
            found = above(spot, a, b, swapped)
        else:
            spot.refuse("only >, <, >=, <=, == and != compare. Join several with `or`")
        return apply(spot, "not", found) if negated else found

    def home(self, name: str) -> Frame | None:
        """The frame whose line or argument that is."""
        if name in self.frame.lines or name in self.frame.arguments:
            return self.frame
        return self.scope.file if name in self.scope.lines and not self.frame.call else None

    def name(self, spot: Spot, name: str) -> Term:
        scope, params = self.scope, () if self.frame.call else self.scope.params
        if frame := self.home(name):
            if name in frame.open:
                circle = " → ".join([*frame.open[frame.open.index(name) :], name])
                remedy = f"For its value at the bar before, write previous({name}, first)"
                spot.refuse(f"the line {name} uses itself ({circle}). {remedy}")
            return frame.line(name)
        if name in params:
            return Term(Node("param", (), name), Kind.CONSTANT, spot)
        if name in SERIES or name in NAMES:
            return self.operators.name(spot, name)
        if name in CALLED or name in scope.functions:
            spot.refuse(f"{name} is a function. Write it like {self.form(name)}")
        hint = suggestion(
            name, [*SERIES, *NAMES, *params, *scope.lines, *self.frame.lines, *self.frame.arguments]
        )
        spot.refuse(f"unknown name {name!r}. {hint or 'Define it under [params] or [lines]'}")

    @property
    def functions(self) -> Mapping[str, Function]:
        return library.functions() if self.frame.call else self.scope.functions

    def argument_names(self, function: str) -> tuple[str, ...]:
        return CALLED[function] if function in CALLED else self.functions[function].arguments

    def form(self, function: str) -> str:
        return f"{function}({', '.join(self.argument_names(function))})"

    def call(self, spot: Spot, name: str, arguments: list[ast.expr], keywords: bool) -> Term:
        if name not in CALLED and name not in self.functions:
            known = sorted([*CALLED, *self.functions])
            hint = suggestion(name, known) or f"Use {', '.join(known)}"
            if name in NAMES or name in SERIES:
                hint = f"Write {name} without brackets"
            spot.refuse(f"unknown function {name!r}. {hint}")
        if keywords or len(arguments) != len(self.argument_names(name)):
            spot.refuse(f"{spot.quoted} does not fit. Write it like {self.form(name)}, with no keywords")
        if name == "previous":
            return self.previous(spot, *arguments)
        given = list(map(self.term, arguments))
        if name == "money":
            return self.operators.money(*given)
        if name in CALLED:
            return self.operators.apply(spot, name, *given)
        return self.written_out(spot, self.functions[name], given)

    def written_out(self, spot: Spot, function: Function, given: list[Term]) -> Term:
        scope = self.scope
        key = (function, *((term.node, term.kind, term.power, term.optional) for term in given))
        if key not in scope.calls:
            call = spot._replace(function=spot.function or function.name) if function.in_library else None
            arguments = dict(zip(function.arguments, given, strict=True))
            found = Frame(scope, function.lines, arguments, function, call).line(function.name)
            if function.in_library:
                found = in_power(found, 0) if found.kind is Kind.CHOICE else found
                scope.called[found.node] = function.name
            scope.calls[key] = found
        return scope.calls[key]

    def previous(self, spot: Spot, name: ast.expr, given: ast.expr) -> Term:
        if not isinstance(name, ast.Name):
            spot.refuse("previous takes the name of a line. Name it under [lines], or write shift(x, 1)")
        first = without_state(self.term(given), spot.function or "previous")
        value(first)
        self.operators.note(first)

        def read() -> Term:
            value(line := self.term(name))
            self.operators.note(line)
            return line

        key = digest((self.home(name.id) or self.frame).key, name.id)
        return self.scope.circles.previous(spot, key, name.id, first, read)
