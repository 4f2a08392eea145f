from dataclasses import replace
from functools import cache
from math import comb

import numpy as np
import pytest

from finazsm.judge import stats
from finazsm.judge.gates import GATES
from finazsm.judge.outcome import judge
from finazsm.judge.quiet import CAUSES
from finazsm.judge.samples import ORDERS, Sample
from finazsm.plan.build import build
from finazsm.plan.catalog import one_entry
from finazsm.plan.settings import settings
from finazsm.plan.universe import Universe
from finazsm.words import interval, percent, percent_interval, ratio

NINE = [
    "parity",
    "data_hash",
    "formula_version",
    "candidates_hash",
    "execution_contract",
    "capital_policy",
    "cache_mode",
    "output_mode",
    "host_fingerprint",
]


@cache
def planned(quiet="enforce"):
    return build(
        one_entry(subjects=["ORACLE"], bars=[50], rounds=10), Universe(), settings(quiet, {}), control=False
    )


def samples():
    """The subject takes 20 to 29 ms, the reference 10 ms, and all else is equal and quiet."""
    (case,) = planned().cases
    same = (
        dict.fromkeys(NINE, "PASS") | dict.fromkeys(CAUSES, 0) | {"case_id": case.id, "position_in_pair": 0}
    )
    same |= {"warmup": False, "process_ns": 10**9, "usable_cores": 2}
    times = {"subject": lambda n: (20 + n) * 10**6, "reference": lambda n: 10**7}
    return [
        same | {"role": role, "adapter": getattr(case, role), "round": n, "wall_ns": times[role](n)}
        for n, order in enumerate(case.sequence)
        for role in ORDERS[order]
    ]


def speedup(rows, quiet="enforce"):
    return judge(planned(quiet), planned(quiet).cases[0], [Sample(**row) for row in rows]).speedup


def assert_withheld(found):
    assert found.published is False
    assert (found.value, found.paired, found.low, found.high, found.verdict) == (None,) * 5


def test_equal_work_is_published_with_both_figures_and_the_interval():
    found = speedup(samples())
    assert [gate.name for gate in GATES] == NINE
    assert (found.published, found.verdict, found.failed_gates, found.contaminated) == (
        True,
        "slower",
        [],
        False,
    )
    assert (found.value, found.paired, found.low, found.high) == pytest.approx((2.45, 2.45, 2.1, 2.8))


@pytest.mark.parametrize("gate", NINE)
@pytest.mark.parametrize("value", ["other", None, ""])
@pytest.mark.parametrize("where", [slice(0, 1), slice(7, 8), slice(-1, None)])
def test_one_sample_with_another_value_or_none_withholds_the_case(gate, value, where):
    rows = samples()
    rows[where][0][gate] = value
    found = speedup(rows)
    assert_withheld(found)
    assert found.failed_gates == [gate]
    assert gate in found.reason


@pytest.mark.parametrize(("gate", "value"), [*((gate, None) for gate in NINE), ("parity", "FAIL")])
def test_being_missing_or_failed_on_both_sides_alike_is_no_agreement(gate, value):
    found = speedup([row | {gate: value} for row in samples()])
    assert_withheld(found)
    assert found.failed_gates == [gate]


def test_a_missing_sample_or_an_upgrade_midway_withholds_the_case():
    assert_withheld(speedup(samples()[:-1]))
    rows = samples()
    rows[-1]["versions"] = "newer"
    assert "software changed" in speedup(rows).reason


def test_warm_up_rounds_are_gated_but_not_counted():
    warm_up = samples()[0] | {"warmup": True, "wall_ns": 10**12}
    assert speedup([warm_up, *samples()]) == speedup(samples())
    assert_withheld(speedup([warm_up | {"parity": "FAIL"}, *samples()]))


