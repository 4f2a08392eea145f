"""Honest mistakes that would get a wrong ratio, and engines as people write them."""

import json
import os
import signal

import pytest
from driving import eventually

from finazsm.campaign.compare import compare
from finazsm.measure import software
from finazsm.plan.market import Market
from finazsm.plan.settings import requested

HEAD = (
    "import os, pathlib, pickle, time\nimport finazsm\n\ndef run(w):\n    return finazsm.run('ORACLE', w)\n\n"
)
TURNS = "--method", "turns"
BRACKET = '[rules]\nlong = "close > open"\n[exits]\nstop = 0.02\ntarget = 0.02\n'


@pytest.fixture
def mine(user):
    def write(source):
        user.write("mine.py", HEAD + source)
        return "mine.py:tried", "mine.py:run"

    return write


def test_a_result_that_computes_when_it_is_read_does_so_inside_the_clock(user, mine):
    sides = mine(
        """class Lazy:
    def __init__(self, column): self.column = column
    def __array__(self, dtype=None, copy=None):
        time.sleep(0.04)
        return self.column
def tried(w): return {name: Lazy(column) for name, column in run(w).items()}
"""
    )
    assert user.compare(*sides, rounds=1)["sides"]["subject"]["median_ns"] >= 0.2e9


def test_the_warm_up_is_long_enough_to_trade_on_whatever_the_periods(user, mine):
    sides = mine("def tried(w):\n    fills = run(w)\n    assert len(fills['bar'])\n    return fills\n")
    assert user.compare(*sides, "--param", "slow=300", rounds=1)["published"]


def test_no_fills_on_either_side_is_no_proof(user, mine):
    sides = mine("def tried(w): return dict.fromkeys(('bar', 'side', 'quantity', 'price', 'fee'), [])")
    found = user.compare(*sides, bars=20, rounds=1, status=1)
    assert "neither side made a fill" in found["reason"]


def test_answers_kept_on_disk_are_found_out_and_a_file_that_is_only_read_is_not(user, mine):
    sides = mine(
        """import hashlib
def tried(w):
    kept = pathlib.Path(hashlib.sha256(w.close).hexdigest())
    if not kept.exists():
        kept.write_bytes(pickle.dumps(run(w)))
    return pickle.loads(kept.read_bytes())
def reading(w):
    pathlib.Path("mine.py").read_text()
    with open("log", "a") as log:
        print("ran", file=log)
    return run(w)
"""
    )
    assert "keeps its answers on disk" in user.compare(*sides, status=1)["reason"]
    assert user.compare("mine.py:reading", sides[1], rounds=1)["published"]


def test_signals_kept_on_disk_under_a_name_that_ignores_the_prices_are_found_out(user, mine):
    sides = mine(
        """from finazsm.trading.ledger import fees
def tried(w):
    kept = pathlib.Path(f"{len(w.close)}-bars")
    if not kept.exists():
        kept.write_bytes(pickle.dumps(run(w)))
    fills = pickle.loads(kept.read_bytes())
    price = w.open[fills["bar"]]
    return fills | {"price": price, "fee": fees(price * fills["quantity"], w.fee_bps)}
"""
    )
    assert "keeps its answers on disk" in user.compare(*sides, rounds=3, status=1)["reason"]


def test_an_edit_to_an_imported_module_in_mid_case_shows(user, mine):
    user.write("helper.py", "")
    body = "import helper\ndef tried(w):\n    print('#', file=open('helper.py', 'a'))\n    return run(w)"
    reason = user.compare(*mine(body), status=1)["reason"]
    assert "software changed while the case was measured: helper.py" in reason


def test_installed_files_go_by_their_distribution_unless_they_were_edited(tmp_path):
    site = tmp_path / "site-packages"
    for name, text in {
        "pkg/a.py": "",
        "pkg/b.so": "",
        "Some_Name-1.2.dist-info/RECORD": "pkg/a.py,,\n",
    }.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    loaded = {f"{site}/pkg/a.py": "pkg.a.py", f"{site}/pkg/b.so": "b.so"}
    assert software.identify(loaded) == ({"Some_Name": "1.2"}, {})
    os.utime(site / "pkg/b.so", (0, (site / "pkg/b.so").stat().st_mtime + 60))
    assert software.identify(loaded) == ({"Some_Name": "1.2", "b.so": "e3b0c442"}, {"b.so": "e3b0c442"})
    assert any(name.startswith("libarrow") for name in software.files().values())


def test_a_comparison_stops_at_its_first_parity_failure(user, mine):
    sides = mine(
        """def tried(w):
    with open("calls", "a") as calls:
        calls.write("x" * (len(w.close) == 500))
    return {name: column[1:] for name, column in run(w).items()}
"""
    )
    assert user.compare(*sides, rounds=20, status=1)["failed_gates"] == ["parity"]
    assert (user.folder / "calls").read_text() == "x"


