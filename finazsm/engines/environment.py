"""Which interpreter runs an adapter, and what the adapter can do there.

An adapter's full name is `NAME`, `NAME@ENV` (a virtual environment or an interpreter) or `NAME@avx2`.
In `program:COMMAND` an @ belongs to the command.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from finazsm.engines import registry
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.capabilities import Capabilities, Limit
from finazsm.engines.description import Kind
from finazsm.engines.own_strategy import Arguments
from finazsm.engines.programs.command import ProgramFailed, is_program
from finazsm.engines.protocol import Adapter
from finazsm.engines.registry import Unavailable
from finazsm.errors import BadInput

BOOT = Path(__file__).parents[1] / "boot.py"
AVX2 = "avx2"
ASK_TIMEOUT_S = 120
#: What stands between a program and an environment, which only `regress` gives one. No command can hold it.
AFTER_COMMAND = "\0@"


class CannotRun(BadInput):
    """An adapter's own process failed. `cause` is like "could not be imported: SyntaxError ..."."""

    def __init__(self, adapter: str, cause: str, remedy: str) -> None:
        super().__init__(f"{adapter} {cause}. {remedy}")
        self.adapter, self.cause = adapter, cause


@dataclass(frozen=True)
class Abilities:
    modes: frozenset[str]
    kinds: frozenset[str]
    capabilities: Capabilities
    arguments: Arguments | None = None  # of a function under `@finazsm.engine`
    strategies: Sequence[str] | None = None  # those that a program lists
    files: Sequence[str] = ()  # in which a program's code is


def split(adapter: str) -> tuple[str, str | None]:
    """The name and the environment. An @ inside the path of a user's file belongs to the path."""
    if is_program(adapter):
        name, _, environment = adapter.partition(AFTER_COMMAND)
        return name, environment or None
    match = re.fullmatch(r"(.*?\.py:\w+|[^@]+)(?:@(.+))?", adapter, re.DOTALL)
    return (match[1], match[2]) if match else (adapter, None)


def joined(name: str, environment: Path) -> str:
    """What `split` takes apart."""
    return f"{name}{AFTER_COMMAND if is_program(name) else '@'}{environment}"


def interpreter(adapter: str) -> str:
    environment = split(adapter)[1]
    if environment is None:
        return sys.executable
    path = Path(os.environ.get("FINAZSM_AVX2_ENV", ".venv-avx2") if environment == AVX2 else environment)
    python = path.expanduser() / "bin" / "python" if path.expanduser().is_dir() else path.expanduser()
    if os.access(python, os.X_OK):
        return str(python.absolute())  # not resolved: the link is what selects a virtual environment
    if environment == AVX2:
        raise Unavailable(f"The AVX2 build of VectorTA is not in {path}. Run `make avx2`.")
    raise BadInput(f"{adapter}: no Python at {python}. After the @, give a virtual environment's folder.")


def command(adapter: str, module: str, *arguments: str) -> list[str]:
    """The command that runs `module.main(*arguments)` under the adapter's interpreter."""
    return [interpreter(adapter), "-P", str(BOOT), module, *arguments]


def ask(adapter: str, module: str, task: str) -> dict[str, Any]:
    """The JSON that `module.main(name)` prints last, in a process of the adapter's own, where it may fail."""
    try:
        asked = subprocess.run(
            command(adapter, module, split(adapter)[0]),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=ASK_TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        cause = f"could not {task} in {ASK_TIMEOUT_S} s"
        raise CannotRun(adapter, cause, "Mend whatever it waits for.") from None
    if asked.returncode or not asked.stdout.endswith("}\n"):
        cause = (asked.stderr.strip() or f"exit status {asked.returncode}").splitlines()[-1]
        raise CannotRun(
            adapter, f"could not {task}: {cause}", "Mend that; its environment needs NumPy and pyarrow."
        )
    return json.loads(asked.stdout.splitlines()[-1])


def abilities(adapter: str) -> Abilities:
    """What an adapter can do."""
    if adapter in BUILTINS:
        registry.check_installed(adapter)
        if not (row := BUILTINS[adapter]).depends_on_build:
            return Abilities(row.modes, frozenset(row.kinds), row.capabilities)
    answer = ask(adapter, __name__, "be imported")
    if "failure" in answer:
        raise CannotRun(adapter, *answer["failure"])
    if answer.get("unavailable") and split(adapter)[1] == AVX2:
        raise Unavailable(f"{adapter} is not in the AVX2 build's environment. Run `make avx2` to its end.")
    if "refusal" in answer:
        raise (Unavailable if answer["unavailable"] else BadInput)(answer["refusal"])
    limits = tuple(Limit(*limit) for limit in answer["limits"])
    can = Capabilities(answer["engine"], frozenset(answer["listed"]), limits)
    modes, kinds = frozenset(answer["modes"]), frozenset(answer["kinds"])
    return Abilities(modes, kinds, can, answer["arguments"], **answer.get("program", {}))


def main(name: str) -> None:
    """The other end of `abilities`."""
    answer: dict[str, object]
    try:
        found = registry.load(name)
        found.check()
        can = registry.capabilities_of(name, found)
    except ProgramFailed as error:
        answer = {"failure": [error.cause, error.remedy]}
    except BadInput as error:
        answer = {"refusal": str(error), "unavailable": isinstance(error, Unavailable)}
    else:
        if name in BUILTINS:
            answer = {"modes": list(BUILTINS[name].modes), "kinds": BUILTINS[name].kinds}
        else:
            written = {Kind.BACKTEST: ("backtest", "indicators"), Kind.INDICATOR: ("values",)}
            kinds = [
                k for k, ms in written.items() if any(getattr(found, m) != getattr(Adapter, m) for m in ms)
            ]
            answer = {"modes": list(found.modes), "kinds": kinds}
        limits = [[limit.features, limit.reason] for limit in can.limits if limit.when()]
        answer |= {"engine": can.engine, "listed": list(can.listed), "limits": limits}
        answer["arguments"] = getattr(found, "asks", None)
        if program := registry.program_of(found):
            answer["program"] = {"strategies": program.greeting.strategies, "files": list(program.files())}
    print(f"\n{json.dumps(answer)}")
