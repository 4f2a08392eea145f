"""Copies of a revision and of the working tree. The repository is only ever read."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from finazsm.errors import BadInput

SUBMODULE = "160000"


class Refused(BadInput):
    """Git's own words, for what has no better message."""


def _git(folder: Path, *arguments: str, **variables: str) -> str:
    # A git hook that runs finazsm has these set, for its own repository and not for a submodule.
    inherited = {k: v for k, v in os.environ.items() if k not in ("GIT_INDEX_FILE", "GIT_DIR")}
    done = subprocess.run(
        ["git", "-c", "core.splitIndex=false", *arguments],
        cwd=folder,
        env=inherited | {"LC_ALL": "C"} | variables,
        stdin=subprocess.DEVNULL,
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


def _listed(repository: Path, *arguments: str) -> list[str]:
    return _git(repository, *arguments, "-z").split("\0")[:-1]


def export(repository: Path, revision: str, to: Path) -> None:
    """Through an index of its own: a worktree would leave a record behind, and an archive omits files."""
    to.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=to.parent) as scratch:
        index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        _git(repository, "read-tree", "--no-sparse-checkout", revision, **index)
        _git(repository, "checkout-index", "--all", f"--prefix={to}/", **index)
    for line in _listed(repository, "ls-tree", "-r", revision):
        (mode, _, pinned), path = line.split("\t", 1)[0].split(), line.split("\t", 1)[1]
        if mode == SUBMODULE and (repository / path / ".git").exists():
            try:
                export(repository / path, pinned, to / path)
            except Refused:
                raise BadInput(
                    f"The submodule {path} lacks the base's commit {pinned[:10]}. Run `git fetch` in it."
                ) from None


def _working_files(repository: Path) -> Iterator[Path]:
    names = _listed(repository, "ls-files", "--cached", "--others", "--exclude-standard")
    environments = tuple(name.removesuffix("pyvenv.cfg") for name in names if name.endswith("/pyvenv.cfg"))
    for name in dict.fromkeys(names):
        path = repository / name
        if name.startswith(environments) or "__pycache__" in Path(name).parts:
            continue
        if path.is_symlink() or path.is_file():
            yield path
        elif (path / ".git").exists():
            yield from _working_files(path)


def snapshot(repository: Path, to: Path) -> None:
    """What `git add --all` would commit. An ignored file, such as an old build, is in neither tree."""
    for path in list(_working_files(repository)):
        if not path.is_relative_to(to.parents[1]):  # the temporary folder may itself be in the repository
            copy = to / path.relative_to(repository)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy, follow_symlinks=False)
