"""Imports PyBroker so that it prints nothing, and keeps its compiled code out of the user's home."""

import os
import stat
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numba


def _private_folder() -> str:
    """One that outlasts the process, unless someone else could write to it: Numba runs what it finds."""
    folder = Path(tempfile.gettempdir(), f"finazsm-pybroker-{os.getuid()}")
    try:
        folder.mkdir(0o700)
    except FileExistsError:
        found = folder.lstat()
        if (found.st_uid, found.st_mode) != (os.getuid(), stat.S_IFDIR | 0o700):
            return tempfile.mkdtemp(prefix=folder.name)
    return str(folder)


def _imported() -> Any:
    """Numba keeps compiled code beside a package's bytecode, and in ~/.cache where that is read-only.

    It chooses the place as each function is defined, so no other package is affected.
    """
    spec, usual = find_spec("pybroker"), numba.config.CACHE_DIR
    assert spec and spec.origin
    beside = Path(spec.origin).with_name("__pycache__")
    if not usual and not os.access(beside if beside.exists() else beside.parent, os.W_OK):
        numba.config.CACHE_DIR = _private_folder()
    try:
        return import_module("pybroker")
    finally:
        numba.config.CACHE_DIR = usual


pybroker = _imported()
pybroker.disable_logging()
pybroker.disable_progress_bar()
