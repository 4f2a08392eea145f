"""VECTORBT: the kernels behind `MA.run` and `Portfolio.from_signals`, without the pandas wrappers."""

from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np
import vectorbt
from vectorbt.generic import dispatch as generic
from vectorbt.indicators.dispatch import true_range
from vectorbt.portfolio import nb

from finazsm.engines.peers import conversions
from finazsm.engines.peers.vectorbt.base import ENGINE, RUST, Base, Converted, Indicators
from finazsm.engines.peers.vectorbt.orders import Arguments
from finazsm.market.bars import Floats
from finazsm.runtime.arrays import Library

#: From 1.2, Numba's rolling max and min take the same time for any period. Rust's scan each window.
LINEAR_EXTREMES = tuple(map(int, vectorbt.__version__.split(".")[:2])) >= (1, 2)
#: The simulator's own defaults, but as tables, so that Numba compiles one signature for every strategy.
DEFAULTS = {
    name: parameter.default.reshape(1, 1)
    for name, parameter in signature(nb.simulate_from_signals_nb.py_func).parameters.items()
    if isinstance(parameter.default, np.ndarray)
}
# Not through `portfolio.dispatch`, whose checks of the arguments take longer than a short series does.
if RUST:
    simulate = import_module("vectorbt_rust.portfolio").simulate_from_signals_rs
else:
    simulate = nb.simulate_from_signals_nb
    simulate.enable_caching()


class Kernels(Indicators):
    def __init__(self, extremes: str | None) -> None:
        super().__init__(self._rolling, generic.ewm_mean_1d)
        self.engines = {"max": extremes, "min": extremes}

    def _rolling(self, x: Floats, period: int, how: str) -> Floats:
        return getattr(generic, f"rolling_{how}_1d")(x, period, period, engine=self.engines.get(how))

    def true_range(self, high: Floats, low: Floats, close: Floats) -> Floats:
        return true_range(high[:, None], low[:, None], close[:, None])[:, 0]


class Vectorbt(Base):
    chunk_cells = 1 << 17  # wider chunks leave the cache and are slower
    settings = (
        ENGINE,
        "Its kernels are called on NumPy arrays, without the pandas wrappers, logs or checks of arguments.",
        *["Its rolling max and min are the faster Numba ones, except in a cold process."]
        * (RUST and LINEAR_EXTREMES),
        *["Patched: its simulator is cached on disk, as its other Numba functions are."] * (not RUST),
        "With fixed units and no stops, a signal is given only at the bar where it begins.",
        "A sweep computes each distinct indicator once, and broadcasts over chunks of columns.",
        conversions.CENTRED,
        conversions.FEES,
    )

    def library(self) -> Library:
        """Starting Numba takes longer than it saves in one run."""
        return Kernels("numba" if LINEAR_EXTREMES and not self.cold else None)

    def records(self, data: Converted, arguments: Arguments, cash: list[float], stops: bool) -> Any:
        bars, assets = data.market.shape
        shape = bars, assets * len(cash)
        return simulate(
            shape,
            np.full(len(cash), assets),
            np.array(cash),
            np.tile(np.arange(assets), (bars, 1)) if assets > 1 else np.zeros(shape, np.int64),
            use_stops=stops,
            auto_call_seq=assets > 1 and cash[0] < np.inf,
            ffill_val_price=False,
            **DEFAULTS | arguments,
        )[0]
