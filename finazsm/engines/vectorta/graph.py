"""From a strategy's trees to lines. What trees or candidates share becomes one line."""

from collections.abc import Callable, Mapping
from itertools import permutations
from operator import itemgetter
from typing import Any, TypeVar

from finazsm.engines.vectorta import indicators
from finazsm.engines.vectorta.conditions import Above, Crossed
from finazsm.engines.vectorta.indicators import Ema, Highest, Lead, RoughStddev, Stddev
from finazsm.engines.vectorta.lines import Extreme, Line, Pointwise, Series, Sum
from finazsm.language.primitives import PRIMITIVES, SERIES, row_for
from finazsm.language.tree import NUMBERS, Node, bound_value
from finazsm.runtime.arrays import POINTWISE
from finazsm.trading.contract import TIE

Params = Mapping[str, float]
Maker = Callable[[Params], Line]
Made = TypeVar("Made", bound=Line)


class Graph:
    def __init__(self, decimals: int, leads: bool = False) -> None:
        """With `leads`, a difference of two emas is one line. A sweep does better to share each ema."""
        self.decimals, self.leads = decimals, leads
        self.made: dict[tuple[Any, ...], Any] = {}
        self.serial: dict[Line, int] = {}
        self.makers: dict[Node, tuple[Maker, frozenset[str]]] = {}

    def maker(self, node: Node) -> Maker:
        """For a template or a bound tree. Each part is bound once for each setting of its own params."""
        return self._maker(node)[0]

    def _maker(self, node: Node) -> tuple[Maker, frozenset[str]]:
        if node in self.makers:
            return self.makers[node]
        parts, template = [self._maker(argument) for argument in node.args], isinstance(node.value, Node)
        names = frozenset(_params(node.value) if template else ()).union(*[own for _, own in parts])
        key: Callable[[Params], Any] = itemgetter(*names) if names else lambda _: None
        lines: dict[Any, Line] = {}
        translate = row_for(node.op, OPERATORS)

        def make(params: Params) -> Line:
            if (line := lines.get(setting := key(params))) is None:
                value = bound_value(node, params, self.decimals) if template else node.value
                line = lines[setting] = translate(self, node.op, value, *[part(params) for part, _ in parts])
            return line

        self.makers[node] = make, names
        return make, names

    def _one(self, kind: type[Made], *arguments: Any) -> Made:
        if (line := self.made.get(key := (kind, *arguments))) is None:
            line = self.made[key] = kind(*arguments)
            self.serial[line] = len(self.serial)
        return line

    def _pointwise(self, op: str, value: None, *lines: Line) -> Line:
        return self._one(Pointwise, op, *lines)

    def _indicator(self, op: str, period: int, x: Line) -> Line:
        if period == 1 and op != "rsi":  # which some kernels refuse
            return self._sum((x, INDICATORS[op].follows))
        return self._one(INDICATORS[op], x, period)

    def _shift(self, op: str, bars: int, x: Line) -> Line:
        if isinstance(x, Highest):
            return self._one(type(x), x.line, x.period, x.shift + bars)
        return self._one(indicators.Shift, x, bars) if bars else x

    def _true_range(self, op: str, value: None) -> Line:
        return self._one(indicators.TrueRange, *[self._one(Series, name) for name in PRIMITIVES[op].columns])

    def _extreme(self, op: str, value: None, *lines: Line) -> Line:
        return self._one(Extreme, op, *sorted(lines, key=lambda line: not line.weight))

    def _product(self, op: str, value: None, a: Line, b: Line) -> Line:
        for line, factor in (a, b), (b, a):
            if type(factor) is Sum and not factor.terms:
                return self._sum((line, factor.constant), (factor, 0))
        return self._one(Pointwise, op, a, b)

    def _quotient(self, op: str, value: None, a: Line, b: Line) -> Line:
        if type(b) is Sum and not b.terms:
            return self._sum((a, 1 / b.constant if abs(b.constant) > TIE else 0), (b, 0))
        return self._one(Pointwise, op, a, b)

    def _terms(self, *parts: tuple[Line, float]) -> tuple[dict[Line, float], float, int]:
        """Multiples of lines that are no sums themselves, a constant, and the first defined bar."""
        terms: dict[Line, float] = {}
        constant, first = 0.0, 0
        for part, times in parts:
            first = max(first, part.first)
            if type(part) is Sum:
                constant += times * part.constant
                for line, own in part.terms:
                    terms[line] = terms.get(line, 0) + times * own
            else:
                terms[part] = terms.get(part, 0) + times
        if self.leads:
            self._pair_emas(terms)
        return terms, constant, first

    def lead(self, fast: Line, slow: Line) -> Line | None:
        """The first less the second as one line, where VectorTA has a kernel for that."""
        if type(fast) is not Ema or type(slow) is not Ema or fast.line is not slow.line:
            return None
        fits = fast.period < slow.period <= Lead.LONGEST
        return self._one(Lead, fast.line, fast.period, slow.period) if fits else None

    def _pair_emas(self, terms: dict[Line, float]) -> None:
        for fast, slow in permutations([line for line in terms if type(line) is Ema], 2):
            if terms[fast] == -terms[slow] != 0 and (lead := self.lead(fast, slow)):
                terms[lead] = terms.get(lead, 0) + terms[fast]
                terms[fast] = terms[slow] = 0

    def _sum(self, *parts: tuple[Line, float]) -> Sum:
        terms, constant, first = self._terms(*parts)
        return self._one(Sum, self._ordered(terms), constant, first)

    def _ordered(self, terms: dict[Line, float]) -> tuple[tuple[Line, float], ...]:
        """In the same order whichever way a difference is written, and as `added` likes them."""
        used = [term for term in terms.items() if term[1]]
        used.sort(key=lambda term: (abs(term[1]) == 1, self.serial[term[0]]))
        return tuple(used)

    def _above(self, a: Line, b: Line) -> Line:
        terms, constant, first = self._terms((a, 1), (b, -1))
        for line in [line for line in terms if type(line) is Stddev]:
            terms[self._one(RoughStddev, line.line, line.period)] = terms.pop(line)
        ordered = self._ordered(terms)
        if below := bool(ordered) and ordered[0][1] < 0:
            ordered, constant = tuple([(line, -times) for line, times in ordered]), -constant
        return self._one(Above, self._one(Sum, ordered, constant, first), below)


