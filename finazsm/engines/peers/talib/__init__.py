"""TA-Lib."""

from finazsm.engines.entry import SINGLE, Builtin, Kind

ADAPTERS = {
    "TALIB": Builtin(
        "peers.talib.adapter:Talib", "TA-Lib", "TA-Lib", SINGLE, (Kind.INDICATOR,), "talib", "TA-Lib"
    )
}
