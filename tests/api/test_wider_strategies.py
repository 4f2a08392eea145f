"""Lots, other columns and assets with their own dates, as a caller of the package meets them."""

import numpy as np
import pandas as pd
import pytest

import finazsm
from finazsm.causality.futures import Change, Future
from finazsm.engines.effective_terms import applied
from finazsm.engines.protocol import CacheMode
from finazsm.engines.reference_engines import Oracle
from finazsm.judge.fills import explain_fills
from finazsm.language.definition import parse
from finazsm.language.model import Strategy
from finazsm.market.bars import Bars, together
from finazsm.market.synthetic import listed
from finazsm.measure.timed import TimedWork
from finazsm.plan.work import Backtest
from finazsm.trading.contract import Execution, Terms

DAYS = pd.date_range("2024-01-01", periods=6)
SIGNAL = "[rules]\nlong = 'column(\"signal\") > 0'\nexit_long = 'column(\"signal\") < 0'\n"
COIN = SIGNAL + "[size]\ncash = 10_000\nequity_share = 1\n"
LOTS = COIN + "lot = 0.0001\n[costs]\nfee_bps = 10\nfee_per_unit = 2\nfee_minimum = 10.5\n"


def frame(prices, signal, days=DAYS):
    return pd.DataFrame(dict.fromkeys(["Open", "High", "Low", "Close"], prices) | {"signal": signal}, days)


BITCOIN = frame([40_000.5, 40_000.5, 40_010, 50_000, 44_000, 44_000], [None, 1, None, -1, None, None])
#: B is listed two days late and misses the fourth, so its order waits for the fifth.
OWN_DATES = {
    "A": frame([10.5] * 6, [1, 0, 0, 0, -1, 0]),
    "B": frame([20.5, 21, 23], [1, 0, 0], DAYS[[2, 4, 5]]),
}


def test_fills_profit_and_equity_are_in_units_and_currency():
    as_yfinance = pd.concat({"BTC": BITCOIN.drop(columns="signal")}, axis=1).swaplevel(axis=1)
    as_yfinance["signal"] = BITCOIN.signal
    result = finazsm.backtest(LOTS, as_yfinance, "oracle")
    assert result.fills[["bar", "quantity", "price", "fee"]].to_numpy().tolist() == [
        [2, 0.2499, 40_010, 10.5],  # the minimum
        [4, 0.2499, 44_000, 11.4954],
    ]
    assert str(result).splitlines()[-1].endswith(",-1,0.2499,44000.0,11.49540")
    assert result.profit == pytest.approx(0.2499 * 3_990 - 21.9954, abs=1e-9)
    assert result.equity.iloc[3] == pytest.approx(10_000 + 0.2499 * 9_990 - 10.5, abs=1e-9)


def test_a_run_whose_orders_round_to_nothing_names_lot():
    result = finazsm.backtest(COIN, BITCOIN, "oracle")
    assert len(result.fills) == 0
    assert "2 orders came to less than one lot of 1" in result.notes[0] and "lot = 0.0001" in result.notes[0]


def test_bars_that_reach_both_entries_are_counted():
    text = (
        '[rules]\nlong = "True"\nshort = "True"\n[entries]\nlong_stop = "close + 1"\nshort_stop = "close - 1"'
    )
    result = finazsm.backtest(text, frame([10.5] * 6, 0).assign(High=12, Low=9), "oracle")
    assert "1 bar reached both the long and the short entry" in result.notes[-2]


def test_each_asset_trades_on_its_own_dates_and_is_marked_at_its_last_close():
    result = finazsm.backtest(SIGNAL + "[costs]\nfee_bps = 0", OWN_DATES, "oracle")
    assert result.fills[["symbol", "bar", "price"]].to_numpy().tolist() == [
        ["A", 1, 10.5],
        ["B", 4, 21],
        ["A", 5, 10.5],
    ]
    assert (result.profit, result.equity.tolist()) == (200, [0, 0, 0, 0, 0, 200])
    shared = finazsm.backtest(f'dates = "shared"\n{SIGNAL}', OWN_DATES, "oracle")
    assert [any("3 other bars are left out" in note for note in one.notes) for one in (result, shared)] == [
        False,
        True,
    ]


def by_hand(prices, quantity):
    """It fills at each asset's next open, and states no fees."""
    tables = []
    for symbol in prices.Close:
        own = prices.xs(symbol, axis=1, level=1).dropna(subset="Close")
        held = own.signal.replace(0, np.nan).ffill().gt(0).astype(int).shift(fill_value=0)
        units = quantity * held.diff().fillna(0)
        table = pd.DataFrame({"time": own.index, "symbol": symbol, "quantity": units, "price": own.Open})
        tables.append(table[units != 0])
    return pd.concat(tables).sort_values("time")


def test_a_function_gets_the_columns_and_dates_and_is_held_to_the_oracle_in_lots():
    text = SIGNAL + "[size]\nunits = 0.3\nlot = 0.1\n[costs]\nfee_per_unit = 2\nfee_minimum = 0.5"
    able = finazsm.engine(by_hand, capabilities=["portfolio", "columns", "own_dates", "lots", "fees"])
    result = finazsm.backtest(text, OWN_DATES, able)
    assert (result.parity, result.fills.quantity.tolist()) == (True, [0.3] * 3)
    assert finazsm.diff(able, "oracle", OWN_DATES, strategy=text).same


