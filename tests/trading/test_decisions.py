"""The oracle's state, levels, entries, sizes and places, against fills worked out by hand from the rules."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from support import strategy_of

from finazsm.engines.reference_engines import Oracle
from finazsm.language.conformance_drills import LONGS, SHORTS, as_bars
from finazsm.market.bars import Bars
from finazsm.market.synthetic import MINUTE_NS
from finazsm.trading import ledger
from finazsm.trading.contract import Execution, Terms

ALWAYS = '[rules]\nlong = "True"\n'
EITHER_WAY = f'{ALWAYS}short = "True"\n[entries]\n'


def bars(text):
    """Bars with commas between them. One price stands for all four, and - for no bar."""
    rows = [row.partition(" ") for row in text.split(", ")]
    kept = [number for number, row in enumerate(rows) if row[0] != "-"]
    found = as_bars([f"{p if '/' in p else '/'.join([p] * 4)} {signal}" for p, _, signal in rows if p != "-"])
    return replace(found, timestamp=found.timestamp[0] + MINUTE_NS * np.array(kept))


def run(text, execution="next_open", **assets):
    strategy = strategy_of(text)
    data = Bars.portfolio({symbol: bars(rows) for symbol, rows in assets.items()})
    backtest = Oracle(strategy.terms(Terms(Execution(execution)))).run(data, strategy)
    return backtest, list(backtest.fills())


def trades(text, execution="next_open", **assets):
    """Each fill's bar, lots and price, and its symbol if there are several."""
    return ", ".join(
        f"{bar}: {side * lots:+} @ {price / 100:g}" + f" {list(assets)[asset]}" * (len(assets) > 1)
        for bar, side, lots, price, _, asset in run(text, execution, **assets)[1]
    )


@pytest.mark.parametrize(
    ("execution", "wanted"),
    [("next_open", "1: +100 @ 11, 3: -100 @ 13"), ("same_close", "0: +100 @ 10, 2: -100 @ 12")],
)
def test_bars_held_counts_the_closes_since_the_fill(execution, wanted):
    text = '[rules]\nlong = "close == 10"\nexit_long = "bars_held >= 2"'
    assert trades(text, execution, A="10, 11, 12, 13, 14") == wanted


def test_a_level_starts_from_the_deciding_close_and_then_from_the_fill():
    text = f'{LONGS}[exits]\nstop_price = "0.97 * entry_price"'
    assert trades(text, A="100 long, 110/110/96/110") == "1: +100 @ 110, 1: -100 @ 97"
    assert trades(text, A="100 long, 110/110/98/110, 110/110/96/110") == "1: +100 @ 110, 2: -100 @ 106.7"


def test_the_best_price_has_the_entry_bars_high_unless_the_fill_came_after_it():
    text = f'{LONGS}[exits]\nstop_price = "best_price - 5"'
    rows = "100/120/100/100 long, 100/108/100/107, 107/107/90/90"
    assert trades(text, A=rows) == "1: +100 @ 100, 2: -100 @ 103"
    assert trades(text, "same_close", A=rows) == "0: +100 @ 100, 2: -100 @ 103"


def test_levels_are_rounded_away_from_the_position_and_none_is_no_level():
    stop = "entry_price * (1 - position / 300) if bars_held > 0 else None"
    text = f'{LONGS}{SHORTS}[exits]\nstop_price = "{stop}"'
    assert trades(text, A="100 long, 100/100/1/100, 100/100/1/100") == "1: +100 @ 100, 2: -100 @ 99.66"
    assert trades(text, A="100 short, 100/200/100/100, 100/200/100/100") == "1: -100 @ 100, 2: +100 @ 100.34"


@pytest.mark.parametrize(
    ("entry", "second", "wanted"),
    [
        ('long_stop = "close + 1.001"', "100/102/100/100", "1: +100 @ 101.01"),
        ('long_stop = "close + 1"', "100/101/100/100", "1: +100 @ 101"),
        ('long_stop = "close + 1"', "103", "1: +100 @ 103"),
        ('long_limit = "close - 1.001"', "100/100/98/100", "1: +100 @ 98.99"),
        ('long_limit = "close - 1"', "97", "1: +100 @ 97"),
        ('long_limit = "close - 1"', "100, 90", ""),  # it lives for one bar
        ('long_stop = "None if close > 5 else close"', "100", ""),
    ],
)
@pytest.mark.parametrize("execution", Execution)
def test_an_entry_order_fills_at_its_level_or_at_an_open_past_it(entry, second, wanted, execution):
    assert trades(f"{LONGS}[entries]\n{entry}", execution, A=f"100 long, {second}") == wanted


def test_a_bar_that_reaches_both_entries_fills_the_long_and_is_counted():
    text, rows = f"{EITHER_WAY}long_limit = 95\nshort_limit = 105\n", "100, 100/106/94/100, 100/106/94/100"
    assert trades(text, A=rows) == "1: +100 @ 95, 2: -200 @ 105"
    assert run(text, A=rows)[0].both_entries_bars == 1
    high_first = f'{text}[exits]\nboth_levels = "high_first"'
    assert trades(high_first, A=rows) == "1: -100 @ 105, 2: +200 @ 95"
    assert trades(high_first, A="100, 94/106/94/100") == "1: +100 @ 94"


