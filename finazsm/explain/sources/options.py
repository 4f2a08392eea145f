"""What a user can say about a table of trades."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np

from finazsm.errors import BadInput
from finazsm.explain.sources.layouts import ROLES
from finazsm.market.bars import Floats

NO_COLUMN = "-"


@dataclass(frozen=True)
class TableOptions:
    #: Headings by role. A role may list a heading for each side; every fee that is listed is added.
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: The money that one point of price is worth for each unit of size, by a pattern of symbols.
    multipliers: Mapping[str, float] = field(default_factory=dict)
    #: What one unit of each other currency is worth in that of the prices.
    exchange_rates: Mapping[str, float] = field(default_factory=dict)
    #: Which of a file's several tables, such as a strategy in freqtrade's result.
    table: str | None = None

    @classmethod
    def parse(
        cls,
        table_columns: str | None = None,
        multiplier: str | float | None = None,
        exchange_rate: str | None = None,
        table: str | None = None,
    ) -> "TableOptions":
        """From the text of the flags of these names."""
        rates = _numbers("--exchange-rate", exchange_rate, "BNB=600")
        if "*" in rates:
            raise BadInput(f"--exchange-rate {exchange_rate}: name the currency, as in BNB=600.")
        return cls(
            _columns(table_columns),
            _numbers("--multiplier", multiplier, "50, or like ES*=50,NQ*=20"),
            {currency.upper(): rate for currency, rate in rates.items()},
            table,
        )

    def lacks(self, role: str) -> bool:
        """Whether the user said that no column has this role."""
        return NO_COLUMN in self.columns.get(role, ())

    def multiplier_of(self, symbols: Sequence[str]) -> Floats:
        """NaN where none was given."""
        given = self.multipliers
        patterns = sorted((key for key in given if "*" in key), key=len, reverse=True)

        def of(symbol: str) -> float:
            matches = (given[pattern] for pattern in patterns if fnmatchcase(symbol, pattern))
            return given.get(symbol) or next(matches, math.nan)

        return np.array([of(symbol) for symbol in symbols])


def _columns(text: str | None) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for part in text.split(",") if text else ():
        role, _, heading = (word.strip() for word in part.partition("="))
        if role not in ROLES or not heading:
            raise BadInput(
                f"--table-columns {part}: write it like price=Px. The roles are {', '.join(ROLES)}."
            )
        found.setdefault(role, []).append(heading)
    return found


def _numbers(flag: str, text: str | float | None, example: str) -> dict[str, float]:
    """NAME=NUMBER,... A number alone is for the name *."""
    found = {}
    for part in () if text is None else str(text).split(","):
        name, _, digits = part.rpartition("=")
        try:
            value = float(digits)
        except ValueError:
            value = math.nan
        name = name.strip() or "*"
        if not 1e-12 <= value <= 1e12 or name in found:
            raise BadInput(f"{flag} {text}: give one number above 0 for each name, like {example}.")
        found[name] = value
    return found
