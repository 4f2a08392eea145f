"""A strategy with every parameter set, and the program that it makes for one tick size."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from finazsm.errors import BadInput, suggestion
from finazsm.language import lookup
from finazsm.language.definition import Definition
from finazsm.language.expression import LARGEST
from finazsm.language.primitives import PRIMITIVES
from finazsm.language.tree import NUMBERS, Rules, bind, constant, first_bar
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
    """What an adapter runs. Trees are bound, and money is in ticks. Units and the fee are in `Terms`."""

    rules: Rules
    start: int  # nothing is decided before this bar, where the last value in use becomes defined
    trail: Fraction | None
    both_levels: BothLevels
    sizing: Sizing
    share: Fraction | None
    cash: int

    @property
    def has_exits(self) -> bool:
        return bool(self.rules.stop or self.rules.target or self.trail)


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
        for node, (place, text, function) in definition.constants.items():
            value, place = constant(node.value, params), self.id if built_in else place
            if abs(value) > LARGEST:
                raise BadInput(f"{place}: {text} is past 1e15. Use smaller numbers.")
            if node.op in NUMBERS:
                continue
            least = PRIMITIVES[node.op].least_period
            if value % 1 or not least <= value <= MAX_PERIOD:
                why = ", since nothing can read a later bar" if value < 0 == least else ""
                raise BadInput(
                    f"{place}: {text} is {float(value):.15g}. "
                    f"Give {function} a whole number from {least} to {MAX_PERIOD:,}{why}."
                )
            if node.value.op == "param":
                params[node.value.value] = int(value)
        for key, place in definition.fractions.items():
            tree, (most, allowed) = definition.trail if key == "trail" else definition.share, FRACTIONS[key]
            if tree and not 0 < constant(tree, params) <= most:
                raise BadInput(f"{place}: it is out of range. Give a fraction {allowed}.")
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
        if self.definition.share and self.definition.cash * 10**bars.decimals % 1:
            raise BadInput(f"{self.id}'s cash has more than the data's {bars.decimals} decimals. Round it.")

    def frozen(self, decimals: int) -> Frozen:
        file = self.defined
        return Frozen(file, tuple(self.params.items()), decimals if file.share or "money" in file.ops else 0)

    def program(self, decimals: int) -> Program:
        definition, params = self.defined, self.params
        rules = Rules(*[root and bind(root, params, decimals) for root in definition.rules])
        return Program(
            rules,
            max([first_bar(root) for root in rules if root]),
            Fraction(constant(definition.trail, params)) if definition.trail else None,
            definition.both_levels,
            definition.sizing,
            Fraction(constant(definition.share, params)) if definition.share else None,
            math.floor(definition.cash * 10**decimals) if definition.share else 0,
        )
