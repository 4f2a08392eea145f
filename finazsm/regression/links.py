"""Symbolic links in a copy of the repository: none may lead a build out of the copy."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from finazsm.errors import say

MOST_LINKS_IN_A_PATH = 40  # as in Linux
MOST_COPIED_BYTES, MOST_COPIED_FILES = 256 * 2**20, 10_000  # for each link that leads outside


def _below(top: Path) -> Iterator[Path]:
    return (Path(parent, name) for parent, folders, files in os.walk(top) for name in folders + files)


def _links(top: Path) -> list[Path]:
    return [path for path in _below(top) if path.is_symlink()]


def _destination(path: Path, root: Path, tree: Path) -> tuple[Path | None, bool]:
    """Where `path` would lead if the repository at `root` held `tree`, and whether the way stays in it.

    The base's links are not the working tree's, so the kernel cannot be asked. A loop leads to None.
    """
    here, ahead, stays, followed = root, list(path.relative_to(root).parts), True, 0
    while ahead:
        part = ahead.pop(0)
        here = here.parent if part == ".." else here / part
        inside = here.is_relative_to(root)
        stays &= inside and not part.startswith("/")
        actual = tree / here.relative_to(root) if inside else here
        if os.path.islink(actual):  # noqa: PTH114 (Path.is_symlink raises for a folder that we may not read)
            if (followed := followed + 1) > MOST_LINKS_IN_A_PATH:
                return None, stays
            here, ahead = here.parent, [*actual.readlink().parts, *ahead]
    return here, stays


def _point(link: Path, target: Path | str) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def confine(tree: Path, root: Path) -> dict[Path, Path]:
    """Point each link that leads into the repository at the copy. Returns the others, with their targets."""
    ends = {link: _destination(root / link.relative_to(tree), root, tree) for link in _links(tree)}
    outside = {}
    for link, (end, stays) in ends.items():
        if stays:
            continue
        if end is None:
            link.unlink()
        elif end.is_relative_to(root):
            _point(link, os.path.relpath(tree / end.relative_to(root), link.parent))
        else:
            _point(link, end)  # a relative link would miss it from here
            outside[link] = end
    return outside


def _can_be_copied(target: Path) -> bool:
    size = 0
    try:
        for count, path in enumerate(_below(target) if target.is_dir() else [target]):
            size += path.lstat().st_size
            ordinary = path.is_symlink() or ((path.is_file() or path.is_dir()) and os.access(path, os.R_OK))
            if not ordinary or size > MOST_COPIED_BYTES or count >= MOST_COPIED_FILES:
                return False
    except OSError:
        return False
    return os.access(target, os.R_OK)


def _copy(target: Path, to: Path, tree: Path, root: Path) -> dict[Path, Path]:
    """Returns the links of the copy that lead neither into it nor into the repository."""
    if not target.is_dir():
        shutil.copy(target, to)
        return {}
    shutil.copytree(target, to, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    for folder in (to, *(path for path in _below(to) if not path.is_symlink() and path.is_dir())):
        folder.chmod(0o700)
    further = {}
    for link, end in confine(to, target).items():
        if end.is_relative_to(root):
            _point(link, tree / end.relative_to(root))
        else:
            further[link] = end
    return further


@contextmanager
def cut_off(outside: dict[Path, Path], tree: Path, root: Path) -> Iterator[None]:
    """For a build: each link of `outside` becomes a copy of its target, or else is absent meanwhile."""
    absent: dict[Path, Path] = {}
    for link, target in outside.items():
        link.unlink()
        holds_ours = root.is_relative_to(target) or tree.is_relative_to(target)
        if not holds_ours and _can_be_copied(target):
            absent |= _copy(target, link, tree, root)
        else:
            absent[link] = target
    for link, target in absent.items():
        link.unlink(missing_ok=True)
        say(f"note: The build goes without {link.relative_to(tree)}, a link to {target}.")
    yield
    for link, target in absent.items():
        if link.parent.is_dir() and not os.path.lexists(link):
            link.symlink_to(target)
