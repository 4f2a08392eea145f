"""A part of an expression with its unit, and the arithmetic of units.

A unit is a power of price. A tree holds a value of a positive power in ticks to that power. It holds one of a
negative power in the data's currency, since 1 / close in ticks would be lost in the margin of a comparison.
"""

from collections.abc import Sequence
from enum import Enum, auto
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

from finazsm.language.source import MOST_DEPTH, MOST_NODES, TOO_DEEP, Spot
from finazsm.language.tree import Node

Power = int | Fraction
MOST_POWER = 8


class Kind(Enum):
    VALUE = auto()  # in a known power of price
    CONSTANT = auto()  # a constant tree of literals and params, which takes its neighbour's unit
    CHOICE = auto()  # a line made of constants alone, like `1 if c else 2`; likewise
    PENDING = auto()  # it holds a `previous` of a line whose unit is not known yet, and will be read again
    CONDITION = auto()
    TEXT = auto()


ADAPTABLE = (Kind.CONSTANT, Kind.CHOICE, Kind.PENDING)


class Term(NamedTuple):
    node: Node
    kind: Kind
    spot: Spot
    power: Power = 0
    size: int = 1
    depth: int = 1
    state: str = ""  # a name of the trade's state that it reads
    optional: bool = False  # whether it may be None

    @property
    def what(self) -> str:
        if self.kind is Kind.VALUE:
            return {0: "a plain number", 1: "a price"}.get(self.power, f"a price to the power {self.power}")  # type: ignore[arg-type]
        return {Kind.CONDITION: "a condition", Kind.TEXT: "text"}.get(self.kind, "a number")


def _in_ticks(power: Power) -> Power:
    """The power of ticks in which a tree holds a value of that power of price."""
    return power if power > 0 else 0


def literal(number: int | Fraction, spot: Spot) -> Term:
    return Term(Node("literal", (), number), Kind.CONSTANT, spot)


def make(
    spot: Spot,
    op: str,
    kind: Kind,
    *args: Term,
    power: Power = 0,
    value: Any = None,
    inner: Term | None = None,
) -> Term:
    """A node over `args`. `inner` is a term that its `value` holds."""
    parts = (*args, inner) if inner else args
    size, depth = 1 + sum(part.size for part in parts), 1 + max((part.depth for part in parts), default=0)
    if depth > MOST_DEPTH:
        spot.refuse(TOO_DEEP)
    if size > MOST_NODES:
        spot.refuse(f"it has more than {MOST_NODES:,} parts, named lines and functions included. Simplify it")
    if not -MOST_POWER <= power <= MOST_POWER or power.denominator > MOST_POWER:
        spot.refuse(f"{spot.quoted} is a price to the power {power}. Use ratios like close / open")
    state = next((part.state for part in parts if part.state), "")
    return Term(Node(op, tuple(part.node for part in args), value), kind, spot, power, size, depth, state)


def in_power(term: Term, power: Power) -> Term:
    """A term that takes its neighbour's unit, as a value of that power. Any other stays as it is."""
    if term.kind not in ADAPTABLE:
        return term
    if term.kind is Kind.CONSTANT:
        term = term._replace(node=Node("money" if power == 1 else "number", (), term.node))
        if power == 1:
            return term._replace(kind=Kind.VALUE, power=1)
    return rescaled(term, _in_ticks(power))._replace(kind=Kind.VALUE, power=power, optional=term.optional)


def rescaled(term: Term, by: Power) -> Term:
    """Multiplied by the ticks in one unit of currency, to the power `by`."""
    if not by:
        return term
    spot, one = term.spot, in_power(literal(1, term.spot), 1)
    factor = reduce(lambda a, b: make(spot, "*", Kind.VALUE, a, b), [one] * abs(by.numerator))
    for _ in range(by.denominator.bit_length() - 1):
        factor = make(spot, "sqrt", Kind.VALUE, factor)
    return make(spot, "*" if by > 0 else "/", term.kind, term, factor, power=term.power)


def alike(spot: Spot, terms: Sequence[Term]) -> tuple[list[Term], Kind, Power]:
    """The arguments of a sum, a comparison or the like in one unit, with their kind and power."""
    powers = {term.power for term in terms if term.kind is Kind.VALUE}
    if len(powers) > 1:
        each = " and ".join(f"{term.spot.quoted} is {term.what}" for term in terms)
        spot.refuse(f"{each}. Put like beside like; money(x) makes a price of a plain number")
    kind = Kind.VALUE if powers else _unsettled(terms)
    power = powers.pop() if powers else 0
    return [in_power(term, power) for term in terms], kind, power


def _unsettled(terms: Sequence[Term]) -> Kind:
    return Kind.PENDING if any(term.kind is Kind.PENDING for term in terms) else Kind.CHOICE


def multiplied(spot: Spot, op: str, terms: Sequence[Term], exponents: Sequence[Power]) -> Term:
    """A product, a quotient or a root, which raises each of its arguments to one of `exponents`."""
    kind = _unsettled(terms)
    if kind is Kind.CHOICE and any(term.kind is Kind.VALUE for term in terms):
        kind = Kind.VALUE
    terms = [in_power(term, 0) for term in terms]
    power = sum(term.power * exponent for term, exponent in zip(terms, exponents, strict=True))
    held = sum(_in_ticks(term.power) * exponent for term, exponent in zip(terms, exponents, strict=True))
    if kind is Kind.PENDING:
        power = held = 0
    return rescaled(make(spot, op, kind, *terms, power=power), _in_ticks(power) - held)


def in_currency(spot: Spot, op: str, term: Term, keeps_unit: bool) -> Term:
    """`floor` or `log`, whose values would otherwise depend on the size of a tick."""
    held = _in_ticks(term.power)
    found = make(spot, op, term.kind, rescaled(term, -held), power=term.power if keeps_unit else 0)
    return rescaled(found, held) if keeps_unit else found._replace(kind=Kind.VALUE)


def as_number(term: Term) -> Term:
    """A condition as 1 or 0."""
    if term.kind is not Kind.CONDITION:
        return term
    one, zero = (in_power(literal(number, term.spot), 0) for number in (1, 0))
    return make(term.spot, "if", Kind.VALUE, term, one, zero)


def as_condition(term: Term) -> Term:
    """The reverse."""
    return make(term.spot, ">", Kind.CONDITION, in_power(term, 0), in_power(literal(0, term.spot), 0))
