"""From the whole numbers that engines work in to the units and the currency that users see.

A quantity is in lots, a price in ticks, and money in ticks × lot.
"""

from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np

from finazsm.market.bars import Floats


def scaled(counts: np.ndarray, decimals: int, lot: Fraction | int = 1) -> Floats:
    """Each count × lot / 10**decimals, with one division, so that 3 lots of 0.1 are 0.3."""
    return counts.astype(np.float64) * lot.numerator / float(lot.denominator * 10**decimals)


def exactly(count: int, decimals: int, lot: Fraction | int = 1) -> str:
    """The same as text, with every digit."""
    with localcontext(prec=60):
        return f"{(count * (Decimal(lot.numerator) / lot.denominator)).scaleb(-decimals):f}"
