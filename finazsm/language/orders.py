"""What a strategy asks for at a close: the side that its rules choose, and the orders that take it there.

A side is 1 for long, -1 for short and 0 for flat. Prices and money are whole ticks.
"""

from enum import StrEnum
from typing import NamedTuple

#: A close's signal is a number below 16: the sum of the weights of the rules that hold there.
WEIGHTS = {"long": 1, "short": 2, "exit_long": 4, "exit_short": 8}
SIGNALS = range(16)

#: The features of a strategy whose orders rest at the engine, and of those the ones that move there.
RESTING = frozenset({"stop", "target", "trail"})
MOVING = frozenset({"trail"})


def next_side(signal: int, side: int) -> int:
    """The side to hold after a close with that signal, for a position that is now on `side`."""
    long, short, exit_long, exit_short = (signal & weight for weight in WEIGHTS.values())
    if long and not (short or exit_long):
        return 1
    if short and not (long or exit_short):
        return -1
    return 0 if (exit_long if side > 0 else exit_short) else side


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