@pytest.mark.parametrize(
    ("probe", "value", "cause"),
    [
        ("other_cpu_ns", 4 * 10**8, "other processes"),
        ("steal_ns", 2 * 10**8, "steal"),
        ("runqueue_wait_ns", 4 * 10**6, "run-queue"),
        ("throttled_ns", 1, "throttling"),
        ("swapped_pages", 1, "swapping"),
    ],
)
def test_more_than_a_fifth_of_rounds_disturbed_contaminates(probe, value, cause):
    def disturbed(rounds, value=value):
        return [
            row | {probe: value} if row["round"] < rounds and row["role"] == "subject" else row
            for row in samples()
        ]

    assert speedup(disturbed(2)).contaminated is False
    assert_withheld(speedup(disturbed(3)))
    assert cause in speedup(disturbed(3)).reason
    assert speedup(disturbed(3), "warn") == replace(speedup(samples()), contaminated=True)
    assert speedup(disturbed(10, None)).contaminated is None


@pytest.mark.parametrize(
    ("count", "low", "high", "coverage"), [(20, 6, 15, 0.9586), (6, 1, 6, 0.96875), (5, 1, 5, 0.9375)]
)
def test_the_interval_takes_the_textbook_ranks(count, low, high, coverage):
    found = stats.interval(range(count, 0, -1))
    assert (found.low, found.high, found.coverage) == pytest.approx((low, high, coverage), abs=1e-4)


@pytest.mark.parametrize("count", [*range(6, 40), 1000])
def test_no_narrower_ranks_would_cover_95_percent(count):
    found = stats.interval(range(1, count + 1))
    covered = [
        sum(comb(count, k) for k in range(r, count - r + 1)) / 2**count for r in (found.low, found.low + 1)
    ]
    assert covered[0] == pytest.approx(found.coverage)
    assert covered[0] >= 0.95 > covered[1]


def test_skewed_noise_gives_false_verdicts_at_the_stated_rate():
    noise = np.random.default_rng(1729).lognormal(size=(4000, 2, 20))
    false = np.mean([stats.interval(a / b).verdict != "unresolved" for a, b in noise])
    assert false == pytest.approx(1 - 0.9586, abs=0.01)


def test_under_five_rounds_there_is_no_interval_and_no_verdict():
    found = stats.interval([2, 3, 4, 5])
    assert (found.median, found.low, found.high, found.verdict) == (3.5, None, None, None)


def test_p95_is_reliable_from_twenty_samples():
    assert [stats.spread(range(count)).p95_reliable for count in (19, 20)] == [False, True]


def test_a_ratio_has_no_more_digits_than_its_interval_supports():
    shown = [
        ratio(1234.5, 900, 1700),
        ratio(38.449, 36, 41),
        ratio(1.0234, 1.001, 1.05),
        ratio(0.05123, 0.05, 0.053),
    ]
    assert shown == ["1,200", "38", "1.02", "0.051"]
    assert interval(1.004, 3.1) == "1.004 to 3.1"
    assert (percent(1.02149, 1.017, 1.026), percent(0.93, 0.88, 0.99)) == ("+2.1 %", "−7 %")
    assert percent(0.999, 0.95, 1.05) == "+0 %"
    assert percent_interval(1.0004, 1.06) == "+0.04 % to +6 %"


def test_a_side_with_several_samples_a_round_counts_their_median():
    extra = [row | {"wall_ns": ns} for row in samples() if row["role"] == "reference" for ns in (1, 10**12)]
    assert speedup(samples() + extra) == speedup(samples())


def test_a_neighbour_does_not_contaminate_sides_that_take_turns_but_swapping_does():
    (case,) = planned().cases
    case = replace(case, method="turns")

    def in_turns(**probes):
        rows = [
            Sample(**row | probes, method="turns", repeats=9, repeat_ns=row["wall_ns"]) for row in samples()
        ]
        return judge(planned(), case, rows).speedup

    busy = in_turns(other_cpu_ns=10**9, runqueue_wait_ns=10**9)
    assert (busy.published, busy.method, busy.steady_state, busy.paired) == (True, "turns", True, 2.45)
    assert_withheld(in_turns(swapped_pages=1))
