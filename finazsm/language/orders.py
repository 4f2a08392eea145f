"""What a strategy asks for at a close: the side that its rules choose, and the orders that take it there.

A side is 1 for long, -1 for short and 0 for flat. Prices are whole ticks, quantities whole lots, and money
is whole ticks times lots.
"""

from enum import StrEnum
from math import ceil, floor
from typing import NamedTuple

from finazsm.trading.contract import TIE

#: A close's signal is a number below 16: the sum of the weights of the rules that hold there.
WEIGHTS = {"long": 1, "short": 2, "exit_long": 4, "exit_short": 8}
SIGNALS = range(16)

#: The features of a strategy whose orders rest at the engine, and of those the ones that move there.
RESTING = frozenset({"stop", "target", "trail", "stop_price", "target_price", "stop_entry", "limit_entry"})
MOVING = frozenset({"trail", "stop_price", "target_price"})
HIGHEST_LEVEL = 2**62  # past any price, and within 64 bits
MOST_LOTS = 2**53  # the last whole number before floats begin to skip some


def next_side(signal: int, side: int) -> int:
    """The side to hold after a close with that signal, for a position that is now on `side`."""
    long, short, exit_long, exit_short = (signal & weight for weight in WEIGHTS.values())
    if long and not (short or exit_long):
        return 1
    if short and not (long or exit_short):
        return -1
    return 0 if (exit_long if side > 0 else exit_short) else side


def level(ticks: float, up: bool) -> int:
    """A formula's value as the level of an order. 0 is no level."""
    if not ticks > 0:
        return 0
    if ticks >= HIGHEST_LEVEL:
        return HIGHEST_LEVEL
    return ceil(ticks - TIE) if up else floor(ticks + TIE)


def whole_lots(lots: float) -> int:
    """A formula's value as a size."""
    return floor(min(lots + TIE, MOST_LOTS)) if lots > 0 else 0


class EntryType(StrEnum):
    STOP = "stop"
    LIMIT = "limit"


class EntryOrder(NamedTuple):
    """Rests at the engine for one bar. Of two that go out together, one cancels the other."""

    type: EntryType
    units: int  # to buy, or if negative to sell, with those of a position that it reverses
    level: int  # above 0


class ExitType(StrEnum):
    STOP = "stop"
    TARGET = "target"


class ExitOrder(NamedTuple):
    """Rests at the engine, and closes the whole position in a bar that reaches its level."""

    type: ExitType
    level: int  # above 0


class MarketOrder(NamedTuple):
    """Fills at the next open, or at this close under `same_close`."""

    units: int  # to buy, or if negative to sell
    exits: tuple[ExitOrder, ...] = ()  # live once this has filled; the stop first. One cancels the other
    cash: int = 0  # in place of `units`: buy as many as this pays for at the price of the fill
