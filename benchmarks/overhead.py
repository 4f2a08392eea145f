"""What the harness itself costs: in a sample's time, for each case, to resume a plan, and in the oracle."""

import json
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from figure import Figure, Job, NotTaken, Order, Row, Section, seconds
from strategies import ROTATION, ROTATION_BARS, bar_ns, market

from finazsm.campaign.calibrate import timer_floor_ns
from finazsm.campaign.folder import find
from finazsm.campaign.results import read_results
from finazsm.campaign.start import CampaignOptions, choose
from finazsm.language.model import Strategy

RUN = [sys.executable, "-m", "finazsm", "campaign", "--plan", "plan.json"]


def write_plan(rounds: int, **entry: object) -> None:
    matrix = [{"subjects": ["VTA_PIPELINE"], "bars": [1000]} | entry]
    Path("plan.json").write_text(json.dumps({"quiet": "warn", "rounds": rounds, "matrix": matrix}))


def floor(job: Job) -> list[Row]:
    cost = "In a first run's time: calling an adapter that does nothing, and checking its answer's shape"
    return [{"cost": cost, "seconds": timer_floor_ns(job.size(20, 1)) / 1e9}]


def per_case(job: Job) -> list[Row]:
    """From one case's end to the next one's, less its rounds, whose processes live side by side."""
    write_plan(job.size(6, 1), bars=list(range(1000, job.size(1012, 1002))))
    subprocess.run(RUN, capture_output=True, check=True)
    results = read_results(find())
    tries = [results.attempts[outcome.case.id][-1] for outcome in results.outcomes]
    gaps = [b.started_at_ns + b.duration_ns - a.started_at_ns - a.duration_ns for a, b in pairwise(tries)]
    costs = [
        gap - sum(max(row.process_ns for row in o.rows if row.round == n) for n in range(o.case.rounds))
        for gap, o in zip(gaps, results.outcomes[1:], strict=True)
    ]
    return [{"cost": "For each case of a campaign, beyond its rounds", "seconds": median(costs) / 1e9}]


def resume(job: Job) -> list[Row]:
    """The worst case: all are still to be measured, so all are in Snakemake's graph."""
    params = ({"fast": 2 + n % 100, "slow": 200 + n // 100} for n in range(job.size(10_000, 3)))
    write_plan(1, strategies=[{"id": "P01", "params": one} for one in params])
    campaign, began = choose(CampaignOptions("plan.json", "new")), time.monotonic()
    with subprocess.Popen(RUN, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while not any(campaign.path.glob("work/expected/*.npz")):
            if run.poll() is not None:
                raise NotTaken(f"The campaign ended with status {run.returncode}, before its first job.")
            time.sleep(0.1)
        took = time.monotonic() - began
        run.terminate()
    return [{"cost": f"Resuming a plan of {len(campaign.cases):,} cases, to its first job", "seconds": took}]


def oracle(job: Job) -> list[Row]:
    assets = job.size(500, 5)
    bars = market(assets, ROTATION_BARS)
    took = bar_ns("ORACLE", Strategy.of(ROTATION), bars) * sum(map(len, bars.assets)) / 1e9
    return [
        {"cost": f"The oracle, for {ROTATION} on {assets} assets of {ROTATION_BARS:,} bars", "seconds": took}
    ]


SECTION = Section(
    "What the harness costs",
    "Only what is in a run's time reaches a ratio, and both sides pay it. The rest lengthens the wait.",
    lambda row: {"Cost": row["cost"], "Time": seconds(row["seconds"])},
    [
        Figure("harness-oracle", 1, oracle),
        Figure("harness-floor", 0.5, floor, order=Order.SECOND),
        Figure("harness-case", 1, per_case, order=Order.SECOND),
        Figure("harness-resume", 1, resume, order=Order.SECOND),
    ],
)
