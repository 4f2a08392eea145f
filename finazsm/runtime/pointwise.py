"""The primitives that need only one bar, as Python source, for the evaluators that go a bar at a time.

They write a tree out as one function, since walking it at each bar would add to an engine's time. That text
is made of this package's own templates and of numbered names: a file's numbers reach it only as values.
"""

from functools import lru_cache
from math import log, sqrt
from types import CodeType
from typing import Any

from finazsm.trading.contract import TIE

#: Each is an expression in the names of the arguments.
CODE = {
    **{op: f"{{0}} {op} {{1}}" for op in ("+", "-", "*", "and", "or")},
    "/": "{0} / {1} if abs({1}) > TIE else 0.0",
    ">": "{0} - {1} > TIE",
    "neg": "-{0}",
    "not": "not {0}",
    "abs": "abs({0})",
    "min": "{1} if {1} < {0} else {0}",
    "max": "{1} if {1} > {0} else {0}",
    "if": "{1} if {0} else {2}",
    "sqrt": "sqrt({0}) if {0} > 0 else 0.0",
    "log": "log({0}) if {0} > TIE else 0.0",
    "floor": "({0} + TIE) // 1",
}


@lru_cache(maxsize=64)
def _compiled(text: str) -> CodeType:
    """A sweep's candidates share one text."""
    return compile(text, "<rules>", "exec")


def defined(name: str, text: str, values: dict[str, Any]) -> Any:
    """The function of that name, which the text defines. `values` are the other names that it reads."""
    scope = {"TIE": TIE, "sqrt": sqrt, "log": log} | values
    exec(_compiled(text), scope)
    return scope.pop(name)
