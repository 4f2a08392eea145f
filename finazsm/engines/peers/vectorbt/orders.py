"""Signals as the arguments of vectorbt's simulator, and its order records as trades.

An order stands on the row of its signal, priced at the next open if that is when it fills. So the
engine tests the entry bar for a stop, and a stop never displaces an exit at the open.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from vectorbt.portfolio.enums import OrderSide, StopEntryPrice

from finazsm.engines.peers.vectorbt.tables import Arguments, PriceTables
from finazsm.errors import BadInput
from finazsm.language.model import Program
from finazsm.language.orders import MOST_LOTS, WEIGHTS
from finazsm.language.tree import Node
from finazsm.market.bars import Floats, Ints
from finazsm.runtime.arrays import Bools, Features, rising
from finazsm.runtime.market_arrays import Signals, whole_distance
from finazsm.trading.contract import TIE, Sizing

SIGNALS = ("long_entries", "short_entries", "long_exits", "short_exits")
SIDES = np.where(np.arange(len(OrderSide)) == OrderSide.Buy, 1.0, -1.0)
RESIZE = 16  # its weight in a signal, beside the rules' WEIGHTS
SLACK = 2.0**-47  # of the highest price: far above a float's error in a level, and far below a tick


class Orders(NamedTuple):
    program: Program
    arguments: Arguments  # with `by_targets`, only `signals`: the sum of the weights of what holds
    size: Floats | None = None  # a formula's values: whole lots, or shares of equity
    priority: Floats | None = None


class Trades(NamedTuple):
    """Order records in whole ticks, as the engine made them."""

    row: Ints
    asset: Ints
    units: Floats  # negative for a sale
    price: Floats
    stopped: Bools  # by a stop or a target, in the bar of its row


def by_targets(program: Program) -> bool:
    """Whether it needs weights.py and the simulator of orders, and not that of signals."""
    return bool(program.formulas.resize or program.max_positions)


def of(market: PriceTables, program: Program, features: Sequence[Features]) -> Orders:
    """Everything but a size that is fixed or depends on the trades."""
    signals, formulas = market.arrays.signals(program, features, distances=False), program.formulas

    def lines(node: Node | None) -> Any:
        return node and [own[node] for own in market.arrays.lines([node], features)]

    size: Any = formulas.size and market.table(lines(formulas.size), np.nan)
    if formulas.size and program.sizing is Sizing.UNITS:
        size = np.where(size > 0, np.floor(np.minimum(size / float(program.lot) + TIE, MOST_LOTS)), 0.0)
    if by_targets(program):
        resize = lines(formulas.resize) or [None] * len(signals)
        summed = market.arrays.table(list(map(_summed, signals, resize)), np.uint8(0))
        priority = formulas.priority and market.arrays.table(lines(formulas.priority), np.nan)
        return Orders(program, {"signals": summed}, size, priority)
    each = zip(SIGNALS, zip(*signals, strict=True), strict=False)
    arguments = {name: market.table(holds, False) for name, holds in each if holds[0] is not None}
    if program.trail:
        arguments |= _trailing(market, program, lines(program.rules.target))
    elif program.has_exits:
        arguments |= _fixed(market, signals, *map(lines, program.rules[4:]))
    elif program.sizing is Sizing.UNITS and size is None:  # every signal is obeyed, so repeats only cost time
        arguments = {name: rising(holds) for name, holds in arguments.items()}
    return Orders(program, arguments, size)


def _summed(signals: Signals, resize: Bools | None) -> Any:
    """No position is open before the first decision, so `resize` may hold there."""
    weighted = zip((*signals[:4], resize), (*WEIGHTS.values(), RESIZE), strict=True)
    return sum(holds.view(np.uint8) * np.uint8(weight) for holds, weight in weighted if holds is not None)


def joined(columns: Sequence[Any]) -> Any:
    return columns[0] if len(columns) == 1 else np.hstack(columns)


def entering(market: PriceTables, arguments: Arguments) -> Bools:
    """The closes that ask for a position."""
    asked = np.zeros(market.shape, bool)
    for name in SIGNALS[:2]:
        asked |= arguments.get(name, False)
    return asked


def _fixed(market: PriceTables, signals: Sequence[Signals], stops: Any, targets: Any) -> Arguments:
    """vectorbt takes levels as fractions of a base price. This base makes both levels exact in floats.

    A power of two between the levels divides exactly. Where there is none, both levels have the same
    exponent, and then upper * (lower / upper) rounds back to lower.
    """
    sides = [[holds for holds in own[:2] if holds is not None] for own in signals]
    entries = [(one if not other else one | other[0]).nonzero()[0] for one, *other in sides]

    def at_entries(lines: Sequence[Any]) -> Any:
        return np.concatenate([line[own] for line, own in zip(lines, entries, strict=True)])

    rows = [own if rows is None else rows[own] for own, rows in zip(entries, market.arrays.rows, strict=True)]
    at = np.concatenate([own * len(rows) + asset for asset, own in enumerate(rows)])
    close, short = (
        market.close.take(at),
        signals[0].short is not None and at_entries([x.short for x in signals]),
    )
    loss, gain = (whole_distance(at_entries(lines)) if lines else 0.0 for lines in (stops, targets))
    lower, upper = close - np.where(short, gain, loss), close + np.where(short, loss, gain)
    power = np.ldexp(0.5, np.frexp(upper)[1])
    base = np.where(power >= lower, power, upper)
    down, up = 1 - lower / base, upper / base - 1
    arguments = {"val_price": market.close.copy(), "stop_entry_price": np.array([[StopEntryPrice.ValPrice]])}
    arguments["val_price"].put(at, base)
    for name, lines, levels in ("sl_stop", stops, (up, down)), ("tp_stop", targets, (down, up)):
        if lines:
            arguments[name] = np.zeros(market.shape)  # which is read only where a position opens
            arguments[name].put(at, np.where(short, *levels))
    return arguments


def _trailing(market: PriceTables, program: Program, targets: Any) -> Arguments:
    """Here the base must be the close. Levels are drawn in by a hair, so that an exact touch triggers."""
    trail, highest = program.trail, market.extremes[1]
    assert trail is not None
    if 2 * SLACK * highest * trail.denominator >= 1:
        raise BadInput(
            f"vectorbt's trailing stop is a float, which cannot tell ticks apart with a trail of "
            f"{float(trail)} on prices of {highest:,} ticks. Give the trail fewer digits, or pass a "
            "smaller --decimals."
        )
    arguments = {"sl_stop": np.array([[float(trail) - SLACK / 4]]), "sl_trail": np.array([[True]])}
    if targets:
        distance = whole_distance(market.table(targets, np.nan))
        arguments["tp_stop"] = (distance - SLACK / 2 * highest) / market.close
    return arguments


def prices(market: PriceTables, program: Program) -> Arguments:
    return market.for_stops if program.has_exits else {"price": market.price}


def trades(market: PriceTables, program: Program, records: Any) -> Trades:
    row, price = records["idx"], records["price"]
    asset = records["col"] if market.shape[1] > 1 else np.zeros(len(row), np.int64)  # else it is a candidate
    side = SIDES.take(records["side"])
    stopped = np.zeros(len(records), bool)
    if program.has_exits:
        paid = market.price[row, asset]
        stopped = price != np.nextafter(paid, np.inf)
        if program.trail:  # its level falls between ticks, and the rules round it against the position
            price = side * np.ceil(side * price - SLACK * market.extremes[1])
        price = np.where(stopped, price, paid)
    return Trades(row, asset, side * records["size"], price, stopped)
