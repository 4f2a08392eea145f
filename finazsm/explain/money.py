"""Floats as the decimals that they stand for, in integers, so that sums of money are exact."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from finazsm.market.bars import Floats, Ints

#: Two numbers this close, relatively, are one number. It is under a tick of the highest price, 10^9 ticks.
DUST = 5e-10
MOST_PLACES = 22
_TENS = np.longdouble(10) ** np.arange(-MOST_PLACES, MOST_PLACES + 1)
_WHOLE_TENS = np.array([10**power for power in range(3 * MOST_PLACES + 20)], object)


@dataclass(frozen=True)
class Digits:
    """Each value is `whole / 10**places`."""

    whole: Ints
    places: Ints

    @classmethod
    def of(cls, values: Floats) -> "Digits":
        """To the 15 digits that a float, or a spreadsheet, is sure of."""
        size = np.where(values == 0, 1, np.abs(values))
        places = np.minimum(14 - np.floor(np.log10(size)).astype(np.int64), MOST_PLACES)
        whole = np.rint(values * _TENS[places + MOST_PLACES]).astype(np.int64)
        short = (whole + 5_000) // 10_000 * 10_000  # a few operations leave their error in the last digit
        whole = np.where(np.abs(whole - short) <= 3, short, whole)
        for step in (8, 4, 2, 1):
            fewer = whole // 10**step
            ends_in_zeros = fewer * 10**step == whole
            whole, places = np.where(ends_in_zeros, fewer, whole), places - step * ends_in_zeros
        return cls(whole, np.where(whole == 0, 0, places))

    @property
    def most(self) -> int:
        return int(self.places.max(initial=0))

    def at(self, places: int, wide: bool) -> np.ndarray:
        """In units of the last of so many places: as Python's own integers if `wide`."""
        shift = places - self.places
        if not wide or (np.abs(self.whole) * 10.0**shift).max(initial=0) < 2**62:
            return (self.whole * 10**shift).astype(object if wide else np.int64, copy=False)
        return self.whole.astype(object) * _WHOLE_TENS[shift]


def share(total: np.ndarray, part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """total × part / whole, rounded down, with no overflow."""
    result, rows = total.copy(), np.flatnonzero(part != whole)
    total, part, whole = (x[rows].astype(object, copy=False) for x in (total, part, whole))
    result[rows] = total * part // whole
    return result


def decimal(amount: int, places: int) -> Decimal:
    """With no zeros at its end, and no rounding to a context's precision."""
    while places and amount % 10 == 0:
        amount, places = amount // 10, places - 1
    return Decimal(f"{amount}e-{places}")


def apart(x: Floats, y: Floats, relative: float, absolute: Floats | float = 0.0) -> np.ndarray:
    return np.abs(x - y) > relative * np.maximum(np.abs(x), np.abs(y)) + absolute
