"""A strategy with every parameter set, and the program that it makes for one tick size."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from finazsm.errors import BadInput, suggestion
from finazsm.language import lookup
from finazsm.language.definition import Definition
from finazsm.language.primitives import PRIMITIVES, STATE
from finazsm.language.source import LARGEST, refuse
from finazsm.language.tree import (
    NO_FORMULAS,
    NUMBERS,
    Formulas,
    Node,
    Rules,
    bind_all,
    constant,
    first_bar,
    walk,
)
from finazsm.market.bars import Bars
from finazsm.trading.contract import MAX_PERIOD, BothLevels, Sizing, Terms

#: Each fraction's largest value, and its range in words.
FRACTIONS = {
    "trail": (1 - Fraction(1, LARGEST), "above 0 and below 1, like 0.05 for 5 %"),
    "cash_share": (1, "above 0 and at most 1, like 0.1 for a tenth"),
    "equity_share": (100, "above 0 and at most 100, like 0.5 for a half"),
}


@dataclass(frozen=True)
class Program:
    """What an adapter runs. Trees are bound. A fixed size and `fee_bps` are in `Terms`.

    Prices are in ticks, quantities in lots, and money in ticks times lots.
    """

    rules: Rules
    start: int  # nothing is decided before this bar; see `first_decision`
    trail: Fraction | None
    both_levels: BothLevels
    sizing: Sizing
    share: Fraction | None
    cash: int
    formulas: Formulas = NO_FORMULAS
    lot: Fraction = Fraction(1)
    max_positions: int | None = None
    fee_per_lot: Fraction = Fraction(0)
    fee_minimum: Fraction = Fraction(0)

    @property
    def roots(self) -> tuple[Node | None, ...]:
        return (*self.rules, *self.formulas)

    @property
    def has_exits(self) -> bool:
        return bool(self.rules.stop or self.rules.target or self.trail or any(self.formulas[:2]))

    @property
    def has_entries(self) -> bool:
        """Whether it enters by stop or limit orders."""
        return any(self.formulas[2:6])

    @cached_property
    def reads_state(self) -> bool:
        return any(node.op in STATE for node in walk(self.roots))

    def first_decision(self, starts: Mapping[Node, int]) -> int:
        """The asset's bar at which the last value in use becomes defined. `starts` is as for `first_bar`."""
        return max(first_bar(root, starts) for root in self.roots if root) if starts else self.start

    def fee(self, lots: int, price: int, fee_bps: int | Fraction) -> int:
        """Of one fill, to either side."""
        return round(
            max(self.fee_minimum, abs(lots) * (Fraction(price * fee_bps, 10_000) + self.fee_per_lot))
        )


class Frozen(NamedTuple):
    """All that an engine's translation of a strategy depends on, as the key of a cache."""

    definition: Definition
    params: tuple[tuple[str, Any], ...]
    decimals: int  # 0 where the strategy has no amount of money

    def thawed(self) -> "Strategy":
        return Strategy("", dict(self.params), self.definition)


