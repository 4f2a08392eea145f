"""Conditions, as lines of booleans."""

from typing import Any

import numpy as np

from finazsm.engines.vectorta.indicators import RoughStddev
from finazsm.engines.vectorta.lines import Line, Reader, Sum, added
from finazsm.runtime.arrays import rising
from finazsm.trading.contract import TIE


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


class Crossed(Line):
    """Each candidate's own `carried` has the bar before the block, and so has that of the indicators."""

    def __init__(self, above: Line) -> None:
        self.inputs, self.first = (above,), above.first + 1

    def compute(self, read: Reader) -> Any:
        holds, levels = read[self.inputs[0]], read.carried.levels
        if levels.get((self, "block")) != read.block.start:  # several indicators may read one block
            levels[self, "block"], levels[self, "before"] = read.block.start, levels.get((self, "last"), True)
            levels[self, "last"] = holds[-1]
        began = rising(holds)
        began[0] = holds[0] > levels[self, "before"]
        return began
