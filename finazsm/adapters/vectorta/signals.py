"""From a block's lines to the few bars at which a target changes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from finazsm.adapters.vectorta.features import Lines
from finazsm.market.bars import Ints
from finazsm.trading.contract import RULES, TIE, Strategy
from finazsm.trading.ledger import Intents

CROSSES = ("P01", "P02")


def _conditions(strategy: Strategy, lines: Lines) -> tuple[np.ndarray, np.ndarray]:
    """Where the strategy enters and where it leaves. An undefined line is NaN, so neither."""
    match strategy.id:
        case "P01" | "P02":
            lead = lines["lead"] if "lead" in lines else lines["fast"] - lines["slow"]
            return lead > TIE, lead < -TIE
        case "P04":
            rsi, p = lines["rsi"], strategy.params
            return rsi < p["lower"] - TIE, rsi > p["upper"] + TIE
        case "P06":
            return lines["lower"] - lines["close"] > TIE, lines["close"] - lines["middle"] > TIE
    return lines["close"] > lines["upper"], lines["lower"] > lines["close"]  # whole ticks: no near ties


@dataclass
class Signal:
    """One candidate's target, carried from block to block."""

    strategy: Strategy
    target: int = 0

    def read(self, lines: Lines, start: int) -> Intents:
        """The changes of target in a block that begins at bar `start`."""
        enter, leave = _conditions(self.strategy, lines)
        # Only the first bar of each run of a condition can change the target.
        onset = enter | leave
        onset[1:] &= enter[1:] ^ enter[:-1] | leave[1:] ^ leave[:-1]
        bar = onset.nonzero()[0]
        targets = np.empty(len(bar) + 1, np.int64)
        targets[0] = self.target
        targets[1:] = np.where(enter[bar], 1, RULES[self.strategy.id].leave_target)
        self.target = int(targets[-1])
        change = targets[1:] - targets[:-1]
        moved = change.nonzero()[0]
        return Intents(bar[moved] + start, change[moved])


def read_all(signals: Sequence[Signal], lines: Sequence[Lines], start: int) -> tuple[Intents, Ints]:
    """Many candidates' changes in a block, one candidate after another, and how many each has."""
    if signals[0].strategy.id in CROSSES:
        return _read_crosses(signals, lines, start)
    parts = [signal.read(own, start) for signal, own in zip(signals, lines, strict=True)]
    return joined(parts), np.array([len(part.bar) for part in parts])


def joined(parts: Sequence[Intents]) -> Intents:
    return Intents(*map(np.concatenate, zip(*parts, strict=True)))


def _read_crosses(signals: Sequence[Signal], lines: Sequence[Lines], start: int) -> tuple[Intents, Ints]:
    """One comparison a bar: unless two lines swap places within a tie, each swap turns the target."""
    leave_target, size = RULES[signals[0].strategy.id].leave_target, len(lines[0]["fast"])
    above, swapped = np.empty(size + 1, bool), np.empty(size, bool)
    now, before = above[1:], above[:-1]
    bars, changes = [], []
    for signal, own in zip(signals, lines, strict=True):
        fast, slow, held = own["fast"], own["slow"], signal.target
        np.greater(fast, slow, now)
        above[0] = held == 1
        if opening := held not in (1, leave_target):  # flat, which P01's first signal turns either way
            first = min(max(signal.strategy.params["slow"] - 1 - start, 0), size - 1)
            above[: first + 1] = not now[first]
        bar = np.not_equal(now, before, swapped).nonzero()[0]
        lead = fast[bar] - slow[bar]
        if len(bar) and np.abs(lead).min() > TIE:
            change = np.where(lead > 0, 1 - leave_target, leave_target - 1)
            if opening:
                change[0] //= 2
            signal.target = 1 if now[-1] else leave_target
        elif len(bar):
            bar, change = signal.read(own, 0)
        else:
            change = bar
        bars.append(bar)
        changes.append(change)
    return Intents(np.concatenate(bars) + start, np.concatenate(changes)), np.array(list(map(len, bars)))
