"""VectorTA's indicators by each of its routes: single kernels, batch kernels and streams."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import vector_ta

from finazsm.engines.protocol import HighLowClose, OnFloats
from finazsm.engines.registry import Unavailable
from finazsm.market.bars import Floats
from finazsm.trading.contract import Indicator

NAMES = {"rma": "wilders", "bollinger": "bollinger_bands"}
STREAMS = {"rma": "Wilders", "stddev": "StdDev", "bollinger": "BollingerBands"}


def inputs(data: HighLowClose, name: str) -> tuple[Floats, ...]:
    return data if name == "atr" else data[:2] if name == "donchian" else data[2:]


def _parameters(indicator: Indicator) -> tuple[float, ...]:
    more = {"stddev": (1.0,), "bollinger": (indicator.k, indicator.k)}
    return indicator.period, *more.get(indicator.name, ())


class Kernels(OnFloats):
    distributions = ("vector-ta",)


class Scalar(Kernels):
    kernel = "scalar"
    settings = ('Calls each function with kernel="scalar".',)

    def values(self, data: HighLowClose, indicator: Indicator) -> Sequence[Floats]:
        function = getattr(vector_ta, NAMES.get(indicator.name, indicator.name))
        lines = function(*inputs(data, indicator.name), *_parameters(indicator), kernel=self.kernel)
        if indicator.name == "donchian":
            return lines[::2]
        return lines if indicator.name == "bollinger" else (lines,)

    def grid(self, data: HighLowClose, name: str, periods: Sequence[int]) -> Sequence[Floats]:
        """Periods are consecutive, and go to the batch kernel of this kind in one call."""
        return batch(inputs(data, name), Indicator(name, periods[0]), periods[-1], self.kernel)["values"]


class Avx2(Scalar):
    kernel = "avx2"
    settings = ('Calls each function with kernel="avx2".',)

    @classmethod
    def check(cls) -> None:
        try:
            vector_ta.sma(np.ones(64), 8, kernel="avx2")
        except ValueError as error:
            raise Unavailable(
                "This build of VectorTA has no AVX2 kernels. Run `make avx2`, and name VTA_AVX2@avx2."
            ) from error


def batch(
    prices: Sequence[Floats], indicator: Indicator, last_period: int, kernel: str | None = None
) -> dict[str, Any]:
    function = getattr(vector_ta, f"{NAMES.get(indicator.name, indicator.name)}_batch")
    fixed = [(value, value, 0.0) for value in _parameters(indicator)[1:]]
    return function(*prices, (indicator.period, last_period, 1), *fixed, kernel=kernel)


class Batch(Kernels):
    settings = ("Calls the batch function, over a range of one period where one is asked for.",)

    def values(self, data: HighLowClose, indicator: Indicator) -> Sequence[Floats]:
        result = batch(inputs(data, indicator.name), indicator, indicator.period)
        return [result["values" if line == "value" else line][0] for line in indicator.lines]

    def grid(self, data: HighLowClose, name: str, periods: Sequence[int]) -> Sequence[Floats]:
        return batch(inputs(data, name), Indicator(name, periods[0]), periods[-1])["values"]


class Stream(Kernels):
    settings = ("Calls the stream's update once a bar, from Python.",)

    def values(self, data: HighLowClose, indicator: Indicator) -> Sequence[Floats]:
        name = indicator.name
        stream = getattr(vector_ta, f"{STREAMS.get(name, name.title())}Stream")(*_parameters(indicator))
        updates = map(stream.update, *map(memoryview, inputs(data, name)))  # type: ignore[arg-type]
        if len(indicator.lines) == 1:
            return (np.fromiter(updates, np.float64, len(data[0])),)  # None becomes NaN
        undefined = (np.nan,) * 3
        lines = np.fromiter((u or undefined for u in updates), np.dtype((np.float64, 3)), len(data[0])).T
        return list(lines[::2] if name == "donchian" else lines)
