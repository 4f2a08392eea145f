"""A strategy file as TOML: its tables and keys, the plain values in them, and where each stands."""

import keyword
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any, NoReturn
from zoneinfo import available_timezones

from finazsm.errors import BadInput, suggestion
from finazsm.language.source import in_range, refuse
from finazsm.language.tree import Formulas, Rules
from finazsm.market.calendar import is_zone
from finazsm.trading.contract import Sizing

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
