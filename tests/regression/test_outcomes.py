"""The command, in real repositories. The planted slowdowns are so large that no noise hides them."""

import json
import signal

from driving import eventually

SIGNALS = "src/crossover/signals.py"
BUILD = "--build", "cc -O2 -shared -fPIC -o libengine.so engine.c"
PATIENT = "--budget", "9m"  # so that a slow machine decides nothing
FEW = "--bars", 2000, *PATIENT


def test_a_slower_module_is_caught_and_its_function_named_first(author):
    author.env["PYTHONPATH"] = f"{author.folder / 'src'}:{author.env.get('PYTHONPATH', '')}"  # as if editable
    author.edit(SIGNALS, "    return line\n", "    sorted(line * 60)\n    return line\n")
    page = author.outside / "summary.md"
    found = author.answer(*FEW, "--markdown", page, status=1)
    (workload,) = found["workloads"]
    assert (found["outcome"], found["differing"]) == ("slower", [SIGNALS])
    assert workload["low"] > 1.05 and workload["rounds"] >= 10 and "repeats" in found["worse"]
    assert (workload["functions"][0]["file"], workload["functions"][0]["name"]) == (SIGNALS, "ema")
    assert workload["base"]["rss_peak_bytes"] and workload["work"]["wall_ns"] > workload["base"]["wall_ns"]
    title, sentence, *_ = page.read_text().split("\n\n")
    assert title == "### adapter.py:run: slower" and sentence.endswith(f"grew most in ema ({SIGNALS}).")


def test_costs_outside_the_repeats_are_caught_and_each_is_named(author):
    planted = """import time
time.sleep(1.5)
TABLE, once, calls = b"x" * (100 << 20), run, []
def run(w):
    calls.append(time.sleep(0.2 * (not calls)))  # as if it compiled, which the warm-up absorbs
    return once(w)
"""
    author.write("adapter.py", (author.folder / "adapter.py").read_text() + planted)
    found = author.answer(
        "--bars",
        300,
        "--fail-above",
        1000,
        "--fail-first-run-above",
        2,
        "--fail-startup-above",
        2,
        *PATIENT,
        status=1,
    )
    assert found["worse"] == ["first_run", "startup", "memory"]
    assert all(words in found["summary"] for words in ("with its warm-up", "start-up", "peak memory"))


def test_slower_c_is_caught_when_each_side_builds_its_own(c_author):
    c_author.edit(
        "engine.c", "        a = step(", "        for (volatile int i = 0; i < 500; i++);\n a = step("
    )
    said = c_author.regress("--bars", 5000, *PATIENT, *BUILD, status=1).stdout
    assert "Loaded files that differ: libengine.so." in said
    assert said.split("\n\n")[-1].startswith("slower: Against the base (main, ")


def test_an_unrelated_change_to_a_class_passes(author):
    staged = """
import crossover, finazsm
class Staged(finazsm.Adapter):
    def indicators(self, data, strategy): return None
    def signals(self, data, strategy, _): return crossover.targets(data.close.tolist(), **strategy.params)
    def simulate(self, data, targets): return crossover.trade(targets, data.open.tolist(), 1, 7, 3)
"""
    author.write("staged.py", staged)  # 7 units, which are not the oracle's fills
    author.commit()
    author.write("NOTES.md", "Not yet added")
    found = author.answer(*FEW, "--fail-above", 2, adapter=f"{author.folder}/staged.py:Staged", status=0)
    assert (found["outcome"], found["changed"], found["differing"]) == ("pass", ["NOTES.md"], [])
    assert all(found["workloads"][0][side]["signals_ns"] for side in ("base", "work"))


def test_changed_fills_are_different_in_the_workload_that_has_them(author):
    author.edit("adapter.py", "(0, w.close)", "(0, w.open)")
    plan = {"matrix": [{"bars": [500], "executions": ["next_open", "same_close"]}]}
    author.write("speed.json", json.dumps(plan))
    found = author.answer("--plan", "speed.json", "--budget", "0.1s", status=1)
    outcomes = {one["title"].rpartition(", ")[2]: one["outcome"] for one in found["workloads"]}
    assert outcomes.pop("filling at the signal's close") == "different"
    assert list(outcomes.values()) == ["inconclusive"]
    assert found["outcome"] == "different" and "the signal's close" in found["summary"]
    assert "; the base has bar " in "".join(one["difference"] or "" for one in found["workloads"])


def test_a_spent_budget_is_inconclusive_for_an_engine_entered_as_it_is(author):
    framed = """
import crossover, finazsm, pandas
@finazsm.engine
def run(frame, fast, slow):
    fills = crossover.trade(crossover.targets(frame.Close.tolist(), fast, slow), frame.Open.tolist(), 1, 1, 0)
    sides = ["buy" if side > 0 else "sell" for side in fills["side"]]
    times = frame.index[fills["bar"]]
    return pandas.DataFrame(fills)[["quantity", "price"]].assign(time=times, side=sides)
"""
    author.write("adapter.py", framed)
    author.commit()
    said = author.regress("--bars", 500, "--budget", "0.1s", "--method", "alone", status=3).stdout
    assert "The working tree has no change from the base." in said
    assert "after 1 round, and a decision takes" in said and "Raise --budget" in " ".join(said.split())


def test_ctrl_c_leaves_nothing_behind(author):
    before, began = author.state(), author.outside / "began"
    build = f"touch made {began}; sleep 100"
    process = author.start("finazsm", "regress", "adapter.py:run", "--base", "main", "--build", build)
    eventually(lambda: began.exists() or process.poll() is not None)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[1] and process.returncode == 130
    assert author.state() == before and not list((author.outside / "tmp").iterdir())
