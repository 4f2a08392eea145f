"""Files that appear whole or not at all, their digests, locks, and temporary folders."""

import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

TEMPORARY_PREFIX = "finazsm-tmp-"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling to write. It reaches the disk, then becomes `path`, if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield aside
        with aside.open("rb") as written:
            os.fsync(written.fileno())
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as aside:
        aside.write_text(text, encoding="utf-8")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(path: Path, wait: bool = True, shared: bool = False) -> Iterator[None]:
    """A lock that the kernel drops when its holder dies, so there is never one to clean up.

    Without `wait`, raises BlockingIOError if it is taken. Those who hold it `shared` keep out only the rest.
    """
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)  # NFS locks only what is open for writing
    except PermissionError:
        if not path.exists():
            raise
        descriptor = os.open(path, os.O_RDONLY)  # another user's
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """An empty private folder that goes when the block ends or, after kill -9, when a later run makes one.

    A lock file beside it is held for as long as it is in use. The file is named after the host, because
    a shared file system may not show one host's locks to another.
    """
    _clear_abandoned()
    top = Path(tempfile.mkdtemp(prefix=TEMPORARY_PREFIX)).resolve()
    try:
        with locked(top / "new.lock"):
            try:
                (top / "new.lock").rename(_lock_of(top))  # so that no other run ever sees it unlocked
                (top / "files").mkdir()
                yield top / "files"
            finally:
                _remove(top)
    finally:
        with suppress(OSError):
            top.rmdir()  # only now, since NFS keeps a trace of a deleted file while it is open


def _lock_of(top: Path) -> Path:
    return top / f"host-{os.uname().nodename}.lock"


def _clear_abandoned() -> None:
    for top in Path(tempfile.gettempdir()).glob(f"{TEMPORARY_PREFIX}*"):
        with suppress(OSError):  # it is in use, is another host's, or has just been cleared
            status = top.lstat()
            if stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid():
                with os.fdopen(os.open(_lock_of(top), os.O_RDWR | os.O_NOFOLLOW), "rb") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(top)
                top.rmdir()


def _remove(top: Path) -> None:
    """The lock file goes last, so that a removal that fails or is killed is taken up again."""
    files = top / "files"
    shutil.rmtree(files, ignore_errors=True)
    if not files.is_symlink():
        for parent, names, _ in os.walk(files):  # a build may leave folders that are read-only
            for folder in (Path(parent, name) for name in names):
                with suppress(OSError):
                    if not folder.is_symlink():
                        folder.chmod(0o700)
        shutil.rmtree(files, ignore_errors=True)
    if not os.path.lexists(files):
        _lock_of(top).unlink(missing_ok=True)
