"""The copies hold what they should, and nothing that a build is given leads into the user's repository."""

import re
import shutil
import subprocess

import pytest

from finazsm.errors import BadInput
from finazsm.regression import links, trees

FILES = "-c", "protocol.file.allow=always"


@pytest.fixture
def prepared(author, monkeypatch):
    """Both copies, as {path: content}, and the changed files. The repository must stay as it was."""

    def prepare(build=None, base="main"):
        monkeypatch.chdir(author.folder)
        before = author.state()
        try:
            with trees.prepared("adapter.py:run", base, build) as both:
                copies = [{str(f): (s.tree / f).read_bytes() for f in s.files()} for s in both.sides]
                return *copies, both.changed
        finally:
            assert author.state() == before

    return prepare


def add_submodule(author, path="part"):
    origin = author.outside / "origin"
    author.git("clone", "-q", author.folder, origin)
    author.git("-C", origin, "commit", "-qm", "One that the parent lacks", "--allow-empty")
    author.git(*FILES, "submodule", "add", "-q", origin.as_uri(), path)
    author.commit()
    return origin


def follow(author, prepared, base):
    with pytest.raises(BadInput) as refusal:
        prepared(base=base)
    subprocess.run(re.search("`(.*)`", str(refusal.value))[1], shell=True, cwd=author.outside, check=True)
    return prepared(base=base)


@pytest.mark.parametrize("side", ["both", "base", "work"])
@pytest.mark.parametrize("way", ["absolute", "up", "alias", "chain", "folder", "submodule"])
def test_a_link_into_the_repository_leads_into_the_copy(author, prepared, way, side):
    root, link = author.folder, author.folder / "build"
    if way == "submodule":
        add_submodule(author)
        link = root / "part/build"
    (author.outside / "alias").symlink_to(root)
    (root / "top").symlink_to(root)
    (root / "here").symlink_to(".")
    author.commit()
    targets = {
        "up": "../" * 30 + f"{root}/src",
        "alias": "../alias/src",
        "chain": "top/src",
        "folder": f"here/../{root.name}/src",
    }
    link.symlink_to(targets.get(way, root / "src"))
    if side != "work":
        if way == "submodule":
            author.git("-C", "part", "add", "build")
            author.git("-C", "part", "commit", "-qm", "Link")
        author.commit()
    if side == "base":
        link.unlink()
    work, base, _ = prepared(f"rm -rf {link.relative_to(root)}/*")
    kept = ["src/crossover/broker.py" in copy for copy in (work, base)]
    assert kept == [side == "base", side == "work"]


def test_a_build_gets_a_copy_of_what_lies_outside(author, prepared):
    (shared := author.outside / "shared").mkdir()
    (shared / "file").write_text("mine")
    (shared / "back").symlink_to(author.folder / "src")
    (shared / "further").symlink_to(author.outside)
    for name, target in {"build": "../shared", "up": "..", "loop": author.folder / "loop"}.items():
        (author.folder / name).symlink_to(target)
    author.commit()
    work, base, changed = prepared("cp build/file seen; rm -rf build/back/* build/further/* build/* up/*")
    assert work["seen"] == base["seen"] == b"mine" == (shared / "file").read_bytes() and changed == []


def test_a_link_to_too_much_is_there_for_the_adapter_but_not_for_the_build(author, prepared, monkeypatch):
    monkeypatch.setattr(links, "MOST_COPIED_BYTES", 3)
    (author.outside / "data").write_text("mine")
    (author.folder / "data").symlink_to("../data")
    assert prepared("test ! -e data")[0]["data"] == prepared()[0]["data"] == b"mine"


def test_a_folder_that_became_a_link_is_not_written_through(author, prepared):
    (author.folder / "src").rename(author.folder / "lib")
    (author.folder / "src").symlink_to(author.folder / "lib")
    assert {"src", "src/crossover/broker.py", "lib/crossover/broker.py"} <= set(prepared()[2])


