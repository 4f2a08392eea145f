"""A strategy as people write one for an event engine: declared lines, and conditions tested at each close.

The conditions become the source of one function, so that they cost what the same ones typed by hand would.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from finazsm.language.model import Program
from finazsm.language.tree import Node
from finazsm.runtime import decisions
from finazsm.trading.contract import TIE

IN_NEXT = "Each side of a comparison is declared as an indicator, and the rules are tested in next()."


@dataclass(frozen=True)
class PythonRules:
    lines: list[Node]  # the values that the rules read, but for constants
    signal: Callable[[Any], int]  # of whatever holds the lines: the signal at this close
    order_lines: Callable[[Any], list[Any]]  # likewise: the values that the order manager reads


def in_python(program: Program, reading: Callable[[Node, int, int], str]) -> PythonRules:
    """`reading(node, place, ago)` is the source that reads `lines[place]`, so many bars ago, from `self`."""
    lines: dict[Node, int] = {}

    def source(node: Node, ago: int = 0) -> str:
        match node:
            case Node("number"):
                return repr(float(node.value))
            case Node(">", (a, b)):
                return f"({source(a, ago)} - {source(b, ago)} > {TIE!r})"
            case Node("and" | "or", (a, b)):
                return f"({source(a, ago)} {node.op} {source(b, ago)})"
            case Node("not", (a,)):
                return f"(not {source(a, ago)})"
            case Node("crossed", (a,)):
                return f"({source(a, ago)} and not {source(a, ago + 1)})"
            case Node("shift", (a,)):
                return source(a, ago + node.value)
        return reading(node, lines.setdefault(node, len(lines)), ago)

    screens = decisions.screens(program).items()
    signal = " + ".join(f"({weight} if {source(rule)} else 0)" for weight, rule in screens)
    read = f"[{', '.join(map(source, decisions.order_lines(program)))}]"
    # Only numbers and the words above reach the source: no text of the user's does.
    return PythonRules(list(lines), eval(f"lambda self: {signal}"), eval(f"lambda self: {read}"))