def test_a_workload_takes_columns_and_assets_with_their_own_stamps():
    def bars(stamps, signal):
        prices = np.full(len(stamps), 100)
        return Bars(stamps, prices, prices, prices, prices, prices, 0, columns={"signal": signal})

    assets = {"A": bars([0, 1, 2, 3], [np.nan, 1, np.nan, 0]), "B": bars([1, 3], [1, 1])}
    six = {
        name: getattr(assets["A"], name) for name in ("timestamp", "open", "high", "low", "close", "volume")
    }
    runs = [
        finazsm.run("oracle", finazsm.Workload(**six, decimals=0, strategy="s", source=text, assets=assets))
        for text in (SIGNAL, f'dates = "shared"\n{SIGNAL}')
    ]
    assert [fills["bar"].tolist() for fills in runs] == [[2, 3], [1, 1]]


ROTATION = Strategy.of("momentum-rotation", lookback=5, top=2)
MARKET = together({f"S{number}": listed(number, 120) for number in (1, 2, 4, 5)})


def test_a_parity_failure_gives_the_time_of_the_portfolios_bar_and_real_units():
    wanted = Oracle(Terms()).backtest(MARKET, ROTATION)
    told = explain_fills(wanted | {"price": wanted["price"] + 1}, wanted, MARKET, ("it", "the oracle"), 10)
    day = pd.Timestamp(MARKET.times[wanted["bar"][0]]).date()
    assert f"fill 0: bar {wanted['bar'][0]} ({day}" in told and f"buy {wanted['quantity'][0] * 10} " in told
    early = explain_fills(
        wanted | {"bar": wanted["bar"] * 0}, wanted | {"symbol": wanted["symbol"] * 0}, MARKET, "ab"
    )
    assert "an asset trades only in its own bars" in early


@pytest.mark.parametrize("future", Future)
def test_no_changed_future_alters_an_earlier_fill_though_last_of_reads_the_next_stamp(future):
    text = (
        "[rules]\nlong = 'last_of(\"day\") and close > open'\nexit_long = 'last_of(\"day\") and close < open'"
    )
    strategy, oracle = Strategy("", {}, parse(text)), Oracle(Terms(Execution.SAME_CLOSE))
    real = list(oracle.fills(MARKET, strategy))
    for bar in range(2, len(MARKET), 3):
        end, changed = (
            bar - (future is Future.ENDS),
            oracle.fills(Change(bar, future).applied(MARKET), strategy),
        )
        assert [fill for fill in changed if fill[0] < end] == [fill for fill in real if fill[0] < end], bar


@pytest.mark.parametrize(("ahead", "outcome"), [(0, "clean"), (2, "looks_ahead")])
def test_code_that_reads_a_later_value_of_a_column_looks_ahead(ahead, outcome):
    def run(prices, quantity):
        early = prices.copy()
        early["signal"] = prices.signal.shift(-ahead, fill_value=0)
        return by_hand(early, quantity)

    one = frame(np.linspace(10, 20, 60).round(2), np.sin(np.arange(60)), pd.date_range("2024", periods=60))
    assert finazsm.lookahead(run, {"A": one, "B": one}, strategy=SIGNAL).outcome == outcome


@pytest.mark.parametrize(
    ("size", "said", "searched", "policy"),
    [
        ("units = 0.3\nlot = 0.1", {"quantity": 3}, False, "3 lots, lots of 0.1, 1 bp, unlimited cash"),
        ('cash = 9\nunits = "equity / close"', {"quantity": 100}, False, "sizes by formula, 1 bp, 9 cash"),
        ('cash = 9\nequity_share = "1 / top"', {"equity_share": 0.5}, False, "0.5 of equity, 1 bp, 9 cash"),
        ('cash = 9\nequity_share = "1 / top"', {"equity_share": 0.2}, True, "sizes by formula, 1 bp, 9 cash"),
    ],
)
def test_an_engine_that_states_its_size_has_the_terms_of_one_that_does_not(size, said, searched, policy):
    strategy = Strategy("", {"top": 2}, parse(f"[params]\ntop = 2\n{SIGNAL}[size]\n{size}"))
    silent, stating = (Oracle(strategy.terms(Terms())) for _ in range(2))
    stating.applied = said
    assert [applied(one, strategy, searched).capital_policy for one in (silent, stating)] == [policy] * 2


def test_a_strategy_that_trades_rarely_is_never_warmed_up_on_the_dates_of_its_first_run():
    seen, bars = [], listed(0, 600)

    class Watched(Oracle):
        def convert(self, bars):
            seen.append(len(bars))
            return bars

    work = Backtest(Strategy.of("faber", months=24))
    assert TimedWork(lambda: Watched(work.terms), work, CacheMode.WARM_DATA).warm_up(bars).window
    assert seen == [256, 512]
