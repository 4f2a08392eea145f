"""Each peer on a drill as a newcomer would write it: its default settings, and its own stops and sizes.

A function takes a drill's `Task`, and returns rows of bar, signed units and price. Nothing of finazsm's
adapters is used.
"""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

SIDES = {"long": [1], "short": [-1], "both": [1, -1], "exit": [0], "": []}


@dataclass
class Task:
    name: str
    kind: str  # the drill's strategy in catalog/drills.toml
    frame: pd.DataFrame
    wanted: list[list[int]]  # at each close, the sides asked for
    cash: int

    @classmethod
    def of(cls, drill):
        prices, signals = zip(*(row.partition(" ")[::2] for row in drill.bars), strict=True)
        dates = pd.date_range("2024-01-01", periods=len(prices), unit="ns")
        frame = pd.DataFrame([one.split("/") for one in prices], dates, ["open", "high", "low", "close"])
        kind = drill.strategy.id.removeprefix("drill-")
        cash = 10_000 if kind in ("share", "all-in") else 1_000_000
        return cls(
            drill.name, kind, frame.astype(float).assign(volume=1e6), [SIDES[s] for s in signals], cash
        )

    def orders(self, bar, held):
        """The side and the signed units of each order at that close."""
        return [(side, 100 * side - held) for side in self.wanted[bar] if side != np.sign(held)]

    def signal(self, side):
        return pd.Series([side in sides for sides in self.wanted], self.frame.index)

    def level(self, bar, ticks):
        return self.frame.close.iloc[bar] + ticks


def backtrader(task):
    import backtrader as bt

    rows = []

    class Plain(bt.Strategy):
        def notify_order(self, order):
            if order.status == order.Completed:
                rows.append((len(self) - 1, order.executed.size, order.executed.price))

        def next(self):
            bar = len(self) - 1
            for side, units in task.orders(bar, self.position.size):
                send, back = (self.buy, self.sell) if units > 0 else (self.sell, self.buy)
                bracket = self.buy_bracket if units > 0 else self.sell_bracket
                behind, ahead, size = task.level(bar, -5 * side), task.level(bar, 5 * side), abs(units)
                if side and task.kind == "bracket":
                    bracket(size=size, exectype=bt.Order.Market, stopprice=behind, limitprice=ahead)
                elif task.kind == "guarded-entry":
                    bracket(
                        size=size, exectype=bt.Order.Stop, price=ahead, stopprice=ahead - 3, limitprice=999
                    )
                elif task.kind == "stop-entry":
                    send(size=size, exectype=bt.Order.Stop, price=ahead)
                elif task.kind == "limit-entry":
                    send(size=size, exectype=bt.Order.Limit, price=behind)
                elif task.kind == "share":
                    self.order_target_percent(target=0.5)
                else:
                    send(size=size)
                    if task.kind == "trail":
                        back(size=size, exectype=bt.Order.StopTrail, trailpercent=0.1)

    cerebro = bt.Cerebro()
    cerebro.broker.setcash(task.cash)
    cerebro.adddata(bt.feeds.PandasData(dataname=task.frame))
    cerebro.addstrategy(Plain)
    cerebro.run()
    return rows


def backtesting_py(task):
    import backtesting

    lead = int(task.name != "first bar")  # the other drills decide at their first close too

    class Plain(backtesting.Strategy):
        def init(self):
            pass

        def next(self):
            bar = len(self.data) - 1 - lead
            for side, units in task.orders(bar, self.position.size):
                behind, ahead = task.level(bar, -5 * side), task.level(bar, 5 * side)
                terms = {
                    "bracket": {"sl": behind, "tp": ahead},
                    "guarded-entry": {"stop": ahead, "sl": ahead - 3},
                    "stop-entry": {"stop": ahead},
                    "limit-entry": {"limit": behind},
                    "share": {"size": 0.5},
                }.get(task.kind, {})
                if side:
                    (self.buy if units > 0 else self.sell)(**{"size": abs(units)} | terms)
                else:
                    self.position.close()

    before = task.frame[:lead].shift(-1, freq="D")
    frame = pd.concat([before, task.frame]).rename(columns=str.title)
    done = backtesting.Backtest(frame, Plain, cash=task.cash).run()._strategy
    legs = [(one.entry_bar, one.size, one.entry_price) for one in (*done.closed_trades, *done.trades)]
    legs += [(one.exit_bar, -one.size, one.exit_price) for one in done.closed_trades]
    return [(bar - lead, units, price) for bar, units, price in sorted(legs, key=lambda leg: leg[0])]


