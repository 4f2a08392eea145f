"""A reason's particulars, the setting that mends it, and signs of look-ahead.

In the texts, {a} and {b} stand for the sides.
"""

import numpy as np

from finazsm.explain.causes import TIMING, Found, Split
from finazsm.explain.evidence import MOST
from finazsm.explain.habits import Observed
from finazsm.explain.reason_names import REASONS
from finazsm.explain.remedies import REMEDIES
from finazsm.market.bars import Ints

SIDES = ("{a}", "{b}")
FEWEST_GAINS = 8  # fills that came early, for their luck to mean anything


def _places(side: int) -> tuple[int, int]:
    """The index of the side that a reason is said of, and then of the other."""
    return (1, 0) if side > 0 else (0, 1)


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _indicators(split: Split) -> str:
    if not (parted := split.parting):
        return ""
    assert split.series[0]
    when = np.datetime_as_string(np.datetime64(int(split.series[0].timestamp[parted.bar]), "ns"), "auto")
    each = [f"{_literal(name)} of {side}" for name, side in zip(parted.names, SIDES, strict=True)]
    values = " against ".join(f"{value:.6g}" for value in parted.values)
    known = [
        f"that of {side} is {formula}"
        for side, formula in zip(SIDES, parted.formulas, strict=True)
        if formula
    ]
    return "; ".join([f": {' and '.join(each)} first part on {when}, at {values}", *known])


def _slippage(side: int, rows: Ints, split: Split) -> str:
    own, other = (split.seen(rows)[place] for place in _places(side))
    if own.reduces.any():
        return ""
    book = other.habits.book
    paid, rate = (
        np.median(np.abs(own.price / other.price - 1)),
        book.fee.sum() / np.abs(book.units * book.price).sum(),
    )
    if own.habits.book.fee.any() or abs(paid - rate) > 0.02 * paid:
        return " on entries"
    payer = SIDES[_places(side)[1]]
    return f": once, inside its entry price, the commission that {payer} pays on entry and exit"


def detail(reason: str | None, side: int, rows: Ints, split: Split) -> str:
    """What follows the reason's words."""
    match reason:
        case "signal":
            return _indicators(split)
        case "slippage":
            return _slippage(side, rows, split)
        case "level_basis":
            which = "that of the entry bar" if _from_entry_close(side, split) else "the one before the fill"
            return f"; the close is {which}"
        case "midpoint":
            other = split.seen(rows)[_places(side)[1]]
            usual = [price for price in ("open", "close") if other.at(price).mean() >= MOST]
            return "".join(f", and {SIDES[_places(side)[1]]} at the {price}" for price in usual[:1])
        case "one_direction":
            own, lacking = _places(side)
            legs = Observed(split.habits[own], split.rows.legs[own][rows])
            ways = " and ".join("long" if way > 0 else "short" for way in set(legs.direction.tolist()))
            flips = f"; it reverses where {SIDES[lacking]} only closes (a flip is one fill, of both sizes)"
            return f": {ways}" + flips * bool(legs.flips.all())
    return ""


def _from_entry_close(side: int, split: Split) -> bool:
    return any("close" in rule.bases for rule in split.habits[_places(side)[0]].levels.rules.values())


def remedy(reason: str | None, side: int, split: Split) -> str | None:
    for place, settings in zip(_places(side), REMEDIES.get(reason or "", ()), strict=False):
        if (state := split.habits[place].book.state) and state.engine in settings:
            return f"{SIDES[place]} runs on {state.engine}: {settings[state.engine]}."
    return None


def look_ahead_notes(found: Found, split: Split) -> list[str]:
    """A side whose indicator leads the other's, or that acts first and nearly always gains by it."""
    codes = [REASONS.index(code) for code in ("signal", "bar_late", "bars_late")]
    if not (named := np.isin(found.reason, codes)).any():
        return []
    a, b = split.seen(found.row[named & (found.cause == TIMING)])
    notes = []
    for place, (own, other) in enumerate(((a, b), (b, a))):
        name, early = split.habits[place].book.name, own.time < other.time
        gains = ((other.price - own.price) * own.size > 0)[early & ~other.virtual]
        if split.parting and split.parting.reads_later_bars[place]:
            sign = f"{split.parting.names[place]} of {name} seems to hold values from later bars"
        elif len(gains) >= FEWEST_GAINS and early.mean() >= MOST and gains.mean() >= MOST:
            sign = f"{name} acts first, and gains by it in {gains.sum()} of {len(gains)} fills"
        else:
            continue
        notes.append(f"{sign}. `finazsm lookahead` tells whether it reads prices before they are known.")
    return notes
