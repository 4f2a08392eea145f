import json
import shutil
import subprocess

import pytest
from driving import User
from support import ROOT


class Author(User):
    """One of the examples, committed in a repository of its own."""

    def __init__(self, outside, example):
        super().__init__(outside)
        self.outside, self.folder = self.folder, self.folder / "my engine's"
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / "examples" / "regress" / example, self.folder, ignore=skipped)
        self.git("init", "-q", "--initial-branch=main")
        self.commit()

    def git(self, *arguments):
        who = "-c", "user.name=test", "-c", "user.email=test@example.com"
        return subprocess.check_output(["git", *who, *map(str, arguments)], cwd=self.folder, text=True)

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "-qm", "Change")

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def state(self):
        """Every file, those of .git too."""
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def regress(self, *more, status, adapter="adapter.py:run", base="main"):
        before = self.state()
        done = self.finazsm("regress", adapter, "--base", base, *more, status=status)
        assert self.state() == before
        assert not [path for path in (self.outside / "tmp").iterdir() if path.is_dir()]
        return done

    def answer(self, *more, **options):
        return json.loads(self.regress("--json", *more, **options).stdout)


@pytest.fixture
def author(tmp_path):
    return Author(tmp_path, "python")


@pytest.fixture
def c_author(tmp_path):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    return Author(tmp_path, "c")
