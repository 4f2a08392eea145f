"""FUSED on the wider language: blocks, ranks, periods and limits. test_every_feature.py has the rules."""

from dataclasses import replace

import numpy as np
import pytest
from generated import check, declared, engine_and_oracle, rough_bars, settled
from generated_features import FEATURES, ONE_ASSET, OWN_DATES, dated_bars, dated_portfolio, feature_case
from support import TERMS, bars_of, listed, strategy_of

from finazsm.engines.fused import adapter, binding, limits, lowering, schedule
from finazsm.engines.fused.adapter import Fused
from finazsm.engines.fused.market import STRIDE, stretches
from finazsm.errors import BadInput
from finazsm.language.model import Strategy
from finazsm.language.primitives import PRIMITIVES
from finazsm.language.tree import Period
from finazsm.market import calendar
from finazsm.market.bars import Bars, together
from finazsm.market.synthetic import listed as listed_asset

pytestmark = pytest.mark.engine
EVERYTHING = """
[params]
p = 3
top = 2
[lines]
mean = "(previous(mean, close) * (p - 1) + close) / p"
[rules]
long = "close > mean and hour > p{}"
exit_long = "bars_held > p or first_of('day')"
[exits]
stop_price = "best_price - p * tick"
[size]
cash = 5_000
equity_share = "1 / top if close > open else 0.1"
max_positions = "top"
priority = "volume"
"""


@pytest.fixture
def short_blocks(monkeypatch):
    monkeypatch.setattr(binding, "BLOCK", 128)
    monkeypatch.setattr(schedule, "WHOLE_LINE_BLOCK", 64)
    adapter._bound.cache_clear()
    yield
    adapter._bound.cache_clear()


def longer_case(feature, seed):
    _, strategy, execution = feature_case(feature, seed)
    if feature in ONE_ASSET:
        return dated_bars(seed, 400), strategy, execution
    return dated_portfolio(seed, 300, feature in OWN_DATES), strategy, execution


def check_blocks_and_cuts(data, strategy, execution):
    count = check("FUSED", data, strategy, execution)
    if not declared("FUSED", data, strategy, execution, mode="APPEND_CONTINUE"):
        engine, *_ = engine_and_oracle("FUSED", strategy, execution, data)
        whole = engine.backtest(data, strategy)
        for cut in (40, 129, 250):
            later = {name: column[whole["bar"] >= cut] for name, column in whole.items()}
            assert listed(engine.resume(engine.checkpoint(data[:cut], strategy), data[cut:])) == listed(later)
    return count


def test_every_primitive_is_lowered():
    assert set(lowering.OPERATORS) == {*PRIMITIVES, "money"}


@pytest.mark.parametrize("feature", FEATURES)
def test_each_feature_carries_from_block_to_block(feature, short_blocks):
    cases = (longer_case(feature, seed) for seed in (3, 6))
    assert sum(check_blocks_and_cuts(*case) for case in cases if settled(*case)) > 10


@pytest.mark.parametrize("more", ["", " and on('4h', sma(close, p)) > 0 and rank(volume) <= top"])
def test_a_sweep_varies_what_the_lines_and_the_decisions_read(more):
    data = dated_portfolio(1, 90, own_dates=True)
    candidates = [strategy_of(EVERYTHING.format(more), p=p, top=top) for p in (5, 2) for top in (1, 2)]
    engine, oracle, _ = engine_and_oracle("FUSED", candidates[0], "next_open", data)
    expected = oracle.sweep(data, candidates, data.last_close)
    assert len({equity for *_, equity in expected}) == len(candidates)
    assert np.array_equal(engine.sweep(data, candidates, data.last_close), expected)


def test_the_rotation_ranks_assets_that_list_late_leave_or_miss_a_months_last_bar():
    data = together({f"S{number:02}": listed_asset(number, 600) for number in range(40)})
    assert check("FUSED", data, Strategy.of("momentum-rotation", lookback=21)) > 50


