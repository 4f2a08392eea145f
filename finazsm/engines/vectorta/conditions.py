"""Conditions, as lines of booleans."""

from typing import Any

import numpy as np

from finazsm.engines.vectorta.indicators import RoughStddev
from finazsm.engines.vectorta.lines import Line, Reader, Sum, added
from finazsm.trading.contract import TIE

LOGIC: dict[str, np.ufunc] = {"and": np.logical_and, "or": np.logical_or, "not": np.logical_not}


class Above(Line):
    """Whether `lead` is above 0, or with `below`, below it. Both can then share one subtraction."""

    def __init__(self, lead: Sum, below: bool) -> None:
        self.lead, self.below, self.first, self.inputs = lead, below, lead.first, lead.inputs
        self.beyond = np.less if below else np.greater
        self.rough = [(line, abs(times)) for line, times in lead.terms if type(line) is RoughStddev]
        #: Two lines of whole ticks on one base, which have no near ties.
        self.pair = lead.whole and not (lead.weight or lead.offset) and [t for _, t in lead.terms] == [1, -1]

    def compute(self, read: Reader) -> Any:
        lead = self.lead
        if self.pair:
            return self.beyond(read[lead.inputs[0]], read[lead.inputs[1]])
        edge = (-TIE if self.below else TIE) - lead.base(read.block.origin)
        if not self.rough or (first := max(self.first - read.block.start, 0)) >= read.block.size:
            return self.beyond(read[lead.alone or lead], edge)
        slack = sum([times * line.slack(read) for line, times in self.rough]) + TIE
        slack = -slack if self.below else slack
        holds, may_hold = self.beyond(read[lead], edge + slack), self.beyond(read[lead], edge - slack)
        if len(doubts := np.not_equal(holds, may_hold, out=may_hold)[first:].nonzero()[0] + first):
            terms = [
                (line.at(doubts, read) if type(line) is RoughStddev else read[line][doubts], times)
                for line, times in lead.terms
            ]
            holds[doubts] = self.beyond(added(terms), edge)
        return holds


class Logic(Line):
    def __init__(self, op: str, *inputs: Line) -> None:
        self.function, self.inputs = LOGIC[op], inputs
        self.first = max(line.first for line in inputs)

    def compute(self, read: Reader) -> Any:
        return self.function(*[read[line] for line in self.inputs])


class Crossed(Line):
    """It is read once a block by each candidate, whose own `carried` has the bar before."""

    def __init__(self, above: Line) -> None:
        self.inputs, self.first = (above,), above.first + 1

    def compute(self, read: Reader) -> Any:
        holds, levels = read[self.inputs[0]], read.carried.levels
        began = np.empty_like(holds)
        began[0] = holds[0] > levels.get((self, ""), True)
        np.greater(holds[1:], holds[:-1], out=began[1:])
        levels[self, ""] = holds[-1]
        return began
