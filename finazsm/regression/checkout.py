"""Copies of a revision and of the working tree, each with its submodules. The repository is only read."""

import filecmp
import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from finazsm.errors import BadInput, say
from finazsm.files import TEMPORARY_PREFIX
from finazsm.regression.git import Entry, Repository, Submodule


def copy_working_tree(folder: Path, to: Path) -> None:
    """What `git add --all` would commit. An ignored file, such as an old build, is in neither tree."""
    repository = Repository.at(folder)
    names = repository.listed("ls-files", "--cached", "--others", "--exclude-standard")
    environments = tuple(name.removesuffix("pyvenv.cfg") for name in names if name.endswith("/pyvenv.cfg"))
    outside_sparse_checkout = [
        entry for entry in repository.index() if entry.sparse and not os.path.lexists(folder / entry.path)
    ]
    _check_out(repository, [one for one in outside_sparse_checkout if _is_direct(folder / one.path)], to)
    for name in dict.fromkeys(names):
        path = folder / name
        scratch = any(part == "__pycache__" or part.startswith(TEMPORARY_PREFIX) for part in Path(name).parts)
        if scratch or name.startswith(environments) or not _is_direct(path):
            continue
        if path.is_symlink() or path.is_file():
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, to / name, follow_symlinks=False)
        elif (path / ".git").exists():
            copy_working_tree(path, to / name)


def _is_direct(path: Path) -> bool:
    """Whether no folder above it is a link. To git, a file whose folder became a link is deleted."""
    return os.path.realpath(path.parent) == str(path.parent)


def _check_out(repository: Repository, entries: Sequence[Entry], to: Path) -> None:
    """Through an index of its own: a worktree would leave a record behind, and an archive omits files."""
    to.mkdir(parents=True, exist_ok=True)
    if not entries:
        return
    with tempfile.TemporaryDirectory(dir=to.parent) as scratch:
        index = Path(scratch, "index")
        listing = "".join(f"{entry.mode} {entry.id}\t{entry.path}\0" for entry in entries)
        repository.run("update-index", "-z", "--index-info", stdin=listing, index=index)
        repository.run("checkout-index", "--all", f"--prefix={to}/", index=index)


def copy_revision(repository: Repository, commit: str, to: Path) -> None:
    entries = repository.tree(commit)
    _check_out(repository, entries, to)
    if repository.checked_out:
        _keep_line_endings(repository, entries, to)
    pinned = [entry for entry in entries if entry.is_submodule]
    declared = repository.submodules("--blob", f"{commit}:.gitmodules") if pinned else {}
    for entry in pinned:
        if source := _submodule_source(repository, entry, declared.get(entry.path), to / entry.path):
            copy_revision(source, entry.id, to / entry.path)


def _keep_line_endings(repository: Repository, entries: Sequence[Entry], to: Path) -> None:
    """Where git sees no change in a file, though a checkout would convert it, take the working tree's."""
    for entry in entries:
        mine, copy = repository.folder / entry.path, to / entry.path
        plain = all(file.is_file() and not file.is_symlink() for file in (mine, copy)) and _is_direct(mine)
        if not plain or filecmp.cmp(mine, copy, shallow=False):
            continue
        content = mine.read_bytes()
        same_lines = content.replace(b"\r\n", b"\n") == copy.read_bytes().replace(b"\r\n", b"\n")
        if same_lines and repository.run("hash-object", "--", entry.path) == entry.id:
            copy.write_bytes(content)


def _submodule_source(
    parent: Repository, entry: Entry, declared: Submodule | None, to: Path
) -> Repository | None:
    """The repository that has a submodule's commit. None if the working tree does without it too."""
    paths, now = [], {}
    if parent.checked_out:
        paths = [one.path for one in parent.index() if one.is_submodule]
        now = {one.name: path for path, one in parent.submodules("--file", ".gitmodules").items()}
    path = now.get(declared.name, entry.path) if declared else entry.path  # it keeps its name when it moves
    present = {
        one: Repository.at(parent.folder / one)
        for one in dict.fromkeys([path, *paths])
        if parent.checked_out and (parent.folder / one / ".git").exists()
    }
    if path in paths and path not in present:
        return None
    kept = [parent.git_dir / "modules" / declared.name] if declared else []  # which `git rm` leaves
    without_files = [Repository(git_dir, to, checked_out=False) for git_dir in (*kept, parent.git_dir)]
    for candidate in (*present.values(), *without_files):
        if candidate.has(entry.id):
            return candidate
    if path in present:
        target, remote = present[path], present[path].remote()
    elif declared and declared.url:
        target, remote = parent, parent.absolute_url(declared.url)
    else:
        say(f"note: The base lacks {entry.path}, a repository for which its .gitmodules gives no address.")
        return None
    place = ["-C", str(target.folder)] if target.checked_out else ["--git-dir", str(target.git_dir)]
    place += [] if target.checked_out else ["--work-tree", "."]
    depth = ["--depth=1"] if target.is_shallow() else []
    fetch = shlex.join(["git", *place, "fetch", "--no-tags", *depth, "--", remote, entry.id])
    raise BadInput(
        f"The base needs commit {entry.id[:10]} of the submodule {entry.path}, which this clone lacks. "
        f"Fetch it with `{fetch}`, or choose a later --base."
    )


def differing_files(one: Path, other: Path) -> list[str]:
    """Of two copies. A link is compared by what it says, and is not followed."""

    def files(top: Path) -> set[Path]:
        paths = (Path(parent, name) for parent, folders, names in os.walk(top) for name in folders + names)
        return {path.relative_to(top) for path in paths if path.is_symlink() or path.is_file()}

    def same(a: Path, b: Path) -> bool:
        if a.is_symlink() or b.is_symlink():
            return a.is_symlink() and b.is_symlink() and a.readlink() == b.readlink()
        return filecmp.cmp(a, b, shallow=False)

    ours, theirs = files(one), files(other)
    edited = {name for name in ours & theirs if not same(one / name, other / name)}
    return sorted(map(str, edited | (ours ^ theirs)))
