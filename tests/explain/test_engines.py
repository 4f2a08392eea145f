"""Each reason, made by real engines that run one script; and each engine's own exports."""

import numpy as np
import pandas as pd
import pytest

from finazsm.explain.explain import explain
from finazsm.explain.sources.results import book_from
from finazsm.market.bars import Bars

pytestmark = [pytest.mark.engine, pytest.mark.filterwarnings("ignore")]


def prices_of(*rows):
    index = pd.date_range("2024-01-01", periods=len(rows), name="Date")
    return pd.DataFrame(rows, index, ["Open", "High", "Low", "Close"], float).assign(Volume=1e6)


def backtesting_py(prices, buys, sells=(), sl=None, tp=None, size=10, **settings):
    """Orders are decided at the closes of the bars `buys` and `sells`."""
    backtesting = pytest.importorskip("backtesting")

    class Scripted(backtesting.Strategy):
        def init(self):
            pass

        def next(self):
            if len(self.data) - 1 in sells:
                self.position.close()
            elif len(self.data) - 1 in buys and not self.position:
                self.buy(size=size, sl=sl, tp=tp)

    return backtesting.Backtest(prices, Scripted, **settings).run()


def vectorbt(prices, buys, sells=(), lag=1, at="Open", **settings):
    vbt = pytest.importorskip("vectorbt")

    entries, exits = (np.isin(np.arange(len(prices)) - lag, bars) for bars in (buys, sells))
    bars = {name.lower(): prices[name] for name in ("Open", "High", "Low")}
    usual = {"size": 10, "init_cash": 10_000, "price": prices[at]} | bars
    return vbt.Portfolio.from_signals(prices.Close, entries, exits, **usual | settings)


def backtrader(prices, buys, sells=()):
    bt = pytest.importorskip("backtrader")

    class Scripted(bt.Strategy):
        def next(self):
            if len(self) - 1 in sells:
                self.close()
            elif len(self) - 1 in buys:
                self.buy(size=10)

    cerebro = bt.Cerebro(stdstats=False)
    cerebro.adddata(bt.feeds.PandasData(dataname=prices), name="KO")
    cerebro.addstrategy(Scripted)
    cerebro.addanalyzer(bt.analyzers.Transactions)
    cerebro.addanalyzer(bt.analyzers.PyFolio)
    return cerebro.run()[0].analyzers


def nautilus(prices, buys, sells=(), sl=None, tp=None, fee="0"):
    """Its market orders fill at the deciding close, and its target is a resting limit."""
    from decimal import Decimal

    from nautilus_trader.backtest.engine import BacktestEngine, BacktestEngineConfig
    from nautilus_trader.config import LoggingConfig
    from nautilus_trader.model.currencies import USD
    from nautilus_trader.model.data import Bar, BarType
    from nautilus_trader.model.enums import AccountType, OmsType, OrderSide
    from nautilus_trader.model.identifiers import InstrumentId, Symbol
    from nautilus_trader.model.instruments import Equity
    from nautilus_trader.model.objects import Money, Price, Quantity
    from nautilus_trader.trading.strategy import Strategy

    name, ten = InstrumentId.from_str("KO.XNYS"), Quantity.from_int(10)
    kind, fees = (
        BarType.from_str(f"{name}-1-DAY-LAST-EXTERNAL"),
        {"maker_fee": Decimal(fee), "taker_fee": Decimal(fee)},
    )
    stock = Equity(name, Symbol("KO"), USD, 2, Price(0.01, 2), Quantity.from_int(1), 0, 0, **fees)

    class Scripted(Strategy):
        def on_start(self):
            self.subscribe_bars(kind)

        def on_bar(self, bar):
            at = prices.index.get_loc(pd.Timestamp(bar.ts_event))
            if at in sells:
                self.close_all_positions(name)
            elif at in buys and sl:
                levels = {"sl_trigger_price": Price(sl, 2), "tp_price": Price(tp, 2)}
                self.submit_order_list(self.order_factory.bracket(name, OrderSide.BUY, ten, **levels))
            elif at in buys:
                self.submit_order(self.order_factory.market(name, OrderSide.BUY, ten))

    engine = BacktestEngine(
        BacktestEngineConfig(logging=LoggingConfig(bypass_logging=True), run_analysis=False)
    )
    engine.add_venue(name.venue, OmsType.NETTING, AccountType.MARGIN, [Money(10**6, USD)])
    engine.add_instrument(stock)
    engine.add_data(
        [
            Bar(kind, *(Price(x, 2) for x in row[1:5]), Quantity.from_int(10**6), row[0].value, row[0].value)
            for row in prices.itertuples()
        ]
    )
    engine.add_strategy(Scripted())
    engine.run()
    return engine


