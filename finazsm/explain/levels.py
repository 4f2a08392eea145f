"""How a side sets its stops and targets, as far as its exits show it."""

from dataclasses import dataclass

import numpy as np

from finazsm.explain.clock import Series
from finazsm.explain.evidence import MOST, Seen
from finazsm.explain.legs import Legs
from finazsm.market.bars import Floats

STOP, TARGET = -1, 1
FEWEST = 3  # exits that must follow a rule


@dataclass(frozen=True)
class LevelRule:
    """The level lies one distance from a price of the entry."""

    bases: frozenset[str]  # those that fit best. Several do where they are the same price
    relative: bool  # whether the distance is a share of that price
    distance: float

    def differs_from(self, other: "LevelRule") -> bool:
        return self.relative != other.relative or abs(self.distance - other.distance) > 0.02 * abs(
            self.distance
        )


def _bases(entries: Seen) -> dict[str, Floats]:
    return {
        "fill": entries.price,
        "close": entries.of_bar("close"),
        "signal's close": entries.of_bar("close", 1),
    }


class Levels:
    def __init__(self, legs: Legs, series: Series) -> None:
        exits, entries = (Seen(legs, at, series) for at in (legs.last, legs.first))
        self.any = bool(exits.at_level.any())
        self.rules = {sign: rule for sign in (STOP, TARGET) if (rule := self._rule(exits, entries, sign))}
        #: For each trade, whether a level ended it: within a bar, or at an open that lies beyond the level.
        self.ended = exits.at_level.copy()
        for sign, rule in self.rules.items():
            basis = _bases(entries)[min(rule.bases)]
            level = basis + entries.direction * rule.distance * (basis if rule.relative else 1)
            beyond = sign * entries.direction * (exits.price - level) >= -exits.tick
            exactly = np.abs(exits.price - level) <= exits.tick / 1000  # however near to the close that is
            self.ended |= exits.exits & (exactly | (exits.at("open") & beyond))

    @staticmethod
    def _rule(exits: Seen, entries: Seen, sign: int) -> LevelRule | None:
        own = exits.at_level & (np.sign(exits.gain) == sign)
        if own.sum() < FEWEST:
            return None
        ticks = exits.price[own] / exits.tick[own]
        slack = exits.tick[own] * (1.001 if np.allclose(ticks, ticks.round(), 0, 1e-6) else 1e-3)
        fits = {}
        for name, basis in _bases(entries).items():
            away = (exits.direction * (exits.price - basis))[own]
            for relative, unit in ((True, np.abs(basis[own])), (False, 1.0)):
                distance = float(np.median(np.nan_to_num(away / unit)))
                fits[name, relative] = int((np.abs(away - distance * unit) <= slack).sum()), distance
        (_, relative), (most, distance) = max(fits.items(), key=lambda one: one[1][0])
        if most < max(FEWEST, MOST * own.sum()):
            return None
        bases = frozenset(
            name for (name, kind), (count, _) in fits.items() if kind == relative and count == most
        )
        return LevelRule(bases, relative, distance)

    def _beside(self, other: "Levels") -> list[tuple[LevelRule, LevelRule]]:
        return [(rule, other.rules[sign]) for sign, rule in self.rules.items() if sign in other.rules]

    def from_close_not_fill(self, other: "Levels") -> bool:
        """Whether this side measures a level from a close, and the other side the same one from the fill."""
        return any(
            "fill" in theirs.bases and not own.bases & theirs.bases and not own.differs_from(theirs)
            for own, theirs in self._beside(other)
        )

    def elsewhere(self, other: "Levels") -> bool:
        """Whether both sides follow a rule for some level, and it is another."""
        return any(
            own.differs_from(theirs) or not own.bases & theirs.bases for own, theirs in self._beside(other)
        )
