"""Sides that take turns: what they are given, and what becomes of an engine that remembers."""

import math
from dataclasses import replace

import pytest

from finazsm.campaign.compare import planned
from finazsm.judge.outcome import judge
from finazsm.market.bars import load
from finazsm.market.synthetic import synthetic
from finazsm.measure import windows
from finazsm.measure.checker import expected_output
from finazsm.measure.runner import measure
from finazsm.plan.settings import requested
from finazsm.plan.universe import Universe

HEAD = """import hashlib, os, time
import finazsm, numpy
from finazsm.trading.ledger import fees
kept = {}
def run(w): return finazsm.run('ORACLE', w)
def priced(fills, w):
    price = w.open[fills["bar"]]
    return fills | {"price": price, "fee": fees(price * fills["quantity"], w.fee_bps)}
"""
REPEATS = 16


@pytest.fixture
def in_turns(tmp_path, monkeypatch):
    """Measures one round of 16 repeats. Nothing that the machine's timing could tip has a say."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("finazsm.measure.round.repeats_of", lambda *_: REPEATS)
    for module in ("measure.round", "judge.outcome"):
        monkeypatch.setattr(f"finazsm.{module}.MOST_ELSEWHERE", math.inf)

    def measured(source, subject="mine.py:tried", reference="mine.py:run", **entry):
        (tmp_path / "mine.py").write_text(HEAD + source)
        entry = {"subjects": [subject], "reference": reference, "bars": [500], "rounds": 1} | entry
        with planned(Universe(), requested("warn"), method="turns", **entry) as (plan, data):
            plan = replace(plan, thresholds=replace(plan.thresholds, repeat_gain=None))
            measured.plan, (case,) = plan, plan.cases
            return measure(plan, case, data, expected_output(case.work, load(data)))

    return measured


def test_every_repeat_is_on_another_window_of_the_users_bars_on_one_core(in_turns, tmp_path):
    found = in_turns(
        """def tried(w):
    with open(f"calls.{os.getpid()}", "a") as calls:
        print(w.timestamp[0], len(w.close), w.close.sum(), len(os.sched_getaffinity(0)), file=calls)
    return run(w)
"""
    )
    assert (found.speedup.published, found.speedup.method, found.speedup.steady_state) == (
        True,
        "turns",
        True,
    )
    fresh, calls = sorted((file.read_text().splitlines() for file in tmp_path.glob("calls.*")), key=len)
    bars = synthetic(500)
    wanted = [
        f"{bars.timestamp[n]} {500 - REPEATS} {bars.close[n : n + 500 - REPEATS].sum()} 1"
        for n in range(1, 17)
    ]
    assert calls[3 : 3 + REPEATS] == wanted  # after two warm-ups and the first run
    assert [line.rpartition(" ")[0] for line in fresh] == [wanted[-1].rpartition(" ")[0]]
    assert found.median("subject") and found.repeat_ns("subject")


@pytest.mark.parametrize("key", ["w.close", "numpy.diff(w.close)", "w.volume", "w.timestamp"])
def test_a_cache_keyed_by_prices_returns_volumes_or_dates_never_hits(in_turns, key):
    source = f"""def tried(w):
    if (key := hashlib.sha256({key}).digest()) in kept:
        os._exit(9)
    return kept.setdefault(key, run(w))
"""
    assert in_turns(source).speedup.steady_state


STALE = "def tried(w): return priced(kept.get(len(w.close)) or kept.setdefault(len(w.close), run(w)), w)"


@pytest.mark.parametrize(
    "sides", [("mine.py:tried", "mine.py:run"), ("VTA_PIPELINE", "mine.py:tried"), ("mine.py:tried",) * 2]
)
def test_signals_kept_from_another_window_are_found_out_on_either_side_or_both(in_turns, sides):
    found = in_turns(STALE, *sides).speedup
    assert found.failed_gates == ["parity"]
    assert (
        "mine.py:tried in round 0: a repeat on bars 16 to 499 gave another output than a fresh"
        in found.reason
    )


def test_one_wrong_fee_in_one_repeat_is_found(in_turns):
    source = """def tried(w):
    kept[len(kept)] = fills = run(w)
    fills["fee"][3] += len(kept) == 7
    return fills
"""
    assert "a repeat on bars 4 to 487" in in_turns(source).speedup.reason


def test_engines_that_agree_on_the_users_series_are_not_refused_for_differing_on_a_window(in_turns):
    source = """def tried(w):
    fills = run(w)
    return fills if len(w.close) == 500 else {name: column[:-1] for name, column in fills.items()}
