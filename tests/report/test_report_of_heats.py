import re
from dataclasses import replace

import pytest
from report.as_text import lines
from report.made_up import MS, in_heats, race

from finazsm.report import race_words
from finazsm.report.headline import headline
from finazsm.report.measured import measured_cases, points
from finazsm.report.render import markdown, render
from finazsm.report.standings import standings

TIMES = {"FUSED": MS // 10, "VECTORBT": MS, "RAPTORBT": 3 * MS, "VECTORBT_USUAL": 12 * MS}


def test_a_league_in_heats_is_against_the_fastest_engine_and_its_times_agree_with_its_ratios():
    assert lines(headline(measured_cases(in_heats(TIMES))))[:8] == [
        "vectorbt (tuned) was the faster: raptorbt took 3.000 times as long in repeated runs.",
        "The work: EMA crossover on 1,000 bars of synthetic prices.",
        "vectorbt",
        "tuned | 1.00 ms | the reference",
        "as its docs use it | 12.0 ms | 12.00× (12.00 to 12.00)",
        "raptorbt | 3.00 ms | 3.000× (3.000 to 3.000)",
        "finazsm's own code: how little time the work needs",
        "FUSED | 100 µs | 0.1000× (0.1000 to 0.1000)",
    ]


def test_a_league_shows_the_adapters_shares_that_were_measured():
    said = lines(headline(measured_cases(in_heats(TIMES, {"VECTORBT": {"adapter_share": 0.42}}))))
    assert (said[3], said[5][-3:]) == ("tuned | 1.00 ms | the reference | 42 %", " | ")


def test_heats_and_their_samples_are_counted_once():
    results = in_heats(TIMES)
    assert {len(point.column()) for point in points(measured_cases(results))} == {5}
    assert "5 cases and 40 samples" in render(results)["report.md"].decode()


def test_a_first_run_in_a_heat_leaves_out_its_wait_for_a_core():
    def first_runs(**more):
        return {point.engine: point.time for point in points(measured_cases(in_heats(TIMES, more)))}

    waited = first_runs(RAPTORBT={"runqueue_wait_ns": MS})
    assert waited == first_runs() | {"raptorbt": first_runs()["raptorbt"] - MS}


@pytest.fixture(scope="module")
def raced():
    return standings(results := race(TIMES)), render(results)


def test_a_races_page_has_the_terminals_answer_and_table(raced):
    found, files = raced
    text, table = files["report.md"].decode(), race_words.table(found)
    assert text.splitlines()[2] == f"**{race_words.answer(found)}**"
    assert "raptorbt answers first. From about 1,000 runs, vectorbt (tuned) does" in text
    rows = [" | ".join(map(markdown, line.cells)) for line in table.lines if line.standing]
    assert len(rows) == len(TIMES)
    assert all(row in text for row in rows)


def test_a_races_page_has_every_pair_the_earnings_and_both_plots(raced):
    _, files = raced
    text = files["report.md"].decode()
    assert "| 3\\. vectorbt (as its docs use it) | 12.00× | 4.000× |" in text
    assert len(re.findall(r"× \(", text.split("6 pairs")[1].split("</details>")[0])) == 6
    assert "| Net profit | \\-10.00 |" in text
    assert "| Deepest drawdown | 25.0 % |" in text
    assert [name for name in files if f"]({name})" in text] == ["plots/total-time.png", "plots/equity.png"]


def test_an_engine_with_other_fills_has_no_ratio_anywhere_on_a_races_page():
    wrong = {"RAPTORBT": {"parity": "FAIL", "divergence": "fill 3 is a bar late"}}
    results = race(TIMES, wrong)
    facts = replace(results.plan.race, performance=None)
    text = render(replace(results, plan=replace(results.plan, race=facts)))["report.md"].decode()
    assert "raptorbt: parity: fill 3 is a bar late" in text
    assert not [line for line in text.splitlines() if "raptorbt" in line and "×" in line]
    assert "earn" not in text
