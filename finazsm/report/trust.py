"""How far the figures can be trusted: what chance does to so many, and how the controls came out."""

from finazsm.judge.outcome import Speedup
from finazsm.judge.stats import FEWEST_ROUNDS, Interval
from finazsm.report.document import Block, Section, Text
from finazsm.report.measured import BY_CHANCE, Measured
from finazsm.report.phrases import factor
from finazsm.report.results import Results
from finazsm.words import count

QUESTION = "How far can these figures be trusted?"


def chance(found: list[Measured]) -> list[Block]:
    if not (bounded := [item for item in found if item.published and item.ratio.coverage]):
        return [Text(f"No ratio has an interval, which takes {FEWEST_ROUNDS} rounds. Treat all as rough.")]
    misses = sum(1 - (item.ratio.coverage or 0) for item in bounded)
    said = (
        f"Chance alone is expected to put the truth outside {misses:.{2 if misses < 1 else 1}f} "
        f"of the {count(len(bounded), 'interval')} here."
    )
    if len(bounded) > 1:
        said += " So a small difference is called faster or slower only if it survives that many tries."
    if doubted := sum(item.finding == BY_CHANCE for item in bounded):
        said += f" Those that do not are marked “{BY_CHANCE}”: {doubted:,}."
    return [Text(said)]


def controls(results: Results, found: list[Measured]) -> list[Block]:
    """A control's true ratio is 1, so a verdict on one is a false verdict. Earlier attempts count too."""
    tries = []
    for item in (item for item in found if item.case.is_control and item.case.timed):
        earlier = [one.speedup for one in results.attempts.get(item.case.id, []) if one.speedup][:-1]
        tries += [(item, speedup) for speedup in (*(Speedup(**one) for one in earlier), item.outcome.speedup)]
    what = "As a control, an engine was raced against itself"
    if not (tested := [(item, speedup) for item, speedup in tries if speedup.verdict]):
        return [Text(f"{what}, but no such race has a ratio with an interval.")] if tries else []
    false = [(item, speedup) for item, speedup in tested if speedup.verdict != "unresolved"]
    times = "once" if len(tested) == 1 else f"{len(tested):,} times, counting every attempt"
    expected = sum(1 - (speedup.coverage or 0) for _, speedup in tested)
    result = (
        f"A difference was wrongly found in {len(false)}, where chance would give {expected:.2f}."
        if false
        else "No difference was found, which is right."
    )
    warnings = [
        Text(
            f"{item.names['subject']} differed from itself, for {item.about()}: "
            f"{factor(Interval(one.paired or 1, one.low, one.high))}. Distrust differences as small.",
            "warning",
        )
        for item, one in false
    ]
    lost = len(tries) - len(tested)
    left = [Text(f"Left out, having no interval: {count(lost, 'attempt')}.", "note")] if lost else []
    return [Text(f"{what} {times}. {result}"), *warnings, *left]


def trust(results: Results, found: list[Measured]) -> list[Section]:
    timed = any(item.case.timed for item in found)
    return [Section(QUESTION, [*chance(found), *controls(results, found)], "trust")] if timed else []
