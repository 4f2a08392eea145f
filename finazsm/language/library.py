"""The functions of library.toml, which are written in the strategy language itself."""

import ast
import copy
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Function:
    arguments: tuple[str, ...]
    formula: ast.expr

    def written_out(self, call: ast.expr, given: Sequence[ast.expr]) -> ast.expr:
        """The formula, with the caller's arguments in place. Messages about its parts point at the call."""
        arguments = dict(zip(self.arguments, given, strict=True))

        class Substitution(ast.NodeTransformer):
            def visit(self, node: ast.AST) -> ast.AST:
                if isinstance(node, ast.Name) and node.id in arguments:
                    return arguments[node.id]
                return ast.copy_location(self.generic_visit(node), call)

        return Substitution().visit(copy.deepcopy(self.formula))  # type: ignore[return-value]


@cache
def functions() -> dict[str, Function]:
    found = {}
    for form, formula in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items():
        name, *arguments = form.replace("(", " ").replace(",", " ").rstrip(")").split()
        found[name] = Function(tuple(arguments), ast.parse(formula, mode="eval").body)
    return found
