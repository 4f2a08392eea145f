import json
from types import SimpleNamespace

import pytest
import typer
from typer.testing import CliRunner

from finazsm.cli.questions import diff
from finazsm.errors import BadInput


@pytest.fixture
def command(tmp_path, monkeypatch):
    """`finazsm diff` in an empty folder, but in this process, which imports each engine only once."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    app = typer.Typer()
    app.command()(diff)

    def text(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    def answer(*arguments):
        done = text(*arguments, "--json")
        found = json.loads(done.stdout)
        assert done.exit_code == int(not found["same"])
        return found

    def refusal(*arguments):
        with pytest.raises(BadInput) as error:
            text(*arguments)
        return str(error.value)

    return SimpleNamespace(text=text, answer=answer, refusal=refusal)
