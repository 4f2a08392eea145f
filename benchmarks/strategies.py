"""FUSED against the fastest peer that can do each work: first runs on one core, with parity."""

import os
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from figure import Figure, Job, NotTaken, Row, Section, times

import finazsm
from finazsm.engines import capabilities, registry
from finazsm.engines.builtin import BUILTINS
from finazsm.language.model import Strategy
from finazsm.language.primitives import PRICES
from finazsm.market.bars import Bars, together
from finazsm.market.synthetic import listed
from finazsm.plan.entry import Tuned
from finazsm.plan.strategies import Strategies
from finazsm.reading.read import read_series
from finazsm.trading.contract import Terms
from finazsm.words import nanoseconds, size

ONE_ASSET = ("ema-cross", "rsi-2", "faber", "supertrend", "turtle", "opening-range", "shrinking-target")
ROTATION, ROTATION_BARS, SWEEP_BARS, MOST_BYTES = "momentum-rotation", 5_000, 100_000, 1 << 30
#: A peer is first timed on so many bars of all the assets together, and on so many settings of a sweep.
SAMPLE_BARS, SAMPLE_CANDIDATES = 50_000, 20
#: Peers within this factor of the best are then timed on all the bars, if that should take under so long.
CLOSE, WHOLE_NS = 3, 5e9


class Work(NamedTuple):
    title: str
    strategy: str
    target: float | None
    assets: int = 1
    candidates: int | None = None


WORKS = {
    **{name: Work(f"{name} on `LONG`", name, 15) for name in ONE_ASSET},
    "sweep": Work("ema-cross, 1,000 settings on 100,000 bars of `LONG`", "ema-cross", 80, candidates=1_000),
    "rotation-50": Work(f"{ROTATION}, 50 synthetic assets of 5,000 bars", ROTATION, None, assets=50),
    "rotation-500": Work(f"{ROTATION}, 500 synthetic assets of 5,000 bars", ROTATION, 30, assets=500),
}
MINUTES = {"turtle": 3.5, "shrinking-target": 2, "rotation-500": 3}  # of those that take longer


def market(assets: int, bars: int) -> Bars:
    return together({f"S{number:03}": listed(number, bars) for number in range(assets)})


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


def _count(bars: Bars) -> int:
    return sum(map(len, bars.assets))


def bar_ns(adapter: str, strategy: Strategy, bars: Bars, candidates: Sequence[Strategy] = ()) -> float:
    """The CPU time of one run in this process, for each bar and each candidate."""
    engine = registry.load(adapter)(strategy.terms(Terms())).expecting(strategy, bars.symbols)
    data, began = engine.convert(bars), time.process_time_ns()
    if candidates:
        engine.sweep(data, candidates, int(bars.close[-1]))
    else:
        engine.backtest(data, strategy)
    return (time.process_time_ns() - began) / _count(bars) / max(len(candidates), 1)


def peers_tried(work: Work, bars: Bars) -> dict[str, float]:
    """Each one's `bar_ns`. On one asset, a peer is left out if its usual cost is far over the best so far."""
    strategy, portfolio, candidates = Strategy.of(work.strategy), work.assets > 1, []
    if work.candidates:
        candidates = Strategies({}).candidates(Tuned(id=work.strategy))[:SAMPLE_CANDIDATES]
    warm_up, sample = bars[:300], bars[:SAMPLE_BARS]
    if portfolio:
        warm_up, sample = market(5, 300), market(work.assets, min(len(bars), 300))
    needed = capabilities.features(
        strategy, "next_open", portfolio, bool(candidates), own_dates=not bars.shares_dates
    )
    usual = {
        name: (candidates and row.cost.sweep_ns) or row.cost.run_ns
        for name, row in BUILTINS.items()
        if row.races and not row.own and not row.capabilities.refusal(needed)
    }
    found: dict[str, float] = {}
    for name in sorted(usual, key=usual.__getitem__):
        if portfolio or not found or usual[name] <= CLOSE * min(found.values()):
            try:
                bar_ns(name, strategy, warm_up, candidates)  # it may compile
            except registry.Unavailable as error:
                raise NotTaken(f"{name} may be the fastest peer: {error}") from error
            found[name] = bar_ns(name, strategy, sample, candidates)
    best = min(found.values())
    close = [name for name in found if found[name] <= CLOSE * best]
    if len(close) > 1 and best * _count(bars) < WHOLE_NS:  # fixed costs weigh more in the sample
        found = {name: min(bar_ns(name, strategy, bars, candidates) for _ in range(2)) for name in close}
    return found


def take(work: Work, job: Job) -> list[Row]:
    os.environ["BENCH_CPUS"] = "1"
    if work.assets > 1:
        work = work._replace(assets=job.size(work.assets, 5))
        bars, most = market(work.assets, job.size(ROTATION_BARS, 300)), None
        data = written(bars, Path("market.parquet"))
    else:
        assert job.long
        toy = None if work.strategy == "faber" else 5_000  # it first trades after ten months
        data, most = job.long, job.size(SWEEP_BARS if work.candidates else None, toy)
        bars = read_series(data).bars[:most]
    tried = peers_tried(work, bars)
    found = finazsm.compare(
        peer := min(tried, key=tried.__getitem__),
        "fused",
        data,
        strategy=work.strategy,
        portfolio=work.assets > 1,
        candidates=work.candidates and job.size(work.candidates, 10),
        bars=most,
        method="alone",
        rounds=job.size(6, 1),
        on_noise="warn",
    )
    if found.paired is None:
        raise NotTaken(f"The ratio against {peer} is withheld: {found.reason}")
    theirs, ours = found.sides["subject"], found.sides["reference"]
    row = {"work": work.title, "target": work.target, "peer": registry.title(peer), "tried_bar_ns": tried}
    row |= {"peer_ns": theirs.median_ns, "fused_ns": ours.median_ns, "fused_bytes": ours.rss_peak_bytes}
    row |= {"fills": ours.fills, "ratio": [found.paired, found.low, found.high], "busy": found.contaminated}
    return [row]


def cells(row: Row) -> dict[str, str]:
    met = row["ratio"][0] >= (row["target"] or 0) and row["fused_bytes"] <= MOST_BYTES
    return {
        "Work": row["work"],
        "Fastest peer": row["peer"],
        "Its time": nanoseconds(row["peer_ns"]),
        "FUSED": nanoseconds(row["fused_ns"]),
        "FUSED's peak memory": size(row["fused_bytes"]),
        "Ratio": times(*row["ratio"]) + ", on a busy machine" * bool(row["busy"]),
        "Target": f"{row['target']}×, {'met' if met else 'missed'}" if row["target"] else "",
    }


SECTION = Section(
    "FUSED against the fastest peer",
    """
    `finazsm compare PEER fused --method alone --rounds 6`: first runs on one core, with the bars already in
    each engine's form. A short run of the peers that can do the work chooses the fastest. A target is met
    if FUSED is that far ahead, in at most 1 GiB.

    FUSED is this project's own code, and keeps no per-bar portfolio state. It shows how little time the
    work needs, not what a general engine should take.
    """,
    cells,
    [
        Figure(f"fused-{name}", MINUTES.get(name, 1.25), partial(take, work), "long" * (work.assets == 1))
        for name, work in WORKS.items()
    ],
)
