"""What bounds FUSED's first run on a long series, how it grows with the assets, and the oracle's pace.

Each figure is the median of first runs in fresh processes, taken in rotation.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from finazsm.engines import registry
from finazsm.engines.fused.memory import Pages
from finazsm.language.model import Strategy
from finazsm.market.bars import aligned, load, save
from finazsm.market.synthetic import gapped
from finazsm.measure.host import rss_peak_bytes
from finazsm.trading.contract import Terms

DIP = str(Path(__file__).parents[1] / "examples" / "strategies" / "dip.toml")
FILL_BYTES = 5 * 8


def call(part: str, file: str, name: str, fills: int) -> Callable[[], object]:
    bars, strategy = load(Path(file)), Strategy.of(name)
    engine = registry.load("ORACLE" if part == "oracle" else "FUSED")(strategy.terms(Terms()))
    short, data = engine.convert(bars[:1000]), engine.convert(bars)
    engine.backtest(short, strategy)
    return {
        "a backtest of 1,000 bars": lambda: engine.backtest(short, strategy),
        "reading the closes and the opens": lambda: bars.close.sum() + bars.open.sum(),
        "mapping the fills' memory": lambda: Pages(fills * FILL_BYTES).touch(fills * FILL_BYTES),
    }.get(part, lambda: engine.backtest(data, strategy))


def rotate(parts: dict[str, list[object]], rounds: int) -> None:
    found: dict[str, list[list[float]]] = {part: [] for part in parts}
    for _ in range(rounds):
        for part, arguments in parts.items():
            command = [sys.executable, __file__, "--part", json.dumps([part, *arguments])]
            found[part].append(json.loads(subprocess.check_output(command)))
    for part, runs in found.items():
        seconds, peak = map(median, zip(*runs, strict=True))
        print(f"{part}: {seconds * 1e3:,.2f} ms, a peak of {peak / 2**20:,.0f} MiB", flush=True)


def main(series: str, folder: Path) -> None:
    from finazsm.reading.read import read_series

    def saved(name: str, bars: object) -> str:
        save(bars, folder / name)
        return str(folder / name)

    bars = read_series(Path(series)).bars
    fills = len(registry.load("FUSED")(Terms()).backtest(bars, Strategy.of("ema-cross"))["bar"])
    parts = (
        "ema-cross",
        "reading the closes and the opens",
        "mapping the fills' memory",
        "a backtest of 1,000 bars",
    )
    rotate(dict.fromkeys(parts, [saved("long", bars), "ema-cross", fills]), 9)  # noqa: RUF024
    assets = {f"A{place:03}": gapped(100_000, place) for place in range(100)}
    baskets = {f"{count} assets": aligned(dict(list(assets.items())[:count])) for count in (10, 30, 100)}
    rotate({name: [saved(name, basket), DIP, 0] for name, basket in baskets.items()}, 5)
    rotate({"oracle": [saved("million", gapped(10**6)), DIP, 0]}, 3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", nargs="?", help="a long series")
    parser.add_argument("--part", help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.part:
        run, began = call(*json.loads(asked.part)), time.perf_counter()
        result = run()
        print([time.perf_counter() - began, rss_peak_bytes()])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(asked.series, Path(scratch))
