"""How often `finazsm regress` is right and how long it takes, with its default threshold and budget."""

import json
import shutil
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from figure import ROOT, Figure, Job, NotTaken, Order, Row, Section, load, seconds
from noise import neighbour

from finazsm.judge import sequential
from finazsm.regression.costs import COSTS

EXAMPLE = ROOT / "examples" / "regress" / "python"
BUSY = """

from time import thread_time

once, lengths = run, []


def run(w):
    began = thread_time()
    fills = once(w)
    lengths.append(len(w.close))
    until = thread_time() + {}
    while thread_time() < until:
        pass
    return fills
"""
TOOK = "(thread_time() - began)"
#: By name: what the change is, and what it adds to the adapter.
CHANGES = {
    "comment": ("A comment", "# Nothing that runs has changed.\n"),
    "a-tenth": ("A tenth more time in every run", BUSY.format(f"{TOOK} / 10")),
    "first-run": (
        "A first run 3.8 times as long",
        BUSY.format(f"{TOOK} * 2.8 * (sum(n > 50_000 for n in lengths) == 1)"),
    ),
    "every-eighth": (
        "Every eighth run five times as long",
        BUSY.format(f"{TOOK} * 4 * (len(lengths) % 8 == 0)"),
    ),
    "compiling": ("Half a second in the warm-up", BUSY.format("0.5 * (len(lengths) == 1)")),
    "import": (
        "A second and 305 MiB at import",
        "\nimport time\n\ntime.sleep(1)\nTABLE = b'x' * (305 << 20)\n",
    ),
}
THRESHOLD, TRIALS, ROUNDS = 1.05, 20_000, 120


def take(change: str, checks: int, loud: bool, job: Job) -> list[Row]:
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Base"]):
        subprocess.run([*git, *step], check=True)
    title, added = CHANGES[change]
    Path("adapter.py").write_text((EXAMPLE / "adapter.py").read_text() + added)
    command = [sys.executable, "-m", "finazsm", "regress", "adapter.py:run", "--base=HEAD", "--json"]
    command += job.size(["--bars=100000"], ["--bars=2000", "--budget=1s"])
    found = []
    with neighbour(loud):
        for _ in range(job.size(checks, 1)):
            began = time.monotonic()
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if not done.stdout:
                raise NotTaken(done.stderr)
            (one,) = json.loads(done.stdout)["workloads"]
            kept = {key: one[key] for key in ("outcome", "worse", "rounds")}
            found.append(kept | {"seconds": time.monotonic() - began})
    return [{"change": title, "loud": loud, "checks": found}]


def cells(row: Row) -> dict[str, str]:
    outcomes, took = (
        Counter(one["outcome"] for one in row["checks"]),
        [one["seconds"] for one in row["checks"]],
    )
    return {
        "Change": row["change"],
        "Load": load(row["loud"]),
        "Outcome": ", ".join(f"`{name}` in {count} of {len(took)}" for name, count in outcomes.most_common()),
        "Median duration": seconds(median(took)),
        "Longest": seconds(max(took)),
    }


def decision(costs: list[list[float]]) -> sequential.Decision:
    """Of a check with those ratios for each of its costs."""
    for count in range(sequential.fewest_rounds(), ROUNDS + 1, 2):
        each = (sequential.interval(ratios[:count], 1, len(COSTS)) for ratios in costs)
        found = sequential.gravest({sequential.decide(interval, THRESHOLD) for interval in each})
        if found is not sequential.Decision.INCONCLUSIVE:
            break
    return found


def simulate(job: Job) -> list[Row]:
    chance, found = np.random.default_rng(1729), []
    noises = {"Normal": chance.standard_normal, "Skewed": lambda size: chance.lognormal(0, 1, size) - 1}
    for name, noise in noises.items():
        trials = THRESHOLD * np.exp(0.01 * noise((job.size(TRIALS, 100), len(COSTS), ROUNDS)))
        outcomes = Counter(str(decision(costs.tolist())) for costs in trials)
        found.append({"noise": name, "outcomes": outcomes})
    return found


def simulated_cells(row: Row) -> dict[str, str]:
    shares = {
        name: row["outcomes"].get(name, 0) / sum(row["outcomes"].values()) for name in ("slower", "pass")
    }
    return {"Noise": row["noise"]} | {f"Called `{name}`": f"{100 * s:.2f} %" for name, s in shares.items()}


def _figure(change: str, loud: bool = False) -> Figure:
    checks = 20 if change == "comment" and not loud else 5
    name = f"regress-{change}{'-loud' * loud}"
    return Figure(name, checks * 0.5, partial(take, change, checks, loud), order=Order.SECOND)


SECTION = Section(
    "Regression checks",
    """
    `finazsm regress` with its default thresholds, on 100,000 bars. The engine is the [Python
    example](../examples/regress/python), and each change but the comment plants one cost in it.
    """,
    cells,
    [*map(_figure, CHANGES), _figure("comment", loud=True), _figure("a-tenth", loud=True)],
)
STOPPING_RULE = Section(
    "The stopping rule",
    """
    A check stops as soon as it can decide, and [its rule](reference/regress.md#when-it-stops) allows for
    that. Here the rule runs 20,000 times, for up to 120 rounds, on simulated ratios with every cost exactly
    at its threshold.
    """,
    simulated_cells,
    [Figure("regress-simulated", 2, simulate, order=Order.SECOND)],
)
