"""Engines as sides: the guide's example, the decorator in timed work, and built-in engines."""

import pickle
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from driving import write_bars
from support import ROOT, TERMS, listed, oracle_fills

from finazsm.engines.frames import engine
from finazsm.engines.protocol import WrongShape
from finazsm.engines.registry import load
from finazsm.explain.reason_names import WORDING
from finazsm.language.model import Strategy
from finazsm.market.bars import aligned
from finazsm.market.synthetic import synthetic

GUIDE = (ROOT / "docs" / "guides/explain-a-disagreement.md").read_text()
BARS = synthetic(600)
CROSS = """
import finazsm, numpy as np, pandas as pd

@finazsm.engine
def run(prices, fast=10, slow=30, quantity=100, fee_bps=1):
    print("running")
    above = prices.Close.rolling(fast).mean() - prices.Close.rolling(slow).mean()
    held = np.sign(above.where(above.abs() > 1e-8)).clip(0).ffill().shift().fillna(0)
    size = held.diff().fillna(0) * quantity
    fee = size.abs() * prices.Open * fee_bps / 1e4
    fills = pd.DataFrame({"size": size, "price": prices.Open, "fee": fee})
    return fills[size != 0]
"""


def block(language):
    return re.search(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)[1]


@pytest.mark.engine
@pytest.mark.filterwarnings("ignore")
def test_the_guide_gets_its_explanation_with_no_glue(command):
    pytest.importorskip("vectorbt"), pytest.importorskip("backtesting")
    source, port = (ROOT / "examples/port.py").read_text(), Path("examples/port.py")
    assert block("python") in source
    port.parent.mkdir()
    port.write_text(source)
    save, explain = map(shlex.split, block("sh").splitlines())
    exec(save[2])
    done = command.text(*explain[2:])
    assert done.stdout.endswith(block("text"))
    assert done.exit_code == 1
    assert Path("why.html").read_text().count("<img") == 3

    mended = re.sub(r"(crossed_\w+\(slow\))", r"\1.vbt.signals.fshift()", source).replace(
        "fees=0.002",
        "fees=0.002, price=prices.Open, size_granularity=1, stop_entry_price='valprice', "
        "val_price=prices.Close.shift()",
    )
    port.write_text(mended)
    causes = command.answer(*explain[2:-2])["causes"]
    assert [(c["reason"], c["trades"]) for c in causes if not c["follows"]] == [("stop_on_entry_bar", 3)]


def test_the_docs_list_every_reason():
    page = (ROOT / "docs" / "reference/causes.md").read_text()
    assert [reason for reason in WORDING if f"`{reason}`" not in page] == []


def test_a_function_keeps_its_own_fees_against_a_built_in_engine(command):
    Path("mine.py").write_text(CROSS)
    write_bars(Path("bars.csv"), BARS)
    sides = "mine.py:run", "ORACLE", "--data", "bars.csv", "--strategy", "P02", "--param", "fast=5"
    assert {cause["reason"] for cause in command.answer(*sides)["causes"]} == {"fee_rounding"}
    assert command.answer(*sides, "--tolerance", "0.005")["same"]
    late = command.answer(*sides, "--execution", "same_close")["causes"][0]
    assert (late["reason"], late["side"]) == ("close_vs_next_open", "b")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def run(prices):\n    return 1 / 0", 'mine.py", line 4, in run\n    return 1 / 0'),
        ("def run(prices):\n    return 1.5", "returned float. Return a vectorbt Portfolio"),
        ("def run(prices, window):\n    pass", "Pass --param window=VALUE"),
        ("def run(prices:", "SyntaxError"),
    ],
)
def test_a_function_that_fails_is_told_from_its_own_code(command, body, message):
    Path("mine.py").write_text(f"import finazsm\n@finazsm.engine\n{body}")
    write_bars(Path("bars.csv"), BARS)
    refusal = command.refusal("mine.py:run", "ORACLE", "--data", "bars.csv")
    assert message in refusal
    assert "sides.py" not in refusal
    assert message == "SyntaxError" or "Pass --data" in command.refusal("mine.py:run", "ORACLE")


def test_a_decorated_function_gets_a_published_ratio(user):
    user.write("mine.py", CROSS)
    assert user.compare("mine.py:run", "ORACLE", "--strategy", "P02", rounds=1)["published"]
    user.plan(
        {"subjects": ["mine.py:run"], "reference": "oracle", "bars": [500], "strategies": ["sma-cross"]}
    )
    user.measure()
    assert "Both made the same" in (user.campaign / "report.md").read_text()


