"""ml4t-backtest."""

from finazsm.engines.entry import Builtin
from finazsm.trading.contract import BothLevels

ADAPTERS: dict[str, Builtin] = {
    "ML4T": Builtin(
        "peers.ml4t.adapter:Ml4t",
        "ml4t-backtest",
        "ml4t-backtest",
        needs="ml4t",
        package="ml4t-backtest",
        aliases=("ml4t-backtest",),
        both_levels=BothLevels.STOP_FIRST,
        races=True,
    )
}
