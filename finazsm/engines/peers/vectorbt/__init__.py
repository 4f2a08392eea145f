"""vectorbt, tuned and as its own docs use it. See docs/vectorbt.md."""

from dataclasses import replace

from finazsm.engines.capabilities import ALL_OPERATORS, PORTFOLIO, STANDARD_ORDERS
from finazsm.engines.description import STAGED, TUNED, USUAL, Builtin, Cost
from finazsm.trading.contract import BothLevels

_TUNED = Builtin(
    "peers.vectorbt.adapter:Vectorbt",
    "vectorbt",
    "its kernels, called directly",
    STAGED,
    needs="vectorbt",
    package="vectorbt",
    extra="vectorbt",
    both_levels=BothLevels.STOP_FIRST,
    can=ALL_OPERATORS | STANDARD_ORDERS | PORTFOLIO,
    cost=Cost(startup_s=2.7, run_ns=80, base_mib=340, bar_bytes=65, sweep_ns=40),
    races=True,
    form=TUNED,
)
ADAPTERS: dict[str, Builtin] = {
    "VECTORBT": _TUNED,
    "VECTORBT_USUAL": replace(
        _TUNED,
        target="peers.vectorbt.usual:Usual",
        form=USUAL,
        about="pandas and Portfolio.from_signals",
        cost=Cost(startup_s=2.7, run_ns=250, base_mib=340, bar_bytes=130, sweep_ns=70),
    ),
}
