"""Work on one indicator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from finazsm.engines.description import Kind
from finazsm.engines.protocol import WrongShape
from finazsm.engines.reference_engines import Oracle
from finazsm.plan.work.shapes import Effort, Output, as_floats
from finazsm.trading.contract import SWEEP_STRIDE, Indicator, Terms

#: The oracle's 50-digit square root makes these cost as much as so many runs of another indicator.
ORACLE_RUNS = {"stddev": 4, "bollinger": 5}


@dataclass(frozen=True)
class OnIndicator:
    indicator: Indicator
    grid: int | None = None  # so many consecutive periods in one call, from the indicator's on

    terms: ClassVar = Terms()
    has_oracle: ClassVar = True

    @property
    def name(self) -> str:
        return self.indicator.name

    @property
    def periods(self) -> range:
        return range(self.indicator.period, self.indicator.period + (self.grid or 1))

    @property
    def title(self) -> str:
        return f"{self.name}({self.periods[0]}{f' to {self.periods[-1]}' if self.grid else ''})"


@dataclass(frozen=True)
class IndicatorValues(OnIndicator):
    """Its output is each line, from its first defined bar: what comes before is no part of the contract."""

    kind: ClassVar = Kind.INDICATOR

    @property
    def effort(self) -> Effort:
        runs, lines = len(self.periods), self.grid or len(self.indicator.lines)
        oracle_runs = runs * ORACLE_RUNS.get(self.name, 1)
        return Effort(runs, oracle_runs=oracle_runs, lines_held=lines, lines_checked=lines)

    def call(self, adapter: Any, data: Any, bars: Any) -> Callable[[], Any]:
        if self.grid:
            return partial(adapter.grid, data, self.name, self.periods)
        return partial(adapter.values, data, self.indicator)

    def output(self, result: Any, bars: Any) -> Output:
        if self.grid:
            lag = self.indicator.first - self.indicator.period
            firsts = {f"period_{period}": period + lag for period in self.periods}
        else:
            firsts = dict.fromkeys(self.indicator.lines, self.indicator.first)
        if not hasattr(result, "__len__") or len(result) != len(firsts):
            raise WrongShape(f"expected a sequence of {len(firsts)} lines: {', '.join(firsts)}")
        return {
            name: as_floats(line, (len(bars),))[first:]
            for (name, first), line in zip(firsts.items(), result, strict=True)
        }

    def expected(self, bars: Any) -> Output:
        return self.output(self.call(Oracle(self.terms), bars, bars)(), bars)


@dataclass(frozen=True, kw_only=True)
class IndicatorSweeps(OnIndicator):
    """Several grids on a budget of cores. Its output keeps one bar in a stride."""

    sweeps: int

    kind: ClassVar = Kind.SWEEPS

    @property
    def title(self) -> str:
        return f"{super().title} in {self.sweeps} sweeps"

    @property
    def effort(self) -> Effort:
        count = len(self.periods)
        return Effort(count * self.sweeps, oracle_runs=0 if self.name == "sma" else count, lines_held=count)

    def kept(self, bars: Any) -> range:
        return range(replace(self.indicator, period=self.periods[-1]).first, len(bars), SWEEP_STRIDE)

    def call(self, adapter: Any, data: Any, bars: Any) -> Callable[[], Any]:
        return partial(adapter.sweeps, data, self.periods, self.sweeps, *[self.name] * (self.name != "sma"))

    def output(self, result: Any, bars: Any) -> Output:
        return {"value": as_floats(result, (self.sweeps, len(self.periods), len(self.kept(bars))))}

    def expected(self, bars: Any) -> Output:
        """Sweep j runs on the prices plus j ticks, which lifts an average and changes nothing else."""
        kept = self.kept(bars)
        if self.name == "sma":  # straight from each window's integers, which is far quicker
            closes = bars.close.tolist()
            grid = np.array([[sum(closes[at + 1 - p : at + 1]) / p for at in kept] for p in self.periods])
        else:
            values = partial(Oracle(self.terms).values, bars)
            grid = np.array([values(replace(self.indicator, period=p))[0][kept] for p in self.periods])
        lifted = self.name in ("sma", "ema", "rma")
        return {"value": np.array([grid + shift * lifted for shift in range(self.sweeps)])}
