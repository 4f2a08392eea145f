"""What cannot be checked gets one message, and no side runs another copy's code."""

import shutil

import pytest

from finazsm.errors import BadInput
from finazsm.plan.catalog import one_entry
from finazsm.plan.universe import Universe
from finazsm.regression import behaviour, trees, workloads

CC = "cc -shared -fPIC engine.c -o"


@pytest.fixture
def refusal(monkeypatch):
    def refused(author, adapter="adapter.py:run", base="main", build=None):
        monkeypatch.chdir(author.folder)
        before, spec = author.state(), one_entry(subjects=[adapter], bars=[300])
        with (
            pytest.raises(BadInput) as error,
            trees.prepared(adapter, base, build) as both,
            workloads.planned(spec, both, Universe(), {}) as (plan, folder),
        ):
            behaviour.checked(both, plan, plan.cases[0], folder / plan.cases[0].slice, with_drills=False)
        assert author.state() == before and "/tree/" not in str(error.value)
        return str(error.value)

    return refused


def test_no_repository(author, refusal):
    shutil.rmtree(author.folder / ".git")
    assert "is not in a git repository" in refusal(author)


@pytest.mark.parametrize("base", ["mian", "--all", "main:adapter.py", "main..main", "", "0" * 40])
def test_a_bad_revision(author, refusal, base):
    assert f"has no revision {base!r}. Give --base" in refusal(author, base=base)


def test_a_shallow_clone_that_lacks_the_base(author, refusal):
    author.write("NOTES.md", "More")
    author.commit()
    author.git("clone", "-q", "--depth=1", author.folder.as_uri(), author.outside / "shallow")
    author.folder = author.outside / "shallow"
    assert "shallow" in (said := refusal(author, base="HEAD^")) and "fetch-depth: 0" in said


def test_a_build_that_fails_in_one_tree(author, refusal):
    author.write("new.txt", "")
    said = refusal(author, build="cat new.txt")
    assert said.startswith("The build failed in the base (main, ") and "No such file" in said


def test_an_adapter_that_the_base_lacks(author, refusal):
    author.write("new.py", "from adapter import run")
    assert "new.py is not in the base (main, " in refusal(author, "new.py:run")
    author.edit("adapter.py", "def run(", "def renamed(")
    assert "adapter.py:renamed is not in the base (main, " in refusal(author, "adapter.py:renamed")


def test_a_library_that_was_not_built(c_author, refusal):
    assert "libengine.so" in (said := refusal(c_author)) and "--build" in said


def test_an_absolute_path_into_the_repository(author, refusal):
    author.edit(
        "adapter.py",
        "import crossover",
        f"import sys; sys.path[:0] = [{str(author.folder / 'src')!r}]\nimport crossover",
    )
    assert f"loaded crossover from {author.folder}/src/crossover/" in refusal(author)


def test_an_installed_copy_that_shadows_the_tree(author, refusal, monkeypatch):
    author.git("mv", "src", "lib")
    author.commit()
    installed = shutil.copytree(author.folder / "lib", author.outside / "site-packages")
    monkeypatch.setenv("PYTHONPATH", str(installed))
    said = refusal(author)
    assert f"from {installed}/crossover/" in said and "shadows its own lib/crossover" in said


def test_a_library_that_both_builds_write_to_one_place(c_author, refusal):
    shared = c_author.outside / "libengine.so"
    c_author.edit("adapter.py", 'Path(__file__).with_name("libengine.so")', repr(str(shared)))
    c_author.commit()
    assert f"{shared}, which the build wrote outside" in refusal(c_author, build=f"{CC} {shared}")
    assert "shadows its own libengine.so" in refusal(c_author, build=f"{CC} libengine.so")


def test_an_adapter_that_runs_nothing_of_the_repository(author, refusal):
    assert "loads nothing from the working tree" in refusal(author, "ORACLE")


def test_the_trees_hold_submodules_and_untracked_files_but_nothing_ignored(author, monkeypatch):
    author.git("clone", "-q", author.folder, author.outside / "part")
    author.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", author.outside / "part", "part")
    author.write(".gitignore", "*.so")
    author.write(".gitattributes", "adapter.py export-ignore")
    author.commit()
    for name in ("part/adapter.py", "new.py", "stale.so"):
        author.write(name, "")
    (author.folder / "src/crossover/broker.py").unlink()
    monkeypatch.chdir(author.folder / "src")
    with trees.prepared("../adapter.py:run", "main", None) as both:
        assert both.changed == ["new.py", "part/adapter.py", "src/crossover/broker.py"]
        assert both.base.folder == both.base.tree / "src"
