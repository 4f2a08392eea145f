"""What both of Nautilus's engines are given: the venue's terms, and the limits of its numbers.

One unit of the currency is one tick, so that prices and money are whole numbers whatever the data's
decimals.
"""

from collections.abc import Collection, Iterator, Sequence
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from finazsm.engines.capabilities import ENTRIES
from finazsm.engines.peers.nautilus import before_1_231
from finazsm.language.model import Program
from finazsm.language.orders import MOVING, RESTING
from finazsm.market.bars import Bars, Ints
from finazsm.trading.contract import Execution

LATENCY_NS = 1
NAME = "SIM"
CURRENCY = "TICK"
BALANCE = 10**12
MAX_MONEY = 17 * 10**12  # where Nautilus's Money and Price end
MAX_TICKS = 10**13  # of a position's worth
VOLUME = 32 * 10**12  # of every bar and quote; its Quantity ends at 3.4 × 10^13
MAX_UNITS = VOLUME // 8  # each of a bar's four prices offers a quarter, and a flip is two positions
MAY_WAIT = MOVING | ENTRIES  # orders whose level the close may have reached, which wait for the next open

SETTINGS = (
    "Prices are whole ticks, and volume is enough for any order.",
    "The account is a frozen margin account, and risk checks are bypassed: no order is refused.",
    "Logging, GTD orders, the portfolio's bar_updates and, unless needed, contingent orders are off.",
    "A FeeModel in integers rounds each fee half-even to a tick.",
    "The cache keeps one bar and one quote.",
)


class Setup(NamedTuple):
    """The least machinery that can run some kinds of order."""

    next_open: bool
    quotes: bool  # each bar's open comes first, as a quote
    latency: bool  # it alone holds an order back until that quote; otherwise the strategy waits for it
    bar_execution: bool
    contingent: bool  # for two entry orders, of which one cancels the other within a bar
    entries_at_open: bool  # each is sent on the quote of its bar, since a resting one would miss a gap

    @classmethod
    def of(cls, execution: Execution, features: Collection[str], assets: int) -> "Setup":
        next_open, resting = execution is Execution.NEXT_OPEN, not RESTING.isdisjoint(features)
        # Orders in flight all arrive with the first asset's quote, and have their size by then.
        latency = next_open and assets == 1 and not resting and "cash_share" not in features
        quotes = next_open or not MAY_WAIT.isdisjoint(features)
        entries = not ENTRIES.isdisjoint(features)
        pairs = entries and "short" in features
        return cls(next_open, quotes, latency, resting or not next_open, pairs, entries and before_1_231())

    def options(self) -> dict[str, bool]:
        return {
            "frozen_account": True,
            "support_contingent_orders": self.contingent,
            "support_gtd_orders": False,
            "reject_stop_orders": False,
            "bar_execution": self.bar_execution,
        }


def remarks(execution: Execution, features: Collection[str]) -> Iterator[str]:
    if execution is Execution.NEXT_OPEN:
        yield (
            "Nautilus cannot fill at the next open from bars alone, so finazsm adds a quote at each bar's "
            "open. Handling those quotes is part of Nautilus's time."
        )
    elif not MAY_WAIT.isdisjoint(features):
        yield (
            "An order whose level the close has reached must wait for the next open, so finazsm adds a "
            "quote at each bar's open. Handling those quotes is part of Nautilus's time."
        )
    if not (RESTING - ENTRIES).isdisjoint(features):
        yield (
            "A stop is a reduce-only STOP_MARKET order and a target a reduce-only MARKET_IF_TOUCHED order. "
            "bar_execution is on, and reject_stop_orders off."
        )
    elif execution is Execution.NEXT_OPEN and ENTRIES.isdisjoint(features):
        yield "bar_execution is off, since every order meets a quote."
    if not ENTRIES.isdisjoint(features):
        yield (
            "A stop entry is a STOP_MARKET order and a limit entry a MARKET_IF_TOUCHED order, with "
            "bar_execution on. The strategy cancels it after its bar. Two are an OCO pair."
        )
        if before_1_231():
            yield "This version fills a resting order at its level on a gap, so each goes out at the open."
    if "trail" in features:
        yield "The strategy moves the stop at each close: Nautilus's own trailing stop moves within a bar."
    if "cash_share" in features or "equity_share" in features:
        yield "Nautilus has no order for a share of cash or equity, so the strategy works out the size."
    if "lot" in features:
        yield "One unit of Nautilus's instrument is one lot."


class Turns(NamedTuple):
    """The bars of assets that have their own dates, by stamp and then by asset."""

    asset: Ints
    last: Any  # whether no other bar follows at its stamp
    events: Ints  # the order of all assets' quotes, if there are any, and then all their bars

    @classmethod
    def of(cls, bars: Bars, quotes: bool) -> "Turns":
        numbers = np.concatenate(bars.bar_numbers)
        order = numbers.argsort(kind="stable")
        asset = np.repeat(np.arange(len(bars.assets)), list(map(len, bars.assets)))[order]
        events = np.tile(numbers, 2).argsort(kind="stable") if quotes else order
        return cls(asset, np.diff(numbers[order], append=-1) != 0, events)


def instrument_id(asset: int) -> str:
    return f"ASSET{asset}.{NAME}"


def bar_type(asset: int) -> str:
    """Its step is only a label: Nautilus takes each bar at its own stamp."""
    return f"{instrument_id(asset)}-1-MINUTE-LAST-EXTERNAL"


def interleaved(streams: Sequence[list[Any]], turns: Turns | None) -> list[Any]:
    """One event of each stream in turn, at each stamp at which it has one."""
    if turns:
        return list(map(list(chain.from_iterable(streams)).__getitem__, turns.events.data))
    events = streams[0] * len(streams)
    for place, stream in enumerate(streams):
        events[place :: len(streams)] = stream
    return events


def whole(amount: Any) -> int:
    """A price, quantity or sum of money. Its float can be a last bit off, which `int` would truncate."""
    return round(amount.as_double())


def most_units(price: int, fee_bps: int | Fraction) -> int:
    """A gain or loss beyond its Money, with the fees in and out, would abort the Rust engine's process."""
    worth = min(MAX_TICKS, MAX_MONEY * 10_000 // (10_000 + 2 * fee_bps))
    return min(worth // price, MAX_UNITS)


class WholeTickFees:
    """Mixed into each engine's FeeModel. The built-in ones round floats, differently by version."""

    fee_bps: int | Fraction
    program: Program

    def fee(self, quantity: Any, price: Any) -> int:
        program, units, ticks = self.program, whole(quantity), whole(price)
        if program.fee_per_lot or program.fee_minimum:
            return program.fee(units, ticks, self.fee_bps)
        exact: Any = units * ticks * self.fee_bps  # several times as quick without fractions
        return round(exact, -4) // 10_000  # exact numbers round half-even
