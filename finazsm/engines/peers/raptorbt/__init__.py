"""raptorbt. See docs/peers.md."""

from finazsm.engines.entry import STAGED, Builtin
from finazsm.trading.contract import BothLevels

ADAPTERS: dict[str, Builtin] = {
    "RAPTORBT": Builtin(
        "peers.raptorbt.adapter:Raptorbt",
        "raptorbt",
        "its Rust array runner and sessions",
        STAGED,
        needs="raptorbt",
        package="raptorbt",
        both_levels=BothLevels.STOP_FIRST,
        races=True,
    )
}
