"""The cache modes: what is prepared, and what is timed. This is the only place that says so."""

import resource
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import perf_counter_ns, process_time_ns
from typing import Any

from finazsm.adapters.protocol import STAGES, Adapter, CacheMode
from finazsm.market.bars import load
from finazsm.market.portfolio import Data, Portfolio
from finazsm.market.synthetic import synthetic
from finazsm.measure.host import runqueue_wait_ns
from finazsm.plan.model import COLD_MODES
from finazsm.plan.work import Backtest, IndicatorSweeps, OnIndicator, Search, WalkForward, Work

WARM_UP_BARS, WARM_UP_SEED, WARM_UP_CANDIDATES = 256, 7, 2


@dataclass
class Timed:
    bars: Data
    result: Any
    times: dict[str, int | None]


def measure(make: Callable[[], Adapter], work: Work, mode: CacheMode, path: Path) -> Timed:
    began = perf_counter_ns()
    adapter, pool_ns = make(), None
    if mode in COLD_MODES:
        adapter.cold = True
        loaded: list[Data] = []

        def run() -> Any:
            loaded.append(load(path))
            adapter.lap("load")
            if isinstance(work, WalkForward):
                return work.run(adapter, loaded[0])
            data = adapter.convert(loaded[0])
            adapter.lap("convert")
            return _prepare(adapter, data, loaded[0], work, mode)()

    else:
        loaded = [load(path)]
        if isinstance(work, IndicatorSweeps):
            pool_ns = _start_pool(adapter)
        else:
            _warm_up(make(), work, mode, loaded[0])
        data = adapter.convert(_earlier(loaded[0], work))
        run = _prepare(adapter, data, loaded[0], work, mode)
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


def _prepare(adapter: Adapter, data: Any, bars: Data, work: Work, mode: CacheMode) -> Callable[[], Any]:
    """Do what the mode prepares beyond the data, and return the rest as one call."""
    assert not isinstance(work, WalkForward)
    if not isinstance(work, Backtest):
        return work.call(adapter, data, bars)
    strategy = work.strategy
    match mode:
        case CacheMode.WARM_FEATURES:
            return partial(adapter.from_features, data, strategy, adapter.indicators(data, strategy))
        case CacheMode.INTENT_REPLAY:
            targets = adapter.signals(data, strategy, adapter.indicators(data, strategy))
            return partial(adapter.from_targets, data, targets)
        case CacheMode.APPEND_CONTINUE:
            return partial(adapter.resume, adapter.checkpoint(data, strategy), bars[work.split :])
    return work.call(adapter, data, bars)


def _earlier(bars: Data, work: Work) -> Data:
    return bars[: work.split] if isinstance(work, Backtest) and work.split else bars


def _warm_up(adapter: Adapter, work: Work, mode: CacheMode, like: Data) -> None:
    """The same calls on another instance and a short, different series: no answer can be kept."""
    short = synthetic(WARM_UP_BARS + (work.periods[-1] if isinstance(work, OnIndicator) else 0), WARM_UP_SEED)
    bars = Portfolio(like.symbols, (short,) * len(like.symbols)) if isinstance(like, Portfolio) else short
    if isinstance(work, Search):
        work = replace(work, candidates=work.candidates[:WARM_UP_CANDIDATES])
    elif isinstance(work, Backtest) and work.split:
        work = replace(work, split=len(bars) // 2)
    _prepare(adapter, adapter.convert(_earlier(bars, work)), bars, work, mode)()


def _start_pool(adapter: Any) -> int:
    start = perf_counter_ns()
    adapter.start_pool()
    return perf_counter_ns() - start


def _cpu_ns() -> int:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return process_time_ns() + round((children.ru_utime + children.ru_stime) * 1e9)
