"""Kill a campaign at random moments, resume it each time, and check that it ends whole.

Each kill is SIGKILL, of Snakemake alone or of its whole process group. Exits 1 on any fault.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

FINAZSM = [sys.executable, "-m", "finazsm"]
RUN = [*FINAZSM, "campaign", "--plan", "kills.json"]


def survivors(folder: Path) -> list[psutil.Process]:
    """What still runs in the campaign's folder after ten seconds' grace."""
    found = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(folder)]
    deadline = time.monotonic() + 10
    while found and time.monotonic() < deadline:
        time.sleep(0.05)
        found = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(folder)]
    return found


def main(kills: int, cases: int, seed: int, folder: Path) -> None:
    matrix = [{"subjects": ["VTA_PIPELINE"], "bars": list(range(1000, 1000 + cases))}]
    (folder / "kills.json").write_text(json.dumps({"quiet": "warn", "rounds": 2, "matrix": matrix}))
    chance, first_seen, landed = random.Random(seed), {}, 0
    for _ in range(kills):
        run = subprocess.Popen(RUN, cwd=folder, stderr=subprocess.DEVNULL, start_new_session=True)
        time.sleep(chance.uniform(0.2, 6))
        if run.poll() is None:
            chance.choice([os.kill, os.killpg])(run.pid, signal.SIGKILL)
            landed += 1
        if run.wait() not in (0, -signal.SIGKILL):
            sys.exit(f"a resumed run failed with status {run.returncode}")
        if left := survivors(folder):
            sys.exit(f"left running: {left}")
        for file in folder.glob("results/bench/*/cases/*.parquet"):
            first_seen.setdefault(file, file.read_bytes())
    subprocess.run(RUN, cwd=folder, capture_output=True, check=True)
    (campaign,) = folder.glob("results/bench/[!.]*")
    subprocess.run([*FINAZSM, "verify", campaign], check=True)
    if changed := [file.name for file, content in first_seen.items() if file.read_bytes() != content]:
        sys.exit(f"rewritten: {changed}")
    print(f"{landed} kills; all {len(first_seen)} of {cases} case files written between them are unchanged")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("--kills", 30), ("--cases", 40), ("--seed", 1729)):
        parser.add_argument(flag, type=int, default=default)
    with tempfile.TemporaryDirectory() as scratch:
        main(**vars(parser.parse_args()), folder=Path(scratch).resolve())
