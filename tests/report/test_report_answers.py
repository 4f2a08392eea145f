from dataclasses import asdict

import pytest
from report.as_text import lines, section, top
from report.made_up import DIVERGED, MS, campaign, case, measured

from finazsm.plan.model import Skip
from finazsm.plan.scenarios import SCENARIOS
from finazsm.report import answers
from finazsm.report.drawing import colours
from finazsm.report.measured import measured_cases
from finazsm.report.results import Attempt


def answer(*cases, **options):
    results = campaign(*cases, **options)
    return lines(answers.answer(results.plan, SCENARIOS[cases[0][0].scenario], measured_cases(results)))


def test_many_workloads_are_told_by_their_extremes_and_verdicts():
    cases = [measured(case("B02", "X", bars=1000 * n), n * MS) for n in (1, 2, 3, 4)]
    assert answer(*cases)[1] == "X | +0 % to 4.0× | slower in 3, no clear difference in 1"


@pytest.mark.parametrize("scenario", sorted(set(SCENARIOS) - {"B00"}))
def test_a_withheld_case_is_no_part_of_any_answer(scenario):
    lost = measured(case(scenario, "X", candidates=5), 7 * MS, subject=DIVERGED)
    assert section(scenario, lost, unfinished=[case(scenario, "Y")])[:2] == [
        "No answer: no case has been published.",
        "Withheld, and no part of this answer (X): 1 case. Not yet measured: 1 case.",
    ]


@pytest.mark.parametrize("scenario", sorted(SCENARIOS))
def test_a_control_alone_has_an_answer(scenario):
    assert answer(measured(case(scenario, "VTA_PIPELINE", candidates=5), MS))


def test_parity_is_told_with_its_failures_and_whatever_the_noise():
    good = measured(case("B00", "GOOD", rounds=1), MS, both={"swapped_pages": 9})
    assert answer(good, quiet="enforce")[0] == "Yes: the fills were the oracle's in 1 of 1 check."
    assert answer(good, measured(case("B00", "BAD", rounds=1), MS, subject=DIVERGED)) == [
        "Not BAD: the fills were the oracle's in 1 of 2 checks.",
        "BAD | 0 of 1 | none",
        "GOOD | 1 of 1 | none",
    ]


def test_parity_lists_what_each_engine_did_not_run_and_why():
    checks = [("ALL", "rsi-dip"), ("ALL", "rsi-dip-stop"), ("SOME", "rsi-dip")]
    cases = [measured(case("B00", name, strategy=id, rounds=1), MS) for name, id in checks]
    skips = [Skip("B00", "NOT_APPLICABLE", reason) for reason in ("SOME has no stops.", "NONE is broken.")]
    assert answer(*cases, declarations=skips, absent={"NONE": "NONE is broken."})[1:] == [
        "ALL | 2 of 2 | none",
        "NONE | none | all",
        "SOME | 1 of 1 | 1: RSI dip with a stop",
        "Skipped: SOME has no stops.",
        "Skipped: NONE is broken.",
    ]
    assert answer(*cases)[-1].startswith("No engine refused a check.")


def test_engines_are_compared_only_on_the_indicators_that_they_share():
    cases = [measured(case("B01", "X", indicator=name, period=9), 2 * MS) for name in ("sma", "ema")]
    cases += [measured(case("B01", "X", indicator=name, period=9), 50 * MS) for name in ("rsi", "atr", "rma")]
    cases += [measured(case("B01", "Y", indicator=name, period=9), 3 * MS) for name in ("sma", "ema")]
    assert answer(*cases) == [
        "X and Y share 2 workloads here, over 2 indicators. X had the least time on 2 of them.",
        "X | 2.0× to 2.0× | slower in 2",
        "Y | 3.0× to 3.0× | slower in 2",
        "X | 2.0× to 50× | slower in 5",
    ]


