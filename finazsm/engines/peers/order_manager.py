"""What a strategy works out for itself on an event engine: the side to take, its size and its levels.

Whether a level was reached, and at what price, is left to the engine.
"""

from fractions import Fraction
from math import floor
from typing import Any

import numpy as np

from finazsm.engines.peers.rules import AMPLE_CASH, charged
from finazsm.errors import BadInput
from finazsm.language.model import Program
from finazsm.trading.contract import TIE, BothLevels, Execution, Terms
from finazsm.trading.ledger import Fills

# An engine's books are floats. With sums below EXACT, they stay whole numbers even on top of CREDIT.
EXACT, CREDIT = 2**50, 2**52
ON_CREDIT = (
    "It refuses an order that it cannot pay for, so its account holds a credit on top of the strategy's "
    "cash. Sizes leave the credit out."
)
#: The rules that hold at a close, added up, are its signal.
WEIGHTS = {"long": 1, "short": 2, "exit_long": 4, "exit_short": 8}


def _side(signal: int, held: int) -> int:
    long, short, exit_long, exit_short = (signal & weight for weight in WEIGHTS.values())
    if long and not (short or exit_long):
        return 1
    if short and not (long or exit_short):
        return -1
    return 0 if (exit_long if held > 0 else exit_short) else held


#: `SIDES[signal][held]` is the side to take. A side is 0, 1 or -1.
SIDES = {signal: tuple(_side(signal, held) for held in (0, 1, -1)) for signal in range(16)}


def funds(program: Program) -> float:
    """The cash to start with, as ON_CREDIT says."""
    return AMPLE_CASH if program.share is None else float(CREDIT + program.cash)


def too_large(engine: str) -> BadInput:
    return BadInput(
        f"{engine} keeps its books in floating point, and cannot size exactly once the cash or an order "
        f"passes {EXACT:.2g} ticks, as here. Use less cash or a smaller share, or pass fewer --decimals."
    )


def budget(share: Fraction, money: float, engine: str) -> int:
    """The whole ticks that a new position may cost."""
    if abs(money) < EXACT and (ticks := int(money) * share.numerator // share.denominator) < EXACT:
        return max(0, ticks)
    raise too_large(engine)


def applied(program: Program, on_close: bool, units: int, cash: float, decimals: int) -> dict[str, Any]:
    """For `Adapter.applied`, from what is read back from the engine. `cash` is in ticks."""
    execution = Execution.SAME_CLOSE if on_close else Execution.NEXT_OPEN
    size: dict[str, Any] = {"quantity": units}
    if program.share is not None:
        size = {program.sizing.value: program.share, "cash": Fraction(cash) / 10**decimals}
    return {"execution": execution, "both_levels": BothLevels.STOP_FIRST} | size


class Levels:
    """A position's stop and target, in ticks. 0 stands for none, since no price can reach it."""

    def __init__(self, side: int, close: float, stop: Any, target: Any, trail: Fraction | None) -> None:
        """`stop` and `target` are the distances at the deciding close, or None."""
        self.side, self.best, self.trail = side, close, trail
        self.stop, self.target = self._away(stop, -side), self._away(target, side)
        if trail is not None:
            self._follow(trail)

    def _away(self, distance: float | None, sign: int) -> int:
        if distance is None:
            return 0
        return max(0, int(self.best) + sign * floor(min(max(distance + TIE, 1), 2**62)))

    def _follow(self, trail: Fraction) -> None:
        best = int(self.best)
        self.stop = best + self.side * (-best * trail.numerator // trail.denominator)

    def survived(self, high: float, low: float) -> bool:
        """Take in a bar that left the position open, and say whether the stop has moved."""
        if self.trail is None or (high <= self.best if self.side > 0 else low >= self.best):
            return False
        before, self.best = self.stop, high if self.side > 0 else low
        self._follow(self.trail)
        return self.stop != before


def listed(rows: Any, program: Program, terms: Terms, engine: str, portfolio: bool = False) -> Fills:
    """Fills from rows of bar, asset, signed units and price, given in the order of execution."""
    table = np.reshape(rows, (-1, 4))
    if program.share is not None:
        paid = table[:, 2] * table[:, 3]
        if (np.abs(paid) >= 2 * EXACT).any() or (np.abs(program.cash - paid.cumsum()) >= EXACT).any():
            raise too_large(engine)
    if not portfolio:
        return charged(table[:, 0], table[:, 2], table[:, 3], terms)
    bar, symbol, units, price = table[np.lexsort((table[:, 1], table[:, 0]))].T
    return charged(bar, units, price, terms) | {"symbol": symbol.astype(np.int64)}
