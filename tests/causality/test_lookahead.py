import json

import numpy as np
import pandas as pd
import pytest
from driving import write_bars
from generated import available

import finazsm
from finazsm.engines import capabilities
from finazsm.engines.builtin import BUILTINS
from finazsm.engines.frames import frame_of
from finazsm.language import lookup
from finazsm.language.model import Strategy
from finazsm.market.synthetic import gapped, listed, sessions

BARS = gapped(1500, step_ns=3600 * 10**9)
PRICES = pd.DataFrame(
    {name.title(): getattr(BARS, name) / 100 for name in ("open", "high", "low", "close")}
    | {"Volume": BARS.volume},
    pd.to_datetime(BARS.timestamp),
)


def trading(signal, at="Open", slip=0.0):
    """Long 100 while the signal holds, from the next open or from its own close."""

    def run(prices):
        held = signal(prices).astype(int).shift(int(at == "Open"), fill_value=0)
        units = 100 * held.diff().fillna(held)
        fills = pd.DataFrame(
            {"time": prices.index, "quantity": units, "price": prices[at] * (1 + slip * np.sign(units))}
        )
        return fills[units != 0]

    return run


def trend(prices):
    return prices.Close > prices.Close.rolling(30).mean()


def by_day(prices, how):
    return prices.Close.groupby(prices.index.date).transform(how)


PEEKS = {
    "a shift by -1": lambda p: trend(p).shift(-1, fill_value=False),
    "a centred mean": lambda p: p.Close > p.Close.rolling(31, center=True).mean(),
    "the whole series' mean": lambda p: (p.Close / p.Close.mean()).diff(5) > 0.004,
    "the day's close": lambda p: by_day(p, "last") > p.Close,
    "a return five bars on": lambda p: p.Close.pct_change().shift(-5) > 0,
    "the next volume": lambda p: p.Volume.shift(-1) > 6000,
}


@pytest.mark.parametrize("peek", PEEKS)
@pytest.mark.parametrize(("at", "slip"), [("Open", 0), ("Open", 0.001), ("Close", 0)])
def test_a_signal_that_reads_later_bars_is_found(peek, at, slip):
    found = finazsm.lookahead(trading(PEEKS[peek], at, slip), PRICES)
    assert (found.outcome, found.exit_status) == ("looks_ahead", 1)
    assert pd.Timestamp(found.first["time"]).tz_localize(None) == PRICES.index[found.first["bar"]]
    assert found.runs <= 30


@pytest.mark.parametrize("ahead", [1, 2, 7])
def test_it_names_the_bar_that_was_read(ahead):
    found = finazsm.lookahead(trading(lambda p: p.Close.shift(-ahead) > p.Close, "Close"), PRICES)
    assert found.first["bars_ahead"] == ahead


@pytest.mark.parametrize(("at", "slip"), [("Open", 0), ("Open", 0.001), ("Close", 0), ("Close", 0.001)])
def test_honest_code_is_clean_and_filling_at_the_signals_close_is_named(at, slip):
    found = finazsm.lookahead(trading(trend, at, slip), PRICES)
    assert (found.outcome, found.first, found.fills_at_signal_close) == ("clean", None, at == "Close")
    assert ("very close that gives the signal" in str(found)) == (at == "Close")
    assert 0 < found.settles_after_bars <= 31 and found.runs <= 30


def test_filling_at_the_next_close_is_not_filling_at_the_signals():
    found = finazsm.lookahead(trading(lambda p: trend(p).shift(fill_value=False), "Close"), PRICES)
    assert (found.outcome, found.fills_at_signal_close) == ("clean", False)


