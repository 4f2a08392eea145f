"""How often a comparison with default settings finds a known difference, or one where there is none."""

import time
from functools import partial
from pathlib import Path
from statistics import median

from figure import Figure, Job, NotTaken, Order, Row, Section, seconds

from finazsm.campaign.compare import repeat
from finazsm.engines.registry import title
from finazsm.plan.settings import requested
from finazsm.plan.universe import Universe

YARDSTICKS = Path(__file__).with_name("yardsticks.py").resolve()


def take(engine: str, bars: int, more: int, job: Job) -> list[Row]:
    """`more` is the percentage of bars that the subject runs beyond the reference's."""
    subject, reference = (f"{YARDSTICKS}:{engine}_{percent}" for percent in (more, 0))
    entry = {"subjects": [subject], "reference": reference, "bars": [bars], "rounds": job.size(None, 2)}
    found, began = [], time.monotonic()
    for outcome in repeat(job.size(20, 1), Universe(), requested(job.on_noise), **entry):
        kept = ("verdict", "paired", "low", "high", "coverage", "method")
        one = {key: getattr(outcome.speedup, key) for key in kept} | {"rounds": outcome.case.rounds}
        found.append(one | {"seconds": time.monotonic() - began})
        began = time.monotonic()
    if not any(one["paired"] for one in found):
        raise NotTaken(f"Every comparison was withheld: {outcome.speedup.reason}")
    return [{"engine": title(engine), "bars": bars, "more_percent": more, "comparisons": found}]


def cells(row: Row) -> dict[str, str]:
    found = row["comparisons"]
    verdicts, took = [one["verdict"] for one in found], [one["seconds"] for one in found]
    return {
        "Engine": row["engine"],
        "Bars": f"{row['bars']:,}",
        "More bars": f"{row['more_percent']} %",
        "Called slower": f"{verdicts.count('slower')} of {len(found)}",
        "Called faster": str(verdicts.count("faster")),
        "Withheld": str(sum(not one["paired"] for one in found)),
        "Median ratio": f"{median(one['paired'] for one in found if one['paired']):.3f}",
        "Median duration": seconds(median(took)),
        "Longest": seconds(max(took)),
    }


SECTION = Section(
    "Resolution",
    """
    `finazsm compare` with default settings, of an engine on a few per cent more bars against the same
    engine. Time is not exactly proportional to bars, so the median ratio is the better guide to the true
    difference. With no more bars, any verdict is false, and the intervals allow that in up to one
    comparison of 20. `finazsm calibrate` says what a comparison resolves on your machine.
    """,
    cells,
    [
        Figure("resolution-oracle", 9, partial(take, "ORACLE", 10_000, 2)),
        Figure("resolution-pipeline", 9, partial(take, "VTA_PIPELINE", 250_000, 2)),
        Figure("resolution-equal", 9, partial(take, "VTA_PIPELINE", 250_000, 0), order=Order.SECOND),
    ],
)