@pytest.mark.parametrize(
    "then",
    [
        "time.sleep(time.perf_counter() - start)",
        "import threading; t = threading.Thread(target=run, args=[w]); t.start(); t.join()",
    ],
)
def test_an_engine_that_sleeps_or_works_in_a_thread_gets_no_ratio_from_cpu_time(user, mine, then):
    sides = mine(
        f"def tried(w):\n    start = time.perf_counter()\n    fills = run(w)\n    {then}\n    return fills"
    )
    found = user.compare(*sides, *TURNS, bars=3000, rounds=1)
    assert (found["published"], found["method"], found["steady_state"]) == (True, "alone", False)


def test_sides_in_turns_share_a_core_and_every_repeat_gets_other_bars(user, mine):
    sides = mine(
        """def tried(w):
    if len(w.close) == 500 and w.volume[0] == forwards.setdefault("volume", w.volume[0]):
        seen.append(int(w.close[0]))
        assert len(set(seen)) == len(seen) and (len(seen) < 2 or len(os.sched_getaffinity(0)) == 1)
        open("repeats", "w").write(str(len(seen)))
    return run(w)
seen, forwards = [], {}
"""
    )
    found = user.compare(*sides, *TURNS, rounds=1)
    assert int((user.folder / "repeats").read_text()) > 2
    assert (found["published"], found["method"], found["steady_state"]) == (True, "turns", True)
    assert all(side["median_ns"] and side["steady_state_ns"] for side in found["sides"].values())


def test_short_repeats_alternate_whole(user):
    body = """import finazsm
def one(w, mark):
    open("order", "a").write(mark)
    fills = finazsm.run("VTA_PIPELINE", w)
    open("order", "a").write(mark)
    return fills
def a(w): return one(w, "a")
def b(w): return one(w, "b")
"""
    user.write("sides.py", body)
    assert user.compare("sides.py:a", "sides.py:b", *TURNS, rounds=1)["steady_state"]
    timed = (user.folder / "order").read_text()[:-4]  # each side's last run, on the prices backwards, is not
    assert timed[-48:] in ("aabb" * 12, "bbaa" * 12)


def test_repeats_keep_freed_memory_and_a_first_run_has_the_allocator_as_it_comes(user, mine):
    sides = mine(
        """def tried(w):
    open(f"kept.{os.getpid()}", "a").write("ny"["MALLOC_TRIM_THRESHOLD_" in os.environ])
    return run(w)
"""
    )
    assert user.compare(*sides, *TURNS, rounds=1)["steady_state"]
    alone, in_turns = sorted((file.read_text() for file in user.folder.glob("kept.*")), key=len)
    assert (set(alone), set(in_turns)) == ({"n"}, {"y"})


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return kept.get(len(w.close)) or kept.setdefault(len(w.close), run(w))", "remembers its answer"),
        (
            "kept[len(kept)] = fills = run(w); fills['fee'][3] += len(kept) == 4; return fills",
            "repeat 1, on raised",
        ),
    ],
)
def test_every_repeats_output_is_checked(user, mine, body, reason):
    sides = mine(f"kept = {{}}\ndef tried(w):\n    {body}")
    assert reason in user.compare(*sides, *TURNS, rounds=1, status=1)["reason"]


@pytest.mark.parametrize("guard", ["pass", "assert kept.setdefault((dates,), w.volume[0]) == w.volume[0]"])
def test_signals_kept_in_memory_by_their_dates_are_found_out_on_either_side(user, mine, guard):
    sides = mine(
        """from finazsm.trading.ledger import fees
kept = {}
def tried(w):
    dates = w.timestamp[0], w.timestamp[-1]
    GUARD
    fills = kept.get(dates) or kept.setdefault(dates, run(w))
    price = w.open[fills["bar"]]
    return fills | {"price": price, "fee": fees(price * fills["quantity"], w.fee_bps)}
""".replace("GUARD", guard)
    )
    for pair in (sides, ("VTA_PIPELINE", sides[0])):
        assert "may keep signals between runs" in user.compare(*pair, *TURNS, rounds=1, status=1)["reason"]


def test_an_indicator_kept_in_memory_is_found_out_though_raised_prices_leave_it_as_it_is(user):
    body = """from finazsm.engines import registry
Scalar, kept = registry.load("VTA_SCALAR"), {}
class Honest(Scalar):
    pass
class Keeping(Scalar):
    def values(self, data, indicator):
        lines = super().values(data, indicator)
        return kept.setdefault(len(lines[0]), lines)
"""
    user.write("sides.py", body)
    flags = "VTA_SCALAR", "--indicator", "rsi", *TURNS
    assert user.compare("sides.py:Honest", *flags, rounds=1)["steady_state"]
    assert "may keep signals" in user.compare("sides.py:Keeping", *flags, rounds=1, status=1)["reason"]


