"""What a strategy file says, checked and parsed. docs/reference/strategies.md describes the format."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, lru_cache, partial
from typing import Any

from finazsm.language import library, operators
from finazsm.language.expression import Scope
from finazsm.language.operators import CALLED, Constant
from finazsm.language.primitives import PRIMITIVES, SERIES, STATE
from finazsm.language.source import Source, refuse
from finazsm.language.tables import CONDITIONS as CONDITIONS
from finazsm.language.tables import RULE, Tables
from finazsm.language.terms import Kind, Term, in_power
from finazsm.language.tree import NUMBERS, Formulas, Node, Rules, walk
from finazsm.trading.contract import BothLevels, Sizing

MOST_BYTES = 64 << 10


@dataclass(frozen=True)
class Definition:
    """What a file says, whatever its params are set to."""

    text: str
    both_levels: BothLevels
    name: str = field(compare=False)
    id: str = field(compare=False)  # counts only in the catalog's own files
    timezone: str = field(compare=False)
    dates: str = field(compare=False)  # "own", or "shared" for only the stamps that all assets have
    params: Mapping[str, float] = field(compare=False)  # the defaults
    grid: Mapping[str, Sequence[float]] = field(compare=False)  # a list as typed, or a range
    require: Mapping[str, Node] = field(compare=False)  # by text
    rules: Rules = field(compare=False)  # templates
    formulas: Formulas = field(compare=False)  # likewise
    trail: Node | None = field(compare=False)  # a constant tree
    share: Node | None = field(compare=False)  # likewise; None where `formulas.size` gives it
    max_positions: Node | None = field(compare=False)  # likewise
    sizing: Sizing = field(compare=False)
    cash: Fraction = field(compare=False)  # in the data's currency
    lot: Fraction = field(compare=False)
    units: int | None = field(compare=False)  # in lots. None where the file does not say
    fee_bps: int | Fraction | None = field(compare=False)  # with slippage; likewise
    fee_per_unit: Fraction = field(compare=False)  # in the data's currency
    fee_minimum: Fraction = field(compare=False)
    constants: Mapping[Node, Constant] = field(compare=False)
    called: Mapping[Node, str] = field(compare=False)  # the library's functions, by the tree of each call
    places: Mapping[str, str] = field(compare=False)  # of the trail, the share and max_positions, by key
    columns: Mapping[str, str] = field(compare=False)  # the place of each that the rules read, by name
    symbols: Mapping[str, str] = field(compare=False)  # likewise

    @property
    def roots(self) -> tuple[Node | None, ...]:
        return (*self.rules, *self.formulas)

    @cached_property
    def features(self) -> frozenset[str]:
        """What an engine must be able to do, beyond evaluating lines."""
        rules, formulas = self.rules, self.formulas
        used = {
            "short": rules.short,
            "stop": rules.stop,
            "target": rules.target,
            "trail": self.trail,
            "stop_price": formulas.stop_price,
            "target_price": formulas.target_price,
            "stop_entry": formulas.long_stop or formulas.short_stop,
            "limit_entry": formulas.long_limit or formulas.short_limit,
            "state": not self.ops.isdisjoint(STATE),
            str(self.sizing): self.sizing is not Sizing.UNITS,
            "size_formula": formulas.size,
            "lot": self.lot != 1,
            "resize": formulas.resize,
            "max_positions": self.max_positions,
            "fee_per_unit": self.fee_per_unit,
            "fee_minimum": self.fee_minimum,
        }
        return frozenset(name for name, given in used.items() if given)

    @cached_property
    def primitives(self) -> frozenset[str]:
        """Those that an engine must have to evaluate the lines. The trade's state is a feature."""
        ops = {"number" if node.op in NUMBERS else node.op for node in walk(self.roots, inside=True)}
        return frozenset(ops.difference(STATE))

    @cached_property
    def ops(self) -> frozenset[str]:
        """Every operator in the templates, and every function of the library that they call."""
        nodes = walk(self.roots, inside=True)
        return frozenset(op for node in nodes for op in (node.op, self.called.get(node)) if op)

    @cached_property
    def keeps_cash(self) -> bool:
        return self.sizing is not Sizing.UNITS or not self.ops.isdisjoint(("cash", "equity"))

    @property
    def has_both_levels(self) -> bool:
        """Whether a bar may reach two orders that cancel each other: a stop and a target, or two entries."""
        rules, formulas = self.rules, self.formulas
        exits = (rules.stop or self.trail or formulas.stop_price) and (rules.target or formulas.target_price)
        return bool(exits or (rules.long and rules.short and any(formulas[2:6])))

    def starting_cash(self, decimals: int) -> int:
        """In ticks times lots; 0 where nothing depends on it."""
        return math.floor(self.cash * 10**decimals / self.lot) if self.keeps_cash else 0


