"""Prices to integer ticks, as the contract has it.

A float stands for the shortest decimal that reads back as it, so text and binary files agree. No
decimal is ever printed to find that out: a quotient of two exact floats is correctly rounded, so
`ticks / 10**d == price` holds just when that decimal is the price, and likewise for a tie.
"""

from dataclasses import dataclass
from decimal import ROUND_HALF_EVEN, Decimal

import numpy as np

from finazsm.errors import BadInput
from finazsm.market.bars import Floats, Ints
from finazsm.reading.options import MAX_DECIMALS, ReadOptions

TICK_CAP = 10**9
MAX_TICKS = 10**14  # with --decimals: half a tick more is still within a float's 15 digits
UNITS_PER_BAR = 201  # a flip of 200 units, and one more to cover its fee
FIXED_POINT_FROM = 100_000
BLOCK = 1 << 15  # temporaries of this many rows stay in the cache


@dataclass(frozen=True)
class Ticks:
    columns: list[Ints]
    decimals: int
    rounded: int


def plain(price: float) -> str:
    return np.format_float_positional(price, trim="-") if 1e-20 < abs(price) < 1e20 else f"{price:g}"


def _shift(options: ReadOptions) -> int:
    return len(str(options.price_scale or 1)) - 1


def _blocks(prices: list[Floats]) -> list[Floats]:
    return [p[start : start + BLOCK] for p in prices for start in range(0, len(p), BLOCK)]


def _ticks_of(price: float, power: int) -> Decimal:
    return Decimal(str(price)).scaleb(power).to_integral_value(ROUND_HALF_EVEN)


def fewest_decimals(series: list[tuple[list[Floats], ReadOptions, str]]) -> int:
    """The fewest that hold every price of these series, unless the highest would pass the cap."""
    cap = MAX_DECIMALS
    for prices, options, name in series:
        highest = max(p.max() for p in prices)
        while _ticks_of(highest, cap - _shift(options)) >= TICK_CAP:
            if (cap := cap - 1) < 0:
                raise BadInput(
                    f"{name}: the highest price, {plain(highest)}, is 10^9 ticks or more even with no "
                    "decimals. Pass --price-scale to divide the prices, or --decimals 0."
                )
    decimals = 0
    for prices, options, _ in series:
        for block in _blocks(prices):
            while decimals < cap and not _exact(block, decimals - _shift(options)):
                decimals += 1
    return decimals


def scale_notes(prices: list[Floats], options: ReadOptions, name: str, often_scaled: bool) -> list[str]:
    """Whole numbers may be yen or won, or dollars times 10,000. Refuse where the second is likely."""
    if options.price_scale is not None or not all(_exact(block, 0) for block in _blocks(prices)):
        return []
    highest = max(p.max() for p in prices)
    doubt = f"{name}: every price is a whole number, up to {plain(highest)}, which"
    if highest >= FIXED_POINT_FROM or often_scaled:
        raise BadInput(
            f"{doubt} suggests a fixed-point scale. Pass --price-scale with the divisor, such as 10000, or "
            "--price-scale 1 if these are the prices."
        )
    note = f"{doubt} is read as it stands. If the vendor scales its prices, give --price-scale the divisor."
    return [note] if highest >= FIXED_POINT_FROM / 10 else []


def to_ticks(prices: list[Floats], options: ReadOptions, name: str, decimals: int | None = None) -> Ticks:
    """Convert positive, finite prices. Each array's memory is reused for its ticks."""
    shift, blocks = _shift(options), _blocks(prices)
    lowest, highest = min(p.min() for p in prices), max(p.max() for p in prices)
    if decimals is None:
        decimals = options.decimals
    if decimals is None:
        decimals = fewest_decimals([(prices, options, name)])
    if _ticks_of(lowest, decimals - shift) == 0:
        raise BadInput(
            f"{name}: the lowest price, {plain(lowest)}, rounds to zero at {decimals} decimals. "
            "Pass a larger --decimals."
        )
    top = int(_ticks_of(highest, decimals - shift))
    if top >= MAX_TICKS or top * UNITS_PER_BAR * (len(prices[0]) + 1) >= 2**63:
        raise BadInput(
            f"{name}: sums of money over {len(prices[0]):,} bars at prices up to {plain(highest)} could "
            f"overflow at {decimals} decimals. Pass a smaller --decimals, or a larger --price-scale."
        )
    rounded = sum(_convert(block, decimals - shift) for block in blocks)
    return Ticks([p.view(np.int64) for p in prices], decimals, rounded)


def _times_ten_to(values: Floats, power: int) -> Floats:
    return values * float(10**power) if power >= 0 else values / float(10**-power)


def _exact(prices: Floats, power: int) -> bool:
    return np.array_equal(_times_ten_to(np.rint(_times_ten_to(prices, power)), -power), prices)


def _convert(prices: Floats, power: int) -> int:
    """Overwrite the prices with their ticks, and count those that had to be rounded."""
    scaled = _times_ten_to(prices, power)
    ticks = np.rint(scaled)
    rounded = int(np.count_nonzero(_times_ten_to(ticks, -power) != prices))
    if rounded:
        below = np.floor(scaled)
        tie = _times_ten_to(below + 0.5, -power)
        ticks = below + np.where(prices == tie, below.astype(np.int64) & 1, prices > tie)
    prices.view(np.int64)[:] = ticks
    return rounded
