"""Each engine's own result as a table of fills or trades, with the profit that the engine gives.

An engine is imported only once one of its objects is in hand.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from finazsm.errors import BadInput
from finazsm.explain.engine_state import EngineState
from finazsm.explain.sources import engine_states

FILL = ["time", "symbol", "size", "price", "fee", "multiplier"]


@dataclass(frozen=True)
class Result:
    """Some fields are functions, because timed work needs none of those."""

    table: Any
    profit: Callable[[], float | None] = lambda: None  # after fees, with open positions at `marks`
    marks: Callable[[], Mapping[str, float]] = dict  # the last price of each symbol
    rounding: float = 0.0  # of the engine's money, at each fill
    inverse: Collection[str] = ()  # the symbols of inverse contracts
    state: Callable[[], EngineState | None] = lambda: None


def _made_by(value: Any, package: str) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)


def result_of(returned: Any, last_close: float | None) -> Result | None:
    """None for anything else, such as a table."""
    if isinstance(returned, pd.Series) and "_trades" in returned.index:
        return _backtesting(returned, last_close)
    if isinstance(returned, pd.DataFrame):
        return _zipline(returned) if {"transactions", "orders", "pnl"} <= set(returned.columns) else None
    first = returned[0] if isinstance(returned, list) and returned else returned
    readers = {"vectorbt": _vectorbt, "nautilus_trader": _nautilus, "backtrader": _backtrader, "bt": _bt}
    for package, read in readers.items():
        if _made_by(first, package) and (first is returned or package == "backtrader"):
            return read(first)
    return _transactions(returned) if isinstance(returned, Mapping) else None


def _backtesting(stats: pd.Series, last_close: float | None) -> Result | None:
    """From its broker, since the table lacks open trades, and before 0.6.5 commissions."""
    if (broker := getattr(stats["_strategy"], "_broker", None)) is None:
        return Result(stats["_trades"])
    # Before 0.4 the commission is a rate, which is inside the entry price.
    fee = broker._commission if callable(broker._commission) else lambda size, price: 0.0
    trades, unit = [*broker.closed_trades, *broker.trades], 1.0
    # FractionalBacktest runs on the prices of a small unit, and converts only its table back.
    if broker.closed_trades and len(stats["_trades"]) == len(broker.closed_trades):
        unit = stats["_trades"]["Size"].iloc[0] / trades[0].size
    elif last_close and abs((parts := last_close / broker.last_price) - round(parts)) < 1e-9 * parts:
        unit = 1 / round(parts)
    size, paid, got, entered, left = (
        np.array([getattr(trade, name) for trade in trades], float)
        for name in ("size", "entry_price", "exit_price", "entry_bar", "exit_bar")
    )
    times, closed = stats["_equity_curve"].index, ~np.isnan(left)
    entry_fee = np.array([fee(*own) for own in zip(size, paid, strict=True)])
    exit_fee = np.array([0 if np.isnan(own[1]) else fee(*own) for own in zip(size, got, strict=True)])
    # A trade that is closed in parts is listed once for each, but paid its entry's fixed fee only once.
    if len(np.unique(entered)) < len(entered) and fee(0, paid[0]):
        again = pd.DataFrame({"bar": entered, "price": paid}).duplicated().to_numpy()
        listed = (size * (np.nan_to_num(got, nan=broker.last_price) - paid) - entry_fee - exit_fee).sum()
        if again.any() and 0 < (extra := _equity_gain(stats) - listed) <= entry_fee[again].sum():
            entry_fee[again] -= extra / again.sum()
    table = {
        "size": size * unit,
        "entry_time": times[entered.astype(int)],
        "entry_bar": entered,
        "entry_price": paid / unit,
        "entry_fee": entry_fee,
        "exit_time": pd.Series(times[np.nan_to_num(left).astype(int)]).where(closed),
        "exit_bar": left,
        "exit_price": got / unit,
        "exit_fee": exit_fee,
    }
    broke = stats["Equity Final [$]"] <= 0  # it then shows 0, whatever its trades lost
    return Result(
        table,
        lambda: None if broke else _equity_gain(stats),
        lambda: {"": broker.last_price / unit},
        state=partial(engine_states.of_backtesting, stats),
    )


def _equity_gain(stats: pd.Series) -> float:
    return stats["Equity Final [$]"] - stats["_equity_curve"]["Equity"].iloc[0]


def _vectorbt(portfolio: Any) -> Result:
    if not hasattr(portfolio, "orders"):  # its orders, trades or positions
        return Result(portfolio.records_readable)
    orders, wrapper = portfolio.order_records, portfolio.wrapper
    symbols = [str(label) for label in wrapper.columns]
    table = {
        "time": wrapper.index[orders["idx"]],
        "bar": orders["idx"],
        "symbol": pd.Index(symbols)[orders["col"]],
        "size": np.where(orders["side"] == 0, 1, -1) * orders["size"],
        "price": orders["price"],
        "fee": orders["fees"],
    }
    return Result(
        table,
        lambda: float(np.sum(portfolio.total_profit())),
        lambda: dict(zip(symbols, pd.DataFrame(portfolio.close).ffill().iloc[-1], strict=True)),
        state=partial(engine_states.of_vectorbt, portfolio),
    )


def _called(value: Any) -> Any:
    """Nautilus's Rust objects have methods where its Cython ones have properties."""
    return value() if callable(value) else value


