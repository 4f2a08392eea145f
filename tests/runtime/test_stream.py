"""The streaming evaluator, with no engine's indicators, against the oracle."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from generated import random_rules, rough_bars, settled
from support import bars_of, strategy_of

from finazsm.language.primitives import PRIMITIVES, SERIES, UnknownOperator
from finazsm.language.tree import Node, Rules, bind, first_bar
from finazsm.oracle import evaluator
from finazsm.runtime import stream

PROGRAM = strategy_of('[rules]\nlong = "close > open"').program(2)


def literal(op, *arguments, value):
    return Node(op, arguments, Node("literal", (), value))


def example(op, period):
    """A tree of that operator, on arguments that hold fractions and zeros, and begin at different bars."""
    primitive, close = PRIMITIVES[op], Node("close")
    arguments = literal("sma", close, value=3), Node("-", (close, Node("open")))
    if primitive.on_conditions:
        arguments = Node(">", (close, arguments[0])), Node(">", (close, Node("open")))
    if op == ">":
        arguments = arguments[0], close
    arguments = arguments[: len(primitive.arguments)]
    return (
        literal(op, *arguments, value=period) if primitive.period or op == "number" else Node(op, arguments)
    )


def streamed(tree, bars):
    node = bind(tree, {}, bars.decimals)
    step = stream.stream(replace(PROGRAM, rules=Rules(stop=node), start=first_bar(node)))
    rows = zip(*(getattr(bars, name).tolist() for name in SERIES), strict=True)
    return [step(SimpleNamespace(**dict(zip(SERIES, row, strict=True))))[1] for row in rows]


def assert_as_the_oracle(tree, bars, tolerance=1e-9):
    columns = {name: getattr(bars, name).data for name in SERIES}
    first, values = evaluator.Evaluator(columns, {}, bars.decimals).stream(tree)
    found, expected = streamed(tree, bars), [float(value) for value in evaluator.with_digits(values)]
    assert found[:first] == [None] * first
    np.testing.assert_allclose(np.array(found[first:], float), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("op", PRIMITIVES)
def test_every_primitive_has_the_oracles_values_from_its_first_bar(op):
    for period in (PRIMITIVES[op].least_period, 7):
        assert_as_the_oracle(example(op, period), rough_bars(3, 120))


@pytest.mark.parametrize("seed", range(20))
def test_random_trees_hold_where_the_oracles_do(seed):
    strategy, bars = random_rules(seed), rough_bars(seed, 90)
    program, columns = strategy.program(2), {name: getattr(bars, name).data for name in SERIES}
    rows = evaluator.signals(evaluator.Evaluator(columns, strategy.params, 2), strategy.defined.rules)
    expected = [sum(bool(holds) << n for n, holds in enumerate(row or ())) for row in rows]
    step = stream.stream(program)
    found = [step(SimpleNamespace(**{name: x[n] for name, x in columns.items()}))[0] for n in range(90)]
    assert found == expected or not settled(bars, strategy)


@pytest.mark.parametrize("op", ["sma", "ema", "rma", "stddev"])
def test_rounding_errors_stay_below_the_tie_near_the_highest_prices(op):
    bars = bars_of([5, *(999_999_000 + np.random.default_rng(1).integers(0, 900, 3000))])
    assert_as_the_oracle(literal(op, Node("close"), value=150), bars, tolerance=5e-7)


def test_an_unknown_operator_raises():
    tree = Node("pow", (Node("close"), Node("open")))
    with pytest.raises(UnknownOperator, match="pow"):
        stream.stream(replace(PROGRAM, rules=Rules(stop=tree)))
    with pytest.raises(UnknownOperator, match="pow"):
        stream.step_of(tree)
