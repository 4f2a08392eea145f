"""What code a sample ran: every module and shared library from outside the standard library."""

import hashlib
import os
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from finazsm import __version__
from finazsm.engines.protocol import Adapter
from finazsm.engines.registry import program_of
from finazsm.files import file_digest
from finazsm.home import PACKAGE
from finazsm.measure import host

SITE = re.compile(r"(.*/(?:site|dist)-packages)/([^/]+)")
STANDARD = f"{Path(os.__file__).parent}/"
SYSTEM = ("/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/", f"{sys.base_prefix}/lib/")
MEASURING = ("market", "trading", "language", "oracle", "runtime", "engines", "measure")
MOST_NAMED = 4  # more files of the user's own share one digest
INSTALLING_S = 2  # a file may be dated this long after the record of its installation


def is_installed(path: str) -> bool:
    return bool(SITE.match(path)) or path.startswith(STANDARD)


def files(adapter: type[Adapter] | None = None) -> dict[str, str]:
    """In a sample: the path of each, and its name. For a program, they are its own."""
    if program := program_of(adapter):
        return program.files()
    mapped = re.findall(r" r.x. .*? (/.*)$", host.read("/proc/self/maps") or "", re.MULTILINE)
    found = {path: Path(path).name for path in mapped if Path(path) != Path(sys.executable).resolve()}
    for name, module in list(sys.modules.items()):
        with suppress(AttributeError, TypeError):  # past its own __getattribute__, which may import it lazily
            if isinstance(path := object.__getattribute__(module, "__dict__").get("__file__"), str):
                found[path] = ".".join(
                    [*name.split(".")[: -1 if Path(path).stem != "__init__" else None], Path(path).name]
                )
    outside = (path for path in found if SITE.match(path) or not path.startswith(STANDARD))
    return {path: found[path] for path in outside if not path.startswith(f"{PACKAGE}/")}


def named(adapter: type[Adapter]) -> dict[str, str]:
    """In a sample: the versions that a report shows."""
    if program := program_of(adapter):
        return {program.greeting.name: program.greeting.version} if program.greeting.version else {}
    from importlib.metadata import version  # slow, and no part of the engine's start-up

    found = {name: sys.modules[name].__version__ for name in ("numpy", "pyarrow")}
    return found | {distribution: version(distribution) for distribution in adapter.distributions}


@cache
def harness() -> str:
    """finazsm's version, with a digest of the code that bears on a measurement."""
    code = hashlib.sha256()
    for path in sorted(path for part in MEASURING for path in (PACKAGE / part).rglob("*.py")):
        code.update(path.read_bytes())
    return f"{__version__}+{code.hexdigest()[:8]}"


@cache
def _digest(path: str, *_: int) -> str:
    """The other arguments are dates and sizes, so that the cache forgets a file that changed."""
    return file_digest(Path(path))[:8]


@cache
def _distribution(site: str, top: str, _: int) -> tuple[str, str, float] | None:
    """The name, version and time of installation of whatever put `top` in the folder `site`.

    It searches the lists of installed files as text: `Distribution.files` would double a case's overhead.
    """
    from importlib.metadata import Distribution

    guess = f"{top.partition('.')[0].lower()}-"
    for folder in sorted(Path(site).glob("*.dist-info"), key=lambda f: not f.name.lower().startswith(guess)):
        installed = f"\n{(one := Distribution.at(folder)).read_text('RECORD')}"
        if any(f"\n{top}{end}" in installed for end in "/,") and one.name:
            return one.name, one.version, (folder / "RECORD").stat().st_mtime
    return None


def identify(loaded: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """In the parent: a version or a digest for all of `files()`; and those of the user's own code, in short.

    An installed file goes by its distribution's version, unless it was edited afterwards.
    """
    every, own, sites = {}, {}, cache(lambda site: Path(site).stat().st_mtime_ns)
    for path, name in loaded.items():
        with suppress(OSError):  # a mapping of a deleted or anonymous file
            state, place = os.stat(path), SITE.match(path)  # noqa: PTH116, there are thousands
            owner = place and _distribution(place[1], place[2], sites(place[1]))
            if owner and state.st_mtime <= owner[2] + INSTALLING_S:
                every[owner[0]] = owner[1]
                continue
            every[name] = _digest(path, state.st_mtime_ns, state.st_ctime_ns, state.st_size)
            if place or not path.startswith(SYSTEM):
                own[name] = every[name]
    if len(own) > MOST_NAMED:
        own = {"own code": hashlib.sha256(repr(sorted(own.items())).encode()).hexdigest()[:8]}
    return dict(sorted(every.items())), dict(sorted(own.items()))