def vectorbt(task):
    """But for the drill of the market order, signals are moved on a bar and priced at the open."""
    import vectorbt as vbt

    frame, lag = task.frame, int(task.name != "market order")
    long, short, leave = (task.signal(side).shift(lag, fill_value=False) for side in (1, -1, 0))
    terms = {
        "bracket": {"sl_stop": 0.05, "tp_stop": 0.05},
        "trail": {"sl_stop": 0.1, "sl_trail": True},
        "share": {"size": 0.5, "size_type": "percent"},
    }.get(task.kind, {})
    terms = {"size": 100, "init_cash": task.cash} | ({"price": frame.open} if lag else {}) | terms
    prices = {name: frame[name] for name in ("open", "high", "low")}
    records = vbt.Portfolio.from_signals(
        frame.close, long, leave, short, leave, **prices, **terms
    ).order_records
    return [(one["idx"], one["size"] * (1 - 2 * one["side"]), one["price"]) for one in records]


def raptorbt(task):
    """But for the drill of the market order, it fills at the next open. A run trades one side."""
    from finazsm.engines.peers.raptorbt.engine import raptorbt  # which keeps it off the network

    timing = {} if task.name == "market order" else {"fill_timing": "next_bar_open"}
    config, side = raptorbt.BacktestConfig(initial_capital=task.cash, fees=0.0, **timing), task.wanted[0][0]
    if task.kind.endswith("entry"):
        return _raptorbt_entries(raptorbt.KernelSession(config=config), task)
    if task.kind == "bracket":
        config.set_fixed_stop(0.05)
        config.set_fixed_target(0.05)
    if task.kind == "trail":
        config.set_trailing_stop(0.1)
    share = 0.5 if task.kind == "share" else 100 * task.level(0, 0) / task.cash
    trades = raptorbt.run_single_backtest(
        task.frame.index.to_numpy().astype(np.int64),
        *(column.to_numpy().copy() for _, column in task.frame.items()),
        task.signal(side).to_numpy().copy(),
        (task.signal(0) | task.signal(-side)).to_numpy().copy(),
        direction=side,
        config=config,
        position_sizes=np.full(len(task.frame), share),
    ).trades()
    rows = []
    for one in trades:
        units = side * (one.size if task.kind in ("share", "all-in") else 100)
        rows.append((one.entry_idx, units, one.entry_price))
        if one.exit_reason != "EndOfData" or task.name == "last bar":
            rows.append((one.exit_idx, -units, one.exit_price))
    return rows


def _raptorbt_entries(session, task):
    kind, price, ticks = {
        "stop-entry": ("stop_market", "trigger_price", 5),
        "limit-entry": ("limit", "limit_price", -5),
    }[task.kind]
    rows = []
    for bar, (date, prices) in enumerate(task.frame.iterrows()):
        for event in session.step(bar, date.value, *prices):
            if sign := {"entered": 1, "exited": -1}.get(event.kind):
                rows.append((bar, sign * event.direction * event.size, event.price))
        for side, units in task.orders(bar, sum(row[1] for row in rows)):
            terms = {"units": abs(units), price: task.level(bar, ticks * side)}
            session.submit_order("buy" if side > 0 else "sell", kind, bar, 0, f"{bar} {side}", **terms)
    return rows


def ml4t(task):
    """Shorts are allowed where a drill needs them and does not ask about them."""
    import polars as pl
    from ml4t.backtest import BacktestConfig, DataFeed, Engine, Strategy
    from ml4t.backtest.risk import RuleChain, StopLoss, TakeProfit, TrailingStop
    from ml4t.backtest.types import OrderSide, OrderType

    dates = task.frame.index

    class Plain(Strategy):
        def on_start(self, broker):
            if task.kind == "bracket":
                broker.set_position_rules(RuleChain([StopLoss(0.05), TakeProfit(0.05)]))
            if task.kind == "trail":
                broker.set_position_rules(TrailingStop(0.1))

        def on_data(self, timestamp, data, context, broker):
            bar, held = dates.get_loc(timestamp), broker.get_position("A")
            for side, units in task.orders(bar, held.quantity if held else 0):
                terms = {
                    "stop-entry": {"order_type": OrderType.STOP, "stop_price": task.level(bar, 5 * side)},
                    "limit-entry": {"order_type": OrderType.LIMIT, "limit_price": task.level(bar, -5 * side)},
                }.get(task.kind, {})
                if task.kind == "share":
                    broker.order_target_percent("A", 0.5)
                else:
                    broker.submit_order("A", units, **terms)

    columns = {name: column.to_numpy() for name, column in task.frame.items()}
    prices = pl.DataFrame({"timestamp": dates.to_numpy().astype("datetime64[us]"), "asset": "A"} | columns)
    shorts = {"allow_short_selling": True} if task.signal(-1).any() and task.name != "short sale" else {}
    fills = (
        Engine(DataFeed(prices_df=prices), Plain(), BacktestConfig(initial_cash=task.cash, **shorts))
        .run()
        .fills
    )
    return [
        (
            dates.get_loc(one.timestamp),
            one.quantity if one.side is OrderSide.BUY else -one.quantity,
            one.price,
        )
        for one in fills
    ]