"""
    assert in_turns(source).speedup.published


def test_an_indicator_that_is_kept_is_found_out_and_two_routes_to_one_agree(in_turns):
    source = """from finazsm.engines import registry
class Keeping(registry.load("VTA_SCALAR")):
    def values(self, data, indicator):
        lines = super().values(data, indicator)
        return kept.setdefault(len(lines[0]), lines)
"""
    work = {"reference": "VTA_SCALAR", "scenario": "B01", "indicators": ["rsi"]}
    assert in_turns(source, "CANONICAL", **work).speedup.steady_state
    assert "than a fresh process" in in_turns(source, "mine.py:Keeping", **work).speedup.reason


def test_a_continued_run_repeats_on_as_many_new_bars(in_turns):
    work = {"scenario": "B04", "bars": [2200], "fractions": [1.0], "controls": ["continue"]}
    assert in_turns("", "FUSED", "VTA_PIPELINE", **work).speedup.steady_state


def test_short_repeats_alternate_whole(in_turns, tmp_path):
    source = """def one(w, mark):
    os.write(order := os.open("order", os.O_WRONLY | os.O_CREAT | os.O_APPEND), mark * (len(w.close) == 484))
    fills = run(w)
    os.write(order, mark * (len(w.close) == 484))
    return fills
def a(w): return one(w, b"a")
def b(w): return one(w, b"b")
"""
    in_turns(source, "mine.py:a", "mine.py:b")
    assert (tmp_path / "order").read_text()[: 4 * REPEATS] in ("aabb" * REPEATS, "bbaa" * REPEATS)


def test_repeats_keep_freed_memory_and_a_first_run_has_the_allocator_as_it_comes(in_turns, tmp_path):
    source = """def tried(w):
    block = numpy.empty(30 << 20, numpy.uint8) if len(w.close) > 480 else None
    heap = next(line for line in open("/proc/self/maps") if "[heap]" in line)
    if block is not None:
        within = block.ctypes.data in range(*(int(end, 16) for end in heap.split()[0].split("-")))
        kept[len(kept)] = block if len(w.close) == 500 else None  # freeing it would raise glibc's threshold
        open(f"heap.{os.getpid()}", "a").write("ny"[within])
    return run(w)
"""
    in_turns(source)
    assert max((file.read_text() for file in tmp_path.glob("heap.*")), key=len).startswith(
        "n" + "y" * REPEATS
    )


def test_repeats_many_times_faster_than_the_first_run_are_no_steady_state(in_turns):
    found = in_turns("tried = run")
    plan = replace(in_turns.plan, thresholds=type(in_turns.plan.thresholds)())

    def with_times(first_ms, repeat_ms):
        rows = [
            replace(row, cpu_ns=10**7, wall_ns=10**7, repeat_ns=10**7 * row.in_turns or None)
            for row in found.rows
        ]
        own = {"cpu_ns": first_ms * 10**6, "wall_ns": first_ms * 10**6}
        rows = [
            replace(row, **own, repeat_ns=row.repeat_ns and repeat_ms * 10**6)
            if row.role == "subject"
            else row
            for row in rows
        ]
        speedup = judge(plan, found.case, rows).speedup
        return speedup.method, speedup.steady_state, speedup.paired

    assert with_times(20, 10) == ("turns", True, 1)
    assert with_times(20, 1) == ("alone", False, 2)


@pytest.mark.parametrize(
    "then",
    [
        "time.sleep(0.1)",
        "import threading; t = threading.Thread(target=sum, args=[range(10**7)]); t.start(); t.join()",
    ],
)
def test_an_engine_that_sleeps_or_works_in_a_thread_gets_no_ratio_from_cpu_time(user, then):
    user.write("mine.py", f"{HEAD}def tried(w):\n    {then}\n    return run(w)")
    found = user.compare("mine.py:tried", "mine.py:run", "--method", "turns", rounds=1)
    assert (found["published"], found["method"], found["steady_state"]) == (True, "alone", False)


@pytest.mark.parametrize("count", [1, 2, 3, 10, 258, 259, 5000])
def test_windows_lie_within_the_bars_and_no_two_are_the_same(count):
    warm_ups = list(windows.for_warm_up(count))
    repeats = windows.for_repeats(count, windows.most_repeats(None, count, 0))
    assert all(0 <= one.start < one.stop <= count for one in [*warm_ups, *repeats])
    assert len({one.start for one in repeats}) == len({one.stop for one in repeats}) == len(repeats)
    assert count < 2 or (0, count) not in [*warm_ups, *repeats]
    assert count < 10 or min(one.length for one in repeats) >= 0.9 * count
