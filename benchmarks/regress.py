"""How often `finazsm regress` is right and how long it takes, with its default threshold and budget.

The engine is the Python example, in a repository of its own. Each change but the comment plants one cost.
`--simulate` runs no engine, and shows the rule's error rate at the threshold.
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
from finazsm.regression.costs import COSTS

EXAMPLE = Path(__file__).parents[1] / "examples" / "regress" / "python"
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
#: By name: what is added to the adapter.
CHANGES = {
    "comment": "# Nothing that runs has changed.\n",
    "a-tenth": BUSY.format(f"{TOOK} / 10"),
    "first-run": BUSY.format(f"{TOOK} * 2.8 * (sum(n > 50_000 for n in lengths) == 1)"),
    "every-eighth": BUSY.format(f"{TOOK} * 4 * (len(lengths) % 8 == 0)"),
    "compiling": BUSY.format("0.5 * (len(lengths) == 1)"),
    "import": "\nimport time\n\ntime.sleep(1)\nTABLE = b'x' * (305 << 20)\n",
}
THRESHOLD, TRIALS, ROUNDS = 1.05, 20_000, 120


def measure(changes: list[str], runs: int, loud: bool, bars: int) -> None:
    with tempfile.TemporaryDirectory() as folder, neighbour(loud):
        shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
        git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Base"]):
            subprocess.run([*git, *step], cwd=folder, check=True)
        command = [sys.executable, "-m", "finazsm", "regress", "adapter.py:run", "--base=HEAD", "--json"]
        for change in changes:
            Path(folder, "adapter.py").write_text((EXAMPLE / "adapter.py").read_text() + CHANGES[change])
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
                outcomes[" ".join([found["outcome"], *found["worse"]])] += 1
                costs = ", ".join(f"{cost['ratio']:.3f}" for cost in found["costs"])
                print(
                    f"  {found['outcome']}: {costs}, {found['rounds']} rounds, "
                    f"{found['method']}, {seconds[-1]:.1f} s",
                    file=sys.stderr,
                )
            tally = ", ".join(f"{outcome} in {count} of {runs}" for outcome, count in outcomes.most_common())
            print(
                f"{change}: {tally}; median {median(seconds):.1f} s, longest {max(seconds):.1f} s", flush=True
            )


def decision(costs: list[list[float]]) -> sequential.Decision:
    """Of a check with those ratios for each of its costs."""
    for count in range(sequential.fewest_rounds(), ROUNDS + 1, 2):
        each = (sequential.interval(ratios[:count], 1, len(COSTS)) for ratios in costs)
        found = sequential.gravest({sequential.decide(interval, THRESHOLD) for interval in each})
        if found is not sequential.Decision.INCONCLUSIVE:
            break
    return found


def simulate() -> None:
    chance = np.random.default_rng(1729)
    noises = {"normal": chance.standard_normal, "skewed": lambda size: chance.lognormal(0, 1, size) - 1}
    for name, costs in (("normal", 1), ("normal", len(COSTS)), ("skewed", len(COSTS))):
        trials = THRESHOLD * np.exp(0.01 * noises[name]((TRIALS, costs, ROUNDS)))
        found = Counter(map(decision, trials.tolist()))
        rates = ", ".join(f"{outcome} {count / TRIALS:.2%}" for outcome, count in found.most_common())
        print(f"{costs} costs at the threshold, {name} noise, up to {ROUNDS} rounds: {rates}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("changes", nargs="*", help=f"of {', '.join(CHANGES)}; by default all")
    parser.add_argument("--runs", type=int, default=20, help="of each change")
    parser.add_argument("--bars", type=int, default=100_000)
    parser.add_argument("--loud", action="store_true", help="run beside the neighbour")
    parser.add_argument("--simulate", action="store_true")
    asked = parser.parse_args()
    simulate() if asked.simulate else measure(
        asked.changes or list(CHANGES), asked.runs, asked.loud, asked.bars
    )