@lru_cache(256)
def parse(text: str, origin: str = "the strategy") -> Definition:
    """`origin` names the file in messages."""
    return _File(text, origin).definition()


class _File(Tables):
    scope: Scope

    def source(self, key: str, text: Any, example: str) -> Source:
        return Source(self.string(key, text, example), partial(self.place, key))

    def term(self, table: str, name: str) -> Term | None:
        """An expression, or a bare number."""
        if name not in self.top[table]:
            return None
        key, given = f"{table}.{name}", self.top[table][name]
        text = given if isinstance(given, str) else repr(self.number(key, given))
        self.scope.operators.note(found := self.scope.read(self.source(key, text, "2 * atr(14)")))
        return found

    def condition(self, table: str, name: str) -> Node | None:
        if name not in self.top[table]:
            return None
        found = self.scope.read(self.source(key := f"{table}.{name}", self.top[table][name], RULE))
        if found.kind not in (Kind.CONDITION, Kind.PENDING):
            self.refuse(key, f"it is {found.what}, not a condition. Compare it with > or <")
        return found.node

    def price(self, table: str, name: str) -> Node | None:
        if not (found := self.term(table, name)):
            return None
        is_distance = name in Rules._fields
        if (found := in_power(found, 1)).power != 1:
            wanted = (
                'a distance in price, like "2 * atr(14)"' if is_distance else 'a price, like "0.97 * close"'
            )
            self.refuse(f"{table}.{name}", f"it is {found.what}. Give {wanted}")
        return (operators.value(found) if is_distance else found).node

    def constant(self, table: str, name: str, wanted: str = "a fraction like 0.05") -> Node | None:
        if (found := self.term(table, name)) and operators.value(found).kind is not Kind.CONSTANT:
            self.refuse(f"{table}.{name}", f"give {wanted}, or a param's name")
        return found.node if found else None

    def size(self) -> tuple[Node | None, Node | None]:
        """The share, if it is a constant; or else the size's formula, if there is one."""
        sizing = self.sizing
        if sizing is Sizing.CASH_SHARE:
            return self.constant("size", sizing), None
        if sizing is Sizing.UNITS and not isinstance(self.top["size"].get(sizing), str):
            return None, None
        given = self.term("size", sizing)
        assert given
        if (found := operators.value(given)).kind is Kind.CONSTANT and sizing is Sizing.EQUITY_SHARE:
            return found.node, None
        # A number over a price, as in 10_000 / close, is an amount of currency over a price.
        if (found := in_power(found, 0)).power not in ((0, -1) if sizing is Sizing.UNITS else (0,)):
            remedy = 'Give a plain number, like "0.01 * equity / atr(14)"'
            self.refuse(f"size.{sizing}", f"it is {found.what}. {remedy}")
        return None, found.node

    def requirement(self, text: Any) -> Node:
        found = self.scope.read(self.source("require", text, "fast < slow"))
        waiting = [found.node]
        for node in waiting:
            if found.kind is not Kind.CONDITION or not (
                node.op == "number" or (node.op != "money" and PRIMITIVES[node.op].exactly)
            ):
                self.refuse("require", 'each must be a condition on the params alone, like "fast < slow"')
            waiting += node.args
        return found.node

    def expressions(self) -> dict[str, Any]:
        """The fields of the definition that are trees."""
        required, (share, size) = self.top.get("require", []), self.size()
        priority = self.term("size", "priority")
        return {
            "rules": Rules(
                *(self.condition("rules", name) for name in CONDITIONS),
                *(self.price("exits", name) for name in ("stop", "target")),
            ),
            "formulas": Formulas(
                **{name: self.price("exits", name) for name in ("stop_price", "target_price")},
                **{name: self.price("entries", name) for name in self.top["entries"]},
                size=size,
                resize=self.condition("size", "resize"),
                priority=in_power(operators.value(priority), 0).node if priority else None,
            ),
            "require": {
                str(text): self.requirement(text)
                for text in (required if isinstance(required, list) else [required])
            },
            "trail": self.constant("exits", "trail"),
            "share": share,
            "max_positions": self.constant("size", "max_positions", "a whole number"),
        }

    def cash(self, named: Mapping[Node, str]) -> Fraction:
        if (cash := self.amount("size", "cash", 0)) <= 0:
            remedy = "a positive starting balance. Under [size], give one like cash = 100_000"
            if "cash" in self.top["size"] or self.sizing is not Sizing.UNITS:
                key = "cash" if "cash" in self.top["size"] else self.sizing
                self.refuse(f"size.{key}", f"a share needs {remedy}")
            for node, place in named.items():
                if node.op in ("cash", "equity"):
                    refuse(place, f"{node.op} needs {remedy}")
        return cash

    def definition(self) -> Definition:
        top, zone = self.top, self.zone()
        params = {n: self.number(f"params.{n}", v) for n, v in self.names("params", SERIES).items()}
        texts = self.names("lines", {*SERIES, *params}).items()
        lines = {name: self.source(f"lines.{name}", text, "ema(close, 20)") for name, text in texts}
        functions = library.own_functions(
            top["functions"], lambda form: self.place(f"functions.{form}"), CALLED
        )
        self.only(top["grid"], params or ["a name from [params]"], "grid.")
        self.scope = scope = Scope(params, lines, functions, zone)
        self.check_keys()
        trees = scope.settled(self.expressions)
        spots = scope.operators.named | scope.operators.nesting
        used = walk([*trees["rules"], *trees["formulas"]], inside=True)
        named = {node: spots[node].place for node in used if node in spots}
        if (lot := self.amount("size", "lot", 1)) <= 0:
            self.refuse("size.lot", "give the step of a size, above 0, like 0.0001")
        keys = (("exits", "trail"), ("size", self.sizing), ("size", "max_positions"))
        both_levels = top["exits"].get("both_levels", BothLevels.STOP_FIRST)
        return Definition(
            text=self.text,
            both_levels=BothLevels(self.choice("exits.both_levels", both_levels, tuple(BothLevels))),
            name=self.string("name", top["name"], "My strategy") if "name" in top else "",
            id=self.string("id", top["id"], "P01") if "id" in top else "",
            timezone=zone,
            dates=self.choice("dates", top.get("dates", "own"), ("own", "shared")),
            params=params,
            grid={name: self.axis(f"grid.{name}", given) for name, given in top["grid"].items()},
            **trees,
            sizing=self.sizing,
            cash=self.cash(named),
            lot=lot,
            units=self.lots(lot),
            fee_bps=self.fee_bps(),
            fee_per_unit=self.fee("fee_per_unit"),
            fee_minimum=self.fee("fee_minimum"),
            constants=scope.operators.constants,
            called=scope.called,
            places={str(key): self.place(f"{table}.{key}") for table, key in keys if key in top[table]},
            columns={node.value: place for node, place in named.items() if node.op == "column"},
            symbols={node.value.where: place for node, place in named.items() if node.op == "of"},
        )
