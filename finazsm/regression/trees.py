"""The two sides: each a tree in a temporary folder, built there, with a launcher that runs Python in it."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from finazsm.engines import environment, registry
from finazsm.engines.programs import command as programs
from finazsm.errors import BadInput, say
from finazsm.files import temporary_folder
from finazsm.measure.process import process_group
from finazsm.regression import checkout, git, links

#: Where projects keep their packages, whether or not they are installed.
LAYOUTS = ("src", "python", ".")
LACKING = ("No such file", "ModuleNotFoundError", "ImportError", "FileNotFoundError")
BUILD_LINES = 15
#: What may stand before and after a path within a variable's value, as in CFLAGS="-O2 -I/path".
BEFORE_PATH, AFTER_PATH = (
    r"""(^|[\s=:,;'"@]|(?:^|\s)-[A-Za-z]+|file://)""",
    r"""((?:/[^\s:,;'"]*)?)(?![^\s:,;'"])""",
)
ASK_PATHS = "import json, sys; print(json.dumps([sys.path, [sys.prefix, sys.base_prefix]]))"


@dataclass(frozen=True)
class Project:
    root: Path
    python: str
    path: list[Path]  # Python's own, with what editable installs add
    prefixes: list[Path]

    def holds(self, path: Path) -> bool:
        """A virtual environment in the repository is no part of it."""
        if not path.is_relative_to(self.root) or "site-packages" in path.parts:
            return False
        folders = [folder for folder in (path, *path.parents) if self.root in folder.parents]
        prefixes = [*self.prefixes, Path(sys.prefix).resolve()]
        return not any(one in prefixes or os.path.lexists(one / "pyvenv.cfg") for one in folders)

    def spellings(self) -> list[str]:
        """The root's path, and the one by which the user's shell reached it through links."""
        shell = Path(os.environ.get("PWD", self.root))
        aliases = [one for one in (shell, *shell.parents) if os.path.realpath(one) == str(self.root)]
        return list(map(str, dict.fromkeys([self.root, *filter(Path.is_absolute, aliases)])))


@dataclass(frozen=True)
class Side:
    title: str
    home: Path  # equally long on both sides, since the length of a path shifts the heap
    name: str  # the adapter's, as seen from its working directory
    project: Project
    built: bool = False

    @property
    def tree(self) -> Path:
        return self.home / "tree"

    @property
    def site(self) -> Path:
        """For a build that installs."""
        return self.home / "site"

    @property
    def adapter(self) -> str:
        return environment.joined(self.name, self.home / "python")

    @property
    def folder(self) -> Path:
        """The working directory's counterpart."""
        return self.moved(Path.cwd())

    def moved(self, path: Path) -> Path:
        return self.tree / path.relative_to(self.project.root) if self.project.holds(path) else path

    def files(self) -> set[Path]:
        return {path.relative_to(self.tree) for path in self.tree.rglob("*") if path.is_file()}

    def _moved_in(self, value: str) -> str:
        """A variable's value, with each path into the repository replaced by this tree's.

        Once the build is over, a path that only the repository has stays, so an adapter finds ignored data.
        """
        project = self.project

        def moves(path: Path) -> bool:
            return project.holds(path) and not (
                self.built and path.exists() and not self.moved(path).exists()
            )

        def within_text(found: re.Match[str]) -> str:
            ours = moves(Path(f"{project.root}{found[2]}"))
            return f"{found[1]}{self.tree}{found[2]}" if ours else found[0]

        def whole(part: str) -> str:
            """A path that reaches the repository through a link of its own."""
            named = not part.startswith("/") or Path(part).is_relative_to(project.root)
            path = Path(part if named else os.path.realpath(part))
            ours = not named and moves(path) and not path.is_relative_to(self.home)
            return str(self.moved(path)) if ours else part

        roots = "|".join(map(re.escape, project.spellings()))
        value = re.sub(f"{BEFORE_PATH}(?:{roots}){AFTER_PATH}", within_text, value)
        return ":".join(map(whole, value.split(":")))

    def variables(self) -> dict[str, str]:
        """Those that differ from ours: every folder of the repository is replaced by this tree's."""
        own = [self.moved(path) for path in self.project.path if self.project.holds(path)]
        usual = [top / layout for top in (self.folder, self.tree) for layout in LAYOUTS]
        first = {"PYTHONPATH": [self.site, *own, *usual], "LD_LIBRARY_PATH": []}
        inherited = {k: v for k, v in os.environ.items() if k not in git.repository_variables()}
        found = {name: new for name, old in inherited.items() if (new := self._moved_in(old)) != old}
        found |= {name: str(self.home) for name in ("TMPDIR", "TEMP", "TMP") if name in found}
        found |= {"FINAZSM_SITE": str(self.site), "PWD": str(self.folder), "OLDPWD": str(self.folder)}
        found["GIT_CEILING_DIRECTORIES"] = str(self.home.parent)  # which may itself be in a repository
        for name, paths in first.items():
            given = [self.moved(Path(part).resolve()) for part in os.environ.get(name, "").split(":") if part]
            if paths or given:
                found[name] = ":".join(dict.fromkeys(map(str, paths + given)))
        return found

    def write_launcher(self, trusted: bool) -> None:
        """Until it is known to import nothing from the repository, it must leave no bytecode there."""
        variables = self.variables() | ({} if trusted else {"PYTHONDONTWRITEBYTECODE": "1"})
        lines = ["#!/bin/sh", f"cd {shlex.quote(str(self.folder))} || exit"]
        lines.append(f"unset {' '.join(sorted(git.repository_variables()))}")
        settable = (name for name in variables if name.isascii() and name.isidentifier())
        lines += [f"export {name}={shlex.quote(variables[name])}" for name in settable]
        lines.append(f'exec {shlex.quote(self.project.python)} "$@"\n')
        (self.home / "python").write_bytes(os.fsencode("\n".join(lines)))
        (self.home / "python").chmod(0o700)


@dataclass(frozen=True)
class Trees:
    work: Side
    base: Side
    commit: str
    changed: list[str]  # the files that differ, before any build
    building_ns: range = range(0)

    @property
    def sides(self) -> tuple[Side, Side]:
        """Subject, then reference."""
        return self.work, self.base

    def failure(self, adapter: str, error: str) -> str:
        """Of a side that does not run. What a fresh checkout lacks is the likely cause of some errors."""
        first, newline, traceback = error.partition("\n")
        unbuilt = not self.building_ns and any(words in first for words in LACKING)
        remedy = "Neither tree has what git ignores: make that with --build." if unbuilt else "Mend that."
        return f"{adapter} {first.removesuffix('.')}. {remedy}{newline}{traceback}"

    def not_in_base(self, what: str) -> str:
        return (
            f"{what} is not in {self.base.title} yet. Merge the adapter first, or choose a later --base, "
            "or keep the adapter outside the repository, where it serves both sides."
        )

    def plain(self, message: str) -> str:
        """Without the temporary folders, which are gone by the time that anyone reads it."""
        for side in self.sides:
            message = message.replace(side.adapter, f"{side.name} in {side.title}")
            message = message.replace(f"{side.tree}/", "").replace(str(side.site), "$FINAZSM_SITE")
        return message


def _project(adapter: str) -> Project:
    root, python = git.root(Path.cwd()), environment.interpreter(adapter)
    asked = subprocess.run([python, "-BP", "-c", ASK_PATHS], capture_output=True, text=True, check=False)
    if asked.returncode:
        raise BadInput(f"{python} did not start. After the @, give an environment with Python 3.11 or later.")
    path, prefixes = json.loads(asked.stdout.splitlines()[-1])
    return Project(root, python, *([Path(one).resolve() for one in some] for some in (path, prefixes)))


def _portable_word(word: str, project: Project) -> str:
    """A word of a command. A path into the repository becomes relative, and one out of it absolute."""
    if "/" not in word:
        return word
    path = Path(os.path.abspath(word))  # noqa: PTH100, a link may be what selects an environment
    if project.holds(place := Path(os.path.realpath(path.parent)) / path.name):
        inside = not (Path(word).is_absolute() or ".." in Path(word).parts)
        return word if inside else f"./{os.path.relpath(place)}"
    return str(path) if os.path.lexists(path) else word


def _portable(name: str, project: Project) -> str:
    """The adapter's name, such that it means each tree's own file."""
    if programs.is_program(name):
        words = [_portable_word(word, project) for word in programs.words(name)]
        return programs.PREFIX + shlex.join(words)
    if not (file := registry.user_file(name)):
        return registry.canonical(name)
    if not file.is_file():
        raise BadInput(f"{file}: no such file. Name an adapter as path/to/file.py:function.")
    path = file.resolve()
    return f"{os.path.relpath(path) if project.holds(path) else path}:{name.rpartition(':')[2]}"


def _check_entry(trees: Trees) -> None:
    file = registry.user_file(trees.work.name)
    if file and not (trees.work.folder / file).is_file():
        raise BadInput(f"git ignores {file}, so it is in neither tree. Commit it.")
    if file and not (trees.base.folder / file).is_file():
        raise BadInput(trees.not_in_base(str(file)))


def _build(side: Side, command: str) -> None:
    say(f"Building {side.title}")
    log = side.home / "build.log"
    variables = {name: value for name, value in os.environ.items() if name not in git.repository_variables()}
    variables |= side.variables() | {"PYTHONDONTWRITEBYTECODE": "1"}
    with log.open("wb") as output:
        options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, "cwd": side.folder}
        with process_group(
            ["sh", "-c", command], os.sched_getaffinity(0), (), env=variables, **options
        ) as process:
            status = process.wait()
    if status:
        last = log.read_text(errors="replace").splitlines()[-BUILD_LINES:]
        raise BadInput(
            f"The build failed in {side.title}, with exit status {status}. Mend it, or change --build: "
            "it must work in a fresh checkout of either side." + "".join(f"\n  {line}" for line in last)
        )


