"""The files that a program's code is in, whose digests are recorded."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from finazsm.engines.programs.command import words
from finazsm.engines.programs.connection import Connection
from finazsm.engines.programs.family import listed, read

MAPPED = re.compile(rb" r.x. .*? (/.*)$", re.MULTILINE)
NO_FILES = ("/proc/", "/dev/", "/sys/")
CLOCK_SLACK_NS = 10**7  # a file's date comes from a clock that lags by up to a tick


def _link(path: str) -> Path:
    with suppress(OSError):
        return Path(f"/proc/{path}").readlink()
    return Path()


def _of_process(pid: int) -> Iterator[Path]:
    """Its executable, its libraries and the archives that a JVM holds open."""
    yield from (Path(os.fsdecode(path)) for path in set(MAPPED.findall(read(f"{pid}/maps"))))
    yield from (path for fd in listed(f"{pid}/fd") if (path := _link(f"{pid}/fd/{fd}")).suffix == ".jar")


def _named_by(command: Iterable[str], folder: Path) -> Iterator[Path]:
    """A script, a jar or a file of settings, as a word of its own or as in --config=FILE or a class path."""
    for word in command:
        yield from (folder / part for part in {word, *re.split("[=:]", word)} if part)


def loaded_files(program: Connection, declared: Iterable[str]) -> dict[str, str]:
    """The path of each, and its name. A file that was written since the program began is its output."""
    here = Path.cwd()
    code, named = [here / path for path in declared], [*_named_by(words(program.name), here)]
    for pid in program.family.members():
        code += _of_process(pid)
        named += _named_by(os.fsdecode(read(f"{pid}/cmdline")).split("\0")[1:], _link(f"{pid}/cwd"))
    found, lifetime = {}, range(program.started_at_ns - CLOCK_SLACK_NS, time.time_ns() + 10**9)
    for path in dict.fromkeys([*code, *named]):
        with suppress(OSError, ValueError):
            output = path not in code and path.stat().st_mtime_ns in lifetime
            if (real := path.resolve()).is_file() and not (output or str(real).startswith(NO_FILES)):
                found[str(real)] = str(real.relative_to(here)) if real.is_relative_to(here) else real.name
    return found
