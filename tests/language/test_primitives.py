"""Every evaluator against the oracle, on every primitive that needs only one asset's bars."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from generated import ENGINES, available, check, declared, rough_bars
from support import TERMS, strategy_of

from finazsm.engines.builtin import BUILTINS
from finazsm.engines.capabilities import ALL_OPERATORS
from finazsm.engines.registry import load
from finazsm.errors import BadInput
from finazsm.language.primitives import CONDITIONS, PRIMITIVES, SERIES, Unit
from finazsm.language.tree import Node, Rules, first_bar, walk
from finazsm.oracle.evaluator import Evaluator, with_digits
from finazsm.runtime import stream
from finazsm.runtime.arrays import Arrays, Library

BARS = rough_bars(7, 120)
COLUMNS = {name: getattr(BARS, name).tolist() for name in SERIES}
SPELLED = {
    "if": "(shift(close, 2) - open if volume > 40 else high - low)",
    "previous": "previous(close, shift(open, 2))",
    "sqrt": "sqrt(shift(volume, 2) - 20)",
    "log": "log(shift(volume, 2) - 20)",
    "floor": "floor(shift(volume, 2) / 5 - 8)",
}


def written(op):
    """An expression whose top is that primitive. Its values start late, and go through 0."""
    row, values = PRIMITIVES[op], ["shift(close, 2) - open", "high - low"]
    if row.unit is Unit.PRODUCT:
        values[1] = "volume"
    given = ["close > shift(open, 1)", "volume > 40"] if row.on_conditions else values
    if op in SPELLED:
        return SPELLED[op]
    given = [f"({text})" for text in given[: len(row.arguments)]] + ["4"] * bool(row.period)
    if op in ("+", "-", "*", "/", ">", "and", "or"):
        return f" {op} ".join(given)
    spelled = {name: name for name in SERIES} | {"number": "2.5", "neg": "-{}", "not": "not {}"}
    return spelled.get(op, f"{op}({', '.join(given)})").format(*given)


def trees(op):
    """As a template and bound, with the program that they are part of."""
    strategy = strategy_of(f'[rules]\nlong = "{written(op)}{"" if op in CONDITIONS else " > 0"}"')
    program = strategy.program(BARS.decimals)
    roots = strategy.defined.rules.long, program.rules.long
    template, bound = (root if op in CONDITIONS else root.args[0] for root in roots)
    assert bound.op == op
    return template, bound, program


def by_the_oracle(template):
    first, values = Evaluator(COLUMNS, {}, BARS.decimals).stream(template)
    return first, [float(value) for value in with_digits(values)]


def by_arrays(node, program):
    arrays = Arrays(BARS, Library())
    return arrays.absolute(arrays.evaluate(node, {}))


def by_stream(node, program):
    if node.op == "number":  # which a row leaves out
        node = Node("abs", (node,))
    row = stream.stream(replace(program, rules=Rules(stop=node), start=first_bar(program.rules.long)))
    bars = zip(*COLUMNS.values(), strict=True)
    return [row(SimpleNamespace(**dict(zip(SERIES, bar, strict=True))))[1] for bar in bars]


@pytest.fixture(scope="module", params=[by_arrays, by_stream, *ENGINES])
def evaluator(request):
    return request.param if callable(request.param) else available(request.param)


@pytest.mark.engine
@pytest.mark.filterwarnings("ignore::DeprecationWarning:backtrader")
@pytest.mark.parametrize("op", sorted(ALL_OPERATORS))
def test_every_evaluator_gives_the_oracles_values_from_the_same_first_bar(evaluator, op):
    """An engine shows only fills, so it trades on which side of two of its quantiles the value lies."""
    template, bound, program = trees(op)
    first, expected = by_the_oracle(template)
    assert first == first_bar(bound)
    if callable(evaluator):
        return np.testing.assert_allclose(
            np.array(evaluator(bound, program)[first:], float), expected, 0, 1e-9
        )
    x = f"({written(op)})"
    if op in CONDITIONS:
        rules = f'long = "{x}"\nshort = "not {x}"'
    elif op == "number":
        rules = f'long = "volume > 20 * {x}"\nshort = "volume < 20 * {x}"'
    else:
        priced = strategy_of(f'[rules]\nlong = "{x} > 0"').defined.rules.long.args[1].op == "money"
        low, high = (np.quantile(expected, [0.35, 0.65]) + 0.003) / 10 ** (BARS.decimals * priced)
        rules = f'long = "{x} > {high:.6f}"\nshort = "{x} < {low:.6f}"\n'
        rules += f'exit_long = "{x} < {high:.6f}"\nexit_short = "{x} > {low:.6f}"'
    strategy = strategy_of(f"[rules]\n{rules}")
    execution = "same_close" if "same_close" in BUILTINS[evaluator].can else "next_open"
    if reason := declared(evaluator, BARS, strategy, execution):
        assert f"`{op}`" in reason
        pytest.skip(reason)
    assert check(evaluator, BARS, strategy, execution) > 3


def test_the_pipeline_lists_just_the_operators_of_its_table():
    from finazsm.engines import vectorta
    from finazsm.engines.vectorta import graph

    assert set(graph.OPERATORS) - {"money"} == vectorta.OPERATORS


@pytest.mark.engine
def test_an_unknown_operator_raises_and_never_runs_as_another(evaluator):
    strategy = strategy_of('[rules]\nlong = "max(close, open) > close"')
    unknown = Node("pow", (Node("close"), Node("open")))
    rules = Rules(Node(">", (unknown, Node("close"))))
    with pytest.raises(NotImplementedError, match="'pow'"):
        by_the_oracle(unknown)
    with pytest.raises(NotImplementedError, match="'pow'"):
        if callable(evaluator):
            evaluator(unknown, strategy.program(2))
        else:
            # Another text, since engines keep their translations by it.
            changed = replace(strategy, definition=replace(strategy.defined, text="pow", rules=rules))
            engine = load(evaluator)(TERMS).expecting(changed)
            engine.backtest(engine.convert(BARS), changed)


def test_a_function_of_the_library_is_written_out_and_messages_name_it():
    short, full = (strategy_of(f'[rules]\nlong = "{x} > 1"') for x in ("atr(5)", "rma(true_range(), 5)"))
    assert short.program(2) == full.program(2)
    assert {node.op for node in walk(short.program(2).rules)} <= set(PRIMITIVES)
    for text, message in (
        ("close > atr(0)", "character 13: `0` is 0. Give atr a whole number from 1"),
        ("close > atr(volume)", "character 13: atr's period must be made of numbers and params"),
        ("crossed_above(close, volume)", "`close` is a price and `volume` is a plain number"),
        ("crossed_above(close)", "Write it like crossed_above(a, b)"),
    ):
        with pytest.raises(BadInput) as refused:
            strategy_of(f'[rules]\nlong = "{text}"')
        assert message in str(refused.value)
