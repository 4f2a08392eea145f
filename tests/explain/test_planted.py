"""The reasons that `diff` gives where the truth is known: planted differences, and people's ports."""

from collections import Counter

import pytest

import finazsm

pytestmark = pytest.mark.filterwarnings("ignore")
for module in ("backtesting", "backtrader", "talib", "vectorbt"):
    pytest.importorskip(module)


def test_planted_differences_get_the_true_reason_and_never_a_false_one():
    from planted import PLANTS, judged

    outcomes = {(plant, seed): judged(plant, seed) for plant in PLANTS for seed in (0, 11)}
    assert not {key: one for key, one in outcomes.items() if one.startswith("false")}
    counts = Counter(outcomes.values())
    assert counts["true"] >= 0.95 * (counts["true"] + counts["unnamed"]) > len(PLANTS)


@pytest.mark.parametrize(
    ("a", "b", "reasons", "words"),
    [
        ("rsi2", "rsi2_vectorbt_ported", set(), "agree"),
        ("cross", "cross_backtrader", set(), "agree"),
        ("rsi2", "rsi2_vectorbt_own_rsi", {("signal", None)}, "the signals differ"),
        ("all_in", "all_in_backtrader", {("sized_at_close", "b"), ("refused", "b")}, "cheat_on_open=True"),
        ("cross_free", "cross_backtrader", {("no_fees", "a")}, "Backtest(commission=...)"),
        ("cross", "cross_short_of_cash", {("refused", "b")}, "more cash="),
        ("cross", "cross_centred", {("signal", None)}, "that of B is a centred mean of 10 closes"),
        ("stop_in_portfolio", "stop_as_signal", {("close_of_touch", "b")}, "sl_stop="),
        ("target_from_close", "target_from_fill", {("level_basis", "a")}, "that of the entry bar"),
    ],
)
def test_ports_get_their_known_truth(a, b, reasons, words):
    import ports
    from backtesting.test import GOOG

    found = finazsm.diff(getattr(ports, a), getattr(ports, b), GOOG)
    assert {(one.reason, one.side) for one in found.causes if not one.follows} == reasons
    assert words in " ".join(str(found).split())
    assert any("finazsm lookahead" in note for note in found.notes) == (b == "cross_centred")


def test_an_rsi_that_is_not_wilders_is_named():
    from planted import PLANTS, Market

    market = Market(0)
    found = finazsm.diff(*(side(market) for side in PLANTS["an RSI on simple means"][2:]), market.prices)
    assert "A is an RSI of 5 bars on a simple mean, which is not Wilder's" in found.causes[0].explanation
