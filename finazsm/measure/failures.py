"""An engine's failure in words."""

import traceback
from pathlib import Path

from finazsm.engines import registry
from finazsm.engines.programs.command import ProgramFailed
from finazsm.engines.protocol import WrongShape
from finazsm.errors import BadInput
from finazsm.home import PACKAGE
from finazsm.measure.software import is_installed

MOST_FRAMES = 8


def storable(text: object) -> str:
    """A lone surrogate cannot be written to any file."""
    return str(text).encode(errors="backslashreplace").decode()


def told(error: BaseException, adapter: str) -> str:
    """One line, and after it the adapter's own part of the traceback. It holds no path of the user's."""
    if isinstance(error, ProgramFailed):
        return storable(f"{error.cause}. {error.remedy}".removesuffix("."))
    message = " ".join(str(error).split())[:500]
    if isinstance(error, WrongShape):
        return storable(f"returned the wrong shape: {message}")
    if isinstance(error, BadInput):
        return storable(f"could not run: {message}")
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if not (is_installed(f.filename) or f.filename.startswith(("<", f"{PACKAGE}/")))]
    own = own[-MOST_FRAMES:] if own and registry.user_file(adapter) else frames[-1:]
    lines = [f"  {Path(f.filename).name} line {f.lineno}, in {f.name}: {(f.line or '')[:200]}" for f in own]
    hint = " (an adapter may not alter its input: copy it first)" if "read-only" in message else ""
    place = f"{Path(own[-1].filename).name} line {own[-1].lineno}"
    return storable("\n".join([f"raised {type(error).__name__} at {place}: {message}{hint}", *lines]))
