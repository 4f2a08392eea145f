"""After each fault: no finished case is lost, nothing is left running, and the same command resumes."""

import os
import resource
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from driving import User, eventually
from support import ROOT

from finazsm.campaign.log import Log

RUN = "campaign", "--plan", "mine.json"
# While the file `hold` exists, the second case stops in its first sample, having started a child.
HOLDING = """
import os, pathlib, subprocess, time
import finazsm

def run(workload):
    if pathlib.Path("hold").exists() and list(pathlib.Path().glob("results/bench/*/cases/*.parquet")):
        subprocess.Popen(["sleep", "300"])
        pathlib.Path("hold").write_text(f"{os.getpid()} {os.getppid()}")
        while pathlib.Path("hold").exists():
            time.sleep(0.05)
    return finazsm.run("ORACLE", workload)
"""


def heed_ctrl_c():
    """A shell's background job ignores it, and so would everything that the tests start."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def hold(user):
    """A run stopped in its second case: the run, the sample's pid, and the case's."""
    user.write("hold", "")
    run = user.start("finazsm", *RUN, start_new_session=True, preexec_fn=heed_ctrl_c)
    return run, *map(int, eventually((user.folder / "hold").read_text).split())


@pytest.fixture
def held(user):
    user.write("holding.py", HOLDING)
    user.plan({"subjects": ["holding.py:run"], "reference": "holding.py:run", "bars": [100, 200]})
    run, *pids = hold(user)
    with run:
        yield run, *pids
        (user.folder / "hold").unlink(missing_ok=True)
        run.kill()


def assert_resumes(user, finished):
    eventually(lambda: not user.processes())
    (user.folder / "hold").unlink(missing_ok=True)
    user.finazsm(*RUN)
    assert finished
    assert finished.items() <= user.cases().items()
    assert all(speedup["published"] for speedup in user.summary()["speedups"])
    user.finazsm("verify", user.campaign)


def test_a_run_interrupted_in_every_way_resumes(user, held):
    """The case is held for good, so a run that waited for it would never end."""
    (run, _, case), finished = held, user.cases()
    faults = {
        lambda: os.killpg(run.pid, signal.SIGINT): "Stopped. 1 of 2 cases",
        lambda: run.terminate(): "Stopped. 1 of 2 cases",
        lambda: run.kill(): "",
        lambda: psutil.Process(case).parent().terminate(): "broke off",
        lambda: psutil.Process(case).parent().kill(): "broke off",
        lambda: os.kill(case, signal.SIGKILL): "broke off",
    }
    for number, (fault, message) in enumerate(faults.items()):
        if number:
            run, _, case = hold(user)
        fault()
        said = run.communicate(timeout=60)[1]
        assert message in said
        assert "Traceback" not in said
        assert run.returncode != 0
        eventually(lambda: not user.processes())
        assert user.cases() == finished
    assert_resumes(user, finished)
    assert [event["attempt"] for event in user.events("finished")] == [1, len(faults) + 1]


def test_a_second_run_is_refused_and_a_killed_sample_gets_another_attempt(user, held):
    (run, sample, _), finished = held, user.cases()
    assert "already running" in user.finazsm(*RUN, status=2).stderr
    os.kill(sample, signal.SIGKILL)
    (user.folder / "hold").unlink()
    assert run.wait() == 0
    assert_resumes(user, finished)
    assert [event["attempt"] for event in user.events("finished")] == [1, 2]


def test_an_engine_that_crashes_is_a_result_and_the_campaign_goes_on(user):
    user.write("crash.py", "import os\ndef run(workload):\n    os.abort()\n")
    user.plan({"subjects": ["crash.py:run"], "reference": "ORACLE", "bars": [100]})
    user.finazsm(*RUN)
    reasons = {speedup["subject"]: speedup["reason"] for speedup in user.summary()["speedups"]}
    assert reasons == {
        "crash.py:run": "crash.py:run in round 0 crashed with signal 6 (Aborted)",
        "ORACLE": None,
    }
    user.finazsm("verify", user.campaign)


@pytest.fixture(scope="module")
def finished_once(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("finished"))
    user.plan({"subjects": ["ORACLE"], "reference": "ORACLE", "bars": [100, 20_000]})
    user.measure()
    return user.folder


@pytest.fixture
def one_to_go(finished_once, user):
    shutil.copytree(finished_once, user.folder, dirs_exist_ok=True)
    next(user.campaign.glob("cases/*-20000-*")).unlink()
    return user


def test_a_full_disk_is_no_fault_of_the_engines(one_to_go):
    """A limit on file size fails writes as a full disk does: first a sample's output, then the case file."""
    user, finished = one_to_go, one_to_go.cases()
    for most in (5_000, 8_000):
        limit = lambda most=most: resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))  # noqa: E731
        assert "The disk is full" in user.finazsm(*RUN, status=2, preexec_fn=limit).stderr
        assert user.cases() == finished
    assert_resumes(user, finished)


