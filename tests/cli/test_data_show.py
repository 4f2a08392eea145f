"""`finazsm data show`, and the reading flags that other commands share."""

import json
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from finazsm.cli import data
from finazsm.cli.main import app
from finazsm.reading.options import ReadOptions
from finazsm.reading.read import read_series


def finazsm(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def path(tmp_path):
    file = tmp_path / "K 'O' [bold].csv"
    file.write_text("Date,Open,High,Low,Last\n01/02/2024,41.1,42,40,41.35\n02/02/2024,41,43,41,42.5\n")
    return file


def test_json_gives_prices_in_the_currency_and_keeps_routine_notes(path):
    done = finazsm("data", "show", path, "--json", "--date-format", "%d/%m/%Y")
    shown = json.loads(done.stdout)
    assert (done.exit_code, shown["rows"], shown["decimals"], shown["last"]["close"]) == (0, 2, 2, 42.5)
    assert shown["data_hash"] == read_series(path, ReadOptions(date_format="%d/%m/%Y")).bars.data_hash()
    assert shown["first"] == {
        "timestamp": "2024-02-01T00:00:00+00:00",
        **{"open": 41.1, "high": 42, "low": 40, "close": 41.35, "volume": None},
    }
    assert "close = Last" in shown["notes"][0]


def test_routine_notes_are_printed_only_on_request_and_others_go_to_stderr(path):
    show = ("data", "show", path, "--date-format", "%d/%m/%Y")
    assert finazsm(*show).stderr == ""
    assert "close = Last" in finazsm(*show, "--verbose").stderr
    assert finazsm(*show, "--decimals", "1").stderr.startswith("note: Rounded 1 ")


def test_a_person_gets_the_symbol_as_written_and_both_ends(path):
    shown = finazsm("data", "show", path, "--date-format", "%m/%d/%Y").stdout
    assert "K 'O' [bold]\n" in shown
    assert "2024-01-02T00:00:00+00:00  open 41.1  high 42  low 40  close 41.35  volume none" in shown


def test_a_doubt_is_bad_input_that_names_the_option(path):
    refused = finazsm("data", "show", path, "--json")
    assert refused.exit_code == 2 and "--date-format" in refused.stderr


def test_any_command_can_take_the_reading_flags():
    app, seen = typer.Typer(), []

    @app.command()
    @data.with_options
    def command(name: str, asked: ReadOptions, count: int = 1):
        seen.append((name, asked, count))

    CliRunner().invoke(app, ["KO", "--price-scale", "100", "--drop-invalid", "--count", "3"])
    assert seen == [("KO", ReadOptions(price_scale=100, drop_invalid=True), 3)]


def test_the_flags_are_declared_without_importing_pandas():
    code = "import sys, finazsm.cli.data; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
