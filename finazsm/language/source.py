"""An expression's text, and the places in it that messages name. It is parsed, and never run."""

import ast
import re
import warnings
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple, NoReturn

from finazsm.errors import BadInput

MOST_CHARACTERS = 2_000
MOST_NODES, MOST_DEPTH = 5_000, 80  # with named lines and functions written out
LARGEST = 10**15
ALLOWED = (
    "Use numbers, names, + - * /, comparisons, and, or, not, a if c else b, and calls like ema(close, 20)"
)
TOO_DEEP = f"it is nested more than {MOST_DEPTH} deep, named lines and functions included. Simplify it"
QUOTED = r"""("[^"]*"|'[^']*')"""


def in_range(number: Decimal) -> bool:
    return number.is_finite() and (not number or Decimal(1) / LARGEST**2 <= number.copy_abs() <= LARGEST)


def refuse(place: str, problem: str) -> NoReturn:
    raise BadInput(f"{place}: {problem}{'' if problem.endswith('?') else '.'}") from None


class Source:
    """One expression. `where` says in words where it stands, which takes a search of its file."""

    def __init__(self, text: str, where: Callable[[], str] = str) -> None:
        self.where = where
        self.text = re.sub(rf"{QUOTED}|\s+", lambda found: found[1] or " ", text.strip())

    def __repr__(self) -> str:
        return f"Source({self.text!r})"

    @cached_property
    def parsed(self) -> ast.expr:
        if len(self.text) > MOST_CHARACTERS:
            refuse(self.place(0), f"it is longer than {MOST_CHARACTERS:,} characters. Shorten it")
        for found in re.finditer(f"{QUOTED}|#", self.text):
            if not found[1]:
                problem = "an expression cannot hold a comment. Put it after the quotes"
                refuse(self.place(found.start()), problem)
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.text, mode="eval").body
        except (SyntaxError, ValueError) as error:
            at = max((getattr(error, "offset", 0) or len(self.text)) - 1, 0)
            refuse(self.place(at), f"{getattr(error, 'msg', error)}. {ALLOWED}")
        except (RecursionError, MemoryError):
            refuse(self.place(0), TOO_DEEP)

    def place(self, column: int) -> str:
        return f"{self.where()}, character {column + 1}"


class Spot(NamedTuple):
    """A part of an expression. Inside a function of the library, it is the user's call of that function."""

    source: Source
    part: ast.expr
    function: str = ""  # the library's, if this stands for something inside it

    @property
    def place(self) -> str:
        return self.source.place(len(self.source.text.encode()[: self.part.col_offset].decode()))

    @property
    def text(self) -> str:
        return self.source.text.encode()[self.part.col_offset : self.part.end_col_offset].decode()

    @property
    def quoted(self) -> str:
        text = "".join(letter if letter.isprintable() else "?" for letter in self.text[:61])
        return f"{'a part of ' * bool(self.function)}`{text if len(text) <= 60 else text[:59] + '…'}`"

    def refuse(self, problem: str) -> NoReturn:
        refuse(self.place, problem)
