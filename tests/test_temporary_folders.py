"""What a killed run leaves in the temporary folder is cleared by the next, and nothing else is."""

import os
import subprocess
import sys
import tempfile

import pytest

from finazsm.files import TEMPORARY_PREFIX, temporary_folder

KILLED = """
import os, sys
from finazsm.files import temporary_folder
with temporary_folder() as folder:
    (folder / "locked").mkdir()
    (folder / "locked/link").symlink_to(sys.argv[1])
    (folder / "locked").chmod(0o500)
    os.kill(os.getpid(), 9)
"""


@pytest.fixture
def abandoned(tmp_path, monkeypatch):
    (tmp := tmp_path / "tmp").mkdir()
    (tmp_path / "mine").mkdir(0o750)
    (tmp_path / "mine/file").touch()
    monkeypatch.setenv("TMPDIR", str(tmp))
    monkeypatch.setattr(tempfile, "tempdir", None)
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "mine"]).returncode == -9
    (left,) = tmp.iterdir()
    return left


def test_a_later_run_clears_a_killed_runs_folder_but_no_live_one(abandoned, tmp_path):
    with temporary_folder() as live:
        assert not abandoned.exists()
        with temporary_folder():
            assert live.is_dir()
    assert not list(abandoned.parent.iterdir())
    assert (tmp_path / "mine/file").exists() and (tmp_path / "mine").stat().st_mode & 0o777 == 0o750


def test_another_users_folder_stays(abandoned, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with temporary_folder():
        assert (abandoned / "files/locked").exists()


def test_a_link_to_a_folder_and_a_namesake_stay(abandoned, tmp_path):
    abandoned.symlink_to(abandoned.rename(tmp_path / "kept"))
    (namesake := abandoned.with_name(f"{TEMPORARY_PREFIX}notes") / "files").mkdir(parents=True)
    with temporary_folder():
        assert (tmp_path / "kept/files/locked").exists() and namesake.exists()
