"""FUSED: indicators, signals and broker in one compiled pass. docs/fused.md says how it is put together."""

from finazsm.engines.capabilities import PORTFOLIO, STANDARD_ORDERS
from finazsm.engines.description import ONLINE, Builtin, Cost
from finazsm.language.primitives import SERIES

#: Those of lowering.py's tables, which cannot be read here without importing LLVM.
OPERATORS = frozenset({
    *SERIES, "true_range", "number", "+", "-", "*", "/", "neg", "abs", "min", "max", "sma", "ema",
    "rma", "rsi", "stddev", "highest", "lowest", "shift", ">", "and", "or", "not", "crossed",
})  # fmt: skip
ADAPTERS: dict[str, Builtin] = {
    "FUSED": Builtin(
        "fused.adapter:Fused",
        "FUSED",
        "one compiled pass from bars to fills",
        modes=ONLINE,
        needs="llvmlite",
        package="llvmlite",
        can=OPERATORS | STANDARD_ORDERS | PORTFOLIO,
        cost=Cost(startup_s=0.24, run_ns=6, base_mib=200, bar_bytes=4, first_call_s=0.03, sweep_ns=1),
        races=True,
        own=True,
    )
}
