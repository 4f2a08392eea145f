import csv
import io
import json
import re
from dataclasses import asdict
from html import unescape

import matplotlib
import pytest
from markdown_it import MarkdownIt
from report.made_up import HOSTILE, MS, campaign, case, hostile_campaign, measured

from finazsm.judge.samples import Sample
from finazsm.plan.model import Skip
from finazsm.report.render import markdown, render
from finazsm.report.results import Attempt

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
DIVERGENCE = "fill 3 is a bar late\n  bar 12: 100 101\n  likely cause: the seed"


def text(*cases, **options):
    return render(campaign(*cases, **options))["report.md"].decode()


def part(report, title):
    return report.split(f"<summary>{title}")[1].split("</details>")[0]


def notices(report):
    return "\n".join(line for line in report.split("\n**")[0].splitlines() if line.startswith(">"))


@pytest.fixture(scope="module")
def results():
    noisy = {"swapped_pages": 5, "simulate_ns": MS}
    return campaign(
        measured(case("B02", "GOOD"), 3 * MS, subject=noisy),
        measured(case("B02", "GOOD", bars=2000, rounds=20), 3 * MS, both={"steal_ns": None}),
        measured(case("B02", "WRONG"), 7 * MS, subject={"parity": "FAIL", "divergence": DIVERGENCE}),
        measured(case("B00", "GOOD", rounds=1, reference="ORACLE"), MS, both=noisy),
        declarations=[Skip("B08", "KERNEL_UNAVAILABLE", "No such build.")],
    )


@pytest.fixture(scope="module")
def files(results):
    return render(results)


@pytest.fixture(scope="module")
def report(files):
    return files["report.md"].decode()


def test_the_same_results_give_the_same_bytes_whatever_the_users_style(results, files):
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "red"}):
        assert render(results) == files


def test_every_plot_is_a_file_that_the_report_shows(files, report):
    plots = [name for name in files if name.startswith("plots/")]
    assert plots == [f"plots/{name}.png" for name in ("league", "scaling", "stages", "memory")]
    assert all(files[name].startswith(b"\x89PNG") and f"]({name})" in report for name in plots)


def test_questions_come_before_the_folded_details_and_a_uniform_campaign_has_no_notice(report):
    titles = [line[3:] for line in report.splitlines() if line.startswith("## ")]
    assert (titles[0], titles[-1]) == ("How fast is a whole backtest?", "Details")
    assert not notices(report)
    assert not re.search(r"P01|B0\d|SYNTH|WARM_|VTA_|UNAVAILABLE", report.split("## Details")[0])
    assert "| AVX2 | No such build. | KERNEL_UNAVAILABLE |" in part(report, "Not run")


def test_a_row_has_both_figures_its_spread_and_its_marks(report):
    table = part(report, "Backtests")
    assert (
        "| 3.0× (2.7 to 3.3, 93.8%) | 3.0× | slower, busy machine | GOOD | 3.00 ms | 300 µs | 3.27 ms† "
        "| 200 ms | 100 MiB | 10 | simulate 1.00 ms |"
    ) in table
    assert "95.9%) | 3.0× | slower, machine's load unknown | GOOD | 3.00 ms | 300 µs | 3.30 ms |" in table


def test_a_withheld_row_keeps_its_times_and_has_no_ratio_anywhere(files, report):
    assert "| – | – | withheld: other results | WRONG | 7.00 ms |" in part(report, "Backtests")
    assert "Failed gates: parity." in part(report, "Withheld")
    assert DIVERGENCE in part(report, "Withheld")
    assert "7.0×" not in report + files["report.html"].decode()


def test_a_parity_check_has_no_ratio_and_no_mark(report):
    checks = part(report, "Parity")
    assert "| PASS |" in checks
    assert "×" not in checks
    assert "busy" not in checks


def test_the_csv_has_a_row_for_each_speedup(files):
    rows = csv.DictReader(io.StringIO(files["speedups.csv"].decode()))
    assert [(r["subject"], r["bars"], r["paired"], r["failed_gates"], r["synthetic"]) for r in rows] == [
        ("GOOD", "1000", "3.0", "", "True"),
        ("WRONG", "1000", "", "parity", "True"),
        ("GOOD", "2000", "3.0", "", "True"),
    ]


def test_a_campaign_with_no_finished_case_renders_and_says_so():
    report = text(unfinished=[case("B02", "X")])
    assert "half-finished: 0 of 1 case measured" in notices(report)
    assert "Not yet measured: 1 case." in report


