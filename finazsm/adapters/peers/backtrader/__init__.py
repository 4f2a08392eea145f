"""backtrader."""

from finazsm.adapters.entry import SINGLE as SINGLE
from finazsm.adapters.entry import STAGED as STAGED
from finazsm.adapters.entry import Builtin
from finazsm.adapters.entry import Kind as Kind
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
