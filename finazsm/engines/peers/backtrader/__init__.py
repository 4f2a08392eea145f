"""backtrader."""

from finazsm.engines.capabilities import EVERY_FEATURE
from finazsm.engines.description import TUNED, Builtin, Cost
from finazsm.trading.contract import BothLevels

ADAPTERS: dict[str, Builtin] = {
    "BACKTRADER": Builtin(
        "peers.backtrader.adapter:Backtrader",
        "backtrader",
        "backtrader",
        needs="backtrader",
        package="backtrader",
        extra="backtrader",
        both_levels=BothLevels.STOP_FIRST,
        can=EVERY_FEATURE,
        cost=Cost(startup_s=0.8, run_ns=60_000, base_mib=130, bar_bytes=700),
        races=True,
        form=TUNED,
    )
}
