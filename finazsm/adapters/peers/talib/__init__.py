"""TA-Lib."""

from finazsm.adapters.entry import SINGLE, Builtin, Kind
from finazsm.adapters.entry import STAGED as STAGED
from finazsm.trading.contract import BothLevels as BothLevels

ADAPTERS: dict[str, Builtin] = {
    "TALIB": Builtin(
        "peers.talib.adapter:Talib",
        "TA-Lib",
        "TA-Lib",
        SINGLE,
        (Kind.INDICATOR,),
        "talib",
        "TA-Lib",
        aliases=("ta-lib",),
    )
}
