"""A program that fails gets one message, and leaves no process."""

import os
from pathlib import Path

import psutil
import pytest
from support import TERMS, bars_of, fills_of

import finazsm
from finazsm.engines import registry
from finazsm.engines.programs import adapter, messages
from finazsm.engines.programs.connection import ending_programs
from finazsm.errors import BadInput
from finazsm.language.model import Strategy

BARS, EMA = bars_of(range(100, 140)), Strategy.of("ema-cross")
FAILURES = [
    ("start", "greeting['protocol'] = 2", "speaks version 2 of the protocol. This finazsm speaks version 1"),
    ("start", "print('Welcome!')", "printed 'Welcome!' on standard output before its greeting"),
    ("start", "greeting['runs'] = ['emma']", "says that it runs 'emma'. Did you mean ema?"),
    ("start", "greeting['runs'] = 'ema'", "Make `runs` a list of strings"),
    ("start", "greeting['strategy'] = []", "Did you mean strategies?"),
    ("start", "time.sleep(99)", "hung before its greeting"),
    ("load", "sys.exit('no memory')", "exit status 1 while loading. Its standard error ends 'no memory'"),
    ("load", "answer['loaded'] = 3", "loaded 3 of 40 bars"),
    ("run", "os.kill(os.getpid(), 11)", "crashed with signal 11 (Segmentation fault) in a run"),
    ("run", "sys.exit()", "ended with no answer in a run"),
    ("run", "time.sleep(99)", "hung in a run"),
    ("run", "while True: os.write(1, b'x' * 9999)", "more than 1 MiB on standard output"),
    ("run", "while True: os.write(1, b'{\"fills\":0}\\n' * 99)", "after its answer"),
    ("run", "while True: os.write(2, b'x' * 99999)", "more than 32 MiB on standard error"),
    ("run", "os.write(1, b'\\xff\\x1b[2J\\n')", r"printed '�\x1b[2J'"),
    ("run", "answer = {'fills': [1]}", "Answer with a whole number under `fills`"),
    ("run", "answer['fills'] = 10**9", "more than their file holds"),
    ("run", "os.truncate(loaded['fills'], 39)", "more than their file holds"),
    ("run", "os.truncate(loaded['fills'], 10**6); time.sleep(99)", "the file of fills has room for"),
]


def with_helpers(folder, **code):
    """It first starts a child, and an orphan in a session of its own. Both keep its pipes open."""
    script = f"sleep 99 & echo $! > {folder}/ids; (setsid sleep 99 & echo $! >> {folder}/ids)"
    start = f"open('{folder}/own', 'w').write(str(os.getpid())); os.system({script!r})"
    return code | {"start": f"{start}\n{code.get('start', '')}"}


def survivors(folder):
    ids = [*(folder / "ids").read_text().split(), (folder / "own").read_text()]
    assert len(ids) == 3
    return [
        one for one in map(int, ids) if psutil.pid_exists(one) and psutil.Process(one).status() != "zombie"
    ]


@pytest.mark.parametrize(("moment", "code", "told"), FAILURES)
def test_a_failure_is_told_and_leaves_nothing(scripted, tmp_path, monkeypatch, moment, code, told):
    if told.startswith("hung"):
        monkeypatch.setattr(
            *((messages, "GREETING_S") if moment == "start" else (adapter, "PATIENCE_S")), 0.7
        )
    with pytest.raises(BadInput) as failure:
        fills_of(scripted(**with_helpers(tmp_path, **{moment: code})), BARS, EMA)
    assert told in f"{failure.value.cause}. {failure.value.remedy}"
    assert not survivors(tmp_path)


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("./absent", "No such file or directory. Build it"),
        ("./text", "Run `chmod"),
        ("./runnable", "begin with a #! line"),
        ("runnable", "so write ./runnable"),
        ("./.", "Name the program in that folder"),
        ("'./text", "no closing quotation"),
        (" ", "names no command"),
    ],
)
def test_a_command_that_cannot_start(tmp_path, monkeypatch, command, told):
    monkeypatch.chdir(tmp_path)
    for name, mode in (("text", 0o644), ("runnable", 0o755)):
        Path(name).write_text("words")
        Path(name).chmod(mode)
    with pytest.raises(BadInput, match=told):
        registry.load(f"program:{command}")


def test_an_error_that_it_reports_leaves_it_running(scripted):
    engine = registry.load(scripted(run="answer = answer if loaded['count'] > 9 else {'error': 'too few'}"))
    engine = engine(TERMS)
    with pytest.raises(BadInput, match="reported the error 'too few' in a run"):
        engine.backtest(engine.convert(BARS[:5]), EMA)
    assert engine.backtest(engine.convert(BARS), EMA)["quantity"].tolist() == [40]


def test_one_that_works_ends_with_its_block(scripted, tmp_path):
    with ending_programs():
        fills_of(scripted(**with_helpers(tmp_path)), BARS, EMA)
        assert len(survivors(tmp_path)) == 3
        assert os.getpgid(int((tmp_path / "own").read_text())) != os.getpgrp()
    assert not survivors(tmp_path)


def test_one_that_hangs_in_a_sample_meets_the_time_limit(scripted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = scripted(**with_helpers(tmp_path, run=f"open('{tmp_path}/ran', 'w'); time.sleep(99)"))
    found = finazsm.compare(name, "pipeline", bars=300, rounds=1, time_limit="2s", on_noise="warn")
    assert "hung, or needs more than the time limit" in str(found)
    assert (tmp_path / "ran").exists()
    assert not survivors(tmp_path)