def test_assets_are_spread_within_one_control():
    said = answer(
        measured(case("B03", "X", control="equal_n", dataset="KO"), 2 * MS),
        measured(case("B03", "X", control="equal_n", dataset="NVDA"), 3 * MS),
        measured(case("B03", "X", control="same_dates_real_unequal_n", dataset="KO", bars=500), 9 * MS),
    )
    assert (
        said[0] == "Over 2 assets, a bar's time varied most for X: from 2.00 µs to 3.00 µs, a factor of 1.5."
    )
    assert said[2] == "NVDA, 1,000 bars | 3.00 ms (3.00 µs a bar) | 1.00 ms (1.00 µs a bar)"


def test_continuing_is_set_against_a_reset_on_the_same_new_bars():
    resumed = case("B04", "X", control="continue", cache_mode="APPEND_CONTINUE", bars=1100, split=1000)
    said = answer(
        measured(resumed, 2 * MS, both={"fills": 7}),
        measured(case("B04", "X", start=1000, control="reset_flat", bars=100), 4 * MS, both={"fills": 5}),
        measured(case("B04", "X", control="window", bars=500), 10 * MS),
        measured(case("B04", "X", control="window"), 30 * MS),
    )
    assert said[0] == (
        "2.0 times the bars took X 3.0 times as long. "
        "On new bars, continuing took X less time than starting afresh."
    )
    assert said[-1] == "starting afresh | 4.00 ms, 5 fills | 1.00 ms, 5 fills"


def test_time_frames_are_told_from_short_to_long():
    said = answer(
        measured(case("B05", "X", control="fixed_dates", timeframe="1h", bars=10), MS),
        measured(case("B05", "X", control="fixed_dates", timeframe="5m", bars=120), 6 * MS),
    )
    assert [line.split(" | ")[0] for line in said[1:]] == ["5m, 120 bars", "1h, 10 bars"]


def test_time_frames_are_compared_on_equally_many_bars_where_there_are_some():
    resampled = [("1m", 6000, 6 * MS), ("1h", 100, 2 * MS), ("1d", 5, 2 * MS)]
    said = answer(
        *(
            measured(case("B05", "X", control="fixed_dates", timeframe=t, bars=n), ns)
            for t, n, ns in resampled
        ),
        measured(case("B05", "X", control="fixed_n", timeframe="1m", bars=1000), 2 * MS),
        measured(case("B05", "X", control="fixed_n", timeframe="1h", bars=1000), 3 * MS),
    )
    assert said[0].startswith("Over 2 time frames")
    assert said[0].endswith("from 2.00 µs to 3.00 µs, a factor of 1.5.")


def test_a_sweep_is_told_by_setting_with_its_memory_and_its_proof():
    cases = [
        measured(case("B06", "X", candidates=k), 2 * k * MS, subject={"rss_peak_bytes": (90 + k) << 20})
        for k in (10, 100)
    ]
    assert answer(*cases)[2] == "100 settings | 2.00 ms each; 190 MiB | 10.0 µs each; 100 MiB"
    others = [measured(case("B06", "Y", candidates=k), ns) for k, ns in ((10, 30 * MS), (1000, MS))]
    said = answer(*cases, *others)[0]
    assert "over 10 settings" in said
    assert "a setting took X 2.00 ms, Y 3.00 ms and finazsm's own VectorTA pipeline 100 µs." in said
    assert "the oracle checks 8 of them" in section("cases-B06", *cases)[-1]


def test_a_strategy_without_an_oracle_is_said_to_have_none():
    assert "checked against each other" in " ".join(top(measured(case("B02", "X", strategy="MINE"), MS)))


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
    _, subject, _, reference = answer(*densities("a", "a", "a"))
    assert subject == "X | 5.00 µs (4.50 µs to 5.50 µs) | 20.0 µs (18.0 µs to 22.0 µs)"
    assert reference.endswith("too small to resolve")


@pytest.mark.parametrize("hosts", ["aa", "aab"])
def test_the_fit_needs_three_points_from_one_host(hosts):
    assert answer(*densities(*hosts))[1] == "X | – | a fit takes 3 different fill counts, not 2"


