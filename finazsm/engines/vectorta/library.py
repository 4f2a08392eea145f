"""VectorTA's indicators for the shared array evaluator, which has the lines that graph.py lacks."""

import vector_ta

from finazsm.engines.vectorta.indicators import in_two_parts, mean_deviation
from finazsm.market.bars import Floats
from finazsm.runtime.arrays import Library


class Kernels(Library):
    """Its stddev is too coarse for near ties, so that stays NumPy's."""

    def sma(self, x: Floats, period: int) -> Floats:
        return vector_ta.sma(x, period)

    def sma_of_fractions(self, x: Floats, period: int) -> Floats:
        return in_two_parts(vector_ta.sma, x, period)

    def wma(self, x: Floats, period: int) -> Floats:
        return in_two_parts(vector_ta.wma, x, period)

    def mean_dev(self, x: Floats, period: int) -> Floats:
        return mean_deviation(x, period)

    def highest(self, x: Floats, period: int) -> Floats:
        return vector_ta.donchian(x, x, period)[0]

    def lowest(self, x: Floats, period: int) -> Floats:
        return vector_ta.donchian(x, x, period)[2]

    def ema(self, x: Floats, period: int) -> Floats:
        return vector_ta.ema(x, period)

    def rma(self, x: Floats, period: int) -> Floats:
        return vector_ta.wilders(x, period)
