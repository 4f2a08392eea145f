"""vectorbt, tuned and as its own docs use it. See docs/vectorbt.md."""

from dataclasses import replace

from finazsm.engines.capabilities import ENTRIES, EVERY_FEATURE, PRICED_EXITS, Limit
from finazsm.engines.description import STAGED, TUNED, USUAL, Builtin, Cost
from finazsm.trading.contract import BothLevels

_CALLBACKS = "That takes a Numba callback, which its Rust engine cannot call and finazsm does not write."
_LIMITS = (
    Limit("stop_entry|limit_entry", "vectorbt has no stop or limit order to enter with."),
    Limit(
        "stop_price|target_price",
        f"vectorbt's stops are set at the entry, and `stop_price` and `target_price` move. {_CALLBACKS}",
    ),
    Limit(
        "state",
        "vectorbt is given its signals and sizes before it runs, and these read the trade's `state`. "
        + _CALLBACKS,
    ),
    Limit(
        "resize|max_positions stop|target|trail",
        "vectorbt runs `resize` and `max_positions` on its simulator of orders, which has no stops.",
    ),
)
_TUNED = Builtin(
    "peers.vectorbt.adapter:Vectorbt",
    "vectorbt",
    "its kernels, called directly",
    STAGED,
    needs="vectorbt",
    package="vectorbt",
    extra="vectorbt",
    both_levels=BothLevels.STOP_FIRST,
    can=EVERY_FEATURE - ENTRIES - PRICED_EXITS - {"state"},
    limits=_LIMITS,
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
