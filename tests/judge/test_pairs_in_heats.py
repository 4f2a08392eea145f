import random
from dataclasses import replace
from itertools import permutations
from math import exp

import pytest

from finazsm.judge import gates
from finazsm.judge.heats import Heats
from finazsm.judge.samples import Sample, in_heat
from finazsm.plan.build import build
from finazsm.plan.catalog import one_entry
from finazsm.plan.costs import Estimate
from finazsm.plan.heats import Starter, heats, heats_of_race
from finazsm.plan.model import Method
from finazsm.plan.settings import settings
from finazsm.plan.universe import Universe

TIMES = {"a": 1e6, "b": 3e6, "c": 2e9}
EQUAL = {gate.name: gate.must_be or "same" for gate in gates.GATES} | {"host_fingerprint": "cpu|name"}
SPEC = one_entry(subjects=["ORACLE"], reference="ORACLE", bars=[10], rounds=1)
PLAN = build(SPEC, Universe(), settings("warn", {}))


def made_up(count=12, seed=1, changed=lambda row: row, entered=None):
    """The host's speed differs twofold between heats, and each time has 4 % of noise of its own."""
    chance, rows = random.Random(seed), []
    starters = [Starter(name, Estimate(1, 0, 1, 0), (entered or {}).get(name, count)) for name in TIMES]
    cases = heats(PLAN.cases[0], starters[0], starters, Method.TURNS)
    for case in cases:
        host = chance.uniform(0.7, 1.4)
        for place, one in enumerate(case.entrants):
            time = round(TIMES[one.adapter] * host * exp(chance.gauss(0, 0.04)))
            own = {"case_id": case.id, "adapter": one.adapter, "process_ns": 1, "usable_cores": 1, "fills": 2}
            for slot in in_heat(case, place):
                repeats = {"repeat_ns": time, "repeats": 9} if slot.method == Method.TURNS else {}
                rows.append(
                    changed(Sample(**slot._asdict(), **own, **EQUAL, **repeats, wall_ns=time, cpu_ns=time))
                )
    return Heats(PLAN, cases, rows)


def pair(found, subject, reference):
    return found.pair((subject, "subject"), (reference, "subject"))


def test_every_ratio_is_that_of_the_two_times_and_near_the_truth():
    found = made_up(entered={"c": 6})
    for subject, reference in permutations(TIMES, 2):
        outcome = pair(found, subject, reference)
        speedup = outcome.speedup
        assert speedup.paired == outcome.ratio.median == outcome.time("subject") / outcome.time("reference")
        assert speedup.low <= speedup.paired <= speedup.high
        assert speedup.paired == pytest.approx(TIMES[subject] / TIMES[reference], rel=0.08)
        assert outcome.case.rounds == (6 if "c" in (subject, reference) else 12)


def test_intervals_cover_the_truth_as_often_as_they_say():
    found = [pair(made_up(9, seed), "b", "a").speedup for seed in range(100)]
    assert sum(not one.low <= 3 <= one.high for one in found) <= 2 * 100 * (1 - found[0].coverage)


@pytest.mark.parametrize("gate", [gate.name for gate in gates.GATES])
@pytest.mark.parametrize("value", ["cpu|other", None])
def test_a_gate_that_one_engine_fails_in_one_heat_withholds_its_pairs_alone(gate, value):
    found = made_up(changed=lambda r: replace(r, **{gate: value}) if (r.adapter, r.round) == ("c", 3) else r)
    assert pair(found, "c", "a").speedup.failed_gates == pair(found, "b", "c").speedup.failed_gates == [gate]
    assert pair(found, "b", "a").speedup.published


@pytest.mark.parametrize(("host", "published"), [("cpu|another name", True), ("another cpu|name", False)])
def test_heats_may_run_on_like_nodes_only(host, published):
    found = made_up(changed=lambda row: replace(row, host_fingerprint=host) if row.round == 3 else row)
    assert pair(found, "b", "a").speedup.published == published


def test_repeats_far_faster_than_the_first_run_give_way_to_it():
    found = made_up(changed=lambda r: replace(r, repeat_ns=1000) if r.adapter == "c" and r.in_turns else r)
    assert pair(found, "c", "a").speedup.paired == pytest.approx(2000, rel=0.08)


def test_there_is_no_outcome_before_the_last_heat():
    found = made_up()
    assert len(found.outcomes()) == 3
    assert replace(found, rows=[row for row in found.rows if row.round != 5]).outcomes() == []


@pytest.mark.parametrize(
    ("each_s", "engines", "run_s", "count"),
    [(1, 3, 0.1, 20), (7, 12, 2, 12), (40, 12, 0.1, 9), (40, 12, 2, 6)],
)
def test_a_race_has_as_many_heats_as_fit(each_s, engines, run_s, count):
    assert heats_of_race(each_s, engines, run_s) == count
