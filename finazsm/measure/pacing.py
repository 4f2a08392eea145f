"""A heat's turns: one process runs at a time, so that all meet the same moments of the host.

A short run is never cut in two: the process makes a few whole repeats in each turn. A long one is stopped and
continued, unless its engine sleeps or has workers, whose waiting would go on for free during a stop.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from finazsm.measure import host
from finazsm.measure.messages import Progress, Repeats, Step
from finazsm.measure.side_by_side import Process
from finazsm.plan.heats import SHARE_S

MOST_ELSEWHERE = (
    0.05  # of a first run's time. Past it, the engine runs whole, on all cores, by the wall clock
)
FEWEST_TURNS, MOST_TURNS, CYCLE_S = 20, 60, 0.25  # a heat has a turn for everyone about that often
LEAST_SHARE = 0.03  # of a long heat, for each engine that repeats: the host drifts further in it
SHORTEST_SLICE_S = 0.015  # after a switch, the CPU's caches must be refilled
CUT_FROM_S = 0.05  # a run so long is stopped and continued
REHEARSED_UP_TO_S = 0.005  # a run so short would feel the refilling, so each turn begins with an untimed one
LOOK_S = 0.001  # between looks at a process that cannot be stopped just now


@dataclass
class Pace:
    """What one process does in the turns."""

    process: Process
    run_s: float  # expected, with its preparation
    count: int = 0  # of repeats. With none, its first run takes the turns
    by_wall: bool = False
    trimmed: int = 0
    begun: bool = field(default=False, init=False)
    over: bool = field(default=False, init=False)

    @classmethod
    def of_repeats(cls, process: Process, first: Progress, room: int, others_s: float) -> "Pace":
        """`room` is the number of windows, and `others_s` the time of the engines that run once."""
        run_s = max(first.repeat_cost_ns, 1) / 1e9
        count = min(max(round(max(SHARE_S, LEAST_SHARE * others_s) / run_s), 1 + (run_s < SHARE_S)), room)
        return cls(process, run_s, count, first.elsewhere_share > MOST_ELSEWHERE, room)

    @property
    def seconds(self) -> float:
        return self.run_s * max(self.count, 1)

    def take(self, turn: int, turns: int) -> None:
        """Its part of that turn, after which it is stopped again."""
        cut = not self.count or (self.run_s >= CUT_FROM_S and not self.by_wall)
        (self._slice if cut else self._whole_repeats)(turn, turns)
        if self.process.result is None:
            self.process.child.pause()
        else:
            self.over = True

    def _go(self, turns: list[int]) -> None:
        rehearses = self.run_s <= REHEARSED_UP_TO_S
        repeats = Repeats(self.count, False, 0, not self.by_wall, self.trimmed, turns, rehearses)
        self.process.child.go(repeats)
        self.begun = True

    def _whole_repeats(self, turn: int, turns: int) -> None:
        each = spread(self.count, turns)
        if each[turn]:
            self.process.child.resume()
            self._go([count for count in each if count])
            self.over = not any(each[turn + 1 :])
            self.process.reaches(Step.REPEATED if self.over else Step.TURNED)

    def _slice(self, turn: int, turns: int) -> None:
        slices = min(max(int(self.seconds / SHORTEST_SLICE_S), 1), turns)
        if turn < turns and not spread(slices, turns)[turn]:
            return
        self.process.child.resume()
        if not self.begun:
            self._go([self.count])
        step = Step.REPEATED if self.count else Step.RAN
        reached, left_s, pid = (
            None,
            max(self.seconds / slices, SHORTEST_SLICE_S),
            self.process.child.process.pid,
        )
        while (
            reached is None and left_s > LOOK_S
        ):  # time lost to a neighbour is made up, or it would end last
            waited_ns = host.runqueue_wait_ns(pid)
            reached = self.process.reaches(step, left_s)
            left_s = (host.growth(waited_ns, host.runqueue_wait_ns(pid)) or 0) / 1e9
        while reached is None and self.process.child.is_asleep:
            reached = self.process.reaches(step, LOOK_S)
        self.over = reached is not None


def spread(count: int, turns: int) -> list[int]:
    """So many things over the turns, as evenly as can be, and centred."""
    done = [(2 * count * turn + turns) // (2 * turns) for turn in range(turns + 1)]
    return [after - before for before, after in pairwise(done)]


def take_turns(paces: Sequence[Pace]) -> None:
    """Until all are done. They are then all stopped. One that is slower than expected gets further turns."""
    turns = min(max(int(sum(one.seconds for one in paces) / CYCLE_S), FEWEST_TURNS), MOST_TURNS)
    turn = 0
    while left := [one for one in paces if not one.over]:
        for one in left:
            one.take(turn, turns)
        turn += 1
