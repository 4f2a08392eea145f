"""raptorbt. See docs/peers.md."""

from finazsm.engines.capabilities import EVERY_FEATURE
from finazsm.engines.description import STAGED, Builtin, Cost
from finazsm.trading.contract import BothLevels

ADAPTERS: dict[str, Builtin] = {
    "RAPTORBT": Builtin(
        "peers.raptorbt.adapter:Raptorbt",
        "raptorbt",
        "its Rust array runner and sessions",
        STAGED,
        needs="raptorbt",
        package="raptorbt",
        extra="raptorbt",
        both_levels=BothLevels.STOP_FIRST,
        can=EVERY_FEATURE,
        cost=Cost(startup_s=0.3, run_ns=150, base_mib=100, bar_bytes=150),
        races=True,
    )
}
