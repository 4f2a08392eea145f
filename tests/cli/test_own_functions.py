"""Functions as people write them, which are their own strategy: ports.py has the truth for each pair."""

import json
import shutil

import pytest
from support import ROOT

import finazsm
from finazsm.engines import figures

for module in ("backtesting", "backtrader", "talib", "vectorbt"):
    pytest.importorskip(module)
FLAGS = "--data", "GOOG.csv", "--on-noise", "warn"
TABLES = """import finazsm, pandas
def table(prices, fee=None, bump=0.0):
    at = list(range(10, len(prices), 100))
    fills = pandas.DataFrame({"time": prices.index[at], "quantity": [(-1) ** n / 3 for n in range(len(at))]})
    fills["price"] = prices.Open.to_numpy()[at] * 1.00037 * (1 + bump)
    return fills if fee is None else fills.assign(fee=fills.quantity.abs() * fills.price * fee)
one_bp, ten_bp = (finazsm.engine(lambda prices, fee=fee: table(prices, fee)) for fee in (1e-4, 1e-3))
dusty = finazsm.engine(lambda prices: table(prices, 1e-3, 1e-14))
no_fees = finazsm.engine(lambda prices: table(prices))
"""


@pytest.fixture
def quant(user):
    from backtesting.test import GOOG

    GOOG.to_csv(user.folder / "GOOG.csv", index_label="Date")
    shutil.copy(ROOT / "tests/ports.py", user.folder)
    user.write("tables.py", TABLES)
    return user


def compared(quant, a, b, status, method="alone"):
    done = quant.finazsm("compare", a, b, *FLAGS, "--json", "--rounds", 1, "--method", method, status=status)
    return json.loads(done.stdout), done.stderr


@pytest.mark.parametrize(
    ("a", "b", "method"),
    [("percent_stops", "percent_stops", "turns"), ("cross", "cross_backtrader", "alone")],
)
def test_ports_with_the_same_fills_get_a_ratio_under_their_own_names(quant, a, b, method):
    found, said = compared(quant, f"ports.py:{a}", f"ports.py:{b}", 0, method)
    assert found["published"] and f"{b}() on 2,148 bars of GOOG" in said and "EMA" not in said


@pytest.mark.parametrize(
    ("a", "b", "published"),
    [
        ("ten_bp", "dusty", True),
        ("no_fees", "no_fees", True),
        ("one_bp", "ten_bp", False),
        ("one_bp", "no_fees", False),
    ],
)
def test_fractions_and_dust_get_a_ratio_and_unequal_or_one_sided_fees_none(quant, a, b, published):
    found, _ = compared(quant, f"tables.py:{a}", f"tables.py:{b}", int(not published))
    assert found["published"] == published
    assert published or (found["failed_gates"] == ["parity"] and "fee" in found["reason"])


def test_functions_race_each_other(quant, monkeypatch):
    monkeypatch.chdir(quant.folder)
    monkeypatch.setenv("TMPDIR", quant.env["TMPDIR"])
    engines = ["tables.py:ten_bp", "tables.py:dusty", "tables.py:one_bp"]
    found = finazsm.race(data="GOOG.csv", engines=engines, on_noise="warn", rounds=1)
    assert {(one.adapter, one.parity, one.published) for one in found.engines} == {
        (name, name != engines[2], name != engines[2]) for name in engines
    }
    assert str(found).startswith("ten_bp(), dusty() and one_bp() on 2,148 bars") and "oracle" not in str(
        found
    )
    quant.finazsm("verify", found.campaign)
    assert "Name a strategy" in quant.finazsm("race", "--engines", "fused,oracle", status=2).stderr


@pytest.mark.parametrize(
    "returned", ["prices.index", "prices.index.tz_localize(None)", "prices.index.tz_convert(None)"]
)
def test_a_function_gets_the_tick_and_local_times_and_may_answer_in_either_zone(quant, returned):
    rows = (
        f"2024-03-{day:02} {hour}:30,{n}.125,{n + 1},{n},{n}.5"
        for day in (8, 11)
        for hour in range(9, 16)
        for n in [day * 20 + 2 * hour]
    )
    quant.write("NY.csv", "time,open,high,low,close\n" + "\n".join(rows))
    source = """import finazsm, pandas
def at_ten(prices, times):
    ten = prices.index.hour == 10
    fills = {"time": times[ten], "quantity": [1, -1][: ten.sum()], "price": prices.Open.to_numpy()[ten]}
    return pandas.DataFrame(fills)
@finazsm.engine
def run(prices, tick):
    assert tick == 0.001 and (len(prices) < 14 or prices.index[0].hour == 9)
    return at_ten(prices, RETURNED)
plain = finazsm.engine(lambda prices: at_ten(prices, prices.index))
"""
    quant.write("zone.py", source.replace("RETURNED", returned))
    flags = "zone.py:run", "zone.py:plain", "--data", "NY.csv", "--timezone", "America/New_York"
    assert json.loads(quant.finazsm("diff", *flags, "--json").stdout)["profit"]["a"] == "60"
    quant.finazsm("compare", *flags, "--rounds", 1, "--method", "alone", "--on-noise", "warn")


def test_figures_are_taken_unasked_from_backtesting_py_and_vectorbt():
    import ports
    from backtesting.test import GOOG

    stats, portfolio = ports.cross(GOOG), ports.stop_in_portfolio(GOOG)
    assert figures.stated_by(stats)["Win Rate [%]"] == stats["Win Rate [%]"]
    assert figures.stated_by(portfolio)["End Value"] == pytest.approx(portfolio.final_value())


@pytest.mark.parametrize(
    ("peeks", "outcome"),
    [("cross_peeks", "looks_ahead"), ("cross_centred", "looks_ahead"), ("cross", "clean")],
)
def test_ports_that_look_ahead_are_found(peeks, outcome):
    import ports
    from backtesting.test import GOOG

    assert finazsm.lookahead(getattr(ports, peeks), GOOG).outcome == outcome
