"""Results as sentences for a terminal."""

from finazsm.campaign.calibrate import POWER, Calibration
from finazsm.judge.outcome import Outcome, Speedup
from finazsm.plan.model import ROLES
from finazsm.plan.work import Search
from finazsm.words import interval, nanoseconds, ratio, size


def figure(speedup: Speedup) -> str:
    if speedup.paired is None:
        return f"withheld: {speedup.reason}"
    text = f"{ratio(speedup.paired, speedup.low, speedup.high)}×"
    if speedup.low is None or speedup.high is None:
        text += " (no interval: that takes 5 rounds)"
    else:
        text += (
            f" ({interval(speedup.low, speedup.high)}, {speedup.coverage:.1%} interval), {speedup.verdict}"
        )
    return text + {True: ", contaminated", None: ", quiet unknown", False: ""}[speedup.contaminated]


def comparison(outcome: Outcome) -> str:
    case = outcome.case
    what = case.work.name + (f", K = {len(case.work.candidates):,}" if isinstance(case.work, Search) else "")
    lines = [
        f"{case.subject} / {case.reference}: {figure(outcome.speedup)}",
        f"{what} on {case.bars:,} bars of {case.dataset}, {case.cache_mode}; {outcome.contamination}",
    ]
    for role in ROLES:
        if spread := outcome.spread(role):
            memory = outcome.median(role, "rss_peak_bytes")
            times = f"median {nanoseconds(spread.median)}, IQR {nanoseconds(spread.iqr)}"
            lines.append(f"  {getattr(case, role)}: {times}" + (f", peak {size(memory)}" if memory else ""))
    if outcome.divergence:
        lines += outcome.divergence.splitlines()[1:]
    return "\n".join(lines)


def calibration(found: Calibration) -> str:
    lines = [
        f"The pipeline on {found.bars:,} bars, {found.rounds} rounds a comparison.",
        f"False verdicts: {found.false_verdicts} of {found.comparisons} A/A comparisons "
        f"({found.false_verdict_rate:.1%}; the interval allows {found.expected_rate:.1%})",
        f"Contaminated: {found.contaminated} of {found.comparisons}",
        f"Timer floor: {nanoseconds(found.timer_floor_ns)}",
        f"Smallest difference resolved {POWER:.0%} of the time: {found.smallest_difference:.1%}",
    ]
    return "\n".join(
        lines
        + [
            f"Planted {p.slowdown:.0%} slowdown: called slower in {p.called_slower} of {p.comparisons}, "
            f"measured as {p.median_ratio:.2f}×"
            for p in found.planted
        ]
    )
