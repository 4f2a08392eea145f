"""How much an engine's first run depends on the partner that it waits for."""

from collections import defaultdict
from functools import partial
from statistics import median

from figure import Figure, Job, NotTaken, Row, Section

from finazsm.campaign.compare import compare
from finazsm.engines.registry import title
from finazsm.plan.settings import requested
from finazsm.plan.universe import Universe
from finazsm.words import nanoseconds

SLOW = "BACKTRADER"


def take(engine: str, job: Job) -> list[Row]:
    times = defaultdict(list)
    entry = {"reference": engine, "bars": [job.size(50_000, 500)], "rounds": 2, "method": "alone"}
    for partner in [engine, SLOW] * job.size(6, 1):
        outcome = compare(Universe(), requested("warn"), subjects=[partner], **entry)
        if not outcome.speedup.published:
            raise NotTaken(outcome.speedup.reason)
        for row in outcome.rows:
            if row.role == "reference":
                times[partner, row.position_in_pair].append(row.wall_ns)
    found = {"beside_itself_ns": median(times[engine, 0] + times[engine, 1])}
    found |= {"before_ns": median(times[SLOW, 0]), "after_ns": median(times[SLOW, 1])}
    return [{"engine": title(engine)} | found]


def cells(row: Row) -> dict[str, str]:
    return {
        "Engine": row["engine"],
        "Beside itself": nanoseconds(row["beside_itself_ns"]),
        "Just before backtrader": f"{row['before_ns'] / row['beside_itself_ns']:.2f}× that",
        "Just after it": f"{row['after_ns'] / row['beside_itself_ns']:.2f}× that",
    }


SECTION = Section(
    "A side's partner",
    """
    A side's time should not depend on how long it waited for the other. An engine runs an EMA crossover on
    50,000 bars, beside itself and beside backtrader in alternation, so that the machine's drift reaches
    both alike. Each has 12 rounds, and the table has the median first run.
    """,
    cells,
    [
        Figure("partner-fused", 2, partial(take, "FUSED")),
        Figure("partner-pipeline", 2, partial(take, "VTA_PIPELINE")),
    ],
)
