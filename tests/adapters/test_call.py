from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from generated import random_orders, rough_portfolio
from support import TERMS, columns_of, listed, oracle_fills

import finazsm
from finazsm.engines import registry
from finazsm.engines.effective_terms import applied
from finazsm.engines.protocol import WrongShape, as_fills
from finazsm.engines.reference_engines import Oracle
from finazsm.language.model import Strategy
from finazsm.market.synthetic import synthetic

BARS = synthetic(300)
WORKLOAD = finazsm.Workload(**columns_of(BARS), strategy="P01")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"close": BARS.close / 100}, "close cannot be used. Give an array of whole ticks"),
        ({"open": np.where(BARS.open == BARS.open[7], np.nan, BARS.open)}, "open .* no NaN"),
        ({"open": BARS.open[:100]}, "one value for every bar"),
        ({"quantity": 10**17}, "more money than 64 bits"),
        ({"quantity": 2.5}, "whole number"),
        ({"fee_bps": float("nan")}, "Give a number"),
        ({"strategy": "ema-cros"}, "Did you mean ema-cross"),
        ({"execution": "open"}, "next_open or same_close"),
    ],
)
def test_a_workload_that_would_give_a_wrong_answer_is_refused(change, message):
    with pytest.raises(finazsm.BadInput, match=message):
        finazsm.run("FUSED", replace(WORKLOAD, **change))


def test_floats_that_are_whole_numbers_stay_valid():
    floats = replace(WORKLOAD, close=BARS.close.astype(float), open=BARS.open.tolist(), quantity=100.0)
    assert listed(finazsm.run("VTA_PIPELINE", floats)) == oracle_fills(BARS, Strategy.of("P01"))


def test_a_users_function_gets_the_whole_strategy_and_all_assets_once_it_opts_in(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import finazsm\n"
        "def old(w): return finazsm.run('ORACLE', w)\n"
        "def new(w):\n"
        "    assert w.tables['exits']['stop'] == 0.04 and list(w.assets) == ['A', 'B', 'C']\n"
        "    return old(w)\n"
        "new.capabilities = {'exits', 'shares', 'portfolio'}\n"
    )
    data, strategy = rough_portfolio(1), random_orders(2)
    assets = dict(zip(data.symbols, data.assets, strict=True))
    workload = finazsm.Workload(
        **columns_of(assets["A"]), strategy="x", source=strategy.definition.text, assets=assets
    )
    expected = oracle_fills(data, strategy, strategy.terms(TERMS))
    found = finazsm.run(f"{tmp_path}/mine.py:new", workload)
    assert found["symbol"].tolist() == [data.symbols[place] for place in expected["symbol"]]
    assert listed(as_fills(found, data.symbols)) == expected
    with pytest.raises(finazsm.BadInput, match='add "exits" to its capabilities'):
        finazsm.run(f"{tmp_path}/mine.py:old", workload)


def test_plain_names_work_in_any_letter_case_and_a_near_miss_gets_a_suggestion():
    typed = ["Nautilus@old", "backtesting.py", "vta-pipeline", "mine.py:run"]
    assert list(map(registry.canonical, typed)) == [
        "NT_ONLINE@old",
        "BACKTESTING_PY",
        "VTA_PIPELINE",
        typed[3],
    ]
    with pytest.raises(finazsm.BadInput, match="Did you mean backtrader"):
        finazsm.run("backtrade", WORKLOAD)


def test_an_adapter_applied_what_it_says_and_for_the_rest_what_it_was_sent():
    engine, shares = Oracle(TERMS), random_orders(2)
    assert applied(engine, Strategy.of("P01")) == (
        "next_open",
        "stop_first",
        "100 units, 1 bp, unlimited cash",
    )
    assert applied(engine, shares).capital_policy == "0.3 of cash, 1 bp, 2000 cash"
    engine.applied = {"execution": "same_close", "quantity": 5.0}
    assert applied(engine, shares) == ("same_close", "stop_first", "5 units, 1 bp, 2000 cash")
    engine.applied = {"fee": 1}
    with pytest.raises(WrongShape, match="fee_bps"):
        applied(engine, shares)


def test_a_dataframe_is_sent_to_backtest():
    with pytest.raises(finazsm.BadInput, match=r"not a DataFrame.*finazsm\.backtest"):
        finazsm.run("FUSED", pd.DataFrame({"close": [1, 2]}))