def test_no_variable_leads_into_the_repository(author, prepared, monkeypatch):
    add_submodule(author)
    root = author.folder
    (author.outside / "alias").symlink_to(root)
    (root / ".venv").mkdir()
    (root / ".venv/pyvenv.cfg").touch()
    given = {
        "GIT_DIR": root / ".git",
        "GIT_WORK_TREE": root,
        "GIT_INDEX_FILE": root / ".git/index",
        "GIT_COMMON_DIR": root / ".git",
        "GIT_OBJECT_DIRECTORY": root / ".git/objects",
        "OUT": root / "src",
        "ALIASED": f"/usr:{author.outside}/alias/src",
        "CFLAGS": f"-O2 -I{root}/src",
        "VIRTUAL_ENV": root / ".venv",
        "NEIGHBOUR": f"{root}2/src",
    }
    for name, value in given.items():
        monkeypatch.setenv(name, str(value))
    child = "import os; print(*map('='.join, os.environ.items()), sep=chr(10))"
    work, _, _ = prepared(f'env >built; ../python -c "{child}" >run; git submodule deinit -f .; rm -r "$OUT"')
    assert "src/crossover/broker.py" not in work
    for name in ("built", "run"):
        seen = dict(line.partition("=")[::2] for line in work[name].decode().splitlines())
        own = f"{seen['PWD']}/src"
        assert not [name for name in given if name.startswith("GIT_") and name in seen]
        assert [seen[n] for n in ("OUT", "ALIASED", "CFLAGS")] == [own, f"/usr:{own}", f"-O2 -I{own}"]
        assert all(seen[name] == str(given[name]) for name in ("VIRTUAL_ENV", "NEIGHBOUR"))


def test_a_temporary_folder_in_the_repository_does_not_lead_git_to_it(author, prepared, monkeypatch):
    (tmp := author.folder / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp))
    monkeypatch.setattr("tempfile.tempdir", None)
    assert prepared("! git rev-parse --git-dir && mktemp")[2] == []


def test_no_hook_fires(author, prepared):
    add_submodule(author)
    for folder, git_dir in ((".", ".git"), ("part", ".git/modules/part")):
        for name in ("post-index-change", "reference-transaction", "post-checkout", "monitor"):
            hook = author.folder / git_dir / "hooks" / name
            hook.parent.mkdir(exist_ok=True)
            hook.write_text(f"#!/bin/sh\ntouch {author.outside}/fired\n")
            hook.chmod(0o755)
        author.git("-C", folder, "config", "core.fsmonitor", shutil.copy(hook, author.outside))
    prepared()
    assert not (author.outside / "fired").exists()
    author.git("status")
    assert (author.outside / "fired").exists()


@pytest.mark.parametrize("change", [("mv", "part", "moved"), ("rm", "-q", "part")])
def test_the_base_has_a_submodule_that_has_since_moved_or_gone(author, prepared, change):
    add_submodule(author)
    author.git(*change)
    work, base, _ = prepared()
    assert "part/adapter.py" in base and "part/adapter.py" not in work


def test_a_submodule_that_is_not_checked_out_is_in_neither_copy(author, prepared):
    add_submodule(author)
    author.git("submodule", "deinit", "-q", "part")
    assert prepared()[2] == []


def test_the_advice_for_a_shallow_submodule_works(author, prepared):
    origin = add_submodule(author)
    author.git("-C", origin, "commit", "-qm", "Later", "--allow-empty")
    author.git(*FILES, "submodule", "update", "-q", "--remote")
    author.commit()
    clone = author.outside / "a clone"
    author.git(*FILES, "clone", "-q", "--recurse-submodules", "--shallow-submodules", author.folder, clone)
    author.folder = clone
    assert "part/adapter.py" in follow(author, prepared, "HEAD^")[1]


def test_the_advice_for_a_removed_submodule_works_in_a_fresh_clone(author, prepared):
    add_submodule(author)
    author.git("config", "--file", ".gitmodules", "submodule.part.url", "../origin")
    author.commit()
    author.git("rm", "-q", "part")
    author.commit()
    author.git("clone", "-q", author.folder, author.outside / "clone")
    author.folder = author.outside / "clone"
    assert "part/adapter.py" in follow(author, prepared, "HEAD^")[1]


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout_changes_nothing(author, prepared, index):
    (author.folder / "docs").mkdir()
    author.write("docs/guide.md", "Text")
    author.commit()
    author.git("sparse-checkout", "set", "--cone", index, "src")
    assert not (author.folder / "docs").exists()
    work, base, changed = prepared()
    assert work == base and work["docs/guide.md"] == b"Text" and changed == []


@pytest.mark.parametrize(
    ("autocrlf", "ending", "changed"),
    [("true", "\n", []), ("input", "\r\n", []), ("false", "\r\n", ["a.sh"])],
)
def test_line_endings_are_a_change_only_if_git_says_so(author, prepared, autocrlf, ending, changed):
    author.write("a.sh", "true\n")
    author.commit()
    author.git("config", "core.autocrlf", autocrlf)
    author.write("a.sh", f"true{ending}")
    assert prepared()[2] == changed