def nautilus(task):
    """Its Cython engine on bars alone, with a margin account."""
    from nautilus_trader.backtest.config import BacktestEngineConfig
    from nautilus_trader.backtest.engine import BacktestEngine
    from nautilus_trader.common.config import LoggingConfig
    from nautilus_trader.model.currencies import USD
    from nautilus_trader.model.data import Bar, BarType
    from nautilus_trader.model.enums import AccountType, OmsType, OrderSide, TrailingOffsetType
    from nautilus_trader.model.identifiers import InstrumentId
    from nautilus_trader.model.instruments import Equity
    from nautilus_trader.model.objects import Money, Price, Quantity
    from nautilus_trader.trading.strategy import Strategy

    id, kind = InstrumentId.from_str("A.SIM"), BarType.from_str("A.SIM-1-DAY-LAST-EXTERNAL")
    stamps, rows = task.frame.index.to_numpy().astype(np.int64).tolist(), []

    class Plain(Strategy):
        def on_start(self):
            self.subscribe_bars(kind)

        def on_order_filled(self, fill):
            units = fill.last_qty.as_double() * (1 if fill.is_buy else -1)
            rows.append((stamps.index(fill.ts_event), units, fill.last_px.as_double()))

        def on_bar(self, given):
            bar, make = stamps.index(given.ts_event), self.order_factory
            for side, units in task.orders(bar, sum(row[1] for row in rows)):
                order = id, OrderSide.BUY if units > 0 else OrderSide.SELL, Quantity(abs(units), 0)
                behind, ahead = (Price(task.level(bar, ticks * side), 0) for ticks in (-5, 5))
                if side and task.kind == "bracket":
                    self.submit_order_list(make.bracket(*order, sl_trigger_price=behind, tp_price=ahead))
                elif task.kind == "stop-entry":
                    self.submit_order(make.stop_market(*order, ahead))
                elif task.kind == "limit-entry":
                    self.submit_order(make.limit(*order, behind))
                else:
                    self.submit_order(make.market(*order))
                if task.kind == "trail":
                    terms = {
                        "trailing_offset_type": TrailingOffsetType.BASIS_POINTS,
                        "trailing_offset": Decimal(1000),
                    }
                    self.submit_order(make.trailing_stop_market(id, OrderSide.SELL, order[2], **terms))

    engine = BacktestEngine(
        BacktestEngineConfig(logging=LoggingConfig(bypass_logging=True), run_analysis=False)
    )
    engine.add_venue(
        id.venue, OmsType.NETTING, AccountType.MARGIN, [Money(task.cash, USD)], base_currency=USD
    )
    engine.add_instrument(Equity(id, id.symbol, USD, 0, Price(1, 0), Quantity(1, 0), 0, 0))
    engine.add_data(
        [
            Bar(kind, *(Price(one, 0) for one in prices), Quantity(volume, 0), stamp, stamp)
            for stamp, (*prices, volume) in zip(stamps, task.frame.to_numpy(), strict=True)
        ]
    )
    engine.add_strategy(Plain())
    engine.run()
    engine.dispose()
    return rows


def bt(task):
    """Weights on the closes."""
    import bt

    weights = pd.DataFrame({"A": [sides[0] if sides else np.nan for sides in task.wanted]}, task.frame.index)
    weights = weights.dropna() * {"share": 0.5}.get(task.kind, 10_000 / task.cash)
    strategy = bt.Strategy("plain", [bt.algos.WeighTarget(weights), bt.algos.Rebalance()])
    backtest = bt.Backtest(strategy, task.frame.close.to_frame("A"), initial_capital=task.cash)
    backtest.run()
    trades = backtest.strategy.get_transactions()
    return [(task.frame.index.get_loc(date), one.quantity, one.price) for (date, _), one in trades.iterrows()]
