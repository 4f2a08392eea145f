"""Functions that are written in the strategy language itself: those of library.toml, and a file's own."""

import ast
import keyword
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache, partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from finazsm.language.source import Source, Spot, refuse

EXAMPLE = '"spread(p)" = "highest(high, p) - lowest(low, p)"'


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    arguments: tuple[str, ...]
    lines: Mapping[str, Source]  # its value is the one that has its name
    in_library: bool


def _is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def _function(form: str, given: Any, place: Callable[[str], str], in_library: bool) -> Function:
    found = re.fullmatch(r"(\w+) *\((.*)\)", form.strip())
    arguments = tuple(part.strip() for part in found[2].split(",")) if found and found[2].strip() else ()
    if not found or not all(map(_is_name, (found[1], *arguments))) or len(set(arguments)) < len(arguments):
        refuse(place(form), f"give a name and its arguments' names, each once, like {EXAMPLE}")
    name, texts = found[1], given if isinstance(given, dict) else {found[1]: given}
    if name not in texts:
        refuse(place(form), f"it has no value. Add a line named {name}")
    for line, text in texts.items():
        if not isinstance(text, str) or not text.strip():
            refuse(place(form), f"give each expression as text in quotes, like {EXAMPLE}")
        if not _is_name(line) or line in arguments:
            refuse(
                place(form), f"{line!r} cannot name a line. Use letters, digits and _, and no argument's name"
            )
    keys = {line: f"{form}.{line}" if texts is given else form for line in texts}
    lines = {line: Source(text, partial(place, keys[line])) for line, text in texts.items()}
    return Function(name, arguments, lines, in_library)


@cache
def functions() -> dict[str, Function]:
    """The library's. One whose name begins with _ serves only the others."""
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    found = [_function(form, given, "library.toml, {}".format, True) for form, given in table.items()]
    return {function.name: function for function in found}


def own_functions(
    table: Mapping[str, Any], place: Callable[[str], str], primitives: Collection[str]
) -> dict[str, Function]:
    """A file's [functions]. `place` turns a form, like spread(p), into words."""
    found: dict[str, Function] = {}
    for form, given in table.items():
        function = _function(form, given, place, False)
        if function.name in found or function.name in primitives:
            refuse(place(form), f"there is a function {function.name} already. Choose another name")
        found[function.name] = function
    calls = {
        name: {
            part.func.id: Spot(source, part)
            for source in function.lines.values()
            for part in ast.walk(source.parsed)
            if isinstance(part, ast.Call) and isinstance(part.func, ast.Name)
        }
        for name, function in found.items()
    }
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as error:
        names = error.args[1][::-1]
        calls[names[-2]][names[-1]].refuse(
            f"the function {names[0]} calls itself ({' → '.join(names)}). "
            "For its value at the bar before, write previous(name, first)"
        )
    return found
