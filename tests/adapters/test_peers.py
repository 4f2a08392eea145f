"""Every optional engine against the oracle. What is particular to FUSED is in test_fused.py."""

import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    CLASSICS,
    PARITY_SERIES,
    QUICK,
    TERMS,
    awkward_bars,
    bars_of,
    fills_of,
    oracle_fills,
    real_bars,
)

from finazsm.engines.builtin import BUILTINS
from finazsm.engines.reference_engines import Canonical, Oracle
from finazsm.engines.registry import load
from finazsm.language.model import Strategy
from finazsm.market.synthetic import synthetic
from finazsm.trading.contract import INDICATORS, Execution, Indicator, Terms

pytestmark = [pytest.mark.engine, pytest.mark.filterwarnings("ignore::DeprecationWarning:backtrader")]
BACKTESTERS = ("VECTORBT", "BACKTRADER", "BACKTESTING_PY", "FUSED")
any_terms = st.builds(
    Terms, st.sampled_from(Execution), st.sampled_from([100, 7]), st.sampled_from([1, 0, 25])
)


def installed(name):
    pytest.importorskip(BUILTINS[name].needs)
    return load(name)


@pytest.fixture(scope="module", params=BACKTESTERS)
def name(request):
    installed(request.param)
    return request.param


@pytest.mark.parametrize("series", PARITY_SERIES)
def test_fills_equal_the_oracles_on_real_bars(name, series):
    bars = real_bars(series)[:2000]
    for execution in Execution:
        for strategy in map(Strategy.of, CLASSICS):
            expected = oracle_fills(bars, strategy, Terms(execution))
            assert fills_of(name, bars, strategy, Terms(execution)) == expected, (strategy, execution)


@settings(max_examples=25)
@given(bars=awkward_bars(), terms=any_terms)
def test_fills_equal_the_oracles_on_awkward_bars(name, bars, terms):
    for strategy in QUICK:
        assert fills_of(name, bars, strategy, terms) == oracle_fills(bars, strategy, terms), strategy


@pytest.mark.parametrize("execution", Execution)
def test_a_series_may_end_at_any_bar_of_the_warm_up(name, execution):
    bars, terms = bars_of([900, 950, 800, 700, 990, 600, 995]), Terms(execution)
    for count in range(1, len(bars) + 1):
        for strategy in QUICK:
            assert fills_of(name, bars[:count], strategy, terms) == oracle_fills(
                bars[:count], strategy, terms
            )


def test_a_close_exactly_on_the_lower_band_holds_after_a_fall_from_high_prices(name, request):
    library, release = {"VECTORBT": ("vectorbt", "1.0."), "BACKTESTING_PY": ("pandas", "2.")}.get(
        name, ("", "")
    )
    if library and version(library).startswith(release):
        reason = f"the rolling variance of {library} {release}x never recovers from a large fall"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    tie = [50_000_001] * 16 + [50_000_000] * 4  # the mean less two deviations is the last close
    bars = bars_of([999_999_999, 123_456_789] * 15 + [50_000_001] * 20 + tie * 3 + [50_000_001] * 3)
    expected = oracle_fills(bars, Strategy.of("P06"))
    assert fills_of(name, bars, Strategy.of("P06")) == expected
    assert expected["bar"]


@pytest.mark.parametrize("execution", Execution)
def test_a_sweep_gives_the_oracles_summaries(name, execution):
    bars, terms = synthetic(700), Terms(execution, 30, 5)
    engine, last_close = load(name)(terms), int(bars.close[-1])
    for id in CLASSICS:
        candidates = [Strategy.of(id), *(strategy for strategy in QUICK if strategy.id == id)]
        found = engine.sweep(engine.convert(bars), candidates, last_close)
        assert np.array_equal(found, Oracle(terms).sweep(bars, candidates, last_close))


def test_an_adapter_imports_no_engine_but_its_own(name):
    others = {builtin.needs for builtin in BUILTINS.values()} - {
        BUILTINS[name].needs,
        "llvmlite",
        "talib",
        "",
    }
    block = f"import sys; sys.modules.update(dict.fromkeys({sorted(others)}))"
    code = f"{block}; from finazsm.engines.registry import load; load({name!r})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).returncode == 0


@pytest.mark.parametrize("indicator", [Indicator(name, 20, 1.5) for name in INDICATORS], ids=lambda x: x.name)
def test_talib_follows_the_contract_but_for_the_start_of_its_atr(indicator):
    engine, bars = installed("TALIB")(TERMS), synthetic(2000)
    found, expected = (
        np.array(one.values(one.convert(bars), indicator)) for one in (engine, Canonical(TERMS))
    )
    close = np.abs(found - expected) <= 1e-9 * (100 if indicator.name == "rsi" else bars.close)
    assert close[:, 1000:].all()
    assert close[:, indicator.first :].all() == (indicator.name != "atr")
