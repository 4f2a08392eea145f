"""Which cost is called worse, from samples that are written by hand."""

import numpy as np
import pytest

from finazsm.judge.samples import Sample
from finazsm.judge.sequential import ERROR, Decision, gravest, ranks
from finazsm.regression.costs import COSTS, Limits, judged

MS, MIB = 10**6, 1 << 20
LIMITS = Limits(1.05, 1.3, 1.25, 1.15)
BASE = {"wall_ns": 69 * MS, "prepare_ns": 5 * MS, "startup_ns": 200 * MS, "rss_peak_bytes": 80 * MIB}


def check(rounds=10, methods=("alone", "turns"), repeat_ns=65 * MS, **changed):
    place = {
        "case_id": "",
        "adapter": "",
        "warmup": False,
        "position_in_pair": 0,
        "process_ns": 1,
        "usable_cores": 1,
    }
    rows = [
        Sample(
            **place,
            **BASE | own,
            role=role,
            round=number,
            method=method,
            repeat_ns=ns if method == "turns" else None,
        )
        for number in range(rounds)
        for method in methods
        for role, own, ns in (("subject", changed, repeat_ns), ("reference", {}, 65 * MS))
    ]
    found = judged(rows, LIMITS, 1)
    worse = {one.cost.kind for one in found if one.decision is Decision.SLOWER}
    return gravest({one.decision for one in found}), worse


@pytest.mark.parametrize(
    ("changed", "worse"),
    [
        ({"wall_ns": 265 * MS}, {"first_run"}),
        ({"prepare_ns": 500 * MS}, {"first_run"}),
        ({"repeat_ns": 97 * MS}, {"repeats"}),
        ({"startup_ns": 1200 * MS, "rss_peak_bytes": 385 * MIB}, {"startup", "memory"}),
    ],
)
def test_each_cost_is_named_and_none_passes_while_it_is_in_doubt(changed, worse):
    assert check(**changed) == (Decision.SLOWER, worse)
    assert check(rounds=6, **changed) == (Decision.INCONCLUSIVE, set())


def test_equal_costs_pass_in_six_rounds_whatever_a_neighbour_made_them_wait():
    assert check(rounds=6) == (Decision.PASS, set())
    waited = {
        "wall_ns": 169 * MS,
        "runqueue_wait_ns": 100 * MS,
        "startup_ns": 700 * MS,
        "startup_wait_ns": 500 * MS,
    }
    assert check(rounds=6, **waited) == (Decision.PASS, set())


def test_with_no_repeats_the_first_run_has_the_close_threshold():
    assert check(wall_ns=76 * MS) == (Decision.PASS, set())
    assert check(methods=["alone"], wall_ns=76 * MS) == (Decision.SLOWER, {"first_run"})


def test_with_every_cost_at_its_threshold_false_alarms_keep_to_the_stated_rate():
    above = np.random.default_rng(7).random((20_000, len(COSTS), 100)) < 0.5
    alarms = ((~above).cumsum(axis=2) < np.array(ranks(len(COSTS))[1:101])).any(axis=(1, 2))
    assert ERROR / 2 < alarms.mean() < ERROR + 0.003  # 2.7 standard errors
