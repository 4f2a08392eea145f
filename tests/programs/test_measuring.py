"""What is recorded of a program, and of the processes that it starts."""

import json
import shlex
import shutil
import subprocess
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import ROOT, TERMS, bars_of

import finazsm
from finazsm.campaign import race
from finazsm.campaign.compare import compare
from finazsm.engines import registry
from finazsm.engines.protocol import CacheMode
from finazsm.files import file_digest
from finazsm.language.model import Strategy
from finazsm.measure import clock, sample
from finazsm.measure.timed import TimedWork
from finazsm.measure.usage import usage_of
from finazsm.plan.settings import requested
from finazsm.plan.universe import Universe
from finazsm.plan.work import Backtest
from finazsm.reading.options import ReadOptions
from finazsm.regression import trees

BARS, EMA = bars_of(range(100, 140)), Strategy.of("ema-cross")
BURN = "import time; end = time.process_time() + 0.06\nwhile time.process_time() < end: pass"
MS = 10**6


def times_of(name):
    engine = registry.load(name)(TERMS)
    return clock.timed(engine, partial(engine.backtest, engine.convert(BARS), EMA))[1]


def test_its_cpu_counts_as_the_runs_own_even_behind_a_shell(scripted):
    command = scripted(load=BURN, run=BURN).removeprefix("program:")
    for name in (command, shlex.join(["sh", "-c", f"{command}; exit"])):
        times = times_of(f"program:{name}")
        assert 60 * MS <= times.cpu_ns < 110 * MS
        assert times.elsewhere_ns < 30 * MS


def test_its_sleep_is_not_free(scripted):
    times = times_of(scripted(run="time.sleep(0.1)"))
    assert min(times.asleep_ns, times.elsewhere_ns) > 50 * MS > times.cpu_ns


@pytest.mark.parametrize("then", ["child.wait()", "child.stdout.read(1)"])
def test_a_childs_cpu_and_memory_count_whether_it_ends_or_lives(scripted, then):
    work = f"{BURN}\nheld = b'x' * (600 << 20); print(flush=True)" + "; time.sleep(99)" * ("read" in then)
    started = f"child = subprocess.Popen([sys.executable, '-SE', '-c', {work!r}], stdout=subprocess.PIPE)"
    adapter = registry.load(scripted(run=f"{started}; {then}"))
    engine, usage = adapter(TERMS), usage_of(adapter)
    assert usage.peak_bytes() < 50 << 20
    times = clock.timed(engine, partial(engine.backtest, engine.convert(BARS), EMA))[1]
    assert times.cpu_ns >= 50 * MS
    if "wait" in then and clock.host.rss_peak_bytes() > 550 << 20:
        pytest.skip("an ended child's peak shows only past this process's own")
    assert 600 << 20 < usage.peak_bytes() + usage.end() < 700 << 20


def test_its_files_are_its_executables_its_script_and_those_it_names_but_not_its_log(
    scripted, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("module.txt").write_text("code")
    start = "greeting['files'] = ['module.txt']; open('log', 'w'); subprocess.Popen(['sleep', '99'])"
    name = scripted(start=start, output="log")
    files = registry.program_of(registry.load(name)).files()
    assert {"scripted.py", "module.txt", Path(shutil.which("sleep")).resolve().name} <= set(files.values())
    assert "log" not in files.values()
    before = race._state(name)
    Path("module.txt").write_text("other code")
    assert race._state(name) != before


def test_answers_that_it_keeps_on_disk_are_found_out(scripted, tmp_path):
    def keeps(code):
        adapter = registry.load(scripted(run=f"path = f'{tmp_path}/{{loaded[\"count\"]}}'\n{code}"))
        timed = TimedWork(partial(adapter, TERMS), Backtest(EMA), CacheMode.WARM_DATA)
        return sample._keeps_answers(timed, bars_of(range(100, 1000)), usage_of(adapter))

    before = clock.host.io_bytes("write_bytes")
    (tmp_path / "probe").write_text("x")
    if clock.host.io_bytes("write_bytes") == before:
        pytest.skip("the temporary folder is on no disk")
    assert not keeps("pass")
    assert keeps("os.path.exists(path) or open(path, 'w').write('x')")


def test_a_sample_in_turns_has_the_programs_own_figures(example):
    name, entry = example("c"), {"bars": [3000], "rounds": 1, "method": "turns"}
    universe, asked = Universe.open(None, ReadOptions()), requested("warn", None)
    first, repeats = (
        row
        for row in compare(universe, asked, subjects=[name], reference="pipeline", **entry).rows
        if row.role == "subject" and not row.warmup
    )
    assert (first.parity, repeats.parity, repeats.repeats > 1) == ("PASS", "PASS", True)
    versions, executable = json.loads(first.versions), Path(shlex.split(name.removeprefix("program:"))[0])
    assert (versions["C example"], versions["engine"]) == ("1.0", file_digest(executable)[:8])
    assert first.rss_peak_bytes < 20 << 20  # Python with NumPy takes more


def test_regress_moves_a_commands_paths_into_each_tree(tmp_path, monkeypatch):
    (root := tmp_path.resolve() / "repo").mkdir()
    (root.parent / "tool").touch()
    monkeypatch.chdir(root)
    project = SimpleNamespace(holds=lambda path: path.is_relative_to(root))
    name = f"program:../tool {root}/out/engine ./a.js ../repo/b.js --rate 1/2"
    moved = f"program:{root.parent}/tool ./out/engine ./a.js ./b.js --rate 1/2"
    assert trees._portable(name, project) == moved


def test_regress_runs_each_trees_own_build(example, tmp_path, monkeypatch):
    example("c")  # which skips where there is no compiler
    shutil.copytree(ROOT / "examples/programs/c", tmp_path / "repo", ignore=lambda *_: ["engine"])
    monkeypatch.chdir(tmp_path / "repo")
    commit = "git -c user.name=test -c user.email=test@example.com commit -qm First"
    subprocess.run(f"git init -q && git add --all && {commit} && make", shell=True, check=True)
    source = Path("ema_cross.h")
    source.write_text(source.read_text().replace("s.lag, side,", "s.lag, -side,"))
    found = finazsm.regress(f"program:{Path('engine').resolve()}", base="HEAD", build="make", bars=500)
    assert (found.outcome, found.differing) == ("different", ["engine"])