@pytest.mark.parametrize("top", [1, 3, 30])
@pytest.mark.parametrize("level", [0, 10**12])
def test_a_chain_of_ties_goes_by_symbol_however_few_are_wanted_and_however_large_they_are(top, level):
    """Neighbours are 0.7 or 1.4 of a tie apart."""
    draw = np.random.default_rng(top)
    steps = [draw.permutation(np.cumsum(draw.choice([1, 1, 1, 2], 40))) for _ in range(20)]
    data = Bars.portfolio(
        {
            f"S{number:02}": replace(bars_of(np.full(20, 1000)), volume=column)
            for number, column in enumerate(np.transpose(steps))
        }
    )
    lines = '[params]\ntop = 1\nlevel = 0\n[lines]\nx = "level + volume * 0.0000007"\n[rules]\n'
    ranked = 'long = "rank(x) <= top"\nexit_long = "rank(x) > top"'
    placed = 'long = "True"\nexit_long = "position > 0"\n[size]\nmax_positions = "top"\npriority = "x"'
    for rules in (ranked, placed):
        assert check("FUSED", data, strategy_of(lines + rules, top=top, level=level)) > 10


@pytest.mark.parametrize("period", ["month", "week", 1440])
def test_periods_are_found_where_the_clocks_go_back_across_midnight(period):
    """In St John's, November 2009 began for a minute, and then October had another hour."""
    start = np.datetime64("2009-10-20", "ns").astype(np.int64)
    times = start + 20 * 10**9 * np.arange(400 * STRIDE)
    starts, _ = stretches(times, Period(period, "America/St_Johns"))
    assert starts.tolist() == [0, *np.flatnonzero(calendar.first_of(period, times, "America/St_Johns"))]
    assert 3 in np.diff(starts) or period == "week"


def test_a_chain_of_crossings_looks_further_back_than_a_row_keeps():
    rule = "crossed(not " * 11 + "close > open" + ")" * 11
    assert (
        check("FUSED", rough_bars(1, 600), strategy_of(f'[rules]\nlong = "{rule}"\nshort = "high > open"'))
        > 5
    )


@pytest.mark.parametrize(
    "line",
    [
        '"2 * previous(x, 1)"',
        '"power(power(volume + 99))"\n[functions]\n"power(v)" = "v * v * v * v * v * v * v * v * v * v"',
    ],
)
def test_a_line_that_would_overflow_a_float_is_refused(line):
    strategy = strategy_of(f'[rules]\nlong = "x > volume"\n[lines]\nx = {line}')
    with pytest.raises(BadInput, match="one passes 1e100"):
        Fused(TERMS).backtest(rough_bars(1, 400), strategy)


def test_a_line_that_grows_is_followed_up_to_that_limit():
    text = '[rules]\nlong = "log(x) > 200"\n[lines]\nx = "2 * previous(x, 1)"'
    assert check("FUSED", rough_bars(1, 330), strategy_of(text)) == 1


def test_a_size_past_64_bits_is_refused():
    with pytest.raises(BadInput, match="FUSED counts money in 64 bits"):
        Fused(TERMS).backtest(
            rough_bars(1), strategy_of('[rules]\nlong = "True"\n[size]\nunits = "1e15 * volume"')
        )


def test_windows_that_would_fill_the_memory_are_refused_before_any_is_taken(monkeypatch):
    monkeypatch.setattr(limits.os, "sysconf", {"SC_PHYS_PAGES": 1 << 18, "SC_PAGE_SIZE": 4096}.get)
    data = Bars.portfolio({f"S{number:03}": rough_bars(1, 9) for number in range(100)})
    strategy = strategy_of('[lines]\nx = "sma(close, 1e6)"\n[rules]\nlong = "close > previous(x, open)"')
    with pytest.raises(BadInput, match=r"would need .* GiB for this, and the machine has 1\.0"):
        Fused(TERMS).backtest(data, strategy)
