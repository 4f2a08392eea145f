"""FUSED against the fastest peer that can run each work: first runs on one core, side by side, with parity.

A short trial in this process chooses the peer. `finazsm.compare` then takes the ratio, and withholds it
unless both sides gave the oracle's fills. It exits 1 if a ratio is withheld or misses its target.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import finazsm
from finazsm.engines import capabilities, registry
from finazsm.engines.builtin import BUILTINS
from finazsm.language.model import Strategy
from finazsm.language.primitives import PRICES
from finazsm.market.bars import Bars, together
from finazsm.market.synthetic import listed
from finazsm.reading.read import read_series
from finazsm.trading.contract import Terms
from finazsm.words import nanoseconds, ratio, size

ONE_ASSET = ("ema-cross", "rsi-2", "faber", "supertrend", "turtle", "opening-range", "shrinking-target")
ROTATION, ROTATION_BARS, MOST_BYTES = "momentum-rotation", 5_000, 1 << 30
TRIAL_BARS = 50_000  # of all the assets together
#: A peer that takes longer for one run gets only two rounds.
SLOW_NS = 10**9


class Work(NamedTuple):
    strategy: str
    target: float | None
    assets: int = 1
    candidates: int | None = None


WORKS = {
    **{name: Work(name, 15) for name in ONE_ASSET},
    "rotation-50": Work(ROTATION, None, assets=50),
    "rotation-500": Work(ROTATION, 30, assets=500),
    "sweep": Work("ema-cross", 80, candidates=1_000),
}


def written(bars: Bars, file: Path) -> Path:
    tables = [
        pd.DataFrame(
            {"symbol": symbol, "time": pd.to_datetime(asset.timestamp, utc=True), "volume": asset.volume}
            | {name: getattr(asset, name) / 10**bars.decimals for name in PRICES}
        )
        for symbol, asset in zip(bars.symbols, bars.assets, strict=True)
    ]
    pd.concat(tables).to_parquet(file, index=False)
    return file


def fastest_peer(work: Work, bars: Bars) -> tuple[str, float]:
    """With its time for one bar. A peer is tried unless its usual cost is twice the best time so far."""
    strategy, trial = Strategy.of(work.strategy), bars[: max(TRIAL_BARS // work.assets, 300)]
    needed = capabilities.features(
        strategy, "next_open", work.assets > 1, bool(work.candidates), own_dates=not bars.shares_dates
    )
    peers = {name: row for name, row in BUILTINS.items() if row.races and not row.own}
    found: dict[str, float] = {}
    for name, row in sorted(peers.items(), key=lambda item: item[1].cost.run_ns):
        if row.capabilities.refusal(needed) or row.cost.run_ns > 2 * min(found.values(), default=SLOW_NS):
            continue
        try:
            engine = registry.load(name)(strategy.terms(Terms())).expecting(strategy, bars.symbols)
        except registry.Unavailable:
            continue
        engine.backtest(engine.convert(trial[:300]), strategy)  # it may compile
        data, began = engine.convert(trial), time.perf_counter_ns()
        engine.backtest(data, strategy)
        found[name] = (time.perf_counter_ns() - began) / sum(map(len, trial.assets))
    return min(found.items(), key=lambda item: item[1])


def measure(name: str, series: Path, long: Bars, folder: Path, rounds: int) -> bool:
    """Print a row, and say whether it meets its target."""
    work, data, bars = WORKS[name], series, long
    if work.assets > 1:
        bars = together({f"S{number:03}": listed(number, ROTATION_BARS) for number in range(work.assets)})
        data = written(bars, folder / f"{name}.parquet")
    peer, bar_ns = fastest_peer(work, bars)
    found = finazsm.compare(
        peer,
        "fused",
        data,
        strategy=work.strategy,
        portfolio=work.assets > 1,
        candidates=work.candidates,
        bars=100_000 if work.candidates else None,
        method="alone",
        rounds=2 if bar_ns * sum(map(len, bars.assets)) > SLOW_NS else rounds,
        on_noise="warn",
    )
    if found.paired is None:
        print(f"| {name} | {peer} | withheld: {found.reason} |", flush=True)
        return False
    theirs, ours = found.sides["subject"], found.sides["reference"]
    met = found.paired >= (work.target or 0) and ours.rss_peak_bytes <= MOST_BYTES
    target = f"{work.target}, {'met' if met else 'missed'}" if work.target else ""
    times = nanoseconds(theirs.median_ns), nanoseconds(ours.median_ns), size(ours.rss_peak_bytes)
    print(
        "|",
        " | ".join((name, peer, *times, ratio(found.paired, found.low, found.high), target)),
        "|",
        flush=True,
    )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", type=Path, help="a long series of one asset")
    parser.add_argument("--only", nargs="+", choices=WORKS, default=WORKS)
    parser.add_argument("--rounds", type=int, default=6)
    asked = parser.parse_args()
    os.environ["BENCH_CPUS"] = "1"
    long = read_series(asked.series).bars
    print("| Work | Peer | Its time | FUSED | FUSED's peak memory | Ratio | Target |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        met = [measure(name, asked.series, long, Path(folder), asked.rounds) for name in asked.only]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
