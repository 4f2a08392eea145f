"""The oracle's orders, against fills worked out from the rules alone."""

import json

import pytest
from generated import settled
from support import TERMS, bars_of, example, real_portfolio, strategy_of

from finazsm.engines import conformance
from finazsm.engines.reference_engines import Oracle
from finazsm.language import conformance_drills
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars
from finazsm.market.synthetic import gapped, synthetic
from finazsm.trading.contract import BothLevels, Execution, Terms


def trades(text, execution=Execution.NEXT_OPEN, **assets):
    """Each fill's bar, symbol, units and price."""
    data = Bars.portfolio({symbol: conformance_drills.as_bars(rows) for symbol, rows in assets.items()})
    fills = Oracle(Terms(execution)).fills(data, strategy_of(conformance_drills.LONGS + text))
    return [(bar, data.symbols[at], side * size, price / 100) for bar, side, size, price, _, at in fills]


def flat(*bars):
    return ["/".join([bar.split()[0]] * 4) + bar[len(bar.split()[0]) :] for bar in bars]


def test_the_oracle_gives_each_drills_first_answer_and_high_first_changes_four():
    findings = conformance.conform("ORACLE")
    assert [finding.rule for finding in findings] == [finding.contract for finding in findings]
    assert conformance.followed(findings) == ["stop_first"]
    both = [drill for drill in conformance_drills.drills() if drill.name.startswith("both")]
    exits = [conformance._fills(Oracle, one, one.strategy.under(BothLevels.HIGH_FIRST))[1] for one in both]
    assert exits == [*["2: -100 @ 105"] * 3, "2: -100 @ 110", "2: +100 @ 105"]


def test_sales_come_before_purchases_and_purchases_go_by_symbol():
    found = trades(
        "[size]\ncash = 1000\ncash_share = 0.5",
        A=flat("10", "10 long", "10"),
        B=flat("10", "10 long", "10"),
        C=flat("10 long", "10 exit", "30"),
    )
    assert found == [(1, "C", 50, 10), (2, "A", 100, 10), (2, "B", 50, 10), (2, "C", -50, 30)]


@pytest.mark.parametrize(("execution", "units"), [(Execution.NEXT_OPEN, 25), (Execution.SAME_CLOSE, 75)])
def test_a_gapped_target_frees_its_cash_after_the_open_and_before_the_close(execution, units):
    lag = execution is Execution.NEXT_OPEN
    text = "[exits]\ntarget = 5\n[size]\ncash = 1000\ncash_share = 0.5"
    found = trades(
        text,
        execution,
        A=flat("10", *(["10 long", "10"] if lag else ["10", "10 long"])),
        B=flat("10 long", "10", "20"),
    )
    assert found[1:] == [(2, "A", units, 10), (2, "B", -50, 20)]


def test_a_share_of_equity_counts_every_position_and_a_flip_to_nothing_only_closes():
    text = f"{conformance_drills.SHORTS}[size]\ncash = 1000\nequity_share = 2"
    found = trades(text, A=flat("10 long", "10", "12", "1 short", "1"), B=flat("7", "7", "7 short", "7", "7"))
    assert found == [(1, "A", 200, 10), (3, "B", -400, 7), (4, "A", -200, 1)]


def test_a_short_trail_rounds_up_and_wanting_the_same_side_keeps_the_levels():
    bars = ["100/100/100/100 short", "100/100/91/95 short", "95/95/95/95 short", "95/99/95/95"]
    assert trades(f"{conformance_drills.SHORTS}[exits]\ntrail = 0.0777", A=bars)[1] == (3, "A", 100, 98.08)


def test_the_dip_makes_2382_fills_on_ten_real_stocks():
    portfolio, dip = real_portfolio(), example("dip")
    assert (len(portfolio), sum(1 for _ in Oracle(dip.terms(TERMS)).fills(portfolio, dip))) == (17_161, 2_382)


def test_a_decision_that_hangs_on_a_near_tie_is_told_from_one_that_does_not():
    at_the_margin = strategy_of('[rules]\nlong = "close / open > 1.099999"')
    bars = bars_of([100, 110, 120], opens=[100, 100, 100])
    assert list(Oracle(TERMS).near_ties(bars, at_the_margin)) == [1]
    assert settled(synthetic(500), Strategy.of("P01"))
    assert settled(bars_of([50_000] * 99), Strategy.of("P06"))  # an exact tie, far from the margin


def test_gapped_bars_are_sound_have_gaps_and_never_change():
    bars = gapped(5000)
    assert (bars.high >= bars.open).all() and (bars.high >= bars.close).all()
    assert (bars.low <= bars.open).all() and (bars.low <= bars.close).all()
    assert ((bars.open[1:] > bars.high[:-1]) | (bars.open[1:] < bars.low[:-1])).mean() > 0.05
    assert bars[:99].data_hash() == gapped(99).data_hash()
    assert bars.data_hash().startswith("afe42228c9c7")


def test_conform_names_the_rule_of_an_engine_that_fills_gaps_at_the_level(user):
    user.write(
        "mine.py",
        """import finazsm
def run(w):
    print("working")
    fills = finazsm.run("oracle", w)
    fills["price"][1:][fills["price"][1:] == 11000] = 10500
    return fills
def old(w): return finazsm.run("oracle", w)
run.capabilities = ["exits"]
""",
    )
    answer = user.finazsm("conform", "mine.py:run", status=1).stdout
    assert "as a resting limit would.\n  DIFFERS from the trading rules: It sells at the open." in answer
    assert "differs from the trading rules in 1 of the 21 drills" in answer
    assert 'add "shares" to its capabilities' in answer
    old = json.loads(user.finazsm("conform", "mine.py:old", "--json").stdout)
    assert sum(drill["ran"] for drill in old["drills"]) == 5  # those with nothing but market orders
