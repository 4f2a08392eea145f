"""What is particular to PyneCore: its orders, its limits, its own defaults, and its hold on the process."""

import os
import subprocess
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec

import pytest
from generated import check, declared, engine_and_oracle, rough_bars, settled
from generated_features import feature_case
from support import ROOT, bars_of, fills_of, strategy_of

from finazsm.engines.builtin import BUILTINS
from finazsm.engines.registry import load
from finazsm.errors import BadInput
from finazsm.language.conformance_drills import as_bars, drills
from finazsm.market.synthetic import synthetic
from finazsm.trading.contract import Execution

pytestmark = [pytest.mark.engine, pytest.mark.skipif(not find_spec("pynecore"), reason="it is not installed")]
NAME = "PYNECORE"
FLIPS = '[rules]\nlong = "close >= open"\nshort = "close < open"\n'


@pytest.mark.parametrize("feature", ["levels", "entries", "entries with exits", "resize", "mixture"])
def test_the_forms_of_a_feature_that_it_lists_give_the_oracles_fills(feature, pytestconfig):
    """It skips most of the cases of these features that every engine gets, so it gets more."""
    cases = (
        feature_case(feature, seed) for seed in range(10, 600 if pytestconfig.getoption("thorough") else 40)
    )
    listed = [case[:2] for case in cases if not declared(NAME, *case[:2], "next_open") and settled(*case)]
    assert sum(check(NAME, *case, execution) > 2 for case in listed for execution in Execution) >= 4


def test_under_same_close_a_stop_past_the_close_waits_for_the_next_open():
    strategy = strategy_of('[rules]\nlong = "close > 0"\n[exits]\nstop_price = "close + 0.05"')
    assert check(NAME, bars_of([100, 103], [100, 102]), strategy, "same_close") == 2


@pytest.mark.parametrize("size", ["units = 999_999_999", "cash = 1e15\nequity_share = 0.7", "units = 3"])
def test_sizes_that_its_grid_of_floats_holds_inexactly_stay_whole(size):
    assert check(NAME, rough_bars(1, 20), strategy_of(f"{FLIPS}[size]\n{size}")) > 3


def test_more_units_than_floats_can_count_are_refused_and_the_next_run_is_right():
    bars, strategy = rough_bars(1, 20), strategy_of(f"{FLIPS}[size]\ncash = 1e15\nequity_share = 50")
    for execution in Execution:
        engine, *_ = engine_and_oracle(NAME, strategy, execution)
        with pytest.raises(BadInput, match="PyneCore keeps its books"):
            engine.backtest(engine.convert(bars), strategy)
        assert check(NAME, rough_bars(2, 30), strategy_of(f'{FLIPS}[exits]\nstop = "atr(2)"')) > 3


def test_its_indicators_hold_near_a_thousand_million_ticks():
    lines = "ema(close, 3) + wma(close, 4) + mean_dev(close, 3) > rma(close, 4) + sma(close, 2)"
    strategy = strategy_of(f'[rules]\nlong = "{lines}"\nshort = "rsi(close, 3) < 40"')
    assert check(NAME, rough_bars(3, 200, base=10**9), strategy) > 10


@pytest.mark.parametrize("period", [5000, 5001])
def test_a_period_may_reach_or_pass_its_longest(period):
    line = " + ".join(f"{op}(close, {period})" for op in ("sma", "ema", "wma", "mean_dev", "highest"))
    strategy = strategy_of(
        f'[lines]\nx = "{line}"\n[rules]\nlong = "x > shift(x, 1)"\nexit_long = "bars_held > 0"'
    )
    bars = synthetic(5040)
    assert (found := fills_of(NAME, bars, strategy)) == fills_of("FUSED", bars, strategy)
    assert found["bar"]


def test_it_reports_more_trades_than_the_9000_that_its_broker_keeps():
    bars, strategy = bars_of([101, 99] * 4600, [100] * 9200), strategy_of(FLIPS)
    assert fills_of(NAME, bars, strategy)["bar"] == list(range(1, 9200))


