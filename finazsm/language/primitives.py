"""The table of primitives: every operator that a strategy's tree can hold.

The parser takes each function's form and unit from here. The oracle, runtime/arrays.py and
runtime/stream.py evaluate the rows. Functions that can be written with these are in library.toml, and
the formulas are in docs/reference/expressions.md.
"""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Context
from enum import Enum, auto
from fractions import Fraction
from typing import Any, TypeVar

from finazsm.trading.contract import TIE

Row = TypeVar("Row")
EXACT_TIE = Fraction(repr(TIE))
_DIGITS = Context(prec=50)


class Unit(Enum):
    """What a primitive's result is."""

    PRICE = auto()
    PLAIN = auto()
    CONDITION = auto()
    SAME = auto()  # as its arguments, which must all have one unit
    PRODUCT = auto()  # of its two arguments' units
    QUOTIENT = auto()
    ROOT = auto()  # half its argument's power of price


@dataclass(frozen=True)
class Primitive:
    unit: Unit
    arguments: tuple[str, ...] = ()  # their names, as messages show them
    on_conditions: bool = False  # whether the arguments are conditions, and not values
    period: str | None = None  # the name of a last argument that counts bars, and is the node's `value`
    least_period: int = 1
    lag: int = 0  # its first bar is the latest of its arguments', plus its period, plus this
    columns: tuple[str, ...] = ()  # those of the bars that it reads itself
    exactly: Callable[..., Any] | None = None  # its value on constants, where it has one


def _window(unit: Unit = Unit.SAME, lag: int = -1) -> Primitive:
    return Primitive(unit, ("x",), period="period", lag=lag)


def _quotient(a: Fraction, b: Fraction) -> Fraction | int:
    return Fraction(a) / b if abs(b) > EXACT_TIE else 0


def _root(x: Fraction) -> Fraction | int:
    return Fraction(_DIGITS.divide(x.numerator, x.denominator).sqrt(_DIGITS)) if x > 0 else 0


def _logarithm(x: Fraction) -> Fraction | int:
    return Fraction(_DIGITS.divide(x.numerator, x.denominator).ln(_DIGITS)) if x > EXACT_TIE else 0


PRICES = ("open", "high", "low", "close")
SERIES = (*PRICES, "volume")
CLOCK_FIELDS = ("year", "month", "day", "weekday", "hour", "minute")
#: The trade's state at a close. It stands only under pointwise operators.
STATE = ("position", "held", "entry_price", "best_price", "bars_held", "equity", "cash")
_ONE, _TWO = ("x",), ("a", "b")

PRIMITIVES: dict[str, Primitive] = {
    **{name: Primitive(Unit.PRICE, columns=(name,)) for name in PRICES},  # in ticks
    "volume": Primitive(Unit.PLAIN, columns=("volume",)),
    "true_range": Primitive(Unit.PRICE, columns=("high", "low", "close")),  # high - low at the first bar
    "number": Primitive(Unit.PLAIN),  # the node's `value`, in ticks where it stands for a price
    "+": Primitive(Unit.SAME, _TWO, exactly=operator.add),
    "-": Primitive(Unit.SAME, _TWO, exactly=operator.sub),
    "*": Primitive(Unit.PRODUCT, _TWO, exactly=operator.mul),
    "/": Primitive(Unit.QUOTIENT, _TWO, exactly=_quotient),  # 0 where abs(b) <= TIE
    "neg": Primitive(Unit.SAME, _ONE, exactly=operator.neg),
    "abs": Primitive(Unit.SAME, _ONE, exactly=abs),
    "min": Primitive(Unit.SAME, _TWO, exactly=min),
    "max": Primitive(Unit.SAME, _TWO, exactly=max),
    "sqrt": Primitive(Unit.ROOT, _ONE, exactly=_root),  # 0 of a negative
    "log": Primitive(Unit.PLAIN, _ONE, exactly=_logarithm),  # 0 where x <= TIE
    "floor": Primitive(Unit.SAME, _ONE, exactly=lambda x: math.floor(x + EXACT_TIE)),
    "if": Primitive(Unit.SAME, ("condition", *_TWO), exactly=lambda holds, a, b: a if holds else b),
    "sma": _window(),
    "wma": _window(),
    "mean_dev": _window(),
    "ema": _window(),
    "rma": _window(),
    "rsi": _window(Unit.PLAIN, lag=0),
    "stddev": _window(),
    "highest": _window(),
    "lowest": _window(),
    "shift": Primitive(Unit.SAME, _ONE, period="bars", least_period=0),
    # On series it is a - b > TIE. The parser writes the other comparisons with this one and `not`.
    ">": Primitive(Unit.CONDITION, _TWO, exactly=operator.gt),
    "and": Primitive(Unit.CONDITION, _TWO, on_conditions=True, exactly=operator.and_),
    "or": Primitive(Unit.CONDITION, _TWO, on_conditions=True, exactly=operator.or_),
    "not": Primitive(Unit.CONDITION, _ONE, on_conditions=True, exactly=operator.not_),
    # It holds at this bar, and did not at the bar before.
    "crossed": Primitive(Unit.CONDITION, ("condition",), on_conditions=True, lag=1),
    # The records that these hold as their `value` are in tree.py.
    "previous": Primitive(Unit.SAME, ("first",)),  # a Line
    "calendar": Primitive(Unit.PLAIN),  # a Clock
    "first_of": Primitive(Unit.PLAIN),  # a Period. It is 1 or 0
    "last_of": Primitive(Unit.PLAIN),  # likewise
    "column": Primitive(Unit.PLAIN),  # the column's name
    "on": Primitive(Unit.SAME),  # an Inner, on the bars of a Period
    "of": Primitive(Unit.SAME),  # an Inner, on the bars of a symbol
    "rank": Primitive(Unit.PLAIN, _ONE),
    **dict.fromkeys(("position", "held", "bars_held"), Primitive(Unit.PLAIN)),
    **dict.fromkeys(("entry_price", "best_price", "equity", "cash"), Primitive(Unit.PRICE)),
}
#: Those whose first bar depends on the data.
STARTS_WITH_DATA = frozenset({"column", "on", "of"})
CONDITIONS = frozenset(op for op, primitive in PRIMITIVES.items() if primitive.unit is Unit.CONDITION)
#: Those that look back over a period: the indicators, and `shift`.
WINDOWS = frozenset(op for op, primitive in PRIMITIVES.items() if primitive.period)


class UnknownOperator(NotImplementedError):
    """A tree holds an operator that an evaluator has no row for."""


def row_for(op: str, table: Mapping[str, Row]) -> Row:
    """An evaluator's row for an operator."""
    try:
        return table[op]
    except KeyError:
        raise UnknownOperator(f"There is no operator {op!r} here, only {', '.join(table)}.") from None
