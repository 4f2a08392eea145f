"""The lines that `previous` looks back at: finding their units, and what they may not hold.

A line's unit may depend on its own `previous`, so a file is read again until every such unit is known.
"""

from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import NamedTuple

from finazsm.language.source import Spot
from finazsm.language.terms import ADAPTABLE, Kind, Power, Term, as_condition, as_number, in_power, make
from finazsm.language.tree import ON_OTHER_BARS, Line, Node, walk

MOST_LINES, MOST_NESTED = 100, 6
NESTING = (*ON_OTHER_BARS, "rank")
Measure = tuple[Kind, Power]


class Use(NamedTuple):
    line: Line
    key: str  # of the line, whatever its unit
    measure: Measure
    spot: Spot
    read: Callable[[], Term]


def digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:24]


def without_state(term: Term, function: str) -> Term:
    if term.state:
        term.spot.refuse(
            f"{term.state} is the trade's state, which cannot stand inside {function}. "
            f"Give {function} only what depends on the market"
        )
    return term


class Circles:
    """The uses of `previous` in one reading. `measures` has the units that earlier readings found."""

    def __init__(self, measures: dict[str, Measure]) -> None:
        self.measures = measures
        self.uses: list[Use] = []
        self.lines: dict[str, Line] = {}

    def previous(self, spot: Spot, key: str, name: str, first: Term, read: Callable[[], Term]) -> Term:
        """`read` gives the line, and is called only once no other line is half read."""
        kind, power = first.kind, first.power
        if kind in ADAPTABLE:
            kind, power = self.measures.get(key, (Kind.PENDING, 0))
        if (line := self.lines.get(full_key := digest(key, kind.name, str(power)))) is None:
            line = self.lines[full_key] = Line(full_key, name)
            self.uses.append(Use(line, key, (kind, power), spot, read))
            if len(self.uses) > MOST_LINES:
                spot.refuse(f"`previous` looks back at more than {MOST_LINES} lines. Simplify the file")
        found = make(spot, "previous", kind, in_power(as_number(first), power), power=power, value=line)
        return as_condition(found._replace(kind=Kind.VALUE)) if kind is Kind.CONDITION else found

    def close(self) -> bool:
        """Give each line its tree. If some unit was not known, learn what can be, and return False."""
        terms = [without_state(use.read(), use.spot.function or "previous") for use in self.uses]
        for use, term in zip(self.uses, terms, strict=True):
            use.line.tree = in_power(as_number(term), use.measure[1]).node
        pending = [pair for pair in zip(self.uses, terms, strict=True) if pair[0].measure[0] is Kind.PENDING]
        if not pending:
            for use, term in zip(self.uses, terms, strict=True):
                _check_unit(use, term)
            return True
        found = {
            use.key: (Kind.CHOICE if term.kind is Kind.CONSTANT else term.kind, term.power)
            for use, term in pending
            if term.kind is not Kind.PENDING
        }
        self.measures |= found or dict.fromkeys(
            _self_contained([use for use, _ in pending]), (Kind.CHOICE, 0)
        )
        return False


def _self_contained(uses: list[Use]) -> list[str]:
    """The keys of the lines that wait only for each other. They are made of constants alone."""
    lines = {use.line for use in uses}
    needs = {
        line: lines & {node.value for node in walk([line.tree], inside=True) if node.op == "previous"}
        for line in lines
    }
    return [use.key for use in uses if all(use.line in needs[other] for other in needs[use.line])]


def _check_unit(use: Use, line: Term) -> None:
    kind, power = use.measure
    if (line.kind is not Kind.CONDITION and kind is Kind.CONDITION) or (
        line.kind not in ADAPTABLE and line.power != power
    ):
        use.spot.refuse(
            f"{use.line.name} is {line.what}, but its value at the bar before is taken as "
            f"{line._replace(kind=kind, power=power).what}. Give previous a first value of that unit"
        )


def check_nesting(spots: Mapping[Node, Spot]) -> None:
    """Of each `on`, `of` and `rank`, which are worked out on whole series, from the innermost outwards."""
    inside: dict[Node, list[Node]] = {}
    for node, spot in spots.items():
        tree = node.args[0] if node.args else node.value.tree
        inside[node] = [part for part in walk([tree], inside=True) if part.op in NESTING]
        if node in inside[node]:
            spot.refuse(f"a circle of lines passes through {node.op}. Keep the circle inside it, or outside")
        if node.op == "on" and (across := [part.op for part in inside[node] if part.op != "on"]):
            spot.refuse(f"{across[0]} cannot stand inside on. Put on inside {across[0]}")
    depths: dict[Node, int] = {}
    for node in sorted(inside, key=lambda node: len(inside[node])):
        depths[node] = 1 + max((depths[part] for part in inside[node]), default=0)
        if depths[node] > MOST_NESTED:
            spots[node].refuse(f"on, of and rank are nested more than {MOST_NESTED} deep. Simplify it")