@dataclass(frozen=True)
class Strategy:
    id: str  # a built-in strategy's id, a file's stem, or a name of the user's own
    params: Mapping[str, Any]
    definition: Definition | None = None  # None for a name of the user's own, which has no oracle

    @classmethod
    def of(cls, typed: str, /, **given: Any) -> "Strategy":
        """By name, id or file, with the defaults filled in."""
        id, definition = lookup.find(typed)
        return cls(id, definition.params if definition else {}, definition).tuned(given)

    def tuned(self, given: Mapping[str, Any]) -> "Strategy":
        """With some parameters changed. It refuses those that the rules cannot run with."""
        params = {**self.params, **given}
        if self.definition is not None:
            params = {**self.definition.params, **params}
            for name, value in given.items():
                params[name] = self._number(name, value)
            self._check(params)
        return Strategy(self.id, params, self.definition)

    def _number(self, name: str, value: Any) -> float:
        if name not in (known := self.defined.params):
            hint = suggestion(name, known) or (f"Use {', '.join(known)}." if known else "It has none.")
            raise BadInput(f"{self.id} has no parameter {name!r}. {hint}")
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= LARGEST:
            raise BadInput(f"{self.id}: {name} is {value!r}. Give a number of at most 1e15.")
        return value

    def _check(self, params: dict[str, Any]) -> None:
        definition, built_in = self.defined, self.built_in
        for node, (spot, function) in definition.constants.items():
            value, least = constant(node.value, params), PRIMITIVES[node.op].least_period
            if abs(value) > LARGEST:
                problem = "is past 1e15. Use smaller numbers"
            elif node.op not in NUMBERS and (value % 1 or not least <= value <= MAX_PERIOD):
                why = ", since nothing can read a later bar" if value < 0 == least else ""
                whole = f"a whole number from {least} to {MAX_PERIOD:,}{why}"
                remedy = f"periods that make it {whole}" if spot.function else whole
                problem = f"is {float(value):.15g}. Give {function} {remedy}"
            else:
                if node.op not in NUMBERS and node.value.op == "param":
                    params[node.value.value] = int(value)
                continue
            refuse(self.id if built_in else spot.place, f"{spot.quoted} {problem}")
        for key, tree in (("trail", definition.trail), (definition.sizing, definition.share)):
            if tree and not 0 < constant(tree, params) <= FRACTIONS[key][0]:
                refuse(definition.places[key], f"it is out of range. Give a fraction {FRACTIONS[key][1]}")
        if definition.max_positions and (
            (most := constant(definition.max_positions, params)) % 1 or most < 1
        ):
            refuse(definition.places["max_positions"], "give a whole number, 1 or more")
        for text, condition in definition.require.items():
            if not constant(condition, params):
                raise BadInput(f"{self.id} needs {text}, but has {params}. Change the parameters.")

    @property
    def defined(self) -> Definition:
        if self.definition is None:
            hint = suggestion(self.id, lookup.built_in()) or "`finazsm strategies` lists the built-in ones."
            raise BadInput(f"There is no strategy {self.id!r}. {hint} A file's name ends in .toml.")
        return self.definition

    @property
    def built_in(self) -> bool:
        name = lookup.ids().get(self.id)
        return name is not None and self.definition == lookup.built_in()[name]

    @property
    def title(self) -> str:
        return self.definition.name or self.id if self.definition else self.id

    @property
    def features(self) -> frozenset[str]:
        return self.definition.features if self.definition else frozenset()

    @property
    def lot(self) -> Fraction:
        """The units in each 1 of a fill's quantity."""
        return self.definition.lot if self.definition else Fraction(1)

    def terms(self, usual: Terms) -> Terms:
        """`usual`, with the units and the costs that the file states."""
        if (file := self.definition) is None:
            return usual
        fee_bps = usual.fee_bps if file.fee_bps is None else file.fee_bps
        return replace(usual, quantity=file.units or usual.quantity, fee_bps=fee_bps)

    def under(self, rule: BothLevels) -> "Strategy":
        """The same, but with that rule for a bar that reaches both levels."""
        return replace(self, definition=replace(self.defined, both_levels=rule))

    def check_bars(self, bars: Bars) -> None:
        """Refuse bars on which the rules have no meaning."""
        if self.definition is None:
            return
        if "volume" in self.definition.ops and any(np.isnan(a.volume).any() for a in bars.assets):
            raise BadInput(
                f"{self.id} reads the volume, and some of these bars have none. Use data that has."
            )
        if self.definition.keeps_cash and self.definition.cash * 10**bars.decimals % 1:
            raise BadInput(f"{self.id}'s cash has more than the data's {bars.decimals} decimals. Round it.")
        for name, place in self.definition.symbols.items():
            _check_known(place, "symbol", name, bars.symbols, "Give several assets, with that among them")
        for name, place in self.definition.columns.items():
            for symbol, asset in zip(bars.symbols or ("",), bars.assets, strict=True):
                whose = f"{symbol} has" if symbol else "The data has"
                _check_known(place, "column", name, asset.columns, f"{whose} no other columns than its bars")

    def frozen(self, decimals: int) -> Frozen:
        file = self.defined
        has_money = file.keeps_cash or "money" in file.ops or file.fee_per_unit or file.fee_minimum
        return Frozen(file, tuple(self.params.items()), decimals if has_money else 0)

    def program(self, decimals: int) -> Program:
        file, params = self.defined, self.params
        roots, count = bind_all(file.roots, params, decimals), len(file.rules)
        return Program(
            Rules(*roots[:count]),
            max([first_bar(root) for root in roots if root]),
            Fraction(constant(file.trail, params)) if file.trail else None,
            file.both_levels,
            file.sizing,
            Fraction(constant(file.share, params)) if file.share else None,
            file.starting_cash(decimals),
            Formulas(*roots[count:]),
            file.lot,
            int(constant(file.max_positions, params)) if file.max_positions else None,
            file.fee_per_unit and file.fee_per_unit * 10**decimals,
            file.fee_minimum and file.fee_minimum * 10**decimals / file.lot,
        )


def _check_known(place: str, what: str, name: str, known: Collection[str], if_none: str) -> None:
    if name not in known:
        some = f"Use one of the data's: {', '.join(list(known)[:12])}" if known else if_none
        refuse(place, f"unknown {what} {name[:60]!r}. {suggestion(name, known) or some}")
