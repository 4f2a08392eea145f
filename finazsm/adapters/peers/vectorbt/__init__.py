"""vectorbt."""

from finazsm.adapters.entry import SINGLE as SINGLE
from finazsm.adapters.entry import STAGED, Builtin
from finazsm.adapters.entry import Kind as Kind
from finazsm.trading.contract import BothLevels

ADAPTERS: dict[str, Builtin] = {
    "VECTORBT": Builtin(
        "peers.vectorbt.adapter:Vectorbt",
        "vectorbt, tuned",
        "its kernels, called directly",
        STAGED,
        needs="vectorbt",
        package="vectorbt vectorbt-rust",
        both_levels=BothLevels.STOP_FIRST,
        races=True,
    )
}
