"""How often a comparison with default settings finds a known difference, or finds one where there is none.

One side is an engine, and the other is the same with so many per cent more bars to run (yardsticks.py).
With `--tool`, hyperfine or pyperf gets the same two sides and as long as finazsm took.
"""

import argparse
import json
import math
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median

from noise import neighbour

from finazsm.campaign.compare import repeat
from finazsm.plan.rounds import TURN_S
from finazsm.plan.settings import requested
from finazsm.plan.universe import Universe

YARDSTICKS = Path(__file__).with_name("yardsticks.py").resolve()
SETUP = """
from pathlib import Path
from finazsm.engines import registry
from finazsm.market.bars import load
from finazsm.language.model import Strategy
from finazsm.trading.contract import Terms
strategy = Strategy.of("ema-cross")
adapter = registry.load({adapter!r})(Terms()).expecting(strategy, ())
data = adapter.convert(load(Path({bars!r})))
"""
CALL = "adapter.backtest(data, strategy)"
Found = tuple[str, float | None]  # the verdict on the first side, and the ratio


def ours(sides: list[str], bars: int, count: int) -> Iterator[Found]:
    entry = {"subjects": sides[:1], "reference": sides[1], "bars": [bars]}
    for outcome in repeat(count, Universe(), requested(None), **entry):
        found = outcome.speedup
        print(
            f"  {found.method}, {outcome.case.rounds} rounds, coverage {found.coverage}: {found.low} to "
            f"{found.high}; a first run takes {outcome.median('reference')} ns; {found.reason}",
            file=sys.stderr,
        )
        yield found.verdict or "withheld", found.paired


def _took(command: list[str]) -> float:
    began = time.monotonic()
    subprocess.run(command, capture_output=True, check=True)
    return time.monotonic() - began


def hyperfine(setups: list[str], loops: int, seconds: float, folder: Path) -> Callable[[], Found]:
    """It gives no verdict, only a ratio ± a deviation. Count one when that range leaves out 1."""
    sides = [[sys.executable, "-c", f"{setup}for _ in range({loops}): {CALL}"] for setup in setups]
    runs, out = max(2, round(seconds / sum(map(_took, sides)))), folder / "hyperfine.json"

    def once() -> Found:
        _took(["hyperfine", "-N", f"--runs={runs}", f"--export-json={out}", *map(shlex.join, sides)])
        subject, reference = both = json.loads(out.read_text())["results"]
        ratio = subject["mean"] / reference["mean"]
        doubt = ratio * math.hypot(*(side["stddev"] / side["mean"] for side in both))
        return "slower" if ratio - doubt > 1 else "faster" if ratio + doubt < 1 else "unresolved", ratio

    return once


def pyperf(setups: list[str], loops: int, seconds: float, folder: Path) -> Callable[[], Found]:
    """Its timeit, with its usual warm-up and three values a process, and its own test of significance."""
    from pyperf import Benchmark

    files = [folder / "subject.json", folder / "reference.json"]

    def run(processes: int) -> float:
        options = [f"--processes={processes}", f"--loops={math.ceil(loops / 4)}", "--copy-env", "--quiet"]
        for file in files:
            file.unlink(missing_ok=True)
        command = [sys.executable, "-m", "pyperf", "timeit", *options, CALL]
        return sum(
            _took([*command, "-s", setup, "-o", str(file)]) for setup, file in zip(setups, files, strict=True)
        )

    processes = max(2, round(3 * seconds / run(3)))

    def once() -> Found:
        run(processes)
        said = subprocess.check_output([sys.executable, "-m", "pyperf", "compare_to", *files], text=True)
        subject, reference = (Benchmark.load(str(file)).mean() for file in files)
        significant = "not significant" not in said.lower()
        return (
            "slower" if subject > reference else "faster"
        ) if significant else "unresolved", subject / reference

    return once


def theirs(tool: str, sides: list[str], bars: int, count: int, seconds: float) -> Iterator[Found]:
    """A process runs the work for as long as one of finazsm's does in turns."""
    from finazsm.market.bars import save
    from finazsm.market.synthetic import synthetic

    with tempfile.TemporaryDirectory() as folder:
        save(synthetic(bars), data := Path(folder, "bars.arrow"))
        setups = [SETUP.format(adapter=side, bars=str(data)) for side in sides]
        timing = f"{setups[1]}import timeit\nprint(min(timeit.repeat(lambda: {CALL}, number=1)))"
        loops = math.ceil(TURN_S / float(subprocess.check_output([sys.executable, "-c", timing])))
        once = {"hyperfine": hyperfine, "pyperf": pyperf}[tool](setups, loops, seconds, Path(folder))
        yield from (once() for _ in range(count))


def main(engine: str, bars: int, more: int, comparisons: int, loud: bool, tool: str, seconds: float) -> None:
    sides = [f"{YARDSTICKS}:{engine}_{percent}" for percent in (more, 0)]
    found, ends = [], [time.monotonic()]
    with neighbour(loud):
        each = theirs(tool, sides, bars, comparisons, seconds) if tool else ours(sides, bars, comparisons)
        for one in each:
            found.append(one)
            ends.append(time.monotonic())
    took = [end - start for start, end in pairwise(ends)]
    verdicts = ", ".join(
        f"{verdict} {count}" for verdict, count in Counter(v for v, _ in found).most_common()
    )
    middle = median([ratio for _, ratio in found if ratio] or [math.nan])
    print(
        f"{tool or 'finazsm'}, {engine} on {bars:,} bars, {more} % more, {'loud' if loud else 'idle'}: "
        f"{verdicts}; median ratio {middle:.4f}; {median(took):.1f} s each, {max(took):.1f} s at most"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", help="a built-in adapter, like VTA_PIPELINE")
    parser.add_argument("bars", type=int)
    parser.add_argument("--more", type=int, default=2, help="per cent; 0 compares equal sides")
    parser.add_argument("--comparisons", type=int, default=20)
    parser.add_argument("--loud", action="store_true", help="run beside the neighbour")
    parser.add_argument("--tool", choices=["hyperfine", "pyperf"])
    parser.add_argument("--seconds", type=float, default=10, help="that the tool gets for a comparison")
    main(**vars(parser.parse_args()))
