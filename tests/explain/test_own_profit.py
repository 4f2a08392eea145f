"""Seeded scripts with fees, shorts, multipliers and an open trade: our profit is each engine's own."""

import json
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from finazsm.errors import BadInput
from finazsm.explain.book import Book
from finazsm.explain.explain import explain
from finazsm.explain.sources.options import TableOptions
from finazsm.explain.sources.results import book_from

pytestmark = [pytest.mark.engine, pytest.mark.filterwarnings("ignore")]
seeded = pytest.mark.parametrize("seed", range(6))
DAYS = 40


def script(seed):
    """Prices, and the position wanted after each bar. It scales, flips, goes flat and ends open."""
    random = np.random.default_rng(seed)
    close = np.round(1000 + random.normal(0, 8, DAYS).cumsum(), 2)
    opens = np.round(close + random.normal(0, 3, DAYS), 2)
    columns = {"Open": opens, "High": np.maximum(opens, close) + 1, "Low": np.minimum(opens, close) - 1}
    prices = pd.DataFrame(
        columns | {"Close": close, "Volume": 1e6}, pd.bdate_range("2024-01-01", periods=DAYS)
    )
    wanted = np.repeat([0, 3, -2, *random.integers(-5, 6, 5), *[random.choice([-4, 7])] * 2], DAYS // 10)
    return SimpleNamespace(
        prices=prices,
        wanted=wanted,
        orders=np.diff(wanted, prepend=0).tolist(),
        fee=float(random.choice([0.0005, 0.001, 0.002])),
        multiplier=int(random.choice([5, 20, 50])),
    )


def assert_profit(result, own, within=1e-6, reconciled=True, **named):
    book = book_from(result, "result", **named)
    assert len(book) >= 3
    assert book.fee.any()
    assert book.reconciled == reconciled
    assert float(explain(book, Book.empty("none"), {}).profit[0]) == pytest.approx(own, abs=within)
    return book


def backtesting_py(case, kind, **settings):
    backtesting = pytest.importorskip("backtesting")

    class Scripted(backtesting.Strategy):
        def init(self):
            pass

        def next(self):
            if size := case.orders[len(self.data) - 1]:
                (self.buy if size > 0 else self.sell)(size=abs(size) * case.units)

    return kind(case.prices, Scripted, cash=1e6, **settings).run()


@seeded
def test_backtesting_py(seed):
    case, kind = script(seed), pytest.importorskip("backtesting").Backtest
    case.units = 1
    commission = [case.fee, (1.5, case.fee), -case.fee][seed % 3]
    stats = backtesting_py(case, kind, commission=commission, finalize_trades=seed == 3)
    assert_profit(stats, stats["Equity Final [$]"] - 1e6)


@seeded
def test_fractional_backtesting_py(seed):
    case, kind = script(seed), pytest.importorskip("backtesting.lib").FractionalBacktest
    case.units = 12_345_678
    if seed == 0:  # with no closed trade, nothing in the result tells the unit
        case.orders = [abs(size) for size in case.orders]
    stats = backtesting_py(case, kind, commission=case.fee)
    book = assert_profit(stats, stats["Equity Final [$]"] - 1e6, last_close=case.prices.Close.iloc[-1])
    assert set(book.price.round(6)) <= set(case.prices.Open)


@seeded
def test_vectorbt(seed):
    vbt, cases = pytest.importorskip("vectorbt"), {(20, "AA"): script(seed), (50, "AA"): script(seed + 9)}
    close = pd.DataFrame({label: case.prices.Close for label, case in cases.items()})
    size = np.column_stack([case.orders for case in cases.values()]) * 1.25
    portfolio = vbt.Portfolio.from_orders(
        close, size, fees=0.001, fixed_fees=0.5, slippage=0.001, init_cash=1e6
    )
    own = portfolio.final_value().sum() - 2e6
    assert len(assert_profit(portfolio, own).traded) == 2
    for trades in (portfolio.trades, portfolio.positions, portfolio.trades.records, portfolio.trades.values):
        assert_profit(trades, own)
    raw, readable = (book_from(own, "orders") for own in (portfolio.order_records, portfolio.orders))
    assert np.array_equal([raw.units, raw.price, raw.fee], [readable.units, readable.price, readable.fee])


@seeded
def test_backtrader(seed):
    bt, case = pytest.importorskip("backtrader"), script(seed)

    class Scripted(bt.Strategy):
        def next(self):
            if case.orders[len(self) - 1]:
                self.order_target_size(target=int(case.wanted[len(self) - 1]))

    cerebro = bt.Cerebro(stdstats=False)
    cerebro.adddata(bt.feeds.PandasData(dataname=case.prices), name="ES")
    cerebro.addstrategy(Scripted)
    cerebro.addanalyzer(bt.analyzers.Transactions)
    cerebro.broker.setcash(1e6)
    futures = {"commission": 2.5, "margin": 2000, "mult": case.multiplier}
    cerebro.broker.setcommission(**futures if seed % 2 else {"commission": case.fee, "interest": 0.05})
    strategies = cerebro.run()
    analyzers = strategies[0].analyzers
    for result in (cerebro, strategies, strategies[0], analyzers, analyzers.transactions):
        assert_profit(result, cerebro.broker.getvalue() - 1e6)
    assert not book_from(analyzers.transactions.get_analysis(), "analysis").states_fees


def nautilus(case, rust, inverse):
    """The engine after its run, and the change in its account's value."""
    from nautilus_trader.core import nautilus_pyo3 as nt

    if rust and not hasattr(nt, "FeeModel"):
        pytest.skip("this release of Nautilus has no Rust engine")
    if not rust:
        from nautilus_trader import config, model
        from nautilus_trader.backtest import engine
        from nautilus_trader.model import enums, instruments
        from nautilus_trader.trading import strategy

        nt = SimpleNamespace(
            **{
                k: v
                for m in (model, config, enums, instruments, engine, strategy)
                for k, v in vars(m).items()
            }
        )
    usd, btc = map(nt.Currency.from_str, ("USD", "BTC"))
    money, name = btc if inverse else usd, nt.InstrumentId.from_str("BTCUSD.SIM")
    kind, lot = nt.BarType.from_str(f"{name}-1-DAY-LAST-EXTERNAL"), 100 if inverse else 1
    instrument = nt.CryptoPerpetual(
        *(name, name.symbol, btc, usd, money, inverse, 2, 0, nt.Price(0.01, 2), nt.Quantity.from_int(1)),
        ts_event=0,
        ts_init=0,
        multiplier=nt.Quantity.from_int(case.multiplier),
        maker_fee=Decimal(str(case.fee)),
        taker_fee=Decimal(str(case.fee)),
    )

    class Scripted(nt.Strategy):
        def on_start(self):
            self.subscribe_bars(kind)

        def on_bar(self, bar):
            if size := case.orders[case.prices.index.get_loc(pd.Timestamp(bar.ts_event))]:
                side = nt.OrderSide.BUY if size > 0 else nt.OrderSide.SELL
                self.submit_order(
                    self.order_factory.market(name, side, nt.Quantity.from_int(abs(size) * lot))
                )

    logging = (nt.LoggerConfig if rust else nt.LoggingConfig)(bypass_logging=True)
    engine = nt.BacktestEngine(nt.BacktestEngineConfig(logging=logging, run_analysis=False))
    engine.add_venue(name.venue, nt.OmsType.NETTING, nt.AccountType.MARGIN, [nt.Money(10**6, money)])
    engine.add_instrument(instrument)
    volume = nt.Quantity.from_int(10**6)
    rows = [(row[1:5], row[0].value) for row in case.prices.itertuples()]
    engine.add_data([nt.Bar(kind, *(nt.Price(x, 2) for x in ohlc), volume, at, at) for ohlc, at in rows])
    engine.add_strategy(Scripted(nt.StrategyConfig()))
    engine.run()
    (held,) = engine.cache.positions_open()
    balance = engine.cache.account_for_venue(name.venue).balance_total(money)
    return engine, float(balance) - 10**6 + float(
        held.unrealized_pnl(nt.Price(case.prices.Close.iloc[-1], 2))
    )


@seeded
@pytest.mark.parametrize("rust", [False, True])
def test_nautilus(seed, rust):
    inverse = seed % 2 == 1
    engine, own = nautilus(script(seed), rust, inverse)
    assert_profit(engine, own, 1e-6 if inverse else 0.05)
    engine.dispose()


@seeded
def test_bt(seed):
    bt, case = pytest.importorskip("bt"), script(seed)

    class Scripted(bt.Algo):
        def __call__(self, target):
            if size := case.orders[case.prices.index.get_loc(target.now)]:
                target["ES"].transact(size)
            return True

    prices = case.prices[["Close"]].set_axis(["ES"], axis=1)
    strategy = bt.Strategy("s", [Scripted()], [bt.Security("ES", multiplier=case.multiplier)])
    spread = {"bidoffer": prices * 0 + 0.5} if seed % 2 else None
    test = bt.Backtest(
        strategy, prices, commissions=lambda q, p: 1 + abs(q) * p * case.fee, additional_data=spread
    )
    result = bt.run(test, progress_bar=False)
    for returned in (result, test):
        assert_profit(returned, test.strategy.values.iloc[-1] - test.initial_capital)
    table = book_from(result.get_transactions(), "transactions")
    assert (table.units.tolist(), table.states_fees) == ([size for size in case.orders if size], False)


def zipline_runs():
    """What zipline-reloaded 3.2.1 returned for `script`: its columns, with each asset as a plain object."""
    text = (Path(__file__).parent / "zipline-runs.json").read_text()
    runs = json.loads(
        text, object_hook=lambda own: SimpleNamespace(**own) if "price_multiplier" in own else own
    )
    return [pd.DataFrame(run) for run in runs]


def test_zipline():
    for days in zipline_runs():
        assert_profit(days, days["portfolio_value"].iloc[-1] - 1e6)


def test_an_engines_profit_that_its_fills_do_not_give_is_refused():
    days = zipline_runs()[0]
    own = days["pnl"].sum()
    days.loc[5, "pnl"] += 25  # a dividend
    with pytest.raises(BadInput, match=r"its engine's profit is .* pass --table-columns profit=-"):
        book_from(days, "result")
    assert_profit(days, own, reconciled=False, options=TableOptions.parse("profit=-"))