def _nautilus(engine: Any) -> Result:
    cache = engine.cache
    fills = [
        e for order in cache.orders() for e in _called(order.events) if type(e).__name__ == "OrderFilled"
    ]
    fills.sort(key=lambda fill: fill.ts_event)
    last = {fill.instrument_id: fill.last_px for fill in fills}
    instruments = {key: cache.instrument(key) for key in last}
    rust = not hasattr(engine, "trader")

    def row(fill: Any) -> tuple[Any, ...]:
        own, fee = instruments[fill.instrument_id], fill.commission
        money = own.base_currency if getattr(own, "is_inverse", False) else own.quote_currency
        size = float(fill.last_qty) * (1 if fill.is_buy else -1)
        paid = (0.0, "") if fee is None else (float(fee), fee.currency.code)
        worth = float(getattr(own, "multiplier", 1))
        return fill.ts_event, str(own.id), size, float(fill.last_px), paid[0], worth, money.code, paid[1]

    def price(key: Any) -> Any:
        from nautilus_trader.core import nautilus_pyo3
        from nautilus_trader.model.enums import PriceType

        kinds = nautilus_pyo3.PriceType if rust else PriceType
        known = [cache.price(key, kinds.LAST), cache.price(key, kinds.MID)]
        if rust:  # whose cache takes no price from bars
            from nautilus_trader.core.nautilus_pyo3 import AggregationSource

            types = cache.bar_types(AggregationSource.EXTERNAL, instrument_id=key)
            known.insert(1, next((bar.close for kind in types if (bar := cache.bar(kind))), None))
        return next((own for own in known if own is not None), last[key])

    def profit() -> float | None:
        if (table["currency"] != table["fee_currency"])[table["fee"] != 0].any() or table[
            "currency"
        ].nunique() > 1:
            return None  # it has one profit in each currency
        positions = (*cache.positions(), *cache.position_snapshots())
        realized = [position.realized_pnl for position in positions]
        kept = sum(float(fill.last_qty) for position in positions for fill in _called(position.events))
        if not math.isclose(kept, table["size"].abs().sum()):  # 1.221 forgets a position that was flipped
            accounts = [cache.account_for_venue(venue) for venue in {key.venue for key in last}]
            if any(type(account).__name__ != "MarginAccount" for account in accounts):
                return None  # a cash balance also pays for what is held
            realized = [money for account in accounts for money in account.balances_total().values()]
            realized += [-float(money) for own in accounts for money in own.starting_balances().values()]
        unrealized = [p.unrealized_pnl(price(p.instrument_id)) for p in cache.positions_open()]
        return math.fsum(float(money) for money in (*realized, *unrealized) if money is not None)

    table = pd.DataFrame(map(row, fills), columns=[*FILL, "currency", "fee_currency"])
    table["time"] = pd.to_datetime(table["time"], unit="ns", utc=True)
    inverse = {str(key): own for key, own in instruments.items() if getattr(own, "is_inverse", False)}
    places = [
        (o.base_currency if str(k) in inverse else o.quote_currency).precision for k, o in instruments.items()
    ]
    return Result(
        table,
        profit,
        lambda: {str(key): float(price(key)) for key in last},
        2 * 10.0 ** -min(places, default=0),
        inverse,
    )