def causes(prices, a, b):
    """Each cause's reason, the side that it is said of, and its profit. One that follows is in brackets."""
    ticks = (np.rint(prices[name] * 100) for name in ("Open", "High", "Low", "Close"))
    bars = Bars(prices.index.as_unit("ns").asi8, *ticks, prices.Volume, 2)
    found = explain(book_from(a, "a"), book_from(b, "b"), {"": bars})
    assert sum(cause.profit for cause in found.causes) == found.gap
    return [
        (c.cause, f"({c.reason})" if c.follows else c.reason, c.side, float(c.profit)) for c in found.causes
    ]


FLAT = (100, 101, 99, 100)
#: No open is the close before it.
RISING = prices_of(*[(100 + day, 102 + day, 99 + day, 100.25 + day + day % 3 / 4) for day in range(40)])
SCRIPT = {"buys": (3, 13, 23), "sells": (7, 17, 27)}


def test_a_bar_late():
    found = causes(RISING, backtesting_py(RISING, **SCRIPT), vectorbt(RISING, **SCRIPT, lag=2))
    assert found == [("timing", "bar_late", "b", 0)]


def test_several_bars_late():
    found = causes(RISING, backtesting_py(RISING, **SCRIPT), vectorbt(RISING, **SCRIPT, lag=4))
    assert found == [("timing", "bars_late", "b", 0)]


def test_a_stop_that_one_side_lacks_is_not_a_bar_late():
    prices = prices_of(FLAT, FLAT, FLAT, (100, 101, 94, 97), (93, 98, 92, 93), FLAT)
    found = causes(prices, backtesting_py(prices, (1,), (3,), sl=95), vectorbt(prices, (1,), (3,)))
    assert found == [("timing", "stop_or_target", "a", -20)]


def test_close_against_next_open():
    found = causes(RISING, backtrader(RISING, **SCRIPT).transactions, nautilus(RISING, **SCRIPT))
    assert [row[:3] for row in found] == [("timing", "close_vs_next_open", "b")]


def test_open_against_close_of_one_bar():
    found = causes(RISING, backtesting_py(RISING, **SCRIPT), vectorbt(RISING, **SCRIPT, at="Close"))
    assert [row[:3] for row in found] == [("price", "open_vs_close", "b")]


def test_a_stop_on_the_entry_bar_and_the_sizes_that_drift_after_it():
    prices = prices_of(
        FLAT, FLAT, (100, 101, 93, 99), (90, 91, 89, 90), *[FLAT] * 3, (110, 111, 109, 110), FLAT
    )
    script = {"buys": (1, 4), "sells": (6,)}
    a = backtesting_py(prices, **script, sl=95, size=0.9999999, cash=10_050)
    b = vectorbt(
        prices,
        **script,
        sl_stop=0.05,
        stop_entry_price="fillprice",
        size=np.inf,
        size_granularity=1,
        init_cash=10_050,
    )
    assert causes(prices, a, b) == [
        ("timing", "stop_on_entry_bar", "a", -500),
        ("size", "(drift)", None, -50),
    ]


def test_a_gap_through_a_level():
    prices = prices_of(FLAT, FLAT, FLAT, FLAT, (110, 112, 108, 111), FLAT)
    a, b = (engine(prices, buys=(1,), sl=95, tp=105) for engine in (backtesting_py, nautilus))
    assert causes(prices, a, b)[1:] == [("price", "gap", "b", -50)]


def test_both_levels_in_one_bar():
    prices = prices_of(FLAT, FLAT, FLAT, FLAT, (100, 106, 92, 100), FLAT)
    a, b = (engine(prices, buys=(1,), sl=95, tp=105) for engine in (backtesting_py, nautilus))
    assert causes(prices, a, b)[1:] == [("price", "both_levels", "a", 100)]


def test_a_stop_that_sees_only_closes():
    prices = prices_of(FLAT, FLAT, FLAT, (100, 101, 94, 97), (97, 98, 92, 93), FLAT)
    b = vectorbt(prices, (1,), sl_stop=0.05, open=np.nan, high=np.nan, low=np.nan)
    assert causes(prices, backtesting_py(prices, (1,), sl=95), b) == [("timing", "stop_at_close", "b", -20)]


def test_a_level_from_another_price():
    prices = prices_of(FLAT, FLAT, (100, 103, 99, 102), FLAT, (100, 101, 90, 97), FLAT)
    found = causes(prices, backtesting_py(prices, (1,), sl=95), vectorbt(prices, (1,), sl_stop=0.05))
    assert found == [("price", "level", None, 19)]


