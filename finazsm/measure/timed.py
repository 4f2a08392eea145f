"""The cache modes: what is prepared, and what is timed. This is the only place that says so."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from finazsm.engines.protocol import Adapter, CacheMode, WrongShape
from finazsm.errors import BadInput
from finazsm.market.bars import COLUMNS, Bars, load
from finazsm.measure import clock, windows
from finazsm.measure.stops import Stops
from finazsm.measure.windows import Window
from finazsm.plan.model import COLD_MODES
from finazsm.plan.work import (
    Backtest,
    IndicatorSweeps,
    OnIndicator,
    OnStrategy,
    Output,
    Search,
    WalkForward,
    Work,
)
from finazsm.plan.work.shapes import fill_count
from finazsm.runtime.shared_code import barred_in

WARM_UP_CANDIDATES = 2
WARM_UP_FILLS = 2  # a round trip, so that every path has been compiled


@dataclass
class FirstRun:
    adapter: Adapter
    bars: Bars
    output: Output
    times: clock.Times
    prepared: clock.Elapsed  # all that came between the imports and the clock
    pool_startup_ns: int | None = None


@dataclass
class WarmUp:
    window: Window | None = None  # that was long enough
    needed_bars: int = 0  # its length, if the engine raised on a shorter one
    error: BaseException | None = None  # if it raised on every window


@dataclass
class TimedWork:
    """One piece of work in one cache mode. Every run of it is made on a new instance of the adapter."""

    make: Callable[[], Adapter]
    work: Work
    mode: CacheMode

    def __post_init__(self) -> None:
        self.warmed = WarmUp()
        self.setup_ns = 0  # what each further run would cost before its clock
        self.warm_up_ns: int | None = None

    def first(
        self,
        path: Path,
        ready: Callable[[], None],
        starting: Callable[[], None] = lambda: None,
        stops: Stops | None = None,
    ) -> FirstRun:
        """The process's one run on all the case's bars.

        `ready` returns when it is this side's turn, and `starting` is called just before the clock starts.
        A run with `stops` is so long that it is made in several turns.
        """
        adapter: Any = self.make()
        prepared, pool_ns = clock.Elapsed(), None
        if self.mode in COLD_MODES:
            adapter.cold = True
            loaded: list[Bars] = []

            def run() -> Output:
                loaded.append(load(path))
                adapter.lap("load")
                return self._prepared(adapter, self.work, loaded[0])()

            ready()
        else:
            with prepared:
                loaded = [load(path)]
                if isinstance(self.work, IndicatorSweeps):
                    pool_ns = clock.took(adapter.start_pool)
                else:
                    with (warming := clock.Elapsed()):
                        self.warmed = self.warm_up(loaded[0])
                    self.warm_up_ns = warming.ns - warming.waited_ns
            ready()
            with prepared:
                if stops is None:
                    self.refill_caches(loaded[0])
                run = self._freshly_prepared(adapter, loaded[0])
        starting()
        output, times = clock.timed(adapter, run, stops)
        if pool_ns is not None and hasattr(adapter, "stop_pool"):
            adapter.stop_pool()
        if error := self.warmed.error:
            raise BadInput(
                f"it runs on all the bars, but not on a part ({type(error).__name__}: {error}), so it "
                "cannot be warmed up. Let it take any bars, or pass --cache-mode cold-process-full"
            )
        return FirstRun(adapter, loaded[0], output, times, prepared, pool_ns)

    def on(self, window: Window, bars: Bars) -> tuple[Adapter, Callable[[], Output]]:
        """A new instance, prepared for the window, and the call that is left to time."""
        return (adapter := self.make()), self._prepared(adapter, *window.cut(self.work, bars))

    def rehearse(self, window: Window, bars: Bars) -> Output | None:
        """An untimed run, of only a few candidates. An answer of the wrong shape is left to the first run."""
        work = self.work
        if isinstance(work, Search):
            work = replace(work, candidates=work.candidates[:WARM_UP_CANDIDATES])
        try:
            return self._prepared(self.make(), *window.cut(work, bars))()
        except WrongShape:
            return None

    def warm_up(self, bars: Bars) -> WarmUp:
        """Run the shortest window that the engine trades on, so that its code is compiled."""
        found = WarmUp()
        for window in windows.for_warm_up(len(bars)):
            if found.window and windows.is_nearly_all(window, len(bars)):
                break
            try:
                output = self.rehearse(window, bars)
            except BaseException as error:  # perhaps for lack of bars. A Rust panic is no Exception
                found = WarmUp(error=error)
                continue
            found = WarmUp(window, window.length if found.error else found.needed_bars)
            if (
                output is None
                or isinstance(self.work, OnIndicator)
                or (fill_count(output) or 0) >= WARM_UP_FILLS
            ):
                break
        return found

    def refill_caches(self, bars: Bars) -> None:
        """Warm up again, so that the CPU's caches hold this side's own code, whatever ran while it waited."""
        if window := self.warmed.window:
            with suppress(Exception):
                self.rehearse(Window(window.start + 1, window.stop + 1), bars)

    def _freshly_prepared(self, adapter: Adapter, bars: Bars) -> Callable[[], Output]:
        """Read the bars into the CPU's caches, and prepare the run."""
        for asset in bars.assets:
            for name in COLUMNS:
                getattr(asset, name).max(initial=0)
        with (setup := clock.Elapsed()):
            run = self._prepared(adapter, self.work, bars)
        self.setup_ns = setup.ns - setup.waited_ns
        return run

    def _prepared(self, adapter: Adapter, work: Work, bars: Bars) -> Callable[[], Output]:
        """Do what a warm mode prepares, and return the rest as one call.

        That call ends with the output as arrays, so that a result which computes when it is read is timed.
        """
        adapter.expecting(work.strategy if isinstance(work, OnStrategy) else None, bars.symbols)
        if (prepare := getattr(adapter, "prepare_to_be_timed", None)) and isinstance(work, OnStrategy):
            prepare(work.candidates if isinstance(work, Search) else [work.strategy], bars.decimals)
        if isinstance(work, WalkForward):
            return partial(work.run, adapter, bars)
        split = work.split if isinstance(work, Backtest) else 0
        with barred_in("convert"):
            data = adapter.convert(bars[:split] if split else bars)
        adapter.lap("convert")
        call = work.call(adapter, data, bars)
        if isinstance(work, Backtest):
            strategy = work.strategy
            match self.mode:
                case CacheMode.WARM_FEATURES:
                    with barred_in("indicators"):
                        features = adapter.indicators(data, strategy)
                    call = partial(adapter.from_features, data, strategy, features)
                case CacheMode.INTENT_REPLAY:
                    targets = adapter.signals(data, strategy, adapter.indicators(data, strategy))
                    call = partial(adapter.from_targets, data, targets)
                case CacheMode.APPEND_CONTINUE:
                    call = partial(adapter.resume, adapter.checkpoint(data, strategy), bars[split:])
        return lambda: work.output(call(), bars)
