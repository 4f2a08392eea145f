"""The streaming evaluator, with no engine's indicators, against the oracle."""

from types import SimpleNamespace

import numpy as np
import pytest
from generated import rough_bars
from support import bars_of, strategy_of

from finazsm.engines.reference_engines import _columns
from finazsm.language.primitives import SERIES, UnknownOperator
from finazsm.language.tree import Node
from finazsm.oracle import evaluator
from finazsm.runtime import stream


def streamed(strategy, bars, lines=None):
    step = stream.stream(strategy.program(bars.decimals), lines=lines)
    rows = zip(*(getattr(bars, name).tolist() for name in SERIES), strict=True)
    return [step(SimpleNamespace(**dict(zip(SERIES, row, strict=True)))) for row in rows]


def assert_as_the_oracle(lines, bars, tolerance=1e-9):
    """Of the line x, which the stream gives as an order's."""
    strategy = strategy_of(f'[lines]\n{lines}\n[rules]\nlong = "True"\n[exits]\nstop = "x"')
    oracle = evaluator.Evaluator(_columns(bars), {}, bars.decimals)
    first, values = oracle.stream(strategy.defined.rules.stop)
    found = [row[1] for row in streamed(strategy, bars)]
    assert found[:first] == [None] * first
    expected = [float(value) for value in evaluator.with_digits(values)]
    np.testing.assert_allclose(np.array(found[first:], float), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    "lines",
    [
        'x = "tick * rsi(close, 1)"',
        'x = "close - previous(y, open) / 2"\ny = "(wma(x, 3) + mean_dev(previous(x, low), 4)) / 2"',
        'slow = "sma(close, 30)"\nx = "previous(slow, open)"',  # which is defined long before its line
        'never = "sma(close, 999)"\nx = "previous(never, shift(open, 2))"',
    ],
)
def test_a_line_has_the_oracles_values_from_its_first_bar(lines):
    assert_as_the_oracle(lines, rough_bars(3, 120))


@pytest.mark.parametrize("op", ["sma", "ema", "rma", "wma", "stddev", "mean_dev"])
def test_rounding_errors_stay_below_the_tie_near_the_highest_prices(op):
    bars = bars_of([5, *(999_999_000 + np.random.default_rng(1).integers(0, 900, 1000))])
    assert_as_the_oracle(f'x = "{op}(close, 150)"', bars, tolerance=5e-7)


def test_an_indicator_of_a_given_line_starts_where_that_line_does():
    strategy = strategy_of("[rules]\nlong = \"sma(column('a'), 2) > 1\"")
    (node,) = stream.array_nodes(strategy.program(2))
    rows = streamed(strategy, rough_bars(1, 6), {node: np.array([np.nan, np.nan, 9, 9, -9, 12])})
    assert [row[0] for row in rows] == [0, 0, 0, 1, 0, 1]


def test_an_unknown_operator_raises():
    tree = Node("pow", (Node("close"), Node("open")))
    with pytest.raises(UnknownOperator, match="pow"):
        stream.line(tree, {}, {}, 1)
    with pytest.raises(UnknownOperator, match="pow"):
        stream.step_of(tree)
