"""The cache modes: what is prepared, and what is timed. This is the only place that says so."""

import resource
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import perf_counter_ns, process_time_ns
from typing import Any

import numpy as np

from finazsm.adapters.protocol import STAGES, Adapter, CacheMode, as_fills
from finazsm.market.bars import Bars, load
from finazsm.market.synthetic import synthetic
from finazsm.measure.host import runqueue_wait_ns
from finazsm.measure.outputs import as_summaries
from finazsm.plan.model import Work
from finazsm.trading.contract import FILL_COLUMNS, Strategy

COLD = (CacheMode.COLD_PROCESS_FULL, CacheMode.OPT_FULL)
WARM_UP_BARS, WARM_UP_SEED, WARM_UP_CANDIDATES = 256, 7, 2


@dataclass
class Timed:
    bars: Bars
    result: Any
    times: dict[str, int | None]


def measure(
    make: Callable[[], Adapter], work: Work, candidates: Sequence[Strategy], mode: CacheMode, path: Path
) -> Timed:
    began = perf_counter_ns()
    adapter, pool_ns = make(), None
    if mode in COLD:
        loaded: list[Bars] = []

        def run() -> Any:
            loaded.append(load(path))
            adapter.lap("load")
            if work.walk_forward:
                return walk_forward(adapter, loaded[0], candidates)
            data = adapter.convert(loaded[0])
            adapter.lap("convert")
            return _prepare(adapter, data, loaded[0], work, candidates, mode)()

    else:
        loaded = [load(path)]
        if work.sweeps:
            pool_ns = _start_pool(adapter)
        else:
            _warm_up(make(), work, candidates, mode)
        data = adapter.convert(_earlier(loaded[0], work))
        run = _prepare(adapter, data, loaded[0], work, candidates, mode)
    prepare_ns = perf_counter_ns() - began

    waited, cpu = runqueue_wait_ns(), _cpu_ns()
    adapter.reset_laps()
    start = perf_counter_ns()
    result = run()
    wall_ns = perf_counter_ns() - start
    cpu_ns, waited_since = _cpu_ns() - cpu, runqueue_wait_ns()

    if hasattr(adapter, "stop_pool"):
        adapter.stop_pool()
    times = {
        "wall_ns": wall_ns,
        "cpu_ns": cpu_ns,
        "prepare_ns": prepare_ns,
        "pool_startup_ns": pool_ns,
        "runqueue_wait_ns": None if waited is None or waited_since is None else waited_since - waited,
    }
    return Timed(loaded[0], result, times | {f"{stage}_ns": adapter.laps.get(stage) for stage in STAGES})


def _prepare(
    adapter: Any, data: Any, bars: Bars, work: Work, candidates: Sequence[Strategy], mode: CacheMode
) -> Callable[[], Any]:
    """Do what the mode prepares beyond the data, and return the rest as one call."""
    if work.sweeps:
        return partial(adapter.sweeps, data, work.periods, work.sweeps)
    if work.grid:
        return partial(adapter.grid, data, work.indicator, work.periods)
    if work.indicator:
        return partial(adapter.values, data, work.formula)
    if candidates:
        return partial(_search, adapter, data, candidates, int(bars.close[-1]))
    strategy = work.rule
    match mode:
        case CacheMode.WARM_FEATURES:
            return partial(adapter.from_features, data, strategy, adapter.indicators(data, strategy))
        case CacheMode.INTENT_REPLAY:
            targets = adapter.signals(data, strategy, adapter.indicators(data, strategy))
            return partial(adapter.from_targets, data, targets)
        case CacheMode.APPEND_CONTINUE:
            return partial(adapter.resume, adapter.checkpoint(data, strategy), bars[work.split :])
    return partial(adapter.backtest, data, strategy)


def _earlier(bars: Bars, work: Work) -> Bars:
    return bars[: work.split] if work.split else bars


def _warm_up(adapter: Adapter, work: Work, candidates: Sequence[Strategy], mode: CacheMode) -> None:
    """The same calls on another instance and a short, different series: no answer can be kept."""
    bars = synthetic(WARM_UP_BARS + work.periods[-1], WARM_UP_SEED)
    work = replace(work, split=len(bars) // 2 if work.split else 0)
    _prepare(
        adapter, adapter.convert(_earlier(bars, work)), bars, work, candidates[:WARM_UP_CANDIDATES], mode
    )()


def _start_pool(adapter: Any) -> int:
    start = perf_counter_ns()
    adapter.start_pool()
    return perf_counter_ns() - start


def _search(adapter: Adapter, data: Any, candidates: Sequence[Strategy], last_close: int) -> dict[str, Any]:
    summaries = as_summaries(adapter.sweep(data, candidates, last_close), len(candidates))
    return summaries | {"best": np.argmax(summaries["equity"], keepdims=True)}  # the earliest wins a tie


def walk_forward(adapter: Adapter, bars: Bars, candidates: Sequence[Strategy]) -> dict[str, Any]:
    """Eight parts: choose on three and trade the next, five times, each from flat."""
    edges = [len(bars) // 8 * part for part in range(8)] + [len(bars)]
    choices, traded = [], []

    def converted(part: Bars) -> Any:
        adapter.lap("")  # what the last window left unbooked is no part of this conversion
        data = adapter.convert(part)
        adapter.lap("convert")
        return data

    for first, start, stop in zip(edges, edges[3:], edges[4:], strict=False):
        best = _search(adapter, converted(bars[first:start]), candidates, int(bars.close[start - 1]))["best"]
        choices.append(int(best[0]))
        fills = as_fills(adapter.backtest(converted(bars[start:stop]), candidates[choices[-1]]))
        traded.append(fills | {"bar": fills["bar"] + start})
    joined = {name: np.concatenate([fills[name] for fills in traded]) for name in FILL_COLUMNS}
    return joined | {"choice": np.array(choices)}


def _cpu_ns() -> int:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return process_time_ns() + round((children.ru_utime + children.ru_stime) * 1e9)
