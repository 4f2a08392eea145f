"""Signals as the arguments of vectorbt's simulator, and its order records as trades.

An order stands on the row of its signal, priced at the next open if that is when it fills. So the
engine tests the entry bar for a stop, and a stop never displaces an exit at the open.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from vectorbt.portfolio.enums import OrderSide, StopEntryPrice

from finazsm.errors import BadInput
from finazsm.language.model import Program
from finazsm.market.bars import Bars, Floats, Ints
from finazsm.runtime.arrays import Bools, Signals, rising
from finazsm.trading.contract import Sizing

SIGNALS = ("long_entries", "short_entries", "long_exits", "short_exits")
SLACK = 2.0**-47  # of the highest price: far above a float's error in a level, and far below a tick
Arguments = dict[str, Any]  # arrays with a column for each asset, and one row or a row for each bar


class PriceTables:
    """Prices in ticks, with a column for each asset."""

    def __init__(self, assets: Sequence[Bars], lag: int) -> None:
        self.assets, self.shape = assets, (len(assets[0]), len(assets))
        self.lag = lag  # bars from a signal to its fill
        self.price = np.full(self.shape, np.nan)  # what an order made at each close would pay
        for column, bars in zip(self.price.T, assets, strict=True):
            column[: len(bars) - lag] = bars.open[1:] if lag else bars.close

    @cached_property
    def bars(self) -> Arguments:
        """Only stops and shares need these."""
        return {
            name: np.stack([getattr(bars, name) for bars in self.assets], axis=1, dtype=np.float64)
            for name in ("open", "high", "low", "close")
        }

    @property
    def close(self) -> Floats:
        return self.bars["close"]

    @cached_property
    def lowest(self) -> int:
        return int(self.bars["low"].min())

    @cached_property
    def highest(self) -> int:
        return int(self.bars["high"].max())


class Orders(NamedTuple):
    program: Program
    arguments: Arguments


class Trades(NamedTuple):
    """Order records in whole ticks, as the engine made them."""

    row: Ints
    asset: Ints
    units: Floats  # negative for a sale
    price: Floats
    stopped: Bools  # by a stop or a target, in the bar of its row


def of(market: PriceTables, program: Program, signals: Sequence[Signals]) -> Orders:
    """Everything but the size, from each asset's signals."""
    *conditions, stop, target = (
        None if each[0] is None else joined([one[:, None] for one in each])
        for each in zip(*signals, strict=True)
    )
    arguments = {name: holds for name, holds in zip(SIGNALS, conditions, strict=True) if holds is not None}
    if program.has_exits:
        arguments |= (
            _trailing(market, program, target) if program.trail else _fixed(market, arguments, stop, target)
        )
    elif program.sizing is Sizing.UNITS:  # the engine obeys every signal, so a repeated one only costs time
        arguments = {name: rising(holds) for name, holds in arguments.items()}
    return Orders(program, arguments)


def joined(columns: Sequence[Any]) -> Any:
    return columns[0] if len(columns) == 1 else np.hstack(columns)


def entering(market: PriceTables, arguments: Arguments) -> Bools:
    """The closes that ask for a position."""
    asked = np.zeros(market.shape, bool)
    for name in SIGNALS[:2]:
        asked |= arguments.get(name, False)
    return asked


def _fixed(market: PriceTables, signals: Arguments, stop: Any, target: Any) -> Arguments:
    """vectorbt takes levels as fractions of a base price. This base makes both levels exact in floats.

    A power of two between the levels divides exactly. Where there is none, both levels have the same
    exponent, and then upper * (lower / upper) rounds back to lower.
    """
    at = np.flatnonzero(entering(market, signals))
    close = market.close.take(at)
    short = signals["short_entries"].take(at) if "short_entries" in signals else False
    loss, gain = (0.0 if distance is None else distance.take(at) for distance in (stop, target))
    lower, upper = close - np.where(short, gain, loss), close + np.where(short, loss, gain)
    power = np.ldexp(0.5, np.frexp(upper)[1])
    base = np.where(power >= lower, power, upper)
    down, up = 1 - lower / base, upper / base - 1
    arguments = {"val_price": market.close.copy(), "stop_entry_price": np.array([[StopEntryPrice.ValPrice]])}
    arguments["val_price"].put(at, base)
    for name, distance, sides in ("sl_stop", stop, (up, down)), ("tp_stop", target, (down, up)):
        if distance is not None:
            arguments[name] = np.full(market.shape, np.nan)
            arguments[name].put(at, np.where(short, *sides))
    return arguments


def _trailing(market: PriceTables, program: Program, target: Any) -> Arguments:
    """Here the base must be the close. Levels are drawn in by a hair, so that an exact touch triggers."""
    trail = program.trail
    assert trail is not None
    if 2 * SLACK * market.highest * trail.denominator >= 1:
        raise BadInput(
            f"vectorbt's trailing stop is a float, which cannot tell ticks apart with a trail of "
            f"{float(trail)} on prices of {market.highest:,} ticks. Give the trail fewer digits, or pass a "
            "smaller --decimals."
        )
    arguments = {"sl_stop": np.array([[float(trail) - SLACK / 4]]), "sl_trail": np.array([[True]])}
    if target is not None:
        arguments["tp_stop"] = (target - SLACK / 2 * market.highest) / market.close
    return arguments


def prices(market: PriceTables, program: Program) -> Arguments:
    """Records do not say which orders were stops, so with stops a signal's price is the next float up."""
    if not program.has_exits:
        return {"price": market.price}
    marked = (market.price.view(np.int64) + 1).view(np.float64)
    return {"price": marked} | market.bars


def trades(market: PriceTables, program: Program, records: Any) -> Trades:
    row, price = records["idx"], records["price"]
    asset = records["col"] if market.shape[1] > 1 else np.zeros_like(row)  # else a column is a candidate
    side = np.where(records["side"] == OrderSide.Buy, 1.0, -1.0)
    stopped = np.zeros(len(records), bool)
    if program.has_exits:
        paid = market.price[row, asset]
        stopped = price != np.nextafter(paid, np.inf)
        if program.trail:  # its level falls between ticks, and the rules round it against the position
            price = side * np.ceil(side * price - SLACK * market.highest)
        price = np.where(stopped, price, paid)
    return Trades(row, asset, side * records["size"], price, stopped)
