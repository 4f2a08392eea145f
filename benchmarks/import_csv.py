"""The import of a clean CSV beside a bare pyarrow read of it. As a script, it takes one sample of a side."""

import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import pyarrow as pa
import pyarrow.csv
from figure import Figure, Job, NotTaken, Order, Row, Section, seconds, times

from finazsm.market.synthetic import synthetic
from finazsm.measure.host import rss_peak_bytes
from finazsm.words import size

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
    took = time.perf_counter() - start
    peak = rss_peak_bytes()
    data_hash = result.bars.data_hash() if side == "finazsm" else None
    print(json.dumps({"seconds": took, "peak": peak, "data_hash": data_hash}))


def take(job: Job) -> list[Row]:
    bars, samples = job.size(10**6, 1_000), {side: list[Row]() for side in SIDES}
    data_hash = write(Path("bars.csv"), bars)
    for number in range(job.size(6, 1)):
        for side in SIDES[:: -1 if number % 2 else 1]:
            samples[side].append(json.loads(subprocess.check_output([sys.executable, __file__, side])))
    if any(one["data_hash"] != data_hash for one in samples["finazsm"]):
        raise NotTaken("The bars that were read are not the bars that were written.")
    took = {f"{side}_s": [one["seconds"] for one in samples[side]] for side in SIDES}
    return [{"bars": bars, "peak_bytes": max(one["peak"] for one in samples["finazsm"])} | took]


def cells(row: Row) -> dict[str, str]:
    ratios = [a / b for a, b in zip(row["finazsm_s"], row["pyarrow_s"], strict=True)]
    return {
        "Bars": f"{row['bars']:,}",
        "Time": seconds(median(row["finazsm_s"])),
        "Peak memory": size(row["peak_bytes"]),
        "Against pyarrow": times(median(ratios), min(ratios), max(ratios)),
    }


SECTION = Section(
    "Reading a CSV file",
    """
    A clean file is read and checked, in alternation with a bare read by pyarrow, for six rounds. Each has a
    fresh process, whose clock starts after its imports.
    """,
    cells,
    [Figure("csv", 0.5, take, order=Order.SECOND)],
)

if __name__ == "__main__":
    sample(sys.argv[1], Path("bars.csv"))