@pytest.mark.parametrize(("bar", "price"), [("100/106/92/100", 10_500), ("100/108/94/100", 9_500)])
def test_it_skips_a_stop_with_a_target_because_it_takes_the_nearer_extreme_first(bar, price):
    strategy = strategy_of('[rules]\nlong = "volume > 3e6"\n[exits]\nstop = 5\ntarget = 5')
    bars = as_bars(["100/100/100/100 long", bar])
    assert "nearer the open" in declared(NAME, bars, strategy, "next_open")
    assert fills_of(NAME, bars, strategy)["price"] == [10_000, price]


#: As a user would write the drills, in ticks, with every setting left alone.
PLAIN_SCRIPT = '''"""@pyne"""
from pynecore.lib import close, script, strategy, volume

DRILL = ""

@script.strategy("plain", initial_capital=1_000_000)
def main():
    for name, side, sign, own in (("long", strategy.long, 1, 4e6), ("short", strategy.short, -1, 1e6)):
        if volume == own or volume == 5e6:
            if DRILL == "drill-stop-entry":
                strategy.entry(name, side, 10, stop=close + 500 * sign)
            else:
                strategy.entry(name, side)
            if DRILL == "drill-trail":
                strategy.exit("exit", name, trail_points=0, trail_offset=10_000)
'''
#: The settings of each, and its trades: units, then the bar and price of the entry and of the exit.
PLAIN_TRADES = {
    "short of cash": ({}, []),
    "equity below zero": ({}, [(-100, 1, 10_000, 2, 25_000)]),
    "trailing stop": ({}, [(10, 1, 100_000, 1, 110_000)]),
    "life of an entry": ({}, [(10, 2, 10_500, -1, 0)]),
    "two entries": ({}, [(-10, 1, 9_500, 1, 10_500)]),
    "share of cash": ({"default_qty_value": 50}, [(50, 1, 10_400, -1, 0)]),
}


def test_a_plain_script_does_what_the_row_says_of_its_defaults(tmp_path):
    adapter, row = load(NAME), BUILTINS[NAME]
    from finazsm.engines.peers.pynecore.engine import SYMBOL, ScriptRunner

    (script := tmp_path / "plain.py").write_text(PLAIN_SCRIPT)
    named, found = {name for one in (*row.defaults, *row.stated) for name in one.drills}, {}
    for drill in (drill for drill in drills() if drill.name in named):
        (candles,), settings = adapter(None).convert(as_bars(drill.bars)).candles, PLAIN_TRADES[drill.name][0]
        runner = ScriptRunner(script, candles, SYMBOL, settings=settings)
        runner.script_module.DRILL = drill.strategy.id
        runner.run()
        trades = (*runner.script.position.closed_trades, *runner.script.position.open_trades)
        ends = [(t.size, t.entry_bar_index, t.entry_price, t.exit_bar_index, t.exit_price) for t in trades]
        found[drill.name] = settings, ends
    assert found == PLAIN_TRADES


def test_its_import_hook_takes_only_pyne_code(tmp_path, monkeypatch):
    load(NAME)
    (tmp_path / "ordinary.py").write_text("")
    (tmp_path / "a_library.py").write_text('"""@pyne"""')
    monkeypatch.syspath_prepend(tmp_path)
    assert type(find_spec("ordinary").loader) is SourceFileLoader
    assert type(find_spec("a_library").loader).__name__ == "PyneLoader"


#: In a process of its own, since PyneCore saves no settings where pytest has been imported.
WATCHED = """
import os, sys

written = []

def watch(event, arguments):
    if event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        written.append(str(arguments[0]))

sys.addaudithook(watch)
from finazsm.engines.registry import load
from finazsm.language.model import Strategy
from finazsm.market.synthetic import synthetic
from finazsm.trading.contract import Terms

engine, strategy = load("PYNECORE")(Terms()), Strategy.of("sma-cross")
assert len(engine.backtest(engine.convert(synthetic(400)), strategy)["bar"])
print([path for path in written if "__pycache__" not in path and not path.isdigit()], "pandas" in sys.modules)
"""


def test_it_writes_nothing_but_bytecode_and_needs_no_pandas(tmp_path):
    env = os.environ | {"PYTHONPATH": str(ROOT), "PYNE_SAVE_SCRIPT_TOML": "1"}
    done = subprocess.run(
        [sys.executable, "-c", WATCHED], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.stdout == "[] False\n", done.stderr
