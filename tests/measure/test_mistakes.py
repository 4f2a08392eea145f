"""Honest mistakes that would get a wrong ratio, and engines as people write them."""

import json
import os
import re
import signal

import pytest
from driving import eventually

from finazsm.measure import software

HEAD = (
    "import os, pathlib, pickle, time\nimport finazsm\n\ndef run(w):\n    return finazsm.run('ORACLE', w)\n\n"
)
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


def test_the_warm_up_is_on_the_users_own_bars_and_grows_until_the_engine_can_run(user, mine):
    sides = mine(
        """import numpy
from finazsm.market.synthetic import synthetic
def tried(w):
    whole = synthetic(3000)
    at = numpy.searchsorted(whole.timestamp, w.timestamp)
    if (whole.close[at] != w.close).any():
        os._exit(9)
    w.close[-400]  # a 400-bar average
    return run(w)
"""
    )
    assert user.compare(*sides, bars=3000, rounds=1)["published"]


def test_an_engine_that_takes_only_the_whole_series_is_told_what_works(user, mine):
    sides = mine("def tried(w):\n    assert len(w.close) == 500\n    return run(w)")
    assert "--cache-mode cold-process-full" in user.compare(*sides, rounds=1, status=1)["reason"]
    assert user.compare(*sides, "--cache-mode", "cold-process-full", rounds=1)["published"]


def test_a_cold_ratio_says_that_it_leaves_out_the_imports_and_shows_them(user, mine):
    user.write("heavy.py", HEAD + "time.sleep(1)")
    flags = "--bars", 500, "--rounds", 1, "--on-noise", "warn", "--cache-mode", "cold-process-full"
    said = " ".join(user.finazsm("compare", "heavy.py:run", "oracle", *flags).stdout.split())
    assert "without start-up" in said and "Engine Start-up First run" in said
    assert re.search(r"a first result took heavy.py:run [\d.]+ s and Oracle", said)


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
        "Some_Name-1.2.dist-info/METADATA": "Name: Some_Name\nVersion: 1.2\n",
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
    flags = "--bars", 500, "--rounds", 1, "--on-noise", "warn", "--json", "--method", "alone"
    done = user.finazsm("compare", *sides, *flags)
    assert json.loads(done.stdout)["published"]
    assert "mine.py:tried printed while it ran" in done.stderr


def test_an_error_shows_the_adapters_own_part_of_the_traceback(user, mine):
    sides = mine("import json\ndef inner(): json.loads('{')\ndef tried(w): inner()")
    answer = user.finazsm("compare", *sides, "--bars", 500, status=1).stdout
    assert "  mine.py line 9, in tried: def tried(w): inner()\n  mine.py line 8, in inner" in answer
    assert "decoder.py" not in answer


def test_two_names_that_load_the_same_code_get_a_warning(user):
    user.write("engine.py", HEAD)
    for name in ("new", "old"):
        user.write(f"{name}.py", f"from engine import run  # {name}")
    flags = "--bars", 500, "--rounds", 1, "--on-noise", "warn"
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
