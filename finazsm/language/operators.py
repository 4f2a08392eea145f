"""The term that each primitive and each built-in name makes of its arguments."""

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from finazsm.errors import suggestion
from finazsm.language.circles import without_state
from finazsm.language.primitives import CLOCK_FIELDS, PRIMITIVES, SERIES, STATE, Unit
from finazsm.language.source import Spot
from finazsm.language.terms import (
    Kind,
    Power,
    Term,
    alike,
    as_condition,
    as_number,
    in_currency,
    in_power,
    literal,
    make,
    multiplied,
)
from finazsm.language.tree import Clock, Inner, Node, Period

#: The names that a file's own params and lines may hide.
NAMES = ("tick", *CLOCK_FIELDS, *STATE)
DAY = 24 * 60
PERIODS: dict[str, str | int] = {"hour": 60, "day": DAY} | {
    p: p for p in ("week", "month", "quarter", "year")
}
EXPONENTS: dict[Unit, tuple[Power, ...]] = {
    Unit.PRODUCT: (1, 1),
    Unit.QUOTIENT: (1, -1),
    Unit.ROOT: (Fraction(1, 2),),
}
#: The primitives that are written as names, numbers or operators.
NOT_CALLED = {*SERIES, *STATE, "number", "calendar", "+", "-", "*", "/", "neg", ">", "and", "or", "not", "if"}
#: The names of the arguments of each of the others, and of `money`, which only changes a unit.
CALLED = {
    op: (*row.arguments, *filter(None, [row.period]))
    for op, row in PRIMITIVES.items()
    if op not in NOT_CALLED
} | {
    "previous": ("name", "first"),
    "first_of": ("period",),
    "last_of": ("period",),
    "column": ("name",),
    "money": ("x",),
    "on": ("period", "x"),
    "of": ("symbol", "x"),
}


class Constant(NamedTuple):
    """Where a number or a period stands in its file, for a message about its value."""

    spot: Spot
    function: str = ""  # the one that a period is given to


def level(term: Term) -> Term:
    """A value that may be None."""
    if term.kind is Kind.TEXT:
        term.spot.refuse(
            f"{term.spot.quoted} is text. Put a price or a number here, or a name without quotes"
        )
    return as_number(term)


def value(term: Term) -> Term:
    if term.optional:
        term.spot.refuse(
            f"{term.spot.quoted} may be None, which only the level of an order may be. "
            "Keep None for the last step, like `0.97 * entry_price if bars_held > 0 else None`"
        )
    return level(term)


def condition(term: Term) -> Term:
    if term.kind is Kind.PENDING:
        return as_condition(term)
    if term.kind is not Kind.CONDITION:
        term.spot.refuse(f"{term.spot.quoted} is {term.what}, not a condition. Compare it with > or <")
    return term


def _text(term: Term, example: str) -> str:
    if term.kind is not Kind.TEXT:
        term.spot.refuse(f"{term.spot.quoted} is {term.what}. Give text in quotes, like '{example}'")
    return term.node.value


def _keeping_conditions(terms: Sequence[Term], build: Callable[..., Term]) -> Term:
    """What only moves or chooses its values gives a condition of conditions."""
    found = build(*map(as_number, terms))
    kinds = {term.kind for term in terms}
    return (
        as_condition(found) if Kind.CONDITION in kinds and kinds <= {Kind.CONDITION, Kind.PENDING} else found
    )


