"""A/A comparisons on an idle machine, or beside a neighbour that loads every core on and off.

Prints how often each tool calls two identical commands different and, for finazsm, how often it
marks the case as contaminated. hyperfine and pyperf time finazsm's own sample process, as many
times a side, and are used if they are on the PATH.
"""

import argparse
import json
import math
import multiprocessing
import os
import random
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from finazsm.adapters import environment
from finazsm.campaign.compare import planned
from finazsm.judge.outcome import Outcome, judge
from finazsm.market.bars import load
from finazsm.measure import sample
from finazsm.measure.pair import Sampler, measure_case
from finazsm.measure.process import THREAD_VARIABLES
from finazsm.plan.market import Market

ADAPTER = "VTA_PIPELINE"
Bursts = list[tuple[int, int]]


def spin(bursts: Bursts) -> None:
    for start, stop in bursts:
        time.sleep(max(0, start - time.time_ns()) / 1e9)
        while time.time_ns() < stop:
            pass


@contextmanager
def neighbour(present: bool) -> Iterator[Bursts]:
    """On and off for 1.5 to 2.5 s at a time, for two hours at most. Yields when it is on."""
    chance = random.Random(1729)
    edges = list(
        accumulate((int(chance.uniform(1.5, 2.5) * 1e9) for _ in range(3599)), initial=time.time_ns())
    )
    bursts = list(zip(edges[::2], edges[1::2], strict=True)) * present
    workers = [
        multiprocessing.Process(target=spin, args=(bursts,), daemon=True) for _ in os.sched_getaffinity(0)
    ]
    for worker in workers:
        worker.start()
    try:
        yield bursts
    finally:
        for worker in workers:
            worker.kill()


def overlapped_half(outcome: Outcome, bursts: Bursts) -> bool:
    """Whether the neighbour ran at any moment of half the rounds or more."""
    spans = [
        (row["round"], row["started_at_ns"], row["started_at_ns"] + row["process_ns"]) for row in outcome.rows
    ]
    hit = {number for number, began, ended in spans for on, off in bursts if on < ended and began < off}
    return 2 * len(hit) >= outcome.case.rounds


def hyperfine(command: list[str], runs: int, folder: Path) -> bool:
    """It gives no verdict, only a ratio ± a deviation. Count one when that range leaves out 1."""
    out, line = folder / "hyperfine.json", shlex.join(command)
    subprocess.run(
        ["hyperfine", "-N", f"--runs={runs}", f"--export-json={out}", line, line],
        capture_output=True,
        check=True,
    )
    slow, fast = sorted(json.loads(out.read_text())["results"], key=lambda side: -side["mean"])
    ratio = slow["mean"] / fast["mean"]
    return ratio * (1 - math.hypot(*(side["stddev"] / side["mean"] for side in (slow, fast)))) > 1


def pyperf(command: list[str], runs: int, folder: Path) -> bool:
    """Its own test of significance, on values from two of its workers a side."""
    files = [folder / "a.json", folder / "b.json"]
    for file in files:
        file.unlink(missing_ok=True)
        options = [
            "--processes=2",
            f"--values={runs // 2}",
            "--warmups=0",
            "--loops=1",
            "--copy-env",
            "--quiet",
        ]
        subprocess.run(
            ["pyperf", "command", *options, "-o", file, "--", *command], capture_output=True, check=True
        )
    return (
        "not significant" not in subprocess.check_output(["pyperf", "compare_to", *files], text=True).lower()
    )


def main(comparisons: int, peers: int, rounds: int, bars: int, loud: bool) -> None:
    entry = {"subjects": [ADAPTER], "bars": [bars], "rounds": rounds}
    with planned(Market(), {"quiet": "warn"}, **entry) as (plan, data), neighbour(loud) as bursts:
        # No wait for quiet, which would start every case in one of the neighbour's pauses.
        plan, (case,) = replace(plan, settings=replace(plan.settings, quiet_wait_s=0)), plan.cases
        expected = case.work.expected(load(data))
        outcomes = [judge(plan, case, measure_case(plan, case, data, expected)) for _ in range(comparisons)]
        false = sum(outcome.speedup.verdict != "unresolved" for outcome in outcomes)
        coverage = outcomes[0].speedup.coverage
        print(f"finazsm: {false} false verdicts in {comparisons}, at {coverage:.1%} coverage")
        marked = [
            bool(o.contamination.contaminated) for o in outcomes if not loud or overlapped_half(o, bursts)
        ]
        print(f"marked: {sum(marked)} of {len(marked)} cases{' overlapped by half' * loud}", flush=True)

        request = Sampler(plan, case, data).request | {"adapter": ADAPTER}
        (data.parent / "request.json").write_text(json.dumps(request))
        os.environ |= {"FINAZSM_SPAWNED_NS": "0", **dict.fromkeys(THREAD_VARIABLES, "1")}
        command = environment.command(ADAPTER, sample.__name__, str(data.parent))
        for tool in (hyperfine, pyperf):
            if peers and shutil.which(tool.__name__):
                false = sum(tool(command, rounds, data.parent) for _ in range(peers))
                print(f"{tool.__name__}: {false} false verdicts in {peers}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("--comparisons", 100), ("--peers", 30), ("--rounds", 6), ("--bars", 100_000)):
        parser.add_argument(flag, type=int, default=default)
    parser.add_argument("--loud", action="store_true", help="run beside the neighbour")
    main(**vars(parser.parse_args()))
