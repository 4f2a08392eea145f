"""A strategy file's text, checked and parsed. docs/strategies.md describes the format."""

import keyword
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NoReturn

from finazsm.errors import BadInput, suggestion
from finazsm.language.expression import Constant, Scope, Term, Type, in_range, refuse
from finazsm.language.primitives import PRIMITIVES, SERIES
from finazsm.language.tree import NUMBERS, Node, Rules, exact, walk
from finazsm.trading.contract import MAX_QUANTITY, BothLevels, Sizing

MOST_BYTES = 64 << 10
MOST_BPS = 10_000
CONDITIONS = Rules._fields[:4]
#: Each table's keys. None: the user names them.
TABLES: dict[str, tuple[str, ...] | None] = {
    "params": None,
    "grid": None,
    "lines": None,
    "rules": CONDITIONS,
    "exits": ("stop", "target", "trail", "both_levels"),
    "size": (*Sizing, "cash"),
    "costs": ("fee_bps", "slippage_bps"),
}
TOP = ("name", "id", "require")
RULE = "close > sma(close, 20)"


@dataclass(frozen=True)
class Definition:
    """What a file says, whatever its params are set to."""

    text: str
    both_levels: BothLevels
    name: str = field(compare=False)
    id: str = field(compare=False)  # counts only in the catalog's own files
    params: Mapping[str, float] = field(compare=False)  # the defaults
    grid: Mapping[str, Sequence[float]] = field(compare=False)  # a list as typed, or a range
    require: Mapping[str, Node] = field(compare=False)  # by text
    rules: Rules = field(compare=False)  # templates
    trail: Node | None = field(compare=False)  # a constant tree
    sizing: Sizing = field(compare=False)
    share: Node | None = field(compare=False)  # likewise
    cash: Fraction = field(compare=False)  # in the data's currency
    units: int | None = field(compare=False)  # None where the file does not say
    fee_bps: int | Fraction | None = field(compare=False)  # with slippage; likewise
    constants: Mapping[Node, Constant] = field(compare=False)
    called: Mapping[Node, str] = field(compare=False)  # the library's functions, by the tree of each call
    fractions: Mapping[str, str] = field(compare=False)  # the places of the trail and the share, by key

    @cached_property
    def features(self) -> frozenset[str]:
        """What an engine must be able to do: short, stop, target, trail, cash_share, equity_share."""
        used = {name for name in ("short", "stop", "target") if getattr(self.rules, name)}
        return frozenset(used | set(self.fractions))

    @cached_property
    def primitives(self) -> frozenset[str]:
        """Those that an engine must have to evaluate the rules."""
        return frozenset("number" if node.op in NUMBERS else node.op for node in walk(self.rules))

    @cached_property
    def ops(self) -> frozenset[str]:
        """Every operator in the rules' templates, and every function of the library that they call."""
        return frozenset(op for node in walk(self.rules) for op in (node.op, self.called.get(node)) if op)


@lru_cache(256)
def parse(text: str, origin: str = "the strategy") -> Definition:
    """`origin` names the file in messages."""
    return _File(text, origin).definition()


