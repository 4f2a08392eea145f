"""The array evaluator against the oracle, on lines that look back, read the calendar or read other assets."""

from dataclasses import replace

import numpy as np
import pytest
from generated_features import dated_portfolio
from support import bars_of, strategy_of

from finazsm.engines.reference_engines import _columns
from finazsm.oracle.evaluator import Evaluator, with_digits
from finazsm.runtime import recursion
from finazsm.runtime.arrays import Library
from finazsm.runtime.market_arrays import MarketArrays, ascending

MARKET = dated_portfolio(3, 90, own_dates=True)
LINES = {
    "total": "previous(x, 0) + close - open",
    "late total": "previous(x, 2 * close) - sma(high - low, 4)",
    "held": "high if close > shift(close, 3) else previous(x, low)",
    "count": "0 if close > open else 1 + previous(x, 7)",
    "daily total": 'volume / 3 + (0 if first_of("day") else previous(x, 0))',
    "ratchet": "max(previous(x, low), low) if close > previous(x, low) else ema(low, 3)",
    "two lines": "previous(y, close) / 2 + previous(x, previous(y, open)) / 2",
    "window in a circle": "sma(previous(x, close), 3) / 2 + shift(high, 2) / 2",
    "crossed in a circle": "close if crossed(close > previous(x, close)) else previous(x, close) + tick",
    "functions in a circle": "floor(sqrt(abs(previous(x, 3) - volume))) + log(min(previous(x, 0), 5))",
    "no circle": "previous(z, shift(open, 1))",
    "windows": "wma(close, 5) + mean_dev(high, 4) + 100 * tick * rsi(close, 1)",
    "clock": "year + month + day + weekday + hour + minute",
    "edges": '(2 if first_of("4h") else 0) + (1 if last_of("week") else 0)',
    "on": 'on("day", sma(high - low, 2) + open) + on("4h", on("day", close) * volume)',
    "never": 'sma(on("year", shift(close, 2)), 2)',
    "column": 'ema(column("signal"), 3) + on("4h", column("signal"))',
    "of": 'close - sma(of("B", ema(close, 4)), 2)',
    "rank": "rank(floor(volume / 30)) + 10 * rank(shift(close, 2) - open)",
    "nested": 'rank(of("C", rank(volume)) * sma(column("signal"), 2))',
}


def strategy(text):
    lines = f"x = '{text}'\nz = 'sma(close, 4)'"
    lines += "\ny = 'previous(x, high) / 2 + low / 2'" * ("(y," in text)
    return strategy_of(
        f'timezone = "America/New_York"\n[params]\nn = 2\n[lines]\n{lines}\n[rules]\nlong = "x > 0"'
    )


def by_arrays(market, strategy, kept=None):
    program = strategy.program(market.bars.decimals)
    node, features = program.rules.long.args[0], market.indicators(program, kept)
    return [lines[node] for lines in market.lines([node], features)], market.starts(program, features)


def assert_the_oracles(market, strategy, kept=None):
    bars = market.bars
    evaluators = [Evaluator(_columns(one), strategy.params, bars.decimals) for one in bars.assets]
    for evaluator in evaluators:
        evaluator.join(dict(zip(bars.symbols or "A", evaluators, strict=True)))
    streams = [evaluator.stream(strategy.defined.rules.long.args[0]) for evaluator in evaluators]
    for line, start, (first, values) in zip(*by_arrays(market, strategy, kept), streams, strict=True):
        assert min(start, len(line)) == min(first, len(line)) == np.isnan(line).sum()
        np.testing.assert_allclose(line[first:], list(map(float, with_digits(values))), 1e-12, 1e-9)


@pytest.mark.parametrize("name", LINES)
def test_each_kind_of_line_has_the_oracles_values_and_first_bar(name):
    assert [len(one) for one in MARKET[:15].assets].count(0) == 1
    for bars in MARKET, MARKET[:15], MARKET[40:41]:
        assert_the_oracles(MarketArrays(bars, Library()), strategy(LINES[name]))


@pytest.mark.parametrize("name", ["total", "late total", "held", "count", "daily total"])
def test_totals_and_held_values_need_no_loop(monkeypatch, name):
    monkeypatch.delattr(recursion, "_function")
    assert_the_oracles(MarketArrays(MARKET, Library()), strategy(LINES[name]))


def test_a_total_that_starts_again_keeps_no_rounding_error_of_earlier_ones():
    bars = replace(bars_of([5] * 6, minutes=[0, 1, 2, 1440, 1441, 1442]), volume=[1e17, 1, 1, 1, 1, 1])
    (line,), _ = by_arrays(MarketArrays(bars, Library()), strategy(LINES["daily total"]))
    assert line[3:].tolist() == [1 / 3, 2 / 3, 1.0]


@pytest.mark.parametrize("room", [1, 2, 3, 100])
def test_a_sweep_that_drops_lines_keeps_their_first_bars(room):
    market, kept = MarketArrays(MARKET, Library()), {}
    market.room = room
    swept = strategy('rank(n * sma(column("signal"), 3)) + ema(previous(x, 0), n) / 2')
    for n in 2, 3, 2:
        assert_the_oracles(market, swept.tuned({"n": n}), kept)
        assert max(map(len, kept.values())) <= room


def test_near_ties_are_chained_and_go_by_symbol():
    table = np.array([[1.6e-6, 0.8e-6, 0, -1, 3e-6], [np.inf, 2, np.inf, 2, 1]])
    with np.errstate(invalid="ignore"):
        order = ascending(table)
    assert order[0].tolist() == [3, 0, 1, 2, 4] and order[1, :3].tolist() == [4, 1, 3]
