"""ml4t-backtest."""

from finazsm.engines.capabilities import EVERY_FEATURE, Limit
from finazsm.engines.description import Builtin, Cost
from finazsm.trading.contract import BothLevels

ADAPTERS: dict[str, Builtin] = {
    "ML4T": Builtin(
        "peers.ml4t.adapter:Ml4t",
        "ml4t-backtest",
        "ml4t-backtest",
        needs="ml4t",
        package="ml4t-backtest",
        extra="ml4t",
        aliases=("ml4t-backtest",),
        limits=(
            Limit("limit_entry", "ml4t-backtest fills a limit at its level even if the bar opens past it."),
            Limit(
                "stop_entry short",
                "ml4t-backtest has no orders that cancel each other, so its stop entries only go long.",
            ),
            Limit(
                "stop_entry same_close|own_dates|resize",
                "A stop entry needs ml4t-backtest's NEXT_BAR mode, which cannot fill at the same close, and "
                "which this adapter does not use for assets' own dates or for resizing.",
            ),
        ),
        both_levels=BothLevels.STOP_FIRST,
        can=EVERY_FEATURE - {"limit_entry"},
        cost=Cost(startup_s=1.0, run_ns=75_000, base_mib=200, bar_bytes=700),
        races=True,
    )
}
