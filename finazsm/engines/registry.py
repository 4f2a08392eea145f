"""From an adapter's name to its class: built in, `file.py:function`, `program:COMMAND`, or an entry point."""

import re
import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TYPE_CHECKING, Any

from finazsm.engines.builtin import BUILTINS
from finazsm.engines.capabilities import Capabilities, of_user_adapter
from finazsm.engines.function_adapter import from_function
from finazsm.engines.programs.command import is_program
from finazsm.engines.protocol import Adapter
from finazsm.errors import BadInput, suggestion
from finazsm.home import PYTHON_OBJECT_FILE

if TYPE_CHECKING:
    from finazsm.engines.programs.adapter import RunningProgram

ENTRY_POINTS = "finazsm.adapters"
_loaded: set[str] = set()  # the names under which users' files were imported


class Unavailable(BadInput):
    """The adapter exists, but this environment cannot run it. The message says what would."""


def plugins() -> dict[str, Any]:
    from importlib.metadata import entry_points  # slow to import, and built-in adapters never need it

    return {point.name: point for point in entry_points(group=ENTRY_POINTS)}


def user_file(name: str) -> Path | None:
    """The file in `file.py:function`, if that is the name's form."""
    path = name.rpartition(":")[0]
    return Path(path) if path.endswith(".py") and not is_program(name) else None


def plain(name: str) -> str:
    return re.sub(r"[-_. ]", "", name.lower())


def canonical(typed: str) -> str:
    """A built-in adapter's own name, from a plain one in any letter case. An @ENV stays as it is."""
    name, at, environment = typed.partition("@")
    if name in BUILTINS or ":" in typed or name in plugins():
        return typed
    known = {plain(one): code for code, row in BUILTINS.items() for one in (code, *row.aliases)}
    return known.get(plain(name), name) + at + environment


@dataclass(frozen=True)
class Identity:
    """What an adapter stands for. Adapters with the same `engine` are forms of one, and count once."""

    engine: str
    form: str = ""
    own: bool = False  # this project's own code
    environment: str = ""

    @property
    def title(self) -> str:
        named = f"{self.engine} ({self.form})" if self.form else self.engine
        return named + (self.environment and f" in {self.environment}")

    @property
    def variant(self) -> str:
        """What tells it from the engine's other adapters."""
        return ", ".join(filter(None, (self.form, self.environment and f"in {self.environment}")))


def identity(adapter: str) -> Identity:
    """A user's adapter is an engine by itself."""
    if (path := user_file(adapter)) and path.name == PYTHON_OBJECT_FILE:
        return Identity(adapter.rpartition(":")[2])
    name, _, environment = adapter.partition("@")
    row = BUILTINS.get(name)
    return Identity(row.engine, row.form, row.own, environment) if row else Identity(adapter)


def title(adapter: str) -> str:
    """The engine's real name, with its form."""
    return identity(adapter).title


def check_installed(name: str) -> None:
    builtin = BUILTINS[name]
    if builtin.needs and find_spec(builtin.needs) is None:
        extra = f"In finazsm's clone, run: pip install '.[{builtin.extra}]'"
        remedy = extra if builtin.extra else f"Run: pip install {builtin.package}"
        if (oldest := builtin.oldest_python) and sys.version_info < oldest:
            remedy = f"It needs Python {oldest[0]}.{oldest[1]} or later. Install finazsm under that. {remedy}"
        raise Unavailable(f"{name} is not installed. {remedy}")


def _module_name(path: Path) -> str:
    """Its own where that is free, so that a spawned worker can import its functions."""
    taken = path.stem in sys.stdlib_module_names or (path.stem in sys.modules and path.stem not in _loaded)
    if taken or "." in path.stem:
        return "finazsm_user_adapter"
    _loaded.add(path.stem)
    return path.stem


def _from_file(path: Path, attribute: str) -> Any:
    spec = spec_from_file_location(_module_name(path), path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise BadInput(f"{path}: no such file. Name an adapter as path/to/file.py:function.")
    module = sys.modules[spec.name] = module_from_spec(spec)
    sys.path.insert(0, str(path.resolve().parent))  # its neighbours import as they would for a script
    spec.loader.exec_module(module)
    if not callable(getattr(module, attribute, None)):
        raise BadInput(f"{path} has no function or class {attribute!r}. Check the name after the colon.")
    return getattr(module, attribute)


def load(name: str) -> type[Adapter]:
    """Import an adapter, and with it its engine."""
    if name in BUILTINS:
        check_installed(name)
        module, _, attribute = BUILTINS[name].target.partition(":")
        found = getattr(import_module(f"finazsm.engines.{module}"), attribute)
        if needs := BUILTINS[name].needs:
            import_module(needs)  # now, before any clock starts, even if the adapter imports it in a method
    elif is_program(name):
        from finazsm.engines.programs.adapter import from_command  # no part of other engines' start-up

        found = from_command(name)
    elif path := user_file(name):
        found = _from_file(path, name.rpartition(":")[2])
    elif name in plugins():
        found = plugins()[name].load()
    else:
        known = [one for code, row in BUILTINS.items() for one in (code.lower(), *row.aliases)]
        hint = f"{suggestion(name, [*known, *plugins()])} `finazsm adapters` lists them".lstrip()
        raise BadInput(
            f"Unknown adapter {name!r}. {hint}; name your own as file.py:function or program:COMMAND."
        )
    return found if isinstance(found, type) and issubclass(found, Adapter) else from_function(found)


def program_of(adapter: Adapter | type[Adapter] | None) -> "RunningProgram | None":
    """The separate program behind an adapter, if it is one."""
    return getattr(adapter, "running_program", None)


def capabilities_of(name: str, adapter: type[Adapter]) -> Capabilities:
    if program := program_of(adapter):
        return program.can()
    return BUILTINS[name].capabilities if name in BUILTINS else of_user_adapter(name, adapter.capabilities)