class _File:
    def __init__(self, text: str, origin: str) -> None:
        self.text, self.origin = text, origin
        try:
            self.top = tomllib.loads(text, parse_float=Decimal)
        except (ValueError, ArithmeticError, RecursionError) as error:
            remedy = f'Mend that; an expression goes in straight quotes, like long = "{RULE}"'
            if "\N{NO-BREAK SPACE}" in text:
                remedy = "It has no-break spaces, as text copied from a page may. Type plain ones"
            raise BadInput(f"{origin} is not valid TOML: {error}. {remedy}.") from None
        self.only(self.top, (*TOP, *TABLES), "")
        for name, keys in TABLES.items():
            table = self.top.setdefault(name, {})
            if not isinstance(table, dict):
                self.refuse(name, f"it must be a table. Write [{name}] on a line of its own")
            self.only(table, keys or table, f"{name}.")

    def place(self, key: str) -> str:
        """tomllib keeps no positions, so the line is looked for, and left out if it is written unusually."""
        end, line = 0, ""
        for part in key.split(".")[:2]:
            start = re.compile(rf"^[ \t]*[\[\"']?{re.escape(part)}[\"']?[ \t]*[]=]", re.MULTILINE)
            if found := start.search(self.text, end):
                end = found.end()
                line = f" line {1 + self.text.count(chr(10), 0, end)}"
        return f"{self.origin}{line}, {key if key.isprintable() else repr(key)}"

    def refuse(self, key: str, problem: str) -> NoReturn:
        refuse(self.place(key), problem)

    def only(self, table: Mapping[str, Any], known: Collection[str], prefix: str) -> None:
        for key in table:
            if key not in known:
                homes = [f"It belongs under [{name}]" for name, keys in TABLES.items() if key in (keys or ())]
                homes += ["It belongs above the first table"] * (key in TOP)
                hint = next(iter(homes), None) or suggestion(key, known) or f"Use {', '.join(known)}"
                what = "table" if isinstance(table[key], dict) and not prefix else "key"
                self.refuse(prefix + key, f"unknown {what}. {hint}")

    def number(self, key: str, value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, int | Decimal) or not in_range(Decimal(value)):
            self.refuse(key, "give a number of at most 1e15, without quotes")
        if isinstance(value, Decimal) and Decimal(repr(float(value))) != value:
            self.refuse(key, "it has more digits than a float holds. Keep 15 of them")
        return value if isinstance(value, int) else float(value)

    def string(self, key: str, value: Any, example: str) -> str:
        if not isinstance(value, str) or not value.strip():
            self.refuse(key, f'give text in quotes, like "{example}"')
        return value

    def names(self, table: str, taken: Collection[str]) -> dict[str, Any]:
        for name in self.top[table]:
            if not name.isidentifier() or keyword.iskeyword(name):
                self.refuse(f"{table}.{name}", "no expression could name it. Use letters, digits and _")
            if name in taken:
                self.refuse(f"{table}.{name}", "a series or a param has that name. Choose another")
        return self.top[table]

    def axis(self, key: str, given: Any) -> Sequence[float]:
        if isinstance(given, list) and given:
            return [self.number(key, value) for value in given]
        span = {"step": 1} | given if isinstance(given, dict) else {}
        self.only(span, ("first", "last", "step"), f"{key}.")
        if (
            len(span) < 3
            or any(type(self.number(key, n)) is not int for n in span.values())
            or span["step"] < 1
        ):
            self.refuse(
                key, "give a list like [10, 20], or whole numbers like {first = 5, last = 50, step = 5}"
            )
        return range(span["first"], span["last"] + 1, span["step"])

    def condition(self, scope: Scope, name: str) -> Node | None:
        if name not in self.top["rules"]:
            return None
        found = scope.read(key := f"rules.{name}", self.string(key, self.top["rules"][name], RULE))
        if found.type is not Type.CONDITION:
            self.refuse(key, f"it is {found.type}, not a condition. Compare it with > or <")
        return found.node

    def amount(self, scope: Scope, table: str, name: str) -> Term:
        """An expression, or a bare number."""
        key, given = f"{table}.{name}", self.top[table][name]
        return scope.read(key, given if isinstance(given, str) else repr(self.number(key, given)))

    def distance(self, scope: Scope, name: str) -> Node | None:
        if name not in self.top["exits"]:
            return None
        if (found := self.amount(scope, "exits", name).beside(Type.PRICE)).type is not Type.PRICE:
            self.refuse(f"exits.{name}", f'it is {found.type}. Give a distance in price, like "2 * atr(14)"')
        if found.node.op == "money":
            scope.constants.setdefault(found.node, Constant(self.place(f"exits.{name}"), "the distance"))
        return found.node

    def fraction(self, scope: Scope, table: str, name: str) -> Node | None:
        if name not in self.top[table]:
            return None
        if (found := self.amount(scope, table, name)).type is not Type.CONSTANT:
            self.refuse(f"{table}.{name}", "give a fraction like 0.05, or a param's name")
        return found.node

    def requirement(self, scope: Scope, text: Any) -> Node:
        found = scope.read("require", self.string("require", text, "fast < slow"))
        operators = (PRIMITIVES[node.op] for node in walk([found.node]) if node.op not in NUMBERS)
        if found.type is not Type.CONDITION or not all(primitive.exactly for primitive in operators):
            self.refuse("require", 'each must be a condition on the params alone, like "fast < slow"')
        return found.node

    def size(self, rules: Rules) -> tuple[Sizing, Fraction, int | None]:
        size = self.top["size"]
        sizing, *others = [one for one in Sizing if one in size] or [Sizing.UNITS]
        if others:
            self.refuse(f"size.{others[0]}", f"{sizing} is given too. Keep one of them")
        cash = Fraction(exact(self.number("size.cash", size.get("cash", 0))))
        if cash <= 0 and (sizing is not Sizing.UNITS or "cash" in size):
            key = f"size.{'cash' if 'cash' in size else sizing}"
            self.refuse(key, "a share needs a positive starting balance. Give one like cash = 100_000")
        if sizing is Sizing.CASH_SHARE and rules.short:
            self.refuse(
                "size.cash_share", "a short sale spends no cash. Use equity_share, or leave out short"
            )
        if "units" not in size:
            return sizing, cash, None
        if (units := self.number("size.units", size["units"])) % 1 or not 1 <= units <= MAX_QUANTITY:
            self.refuse("size.units", f"give a whole number from 1 to {MAX_QUANTITY:,}")
        return sizing, cash, int(units)

    def fee_bps(self) -> int | Fraction | None:
        total: int | Fraction = 0
        for name, default in (("fee_bps", 1), ("slippage_bps", 0)):
            cost = exact(self.number(f"costs.{name}", self.top["costs"].get(name, default)))
            if not 0 <= cost <= MOST_BPS:
                self.refuse(f"costs.{name}", f"give basis points from 0 to {MOST_BPS:,}")
            total += cost
        return None if not self.top["costs"] else total if total % 1 else int(total)

    def definition(self) -> Definition:
        top, exits = self.top, self.top["exits"]
        params = {n: self.number(f"params.{n}", v) for n, v in self.names("params", SERIES).items()}
        texts = self.names("lines", {*SERIES, *params}).items()
        lines = {name: self.string(f"lines.{name}", text, "ema(close, 20)") for name, text in texts}
        self.only(top["grid"], params or ["a name from [params]"], "grid.")
        scope = Scope(params, lines, self.place)
        for name in lines:
            scope.line(name)
        conditions = {name: self.condition(scope, name) for name in CONDITIONS}
        rules = Rules(**conditions, stop=self.distance(scope, "stop"), target=self.distance(scope, "target"))
        if not (rules.long or rules.short):
            self.refuse("rules", f'it never trades. Under [rules], add one like long = "{RULE}"')
        if "trail" in exits and "stop" in exits:
            self.refuse("exits.trail", "it takes the place of stop. Keep one of them")
        if (both_levels := exits.get("both_levels", BothLevels.STOP_FIRST)) not in tuple(BothLevels):
            self.refuse("exits.both_levels", 'give "stop_first" or "high_first"')
        required = top.get("require", [])
        required = required if isinstance(required, list) else [required]
        sizing, cash, units = self.size(rules)
        keys = (("exits", "trail"), ("size", Sizing.CASH_SHARE), ("size", Sizing.EQUITY_SHARE))
        return Definition(
            text=self.text,
            both_levels=BothLevels(both_levels),
            name=self.string("name", top["name"], "My strategy") if "name" in top else "",
            id=self.string("id", top["id"], "P01") if "id" in top else "",
            params=params,
            grid={name: self.axis(f"grid.{name}", given) for name, given in top["grid"].items()},
            require={str(text): self.requirement(scope, text) for text in required},
            rules=rules,
            trail=self.fraction(scope, "exits", "trail"),
            sizing=sizing,
            share=None if sizing is Sizing.UNITS else self.fraction(scope, "size", sizing),
            cash=cash,
            units=units,
            fee_bps=self.fee_bps(),
            constants=scope.constants,
            called=scope.called,
            fractions={str(key): self.place(f"{table}.{key}") for table, key in keys if key in top[table]},
        )
