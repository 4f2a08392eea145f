"""What the harness itself costs: in a sample's wall time, per case, and to resume a huge plan."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from itertools import pairwise
from pathlib import Path
from statistics import median

import psutil

from finazsm.campaign.calibrate import timer_floor_ns
from finazsm.campaign.folder import find
from finazsm.campaign.results import read_results
from finazsm.campaign.start import CampaignOptions, choose

RUN = [sys.executable, "-m", "finazsm", "campaign", "--plan", "plan.json"]


def write_plan(rounds: int, **entry: object) -> None:
    matrix = [{"subjects": ["VTA_PIPELINE"], "bars": [1000]} | entry]
    Path("plan.json").write_text(json.dumps({"quiet": "warn", "rounds": rounds, "matrix": matrix}))


def per_case() -> None:
    """From one case's end to the next one's, less its rounds, whose processes live side by side."""
    write_plan(5, bars=list(range(1000, 1012)))
    subprocess.run(RUN, capture_output=True, check=True)
    results = read_results(find())
    tries = [results.attempts[outcome.case.id][-1] for outcome in results.outcomes]
    gaps = [b.started_at_ns + b.duration_ns - a.started_at_ns - a.duration_ns for a, b in pairwise(tries)]
    costs = [
        gap - sum(max(row.process_ns for row in o.rows if row.round == n) for n in range(o.case.rounds))
        for gap, o in zip(gaps, results.outcomes[1:], strict=True)
    ]
    print(f"per case: median {median(costs) / 1e9:.2f} s, most {max(costs) / 1e9:.2f} s, of {len(costs)}")
    start = time.monotonic()
    subprocess.run(RUN, capture_output=True, check=True)
    print(f"a finished campaign, run again: {time.monotonic() - start:.1f} s")


def gaps() -> None:
    """From one case's end to the next one's start. A strategy of one's own keeps the oracle out of it."""
    columns = "bar", "side", "quantity", "price", "fee"
    Path("idle.py").write_text(f"def run(w):\n    return dict.fromkeys({columns}, w.close[:0])\n")
    for count in (50, 500, 5000):
        strategies = [{"id": "idle", "params": {"n": n}} for n in range(count)]
        write_plan(1, subjects=["idle.py:run"], reference="idle.py:run", strategies=strategies)
        campaign = choose(CampaignOptions("plan.json", "new"))
        with subprocess.Popen(RUN, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            while run.poll() is None and len(campaign.finished()) < 8:
                time.sleep(1)
            run.terminate()
        steps = pairwise(campaign.log.events())
        waits = [now["at_ns"] - before["at_ns"] for before, now in steps if before["event"] == "finished"]
        print(f"between cases, in a plan of {count:,}: median {median(waits) / 1e9:.2f} s")


def resume() -> None:
    """The worst case: all 10,000 are still to be measured, so all are in Snakemake's graph."""
    write_plan(
        1,
        strategies=[
            {"id": "P01", "params": {"fast": 2 + n % 100, "slow": 200 + n // 100}} for n in range(10_000)
        ],
    )
    campaign = choose(CampaignOptions("plan.json", "new"))
    start = time.monotonic()
    with subprocess.Popen(RUN, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and not any(campaign.path.glob("work/expected/*.npz")):
            time.sleep(0.1)
        print(f"{len(campaign.cases):,} cases: first job done after {time.monotonic() - start:.1f} s")
        run.terminate()


def idle_snakemake() -> None:
    """After 120 quick jobs, while an adapter sleeps."""
    Path("asleep.py").write_text(
        "import pathlib, time\ndef run(w):\n    pathlib.Path('asleep').touch()\n    time.sleep(60)\n"
    )
    write_plan(1, subjects=["asleep.py:run"], reference="asleep.py:run", bars=list(range(10, 130)))
    with subprocess.Popen([*RUN, "--new"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and not Path("asleep").exists():
            time.sleep(0.1)
        command = psutil.Process(run.pid)
        for name, process in (("finazsm", command), ("Snakemake", command.children()[0])):
            print(f"{name} during a case: {process.cpu_percent(5):.1f} % of a core")
        run.terminate()


if __name__ == "__main__":
    print(f"in wall_ns: {timer_floor_ns(20) / 1000:.1f} µs")
    for benchmark in (per_case, gaps, resume, idle_snakemake):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, chdir(scratch):
            benchmark()