def test_closing_out_at_the_end_and_listing_only_closed_trades_are_no_look_ahead():
    def above(prices):
        return prices.Close > prices.Close.iloc[0]

    def closed_out(prices):
        return trading(lambda p: above(p) & (p.index < p.index[-1]), "Close")(prices)

    def only_closed(prices):
        fills = trading(above)(prices)
        return fills.iloc[: len(fills) // 2 * 2]

    assert [finazsm.lookahead(run, PRICES).outcome for run in (closed_out, only_closed)] == ["clean"] * 2


def test_trades_that_never_forget_the_start_are_said_to():
    found = finazsm.lookahead(trading(lambda p: pd.Series(np.arange(len(p)) % 37 < 9, p.index)), PRICES)
    assert (found.outcome, found.settles_after_bars) == ("clean", None)


@pytest.mark.parametrize(
    ("signal", "message"),
    [
        (lambda p: pd.Series(np.random.default_rng().random(len(p)) < 0.5, p.index), "is random"),
        (lambda p: p.Close < 0, "makes no fill"),
        (lambda p: trend(p) if p.equals(PRICES.rename_axis("Date")) else 1 / 0, "cannot be tested"),
    ],
)
def test_what_cannot_be_tested_is_never_called_clean(signal, message):
    with pytest.raises(finazsm.BadInput, match=message):
        finazsm.lookahead(trading(signal), PRICES)


def test_one_asset_of_a_portfolio_that_reads_anothers_future_is_found():
    def run(prices, ahead):
        signal = (prices.Close.B.rolling(30).mean() < prices.Close.B).shift(-ahead, fill_value=False)
        return trading(lambda _: signal)(prices.xs("A", axis=1, level=1)).assign(symbol="A")

    assets = {"A": PRICES, "B": PRICES * 2}
    assert finazsm.lookahead(run, assets, param={"ahead": 0}).outcome == "clean"
    assert finazsm.lookahead(run, assets, param={"ahead": 2}).first["symbol"] == "A"


def test_a_bar_that_now_reaches_both_entries_is_no_look_ahead():
    """A short that fills at a gapped open gives way to the long, once the rest of that bar rises."""
    entries = '[entries]\nlong_stop = "close + 0.03"\nshort_stop = "close - 0.03"'
    strategy = f'[rules]\nlong = "True"\nshort = "True"\n{entries}'
    assert finazsm.lookahead("oracle", frame_of({"": gapped(1200, 1)}), strategy=strategy).outcome == "clean"


def test_the_command_exits_1_with_the_fill_and_refuses_a_table(user):
    write_bars(user.folder / "KO.csv", BARS)
    source = (
        "def run(w):\n    bar = [n for n in range(1, len(w.close) - 1, 9) if w.close[n + 1] > w.close[n]]\n"
    )
    user.write(
        "peek.py",
        source + "    one = [1] * len(bar)\n"
        "    return dict(bar=bar, side=one, quantity=one, price=w.close[bar], fee=one)",
    )
    found = json.loads(
        user.finazsm("lookahead", "peek.py:run", "--data", "KO.csv", "--json", status=1).stdout
    )
    assert (found["outcome"], found["first"]["bars_ahead"]) == ("looks_ahead", 1)
    assert "table" in user.finazsm("lookahead", "KO.csv", "--data", "KO.csv", status=2).stderr


ENGINES = ["ORACLE", *(name for name, row in BUILTINS.items() if row.races)]

#: Bars on which those strategies trade that need more than 500 hours of one asset.
MEANT_FOR = {
    "faber": frame_of({"": listed(0, 700)}),
    "momentum-rotation": {f"S{number}": frame_of({"": listed(number, 300)}) for number in range(6)},
    "opening-range": frame_of({"": sessions(1500, step_ns=300 * 10**9)}),
    "rsi-2": PRICES,
    "shrinking-target": PRICES,
}


@pytest.mark.engine
@pytest.mark.parametrize("engine", ENGINES)
def test_built_in_strategies_are_clean(engine, pytestconfig):
    """A peer, which is held to the oracle elsewhere, runs them all only under --thorough."""
    row = BUILTINS[available(engine)]
    able = []
    for name in lookup.built_in():
        several = isinstance(MEANT_FOR.get(name), dict)
        needed = capabilities.features(Strategy.of(name), "next_open", several, own_dates=several)
        able += [] if row.capabilities.refusal(needed) else [name]
    assert engine != "ORACLE" or able == list(lookup.built_in())
    for name in able if row.own or pytestconfig.getoption("thorough") else able[-1:]:
        assert (
            finazsm.lookahead(engine, MEANT_FOR.get(name, PRICES[:500]), strategy=name).outcome == "clean"
        ), name
