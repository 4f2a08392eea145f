"""The README's examples that do not measure time print what it says they print."""

import re
import shlex
import shutil

import pytest
from support import ROOT
from typer.testing import CliRunner

from finazsm.cli.main import app

README = (ROOT / "README.md").read_text("utf-8")


def example(containing, page=README):
    """The code that holds these words, and the stretches of output that stand after it."""
    pairs = re.findall(r"```(?:sh|python)\n([^`]*)```\n[^`]*```text\n([^`]*)```", page)
    ((code, output),) = (pair for pair in pairs if containing in pair[0])
    return code, [" ".join(part.split()) for part in output.split("…") if part.strip()]


@pytest.fixture
def clone(tmp_path, monkeypatch):
    pytest.importorskip("backtesting")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec(shlex.split(example("finazsm diff")[0].splitlines()[0])[2])  # it saves GOOG.csv


def test_diff_is_the_guides_example():
    """tests/explain/test_sides.py runs that one."""
    code, output = example("finazsm diff")
    whole, printed = example("finazsm diff", (ROOT / "docs/guides/explain-a-disagreement.md").read_text())
    assert whole.startswith(code.strip()) and output == printed


def test_lookahead_finds_the_fill_that_is_shown(clone):
    code, output = example("finazsm lookahead")
    done = CliRunner().invoke(app, shlex.split(code)[1:])
    assert done.exit_code == 1
    assert [part for part in output if part not in " ".join(done.stdout.split())] == []


def test_the_python_call_prints_what_is_shown(clone, capsys):
    code, output = example("finazsm.backtest")
    exec(code, {})
    assert [" ".join(capsys.readouterr().out.split())] == output
