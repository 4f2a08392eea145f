"""The harness's own error rate on this machine, from comparisons whose answer is known."""

from dataclasses import dataclass

import numpy as np

from finazsm.campaign.compare import repeat
from finazsm.engines import planted
from finazsm.errors import BadInput
from finazsm.judge.outcome import Outcome
from finazsm.plan.model import HOW, Method
from finazsm.plan.settings import requested
from finazsm.plan.universe import Universe
from finazsm.words import nanoseconds, percent

REFERENCE = "VTA_PIPELINE"
POWER = 0.9


@dataclass(frozen=True)
class Planted:
    slowdown: float
    comparisons: int
    called_slower: int
    median_ratio: float


@dataclass(frozen=True)
class Calibration:
    bars: int
    rounds: int
    method: str
    comparisons: int  # A/A
    false_verdicts: int
    false_verdict_rate: float
    expected_rate: float  # 1 - the interval's coverage
    contaminated: int
    timer_floor_ns: float
    smallest_difference: float  # resolved in POWER of the comparisons
    planted: list[Planted]

    def __str__(self) -> str:
        lines = [
            f"The pipeline on {self.bars:,} bars, in {self.rounds} rounds, {HOW[Method(self.method)]}.",
            f"False verdicts: {self.false_verdicts} of {self.comparisons} comparisons of it with itself "
            f"({self.false_verdict_rate:.1%}; the interval allows {self.expected_rate:.1%})",
            f"Contaminated: {self.contaminated} of {self.comparisons}",
            f"Timer floor: {nanoseconds(self.timer_floor_ns)}",
            f"Smallest difference resolved {POWER:.0%} of the time: {self.smallest_difference:.1%}",
        ]
        return "\n".join(
            lines
            + [
                f"Planted {p.slowdown:.0%} slowdown: called slower in {p.called_slower} of {p.comparisons}, "
                f"measured as {percent(p.median_ratio, 1, 1.002)}"
                for p in self.planted
            ]
        )


def repeated(subject: str, count: int, bars: int, rounds: int, method: str) -> list[Outcome]:
    """Contaminated comparisons count too: the noise is what is being measured."""
    entry = {
        "subjects": [subject],
        "reference": REFERENCE,
        "bars": [bars],
        "rounds": rounds,
        "method": method,
    }
    return list(repeat(count, Universe(), requested("warn"), **entry))


def _published(outcomes: list[Outcome]) -> list[Outcome]:
    if withheld := [outcome.speedup.reason for outcome in outcomes if not outcome.speedup.published]:
        raise BadInput(f"A comparison was withheld: {withheld[0]}. Mend that, then calibrate again.")
    return outcomes


def calibrate(comparisons: int, plantings: int, rounds: int, bars: int, method: str) -> Calibration:
    same = _published(repeated(REFERENCE, comparisons, bars, rounds, method))
    ratios = [outcome.ratio for outcome in same]
    false = sum(ratio.verdict != "unresolved" for ratio in ratios)
    # A slowdown multiplies every ratio, so it is resolved once it lifts the interval's lower end past 1.
    needed = [max(1 / (ratio.low or 1) - 1, 0) for ratio in ratios]
    found = []
    for adapter in (planted.Plus5, planted.Plus20):
        slowed = _published(
            repeated(f"{planted.__file__}:{adapter.__name__}", plantings, bars, rounds, method)
        )
        slower = sum(outcome.speedup.verdict == "slower" for outcome in slowed)
        middle = float(np.median([outcome.ratio.median for outcome in slowed]))
        found.append(Planted(adapter.share, plantings, slower, middle))
    return Calibration(
        bars=bars,
        rounds=rounds,
        method=same[0].speedup.method,
        comparisons=comparisons,
        false_verdicts=false,
        false_verdict_rate=false / comparisons,
        expected_rate=1 - (ratios[0].coverage or 0),
        contaminated=sum(bool(outcome.contamination.contaminated) for outcome in same),
        timer_floor_ns=timer_floor_ns(rounds),
        smallest_difference=float(np.quantile(needed, POWER)),
        planted=found,
    )


def timer_floor_ns(rounds: int) -> float:
    """The wall time of an adapter that does nothing. It gets no ratio, but keeps its time."""
    idle = f"{planted.__file__}:Idle"
    entry = {"subjects": [idle], "reference": idle, "bars": [1_000], "strategies": ["nothing"]}
    (outcome,) = repeat(1, Universe(), requested("warn"), rounds=rounds, method="alone", **entry)
    return float(np.median(outcome.column("subject", "wall_ns")))