def _backtrader(returned: Any) -> Result | None:
    """From the Cerebro, a strategy, an analyzer or the collection of analyzers."""
    if not hasattr(returned, "broker") and hasattr(returned, "getnames"):
        returned = returned[0]
    owner = getattr(returned, "strategy", None) if hasattr(returned, "get_analysis") else returned
    if not hasattr(owner, "broker"):  # an optimisation keeps only what its analyzers found
        return _transactions(returned.get_analysis()) if hasattr(returned, "get_analysis") else None
    cerebro: Any = getattr(owner, "cerebro", owner)
    if not getattr(cerebro, "runningstrats", None):
        raise BadInput("The Cerebro has no strategy that has run in this process. Return cerebro.run().")
    broker = cerebro.broker
    notices = [order for own in cerebro.runningstrats for order in (*own._orders, *own._orderspending)]
    parts = {id(part): (order.data, part) for order in notices for part in order.executed.exbits}.values()
    names = {id(data): data._name or str(at) for at, data in enumerate(cerebro.datas)}
    rows, last = [], {}
    for data, part in parts:
        row = [data.num2date(part.dt, UTC), names[id(data)], part.size, part.price, part.comm]
        rows.append([*row, broker.getcommissioninfo(data).p.mult])
        last[id(data)] = data, rows[-1]
    for data, row in last.values():
        row[4] += broker.d_credit.get(data, 0.0)  # interest on a position that is still open

    def profit() -> float:
        held = [(data, broker.getposition(data)) for data, _ in last.values()]
        gains = [broker.getcommissioninfo(d).profitandloss(p.size, p.price, d.close[0]) for d, p in held]
        return sum(part.pnl - part.comm for _, part in parts) + sum(gains) - sum(broker.d_credit.values())

    table = pd.DataFrame(rows, columns=FILL).sort_values("time", kind="stable")
    return Result(
        table,
        profit,
        lambda: {names[key]: data.close[0] for key, (data, _) in last.items()},
        state=partial(engine_states.of_backtrader, cerebro),
    )


def _transactions(analysis: Mapping[Any, Any]) -> Result | None:
    """What backtrader's Transactions analyzer found, which has no fees."""
    if not any(hasattr(key, "year") or key == "date" for key in analysis):
        return None
    rows = [(time, row) for time, own in analysis.items() if isinstance(own, list) for row in own]
    if not rows or not all(isinstance(row, list) for _, row in rows):
        return None
    columns = "date", "amount", "price", "sid", "symbol", "value"
    return Result(pd.DataFrame([[time, *row] for time, row in rows if time != "date"], columns=columns))


def _flat(column: Iterable[list[Any]]) -> list[Any]:
    return [item for items in column for item in items]


def _zipline(days: pd.DataFrame) -> Result:
    """A transaction has no commission, but its order has the total of all its transactions."""
    fills, units = _flat(days["transactions"]), defaultdict[str, float](float)
    fees = {order["id"]: order["commission"] for order in _flat(days["orders"])}
    for fill in fills:
        units[fill["order_id"]] += fill["amount"]
    rows = []
    for fill in fills:
        asset, order = fill["sid"], fill["order_id"]
        fee = fees.get(order, 0) * fill["amount"] / units[order]
        rows.append((fill["dt"], asset.symbol, fill["amount"], fill["price"], fee, asset.price_multiplier))
    return Result(
        pd.DataFrame(rows, columns=FILL),
        lambda: float(days["pnl"].sum()),
        lambda: {held["sid"].symbol: held["last_sale_price"] for held in days["positions"].iloc[-1]},
    )


def _bt(returned: Any) -> Result:
    """From a Result or a Backtest. It keeps each day's net order for each security."""
    backtests = getattr(returned, "backtest_list", [returned])
    if len(backtests) > 1:
        raise BadInput(f"bt's result has {len(backtests)} backtests. Return one, as result.backtests[NAME].")
    strategy, tables = backtests[0].strategy, []
    for security in strategy.securities:
        size = security.positions.diff().fillna(security.positions).loc[lambda own: own != 0]
        worth, quoted = security.multiplier, security.prices[size.index]
        fee = [security.commission(*own) for own in zip(size, quoted * worth, strict=True)]
        columns = size.index, security.name, size, security.outlays[size.index] / size / worth, fee, worth
        tables.append(pd.DataFrame(dict(zip(FILL, columns, strict=True))))
    return Result(
        pd.concat(tables, ignore_index=True) if tables else {},
        lambda: float(strategy.value - strategy.flows.sum()),
        lambda: {security.name: security.price for security in strategy.securities},
    )
