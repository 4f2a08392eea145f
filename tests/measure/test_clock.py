from itertools import count

import finazsm
from finazsm.measure import clock, host
from finazsm.trading.contract import Terms


def run(cpu_ns, asleep_ns=0):
    return clock.Times(3 * cpu_ns, cpu_ns, asleep_ns, asleep_ns, 0, 0, {})


def test_a_cost_that_every_eighth_repeat_pays_counts_in_full_whether_it_computes_or_sleeps():
    assert clock.mean([run(100)] * 7 + [run(500)], one_core=True)["repeat_ns"] == 150
    assert clock.mean([run(100)] * 7 + [run(100, asleep_ns=400)], one_core=True)["repeat_ns"] == 150


def test_repeats_with_room_for_workers_are_timed_by_the_wall():
    assert clock.mean([run(100), run(200)], one_core=False)["repeat_ns"] == 450


def test_a_wait_for_a_core_just_outside_the_clock_is_not_taken_off_the_run(monkeypatch):
    monkeypatch.setattr(host, "runqueue_wait_ns", count(step=10**12).__next__)
    _, times = clock.timed(finazsm.Adapter(Terms()), lambda: sum(range(10**6)))
    assert times.wall_ns - times.runqueue_wait_ns > times.cpu_ns / 2
