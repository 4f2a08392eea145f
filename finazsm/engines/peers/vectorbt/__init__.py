"""vectorbt (tuned and as its own docs use it. See docs/vectorbt.md.)"""

from dataclasses import replace

from finazsm.engines.entry import STAGED, Builtin, Limit
from finazsm.trading.contract import BothLevels

_TUNED = Builtin(
    "peers.vectorbt.adapter:Vectorbt",
    "vectorbt (tuned)",
    "its kernels, called directly",
    STAGED,
    needs="vectorbt",
    package="vectorbt vectorbt-rust",
    both_levels=BothLevels.STOP_FIRST,
    races=True,
    asides=(
        Limit(
            "next_open|same_close",
            "Tuned, vectorbt is called below its usual interface. Code written from its docs is slower.",
        ),
    ),
)
ADAPTERS: dict[str, Builtin] = {
    "VECTORBT": _TUNED,
    "VECTORBT_USUAL": replace(
        _TUNED,
        target="peers.vectorbt.usual:Usual",
        title="vectorbt (as its docs use it)",
        about="pandas and Portfolio.from_signals",
        asides=(),
    ),
}
