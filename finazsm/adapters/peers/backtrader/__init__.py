"""backtrader."""

from finazsm.adapters.entry import Builtin, Limit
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
        asides=(
            Limit(
                "",
                "backtrader runs with its observers off and a faster feed. Code written from its docs is slower.",
            ),
        ),
    )
}