def test_the_kernel_is_kept_apart_from_the_build():
    work = {"indicator": "sma", "period": 20}
    sentence, row, digests = answer(
        measured(case("B08", "VTA_SCALAR@avx2", reference="VTA_SCALAR", **work), MS // 2),
        measured(
            case("B08", "VTA_AVX2@avx2", reference="VTA_SCALAR@avx2", **work),
            MS,
            subject={"output_digest": "other"},
        ),
    )
    assert sentence.startswith("The kernel, within one build, in 1 case: no clear difference in 1. The build")
    assert row.endswith("no clear difference | 0.50× (0.45 to 0.55)")
    assert digests.endswith("equal to the last bit in 1 of 2.")


def test_pool_start_up_is_shown_apart():
    pooled = case("B09", "P", reference="T", indicator="sma", period=10, grid=5, sweeps=4)
    said = answer(
        measured(pooled, MS // 2, subject={"pool_startup_ns": 300 * MS}, reference={"pool_startup_ns": MS})
    )
    assert said[1].endswith("0.50× (0.45 to 0.55) | 300 ms against 1.00 ms")


def test_chunks_are_judged_in_time_and_in_memory():
    chunked = case("B02", "NT_FEATURES_CHUNKED", reference="NT_FEATURES")
    peaks = {"rss_peak_bytes": [mib << 20 for mib in (50, 45, 55, 50, 50)]}
    (row,) = section("chunks", measured(chunked, MS, subject=peaks))
    assert row.endswith("no clear difference | 0.50× (0.45 to 0.55): 50 MiB against 100 MiB")
    assert section("chunks", measured(chunked, MS, subject={"rss_peak_bytes": None}))[0].endswith("unknown")
    assert section("chunks", measured(case("B02", "NT_FEATURES_CHUNKED"), MS)) is None


def test_the_ledger_is_bounded_from_the_largest_single_backtest_and_only_in_our_own_studies():
    def control(shares, **fields):
        spent = {"wall_ns": MS, "simulate_ns": [share * MS // 100 for share in shares]}
        return measured(case("B02", "VTA_PIPELINE", **fields), MS, both=spent)

    cases = (
        control([20, 10, 50, 20, 20], bars=5000),
        control([90] * 5),
        control([90] * 5, bars=9000, candidates=5),
    )
    (said,) = section("ledger", *cases, name="full")
    assert "5,000 bars" in said
    assert "takes 20.0% (10.0% to 50.0%)" in said
    assert section("ledger", cases[2], name="full") is None
    assert section("ledger", *cases) is None


def test_a_controls_every_attempt_counts():
    tied = measured(case("B02", "VTA_PIPELINE"), MS)
    assert section("trust", tied)[1].endswith("against itself once. No difference was found, which is right.")
    first, last = (asdict(campaign(one).outcomes[0].speedup) for one in (measured(tied[:2], 2 * MS), tied))
    _, said, warning = section(
        "trust", tied, attempts={tied[0].id: [Attempt(1, 0, first), Attempt(2, 0, last)]}
    )
    assert "2 times, counting every attempt. A difference was wrongly found in 1" in said
    assert "differed from itself" in warning


def test_each_kind_of_order_is_set_against_none():
    said = answer(
        measured(case("B11", "X", strategy="rsi-dip-bracket"), 6 * MS, both={"fills": 30}),
        measured(case("B11", "X", strategy="rsi-dip"), 2 * MS),
    )
    assert "on X, where RSI dip with a stop and a target took 3.0 times as long, against RSI dip." in said[0]
    assert said[2] == "RSI dip with a stop and a target (30 fills) | 6.00 ms | 1.00 ms"


def test_a_portfolio_is_told_by_its_number_of_assets():
    said = answer(
        *(measured(case("B12", "X", assets=n, dataset=f"{n} assets"), 2 * n * MS) for n in (100, 10))
    )
    assert said[0].startswith("10 times the assets took X 10 times as long.")


@pytest.mark.parametrize("engines", [9, 10, 40])
def test_no_two_engines_share_a_colour(engines):
    assert len(set(colours(map(str, range(engines))).values())) == engines
