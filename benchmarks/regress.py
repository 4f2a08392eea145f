"""How often `finazsm regress` is right and how long it takes, with its default threshold and budget.

The engine is the Python example, in a repository of its own. One change keeps it busy for a tenth longer,
and another edits a comment. `--simulate` runs no engine, and shows the rule's error rate at the threshold.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import numpy as np
from noise import neighbour

from finazsm.judge import sequential

EXAMPLE = Path(__file__).parents[1] / "examples" / "regress" / "python"
A_TENTH_LONGER = """

from time import thread_time

once = run


def run(w):
    began = thread_time()
    fills = once(w)
    until = thread_time() + (thread_time() - began) / 10
    while thread_time() < until:
        pass
    return fills
"""
CHANGES = {"planted 10 %": A_TENTH_LONGER, "unrelated change": "# Nothing that runs has changed.\n"}
THRESHOLD, TRIALS, ROUNDS = 1.05, 20_000, 120


def measure(runs: int, loud: bool, bars: int) -> None:
    with tempfile.TemporaryDirectory() as folder, neighbour(loud):
        shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
        git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Base"]):
            subprocess.run([*git, *step], cwd=folder, check=True)
        command = [sys.executable, "-m", "finazsm", "regress", "adapter.py:run", "--base=HEAD", "--json"]
        for change, added in CHANGES.items():
            Path(folder, "adapter.py").write_text((EXAMPLE / "adapter.py").read_text() + added)
            outcomes, seconds = Counter(), []
            for _ in range(runs):
                began = time.monotonic()
                done = subprocess.run(
                    [*command, f"--bars={bars}"], cwd=folder, capture_output=True, text=True
                )
                seconds.append(time.monotonic() - began)
                if not done.stdout:
                    sys.exit(done.stderr)
                (found,) = json.loads(done.stdout)["workloads"]
                outcomes[found["outcome"]] += 1
                print(
                    f"  {found['outcome']}: {found['ratio']:.3f}, {found['rounds']} rounds, "
                    f"{found['method']}, {seconds[-1]:.1f} s",
                    file=sys.stderr,
                )
            tally = ", ".join(f"{outcome} in {count} of {runs}" for outcome, count in outcomes.most_common())
            print(
                f"{change}: {tally}; median {median(seconds):.1f} s, longest {max(seconds):.1f} s", flush=True
            )


def decision(ratios: list[float], workloads: int) -> sequential.Decision:
    for count in range(sequential.fewest_rounds(workloads), len(ratios) + 1):
        found = sequential.decide(sequential.interval(ratios[:count], workloads), THRESHOLD)
        if found is not sequential.Decision.INCONCLUSIVE:
            break
    return found


def simulate() -> None:
    chance = np.random.default_rng(1729)
    noises = {"normal": chance.standard_normal, "skewed": lambda size: chance.lognormal(0, 1, size) - 1}
    for name, workloads in (("normal", 1), ("skewed", 1), ("normal", 4)):
        trials = THRESHOLD * np.exp(0.01 * noises[name]((TRIALS, workloads, ROUNDS)))
        found = Counter(
            sequential.gravest({decision(ratios, workloads) for ratios in trial.tolist()}) for trial in trials
        )
        rates = ", ".join(f"{outcome} {count / TRIALS:.2%}" for outcome, count in found.most_common())
        print(f"{workloads} at the threshold, {name} noise, up to {ROUNDS} rounds: {rates}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="of each change")
    parser.add_argument("--bars", type=int, default=100_000)
    parser.add_argument("--loud", action="store_true", help="run beside the neighbour")
    parser.add_argument("--simulate", action="store_true")
    asked = parser.parse_args()
    simulate() if asked.simulate else measure(asked.runs, asked.loud, asked.bars)
