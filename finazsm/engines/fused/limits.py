"""What FUSED refuses, and how it says so."""

import os
from fractions import Fraction

from finazsm.engines.fused.layout import MOST, MOST_DIGITS
from finazsm.errors import BadInput

#: Bytes that no machine is asked about.
LITTLE = 1 << 28


def overflow() -> BadInput:
    return BadInput(
        f"FUSED counts money in 64 bits, and here an order, the cash or the fees come near {MOST:.1e} ticks. "
        "Pass a smaller --decimals, use a larger lot, or trade fewer units or less cash."
    )


def too_many_decimals(what: str, value: int | Fraction) -> BadInput:
    return BadInput(f"FUSED keeps {what} in 64 bits, and {float(value)!r} has too many decimals. Round it.")


def check_overflow(flags: int) -> None:
    """From a run's field of that name: its lowest bit is for money, and the next for a line."""
    if flags & 2:
        raise BadInput(
            f"FUSED works out lines in floats, and here one passes 1e{MOST_DIGITS}. Look for a line that "
            "multiplies its own previous value or a long product, and bound it with min and max."
        )
    if flags:
        raise overflow()


def check_memory(size: int) -> None:
    """Refuse to ask for more than half of the machine's memory at once."""
    if size > LITTLE and 2 * size > (total := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
        raise BadInput(
            f"FUSED would need {size / 2**30:,.1f} GiB for this, and the machine has {total / 2**30:,.1f}. "
            "Use shorter periods or fewer assets."
        )