def test_with_exits_an_entry_never_reverses_and_its_levels_wait_for_its_first_close():
    text = f"{EITHER_WAY}long_stop = 105\nshort_stop = 103\n[exits]\nstop = 4"
    assert trades(text, A="104, 104/106/90/104, 104/104/102/104, 104/104/90/104, 104") == (
        "1: +100 @ 105, 3: -100 @ 101"
    )


def test_no_entry_goes_out_at_a_close_that_decides_an_exit():
    text = f'{ALWAYS}short = "close < 9"\nexit_long = "close < 9"\n[entries]\nlong_stop = 1\nshort_stop = 99'
    assert trades(text, A="10, 8, 8, 8") == "1: +100 @ 8, 2: -100 @ 8, 3: -100 @ 8"


def test_lots_buy_a_part_of_a_unit_and_a_size_that_comes_to_nothing_is_counted():
    text, rows = f"{ALWAYS}[size]\ncash = 10_000\nequity_share = 1\n", "60000, 60000"
    assert trades(f"{text}lot = 0.0001", A=rows) == "1: +1666 @ 60000"
    assert [run(text + lot, A=rows)[0].rounded_to_nothing for lot in ("", "lot = 0.0001")] == [2, 0]
    assert run(f'{ALWAYS}[size]\nunits = "0 * volume"', A=rows)[0].rounded_to_nothing == 0


def test_a_size_reads_the_equity_and_allows_a_millionth_of_a_lot():
    text = f'{LONGS}[size]\ncash = 900\nunits = "equity / close / 3"\nlot = 0.5'
    assert trades(text, A="100 long, 100 exit, 200 long, 200") == "1: +6 @ 100, 2: -6 @ 200, 3: +4 @ 200"


def test_resizing_keeps_the_entry_price_and_the_stop_covers_the_whole_position():
    text = (
        f'{LONGS}[exits]\nstop_price = "entry_price - 1"\n[size]\nunits = "held + 10"\nresize = "close > 10"'
    )
    assert trades(text, A="10 long, 10, 11, 12, 12/12/5/5") == (
        "1: +10 @ 10, 3: +10 @ 12, 4: +10 @ 12, 4: -30 @ 9"
    )


@pytest.mark.parametrize(
    ("costs", "fee"),
    [
        ("fee_per_unit = 0.0125", 62),
        ("fee_per_unit = 0.005\nfee_minimum = 1", 100),
        ("fee_minimum = 0.01", 50),
    ],
)
def test_fees_are_money_in_ticks_times_lots(costs, fee):
    """Ten units at 500 pay 50 cents for the usual basis point. With a lot of a half, money is half a cent."""
    for lot, scale in ((1, 1), (0.5, 2)):
        strategy = strategy_of(text := f"{ALWAYS}[size]\nunits = 10\nlot = {lot}\n[costs]\n{costs}")
        ((_, _, lots, price, paid, _),) = run(text, A="500, 500")[1]
        assert paid == (125 if (fee, scale) == (62, 2) else fee * scale)
        program, notional = strategy.program(2), np.array([lots * price])
        assert program.fee(-lots, price, 1) == paid
        assert ledger.fees(notional, 1, np.array([lots]), program.fee_per_lot, program.fee_minimum) == [paid]


def test_the_ledger_keeps_fees_exact_past_64_bits():
    lots, price, bps, per_lot = 10**9, 9 * 10**9 + 1, Fraction(7, 3), Fraction(1, 7)
    found = ledger.fees(np.array([lots * price]), bps, np.array([lots]), per_lot)
    assert found == [round(lots * (price * bps / 10_000 + per_lot))]


def test_places_go_by_priority_then_symbol_and_an_exit_frees_one_at_once():
    text = f"{LONGS}[size]\nmax_positions = 1\n"
    assets = {"A": "5 long, 5 long, 5", "B": "7 long, 7 exit, 7", "C": "7 long, 7, 7"}
    assert trades(text, **assets) == "1: +100 @ 5 A"
    assert trades(f'{text}priority = "close"', **assets) == "1: +100 @ 7 B, 2: +100 @ 5 A, 2: -100 @ 7 B"


def test_an_order_waits_for_its_assets_next_bar_and_keeps_its_place():
    text = f"{LONGS}[size]\nmax_positions = 1"
    assert trades(text, A="5 long, -, -, 6", B="-, 7 long, 7, 7") == "3: +100 @ 6 A"


def test_an_asset_without_a_bar_is_marked_at_its_last_close():
    text = f"{LONGS}[size]\ncash = 1000\nequity_share = 0.5"
    assert (
        trades(text, A="10 long, 10/30/10/30, -, 1", B="-, -, 10 long, 10") == "1: +50 @ 10 A, 3: +100 @ 10 B"
    )
