"""Where the pipeline's time goes, beside the cost of the library calls that it is made of."""

import argparse
import mmap
import timeit
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import vector_ta

from finazsm.adapters.vectorta.pipeline import SWEEP_BLOCK
from finazsm.campaign.compare import repeat
from finazsm.plan.market import Market
from finazsm.reading.read import read_series

PAGES = 256


def stages(market: Market, name: str, **entry: object) -> None:
    entry |= {"subjects": ["VTA_PIPELINE"], "cache_modes": ["WARM_DATA"], "rounds": 6}
    (outcome,) = repeat(1, market, {}, **entry)
    times = {
        stage: median(row[f"{stage}_ns"] for row in outcome.rows) / 1e6
        for stage in ("wall", "indicators", "signals", "simulate")
    }
    print(f"{name}:", ", ".join(f"{stage} {ms:.1f} ms" for stage, ms in times.items()))


def each(name: str, call: Callable[[], object], count: int = SWEEP_BLOCK) -> None:
    print(f"{name}: {median(timeit.repeat(call, number=100, repeat=15)) / 100 / count * 1e9:.2f} ns")


def touch_fresh_pages() -> None:
    with mmap.mmap(-1, PAGES * mmap.PAGESIZE, mmap.MAP_PRIVATE) as pages:
        pages[:: mmap.PAGESIZE] = bytes(PAGES)


def calls() -> None:
    """On one block that is already in the cache, which is their best case."""
    close = np.random.default_rng(1729).normal(size=SWEEP_BLOCK).cumsum()
    fast, slow = vector_ta.ema(close, 50), vector_ta.ema(close, 110)
    above, swapped = fast > slow, np.empty(SWEEP_BLOCK - 1, bool)

    def crosses() -> object:
        np.greater(fast, slow, above)
        return np.not_equal(above[1:], above[:-1], swapped).nonzero()

    each("vector_ta.ema, a value", lambda: vector_ta.ema(close, 50))
    each("vector_ta.apo, a value", lambda: vector_ta.apo(close, 12, 26))
    each("finding two lines' crosses in NumPy, a bar", crosses)
    each("writing to a fresh page", touch_fresh_pages, PAGES)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a series of 100,000 bars or more")
    data = parser.parse_args().data
    market = Market(data, [read_series(Path(data))])
    stages(market, "one backtest")
    stages(market, "sweep", scenario="B06", bars=[100_000], candidates=[1000])
    calls()
