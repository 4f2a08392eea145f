"""A strategy file as TOML: its tables and keys, the plain values in them, and where each stands."""

import keyword
import math
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, NoReturn
from zoneinfo import available_timezones

from finazsm.errors import BadInput, suggestion
from finazsm.language.primitives import EXACT_TIE
from finazsm.language.source import in_range, refuse
from finazsm.language.tree import Formulas, Rules, exact
from finazsm.market.calendar import is_zone
from finazsm.trading.contract import MAX_QUANTITY, Sizing, Terms

CONDITIONS = Rules._fields[:4]
#: Each table's keys. None: the user names them.
TABLES: dict[str, tuple[str, ...] | None] = {
    "params": None,
    "grid": None,
    "functions": None,
    "lines": None,
    "rules": CONDITIONS,
    "entries": Formulas._fields[2:6],
    "exits": ("stop", "target", "trail", "stop_price", "target_price", "both_levels"),
    "size": (*Sizing, "cash", "lot", "resize", "max_positions", "priority"),
    "costs": ("fee_bps", "slippage_bps", "fee_per_unit", "fee_minimum"),
}
TOP = ("name", "id", "require", "timezone", "dates")
RULE = "close > sma(close, 20)"
MOST_BPS = 10_000
#: The keys of [exits] that cannot stand together.
RIVALS = (("trail", "stop"), ("stop_price", "stop"), ("stop_price", "trail"), ("target_price", "target"))


class Tables:
    """A file's tables, with known keys only."""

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
        self.sizing = next((one for one in Sizing if one in self.top["size"]), Sizing.UNITS)

    def place(self, key: str) -> str:
        """tomllib keeps no positions, so the line is looked for, and left out if it is written unusually."""
        end, line = 0, ""
        for part in key.split(".")[:2]:
            # At the start of a line, or straight after the part before, as in [functions."f(x)"].
            start = re.compile(
                rf"(?:^[ \t]*\[?|(?<=\.))[\"']?{re.escape(part)}[\"']?[ \t]*[].=]", re.MULTILINE
            )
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

    def choice(self, key: str, value: Any, known: Sequence[str]) -> str:
        if value not in known:
            self.refuse(key, "give " + " or ".join(f'"{one}"' for one in known))
        return value

    def zone(self) -> str:
        name = self.string("timezone", self.top.get("timezone", "UTC"), "America/New_York")
        if not is_zone(name):
            hint = (
                suggestion(name, filter(is_zone, available_timezones())) or "Give one like America/New_York"
            )
            self.refuse("timezone", f"unknown zone {name[:60]!r}. {hint}")
        return name

    def check_keys(self) -> None:
        """Those that need or exclude each other."""
        rules, entries, exits, size = (self.top[name] for name in ("rules", "entries", "exits", "size"))
        if "long" not in rules and "short" not in rules:
            self.refuse("rules", f'it never trades. Under [rules], add one like long = "{RULE}"')
        for key, rival in RIVALS:
            if key in exits and rival in exits:
                self.refuse(f"exits.{key}", f"it takes the place of {rival}. Keep one of them")
        for side in ("long", "short") if entries else ():
            given = [key for key in entries if key.startswith(side)]
            if len(given) > 1:
                self.refuse(f"entries.{given[1]}", f"{given[0]} is given too. Keep one of them")
            if given and side not in rules:
                self.refuse(f"entries.{given[0]}", f"[rules] has no {side}. Add it, or leave this out")
            if side in rules and not given:
                self.refuse(
                    "entries", f"[rules] has {side}, which needs a price. Add {side}_stop or {side}_limit"
                )
        if others := [one for one in Sizing if one in size and one is not self.sizing]:
            self.refuse(f"size.{others[0]}", f"{self.sizing} is given too. Keep one of them")
        if "priority" in size and "max_positions" not in size:
            self.refuse("size.priority", "it chooses among entries only under max_positions. Add that")
        if self.sizing is Sizing.CASH_SHARE:
            if "short" in rules:
                self.refuse(
                    "size.cash_share", "a short sale spends no cash. Use equity_share, or leave out short"
                )
            if entries or "resize" in size:
                needs = "an order of [entries]" if entries else "resize"
                self.refuse("size.cash_share", f"{needs} is sized at the deciding close. Use equity_share")

    def amount(self, table: str, name: str, default: int) -> Fraction:
        return Fraction(exact(self.number(f"{table}.{name}", self.top[table].get(name, default))))

    def lots(self, lot: Fraction) -> int | None:
        """The fixed size, where the file sets it."""
        size = self.top["size"]
        if self.sizing is not Sizing.UNITS or isinstance(size.get("units"), str):
            return None
        if "units" not in size and lot == 1:
            return None
        units = self.amount("size", "units", Terms.quantity)
        if "lot" not in size and (units % 1 or not 1 <= units <= MAX_QUANTITY):
            remedy = "or a lot like 0.001 for parts of a unit"
            self.refuse("size.units", f"give a whole number from 1 to {MAX_QUANTITY:,}, {remedy}")
        if not 1 <= (lots := math.floor(units / lot + EXACT_TIE)) <= MAX_QUANTITY:
            problem = f"{float(units):g} units are {lots:,} lots"
            self.refuse("size.lot", f"{problem}. Give units and a lot that make 1 to {MAX_QUANTITY:,}")
        return lots

    def fee_bps(self) -> int | Fraction | None:
        total = Fraction(0)
        for name, default in (("fee_bps", 1), ("slippage_bps", 0)):
            if not 0 <= (cost := self.amount("costs", name, default)) <= MOST_BPS:
                self.refuse(f"costs.{name}", f"give basis points from 0 to {MOST_BPS:,}")
            total += cost
        return None if not self.top["costs"] else total if total % 1 else int(total)

    def fee(self, name: str) -> Fraction:
        if (fee := self.amount("costs", name, 0)) < 0:
            self.refuse(f"costs.{name}", "give an amount of 0 or more, in the data's currency")
        return fee
