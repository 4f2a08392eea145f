"""Checking the repeats, for which the oracle is too slow.

Each repeat's output is compared with the other side's for the same window. But two honest engines may settle
a near-tie differently there, and two that keep their answers may agree. So what decides is whether an engine
gives the same for a window in a fresh process, which has nothing to remember.
"""

from collections.abc import Callable, Mapping

from finazsm.market.bars import Bars
from finazsm.measure import windows
from finazsm.measure.child import SampleResult
from finazsm.measure.round import Sampler
from finazsm.plan.model import ROLES
from finazsm.plan.work.shapes import Fingerprint, alike

#: Checks in fresh processes, for one case. Each costs about as much as a round.
MOST_CHECKS = 3
REMEMBERS = (
    "a repeat on {} gave another output than a fresh process gives for them. So it keeps something from one "
    "run to the next: turn such a cache off while it is measured, or compare first runs with --method alone"
)


def scale_of(bars: Bars) -> int:
    """The size of an indicator's input, for `alike`."""
    return max(100, *(int(asset.close.max(initial=0)) for asset in bars.assets))


class RepeatChecker:
    def __init__(self, sampler: Sampler, bars: Callable[[], Bars]) -> None:
        self.sampler, self.bars = sampler, bars
        self.fresh: dict[windows.Window, dict[str, list[Fingerprint]]] = {}  # empty for a process that failed

    def divergences(self, results: Mapping[str, SampleResult]) -> dict[str, str]:
        """For each role whose repeats in this round are shown to be wrong, how."""
        bars, prints = self.bars(), {role: results[role].reply.fingerprints for role in ROLES}
        scale = scale_of(bars)
        both = zip(prints["subject"], prints["reference"], strict=True)
        each = dict(zip(windows.for_repeats(len(bars), len(prints["subject"])), both, strict=True))
        disputed = [window for window, (one, other) in each.items() if not alike(one, other, scale)]
        # The latest in dispute, or else the last: by then an engine has had the most to remember.
        window = (disputed or list(each))[-1]
        if window not in self.fresh and len(self.fresh) < (MOST_CHECKS if disputed else 1):
            replies = {role: one.reply for role, one in self.sampler.afresh(window).items()}
            if not any(reply.columns.get("killed") for reply in replies.values()):
                self.fresh[window] = {role: reply.fingerprints for role, reply in replies.items()}
        return {
            role: REMEMBERS.format(window)
            for window in self.fresh.keys() & each.keys()
            for role, repeated in zip(ROLES, each[window], strict=True)
            if not any(alike(repeated, fresh, scale) for fresh in self.fresh[window][role])
        }
