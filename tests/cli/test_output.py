"""What reaches the terminal: no control characters, nothing unasked, and no exit 1 for a failure."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from typer.testing import CliRunner

from finazsm.cli.main import app
from finazsm.report.render import fenced, markdown
from finazsm.terminal import table
from finazsm.words import visible

NASTY, SHOWN = "A\x1b[2J\x9b\u202e\x07Z", r"A\u001b[2J\u009b\u202e\u0007Z"
BARS = "date,symbol,open,high,low,close\n2024-01-02,{},10.5,12,9,11\n"


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_control_characters_are_shown_as_escapes(tmp_path):
    (file := tmp_path / f"{NASTY}.csv").write_text(BARS.format(NASTY))
    assert SHOWN in invoke("data", "show", file).stdout
    assert NASTY in json.loads(invoke("data", "show", file, "--json").stdout.replace("\x1b", "")).values()
    assert SHOWN in invoke("data", "show", tmp_path / NASTY).stderr
    assert "\u202e" not in invoke("data", "show", file, NASTY).stderr
    assert SHOWN in fenced(NASTY) and markdown("\x1b\u202e") == r"\\u001b\\u202e"
    assert json.loads(visible(json.dumps(NASTY, ensure_ascii=False))) == NASTY
    assert visible("a\tb\r\nc\rd é 日本") == "a\tb\r\nc\\u000dd é 日本"


def test_a_table_aligns_what_is_shown_and_takes_no_markup():
    assert table(["Name", "n", "Why"], [["日本語", "1", "[b]:smile:"], ["\x1b", "100", ""]], (0, 2)) == (
        "Name      n  Why\n日本語    1  [b]:smile:\n\\u001b  100"
    )


def test_the_library_prints_nothing_unasked():
    code = (
        "from finazsm import errors, progress\nerrors.say('note')\nwith progress.bar('a', 2) as step: step()"
    )
    ours, theirs = os.openpty()
    subprocess.run([sys.executable, "-c", code], stdout=theirs, stderr=theirs, check=True)
    os.write(theirs, b"end")
    assert os.read(ours, 1000) == b"end"


def raises(error):
    raise error


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        (lambda: np.empty(1 << 60, np.int8), 2, "finazsm: Out of memory. Use fewer"),
        (lambda: pa.allocate_buffer(1 << 60), 2, "finazsm: Out of memory. Use fewer"),
        (lambda: raises(ImportError("libarrow.so: failed to map segment")), 2, "Out of memory"),
        (lambda: 1 / 0, 70, "ZeroDivisionError"),
        (lambda: raises(BaseException("a panic")), 70, "a panic"),
    ],
)
def test_a_failure_never_exits_1(tmp_path, monkeypatch, fault, status, words):
    (file := tmp_path / "bars.csv").write_text(BARS.format("KO"))
    monkeypatch.setattr("finazsm.reading.read.rows_by_symbol", lambda *_: fault())
    done = invoke("data", "show", file)
    assert done.exit_code == status and words in done.stderr
    assert ("Traceback" in done.stderr) == (status == 70)


def test_a_reader_that_stops_reading_is_no_answer():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "finazsm", "strategies"], stdout=writer, stderr=-1)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_strategys_name_and_an_adapters_error_reach_no_report_raw(user):
    text = user.finazsm("strategies", "ema-cross").stdout
    user.write("mine.toml", re.sub(r"(?m)^name = .*", lambda _: f"name = {json.dumps(NASTY)}", text, count=1))
    user.write("bad.py", f"def run(w):\n    raise ValueError({'why ' + NASTY!r})")
    user.plan(
        {
            "subjects": ["ORACLE", "bad.py:run"],
            "reference": "ORACLE",
            "strategies": ["mine.toml"],
            "bars": [300],
        }
    )
    user.measure()
    done = user.finazsm("report", status=None)
    texts = [(user.campaign / name).read_text() for name in ("report.md", "report.html", "speedups.csv")]
    assert not set("\x1b\x9b\u202e\x07") & set("".join([*texts, done.stdout, done.stderr]))
    assert f"why {SHOWN}" in texts[1] and texts[1].count(SHOWN) > texts[1].count(f"why {SHOWN}")
