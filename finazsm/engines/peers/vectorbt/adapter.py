"""VECTORBT: the kernels behind `MA.run` and `Portfolio.from_signals`, without the pandas wrappers."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np
import vectorbt

from finazsm.engines.peers import conversions
from finazsm.engines.peers.vectorbt.base import ENGINE, RUST, Base, Converted, Indicators
from finazsm.engines.peers.vectorbt.tables import Arguments
from finazsm.market.bars import Floats
from finazsm.runtime.arrays import Library

#: From 1.2, Numba's rolling max and min take the same time for any period. Rust's scan each window.
LINEAR_EXTREMES = tuple(map(int, vectorbt.__version__.split(".")[:2])) >= (1, 2)


def _kernel(module: str, name: str, rust: bool = RUST) -> Any:
    """Not through a `dispatch` module, whose checks of the arguments take longer than a short series does."""
    if rust:
        return getattr(import_module(f"vectorbt_rust.{module}"), f"{name}_rs")
    return getattr(import_module(f"vectorbt.{module}.nb"), f"{name}_nb")


def _simulator(of: str) -> Callable[..., Any]:
    """With its own defaults, but as tables, so that Numba compiles one signature for every strategy."""
    in_numba = _kernel("portfolio", f"simulate_from_{of}", rust=False)
    defaults = {
        name: parameter.default.reshape(1, 1)
        for name, parameter in signature(in_numba.py_func).parameters.items()
        if isinstance(parameter.default, np.ndarray)
    }
    if not RUST:
        in_numba.enable_caching()
    return partial(_kernel("portfolio", f"simulate_from_{of}"), **defaults, ffill_val_price=False)


from_signals, from_orders = _simulator("signals"), _simulator("orders")
EWM, TRUE_RANGE = _kernel("generic", "ewm_mean_1d"), _kernel("indicators", "true_range")
ROLLING = {how: _kernel("generic", f"rolling_{how}_1d") for how in ("mean", "std", "max", "min")}
NUMBA_EXTREMES = {how: _kernel("generic", f"rolling_{how}_1d", rust=False) for how in ("max", "min")}


class Kernels(Indicators):
    def __init__(self, rolling: dict[str, Callable[..., Floats]]) -> None:
        super().__init__(
            lambda x, period, how: rolling[how](x, period, period), lambda x, span: EWM(x, span, 0, False)
        )

    def true_range(self, high: Floats, low: Floats, close: Floats) -> Floats:
        return TRUE_RANGE(high[:, None], low[:, None], close[:, None])[:, 0]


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
        return Kernels(ROLLING | NUMBA_EXTREMES if LINEAR_EXTREMES and not self.cold else ROLLING)

    def records(self, data: Converted, arguments: Arguments, cash: list[float], stops: bool) -> Any:
        sorts = data.market.shape[1] > 1 and cash[0] < np.inf
        return from_signals(*_groups(data, cash), use_stops=stops, auto_call_seq=sorts, **arguments)[0]

    def records_of_targets(self, data: Converted, arguments: Arguments) -> Any:
        return from_orders(*_groups(data, [np.inf]), **arguments)[0]


def _groups(data: Converted, cash: list[float]) -> tuple[Any, ...]:
    """A simulator's first arguments: its shape, each group's width and cash, and the order of the columns."""
    bars, assets = data.market.shape
    shape = bars, assets * len(cash)
    order = np.tile(np.arange(assets), (bars, 1)) if assets > 1 else np.zeros(shape, np.int64)
    return shape, np.full(len(cash), assets), np.array(cash), order
