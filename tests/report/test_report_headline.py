import re

import pytest
from report.as_text import section, top
from report.made_up import DIVERGED, MS, case, measured


def test_the_headline_counts_each_engine_once_and_sets_our_own_apart():
    times = {"FUSED": 0.5, "VECTORBT": 4, "RAPTORBT": 8, "VECTORBT_USUAL": 16, "NT_ONLINE": 40}
    said = top(*(measured(case("B02", name), time * MS) for name, time in times.items()))
    assert said[:10] == [
        "vectorbt (tuned) was the fastest of 3 engines, ahead of raptorbt.",
        "The work: EMA crossover on 1,000 bars of synthetic prices.",
        "vectorbt",
        "tuned | 4.00 ms | 4.0× (3.6 to 4.4)",
        "as its docs use it | 16.0 ms | 16× (14 to 18)",
        "raptorbt | 8.00 ms | 8.0× (7.2 to 8.8)",
        "Nautilus Trader (Cython engine) | 40.0 ms | 40× (36 to 44)",
        "finazsm's own code: how little time the work needs",
        "FUSED | 500 µs | 0.50× (0.45 to 0.55)",
        "VectorTA pipeline | 1.00 ms | the reference",
    ]
    assert said[10].startswith("All 5 made the same 10 fills, checked against an independent oracle")
    assert said[11].startswith("FUSED and VectorTA pipeline are finazsm's own code")
    assert "a price quote that finazsm adds" in said[12]
    assert not re.search(r"P01|B02|SYNTH|WARM_|NT_|VTA_", " ".join(said))


def test_nautilus_is_shown_without_its_quotes_too():
    closing = measured(case("B02", "NT_ONLINE", execution="same_close"), 20 * MS)
    assert "quote" not in " ".join(top(closing))
    said = top(measured(case("B02", "NT_ONLINE"), 40 * MS), closing)
    assert said[-1].endswith("against VectorTA pipeline: Nautilus Trader (Cython engine) 20× (18 to 22).")


@pytest.mark.parametrize(
    ("times", "rounds", "verdict"),
    [
        ({"X": 1}, 5, "X and finazsm's own VectorTA pipeline were too close to tell apart."),
        ({"X": 1.2, "FUSED": 0.1}, 5, "X took 20 % longer than finazsm's own VectorTA pipeline."),
        ({"X": 2, "Y": 3}, 3, "X was the faster, in too few rounds to be sure."),
        ({"FUSED": 0.5}, 5, "FUSED was the faster: VectorTA pipeline took 2.0 times as long."),
        (
            {"VECTORBT": 2, "VECTORBT_USUAL": 4},
            5,
            "vectorbt (tuned) was the faster, ahead of vectorbt (as its docs use it).",
        ),
        ({"X": 0.1, "Y": 0.3}, 5, "X was the faster, ahead of Y."),
        ({"X": 0.1, "Y": 0.11, "Z": 2}, 5, "X and Y were the fastest, and too close to tell apart."),
    ],
)
def test_a_winner_is_named_only_as_surely_as_the_rounds_allow(times, rounds, verdict):
    cases = (measured(case("B02", name, rounds=rounds), time * MS) for name, time in times.items())
    assert top(*cases)[0] == verdict


def test_an_engine_with_other_fills_is_in_the_league_and_not_in_the_proof():
    said = top(measured(case("B02", "X"), 2 * MS), measured(case("B02", "BAD"), MS // 9, subject=DIVERGED))
    assert said[0].startswith("X took 2.0 times as long as")
    assert said[3] == "BAD, engine 1 | 111 µs | withheld: other results"
    assert said[6].startswith("Both with a ratio made the same 10 fills")


def test_a_close_ratio_is_a_finding_only_if_it_survives_the_campaigns_size():
    def said(rounds, subject_ns=1.2 * MS):
        far = [measured(case("B02", "Y", bars=n), 9 * MS) for n in range(10, 19)]
        cases = measured(case("B02", "X", rounds=rounds), subject_ns), *far
        return top(*cases)[2], section("trust", *cases)[0]

    assert said(20)[0] == "X, engine 1 | 1.20 ms | +20 % (+14 % to +26 %)"
    assert said(6, 1.12 * MS)[0].endswith("may be chance")
    assert said(6)[1].startswith("Chance alone is expected to put the truth outside 0.59 of the 10 intervals")
