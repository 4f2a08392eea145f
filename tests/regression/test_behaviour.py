"""What `regress` finds before it spends a round."""

import pytest

QUICK = "--bars", 500, "--budget", "0.1s"
FIGURES = {
    "a pair": "fills, {'win_rate': RATE, 'sharpe': float('nan')}",
    "beside the columns": "fills | {'win_rate': RATE}",
    "beside the trades": "{'fills': fills, 'win_rate': RATE}",
}


@pytest.mark.parametrize("form", FIGURES)
def test_a_figure_that_moves_is_different_though_the_fills_are_the_same(author, form):
    wrapped = f"once, RATE = run, 0.31\ndef run(w):\n    fills = once(w)\n    return {FIGURES[form]}\n"
    author.write("adapter.py", (author.folder / "adapter.py").read_text() + wrapped)
    author.commit()
    author.edit("adapter.py", "0.31", "0.22")
    found = author.answer(*QUICK, status=1)
    (workload,) = found["workloads"]
    assert (found["outcome"], workload["rounds"]) == ("different", 0)
    assert (
        workload["figures"] == {"win_rate": {"base": 0.31, "work": 0.22}} and "win_rate" in found["summary"]
    )


def test_a_rule_for_stops_that_the_workload_never_uses_is_checked_on_the_conformance_cases(author):
    source = """import dataclasses, finazsm
RULE = "stop_first"
def run(w):
    if "[exits]" in w.source and "target" in w.source:
        w = dataclasses.replace(w, source=w.source.replace("[exits]", f'[exits]\\nboth_levels = "{RULE}"'))
    return finazsm.run("ORACLE", w)
run.capabilities = ["exits"]
"""
    author.write("adapter.py", source)
    author.commit()
    author.edit("adapter.py", '"stop_first"', '"high_first"')
    (workload,) = author.answer(*QUICK, status=1)["workloads"]
    assert workload["rounds"] == 0 and "not in the conformance case" in workload["difference"]


def test_a_random_base_is_refused_and_not_called_different(author):
    noisy = "import random\nonce = run\ndef run(w):\n    return once(w), {'luck': random.random()}\n"
    author.write("adapter.py", (author.folder / "adapter.py").read_text() + noisy)
    author.commit()
    assert "does not agree with itself" in author.regress(*QUICK, status=2).stderr


def test_an_adapter_finds_ignored_data_through_a_variable(author):
    author.write(".gitignore", "data\n")
    author.write("data", "7")
    reading = "import os\nassert open(os.environ['DATA']).read() == '7'\n"
    author.write("adapter.py", (author.folder / "adapter.py").read_text() + reading)
    author.commit()
    author.env["DATA"] = str(author.folder / "data")
    assert author.answer(*QUICK, status=3)["workloads"][0]["rounds"] == 1