@contextmanager
def prepared(adapter: str, revision: str, build: str | None) -> Iterator[Trees]:
    project = _project(adapter)
    commit, name = git.commit(project.root, revision), _portable(environment.split(adapter)[0], project)
    label = commit[:7] if commit.startswith(revision) else f"{revision}, {commit[:7]}"
    with temporary_folder() as scratch:
        work = Side("the working tree", scratch / "work", name, project)
        base = Side(f"the base ({label})", scratch / "base", name, project)
        checkout.copy_working_tree(project.root, work.tree)
        checkout.copy_revision(git.Repository.at(project.root), commit, base.tree)
        trees = Trees(work, base, commit, checkout.differing_files(work.tree, base.tree))
        outside = {side.title: links.confine(side.tree, project.root) for side in trees.sides}
        for side in trees.sides:
            if not side.folder.resolve().is_relative_to(side.tree):
                raise BadInput(
                    f"In {side.title}, this folder is a link out of the repository. Run from its top."
                )
            side.folder.resolve().mkdir(parents=True, exist_ok=True)
            side.site.mkdir()
            side.write_launcher(trusted=False)
        try:
            _check_entry(trees)
            if build:
                began = time.time_ns()
                for side in trees.sides:
                    with links.cut_off(outside[side.title], side.tree, project.root):
                        _build(side, build)
                trees = replace(trees, building_ns=range(began, time.time_ns()))
            trees = replace(trees, work=replace(work, built=True), base=replace(base, built=True))
            for side in trees.sides:
                side.write_launcher(trusted=False)
            yield trees
        except BadInput as error:
            raise BadInput(trees.plain(str(error))) from None
