"""The Python API, on data and functions as a notebook has them."""

import json
import pydoc
import re
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from driving import write_bars
from support import ROOT, oracle_fills

import finazsm
from finazsm.language.model import Strategy
from finazsm.market.synthetic import gapped, synthetic

BARS, LOCK = synthetic(400), threading.Lock()
QUICK = {"rounds": 1, "method": "alone", "on_noise": "warn"}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def frame_of(bars):
    prices = {name.title(): getattr(bars, name) / 100 for name in ("open", "high", "low", "close")}
    return pd.DataFrame(prices | {"Volume": bars.volume}, pd.to_datetime(bars.timestamp))


def as_yfinance(frame, by_ticker=False):
    wide = pd.concat({"KO": frame.rename_axis("Date")}, axis=1, names=["Ticker", "Price"])
    return wide if by_ticker else wide.swaplevel(axis=1)


FORMS = {
    "an unnamed index": lambda frame: frame,
    "a zone": lambda frame: frame.tz_localize("UTC").tz_convert("America/New_York"),
    "a column of times": lambda frame: frame.rename_axis("date").reset_index().iloc[np.arange(len(frame))],
    "yfinance": as_yfinance,
    "yfinance by ticker": lambda frame: as_yfinance(frame, by_ticker=True),
    "polars": lambda frame: pytest.importorskip("polars").from_pandas(
        frame.rename_axis("time").reset_index()
    ),
    "a dict of one": lambda frame: {"BTC/USD": as_yfinance(frame)},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_backtest_takes_a_dataframe_in_any_usual_form(form, capfd):
    found, wanted = (
        finazsm.backtest("sma-cross", FORMS[form](frame_of(BARS))),
        oracle_fills(BARS, Strategy.of("P02")),
    )
    assert found.parity and len(wanted["bar"]) > 3
    assert (
        found.fills["timestamp"].tolist() == pd.to_datetime(BARS.timestamp[wanted["bar"]], utc=True).tolist()
    )
    assert found.fills["price"].tolist() == [price / 100 for price in wanted["price"]]
    assert capfd.readouterr() == ("", "")


def test_equity_starts_at_the_cash_and_ends_a_profit_above_it():
    text = (ROOT / "examples/strategies/dip.toml").read_text()
    assets = {"../A": frame_of(gapped(900, 5)), "B": frame_of(gapped(900, 4))}
    found = finazsm.backtest(text, assets, param={"period": np.int64(5)})
    assert set(found.fills["symbol"]) == set(assets)
    assert (len(found.equity), found.equity.iloc[0]) == (900, 1_000_000)
    assert found.equity.iloc[-1] - 1_000_000 == pytest.approx(found.profit)
    at, fills = 600, found.fills[found.fills["bar"] <= 600]
    marks = fills["symbol"].map({symbol: frame["Close"].iloc[at] for symbol, frame in assets.items()})
    gains = fills["side"] * fills["quantity"] * (marks - fills["price"]) - fills["fee"]
    assert found.equity.iloc[at] == pytest.approx(1_000_000 + gains.sum())


def test_an_answer_prints_as_its_command_does_and_gives_its_json(user):
    write_bars(user.folder / "KO.csv", BARS)
    found, command = finazsm.backtest("ema-cross", "KO.csv"), ("backtest", "--data", "KO.csv")
    assert f"{found}\n" == user.finazsm(*command).stdout
    assert found.to_dict() == json.loads(user.finazsm(*command, "--json").stdout)
    compared = finazsm.compare("oracle", "pipeline", bars=500, **QUICK)
    assert compared.to_dict().keys() == user.compare("oracle", "pipeline", rounds=1).keys()
    assert compared.to_dict()["sides"]["subject"]["fills"] == compared.sides["subject"].fills > 0


def test_users_text_stays_text_in_a_notebook():
    text = 'name = "<script>x</script>"\n[rules]\nlong = "close > open"\nexit_long = "close < open"\n'
    page = finazsm.compare("oracle", "oracle", strategy=text, bars=300, **QUICK)._repr_html_()
    assert "<table>" in page and "&lt;script&gt;" in page and "<script>" not in page


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: finazsm.backtest("ema-cross", [1, 2]), "The data is a list"),
        (lambda: finazsm.backtest("ema-cross", {}), "empty dict"),
        (lambda: finazsm.backtest("ema-cross", frame_of(BARS).drop(columns="Low")), "^The DataFrame.*low"),
        (
            lambda: finazsm.backtest('[rules]\nlong = "pow(close, 2) > 1"', frame_of(BARS)),
            "^strategy.toml line 2",
        ),
        (lambda: finazsm.backtest("ema-cross", "none.csv"), "none.csv"),
        (lambda: finazsm.compare("fused", 3), "A int cannot be run"),
        (lambda: finazsm.compare("fused", "fused", round=3), "Did you mean rounds"),
        (lambda: finazsm.compare("fused", "fused", bars="many"), "bars is 'many'"),
        (lambda: finazsm.compare("fused", "fused", timezone="Mars"), "`timezone` 'Mars' is unknown"),
        (lambda: finazsm.compare(lambda prices: LOCK, "fused"), "cannot be sent"),
        (lambda: finazsm.race("ema-cross", engines=[]), "`engines` names none"),
        (lambda: finazsm.regress("adapter.py:run", base="main"), "repository|no such file"),
        (lambda: finazsm.run("fused", frame_of(BARS)), "finazsm.backtest"),
    ],
)
def test_bad_input_raises_in_the_callers_terms(call, message):
    with pytest.raises(finazsm.BadInput, match=message):
        call()


def test_it_is_listed_and_explained():
    assert {"backtest", "compare", "diff", "lookahead", "race", "regress", "BadInput"} <= set(dir(finazsm))
    page = pydoc.render_doc(finazsm, renderer=pydoc.plaintext)
    assert "backtest(strategy" in page and "fail_memory_above" in page


def test_a_race_in_a_thread_prints_nothing_and_leaves_signals_alone(capfd):
    before, found = signal.getsignal(signal.SIGTERM), []
    asked = {"engines": ["oracle"], "on_noise": "warn", "rounds": 1}
    thread = threading.Thread(target=lambda: found.append(finazsm.race("sma-cross", frame_of(BARS), **asked)))
    thread.start()
    thread.join()
    again = finazsm.race("sma-cross", frame_of(BARS), **asked)
    assert [(one.adapter, one.parity) for one in again.engines] == [("FUSED", True), ("ORACLE", True)]
    assert again.to_dict() == found[0].to_dict()
    assert capfd.readouterr() == ("", "") and signal.getsignal(signal.SIGTERM) == before


def test_the_guides_examples_run_as_a_notebooks_cells_would(tmp_path):
    """With no file behind __main__, its functions can only reach a fresh process by value."""
    pytest.importorskip("backtesting")
    cells = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guides/python.md").read_text(), re.DOTALL)
    done = subprocess.run(
        [sys.executable, "-"], input="\n".join(cells), capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert len(cells) >= 3 and str(tmp_path) not in done.stdout
