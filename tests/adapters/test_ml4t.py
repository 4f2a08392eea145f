from dataclasses import replace

import numpy as np
import pytest
from generated import check
from support import QUICK, bars_of, fills_of, strategy_of

from finazsm.market.synthetic import synthetic
from finazsm.trading.contract import Execution

pytest.importorskip("ml4t")
pytestmark = pytest.mark.engine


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