def test_a_line_torn_from_the_log_is_dropped(tmp_path):
    log = Log(tmp_path / "attempts.jsonl")
    log.append("frozen")
    log.path.write_bytes(log.path.read_bytes() + b'{"event": "started", "case": "' + b"x" * 200)
    assert len(log.events()) == 1
    log.append("run")
    assert [event["event"] for event in log.events()] == ["frozen", "run"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="another host is played by fewer cores")
def test_a_resume_on_another_host_after_an_upgrade_says_so_and_repeats_nothing(one_to_go):
    user, finished = one_to_go, one_to_go.cases()
    newer = shutil.copytree(ROOT / "finazsm", user.folder / "newer" / "finazsm")
    for part in ("rules", "scripts", "profiles", "catalog"):
        shutil.copytree(ROOT / part, newer.parent / part)
    shutil.copy(ROOT / "Snakefile", newer.parent)
    for changed in (newer / "trading" / "ledger.py", newer.parent / "rules" / "measure.smk"):
        changed.write_text(changed.read_text() + "# changed\n")
    user.env["PYTHONPATH"] = str(newer.parent)
    user.finazsm(*RUN, preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]))
    assert finished.items() <= user.cases().items()
    assert len(user.summary()["hosts"]) == 2
    top = (user.campaign / "report.md").read_text()[:1500]
    assert "hosts" in top
    assert "version" in top


def test_contaminated_cases_are_listed_and_measured_again(user):
    cpu = str(max(os.sched_getaffinity(0)))
    # The engine itself starts the neighbour, so that the wait for quiet cannot outlast it.
    spin = "import os, time\\nif not os.fork():\\n    os.setsid()\\n    while time.process_time() < 0.5: pass"
    body = f"subprocess.run([sys.executable, '-c', '{spin}'])\n    time.sleep(0.5)"
    user.write(
        "loud.py",
        f"import subprocess, sys, time, finazsm as f\ndef run(w):\n    {body}\n    return f.run('ORACLE', w)",
    )
    user.plan({"subjects": ["loud.py:run"], "reference": "loud.py:run", "bars": [100]})
    user.env["BENCH_CPUSET"] = cpu
    user.measure()
    assert [speedup["contaminated"] for speedup in user.summary()["speedups"]] == [True]
    (listed,) = user.finazsm("status", "--contaminated").stdout.split()
    recipe = (
        user.finazsm("status").stdout.splitlines()[-1].replace("finazsm", f"{sys.executable} -m finazsm", 1)
    )
    for _ in ("with one", "with none"):
        subprocess.run(recipe, shell=True, cwd=user.folder, env=user.env, check=True)
        assert not (user.folder / listed).exists()
    user.measure()
    assert [event["attempt"] for event in user.events("finished")] == [1, 2]


def test_a_campaign_killed_at_seeded_moments_ends_whole(user):
    script = [sys.executable, ROOT / "benchmarks" / "kills.py", "--kills", "3", "--cases", "1"]
    done = subprocess.run(script, env=user.env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