@pytest.mark.engine
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["vectorbt", "backtesting"])
def test_an_engines_own_result_gives_the_oracles_fills(name):
    """Flips are two rows, a trade is left open, and backtesting.py has one fee for each trade."""
    module, strategy = pytest.importorskip(name), Strategy.of("P01")
    wanted = oracle_fills(BARS, strategy)
    orders = dict(zip(wanted["bar"], np.multiply(wanted["side"], wanted["quantity"]).tolist(), strict=True))

    @engine
    def run(prices):
        if name == "vectorbt":
            size = np.array([orders.get(bar, np.nan) for bar in range(len(prices))])
            return module.Portfolio.from_orders(
                prices.Close, size, price=prices.Open, fees=1e-4, init_cash=1e9
            ).trades

        class Replay(module.Strategy):
            def init(self):
                pass

            def next(self):
                if size := orders.get(len(self.data)):
                    (self.buy if size > 0 else self.sell)(size=abs(size))

        return module.Backtest(prices, Replay, cash=1e9, commission=1e-4).run()

    adapter = run(TERMS)
    assert listed(adapter.backtest(adapter.convert(BARS), strategy)) == wanted


BASKET = """
import finazsm, vectorbt as vbt

@finazsm.engine(capabilities=["portfolio"])
def run(prices, fast, slow):
    fast, slow = vbt.MA.run(prices.Close, fast), vbt.MA.run(prices.Close, slow)
    entries, exits = (x.shift(fill_value=False) for x in (fast.ma_above(slow), fast.ma_below(slow)))
    terms = dict(price=prices.Open, size=100, fees=1e-4, init_cash=1e9)
    return vbt.Portfolio.from_signals(prices.Close, entries, exits, **terms)
"""


@pytest.mark.engine
@pytest.mark.filterwarnings("ignore")
def test_a_function_runs_a_portfolio(command):
    pytest.importorskip("vectorbt")
    Path("mine.py").write_text(BASKET)
    assets = {"KO": synthetic(300, 1), "PG": synthetic(300, 2)}
    for symbol, bars in assets.items():
        write_bars(Path("bars", f"{symbol}.csv"), bars)
    flags = "--data", "bars", "--strategy", "P02", "--tolerance", "0.005"
    assert command.answer("mine.py:run", "oracle", *flags, "--portfolio")["same"]
    assert "pass --portfolio" in command.refusal("mine.py:run", "oracle", *flags)
    portfolio, strategy = aligned(assets), Strategy.of("P02")
    got, wanted = (
        load(name)(TERMS).expecting(strategy, portfolio.symbols) for name in ("mine.py:run", "ORACLE")
    )
    got, wanted = (one.backtest(one.convert(portfolio), strategy) for one in (got, wanted))
    assert set(got["symbol"]) == {0, 1}
    assert {name: list(column) for name, column in got.items()} == {name: list(wanted[name]) for name in got}


def test_parameters_go_straight_to_functions_that_have_no_strategy(command):
    Path("mine.py").write_text(
        CROSS + "\nslower = finazsm.engine(lambda prices, lag=30: run(prices, slow=lag))"
    )
    write_bars(Path("bars.csv"), BARS)
    sides = "mine.py:run", "mine.py:slower", "--data", "bars.csv"
    assert command.answer(*sides)["same"]
    assert not command.answer(*sides, "--param", "lag=50")["same"]
    assert "no function has an argument" in command.refusal(*sides, "--param", "lga=50")


@engine(distributions=["pandas"])
def one_fill(prices, more=0.0, size=100):
    return {"time": prices.index[[5]], "size": [size], "price": [prices.Open.iloc[5] + more]}


def test_timed_fills_are_exact_to_the_tick_but_for_dust():
    adapter = one_fill(TERMS)

    def run(**params):
        return listed(adapter.backtest(adapter.convert(BARS), Strategy.of("mine", **params)))

    assert run(more=1e-13) == run()
    assert run()["price"] == [BARS.open[5]]
    assert run()["fee"] == [round(BARS.open[5] / 100)]
    with pytest.raises(WrongShape, match=r"not at a whole tick of 0\.01"):
        run(more=1e-5)
    with pytest.raises(WrongShape, match="not of whole units"):
        run(size=99.5)


def test_the_decorated_function_is_still_a_function():
    frame = one_fill(TERMS).convert(BARS).frame
    assert one_fill(frame, size=3)["size"] == one_fill(prices=frame, size=3)["size"] == [3]
    assert one_fill.distributions == ["pandas"]
    assert pickle.loads(pickle.dumps(one_fill)) is one_fill


def test_our_own_export_reads_back_whatever_its_symbols(user):
    for seed, symbol in enumerate(("@ES", "KO")):
        write_bars(user.folder / "bars" / f"{symbol}.csv", synthetic(300, seed))
    flags = "--data", "bars", "--portfolio", "--strategy", "P02"
    user.finazsm("backtest", *flags, "--out", "fills.csv")
    assert "'@ES" in (user.folder / "fills.csv").read_text()
    assert "agree on" in user.finazsm("diff", "fills.csv", "ORACLE", *flags).stdout


def test_only_against_the_oracle_are_unknown_fees_charged_by_the_rule(command):
    Path("mine.py").write_text(CROSS.replace(', "fee": fee', ""))
    write_bars(Path("bars.csv"), BARS)
    flags = "--data", "bars.csv", "--strategy", "P02"
    assert command.answer("mine.py:run", "ORACLE", *flags)["same"]
    assert [c["reason"] for c in command.answer("mine.py:run", "FUSED", *flags)["causes"]] == ["not_stated"]
