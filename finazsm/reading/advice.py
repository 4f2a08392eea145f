"""What to do about invalid rows. --drop-invalid is advised only where it would lose no good bar."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from finazsm.market.bars import Floats, Ints
from finazsm.reading import zones
from finazsm.reading.cells import Cells
from finazsm.reading.columns import PRICES, listed
from finazsm.reading.dates import NO_TIME
from finazsm.reading.options import ReadOptions

DROP = "Fix the row, or pass --drop-invalid."
STRAY = 0.05  # a larger share of impossible prices has a common cause
Mask = NDArray[np.bool_]


def for_invalid(invalid: Mask, stamps: Ints, values: dict[str, Floats], index: Ints, cells: Cells) -> str:
    """One odd row is damage. Several with the same oddity are more likely a form that was misread."""
    prices = np.array([values[role][invalid] for role in PRICES])
    volume, faults = values["volume"][invalid], [cells.faults.get(row, "") for row in index[invalid].tolist()]
    priced = ~np.isnan(prices).all(axis=0)  # a row with no price, as on a holiday, is no bar
    if any("clock change" in fault for fault in faults):
        return "Check --timezone: times that run through this hour are in another zone, such as UTC."
    for kind, remedy in (
        (np.array(faults) != "", "Fix these rows, or export the file again."),
        (
            priced & (stamps[invalid] == NO_TIME),
            "Write every time in one form, and give it with --date-format.",
        ),
        (np.isinf(prices).any(axis=0), "Write the prices as plain numbers, or pass --decimal-mark."),
        ((volume < 0) | np.isinf(volume), "Fix the volumes, or pass --columns volume=- to read none."),
    ):
        if np.count_nonzero(kind) > 1:
            return remedy
    if np.count_nonzero(priced) > max(1, STRAY * len(invalid)):
        return "That is too many to be stray rows: check the prices, --columns and --decimal-mark."
    return DROP


def for_duplicates(stamps: Ints, total: int, cells: Cells, options: ReadOptions) -> str:
    """`stamps` are those of the duplicates whose prices or volume differ from the earlier row's."""
    if not len(stamps):
        return "The rows are the same. Remove one, or pass --drop-invalid."
    if options.timezone is None and (zone := zones.repeating(stamps)):
        return (
            "A clock change repeats this hour, so the times are local. Pass their zone, as in "
            f"--timezone {zone}."
        )
    if len(stamps) == 1 and total > 2:
        return "The rows differ. Remove the wrong one, or pass --drop-invalid if the first is right."
    if not cells.spare:
        return "The rows differ. Export one symbol to a file, with the time of day of each bar."
    return (
        f"The rows differ. If one of {listed(cells.spare)} tells them apart, name it: --columns "
        "symbol=HEADING, time=HEADING, or clock=HEADING for a time of day. If not, remove the wrong rows."
    )


def for_order(values: dict[str, Floats], stamps: Ints, roles: Iterable[str]) -> str:
    """The --columns that a file with no header fits, where one column is the high and one the low."""
    prices = np.array([values[role] for role in PRICES])[:, np.argsort(stamps, kind="stable")]
    prices = prices[:, np.isfinite(prices).all(axis=0)]
    top, bottom = ((prices == end(axis=0)).mean(axis=1) for end in (prices.max, prices.min))
    high, low = int(top.argmax()), int(bottom.argmax())
    if high == low or min(top[high], bottom[low]) < 1 - max(STRAY, 1 / max(prices.shape[1], 3)):
        return "Give the order with --columns, from the names time, clock, open, high, low, close and volume."
    one, other = (i for i in range(4) if i not in (high, low))
    # A bar opens near the last one's close.
    if (
        np.abs(prices[other, 1:] - prices[one, :-1]).sum()
        < np.abs(prices[one, 1:] - prices[other, :-1]).sum()
    ):
        one, other = other, one
    names = {PRICES[i]: role for i, role in zip((one, high, low, other), PRICES, strict=True)}
    order = ",".join(names.get(role, role) for role in roles)
    return f"The prices suggest --columns {order}. Check that against the file's source."
