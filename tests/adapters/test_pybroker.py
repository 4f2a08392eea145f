"""PyBroker: its fees and sizes, its compiled code, and the rules that its row states."""

import stat
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from generated import COSTS, check, declared, rough_bars
from generated_features import FEES, dated_portfolio
from support import QUICK, bars_of, strategy_of

from finazsm.engines.peers.pybroker import DEFAULTS, STATED
from finazsm.language.conformance_drills import as_bars, drills
from finazsm.market.synthetic import synthetic

pybroker = pytest.importorskip("pybroker")
pytestmark = [pytest.mark.engine, pytest.mark.filterwarnings("ignore:::pybroker")]
FLIPS = '[rules]\nlong = "close >= open"\nshort = "close < open"\n'
LONGS = '[rules]\nlong = "close >= open"\nexit_long = "close < open"\n'
ORDERS = {
    "drill-bracket": {"stop_loss": 5, "stop_profit": 5},
    "drill-trail": {"stop_trailing_pct": 10},
    "drill-limit-entry": {"buy_limit_price": 95},
}
PLAIN = [one for one in drills() if one.strategy.id[6:] in ("market", "share", "all-in", "bracket", "trail")]


def test_a_read_only_install_compiles_into_a_folder_that_only_this_user_can_write(tmp_path, monkeypatch):
    from finazsm.engines.peers.pybroker import engine

    monkeypatch.setattr(engine.numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(engine.tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(engine.os, "access", lambda *_: False)
    monkeypatch.setattr(engine, "import_module", lambda _: Path(engine.numba.config.CACHE_DIR))
    folder = engine._imported()
    assert (folder.parent, stat.S_IMODE(folder.stat().st_mode)) == (tmp_path, 0o700)
    assert engine._imported() == folder and engine.numba.config.CACHE_DIR == ""
    folder.chmod(0o777)
    assert engine._imported() != folder


def test_the_built_in_strategies_give_the_oracles_fills():
    assert sum(check("PYBROKER", synthetic(80), strategy) for strategy in QUICK) > 30


@pytest.mark.parametrize("costs", [*COSTS, *FEES, "fee_bps = 0", "fee_bps = 0.00125", "fee_bps = 50"])
def test_its_own_fees_are_the_oracles(costs):
    assert check("PYBROKER", rough_bars(2, 40), strategy_of(f"{FLIPS}[costs]\n{costs}")) > 10


@pytest.mark.parametrize(
    "size", ["cash = 2_000", "cash = 25", "cash = 1e15", "cash = 900\nmax_positions = 2"]
)
def test_a_share_of_cash_is_sized_at_each_assets_own_open(size):
    strategy = strategy_of(f"{LONGS}[size]\ncash_share = 0.5\n{size}")
    assert all(check("PYBROKER", dated_portfolio(seed, own_dates=True), strategy) for seed in range(2))


def test_no_order_is_cut_down_for_lack_of_cash():
    assert check(
        "PYBROKER", rough_bars(1, 12, base=10**11), strategy_of(FLIPS + "[size]\nunits = 999_999_999")
    )
    assert check("PYBROKER", bars_of([1, 1, 1]), strategy_of(FLIPS))


@pytest.mark.parametrize("first", [-(10**18), 1_700_000_000_000_000_123])
def test_bars_a_nanosecond_apart_all_count(first):
    bars = replace(rough_bars(3, 20), timestamp=first + np.arange(20))
    assert check("PYBROKER", bars, strategy_of(FLIPS)) > 5


def plain_fills(drill, fill_price):
    """PyBroker alone, as its docs use it, on a drill. Its fills are in the form of the drill's answers."""
    bars, name = as_bars(drill.bars), drill.strategy.id
    frame = pd.DataFrame({column: getattr(bars, column) / 100 for column in ("open", "high", "low", "close")})
    frame = frame.assign(symbol="A", date=pd.to_datetime(bars.timestamp))

    def decide(context):
        held = sum(one.shares * (1 if one.type == "long" else -1) for one in context.positions())
        signal = drill.bars[context.bars - 1].partition(" ")[2]
        size = context.calc_target_shares(0.5) if name == "drill-share" else 100
        units = {"long": size, "short": -size, "exit": 0}.get(signal, held) - held
        if units and signal == "exit":
            (context.sell_all_shares if held > 0 else context.cover_all_shares)()
        elif units:
            setattr(context, "buy_shares" if units > 0 else "sell_shares", abs(units))
            vars(context).update(ORDERS.get(name, {}))
        if units:
            setattr(context, "buy_fill_price" if units > 0 else "sell_fill_price", fill_price)

    config = pybroker.StrategyConfig(10_000 if name in ("drill-share", "drill-all-in") else 10**6)
    strategy = pybroker.Strategy(frame, frame["date"].min(), frame["date"].max(), config)
    strategy.add_execution(decide, "A")
    fills = [
        f"{frame['date'].searchsorted(one.date)}: {'+-'[one.type == 'sell']}{one.shares} @ {one.fill_price:g}"
        for one in strategy.backtest().orders.itertuples()
    ]
    return "; ".join(fills[not drill.whole :])


@pytest.mark.parametrize("drill", PLAIN, ids=lambda drill: drill.name)
def test_its_row_says_what_it_does_when_used_plainly(drill):
    said = [one.rule for one in (*DEFAULTS, *STATED) if drill.name in one.drills]
    fills = plain_fills(drill, None if drill.name == "market order" else pybroker.PriceType.OPEN)
    assert drill.answers[fills] == next(iter([*said, *drill.answers.values()]))


def test_its_limit_is_as_its_row_says():
    named = {drill.name: drill for drill in drills()}
    assert plain_fills(named["limit entry, touched"], None) == ""
    assert plain_fills(named["limit entry, gap"], None) == "1: +100 @ 90"  # the middle of 88 and 92


@pytest.mark.parametrize(
    ("tables", "execution", "words"),
    [
        ("[exits]\nstop = 1", "next_open", "from the fill"),
        ('[entries]\nlong_limit = "low"', "next_open", "one price of a bar"),
        ("", "same_close", "next bar"),
    ],
)
def test_it_skips_the_rest_with_a_reason(tables, execution, words):
    assert words in declared("PYBROKER", rough_bars(1), strategy_of(LONGS + tables), execution)
