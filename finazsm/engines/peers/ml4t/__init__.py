"""ml4t-backtest."""

from finazsm.engines.capabilities import ALL_OPERATORS, PORTFOLIO, STANDARD_ORDERS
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
        both_levels=BothLevels.STOP_FIRST,
        can=ALL_OPERATORS | STANDARD_ORDERS | PORTFOLIO,
        cost=Cost(startup_s=1.0, run_ns=75_000, base_mib=200, bar_bytes=700),
        races=True,
    )
}
