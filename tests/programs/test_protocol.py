"""What a program is sent, and what becomes of its answers."""

import json
import re
from fractions import Fraction

import numpy as np
import pytest
from support import ROOT, TERMS, bars_of, fills_of, oracle_fills

from finazsm.engines import capabilities, environment, registry
from finazsm.engines.programs import messages
from finazsm.engines.programs.command import names_in, words
from finazsm.errors import BadInput
from finazsm.language import lookup
from finazsm.language.model import Strategy
from finazsm.language.primitives import PRIMITIVES
from finazsm.market.bars import together
from finazsm.plan.work import WalkForward
from finazsm.trading.contract import Execution, Terms

BARS = bars_of(*(5000 + np.cumsum(np.random.default_rng(1).integers(-9, 10, (2, 2000)), axis=1)))
EMA = Strategy.of("ema-cross")
GUIDE = (ROOT / "docs/reference/programs.md").read_text()


@pytest.mark.parametrize("language", ["c", "rust"])
def test_an_example_makes_the_oracles_fills(example, language):
    for terms in (TERMS, Terms(Execution.SAME_CLOSE, 25, Fraction(5, 2))):
        for strategy in (EMA, EMA.tuned({"fast": 2, "slow": 5})):
            expected = oracle_fills(BARS, strategy, terms)
            assert fills_of(example(language), BARS, strategy, terms) == expected
            assert len(expected["bar"]) > 20


def test_fills_outlast_the_next_run_and_earlier_bars_can_be_run_again(example):
    engine = registry.load(example("c"))(TERMS)
    short, whole = engine.convert(BARS[500:900]), engine.convert(BARS)
    first = engine.backtest(short, EMA)
    engine.backtest(whole, EMA)
    assert first["price"].tolist() == oracle_fills(BARS[500:900], EMA)["price"]


def test_a_walk_forward_keeps_each_windows_fills_though_the_engine_reuses_their_memory(example):
    work = WalkForward(EMA, candidates=[EMA.tuned({"fast": fast}) for fast in (2, 9)])
    engine = registry.load(example("c"))(TERMS)
    engine.prepare_to_be_timed(work.candidates, BARS.decimals)
    got, expected = work.run(engine, BARS), work.expected(BARS)
    assert all(got[name].tolist() == column.tolist() for name, column in expected.items())


def test_a_portfolios_bars_are_each_assets_columns_in_turn(scripted, tmp_path):
    bars, kept = together({"A": BARS[:3], "B": BARS[1:5]}), str(tmp_path / "kept")
    keep = f"open({kept!r}, 'wb').write(line.encode() + open(request['bars'], 'rb').read())"
    registry.load(scripted(load=keep))(TERMS).convert(bars)
    request, _, numbers = (tmp_path / "kept").read_bytes().partition(b"\n")
    assert json.loads(request)["count"] == 5
    assert json.loads(request)["assets"] == [{"symbol": "A", "count": 3}, {"symbol": "B", "count": 4}]
    second = np.frombuffer(numbers, "<i8")[6 * 3 :].reshape(6, 4)
    assert second[4].tolist() == BARS.close[1:5].tolist()
    assert second[5].view("<f8").tolist() == [1.0] * 4


def test_a_portfolios_fill_has_a_sixth_number(scripted):
    write = "open(loaded['fills'], 'r+b').write(struct.pack('<12q', *range(12))); answer['fills'] = 2"
    engine = registry.load(scripted(run=write))(TERMS)
    fills = engine.backtest(engine.convert(together({"A": BARS, "B": BARS})), EMA)
    assert (fills["bar"].tolist(), fills["symbol"].tolist()) == ([0, 6], [5, 11])


def test_the_guide_shows_what_is_sent_and_names_every_operator_and_feature():
    sent = messages.run_request(EMA, TERMS, 2).decode()
    assert json.loads(sent)["definition"] == json.loads(re.search("```json\n(.*?)```", GUIDE, re.DOTALL)[1])
    assert sent.partition('"nodes"')[0] + "…" in GUIDE
    assert not [name for name in {*PRIMITIVES, *capabilities.EVERY_FEATURE} if f"`{name}`" not in GUIDE]


@pytest.mark.parametrize("name", sorted(lookup.built_in()))
def test_the_nodes_that_are_sent_are_the_strategys_tree(name):
    strategy = Strategy.of(name)
    sent, program = json.loads(messages.run_request(strategy, TERMS, 2))["definition"], strategy.program(2)
    seen = set()

    def check(node, nodes, place):
        record = nodes[place]
        if (id(node), id(record)) in seen:
            return
        seen.add((id(node), id(record)))
        assert record["op"] == node.op
        for argument, earlier in zip(node.args, record["args"], strict=True):
            assert earlier < place
            check(argument, nodes, earlier)
        if node.op == "previous":
            check(node.value.tree, nodes, record["line"])
        elif node.op in ("on", "of"):
            check(node.value.tree, record["nodes"], record["result"])
        else:
            given = node.value if isinstance(node.value, tuple) else [node.value] * (node.value is not None)
            assert list(record.values())[2:] == list(given)

    roots = {
        key: root for key, root in (program.rules._asdict() | program.formulas._asdict()).items() if root
    }
    assert sent["rules"].keys() == roots.keys()
    for key, root in roots.items():
        check(root, sent["nodes"], sent["rules"][key])


def test_a_request_longer_than_a_pipe_arrives_whole(scripted):
    name = scripted(
        start="greeting['strategies'] = ['own']", run="assert len(request['params']['x']) == 10**6"
    )
    assert fills_of(name, BARS, Strategy("own", {"x": "x" * 10**6}))["quantity"] == [len(BARS)]


def test_what_it_does_not_list_is_skipped_by_name(scripted, example):
    def refusal(name, strategy):
        needed = capabilities.features(Strategy.of(strategy), "next_open")
        return registry.capabilities_of(name, registry.load(name)).refusal(needed)

    assert refusal(scripted(), "ema-cross") is refusal(example("c"), "ema-cross") is None
    assert "does not list `sma`" in refusal(scripted(), "sma-cross")
    with pytest.raises(BadInput, match="does not list 'mine' among its strategies"):
        fills_of(example("c"), BARS, Strategy("mine", EMA.params, EMA.definition))


def test_its_terms_and_figures_are_taken(scripted):
    more = "answer |= {'applied': {'both_levels': 'high_first'}, 'figures': {'wins': 3}}"
    engine = registry.load(scripted(run=more))(TERMS)
    engine.backtest(engine.convert(BARS), EMA)
    assert (engine.applied, engine.figures) == ({"both_levels": "high_first"}, {"wins": 3})


def test_a_command_keeps_its_commas_colons_and_at_signs():
    name = """program:'my dir/e' --at a@b "1,2" 3\\,4 $HOME x.py:f"""
    assert names_in(f"fused, {name},a.py:f@env") == ["fused", name, "a.py:f@env"]
    assert words(name) == ["my dir/e", "--at", "a@b", "1,2", "3,4", "$HOME", "x.py:f"]
    assert (environment.split(name), registry.user_file(name)) == ((name, None), None)
    assert environment.split(environment.joined(name, "a@b")) == (name, "a@b")
