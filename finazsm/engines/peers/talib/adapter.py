"""TALIB: TA-Lib's functions as they are."""

from collections.abc import Sequence

import talib

from finazsm.engines.reference_engines import OnFloats
from finazsm.market.bars import Floats
from finazsm.trading.contract import Indicator


class Talib(OnFloats):
    distributions = ("TA-Lib",)
    settings = ("Its function API is called on float64 arrays, with no formula corrected.",)

    def values(self, data: tuple[Floats, Floats, Floats], indicator: Indicator) -> Sequence[Floats]:
        high, low, close = data
        match indicator.name:
            case "atr":
                return (talib.ATR(high, low, close, indicator.period),)
            case "bollinger":
                return talib.BBANDS(close, indicator.period, indicator.k, indicator.k)
            case "donchian":
                upper, _, lower = talib.DONCHIAN(high, low, indicator.period)
                return upper, lower
        return (getattr(talib, indicator.name.upper())(close, indicator.period),)
