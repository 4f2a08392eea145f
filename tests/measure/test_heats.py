"""One heat with real processes. A sleep or a spin of known length bounds a time from below on any machine."""

import time
from dataclasses import replace

import pytest

from finazsm.campaign.compare import planned
from finazsm.judge.heats import Heats
from finazsm.market.bars import load
from finazsm.measure import pacing
from finazsm.measure.checker import expected_output
from finazsm.measure.heat import Heat, Notes
from finazsm.measure.pacing import spread
from finazsm.plan.costs import Estimate
from finazsm.plan.heats import Starter, heats
from finazsm.plan.model import Method
from finazsm.plan.universe import Universe

ENGINES = """
import os, subprocess, threading, time, finazsm

def spin(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass

def engine(act):
    def run(w):
        if len(w.close) > 300:  # not in the warm-up
            act(w)
        return finazsm.run("ORACLE", w)
    return run

def in_thread(w):
    (worker := threading.Thread(target=spin, args=(0.08,))).start()
    worker.join()

plain = twin = engine(lambda w: None)
spins = engine(lambda w: spin(0.08))
sleeps = engine(lambda w: time.sleep(0.08))
threads = engine(in_thread)
children = engine(lambda w: subprocess.run(["sleep", "0.08"]))
naps = engine(lambda w: (spin(0.04), time.sleep(0.1), spin(0.04)))
crashes = engine(lambda w: len(w.close) < 490 and os.abort())
hangs = engine(lambda w: len(w.close) < 490 and time.sleep(1000))

answers = {}
def remembers(w):
    if len(w.close) not in answers:
        answers[len(w.close)] = finazsm.run("ORACLE", w)
    return answers[len(w.close)]
"""


@pytest.fixture
def heat(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pacing, "SHARE_S", 0.16)
    (tmp_path / "e.py").write_text(ENGINES)

    def measured(names, once=(), notes=None):
        asked = {"quiet": "warn"}
        with planned(Universe(), asked, subjects=["ORACLE"], reference="ORACLE", bars=[500]) as (plan, data):
            first, *others = (Starter(f"e.py:{one}", Estimate(1, 0, 0.2, 0), 1, one in once) for one in names)
            (case,) = heats(plan.cases[0], first, others, Method.TURNS)
            plan = replace(plan, cases=[case])
            rows = Heat(
                plan, case, data, expected_output(case.work, load(data)), 1, notes or Notes()
            ).measure()
        return Heats(plan, [case], rows)

    return measured


def in_turns(found):
    return {row.adapter.partition(":")[2]: row for row in found.rows if row.in_turns}


def test_sleep_threads_and_children_are_timed_in_full_and_stops_are_not(heat):
    began = time.monotonic_ns()
    found = heat(["spins", "sleeps", "threads", "children", "naps"], once=["naps"])
    elapsed_ns, rows = time.monotonic_ns() - began, in_turns(found)
    assert all(outcome.speedup.published for outcome in found.outcomes()) and len(found.outcomes()) == 4
    assert all(rows[name].by_wall for name in ("sleeps", "threads", "children"))
    assert all(row.repeat_ns >= 79e6 for row in rows.values())
    # It takes its one run in slices, and no stop may fall in its sleep, which would then pass for free.
    assert (rows["naps"].repeats, rows["naps"].wall_ns >= 175e6) == (0, True)
    assert sum(row.wall_ns * max(row.repeats, 1) for row in rows.values()) < elapsed_ns


def test_one_that_crashes_hangs_or_remembers_in_its_repeats_costs_the_others_nothing(heat, monkeypatch):
    reaches = pacing.Process.reaches

    def impatient(process, step, *within):
        if "hangs" in (process.child.folder / "request.json").read_text() and step in ("turned", "repeated"):
            process.child.left_s = 0
        return reaches(process, step, *within)

    monkeypatch.setattr(pacing.Process, "reaches", impatient)
    monkeypatch.setattr(pacing, "SHARE_S", 100)  # every window
    monkeypatch.setattr(pacing, "CUT_FROM_S", 100)
    found = heat(["crashes", "plain", "hangs", "remembers", "twin"])
    plain = "e.py:plain", "subject"
    assert found.pair(("e.py:twin", "subject"), plain).speedup.published
    assert "crashed with signal 6" in found.pair(("e.py:crashes", "reference"), plain).speedup.reason
    assert "time limit" in found.pair(("e.py:hangs", "subject"), plain).speedup.reason
    assert "keeps something" in found.pair(("e.py:remembers", "subject"), plain).speedup.reason


def test_wrong_notes_of_earlier_heats_are_checked_afresh_and_fail_nobody(heat):
    heat(["plain", "twin"], notes=(notes := Notes()))
    right = dict(notes.fresh["e.py:plain"])
    notes.fresh["e.py:plain"] = dict.fromkeys(right, "another output")
    (outcome,) = heat(["plain", "twin"], notes=notes).outcomes()
    assert outcome.speedup.published
    assert notes.fresh["e.py:plain"].items() & right.items()


@pytest.mark.parametrize(("count", "turns"), [(1, 20), (7, 20), (20, 20), (171, 33)])
def test_repeats_are_spread_evenly_over_the_turns(count, turns):
    each = spread(count, turns)
    assert (sum(each), len(each)) == (count, turns) and max(each) - min(each) <= 1
    assert abs(sum(turn * n for turn, n in enumerate(each)) / count - (turns - 1) / 2) <= 0.5
