"""What is particular to FUSED's blocks and arithmetic. test_peers.py runs it with the other engines."""

import subprocess
import sys

import numpy as np
import pytest
from support import QUICK, TERMS, bars_of, fills_of, oracle_fills

from finazsm.adapters.plain import Oracle
from finazsm.market.synthetic import synthetic
from finazsm.trading.contract import Execution, Strategy, Terms

pytestmark = pytest.mark.engine
fused = pytest.importorskip("finazsm.adapters.fused")
BLOCK = fused.kernel.BLOCK


def with_period(period):
    return [
        Strategy.of("P01", fast=period // 2, slow=period),
        Strategy.of("P02", fast=period // 2, slow=period),
        Strategy.of("P04", period=period, lower=49.5, upper=50.5),
        Strategy.of("P06", period=period, k=0.5),
        Strategy.of("P11", entry=period, exit=5),
        Strategy.of("P11", entry=5, exit=period),
    ]


@pytest.mark.parametrize("period", [63, BLOCK - 1, BLOCK, BLOCK + 1, BLOCK + 2, 2 * BLOCK + 77])
def test_a_window_may_start_anywhere_in_a_block_or_span_several(period):
    bars = synthetic(8 * BLOCK + 3)
    for strategy in with_period(period):
        assert fills_of("FUSED", bars, strategy) == oracle_fills(bars, strategy), strategy


@pytest.mark.parametrize("count", [BLOCK - 1, BLOCK, BLOCK + 1, BLOCK + 2])
@pytest.mark.parametrize("execution", Execution)
def test_a_fill_at_every_bar_fits_wherever_the_series_ends(count, execution):
    bars, strategy = bars_of(np.resize([1000, 2000], count)), Strategy.of("P01", fast=2, slow=3)
    expected = oracle_fills(bars, strategy, Terms(execution))
    assert len(expected["bar"]) > count - 10
    assert fills_of("FUSED", bars, strategy, Terms(execution)) == expected


@pytest.mark.parametrize("first_move", [1, -1])
def test_flat_stretches_that_underflow_the_averages_change_nothing(first_move):
    flat = [0] * 2500
    moves = [*flat, first_move, 3, -4, 2, *flat, -1, 7, -3, *flat, 1, -1, 0, 0]
    bars = bars_of(999_999_000 + np.cumsum(moves))
    for strategy in (*QUICK, Strategy.of("P01"), Strategy.of("P04", period=2, lower=55, upper=60)):
        assert fills_of("FUSED", bars, strategy) == oracle_fills(bars, strategy), strategy


def test_a_tie_with_the_band_holds_when_the_variance_needs_more_than_64_bits():
    bars = bars_of(np.resize([999_999_999] * 80 + [7] * 20, 1000))  # every window: mean - 2 sd = 7
    assert fills_of("FUSED", bars, Strategy.of("P06", period=100))["bar"] == []
    narrower = Strategy.of("P06", period=100, k=1.999_999_999_999)
    assert fills_of("FUSED", bars, narrower) == oracle_fills(bars, narrower)
    assert oracle_fills(bars, narrower)["bar"]


@pytest.mark.parametrize("cores", [1, 2, 16])
def test_a_sweep_keeps_its_order_on_any_number_of_cores(cores):
    bars = synthetic(3 * BLOCK)
    candidates = [Strategy.of("P06", period=period, k=k) for period in (30, 5, 12) for k in (2, 0.5, 1)]
    found = fused.Fused(TERMS, cores).sweep(bars, candidates, 14_000)
    assert np.array_equal(found, Oracle(TERMS).sweep(bars, candidates, 14_000))


def test_nothing_is_compiled_at_import_and_one_short_run_warms_every_path():
    code = """
from finazsm.adapters.fused import Fused, kernel
from finazsm.market.synthetic import synthetic
from finazsm.trading.contract import RULES, Execution, Strategy, Terms
print(len(kernel.run.signatures))
for terms in map(Terms, Execution):
    for strategy in map(Strategy.of, RULES):
        Fused(terms).backtest(synthetic(256), strategy)
        Fused(terms).sweep(synthetic(999)[5:], [strategy] * 3, 1)
print(len(kernel.run.signatures))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["0", "1"]