def test_a_case_whose_first_sample_crashed_is_withheld_with_its_error():
    one, cut, rows = measured(case("B02", "X"), MS)
    kept = ("case_id", "adapter", "role", "round", "warmup", "process_ns", "usable_cores")
    crashed = Sample(**{name: rows[0][name] for name in kept}, position_in_pair=0, error="was killed")
    assert "Withheld: X in round 0 was killed" in part(text((one, cut, [crashed])), "Withheld")


def test_times_from_two_hosts_are_never_joined():
    files = render(
        campaign(
            measured(case("B02", "X"), 4 * MS, 2 * MS, both={"host_fingerprint": "a"}),
            measured(case("B02", "Y"), 16 * MS, 8 * MS, both={"host_fingerprint": "b"}),
            measured(case("B02", "X", bars=2000), 16 * MS, 8 * MS, both={"host_fingerprint": "b"}),
            measured(case("B02", "Y", bars=3000), 16 * MS, 8 * MS, both={"host_fingerprint": "c"}),
        )
    )
    report = files["report.md"].decode()
    assert "The cases come from 3 hosts" in notices(report)
    league = report.split("## ")[0]
    assert "| X, engine 1 | host 1 | 2.0× (1.8 to 2.2) |" in league
    assert " ms" not in league
    first, second = part(report, "Backtests").split("**On host 1**")[1].split("**On host 2**")
    assert "16.0 ms" in second
    assert "16.0 ms" not in first


def test_versions_are_named_at_the_top_and_in_each_row():
    def ran(bars, harness, engine):
        ours = {"versions": json.dumps({"finazsm": harness})}
        theirs = {"versions": json.dumps({"finazsm": harness, "engine": engine})}
        return measured(case("B02", "X", bars=bars), MS, subject=theirs, reference=ours)

    report = text(ran(10, "0.1", "7"), ran(20, "0.2", "8"))
    top = notices(report)
    assert "X ran in 2 versions (version 1: engine 7; version 2: engine 8)" in top
    assert "finazsm itself ran in 2 versions" in top
    assert "pipeline ran" not in top
    assert "| no clear difference, harness 2 | X (version 2) |" in part(report, "Backtests")


def test_an_edit_between_cases_to_a_module_that_an_engine_loads_is_named_at_the_top():
    cases = (
        measured(case("B02", "X", bars=n), MS, subject={"loaded": f'{{"a.py": "{n}"}}'}) for n in (10, 20)
    )
    assert "Code that X loads changed during the campaign: a.py." in notices(text(*cases))


def test_earlier_and_interrupted_attempts_are_shown():
    again, once = (measured(case("B02", name), MS, subject={"parity": "FAIL"}) for name in "XY")
    earlier, last = (asdict(campaign(c).outcomes[0].speedup) for c in (measured(again[:2], 5 * MS), again))
    tries = [Attempt(1, 0, earlier), Attempt(2, 60 * 10**9), Attempt(3, 0, last)]
    shown = part(text(again, once, attempts={again[0].id: tries, once[0].id: tries[2:]}), "Measured more")
    assert "| 3 | 1 | 1970-01-01 00:00:00 | 5.0× (4.5 to 5.5, 93.8%), slower |" in shown
    assert "| 2 | 1970-01-01 00:01:00 | interrupted |" in shown
    assert "withheld: parity" in shown
    assert once[0].id not in shown


@pytest.mark.parametrize(
    "raw",
    [
        HOSTILE,
        "1. x",
        "- x",
        "# x",
        "_x_ __y__ a_b",
        "~~x~~",
        "&amp;",
        "a\\|b\\",
        "![x](y)",
        "a\r\n\nb",
        "===",
    ],
)
def test_text_stays_text_in_a_paragraph_and_in_a_cell(raw):
    plain, escaped = " ".join(raw.split()), markdown(raw)
    for source in (escaped, f"| h |\n|---|\n| {escaped} |"):
        inline = [token for token in GITHUB.parse(source) if token.type == "inline"][-1]
        assert [(child.type, child.content) for child in inline.children] == [("text", plain)]


def test_users_text_stays_text_in_every_file():
    files = render(hostile_campaign())  # a plot that read its $ as mathematics would raise
    page = GITHUB.render(files["report.md"].decode())
    assert f"<td>{' '.join(HOSTILE.split())}</td>" in unescape(page)
    assert not any(tag in page for tag in ("<script", "<a ", "<b>", "<img src=x"))
    assert page.count("<pre>") == 1
    *_, row = csv.DictReader(io.StringIO(files["speedups.csv"].decode()))
    assert row["subject"] == row["dataset"] == f"'{HOSTILE}"
