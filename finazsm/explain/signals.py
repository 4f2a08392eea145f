"""Whether the differences that no way of filling explains come of other signals."""

from collections.abc import Sequence

import numpy as np

from finazsm.explain.engine_state import Parting
from finazsm.explain.habits import Habits, Observed

FEWEST = 2  # unexplained differences, where no indicator shows it


def parting(habits: Sequence[Habits]) -> Parting | None:
    """Where both engines' results hold their indicators, the first that part."""
    (a, b), (bars, *others) = (own.book.state for own in habits), habits[0].series
    if not (a and b and bars) or others:
        return None
    from finazsm.explain.indicators import (
        first_parting,  # pandas, which explaining a parity failure can do without
    )

    return first_parting(a.indicators, b.indicators, bars)


def at_the_market(own: Observed) -> np.ndarray:
    """Legs that a signal gave: an entry at an open or a close, or an exit that no level can have caused."""
    levels = own.habits.levels
    unlevelled = ~own.triggered if levels.rules or not levels.any else own.usually_at("close")
    return (own.at("open") | own.at("close")) & (~own.reduces | unlevelled)


def could_pay(lacking: Habits, entries: Observed) -> np.ndarray:
    """Whether lack of cash is ruled out as the cause that a side lacks these entries of the other."""
    state, sizing = lacking.book.state, lacking.sizing
    if state is None or not sizing.single:
        return np.zeros(len(entries.time), bool)
    if state.refused is not None or state.cash is None:
        return np.ones(len(entries.time), bool)
    return ~(
        sizing.wanted_cost(entries, entries.habits.sizing) > sizing.buying_power(entries.time, entries.price)
    )
