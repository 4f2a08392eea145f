"""Time the import of a clean CSV beside a bare pyarrow read of it.

    python benchmarks/import_csv.py [--bars N]...

The two alternate, each in a fresh process whose clock starts after its imports.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from finazsm.market.synthetic import synthetic

SIDES = ("pyarrow", "finazsm")


def write(path: Path, count: int) -> str:
    """Write the file, and return the hash that reading it must give."""
    bars = synthetic(count)
    prices = {name: getattr(bars, name) / 10**bars.decimals for name in ("open", "high", "low", "close")}
    stamps = pa.array(bars.timestamp // 10**9, pa.timestamp("s"))
    pyarrow.csv.write_csv(pa.table({"timestamp": stamps, **prices, "volume": bars.volume}), path)
    return bars.data_hash()


def sample(side: str, path: Path) -> None:
    if side == "finazsm":
        from finazsm.reading.read import read_series as read
    else:
        read = pyarrow.csv.read_csv
    start = time.perf_counter()
    result = read(path)
    seconds = time.perf_counter() - start
    peak = int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024
    data_hash = result.bars.data_hash() if side == "finazsm" else None
    print(json.dumps({"seconds": seconds, "peak": peak, "data_hash": data_hash}))


def measure(count: int, rounds: int) -> float:
    samples: dict[str, list[dict]] = {side: [] for side in SIDES}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "bars.csv"
        data_hash = write(path, count)
        for round_ in range(rounds):
            for side in SIDES[:: -1 if round_ % 2 else 1]:
                command = [sys.executable, __file__, "--sample", side, str(path)]
                samples[side].append(json.loads(subprocess.check_output(command)))
    if any(s["data_hash"] != data_hash for s in samples["finazsm"]):
        sys.exit("The bars that were read are not the bars that were written.")
    bare, ours = ([s["seconds"] for s in samples[side]] for side in SIDES)
    ratios = [a / b for a, b in zip(ours, bare, strict=True)]
    print(
        f"{count:,} bars: pyarrow {statistics.median(bare):.3f} s, finazsm {statistics.median(ours):.3f} s, "
        f"median ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f} in {rounds} "
        f"rounds), peak {max(s['peak'] for s in samples['finazsm']) / 2**30:.2f} GiB",
        flush=True,
    )
    return statistics.median(ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bars", type=int, action="append", help="default: 1000000 and 10000000")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--sample", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.sample:
        sample(arguments.sample[0], Path(arguments.sample[1]))
        return
    counts = arguments.bars or [10**6, 10**7]
    seconds = [measure(count, arguments.rounds) for count in counts]
    if len(counts) > 1:
        print(f"{counts[-1] / counts[0]:g} times the rows took {seconds[-1] / seconds[0]:.1f} times as long")


if __name__ == "__main__":
    main()
