"""backtrader."""

from finazsm.adapters.entry import Builtin
from finazsm.trading.contract import BothLevels

ADAPTERS: dict[str, Builtin] = {
    "BACKTRADER": Builtin(
        "peers.backtrader.adapter:Backtrader",
        "backtrader",
        "backtrader",
        needs="backtrader",
        package="backtrader",
        both_levels=BothLevels.STOP_FIRST,
        races=True,
    )
}