def test_a_comparison_in_turns_stops_by_the_clock_with_the_fewest_rounds_for_a_verdict(monkeypatch):
    monkeypatch.setattr("finazsm.plan.rounds.SHORT_CASE_S", 0)
    sides = {"subjects": ["ORACLE"], "reference": "ORACLE", "method": "turns"}
    outcome = compare(Market(), requested("warn"), bars=[500], **sides)
    assert (outcome.speedup.published, outcome.speedup.coverage) == (True, 1 - 2 / 2**6)
    assert sum(row.in_turns for row in outcome.rows) == 2 * outcome.case.rounds == 12


def test_indicators_take_turns_too(user):
    found = user.compare("VTA_BATCH", "VTA_SCALAR", "--indicator", "bollinger", *TURNS, rounds=1)
    assert (found["published"], found["steady_state"]) == (True, True)


def test_the_gates_take_the_terms_that_an_adapter_says_it_applied(user, mine):
    sides = mine("def tried(w): return run(w)\ntried.applied = {'execution': 'same_close', 'fee_bps': 2}")
    assert user.compare(*sides, rounds=1, status=1)["failed_gates"] == [
        "execution_contract",
        "capital_policy",
    ]


def test_an_engine_of_the_other_rule_for_both_levels_keeps_its_parity_and_loses_its_ratio(user, mine):
    subject, _ = mine(
        """import dataclasses
def tried(w): return run(dataclasses.replace(w, source=w.source + 'both_levels = "high_first"'))
tried.capabilities, tried.applied = ["exits"], {"both_levels": "high_first"}
"""
    )
    user.write("narrow.toml", BRACKET)
    found = user.compare(subject, "ORACLE", "--strategy", "narrow.toml", rounds=1, status=1)
    assert found["failed_gates"] == ["execution_contract"]
    user.write("wide.toml", BRACKET.replace("0.02", "0.5"))
    assert user.compare(subject, "ORACLE", "--strategy", "wide.toml", rounds=1)["published"]


def test_a_difference_at_a_near_tie_is_explained_as_one(user, mine):
    user.write(
        "bars.csv",
        "date,open,high,low,close\n" + "".join(f"2020-01-0{d},100,110,100,110\n" for d in (1, 2, 3)),
    )
    user.write("tie.toml", '[rules]\nlong = "close / open > 1.099999"')
    subject, _ = mine("def tried(w): return dict(bar=[1], side=[1], quantity=[100], price=[100], fee=[1])")
    done = user.finazsm(
        "backtest", "--data", "bars.csv", "--strategy", "tie.toml", "--adapter", subject, status=1
    )
    assert "hung on a near-tie" in done.stderr


def test_printing_an_arrow_table_and_a_spawned_pool_all_work(user, mine):
    sides = mine(
        """import logging, multiprocessing, pyarrow
def tried(w):
    print("working"), logging.warning("still working")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pyarrow.table(pool.apply(run, [w]))
"""
    )
    flags = "--bars", 500, "--rounds", 1, "--quiet", "warn", "--json", "--method", "alone"
    done = user.finazsm("compare", *sides, *flags)
    assert json.loads(done.stdout)["published"]
    assert "mine.py:tried printed while it ran" in done.stderr


def test_an_error_shows_the_adapters_own_part_of_the_traceback(user, mine):
    sides = mine("import json\ndef inner(): json.loads('{')\ndef tried(w): inner()")
    answer = user.finazsm("compare", *sides, "--bars", 500, status=1).stdout
    assert "(in the warm-up, on " in answer
    assert "  mine.py line 9, in tried: def tried(w): inner()\n  mine.py line 8, in inner" in answer
    assert "decoder.py" not in answer


def test_two_names_that_load_the_same_code_get_a_warning(user):
    user.write("engine.py", HEAD)
    for name in ("new", "old"):
        user.write(f"{name}.py", f"from engine import run  # {name}")
    flags = "--bars", 500, "--rounds", 1, "--quiet", "warn"
    assert (
        "load the same code (engine.py)" in user.finazsm("compare", "new.py:run", "old.py:run", *flags).stderr
    )


def test_forked_workers_shared_pages_count_once(user, mine):
    user.env["BENCH_MEM_LIMIT"] = "400m"
    sides = mine(
        """hoard = b"x" * (150 << 20)
def tried(w):
    workers = [os.fork() or time.sleep(0.4) or os._exit(0) for _ in range(3)]
    [os.waitpid(pid, 0) for pid in workers]
    return run(w)
"""
    )
    assert user.compare(*sides, rounds=1)["published"]


def test_compare_ends_at_sigterm_and_leaves_no_folder(user, mine):
    process = user.start(
        "finazsm", "compare", *mine("def tried(w): open('began', 'w'); time.sleep(300)"), "--bars", 500
    )
    eventually((user.folder / "began").exists)
    process.send_signal(signal.SIGTERM)
    process.communicate(timeout=60)
    assert [path.name for path in (user.folder / "tmp").iterdir()] == ["finazsm-machine.lock"]
    eventually(lambda: not user.processes())
