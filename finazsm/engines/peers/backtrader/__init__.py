"""backtrader."""

from finazsm.engines.entry import Builtin, Limit
from finazsm.trading.contract import BothLevels

TUNED = Limit(
    "next_open|same_close",
    "Here backtrader has a faster feed and no observers. Code from its docs is slower.",
)
ADAPTERS: dict[str, Builtin] = {
    "BACKTRADER": Builtin(
        "peers.backtrader.adapter:Backtrader",
        "backtrader",
        "backtrader",
        needs="backtrader",
        package="backtrader",
        both_levels=BothLevels.STOP_FIRST,
        races=True,
        asides=(TUNED,),
    )
}
