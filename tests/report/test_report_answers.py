import pytest
from report.made_up import MS, campaign, case, measured

from finazsm.plan.scenarios import SCENARIOS
from finazsm.report import answers
from finazsm.report.document import Answer, Text
from finazsm.report.items import items
from finazsm.report.studies import CHUNKS, CONTROLS, LEDGER
from finazsm.report.view import report

DIVERGED = {"parity": "FAIL", "divergence": "fill 3 is a bar late"}


def sections(*cases, **options):
    results = campaign(*cases, **options)
    return {section.anchor: section.blocks for section in report(results, items(results), []).sections}


def answer(*cases, **options):
    return "\n".join(sections(*cases, **options)[cases[0][0].scenario][0].sentences)


def asked(question, *cases):
    given = (block for block in sections(*cases)["answers"] if isinstance(block, Answer))
    return next(("\n".join(one.sentences) for one in given if one.question == question), None)


def notes(blocks):
    return "\n".join(block.text for block in blocks if isinstance(block, Text))


def test_every_scenario_has_an_answer():
    assert all(answers.answer(scenario, []) == [] for scenario in SCENARIOS.values())


def test_a_backtest_is_answered_with_the_league_fastest_first():
    said = answer(measured(case("B02", "SLOW"), 40 * MS), measured(case("B02", "QUICK"), MS // 2))
    assert said == (
        "On P01, SYNTH00 (synthetic), 1,000 bars, WARM_DATA, VTA_PIPELINE takes 1.00 ms (1.00 µs a bar). "
        "Against that: QUICK 0.50× (0.45 to 0.55), faster; SLOW 40× (36 to 44), slower."
    )


def test_many_workloads_are_told_by_their_extremes_and_verdicts():
    cases = [measured(case("B02", "X", bars=1000 * n), n * MS) for n in (1, 2, 3, 4)]
    assert "of 4 cases, slower in 3, unresolved in 1. The ratio runs from 1.0× (0.90 to 1.1)" in answer(
        *cases
    )
    assert "to 4.0× (3.6 to 4.4) for 4,000 bars." in answer(*cases)


def test_too_few_rounds_give_no_interval_and_no_verdict():
    assert answer(measured(case("B02", "X", rounds=3), 2 * MS)).endswith("X 2.0× (no interval).")


@pytest.mark.parametrize("scenario", sorted(set(SCENARIOS) - {"B00"}))
def test_a_withheld_case_is_no_part_of_any_answer(scenario):
    lost = measured(case(scenario, "X", candidates=5), 7 * MS, subject=DIVERGED)
    found = sections(lost)[scenario][0]
    assert found.sentences == ["No answer: no comparison has been published."]
    assert found.caveat == "Withheld, and no part of this answer (X): 1 case."


def test_parity_is_told_with_its_failures_and_whatever_the_noise():
    good = measured(case("B00", "GOOD", rounds=1), MS, both={"swapped_pages": 9})
    assert answer(good, quiet="enforce").startswith("Yes: parity in 1 of 1 check against the oracle")
    said = answer(good, measured(case("B00", "BAD", rounds=1), MS, subject=DIVERGED))
    assert said.startswith("No: parity in 1 of 2 checks")
    assert "BAD fails 1 check" in said
    assert "×" not in said


def test_indicators_are_told_by_route_and_by_indicator():
    names = ("sma", "ema", "rsi", "atr")
    said = answer(*(measured(case("B01", "X", indicator=name, period=9), 2 * MS) for name in names))
    assert "of 4 cases, slower in 4" in said
    assert all(f"On {name}(9), " in said for name in names)


def test_assets_are_spread_within_each_control():
    said = answer(
        measured(case("B03", "X", control="equal_n", dataset="KO"), 2 * MS),
        measured(case("B03", "X", control="equal_n", dataset="NVDA"), 3 * MS),
        measured(case("B03", "X", control="same_dates_real_unequal_n", dataset="KO", bars=500), 9 * MS),
    )
    assert "equal_n, over 2 assets: from 2.00 µs a bar (KO, 1,000 bars) to 3.00 µs a bar (NVDA" in said
    assert "same_dates_real_unequal_n, over 1 asset: 18.0 µs a bar" in said


def test_continuing_is_set_against_a_reset_on_the_same_new_bars():
    resumed = case("B04", "X", control="continue", cache_mode="APPEND_CONTINUE", bars=1100, split=1000)
    said = answer(
        measured(resumed, 2 * MS, both={"fills": 7}),
        measured(case("B04", "X", start=1000, control="reset_flat", bars=100), 4 * MS, both={"fills": 5}),
        measured(case("B04", "X", control="window", bars=500), 10 * MS),
        measured(case("B04", "X", control="window"), 30 * MS),
    ).splitlines()
    assert "continue (APPEND_CONTINUE) takes 2.00 ms (1.80 ms to 2.20 ms) and makes 7 fills" in said[0]
    assert said[0].endswith("makes 5 fills. So continue is the cheaper.")
    assert "10.0 ms for 500 bars (20.0 µs a bar); 30.0 ms for 1,000 bars (30.0 µs a bar)" in said[1]
    assert said[3].startswith("VTA_PIPELINE")
    assert said[3].endswith("The difference in time is unresolved.")


def test_time_frames_are_told_from_short_to_long():
    said = answer(
        measured(case("B05", "X", control="fixed_dates", timeframe="1h", bars=10), MS),
        measured(case("B05", "X", control="fixed_dates", timeframe="5m", bars=120), 6 * MS),
    )
    assert "at 5m of SYNTH00 (synthetic), 6.00 ms for 120 bars (50.0 µs a bar); at 1h of" in said


def test_a_sweep_is_told_by_candidate_with_its_memory_and_its_proof():
    cases = [
        measured(case("B06", "X", candidates=k), 2 * k * MS, subject={"rss_peak_bytes": (90 + k) << 20})
        for k in (10, 100)
    ]
    assert "at K = 100, 2.00 ms a candidate (2.00 µs a candidate-bar) and a peak of 190 MiB" in answer(*cases)
    assert "agree on all candidates and on the best, and that the oracle checks 8" in notes(
        sections(*cases)["B06"]
    )


def test_a_strategy_without_an_oracle_is_said_to_have_none():
    found = sections(measured(case("B02", "X", strategy="MINE"), MS))
    assert "no oracle for MINE: parity is the two sides against each other" in notes(found["B02"])


def densities(*hosts):
    return [
        measured(
            case("B07", "X", params={"fast": fills}),
            5 * MS + 20_000 * fills,
            both={"fills": fills, "host_fingerprint": host},
        )
        for fills, host in zip((10, 100, 400), hosts, strict=False)
    ]


def test_the_fit_recovers_planted_costs_and_admits_a_flat_slope():
    subject, reference, _ = answer(*densities("a", "a", "a")).splitlines()
    assert "5.00 µs (4.50 µs to 5.50 µs) a bar and 20.0 µs (18.0 µs to 22.0 µs) a fill" in subject
    assert "the cost of a fill is not resolved" in reference


@pytest.mark.parametrize("hosts", ["aa", "aab"])
def test_the_fit_needs_three_points_from_one_host(hosts):
    said = answer(*densities(*hosts))
    assert "too few points for a fit: 2 fill counts" in said
    assert "a fill," not in said


def test_the_kernel_is_kept_apart_from_the_build():
    work = {"indicator": "sma", "period": 20}
    kernel, build = answer(
        measured(case("B08", "VTA_SCALAR@avx2", reference="VTA_SCALAR", **work), MS // 2),
        measured(
            case("B08", "VTA_AVX2@avx2", reference="VTA_SCALAR@avx2", **work),
            MS,
            subject={"output_digest": "other"},
        ),
    ).splitlines()
    assert kernel.startswith("The kernel, within one build. VTA_AVX2@avx2")
    assert kernel.endswith("1.0× (0.90 to 1.1), unresolved. Output digests are equal in 0 of 1.")
    assert build.startswith("The build, not the kernel. VTA_SCALAR@avx2")
    assert build.endswith("0.50× (0.45 to 0.55), faster. Output digests are equal in 1 of 1.")


def test_pool_start_up_is_shown_apart():
    pooled = case("B09", "P", reference="T", indicator="sma", period=10, grid=5, sweeps=4)
    said = answer(
        measured(pooled, MS // 2, subject={"pool_startup_ns": 300 * MS}, reference={"pool_startup_ns": MS})
    )
    assert said.endswith("faster. Pool start-up, which is outside that ratio: P 300 ms, T 1.00 ms.")


def test_chunks_are_judged_in_time_and_in_memory():
    chunked = case("B02", "NT_FEATURES_CHUNKED", reference="NT_FEATURES")
    peaks = {"rss_peak_bytes": [mib << 20 for mib in (50, 45, 55, 50, 50)]}
    assert asked(CHUNKS, measured(chunked, MS, subject=peaks)).endswith(
        "Time: 1.0× (0.90 to 1.1), unresolved. "
        "Peak memory: 0.50× (0.45 to 0.55), less: 50 MiB against 100 MiB."
    )
    assert asked(CHUNKS, measured(chunked, MS, subject={"rss_peak_bytes": None})).endswith("unknown.")
    assert asked(CHUNKS, measured(case("B02", "NT_FEATURES_CHUNKED"), MS)) is None


def test_the_ledger_is_bounded_from_the_largest_single_backtest():
    def control(shares, **fields):
        spent = {"wall_ns": MS, "simulate_ns": [share * MS // 100 for share in shares]}
        return measured(case("B02", "VTA_PIPELINE", **fields), MS, both=spent)

    others = control([90] * 5), control([90] * 5, bars=9000, candidates=5)
    said = asked(LEDGER, control([20, 10, 50, 20, 20], bars=5000), *others)
    assert "5,000 bars, WARM_DATA, the ledger takes 20.0% (10.0% to 50.0%)" in said
    assert "1.2× (1.1 to 2.0) as fast" in said
    assert asked(LEDGER, others[1]) is None


def test_a_control_with_a_verdict_is_called_out():
    tied, false = (measured(case("B02", "VTA_PIPELINE", bars=n), n * MS) for n in (1, 2))
    assert asked(CONTROLS, tied).startswith("Yes: 1 of 1")
    assert "has a verdict" not in notes(sections(tied)["answers"])
    assert asked(CONTROLS, tied, false).startswith("Not always: 1 of 2")
    assert "An A/A control has a verdict" in notes(sections(tied, false)["answers"])


def test_each_kind_of_order_is_set_against_none():
    said = answer(
        measured(case("B11", "X", strategy="rsi-dip-bracket"), 6 * MS, both={"fills": 30}),
        measured(case("B11", "X", strategy="rsi-dip"), 2 * MS),
    )
    assert "rsi-dip takes 2.00 ms (10 fills); rsi-dip-bracket 3.0 times that (30 fills)." in said


def test_a_portfolio_is_told_by_the_bar_of_each_asset():
    said = answer(
        *(measured(case("B12", "X", assets=n, dataset=f"{n} assets"), 2 * n * MS) for n in (100, 10))
    )
    assert "10 assets in 20.0 ms (2.00 µs a bar of each, a peak of 100 MiB); 100 assets in 200 ms" in said
