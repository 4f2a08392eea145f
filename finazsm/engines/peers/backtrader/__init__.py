"""backtrader, tuned and as its own docs use it."""

from dataclasses import replace

from finazsm.engines.capabilities import EVERY_FEATURE, Limit
from finazsm.engines.description import TUNED, USUAL, Builtin, Cost
from finazsm.trading.contract import BothLevels

_TUNED = Builtin(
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
ADAPTERS: dict[str, Builtin] = {
    "BACKTRADER": _TUNED,
    "BACKTRADER_USUAL": replace(
        _TUNED,
        form=USUAL,
        target="peers.backtrader.usual:Usual",
        about="PandasData and a default Cerebro",
        can=EVERY_FEATURE - {"own_dates"},
        limits=(
            Limit(
                "own_dates",
                "Only backtrader's tuned form runs assets that have their own dates.",
            ),
        ),
        cost=Cost(startup_s=1.0, run_ns=250_000, base_mib=170, bar_bytes=900),
    ),
}
