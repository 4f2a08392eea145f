"""PyBroker: that it keeps to itself, its fees and sizes, and the reasons for what it skips."""

import os
import stat
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from generated import COSTS, check, declared, rough_bars
from generated_features import FEES, dated_portfolio
from support import QUICK, ROOT, bars_of, strategy_of

from finazsm.market.synthetic import synthetic

pybroker = pytest.importorskip("pybroker")
pytestmark = [pytest.mark.engine, pytest.mark.filterwarnings("ignore:::pybroker")]
FLIPS = '[rules]\nlong = "close >= open"\nshort = "close < open"\n'
LONGS = '[rules]\nlong = "close >= open"\nexit_long = "close < open"\n'
# Attempts are counted as well as refused, in case a library swallows the error. yfinance, which PyBroker
# imports, connects through libcurl, where no audit hook would see it.
WITHOUT_NETWORK = """
import socket, sys
import curl_cffi

attempts = []

def refuse(event):
    attempts.append(event)
    raise OSError("no network here")

OUTWARD = "socket.connect", "socket.send", "socket.getaddr", "socket.gethostby", "socket.getname", "urllib."
sys.addaudithook(lambda event, _: event.startswith(OUTWARD) and refuse(event))
curl_cffi.Curl.__init__ = lambda *_, **__: refuse("curl")
from generated import check, rough_portfolio
from support import QUICK

assert check("PYBROKER", rough_portfolio(1, 30), QUICK[1])
assert not attempts, attempts
with socket.create_server(("127.0.0.1", 0)) as own:
    for attempt in (lambda: socket.socket().connect(own.getsockname()), curl_cffi.Curl):
        try:
            attempt()
        except OSError:
            print(attempts[-1])
"""


def test_it_imports_and_runs_with_no_connection_no_output_and_no_file_of_the_users(tmp_path):
    code = f"import sys; sys.path[:0] = {[str(ROOT), str(ROOT / 'tests')]}\n{WITHOUT_NETWORK}"
    env = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    env["HOME"] = str(tmp_path)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path, env=env)
    assert done.stdout == "socket.connect\ncurl\n", done.stderr
    assert not list(tmp_path.iterdir())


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


def native_fills(rows, **order):
    """PyBroker alone: it buys at the second bar's open. Rows are open, high, low, close."""
    frame = pd.DataFrame(rows, columns=["open", "high", "low", "close"], dtype=float)
    frame = frame.assign(symbol="A", date=pd.date_range("2020-01-01", periods=len(rows)))

    def buy(context):
        if context.bars == 1:
            vars(context).update(buy_shares=1, buy_fill_price=pybroker.PriceType.OPEN, **order)

    strategy = pybroker.Strategy(frame, "2020-01-01", "2020-02-01")
    strategy.add_execution(buy, "A")
    return strategy.backtest().orders["fill_price"].tolist()


def test_what_it_skips_is_what_it_really_does_otherwise():
    flat, dip, gap = (100,) * 4, (100, 101, 93, 99), (90, 92, 88, 91)
    assert native_fills([flat, dip, flat], stop_loss=5) == [100]
    assert native_fills([flat, flat, gap], stop_loss=5) == [100, 92]
    assert native_fills([flat, (103,) * 4, dip], stop_loss=5) == [103, 98]
    assert native_fills([flat, dip, flat], buy_limit_price=95) == []
    for tables, execution, words in (
        ("[exits]\nstop = 1", "next_open", "from the fill"),
        ('[entries]\nlong_limit = "low"', "next_open", "one price of a bar"),
        ("", "same_close", "next bar"),
    ):
        assert words in declared("PYBROKER", rough_bars(1), strategy_of(LONGS + tables), execution)
