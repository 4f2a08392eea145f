"""Kill campaigns again and again, and check that each resume gets further and each campaign ends whole.

Most kills are aimed: they come as a file lands, or while it is being written. The rest come at random.
Each is SIGKILL, of the command, of Snakemake, of the running job, or of all of them. The campaigns
are tiny, so that every kind of moment comes often. Exits 1 on any fault.
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir, suppress
from pathlib import Path

import psutil
from figure import Figure, Job, Order, Row, Section

from finazsm.campaign.folder import BENCH, campaigns
from finazsm.campaign.verify import problems

RUN = [sys.executable, "-m", "finazsm", "campaign", "--plan", "kills.json"]
PATIENCE_S = 120
# A campaign's steps, by the file with which each ends.
STEPS = {
    "plan.json": "the plan",
    ".npz": "an expected output",
    ".parquet": "a case",
    "samples.parquet": "the samples",
    "report.html": "the report",
    "campaign.json": "the results",
}


def step_of(path: str) -> str | None:
    name = path.rpartition("/")[2]
    return STEPS.get(name) or STEPS.get(Path(name).suffix)


def files() -> set[str]:
    return {f"{folder}/{name}" for folder, _, names in os.walk(BENCH) for name in names}


def landed(found: set[str]) -> set[str]:
    return {path for path in found if "/." not in path and step_of(path)}


def survivors() -> list[psutil.Process]:
    """What still runs in this folder after ten seconds' grace."""
    deadline, here = time.monotonic() + 10, (str(Path.cwd()), os.getpid())
    while True:
        found = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == here[0] and p.pid != here[1]]
        if not found or time.monotonic() > deadline:
            return found
        time.sleep(0.02)


class Trial:
    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.kills: Counter[str] = Counter()
        self.reached: set[str] = set()
        self.measured: dict[Path, bytes] = {}
        self.stalled = False  # the last run got no further, so the next is left alone until it does
        self.ended = 0

    def moment(self, run: subprocess.Popen[bytes]) -> str | None:
        """Wait for the moment to kill, and name it. None if the run ends first."""
        aim = "landing" if self.stalled else self.chance.choice(["landing"] * 3 + ["writing", "random"])
        if aim == "random":
            with suppress(subprocess.TimeoutExpired):
                run.wait(self.chance.uniform(0.1, 3))
            return "at random" if run.poll() is None else None
        before, deadline = files(), time.monotonic() + PATIENCE_S
        while run.poll() is None:
            found = files()
            if new := landed(found) - self.reached:
                time.sleep(self.chance.choice([0, 0, 0.005, 0.02]))  # into Snakemake's own bookkeeping
                return f"as {step_of(max(new))} landed"
            if aim == "writing" and any(path.endswith(".partial") for path in found - before):
                return "while a file was written"
            if time.monotonic() > deadline:
                run.kill()
                sys.exit(f"a run got no further in {PATIENCE_S} s")
            time.sleep(0.002)
        return None

    def kill(self, run: subprocess.Popen[bytes]) -> None:
        depth = self.chance.choice([None, None, 0, 1, 2])
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            if depth is None:
                return os.killpg(run.pid, signal.SIGKILL)
            victim = psutil.Process(run.pid)
            for _ in range(depth):
                victim = next(iter(victim.children()), victim)
            victim.kill()
        return None

    def once(self, killing: bool) -> None:
        with tempfile.TemporaryFile("w+") as said:
            run = subprocess.Popen(RUN, stdout=said, stderr=said, start_new_session=True)
            if moment := killing and self.moment(run):
                self.kill(run)
                self.kills[moment] += 1
            status = run.wait(PATIENCE_S)
            said.seek(0)
            if "Traceback" in (text := said.read()) or (status and not moment):
                sys.exit(f"a run failed by itself, with status {status}:\n{text}")
        if left := survivors():
            sys.exit(f"left running: {left}")
        self.check(status)

    def check(self, status: int) -> None:
        for file in BENCH.glob("*/cases/*.parquet"):
            self.measured.setdefault(file, file.read_bytes())
        for file, content in self.measured.items():
            if not file.exists() or file.read_bytes() != content:
                sys.exit(f"lost or rewritten: {file}")
        now = landed(files())
        self.stalled, self.reached = now <= self.reached, self.reached | now
        if status == 0:
            (campaign,) = campaigns()
            if faults := problems(campaign):
                sys.exit(f"a run exited 0, but: {faults}")
            if any(path.endswith(".partial") for path in files()):
                sys.exit("a half-written file was left")
            shutil.rmtree(campaign.path)
            self.reached, self.measured, self.ended = set(), {}, self.ended + 1


def survived(kills: int, cases: int, seed: int) -> Row:
    os.environ["TMPDIR"] = str(Path.cwd())  # a killed process leaves its temporary files
    matrix = [{"subjects": ["ORACLE"], "reference": "ORACLE", "bars": list(range(100, 100 + cases))}]
    Path("kills.json").write_text(json.dumps({"quiet": "warn", "rounds": 1, "matrix": matrix}))
    trial = Trial(seed)
    while trial.kills.total() < kills:
        trial.once(killing=True)
    if campaigns() or not trial.ended:
        trial.once(killing=False)
    return {"kills": dict(trial.kills.most_common()), "ended_whole": trial.ended}


def take(job: Job) -> list[Row]:
    return [survived(job.size(40, 1), job.size(2, 1), 1729)]


def cells(row: Row) -> dict[str, str]:
    def kills(word: str) -> str:
        return str(sum(count for moment, count in row["kills"].items() if word in moment))

    return {
        "Kills": kills(""),
        "As a file landed": kills("landed"),
        "While one was written": kills("written"),
        "At random": kills("random"),
        "Campaigns that ended whole": str(row["ended_whole"]),
    }


SECTION = Section(
    "Kills",
    """
    Tiny campaigns get SIGKILL again and again: the command, Snakemake, the running job, or all of them.
    There is a figure only if every resumed run got further, no measured case was lost or rewritten, and
    every campaign verified.
    """,
    cells,
    [Figure("kills", 4, take, order=Order.SECOND)],
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("--kills", 30), ("--cases", 2), ("--seed", 1729)):
        parser.add_argument(flag, type=int, default=default)
    asked = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        print(survived(**asked))
