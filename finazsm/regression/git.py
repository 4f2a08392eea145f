"""Asking git about a repository, without changing it or firing its hooks."""

import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from finazsm.errors import BadInput

#: Under these, git runs no hook or file monitor, enters no submodule, and writes only what it is told to.
READ_ONLY = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",
    "core.splitIndex=false",
    "submodule.recurse=false",
    "maintenance.auto=false",
    "gc.auto=0",
)
#: An index of ours holds a whole revision, whatever part of it the user checks out.
NOT_SPARSE = ("core.sparseCheckout=false", "index.sparse=false")
#: Settings such as safe.directory, which git itself passes from a repository to its submodules.
SETTINGS_VARIABLES = {"GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT"}


class Refused(BadInput):
    """Git's own words, for what has no better message."""


@cache
def repository_variables() -> frozenset[str]:
    """The variables that tie git to one repository. A hook that runs finazsm has some of them set."""
    asked = subprocess.run(["git", "rev-parse", "--local-env-vars"], capture_output=True, check=False)
    return frozenset([*asked.stdout.decode().split(), "GIT_NAMESPACE", "GIT_QUARANTINE_PATH"])


def _git(folder: Path, *arguments: str, stdin: str = "", **variables: str) -> str:
    dropped = repository_variables() - SETTINGS_VARIABLES
    inherited = {name: value for name, value in os.environ.items() if name not in dropped}
    settings = READ_ONLY + NOT_SPARSE * ("GIT_INDEX_FILE" in variables)
    done = subprocess.run(
        ["git", *(word for setting in settings for word in ("-c", setting)), *arguments],
        cwd=folder,
        env=inherited | {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0"} | variables,
        input=os.fsencode(stdin),
        capture_output=True,
        check=False,
    )
    if done.returncode:
        raise Refused(f"git {arguments[0]} failed in {folder}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def root(folder: Path) -> Path:
    if not shutil.which("git"):
        raise BadInput("git is not on the PATH, and the base revision comes from it. Install git.")
    try:
        return Path(_git(folder, "rev-parse", "--show-toplevel")).resolve()
    except Refused as error:
        if "not a git repository" not in str(error):
            raise
        raise BadInput(
            f"{folder} is not in a git repository. Run this in your engine's, "
            "or measure two files with `finazsm compare`."
        ) from None


def commit(repository: Path, revision: str) -> str:
    try:
        named = _git(repository, "rev-parse", "--verify", "--end-of-options", revision)
        return _git(repository, "rev-parse", "--verify", f"{named}^{{commit}}")
    except Refused:
        pass
    if _git(repository, "rev-parse", "--is-shallow-repository") == "true":
        raise BadInput(
            f"This clone is shallow, and has no revision {revision!r}. Fetch it with `git fetch --unshallow "
            "origin '+refs/heads/*:refs/remotes/origin/*'`, or give actions/checkout `fetch-depth: 0`."
        )
    remote = f"origin/{revision}"
    if remote in _git(repository, "for-each-ref", "--format=%(refname:short)", "refs/remotes").split():
        raise BadInput(f"The repository has no revision {revision!r}. Use --base {shlex.quote(remote)}.")
    raise BadInput(
        f"The repository has no revision {revision!r}. Give --base a branch, tag or commit that "
        "`git log --all` shows, or fetch it first."
    )


@dataclass(frozen=True)
class Entry:
    """A file, a link or a submodule, in a commit or in the index."""

    mode: str
    id: str
    path: str
    sparse: bool = False  # a sparse checkout leaves it out of the working tree

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"


@dataclass(frozen=True)
class Submodule:
    name: str
    url: str


@dataclass(frozen=True)
class Repository:
    git_dir: Path
    folder: Path  # its working tree; or, if it has none, any folder of ours
    checked_out: bool = True

    @classmethod
    def at(cls, folder: Path) -> "Repository":
        return cls(Path(_git(folder, "rev-parse", "--absolute-git-dir")), folder)

    def run(self, *arguments: str, stdin: str = "", index: Path | None = None) -> str:
        variables = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.folder)}
        variables |= {"GIT_INDEX_FILE": str(index)} if index else {}
        return _git(self.folder, *arguments, stdin=stdin, **variables)

    def _optional(self, *arguments: str) -> str:
        try:
            return self.run(*arguments)
        except Refused:
            return ""

    def listed(self, *arguments: str) -> list[str]:
        return self.run(*arguments, "-z").split("\0")[:-1]

    def has(self, commit: str) -> bool:
        return self._optional("cat-file", "-t", commit) == "commit"

    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository") == "true"

    def tree(self, commit: str) -> list[Entry]:
        lines = (line.split("\t", 1) for line in self.listed("ls-tree", "-r", commit))
        return [Entry(about.split()[0], about.split()[2], path) for about, path in lines]

    def index(self) -> list[Entry]:
        lines = (line.split("\t", 1) for line in self.listed("ls-files", "--stage", "-t"))
        return [Entry(about.split()[1], about.split()[2], path, about[0] == "S") for about, path in lines]

    def submodules(self, *source: str) -> dict[str, Submodule]:
        """By path. `source` is the option of `git config` that names a .gitmodules."""
        lines = self._optional("config", *source, "-z", "--list").split("\0")
        settings = dict(line.partition("\n")[::2] for line in lines)
        names = [key[len("submodule.") : -len(".path")] for key in settings if key.endswith(".path")]
        return {
            settings[f"submodule.{name}.path"]: Submodule(name, settings.get(f"submodule.{name}.url", ""))
            for name in names
            if f"submodule.{name}.path" in settings and ".." not in Path(name).parts
        }

    def remote(self) -> str:
        remotes = self.run("remote").split()
        return "origin" if "origin" in remotes or not remotes else remotes[0]

    def absolute_url(self, url: str) -> str:
        """A submodule's address may be relative to that of its parent."""
        if not url.startswith(("./", "../")):
            return url
        base = self._optional("config", f"remote.{self.remote()}.url").rstrip("/") or str(self.folder)
        base += "/"
        while url.startswith(("./", "../")):
            step, _, url = url.partition("/")
            if step == "..":  # in host:group/name, the colon divides too
                base = base[: max(base.rfind("/", 0, -1), base.rfind(":", 0, -1)) + 1]
        return base + url
