"""The name `program:COMMAND`, and the failure of the program that it names."""

import os
import re
import shlex

from finazsm.errors import BadInput

PREFIX = "program:"
#: One of several names with commas between them. In a command, a quoted or escaped comma is no separator.
_LISTED = re.compile(rf"""\s*{PREFIX}(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^,])*|[^,]+""", re.DOTALL)


class ProgramFailed(BadInput):
    """`cause` is like "crashed with signal 11", and `remedy` is a sentence."""

    def __init__(self, name: str, cause: str, remedy: str) -> None:
        super().__init__(f"{name} {cause}. {remedy}")
        self.cause, self.remedy = cause, remedy


def is_program(name: str) -> bool:
    return name.startswith(PREFIX)


def words(name: str) -> list[str]:
    """The command, split as a shell splits it. Nothing is expanded but a ~ at its start."""
    try:
        found = shlex.split(name.removeprefix(PREFIX))
    except ValueError as error:
        raise BadInput(
            f"{name} cannot be split into words: {str(error).lower()}. Quote it as you would for a shell."
        ) from None
    if not (found and found[0]) or "\0" in name:
        raise BadInput(f"{name} names no command. Give one, like {PREFIX}./engine.")
    return [os.path.expanduser(found[0]), *found[1:]]  # noqa: PTH111, a Path would drop a leading ./


def names_in(listed: str) -> list[str]:
    """The adapters in a list like `fused,program:./engine --periods '1,2'`."""
    return [name.strip() for name in _LISTED.findall(listed) if name.strip()]
