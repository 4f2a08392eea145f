"""TALIB: TA-Lib's functions as they are."""

from collections.abc import Sequence

from finazsm.engines.capabilities import ALL_INDICATORS
from finazsm.engines.description import SINGLE, Builtin, Cost, Kind
from finazsm.engines.protocol import HighLowClose, OnFloats
from finazsm.market.bars import Floats
from finazsm.trading.contract import Indicator

ADAPTERS = {
    "TALIB": Builtin(
        "peers.talib:Talib",
        "TA-Lib",
        "TA-Lib",
        SINGLE,
        (Kind.INDICATOR,),
        needs="talib",
        package="TA-Lib",
        extra="talib",
        can=ALL_INDICATORS,
        cost=Cost(startup_s=0.6, run_ns=8, base_mib=110, bar_bytes=24),
    )
}


class Talib(OnFloats):
    distributions = ("TA-Lib",)
    settings = ("Its function API is called on float64 arrays, with no formula corrected.",)

    def values(self, data: HighLowClose, indicator: Indicator) -> Sequence[Floats]:
        import talib  # here, so that ADAPTERS can be read without it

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
