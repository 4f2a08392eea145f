"""Whether each side loaded its own tree's code and no other copy of it, and what differed."""

import json
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import unquote, urlparse

from finazsm.engines.programs.command import is_program
from finazsm.errors import BadInput
from finazsm.files import file_digest
from finazsm.regression.trees import Side, Trees

#: A package in one of these that shares a library's name is not that library's source.
ASIDE = {"test", "tests", "docs", "examples", "benchmarks", "vendor", "third_party", "stubs"}
INSTALL = "--build 'pip install --no-deps --target \"$FINAZSM_SITE\" .'"
Loaded = Mapping[Path, str]  # a file, and its name in `software.files`


def _offered(side: Side) -> dict[str, Path]:
    """Where the tree has each top-level module, by its name, and each shared library, by its file's."""
    files, found = side.files(), {}
    for file in sorted(files):
        place = file.parent if file.name == "__init__.py" else file
        if ".so" in file.suffixes:
            found[_library(file)] = file
        top = place.parent / "__init__.py" not in files and not ASIDE & set(place.parts)
        if top and file.suffix in (".py", ".so") and (name := place.name.partition(".")[0]):
            found[name] = place
    return {name: place for name, place in found.items() if name not in sys.stdlib_module_names}


def _library(file: Path) -> str:
    return file.name.partition(".so")[0] + ".so"


def _installed(side: Side) -> Iterator[tuple[Path, str]]:
    """The files of each distribution that is this project, by its name or by where it was installed from."""
    project, name = side.project, None
    with suppress(OSError, ValueError, KeyError):
        name = tomllib.loads((side.tree / "pyproject.toml").read_text("utf-8"))["project"]["name"]
    folders = [str(folder) for folder in project.path]
    found = list(distributions(name=name, path=folders)) if name else []
    for one in distributions(path=folders):
        origin = urlparse(json.loads(one.read_text("direct_url.json") or "{}").get("url", ""))
        if origin.scheme == "file" and Path(unquote(origin.path)) == project.root:
            found.append(one)
    for one in found:
        yield from ((Path(str(file.locate())).resolve(), one.name) for file in one.files or ())


def check(trees: Trees, side: Side, loaded: Loaded) -> None:
    """Refuse a side that ran a copy of the project's code which both sides would share."""
    offered, installed, project = _offered(side), dict(_installed(side)), side.project
    own_libraries = {_library(file) for file in loaded if file.is_relative_to(side.home)}
    for file, name in loaded.items():
        module = None if name == file.name and ".so" in file.suffixes else name.partition(".")[0]
        if file.is_relative_to(side.home):
            continue
        if is_program(side.name) and (project.holds(file) or file.stat().st_ctime_ns in trees.building_ns):
            raise BadInput(
                f"{side.adapter} runs {file}, which is outside its own copy of the repository, so both sides "
                "would run the same code. Build it within the tree, and reach it by a relative path."
            )
        what = f"{side.adapter} loaded {module or file.name} from {file}"
        if project.holds(file):
            raise BadInput(
                f"{what}, and not from its own copy of the repository, so both sides would run the same "
                "code. An editable install or an absolute path leads there. Uninstall it, or set PYTHONPATH "
                "to the package's folder, or find the file from __file__."
            )
        if file.stat().st_ctime_ns in trees.building_ns:
            raise BadInput(
                f"{what}, which the build wrote outside its tree, so both sides would run the last build. "
                f"Build in place, or install with {INSTALL}."
            )
        if (own := offered.get(module or _library(file))) and (module or _library(file) not in own_libraries):
            remedy = f"set PYTHONPATH={project.root / own.parent}" if module else "load it by its path"
            raise BadInput(f"{what}, an installed copy that shadows its own {own}. Remove that, or {remedy}.")
        if file in installed:
            raise BadInput(
                f"{what}, the installed copy of {installed[file]}, so both sides would run the same code. "
                f"Give each its own with {INSTALL}."
            )


def own_name(side: Side, file: Path) -> str | None:
    """A file's name in the side's tree or among what its build installed, if it is in either."""
    tops = (top for top in (side.tree, side.site) if file.is_relative_to(top))
    return next((str(file.relative_to(top)) for top in tops), None)


def digests(side: Side, loaded: Loaded) -> dict[str, str]:
    return {name: file_digest(file) for file in loaded if (name := own_name(side, file))}