class Operators:
    """One reading's terms, with the spots of those that later checks may have to name."""

    def __init__(self, zone: str) -> None:
        self.zone = zone
        self.constants: dict[Node, Constant] = {}  # by the node that holds one
        self.nesting: dict[Node, Spot] = {}  # each `on`, `of` and `rank`
        self.named: dict[Node, Spot] = {}  # each name of the state, and each column

    def name(self, spot: Spot, name: str) -> Term:
        if name == "tick":
            return in_power(literal(1, spot), 0)._replace(power=1)
        if name in CLOCK_FIELDS:
            return make(spot, "calendar", Kind.VALUE, value=Clock(name, self.zone))
        found = make(spot, name, Kind.VALUE, power=int(PRIMITIVES[name].unit is Unit.PRICE))
        if name not in STATE:
            return found
        self.named.setdefault(found.node, spot)
        return found._replace(state=name)

    def note(self, *terms: Term) -> None:
        """Constants that become leaves of the tree, and so must stay within a float's range."""
        for term in terms:
            if term.kind is Kind.CONSTANT and term.node.op != "literal":
                self.constants.setdefault(Node("number", (), term.node), Constant(term.spot))

    def choice(self, spot: Spot, test: Term, *branches: Term) -> Term:
        def chosen(*numbers: Term) -> Term:
            parts, kind, power = alike(spot, list(map(level, numbers)))
            return make(spot, "if", kind, condition(test), *parts, power=power)

        self.note(*branches)
        return _keeping_conditions(branches, chosen)._replace(optional=any(one.optional for one in branches))

    def money(self, term: Term) -> Term:
        """A plain number as an amount of the data's currency."""
        self.note(term)
        if (term := value(term)).power:
            term.spot.refuse(f"{term.spot.quoted} is {term.what} already. Give money a plain number")
        return in_power(term._replace(kind=Kind.CHOICE) if term.kind is Kind.VALUE else term, 1)

    def above(self, spot: Spot, a: Term, b: Term, swapped: bool = False) -> Term:
        self.note(a, b)
        sides, *_ = alike(spot, [value(a), value(b)])
        return make(spot, ">", Kind.CONDITION, *(sides[::-1] if swapped else sides))

    def apply(self, spot: Spot, op: str, *given: Term) -> Term:
        row, typed = PRIMITIVES[op], spot.function or op
        if row.on_conditions:
            terms = [condition(without_state(term, typed) if row.lag else term) for term in given]
            return make(spot, op, Kind.CONDITION, *terms)
        if row.period:
            return self._window(spot, op, *given)
        if not row.exactly:
            return self._reading(spot, op, *given) if given else self.name(spot, op)
        terms = list(map(value, given))
        if all(term.kind is Kind.CONSTANT for term in terms):
            return make(spot, op, Kind.CONSTANT, *terms)
        self.note(*terms)
        if row.unit in EXPONENTS:
            return multiplied(spot, op, terms, EXPONENTS[row.unit])
        if op in ("floor", "log"):
            return in_currency(spot, op, terms[0], row.unit is Unit.SAME)
        terms, kind, power = alike(spot, terms)
        return make(spot, op, kind, *terms, power=power)

    def _window(self, spot: Spot, op: str, x: Term, period: Term) -> Term:
        row, typed = PRIMITIVES[op], spot.function or op
        if period.kind is not Kind.CONSTANT or period.optional:
            period.spot.refuse(f"{typed}'s {row.period} must be made of numbers and params")
        if value(without_state(x, typed)).kind is Kind.CONSTANT:
            x.spot.refuse(f"{typed} needs a series first, like {typed}(close, 20)")

        def over(x: Term) -> Term:
            kind, power = (x.kind, x.power) if row.unit is Unit.SAME else (Kind.VALUE, 0)
            found = make(spot, op, kind, x, power=power, value=period.node, inner=period)
            self.constants.setdefault(found.node, Constant(period.spot, typed))
            return found

        return _keeping_conditions([x], over) if op == "shift" else over(as_number(x))

    def _period(self, term: Term) -> Period:
        text = _text(term, "day")
        found = re.fullmatch(r"([0-9]{1,4})([mh])", text)
        minutes = int(found[1]) * (60 if found[2] == "h" else 1) if found else 0
        if text not in PERIODS and not 1 <= minutes <= DAY:
            known = f"Use {', '.join(PERIODS)}, or minutes or hours up to a day, like 5m and 4h"
            term.spot.refuse(f"unknown period {text[:60]!r}. {suggestion(text, PERIODS) or known}")
        return Period(PERIODS.get(text, minutes), self.zone)

    def _reading(self, spot: Spot, op: str, *given: Term) -> Term:
        """The primitives that read more than this asset's own prices."""
        if op in ("first_of", "last_of"):
            return as_condition(make(spot, op, Kind.VALUE, value=self._period(given[0])))
        if op == "column":
            found = make(spot, op, Kind.VALUE, value=_text(given[0], "signal"))
            self.named.setdefault(found.node, given[0].spot)
            return found
        self.note(x := without_state(given[-1], spot.function or op))
        value(x)

        def elsewhere(x: Term) -> Term:
            (x,), kind, power = alike(spot, [x])
            if op == "rank":
                found = make(spot, op, Kind.VALUE, x)
            else:
                where = self._period(given[0]) if op == "on" else _text(given[0], "SPY")
                found = make(spot, op, kind, power=power, value=Inner(where, x.node), inner=x)
            self.nesting.setdefault(found.node, spot)
            return found

        return elsewhere(as_number(x)) if op == "rank" else _keeping_conditions([x], elsewhere)
