"""What to do about invalid rows. --drop-invalid is advised only where it would lose no good bar."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from finazsm.market.bars import Floats, Ints
from finazsm.reading import zones
from finazsm.reading.cells import Cells, Routine
from finazsm.reading.columns import PRICES, hint, in_order, listed
from finazsm.reading.dates import NO_TIME
from finazsm.reading.options import ReadOptions

DROP = "Fix the row, or pass --drop-invalid."
STRAY = 0.05  # a larger share of impossible prices has a common cause
Mask = NDArray[np.bool_]


def for_invalid(
    invalid: Mask, stamps: Ints, values: dict[str, Floats], index: Ints, cells: Cells, options: ReadOptions
) -> str:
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
        ((volume < 0) | np.isinf(volume), f"Fix the volumes, or {_without_volume(cells, options.columns)}."),
    ):
        if np.count_nonzero(kind) > 1:
            return remedy
    if np.count_nonzero(priced) > max(1, STRAY * len(invalid)):
        return "That is too many to be stray rows: check the prices, --columns and --decimal-mark."
    return DROP


def _without_volume(cells: Cells, spec: str | None) -> str:
    if cells.order_assumed:
        return f"pass --columns {','.join(list(cells.columns)[:-1])} to read none"
    if in_order(spec) or "vol" in (spec or ""):
        return "write - for the volume in --columns"
    return f"pass {hint(spec, ['volume=-'])} to read none"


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


def _follows(opening: Floats, close: Floats) -> bool:
    """Whether these fit better than the two exchanged, given that a bar opens near the last one's close."""
    return bool(np.nansum(np.abs(opening[1:] - close[:-1])) < np.nansum(np.abs(close[1:] - opening[:-1])))


def on_usual_order(values: dict[str, Floats], cells: Cells) -> str:
    """For valid rows in time order. They would be as valid with the open and the close exchanged."""
    opening, close = values["open"][:10_000], values["close"][:10_000]
    note = "No header: every row fits the usual order of columns. Pass --columns if it is another."
    if _follows(close, opening):
        return f"{note} The prices suggest that the close comes first, and the open last."
    return Routine(note) if _follows(opening, close) and not cells.spare else note


def for_order(values: dict[str, Floats], stamps: Ints, roles: Iterable[str]) -> str:
    """The --columns that a file with no header fits, where one column is the high and one the low."""
    prices = np.array([values[role] for role in PRICES])[:, np.argsort(stamps, kind="stable")]
    prices = prices[:, np.isfinite(prices).all(axis=0)]
    top, bottom = ((prices == end(axis=0)).mean(axis=1) for end in (prices.max, prices.min))
    high, low = int(top.argmax()), int(bottom.argmax())
    if high == low or min(top[high], bottom[low]) < 1 - max(STRAY, 1 / max(prices.shape[1], 3)):
        return "Give the order with --columns, from the names time, clock, open, high, low, close and volume."
    one, other = (i for i in range(4) if i not in (high, low))
    if _follows(prices[other], prices[one]):
        one, other = other, one
    names = {PRICES[i]: role for i, role in zip((one, high, low, other), PRICES, strict=True)}
    order = ",".join(names.get(role, role) for role in roles)
    return f"The prices suggest --columns {order}. Check that against the file's source."