def test_warm_up():
    """backtesting.py waits until every declared indicator has a value, even one that no rule needs yet."""
    backtesting = pytest.importorskip("backtesting")

    class Waiting(backtesting.Strategy):
        def init(self):
            self.slow = self.I(lambda: RISING.Close.rolling(10).mean())

        def next(self):
            if len(self.data) - 1 in SCRIPT["buys"]:
                self.buy(size=10)
            elif len(self.data) - 1 in SCRIPT["sells"]:
                self.position.close()

    found = causes(RISING, backtesting.Backtest(RISING, Waiting).run(), vectorbt(RISING, **SCRIPT))
    assert found == [("only_b", "warm_up", "b", 40)]


def test_a_position_left_open():
    script = {"buys": (3, 13), "sells": (7,)}
    left, closed = vectorbt(RISING, **script), backtesting_py(RISING, **script, finalize_trades=True)
    assert causes(RISING, left, closed) == [("timing", "left_open", "a", -2.5)]
    stats = backtesting_py(RISING, **script, commission=0.001)
    charged = vectorbt(RISING, **script, fees=0.001)
    assert causes(RISING, charged, stats) == causes(RISING, charged.trades, stats) == []
    assert causes(RISING, charged, stats["_trades"]) == [("only_a", "left_open", "a", -251.36)]


def test_a_constant_shift_of_time_zone():
    local = RISING.tz_localize("UTC").tz_convert("America/New_York").tz_localize(None)
    found = causes(RISING, backtesting_py(RISING, **SCRIPT), vectorbt(local, **SCRIPT))
    assert found == [("timing", "time_zone", "b", 0)]


def test_slippage_and_a_rate_of_fee():
    a = backtesting_py(RISING, **SCRIPT, commission=0.001)
    found = causes(RISING, a, vectorbt(RISING, **SCRIPT, slippage=0.001, fees=0.002))
    assert [row[:3] for row in found] == [("price", "slippage", "b"), ("fees", "fee_rate", "b")]


@pytest.fixture(scope="module")
def exports():
    """The same trades as each engine exports them. Nautilus decides a bar later, on bars with no gaps."""
    prices = RISING.assign(Close=RISING.Open + 1)
    portfolio = vectorbt(prices, **SCRIPT, fees=0.001)
    trader = nautilus(prices.assign(Close=prices.Open), (4, 14, 24), (8, 18, 28), fee="0.001").trader
    return {
        "backtesting.py": backtesting_py(prices, **SCRIPT, commission=0.001)["_trades"],
        "vectorbt's orders": portfolio.orders.records_readable,
        "vectorbt's trades": portfolio.trades.records_readable,
        "Nautilus's fills": trader.generate_fills_report(),
        "Nautilus's order fills": trader.generate_order_fills_report(),
        "backtrader": backtrader(prices, **SCRIPT).pyfolio.get_pf_items()[2],
    }


def as_a_spreadsheet_saves_it(table):
    """In Germany: semicolons, decimal commas, ten digits, the day first and no seconds."""
    table.to_csv(
        "b.csv",
        sep=";",
        decimal=",",
        float_format="%.10g",
        date_format="%d.%m.%Y %H:%M",
        encoding="utf-8-sig",
        lineterminator="\r\n",
    )
    return "b.csv"


def test_every_export_reads_as_the_same_trades(command, exports):
    exports["backtesting.py"].to_csv("a.csv")
    for name, table in exports.items():
        table.to_csv("b.csv")
        found = command.answer("a.csv", "b.csv")
        assert found["profit"] == {"a": "113.04", "b": "120" if name == "backtrader" else "113.04"}, name
        assert [cause["reason"] for cause in found["causes"]] == ["not_stated"] * (name == "backtrader"), name
        assert (
            explain(book_from(table, name), book_from(exports["backtesting.py"], "a"), {}).same
            == found["same"]
        )
        assert command.answer("a.csv", as_a_spreadsheet_saves_it(table)) == found, name


def test_an_engine_with_no_trades_is_an_empty_table(command):
    results = backtesting_py(RISING, ())["_trades"], vectorbt(RISING, ()).orders.records_readable
    for table in (*results, nautilus(RISING, ()).trader.generate_fills_report()):
        table.to_csv("a.csv")
        assert command.answer("a.csv", "a.csv")["trades"]["a"] == len(book_from(table, "a")) == 0
    assert len(book_from(backtrader(RISING, ()).transactions, "a")) == 0


def test_an_engine_that_was_given_no_dates_numbers_its_bars(command):
    undated = RISING.reset_index(drop=True)
    backtesting_py(undated, **SCRIPT)["_trades"].to_csv("a.csv")
    vectorbt(undated, **SCRIPT).orders.records_readable.to_csv("b.csv")
    vectorbt(RISING, **SCRIPT).orders.records_readable.to_csv("dated.csv")
    RISING.to_csv("bars.csv")
    assert command.answer("a.csv", "b.csv")["same"]
    assert "Pass --data" in command.refusal("a.csv", "dated.csv")
    assert command.answer("a.csv", "dated.csv", "--data", "bars.csv")["same"]
