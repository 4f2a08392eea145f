"""The cache modes: what is prepared, and what is timed. This is the only place that says so."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import perf_counter_ns
from typing import Any

from finazsm.engines.protocol import Adapter, CacheMode, WrongShape
from finazsm.market.bars import Bars, load
from finazsm.measure import clock, variants
from finazsm.plan.model import COLD_MODES
from finazsm.plan.work import Backtest, IndicatorSweeps, OnStrategy, Output, Search, WalkForward, Work

WARM_UP_CANDIDATES = 2
IN_WARM_UP = "in the warm-up"


@dataclass
class Timed:
    adapter: Adapter
    bars: Bars
    output: Output
    times: clock.Times
    setup_ns: int  # what each further run would cost before its clock


@dataclass(frozen=True)
class Runner:
    """Runs one piece of work in one mode, each time on a new instance of the adapter."""

    make: Callable[[], Adapter]
    work: Work
    mode: CacheMode

    def _adapter(self, bars: Bars, adapter: Adapter | None = None) -> Adapter:
        strategy = self.work.strategy if isinstance(self.work, OnStrategy) else None
        return (adapter or self.make()).expecting(strategy, bars.symbols)

    def first(self, path: Path, ready: Callable[[], None]) -> Timed:
        """The process's one run on the case's own bars. `ready` returns when the clock may start."""
        began, pool_ns, setup_ns = perf_counter_ns(), None, 0
        adapter: Any = self.make()
        loaded: list[Bars] = []
        if self.mode in COLD_MODES:
            adapter.cold = True

            def run() -> Output:
                loaded.append(load(path))
                adapter.lap("load")
                return self._prepared(self._adapter(loaded[0], adapter), loaded[0])()

        else:
            loaded.append(load(path))
            if isinstance(self.work, IndicatorSweeps):
                pool_ns = clock.took(adapter.start_pool)
            else:
                self.warm_up(loaded[0])
            setup_ns = -perf_counter_ns()
            run = self._prepared(self._adapter(loaded[0], adapter), loaded[0])
            setup_ns += perf_counter_ns()
        prepare_ns = perf_counter_ns() - began
        ready()
        output, times = clock.timed(adapter, run)
        if pool_ns is not None and hasattr(adapter, "stop_pool"):
            adapter.stop_pool()
        return Timed(
            adapter,
            loaded[0],
            output,
            times | {"prepare_ns": prepare_ns, "pool_startup_ns": pool_ns},
            setup_ns,
        )

    def again(self, bars: Bars) -> tuple[Output, clock.Times]:
        adapter = self._adapter(bars)
        return clock.timed(adapter, self._prepared(adapter, bars))

    def prepare(self, bars: Bars) -> Callable[[], Output]:
        """The call that `again` would time."""
        return self._prepared(self._adapter(bars), bars)

    def warm_up(self, like: Bars, offset: int = 0) -> None:
        """The same calls on another instance and a short, different series: no answer can be kept.

        An offset changes the series' length as well as its prices, since a cache may go by either.
        """
        work = self.work
        if isinstance(work, Search):
            work = replace(work, candidates=work.candidates[:WARM_UP_CANDIDATES])
        bars = variants.raised(variants.rehearsal(work, like, offset % variants.LENGTHS), offset)
        if isinstance(work, Backtest) and work.split:
            work = replace(work, split=len(bars) * 3 // 4)
        try:
            replace(self, work=work)._prepared(self._adapter(bars), bars, checked=False)()
        except BaseException as error:
            error.add_note(f"{IN_WARM_UP}, on {len(bars):,} synthetic bars")
            raise

    def _prepared(self, adapter: Adapter, bars: Bars, checked: bool = True) -> Callable[[], Any]:
        """Do what a warm mode prepares, and return the rest as one call.

        That call ends with the output as arrays, so that a result which computes when it is read is timed.
        """
        work = self.work
        if isinstance(work, WalkForward):
            return partial(work.run, adapter, bars)
        split = work.split if isinstance(work, Backtest) else 0
        data = adapter.convert(bars[:split] if split else bars)
        adapter.lap("convert")
        call = work.call(adapter, data, bars)
        if isinstance(work, Backtest):
            strategy = work.strategy
            match self.mode:
                case CacheMode.WARM_FEATURES:
                    call = partial(adapter.from_features, data, strategy, adapter.indicators(data, strategy))
                case CacheMode.INTENT_REPLAY:
                    targets = adapter.signals(data, strategy, adapter.indicators(data, strategy))
                    call = partial(adapter.from_targets, data, targets)
                case CacheMode.APPEND_CONTINUE:
                    call = partial(adapter.resume, adapter.checkpoint(data, strategy), bars[split:])

        def whole() -> Output | None:
            result = call()
            try:
                return work.output(result, bars)
            except WrongShape:
                if checked:
                    raise
                return None  # a warm-up's answer is nobody's business

        return whole