INDICATORS: dict[str, type[indicators.Indicator]] = {
    "sma": indicators.Sma,
    "wma": indicators.Wma,
    "mean_dev": indicators.MeanDeviation,
    "ema": Ema,
    "rma": indicators.Rma,
    "rsi": indicators.Rsi,
    "stddev": Stddev,
    "highest": Highest,
    "lowest": indicators.Lowest,
}
#: From the graph, the operator, its node's value and its arguments' lines, to its own line. Later rows
#: replace the array evaluator's: sums and multiples of lines are gathered into one `Sum`.
OPERATORS: dict[str, Callable[..., Line]] = {
    **dict.fromkeys(POINTWISE, Graph._pointwise),
    **dict.fromkeys(INDICATORS, Graph._indicator),
    **dict.fromkeys(SERIES, lambda graph, op, _: graph._one(Series, op)),
    **dict.fromkeys(NUMBERS, lambda graph, op, value: graph._one(Sum, (), value, 0)),
    **dict.fromkeys(("min", "max"), Graph._extreme),
    "+": lambda graph, op, _, a, b: graph._sum((a, 1), (b, 1)),
    "-": lambda graph, op, _, a, b: graph._sum((a, 1), (b, -1)),
    "neg": lambda graph, op, _, x: graph._sum((x, -1)),
    "*": Graph._product,
    "/": Graph._quotient,
    "shift": Graph._shift,
    "true_range": Graph._true_range,
    ">": lambda graph, op, _, a, b: graph._above(a, b),
    "crossed": lambda graph, op, _, condition: graph._one(Crossed, condition),
}


def _params(constant: Node) -> list[str]:
    if constant.op == "param":
        return [constant.value]
    parts = [*constant.args, *([constant.value] if isinstance(constant.value, Node) else [])]
    return [name for part in parts for name in _params(part)]
