import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from generated import check
from support import QUICK, ROOT, bars_of, fills_of, strategy_of

from finazsm.market.synthetic import synthetic
from finazsm.trading.contract import Execution

pytest.importorskip("ml4t")
pytestmark = pytest.mark.engine
# Attempts are counted as well as refused, in case a library swallows the error.
WITHOUT_SOCKETS = """
import socket, sys

attempts = []

def refuse(event, arguments):
    if event.startswith("socket."):
        attempts.append(event)
        raise OSError("no sockets here")

sys.addaudithook(refuse)
from generated import check, random_orders, rough_portfolio

assert check("ML4T", rough_portfolio(1, 30), random_orders(2))
assert not attempts, attempts
try:
    socket.socket()
except OSError:
    print(*attempts)
"""


def test_it_imports_and_runs_without_asking_for_a_socket():
    code = f"import sys; sys.path[:0] = {[str(ROOT), str(ROOT / 'tests')]}\n{WITHOUT_SOCKETS}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "socket.__new__\n", done.stderr


@pytest.mark.parametrize("execution", Execution)
def test_the_built_in_strategies_give_the_oracles_fills(execution):
    assert sum(check("ML4T", synthetic(80), strategy, execution) for strategy in QUICK) > 30


def test_an_entry_past_its_target_leaves_at_the_same_open():
    strategy = strategy_of('[rules]\nlong = "close > 0"\n[exits]\ntarget = 0.05')
    fills = fills_of("ML4T", bars_of([100, 111], [100, 110]), strategy)
    assert (fills["bar"], fills["price"]) == ([1, 1], [110, 110])


@pytest.mark.parametrize("volume", [0, np.nan])
def test_orders_fill_whole_on_bars_with_no_volume(volume):
    bars = bars_of([100, 101, 102])
    bars = replace(bars, volume=np.full(3, float(volume)))
    assert check("ML4T", bars, strategy_of('[rules]\nlong = "close > 0"'))
